//! Every kind of metadata node, with its fields.
//!
//! ```text
//! LexicalBlock = "DILexicalBlock" { File: Ref, Scope: NonNull required, Line: U32, Column: U16 }
//!
//! !7 = distinct !DILexicalBlock(scope: !5, file: !1, line: 3, column: 9)
//! ```
//!
//! Each entry of the table at the end gives a [`Field`], its [`FieldType`], and `required` if it
//! may not be left out. A node stores a field by its *rank*, which is its position among those
//! entries.
//!
//! A new field needs an entry in the table, its spelling in [`Field`] if no other kind has it, and
//! its place in the bitcode record in `bitcode/node_layouts.rs`.

use super::Entry;
use super::dwarf::Family;
use crate::support::keyword::keywords;

keywords! {
    /// The name of a field of a debug-info node.
    pub enum Field {
        Align = "align", Allocated = "allocated", Annotations = "annotations", ApiNotes = "apinotes", Arg = "arg",
        Associated = "associated", AtomGroup = "atomGroup", AtomRank = "atomRank", Attributes = "attributes",
        BaseType = "baseType", Bias = "bias", BitStride = "bitStride", Convention = "cc", Checksum = "checksum",
        ChecksumKind = "checksumkind", Column = "column", ConfigMacros = "configMacros",
        ContainingType = "containingType", CoroSuspendIdx = "coroSuspendIdx", Count = "count",
        DataLocation = "dataLocation", DataSize = "dataSize", DebugInfoForProfiling = "debugInfoForProfiling",
        Declaration = "declaration", Defaulted = "defaulted", Denominator = "denominator", Directory = "directory",
        Discriminator = "discriminator", DwarfAddressSpace = "dwarfAddressSpace", DwoId = "dwoId",
        Elements = "elements", EmissionKind = "emissionKind", Encoding = "encoding", Entity = "entity",
        EnumKind = "enumKind", Enums = "enums", ExportSymbols = "exportSymbols", Expr = "expr",
        ExtraData = "extraData", Factor = "factor", File = "file", Filename = "filename", Flags = "flags",
        Getter = "getter", Globals = "globals", Header = "header", Identifier = "identifier", Imports = "imports",
        IncludePath = "includePath", InlinedAt = "inlinedAt", IsArtificial = "isArtificial", IsDecl = "isDecl",
        IsDefinition = "isDefinition", IsImplicitCode = "isImplicitCode", IsLocal = "isLocal",
        IsOptimized = "isOptimized", IsUnsigned = "isUnsigned", KeyInstructions = "keyInstructions", Kind = "kind",
        Language = "language", Line = "line", LinkageName = "linkageName", LowerBound = "lowerBound",
        Macros = "macros", Name = "name", NameTableKind = "nameTableKind", Nodes = "nodes",
        NumExtraInhabitants = "num_extra_inhabitants", Numerator = "numerator", Offset = "offset",
        Operands = "operands", Producer = "producer",
        PtrAuthAuthenticatesNullValues = "ptrAuthAuthenticatesNullValues",
        PtrAuthExtraDiscriminator = "ptrAuthExtraDiscriminator",
        PtrAuthIsAddressDiscriminated = "ptrAuthIsAddressDiscriminated", PtrAuthIsaPointer = "ptrAuthIsaPointer",
        PtrAuthKey = "ptrAuthKey", RangesBaseAddress = "rangesBaseAddress", Rank = "rank",
        RetainedNodes = "retainedNodes", RetainedTypes = "retainedTypes", RuntimeLang = "runtimeLang",
        RuntimeVersion = "runtimeVersion", Scope = "scope", ScopeLine = "scopeLine", Sdk = "sdk", Setter = "setter",
        Size = "size", Source = "source", SourceLanguageName = "sourceLanguageName",
        SourceLanguageVersion = "sourceLanguageVersion", SpFlags = "spFlags", Specification = "specification",
        SplitDebugFilename = "splitDebugFilename", SplitDebugInlining = "splitDebugInlining", Stride = "stride",
        StringLength = "stringLength", StringLengthExpression = "stringLengthExpression",
        StringLocationExpression = "stringLocationExpression", Sysroot = "sysroot", Tag = "tag",
        TargetFuncName = "targetFuncName", TemplateParams = "templateParams", ThisAdjustment = "thisAdjustment",
        ThrownTypes = "thrownTypes", Type = "type", Types = "types", Unit = "unit", UpperBound = "upperBound",
        Value = "value", Var = "var", VirtualIndex = "virtualIndex", Virtuality = "virtuality",
        VtableHolder = "vtableHolder",
    }
}

