//! Every attribute, with where it may stand, how it is written and what it means. A new attribute
//! is one row.
//!
//! ```text
//! Memory = "memory", FUNCTION, Terms(MEMORY), Promise, Ignored, since 16, code 86;
//! ```
//!
//! This says that `memory(...)` stands on functions and calls, takes words from [`MEMORY`], is a
//! [promise](Role::Promise), is [ignored](OnInline::Ignored) by inlining, came with LLVM 16, and
//! has the number 86 in bitcode. `since 15` means 15 or earlier, as that is the oldest release that
//! irpipe knows. An attribute without a `code` exists in text only: writing it to bitcode is an
//! error. String attributes, such as `"frame-pointer"="all"`, are in `semantics/attributes.rs`.

use super::Place;
use crate::model::meaning::{OnInline, Role};
use crate::support::keyword::keywords;

/// How an attribute's argument is written.
#[derive(Clone, Copy)]
pub(crate) enum Syntax {
    /// `name`, with no argument.
    Flag,
    /// `name(8)`
    Int,
    /// `name` or `name(8)`
    OptionalInt,
    /// `align 8` or `alignstack(8)`; `name=8` in an attribute group.
    Alignment,
    /// `name(0)` or `name(0, 1)`
    Pair,
    /// `name(i32)`
    Type,
    /// `name("text")`
    Text,
    /// `name(i32 0, 10)`
    Range,
    /// `name((0, 4), (8, 12))`
    Ranges,
    /// `name(word, label: word)`
    Terms(Vocabulary),
}

/// The words that one attribute's terms are made of. `memory(read, argmem: write)` has two terms.
#[derive(Clone, Copy)]
pub(crate) struct Vocabulary {
    /// What may stand before a colon, such as `argmem`.
    pub labels: &'static [&'static str],
    /// What may stand alone or after a label, such as `read`.
    pub words: &'static [&'static str],
    /// What is printed between two terms.
    pub separator: &'static str,
}

const UNWIND_TABLES: Vocabulary = Vocabulary {
    labels: &[],
    words: &["sync", "async"],
    separator: ", ",
};
const MEMORY: Vocabulary = Vocabulary {
    labels: &[
        "argmem",
        "inaccessiblemem",
        "errnomem",
        "target_mem",
        "target_mem0",
        "target_mem1",
    ],
    words: &["none", "read", "write", "readwrite"],
    separator: ", ",
};
const CAPTURES: Vocabulary = Vocabulary {
    labels: &["ret"],
    words: &[
        "none",
        "address",
        "address_is_null",
        "provenance",
        "read_provenance",
    ],
    separator: ", ",
};
const DENORMALS: Vocabulary = Vocabulary {
    labels: &["float"],
    words: &["ieee", "preservesign", "positivezero", "dynamic"],
    separator: ", ",
};
/// `nofpclass` may also be written with a mask: `nofpclass(3)` is `nofpclass(snan qnan)`. The first
/// ten words are its bits, lowest first, so their order matters. The rest name several bits at
/// once.
#[rustfmt::skip]
const FLOAT_CLASSES: Vocabulary = Vocabulary {
    labels: &[],
    words: &[
        "snan", "qnan", "ninf", "nnorm", "nsub", "nzero", "pzero", "psub", "pnorm", "pinf",
        "all", "nan", "inf", "norm", "sub", "zero",
    ],
    separator: " ",
};

bitflags::bitflags! {
    /// Where an attribute may stand. A call counts as a function, and an argument as a parameter.
    #[derive(Clone, Copy)]
    struct Places: u8 {
        const FUNCTION = 1;
        const PARAMETER = 1 << 1;
        const RESULT = 1 << 2;
    }
}

struct AttributeRow {
    places: Places,
    syntax: Syntax,
    role: Role,
    on_inline: OnInline,
    first_release: u32,
    code: Option<u8>,
}

macro_rules! attributes {
    ($(
        $name:ident = $word:literal, $($place:ident)|+, $syntax:ident $(($vocabulary:ident))?,
        $role:ident, $on_inline:ident, since $release:literal $(, code $code:literal)?;
    )*) => {
        keywords! {
            /// Which attribute an [`Attribute`](crate::Attribute) is. This includes those of older
            /// and newer releases.
            pub enum AttributeKind { $($name = $word),* }
        }

        /// The row of each kind, in the order of the variants.
        const ROWS: &[AttributeRow] = &[$(AttributeRow {
            places: Places::empty() $(.union(Places::$place))+,
            syntax: Syntax::$syntax $(($vocabulary))?,
            role: Role::$role,
            on_inline: OnInline::$on_inline,
            first_release: $release,
            // This is `Some(code)` or `None`, in a form that needs no second rule of the macro.
            code: [$($code)?].first().copied(),
        }),*];
    };
}

