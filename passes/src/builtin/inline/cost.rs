//! Whether a call is worth inlining: about how much code it would add, against a threshold.
//!
//! The callee is walked as it would be after inlining. An instruction whose operands are constants there costs nothing,
//! nor does a block that those constants rule out, nor an access to a caller's stack slot that `sroa` will remove. The
//! units and the thresholds are LLVM's, so that programs tuned for it get the inlining that they expect.

use irpipe_ir::{
    AttributeKind, Block, Function, Inst, IntrinsicKind, Map, Op, Opcode, Place, Set, Value,
};

use crate::utilities::{base_and_offset, fixed_size, intrinsic_kind, is_plain_access, may_write};

pub(super) const DEFAULT_THRESHOLD: i64 = 225;
const HINTED_THRESHOLD: i64 = 325;
const COLD_THRESHOLD: i64 = 45;
const SMALL_CODE_THRESHOLD: i64 = 50;
const SMALLEST_CODE_THRESHOLD: i64 = 5;

const INSTRUCTION: i64 = 5;
/// What a call costs beyond its instruction and its arguments.
const CALL: i64 = 25;
/// Inlining the only call of a local function adds no code, since the function then goes.
const LAST_CALL_BONUS: i64 = 15_000;

/// Gives the reason if the call costs too much.
pub(super) fn check(
    caller: &Function,
    call: Inst,
    callee: &Function,
    threshold: i64,
    is_last_call: bool,
) -> Result<(), &'static str> {
    let threshold = adjusted(threshold, caller, call, callee);
    let saved = CALL
        + INSTRUCTION * (1 + caller.call_arguments(call).len() as i64)
        + if is_last_call { LAST_CALL_BONUS } else { 0 };
    let mut estimate = Estimate::new(caller, call, callee);
    // Code without branches is favoured by half.
    let mut budget = saved + threshold + threshold / 2;

    let mut blocks = Set::from_iter([callee.entry()]);
    let mut next = 0;
    while let Some(&block) = blocks.get_index(next) {
        next += 1;
        for inst in callee.instructions_in(block) {
            estimate.add(inst)?;
            if estimate.cost >= budget.max(saved + 1) {
                return Err("it is too large");
            }
        }
        match estimate.chosen_successor(block) {
            Some(only) => _ = blocks.insert(only),
            None if callee.successors(block).nth(1).is_some() => {
                budget = saved + threshold;
                blocks.extend(callee.successors(block));
            }
            None => blocks.extend(callee.successors(block)),
        }
    }
    Ok(())
}

fn adjusted(mut threshold: i64, caller: &Function, call: Inst, callee: &Function) -> i64 {
    let ours = caller.info().attributes(Place::Function);
    let theirs = callee.info().attributes(Place::Function);
    // A path that ends in `unreachable` reports an error, and runs at most once.
    let onward = caller.result_target(call).unwrap_or(caller.block_of(call));
    if caller
        .terminator(onward)
        .is_some_and(|last| caller.opcode(last) == Opcode::Unreachable)
    {
        return 0;
    }
    if ours.has(AttributeKind::MinSize) {
        return threshold.min(SMALLEST_CODE_THRESHOLD);
    }
    if ours.has(AttributeKind::OptimizeForSize) {
        threshold = threshold.min(SMALL_CODE_THRESHOLD);
    }
    if theirs.has(AttributeKind::InlineHint) {
        threshold = threshold.max(HINTED_THRESHOLD);
    }
    let handles_exception = caller
        .first_non_phi(caller.block_of(call))
        .is_some_and(|first| caller.opcode(first).is_pad());
    if theirs.has(AttributeKind::Cold) || handles_exception {
        threshold.min(COLD_THRESHOLD)
    } else {
        threshold
    }
}

