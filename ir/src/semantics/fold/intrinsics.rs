//! Folds calls of the intrinsics that only compute.

use super::float::{self, FloatClasses, FloatOperation, NanRule};
use super::{Integer, integer};
use crate::{
    AttributeKind, Flags, FloatKind, Function, Inst, IntrinsicKind, Opcode, Place, Type, Value,
};

/// What combines two lanes in a `llvm.vector.reduce.*`.
#[derive(Clone, Copy)]
pub enum Combiner {
    Instruction(Opcode),
    Intrinsic(IntrinsicKind),
}

impl Combiner {
    pub fn of_reduction(kind: IntrinsicKind) -> Option<Self> {
        use IntrinsicKind::*;
        Some(match kind {
            VectorReduceAdd => Self::Instruction(Opcode::Add),
            VectorReduceMul => Self::Instruction(Opcode::Mul),
            VectorReduceAnd => Self::Instruction(Opcode::And),
            VectorReduceOr => Self::Instruction(Opcode::Or),
            VectorReduceXor => Self::Instruction(Opcode::Xor),
            VectorReduceFadd => Self::Instruction(Opcode::FAdd),
            VectorReduceFmul => Self::Instruction(Opcode::FMul),
            VectorReduceSmin => Self::Intrinsic(Smin),
            VectorReduceSmax => Self::Intrinsic(Smax),
            VectorReduceUmin => Self::Intrinsic(Umin),
            VectorReduceUmax => Self::Intrinsic(Umax),
            VectorReduceFmin => Self::Intrinsic(Minnum),
            VectorReduceFmax => Self::Intrinsic(Maxnum),
            VectorReduceFminimum => Self::Intrinsic(Minimum),
            VectorReduceFmaximum => Self::Intrinsic(Maximum),
            _ => return None,
        })
    }
}

impl Function<'_> {
    /// `operands` starts with the callee.
    pub(super) fn fold_call(&self, call: Inst, operands: &[Value]) -> Option<Value> {
        let (callee, arguments) = operands.split_first()?;
        let kind = self.global(callee.as_global()?).intrinsic()?.kind();
        // Under `strictfp` the rounding mode is not known, and a bundle may mean anything.
        if self.call_has(call, Place::Function, AttributeKind::StrictFP)
            || self.bundles(call).next().is_some()
        {
            return None;
        }
        let flags = self.flags(call);
        let ty = self.type_of(call);
        if arguments.is_empty() {
            return None;
        }
        if let Some((opcode, _)) = integer::checked_operation(kind) {
            return self.with_overflow(kind, opcode, ty, arguments);
        }
        if let Some(combiner) = Combiner::of_reduction(kind) {
            return self.reduce(combiner, flags, ty, arguments);
        }
        self.map_lanes(ty, arguments, |ty, lane| {
            self.intrinsic_lane(kind, flags, ty, lane)
        })
    }

    /// The pair of the wrapped result and the flag.
    fn with_overflow(
        &self,
        kind: IntrinsicKind,
        opcode: Opcode,
        ty: Type,
        arguments: &[Value],
    ) -> Option<Value> {
        let flag_type = self.type_of(self.element(self.zero(ty), 1)?);
        let flag = self.map_lanes(flag_type, arguments, |ty, lane| {
            self.intrinsic_lane(kind, Flags::NONE, ty, lane)
        })?;
        let wrap = |ty, lane: &[Value]| self.arithmetic(opcode, Flags::NONE, ty, lane);
        let result = self.map_lanes(self.type_of(arguments[0]), arguments, wrap)?;
        self.join(ty, &[result, flag])
    }

    /// Combines the lanes from first to last, after the starting value if there is one.
    fn reduce(
        &self,
        combiner: Combiner,
        flags: Flags,
        ty: Type,
        arguments: &[Value],
    ) -> Option<Value> {
        let (&vector, start) = arguments.split_last()?;
        let mut lanes = start.iter().copied().chain(self.elements(vector)?);
        let first = lanes.next()?;
        lanes.try_fold(first, |total, lane| match combiner {
            Combiner::Instruction(opcode) => self.arithmetic(opcode, flags, ty, &[total, lane]),
            Combiner::Intrinsic(kind) => self.intrinsic_lane(kind, flags, ty, &[total, lane]),
        })
    }

    fn intrinsic_lane(
        &self,
        kind: IntrinsicKind,
        flags: Flags,
        ty: Type,
        arguments: &[Value],
    ) -> Option<Value> {
        if !arguments.iter().any(|&argument| self.is_poison(argument)) {
            return self.intrinsic_on_numbers(kind, flags, ty, arguments);
        }
        // LLVM's own folder gives numbers for some intrinsics on floats that are given poison, so
        // those are left alone.
        if self.type_of(arguments[0]).is_float() {
            return None;
        }
        // Those on integers all pass poison on. Trying it on zeros tells whether this is one of
        // them.
        let zeros: Vec<_> = arguments
            .iter()
            .map(|&argument| self.zero(self.type_of(argument)))
            .collect();
        self.intrinsic_on_numbers(kind, flags, ty, &zeros)
            .map(|_| self.poison(ty))
    }

    fn intrinsic_on_numbers(
        &self,
        kind: IntrinsicKind,
        flags: Flags,
        ty: Type,
        arguments: &[Value],
    ) -> Option<Value> {
        let numbers = self.numbers(arguments)?;
        let operand_type = self.type_of(arguments[0]);
        let Some(format) = operand_type.float_kind() else {
            let bits = ty.int_bits()?;
            let result = integer::intrinsic(kind, operand_type.int_bits()?, &numbers);
            return self.scalar_constant(ty, result.map(|result| result.wrap(bits)));
        };
        let value = numbers[0].low();
        match kind {
            IntrinsicKind::IsFpclass => {
                let wanted = FloatClasses(numbers.get(1)?.low() as u32);
                Some(self.bool(FloatClasses::of(format, value).intersects(wanted)))
            }
            IntrinsicKind::FptosiSat | IntrinsicKind::FptouiSat => {
                let is_signed = kind == IntrinsicKind::FptosiSat;
                self.scalar_constant(
                    ty,
                    float::to_integer(format, value, ty.int_bits()?, is_signed, true),
                )
            }
            _ => {
                let operation =
                    choose_operation(FloatOperation::of_intrinsic(kind)?, format, &numbers)?;
                self.float_operation(operation, flags, ty, arguments)
            }
        }
    }
}

/// The operation to fold with, unless the target decides the result for these operands.
fn choose_operation(
    operation: FloatOperation,
    format: FloatKind,
    operands: &[Integer],
) -> Option<FloatOperation> {
    let has = |classes| {
        operands
            .iter()
            .any(|operand| FloatClasses::of(format, operand.low()).intersects(classes))
    };
    match operation {
        // Either rounding is allowed, and LLVM's folder takes this one.
        FloatOperation::MulAdd => Some(FloatOperation::FusedMulAdd),
        // Formats wider than `double` have several encodings of one number.
        FloatOperation::Canonicalize
            if has(FloatClasses::NAN) || format.bits() > FloatKind::Double.bits() =>
        {
            None
        }
        FloatOperation::Min(rule) | FloatOperation::Max(rule)
            if rule != NanRule::Propagate && has(FloatClasses::SIGNALLING_NAN) =>
        {
            None
        }
        _ => Some(operation),
    }
}
