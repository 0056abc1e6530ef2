//! Floating-point instructions on values that may be partly unknown.
//!
//! The arithmetic is in [`fold::float`](float). What is added here is all that LLVM leaves open:
//! the sign and payload of a NaN, the sign of a zero under `nsz`, and the whole result under the
//! flags that allow a rewrite.

use irpipe_ir::internal::{from_f64, to_f64};
use irpipe_ir::semantics::fold::float::{self, FloatClasses, FloatOperation, NanRule};
use irpipe_ir::semantics::fold::{Integer, NoValue};
use irpipe_ir::{Flags, FloatKind, IntrinsicKind, Opcode, Predicate, Type};

use super::{Machine, Mode};
use crate::value::{Definedness, RuntimeType, RuntimeValue, Scalar};
use crate::{Result, Stop, not_modelled};

/// The flags that let LLVM compute another number altogether.
const ALLOWS_REWRITE: Flags = Flags::REASSOC
    .union(Flags::ARCP)
    .union(Flags::CONTRACT)
    .union(Flags::AFN);
/// The flags that can make poison.
const MAKES_POISON: Flags = Flags::NNAN.union(Flags::NINF);

/// The bits of some operands, or else the definedness of a result that depends on them.
type Usable<T> = Result<T, Definedness>;

fn ppc_fp128() -> Stop {
    not_modelled("arithmetic on `ppc_fp128`")
}

/// The one class that a value is in.
pub(super) fn class_of(kind: FloatKind, bits: &Integer) -> Result<FloatClasses> {
    if kind == FloatKind::PpcFp128 {
        return Err(ppc_fp128());
    }
    Ok(FloatClasses::of(kind, bits.low()))
}

/// The functions of `math.h` that the host's `f64` computes, so that the last digit may differ from
/// what LLVM folds them to. One that takes a single operand ignores the second.
fn approximation(name: &str) -> Option<fn(f64, f64) -> f64> {
    Some(match name {
        "sin" => |x, _| x.sin(),
        "cos" => |x, _| x.cos(),
        "tan" => |x, _| x.tan(),
        "asin" => |x, _| x.asin(),
        "acos" => |x, _| x.acos(),
        "atan" => |x, _| x.atan(),
        "atan2" => f64::atan2,
        "sinh" => |x, _| x.sinh(),
        "cosh" => |x, _| x.cosh(),
        "tanh" => |x, _| x.tanh(),
        "exp" => |x, _| x.exp(),
        "exp2" => |x, _| x.exp2(),
        "exp10" => |x, _| 10f64.powf(x),
        "expm1" => |x, _| x.exp_m1(),
        "log" => |x, _| x.ln(),
        "log2" => |x, _| x.log2(),
        "log10" => |x, _| x.log10(),
        "log1p" => |x, _| x.ln_1p(),
        "cbrt" => |x, _| x.cbrt(),
        "hypot" => f64::hypot,
        "pow" => f64::powf,
        _ => return None,
    })
}

/// The format stores the leading bit of its significand, which must be set unless the exponent is
/// zero.
fn is_canonical_x87(bits: &Integer) -> bool {
    const LEADING_BIT: u32 = 63;
    const EXPONENT_BITS: u32 = 15;
    bits.bit(LEADING_BIT) != bits.shr(LEADING_BIT + 1).wrap(EXPONENT_BITS).is_zero()
}

fn count_zeros(kind: FloatKind, operands: &[u128]) -> usize {
    operands
        .iter()
        .filter(|&&bits| FloatClasses::of(kind, bits).intersects(FloatClasses::ZERO))
        .count()
}

