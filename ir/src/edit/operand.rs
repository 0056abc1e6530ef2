//! Plain numbers as operands of the builder.

use super::Builder;
use crate::Value;
use crate::diagnostic::{Code, Result};

/// The right side of an arithmetic instruction or an `icmp`: a value, or a number that takes the
/// type of the left side, as in `b.shl(x, 3)`.
pub trait Operand {
    /// The value, or else the number.
    #[doc(hidden)]
    fn into_value(self) -> Result<Value, i64>;
}

impl<T: Into<Value>> Operand for T {
    #[inline]
    fn into_value(self) -> Result<Value, i64> {
        Ok(self.into())
    }
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Operand for $number {
            fn into_value(self) -> Result<Value, i64> {
                Err(self.into())
            }
        }
    )*};
}

numbers!(i32, u32, i64);

impl Builder<'_, '_> {
    /// Both operands as values. A number that the type of `lhs` cannot hold is refused.
    #[track_caller]
    pub(super) fn pair(&self, lhs: Value, rhs: impl Operand) -> Result<[Value; 2]> {
        let number = match rhs.into_value() {
            Ok(rhs) => return Ok([lhs, rhs]),
            Err(number) => number,
        };
        self.live(lhs)?;
        let ty = self.type_of(lhs);
        if self.scalar_type(ty).is_int() {
            let rhs = self.int(ty, number);
            if self.equals_int(rhs, number) {
                return Ok([lhs, rhs]);
            }
        }
        let message = format!("{number} is not a value of type {}", self.display_type(ty));
        Err(self
            .refusal(Code::TypeMismatch, message)
            .help("a number takes the type of the left operand, which must be an integer that can hold it"))
    }
}
