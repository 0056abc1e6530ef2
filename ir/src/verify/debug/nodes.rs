//! Each debug-info node on its own: what its fields refer to, its tag, and the rules that tie its fields together.

use super::expression;
use crate::Field::{self, *};
use crate::NodeKind::{self as Kind};
use crate::diagnostic::Result;
use crate::support::keyword::same_bytes;
use crate::verify::facts::Facts;
use crate::verify::{fail, require};
use crate::{FieldValue, Metadata, Module, Node};

/// What a field may refer to: a set of node kinds, and what a message calls them.
#[derive(Clone, Copy)]
struct Wanted(u64, &'static str);

impl Wanted {
    const fn any_of(mut kinds: &[Kind], name: &'static str) -> Self {
        let mut bits = 0;
        while let [kind, rest @ ..] = kinds {
            bits |= 1 << *kind as u8;
            kinds = rest;
        }
        Self(bits, name)
    }

    const fn only(kind: Kind) -> Self {
        Self::any_of(&[kind], kind.keyword())
    }

    const fn or(self, other: Self, name: &'static str) -> Self {
        Self(self.0 | other.0, name)
    }

    #[inline]
    pub fn accepts(self, module: &Module, metadata: Option<Metadata>) -> bool {
        metadata
            .and_then(|metadata| module.as_node(metadata))
            .is_some_and(|node| self.0 >> node.kind() as u8 & 1 != 0)
    }
}

const FILE: Wanted = Wanted::only(Kind::File);
const TUPLE: Wanted = Wanted::any_of(&[Kind::Tuple], "tuple");
const TYPE: Wanted = Wanted::any_of(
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
const SCOPE: Wanted = Wanted::any_of(
    &[
        Kind::File,
        Kind::CompileUnit,
        Kind::Namespace,
        Kind::Module,
        Kind::CommonBlock,
    ],
    "",
)
.or(TYPE, "")
.or(LOCAL_SCOPE, "scope");
const BOUND: Wanted = Wanted::any_of(
    &[Kind::LocalVariable, Kind::GlobalVariable, Kind::Expression],
    "number, variable or expression",
);
const TYPE_BOUND: Wanted = BOUND.or(
    Wanted::only(Kind::DerivedType),
    "number, variable, member or expression",
);
const TEMPLATE: Wanted = Wanted::any_of(
    &[Kind::TemplateTypeParameter, Kind::TemplateValueParameter],
    "template parameter",
);
const MACRO: Wanted = Wanted::any_of(&[Kind::Macro, Kind::MacroFile], "macro");
/// Types are retained by their function from release 23.
const RETAINED: Wanted = Wanted::any_of(
    &[Kind::LocalVariable, Kind::Label, Kind::ImportedEntity],
    "",
)
.or(TYPE, "")
.or(
    Wanted::only(Kind::GlobalVariableExpression),
    "local variable, label or import",
);
const ENTITY: Wanted = Wanted(
    !Wanted::any_of(
        &[
            Kind::Tuple,
            Kind::Location,
            Kind::Expression,
            Kind::GlobalVariableExpression,
        ],
        "",
    )
    .0,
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
        (_, RetainedTypes) => ListOf(TYPE.or(SUBPROGRAM, "type or subprogram declaration")),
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

fn tag(node: Node<'_>) -> Option<&'static str> {
    let keyword = match node.field(Tag)? {
        FieldValue::Keyword(keyword) => Some(keyword),
        other => crate::model::metadata::Family::Tag
            .keywords()
            .find(|tag| other.as_int() == Some(tag.number().into())),
    };
    Some(keyword.map_or("", |keyword| &keyword.keyword()["DW_TAG_".len()..]))
}

fn is_definition(subprogram: Node<'_>) -> bool {
    const DEFINITION: i128 = 8;
    match subprogram.int(SpFlags) {
        Some(flags) => flags & DEFINITION != 0,
        None => subprogram.int(IsDefinition) != Some(0),
    }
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
    if let Some((problem, help)) = broken_rule(module, facts, metadata, node) {
        fail!(DebugInfo, "a !{kind} {problem}", "{help}");
    }
    if kind == Kind::GlobalVariableExpression
        && let (Some(variable), Some(expression)) = (node.reference(Var), node.reference(Expr))
    {
        expression::check_fragment(module, variable, expression)?;
    }
    Ok(())
}

#[inline(always)]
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
                Some(Rule::Maybe(wanted) | Rule::Always(wanted)) => wanted.0 & !(1 << OTHER),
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
        Some(Rule::Maybe(wanted)) => {
            let is_number =
                || wanted.1.starts_with("number") && module.integer_in(target).is_some();
            (wanted.accepts(module, target) || is_number(), "", wanted)
        }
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
        wanted = wanted.1
    );
    Ok(())
}

/// The first rule across fields that a node breaks, as (problem, help).
fn broken_rule(
    module: &Module,
    facts: &Facts,
    metadata: Metadata,
    node: Node<'_>,
) -> Option<(&'static str, &'static str)> {
    const BLOCK_BY_REFERENCE: i128 = 0x10;
    const VECTOR: i128 = 0x800;
    const BOTH_REFERENCES: i128 = 0x6000;
    const ALL_CALLS_DESCRIBED: i128 = 0x2000_0000;
    let has = |field| {
        node.field(field)
            .is_some_and(|value| value != FieldValue::Null)
    };
    let number = |field| node.int(field).unwrap_or(0);
    let target = |field| module.as_node(node.reference(field)?);
    let elements = |field| {
        target(field)
            .into_iter()
            .flat_map(Node::elements)
            .map(FieldValue::as_metadata)
    };
    let is_declaration =
        |field| target(field).is_some_and(|to| to.kind() == Kind::Subprogram && !is_definition(to));
    let is_nameless = |field| node.string(field).is_none_or(|name| name.is_empty());
    let is_tagged = |names: &[&str]| tag(node).is_some_and(|tag| names.contains(&tag));
    Some(match node.kind() {
        Kind::Location | Kind::LexicalBlock | Kind::LexicalBlockFile if is_declaration(Scope) => (
            "has the declaration of a function as its scope",
            "use the `distinct` definition",
        ),
        Kind::LexicalBlock if number(Line) == 0 && number(Column) != 0 => {
            ("has a column but no line", "give it a line")
        }
        Kind::Subrange | Kind::GenericSubrange if has(Count) && has(UpperBound) => {
            ("has both `count` and `upperBound`", "keep one of them")
        }
        Kind::Subrange if number(Count) < -1 => (
            "has a negative `count`",
            "use -1 where the count is not known",
        ),
        Kind::GenericSubrange if !has(LowerBound) || !has(Stride) => {
            ("lacks `lowerBound` or `stride`", "give it both")
        }
        Kind::DerivedType if is_tagged(&["ptr_to_member_type"]) && has(ExtraData) => {
            (!TYPE.accepts(module, node.reference(ExtraData))).then_some((
                "points to a member of what is not a type",
                "give the class in `extraData`",
            ))?
        }
        Kind::DerivedType
            if has(DwarfAddressSpace)
                && !is_tagged(&["pointer_type", "reference_type", "rvalue_reference_type"]) =>
        {
            (
                "has a `dwarfAddressSpace`, but is no pointer or reference",
                "remove the field",
            )
        }
        Kind::CompositeType | Kind::SubroutineType | Kind::Subprogram
            if number(Flags) & BOTH_REFERENCES == BOTH_REFERENCES =>
        {
            (
                "is both an lvalue and an rvalue reference",
                "keep one of the two flags",
            )
        }
        Kind::CompositeType => match tag(node)? {
            _ if number(Flags) & BLOCK_BY_REFERENCE != 0 => (
                "has a flag that LLVM no longer knows",
                "remove DIFlagReservedBit4",
            ),
            _ if elements(Elements).any(|element| element.is_none()) => {
                ("has a null element", "remove it")
            }
            _ if number(Flags) & VECTOR != 0 && elements(Elements).count() != 1 => (
                "is a vector, but does not have one subrange",
                "give it one !DISubrange in `elements`",
            ),
            tag if tag != "variant_part" && has(Discriminator) => (
                "has a `discriminator`, but is no variant part",
                "remove the field",
            ),
            "array_type" if !has(BaseType) => (
                "is an array with no `baseType`",
                "give the type of its elements",
            ),
            tag if tag != "array_type"
                && [DataLocation, Associated, Allocated, Rank]
                    .into_iter()
                    .any(has) =>
            {
                (
                    "has `dataLocation`, `associated`, `allocated` or `rank`, but is no array",
                    "remove the field",
                )
            }
            _ => return None,
        },
        Kind::SubroutineType
            if elements(Types).any(|ty| ty.is_some() && !TYPE.accepts(module, ty)) =>
        {
            (
                "lists something that is not a type",
                "list the result, or null for void, and then the parameters",
            )
        }
        Kind::File if has(ChecksumKind) => {
            let digits = [0, 32, 40, 64].get(number(ChecksumKind) as usize);
            let fits = node.string(Checksum).is_some_and(|sum| {
                Some(&sum.len()) == digits && sum.iter().all(u8::is_ascii_hexdigit)
            });
            (!fits).then_some((
                "has a malformed checksum",
                "give 32, 40 or 64 hexadecimal digits for MD5, SHA1 or SHA256",
            ))?
        }
        Kind::CompileUnit | Kind::AssignId if !node.is_distinct() => {
            ("is not `distinct`", "make it `distinct`")
        }
        Kind::CompileUnit
            if target(File)?
                .string(Filename)
                .is_none_or(|name| name.is_empty()) =>
        {
            ("has a file with no name", "give the !DIFile a `filename`")
        }

        Kind::CompileUnit
            if elements(RetainedTypes)
                .flatten()
                .filter_map(|ty| module.as_node(ty))
                .any(|ty| ty.kind() == Kind::Subprogram && is_definition(ty)) =>
        {
            (
                "retains the definition of a function as a type",
                "remove it from `retainedTypes`",
            )
        }
        Kind::Subprogram => match is_definition(node) {
            _ if number(Line) != 0 && !has(File) => ("has a line but no file", "give it a `file`"),
            _ if has(Declaration) && !is_declaration(Declaration) => (
                "has a definition as its `declaration`",
                "refer to the declaration",
            ),
            _ if elements(RetainedNodes)
                .flatten()
                .any(|retained| is_retained_by_another(module, facts, retained, metadata)) =>
            {
                (
                    "retains a variable or label of another function",
                    "list it in the subprogram that is its scope",
                )
            }
            true if !node.is_distinct() => (
                "is a definition, but is not `distinct`",
                "make it `distinct`",
            ),
            true if !has(Unit) => (
                "is a definition, but has no `unit`",
                "give it its compile unit",
            ),
            false if has(Unit) || has(Declaration) => (
                "is a declaration, but has a `unit` or `declaration`",
                "add `spFlags: DISPFlagDefinition`, or remove the field",
            ),
            false if number(Flags) & ALL_CALLS_DESCRIBED != 0 => (
                "is a declaration, but describes all its calls",
                "remove the flag",
            ),
            _ => return None,
        },
        Kind::GlobalVariable if node.int(IsDefinition) != Some(0) && !has(Type) => {
            ("has no `type`", "give it one")
        }
        Kind::LocalVariable if target(Type).is_some_and(|ty| ty.kind() == Kind::SubroutineType) => {
            (
                "has a function as its type",
                "use a pointer to the function type",
            )
        }
        Kind::Module | Kind::Macro if is_nameless(Name) => ("has no name", "give it a `name`"),
        Kind::Macro if !matches!(number(Type), 1 | 2) => (
            "has the wrong `type`",
            "use DW_MACINFO_define or DW_MACINFO_undef",
        ),
        Kind::MacroFile if has(Type) && number(Type) != 3 => {
            ("has the wrong `type`", "use DW_MACINFO_start_file")
        }
        _ => return None,
    })
}

/// LLVM holds this against a module from release 22 on, and older compilers did emit it.
fn is_retained_by_another(
    module: &Module,
    facts: &Facts,
    retained: Metadata,
    subprogram: Metadata,
) -> bool {
    let local = module
        .as_node(retained)
        .filter(|node| matches!(node.kind(), Kind::LocalVariable | Kind::Label));
    let owner = local
        .and_then(|local| super::scopes::subprogram_of(module, facts, local.reference(Scope)?));
    module.release() >= 22 && owner.is_some_and(|owner| owner != subprogram)
}
