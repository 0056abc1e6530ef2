//! The table of opcodes, which the parser, the printer, bitcode, the typing rules and passes share.
//!
//! ```text
//! Shl = "shl", [NUW NSW], PURE, Moves, [STRICT], since 15, Until(18), code 7;
//! ```
//!
//! After the spelling come the flags that it may carry, the columns of [`Meaning`], the releases
//! that have it as a constant expression, and for a binary operation or a cast the number by which
//! bitcode tells it from the rest of its family. The effects are the most that the opcode can have.
//!
//! A new binary operation or cast is a row of the table and a name in its family's pattern. Matches
//! on an opcode name the families and have no wildcard, so the compiler lists whatever else is
//! needed.

use crate::Flags;
use crate::model::meaning::{Meaning, Traits, meaning};
use crate::model::release;
use crate::support::keyword::keywords;

/// Which releases of LLVM have an operation as a constant expression.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AsConstant {
    Never,
    /// Up to and including this release.
    Until(u32),
    Always,
}

struct OpcodeRow {
    flags: Flags,
    meaning: Meaning,
    as_constant: AsConstant,
    operator_code: Option<u8>,
}

macro_rules! opcodes {
    ($(
        $variant:ident = $word:literal, [$($flag:ident)*],
        $($effect:ident)|+, $motion:ident, [$($trait:ident)*], since $release:literal,
        $as_constant:expr $(, code $code:literal)?;
    )*) => {
        keywords! {
            /// What an instruction or constant expression does.
            pub enum Opcode { $($variant = $word),* }
        }

        const ROWS: &[OpcodeRow] = {
            use AsConstant::*;
            &[$(OpcodeRow {
                flags: Flags::NONE $(.union(Flags::$flag))*,
                meaning: meaning!($($effect)|+, $motion, [$($trait)*], $release),
                as_constant: $as_constant,
                operator_code: [$($code)?].first().copied(),
            }),*]
        };
    };
}

