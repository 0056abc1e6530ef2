//! Patterns for trees of instructions, where a `match` on [`Op`] would nest deeply.
//!
//! A pattern is built from the functions here. Its leaves are a [`Capture`], which takes any value;
//! a [`Value`], which must be that one; and an `i64`, which is that integer or a vector of it. A
//! commutative operation matches with its operands in either order, and a comparison also with them
//! swapped.
//!
//! ```
//! use irpipe::Module;
//! use irpipe::utilities::pattern::{Capture, Pattern, add, mul};
//!
//! let module: Module = "
//!     define i32 @f(i32 %a, i32 %b) {
//!       %twice = mul i32 2, %a
//!       %sum = add i32 %b, %twice
//!       ret i32 %sum
//!     }".parse()?;
//! let f = module.functions().next().unwrap();
//! let [x, y] = Capture::several();
//! assert!(add(mul(&x, 2), &y).matches(&f, f.find("sum").unwrap()));
//! assert_eq!([x.get(), y.get()], [f.argument(0), f.argument(1)]);
//! # Ok::<(), irpipe::Diagnostic>(())
//! ```

use std::cell::Cell;

use irpipe_ir::{Flags, Function, Inst, Op, Opcode, Predicate, Value};

/// Something that a value may or may not look like.
pub trait Pattern {
    /// Whether the value fits, and `rest` then holds. `rest` is called for each way in which it
    /// fits, with the captures set accordingly, so that a later part of a pattern can send an
    /// earlier one to try its other order.
    fn matches_and(&self, f: &Function, value: Value, rest: &dyn Fn() -> bool) -> bool;

    /// Whether the value fits. If so, the pattern's captures hold what they matched.
    fn matches(&self, f: &Function, value: impl Into<Value>) -> bool
    where
        Self: Sized,
    {
        self.matches_and(f, value.into(), &|| true)
    }
}

/// Takes any value, and remembers it.
#[derive(Debug, Default)]
pub struct Capture(Cell<Option<Value>>);

impl Capture {
    /// As many new captures as the left side of the `let` names.
    pub fn several<const N: usize>() -> [Self; N] {
        std::array::from_fn(|_| Self::default())
    }

    /// The value that it took last.
    ///
    /// # Panics
    /// If it has taken none.
    #[track_caller]
    pub fn get(&self) -> Value {
        self.0
            .get()
            .expect("this capture was not part of a pattern that matched")
    }

    /// A pattern for the value that this capture has taken further to the left.
    pub fn again(&self) -> impl Pattern {
        satisfying(|_, value| self.0.get() == Some(value))
    }
}

impl Pattern for &Capture {
    fn matches_and(&self, _: &Function, value: Value, rest: &dyn Fn() -> bool) -> bool {
        self.0.set(Some(value));
        rest()
    }
}

impl Pattern for Value {
    fn matches_and(&self, _: &Function, value: Value, rest: &dyn Fn() -> bool) -> bool {
        value == *self && rest()
    }
}

/// It may be meant as signed or as unsigned, so both -1 and 255 match all ones of an `i8`.
impl Pattern for i64 {
    fn matches_and(&self, f: &Function, value: Value, rest: &dyn Fn() -> bool) -> bool {
        f.equals_int(value, *self) && rest()
    }
}

/// A pattern that is a closure with the arguments of [`Pattern::matches_and`].
struct Custom<F>(F);

impl<F: Fn(&Function, Value, &dyn Fn() -> bool) -> bool> Pattern for Custom<F> {
    fn matches_and(&self, f: &Function, value: Value, rest: &dyn Fn() -> bool) -> bool {
        (self.0)(f, value, rest)
    }
}

/// A pattern for instructions only.
fn instruction(fits: impl Fn(&Function, Inst, &dyn Fn() -> bool) -> bool) -> impl Pattern {
    Custom(move |f: &Function, value: Value, rest: &dyn Fn() -> bool| {
        value.as_inst().is_some_and(|inst| fits(f, inst, rest))
    })
}

/// Any value that `test` accepts.
pub fn satisfying(test: impl Fn(&Function, Value) -> bool) -> impl Pattern {
    Custom(move |f: &Function, value: Value, rest: &dyn Fn() -> bool| test(f, value) && rest())
}

/// Any value.
pub fn any() -> impl Pattern {
    satisfying(|_, _| true)
}

/// A value that fits both patterns. With a capture as one of them, this names a part of a tree.
pub fn both(first: impl Pattern, second: impl Pattern) -> impl Pattern {
    Custom(move |f: &Function, value: Value, rest: &dyn Fn() -> bool| {
        first.matches_and(f, value, &|| second.matches_and(f, value, rest))
    })
}

