//! Debug info in a front end's terms. Sizes and offsets come from the IR's types, and the fields
//! that LLVM and debuggers insist on are filled in. [`Module::node`] makes any node that this does
//! not.
//!
//! This is the counterpart of LLVM's `DIBuilder`. Throughout, a `layout` is the IR type that a
//! value is stored as:
//!
//! ```text
//! basic_type("int", Type::I32, Encoding::Signed)
//!     !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
//! ```
//!
//! Nodes are interned and cannot change, but a struct and the unit must list things that point back
//! to them. So those two are `distinct`, and get their lists later through
//! [`Module::complete_node`].

use std::cell::RefCell;

use super::Builder;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::metadata::debug::keyword;
use crate::{
    Field, FieldValue, Global, GlobalInfo, GlobalKind, Metadata, Module, NodeKind, Record, Type,
    TypeKind, Value,
};

/// Describes the types, functions and variables of one source file to a debugger.
///
/// It needs only `&Module`, so it works while functions are open. Its unit lists the global
/// variables once it is dropped.
///
/// ```
/// use irpipe::{DebugInfo, Encoding, Module, Type};
///
/// let mut module = Module::new();
/// module.set_target("x86_64-unknown-linux-gnu")?;
/// let unit = module.add_compile_unit("DW_LANG_C", "toy 1.0", "list.toy", "/src")?;
/// let debug = DebugInfo::new(&module, unit)?;
///
/// // struct node { int value; struct node *next; }
/// let layout = module.struct_type(&[Type::I32, Type::PTR])?;
/// let int = debug.basic_type("int", Type::I32, Encoding::Signed)?;
/// let node = debug.struct_type("node", 1, layout)?;
/// let link = debug.pointer_type(Some(node))?;
/// debug.set_members(node, &[("value", int), ("next", link)])?;
///
/// // int first(struct node *list) { return list->value; }
/// let first = module.declare_function("first", Type::I32, &[Type::PTR])?;
/// let scope = debug.function(first, "first", 2, Some(int), &[link])?;
/// let mut f = module.define(first)?;
/// let entry = f.add_block("entry");
/// let list = f.argument(0);
/// let slot = f.entry_alloca(Type::PTR, "list")?;
/// f.set_current_location(Some(debug.location(scope, 2, 32)?))?;
/// let mut b = f.at_end(entry);
/// b.store(list, slot)?;
/// b.declare_variable(slot, debug.parameter(scope, 0, "list", 2, link)?)?;
/// let value = b.load(Type::I32, list)?;
/// b.ret(value)?;
/// assert!(f.finish()?.is_empty());
///
/// drop(debug);
/// assert!(module.verify().is_empty());
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
pub struct DebugInfo<'m> {
    module: &'m Module,
    unit: Metadata,
    /// The unit's `!DIFile`, in which everything is declared.
    file: FieldValue,
    /// What `drop` adds to the unit's `globals:`. Adding each at once would copy the list each
    /// time.
    globals: RefCell<Vec<FieldValue>>,
    /// The same for its `enums:`.
    enumerations: RefCell<Vec<FieldValue>>,
}

/// A type of the source language.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DebugType {
    node: Metadata,
    /// How a value of it lies in memory.
    layout: Type,
}

/// A function, or a block inside one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DebugScope(Metadata);

/// A parameter or local variable, for [`Builder::declare_variable`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DebugVariable {
    node: Metadata,
    /// Where it is declared.
    location: Metadata,
}

/// How a debugger shows the bits of a basic type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Encoding {
    /// As a signed integer.
    Signed,
    /// As an unsigned integer.
    Unsigned,
    /// As a floating-point number.
    Float,
    /// As `true` or `false`.
    Boolean,
    /// As a character, and an array of them as a string.
    Character,
}

// Each can be mixed with nodes that are made field by field.
impl From<DebugType> for Metadata {
    fn from(ty: DebugType) -> Self {
        ty.node
    }
}

impl From<DebugScope> for Metadata {
    fn from(scope: DebugScope) -> Self {
        scope.0
    }
}

impl From<DebugVariable> for Metadata {
    fn from(variable: DebugVariable) -> Self {
        variable.node
    }
}

