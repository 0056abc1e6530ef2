//! `math.h`. Most of its functions are the intrinsic of the same name.

use irpipe_ir::internal::{from_f64, to_f64};
use irpipe_ir::semantics::fold::float::FloatOperation;
use irpipe_ir::{Flags, FloatKind, IntrinsicKind, Type};

use super::Row;
use crate::machine::{Call, Machine};
use crate::value::{RuntimeType, RuntimeValue, Scalar};
use crate::{Result, invalid_ir, not_modelled};

pub(super) const FUNCTIONS: &[Row] = &[
    ("ldexp", "ffi", ldexp),
    ("ldexpf", "ffi", ldexp),
    ("scalbn", "ffi", ldexp),
    ("frexp", "ffp", frexp),
    ("frexpf", "ffp", frexp),
    ("modf", "ffp", modf),
    ("modff", "ffp", modf),
    ("lround", "if", lround),
    ("llround", "if", lround),
];

impl Machine<'_> {
    /// A function whose arguments and result are all of one float type; none if this is not one
    /// that is modelled.
    pub(super) fn call_math(&mut self, name: &str, call: &Call) -> Result<Option<RuntimeValue>> {
        let is_uniform = !call.arguments.is_empty()
            && call
                .arguments
                .iter()
                .all(|argument| argument.ty == call.result);
        let stem = match call.result {
            Type::FLOAT => name.strip_suffix('f'),
            Type::DOUBLE => Some(name),
            _ => name.strip_suffix('l'),
        };
        let (Some(stem), Some(kind), true) = (stem, call.result.float_kind(), is_uniform) else {
            return Ok(None);
        };
        let values: Vec<_> = call
            .arguments
            .iter()
            .map(|argument| argument.scalar())
            .collect();
        let intrinsic = match stem {
            "fmin" => Some(IntrinsicKind::Minnum),
            "fmax" => Some(IntrinsicKind::Maxnum),
            _ => IntrinsicKind::from_keyword(stem),
        };
        let result = match intrinsic {
            Some(intrinsic) => self.float_intrinsic(intrinsic, Flags::NONE, kind, &values)?,
            None if stem == "fmod" => {
                self.float_operation(FloatOperation::Rem, Flags::NONE, kind, &values)?
            }
            None => self.approximate(stem, Flags::NONE, kind, &values)?,
        };
        Ok(result.map(Into::into))
    }
}

/// The format and the value of the first argument.
fn float_argument(machine: &mut Machine<'_>, call: &Call) -> Result<(FloatKind, f64)> {
    let kind = call.arguments[0].ty.float_kind().ok_or_else(invalid_ir)?;
    if kind.bits() > u64::BITS {
        return Err(not_modelled("this function on a `long double`"));
    }
    Ok((kind, to_f64(kind, machine.number_argument(call, 0)?.into())))
}

fn ldexp(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    Ok(machine.ldexp(Flags::NONE, call)?.scalar().clone())
}

fn frexp(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let (kind, mut fraction) = float_argument(machine, call)?;
    let mut exponent = 0i32;
    while fraction.is_finite() && fraction != 0.0 && !(0.5..1.0).contains(&fraction.abs()) {
        let step = if fraction.abs() < 1.0 { -1 } else { 1 };
        fraction /= 2f64.powi(step);
        exponent += step;
    }
    machine.store(
        call.scalar(1),
        &RuntimeType::Int(32),
        &RuntimeValue::int(exponent as u32),
    )?;
    Ok(Scalar::new(from_f64(kind, fraction)))
}

fn modf(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    let (kind, number) = float_argument(machine, call)?;
    let whole = RuntimeValue::int(from_f64(kind, number.trunc()));
    machine.store(call.scalar(1), &RuntimeType::Float(kind), &whole)?;
    let fraction = if number.is_infinite() {
        0.0
    } else {
        number.fract()
    };
    Ok(Scalar::new(from_f64(kind, fraction.copysign(number))))
}

fn lround(machine: &mut Machine<'_>, call: &Call) -> Result<Scalar> {
    Ok(Scalar::new(float_argument(machine, call)?.1.round() as i64))
}
