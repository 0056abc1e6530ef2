//! What refines an opcode: flags, predicates, orderings and calling conventions.

use crate::Opcode;
use crate::model::release;
use crate::support::keyword::{KeywordIndex, keywords};
use std::fmt;
use std::ops::{BitAnd, BitOr, Sub};

/// A set of the words that refine an instruction, such as `nsw`, `inbounds`, `fast` and `volatile`.
///
/// ```
/// use irpipe::Flags;
///
/// let flags = Flags::NUW | Flags::NSW;
/// assert!(flags.contains(Flags::NSW));
/// assert_eq!((flags - Flags::NSW).to_string(), "nuw");
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Flags(pub(crate) u32);

/// Defines the public flags from rows of `NAME = "word" bits`. `bitflags` is not used, since its
/// `bits` and `from_bits_retain` would make the numbers public, and with them the bits that mark
/// erased rows and records.
macro_rules! flags {
    ($($name:ident = $word:literal $bits:expr,)*) => {
        impl Flags {
            $(#[doc = concat!("`", $word, "`")] pub const $name: Self = Self($bits);)*

            /// In the order in which they are printed.
            pub(crate) const WORDS: &'static [(&'static str, Self)] = &[$(($word, Self::$name)),*];

            #[inline]
            pub(crate) fn from_keyword(word: &[u8]) -> Option<Self> {
                static INDEX: KeywordIndex<128> = KeywordIndex::new(&[$($word),*]);
                INDEX.find(word).map(|row| Self::WORDS[row].1)
            }
        }
    };
}

flags! {
    IN_BOUNDS = "inbounds" 1 << 0,
    NUSW = "nusw" 1 << 1,
    NUW = "nuw" 1 << 2,
    NSW = "nsw" 1 << 3,
    EXACT = "exact" 1 << 4,
    DISJOINT = "disjoint" 1 << 5,
    SAME_SIGN = "samesign" 1 << 6,
    FAST = "fast" 0x7f << 7,
    REASSOC = "reassoc" 1 << 7,
    NNAN = "nnan" 1 << 8,
    NINF = "ninf" 1 << 9,
    NSZ = "nsz" 1 << 10,
    ARCP = "arcp" 1 << 11,
    CONTRACT = "contract" 1 << 12,
    AFN = "afn" 1 << 13,
    NNEG = "nneg" 1 << 14,
    WEAK = "weak" 1 << 15,
    VOLATILE = "volatile" 1 << 16,
    ELEMENTWISE = "elementwise" 1 << 17,
    IN_ALLOCA = "inalloca" 1 << 18,
    SWIFT_ERROR = "swifterror" 1 << 19,
    CLEANUP = "cleanup" 1 << 20,
    SIDE_EFFECT = "sideeffect" 1 << 21,
    ALIGN_STACK = "alignstack" 1 << 22,
    INTEL_DIALECT = "inteldialect" 1 << 23,
    UNWIND = "unwind" 1 << 24,
}

impl Flags {
    /// No flag.
    pub const NONE: Self = Self(0);

    /// Whether all of `other` are set.
    #[inline]
    pub fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// Whether any of `other` is set.
    #[inline]
    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    #[doc(hidden)]
    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether none is set.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub(crate) fn words(mut self) -> impl Iterator<Item = &'static str> {
        let mut rows = Self::WORDS.iter();
        std::iter::from_fn(move || {
            if self.is_empty() {
                return None;
            }
            let &(word, flag) = rows.find(|(_, flag)| self.contains(*flag))?;
            self = self - flag;
            Some(word)
        })
    }
}

macro_rules! set_operators {
    ($($operator:ident $method:ident $combine:expr;)*) => {$(
        impl $operator for Flags {
            type Output = Self;

            #[inline]
            fn $method(self, other: Self) -> Self {
                Self($combine(self.0, other.0))
            }
        }
    )*};
}

set_operators! {
    BitOr bitor u32::bitor;
    BitAnd bitand u32::bitand;
    Sub sub |kept: u32, removed: u32| kept & !removed;
}

impl fmt::Display for Flags {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.words().collect::<Vec<_>>().join(" "))
    }
}

impl fmt::Debug for Flags {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Flags({self})")
    }
}

