//! The expressions of scalar evolution: polynomials over values and the counters of loops.
//!
//! LLVM's `{start,+,step}<%loop>` is `start + step * iteration(%loop)` here, so adding and
//! multiplying recurrences is plain algebra. All arithmetic wraps round at the expression's width.
//! An expression has no flags, so it means the same wherever it is used.

use std::sync::Arc;

use irpipe_ir::{Block, Function, Value};
use smallvec::SmallVec;

/// An integer as a function of some values, and of how often some loops have gone round.
///
/// A pointer counts as its address. Two expressions are equal if they are the same polynomial.
#[derive(Clone, Debug)]
pub struct Expr {
    bits: u32,
    pub(crate) constant: u128,
    /// No two have the same factors, and none has a coefficient of zero.
    pub(crate) terms: Vec<Term>,
}

#[derive(Clone, Debug)]
pub(crate) struct Term {
    pub coefficient: u128,
    pub factors: Vec<Factor>,
}

/// What a polynomial is made of. Each is cut, or filled with zeros, to the polynomial's width.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Factor {
    /// A value of which no more is known, with its own width.
    Value(Value, u32),
    /// How many back edges the loop with this header has taken since it was last entered.
    Iteration(Block),
    /// A narrower expression.
    Extended {
        inner: Arc<Expr>,
        is_signed: bool,
    },
    /// An unsigned division by a constant that is not zero.
    Quotient(Arc<Expr>, u128),
    Extreme(Extreme, Arc<[Expr; 2]>),
}

/// The larger or the smaller of two.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Extreme {
    pub is_max: bool,
    pub is_signed: bool,
}

impl Extreme {
    pub const UMIN: Self = Self {
        is_max: false,
        is_signed: false,
    };
}

/// Whether two lists have the same members, each as often. No pair is compared twice, or nested
/// expressions would take exponential time.
fn are_same_bag<T: PartialEq>(first: &[T], second: &[T]) -> bool {
    if first.len() != second.len() {
        return false;
    }
    let mut unmatched = SmallVec::<[&T; 4]>::from_iter(second);
    first.iter().all(|item| {
        let partner = unmatched.iter().position(|&other| other == item);
        partner.map(|at| unmatched.remove(at)).is_some()
    })
}

impl PartialEq for Term {
    fn eq(&self, other: &Self) -> bool {
        self.coefficient == other.coefficient && are_same_bag(&self.factors, &other.factors)
    }
}

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        (self.bits, self.constant) == (other.bits, other.constant)
            && are_same_bag(&self.terms, &other.terms)
    }
}

pub(super) fn mask(bits: u32) -> u128 {
    u128::MAX >> (u128::BITS - bits)
}

pub(super) fn signed(number: u128, bits: u32) -> i128 {
    let spare = u128::BITS - bits;
    (number << spare).cast_signed() >> spare
}

impl Factor {
    fn parts(&self) -> &[Expr] {
        match self {
            Self::Value(..) | Self::Iteration(_) => &[],
            Self::Extended { inner, .. } | Self::Quotient(inner, _) => std::slice::from_ref(inner),
            Self::Extreme(_, pair) => &pair[..],
        }
    }

    fn resized(&self, bits: u32) -> Expr {
        match self {
            Self::Extended { inner, is_signed } => inner.resize(bits, *is_signed),
            _ => Expr::of_factor(self.clone(), bits),
        }
    }
}

impl Expr {
    /// A number, wrapped to this width.
    ///
    /// # Panics
    /// Unless the width is from 1 to 128 bits.
    #[track_caller]
    pub fn constant(bits: u32, number: i128) -> Self {
        assert!(
            (1..=u128::BITS).contains(&bits),
            "no expression has {bits} bits"
        );
        Self {
            bits,
            constant: number.cast_unsigned() & mask(bits),
            terms: Vec::new(),
        }
    }

    pub(super) fn of_factor(factor: Factor, bits: u32) -> Self {
        let term = Term {
            coefficient: 1,
            factors: vec![factor],
        };
        Self {
            bits,
            constant: 0,
            terms: vec![term],
        }
    }

    /// Its width.
    pub fn bits(&self) -> u32 {
        self.bits
    }

    /// The number that it is, read as unsigned.
    pub fn as_unsigned(&self) -> Option<u64> {
        self.as_number()?.try_into().ok()
    }

    /// The number that it is, read as signed.
    pub fn as_int(&self) -> Option<i64> {
        signed(self.as_number()?, self.bits).try_into().ok()
    }

