//! `sccp`: sparse conditional constant propagation (Wegman and Zadeck, "Constant propagation with conditional branches",
//! 1991), with ranges of integers.
//!
//! It starts from the hope that no block runs and no value is known to vary, and gives that up only as far as it must.
//! So it finds constants that a pessimistic pass cannot, such as one that a loop would change only in a branch which is
//! taken only if it has changed.

mod range;

use irpipe_ir::{
    Block, Constant, Flags, Function, FunctionEditor, Inst, Op, Opcode, Place, Result, Set, Type,
    Value,
};

use crate::PassContext;
use crate::utilities::{
    Conditions, fold_load, fold_terminator, has_side_effects, is_plain_access, is_undef_or_poison,
    remove_unreachable_blocks,
};
use range::Range;

crate::function_pass!(
    "sccp",
    "Propagates constants along the edges that can be taken",
    sccp
);

/// How often the range of a phi may grow before it is given up. A loop's counter would otherwise grow once for each iteration.
const WIDENING_LIMIT: u8 = 3;
/// A phi is evaluated again for each of its edges, so one with more entries is taken to vary.
const ENTRY_LIMIT: usize = 64;

fn sccp(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    let mut solver = Solver::new(f);
    solver.solve(f);
    let running = Vec::from_iter(f.blocks().filter(|block| solver.runs[block.index()]));
    for &block in &running {
        for inst in f.instructions_in(block) {
            if let Fact::Constant(constant) = solver.facts[inst.index()] {
                context.remark(
                    f,
                    inst,
                    std::fmt::from_fn(|out| write!(out, "this is always {}", f.display(constant))),
                );
                context.count("instructions found constant", 1);
                f.replace_uses(inst, constant)?;
                if !has_side_effects(f, inst) {
                    f.erase(inst)?;
                }
            } else if solver.make_unsigned(f, inst)? {
                context.count("signed operations made unsigned", 1);
            }
        }
    }
    let chooses_by_constant = |f: &Function, block| {
        f.terminator(block)
            .and_then(|last| f.operands(last).next())
            .is_some_and(Value::is_constant)
    };
    for block in running {
        if chooses_by_constant(f, block) {
            fold_terminator(f, block)?;
        }
    }
    let removed = remove_unreachable_blocks(f)?;
    context.count("blocks removed", removed);
    Ok(())
}

/// What is known of a value. A fact only ever moves down this list.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fact {
    /// Its definition has not been seen to run.
    Unseen,
    Constant(Value),
    Within(Range),
    Varies,
}

impl Fact {
    fn of_range(f: &Function, ty: Type, range: Option<Range>) -> Self {
        match range {
            Some(range) => range.as_single().map_or(Self::Within(range), |number| {
                Self::Constant(f.int(ty, number))
            }),
            None => Self::Varies,
        }
    }

    /// `undef` may be another value at each use, so it is no constant.
    fn of_constant(f: &Function, constant: Value) -> Self {
        if is_undef_or_poison(f, constant) {
            Self::Varies
        } else {
            Self::Constant(constant)
        }
    }

    fn range(self, f: &Function, ty: Type) -> Option<Range> {
        let whole = Range::of_type(ty)?;
        Some(match self {
            Self::Constant(constant) => f.as_int(constant).map_or(whole, Range::single),
            Self::Within(range) => range,
            Self::Unseen | Self::Varies => whole,
        })
    }

    /// What holds of a value that may be either.
    fn meet(self, other: Self, f: &Function, ty: Type) -> Self {
        match (self, other) {
            (Self::Unseen, fact) | (fact, Self::Unseen) => fact,
            _ if self == other => self,
            (Self::Varies, _) | (_, Self::Varies) => Self::Varies,
            _ => Self::of_range(
                f,
                ty,
                self.range(f, ty)
                    .zip(other.range(f, ty))
                    .map(|(first, second)| first.hull(second)),
            ),
        }
    }
}

/// The tables are indexed by the index of an instruction or block.
struct Solver {
    conditions: Conditions,
    facts: Vec<Fact>,
    widenings: Vec<u8>,
    runs: Vec<bool>,
    edges: Set<(Block, Block)>,
    new_blocks: Vec<Block>,
    /// The instructions that have to be evaluated again.
    stale: Vec<Inst>,
}

impl Solver {
    fn new(f: &Function) -> Self {
        let mut runs = vec![false; f.block_capacity()];
        runs[f.entry().index()] = true;
        Self {
            conditions: Conditions::new(f),
            facts: vec![Fact::Unseen; f.instruction_capacity()],
            widenings: vec![0; f.instruction_capacity()],
            runs,
            edges: Set::default(),
            new_blocks: vec![f.entry()],
            stale: Vec::new(),
        }
    }

