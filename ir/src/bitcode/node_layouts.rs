//! Where each field of a debug-info node stands in its record. A new field is one entry.
//!
//! The first number of a record holds `distinct` in its lowest bit, and a version above that. How a
//! field's value becomes a number follows from its type in the [schema](crate::model::metadata): a
//! reference or string is the number of the metadata plus one, with zero for none.
//!
//! Fields are listed in the order in which LLVM prints them, and a field that LLVM would not print
//! is not stored. So a node that is read from bitcode prints as `llvm-dis` prints it.

use super::codes;
use crate::model::release;
use crate::{Field, NodeKind};

pub(super) struct NodeLayout {
    pub kind: NodeKind,
    pub code: u64,
    /// The bits of the first number that say which version of the record this is.
    pub version: u64,
    /// The bit of the first number that makes `size` and `offset` references, and not plain
    /// numbers.
    pub sizes_are_references: u64,
    pub first_release: u32,
    pub slots: &'static [FieldSlot],
}

#[derive(Clone, Copy)]
pub(super) struct FieldSlot {
    pub field: Field,
    pub position: usize,
    pub shift: u32,
    /// Which bits are the field's, after the shift.
    pub mask: u64,
    /// The number that stands for a field that is left out.
    pub default: u64,
    /// What is added to the value to give the number.
    pub bias: i64,
    pub shown: WhenPrinted,
    pub first_release: u32,
}

/// When LLVM prints a field that has its default.
#[derive(Clone, Copy)]
pub(super) enum WhenPrinted {
    Never,
    Always,
    /// When the number at this position has any of these bits.
    With(usize, u64),
}

const fn slot(field: Field, position: usize) -> FieldSlot {
    FieldSlot {
        field,
        position,
        shift: 0,
        mask: u64::MAX,
        default: 0,
        bias: 0,
        shown: WhenPrinted::Never,
        first_release: release::OLDEST,
    }
}

impl FieldSlot {
    const fn bits(self, shift: u32, width: u32) -> Self {
        Self {
            shift,
            mask: (1 << width) - 1,
            ..self
        }
    }

    const fn default(self, default: u64) -> Self {
        Self { default, ..self }
    }

    const fn bias(self, bias: i64) -> Self {
        Self { bias, ..self }
    }

    const fn always(self) -> Self {
        Self {
            shown: WhenPrinted::Always,
            ..self
        }
    }

    const fn shown_with(self, position: usize, bits: u64) -> Self {
        Self {
            shown: WhenPrinted::With(position, bits),
            ..self
        }
    }

    const fn since(self, first_release: u32) -> Self {
        Self {
            first_release,
            ..self
        }
    }
}

/// The first release in which `size` and `offset` may be references.
pub(super) const SIZE_REFERENCES: u32 = 21;
/// In a compile unit's language, this bit says that the number is a `sourceLanguageName`.
pub(super) const IS_LANGUAGE_NAME: u64 = 1 << 63;
pub(super) const LANGUAGE_POSITION: usize = 1;
/// An enumerator's value is a width, at this position, and words after the other fields.
pub(super) const ENUMERATOR_WIDTH_POSITION: usize = 1;
pub(super) const FIXED_POINT_KIND_POSITION: usize = 7;
pub(super) const GENERIC_OPERANDS_POSITION: usize = 4;
pub(super) const EXPRESSION_VERSION: u64 = 3 << 1;

const DW_TAG_BASE_TYPE: u64 = 0x24;
const DW_TAG_STRING_TYPE: u64 = 0x12;
const DW_TAG_TEMPLATE_VALUE_PARAMETER: u64 = 0x30;
const DW_MACINFO_START_FILE: u64 = 3;
/// The bits of `spFlags` that make a subprogram virtual.
const VIRTUALITY: u64 = 3;

macro_rules! layouts {
    ($(
        $kind:ident = $code:expr, version $version:expr $(, sizes $sizes:expr)? $(, since $release:literal)? =>
        { $($field:ident @ $position:literal $(. $option:ident($($argument:expr),*))*),* $(,)? }
    )*) => {
        const LAYOUTS: &[NodeLayout] = &[$(NodeLayout {
            kind: NodeKind::$kind,
            code: $code,
            version: $version,
            sizes_are_references: [$($sizes,)? 0][0],
            first_release: [$($release,)? release::OLDEST][0],
            slots: &[$(slot(Field::$field, $position) $(.$option($($argument),*))*),*],
        }),*];
    };
}

