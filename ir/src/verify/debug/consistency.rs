//! The rules that tie the fields of one debug-info node together.

use super::nodes::{TYPE, tag};
use super::scopes::subprogram_of;
use crate::Field::{self, *};
use crate::NodeKind as Kind;
use crate::diagnostic::Result;
use crate::verify::facts::Facts;
use crate::verify::fail;
use crate::{FieldValue, Metadata, Module, Node};

// Bits of `flags`.
const BLOCK_BY_REFERENCE: i128 = 0x10;
const VECTOR: i128 = 0x800;
const BOTH_REFERENCES: i128 = 0x6000;
const ALL_CALLS_DESCRIBED: i128 = 0x2000_0000;
/// A bit of `spFlags`.
const DEFINITION: i128 = 8;

// Values of a macro's `type`, without `DW_MACINFO_`.
const DEFINE: i128 = 1;
const UNDEF: i128 = 2;
const START_FILE: i128 = 3;

/// The first release that refuses a subprogram which retains another's variable. Older compilers
/// did emit that.
const OWN_RETAINED_NODES: u32 = 22;

/// What is wrong with a node, in words that go on from its kind, and the remedy.
struct Problem(&'static str, &'static str);

fn forbid(is_so: bool, problem: &'static str, help: &'static str) -> Result<(), Problem> {
    if is_so {
        Err(Problem(problem, help))
    } else {
        Ok(())
    }
}

#[inline]
pub(super) fn check(
    module: &Module,
    facts: &Facts,
    metadata: Metadata,
    node: Node<'_>,
) -> Result<()> {
    if let Err(Problem(problem, help)) = (Fields { module, node }).check(facts, metadata) {
        fail!(
            DebugInfo,
            "a !{kind} {problem}",
            "{help}",
            kind = node.kind()
        );
    }
    Ok(())
}

fn is_definition(subprogram: Node<'_>) -> bool {
    match subprogram.int(SpFlags) {
        Some(flags) => flags & DEFINITION != 0,
        // The older spelling, in which a definition is the default.
        None => subprogram.int(IsDefinition) != Some(0),
    }
}

/// A node, with short ways to ask about its fields.
struct Fields<'m> {
    module: &'m Module,
    node: Node<'m>,
}

impl<'m> Fields<'m> {
    fn has(&self, field: Field) -> bool {
        self.node
            .field(field)
            .is_some_and(|value| value != FieldValue::Null)
    }

    fn number(&self, field: Field) -> i128 {
        self.node.int(field).unwrap_or(0)
    }

    fn has_flags(&self, flags: i128) -> bool {
        self.number(Flags) & flags == flags
    }

