//! Every attribute, with where it may stand and how its argument is written. A new attribute is one row.

use crate::support::keyword::keywords;

/// How an attribute's argument is written.
#[derive(Clone, Copy)]
pub(crate) enum Syntax {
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

/// The words that one attribute's terms are made of.
#[derive(Clone, Copy)]
pub(crate) struct Vocabulary {
    pub labels: &'static [&'static str],
    pub words: &'static [&'static str],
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
/// The first ten are the bits of the mask that may be written instead, lowest first.
#[rustfmt::skip]
const FLOAT_CLASSES: Vocabulary = Vocabulary {
    labels: &[],
    words: &[
        "snan", "qnan", "ninf", "nnorm", "nsub", "nzero", "pzero", "psub", "pnorm", "pinf",
        "all", "nan", "inf", "norm", "sub", "zero",
    ],
    separator: " ",
};

/// On a function or call.
const F: u8 = 1;
/// On a parameter or argument.
const P: u8 = 2;
/// On a result.
const R: u8 = 4;

macro_rules! attributes {
    ($($name:ident = $word:literal, $places:expr, $syntax:ident $(($vocabulary:ident))?;)*) => {
        keywords! {
            /// Which attribute an [`Attribute`](crate::Attribute) is. This includes those of older and newer releases.
            pub enum AttributeKind { $($name = $word),* }
        }

        const ROWS: &[(u8, Syntax)] = &[$(($places, Syntax::$syntax $(($vocabulary))?)),*];
    };
}

impl AttributeKind {
    pub(crate) fn syntax(self) -> Syntax {
        ROWS[self as usize].1
    }

    /// Whether it may stand at this place.
    pub fn applies_to(self, place: super::Place) -> bool {
        let bit = match place {
            super::Place::Function => F,
            super::Place::Parameter(_) => P,
            super::Place::Result => R,
        };
        ROWS[self as usize].0 & bit != 0
    }
}

