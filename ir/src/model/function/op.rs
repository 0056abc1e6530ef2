//! Instructions as values to match on.

use crate::model::opcode::{cast, not_arithmetic};
use crate::{Block, Flags, Function, Inst, Opcode, Ordering, Predicate, RmwOperation, Type, Value};

macro_rules! ops {
    (binary: $($binary:ident)*; $($(#[$meta:meta])* $name:ident { $($field:ident: $ty:ty),* })*) => {
        /// An instruction with its operands, for `match`.
        ///
        /// It borrows nothing, so the function can be edited while one is held. Lists of operands
        /// are read through [`Function`]. Write `..` in every pattern, since a variant may gain
        /// fields.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        #[allow(missing_docs, reason = "the fields are named as in the language reference")]
        pub enum Op {
            $(#[doc = concat!("[`Opcode::", stringify!($binary), "`]")] #[non_exhaustive] $binary { lhs: Value, rhs: Value },)*
            $($(#[$meta])* #[non_exhaustive] $name { $($field: $ty),* },)*
            /// `unreachable`
            Unreachable,
            /// The instruction has been erased.
            Erased,
        }

        impl Op {
            #[inline]
            fn binary(opcode: Opcode, lhs: Value, rhs: Value) -> Self {
                match opcode {
                    $(Opcode::$binary => Self::$binary { lhs, rhs },)*
                    cast!() | Opcode::FNeg | not_arithmetic!() => unreachable!("`{opcode}` is not binary"),
                }
            }
        }
    };
}

ops! {
    binary: Add Sub Mul UDiv SDiv URem SRem Shl LShr AShr And Or Xor FAdd FSub FMul FDiv FRem;
    /// `ret`
    Ret { value: Option<Value> }
    /// `br` with one target.
    Br { target: Block }
    /// `br` with a condition.
    CondBr { condition: Value, if_true: Block, if_false: Block }
    /// `switch`; see [`Function::cases`].
    Switch { value: Value, default: Block }
    /// `indirectbr`; see [`Function::targets`].
    IndirectBr { address: Value }
    /// `call`; see [`Function::call_arguments`].
    Call { callee: Value, function_type: Type }
    /// `invoke`; see [`Function::call_arguments`].
    Invoke { callee: Value, function_type: Type, normal: Block, unwind: Block }
    /// `callbr`; see [`Function::call_arguments`] and [`Function::targets`].
    CallBr { callee: Value, function_type: Type, fallthrough: Block }
    /// `resume`
    Resume { value: Value }
    /// `landingpad`; its operands are its clauses, and those of array type are filters.
    LandingPad { cleanup: bool }
    /// `catchswitch`; its handlers are its other [`Function::targets`].
    CatchSwitch { parent: Value, unwind: Option<Block> }
    /// `catchpad`; its further operands are its arguments.
    CatchPad { switch: Value }
    /// `cleanuppad`; its further operands are its arguments.
    CleanupPad { parent: Value }
    /// `catchret`
    CatchRet { pad: Value, target: Block }
    /// `cleanupret`
    CleanupRet { pad: Value, unwind: Option<Block> }
    /// Any conversion, such as `zext` or `ptrtoint`.
    Cast { opcode: Opcode, value: Value, to: Type }
    /// `fneg`
    FNeg { value: Value }
    /// `freeze`
    Freeze { value: Value }
    /// `icmp`
    ICmp { predicate: Predicate, lhs: Value, rhs: Value }
    /// `fcmp`
    FCmp { predicate: Predicate, lhs: Value, rhs: Value }
    /// `phi`; see [`Function::incoming`].
    Phi { ty: Type }
    /// `select`
    Select { condition: Value, if_true: Value, if_false: Value }
    /// `va_arg`
    VaArg { list: Value, ty: Type }
    /// `alloca`; the count is `i32 1` where none is written.
    Alloca { ty: Type, count: Value }
    /// `load`
    Load { ty: Type, pointer: Value }
    /// `store`
    Store { value: Value, pointer: Value }
    /// `fence`
    Fence { ordering: Ordering }
    /// `cmpxchg`
    CmpXchg { pointer: Value, expected: Value, new: Value, success: Ordering, failure: Ordering }
    /// `atomicrmw`
    AtomicRmw { operation: RmwOperation, pointer: Value, value: Value, ordering: Ordering }
    /// `getelementptr`; see [`Function::gep_indices`].
    GetElementPtr { source_type: Type, base: Value }
    /// `extractelement`
    ExtractElement { vector: Value, index: Value }
    /// `insertelement`
    InsertElement { vector: Value, element: Value, index: Value }
    /// `shufflevector`
    ShuffleVector { first: Value, second: Value, mask: Value }
    /// `extractvalue`; see [`Function::aggregate_indices`].
    ExtractValue { aggregate: Value }
    /// `insertvalue`; see [`Function::aggregate_indices`].
    InsertValue { aggregate: Value, value: Value }
}

impl Function<'_> {
    /// An instruction with its operands, for `match`.
    #[inline]
    #[track_caller]
    pub fn op(&self, inst: Inst) -> Op {
        let data = self.data(inst);
        let header = &data.header;
        let operands = self.body().operands_of(data);
        if header.flags.contains(Flags::ERASED) {
            return Op::Erased;
        }
        // Measured: closures in place of these two are not inlined, which costs the standard passes
        // 2%.
        macro_rules! at {
            ($position:expr) => {
                self.value(operands[$position])
            };
        }
        macro_rules! block {
            ($position:expr) => {
                self.block_handle(operands[$position].block())
            };
        }
        let function_type = || self.call_sites[header.call_site_id()].function_type;
        let ordering =
            |ordering: Option<Ordering>| ordering.unwrap_or(Ordering::SequentiallyConsistent);
        let ty = || self.ty(header.ty);
        let count = operands.len();
        match header.opcode {
            Opcode::Load => Op::Load {
                ty: ty(),
                pointer: at!(0),
            },
            Opcode::Store => Op::Store {
                value: at!(0),
                pointer: at!(1),
            },
            Opcode::Alloca => Op::Alloca {
                ty: self.ty(header.source_type()),
                count: at!(0),
            },
            Opcode::GetElementPtr => Op::GetElementPtr {
                source_type: self.ty(header.source_type()),
                base: at!(0),
            },
            Opcode::Call => Op::Call {
                callee: at!(0),
                function_type: function_type(),
            },
            Opcode::Invoke => Op::Invoke {
                callee: at!(0),
                function_type: function_type(),
                normal: block!(count - 2),
                unwind: block!(count - 1),
            },
            Opcode::CallBr => Op::CallBr {
                callee: at!(0),
                function_type: function_type(),
                fallthrough: block!(self.first_target(data)),
            },
            Opcode::Ret => Op::Ret {
                value: (count == 1).then(|| at!(0)),
            },
            Opcode::Br if count == 1 => Op::Br { target: block!(0) },
            Opcode::Br => Op::CondBr {
                condition: at!(0),
                if_true: block!(1),
                if_false: block!(2),
            },
            Opcode::Switch => Op::Switch {
                value: at!(0),
                default: block!(1),
            },
            Opcode::IndirectBr => Op::IndirectBr { address: at!(0) },
            Opcode::Resume => Op::Resume { value: at!(0) },
            Opcode::Unreachable => Op::Unreachable,
            Opcode::LandingPad => Op::LandingPad {
                cleanup: header.flags.contains(Flags::CLEANUP),
            },
            Opcode::CatchSwitch => Op::CatchSwitch {
                parent: at!(0),
                unwind: header.flags.contains(Flags::UNWIND).then(|| block!(1)),
            },
            Opcode::CatchPad => Op::CatchPad { switch: at!(0) },
            Opcode::CleanupPad => Op::CleanupPad { parent: at!(0) },
            Opcode::CatchRet => Op::CatchRet {
                pad: at!(0),
                target: block!(1),
            },
            Opcode::CleanupRet => Op::CleanupRet {
                pad: at!(0),
                unwind: (count == 2).then(|| block!(1)),
            },
            Opcode::FNeg => Op::FNeg { value: at!(0) },
            Opcode::Freeze => Op::Freeze { value: at!(0) },
            Opcode::ICmp => Op::ICmp {
                predicate: header.predicate(),
                lhs: at!(0),
                rhs: at!(1),
            },
            Opcode::FCmp => Op::FCmp {
                predicate: header.predicate(),
                lhs: at!(0),
                rhs: at!(1),
            },
            Opcode::Phi => Op::Phi { ty: ty() },
            Opcode::Select => Op::Select {
                condition: at!(0),
                if_true: at!(1),
                if_false: at!(2),
            },
            Opcode::VaArg => Op::VaArg {
                list: at!(0),
                ty: ty(),
            },
            Opcode::Fence => Op::Fence {
                ordering: ordering(header.ordering()),
            },
            Opcode::CmpXchg => {
                let success = ordering(header.ordering());
                let failure = ordering(header.failure_ordering());
                Op::CmpXchg {
                    pointer: at!(0),
                    expected: at!(1),
                    new: at!(2),
                    success,
                    failure,
                }
            }
            Opcode::AtomicRmw => {
                let operation = header.rmw_operation();
                let ordering = ordering(header.ordering());
                Op::AtomicRmw {
                    operation,
                    pointer: at!(0),
                    value: at!(1),
                    ordering,
                }
            }
            Opcode::ExtractElement => Op::ExtractElement {
                vector: at!(0),
                index: at!(1),
            },
            Opcode::InsertElement => Op::InsertElement {
                vector: at!(0),
                element: at!(1),
                index: at!(2),
            },
            Opcode::ShuffleVector => Op::ShuffleVector {
                first: at!(0),
                second: at!(1),
                mask: at!(2),
            },
            Opcode::ExtractValue => Op::ExtractValue { aggregate: at!(0) },
            Opcode::InsertValue => Op::InsertValue {
                aggregate: at!(0),
                value: at!(1),
            },
            opcode if opcode.is_cast() => Op::Cast {
                opcode,
                value: at!(0),
                to: ty(),
            },
            opcode => Op::binary(opcode, at!(0), at!(1)),
        }
    }
}