    fn solve(&mut self, f: &Function) {
        loop {
            if let Some(inst) = self.stale.pop() {
                self.visit(f, inst);
            } else if let Some(block) = self.new_blocks.pop() {
                f.instructions_in(block)
                    .for_each(|inst| self.visit(f, inst));
            } else {
                return;
            }
        }
    }

    fn fact(&self, f: &Function, value: Value) -> Fact {
        match (value.as_inst(), value.as_argument()) {
            (Some(inst), _) => self.facts[inst.index()],
            (_, Some(position)) => {
                let promised =
                    Range::of_attributes(f, f.info().attributes(Place::Parameter(position)));
                Fact::of_range(f, f.type_of(value), promised)
            }
            _ if value.is_constant() => Fact::of_constant(f, value),
            _ => Fact::Varies,
        }
    }

    /// What holds of an operand where `user` reads it. That may be more than holds everywhere.
    fn fact_at(&self, f: &Function, user: Inst, value: Value) -> Fact {
        let fact = self.fact(f, value);
        let ty = f.type_of(value);
        let (Fact::Within(_) | Fact::Varies, Some(everywhere)) = (fact, fact.range(f, ty)) else {
            return fact;
        };
        let mut here = everywhere;
        for (predicate, constant) in self.conditions.before(f, user, value) {
            if let Some(number) = f.as_int(constant) {
                here = here.given(predicate, number);
            }
        }
        if here == everywhere {
            fact
        } else {
            Fact::of_range(f, ty, Some(here))
        }
    }

    fn visit(&mut self, f: &Function, inst: Inst) {
        if f.opcode(inst).is_terminator() {
            self.follow_edges(f, inst);
        }
        let ty = f.type_of(inst);
        let old = self.facts[inst.index()];
        if ty == Type::VOID || old == Fact::Varies {
            return;
        }
        let mut new = old.meet(self.evaluate(f, inst), f, ty);
        if new == old {
            return;
        }
        if matches!(old, Fact::Within(_)) {
            self.widenings[inst.index()] = self.widenings[inst.index()].saturating_add(1);
            if f.opcode(inst) == Opcode::Phi && self.widenings[inst.index()] > WIDENING_LIMIT {
                new = Fact::Varies;
            }
        }
        self.facts[inst.index()] = new;
        let users = f.uses(inst).map(|found| found.user());
        let may_change = |&user: &Inst| {
            self.runs[f.block_of(user).index()] && self.facts[user.index()] != Fact::Varies
        };
        self.stale.extend(users.filter(may_change));
    }

    fn follow_edges(&mut self, f: &Function, terminator: Inst) {
        let source = f.block_of(terminator);
        let chosen = match f.op(terminator) {
            Op::CondBr {
                condition: value, ..
            }
            | Op::Switch { value, .. } => match self.fact(f, value) {
                Fact::Unseen => return,
                Fact::Constant(constant) => target_for(f, terminator, constant),
                _ => None,
            },
            _ => None,
        };
        for target in f
            .targets(terminator)
            .filter(|&target| chosen.is_none_or(|chosen| chosen == target))
        {
            if !self.edges.insert((source, target)) {
                continue;
            }
            if std::mem::replace(&mut self.runs[target.index()], true) {
                self.stale.extend(f.phis(target));
            } else {
                self.new_blocks.push(target);
            }
        }
    }

    fn evaluate(&self, f: &Function, inst: Inst) -> Fact {
        let ty = f.type_of(inst);
        match f.op(inst) {
            Op::Phi { .. } => return self.evaluate_phi(f, inst),
            Op::Select {
                condition,
                if_true,
                if_false,
                ..
            } => {
                return match self.fact(f, condition) {
                    Fact::Unseen => Fact::Unseen,
                    Fact::Constant(truth) if let Some(truth) = f.as_bool(truth) => {
                        self.fact(f, if truth { if_true } else { if_false })
                    }
                    _ => self.fact(f, if_true).meet(self.fact(f, if_false), f, ty),
                };
            }
            _ if let Some(outcome) = self.conditions.outcome(f, inst) => {
                return Fact::Constant(f.bool(outcome));
            }
            _ if ty == Type::TOKEN || f.opcode(inst).is_terminator() => return Fact::Varies,
            _ => {}
        }
        let facts: smallvec::SmallVec<[Fact; 4]> = f
            .operands(inst)
            .map(|operand| self.fact_at(f, inst, operand))
            .collect();
        if facts.contains(&Fact::Unseen) {
            return Fact::Unseen;
        }
        let constants: Option<smallvec::SmallVec<[Value; 4]>> = facts
            .iter()
            .map(|fact| {
                if let Fact::Constant(constant) = *fact {
                    Some(constant)
                } else {
                    None
                }
            })
            .collect();
        let folded = constants.and_then(|constants| match f.opcode(inst) {
            Opcode::Load if is_plain_access(f, inst) => fold_load(f, ty, constants[0]),
            _ => f.fold(inst, &constants),
        });
        match folded {
            Some(constant) => Fact::of_constant(f, constant),
            None => evaluate_on_ranges(f, inst, &facts),
        }
    }