opcodes! {
    Ret = "ret", [], STALLS, Stays, [], since 15, Never;
    Br = "br", [], TRAPS, Stays, [], since 15, Never;
    Switch = "switch", [], TRAPS, Stays, [], since 15, Never;
    IndirectBr = "indirectbr", [], TRAPS, Stays, [], since 15, Never;
    Invoke = "invoke", [], ANYTHING, Stays, [], since 15, Never;
    CallBr = "callbr", [], ANYTHING, Stays, [], since 15, Never;
    Resume = "resume", [], UNWINDS | STALLS, Stays, [], since 15, Never;
    CatchRet = "catchret", [], UPDATES, Stays, [], since 15, Never;
    CleanupRet = "cleanupret", [], UNWINDS, Stays, [], since 15, Never;
    Unreachable = "unreachable", [], STALLS, Stays, [], since 15, Never;
    CatchSwitch = "catchswitch", [UNWIND], UNWINDS, Stays, [], since 15, Never;
    LandingPad = "landingpad", [CLEANUP], PURE, Stays, [], since 15, Never;
    CatchPad = "catchpad", [], UPDATES | STALLS, Stays, [], since 15, Never;
    CleanupPad = "cleanuppad", [], PURE, Stays, [], since 15, Never;
    Add = "add", [NUW NSW], PURE, Moves, [STRICT TOTAL COMMUTATIVE], since 15, Always, code 0;
    Sub = "sub", [NUW NSW], PURE, Moves, [STRICT TOTAL], since 15, Always, code 1;
    Mul = "mul", [NUW NSW], PURE, Moves, [STRICT TOTAL COMMUTATIVE], since 15, Until(20), code 2;
    UDiv = "udiv", [EXACT], TRAPS, Merges, [STRICT TOTAL], since 15, Never, code 3;
    SDiv = "sdiv", [EXACT], TRAPS, Merges, [STRICT TOTAL], since 15, Never, code 4;
    URem = "urem", [], TRAPS, Merges, [STRICT TOTAL], since 15, Never, code 5;
    SRem = "srem", [], TRAPS, Merges, [STRICT TOTAL], since 15, Never, code 6;
    Shl = "shl", [NUW NSW], PURE, Moves, [STRICT], since 15, Until(18), code 7;
    LShr = "lshr", [EXACT], PURE, Moves, [STRICT], since 15, Until(17), code 8;
    AShr = "ashr", [EXACT], PURE, Moves, [STRICT], since 15, Until(17), code 9;
    And = "and", [], PURE, Moves, [STRICT TOTAL COMMUTATIVE], since 15, Until(17), code 10;
    Or = "or", [DISJOINT], PURE, Moves, [STRICT TOTAL COMMUTATIVE], since 15, Until(17), code 11;
    Xor = "xor", [], PURE, Moves, [STRICT TOTAL COMMUTATIVE], since 15, Always, code 12;
    FAdd = "fadd", [FAST], PURE, Moves, [STRICT TOTAL COMMUTATIVE], since 15, Never, code 0;
    FSub = "fsub", [FAST], PURE, Moves, [STRICT TOTAL], since 15, Never, code 1;
    FMul = "fmul", [FAST], PURE, Moves, [STRICT TOTAL COMMUTATIVE], since 15, Never, code 2;
    FDiv = "fdiv", [FAST], PURE, Moves, [STRICT TOTAL], since 15, Never, code 4;
    FRem = "frem", [FAST], PURE, Moves, [STRICT TOTAL], since 15, Never, code 6;
    Trunc = "trunc", [NUW NSW], PURE, Moves, [STRICT TOTAL], since 15, Always, code 0;
    ZExt = "zext", [NNEG], PURE, Moves, [STRICT TOTAL], since 15, Until(17), code 1;
    SExt = "sext", [], PURE, Moves, [STRICT TOTAL], since 15, Until(17), code 2;
    FPTrunc = "fptrunc", [FAST], PURE, Moves, [STRICT TOTAL], since 15, Until(17), code 7;
    FPExt = "fpext", [FAST], PURE, Moves, [STRICT TOTAL], since 15, Until(17), code 8;
    FPToUI = "fptoui", [], PURE, Moves, [STRICT], since 15, Until(17), code 3;
    FPToSI = "fptosi", [], PURE, Moves, [STRICT], since 15, Until(17), code 4;
    UIToFP = "uitofp", [NNEG FAST], PURE, Moves, [STRICT TOTAL], since 15, Until(17), code 5;
    SIToFP = "sitofp", [FAST], PURE, Moves, [STRICT TOTAL], since 15, Until(17), code 6;
    PtrToInt = "ptrtoint", [], PURE, Moves, [STRICT TOTAL], since 15, Always, code 9;
    PtrToAddr = "ptrtoaddr", [], PURE, Moves, [STRICT TOTAL], since 22, Always, code 13;
    IntToPtr = "inttoptr", [], PURE, Moves, [STRICT TOTAL], since 15, Always, code 10;
    BitCast = "bitcast", [], PURE, Moves, [STRICT TOTAL], since 15, Always, code 11;
    AddrSpaceCast = "addrspacecast", [], PURE, Moves, [STRICT], since 15, Always, code 12;
    FNeg = "fneg", [FAST], PURE, Moves, [STRICT TOTAL], since 15, Until(15);
    ICmp = "icmp", [SAME_SIGN], PURE, Moves, [STRICT TOTAL], since 15, Until(18);
    FCmp = "fcmp", [FAST], PURE, Moves, [STRICT TOTAL], since 15, Until(18);
    Phi = "phi", [FAST], PURE, Stays, [TOTAL], since 15, Never;
    Select = "select", [FAST], PURE, Moves, [TOTAL], since 15, Until(16);
    Freeze = "freeze", [], PURE, Moves, [TOTAL], since 15, Never;
    Call = "call", [FAST], ANYTHING, Stays, [], since 15, Never;
    VaArg = "va_arg", [], UPDATES | TRAPS, Stays, [], since 15, Never;
    Alloca = "alloca", [IN_ALLOCA SWIFT_ERROR], PURE, Stays, [TOTAL], since 15, Never;
    Load = "load", [VOLATILE], READS | TRAPS, Merges, [], since 15, Never;
    Store = "store", [VOLATILE], WRITES | TRAPS, Stays, [], since 15, Never;
    Fence = "fence", [], UPDATES, Stays, [], since 15, Never;
    CmpXchg = "cmpxchg", [WEAK VOLATILE], UPDATES | TRAPS, Stays, [], since 15, Never;
    AtomicRmw = "atomicrmw", [VOLATILE ELEMENTWISE], UPDATES | TRAPS, Stays, [], since 15, Never;
    GetElementPtr = "getelementptr", [IN_BOUNDS NUSW NUW], PURE, Moves, [STRICT TOTAL], since 15, Always;
    ExtractElement = "extractelement", [], PURE, Moves, [], since 15, Always;
    InsertElement = "insertelement", [], PURE, Moves, [], since 15, Always;
    ShuffleVector = "shufflevector", [], PURE, Moves, [], since 15, Always;
    ExtractValue = "extractvalue", [], PURE, Moves, [TOTAL], since 15, Never;
    InsertValue = "insertvalue", [], PURE, Moves, [TOTAL], since 15, Never;
}

/// The pattern of the operations on two integers.
#[doc(hidden)]
#[macro_export]
macro_rules! integer_binary {
    () => {
        Opcode::Add
            | Opcode::Sub
            | Opcode::Mul
            | Opcode::UDiv
            | Opcode::SDiv
            | Opcode::URem
            | Opcode::SRem
            | Opcode::Shl
            | Opcode::LShr
            | Opcode::AShr
            | Opcode::And
            | Opcode::Or
            | Opcode::Xor
    };
}

/// The pattern of the operations on two floating-point numbers.
#[doc(hidden)]
#[macro_export]
macro_rules! float_binary {
    () => {
        Opcode::FAdd | Opcode::FSub | Opcode::FMul | Opcode::FDiv | Opcode::FRem
    };
}