keywords! {
    /// The condition of an `icmp` or `fcmp`. `ugt`, `uge`, `ult` and `ule` serve both: for integers
    /// the `u` means unsigned, for floats unordered.
    pub enum Predicate {
        Eq = "eq", Ne = "ne", Sgt = "sgt", Sge = "sge", Slt = "slt", Sle = "sle",
        Ugt = "ugt", Uge = "uge", Ult = "ult", Ule = "ule",
        Ueq = "ueq", Une = "une", Uno = "uno", Oeq = "oeq", One = "one", Ogt = "ogt", Oge = "oge", Olt = "olt",
        Ole = "ole", Ord = "ord", False = "false", True = "true",
    }
}

impl Predicate {
    pub(crate) fn suits(self, opcode: Opcode) -> bool {
        if opcode == Opcode::ICmp {
            self as u8 <= Self::Ule as u8
        } else {
            self as u8 >= Self::Ugt as u8
        }
    }
}

keywords! {
    /// The memory ordering of an atomic instruction.
    pub enum Ordering {
        Unordered = "unordered", Monotonic = "monotonic", Acquire = "acquire", Release = "release",
        AcquireRelease = "acq_rel", SequentiallyConsistent = "seq_cst",
    }
}

keywords! {
    /// What an `atomicrmw` does to memory.
    pub enum RmwOperation {
        Xchg = "xchg", Add = "add", Sub = "sub", And = "and", Nand = "nand", Or = "or", Xor = "xor", Max = "max",
        Min = "min", UMax = "umax", UMin = "umin", UIncWrap = "uinc_wrap", UDecWrap = "udec_wrap",
        USubCond = "usub_cond", USubSat = "usub_sat",
        FAdd = "fadd", FSub = "fsub", FMax = "fmax", FMin = "fmin", FMaximum = "fmaximum", FMinimum = "fminimum",
        FMaximumNum = "fmaximumnum", FMinimumNum = "fminimumnum",
    }
}

impl RmwOperation {
    /// The first release that has it, or the oldest that irpipe knows.
    pub(crate) fn first_release(self) -> u32 {
        match self {
            Self::UIncWrap | Self::UDecWrap => 16,
            Self::USubCond | Self::USubSat => 20,
            Self::FMaximum | Self::FMinimum => 21,
            Self::FMaximumNum | Self::FMinimumNum => 23,
            _ => release::OLDEST,
        }
    }

    pub(crate) fn is_float(self) -> bool {
        self as u8 >= Self::FAdd as u8
    }
}

keywords! {
    /// The marker before a `call`.
    pub enum TailKind { Tail = "tail", MustTail = "musttail", NoTail = "notail" }
}

keywords! {
    /// What a debug record says.
    pub enum RecordKind {
        Value = "dbg_value", Declare = "dbg_declare", Assign = "dbg_assign", Label = "dbg_label",
        DeclareValue = "dbg_declare_value",
    }
}

impl RecordKind {
    /// The function that releases before 19 call instead.
    pub(crate) fn intrinsic(self) -> Option<&'static str> {
        match self {
            Self::Value => Some("llvm.dbg.value"),
            Self::Declare => Some("llvm.dbg.declare"),
            Self::Assign => Some("llvm.dbg.assign"),
            Self::Label => Some("llvm.dbg.label"),
            Self::DeclareValue => None,
        }
    }

    /// The record that a call of this function stands for.
    pub(crate) fn from_intrinsic(name: &[u8]) -> Option<Self> {
        let is_called = |kind: &Self| kind.intrinsic().map(str::as_bytes) == Some(name);
        Self::ALL.iter().copied().find(is_called)
    }

    /// The first release that has it, as a record or as a call.
    pub(crate) fn first_release(self) -> u32 {
        match self {
            Self::Value | Self::Declare | Self::Label => release::OLDEST,
            Self::Assign => 16,
            Self::DeclareValue => 22,
        }
    }

    /// The positions of the operands that are stored before the values, in the order in which they
    /// are written after them. An assignment's address is written before its expression.
    pub(crate) fn written_order(self) -> &'static [usize] {
        match self {
            Self::Label => &[0],
            Self::Value | Self::Declare | Self::DeclareValue => &[0, 1],
            Self::Assign => &[0, 1, 2, 4, 3],
        }
    }

    /// How many arguments its [`intrinsic`](Self::intrinsic) takes.
    pub(crate) fn argument_count(self) -> usize {
        match self {
            Self::Label => 1,
            Self::Value | Self::Declare | Self::DeclareValue => 3,
            Self::Assign => 6,
        }
    }
}