/// What may be written in a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FieldType {
    /// Any metadata, or `null`.
    Ref,
    /// Any metadata, but not `null`. Whether the field may be left out is up to `required`.
    NonNull,
    /// A string in quotes, which is held as a metadata string.
    Text,
    Bool,
    /// A number up to this one.
    Unsigned(u64),
    /// A number that fits in an `i32`.
    Signed,
    /// A number of any width, such as the value of a 128-bit enumerator.
    AnyInt,
    /// A signed number, or the node that gives it at run time: `count: 4` or `count: !9`.
    SignedOrRef,
    /// The same with an unsigned number, for sizes and offsets.
    UnsignedOrRef,
    /// A member of this family, such as `DW_TAG_member`, or a number up to this one.
    Keyword(Family, u64),
    /// Members of this family and numbers, joined by `|`.
    Flags(Family),
    /// `{a, b}`, which is held as a tuple.
    List,
}

/// The short names that the table uses.
#[allow(non_upper_case_globals)]
mod short {
    pub(crate) use super::FieldType::{
        AnyInt, Bool, List, NonNull, Ref, Signed, SignedOrRef, Text, UnsignedOrRef,
    };
    use super::{Family, FieldType};

    pub const U8: FieldType = FieldType::Unsigned(u8::MAX as u64);
    pub const U16: FieldType = FieldType::Unsigned(u16::MAX as u64);
    pub const U32: FieldType = FieldType::Unsigned(u32::MAX as u64);
    pub const U64: FieldType = FieldType::Unsigned(u64::MAX);
    pub const Flags: FieldType = FieldType::Flags(Family::Flag);
    pub const SubprogramFlags: FieldType = FieldType::Flags(Family::SubprogramFlag);

    /// A type for each family of keywords, with the largest number that may be written instead of
    /// one.
    macro_rules! keyword_types {
        ($($family:ident up to $largest:literal),* $(,)?) => {
            $(pub const $family: FieldType = FieldType::Keyword(Family::$family, $largest);)*
        };
    }

    keyword_types! {
        Tag up to 0xffff, Encoding up to 0xff, Language up to 0xffff, LanguageName up to 0xffff_ffff,
        Convention up to 0xff, Virtuality up to 2, EnumKind up to 1, Macro up to 0xff, Emission up to 3,
        NameTable up to 3, FixedPoint up to 2, Checksum up to 3,
    }
}

/// One field of one kind of node.
#[derive(Clone, Copy)]
pub(crate) struct FieldRow {
    pub field: Field,
    pub ty: FieldType,
    pub required: bool,
}

/// Defines [`NodeKind`] and `FIELDS` from rows of `Variant = "spelling" { Field: Type, ... }`.
macro_rules! nodes {
    ($($kind:ident = $word:literal { $($field:ident: $ty:ident $($required:ident)?),* $(,)? })*) => {
        keywords! {
            /// What kind of node a [`Node`](crate::Node) is.
            pub enum NodeKind { Tuple = "{}", $($kind = $word),* }
        }

        /// The fields of each kind, in the order of the variants. The first is `Tuple`, which has
        /// none.
        const FIELDS: &[&[FieldRow]] = &[&[], $(&[$(FieldRow {
            field: Field::$field,
            ty: short::$ty,
            required: !stringify!($($required)?).is_empty(),
        }),*]),*];
    };
}

