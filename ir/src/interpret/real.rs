//! Floating-point arithmetic, in software, so that every host gives the same bits.

use super::machine::{Machine, Mode};
use super::value::{Scalar, State};
use super::word::Word;
use super::{Step, unknown};
use crate::model::float;
use crate::{Flags, FloatKind, Predicate};
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert, Round, Status};
use std::cmp::Ordering;

/// Evaluates `$body` with `$format` standing for the software type of a [`FloatKind`].
macro_rules! with_format {
    ($kind:expr, $format:ident => $body:expr) => {
        with_format!(@ $kind, $format, $body, Half Half, BFloat BFloat, Float Single, Double Double, X86Fp80 X87DoubleExtended, Fp128 Quad)
    };
    (@ $kind:expr, $format:ident, $body:expr, $($name:ident $software:ident),*) => {
        match $kind {
            $(FloatKind::$name => {
                type $format = $software;
                $body
            })*
            _ => return Err(unknown("arithmetic on `ppc_fp128`")),
        }
    };
}

/// The flags that let LLVM compute another number altogether.
const REWRITING: Flags = Flags(Flags::REASSOC.0 | Flags::ARCP.0 | Flags::CONTRACT.0 | Flags::AFN.0);

const NAN: u32 = 0b11;
const INFINITE: u32 = 0b10_0000_0100;
const SUBNORMAL: u32 = 0b1001_0000;
const ZERO: u32 = 0b110_0000;

/// The bit of a value's class, as `llvm.is.fpclass` and `nofpclass` number them.
pub(super) fn class(kind: FloatKind, bits: &Word) -> Step<u32> {
    Ok(with_format!(kind, F => {
        let value = F::from_bits(bits.low());
        let distance = [value.is_zero(), value.is_denormal(), value.is_normal(), true].iter().take_while(|is| !**is).count();
        match () {
            () if value.is_nan() => if value.is_signaling() { 1 } else { 2 },
            () if value.is_negative() => 1 << (5 - distance),
            () => 1 << (6 + distance),
        }
    }))
}

/// Everything of a quiet NaN but its exponent and its quiet bit.
fn nan_freedom(kind: FloatKind) -> Step<Word> {
    Ok(
        with_format!(kind, F => &Word::ones(F::PRECISION as u32 - 2) | &Word::ONE.shl(kind.bits() - 1)),
    )
}

/// Functions that the host's `f64` computes, so that the last digit may differ from what LLVM folds them to.
fn approximation(name: &str) -> Option<fn(f64, f64) -> f64> {
    Some(match name {
        "sin" => |x, _| x.sin(),
        "cos" => |x, _| x.cos(),
        "tan" => |x, _| x.tan(),
        "exp" => |x, _| x.exp(),
        "exp2" => |x, _| x.exp2(),
        "log" => |x, _| x.ln(),
        "log2" => |x, _| x.log2(),
        "log10" => |x, _| x.log10(),
        "pow" => f64::powf,
        _ => return None,
    })
}

/// The result of an instruction or intrinsic, by name; `None` if there is no such operation here.
fn compute<F: Float>(name: &str, operands: &[Word]) -> Option<u128> {
    let at = |at: usize| {
        operands
            .get(at)
            .map_or(F::ZERO, |bits| F::from_bits(bits.low()))
    };
    let a = at(0);
    let b = at(1);
    let c = at(2);
    let rounded = |mode| a.round_to_integral(mode).value;
    let extreme = |is_min: bool| {
        let is_less = a.partial_cmp(&b).map_or(b.is_nan(), |order| {
            order.then(b.is_negative().cmp(&a.is_negative())).is_lt()
        });
        if a.is_nan() || !b.is_nan() && is_less != is_min {
            b
        } else {
            a
        }
    };
    let result = match name {
        "fadd" => (a + b).value,
        "fsub" => (a - b).value,
        "fmul" => (a * b).value,
        "fdiv" => (a / b).value,
        "frem" => a.c_fmod(b).value,
        "fma" => a.mul_add(b, c).value,
        "fmuladd" => ((a * b).value + c).value,
        "floor" => rounded(Round::TowardNegative),
        "ceil" => rounded(Round::TowardPositive),
        "trunc" => rounded(Round::TowardZero),
        "round" => rounded(Round::NearestTiesToAway),
        "rint" | "nearbyint" | "roundeven" => rounded(Round::NearestTiesToEven),
        "canonicalize" => a,
        "minimum" | "maximum" if a.is_nan() || b.is_nan() => F::NAN,
        "minnum" | "minimum" | "minimumnum" => extreme(true),
        "maxnum" | "maximum" | "maximumnum" => extreme(false),
        _ => return None,
    };
    Some(result.to_bits())
}