/// An error that points at the front end's own line of Rust.
#[track_caller]
fn refusal(message: String, help: &str) -> Diagnostic {
    Diagnostic::error(Code::InvalidMetadata, message)
        .help(help)
        .called_here()
}

impl<'m> DebugInfo<'m> {
    /// Starts on a unit from [`Module::add_compile_unit`]. Set the module's target first, since
    /// sizes depend on it.
    #[track_caller]
    pub fn new(module: &'m Module, unit: Metadata) -> Result<Self> {
        // This refuses metadata of another module, and what is no node at all.
        module.check_attachment(b"dbg", unit)?;
        let Some(node) = module
            .as_node(unit)
            .filter(|node| node.kind() == NodeKind::CompileUnit)
        else {
            let message = "this node is no !DICompileUnit".into();
            return Err(refusal(message, "make one with `add_compile_unit`"));
        };
        // Dropping cannot report an error, so this finds out now whether the unit can be completed.
        module.complete_node(unit, &[])?;
        Ok(Self {
            module,
            unit,
            file: node.reference(Field::File).into(),
            globals: RefCell::default(),
            enumerations: RefCell::default(),
        })
    }

    /// A number, character or truth value that is stored as a `layout`.
    #[track_caller]
    pub fn basic_type(&self, name: &str, layout: Type, encoding: Encoding) -> Result<DebugType> {
        let encoding = match encoding {
            Encoding::Signed => "DW_ATE_signed",
            Encoding::Unsigned => "DW_ATE_unsigned",
            Encoding::Float => "DW_ATE_float",
            Encoding::Boolean => "DW_ATE_boolean",
            Encoding::Character => "DW_ATE_signed_char",
        };
        let fields = [
            (Field::Name, self.module.metadata_string(name).into()),
            (Field::Size, self.size_in_bits(layout)?.into()),
            (Field::Encoding, keyword(encoding)?),
        ];
        let node = self.module.node(NodeKind::BasicType, &fields)?;
        Ok(DebugType { node, layout })
    }

    /// A pointer to a `pointee`, or with none C's `void *`.
    #[track_caller]
    pub fn pointer_type(&self, pointee: Option<DebugType>) -> Result<DebugType> {
        let fields = [
            (Field::Tag, keyword("DW_TAG_pointer_type")?),
            (Field::BaseType, pointee.map(Metadata::from).into()),
            (Field::Size, self.size_in_bits(Type::PTR)?.into()),
        ];
        self.new_type(NodeKind::DerivedType, &fields, Type::PTR)
    }

    /// An array of `length` elements.
    #[track_caller]
    pub fn array_type(&self, element: DebugType, length: u64) -> Result<DebugType> {
        let layout = self.module.array_type(element.layout, length)?;
        let range = self
            .module
            .node(NodeKind::Subrange, &[(Field::Count, length.into())])?;
        let fields = [
            (Field::Tag, keyword("DW_TAG_array_type")?),
            (Field::BaseType, element.node.into()),
            (Field::Size, self.size_in_bits(layout)?.into()),
            (Field::Elements, self.module.tuple(&[range.into()])?.into()),
        ];
        self.new_type(NodeKind::CompositeType, &fields, layout)
    }

    /// Another name for a type.
    #[track_caller]
    pub fn typedef(&self, name: &str, line: u32, ty: DebugType) -> Result<DebugType> {
        let own = [
            (Field::Tag, keyword("DW_TAG_typedef")?),
            (Field::BaseType, ty.node.into()),
        ];
        self.new_type(
            NodeKind::DerivedType,
            &self.declaration_fields(name, line, &own),
            ty.layout,
        )
    }

    /// An integer type whose values have names.
    #[track_caller]
    pub fn enum_type(
        &self,
        name: &str,
        line: u32,
        base: DebugType,
        variants: &[(&str, i64)],
    ) -> Result<DebugType> {
        let mut enumerators = Vec::new();
        for &(name, value) in variants {
            let fields = [(Field::Name, self.text(name)), (Field::Value, value.into())];
            enumerators.push(self.module.node(NodeKind::Enumerator, &fields)?.into());
        }
        let own = [
            (Field::Tag, keyword("DW_TAG_enumeration_type")?),
            (Field::BaseType, base.node.into()),
            (Field::Size, self.size_in_bits(base.layout)?.into()),
            (Field::Elements, self.module.tuple(&enumerators)?.into()),
        ];
        let ty = self.new_type(
            NodeKind::CompositeType,
            &self.declaration_fields(name, line, &own),
            base.layout,
        )?;
        self.enumerations.borrow_mut().push(ty.node.into());
        Ok(ty)
    }

