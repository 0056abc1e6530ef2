//! Copying a whole function, and putting one global in the place of another.

use super::translate::Translator;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::handle::Tag;
use crate::model::metadata::NodeData;
use crate::{
    Field, Global, GlobalText, Linkage, Metadata, Module, Node, NodeKind, Value, Visibility,
};

impl Module {
    /// Adds an `internal` copy of a function that has a body. Where `name` is taken, it gets a
    /// suffix.
    ///
    /// The copy has debug info of its own. Its instructions and blocks are in the same order as the
    /// original's, and where the original calls itself, the copy calls the original.
    ///
    /// ```
    /// let mut module: irpipe::Module = "define i32 @one() {\n  ret i32 1\n}".parse()?;
    /// module.copy_function(module.find_global("one").unwrap(), "uno")?;
    /// assert!(module.to_string().contains("define internal i32 @uno() {\n  ret i32 1\n}"));
    /// # Ok::<(), irpipe::Diagnostic>(())
    /// ```
    #[track_caller]
    pub fn copy_function(&mut self, function: Global, name: impl AsRef<[u8]>) -> Result<Global> {
        self.check_module_value(function.into())?;
        let Some(original) = self.function(function) else {
            let message = format!("{} has no body to copy", self.display(function));
            return Err(Diagnostic::error(Code::InvalidGlobal, message).called_here());
        };
        let subprogram = original.info().attachment("dbg");
        let module = &*self;
        let is_copied =
            move |metadata, node| module.belongs_to_function(metadata, node, subprogram);
        let mut translator = Translator::within(self, Box::new(is_copied));

        let mut info = translator.info(original.info());
        info.set_name(name)
            .set_linkage(Linkage::Internal)
            .set_text(GlobalText::Comdat, None);
        info.set_visibility(Visibility::Default)
            .set_dll_storage(None)
            .set_dso_local(false);
        let copy = self.declare_fresh(&info)?;
        self.slot(copy)
            .put_body(Box::new(translator.body(&original, copy)));
        let patches = translator.finish();
        drop(original);
        self.apply_patches(patches);

        // A debugger would take two functions with one linkage name for the same.
        if let Some(subprogram) = self.global(copy).attachment("dbg")
            && self
                .as_node(subprogram)
                .is_some_and(|node| node.field(Field::LinkageName).is_some())
        {
            let name = self.metadata_string(self.global(copy).name());
            self.set_field(subprogram, Field::LinkageName, Some(name.into()))?;
        }
        Ok(copy)
    }

    /// Whether a node that a function leads to may say something about that function alone. Types,
    /// files and the scopes of inlined callees are shared between a function and its copy.
    fn belongs_to_function(
        &self,
        metadata: Metadata,
        node: Node,
        subprogram: Option<Metadata>,
    ) -> bool {
        /// Invalid debug info may hold a cycle of scopes.
        const SCOPE_LIMIT: usize = 4096;

        match node.kind() {
            NodeKind::Tuple | NodeKind::Location | NodeKind::AssignId => true,
            NodeKind::Subprogram => Some(metadata) == subprogram,
            NodeKind::LexicalBlock
            | NodeKind::LexicalBlockFile
            | NodeKind::LocalVariable
            | NodeKind::Label
            | NodeKind::ImportedEntity => {
                let scopes = std::iter::successors(Some(metadata), |&scope| {
                    self.as_node(scope)?.reference(Field::Scope)
                });
                let is_subprogram = |&scope: &Metadata| {
                    self.as_node(scope)
                        .is_some_and(|node| node.kind() == NodeKind::Subprogram)
                };
                subprogram.is_some() && scopes.take(SCOPE_LIMIT).find(is_subprogram) == subprogram
            }
            _ => false,
        }
    }

    /// Puts constants in the place of globals everywhere: in instructions, initializers, constant
    /// expressions and metadata. The globals themselves stay, and can then be
    /// [removed](Self::remove_globals).
    ///
    /// This reads the whole module, so give all pairs in one call.
    ///
    /// ```
    /// let mut module: irpipe::Module = "@a = global i8 0\n@b = global i8 0\n@p = global ptr @a".parse()?;
    /// let [a, b] = ["a", "b"].map(|name| module.find_global(name).unwrap());
    /// module.replace_global_uses(&[(a, b.into())])?;
    /// assert!(module.to_string().contains("@p = global ptr @b"));
    /// # Ok::<(), irpipe::Diagnostic>(())
    /// ```
    #[track_caller]
    pub fn replace_global_uses(&mut self, replacements: &[(Global, Value)]) -> Result<()> {
        for &(old, new) in replacements {
            self.check_module_value(old.into())?;
            self.check_constant(new)?;
            if self.type_of(old) != self.type_of(new) {
                let [old_type, new_type] =
                    [old.into(), new].map(|value| self.display_type(self.type_of(value)));
                let message = format!(
                    "{} is {new_type}, so it cannot take the place of {}, which is {old_type}",
                    self.display(new),
                    self.display(old)
                );
                return Err(Diagnostic::error(Code::TypeMismatch, message).called_here());
            }
        }
        let replacements = replacements.iter().map(|&(old, new)| (old.into(), new));
        self.replace_constants(&Vec::from_iter(replacements))
    }

    /// As [`replace_global_uses`](Self::replace_global_uses), for any constants, and unchecked.
    #[track_caller]
    pub(crate) fn replace_constants(&mut self, replacements: &[(Value, Value)]) -> Result<()> {
        self.commit_declarations();

        let mut translator = Translator::within(self, Box::new(|_, _| false));
        for &(old, new) in replacements {
            translator.enter(old, new);
        }
        let mut infos = Vec::new();
        let mut operands = Vec::new();
        for global in self.globals() {
            let info = translator.info(self.global(global));
            infos.extend((info != *self.global(global)).then_some((global, info)));
            let Some(function) = self.function(global) else {
                continue;
            };
            let mut changes = Vec::new();
            for (user, data) in function.body().rows() {
                for (&raw, slot) in function.body().operands_of(data).iter().zip(data.slots()) {
                    if matches!(raw.tag(), Tag::Global | Tag::Constant) {
                        let new = translator.value(self.value(raw)).raw;
                        changes.extend((new != raw).then_some((user, slot, new)));
                    }
                }
            }
            operands.extend((!changes.is_empty()).then_some((global, changes)));
        }
        let mut patches = Vec::new();
        for (metadata, constant) in self.constants_in_metadata() {
            let new = translator.value(constant);
            patches.extend((new != constant).then_some((metadata, NodeData::Value(new.raw))));
        }
        drop(translator);

        self.apply_patches(patches);
        for (global, info) in infos {
            *self.globals.slot_mut(global.id).info = info;
        }
        for (function, changes) in operands {
            let mut editor = self.edit(function)?;
            let author = editor.author();
            for (user, slot, new) in changes {
                editor.body_mut().write_slot(user, slot, new, author);
            }
        }
        self.revision += 1;
        Ok(())
    }
}
