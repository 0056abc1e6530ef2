//! Turns the files in which rustc has left a crate's bitcode into what it would have put there.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use irpipe_ir::{GlobalInfo, GlobalText, Linkage, Module, Source};
use serde::{Deserialize, Serialize};

use super::archive::{Archive, Member};
use super::cargo::{Request, Settings};
use super::codegen::{CodeOptions, Product, Stage, Target};
use super::lto::{self, WholeProgram};
use super::{Outcome, Point, read, run_tool, write};
use crate::os::{UsageError, bitcode, input};

/// How the name of an object file ends that rustc has generated.
pub(super) const OBJECT_ENDING: &str = ".rcgu.o";

/// One crate on its way from bitcode to machine code. The wrapper and the linker share it.
#[derive(Serialize, Deserialize)]
pub(super) struct Crate {
    /// The linker that rustc would have called.
    pub linker: OsString,
    /// Its root file.
    pub source: OsString,
    /// How the names of its objects start.
    pub stem: String,
    pub output_folder: OsString,
    pub options: CodeOptions,
    /// A folder that the wrapper removes.
    pub scratch: OsString,
}

/// Whether an object has the crate's own code, and not the glue for the allocator.
pub(super) fn is_code_of_crate(name: &str) -> bool {
    name.contains("-cgu.")
}

pub(super) fn is_bitcode(content: &[u8]) -> bool {
    const MAGIC_LENGTH: usize = 4;
    let magic = content.get(..MAGIC_LENGTH).unwrap_or_default();
    Source::new("", magic).is_bitcode()
}

impl Crate {
    pub fn scratch_file(&self, name: &str) -> PathBuf {
        Path::new(&self.scratch).join(name)
    }

    /// Where the tools leave what they say. rustc would hide it, or bury it under the link command.
    fn messages_file(&self) -> PathBuf {
        self.scratch_file("messages")
    }

    /// Where rustc is told to write the bitcode once more. The objects of `#![no_builtins]` have
    /// none.
    pub fn spare_bitcode(&self) -> PathBuf {
        self.scratch_file("crate.bc")
    }

    pub fn owns(&self, name: &str) -> bool {
        /// rustc cuts a longer name to this, with a hash and a dash in the place of its start.
        const LONGEST_NAME: usize = 143;

        let has_stem = |rest: &str| rest.starts_with('.');
        let is_shortened = || {
            let (_, tail) = name.split_once('-')?;
            let (end_of_word, _) = tail.split_once('.')?;
            let crate_name = self.stem.split('-').next()?;
            let words = [&self.stem, crate_name];
            Some(name.len() == LONGEST_NAME && words.iter().any(|word| word.ends_with(end_of_word)))
        };
        name.ends_with(OBJECT_ENDING)
            && (name.strip_prefix(&self.stem).is_some_and(has_stem) || is_shortened() == Some(true))
    }

    /// Replaces the crate's objects in a library. A static one has those of other crates too.
    pub fn finish_archive(&self, path: &Path) -> Outcome<()> {
        let bytes = read(path)?;
        let mut archive = Archive::parse(&bytes, path)?;
        let (own, others) = archive
            .members
            .into_iter()
            .partition(|it| self.owns(&it.name));
        archive.members = others;
        let mut own: Vec<Member> = own;
        self.finish(&mut own)?;
        if self.options.product == Product::WholeProgram {
            let mut program = WholeProgram::new(&own)?;
            program.take_from(&mut archive)?;
            own = vec![self.finish_program(program)?];
        }
        // A program's `.dwp` gets the split debug info of a library from the library itself.
        for name in Vec::from_iter(own.iter().map(|it| it.name.clone())) {
            let file = self.debug_file(&name);
            if self.options.product != Product::Bitcode && file.is_file() {
                let name = file.file_name().unwrap_or_default().to_string_lossy();
                own.push(Member::new(name.into_owned(), read(&file)?));
            }
        }
        // rustc expects its metadata to come first, and a linker looks at the crate before its
        // libraries.
        let start = usize::from(
            archive
                .members
                .first()
                .is_some_and(|it| it.name == "lib.rmeta"),
        );
        archive.members.splice(start..start, own);
        Ok(archive.write(path)?)
    }

    /// Replaces the content of each of the crate's objects. For a whole program that is bitcode.
    pub fn finish(&self, objects: &mut [Member]) -> Outcome<()> {
        if !objects.iter().any(|object| is_code_of_crate(&object.name)) {
            let message = format!(
                "cannot find the code of `{}` among rustc's objects",
                self.stem
            );
            return Err(UsageError::new(message).into());
        }
        for object in objects {
            // A crate of several types has the same objects in each, and the passes run once.
            let finished = self.scratch_file(&object.name);
            if !finished.exists() {
                self.compile(object, &finished)?;
            }
            object.content = read(&finished)?.into();
        }
        Ok(())
    }

