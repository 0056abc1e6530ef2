//! The integers that `range(...)` allows.

use super::{AttributeKind, Attributes};
use crate::Module;

/// The integers from a start up to, but without, an end. The range wraps round where the end is the
/// lower of the two, and is empty where they are equal.
///
/// ```
/// use irpipe::{Module, Place};
///
/// let module = Module::new();
/// let attributes = module.parse_attributes("range(i8 -1, 2)", Place::Result)?;
/// let range = attributes.range(&module).unwrap();
/// assert_eq!((range.bits(), range.start(), range.end()), (8, 255, 2));
/// assert!(range.contains(255) && range.contains(1) && !range.contains(2));
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IntRange {
    bits: u32,
    start: u128,
    end: u128,
}

impl IntRange {
    /// The width of the integer type.
    pub fn bits(self) -> u32 {
        self.bits
    }

    /// The first value inside, read as unsigned.
    pub fn start(self) -> u128 {
        self.start
    }

    /// The first value outside, read as unsigned.
    pub fn end(self) -> u128 {
        self.end
    }

    /// Whether a value, read as unsigned, is inside.
    pub fn contains(self, value: u128) -> bool {
        if self.start <= self.end {
            (self.start..self.end).contains(&value)
        } else {
            value >= self.start || value < self.end
        }
    }
}

impl Attributes {
    /// The `range` among these attributes, unless its type has more than 128 bits.
    pub fn range(&self, module: &Module) -> Option<IntRange> {
        let (start, end) = self.get(AttributeKind::Range)?.as_range()?;
        let bits = module.type_of(start).int_bits()?;
        let mask = u128::MAX >> u128::BITS.checked_sub(bits)?;
        let unsigned = |bound| Some(i128::try_from(module.as_big_int(bound)?).ok()? as u128 & mask);
        Some(IntRange {
            bits,
            start: unsigned(start)?,
            end: unsigned(end)?,
        })
    }
}