impl AttributeKind {
    /// Those that decide where an argument is passed, or what its register holds.
    pub(crate) const ABI: [Self; 8] = [
        Self::ByVal,
        Self::StructRet,
        Self::ZExt,
        Self::SExt,
        Self::InReg,
        Self::ByRef,
        Self::InAlloca,
        Self::Preallocated,
    ];

    pub(crate) fn syntax(self) -> Syntax {
        ROWS[self as usize].syntax
    }

    pub(crate) fn role(self) -> Role {
        ROWS[self as usize].role
    }

    pub(crate) fn on_inline(self) -> OnInline {
        ROWS[self as usize].on_inline
    }

    /// The first release that has it, or the oldest that irpipe knows.
    pub(crate) fn first_release(self) -> u32 {
        ROWS[self as usize].first_release
    }

    /// Its number in bitcode.
    pub(crate) fn code(self) -> Option<u8> {
        ROWS[self as usize].code
    }

    /// Whether it may stand at this place.
    pub(crate) fn applies_to(self, place: Place) -> bool {
        ROWS[self as usize].places.contains(match place {
            Place::Function => Places::FUNCTION,
            Place::Parameter(_) => Places::PARAMETER,
            Place::Result => Places::RESULT,
        })
    }
}

// The rows are in the order in which LLVM prints attributes: first those without an argument, then
// those with a type, with a number, and with ranges. `Attributes::with` inserts by this order.
attributes! {
    AllocAlign = "allocalign", PARAMETER, Flag, Promise, Ignored, since 15, code 80;
    AllocatedPointer = "allocptr", PARAMETER, Flag, Promise, Ignored, since 15, code 81;
    AlwaysInline = "alwaysinline", FUNCTION, Flag, Hint, Ignored, since 15, code 2;
    ArgMemOnly = "argmemonly", FUNCTION, Flag, Promise, Ignored, since 15, code 45;
    Builtin = "builtin", FUNCTION, Flag, Binding, Ignored, since 15, code 35;
    Cold = "cold", FUNCTION, Flag, Hint, Ignored, since 15, code 36;
    Convergent = "convergent", FUNCTION, Flag, Pinning, Ignored, since 15, code 43;
    CoroDestroyOnlyWhenComplete = "coro_only_destroy_when_complete", FUNCTION, Flag, Binding, Ignored, since 18, code 90;
    CoroElideSafe = "coro_elide_safe", FUNCTION, Flag, Binding, Ignored, since 20, code 98;
    DeadOnReturn = "dead_on_return", PARAMETER, OptionalInt, Promise, Ignored, since 21, code 103;
    DeadOnUnwind = "dead_on_unwind", PARAMETER, Flag, Promise, Ignored, since 18, code 91;
    DisableSanitizerInstrumentation = "disable_sanitizer_instrumentation", FUNCTION, Flag, Binding, Agrees, since 15, code 78;
    Flatten = "flatten", FUNCTION, Flag, Binding, Ignored, since 23;
    FnRetThunkExtern = "fn_ret_thunk_extern", FUNCTION, Flag, Binding, Ignored, since 15, code 84;
    Hot = "hot", FUNCTION, Flag, Hint, Ignored, since 15, code 72;
    HybridPatchable = "hybrid_patchable", FUNCTION, Flag, Binding, Deters, since 19, code 95;
    ImmArg = "immarg", PARAMETER, Flag, Binding, Ignored, since 15, code 60;
    InReg = "inreg", PARAMETER | RESULT, Flag, Binding, Ignored, since 15, code 5;
    InaccessibleMemOnly = "inaccessiblememonly", FUNCTION, Flag, Promise, Ignored, since 15, code 49;
    InaccessibleMemOrArgMemOnly = "inaccessiblemem_or_argmemonly", FUNCTION, Flag, Promise, Ignored, since 15, code 50;
    InlineHint = "inlinehint", FUNCTION, Flag, Hint, Ignored, since 15, code 4;
    JumpTable = "jumptable", FUNCTION, Flag, Binding, Ignored, since 15, code 40;
    MinSize = "minsize", FUNCTION, Flag, Hint, Ignored, since 15, code 6;
    MustProgress = "mustprogress", FUNCTION, Flag, Promise, Licence, since 15, code 70;
    Naked = "naked", FUNCTION, Flag, Binding, Forbids, since 15, code 7;
    Nest = "nest", PARAMETER, Flag, Binding, Ignored, since 15, code 8;
    NoAlias = "noalias", PARAMETER | RESULT, Flag, Promise, Ignored, since 15, code 9;
    NoBuiltin = "nobuiltin", FUNCTION, Flag, Binding, Ignored, since 15, code 10;
    NoCallback = "nocallback", FUNCTION, Flag, Promise, Ignored, since 15, code 71;
    NoCapture = "nocapture", PARAMETER, Flag, Promise, Ignored, since 15, code 11;
    NoCfCheck = "nocf_check", FUNCTION, Flag, Binding, Ignored, since 15, code 56;
    NoCreateUndefOrPoison = "nocreateundeforpoison", FUNCTION, Flag, Promise, Ignored, since 22, code 105;
    NoDivergenceSource = "nodivergencesource", FUNCTION, Flag, Promise, Ignored, since 20, code 100;
    NoDuplicate = "noduplicate", FUNCTION, Flag, Pinning, Ignored, since 15, code 12;
    NoExt = "noext", PARAMETER | RESULT, Flag, Binding, Ignored, since 20, code 99;
    NoFree = "nofree", FUNCTION | PARAMETER, Flag, Promise, Ignored, since 15, code 62;
    NoIPA = "noipa", FUNCTION, Flag, Binding, Deters, since 23;
    NoImplicitFloat = "noimplicitfloat", FUNCTION, Flag, Binding, Spreads, since 15, code 13;
    NoInline = "noinline", FUNCTION, Flag, Hint, Ignored, since 15, code 14;
    NoMerge = "nomerge", FUNCTION, Flag, Pinning, Ignored, since 15, code 66;
    NoOutline = "nooutline", FUNCTION, Flag, Binding, Spreads, since 23;
    NoProfile = "noprofile", FUNCTION, Flag, Binding, Agrees, since 15, code 73;
    NoRecurse = "norecurse", FUNCTION, Flag, Promise, Ignored, since 15, code 48;
    NoRedZone = "noredzone", FUNCTION, Flag, Binding, Spreads, since 15, code 16;
    NoReturn = "noreturn", FUNCTION, Flag, Promise, Ignored, since 15, code 17;
    NoSanitizeBounds = "nosanitize_bounds", FUNCTION, Flag, Binding, Agrees, since 15, code 79;
    NoSanitizeCoverage = "nosanitize_coverage", FUNCTION, Flag, Binding, Agrees, since 15, code 76;
    NoSync = "nosync", FUNCTION, Flag, Promise, Ignored, since 15, code 63;
    NoUndef = "noundef", PARAMETER | RESULT, Flag, Promise, Ignored, since 15, code 68;
    NoUnwind = "nounwind", FUNCTION, Flag, Promise, Ignored, since 15, code 18;
    NonLazyBind = "nonlazybind", FUNCTION, Flag, Binding, Ignored, since 15, code 15;
    NonNull = "nonnull", PARAMETER | RESULT, Flag, Poison, Ignored, since 15, code 39;
    NullPointerIsValid = "null_pointer_is_valid", FUNCTION, Flag, Binding, Needed, since 15, code 67;
    OptForFuzzing = "optforfuzzing", FUNCTION, Flag, Binding, Ignored, since 15, code 57;
    OptimizeForDebugging = "optdebug", FUNCTION, Flag, Hint, Ignored, since 18, code 88;
    OptimizeForSize = "optsize", FUNCTION, Flag, Hint, Ignored, since 15, code 19;
    OptimizeNone = "optnone", FUNCTION, Flag, Binding, Deters, since 15, code 37;
    PresplitCoroutine = "presplitcoroutine", FUNCTION, Flag, Binding, Forbids, since 15, code 83;
    ReadNone = "readnone", FUNCTION | PARAMETER, Flag, Promise, Ignored, since 15, code 20;
    ReadOnly = "readonly", FUNCTION | PARAMETER, Flag, Promise, Ignored, since 15, code 21;
    Returned = "returned", PARAMETER, Flag, Promise, Ignored, since 15, code 22;
    ReturnsTwice = "returns_twice", FUNCTION, Flag, Pinning, Ignored, since 15, code 23;
    SExt = "signext", PARAMETER | RESULT, Flag, Binding, Ignored, since 15, code 24;
    SafeStack = "safestack", FUNCTION, Flag, Binding, Agrees, since 15, code 44;
    SanitizeAddress = "sanitize_address", FUNCTION, Flag, Binding, Agrees, since 15, code 30;
    SanitizeAllocToken = "sanitize_alloc_token", FUNCTION, Flag, Binding, Agrees, since 22, code 104;
    SanitizeHWAddress = "sanitize_hwaddress", FUNCTION, Flag, Binding, Agrees, since 15, code 55;
    SanitizeMemTag = "sanitize_memtag", FUNCTION, Flag, Binding, Agrees, since 15, code 64;
    SanitizeMemory = "sanitize_memory", FUNCTION, Flag, Binding, Agrees, since 15, code 32;
    SanitizeNumericalStability = "sanitize_numerical_stability", FUNCTION, Flag, Binding, Agrees, since 19, code 93;
    SanitizeRealtime = "sanitize_realtime", FUNCTION, Flag, Binding, Agrees, since 20, code 96;
    SanitizeRealtimeBlocking = "sanitize_realtime_blocking", FUNCTION, Flag, Binding, Agrees, since 20, code 97;
    SanitizeThread = "sanitize_thread", FUNCTION, Flag, Binding, Agrees, since 15, code 31;
    SanitizeType = "sanitize_type", FUNCTION, Flag, Binding, Agrees, since 20, code 101;
    ShadowCallStack = "shadowcallstack", FUNCTION, Flag, Binding, Agrees, since 15, code 58;
    SkipProfile = "skipprofile", FUNCTION, Flag, Binding, Ignored, since 16, code 85;
    Speculatable = "speculatable", FUNCTION, Flag, Promise, Ignored, since 15, code 53;
    SpeculativeLoadHardening = "speculative_load_hardening", FUNCTION, Flag, Binding, Spreads, since 15, code 59;
    StackProtect = "ssp", FUNCTION, Flag, Binding, Protection, since 15, code 26;
    StackProtectReq = "sspreq", FUNCTION, Flag, Binding, Protection, since 15, code 27;
    StackProtectStrong = "sspstrong", FUNCTION, Flag, Binding, Protection, since 15, code 28;
    StrictFP = "strictfp", FUNCTION, Flag, Pinning, Needed, since 15, code 54;
    SwiftAsync = "swiftasync", PARAMETER, Flag, Binding, Ignored, since 15, code 75;
    SwiftError = "swifterror", PARAMETER, Flag, Pinning, Ignored, since 15, code 47;
    SwiftSelf = "swiftself", PARAMETER, Flag, Binding, Ignored, since 15, code 46;
    WillReturn = "willreturn", FUNCTION, Flag, Promise, Ignored, since 15, code 61;
    Writable = "writable", PARAMETER, Flag, Promise, Ignored, since 18, code 89;
    WriteOnly = "writeonly", FUNCTION | PARAMETER, Flag, Promise, Ignored, since 15, code 52;
    ZExt = "zeroext", PARAMETER | RESULT, Flag, Binding, Ignored, since 15, code 34;
    ByRef = "byref", PARAMETER, Type, Binding, Ignored, since 15, code 69;
    ByVal = "byval", PARAMETER, Type, Binding, Ignored, since 15, code 3;
    ElementType = "elementtype", PARAMETER, Type, Binding, Ignored, since 15, code 77;
    InAlloca = "inalloca", PARAMETER, Type, Pinning, Deters, since 15, code 38;
    Preallocated = "preallocated", FUNCTION | PARAMETER, Type, Pinning, Forbids, since 15, code 65;
    StructRet = "sret", PARAMETER, Type, Binding, Ignored, since 15, code 29;
    Alignment = "align", PARAMETER | RESULT, Alignment, Poison, Ignored, since 15, code 1;
    AllocKind = "allockind", FUNCTION, Text, Binding, Ignored, since 15, code 82;
    AllocSize = "allocsize", FUNCTION, Pair, Binding, Ignored, since 15, code 51;
    Captures = "captures", PARAMETER, Terms(CAPTURES), Promise, Ignored, since 21, code 102;
    DenormalFPEnv = "denormal_fpenv", FUNCTION, Terms(DENORMALS), Binding, Agrees, since 23;
    Dereferenceable = "dereferenceable", PARAMETER | RESULT, Int, Promise, Ignored, since 15, code 41;
    DereferenceableOrNull = "dereferenceable_or_null", PARAMETER | RESULT, Int, Promise, Ignored, since 15, code 42;
    Memory = "memory", FUNCTION, Terms(MEMORY), Promise, Ignored, since 16, code 86;
    NoFPClass = "nofpclass", PARAMETER | RESULT, Terms(FLOAT_CLASSES), Poison, Ignored, since 17, code 87;
    StackAlignment = "alignstack", FUNCTION | PARAMETER | RESULT, Alignment, Binding, Deters, since 15, code 25;
    UWTable = "uwtable", FUNCTION, Terms(UNWIND_TABLES), Binding, Ignored, since 15, code 33;
    VScaleRange = "vscale_range", FUNCTION, Pair, Binding, Agrees, since 15, code 74;
    Range = "range", PARAMETER | RESULT, Range, Poison, Ignored, since 19, code 92;
    Initializes = "initializes", PARAMETER, Ranges, Promise, Ignored, since 19, code 94;
}