/// A calling convention, by LLVM's number for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct CallingConvention(pub(crate) u32);

#[rustfmt::skip]
const CONVENTIONS: &[(&str, u32)] = &[
    ("ccc", 0), ("fastcc", 8), ("coldcc", 9), ("ghccc", 10), ("webkit_jscc", 12), ("anyregcc", 13),
    ("preserve_mostcc", 14), ("preserve_allcc", 15), ("swiftcc", 16), ("cxx_fast_tlscc", 17), ("tailcc", 18),
    ("cfguard_checkcc", 19), ("swifttailcc", 20), ("preserve_nonecc", 21), ("x86_stdcallcc", 64),
    ("x86_fastcallcc", 65), ("arm_apcscc", 66), ("arm_aapcscc", 67), ("arm_aapcs_vfpcc", 68), ("msp430_intrcc", 69),
    ("x86_thiscallcc", 70), ("ptx_kernel", 71), ("ptx_device", 72), ("spir_func", 75), ("spir_kernel", 76),
    ("intel_ocl_bicc", 77), ("x86_64_sysvcc", 78), ("win64cc", 79), ("x86_vectorcallcc", 80), ("hhvmcc", 81),
    ("hhvm_ccc", 82), ("x86_intrcc", 83), ("avr_intrcc", 84), ("avr_signalcc", 85), ("amdgpu_vs", 87),
    ("amdgpu_gs", 88), ("amdgpu_ps", 89), ("amdgpu_cs", 90), ("amdgpu_kernel", 91), ("x86_regcallcc", 92),
    ("amdgpu_hs", 93), ("amdgpu_ls", 95), ("amdgpu_es", 96), ("aarch64_vector_pcs", 97),
    ("aarch64_sve_vector_pcs", 98), ("amdgpu_gfx", 100), ("aarch64_sme_preservemost_from_x0", 102),
    ("aarch64_sme_preservemost_from_x2", 103), ("amdgpu_cs_chain", 104), ("amdgpu_cs_chain_preserve", 105),
    ("m68k_rtdcc", 106), ("graalcc", 107), ("riscv_vector_cc", 110), ("aarch64_sme_preservemost_from_x1", 111),
    ("riscv_vls_cc(32)", 112), ("riscv_vls_cc(64)", 113), ("riscv_vls_cc(128)", 114), ("riscv_vls_cc(256)", 115),
    ("riscv_vls_cc(512)", 116), ("riscv_vls_cc(1024)", 117), ("riscv_vls_cc(2048)", 118), ("riscv_vls_cc(4096)", 119),
    ("riscv_vls_cc(8192)", 120), ("riscv_vls_cc(16384)", 121), ("riscv_vls_cc(32768)", 122),
    ("riscv_vls_cc(65536)", 123), ("amdgpu_gfx_whole_wave", 124), ("cheriot_compartmentcallcc", 125),
    ("cheriot_compartmentcalleecc", 126), ("cheriot_librarycallcc", 127),
];

impl CallingConvention {
    /// `ccc`, the default.
    pub const C: Self = Self(0);
    /// `fastcc`
    pub const FAST: Self = Self(8);
    /// `coldcc`
    pub const COLD: Self = Self(9);
    /// `tailcc`
    pub const TAIL: Self = Self(18);

    /// The convention that `cc N` stands for.
    pub const fn from_number(number: u32) -> Self {
        Self(number)
    }

    /// LLVM's number for it.
    pub const fn number(self) -> u32 {
        self.0
    }

    /// The convention with this spelling.
    pub fn from_keyword(word: impl AsRef<[u8]>) -> Option<Self> {
        const WORDS: [&str; CONVENTIONS.len()] =
            crate::support::keyword::column_of_words!(CONVENTIONS);
        static INDEX: KeywordIndex<512> = KeywordIndex::new(&WORDS);
        INDEX
            .find(word.as_ref())
            .map(|row| Self(CONVENTIONS[row].1))
    }

    /// How it is spelt, if it has a name.
    pub fn keyword(self) -> Option<&'static str> {
        CONVENTIONS
            .iter()
            .find(|row| row.1 == self.0)
            .map(|row| row.0)
    }
}

impl fmt::Display for CallingConvention {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.keyword() {
            Some(word) => formatter.write_str(word),
            None => write!(formatter, "cc{}", self.0),
        }
    }
}