    fn target(&self, field: Field) -> Option<Node<'m>> {
        self.module.as_node(self.node.reference(field)?)
    }

    /// The elements of the tuple that a field refers to.
    fn list(&self, field: Field) -> impl Iterator<Item = Option<Metadata>> + use<'m> {
        self.target(field)
            .into_iter()
            .flat_map(Node::elements)
            .map(FieldValue::as_metadata)
    }

    fn refers_to_declaration(&self, field: Field) -> bool {
        self.target(field)
            .is_some_and(|target| target.kind() == Kind::Subprogram && !is_definition(target))
    }

    fn is_tagged(&self, names: &[&str]) -> bool {
        tag(self.node).is_some_and(|tag| names.contains(&tag))
    }

    fn check(&self, facts: &Facts, metadata: Metadata) -> Result<(), Problem> {
        match self.node.kind() {
            Kind::Location | Kind::LexicalBlockFile => self.check_scope(),
            Kind::LexicalBlock => {
                self.check_scope()?;
                forbid(
                    self.number(Line) == 0 && self.number(Column) != 0,
                    "has a column but no line",
                    "give it a line",
                )
            }
            Kind::Subrange | Kind::GenericSubrange => self.check_subrange(),
            Kind::DerivedType => self.check_derived_type(),
            Kind::CompositeType => self.check_composite_type(),
            Kind::SubroutineType => self.check_subroutine_type(),
            Kind::File => self.check_checksum(),
            Kind::AssignId => self.check_distinct(),
            Kind::CompileUnit => self.check_compile_unit(),
            Kind::Subprogram => self.check_subprogram(facts, metadata),
            Kind::GlobalVariable => forbid(
                self.node.int(IsDefinition) != Some(0) && !self.has(Type),
                "has no `type`",
                "give it one",
            ),
            Kind::LocalVariable => {
                let is_function = self
                    .target(Type)
                    .is_some_and(|ty| ty.kind() == Kind::SubroutineType);
                forbid(
                    is_function,
                    "has a function as its type",
                    "use a pointer to the function type",
                )
            }
            Kind::Module => self.check_name(),
            Kind::Macro => {
                self.check_name()?;
                let is_known = matches!(self.number(Type), DEFINE | UNDEF);
                forbid(
                    !is_known,
                    "has the wrong `type`",
                    "use DW_MACINFO_define or DW_MACINFO_undef",
                )
            }
            Kind::MacroFile => forbid(
                self.has(Type) && self.number(Type) != START_FILE,
                "has the wrong `type`",
                "use DW_MACINFO_start_file",
            ),
            _ => Ok(()),
        }
    }

    fn check_scope(&self) -> Result<(), Problem> {
        forbid(
            self.refers_to_declaration(Scope),
            "has the declaration of a function as its scope",
            "use the `distinct` definition",
        )
    }

    fn check_distinct(&self) -> Result<(), Problem> {
        forbid(
            !self.node.is_distinct(),
            "is not `distinct`",
            "make it `distinct`",
        )
    }

    fn check_name(&self) -> Result<(), Problem> {
        forbid(
            self.node.string(Name).is_none_or(|name| name.is_empty()),
            "has no name",
            "give it a `name`",
        )
    }

    fn check_reference_flags(&self) -> Result<(), Problem> {
        forbid(
            self.has_flags(BOTH_REFERENCES),
            "is both an lvalue and an rvalue reference",
            "keep one of the two flags",
        )
    }

    fn check_subrange(&self) -> Result<(), Problem> {
        forbid(
            self.has(Count) && self.has(UpperBound),
            "has both `count` and `upperBound`",
            "keep one of them",
        )?;
        if self.node.kind() == Kind::Subrange {
            forbid(
                self.number(Count) < -1,
                "has a negative `count`",
                "use -1 where the count is not known",
            )
        } else {
            forbid(
                !self.has(LowerBound) || !self.has(Stride),
                "lacks `lowerBound` or `stride`",
                "give it both",
            )
        }
    }

    fn check_derived_type(&self) -> Result<(), Problem> {
        if self.has(ExtraData) && self.is_tagged(&["ptr_to_member_type"]) {
            let has_class = TYPE.accepts(self.module, self.node.reference(ExtraData));
            return forbid(
                !has_class,
                "points to a member of what is not a type",
                "give the class in `extraData`",
            );
        }
        forbid(
            self.has(DwarfAddressSpace)
                && !self.is_tagged(&["pointer_type", "reference_type", "rvalue_reference_type"]),
            "has a `dwarfAddressSpace`, but is no pointer or reference",
            "remove the field",
        )
    }

    fn check_composite_type(&self) -> Result<(), Problem> {
        self.check_reference_flags()?;
        let Some(tag) = tag(self.node) else {
            return Ok(());
        };
        forbid(
            self.has_flags(BLOCK_BY_REFERENCE),
            "has a flag that LLVM no longer knows",
            "remove DIFlagReservedBit4",
        )?;
        forbid(
            self.list(Elements).any(|element| element.is_none()),
            "has a null element",
            "remove it",
        )?;
        forbid(
            self.has_flags(VECTOR) && self.list(Elements).count() != 1,
            "is a vector, but does not have one subrange",
            "give it one !DISubrange in `elements`",
        )?;
        forbid(
            tag != "variant_part" && self.has(Discriminator),
            "has a `discriminator`, but is no variant part",
            "remove the field",
        )?;
        if tag == "array_type" {
            return forbid(
                !self.has(BaseType),
                "is an array with no `baseType`",
                "give the type of its elements",
            );
        }
        forbid(
            [DataLocation, Associated, Allocated, Rank]
                .into_iter()
                .any(|field| self.has(field)),
            "has `dataLocation`, `associated`, `allocated` or `rank`, but is no array",
            "remove the field",
        )
    }

    fn check_subroutine_type(&self) -> Result<(), Problem> {
        self.check_reference_flags()?;
        forbid(
            self.list(Types)
                .any(|ty| ty.is_some() && !TYPE.accepts(self.module, ty)),
            "lists something that is not a type",
            "list the result, or null for void, and then the parameters",
        )
    }

    fn check_checksum(&self) -> Result<(), Problem> {
        /// By the number of the kind: none, MD5, SHA1 and SHA256.
        const DIGITS: [usize; 4] = [0, 32, 40, 64];
        if !self.has(ChecksumKind) {
            return Ok(());
        }
        let digits = DIGITS.get(self.number(ChecksumKind) as usize);
        let fits = self
            .node
            .string(Checksum)
            .is_some_and(|sum| Some(&sum.len()) == digits && sum.iter().all(u8::is_ascii_hexdigit));
        forbid(
            !fits,
            "has a malformed checksum",
            "give 32, 40 or 64 hexadecimal digits for MD5, SHA1 or SHA256",
        )
    }

    fn check_compile_unit(&self) -> Result<(), Problem> {
        self.check_distinct()?;
        let Some(file) = self.target(File) else {
            return Ok(());
        };
        forbid(
            file.string(Filename).is_none_or(|name| name.is_empty()),
            "has a file with no name",
            "give the !DIFile a `filename`",
        )?;
        let mut retained = self
            .list(RetainedTypes)
            .filter_map(|ty| self.module.as_node(ty?));
        forbid(
            retained.any(|ty| ty.kind() == Kind::Subprogram && is_definition(ty)),
            "retains the definition of a function as a type",
            "remove it from `retainedTypes`",
        )
    }

    fn check_subprogram(&self, facts: &Facts, subprogram: Metadata) -> Result<(), Problem> {
        self.check_reference_flags()?;
        forbid(
            self.number(Line) != 0 && !self.has(File),
            "has a line but no file",
            "give it a `file`",
        )?;
        forbid(
            self.has(Declaration) && !self.refers_to_declaration(Declaration),
            "has a definition as its `declaration`",
            "refer to the declaration",
        )?;
        let mut owners = self
            .list(RetainedNodes)
            .filter_map(|retained| self.owner_of_local(facts, retained?));
        forbid(
            self.module.release() >= OWN_RETAINED_NODES && owners.any(|owner| owner != subprogram),
            "retains a variable or label of another function",
            "list it in the subprogram that is its scope",
        )?;
        if is_definition(self.node) {
            forbid(
                !self.node.is_distinct(),
                "is a definition, but is not `distinct`",
                "make it `distinct`",
            )?;
            return forbid(
                !self.has(Unit),
                "is a definition, but has no `unit`",
                "give it its compile unit",
            );
        }
        forbid(
            self.has(Unit) || self.has(Declaration),
            "is a declaration, but has a `unit` or `declaration`",
            "add `spFlags: DISPFlagDefinition`, or remove the field",
        )?;
        forbid(
            self.has_flags(ALL_CALLS_DESCRIBED),
            "is a declaration, but describes all its calls",
            "remove the flag",
        )
    }

    /// The subprogram of a local variable or label.
    fn owner_of_local(&self, facts: &Facts, local: Metadata) -> Option<Metadata> {
        let node = self
            .module
            .as_node(local)
            .filter(|node| matches!(node.kind(), Kind::LocalVariable | Kind::Label))?;
        subprogram_of(self.module, facts, node.reference(Scope)?)
    }
}