impl NodeKind {
    /// The fields that it may have, by rank.
    #[inline]
    pub(crate) fn rows(self) -> &'static [FieldRow] {
        FIELDS[self as usize]
    }

    /// The position of a field in [`rows`](Self::rows), unless this kind lacks it.
    #[inline]
    pub(crate) fn rank(self, field: Field) -> Option<usize> {
        /// For each kind and field, the rank plus one; zero where the kind lacks the field.
        static RANKS: [[u8; Field::ALL.len()]; FIELDS.len()] = {
            let mut ranks = [[0; _]; _];
            let mut kind = 0;
            while kind < FIELDS.len() {
                // A stored field has only a few bits for its rank.
                assert!(FIELDS[kind].len() <= Entry::RANK_COUNT);
                let mut rank = 0;
                while rank < FIELDS[kind].len() {
                    ranks[kind][FIELDS[kind][rank].field as usize] = rank as u8 + 1;
                    rank += 1;
                }
                kind += 1;
            }
            ranks
        };
        usize::from(RANKS[self as usize][field as usize]).checked_sub(1)
    }

    /// Whether it holds a list of elements, not named fields: `!{!1, !2}` or
    /// `!DIExpression(DW_OP_deref)`.
    #[inline]
    pub(crate) fn is_list(self) -> bool {
        matches!(self, Self::Tuple | Self::Expression | Self::ArgList)
    }

    /// Whether it is printed where it is used, and has no number.
    #[inline]
    pub(crate) fn is_inline(self) -> bool {
        matches!(self, Self::Expression | Self::ArgList)
    }
}