// `Field @ position`, and then any options.
layouts! {
    Location = codes::metadata::LOCATION, version 0 => {
        Line @ 1 .always(), Column @ 2, Scope @ 3 .bias(-1), InlinedAt @ 4, IsImplicitCode @ 5,
        AtomGroup @ 6 .since(21), AtomRank @ 7 .since(21),
    }
    // The operands follow.
    Generic = codes::metadata::GENERIC, version 0 => { Tag @ 1, Header @ 3 }
    Subrange = 13, version 2 << 1 => { Count @ 1, LowerBound @ 2, UpperBound @ 3, Stride @ 4 }
    Enumerator = 14, version 1 << 2 => { Name @ 2, IsUnsigned @ 0 .bits(1, 1) }
    BasicType = 15, version 0, sizes 1 << 1 => {
        Tag @ 1 .default(DW_TAG_BASE_TYPE), Name @ 2, Size @ 3, Align @ 4, DataSize @ 8 .since(22),
        Encoding @ 5, NumExtraInhabitants @ 7 .since(20), Flags @ 6,
    }
    File = 16, version 0 => { Filename @ 1, Directory @ 2, ChecksumKind @ 3, Checksum @ 4, Source @ 5 }
    DerivedType = 17, version 0, sizes 1 << 1 => {
        Tag @ 1, Name @ 2, Scope @ 5, File @ 3, Line @ 4, BaseType @ 6, Size @ 7, Align @ 8, Offset @ 9,
        Flags @ 10, ExtraData @ 11, DwarfAddressSpace @ 12 .bias(1), Annotations @ 13,
        PtrAuthKey @ 14 .bits(0, 4).since(19),
        PtrAuthIsAddressDiscriminated @ 14 .bits(4, 1).shown_with(14, u64::MAX).since(19),
        PtrAuthExtraDiscriminator @ 14 .bits(5, 16).since(19),
        PtrAuthIsaPointer @ 14 .bits(21, 1).shown_with(14, u64::MAX).since(19),
        PtrAuthAuthenticatesNullValues @ 14 .bits(22, 1).shown_with(14, u64::MAX).since(19),
    }
    CompositeType = 18, version 1 << 1, sizes 1 << 2 => {
        Tag @ 1, Name @ 2, Scope @ 5, File @ 3, Line @ 4, BaseType @ 6, Size @ 7, Align @ 8, Offset @ 9,
        NumExtraInhabitants @ 22 .since(20), Flags @ 10, Elements @ 11, RuntimeLang @ 12,
        VtableHolder @ 13, TemplateParams @ 14, Identifier @ 15, Discriminator @ 16, DataLocation @ 17,
        Associated @ 18, Allocated @ 19, Rank @ 20, Annotations @ 21, Specification @ 23 .since(20),
        EnumKind @ 24 .default(u32::MAX as u64).since(21), BitStride @ 25 .since(21),
    }
    SubroutineType = 19, version 1 << 1 => { Flags @ 1, Convention @ 3, Types @ 2 }
    CompileUnit = 20, version 0 => {
        Language @ 1 .bits(0, 63).always(), SourceLanguageName @ 1 .bits(0, 63).always().since(22),
        SourceLanguageVersion @ 22 .since(22), File @ 2, Producer @ 3, IsOptimized @ 4 .always(),
        Flags @ 5, RuntimeVersion @ 6 .always(), SplitDebugFilename @ 7, EmissionKind @ 8 .always(),
        Enums @ 9, RetainedTypes @ 10, Globals @ 12, Imports @ 13, Macros @ 15, DwoId @ 14,
        SplitDebugInlining @ 16 .default(1), DebugInfoForProfiling @ 17, NameTableKind @ 18,
        RangesBaseAddress @ 19, Sysroot @ 20, Sdk @ 21,
    }
    Subprogram = 21, version 3 << 1 => {
        Name @ 2, LinkageName @ 3, Scope @ 1 .always(), File @ 4, Line @ 5, Type @ 6, ScopeLine @ 7,
        ContainingType @ 8, VirtualIndex @ 10 .shown_with(9, VIRTUALITY), ThisAdjustment @ 16, Flags @ 11,
        SpFlags @ 9 .always(), Unit @ 12, TemplateParams @ 13, Declaration @ 14, RetainedNodes @ 15,
        ThrownTypes @ 17, Annotations @ 18, TargetFuncName @ 19, KeyInstructions @ 20 .since(21),
    }
    LexicalBlock = 22, version 0 => { Scope @ 1, File @ 2, Line @ 3, Column @ 4 }
    LexicalBlockFile = 23, version 0 => { Scope @ 1, File @ 2, Discriminator @ 3 }
    Namespace = 24, version 0 => { Name @ 2, Scope @ 1, ExportSymbols @ 0 .bits(1, 1) }
    TemplateTypeParameter = 25, version 0 => { Name @ 1, Type @ 2, Defaulted @ 3 }
    TemplateValueParameter = 26, version 0 => {
        Tag @ 1 .default(DW_TAG_TEMPLATE_VALUE_PARAMETER), Name @ 2, Type @ 3, Defaulted @ 4, Value @ 5,
    }
    GlobalVariable = 27, version 2 << 1 => {
        Name @ 2, LinkageName @ 3, Scope @ 1 .always(), File @ 4, Line @ 5, Type @ 6, IsLocal @ 7 .always(),
        IsDefinition @ 8 .default(1).always(), Declaration @ 9, TemplateParams @ 10, Align @ 11,
        Annotations @ 12,
    }
    LocalVariable = 28, version 1 << 1 => {
        Name @ 2, Arg @ 6, Scope @ 1, File @ 3, Line @ 4, Type @ 5, Flags @ 7, Align @ 8, Annotations @ 9,
    }
    ObjCProperty = 30, version 0 => {
        Name @ 1, File @ 2, Line @ 3, Setter @ 4, Getter @ 5, Attributes @ 6, Type @ 7,
    }
    ImportedEntity = 31, version 0 => {
        Tag @ 1, Name @ 5, Scope @ 2, Entity @ 3, File @ 6, Line @ 4, Elements @ 7,
    }
    Module = 32, version 0 => {
        Scope @ 2, Name @ 3, ConfigMacros @ 4, IncludePath @ 5, ApiNotes @ 6, File @ 1, Line @ 7, IsDecl @ 8,
    }
    Macro = 33, version 0 => { Type @ 1, Line @ 2, Name @ 3, Value @ 4 }
    MacroFile = 34, version 0 => { Type @ 1 .default(DW_MACINFO_START_FILE), Line @ 2, File @ 3, Nodes @ 4 }
    GlobalVariableExpression = 37, version 0 => { Var @ 1, Expr @ 2 }
    Label = 40, version 0 => {
        Scope @ 1, Name @ 2, File @ 3, Line @ 4, Column @ 5 .since(21),
        IsArtificial @ 0 .bits(1, 1).since(21), CoroSuspendIdx @ 6 .default(u64::MAX).since(21),
    }
    StringType = 41, version 0, sizes 1 << 1 => {
        Tag @ 1 .default(DW_TAG_STRING_TYPE), Name @ 2, StringLength @ 3, StringLengthExpression @ 4,
        StringLocationExpression @ 5, Size @ 6, Align @ 7, Encoding @ 8,
    }
    CommonBlock = 44, version 0 => { Scope @ 1, Declaration @ 2 .always(), Name @ 3, File @ 4, Line @ 5 }
    GenericSubrange = 45, version 0 => { Count @ 1, LowerBound @ 2, UpperBound @ 3, Stride @ 4 }
    AssignId = 47, version 0, since 16 => {}
    SubrangeType = 48, version 0, sizes 1 << 1, since 21 => {
        Name @ 1, Scope @ 4, File @ 2, Line @ 3, Size @ 5, Align @ 6, Flags @ 7, BaseType @ 8,
        LowerBound @ 9, UpperBound @ 10, Stride @ 11, Bias @ 12,
    }
    // The numerator and the denominator follow, each as its length and width in one number, and its
    // words.
    FixedPointType = 49, version 0, sizes 1 << 1, since 21 => {
        Tag @ 1 .default(DW_TAG_BASE_TYPE), Name @ 2, Size @ 3, Align @ 4, Encoding @ 5, Flags @ 6,
        Kind @ 7 .always(), Factor @ 8,
    }
}

impl NodeLayout {
    /// There is none for the kinds that are lists.
    pub fn of_kind(kind: NodeKind) -> Option<&'static Self> {
        LAYOUTS.iter().find(|layout| layout.kind == kind)
    }

    pub fn of_code(code: u64) -> Option<&'static Self> {
        LAYOUTS.iter().find(|layout| layout.code == code)
    }

    /// How many numbers the slots take in a record of this release.
    pub fn length(&self, release: u32) -> usize {
        let known = self
            .slots
            .iter()
            .filter(|slot| slot.first_release <= release);
        known.map(|slot| slot.position).max().unwrap_or(0) + 1
    }
}

#[test]
fn every_kind_of_node_has_a_layout_of_its_own_fields() {
    for &kind in NodeKind::ALL.iter().filter(|kind| !kind.is_list()) {
        let layout = NodeLayout::of_kind(kind).unwrap();
        assert_eq!(NodeLayout::of_code(layout.code).unwrap().kind, kind);
        assert!(
            layout
                .slots
                .iter()
                .all(|slot| kind.rank(slot.field).is_some()),
            "{kind}"
        );
    }
}
