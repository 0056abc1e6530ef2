//! What the branches and assumptions above a point say about a value.

use irpipe_ir::{Block, Function, Inst, IntrinsicKind, Map, Op, Opcode, Predicate, Value};

use irpipe_ir::semantics::intrinsic_kind;
use smallvec::{SmallVec, smallvec};

/// A query looks at each condition on its value, so only this many are kept for one value.
const CONDITION_LIMIT: usize = 32;

/// The comparisons with constants that a function branches on or assumes.
///
/// It stays true while instructions are replaced and erased, but not once an edge changes.
///
/// ```
/// use irpipe::{Module, Predicate, Type};
/// use irpipe::utilities::Conditions;
///
/// let module: Module = "
///     define i8 @f(i8 %x) {
///       %small = icmp ult i8 %x, 10
///       br i1 %small, label %yes, label %no
///     yes:
///       ret i8 0
///     no:
///       ret i8 %x
///     }".parse()?;
/// let f = module.functions().next().unwrap();
/// let conditions = Conditions::new(&f);
/// let last = f.instructions().last().unwrap();
/// let known = Vec::from_iter(conditions.before(&f, last, f.argument(0)));
/// assert_eq!(known, [(Predicate::Uge, f.int(Type::I8, 10))]);
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
pub struct Conditions {
    by_value: Map<Value, Vec<Condition>>,
}

struct Condition {
    predicate: Predicate,
    constant: Value,
    holds: Scope,
}

#[derive(Clone, Copy)]
enum Scope {
    PastEdge { from: Block, to: Block },
    PastAssumption(Inst),
}

impl Conditions {
    /// Collects the conditions of a function.
    pub fn new(f: &Function) -> Self {
        let mut conditions = Self {
            by_value: Map::default(),
        };
        let may_teach =
            |&inst: &Inst| matches!(f.opcode(inst), Opcode::Br | Opcode::Switch | Opcode::Call);
        for inst in f.instructions().filter(may_teach) {
            if let Op::CondBr {
                condition,
                if_true,
                if_false,
                ..
            } = f.op(inst)
            {
                let from = f.block_of(inst);
                conditions.add(f, condition, true, Scope::PastEdge { from, to: if_true });
                conditions.add(f, condition, false, Scope::PastEdge { from, to: if_false });
            } else if let Op::Switch { value, .. } = f.op(inst) {
                let from = f.block_of(inst);
                for (case, to) in f.cases(inst) {
                    conditions.note(value, Predicate::Eq, case, Scope::PastEdge { from, to });
                }
            } else if intrinsic_kind(f, inst) == Some(IntrinsicKind::Assume)
                && let Some(condition) = f.call_arguments(inst).next()
            {
                conditions.add(f, condition, true, Scope::PastAssumption(inst));
            }
        }
        conditions
    }

    /// Notes what follows from a condition being true or false.
    fn add(&mut self, f: &Function, condition: Value, truth: bool, holds: Scope) {
        if condition.is_constant() {
            return;
        }
        // A condition that only its branch uses will not be asked about.
        if f.uses(condition).nth(1).is_some() {
            self.note(condition, Predicate::Eq, f.bool(truth), holds);
        }
        if let Some(Op::ICmp {
            predicate,
            lhs,
            rhs,
            ..
        }) = condition.as_inst().map(|inst| f.op(inst))
            && rhs.is_constant()
        {
            let predicate = if truth {
                predicate
            } else {
                predicate.icmp_inverse()
            };
            self.note(lhs, predicate, rhs, holds);
        }
    }

    fn note(&mut self, value: Value, predicate: Predicate, constant: Value, holds: Scope) {
        if value.is_constant() {
            return;
        }
        let known = self.by_value.entry(value).or_default();
        if known.len() < CONDITION_LIMIT {
            known.push(Condition {
                predicate,
                constant,
                holds,
            });
        }
    }

