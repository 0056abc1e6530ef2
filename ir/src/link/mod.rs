//! Joining modules, as `llvm-link` does.
//!
//! *Ours* is the module that grows, and *theirs* is the one that is added, which is only read.
//!
//! ```text
//! ours                           theirs                      ours, afterwards
//! declare i32 @f()               define i32 @f() { ... }     define i32 @f() { ... }
//! @n = internal global i32 1     @n = global i32 2           @n.1 = internal global i32 1
//!                                                            @n = global i32 2
//! ```
//!
//! 1. Decide which definition of each name wins (`symbols.rs`, `comdats.rs`), which of their
//!    globals are needed (`needed.rs`), and what becomes of the module flags (`flags.rs`). Every
//!    conflict shows up here, so a link that fails leaves the module as it was.
//! 2. Retire our definitions that have lost (`losers.rs`).
//! 3. Translate theirs into our types, constants and nodes (`transfer.rs`). An intrinsic that is
//!    named after a struct is resolved only now (`intrinsics.rs`).
//! 4. After the last module, write the lists that each may have added to (`arrays.rs`), and settle
//!    on the forms of one release (`releases.rs`).
//!
//! The first three steps take time for their module only, not for all that was linked before it.

mod arrays;
mod comdats;
mod flags;
mod index;
mod intrinsics;
mod losers;
mod needed;
mod releases;
mod symbols;
mod target;
mod transfer;

use crate::diagnostic::{Code, Diagnostic, Result};
use crate::edit::translate::StructNames;
use crate::model::module::summary_note;
use crate::{Global, Map, Metadata, Module, Set};
use arrays::Arrays;
use flags::Flags;
use index::Index;
use releases::Evidence;
use symbols::Resolution;

/// What two modules can disagree about. The file that brought each is remembered for the message,
/// under the sigil of its kind and its name.
#[derive(Clone, Copy)]
#[repr(u8)]
enum Subject {
    Symbol = b'@',
    Comdat = b'$',
    Flag = b'!',
    /// The triple and the data layout together. Its name is empty.
    Target = b't',
}

/// Joins any number of modules into a new one, by the rules of [`Module::link`].
///
/// The result is for the newest release of LLVM among them.
///
/// ```
/// use irpipe::Linker;
///
/// let mut linker = Linker::new();
/// linker.add(&"@list = appending global [1 x i32] [i32 1]".parse()?)?;
/// linker.add(&"@list = appending global [1 x i32] [i32 2]".parse()?)?;
/// assert!(linker.finish()?.to_string().contains("[2 x i32] [i32 1, i32 2]"));
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
pub struct Linker {
    module: Module,
    /// None if the module keeps its own release.
    evidence: Option<Evidence>,
    /// Whether the module may hold the forms of several releases.
    is_mixed: bool,
    index: Index,
    struct_names: StructNames,
    arrays: Arrays,
    flags: Flags,
    /// The other lists of named metadata that have grown: our nodes and then theirs, each once.
    lists: Map<Box<[u8]>, Set<Metadata>>,
    /// The local members of our comdats that have lost.
    local_losers: Set<Global>,
}

impl Default for Linker {
    fn default() -> Self {
        Self::new()
    }
}

impl Linker {
    /// A linker that has been given nothing yet.
    pub fn new() -> Self {
        Self {
            evidence: Some(Evidence::default()),
            ..Self::starting_from(Module::new())
        }
    }

    fn starting_from(mut module: Module) -> Self {
        // Globals that were declared through `&self` must be found by name, like any other.
        module.commit_declarations();
        Self {
            evidence: None,
            is_mixed: false,
            index: Index::of(&module),
            struct_names: StructNames::default(),
            arrays: Arrays::default(),
            flags: Flags::of(&module),
            lists: Map::default(),
            local_losers: Set::default(),
            module,
        }
    }

