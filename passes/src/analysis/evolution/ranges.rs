//! The values that an expression can have in a block.

use irpipe_ir::{Block, Flags, Function, Opcode, Predicate, Value};

use super::ScalarEvolution;
use super::expr::{Expr, Factor, signed};
use super::read::{Reader, Reading};
use crate::analysis::conditions::known_comparisons;
use crate::analysis::range::ValueRange;

/// A comparison that holds in a block, of an expression with something that lies in a range.
struct Guard {
    subject: Expr,
    predicate: Predicate,
    other: ValueRange,
}

struct Place<'a> {
    f: &'a Function<'a>,
    known: &'a ScalarEvolution,
    block: Block,
    guards: Vec<Guard>,
}

impl ScalarEvolution {
    /// The values that an expression of at most 64 bits can have in a block, where the value that
    /// it came from is not poison. It draws on counts of loops, and on the branches that lead
    /// there.
    pub fn range(&self, f: &Function, expr: &Expr, block: Block) -> Option<ValueRange> {
        ValueRange::full(expr.bits())?;
        let mut place = Place {
            f,
            known: self,
            block,
            guards: Vec::new(),
        };
        if expr.as_number().is_none() {
            place.guards = place.find_guards();
        }
        place.range(expr)
    }

    /// The least and the greatest of those values. The expression has at most 64 bits.
    pub(super) fn limits(
        &self,
        f: &Function,
        expr: &Expr,
        block: Block,
        is_signed: bool,
    ) -> (i128, i128) {
        let range = self
            .range(f, expr, block)
            .expect("no count or compared value is wider");
        if is_signed {
            (range.signed_min().into(), range.signed_max().into())
        } else {
            (range.unsigned_min().into(), range.unsigned_max().into())
        }
    }
}

impl Place<'_> {
    fn find_guards(&self) -> Vec<Guard> {
        let read =
            |value: Value| Reader::new(self.f, self.known).read(value, self.block, Reading::Plain);
        let mut guards = Vec::new();
        for (predicate, lhs, rhs) in known_comparisons(self.f, self.block) {
            let (Some(lhs), Some(rhs)) = (read(lhs), read(rhs)) else {
                continue;
            };
            for (subject, predicate, other) in
                [(&lhs, predicate, &rhs), (&rhs, predicate.swapped(), &lhs)]
            {
                if let (None, Some(other)) = (subject.as_number(), self.range(other)) {
                    guards.push(Guard {
                        subject: subject.clone(),
                        predicate,
                        other,
                    });
                }
            }
        }
        guards
    }

    fn range(&self, expr: &Expr) -> Option<ValueRange> {
        let bits = expr.bits();
        let number = |number: u128| ValueRange::single(bits, signed(number, bits) as i64);
        let mut sum = number(expr.constant)?;
        for term in &expr.terms {
            let mut product = number(term.coefficient)?;
            for factor in &term.factors {
                let range = self.of_factor(factor, bits).or(ValueRange::full(bits))?;
                let guarded = self.guarded(&Expr::of_factor(factor.clone(), bits), range);
                product = product.combine(Opcode::Mul, Flags::NONE, guarded)?;
            }
            sum = sum.combine(Opcode::Add, Flags::NONE, product)?;
        }
        Some(self.guarded(expr, sum))
    }

    /// Narrows a range by the guards of expressions that differ from this one by a constant.
    fn guarded(&self, expr: &Expr, range: ValueRange) -> ValueRange {
        let narrow = |range: ValueRange, guard: &Guard| {
            if guard.subject.bits() != expr.bits() {
                return None;
            }
            let gap = ValueRange::single(expr.bits(), expr.minus(&guard.subject).as_int()?)?;
            let allowed = ValueRange::full(expr.bits())?.given(guard.predicate, guard.other)?;
            range.overlap(allowed.combine(Opcode::Add, Flags::NONE, gap)?)
        };
        self.guards
            .iter()
            .fold(range, |range, guard| narrow(range, guard).unwrap_or(range))
    }

    fn of_factor(&self, factor: &Factor, bits: u32) -> Option<ValueRange> {
        let (own, is_signed) = match factor {
            Factor::Value(value, _) => (ValueRange::of(self.f, *value)?, false),
            Factor::Iteration(header) => (ValueRange::up_to(self.last_iteration(*header)?), false),
            Factor::Extended { inner, is_signed } => (self.range(inner)?, *is_signed),
            Factor::Quotient(dividend, divisor) => {
                let divisor = ValueRange::single(dividend.bits(), *divisor as i64)?;
                (
                    self.range(dividend)?
                        .combine(Opcode::UDiv, Flags::NONE, divisor)?,
                    false,
                )
            }
            Factor::Extreme(which, pair) => {
                let at_least = if which.is_signed {
                    Predicate::Sge
                } else {
                    Predicate::Uge
                };
                let wins = if which.is_max {
                    at_least
                } else {
                    at_least.swapped()
                };
                let [first, second] = [self.range(&pair[0])?, self.range(&pair[1])?];
                let winners = [first.given(wins, second), second.given(wins, first)];
                (
                    winners.into_iter().flatten().reduce(ValueRange::hull)?,
                    false,
                )
            }
        };
        own.resize(bits, is_signed)
    }

    /// The number of the last iteration of a loop that can come to the block.
    fn last_iteration(&self, header: Block) -> Option<u64> {
        let cycle = self.known.loops.innermost(header)?;
        let tree = self.f.dominator_tree();
        // Where the rest of an iteration lies behind a test, the last iteration does not get there.
        let is_behind = |test: Block| {
            let mut stays = self
                .f
                .successors(test)
                .filter(|&next| next != header && cycle.contains(next));
            stays.any(|next| tree.edge_dominates(test, next, self.block))
        };
        let bounds = self.known.counts.get(&header)?.bounds.iter();
        bounds
            .map(|&(test, greatest)| greatest.saturating_sub(is_behind(test).into()))
            .min()
    }
}