    /// A struct that is stored as the IR struct `layout`. It gets its members from
    /// [`set_members`](Self::set_members), so that they can point back to it.
    #[track_caller]
    pub fn struct_type(&self, name: &str, line: u32, layout: Type) -> Result<DebugType> {
        // Refuse what is no struct now, and not only when it gets its members.
        self.fields_of(layout)?;
        let own = [
            (Field::Tag, keyword("DW_TAG_structure_type")?),
            (Field::Size, self.size_in_bits(layout)?.into()),
        ];
        let node = self.module.distinct_node(
            NodeKind::CompositeType,
            &self.declaration_fields(name, line, &own),
        )?;
        Ok(DebugType { node, layout })
    }

    /// Names each field of a struct's layout, in order, and gives its type.
    #[track_caller]
    pub fn set_members(&self, ty: DebugType, members: &[(&str, DebugType)]) -> Result<()> {
        let module = self.module;
        let fields = self.fields_of(ty.layout)?;
        if members.len() != fields.len() {
            let layout = module.display_type(ty.layout);
            let message = format!(
                "the number of fields in {layout} is {}, not {}",
                fields.len(),
                members.len()
            );
            return Err(refusal(message, "describe each field"));
        }
        let mut nodes = Vec::new();
        for (index, (&(name, member), &field)) in members.iter().zip(fields).enumerate() {
            self.check_size(name, member, field)?;
            let offset = module.field_offset(ty.layout, index).unwrap_or_default();
            let fields = [
                (Field::Tag, keyword("DW_TAG_member")?),
                (Field::Name, self.text(name)),
                (Field::Scope, ty.node.into()),
                (Field::BaseType, member.node.into()),
                (Field::Size, self.size_in_bits(field)?.into()),
                (Field::Offset, (offset * 8).into()),
            ];
            nodes.push(module.node(NodeKind::DerivedType, &fields)?.into());
        }
        module.complete_node(ty.node, &[(Field::Elements, module.tuple(&nodes)?.into())])
    }

    /// Describes a function that this module defines, before or while its body is built. A `result`
    /// of none is `void`.
    #[track_caller]
    pub fn function(
        &self,
        function: Global,
        name: &str,
        line: u32,
        result: Option<DebugType>,
        parameters: &[DebugType],
    ) -> Result<DebugScope> {
        let module = self.module;
        let info = self.info_of(function, GlobalKind::Function)?;
        let signature = self.subroutine_type(result, parameters)?;
        let mut flags = keyword("DISPFlagDefinition")?.as_int().unwrap_or_default();
        if info.linkage().is_local() {
            flags |= keyword("DISPFlagLocalToUnit")?.as_int().unwrap_or_default();
        }
        let own = [
            (Field::Scope, self.file),
            (Field::Type, signature.into()),
            (Field::ScopeLine, line.into()),
            (Field::Flags, keyword("DIFlagPrototyped")?),
            (Field::SpFlags, FieldValue::Int(flags)),
            (Field::Unit, self.unit.into()),
        ];
        let subprogram = module.distinct_node(
            NodeKind::Subprogram,
            &self.symbol_fields(info, name, line, &own),
        )?;
        self.attach(function, subprogram)?;
        Ok(DebugScope(subprogram))
    }

    /// A block inside `parent`, whose variables hide those outside it.
    #[track_caller]
    pub fn block(&self, parent: DebugScope, line: u32, column: u32) -> Result<DebugScope> {
        // As in a location, a column that does not fit in 16 bits is unknown.
        let column = u16::try_from(column).map_or(0, u32::from);
        let fields = [
            (Field::Scope, parent.0.into()),
            (Field::File, self.file),
            (Field::Line, line.into()),
            (Field::Column, column.into()),
        ];
        self.module
            .distinct_node(NodeKind::LexicalBlock, &fields)
            .map(DebugScope)
    }