    /// Adds a module, and returns warnings. After an error the linker is as it was.
    pub fn add(&mut self, other: &Module) -> Result<Vec<Diagnostic>> {
        let ours = &self.module;
        let evidence = self.evidence.map(|evidence| evidence.with(other));
        let release = evidence.map_or(ours.release, Evidence::release);
        let mut is_mixed = false;
        for module in [ours, other] {
            if module.release != release && module.globals().next().is_some() {
                releases::check_constants(module, release)?;
                is_mixed = true;
            }
        }
        let their_index = Index::of(other);
        let resolution = Resolution::new((ours, &self.index), (other, &their_index))?;
        let mut plan = needed::plan(resolution, &their_index);
        let (flag_steps, mut warnings) = self.flags.plan(ours, other)?;

        is_mixed |= plan.outcomes.iter().any(|(&theirs, outcome)| {
            let are_two_forms = |rival| releases::are_two_forms((ours, rival), (other, theirs));
            outcome.ours().is_some_and(are_two_forms)
        });
        self.is_mixed |= is_mixed;
        self.evidence = evidence;
        if release != ours.release {
            self.module.set_release(release);
        }
        warnings.extend(target::join(&mut self.module, other));
        self.retire_losers(&plan)?;
        self.resolve_intrinsics(other, &mut plan);
        self.transfer(other, &plan, &flag_steps)?;
        for key in Flags::keys_from(other, &flag_steps) {
            self.module.note_file(other, Subject::Flag, key);
        }
        warnings.extend(self.module.remove_summary());
        if !other.preamble.summary.is_empty() {
            warnings.push(summary_note());
        }
        self.module.revision += 1;
        Ok(warnings)
    }

    /// The linked module.
    pub fn finish(mut self) -> Result<Module> {
        self.write_pending()?;
        Ok(self.module)
    }

    fn write_pending(&mut self) -> Result<()> {
        self.module.revision += 1;
        self.arrays.write(&mut self.module)?;
        self.remove_local_losers()?;
        for (name, nodes) in self.lists.drain(..) {
            self.module
                .metadata
                .named
                .insert(name, Vec::from_iter(nodes));
        }
        std::mem::take(&mut self.flags).write(&mut self.module)?;
        if self.is_mixed {
            releases::convert(&mut self.module)?;
        }
        Ok(())
    }
}

impl Module {
    /// Adds the contents of another module, and returns warnings. For many, use a [`Linker`].
    ///
    /// Of two globals of one name, a definition wins over a declaration and a strong one over a
    /// weak one; two strong ones are an error that names both files. A local global whose name is
    /// taken gets a suffix. Appending arrays are joined. What is local, `linkonce` or only declared
    /// in `other` comes along only if something needs it. An alias goes on pointing to its own
    /// module's definition. This module keeps its [`release`](Self::release).
    ///
    /// On an error the module stays as it was. Handles into it stay good, and a declaration's is
    /// then that of the definition, unless that is in another address space.
    ///
    /// ```
    /// use irpipe::Module;
    ///
    /// let mut program: Module = "declare i32 @answer()".parse()?;
    /// let runtime: Module = "define i32 @answer() {\n  ret i32 42\n}".parse()?;
    /// program.link(&runtime)?;
    /// assert!(!program.is_declaration(program.find_global("answer").unwrap()));
    /// let error = program.link(&runtime).unwrap_err();
    /// assert!(error.message().contains("@answer is defined in both"));
    /// # Ok::<(), irpipe::Diagnostic>(())
    /// ```
    #[track_caller]
    pub fn link(&mut self, other: &Module) -> Result<Vec<Diagnostic>> {
        let mut linker = Linker::starting_from(std::mem::take(self));
        let outcome = linker.add(other).and_then(|warnings| {
            linker.write_pending()?;
            Ok(warnings)
        });
        *self = linker.module;
        match outcome {
            Ok(warnings) => Ok(warnings),
            // In a closure this would record the line that calls the closure.
            Err(error) => Err(error.called_here()),
        }
    }

    /// What messages call this module.
    fn file_name(&self) -> &str {
        self.source().map_or("the module", |source| source.name())
    }

    /// The file that brought a subject: one that was linked in earlier, or else this module's own.
    fn file_of(&self, subject: Subject, name: &[u8]) -> &str {
        let files = &self.preamble.linked_from;
        let file = files.get(&(subject as u8, name.into()));
        file.map_or(self.file_name(), |file| file)
    }

    /// Remembers that `other` has brought a subject, so that a later conflict can name its file.
    fn note_file(&mut self, other: &Module, subject: Subject, name: &[u8]) {
        let files = &mut self.preamble.linked_from;
        files.insert((subject as u8, name.into()), other.file_name().into());
    }

    /// "WHAT OUR-FILE and THEIR-FILE"
    fn conflict(&self, other: &Module, subject: Subject, name: &[u8], what: &str) -> Diagnostic {
        let message = format!(
            "{what} {} and {}",
            self.file_of(subject, name),
            other.file_name()
        );
        Diagnostic::error(Code::LinkConflict, message)
    }
}
