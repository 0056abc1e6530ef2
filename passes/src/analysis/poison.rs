//! Two facts about values that promotion needs: never poison, and never null.
//!
//! `mem2reg` is to keep and drop the same phis and assumptions as LLVM's, so these look as far as
//! LLVM does, and no further. "No" always means "not known".

use irpipe_ir::analysis::DominatorTree;
use irpipe_ir::semantics::{
    always_continues, can_create_poison, intrinsic_kind, is_never_null, null_is_invalid,
    propagates_poison,
};
use irpipe_ir::{
    AttributeKind, Attributes, Block, Constant, Function, GlobalKind, Inst, IntrinsicKind, Op,
    Opcode, Place, Predicate, Value,
};

/// How many instructions deep the operands are followed.
const DEPTH_LIMIT: u32 = 6;
/// How many instructions past a definition are searched for one that poison would make undefined.
const SCAN_LIMIT: usize = 31;
/// How many uses of a pointer are searched for one that null would make undefined.
const USE_LIMIT: usize = 20;
/// How many dominators are searched for a branch on the value. LLVM has no limit, and is quadratic
/// for it.
const DOMINATOR_LIMIT: usize = 256;

/// The attributes that make poison undefined behaviour.
const DEFINED: [AttributeKind; 3] = [
    AttributeKind::NoUndef,
    AttributeKind::Dereferenceable,
    AttributeKind::DereferenceableOrNull,
];

/// Answers whether a value of one function can be poison or null. "No" always means "not known".
#[derive(Clone, Copy)]
pub struct ValueFacts<'a> {
    f: &'a Function<'a>,
    tree: &'a DominatorTree,
}

impl<'a> ValueFacts<'a> {
    /// For a function and its current dominator tree.
    pub fn new(f: &'a Function<'a>, tree: &'a DominatorTree) -> Self {
        Self { f, tree }
    }

    /// Whether the value is never poison, or with a `block`, never once that is reached. It may be
    /// `undef`.
    pub fn is_never_poison(self, value: Value, block: Option<Block>) -> bool {
        self.never_poison(value, block, 0)
    }

    fn never_poison(self, value: Value, block: Option<Block>, depth: u32) -> bool {
        let f = self.f;
        if depth >= DEPTH_LIMIT {
            return false;
        }
        if let Some(constant) = f.constant(value) {
            return match constant {
                Constant::Poison => false,
                Constant::Global(global) => {
                    matches!(
                        f.global(global).kind(),
                        GlobalKind::Variable | GlobalKind::Function
                    )
                }
                Constant::Expression(expression) => {
                    let is_zero = |&index: &Value| f.as_int(index) == Some(0);
                    let is_same_address = expression.source_type().is_some()
                        && expression.operands()[1..].iter().all(is_zero);
                    let is_total = matches!(
                        expression.opcode(),
                        Opcode::GetElementPtr
                            | Opcode::PtrToInt
                            | Opcode::IntToPtr
                            | Opcode::BitCast
                            | Opcode::Trunc
                            | Opcode::Add
                            | Opcode::Sub
                            | Opcode::Xor
                    );
                    (is_same_address || is_total && expression.flags().is_empty())
                        && expression
                            .operands()
                            .iter()
                            .all(|&operand| self.never_poison(operand, block, depth + 1))
                }
                _ => f
                    .constant_operands(value)
                    .all(|element| self.never_poison(element, block, depth + 1)),
            };
        }
        let is_defined = match value.as_inst() {
            Some(inst) => self.is_defined_by_construction(inst, block, depth),
            None => self
                .argument_attributes(value)
                .is_some_and(|set| DEFINED.iter().any(|&kind| set.has(kind))),
        };
        is_defined
            || self.poison_would_be_undefined(value)
            || block.is_some_and(|block| self.was_branched_on(value, block))
    }