impl Machine<'_> {
    fn float_operand(
        &mut self,
        kind: FloatKind,
        flags: Flags,
        value: &Scalar,
    ) -> Result<Usable<u128>> {
        let value = self.resolve(value, kind.bits());
        let class = class_of(kind, &value.bits)?;
        if kind == FloatKind::X86Fp80
            && self.mode == Mode::Before
            && value.is_known()
            && !is_canonical_x87(&value.bits)
        {
            return Err(not_modelled("an `x86_fp80` that no arithmetic gives"));
        }
        // A NaN with any sign and payload is still a NaN.
        let is_some_nan = class == FloatClasses::QUIET_NAN
            && value
                .unknown_bits()
                .without(&float::open_bits_of_nan(kind))
                .is_zero();
        if !value.is_known() && !is_some_nan {
            return Ok(Err(if flags.intersects(MAKES_POISON) {
                Definedness::Poison
            } else {
                value.definedness
            }));
        }
        self.check_is_modelled(class)?;
        Ok(if class.is_ruled_out_by(flags) {
            Err(Definedness::Poison)
        } else if class == FloatClasses::SIGNALLING_NAN && self.mode == Mode::Before {
            // LLVM may treat a signalling NaN as a quiet one, or pass it on as it is.
            Err(Definedness::Arbitrary)
        } else {
            Ok(value.bits.low())
        })
    }

    fn float_operands(
        &mut self,
        kind: FloatKind,
        flags: Flags,
        values: &[&Scalar],
    ) -> Result<Usable<Vec<u128>>> {
        let mut operands = Vec::new();
        let mut worst = None;
        for value in values {
            match self.float_operand(kind, flags, value)? {
                Ok(bits) => operands.push(bits),
                Err(definedness) => worst = worst.max(Some(definedness)),
            }
        }
        Ok(worst.map_or(Ok(operands), Err))
    }

    /// Gives up on a number that the attributes of the function let LLVM treat as another.
    fn check_is_modelled(&self, class: FloatClasses) -> Result<()> {
        const ANY: FloatClasses = FloatClasses(u32::MAX);
        const LICENCES: [(&str, FloatClasses); 5] = [
            ("no-nans-fp-math", FloatClasses::NAN),
            ("no-infs-fp-math", FloatClasses::INFINITE),
            ("no-signed-zeros-fp-math", FloatClasses::ZERO),
            ("approx-func-fp-math", ANY),
            ("unsafe-fp-math", ANY),
        ];
        if self.mode == Mode::Program {
            return Ok(());
        }
        let attributes = self.function_attributes();
        if class.intersects(FloatClasses::SUBNORMAL) && float::may_flush_subnormals(attributes) {
            return Err(not_modelled("subnormal numbers that may be flushed"));
        }
        for (key, covered) in LICENCES {
            if class.intersects(covered)
                && attributes.string(key).is_some_and(|value| value == "true")
            {
                return Err(not_modelled(format!(
                    "a number that \"{key}\" lets LLVM change"
                )));
            }
        }
        Ok(())
    }

    /// What fast-math flags make of a value that a `phi`, `select` or call passes on.
    #[inline]
    pub(super) fn apply_fast_math(
        &mut self,
        flags: Flags,
        ty: Type,
        value: RuntimeValue,
    ) -> Result<RuntimeValue> {
        if !flags.intersects(Flags::FAST) {
            return Ok(value);
        }
        self.runtime_type(ty)?
            .map(&value, &mut |lane, scalar| match lane {
                RuntimeType::Float(kind) => self.under_flags(*kind, flags, scalar),
                _ => Ok(scalar.clone()),
            })
    }

    /// Applies `nnan`, `ninf` and `nsz` to one value.
    fn under_flags(&mut self, kind: FloatKind, flags: Flags, value: &Scalar) -> Result<Scalar> {
        if !flags.intersects(MAKES_POISON | Flags::NSZ) {
            return Ok(value.clone());
        }
        Ok(match self.float_operand(kind, flags, value)? {
            Err(definedness) => Scalar::unknown(kind.bits(), definedness),
            Ok(bits) if flags.contains(Flags::NSZ) && count_zeros(kind, &[bits]) == 1 => {
                self.with_open_sign(kind, bits)
            }
            Ok(_) => value.clone(),
        })
    }

    fn with_open_sign(&self, kind: FloatKind, bits: u128) -> Scalar {
        self.left_open(bits.into(), Integer::sign_bit(kind.bits()))
    }

    /// The value for a result that has been computed as `bits`.
    fn float_result(&mut self, kind: FloatKind, flags: Flags, bits: u128) -> Result<Scalar> {
        if flags.intersects(ALLOWS_REWRITE) && self.mode == Mode::Before {
            // A rewritten computation may overflow where this one did not.
            let definedness = if flags.intersects(MAKES_POISON) {
                Definedness::Poison
            } else {
                Definedness::Arbitrary
            };
            return Ok(Scalar::unknown(kind.bits(), definedness));
        }
        let bits = Integer::from(bits);
        let class = class_of(kind, &bits)?;
        self.check_is_modelled(class)?;
        let result = if class.intersects(FloatClasses::NAN) {
            self.left_open(bits, float::open_bits_of_nan(kind))
        } else {
            Scalar::new(bits)
        };
        self.under_flags(kind, flags, &result)
    }

    /// An operation on floats of one kind; none if it is not modelled for that kind.
    pub fn float_operation(
        &mut self,
        operation: FloatOperation,
        flags: Flags,
        kind: FloatKind,
        values: &[&Scalar],
    ) -> Result<Option<Scalar>> {
        if operation.is_on_sign_only() && kind != FloatKind::PpcFp128 {
            return self.change_sign(operation, flags, kind, values).map(Some);
        }
        let operands = match self.float_operands(kind, flags, values)? {
            Ok(operands) => operands,
            Err(definedness) => {
                return Ok(operation
                    .apply(kind, &[])
                    .ok()
                    .map(|_| Scalar::unknown(kind.bits(), definedness)));
            }
        };
        let Ok(result) = operation.apply(kind, &operands) else {
            return Ok(None);
        };
        let is_open = match operation {
            FloatOperation::Min(NanRule::IgnoreQuiet)
            | FloatOperation::Max(NanRule::IgnoreQuiet)
                if count_zeros(kind, &operands) == 2 =>
            {
                return Ok(Some(self.with_open_sign(kind, result)));
            }
            FloatOperation::MulAdd => {
                FloatOperation::FusedMulAdd.apply(kind, &operands) != Ok(result)
            }
            // The sign of a zero operand shows in more than a zero result.
            FloatOperation::Div => flags.contains(Flags::NSZ) && count_zeros(kind, &operands) > 0,
            _ => false,
        };
        self.float_result(kind, loosen_if(is_open, flags), result)
            .map(Some)
    }

    /// `fneg`, `fabs` and `copysign` are operations on bits, so they keep what is known of a partly
    /// known value.
    fn change_sign(
        &mut self,
        operation: FloatOperation,
        flags: Flags,
        kind: FloatKind,
        values: &[&Scalar],
    ) -> Result<Scalar> {
        let width = kind.bits();
        let sign = Scalar::new(Integer::sign_bit(width));
        let value = self.under_flags(kind, flags, values[0])?;
        let mut result = if operation == FloatOperation::Negate {
            self.binary(Opcode::Xor, Flags::NONE, width, &value, &sign)?
        } else {
            self.binary(
                Opcode::And,
                Flags::NONE,
                width,
                &value,
                &Scalar::new(Integer::ones(width - 1)),
            )?
        };
        if let Some(source) = values.get(1) {
            let source = self.under_flags(kind, flags, source)?;
            let new_sign = self.binary(Opcode::And, Flags::NONE, width, &source, &sign)?;
            result = self.binary(Opcode::Or, Flags::NONE, width, &result, &new_sign)?;
        }
        self.under_flags(kind, flags, &result)
    }

    /// An intrinsic whose operands and result are floats of one kind; none if it is not modelled.
    pub fn float_intrinsic(
        &mut self,
        intrinsic: IntrinsicKind,
        flags: Flags,
        kind: FloatKind,
        values: &[&Scalar],
    ) -> Result<Option<Scalar>> {
        if let Some(operation) = FloatOperation::of_intrinsic(intrinsic) {
            return self.float_operation(operation, flags, kind, values);
        }
        self.approximate(intrinsic.keyword(), flags, kind, values)
    }

    /// A function like `sin`; none if it is not modelled.
    pub fn approximate(
        &mut self,
        name: &str,
        flags: Flags,
        kind: FloatKind,
        values: &[&Scalar],
    ) -> Result<Option<Scalar>> {
        let Some(function) =
            approximation(name).filter(|_| matches!(kind, FloatKind::Float | FloatKind::Double))
        else {
            return Ok(None);
        };
        let operands = match self.float_operands(kind, flags, values)? {
            Ok(operands) => operands,
            Err(definedness) => return Ok(Some(Scalar::unknown(kind.bits(), definedness))),
        };
        self.relied_on_library = true;
        let operand = |at: usize| operands.get(at).map_or(0.0, |&bits| to_f64(kind, bits));
        let result = from_f64(kind, function(operand(0), operand(1)));
        // As for a division, the sign of a zero may decide between two infinities.
        let is_open = matches!(name, "pow" | "atan2")
            && flags.contains(Flags::NSZ)
            && count_zeros(kind, &operands) > 0;
        self.float_result(kind, loosen_if(is_open, flags), result)
            .map(Some)
    }

    /// `ldexp`.
    pub fn scale_float(
        &mut self,
        flags: Flags,
        kind: FloatKind,
        value: &Scalar,
        exponent: &Scalar,
        bits: u32,
    ) -> Result<Scalar> {
        let exponent = self.resolve(exponent, bits);
        match self.float_operand(kind, flags, value)? {
            Ok(number) if exponent.is_known() => {
                let exponent = exponent.bits.signed(bits).saturate(i32::BITS, true);
                self.float_result(
                    kind,
                    flags,
                    float::scale(kind, number, exponent.low() as i32),
                )
            }
            _ if flags.intersects(MAKES_POISON) => Ok(Scalar::POISON),
            Ok(_) => Ok(Scalar::unknown(kind.bits(), exponent.definedness)),
            Err(definedness) => Ok(Scalar::unknown(
                kind.bits(),
                definedness.max(exponent.definedness),
            )),
        }
    }

    pub(super) fn compare_floats(
        &mut self,
        predicate: Predicate,
        flags: Flags,
        kind: FloatKind,
        a: &Scalar,
        b: &Scalar,
    ) -> Result<Scalar> {
        Ok(match self.float_operands(kind, flags, &[a, b])? {
            Ok(operands) => {
                self.note_comparison(a, b, kind.bits());
                Scalar::new(float::compare(predicate, kind, operands[0], operands[1]))
            }
            Err(definedness) => Scalar::unknown(1, definedness),
        })
    }

    pub(super) fn convert_float(
        &mut self,
        flags: Flags,
        from: FloatKind,
        to: FloatKind,
        value: &Scalar,
    ) -> Result<Scalar> {
        let bits = match self.float_operand(from, flags, value)? {
            Ok(bits) => bits,
            Err(definedness) => return Ok(Scalar::unknown(to.bits(), definedness)),
        };
        let result = float::convert(from, to, bits).map_err(|_| ppc_fp128())?;
        self.float_result(to, flags, result)
    }

    /// Out of range, the result is poison, or with `saturates` the nearest integer.
    pub(super) fn float_to_integer(
        &mut self,
        kind: FloatKind,
        bits: u32,
        is_signed: bool,
        saturates: bool,
        value: &Scalar,
    ) -> Result<Scalar> {
        match self.float_operand(kind, Flags::NONE, value)? {
            Ok(operand) => match float::to_integer(kind, operand, bits, is_signed, saturates) {
                Ok(number) => Ok(Scalar::new(number)),
                Err(NoValue::Poison) => Ok(Scalar::POISON),
                Err(_) => Err(not_modelled("this conversion to an integer")),
            },
            Err(definedness) if saturates => Ok(Scalar::unknown(bits, definedness)),
            Err(_) => Ok(Scalar::POISON),
        }
    }

    pub(super) fn integer_to_float(
        &mut self,
        flags: Flags,
        bits: u32,
        is_signed: bool,
        kind: FloatKind,
        value: &Scalar,
    ) -> Result<Scalar> {
        let value = self.resolve(value, bits);
        let may_break_nneg = flags.contains(Flags::NNEG) && value.possible_bits().bit(bits - 1);
        if may_break_nneg || !value.is_known() && flags.intersects(Flags::FAST) {
            return Ok(Scalar::POISON);
        }
        if !value.is_known() {
            // A narrow integer leaves the end of the significand zero, whatever it is.
            let zeros = float::precision(kind).saturating_sub(bits);
            let unknown = Integer::ones(kind.bits()).without(&Integer::ones(zeros));
            return Ok(Scalar::partly_known(
                Integer::ZERO,
                unknown,
                value.definedness,
            ));
        }
        let result = float::from_integer(kind, &value.bits.read_as(bits, is_signed))
            .map_err(|_| ppc_fp128())?;
        self.float_result(kind, flags & Flags::FAST, result)
    }
}

/// A result that LLVM leaves open is treated like one that the flags allow to be rewritten.
fn loosen_if(is_open: bool, flags: Flags) -> Flags {
    if is_open {
        flags | Flags::CONTRACT
    } else {
        flags
    }
}