    fn compile(&self, object: &Member, result: &Path) -> Outcome<()> {
        let settings = Settings::from_environment()?;
        let generator = &settings.generator;
        let module = self.scratch_file("module.bc");
        let mut product = self.options.product;
        if is_bitcode(&object.content) {
            write(&module, &object.content)?;
        } else if is_code_of_crate(&object.name) {
            write(&module, &read(&self.spare_bitcode())?)?;
            if product == Product::Bitcode {
                product = Product::Object;
            }
        } else {
            return Ok(write(result, &object.content)?);
        }
        let mut target = Target::of(&input::parse(&module, None)?.module);
        if is_code_of_crate(&object.name) {
            let stage = match product {
                Product::Object | Product::ObjectWithBitcode => Stage::Alone,
                Product::Bitcode | Product::WholeProgram => Stage::BeforeLink,
            };
            let optimiser = generator.optimise(&module, stage, &self.options, &target)?;
            let passes = settings.command_for(&Request {
                file: module.clone().into(),
                source: self.source.clone(),
            })?;
            let in_order = match settings.point {
                Point::Start => [passes, optimiser],
                Point::End => [optimiser, passes],
            };
            in_order.into_iter().try_for_each(|it| self.run(it))?;
        } else {
            target.split_debug_file = None;
        }
        if matches!(product, Product::Bitcode | Product::ObjectWithBitcode) {
            self.run(generator.summarise(&module, &target))?;
        }
        if matches!(product, Product::Bitcode | Product::WholeProgram) {
            return Ok(write(result, &read(&module)?)?);
        }
        if product == Product::ObjectWithBitcode {
            embed_in_itself(&module, &target)?;
        }
        let debug_file = self.debug_file(&object.name);
        self.run(generator.generate(&module, result, &debug_file, &self.options, &target))
    }

    /// Optimises the crate with its libraries, and returns the one object of them all.
    pub fn finish_program(&self, program: WholeProgram) -> Outcome<Member<'static>> {
        let generator = Settings::from_environment()?.generator;
        let (name, linked) = program.close()?;
        let target = Target::of(&linked);
        let [module, object] = ["program.bc", "program.o"].map(|name| self.scratch_file(name));
        store(&linked, &module)?;
        drop(linked);
        self.run(generator.optimise(&module, Stage::AfterLink, &self.options, &target)?)?;
        let debug_file = self.debug_file(&name);
        self.run(generator.generate(&module, &object, &debug_file, &self.options, &target))?;
        Ok(Member::new(name, read(&object)?))
    }

    /// Removes the split debug info of the crate's objects, once that is in a library or a `.dwp`.
    pub fn remove_debug_files(&self) {
        for object in fs::read_dir(&self.scratch).into_iter().flatten().flatten() {
            let name = object.file_name().to_string_lossy().into_owned();
            if self.owns(&name) {
                // Not every object has one.
                _ = fs::remove_file(self.debug_file(&name));
            }
        }
    }

    /// Where rustc keeps the split debug info of an object.
    fn debug_file(&self, object: &str) -> PathBuf {
        Path::new(&self.output_folder)
            .join(object)
            .with_extension("dwo")
    }

    fn run(&self, mut command: Command) -> Outcome<()> {
        let path = self.messages_file();
        let messages = File::options().create(true).append(true).open(&path);
        let messages = messages.map_err(|cause| UsageError::cannot("write", &path, cause))?;
        run_tool(command.stderr(messages))
    }

    /// What the tools have said.
    pub fn messages(&self) -> String {
        let messages = fs::read(self.messages_file()).unwrap_or_default();
        String::from_utf8_lossy(&messages).into_owned()
    }
}

fn store(module: &Module, file: &Path) -> Result<(), UsageError> {
    let (bytes, _dropped_summary) = bitcode::assemble(module, file)?;
    write(file, &bytes)
}

/// Gives a module a section with its own bitcode, which the linker leaves out of a program.
fn embed_in_itself(file: &Path, target: &Target) -> Result<(), UsageError> {
    let input::Input { source, module, .. } = input::parse(file, None)?;
    let section = if target.triple.contains("-apple-") {
        format!("__LLVM,{}", lto::APPLE_SECTION)
    } else {
        lto::SECTION.to_owned()
    };
    let content = module.bytes(source.text());
    module.declare(
        GlobalInfo::variable("rustc.embedded.module", module.type_of(content))
            .set_linkage(Linkage::Private)
            .set_constant(true)
            .set_initializer(Some(content))
            .set_align(Some(1))
            .set_text(GlobalText::Section, Some(section.as_bytes()))
            .set_attachments("exclude", &[module.tuple(&[])?]),
    )?;
    store(&module, file)
}