    /// A place in the source, for
    /// [`set_current_location`](crate::FunctionEditor::set_current_location).
    #[track_caller]
    pub fn location(&self, scope: DebugScope, line: u32, column: u32) -> Result<Metadata> {
        self.module.location(line, column, scope.0, None)
    }

    /// The parameter of a function at `index`, which counts from 0.
    #[track_caller]
    pub fn parameter(
        &self,
        function: DebugScope,
        index: usize,
        name: &str,
        line: u32,
        ty: DebugType,
    ) -> Result<DebugVariable> {
        // `arg:` counts from 1, since 0 marks a variable that is no parameter.
        let number = FieldValue::Int(index as i128 + 1);
        self.variable(
            function,
            name,
            line,
            &[(Field::Arg, number), (Field::Type, ty.node.into())],
        )
    }

    /// A local variable.
    #[track_caller]
    pub fn local(
        &self,
        scope: DebugScope,
        name: &str,
        line: u32,
        ty: DebugType,
    ) -> Result<DebugVariable> {
        self.variable(scope, name, line, &[(Field::Type, ty.node.into())])
    }

    /// Describes a global variable that this module defines.
    #[track_caller]
    pub fn global(&self, variable: Global, name: &str, line: u32, ty: DebugType) -> Result<()> {
        let module = self.module;
        let info = self.info_of(variable, GlobalKind::Variable)?;
        self.check_size(name, ty, info.value_type())?;
        let own = [
            (Field::Scope, self.unit.into()),
            (Field::Type, ty.node.into()),
            (Field::IsLocal, info.linkage().is_local().into()),
            (Field::IsDefinition, true.into()),
        ];
        let described = module.distinct_node(
            NodeKind::GlobalVariable,
            &self.symbol_fields(info, name, line, &own),
        )?;
        let fields = [
            (Field::Var, described.into()),
            (Field::Expr, module.debug_expression(&[])?.into()),
        ];
        let expression = module.node(NodeKind::GlobalVariableExpression, &fields)?;
        self.attach(variable, expression)?;
        self.globals.borrow_mut().push(expression.into());
        Ok(())
    }

    /// A `!DISubroutineType`. Its list has the result first, with `null` for `void`, and then the
    /// parameters.
    #[track_caller]
    fn subroutine_type(
        &self,
        result: Option<DebugType>,
        parameters: &[DebugType],
    ) -> Result<Metadata> {
        let mut types: Vec<FieldValue> = vec![result.map(Metadata::from).into()];
        types.extend(parameters.iter().map(|ty| FieldValue::from(ty.node)));
        let fields = [(Field::Types, self.module.tuple(&types)?.into())];
        self.module.node(NodeKind::SubroutineType, &fields)
    }

    fn text(&self, text: &str) -> FieldValue {
        self.module.metadata_string(text).into()
    }

    /// The fields of anything that has a name and a line, and then `own`, which are those of its
    /// kind.
    fn declaration_fields(
        &self,
        name: &str,
        line: u32,
        own: &[(Field, FieldValue)],
    ) -> Vec<(Field, FieldValue)> {
        let common = [
            (Field::Name, self.text(name)),
            (Field::File, self.file),
            (Field::Line, line.into()),
        ];
        // LLVM's tools write the tag first.
        let (tag, rest) = match own {
            [(Field::Tag, _), ..] => own.split_at(1),
            _ => own.split_at(0),
        };
        [tag, &common, rest].concat()
    }

    /// As [`declaration_fields`](Self::declaration_fields), for a function or a global variable.
    /// One that other files know by another name than the source does, as after mangling, gets a
    /// `linkageName`.
    fn symbol_fields(
        &self,
        info: &GlobalInfo,
        name: &str,
        line: u32,
        own: &[(Field, FieldValue)],
    ) -> Vec<(Field, FieldValue)> {
        let mut fields = self.declaration_fields(name, line, own);
        if info.name() != name && !info.linkage().is_local() {
            fields.push((
                Field::LinkageName,
                self.module.metadata_string(info.name()).into(),
            ));
        }
        fields
    }

    #[track_caller]
    fn new_type(
        &self,
        kind: NodeKind,
        fields: &[(Field, FieldValue)],
        layout: Type,
    ) -> Result<DebugType> {
        let node = self.module.node(kind, fields)?;
        Ok(DebugType { node, layout })
    }

