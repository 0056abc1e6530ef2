//! About how much code the inlining of a call would add.
//!
//! The callee is walked as it would be after inlining. An instruction whose operands are constants
//! there costs nothing, nor does a block that those constants rule out, nor an access to a caller's
//! stack slot that `sroa` will remove. The units are LLVM's, so that programs tuned for it get the
//! inlining that they expect.

use irpipe_ir::{
    AttributeKind, Block, Function, Inst, IntrinsicKind, Map, Op, Opcode, Place, Predicate, Set,
    Value,
};
use smallvec::SmallVec;

use super::Refusal;
use super::price::{self, INSTRUCTION};
use super::threshold::Threshold;
use crate::utilities::{
    base_and_offset, fixed_size, has_side_effects, intrinsic_kind, is_plain_access, may_write,
    target_for,
};

/// How far back from an assumption its operands are followed.
const ASSUMPTION_DEPTH: u32 = 3;

/// Walks the callee until it is known whether the cost stays below the threshold.
pub(super) fn check(
    caller: &Function,
    call: Inst,
    callee: &Function,
    threshold: Threshold,
) -> Result<(), Refusal> {
    let mut estimate = Estimate::new(caller, call, callee);
    let mut limit = threshold.straight;
    let mut next = 0;
    while let Some(&block) = estimate.blocks.get_index(next) {
        next += 1;
        for inst in callee.instructions_in(block) {
            estimate.add(inst)?;
            if estimate.stack_bytes > threshold.stack_bytes {
                return Err("its stack slots are too large for a recursive caller".into());
            }
            let may_earn_bonus = estimate.vector_instructions > 0;
            estimate.check(limit, threshold.vector_bonus * i64::from(may_earn_bonus))?;
        }
        if estimate.leave(block) > 1 {
            limit = threshold.with_branches;
        }
    }
    estimate.check(limit, estimate.earned(threshold.vector_bonus))
}

struct Estimate<'a> {
    f: &'a Function<'a>,
    cost: i64,
    instructions: usize,
    vector_instructions: usize,
    /// What the slots and the copies of arguments add to the caller's frame.
    stack_bytes: u64,
    /// The blocks that this call can reach, as far as they have been found.
    blocks: Set<Block>,
    /// For each block whose branch a constant decides, where it goes.
    chosen_targets: Map<Block, Block>,
    /// The values of the callee that are constants in this call.
    constants: Map<Value, Value>,
    /// The parameters that this call does not give null.
    non_null: SmallVec<[Value; 4]>,
    /// The pointers of the callee that lead to a fixed place in a stack slot, with that slot.
    slots: Map<Value, Value>,
    /// For each slot that `sroa` can still remove, what its accesses would otherwise have cost.
    savings: Map<Value, i64>,
    /// The pointers that have been loaded from, while nothing has been written.
    loaded: Option<Set<Value>>,
    /// What the repeated loads among those would have cost.
    saved_on_loads: i64,
    has_returned: bool,
    /// Whether the module has any. Most have none, and looking for them would be a third of this
    /// walk.
    has_assumptions: bool,
}