    fn argument_attributes(&self, value: Value) -> Option<&Attributes> {
        value
            .as_argument()
            .map(|at| self.f.info().attributes(Place::Parameter(at)))
    }

    fn is_defined_by_construction(self, inst: Inst, block: Option<Block>, depth: u32) -> bool {
        let f = self.f;
        let all_defined = |skip| {
            f.operands(inst)
                .skip(skip)
                .all(|operand| self.never_poison(operand, block, depth + 1))
        };
        match f.op(inst) {
            Op::Alloca { .. } | Op::Freeze { .. } => true,
            Op::GetElementPtr { .. } if self.is_address_of_object(inst.into()) => true,
            Op::Load { .. } => ["noundef", "dereferenceable", "dereferenceable_or_null"]
                .iter()
                .any(|name| f.attachment(inst, name).is_some()),
            _ if DEFINED
                .iter()
                .any(|&kind| f.call_has(inst, Place::Result, kind)) =>
            {
                true
            }
            _ if can_create_poison(f, inst) => false,
            Op::Phi { .. } => f.incoming(inst).all(|(value, from)| {
                value == inst
                    || !self.tree.is_reachable(from)
                    || self.never_poison(value, Some(from), depth + 1)
            }),
            _ => all_defined(usize::from(f.opcode(inst).is_call())),
        }
    }

    /// An alloca or global, perhaps behind `getelementptr`s that add nothing.
    fn is_address_of_object(self, value: Value) -> bool {
        let f = self.f;
        let base = |value: &Value| match f.op(value.as_inst()?) {
            Op::GetElementPtr { base, .. }
                if f.gep_indices(value.as_inst()?)
                    .all(|index| f.as_int(index) == Some(0)) =>
            {
                Some(base)
            }
            _ => None,
        };
        let mut chain = std::iter::successors(Some(value), base).take(DEPTH_LIMIT as usize);
        chain.any(|value| {
            value.as_global().is_some()
                || value
                    .as_inst()
                    .is_some_and(|inst| f.opcode(inst) == Opcode::Alloca)
        })
    }

    fn must_be_defined(self, inst: Inst, position: usize) -> bool {
        use Opcode::*;
        let f = self.f;
        match f.opcode(inst) {
            Load | CmpXchg | AtomicRmw | Br | Switch => position == 0,
            Store | UDiv | SDiv | URem | SRem => position == 1,
            Ret => f
                .info()
                .attributes(Place::Result)
                .has(AttributeKind::NoUndef),
            Call | Invoke => {
                position == 0
                    || DEFINED
                        .iter()
                        .any(|&kind| f.call_has(inst, Place::Parameter(position - 1), kind))
            }
            _ => false,
        }
    }

    /// Whether code that always runs just after the definition has undefined behaviour if the value
    /// is poison.
    fn poison_would_be_undefined(self, value: Value) -> bool {
        let f = self.f;
        let start = value.as_inst().map_or(f.entry(), |inst| f.block_of(inst));
        let mut next = value
            .as_inst()
            .map_or(f.first_non_phi(start), |inst| f.next(inst));
        let mut poisoned = vec![value];
        let mut visited = vec![start];
        for _ in 0..SCAN_LIMIT {
            let Some(inst) = next else { break };
            let is_poisoned = |position: &usize| poisoned.contains(&f.operand(inst, *position));
            let mut positions = (0..f.operands(inst).len()).filter(is_poisoned);
            if positions
                .clone()
                .any(|position| self.must_be_defined(inst, position))
            {
                return true;
            }
            if !always_continues(f, inst) {
                break;
            }
            let is_select_of_poison =
                f.opcode(inst) == Opcode::Select && [1, 2].iter().all(is_poisoned);
            if is_select_of_poison || positions.any(|position| propagates_poison(f, inst, position))
            {
                poisoned.push(inst.into());
            }
            next = match f.op(inst) {
                Op::Br { target, .. } if !visited.contains(&target) => {
                    visited.push(target);
                    f.first_non_phi(target)
                }
                _ => f.next(inst),
            };
        }
        false
    }

