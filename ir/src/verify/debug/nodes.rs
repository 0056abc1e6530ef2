//! Each debug-info node on its own: what its fields refer to, and its tag.

use super::{consistency, expression};
use crate::Field::{self, *};
use crate::NodeKind::{self as Kind};
use crate::diagnostic::Result;
use crate::support::keyword::same_bytes;
use crate::verify::facts::Facts;
use crate::verify::require;
use crate::{FieldValue, Metadata, Module, Node};

/// What a field may refer to.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    /// A bit for each kind of node.
    kinds: u64,
    /// Whether an integer constant will do too.
    allows_number: bool,
    /// What a message calls all this.
    name: &'static str,
}

impl Wanted {
    const fn any_of(mut list: &[Kind], name: &'static str) -> Self {
        let mut kinds = 0;
        while let [kind, rest @ ..] = list {
            kinds |= 1 << *kind as u8;
            list = rest;
        }
        Self {
            kinds,
            allows_number: false,
            name,
        }
    }

    const fn only(kind: Kind) -> Self {
        Self::any_of(&[kind], kind.keyword())
    }

    const fn all_but(list: &[Kind], name: &'static str) -> Self {
        let excluded = Self::any_of(list, name);
        Self {
            kinds: !excluded.kinds,
            ..excluded
        }
    }

    /// These kinds and some more, under a new name.
    const fn or(self, more: &[Kind], name: &'static str) -> Self {
        Self {
            kinds: self.kinds | Self::any_of(more, name).kinds,
            name,
            ..self
        }
    }

    const fn or_number(self) -> Self {
        Self {
            allows_number: true,
            ..self
        }
    }

    #[inline]
    pub fn accepts(self, module: &Module, metadata: Option<Metadata>) -> bool {
        match metadata.and_then(|metadata| module.as_node(metadata)) {
            Some(node) => self.kinds >> node.kind() as u8 & 1 != 0,
            None => self.allows_number && module.integer_in(metadata).is_some(),
        }
    }
}

const FILE: Wanted = Wanted::only(Kind::File);
const TUPLE: Wanted = Wanted::any_of(&[Kind::Tuple], "tuple");
pub(super) const TYPE: Wanted = Wanted::any_of(
    &[
        Kind::BasicType,
        Kind::DerivedType,
        Kind::CompositeType,
        Kind::SubroutineType,
        Kind::StringType,
        Kind::SubrangeType,
        Kind::FixedPointType,
    ],
    "type",
);
const SUBPROGRAM: Wanted = Wanted::only(Kind::Subprogram);
const LOCAL_SCOPE: Wanted = Wanted::any_of(
    &[Kind::Subprogram, Kind::LexicalBlock, Kind::LexicalBlockFile],
    "subprogram or lexical block",
);
const SCOPE: Wanted = TYPE.or(
    &[
        Kind::File,
        Kind::CompileUnit,
        Kind::Namespace,
        Kind::Module,
        Kind::CommonBlock,
        Kind::Subprogram,
        Kind::LexicalBlock,
        Kind::LexicalBlockFile,
    ],
    "scope",
);
const BOUND: Wanted = Wanted::any_of(
    &[Kind::LocalVariable, Kind::GlobalVariable, Kind::Expression],
    "number, variable or expression",
)
.or_number();
const TYPE_BOUND: Wanted = BOUND.or(
    &[Kind::DerivedType],
    "number, variable, member or expression",
);
const TEMPLATE: Wanted = Wanted::any_of(
    &[Kind::TemplateTypeParameter, Kind::TemplateValueParameter],
    "template parameter",
);
const MACRO: Wanted = Wanted::any_of(&[Kind::Macro, Kind::MacroFile], "macro");
/// Types are retained by their function from release 23.
const RETAINED: Wanted = TYPE.or(
    &[
        Kind::LocalVariable,
        Kind::Label,
        Kind::ImportedEntity,
        Kind::GlobalVariableExpression,
    ],
    "local variable, label or import",
);
const ENTITY: Wanted = Wanted::all_but(
    &[
        Kind::Tuple,
        Kind::Location,
        Kind::Expression,
        Kind::GlobalVariableExpression,
    ],
    "debug-info entity",
);

#[derive(Clone, Copy)]
enum Rule {
    /// The field may be absent or null.
    Maybe(Wanted),
    Always(Wanted),
    /// A tuple of these, or nothing.
    ListOf(Wanted),
}

