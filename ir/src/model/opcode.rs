//! The table of opcodes, which the parser, the printer, bitcode and the typing rules share.
//!
//! A new binary operation or cast is a row of the table and a name in its family's pattern. Matches
//! on an opcode name the families and have no wildcard, so the compiler lists whatever else is needed.

use crate::Flags;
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
    as_constant: AsConstant,
    operator_code: Option<u8>,
}

/// Defines [`Opcode`] from rows of `Variant = "spelling", [flags], AsConstant;`. A binary operation
/// or cast has a last column: the number by which bitcode tells it from the rest of its family.
macro_rules! opcodes {
    ($($variant:ident = $word:literal, [$($flag:ident)*], $as_constant:expr $(, $code:literal)?;)*) => {
        keywords! {
            /// What an instruction or constant expression does.
            pub enum Opcode { $($variant = $word),* }
        }

        const ROWS: &[OpcodeRow] = {
            use AsConstant::*;
            &[$(OpcodeRow {
                flags: Flags::NONE $(.union(Flags::$flag))*,
                as_constant: $as_constant,
                operator_code: [$($code)?].first().copied(),
            }),*]
        };
    };
}

// A new row goes at the end, since the numbers of the variants are public.
opcodes! {
    Ret = "ret", [], Never;
    Br = "br", [], Never;
    Switch = "switch", [], Never;
    IndirectBr = "indirectbr", [], Never;
    Invoke = "invoke", [], Never;
    CallBr = "callbr", [], Never;
    Resume = "resume", [], Never;
    CatchRet = "catchret", [], Never;
    CleanupRet = "cleanupret", [], Never;
    Unreachable = "unreachable", [], Never;
    CatchSwitch = "catchswitch", [UNWIND], Never;
    LandingPad = "landingpad", [CLEANUP], Never;
    CatchPad = "catchpad", [], Never;
    CleanupPad = "cleanuppad", [], Never;
    Add = "add", [NUW NSW], Always, 0;
    Sub = "sub", [NUW NSW], Always, 1;
    Mul = "mul", [NUW NSW], Until(20), 2;
    UDiv = "udiv", [EXACT], Never, 3;
    SDiv = "sdiv", [EXACT], Never, 4;
    URem = "urem", [], Never, 5;
    SRem = "srem", [], Never, 6;
    Shl = "shl", [NUW NSW], Until(18), 7;
    LShr = "lshr", [EXACT], Until(17), 8;
    AShr = "ashr", [EXACT], Until(17), 9;
    And = "and", [], Until(17), 10;
    Or = "or", [DISJOINT], Until(17), 11;
    Xor = "xor", [], Always, 12;
    FAdd = "fadd", [FAST], Never, 0;
    FSub = "fsub", [FAST], Never, 1;
    FMul = "fmul", [FAST], Never, 2;
    FDiv = "fdiv", [FAST], Never, 4;
    FRem = "frem", [FAST], Never, 6;
    Trunc = "trunc", [NUW NSW], Always, 0;
    ZExt = "zext", [NNEG], Until(17), 1;
    SExt = "sext", [], Until(17), 2;
    FPTrunc = "fptrunc", [FAST], Until(17), 7;
    FPExt = "fpext", [FAST], Until(17), 8;
    FPToUI = "fptoui", [], Until(17), 3;
    FPToSI = "fptosi", [], Until(17), 4;
    UIToFP = "uitofp", [NNEG FAST], Until(17), 5;
    SIToFP = "sitofp", [FAST], Until(17), 6;
    PtrToInt = "ptrtoint", [], Always, 9;
    PtrToAddr = "ptrtoaddr", [], Always, 13;
    IntToPtr = "inttoptr", [], Always, 10;
    BitCast = "bitcast", [], Always, 11;
    AddrSpaceCast = "addrspacecast", [], Always, 12;
    FNeg = "fneg", [FAST], Until(15);
    ICmp = "icmp", [SAME_SIGN], Until(18);
    FCmp = "fcmp", [FAST], Until(18);
    Phi = "phi", [FAST], Never;
    Select = "select", [FAST], Until(16);
    Freeze = "freeze", [], Never;
    Call = "call", [FAST], Never;
    VaArg = "va_arg", [], Never;
    Alloca = "alloca", [IN_ALLOCA SWIFT_ERROR], Never;
    Load = "load", [VOLATILE], Never;
    Store = "store", [VOLATILE], Never;
    Fence = "fence", [], Never;
    CmpXchg = "cmpxchg", [WEAK VOLATILE], Never;
    AtomicRmw = "atomicrmw", [VOLATILE ELEMENTWISE], Never;
    GetElementPtr = "getelementptr", [IN_BOUNDS NUSW NUW], Always;
    ExtractElement = "extractelement", [], Always;
    InsertElement = "insertelement", [], Always;
    ShuffleVector = "shufflevector", [], Always;
    ExtractValue = "extractvalue", [], Never;
    InsertValue = "insertvalue", [], Never;
}

/// The pattern of the operations on two integers.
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
macro_rules! float_binary {
    () => {
        Opcode::FAdd | Opcode::FSub | Opcode::FMul | Opcode::FDiv | Opcode::FRem
    };
}

/// The pattern of the conversions.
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

pub(crate) use {cast, float_binary, impure, integer_binary, not_arithmetic};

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

    /// The first release that has it, or the oldest that irpipe knows.
    #[inline]
    pub(crate) fn first_release(self) -> u32 {
        if self == Self::PtrToAddr {
            22
        } else {
            release::OLDEST
        }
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