struct Estimate<'a> {
    f: &'a Function<'a>,
    cost: i64,
    /// The values of the callee that are constants in this call.
    constants: Map<Value, Value>,
    /// The pointers of the callee that lead to a fixed place in a stack slot, with that slot.
    slots: Map<Value, Value>,
    /// For each slot that `sroa` can still remove, what its accesses would otherwise have cost.
    savings: Map<Value, i64>,
    /// The pointers that have been loaded from, while nothing has been written.
    loaded: Option<Set<Value>>,
    has_returned: bool,
}

impl<'a> Estimate<'a> {
    fn new(caller: &Function, call: Inst, callee: &'a Function<'a>) -> Self {
        let mut estimate = Self {
            f: callee,
            cost: 0,
            constants: Map::default(),
            slots: Map::default(),
            savings: Map::default(),
            loaded: Some(Set::default()),
            has_returned: false,
        };
        for (parameter, argument) in callee.arguments().zip(caller.call_arguments(call)) {
            if argument.is_constant() {
                estimate.constants.insert(parameter, argument);
            } else if caller.type_of(argument).is_pointer() {
                let (base, _) = base_and_offset(caller, argument);
                if base
                    .as_inst()
                    .is_some_and(|base| caller.opcode(base) == Opcode::Alloca)
                {
                    estimate.slots.insert(parameter, base);
                    estimate.savings.insert(base, 0);
                }
            }
        }
        estimate
    }

    fn constant(&self, value: Value) -> Option<Value> {
        if value.is_constant() {
            Some(value)
        } else {
            self.constants.get(&value).copied()
        }
    }

    /// The one successor of a block that this call can reach, where a constant decides that.
    fn chosen_successor(&self, block: Block) -> Option<Block> {
        let terminator = self.f.terminator(block)?;
        match self.f.op(terminator) {
            Op::CondBr {
                condition,
                if_true,
                if_false,
                ..
            } => Some(if self.f.as_bool(self.constant(condition)?)? {
                if_true
            } else {
                if_false
            }),
            Op::Switch { value, default, .. } => {
                let value = self
                    .constant(value)
                    .filter(|&value| self.f.as_int(value).is_some())?;
                Some(
                    self.f
                        .cases(terminator)
                        .find(|&(case, _)| case == value)
                        .map_or(default, |(_, target)| target),
                )
            }
            _ => None,
        }
    }