    #[track_caller]
    fn variable(
        &self,
        scope: DebugScope,
        name: &str,
        line: u32,
        own: &[(Field, FieldValue)],
    ) -> Result<DebugVariable> {
        let mut fields = self.declaration_fields(name, line, own);
        fields.push((Field::Scope, scope.0.into()));
        Ok(DebugVariable {
            node: self.module.node(NodeKind::LocalVariable, &fields)?,
            location: self.location(scope, line, 0)?,
        })
    }

    /// The size of a type in memory, with its padding. It is an error if the size is not fixed.
    #[track_caller]
    fn size_in_bits(&self, layout: Type) -> Result<u64> {
        self.module.check_type(layout)?;
        match self
            .module
            .alloc_size(layout)
            .and_then(|bytes| bytes.checked_mul(8))
        {
            Some(bits) => Ok(bits),
            None => {
                let message = format!("{} has no fixed size", self.module.display_type(layout));
                Err(refusal(
                    message,
                    "give a struct its body before describing it",
                ))
            }
        }
    }

    #[track_caller]
    fn check_size(&self, name: &str, described: DebugType, stored: Type) -> Result<()> {
        let described_bits = self.size_in_bits(described.layout)?;
        let stored_bits = self.size_in_bits(stored)?;
        if described_bits == stored_bits {
            return Ok(());
        }
        let stored = self.module.display_type(stored);
        let message = format!(
            "`{name}` is described with {described_bits} bits, but is stored as {stored}, which has {stored_bits}"
        );
        Err(refusal(message, "describe it with a type of the same size"))
    }

    #[track_caller]
    fn fields_of(&self, layout: Type) -> Result<&'m [Type]> {
        // This refuses a type of another module, and a struct that has no body yet.
        self.size_in_bits(layout)?;
        match self.module.type_kind(layout) {
            TypeKind::Struct { fields, .. } => Ok(fields),
            _ => {
                let message = format!("{} is not a struct", self.module.display_type(layout));
                Err(refusal(
                    message,
                    "members belong to a type from `struct_type`, whose layout is an IR struct",
                ))
            }
        }
    }

    /// The description of a global, which must be this module's and of the `wanted` kind.
    #[track_caller]
    fn info_of(&self, global: Global, wanted: GlobalKind) -> Result<&'m GlobalInfo> {
        self.module.check_module_value(global.into())?;
        let info = self.module.global(global);
        if info.kind() != wanted {
            let message = format!(
                "{} is a {}, not a {wanted}",
                self.module.display(global),
                info.kind()
            );
            return Err(refusal(
                message,
                "describe a function with `function`, and a variable with `global`",
            ));
        }
        Ok(info)
    }

    /// Makes `node` the `!dbg` of a global.
    #[track_caller]
    fn attach(&self, global: Global, node: Metadata) -> Result<()> {
        self.module
            .add_to_global(global, |info| info.set_attachments("dbg", &[node]))
    }

    /// Adds `entries` to one of the unit's lists.
    fn extend_list(&self, field: Field, entries: Vec<FieldValue>) -> Result<()> {
        let module = self.module;
        if entries.is_empty() {
            return Ok(());
        }
        let listed = module
            .as_node(self.unit)
            .and_then(|unit| module.as_node(unit.reference(field)?));
        let all = Vec::from_iter(
            listed
                .into_iter()
                .flat_map(|list| list.elements())
                .chain(entries),
        );
        module.complete_node(self.unit, &[(field, module.tuple(&all)?.into())])
    }
}

impl Drop for DebugInfo<'_> {
    fn drop(&mut self) {
        // Neither can fail: the entries are this module's own nodes, and `new` has completed the
        // unit once.
        _ = self.extend_list(Field::Enums, self.enumerations.take());
        _ = self.extend_list(Field::Globals, self.globals.take());
    }
}

impl Builder<'_, '_> {
    /// Tells the debugger that a variable lives at `address`, which is usually an `alloca`.
    #[track_caller]
    pub fn declare_variable(
        &mut self,
        address: impl Into<Value>,
        variable: DebugVariable,
    ) -> Result<Record> {
        let expression = self.debug_expression(&[])?;
        self.debug_declare(address, variable.node, expression, variable.location)
    }
}