impl<'a> Estimate<'a> {
    fn new(caller: &Function, call: Inst, callee: &'a Function<'a>) -> Self {
        let mut estimate = Self {
            f: callee,
            cost: -price::of_call_site(caller, call),
            instructions: 0,
            vector_instructions: 0,
            stack_bytes: price::copied_sizes(caller, call).fold(0, u64::saturating_add),
            blocks: Set::from_iter([callee.entry()]),
            chosen_targets: Map::default(),
            constants: Map::default(),
            non_null: SmallVec::new(),
            slots: Map::default(),
            savings: Map::default(),
            loaded: Some(Set::default()),
            saved_on_loads: 0,
            has_returned: false,
            has_assumptions: callee.find_global("llvm.assume").is_some(),
        };
        for (position, argument) in caller
            .call_arguments(call)
            .take(callee.arguments().len())
            .enumerate()
        {
            let parameter = callee.argument(position);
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
                } else if caller.call_has(call, Place::Parameter(position), AttributeKind::NonNull)
                {
                    estimate.non_null.push(parameter);
                }
            }
        }
        estimate
    }

    fn check(&self, limit: i64, bonus: i64) -> Result<(), Refusal> {
        let threshold = limit.saturating_add(bonus);
        // What adds no code at all is always worth it.
        if self.cost >= threshold.max(1) {
            return Err(Refusal::TooLarge { threshold });
        }
        Ok(())
    }

    /// Half of the bonus once a tenth of the code works on vectors, and all of it from a half on.
    fn earned(&self, vector_bonus: i64) -> i64 {
        if self.vector_instructions > self.instructions / 2 {
            vector_bonus
        } else if self.vector_instructions > self.instructions / 10 {
            vector_bonus / 2
        } else {
            0
        }
    }

    fn constant(&self, value: Value) -> Option<Value> {
        if value.is_constant() {
            Some(value)
        } else {
            self.constants.get(&value).copied()
        }
    }

    /// Notes the blocks that this call can go on to from a block, and returns how many edges lead
    /// to them.
    fn leave(&mut self, block: Block) -> usize {
        let f = self.f;
        let terminator = f.terminator(block).expect("a block has a terminator");
        let chooser = f
            .operands(terminator)
            .next()
            .and_then(|value| self.constant(value));
        if let Some(only) = chooser.and_then(|constant| target_for(f, terminator, constant)) {
            self.chosen_targets.insert(block, only);
            self.blocks.insert(only);
            return 1;
        }
        self.blocks.extend(f.successors(block));
        f.successors(block).count()
    }

    fn add(&mut self, inst: Inst) -> Result<(), Refusal> {
        let f = self.f;
        self.instructions += 1;
        let ty = f.type_of(inst);
        if f.scalar_type(ty) != ty || f.opcode(inst) == Opcode::ExtractElement {
            self.vector_instructions += 1;
        }
        if f.opcode(inst) == Opcode::Alloca {
            match fixed_size(f, inst) {
                Some(size) if f.block_of(inst) == f.entry() => {
                    self.stack_bytes = self.stack_bytes.saturating_add(size);
                }
                _ => return Err("it allocates stack as it runs".into()),
            }
        }
        if let Some(constant) = self.fold(inst) {
            self.constants.insert(inst.into(), constant);
            return Ok(());
        }
        let op = f.op(inst);
        if self.is_absorbed(inst, op)
            || self.has_assumptions && only_feeds_assumption(f, inst, ASSUMPTION_DEPTH)
        {
            return Ok(());
        }
        if !self.savings.is_empty() && !leaves_slots_removable(f, inst) {
            self.keep_slots_of(inst);
        }
        if self.loaded.is_some()
            && may_write(f, inst)
            && intrinsic_kind(f, inst).is_none_or(|it| !it.leaves_no_code())
        {
            self.loaded = None;
            self.cost += self.saved_on_loads;
        }
        self.cost += price::of(f, inst, op, |value| self.constant(value).is_some());
        Ok(())
    }

    /// The slots whose addresses an instruction uses stay in memory, with all their accesses.
    fn keep_slots_of(&mut self, inst: Inst) {
        for operand in self.f.operands(inst) {
            let slot = self.slots.get(&operand);
            self.cost += slot
                .and_then(|slot| self.savings.swap_remove(slot))
                .unwrap_or(0);
        }
    }

    fn fold(&self, inst: Inst) -> Option<Value> {
        let f = self.f;
        match f.opcode(inst) {
            Opcode::Phi => self.fold_phi(inst),
            Opcode::Select | Opcode::ICmp => self.fold_choice(inst),
            _ => self.fold_constants(inst),
        }
    }

    /// A `select` or an `icmp`, which can be decided though not all of its operands are constants.
    fn fold_choice(&self, inst: Inst) -> Option<Value> {
        let f = self.f;
        match f.op(inst) {
            Op::Select {
                condition,
                if_true,
                if_false,
                ..
            } => {
                let truth = f.as_bool(self.constant(condition)?)?;
                self.constant(if truth { if_true } else { if_false })
            }
            Op::ICmp {
                predicate,
                lhs,
                rhs,
                ..
            } if (self.slots.contains_key(&lhs) || self.non_null.contains(&lhs))
                && rhs == f.zero(f.type_of(rhs)) =>
            {
                Some(f.bool(predicate == Predicate::Ne))
            }
            _ => self.fold_constants(inst),
        }
    }

    fn fold_constants(&self, inst: Inst) -> Option<Value> {
        let mut constants = SmallVec::<[Value; 4]>::new();
        for operand in self.f.operands(inst) {
            constants.push(self.constant(operand)?);
        }
        self.f.fold(inst, &constants)
    }

    /// The constant that a phi gets on every edge that has not been ruled out.
    fn fold_phi(&self, phi: Inst) -> Option<Value> {
        let f = self.f;
        let is_not_taken = |from, to| {
            self.chosen_targets
                .get(&from)
                .is_some_and(|&chosen| chosen != to)
        };
        let is_ruled_out = |source| {
            is_not_taken(source, f.block_of(phi))
                || source != f.entry()
                    && f.predecessors(source)
                        .all(|earlier| is_not_taken(earlier, source))
        };
        let possible = f.incoming(phi).filter(|&(_, source)| !is_ruled_out(source));
        let mut constants = possible.map(|(value, _)| self.constant(value));
        let first = constants.next()??;
        constants.all(|other| other == Some(first)).then_some(first)
    }

    /// Whether an instruction will go once it stands in the caller.
    fn is_absorbed(&mut self, inst: Inst, op: Op) -> bool {
        let f = self.f;
        let is_constant = |value| self.constant(value).is_some();
        match op {
            Op::GetElementPtr { base, .. } if f.gep_indices(inst).all(is_constant) => {
                if let Some(&slot) = self.slots.get(&base) {
                    self.slots.insert(inst.into(), slot);
                }
                true
            }
            Op::Load { pointer, .. } if is_plain_access(f, inst) => {
                self.is_in_removable_slot(pointer) || self.is_repeated(pointer)
            }
            Op::Store { pointer, .. } if is_plain_access(f, inst) => {
                self.is_in_removable_slot(pointer)
            }
            Op::Select { condition, .. } => is_constant(condition),
            // One `ret` becomes the fall into the rest of the caller.
            Op::Ret { .. } => !std::mem::replace(&mut self.has_returned, true),
            _ => false,
        }
    }

    fn is_in_removable_slot(&mut self, pointer: Value) -> bool {
        let saving = self
            .slots
            .get(&pointer)
            .and_then(|slot| self.savings.get_mut(slot));
        saving.map(|saving| *saving += INSTRUCTION).is_some()
    }

    fn is_repeated(&mut self, pointer: Value) -> bool {
        let is_repeated = self
            .loaded
            .as_mut()
            .is_some_and(|loaded| !loaded.insert(pointer));
        if is_repeated {
            self.saved_on_loads += INSTRUCTION;
        }
        is_repeated
    }
}

/// Whether `sroa` can still remove a slot whose address this instruction uses.
fn leaves_slots_removable(f: &Function, inst: Inst) -> bool {
    use IntrinsicKind::{Memcpy, Memmove, Memset};
    let is_understood =
        |kind: IntrinsicKind| matches!(kind, Memcpy | Memmove | Memset) || kind.leaves_no_code();
    f.opcode(inst) == Opcode::Phi || intrinsic_kind(f, inst).is_some_and(is_understood)
}

/// Whether a value is computed only for an `llvm.assume`, and so leaves no code.
fn only_feeds_assumption(f: &Function, inst: Inst, depth: u32) -> bool {
    if f.opcode(inst) == Opcode::Call {
        return intrinsic_kind(f, inst) == Some(IntrinsicKind::Assume);
    }
    let mut users = f.uses(inst).map(|found| found.user()).peekable();
    depth > 0
        && users.peek().is_some()
        && users.all(|user| only_feeds_assumption(f, user, depth - 1))
        && !has_side_effects(f, inst)
}