    /// Whether every path to `block` has branched on the value, which poison does not survive.
    fn was_branched_on(self, value: Value, block: Block) -> bool {
        let f = self.f;
        let above = |block: &Block| self.tree.immediate_dominator(*block);
        std::iter::successors(above(&block), above)
            .take(DOMINATOR_LIMIT)
            .filter_map(|block| f.terminator(block))
            .any(|branch| {
                let (Op::CondBr { condition, .. }
                | Op::Switch {
                    value: condition, ..
                }) = f.op(branch)
                else {
                    return false;
                };
                let is_fed = |inst| {
                    f.operands(inst)
                        .enumerate()
                        .any(|(at, operand)| operand == value && propagates_poison(f, inst, at))
                };
                condition == value || condition.as_inst().is_some_and(is_fed)
            })
    }

    /// Whether the pointer is not null, or else poison, when `at` runs.
    pub fn is_never_null(self, pointer: Value, at: Inst) -> bool {
        is_never_null(self.f, pointer) || self.was_used_as_non_null(pointer, at)
    }

    /// Whether what has run before `at` would have had undefined behaviour, or gone another way, if
    /// the pointer were null.
    fn was_used_as_non_null(self, pointer: Value, at: Inst) -> bool {
        let f = self.f;
        let null_is_invalid = null_is_invalid(f, f.type_of(pointer));
        let is_promised = |has: &dyn Fn(AttributeKind) -> bool| {
            has(AttributeKind::NonNull) || null_is_invalid && has(AttributeKind::Dereferenceable)
        };
        !pointer.is_constant()
            && f.uses(pointer).take(USE_LIMIT).any(|found| {
                let user = found.user();
                let position = found.position();
                let has =
                    |kind| position > 0 && f.call_has(user, Place::Parameter(position - 1), kind);
                match f.op(user) {
                    // A volatile access may be to a device at address zero.
                    Op::Load { .. } | Op::Store { .. } => {
                        null_is_invalid
                            && !f.flags(user).contains(irpipe_ir::Flags::VOLATILE)
                            && self.must_be_defined(user, position)
                            && self.has_run(user, at)
                    }
                    Op::ICmp { predicate, rhs, .. } if f.constant(rhs) == Some(Constant::Zero) => {
                        self.rules_out_null(user, predicate, at)
                    }
                    _ => {
                        is_promised(&has)
                            && self.must_be_defined(user, position)
                            && self.has_run(user, at)
                    }
                }
            })
    }

    fn has_run(self, earlier: Inst, at: Inst) -> bool {
        self.tree.is_available_before(self.f, earlier, at)
    }

    /// Whether a comparison with null is assumed, or branched on, so that the pointer cannot be
    /// null at `at`.
    fn rules_out_null(self, comparison: Inst, predicate: Predicate, at: Inst) -> bool {
        let f = self.f;
        f.uses(comparison)
            .take(USE_LIMIT)
            .any(|found| match (f.op(found.user()), predicate) {
                (
                    Op::CondBr {
                        if_true: target, ..
                    },
                    Predicate::Ne,
                )
                | (
                    Op::CondBr {
                        if_false: target, ..
                    },
                    Predicate::Eq,
                ) => self
                    .tree
                    .edge_dominates(f.block_of(found.user()), target, f.block_of(at)),
                (Op::Call { .. }, Predicate::Ne)
                    if intrinsic_kind(f, found.user()) == Some(IntrinsicKind::Assume) =>
                {
                    let onward = std::iter::successors(Some(at), |&inst| {
                        if always_continues(f, inst) {
                            f.next(inst)
                        } else {
                            None
                        }
                    });
                    self.has_run(found.user(), at)
                        || onward
                            .take(SCAN_LIMIT / 2 + 1)
                            .any(|inst| inst == found.user())
                }
                _ => false,
            })
    }
}
