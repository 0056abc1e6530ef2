//! Finds which edges can be taken, and what is known of each value if only those are.

use irpipe_ir::{Block, Function, Inst, Op, Opcode, Set, Type, Value};
use smallvec::SmallVec;

use crate::utilities::{
    Conditions, ValueRange, ends_function, fold_load, is_plain_access, is_undef_or_poison,
    simplify_instruction, target_for,
};

/// How often the range of a phi may grow before it is given up. A loop's counter would otherwise
/// grow once for each iteration.
const PHI_WIDENING_LIMIT: u8 = 3;
/// The same for any other value. A sum of many phis would otherwise grow once for each of them.
const WIDENING_LIMIT: u8 = 16;
/// A phi is evaluated again for each of its edges, so one with more entries is taken to vary.
const ENTRY_LIMIT: usize = 64;

/// What is known of a value. A fact only ever moves down this list.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fact {
    /// Its definition has not been seen to run.
    Unseen,
    Constant(Value),
    Within(ValueRange),
    Varies,
}

impl Fact {
    fn of_range(f: &Function, ty: Type, range: Option<ValueRange>) -> Self {
        match range {
            Some(range) if let Some(number) = range.as_single() => {
                Self::Constant(f.int(ty, number))
            }
            Some(range) if !range.is_full() => Self::Within(range),
            _ => Self::Varies,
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

    fn as_constant(self) -> Option<Value> {
        match self {
            Self::Constant(constant) => Some(constant),
            _ => None,
        }
    }

    fn range(self, f: &Function, ty: Type) -> Option<ValueRange> {
        let whole = ValueRange::of_type(ty)?;
        Some(match self {
            Self::Constant(constant) => ValueRange::of_constant(f, constant).unwrap_or(whole),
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
            _ => {
                let ranges = self.range(f, ty).zip(other.range(f, ty));
                Self::of_range(f, ty, ranges.map(|(first, second)| first.hull(second)))
            }
        }
    }
}

/// The tables are indexed by the index of an instruction or block.
pub(super) struct Solver {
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
    pub(super) fn solve(f: &Function) -> Self {
        let mut solver = Self {
            conditions: Conditions::new(f),
            facts: vec![Fact::Unseen; f.instruction_capacity()],
            widenings: vec![0; f.instruction_capacity()],
            runs: vec![false; f.block_capacity()],
            edges: Set::default(),
            new_blocks: vec![f.entry()],
            stale: Vec::new(),
        };
        solver.runs[f.entry().index()] = true;
        loop {
            if let Some(inst) = solver.stale.pop() {
                solver.visit(f, inst);
            } else if let Some(block) = solver.new_blocks.pop() {
                for inst in f.instructions_in(block) {
                    solver.visit(f, inst);
                }
            } else {
                return solver;
            }
        }
    }

    pub(super) fn runs(&self, block: Block) -> bool {
        self.runs[block.index()]
    }

    pub(super) fn constant(&self, inst: Inst) -> Option<Value> {
        self.facts[inst.index()].as_constant()
    }

    /// The values that an integer operand can have where `user` reads it.
    pub(super) fn range_at(&self, f: &Function, user: Inst, value: Value) -> Option<ValueRange> {
        self.fact_at(f, user, value).range(f, f.type_of(value))
    }

    /// Gives a new instruction what is known of the one that it replaces.
    pub(super) fn inherit(&mut self, old: Inst, new: Inst) {
        let count = self.facts.len().max(new.index() + 1);
        self.facts.resize(count, Fact::Varies);
        self.facts[new.index()] = self.facts[old.index()];
    }

    /// For each of a terminator's targets in turn, whether that edge can be taken.
    pub(super) fn possible_edges(&self, f: &Function, terminator: Inst) -> SmallVec<[bool; 4]> {
        let all = |is_possible| f.targets(terminator).map(|_| is_possible).collect();
        let (Op::CondBr {
            condition: value, ..
        }
        | Op::Switch { value, .. }) = f.op(terminator)
        else {
            return all(true);
        };
        match self.fact_at(f, terminator, value) {
            Fact::Unseen => all(false),
            Fact::Constant(constant) if let Some(chosen) = target_for(f, terminator, constant) => f
                .targets(terminator)
                .map(|target| target == chosen)
                .collect(),
            Fact::Within(range) if f.opcode(terminator) == Opcode::Switch => {
                let is_within = |(case, _)| {
                    ValueRange::of_constant(f, case)
                        .is_none_or(|case| range.overlap(case).is_some())
                };
                let mut edges: SmallVec<[bool; 4]> = f.cases(terminator).map(is_within).collect();
                // The cases differ, so if there are as many as the range has values, the default
                // gets none.
                let cases_within = edges.iter().filter(|&&is_within| is_within).count();
                edges.insert(0, !range.has_at_most(cases_within));
                edges
            }
            _ => all(true),
        }
    }

    fn fact(&self, f: &Function, value: Value) -> Fact {
        match (value.as_inst(), value.as_argument()) {
            (Some(inst), _) => self.facts[inst.index()],
            (_, Some(_)) => {
                let promised = ValueRange::promised(f, value);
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
            // A condition that cannot hold teaches nothing, since the code below it does not run.
            let narrower = ValueRange::of_constant(f, constant)
                .and_then(|constant| here.given(predicate, constant));
            here = narrower.unwrap_or(here);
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
        // An undefined entry may be taken for a constant, because the phi is then replaced by that.
        // A phi that stays can still give anything on that edge, so it has no range.
        let is_undefined = |(value, _)| is_undef_or_poison(f, value);
        if matches!(new, Fact::Within(_) | Fact::Unseen) && self.entries(f, inst).any(is_undefined)
        {
            new = Fact::Varies;
        }
        if new == old {
            return;
        }
        let is_phi = f.opcode(inst) == Opcode::Phi;
        if matches!(old, Fact::Within(_)) {
            self.widenings[inst.index()] += 1;
            let limit = if is_phi {
                PHI_WIDENING_LIMIT
            } else {
                WIDENING_LIMIT
            };
            if self.widenings[inst.index()] > limit {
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
        for (target, is_possible) in f
            .targets(terminator)
            .zip(self.possible_edges(f, terminator))
        {
            if !is_possible || !self.edges.insert((source, target)) {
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
        // The result of such a call must be what is returned, even if it is known.
        if ty == Type::TOKEN || ends_function(f, inst) {
            return Fact::Varies;
        }
        match f.op(inst) {
            Op::Phi { .. } => self.evaluate_phi(f, inst),
            Op::Select {
                condition,
                if_true,
                if_false,
                ..
            } => match self.fact_at(f, inst, condition) {
                Fact::Unseen => Fact::Unseen,
                Fact::Constant(truth) if let Some(truth) = f.as_bool(truth) => {
                    self.fact(f, if truth { if_true } else { if_false })
                }
                _ => self.fact(f, if_true).meet(self.fact(f, if_false), f, ty),
            },
            Op::ICmp { lhs, .. } if let Some(outcome) = self.known_comparison(f, inst, lhs) => {
                Fact::Constant(outcome)
            }
            Op::Alloca { .. } | Op::LandingPad { .. } => Fact::Varies,
            Op::Invoke { .. } => Fact::of_range(f, ty, ValueRange::promised(f, inst)),
            _ => self.evaluate_operation(f, inst),
        }
    }

    /// The outcome of a comparison that repeats an earlier one, or of a pointer that is never null
    /// with null.
    fn known_comparison(&self, f: &Function, inst: Inst, lhs: Value) -> Option<Value> {
        if let Some(outcome) = self.conditions.outcome(f, inst) {
            return Some(f.bool(outcome));
        }
        let simpler = f
            .type_of(lhs)
            .is_pointer()
            .then(|| simplify_instruction(f, inst))??;
        f.as_bool(simpler).map(|_| simpler)
    }

    fn evaluate_phi(&self, f: &Function, phi: Inst) -> Fact {
        if f.incoming(phi).len() > ENTRY_LIMIT {
            return Fact::Varies;
        }
        let mut all = Fact::Unseen;
        for (value, source) in self.entries(f, phi) {
            if !is_undef_or_poison(f, value) {
                let branch = f.terminator(source).expect("an edge leaves it");
                all = all.meet(self.fact_at(f, branch, value), f, f.type_of(phi));
            }
        }
        all
    }

    /// The entries of a phi whose edges can be taken; none for another instruction.
    fn entries(&self, f: &Function, phi: Inst) -> impl Iterator<Item = (Value, Block)> {
        let block = f.block_of(phi);
        f.incoming(phi)
            .filter(move |&(_, source)| self.edges.contains(&(source, block)))
    }

    fn evaluate_operation(&self, f: &Function, inst: Inst) -> Fact {
        let ty = f.type_of(inst);
        let facts: SmallVec<[Fact; 4]> = f
            .operands(inst)
            .map(|operand| self.fact_at(f, inst, operand))
            .collect();
        if facts.contains(&Fact::Unseen) {
            return Fact::Unseen;
        }
        let constants: Option<SmallVec<[Value; 4]>> =
            facts.iter().map(|fact| fact.as_constant()).collect();
        let folded = constants.and_then(|constants| match f.opcode(inst) {
            Opcode::Load if is_plain_access(f, inst) => fold_load(f, ty, constants[0]),
            _ => f.fold(inst, &constants),
        });
        match folded {
            Some(constant) => Fact::of_constant(f, constant),
            None => Fact::of_range(f, ty, evaluate_on_ranges(f, inst, &facts)),
        }
    }
}

fn evaluate_on_ranges(f: &Function, inst: Inst, facts: &[Fact]) -> Option<ValueRange> {
    ValueRange::of_type(f.type_of(inst))?;
    let operand = |position: usize| facts[position].range(f, f.type_of(f.operand(inst, position)));
    match f.op(inst) {
        Op::ICmp { predicate, .. } => {
            let outcome = operand(0)?.compare(predicate, operand(1)?)?;
            ValueRange::of_constant(f, f.bool(outcome))
        }
        Op::Cast {
            opcode: opcode @ (Opcode::Trunc | Opcode::SExt | Opcode::ZExt),
            to,
            ..
        } => operand(0)?.resize(to.int_bits()?, opcode == Opcode::SExt),
        Op::Load { .. } => ValueRange::promised(f, inst),
        Op::Call { .. } => ValueRange::promised(f, inst),
        _ if f.opcode(inst).is_binary() => {
            operand(0)?.combine(f.opcode(inst), f.flags(inst), operand(1)?)
        }
        _ => None,
    }
}
