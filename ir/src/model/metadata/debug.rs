//! The few debug-info nodes that a front end needs for line tables and scalar variables, with the fields that LLVM
//! insists on filled in. [`DebugInfo`](crate::DebugInfo) builds on them for whole programs.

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

    /// The file of a compile unit or scope.
    #[track_caller]
    fn file_field(&self, scope: Metadata) -> Result<FieldValue> {
        self.check_attachment(b"dbg", scope)?;
        Ok(self
            .as_node(scope)
            .and_then(|scope| scope.reference(Field::File))
            .into())
    }

    /// Starts the debug info of one source file, in a `language` such as `DW_LANG_C`. The unit is listed in
    /// `!llvm.dbg.cu`, and the module gets the version flag without which LLVM drops debug info.
    ///
    /// ```
    /// use irpipe_ir::{GlobalInfo, Module, Type};
    ///
    /// let mut module = Module::new();
    /// let unit = module.add_compile_unit("DW_LANG_C", "toy 1.0", "demo.toy", "/src")?;
    /// let scope = module.debug_subprogram(unit, "twice", 1)?;
    /// let mut info = GlobalInfo::function("twice", module.function_type(Type::I64, &[Type::I64])?);
    /// let mut f = module.define(module.declare(info.set_attachments("dbg", &[scope]))?)?;
    /// let int = module.debug_basic_type("int", 64, "DW_ATE_signed")?;
    /// let (variable, location) = (module.debug_variable(scope, "n", 1, int)?, module.location(2, 3, scope, None)?);
    ///
    /// let (entry, n) = (f.add_block("entry"), f.argument(0));
    /// f.set_current_location(Some(location))?;
    /// let mut b = f.at_end(entry);
    /// b.debug_value(n, variable, module.debug_expression(&[])?, location)?;
    /// let sum = b.add(n, n)?;
    /// b.ret(sum)?;
    /// assert!(f.finish()?.is_empty() && module.verify().is_empty());
    /// # Ok::<(), irpipe_ir::Diagnostic>(())
    /// ```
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

    /// The `!DISubprogram` of a function that is defined at this line of a unit. Attach it to the function as `dbg`,
    /// and use it as the scope of the function's locations and variables.
    #[track_caller]
    pub fn debug_subprogram(&self, unit: Metadata, name: &str, line: u32) -> Result<Metadata> {
        let file = self.file_field(unit)?;
        let ty = self.node(
            NodeKind::SubroutineType,
            &[(Field::Types, self.tuple(&[])?.into())],
        )?;
        let fields = [
            (Field::Name, self.text_field(name)),
            (Field::Scope, file),
            (Field::File, file),
            (Field::Line, line.into()),
            (Field::Type, ty.into()),
            (Field::ScopeLine, line.into()),
            (Field::SpFlags, keyword("DISPFlagDefinition")?),
            (Field::Unit, unit.into()),
        ];
        self.distinct_node(NodeKind::Subprogram, &fields)
    }

    /// A `!DIBasicType` of this many bits, with an `encoding` such as `DW_ATE_signed` or `DW_ATE_float`.
    #[track_caller]
    pub fn debug_basic_type(&self, name: &str, bits: u64, encoding: &str) -> Result<Metadata> {
        let fields = [
            (Field::Name, self.text_field(name)),
            (Field::Size, bits.into()),
            (Field::Encoding, keyword(encoding)?),
        ];
        self.node(NodeKind::BasicType, &fields)
    }

    /// A `!DILocalVariable` that is declared at this line of a subprogram or lexical block.
    #[track_caller]
    pub fn debug_variable(
        &self,
        scope: Metadata,
        name: &str,
        line: u32,
        ty: Metadata,
    ) -> Result<Metadata> {
        let fields = [
            (Field::Name, self.text_field(name)),
            (Field::Scope, scope.into()),
            (Field::File, self.file_field(scope)?),
            (Field::Line, line.into()),
            (Field::Type, ty.into()),
        ];
        self.node(NodeKind::LocalVariable, &fields)
    }
}