/// What a field must refer to. Most names mean the same in every kind of node.
const fn rule(kind: Kind, field: Field) -> Option<Rule> {
    use Rule::*;
    Some(match (kind, field) {
        (
            Kind::Location
            | Kind::LexicalBlock
            | Kind::LexicalBlockFile
            | Kind::LocalVariable
            | Kind::Label,
            Scope,
        ) => Always(LOCAL_SCOPE),
        (Kind::CompileUnit, File) => Always(FILE),
        (Kind::Subprogram, Type) => Maybe(Wanted::only(Kind::SubroutineType)),
        (Kind::Subprogram, Declaration) => Maybe(SUBPROGRAM),
        (Kind::GlobalVariable, Declaration) => Maybe(Wanted::only(Kind::DerivedType)),
        (Kind::CommonBlock, Declaration) => Maybe(Wanted::only(Kind::GlobalVariable)),
        // LLVM does not check these.
        (Kind::Macro | Kind::MacroFile, Type)
        | (Kind::Module | Kind::BasicType | Kind::FixedPointType, Scope) => {
            return None;
        }
        (
            Kind::Module
            | Kind::LexicalBlock
            | Kind::LexicalBlockFile
            | Kind::CommonBlock
            | Kind::ImportedEntity,
            File,
        )
        | (Kind::GlobalVariable, TemplateParams)
        | (Kind::StringType, Size) => return None,
        (Kind::SubrangeType, LowerBound | UpperBound | Stride | Bias) => Maybe(TYPE_BOUND),
        (Kind::CompositeType, Elements) | (_, Types) => Maybe(TUPLE),
        (Kind::CompositeType, Discriminator) => Maybe(Wanted::only(Kind::DerivedType)),
        (_, Scope) => Maybe(SCOPE),
        (_, File) => Maybe(FILE),
        (_, Type | BaseType | ContainingType | VtableHolder) => Maybe(TYPE),
        (_, InlinedAt) => Maybe(Wanted::only(Kind::Location)),
        (_, Unit) => Maybe(Wanted::only(Kind::CompileUnit)),
        (_, Var) => Always(Wanted::only(Kind::GlobalVariable)),
        (_, Expr) => Maybe(Wanted::only(Kind::Expression)),
        (_, Entity) => Maybe(ENTITY),
        (_, Count | LowerBound | UpperBound | Stride | Size) => Maybe(BOUND),
        (_, TemplateParams) => ListOf(TEMPLATE),
        (_, ThrownTypes) => ListOf(TYPE),
        (_, RetainedNodes) => ListOf(RETAINED),
        (_, Enums) => ListOf(Wanted::only(Kind::CompositeType)),
        (_, RetainedTypes) => {
            ListOf(TYPE.or(&[Kind::Subprogram], "type or subprogram declaration"))
        }
        (_, Globals) => ListOf(Wanted::only(Kind::GlobalVariableExpression)),
        (_, Imports) => ListOf(Wanted::only(Kind::ImportedEntity)),
        (_, Macros | Nodes) => ListOf(MACRO),
        _ => return None,
    })
}

/// The tags that a kind of node may have, without `DW_TAG_`.
fn tags(kind: Kind) -> Option<&'static [&'static str]> {
    Some(match kind {
        Kind::BasicType => &["base_type", "unspecified_type", "string_type"],
        Kind::StringType => &["string_type"],
        Kind::FixedPointType => &["base_type"],
        #[rustfmt::skip]
        Kind::DerivedType => &[
            "member", "pointer_type", "typedef", "const_type", "reference_type", "inheritance", "variable",
            "rvalue_reference_type", "ptr_to_member_type", "immutable_type", "volatile_type", "restrict_type",
            "atomic_type", "friend", "set_type", "template_alias", "LLVM_ptrauth_type",
        ],
        #[rustfmt::skip]
        Kind::CompositeType => &[
            "structure_type", "array_type", "union_type", "enumeration_type", "class_type", "variant_part", "variant",
            "namelist",
        ],
        Kind::TemplateValueParameter => &[
            "template_value_parameter",
            "GNU_template_template_param",
            "GNU_template_parameter_pack",
        ],
        Kind::ImportedEntity => &["imported_module", "imported_declaration"],
        _ => return None,
    })
}