    fn add(&mut self, inst: Inst) -> Result<(), &'static str> {
        let f = self.f;
        if f.opcode(inst) == Opcode::Alloca
            && (fixed_size(f, inst).is_none() || f.block_of(inst) != f.entry())
        {
            return Err("it allocates stack as it runs");
        }
        if let Some(constant) = self.fold(inst) {
            self.constants.insert(inst.into(), constant);
        } else if !self.stays_within_slot(inst) {
            // Any other use of a slot's address keeps it in memory, with all its accesses.
            for operand in f.operands(inst) {
                self.cost += self
                    .slots
                    .get(&operand)
                    .and_then(|slot| self.savings.swap_remove(slot))
                    .unwrap_or(0);
            }
            self.cost += self.cost_of(inst);
        }
        Ok(())
    }

    fn fold(&self, inst: Inst) -> Option<Value> {
        let f = self.f;
        if let Op::ICmp {
            predicate,
            lhs,
            rhs,
            ..
        } = f.op(inst)
            && self.slots.contains_key(&lhs)
            && rhs == f.zero(f.type_of(rhs))
        {
            return Some(f.bool(predicate == irpipe_ir::Predicate::Ne));
        }
        let operands: smallvec::SmallVec<[Value; 4]> = f
            .operands(inst)
            .map(|operand| self.constant(operand))
            .collect::<Option<_>>()?;
        f.fold(inst, &operands)
    }

    /// Whether an instruction is an access or an address that will go when `sroa` removes a slot.
    fn stays_within_slot(&mut self, inst: Inst) -> bool {
        let f = self.f;
        match f.op(inst) {
            Op::GetElementPtr { base, .. } if self.has_constant_indices(inst) => {
                self.slots.extend(
                    self.slots
                        .get(&base)
                        .copied()
                        .map(|slot| (inst.into(), slot)),
                );
                true
            }
            Op::Load { pointer, .. } | Op::Store { pointer, .. } if is_plain_access(f, inst) => {
                let saving = self
                    .slots
                    .get(&pointer)
                    .and_then(|slot| self.savings.get_mut(slot));
                saving.map(|saving| *saving += INSTRUCTION).is_some()
            }
            Op::Phi { .. } => true,
            _ => is_free_intrinsic(f, inst),
        }
    }

    fn has_constant_indices(&self, gep: Inst) -> bool {
        self.f
            .gep_indices(gep)
            .all(|index| self.constant(index).is_some())
    }

    fn cost_of(&mut self, inst: Inst) -> i64 {
        let f = self.f;
        if may_write(f, inst) {
            self.loaded = None;
        }
        let is_free = match f.op(inst) {
            Op::Call { .. } | Op::Invoke { .. } if intrinsic_kind(f, inst).is_none() => {
                return CALL + INSTRUCTION * (1 + f.call_arguments(inst).len() as i64);
            }
            Op::CondBr { .. } | Op::Switch { .. }
                if self.chosen_successor(f.block_of(inst)).is_some() =>
            {
                true
            }
            // A few cases are comparisons and branches, and more are a table of jumps.
            Op::Switch { .. } => {
                let cases = f.cases(inst).len() as i64;
                return INSTRUCTION * (2 * cases).min(cases + 4);
            }
            Op::Ret { .. } => !std::mem::replace(&mut self.has_returned, true),
            Op::Load { pointer, .. } => self
                .loaded
                .as_mut()
                .is_some_and(|loaded| !loaded.insert(pointer)),
            Op::Cast {
                opcode, value, to, ..
            } => is_free_cast(f, opcode, value, to),
            // One variable index fits in the address of an access.
            Op::GetElementPtr { .. } => {
                f.gep_indices(inst)
                    .filter(|&index| self.constant(index).is_none())
                    .count()
                    == 1
                    && has_small_stride(f, inst)
            }
            Op::Br { .. }
            | Op::Unreachable
            | Op::Alloca { .. }
            | Op::ExtractValue { .. }
            | Op::Freeze { .. } => true,
            _ => false,
        };
        if is_free { 0 } else { INSTRUCTION }
    }
}

/// Whether a processor can scale an index of this `getelementptr` as part of an address.
fn has_small_stride(f: &Function, gep: Inst) -> bool {
    let Op::GetElementPtr {
        mut source_type, ..
    } = f.op(gep)
    else {
        return false;
    };
    for index in f.gep_indices(gep).skip(1) {
        let Some(inner) = f.element_type(source_type, f.as_unsigned(index).unwrap_or(0)) else {
            return false;
        };
        source_type = inner;
    }
    matches!(f.alloc_size(source_type), Some(1 | 2 | 4 | 8))
}

/// Most processors narrow a register for nothing, and widen as they load.
fn is_free_cast(f: &Function, opcode: Opcode, value: Value, to: irpipe_ir::Type) -> bool {
    use irpipe_ir::Type;
    let is_loaded = value
        .as_inst()
        .is_some_and(|inst| f.opcode(inst) == Opcode::Load);
    match opcode {
        Opcode::Trunc | Opcode::BitCast | Opcode::PtrToInt | Opcode::IntToPtr => true,
        Opcode::ZExt => is_loaded || f.type_of(value) == Type::I32 && to == Type::I64,
        Opcode::SExt => is_loaded,
        _ => false,
    }
}

/// Whether an instruction calls an intrinsic that leaves no code.
fn is_free_intrinsic(f: &Function, inst: Inst) -> bool {
    use IntrinsicKind::*;
    matches!(
        intrinsic_kind(f, inst),
        Some(
            LifetimeStart
                | LifetimeEnd
                | Assume
                | Expect
                | ExperimentalNoaliasScopeDecl
                | InvariantStart
                | InvariantEnd
        ) | Some(IsConstant | Objectsize | Sideeffect | Pseudoprobe | VarAnnotation)
    )
}
