//! How often a loop goes round.
//!
//! Each exit that is tested in every iteration gives a count of its own: the first iteration in
//! which its test says to leave. The loop's count is the least of those. A branch on poison is
//! undefined, so the compared values may be taken not to be poison, and their flags to hold.

use irpipe_ir::analysis::Loop;
use irpipe_ir::semantics::always_continues;
use irpipe_ir::{Block, Function, Op, Predicate, Value};

use super::expr::{Expr, Extreme, mask, signed};
use super::read::{Reader, Reading};
use super::{Recurrence, ScalarEvolution};
use crate::analysis::conditions::{conjuncts, known_comparisons};

/// How many levels of `and` and `or` are looked into.
const DEPTH_LIMIT: u32 = 3;
/// A loop with more exits is only given a greatest count.
const EXIT_LIMIT: usize = 16;

/// How many back edges are taken before something says to leave.
#[derive(Clone, Default)]
pub(super) struct Count {
    pub exact: Option<Expr>,
    pub greatest: Option<u64>,
}

impl Count {
    /// The count when either may say to leave.
    fn sooner(self, other: Self) -> Self {
        let least = |(first, second): (Expr, Expr)| {
            let bits = first.bits().max(second.bits());
            first
                .resize(bits, false)
                .extreme(Extreme::UMIN, &second.resize(bits, false))
        };
        Self {
            exact: self.exact.zip(other.exact).map(least),
            greatest: self.greatest.into_iter().chain(other.greatest).min(),
        }
    }
}

/// What is known of one loop.
#[derive(Default)]
pub(super) struct LoopCounts {
    pub whole: Count,
    /// Each block whose test bounds the loop, with its greatest count.
    pub bounds: Vec<(Block, u64)>,
}

pub(super) struct Counter<'a> {
    pub f: &'a Function<'a>,
    pub known: &'a ScalarEvolution,
    pub cycle: Loop<'a>,
}

/// A test that keeps the loop going while `rising < bound` or `falling > bound`.
struct Race {
    start: Expr,
    bound: Expr,
    step: i128,
    is_signed: bool,
    is_inclusive: bool,
    /// Whether the runner's flags say that it never wraps round.
    never_wraps: bool,
}