    pub(super) fn as_number(&self) -> Option<u128> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// The sum of two expressions.
    ///
    /// # Panics
    /// This and the next two panic if the widths differ.
    #[must_use]
    #[track_caller]
    pub fn plus(&self, other: &Self) -> Self {
        assert_eq!(self.bits, other.bits, "the expressions differ in width");
        let mut sum = self.offset(other.constant.cast_signed());
        for term in &other.terms {
            sum.add_term(term.coefficient, &term.factors);
        }
        sum
    }

    /// Their difference.
    #[must_use]
    #[track_caller]
    pub fn minus(&self, other: &Self) -> Self {
        self.plus(&other.scaled(-1))
    }

    /// Their product.
    #[must_use]
    #[track_caller]
    pub fn times(&self, other: &Self) -> Self {
        let variable_part = Self {
            constant: 0,
            ..other.clone()
        };
        let mut product = self
            .scaled(other.constant.cast_signed())
            .plus(&variable_part.scaled(self.constant.cast_signed()));
        for left in &self.terms {
            for right in &other.terms {
                let factors = [&left.factors[..], &right.factors].concat();
                product.add_term(left.coefficient.wrapping_mul(right.coefficient), &factors);
            }
        }
        product
    }

    pub(super) fn offset(&self, number: i128) -> Self {
        let constant = self.constant.wrapping_add_signed(number) & mask(self.bits);
        Self {
            constant,
            ..self.clone()
        }
    }

    pub(super) fn scaled(&self, number: i128) -> Self {
        let times = |coefficient: u128| coefficient.wrapping_mul(number.cast_unsigned());
        let mut scaled = Self::constant(self.bits, times(self.constant).cast_signed());
        for term in &self.terms {
            scaled.add_term(times(term.coefficient), &term.factors);
        }
        scaled
    }

    fn add_term(&mut self, coefficient: u128, factors: &[Factor]) {
        let like = self
            .terms
            .iter()
            .position(|term| are_same_bag(&term.factors, factors));
        let at = like.unwrap_or_else(|| {
            self.terms.push(Term {
                coefficient: 0,
                factors: factors.to_vec(),
            });
            self.terms.len() - 1
        });
        let term = &mut self.terms[at];
        term.coefficient = term.coefficient.wrapping_add(coefficient) & mask(self.bits);
        if term.coefficient == 0 {
            self.terms.remove(at);
        }
    }

    /// The expression at another width: cut, or filled with its sign or with zeros.
    #[must_use]
    pub fn resize(&self, bits: u32, is_signed: bool) -> Self {
        if bits == self.bits {
            return self.clone();
        }
        if bits < self.bits {
            // Cutting commutes with sums and products.
            return self.rebuilt(bits, |factor| factor.resized(bits));
        }
        match (self.as_number(), self.as_factor()) {
            (Some(number), _) if is_signed => Self::constant(bits, signed(number, self.bits)),
            (Some(number), _) => Self::constant(bits, number.cast_signed()),
            // What was filled with zeros has no sign to spread.
            (
                _,
                Some(Factor::Extended {
                    inner,
                    is_signed: was_signed,
                }),
            ) if is_signed || !was_signed => inner.resize(bits, *was_signed),
            _ => Self::of_factor(
                Factor::Extended {
                    inner: Arc::new(self.clone()),
                    is_signed,
                },
                bits,
            ),
        }
    }

    /// The same polynomial, with an expression of this width in the place of each factor.
    fn rebuilt(&self, bits: u32, mut replace: impl FnMut(&Factor) -> Self) -> Self {
        let mut sum = Self::constant(bits, self.constant.cast_signed());
        for term in &self.terms {
            let coefficient = Self::constant(bits, term.coefficient.cast_signed());
            let factors = term.factors.iter().map(&mut replace);
            sum = sum.plus(&factors.fold(coefficient, |product, factor| product.times(&factor)));
        }
        sum
    }

    pub(super) fn as_factor(&self) -> Option<&Factor> {
        match &self.terms[..] {
            [
                Term {
                    coefficient: 1,
                    factors,
                },
            ] if self.constant == 0 && factors.len() == 1 => factors.first(),
            _ => None,
        }
    }

    /// `divisor` is not zero.
    pub(super) fn divided(&self, divisor: u128) -> Self {
        match self.as_number() {
            _ if divisor == 1 => self.clone(),
            Some(number) => Self::constant(self.bits, (number / divisor).cast_signed()),
            None => Self::of_factor(Factor::Quotient(Arc::new(self.clone()), divisor), self.bits),
        }
    }