/// The tag of a node without `DW_TAG_`. One that has no name gives the empty string.
pub(super) fn tag(node: Node<'_>) -> Option<&'static str> {
    let keyword = match node.field(Tag)? {
        FieldValue::Keyword(keyword) => Some(keyword),
        other => crate::model::metadata::Family::Tag
            .keywords()
            .find(|tag| other.as_int() == Some(tag.number().into())),
    };
    Some(keyword.map_or("", |keyword| &keyword.keyword()["DW_TAG_".len()..]))
}

pub(super) fn check(
    module: &Module,
    facts: &Facts,
    metadata: Metadata,
    node: Node<'_>,
) -> Result<()> {
    let kind = node.kind();
    match kind {
        Kind::Tuple | Kind::ArgList => return Ok(()),
        Kind::Expression => return expression::check(node),
        // Three nodes in four are locations.
        Kind::Location if node.entries().is_empty() => {
            for field in [Scope, InlinedAt] {
                check_reference(module, kind, field, node.reference(field))?;
            }
        }
        _ => {
            for &entry in node.entries().iter().filter(|entry| entry.is_metadata()) {
                check_reference(
                    module,
                    kind,
                    kind.rows()[entry.rank()].field,
                    module.metadata(entry.reference()),
                )?;
            }
        }
    }
    if let Some(allowed) = tags(kind)
        && let Some(tag) = tag(node)
    {
        require!(
            allowed
                .iter()
                .any(|known| same_bytes(known.as_bytes(), tag.as_bytes())),
            DebugInfo,
            "a !{kind} cannot have this tag",
            "use one of DW_TAG_{allowed}",
            allowed = allowed.join(", DW_TAG_")
        );
    }
    consistency::check(module, facts, metadata, node)?;
    if kind == Kind::GlobalVariableExpression
        && let (Some(variable), Some(expression)) = (node.reference(Var), node.reference(Expr))
    {
        expression::check_fragment(module, variable, expression)?;
    }
    Ok(())
}

/// Looks the answer up in a table, and goes to [`rule`] only for lists, numbers and faults.
#[inline]
fn check_reference(
    module: &Module,
    kind: Kind,
    field: Field,
    target: Option<Metadata>,
) -> Result<()> {
    /// The bit for anything but a node.
    const OTHER: u32 = 63;
    /// For each field of each kind, the kinds of target that are right without a closer look.
    static PLAINLY_RIGHT: [[u64; Field::ALL.len()]; Kind::ALL.len()] = {
        let mut table = [[0; _]; _];
        let mut at = 0;
        while at < Kind::ALL.len() * Field::ALL.len() {
            let kind = at / Field::ALL.len();
            let field = at % Field::ALL.len();
            table[kind][field] = match rule(Kind::ALL[kind], Field::ALL[field]) {
                None => u64::MAX,
                Some(Rule::Maybe(wanted) | Rule::Always(wanted)) => wanted.kinds & !(1 << OTHER),
                Some(Rule::ListOf(_)) => 0,
            };
            at += 1;
        }
        table
    };
    let found = target
        .and_then(|target| module.as_node(target))
        .map_or(OTHER, |node| node.kind() as u32);
    if PLAINLY_RIGHT[kind as usize][field as usize] >> found & 1 != 0 {
        return Ok(());
    }
    examine_reference(module, kind, field, target)
}

fn examine_reference(
    module: &Module,
    kind: Kind,
    field: Field,
    target: Option<Metadata>,
) -> Result<()> {
    let (fits, list, wanted) = match rule(kind, field) {
        None => return Ok(()),
        Some(Rule::Always(wanted)) => (wanted.accepts(module, target), "", wanted),
        Some(_) if target.is_none() => return Ok(()),
        Some(Rule::Maybe(wanted)) => (wanted.accepts(module, target), "", wanted),
        Some(Rule::ListOf(wanted)) => {
            let all = |tuple: Node<'_>| {
                tuple
                    .elements()
                    .all(|element| wanted.accepts(module, element.as_metadata()))
            };
            (
                module.tuple_in(target).is_some_and(all),
                "tuple in which each element is a ",
                wanted,
            )
        }
    };
    require!(
        fits,
        DebugInfo,
        "`{field}` of a !{kind} refers to the wrong kind of thing",
        "make it a {list}{wanted}",
        wanted = wanted.name
    );
    Ok(())
}