/// The pattern of the conversions.
#[doc(hidden)]
#[macro_export]
macro_rules! cast {
    () => {
        Opcode::Trunc
            | Opcode::ZExt
            | Opcode::SExt
            | Opcode::FPTrunc
            | Opcode::FPExt
            | Opcode::FPToUI
            | Opcode::FPToSI
            | Opcode::UIToFP
            | Opcode::SIToFP
            | Opcode::PtrToInt
            | Opcode::PtrToAddr
            | Opcode::IntToPtr
            | Opcode::BitCast
            | Opcode::AddrSpaceCast
    };
}

/// The pattern of the instructions whose result does not follow from the values of their operands.
#[doc(hidden)]
#[macro_export]
macro_rules! impure {
    () => {
        Opcode::Ret
            | Opcode::Br
            | Opcode::Switch
            | Opcode::IndirectBr
            | Opcode::Invoke
            | Opcode::CallBr
            | Opcode::Resume
            | Opcode::CatchRet
            | Opcode::CleanupRet
            | Opcode::Unreachable
            | Opcode::CatchSwitch
            | Opcode::LandingPad
            | Opcode::CatchPad
            | Opcode::CleanupPad
            | Opcode::Phi
            | Opcode::Call
            | Opcode::VaArg
            | Opcode::Alloca
            | Opcode::Load
            | Opcode::Store
            | Opcode::Fence
            | Opcode::CmpXchg
            | Opcode::AtomicRmw
    };
}

/// The pattern of the instructions that are neither binary operations, nor casts, nor `fneg`.
macro_rules! not_arithmetic {
    () => {
        $crate::model::opcode::impure!()
            | Opcode::ICmp
            | Opcode::FCmp
            | Opcode::Select
            | Opcode::Freeze
            | Opcode::GetElementPtr
            | Opcode::ExtractElement
            | Opcode::InsertElement
            | Opcode::ShuffleVector
            | Opcode::ExtractValue
            | Opcode::InsertValue
    };
}

pub(crate) use not_arithmetic;
pub use {cast, float_binary, impure, integer_binary};

impl Opcode {
    /// Whether it ends a block.
    #[inline]
    pub fn is_terminator(self) -> bool {
        use Opcode::*;
        matches!(
            self,
            Ret | Br
                | Switch
                | IndirectBr
                | Invoke
                | CallBr
                | Resume
                | CatchRet
                | CleanupRet
                | Unreachable
                | CatchSwitch
        )
    }

    /// Whether it receives an exception: `landingpad`, `catchswitch`, `catchpad` or `cleanuppad`.
    #[inline]
    pub fn is_pad(self) -> bool {
        use Opcode::*;
        matches!(self, CatchSwitch | LandingPad | CatchPad | CleanupPad)
    }

    /// Whether it is integer or floating-point arithmetic on two operands.
    #[inline]
    pub fn is_binary(self) -> bool {
        matches!(self, integer_binary!() | float_binary!())
    }

    /// Whether such an expression is written without its type where it is the target of an alias.
    pub(crate) fn is_untyped_as_aliasee(self) -> bool {
        use Opcode::*;
        matches!(self, BitCast | GetElementPtr | AddrSpaceCast | IntToPtr)
    }

    #[inline]
    pub(crate) fn is_float_binary(self) -> bool {
        matches!(self, float_binary!())
    }

    /// Whether it converts one value to another type.
    #[inline]
    pub fn is_cast(self) -> bool {
        matches!(self, cast!())
    }

    /// Whether it is `call`, `invoke` or `callbr`.
    #[inline]
    pub fn is_call(self) -> bool {
        matches!(self, Self::Call | Self::Invoke | Self::CallBr)
    }

    /// The flags that it may carry.
    #[inline]
    pub(crate) fn allowed_flags(self) -> Flags {
        ROWS[self as usize].flags
    }

    /// Whether its two operands can change places.
    #[inline]
    pub fn is_commutative(self) -> bool {
        self.meaning().traits.contains(Traits::COMMUTATIVE)
    }

    #[inline]
    pub(crate) fn meaning(self) -> Meaning {
        ROWS[self as usize].meaning
    }

    /// The first release that allows these flags on it.
    #[inline]
    pub(crate) fn first_release_with(self, flags: Flags) -> u32 {
        match self {
            _ if flags.is_empty() => release::OLDEST,
            Self::Or | Self::ZExt => 18,
            Self::Trunc => 19,
            Self::GetElementPtr if flags != Flags::IN_BOUNDS => 19,
            Self::UIToFP if flags == Flags::NNEG => 19,
            Self::ICmp | Self::FPTrunc | Self::FPExt => 20,
            Self::UIToFP | Self::SIToFP => 23,
            _ => release::OLDEST,
        }
    }

    pub(crate) fn as_constant(self) -> AsConstant {
        ROWS[self as usize].as_constant
    }

    /// Whether this release has it as a constant expression.
    pub(crate) fn is_constant_in(self, release: u32) -> bool {
        match self.as_constant() {
            AsConstant::Never => false,
            AsConstant::Until(last) => release <= last,
            AsConstant::Always => true,
        }
    }

    /// The number by which bitcode tells a binary operation or cast from the rest of its family.
    #[inline]
    pub(crate) fn operator_code(self) -> Option<u8> {
        ROWS[self as usize].operator_code
    }
}
