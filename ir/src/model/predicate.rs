//! The algebra of comparisons: negating one, and exchanging its operands.

use crate::{Opcode, Predicate};
use Predicate::*;

/// Pairs in which one holds for `a, b` exactly if the other holds for `b, a`.
const MIRRORED: [(Predicate, Predicate); 6] = [
    (Sgt, Slt),
    (Sge, Sle),
    (Ugt, Ult),
    (Uge, Ule),
    (Ogt, Olt),
    (Oge, Ole),
];

/// Pairs of which exactly one holds for any two integers.
const INTEGER_OPPOSITES: [(Predicate, Predicate); 5] =
    [(Eq, Ne), (Sgt, Sle), (Sge, Slt), (Ugt, Ule), (Uge, Ult)];

/// The same for floats. An ordered comparison is false for a NaN, so its opposite is an unordered one.
const FLOAT_OPPOSITES: [(Predicate, Predicate); 8] = [
    (Oeq, Une),
    (One, Ueq),
    (Ogt, Ule),
    (Oge, Ult),
    (Olt, Uge),
    (Ole, Ugt),
    (Ord, Uno),
    (False, True),
];

impl Predicate {
    /// The predicate that gives the same result when the operands change places.
    ///
    /// ```
    /// use irpipe_ir::Predicate;
    ///
    /// assert_eq!(Predicate::Slt.swapped(), Predicate::Sgt);
    /// assert_eq!(Predicate::Eq.swapped(), Predicate::Eq);
    /// ```
    #[must_use]
    pub fn swapped(self) -> Self {
        self.partner(&MIRRORED)
    }

    /// The predicate that gives the opposite result in an `icmp` or an `fcmp`, whichever `opcode` is.
    ///
    /// ```
    /// use irpipe_ir::{Opcode, Predicate};
    ///
    /// assert_eq!(Predicate::Ult.inverse(Opcode::ICmp), Predicate::Uge);
    /// assert_eq!(Predicate::Ult.inverse(Opcode::FCmp), Predicate::Oge);
    /// ```
    #[must_use]
    pub fn inverse(self, opcode: Opcode) -> Self {
        self.partner(if opcode == Opcode::FCmp {
            &FLOAT_OPPOSITES
        } else {
            &INTEGER_OPPOSITES
        })
    }

    /// The other of its pair, or itself if it is in none.
    fn partner(self, pairs: &[(Self, Self)]) -> Self {
        let both_ways = pairs
            .iter()
            .flat_map(|&(first, second)| [(first, second), (second, first)]);
        both_ways
            .into_iter()
            .find(|pair| pair.0 == self)
            .map_or(self, |pair| pair.1)
    }
}
