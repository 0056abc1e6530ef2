//! The algebra of comparisons: negating one, and exchanging its operands.

use crate::Predicate;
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

/// The same for floats. An ordered comparison is false for a NaN, so its opposite is an unordered
/// one.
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
    /// use irpipe::Predicate;
    ///
    /// assert_eq!(Predicate::Slt.swapped(), Predicate::Sgt);
    /// assert_eq!(Predicate::Eq.swapped(), Predicate::Eq);
    /// ```
    #[must_use]
    pub fn swapped(self) -> Self {
        self.partner(&MIRRORED)
    }

    /// The predicate that gives the opposite result in an `icmp`.
    ///
    /// ```
    /// use irpipe::Predicate;
    ///
    /// assert_eq!(Predicate::Ult.icmp_inverse(), Predicate::Uge);
    /// assert_eq!(Predicate::Ult.fcmp_inverse(), Predicate::Oge);
    /// ```
    ///
    /// # Panics
    /// This and the next panic for a predicate that their instruction does not have.
    #[must_use]
    #[track_caller]
    pub fn icmp_inverse(self) -> Self {
        self.opposite(&INTEGER_OPPOSITES, "icmp")
    }

    /// The predicate that gives the opposite result in an `fcmp`.
    #[must_use]
    #[track_caller]
    pub fn fcmp_inverse(self) -> Self {
        self.opposite(&FLOAT_OPPOSITES, "fcmp")
    }

    #[track_caller]
    fn opposite(self, pairs: &[(Self, Self)], instruction: &str) -> Self {
        let opposite = self.partner(pairs);
        assert!(
            opposite != self,
            "`{instruction}` has no predicate `{self}`"
        );
        opposite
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
