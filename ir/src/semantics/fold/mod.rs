//! What each operation gives for known operands.
//!
//! The arithmetic of the language is written here once, in [`integer`] and [`float`], on plain
//! numbers. Two callers build on it: the interpreter, whose values may be partly unknown, and
//! [`Function::fold`](crate::Function::fold) in `constants`, whose values are the module's
//! constants.
//!
//! A new operation is one arm in `integer::binary`, `FloatOperation::of_opcode` or `cast`. Those
//! matches have no wildcard, so the compiler points to them.

mod addresses;
mod constants;
pub mod float;
pub mod integer;
mod intrinsics;
mod lanes;
mod number;

pub use intrinsics::Combiner;
pub use number::Integer;

/// Why an operation gives no number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoValue {
    /// The result is poison, as when a flag's promise is broken.
    Poison,
    /// The behaviour is undefined.
    DivisionByZero,
    /// The behaviour is undefined: the least integer is divided by -1.
    DivisionOverflow,
    /// There is a result, but it is not worked out here.
    Unknown,
}

pub type Folded<T> = Result<T, NoValue>;

/// The value, or poison if it breaks a promise.
fn unless_poison<T>(is_poison: bool, value: T) -> Folded<T> {
    if is_poison {
        Err(NoValue::Poison)
    } else {
        Ok(value)
    }
}
