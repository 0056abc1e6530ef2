//! Joining two modules, as `llvm-link` does.
//!
//! *Ours* is the module that grows, and *theirs* is the other, which is only read.
//!
//! ```text
//! ours                               theirs                          ours, afterwards
//! declare i32 @f()                   define i32 @f() { ... }         define i32 @f() { ... }
//! @n = internal global i32 1         @n = global i32 2               @n.1 = internal global i32 1
//!                                                                    @n = global i32 2
//! ```
//!
//! 1. Decide. `symbols.rs` finds out which definition of each name wins and which of their globals
//!    are needed; `flags.rs` does the same for module flags. Every conflict shows up here, so a link
//!    that fails leaves the module as it was.
//! 2. Give each needed global of theirs a *counterpart* of ours: the one of the same name, or a new
//!    one. Globals refer to each other in cycles, so all must exist before any is translated.
//! 3. Translate their descriptions, bodies and metadata into our types, constants and nodes.
//! 4. Install the translations. This is a step of its own because the translator borrows the module.

mod flags;
mod symbols;

use std::sync::Arc;

use super::translate::{Patches, Translator};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::function::Body;
use crate::{
    Constant, Global, GlobalInfo, GlobalKind, GlobalText, Linkage, Map, Metadata, Module, Set,
    TypeKind, Value,
};
use symbols::{Outcome, Resolution};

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

/// For each needed global of theirs, the global of ours that it becomes.
type Counterparts = Map<Global, Global>;

/// What the other module adds, in this module's terms. Each [`Global`] is one of ours.
struct Translation {
    infos: Vec<(Global, GlobalInfo)>,
    /// The globals for which theirs has won, each with its body if it is a function that has one.
    bodies: Vec<(Global, Option<Body>)>,
    named_metadata: Vec<(Box<[u8]>, Vec<Metadata>)>,
    /// The contents of the metadata nodes that had to be referred to before they were translated.
    patches: Patches,
}

impl Module {
    /// Adds the contents of another module, and returns warnings.
    ///
    /// Of two globals of one name, a definition wins over a declaration and a strong one over a weak one; two strong
    /// ones are an error that names both files. A local global whose name is taken gets a suffix. Appending arrays
    /// are joined. What is local, `linkonce` or only declared in `other` comes along only if something needs it.
    ///
    /// On an error the module stays as it was. Handles into it stay good, and a declaration's is then that of the
    /// definition.
    ///
    /// ```
    /// use irpipe_ir::Module;
    ///
    /// let mut program: Module = "declare i32 @answer()".parse()?;
    /// let runtime: Module = "define i32 @answer() {\n  ret i32 42\n}".parse()?;
    /// program.link(&runtime)?;
    /// assert!(!program.is_declaration(program.find_global("answer").unwrap()));
    /// assert!(program.link(&runtime).unwrap_err().message().contains("@answer is defined in both"));
    /// # Ok::<(), irpipe_ir::Diagnostic>(())
    /// ```
    #[track_caller]
    pub fn link(&mut self, other: &Module) -> Result<Vec<Diagnostic>> {
        // Globals that were declared through `&self` must be found by name, like any other.
        self.commit_declarations();
        let resolution = Resolution::new(self, other).map_err(Diagnostic::called_here)?;
        let (flag_steps, mut warnings) =
            flags::plan(self, other).map_err(Diagnostic::called_here)?;
        warnings.extend(self.adopt_target(other));

        for &loser in &resolution.discarded {
            self.make_declaration(loser);
        }
        let counterparts = self.make_counterparts(other, &resolution);
        let translation = self.translate_from(other, &resolution, &counterparts, &flag_steps);
        self.adopt_comdats(other, &resolution);
        self.note_files(other, &resolution, &counterparts);
        self.install(translation)?;

        let assembly = other.preamble.assembly.iter().cloned();
        self.preamble.assembly.extend(assembly);
        // A ThinLTO summary describes the module as it was.
        self.preamble.summary.clear();
        self.revision += 1;
        Ok(warnings)
    }

    /// Translates all that is taken from `other`, without putting it in place yet.
    fn translate_from(
        &self,
        other: &Module,
        resolution: &Resolution,
        counterparts: &Counterparts,
        flag_steps: &[flags::Step],
    ) -> Translation {
        let mut translator = Translator::between(other, self);
        for (&theirs, &ours) in counterparts {
            translator.enter(theirs, ours);
        }
        let mut infos = Vec::new();
        let mut bodies = Vec::new();
        for (&theirs, &outcome) in &resolution.outcomes {
            let ours = counterparts[&theirs];
            let info = self.linked_info(other, theirs, ours, resolution, &mut translator);
            infos.push((ours, info));
            if outcome.takes_theirs() {
                let function = other.function(theirs);
                let body = function.map(|function| translator.body(&function, ours));
                bodies.push((ours, body));
            }
        }
        let named_metadata = self.joined_named_metadata(other, flag_steps, &mut translator);
        Translation {
            infos,
            bodies,
            named_metadata,
            patches: translator.finish(),
        }
    }