/// A constant that fits the pattern.
pub fn constant(inner: impl Pattern) -> impl Pattern {
    both(satisfying(|_, value| value.is_constant()), inner)
}

/// An instruction with just one use that fits the pattern, and so will be dead once that user is
/// replaced.
pub fn one_use(inner: impl Pattern) -> impl Pattern {
    both(
        satisfying(|f, value| value.as_inst().is_some() && f.uses(value).take(2).count() == 1),
        inner,
    )
}

/// An instruction that has at least these flags, and fits the pattern.
///
/// ```
/// use irpipe::utilities::pattern::{Pattern, add, any, any_icmp, flagged};
/// use irpipe::{Flags, Module, Predicate};
///
/// let module: Module = "
///     define i1 @f(i8 %x) {
///       %next = add nsw i8 %x, 1
///       %more = icmp slt i8 %x, %next
///       ret i1 %more
///     }".parse()?;
/// let f = module.functions().next().unwrap();
/// let predicate = std::cell::Cell::new(Predicate::Eq);
/// let shape = |flags| any_icmp(&predicate, flagged(flags, add(any(), 1)), any());
/// assert!(!shape(Flags::NUW).matches(&f, f.find("more").unwrap()));
/// assert!(shape(Flags::NSW).matches(&f, f.find("more").unwrap()));
/// assert_eq!(predicate.get(), Predicate::Sgt);
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
pub fn flagged(flags: Flags, inner: impl Pattern) -> impl Pattern {
    instruction(move |f, inst, rest| {
        f.flags(inst).contains(flags) && inner.matches_and(f, inst.into(), rest)
    })
}

/// Any arithmetic on two operands, with any flags.
pub fn binary(opcode: Opcode, lhs: impl Pattern, rhs: impl Pattern) -> impl Pattern {
    instruction(move |f, inst, rest| {
        let in_order = |first, second| {
            lhs.matches_and(f, f.operand(inst, first), &|| {
                rhs.matches_and(f, f.operand(inst, second), rest)
            })
        };
        f.opcode(inst) == opcode
            && opcode.is_binary()
            && (in_order(0, 1) || opcode.is_commutative() && in_order(1, 0))
    })
}

macro_rules! binary_patterns {
    ($($name:ident $opcode:ident),*) => {$(
        #[doc = concat!("`", stringify!($name), " lhs, rhs`")]
        pub fn $name(lhs: impl Pattern, rhs: impl Pattern) -> impl Pattern {
            binary(Opcode::$opcode, lhs, rhs)
        }
    )*};
}

binary_patterns!(add Add, sub Sub, mul Mul, shl Shl, lshr LShr, ashr AShr, and And, or Or, xor Xor);

/// `xor value, -1`
pub fn not(value: impl Pattern) -> impl Pattern {
    xor(value, -1)
}

/// A conversion such as `zext`, to any type.
pub fn cast(opcode: Opcode, value: impl Pattern) -> impl Pattern {
    instruction(move |f, inst, rest| {
        f.opcode(inst) == opcode
            && opcode.is_cast()
            && value.matches_and(f, f.operand(inst, 0), rest)
    })
}

/// `icmp predicate lhs, rhs`
pub fn icmp(predicate: Predicate, lhs: impl Pattern, rhs: impl Pattern) -> impl Pattern {
    comparison(move |found| found == predicate, lhs, rhs)
}

/// Any `icmp`. `predicate` is set to what holds between `lhs` and `rhs`, in that order.
pub fn any_icmp(predicate: &Cell<Predicate>, lhs: impl Pattern, rhs: impl Pattern) -> impl Pattern {
    let take = move |found| {
        predicate.set(found);
        true
    };
    comparison(take, lhs, rhs)
}

fn comparison(
    accepts: impl Fn(Predicate) -> bool,
    lhs: impl Pattern,
    rhs: impl Pattern,
) -> impl Pattern {
    instruction(move |f, inst, rest| {
        let Op::ICmp {
            predicate,
            lhs: first,
            rhs: second,
            ..
        } = f.op(inst)
        else {
            return false;
        };
        let in_order =
            |first, second| lhs.matches_and(f, first, &|| rhs.matches_and(f, second, rest));
        accepts(predicate) && in_order(first, second)
            || accepts(predicate.swapped()) && in_order(second, first)
    })
}

/// `select condition, if_true, if_false`
pub fn select(
    condition: impl Pattern,
    if_true: impl Pattern,
    if_false: impl Pattern,
) -> impl Pattern {
    instruction(move |f, inst, rest| {
        let arms = || {
            if_true.matches_and(f, f.operand(inst, 1), &|| {
                if_false.matches_and(f, f.operand(inst, 2), rest)
            })
        };
        f.opcode(inst) == Opcode::Select && condition.matches_and(f, f.operand(inst, 0), &arms)
    })
}