    fn evaluate_phi(&self, f: &Function, phi: Inst) -> Fact {
        if f.incoming(phi).len() > ENTRY_LIMIT {
            return Fact::Varies;
        }
        let block = f.block_of(phi);
        let arriving = f
            .incoming(phi)
            .filter(|&(_, source)| self.edges.contains(&(source, block)));
        arriving.fold(Fact::Unseen, |all, (value, _)| {
            all.meet(self.fact(f, value), f, f.type_of(phi))
        })
    }

    /// Replaces a signed operation on values that are never negative by the unsigned one, which later passes and most
    /// processors like better.
    fn make_unsigned(&mut self, f: &mut FunctionEditor, inst: Inst) -> Result<bool> {
        let is_natural = |value| {
            self.fact_at(f, inst, value)
                .range(f, f.type_of(value))
                .is_some_and(Range::is_non_negative)
        };
        let (opcode, signed_operands) = match f.opcode(inst) {
            Opcode::SExt => (Opcode::ZExt, 1),
            Opcode::SIToFP => (Opcode::UIToFP, 1),
            Opcode::AShr => (Opcode::LShr, 1),
            Opcode::SDiv => (Opcode::UDiv, 2),
            Opcode::SRem => (Opcode::URem, 2),
            _ => return Ok(false),
        };
        if !f.operands(inst).take(signed_operands).all(is_natural) {
            return Ok(false);
        }
        let operands = Vec::from_iter(f.operands(inst));
        let ty = f.type_of(inst);
        let exact = f.flags(inst) & Flags::EXACT;
        let unsigned = match operands[..] {
            [lhs, rhs] => f.before(inst).with_flags(exact).binary(opcode, lhs, rhs)?,
            _ => f.before(inst).cast(opcode, operands[0], ty)?,
        };
        // The new instruction has the next index.
        self.facts
            .resize(f.instruction_capacity(), self.facts[inst.index()]);
        f.replace(inst, unsigned).map(|()| true)
    }
}

/// Where a branch or a switch goes for a constant, if that is a plain number.
fn target_for(f: &Function, terminator: Inst, constant: Value) -> Option<Block> {
    match (f.op(terminator), f.constant(constant)?) {
        (
            Op::CondBr {
                if_true, if_false, ..
            },
            Constant::Int(truth),
        ) => Some(if truth != 0 { if_true } else { if_false }),
        (Op::Switch { default, .. }, Constant::Int(_) | Constant::WideInt(_)) => Some(
            f.cases(terminator)
                .find(|&(case, _)| case == constant)
                .map_or(default, |(_, target)| target),
        ),
        _ => None,
    }
}

fn evaluate_on_ranges(f: &Function, inst: Inst, facts: &[Fact]) -> Fact {
    let ty = f.type_of(inst);
    let operand = |position: usize| facts[position].range(f, f.type_of(f.operand(inst, position)));
    let range = || match f.op(inst) {
        Op::ICmp { predicate, .. } => operand(0)?
            .compare(predicate, operand(1)?)
            .map(|truth| Range::single(-i64::from(truth))),
        Op::Cast { opcode, value, .. } => operand(0)?.cast(opcode, f.type_of(value), ty),
        Op::Load { .. } => Range::of_metadata(f, inst),
        Op::Call { .. } => Range::of_attributes(f, f.call_attributes(inst, Place::Result))
            .or_else(|| Range::of_metadata(f, inst)),
        _ if f.opcode(inst).is_binary() => {
            operand(0)?.combine(f.opcode(inst), f.flags(inst), operand(1)?, ty)
        }
        _ => None,
    };
    // The result of a `musttail` call must be what is returned, even if it is known.
    let is_replaceable = f.tail_kind(inst) != Some(irpipe_ir::TailKind::MustTail);
    Fact::of_range(
        f,
        ty,
        Range::of_type(ty)
            .filter(|_| is_replaceable)
            .and_then(|_| range()),
    )
}