impl Counter<'_> {
    pub fn count(&self) -> LoopCounts {
        let (cycle, tree) = (self.cycle, self.f.dominator_tree());
        let exiting = Vec::from_iter(cycle.blocks().filter(|&block| cycle.is_exiting(block)));
        let latches = cycle.latches();
        let last_for_sure = latches.reduce(|a, b| tree.nearest_common_dominator(a, b).unwrap_or(a));
        let always_runs = |block| last_for_sure.is_some_and(|last| tree.dominates(block, last));

        let mut bounds = Vec::new();
        let mut whole: Option<Count> = None;
        for &block in &exiting {
            let mut count = Count::default();
            if always_runs(block) {
                count = self.of_exit(block, exiting.len() == 1).unwrap_or_default();
            }
            if exiting.len() > EXIT_LIMIT {
                count.exact = None;
            }
            bounds.extend(count.greatest.map(|greatest| (block, greatest)));
            whole = Some(match whole {
                Some(earlier) => earlier.sooner(count),
                None => count,
            });
        }
        LoopCounts {
            whole: whole.unwrap_or_default(),
            bounds,
        }
    }

    fn of_exit(&self, block: Block, is_only_exit: bool) -> Option<Count> {
        let (f, cycle) = (self.f, self.cycle);
        let terminator = f.terminator(block)?;
        match f.op(terminator) {
            Op::CondBr {
                condition, if_true, ..
            } => {
                let test = Test {
                    block,
                    is_only_exit,
                };
                Some(self.while_condition(test, condition, cycle.contains(if_true), 0))
            }
            Op::Switch { value, default, .. } if cycle.contains(default) => {
                let leaving = f
                    .cases(terminator)
                    .filter(|&(_, target)| !cycle.contains(target));
                let test = Test {
                    block,
                    is_only_exit: false,
                };
                let counts = leaving.take(EXIT_LIMIT + 1).map(|(case, _)| {
                    self.while_comparison(test, Predicate::Ne, value, case)
                        .unwrap_or_default()
                });
                let counts = Vec::from_iter(counts);
                if counts.len() > EXIT_LIMIT {
                    return None;
                }
                counts.into_iter().reduce(Count::sooner)
            }
            _ => None,
        }
    }

    /// The loop goes on while `condition` is `truth`.
    fn while_condition(&self, test: Test, condition: Value, truth: bool, depth: u32) -> Count {
        let f = self.f;
        if let Some(constant) = f.as_bool(condition) {
            let at_once = (constant != truth).then(|| Expr::constant(1, 0));
            return at_once
                .map(|count| self.exactly(count, None))
                .unwrap_or_default();
        }
        if depth < DEPTH_LIMIT
            && let Some(parts) = conjuncts(f, condition, truth)
        {
            let test = Test {
                is_only_exit: false,
                ..test
            };
            let counts = parts
                .into_iter()
                .map(|(part, truth)| self.while_condition(test, part, truth, depth + 1));
            return counts.reduce(Count::sooner).unwrap_or_default();
        }
        let Some(Op::ICmp {
            predicate,
            lhs,
            rhs,
            ..
        }) = condition.as_inst().map(|inst| f.op(inst))
        else {
            return Count::default();
        };
        let predicate = if truth {
            predicate
        } else {
            predicate.icmp_inverse()
        };
        self.while_comparison(test, predicate, lhs, rhs)
            .or_else(|| self.while_comparison(test, predicate.swapped(), rhs, lhs))
            .unwrap_or_default()
    }

    fn read(&self, value: Value, block: Block, reading: Reading) -> Option<Expr> {
        Reader::new(self.f, self.known).read(value, block, reading)
    }

    /// The start of an expression that gains a constant in each iteration, and that constant.
    fn steady(&self, expr: &Expr) -> Option<(Expr, i128)> {
        let Recurrence { start, step } = Recurrence::of(self.f, self.cycle, expr)?;
        Some((start, signed(step.as_number()?, step.bits())))
    }

    fn while_comparison(
        &self,
        test: Test,
        predicate: Predicate,
        lhs: Value,
        rhs: Value,
    ) -> Option<Count> {
        use Predicate::*;
        let runner = self.read(lhs, test.block, Reading::Plain)?;
        let bound = self.read(rhs, test.block, Reading::Plain)?;
        let exact_step = |is_signed| {
            let extended = self.read(lhs, test.block, Reading::extended(is_signed))?;
            Some(self.steady(&extended)?.1)
        };
        let is_steady_bound = super::is_invariant(self.f, self.cycle, &bound);
        if matches!(predicate, Eq | Ne) {
            let (gap, step) = self.steady(&runner.minus(&bound))?;
            if predicate == Eq {
                return self.while_zero(&gap, step);
            }
            let never_wraps =
                is_steady_bound && [true, false].map(exact_step).contains(&Some(step));
            return self.until_zero(&gap, step, never_wraps && self.has_one_way_out(test));
        }

        let (start, step) = self.steady(&runner)?;
        let is_rising = matches!(predicate, Slt | Sle | Ult | Ule);
        if !is_steady_bound || step == 0 || is_rising != (step > 0) {
            return None;
        }
        let is_signed = matches!(predicate, Slt | Sle | Sgt | Sge);
        let race = Race {
            start,
            bound,
            step,
            is_signed,
            is_inclusive: matches!(predicate, Sle | Sge | Ule | Uge),
            never_wraps: exact_step(is_signed) == Some(step),
        };
        self.until_overtaken(race, test)
    }

    /// A gap that is zero opens with the next step.
    fn while_zero(&self, gap: &Expr, step: i128) -> Option<Count> {
        let is_closed = gap.as_number()? == 0;
        (step != 0 || !is_closed)
            .then(|| self.exactly(Expr::constant(gap.bits(), is_closed.into()), None))
    }

    /// Solves `gap + step * n = 0`, modulo the width. With `must_hit`, missing zero is undefined.
    fn until_zero(&self, gap: &Expr, step: i128, must_hit: bool) -> Option<Count> {
        let bits = gap.bits();
        if step == 0 {
            return None;
        }
        let distance = if step > 0 {
            gap.scaled(-1)
        } else {
            gap.clone()
        };
        let stride = step.unsigned_abs();
        let twos = stride.trailing_zeros();
        let count = if distance.trailing_zeros() >= twos {
            // With the twos divided out, the stride is odd and so has an inverse.
            let reduced = distance.divided(1 << twos).resize(bits - twos, false);
            reduced
                .scaled(inverse(stride >> twos).cast_signed())
                .resize(bits, false)
        } else if must_hit {
            distance.divided(stride)
        } else {
            return None;
        };
        Some(self.exactly(count, None))
    }

    fn until_overtaken(&self, race: Race, test: Test) -> Option<Count> {
        let Race {
            start,
            mut bound,
            step,
            is_signed,
            ..
        } = race;
        let bits = start.bits();
        let (direction, stride) = (step.signum(), step.abs());
        // Counted along the direction of the race, every number is a rising one.
        let ahead = |(low, high): (i128, i128)| if step > 0 { (low, high) } else { (-high, -low) };
        let limits = |expr: &Expr| {
            ahead(
                self.known
                    .limits(self.f, expr, self.cycle.header(), is_signed),
            )
        };
        let whole = if is_signed {
            (-1 << (bits - 1), (1 << (bits - 1)) - 1)
        } else {
            (0, mask(bits).cast_signed())
        };
        let (_, edge) = ahead(whole);
        let (least_start, greatest_start) = limits(&start);
        let (least_bound, mut greatest_bound) = limits(&bound);

        if race.is_inclusive {
            if greatest_bound == edge && race.never_wraps && 2 * bits <= u64::BITS {
                let [start, bound] = [start, bound].map(|it| it.resize(2 * bits, is_signed));
                return self.until_overtaken(
                    Race {
                        start,
                        bound,
                        ..race
                    },
                    test,
                );
            }
            // Nothing is past the edge, so a loop up to that ends only in poison.
            if greatest_bound == edge && !(race.never_wraps && self.has_one_way_out(test)) {
                return None;
            }
            bound = bound.offset(direction);
            greatest_bound = edge.min(greatest_bound + 1);
        }
        if greatest_bound + (stride - 1) > edge && !race.never_wraps {
            return None;
        }

        let starts_behind =
            greatest_start <= least_bound || self.is_guarded(&start, &bound, step, is_signed);
        let end = if starts_behind {
            bound
        } else {
            bound.extreme(
                Extreme {
                    is_max: step > 0,
                    is_signed,
                },
                &start,
            )
        };
        let distance = end.minus(&start).scaled(direction);
        let greatest = (greatest_bound - least_start)
            .max(0)
            .cast_unsigned()
            .div_ceil(stride.cast_unsigned());
        Some(self.exactly(
            divided_rounding_up(&distance, stride.cast_unsigned()),
            greatest.try_into().ok(),
        ))
    }

    /// Whether a branch before the loop has found the start not to be past the bound.
    fn is_guarded(&self, start: &Expr, bound: &Expr, step: i128, is_signed: bool) -> bool {
        use Predicate::*;
        let header = self.cycle.header();
        let (low, high) = if step > 0 {
            (start, bound)
        } else {
            (bound, start)
        };
        let (less, at_most) = if is_signed { (Slt, Sle) } else { (Ult, Ule) };
        let implies = |predicate, lhs, rhs| {
            if predicate != less && predicate != at_most {
                return false;
            }
            let [Some(lhs), Some(rhs)] = [lhs, rhs].map(|it| self.read(it, header, Reading::Plain))
            else {
                return false;
            };
            // A strict comparison has one to spare, which a rotated loop needs for its first step.
            let is_within_one =
                lhs.offset(1) == *low && rhs == *high || lhs == *low && rhs.offset(-1) == *high;
            lhs == *low && rhs == *high || predicate == less && is_within_one
        };
        known_comparisons(self.f, header)
            .into_iter()
            .any(|(predicate, lhs, rhs)| {
                implies(predicate, lhs, rhs) || implies(predicate.swapped(), rhs, lhs)
            })
    }

    /// Whether each iteration comes to this test, and nothing else can end or stall the loop.
    fn has_one_way_out(&self, test: Test) -> bool {
        let (f, cycle) = (self.f, self.cycle);
        let is_onward = |from, to| {
            to == cycle.header() || !cycle.contains(to) || self.known.comes_before(from, to)
        };
        test.is_only_exit
            && cycle.blocks().all(|block| {
                let mut code = f
                    .instructions_in(block)
                    .filter(|&inst| !f.opcode(inst).is_terminator());
                code.all(|inst| always_continues(f, inst))
                    && f.terminator(block)
                        .is_some_and(|last| !f.opcode(last).is_call())
                    && f.successors(block).all(|target| is_onward(block, target))
            })
    }

    fn exactly(&self, count: Expr, greatest: Option<u64>) -> Count {
        let (_, by_range) = self
            .known
            .limits(self.f, &count, self.cycle.header(), false);
        Count {
            greatest: greatest.into_iter().chain(by_range.try_into().ok()).min(),
            exact: Some(count),
        }
    }
}

/// Where a condition is branched on.
#[derive(Clone, Copy)]
struct Test {
    block: Block,
    /// Whether no other edge or condition leaves the loop.
    is_only_exit: bool,
}

/// Adding `divisor - 1` first could wrap round, so one is taken off and put back.
fn divided_rounding_up(dividend: &Expr, divisor: u128) -> Expr {
    let is_any = dividend.extreme(Extreme::UMIN, &Expr::constant(dividend.bits(), 1));
    dividend.minus(&is_any).divided(divisor).plus(&is_any)
}

/// The inverse of an odd number, modulo any power of two. Each of Newton's steps doubles the bits
/// that are right, and the number itself has three.
fn inverse(odd: u128) -> u128 {
    let improve = |guess: u128, _| guess.wrapping_mul(2u128.wrapping_sub(odd.wrapping_mul(guess)));
    (0..6).fold(odd, improve)
}