    pub(super) fn extreme(&self, which: Extreme, other: &Self) -> Self {
        let is_less = match (self.as_number(), other.as_number()) {
            _ if self == other => true,
            (Some(a), Some(b)) if which.is_signed => signed(a, self.bits) < signed(b, self.bits),
            (Some(a), Some(b)) => a < b,
            (Some(0), _) if !which.is_signed => true,
            (_, Some(0)) if !which.is_signed => false,
            _ => {
                let pair = Arc::new([self.clone(), other.clone()]);
                return Self::of_factor(Factor::Extreme(which, pair), self.bits);
            }
        };
        if is_less == which.is_max {
            other.clone()
        } else {
            self.clone()
        }
    }

    /// How many of its lowest bits are always zero.
    pub(super) fn trailing_zeros(&self) -> u32 {
        let coefficients = self.terms.iter().map(|term| term.coefficient);
        let all = coefficients.fold(self.constant, |all, coefficient| all | coefficient);
        all.trailing_zeros().min(self.bits)
    }

    fn factors(&self) -> impl Iterator<Item = &Factor> {
        self.terms.iter().flat_map(|term| &term.factors)
    }

    /// Whether any factor, however deep, passes the test.
    pub(super) fn has(&self, test: &impl Fn(&Factor) -> bool) -> bool {
        self.factors()
            .any(|factor| test(factor) || factor.parts().iter().any(|part| part.has(test)))
    }

    /// How many factors it has, however deep.
    pub(super) fn size(&self) -> usize {
        let size_of = |factor: &Factor| 1 + factor.parts().iter().map(Self::size).sum::<usize>();
        self.factors().map(size_of).sum()
    }

    /// The expression in one iteration of the loop with this header. The first has the number 0.
    #[must_use]
    pub fn at_iteration(&self, header: Block, number: &Self) -> Self {
        let at = |part: &Self| part.at_iteration(header, number);
        self.rebuilt(self.bits, |factor| {
            let replaced = match factor {
                Factor::Iteration(counted) if *counted == header => number.clone(),
                Factor::Value(..) | Factor::Iteration(_) => {
                    Self::of_factor(factor.clone(), self.bits)
                }
                Factor::Extended { inner, is_signed } => at(inner).resize(self.bits, *is_signed),
                Factor::Quotient(dividend, divisor) => at(dividend).divided(*divisor),
                Factor::Extreme(which, pair) => at(&pair[0]).extreme(*which, &at(&pair[1])),
            };
            replaced.resize(self.bits, false)
        })
    }

    /// The expression as `rest + step * iteration(header)`. Both parts may still have that counter.
    pub(super) fn split_off_step(&self, header: Block) -> (Self, Self) {
        let mut rest = Self::constant(self.bits, self.constant.cast_signed());
        let mut step = Self::constant(self.bits, 0);
        for term in &self.terms {
            let mut factors = term.factors.clone();
            match factors
                .iter()
                .position(|it| *it == Factor::Iteration(header))
            {
                Some(_) if factors.len() == 1 => step = step.offset(term.coefficient.cast_signed()),
                Some(at) => {
                    factors.remove(at);
                    step.add_term(term.coefficient, &factors);
                }
                None => rest.add_term(term.coefficient, &factors),
            }
        }
        (rest, step)
    }

    /// The expression as text, such as `4 * iteration(%loop) + %start`.
    pub fn display(&self, f: &Function) -> String {
        let mut parts = Vec::from_iter(self.terms.iter().map(|term| self.display_term(f, term)));
        if self.constant != 0 || parts.is_empty() {
            parts.push(signed(self.constant, self.bits).to_string());
        }
        parts.join(" + ").replace("+ -", "- ")
    }

    fn display_term(&self, f: &Function, term: &Term) -> String {
        let factors = term.factors.iter().map(|factor| match factor {
            Factor::Value(value, bits) if *bits == self.bits => f.display(*value),
            Factor::Value(value, _) => format!("trunc({})", f.display(*value)),
            Factor::Iteration(header) => format!("iteration({})", f.display(*header)),
            Factor::Extended {
                inner,
                is_signed: true,
            } => format!("sext({})", inner.display(f)),
            Factor::Extended { inner, .. } => format!("zext({})", inner.display(f)),
            Factor::Quotient(dividend, divisor) => {
                format!("udiv({}, {divisor})", dividend.display(f))
            }
            Factor::Extreme(which, pair) => {
                let sign = if which.is_signed { "s" } else { "u" };
                let name = if which.is_max { "max" } else { "min" };
                format!(
                    "{sign}{name}({}, {})",
                    pair[0].display(f),
                    pair[1].display(f)
                )
            }
        });
        let product = Vec::from_iter(factors).join(" * ");
        match signed(term.coefficient, self.bits) {
            _ if term.coefficient == 1 => product,
            -1 => format!("-{product}"),
            coefficient => format!("{coefficient} * {product}"),
        }
    }
}
