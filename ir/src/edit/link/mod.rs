//! Joining two modules, as `llvm-link` does.
//!
//! Linking first decides, and then changes. `symbols.rs` finds out which definition of each name wins and which of the
//! other module's globals are needed; `flags.rs` does the same for module flags. Every conflict shows up there, so a
//! link that fails leaves the module as it was. The winners are then translated into this module's tables.

mod flags;
mod symbols;

use super::translate::Translator;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::{
    Constant, Global, GlobalInfo, GlobalKind, GlobalText, Linkage, Map, Module, Set, TypeKind,
    Value,
};
use symbols::{Outcome, Resolution};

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
        self.commit_declarations();
        let resolution = Resolution::new(self, other).map_err(Diagnostic::called_here)?;
        let (flag_steps, mut warnings) =
            flags::plan(self, other).map_err(Diagnostic::called_here)?;
        warnings.extend(self.adopt_target(other));

        for &loser in &resolution.discarded {
            self.make_declaration(loser);
        }
        let places = self.make_places(other, &resolution);
        let mut translator = Translator::between(other, self);
        for (&theirs, &ours) in &places {
            translator.enter(theirs, ours);
        }
        let mut infos = Vec::new();
        let mut bodies = Vec::new();
        for (&theirs, &outcome) in &resolution.outcomes {
            let ours = places[&theirs];
            infos.push((
                ours,
                self.linked_info(other, theirs, ours, &resolution, &mut translator),
            ));
            if outcome.takes_theirs() {
                bodies.push((
                    ours,
                    other
                        .function(theirs)
                        .map(|function| translator.body(&function, ours)),
                ));
            }
        }
        let named_metadata = self.joined_named_metadata(other, &flag_steps, &mut translator);
        let patches = translator.finish();

        self.apply_patches(patches);
        self.metadata.named.extend(named_metadata);
        self.note_origins(other, &resolution, &places);
        for (ours, info) in infos {
            *self.globals.slot_mut(ours.id).info = info;
        }
        for (ours, body) in bodies {
            self.remove_body(ours)?;
            self.globals.slot_mut(ours.id).origin = None;
            if let Some(body) = body {
                self.slot(ours).put_body(Box::new(body));
            }
        }
        self.preamble
            .assembly
            .extend(other.preamble.assembly.iter().cloned());
        self.preamble.summary.clear();
        self.revision += 1;
        Ok(warnings)
    }

    /// What messages call this module.
    fn file_name(&self) -> &str {
        self.source().map_or("the module", |source| source.name())
    }

    /// The file that brought a symbol, a comdat or a flag. `sigil` tells which it is.
    fn file_of(&self, sigil: u8, name: &[u8]) -> &str {
        self.preamble
            .linked_from
            .get(&(sigil, name.into()))
            .map_or(self.file_name(), |file| file)
    }

    fn note_origins(
        &mut self,
        other: &Module,
        resolution: &Resolution,
        places: &Map<Global, Global>,
    ) {
        let file: std::sync::Arc<str> = other.file_name().into();
        for (theirs, outcome) in &resolution.outcomes {
            if outcome.takes_theirs() {
                let name = self.global(places[theirs]).name.clone();
                self.preamble.linked_from.insert((b'@', name), file.clone());
                if let Some(comdat) = other.global(*theirs).text(GlobalText::Comdat) {
                    let name: Box<[u8]> = comdat.to_vec().into();
                    self.preamble
                        .comdats
                        .insert(name.clone(), other.preamble.comdats[&name]);
                    self.preamble.linked_from.insert((b'$', name), file.clone());
                }
            }
        }
        for key in flags::keys(other) {
            self.preamble
                .linked_from
                .entry((b'!', key.into()))
                .or_insert(file.clone());
        }
    }

    /// Takes over the triple and data layout if this module has none, and warns if it has others.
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
                    self.file_of(b't', b""),
                    ours.escape_ascii(),
                    other.file_name(),
                    theirs.escape_ascii()
                );
                warnings.push(
                    Diagnostic::warning(Code::LinkConflict, message).note("the first is kept"),
                );
            }
        }
        if self.preamble.triple.is_none() && self.preamble.layout_text.is_none() {
            self.preamble.triple = other.preamble.triple.clone();
            self.preamble.layout_text = other.preamble.layout_text.clone();
            self.preamble
                .linked_from
                .insert((b't', Box::default()), other.file_name().into());
            self.layout = other.layout.clone();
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

    /// The global of this module that each needed global of `other` becomes. New ones get their name now, and their
    /// description when all have a place.
    fn make_places(&mut self, other: &Module, resolution: &Resolution) -> Map<Global, Global> {
        let mut places = Map::default();
        for (&theirs, outcome) in &resolution.outcomes {
            let info = other.global(theirs);
            let place = outcome.ours().unwrap_or_else(|| {
                // The other module's names are reserved, so that a suffix cannot take one that is still to come.
                let is_reserved =
                    |name: &[u8]| name != info.name() && other.find_global(name).is_some();
                let mut name = self.free_name(&info.name, is_reserved);
                // Only a local global can have the name of one that other files refer to. It has to give way.
                if let Some(local) = self
                    .find_global(&info.name)
                    .filter(|_| !info.linkage.is_local())
                {
                    self.globals.slot_mut(local.id).info.name =
                        std::mem::replace(&mut name, info.name.clone());
                    self.globals.index(local.id);
                }
                let mut stand_in = GlobalInfo::new(info.kind, &name, crate::Type::VOID);
                stand_in.address_space = info.address_space;
                let id = self.globals.add(stand_in, None);
                self.globals.order.push(id);
                self.globals.index(id);
                self.globals.slot_mut(id).is_implicit = other.slot(theirs).is_implicit;
                self.global_handle(id)
            });
            places.insert(theirs, place);
        }
        places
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

    /// Each list of named metadata that `other` has, as it is after the link.
    fn joined_named_metadata(
        &self,
        other: &Module,
        flag_steps: &[flags::Step],
        translator: &mut Translator,
    ) -> Vec<(Box<[u8]>, Vec<crate::Metadata>)> {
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