impl Machine<'_> {
    /// An operand's bits, or else the state of a result that depends on it. A NaN with any payload is still a NaN.
    fn real_operand(
        &mut self,
        kind: FloatKind,
        flags: Flags,
        value: &Scalar,
    ) -> Step<Result<Word, State>> {
        let value = self.settle(value, kind.bits());
        let class = class(kind, &value.bits)?;
        if value.is_poison()
            || !(value.is_known()
                || class == 2 && (value.loose() & &!&nan_freedom(kind)?).is_zero())
        {
            return Ok(Err(if flags.intersects(Flags::NNAN | Flags::NINF) {
                State::Poison
            } else {
                value.state
            }));
        }
        self.check_class(class)?;
        Ok(if breaks_promise(flags, class) {
            Err(State::Poison)
        } else {
            Ok(value.bits)
        })
    }

    fn check_class(&self, class: u32) -> Step<()> {
        match class {
            1 if self.mode == Mode::Before => Err(unknown("arithmetic on a signalling NaN")),
            _ if class & SUBNORMAL != 0 && self.flushes_subnormals() => {
                Err(unknown("subnormal numbers that may be flushed"))
            }
            _ => Ok(()),
        }
    }

    fn real_operands(
        &mut self,
        kind: FloatKind,
        flags: Flags,
        values: &[&Scalar],
    ) -> Step<Result<Vec<Word>, State>> {
        let operands = values
            .iter()
            .map(|value| self.real_operand(kind, flags, value))
            .collect::<Step<Vec<_>>>()?;
        let worst = operands
            .iter()
            .filter_map(|operand| operand.clone().err())
            .max();
        Ok(worst.map_or_else(|| Ok(operands.into_iter().flatten().collect()), Err))
    }

    /// What the fast-math flags make of a value that is only passed on, as by `select`, `phi` or `fneg`.
    pub fn under_flags(&mut self, kind: FloatKind, flags: Flags, value: &Scalar) -> Step<Scalar> {
        let sign = Word::ONE.shl(kind.bits() - 1);
        if !flags.intersects(Flags::NNAN | Flags::NINF | Flags::NSZ) {
            return Ok(value.clone());
        }
        Ok(match self.real_operand(kind, flags, value)? {
            Err(state) => Scalar::wholly(kind.bits(), state),
            Ok(bits) if flags.contains(Flags::NSZ) && class(kind, &bits)? & ZERO != 0 => {
                self.open(bits, sign)
            }
            Ok(_) => value.clone(),
        })
    }

    fn real_result(&mut self, kind: FloatKind, flags: Flags, bits: Word) -> Step<Scalar> {
        if flags.intersects(REWRITING) && self.mode == Mode::Before {
            let may_overflow = flags.intersects(Flags::NNAN | Flags::NINF);
            return Ok(Scalar::wholly(
                kind.bits(),
                if may_overflow {
                    State::Poison
                } else {
                    State::Arbitrary
                },
            ));
        }
        let class = class(kind, &bits)?;
        self.check_class(class)?;
        let result = if class & NAN != 0 {
            self.open(bits, nan_freedom(kind)?)
        } else {
            Scalar::new(bits)
        };
        self.under_flags(kind, flags, &result)
    }

    /// An instruction or intrinsic on floats of one kind, by its name without `llvm.`; `None` if it is not modelled.
    pub fn real(
        &mut self,
        name: &str,
        flags: Flags,
        kind: FloatKind,
        values: &[&Scalar],
    ) -> Step<Option<Scalar>> {
        let width = kind.bits();
        let sign = Word::ONE.shl(kind.bits() - 1);
        if matches!(name, "fneg" | "fabs" | "copysign") && kind != FloatKind::PpcFp128 {
            use crate::Opcode::{And, Or, Xor};
            let value = self.under_flags(kind, flags, values[0])?;
            let (opcode, mask) = if name == "fneg" {
                (Xor, sign.clone())
            } else {
                (And, Word::ones(width - 1))
            };
            let mut result = self.binary(opcode, Flags::NONE, width, &value, &Scalar::new(mask))?;
            if let Some(source) = values.get(1) {
                let source = self.under_flags(kind, flags, source)?;
                let source = self.binary(And, Flags::NONE, width, &source, &Scalar::new(sign))?;
                result = self.binary(Or, Flags::NONE, width, &result, &source)?;
            }
            return self.under_flags(kind, flags, &result).map(Some);
        }
        let is_narrow = matches!(kind, FloatKind::Float | FloatKind::Double);
        let on_host = if name == "sqrt" {
            Some((|x, _| x.sqrt()) as fn(f64, f64) -> f64)
        } else {
            approximation(name)
        }
        .filter(|_| is_narrow);
        let evaluate = |name: &str, operands: &[Word]| -> Step<Option<u128>> {
            let at = |at: usize| {
                operands
                    .get(at)
                    .map_or(0.0, |bits| float::to_f64(kind, bits.low()))
            };
            Ok(on_host
                .map(|function| float::from_f64(kind, function(at(0), at(1))))
                .or(with_format!(kind, F => compute::<F>(name, operands))))
        };
        let operands = match self.real_operands(kind, flags, values)? {
            Ok(operands) => operands,
            Err(state) => return Ok(evaluate(name, &[])?.map(|_| Scalar::wholly(width, state))),
        };
        let Some(result) = evaluate(name, &operands)? else {
            return Ok(None);
        };
        self.relied_on_library |= approximation(name).is_some();
        let zeros = operands
            .iter()
            .filter(|bits| (*bits & &!&sign).is_zero())
            .count();
        let is_open = match name {
            "fmuladd" => evaluate("fma", &operands)? != Some(result),
            "minnum" | "maxnum" if zeros == 2 => return Ok(Some(self.open(result.into(), sign))),
            // The sign of a zero operand shows in more than a zero result.
            _ => flags.contains(Flags::NSZ) && zeros > 0 && matches!(name, "fdiv" | "pow"),
        };
        self.real_result(
            kind,
            if is_open {
                flags | Flags::CONTRACT
            } else {
                flags
            },
            result.into(),
        )
        .map(Some)
    }

    pub fn compare_reals(
        &mut self,
        predicate: Predicate,
        flags: Flags,
        kind: FloatKind,
        a: &Scalar,
        b: &Scalar,
    ) -> Step<Scalar> {
        use Predicate::*;
        let operands = match self.real_operands(kind, flags, &[a, b])? {
            Ok(operands) => operands,
            Err(state) => return Ok(Scalar::wholly(1, state)),
        };
        self.note_comparison(a, b, kind.bits());
        let order = with_format!(kind, F => F::from_bits(operands[0].low()).partial_cmp(&F::from_bits(operands[1].low())));
        Ok(Scalar::new(match order {
            None => matches!(predicate, Ueq | Une | Ugt | Uge | Ult | Ule | Uno | True),
            Some(Ordering::Less) => {
                matches!(predicate, Olt | Ole | One | Ult | Ule | Une | Ord | True)
            }
            Some(Ordering::Equal) => {
                matches!(predicate, Oeq | Ole | Oge | Ueq | Ule | Uge | Ord | True)
            }
            Some(Ordering::Greater) => {
                matches!(predicate, Ogt | Oge | One | Ugt | Uge | Une | Ord | True)
            }
        }))
    }

    pub fn convert_real(
        &mut self,
        flags: Flags,
        from: FloatKind,
        to: FloatKind,
        value: &Scalar,
    ) -> Step<Scalar> {
        let bits = match self.real_operand(from, flags, value)? {
            Ok(bits) => bits.low(),
            Err(state) => return Ok(Scalar::wholly(to.bits(), state)),
        };
        // `fp128` holds every value of the other formats exactly.
        let wide: Quad = with_format!(from, F => F::from_bits(bits).convert(&mut false).value);
        let result =
            with_format!(to, F => FloatConvert::<F>::convert(wide, &mut false).value.to_bits());
        self.real_result(to, flags, result.into())
    }

    /// Out of range, the result is poison, or with `saturate` the nearest integer.
    pub fn real_to_int(
        &mut self,
        kind: FloatKind,
        bits: u32,
        signed: bool,
        saturate: bool,
        value: &Scalar,
    ) -> Step<Scalar> {
        let operand = match self.real_operand(kind, Flags::NONE, value)? {
            Ok(_) if bits > 128 => {
                return Err(unknown("conversion of a float to more than 128 bits"));
            }
            Ok(operand) => operand.low(),
            Err(state) => {
                return Ok(Scalar::wholly(
                    bits,
                    if saturate { state } else { State::Poison },
                ));
            }
        };
        let result = with_format!(kind, F => {
            // Rounding first makes -0.5 a zero, which an unsigned type holds; and the sign of a zero does not matter.
            let whole = F::from_bits(operand).round_to_integral(Round::TowardZero).value;
            let whole = if whole.is_zero() { F::ZERO } else { whole };
            if signed { whole.to_i128(bits as usize).map(Word::from) } else { whole.to_u128(bits as usize).map(Word::from) }
        });
        Ok(if result.status.contains(Status::INVALID_OP) && !saturate {
            Scalar::POISON
        } else {
            Scalar::new(result.value.wrap(bits))
        })
    }

    pub fn int_to_real(
        &mut self,
        flags: Flags,
        bits: u32,
        signed: bool,
        kind: FloatKind,
        value: &Scalar,
    ) -> Step<Scalar> {
        let value = self.settle(value, bits);
        if flags.contains(Flags::NNEG) && (&value.bits | value.loose()).bit(bits - 1) {
            return Ok(Scalar::POISON);
        }
        if !value.is_known() {
            return Ok(Scalar::wholly(
                kind.bits(),
                if flags.intersects(Flags::FAST) {
                    State::Poison
                } else {
                    value.state
                },
            ));
        }
        let number = if signed {
            value.bits.signed(bits)
        } else {
            value.bits
        };
        let result = with_format!(kind, F => match number {
            Word::Small(number) => F::from_i128(number).value.to_bits(),
            Word::Big(number) => number.to_string().parse::<F>().map_or(0, Float::to_bits),
        });
        self.real_result(kind, flags & Flags::FAST, result.into())
    }
}

fn breaks_promise(flags: Flags, class: u32) -> bool {
    flags.contains(Flags::NNAN) && class & NAN != 0
        || flags.contains(Flags::NINF) && class & INFINITE != 0
}
