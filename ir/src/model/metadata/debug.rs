//! Compile units, and the source position that a location stands for.

use super::{DebugKeyword, Field, FieldValue, NodeKind};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::{Metadata, Module, Type};

#[track_caller]
pub(crate) fn keyword(word: &str) -> Result<FieldValue> {
    match DebugKeyword::from_keyword(word) {
        Some(keyword) => Ok(keyword.into()),
        None => Err(Diagnostic::error(
            Code::InvalidMetadata,
            format!("`{word}` is not a name that DWARF has"),
        )
        .help("spell it as IR does, as in `DW_LANG_C` or `DW_ATE_signed`")
        .called_here()),
    }
}

impl Module {
    fn text_field(&self, text: &str) -> FieldValue {
        self.metadata_string(text).into()
    }

    /// A `!DILocation` as `file:line:column`, unless it has no line.
    pub(crate) fn source_position(&self, location: Metadata) -> Option<String> {
        let location = self.as_node(location)?;
        let line = location.int(Field::Line).filter(|&line| line > 0)?;
        let scope = self.as_node(location.reference(Field::Scope)?)?;
        let file = self
            .as_node(scope.reference(Field::File)?)?
            .string(Field::Filename)?;
        Some(match location.int(Field::Column) {
            Some(column @ 1..) => format!("{file}:{line}:{column}"),
            _ => format!("{file}:{line}"),
        })
    }

    /// Starts the debug info of one source file, in a `language` such as `DW_LANG_C`. The unit is
    /// listed in `!llvm.dbg.cu`, and the module gets the version flag without which LLVM drops
    /// debug info.
    ///
    /// [`DebugInfo`](crate::DebugInfo) describes what is in it, and has an example.
    #[track_caller]
    pub fn add_compile_unit(
        &mut self,
        language: &str,
        producer: &str,
        file: &str,
        directory: &str,
    ) -> Result<Metadata> {
        const VERSION_FLAG: &str = "Debug Info Version";
        let file = self.node(
            NodeKind::File,
            &[
                (Field::Filename, self.text_field(file)),
                (Field::Directory, self.text_field(directory)),
            ],
        )?;
        let fields = [
            (Field::Language, keyword(language)?),
            (Field::File, file.into()),
            (Field::Producer, self.text_field(producer)),
            (Field::EmissionKind, keyword("FullDebug")?),
        ];
        let unit = self.distinct_node(NodeKind::CompileUnit, &fields)?;
        self.set_named_metadata(
            "llvm.dbg.cu",
            &[self.named_metadata("llvm.dbg.cu"), &[unit]].concat(),
        )?;

        let flags = self.named_metadata("llvm.module.flags");
        let key = Some(self.metadata_string(VERSION_FLAG));
        if !flags
            .iter()
            .filter_map(|&flag| self.as_node(flag))
            .any(|flag| flag.element(1) == key)
        {
            let [warn_on_conflict, version] =
                [2, 3].map(|number| self.wrap_constant(self.int(Type::I32, number).raw));
            let flag = self.tuple(&[warn_on_conflict.into(), key.into(), version.into()])?;
            self.set_named_metadata("llvm.module.flags", &[flags, &[flag]].concat())?;
        }
        Ok(unit)
    }
}