    /// Each predicate and constant for which `icmp predicate value, constant` is true whenever
    /// `inst` is reached.
    pub fn before(
        &self,
        f: &Function,
        inst: Inst,
        value: Value,
    ) -> impl Iterator<Item = (Predicate, Value)> {
        let block = f.block_of(inst);
        let holds = move |condition: &&Condition| match condition.holds {
            Scope::PastEdge { from, to } => f.dominator_tree().edge_dominates(from, to, block),
            Scope::PastAssumption(assume) if f.is_erased(assume) => false,
            Scope::PastAssumption(assume) if f.block_of(assume) == block => {
                f.comes_before(assume, inst)
            }
            Scope::PastAssumption(assume) => {
                f.dominator_tree().dominates(f.block_of(assume), block)
            }
        };
        let all = self.by_value.get(&value).into_iter().flatten();
        all.filter(holds)
            .map(|condition| (condition.predicate, condition.constant))
    }

    /// The outcome of an `icmp`, if the same comparison or its inverse is known to hold there.
    pub fn outcome(&self, f: &Function, inst: Inst) -> Option<bool> {
        let Op::ICmp {
            predicate,
            lhs,
            rhs,
            ..
        } = f.op(inst)
        else {
            return None;
        };
        let inverse = predicate.icmp_inverse();
        self.before(f, inst, lhs)
            .find(|&(known, constant)| constant == rhs && (known == predicate || known == inverse))
            .map(|(known, _)| known == predicate)
    }
}

/// Each predicate and pair of values for which `icmp` is true throughout a block, by the branches
/// of its nearest dominators. A value that is computed in a cycle stands for what it was last.
///
/// ```
/// use irpipe::utilities::known_comparisons;
/// use irpipe::{Module, Predicate};
///
/// let module: Module = "
///     define void @f(i8 %i, i8 %n, i1 %stop) {
///       %past = icmp sge i8 %i, %n
///       %leave = or i1 %past, %stop
///       br i1 %leave, label %done, label %body
///     done:
///       ret void
///     body:
///       ret void
///     }".parse()?;
/// let f = module.functions().next().unwrap();
/// let known = known_comparisons(&f, f.blocks().last().unwrap());
/// assert_eq!(known, [(Predicate::Slt, f.argument(0), f.argument(1))]);
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
pub fn known_comparisons(f: &Function, block: Block) -> Vec<(Predicate, Value, Value)> {
    const DOMINATOR_LIMIT: usize = 16;

    let tree = f.dominator_tree();
    let above = |&block: &Block| tree.immediate_dominator(block);
    let mut facts = Vec::new();
    for from in std::iter::successors(above(&block), above).take(DOMINATOR_LIMIT) {
        if let Some(Op::CondBr {
            condition,
            if_true,
            if_false,
            ..
        }) = f.terminator(from).map(|it| f.op(it))
        {
            let edges = [(if_true, true), (if_false, false)].into_iter();
            let taken = edges.filter(|&(to, _)| tree.edge_dominates(from, to, block));
            facts.extend(taken.map(|(_, truth)| (condition, truth)));
        }
    }
    let mut comparisons = Vec::new();
    for next in 0..CONDITION_LIMIT {
        let Some(&(condition, truth)) = facts.get(next) else {
            break;
        };
        facts.extend(conjuncts(f, condition, truth).into_iter().flatten());
        if let Some(Op::ICmp {
            predicate,
            lhs,
            rhs,
            ..
        }) = condition.as_inst().map(|it| f.op(it))
        {
            let predicate = if truth {
                predicate
            } else {
                predicate.icmp_inverse()
            };
            comparisons.push((predicate, lhs, rhs));
        }
    }
    comparisons
}

/// The conditions, each with its truth, that all hold exactly if `condition` is `truth`.
pub(super) fn conjuncts(
    f: &Function,
    condition: Value,
    truth: bool,
) -> Option<SmallVec<[(Value, bool); 2]>> {
    let is = |value, truth| f.as_bool(value) == Some(truth);
    Some(match f.op(condition.as_inst()?) {
        Op::And { lhs, rhs, .. } if truth => smallvec![(lhs, true), (rhs, true)],
        Op::Or { lhs, rhs, .. } if !truth => smallvec![(lhs, false), (rhs, false)],
        Op::Xor { lhs, rhs, .. } if is(rhs, true) => smallvec![(lhs, !truth)],
        Op::Select {
            condition,
            if_true,
            if_false,
            ..
        } if is(if_false, !truth) => smallvec![(condition, true), (if_true, truth)],
        Op::Select {
            condition,
            if_true,
            if_false,
            ..
        } if is(if_true, !truth) => smallvec![(condition, false), (if_false, truth)],
        _ => return None,
    })
}
