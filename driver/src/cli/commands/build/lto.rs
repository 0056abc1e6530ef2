//! Link-time optimisation for a crate that the passes have run on.
//!
//! rustc would merge the crate with its libraries before the passes could see it alone. So it is
//! told not to, and the same is done here, from the bitcode that each library has in its objects.

use irpipe_ir::{Linkage, Module, Set, Source, Visibility};
use object::{Object, ObjectSection, ObjectSymbol};

use super::archive::{Archive, Member};
use super::objects::{OBJECT_ENDING, is_bitcode, is_code_of_crate};
use crate::os::{UsageError, input};

/// The section in which an object keeps its bitcode.
pub(super) const SECTION: &str = ".llvmbc";
pub(super) const APPLE_SECTION: &str = "__bitcode";
/// The code generator adds calls of this crate's functions, so they must outlive the optimiser.
const BUILTINS: &str = "compiler_builtins-";

pub(super) struct WholeProgram {
    /// That of the object with the crate's own code.
    name: String,
    module: Module,
    /// The symbols that objects outside the module refer to.
    needed: Set<Vec<u8>>,
}

fn bitcode_in(content: &[u8]) -> Option<&[u8]> {
    if is_bitcode(content) {
        return Some(content);
    }
    let file = object::File::parse(content).ok()?;
    let mut sections = [SECTION, APPLE_SECTION].into_iter();
    let section = sections.find_map(|name| file.section_by_name(name))?;
    section.data().ok().filter(|data| is_bitcode(data))
}

/// Whether rustc has made this name up, so that no other language can mean to use it.
fn is_mangled(name: &[u8]) -> bool {
    let has_hash = memchr::memmem::find(name, b"17h").is_some();
    name.starts_with(b"_ZN") && has_hash || name.starts_with(b"_RN") || name.starts_with(b"_RI")
}

fn parse(name: &str, bitcode: &[u8]) -> Result<Module, UsageError> {
    input::start_threads_for(bitcode.len() as u64)?;
    Ok(input::parse_source(Source::new(name, bitcode), None)?.module)
}

impl WholeProgram {
    /// Starts from the crate's own objects, which hold bitcode.
    pub fn new(own: &[Member]) -> Result<Self, UsageError> {
        let (code, glue): (Vec<_>, Vec<_>) = own.iter().partition(|it| is_code_of_crate(&it.name));
        let [code] = code[..] else {
            return Err(UsageError::new(
                "rustc has not made one module of the crate",
            ));
        };
        let mut program = Self {
            name: code.name.clone(),
            module: parse(&code.name, &code.content)?,
            needed: Set::default(),
        };
        for object in glue {
            program
                .module
                .link(&parse(&object.name, &object.content)?)?;
        }
        Ok(program)
    }

    /// Moves the members that have Rust's bitcode from a library into the program.
    pub fn take_from(&mut self, library: &mut Archive) -> Result<(), UsageError> {
        for member in std::mem::take(&mut library.members) {
            let takes_part =
                member.name.ends_with(OBJECT_ENDING) && !member.name.starts_with(BUILTINS);
            match bitcode_in(&member.content) {
                Some(bitcode) if takes_part => {
                    self.module.link(&parse(&member.name, bitcode)?)?;
                }
                _ => {
                    self.keep_for(&member.content);
                    library.members.push(member);
                }
            }
        }
        Ok(())
    }

    /// Keeps what an object outside the program refers to.
    pub fn keep_for(&mut self, object: &[u8]) {
        let Ok(file) = object::File::parse(object) else {
            return;
        };
        let undefined = file.symbols().filter(ObjectSymbol::is_undefined);
        for name in undefined.filter_map(|symbol| symbol.name_bytes().ok()) {
            // Some formats put an underscore before each name.
            self.needed.extend(name.strip_prefix(b"_").map(Vec::from));
            self.needed.insert(name.to_vec());
        }
    }

    /// Returns the name for the object, and the module with all hidden that nothing outside it
    /// needs.
    pub fn close(mut self) -> Result<(String, Module), UsageError> {
        for global in Vec::from_iter(self.module.globals()) {
            let info = self.module.global(global);
            let is_own_affair = is_mangled(info.name()) && !self.needed.contains(&**info.name());
            let is_exported =
                info.linkage() == Linkage::External && !self.module.is_declaration(global);
            if is_own_affair && is_exported {
                self.module.update_global(global, |info| {
                    info.set_linkage(Linkage::Internal)
                        .set_visibility(Visibility::Default)
                        .set_dll_storage(None);
                })?;
            }
        }
        Ok((self.name, self.module))
    }
}