    fn install(&mut self, translation: Translation) -> Result<()> {
        self.apply_patches(translation.patches);
        self.metadata.named.extend(translation.named_metadata);
        for (ours, info) in translation.infos {
            *self.globals.slot_mut(ours.id).info = info;
        }
        for (ours, body) in translation.bodies {
            self.remove_body(ours)?;
            // Our source text no longer shows this global, so diagnostics must not point into it.
            self.globals.slot_mut(ours.id).origin = None;
            if let Some(body) = body {
                self.slot(ours).put_body(Box::new(body));
            }
        }
        Ok(())
    }

    /// Defines the comdats of the globals that are taken from `other`, with the kinds that they have there.
    fn adopt_comdats(&mut self, other: &Module, resolution: &Resolution) {
        for (&theirs, outcome) in &resolution.outcomes {
            if outcome.takes_theirs()
                && let Some(comdat) = other.global(theirs).text(GlobalText::Comdat)
            {
                let name: Box<[u8]> = comdat.to_vec().into();
                let kind = other.preamble.comdats[&name];
                self.preamble.comdats.insert(name, kind);
            }
        }
    }

    /// What messages call this module.
    fn file_name(&self) -> &str {
        self.source().map_or("the module", |source| source.name())
    }

    /// The file that brought a subject: one that was linked in earlier, or else this module's own.
    fn file_of(&self, subject: Subject, name: &[u8]) -> &str {
        self.preamble
            .linked_from
            .get(&(subject as u8, name.into()))
            .map_or(self.file_name(), |file| file)
    }

    /// Remembers what `other` has brought, so that a conflict in a later link can name its file.
    fn note_files(&mut self, other: &Module, resolution: &Resolution, counterparts: &Counterparts) {
        let file: Arc<str> = other.file_name().into();
        for (theirs, outcome) in &resolution.outcomes {
            if !outcome.takes_theirs() {
                continue;
            }
            let name = self.global(counterparts[theirs]).name.clone();
            let files = &mut self.preamble.linked_from;
            files.insert((Subject::Symbol as u8, name), file.clone());
            if let Some(comdat) = other.global(*theirs).text(GlobalText::Comdat) {
                let name = comdat.to_vec().into();
                files.insert((Subject::Comdat as u8, name), file.clone());
            }
        }
        for key in flags::keys(other) {
            self.preamble
                .linked_from
                .entry((Subject::Flag as u8, key.into()))
                .or_insert(file.clone());
        }
    }