// In the order in which LLVM prints them.
attributes! {
    AllocAlign = "allocalign", P, Flag;
    AllocatedPointer = "allocptr", P, Flag;
    AlwaysInline = "alwaysinline", F, Flag;
    ArgMemOnly = "argmemonly", F, Flag;
    Builtin = "builtin", F, Flag;
    Cold = "cold", F, Flag;
    Convergent = "convergent", F, Flag;
    CoroDestroyOnlyWhenComplete = "coro_only_destroy_when_complete", F, Flag;
    CoroElideSafe = "coro_elide_safe", F, Flag;
    DeadOnReturn = "dead_on_return", P, OptionalInt;
    DeadOnUnwind = "dead_on_unwind", P, Flag;
    DisableSanitizerInstrumentation = "disable_sanitizer_instrumentation", F, Flag;
    Flatten = "flatten", F, Flag;
    FnRetThunkExtern = "fn_ret_thunk_extern", F, Flag;
    Hot = "hot", F, Flag;
    HybridPatchable = "hybrid_patchable", F, Flag;
    ImmArg = "immarg", P, Flag;
    InReg = "inreg", P | R, Flag;
    InaccessibleMemOnly = "inaccessiblememonly", F, Flag;
    InaccessibleMemOrArgMemOnly = "inaccessiblemem_or_argmemonly", F, Flag;
    InlineHint = "inlinehint", F, Flag;
    JumpTable = "jumptable", F, Flag;
    MinSize = "minsize", F, Flag;
    MustProgress = "mustprogress", F, Flag;
    Naked = "naked", F, Flag;
    Nest = "nest", P, Flag;
    NoAlias = "noalias", P | R, Flag;
    NoBuiltin = "nobuiltin", F, Flag;
    NoCallback = "nocallback", F, Flag;
    NoCapture = "nocapture", P, Flag;
    NoCfCheck = "nocf_check", F, Flag;
    NoCreateUndefOrPoison = "nocreateundeforpoison", F, Flag;
    NoDivergenceSource = "nodivergencesource", F, Flag;
    NoDuplicate = "noduplicate", F, Flag;
    NoExt = "noext", P | R, Flag;
    NoFree = "nofree", F | P, Flag;
    NoIPA = "noipa", F, Flag;
    NoImplicitFloat = "noimplicitfloat", F, Flag;
    NoInline = "noinline", F, Flag;
    NoMerge = "nomerge", F, Flag;
    NoOutline = "nooutline", F, Flag;
    NoProfile = "noprofile", F, Flag;
    NoRecurse = "norecurse", F, Flag;
    NoRedZone = "noredzone", F, Flag;
    NoReturn = "noreturn", F, Flag;
    NoSanitizeBounds = "nosanitize_bounds", F, Flag;
    NoSanitizeCoverage = "nosanitize_coverage", F, Flag;
    NoSync = "nosync", F, Flag;
    NoUndef = "noundef", P | R, Flag;
    NoUnwind = "nounwind", F, Flag;
    NonLazyBind = "nonlazybind", F, Flag;
    NonNull = "nonnull", P | R, Flag;
    NullPointerIsValid = "null_pointer_is_valid", F, Flag;
    OptForFuzzing = "optforfuzzing", F, Flag;
    OptimizeForDebugging = "optdebug", F, Flag;
    OptimizeForSize = "optsize", F, Flag;
    OptimizeNone = "optnone", F, Flag;
    PresplitCoroutine = "presplitcoroutine", F, Flag;
    ReadNone = "readnone", F | P, Flag;
    ReadOnly = "readonly", F | P, Flag;
    Returned = "returned", P, Flag;
    ReturnsTwice = "returns_twice", F, Flag;
    SExt = "signext", P | R, Flag;
    SafeStack = "safestack", F, Flag;
    SanitizeAddress = "sanitize_address", F, Flag;
    SanitizeAllocToken = "sanitize_alloc_token", F, Flag;
    SanitizeHWAddress = "sanitize_hwaddress", F, Flag;
    SanitizeMemTag = "sanitize_memtag", F, Flag;
    SanitizeMemory = "sanitize_memory", F, Flag;
    SanitizeNumericalStability = "sanitize_numerical_stability", F, Flag;
    SanitizeRealtime = "sanitize_realtime", F, Flag;
    SanitizeRealtimeBlocking = "sanitize_realtime_blocking", F, Flag;
    SanitizeThread = "sanitize_thread", F, Flag;
    SanitizeType = "sanitize_type", F, Flag;
    ShadowCallStack = "shadowcallstack", F, Flag;
    SkipProfile = "skipprofile", F, Flag;
    Speculatable = "speculatable", F, Flag;
    SpeculativeLoadHardening = "speculative_load_hardening", F, Flag;
    StackProtect = "ssp", F, Flag;
    StackProtectReq = "sspreq", F, Flag;
    StackProtectStrong = "sspstrong", F, Flag;
    StrictFP = "strictfp", F, Flag;
    SwiftAsync = "swiftasync", P, Flag;
    SwiftError = "swifterror", P, Flag;
    SwiftSelf = "swiftself", P, Flag;
    WillReturn = "willreturn", F, Flag;
    Writable = "writable", P, Flag;
    WriteOnly = "writeonly", F | P, Flag;
    ZExt = "zeroext", P | R, Flag;
    ByRef = "byref", P, Type;
    ByVal = "byval", P, Type;
    ElementType = "elementtype", P, Type;
    InAlloca = "inalloca", P, Type;
    Preallocated = "preallocated", F | P, Type;
    StructRet = "sret", P, Type;
    Alignment = "align", P | R, Alignment;
    AllocKind = "allockind", F, Text;
    AllocSize = "allocsize", F, Pair;
    Captures = "captures", P, Terms(CAPTURES);
    DenormalFPEnv = "denormal_fpenv", F, Terms(DENORMALS);
    Dereferenceable = "dereferenceable", P | R, Int;
    DereferenceableOrNull = "dereferenceable_or_null", P | R, Int;
    Memory = "memory", F, Terms(MEMORY);
    NoFPClass = "nofpclass", P | R, Terms(FLOAT_CLASSES);
    StackAlignment = "alignstack", F | P | R, Alignment;
    UWTable = "uwtable", F, Terms(UNWIND_TABLES);
    VScaleRange = "vscale_range", F, Pair;
    Range = "range", P | R, Range;
    Initializes = "initializes", P, Ranges;
}