// Fields that refer to nodes are listed in the order in which LLVM visits them, which decides the
// numbers that nodes are printed with. Fields are printed in the order in which they were given.
nodes! {
    Location = "DILocation" {
        Line: U32, Column: U16, Scope: NonNull required, InlinedAt: Ref, IsImplicitCode: Bool, AtomGroup: U64,
        AtomRank: U8,
    }
    GlobalVariableExpression = "DIGlobalVariableExpression" { Var: Ref required, Expr: Ref required }
    Generic = "GenericDINode" { Tag: Tag required, Header: Text, Operands: List }
    Subrange = "DISubrange" {
        Count: SignedOrRef, LowerBound: SignedOrRef, UpperBound: SignedOrRef, Stride: SignedOrRef,
    }
    GenericSubrange = "DIGenericSubrange" {
        Count: SignedOrRef, LowerBound: SignedOrRef, UpperBound: SignedOrRef, Stride: SignedOrRef,
    }
    Enumerator = "DIEnumerator" { Name: Text required, Value: AnyInt required, IsUnsigned: Bool }
    BasicType = "DIBasicType" {
        Tag: Tag, File: Ref, Line: U32, Scope: Ref, Name: Text, Size: UnsignedOrRef, Align: U32, DataSize: U32,
        Encoding: Encoding, NumExtraInhabitants: U32, Flags: Flags,
    }
    FixedPointType = "DIFixedPointType" {
        Tag: Tag, File: Ref, Line: U32, Scope: Ref, Name: Text, Size: UnsignedOrRef, Align: U32, Encoding: Encoding,
        Flags: Flags, Kind: FixedPoint, Factor: Signed, Numerator: AnyInt, Denominator: AnyInt,
    }
    StringType = "DIStringType" {
        Tag: Tag, Name: Text, Size: UnsignedOrRef, StringLength: Ref, StringLengthExpression: Ref,
        StringLocationExpression: Ref, Align: U32, Encoding: Encoding,
    }
    SubrangeType = "DISubrangeType" {
        File: Ref, Scope: Ref, Name: Text, Line: U32, Size: UnsignedOrRef, Align: U32, Flags: Flags, BaseType: Ref,
        LowerBound: SignedOrRef, UpperBound: SignedOrRef, Stride: SignedOrRef, Bias: SignedOrRef,
    }
    DerivedType = "DIDerivedType" {
        Tag: Tag required, File: Ref, Scope: Ref, Name: Text, Line: U32, Size: UnsignedOrRef, Align: U32,
        Offset: UnsignedOrRef, BaseType: Ref required, Flags: Flags, ExtraData: Ref, DwarfAddressSpace: U32,
        Annotations: Ref, PtrAuthKey: U8, PtrAuthIsAddressDiscriminated: Bool, PtrAuthExtraDiscriminator: U16,
        PtrAuthIsaPointer: Bool, PtrAuthAuthenticatesNullValues: Bool,
    }
    CompositeType = "DICompositeType" {
        Tag: Tag required, File: Ref, Scope: Ref, Name: Text, Line: U32, Size: UnsignedOrRef, Align: U32,
        Offset: UnsignedOrRef, BaseType: Ref, Flags: Flags, Elements: Ref, RuntimeLang: Language, EnumKind: EnumKind,
        VtableHolder: Ref, TemplateParams: Ref, Identifier: Text, Discriminator: Ref, DataLocation: Ref,
        Associated: Ref, Allocated: Ref, Rank: SignedOrRef, Annotations: Ref, NumExtraInhabitants: U32,
        Specification: Ref, BitStride: Ref,
    }
    SubroutineType = "DISubroutineType" { Flags: Flags, Convention: Convention, Types: Ref required }
    File = "DIFile" {
        Filename: Text required, Directory: Text required, ChecksumKind: Checksum, Checksum: Text, Source: Text,
    }
    CompileUnit = "DICompileUnit" {
        Language: Language, SourceLanguageName: LanguageName, SourceLanguageVersion: U32, File: NonNull required,
        Producer: Text, IsOptimized: Bool, Flags: Text, RuntimeVersion: U32, SplitDebugFilename: Text,
        EmissionKind: Emission, Enums: Ref, RetainedTypes: Ref, Globals: Ref, Imports: Ref, Macros: Ref, DwoId: U64,
        SplitDebugInlining: Bool, DebugInfoForProfiling: Bool, NameTableKind: NameTable, RangesBaseAddress: Bool,
        Sysroot: Text, Sdk: Text,
    }
    Subprogram = "DISubprogram" {
        File: Ref, Scope: Ref, Name: Text, LinkageName: Text, Line: U32, Type: Ref, IsLocal: Bool, IsDefinition: Bool,
        ScopeLine: U32, Virtuality: Virtuality, VirtualIndex: U32, ThisAdjustment: Signed, Flags: Flags,
        SpFlags: SubprogramFlags, IsOptimized: Bool, Unit: Ref, Declaration: Ref, RetainedNodes: Ref,
        ContainingType: Ref, TemplateParams: Ref, ThrownTypes: Ref, Annotations: Ref, TargetFuncName: Text,
        KeyInstructions: Bool,
    }
    LexicalBlock = "DILexicalBlock" { File: Ref, Scope: NonNull required, Line: U32, Column: U16 }
    LexicalBlockFile = "DILexicalBlockFile" { File: Ref, Scope: NonNull required, Discriminator: U32 required }
    CommonBlock = "DICommonBlock" { Scope: Ref required, Declaration: Ref, Name: Text, File: Ref, Line: U32 }
    Namespace = "DINamespace" { Scope: Ref required, Name: Text, ExportSymbols: Bool }
    Module = "DIModule" {
        File: Ref, Scope: Ref required, Name: Text required, ConfigMacros: Text, IncludePath: Text, ApiNotes: Text,
        Line: U32, IsDecl: Bool,
    }
    Macro = "DIMacro" { Type: Macro required, Line: U32, Name: Text required, Value: Text }
    MacroFile = "DIMacroFile" { Type: Macro, Line: U32, File: Ref required, Nodes: Ref }
    TemplateTypeParameter = "DITemplateTypeParameter" { Name: Text, Type: Ref required, Defaulted: Bool }
    TemplateValueParameter = "DITemplateValueParameter" {
        Tag: Tag, Name: Text, Type: Ref, Defaulted: Bool, Value: Ref required,
    }
    GlobalVariable = "DIGlobalVariable" {
        Scope: Ref, Name: Text, File: Ref, Line: U32, Type: Ref, LinkageName: Text, IsLocal: Bool, IsDefinition: Bool,
        Declaration: Ref, TemplateParams: Ref, Align: U32, Annotations: Ref,
    }
    LocalVariable = "DILocalVariable" {
        Scope: NonNull required, Name: Text, Arg: U16, File: Ref, Line: U32, Type: Ref, Flags: Flags, Align: U32,
        Annotations: Ref,
    }
    Label = "DILabel" {
        Scope: NonNull required, Name: Text required, File: Ref required, Line: U32 required, Column: U16,
        IsArtificial: Bool, CoroSuspendIdx: U32,
    }
    ObjCProperty = "DIObjCProperty" {
        Name: Text, File: Ref, Line: U32, Getter: Text, Setter: Text, Attributes: U32, Type: Ref,
    }
    ImportedEntity = "DIImportedEntity" {
        Tag: Tag required, Scope: Ref required, Entity: Ref, Name: Text, File: Ref, Line: U32, Elements: Ref,
    }
    AssignId = "DIAssignID" {}
    Expression = "DIExpression" {}
    ArgList = "DIArgList" {}
}