    /// Takes over the triple and the data layout, each if this module has none, and warns where they differ.
    fn adopt_target(&mut self, other: &Module) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        let parts = [
            ("triple", &self.preamble.triple, &other.preamble.triple),
            (
                "data layout",
                &self.preamble.layout_text,
                &other.preamble.layout_text,
            ),
        ];
        for (what, ours, theirs) in parts {
            if let (Some(ours), Some(theirs)) = (ours, theirs)
                && ours != theirs
                && !ours.is_empty()
                && !theirs.is_empty()
            {
                let message = format!(
                    "{} has the {what} \"{}\", but {} has \"{}\"",
                    self.file_of(Subject::Target, b""),
                    ours.escape_ascii(),
                    other.file_name(),
                    theirs.escape_ascii()
                );
                warnings.push(
                    Diagnostic::warning(Code::LinkConflict, message).note("the first is kept"),
                );
            }
        }
        let is_stated = |text: &Option<Box<[u8]>>| text.as_ref().is_some_and(|it| !it.is_empty());
        let had_layout = is_stated(&self.preamble.layout_text);
        let takes_layout = !had_layout && is_stated(&other.preamble.layout_text);
        let takes_triple = !is_stated(&self.preamble.triple) && is_stated(&other.preamble.triple);
        if takes_layout {
            self.preamble.layout_text = other.preamble.layout_text.clone();
        }
        if takes_triple {
            self.preamble.triple = other.preamble.triple.clone();
            self.preamble.linked_from.insert(
                (Subject::Target as u8, Box::default()),
                other.file_name().into(),
            );
        }
        // Without a stated layout, the triple implies one.
        if takes_layout || takes_triple && !had_layout {
            self.layout = other.layout.clone();
            // The cached sizes and offsets were those of the old layout.
            self.layouts = Default::default();
        }
        warnings
    }

    /// Drops the definition of a member of a comdat that has lost.
    fn make_declaration(&mut self, global: Global) {
        let declaration = declaration_of(self, self.global(global));
        let slot = self.globals.slot_mut(global.id);
        slot.body.take();
        slot.body_stamp = Default::default();
        *slot.info = declaration;
    }

    fn make_counterparts(&mut self, other: &Module, resolution: &Resolution) -> Counterparts {
        let mut counterparts = Map::default();
        for (&theirs, outcome) in &resolution.outcomes {
            let ours = outcome
                .ours()
                .unwrap_or_else(|| self.add_placeholder(other, theirs));
            counterparts.insert(theirs, ours);
        }
        counterparts
    }

    /// Adds a global that has only what is needed to refer to it. The rest comes with [`install`](Self::install).
    fn add_placeholder(&mut self, other: &Module, theirs: Global) -> Global {
        let info = other.global(theirs);
        let name = self.claim_name(other, info);
        let mut placeholder = GlobalInfo::new(info.kind, &name, crate::Type::VOID);
        placeholder.address_space = info.address_space;
        let id = self.globals.add(placeholder, None);
        self.globals.order.push(id);
        self.globals.index(id);
        self.globals.slot_mut(id).is_implicit = other.slot(theirs).is_implicit;
        self.global_handle(id)
    }

    /// The name for a global of theirs that is new here. If its own is taken, one of the two globals
    /// is local, or they would have been linked. The local one gets a suffix; if both are, theirs does.
    fn claim_name(&mut self, other: &Module, info: &GlobalInfo) -> Box<[u8]> {
        // The other module's names are reserved, so that a suffix cannot take one that is still to come.
        let is_reserved = |name: &[u8]| name != info.name() && other.find_global(name).is_some();
        let free_name = self.free_name(&info.name, is_reserved);
        match self.find_global(&info.name) {
            Some(our_local) if !info.linkage.is_local() => {
                self.globals.slot_mut(our_local.id).info.name = free_name;
                self.globals.index(our_local.id);
                info.name.clone()
            }
            _ => free_name,
        }
    }

    /// The description that `ours` has after the link.
    fn linked_info(
        &self,
        other: &Module,
        theirs: Global,
        ours: Global,
        resolution: &Resolution,
        translator: &mut Translator,
    ) -> GlobalInfo {
        let our_info = self.global(ours);
        let their_info = other.global(theirs);
        let outcome = resolution.outcomes[&theirs];
        let mut info = match outcome {
            Outcome::Add | Outcome::Replace(_) => translator.info(their_info),
            Outcome::Declare => translator.info(&declaration_of(other, their_info)),
            Outcome::Keep(_) | Outcome::Append(_) => our_info.clone(),
        };
        info.set_name(our_info.name());
        if outcome.ours().is_some() {
            symbols::reconcile(&mut info, our_info, their_info);
        }
        // An array such as `@llvm.global_ctors` gets our elements and then theirs, and so a new type.
        if their_info.linkage == Linkage::Appending {
            let mut elements = if outcome.ours().is_some() {
                self.array_elements(our_info)
            } else {
                Vec::new()
            };
            let theirs = resolution.appended_elements(other, their_info);
            elements.extend(theirs.into_iter().map(|element| translator.value(element)));
            if let TypeKind::Array { element, .. } = self.type_kind(info.value_type) {
                info.value_type = self.intern_type(TypeKind::Array {
                    element,
                    length: elements.len() as u64,
                });
                info.initializer = self.aggregate(info.value_type, &elements).ok();
            }
        }
        info
    }

    /// The elements of an appending array.
    fn array_elements(&self, info: &GlobalInfo) -> Vec<Value> {
        let (Some(array), TypeKind::Array { element, length }) =
            (info.initializer, self.type_kind(info.value_type))
        else {
            return Vec::new();
        };
        match self.constant(array) {
            Some(Constant::Aggregate(elements)) => elements.to_vec(),
            Some(Constant::Bytes(bytes)) => bytes
                .iter()
                .map(|&byte| self.int(element, byte.into()))
                .collect(),
            Some(Constant::Zero) => vec![self.zero(element); length as usize],
            _ => vec![self.undef(element); length as usize],
        }
    }

    /// Each list of named metadata that `other` has, as it is after the link. Module flags are merged
    /// by their own rules. Any other list has our nodes and then theirs, each once.
    fn joined_named_metadata(
        &self,
        other: &Module,
        flag_steps: &[flags::Step],
        translator: &mut Translator,
    ) -> Vec<(Box<[u8]>, Vec<Metadata>)> {
        let join = |name: &bstr::BStr| {
            let nodes = if name == flags::LIST {
                flags::apply(self, flag_steps, translator)
            } else {
                let theirs = other
                    .named_metadata(name)
                    .iter()
                    .map(|&node| translator.metadata(node));
                Set::from_iter(self.named_metadata(name).iter().copied().chain(theirs))
                    .into_iter()
                    .collect()
            };
            (name.to_vec().into(), nodes)
        };
        other.metadata_names().map(join).collect()
    }
}

/// A declaration of what `info` defines. An alias is declared as a function or a variable, by its type.
fn declaration_of(module: &Module, info: &GlobalInfo) -> GlobalInfo {
    let mut declaration = info.clone();
    let is_function = module.signature(info.value_type).is_some();
    declaration.kind = if is_function {
        GlobalKind::Function
    } else {
        GlobalKind::Variable
    };
    declaration
        .set_linkage(Linkage::External)
        .set_initializer(None)
        .set_text(GlobalText::Comdat, None);
    declaration.data.clear();
    declaration.attachments.clear();
    declaration
}
