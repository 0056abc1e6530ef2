//! Ordinary floating-point code that comes to stand in a `strictfp` function.
//!
//! There, an operation that is free to move could cross a change of the rounding mode. So each
//! becomes the constrained intrinsic that says what it has meant all along: round to nearest, and
//! ignore exceptions.

use irpipe_ir::{
    AttributeKind, Function, FunctionEditor, Inst, IntrinsicKind, Op, Place, Predicate, Result,
    Type, Value,
};

use crate::utilities::intrinsic_kind;

#[track_caller]
pub(super) fn constrain(f: &mut FunctionEditor, code: Vec<Inst>) -> Result<()> {
    for inst in code {
        let inst = replace_by_constrained(f, inst)?;
        if f.opcode(inst).is_call() {
            let attributes = f.call_attributes(inst, Place::Function);
            let strict = attributes.with(AttributeKind::StrictFP);
            f.set_call_attributes(inst, Place::Function, strict)?;
        }
    }
    Ok(())
}

/// The constrained intrinsic for an instruction, its overloaded types, and its first arguments.
fn constrained_form(f: &Function, inst: Inst) -> Option<(IntrinsicKind, Vec<Type>, Vec<Value>)> {
    use IntrinsicKind::{Ldexp, Llrint, Llround, Lrint, Lround, Powi};
    let called = intrinsic_kind(f, inst);
    let mut arguments = match called {
        Some(_) => Vec::from_iter(f.call_arguments(inst)),
        None => Vec::from_iter(f.operands(inst)),
    };
    // The integer `trunc` shares its name with the intrinsic that rounds a float.
    let is_of_floats = |value: Value| f.scalar_type(f.type_of(value)).is_float();
    if !is_of_floats(inst.into()) && !arguments.iter().copied().any(is_of_floats) {
        return None;
    }
    let name = called.map_or(f.opcode(inst).keyword(), IntrinsicKind::keyword);
    let kind = IntrinsicKind::from_keyword(format!("experimental.constrained.{name}"))?;
    let result = f.type_of(inst);
    let overloads = match (f.op(inst), called) {
        (
            Op::FCmp {
                predicate: Predicate::True | Predicate::False,
                ..
            },
            _,
        ) => return None,
        (Op::FCmp { predicate, lhs, .. }, _) => {
            arguments.push(f.metadata_string(predicate.keyword()).into());
            vec![f.type_of(lhs)]
        }
        // Their constrained forms take no vectors.
        (_, Some(Lrint | Llrint | Lround | Llround)) if !result.is_int() => return None,
        (Op::Cast { .. }, _) | (_, Some(Lrint | Llrint | Lround | Llround)) => {
            vec![result, f.type_of(arguments[0])]
        }
        (_, Some(Ldexp)) => vec![result, f.type_of(arguments[1])],
        (_, Some(Powi)) if f.type_of(arguments[1]) != Type::I32 => return None,
        _ => vec![result],
    };
    Some((kind, overloads, arguments))
}

/// Returns the instruction that is in its place afterwards.
#[track_caller]
fn replace_by_constrained(f: &mut FunctionEditor, inst: Inst) -> Result<Inst> {
    let Some((kind, overloads, mut arguments)) = constrained_form(f, inst) else {
        return Ok(inst);
    };
    let intrinsic = f.declare_intrinsic(kind, &overloads)?;
    let signature = f.signature(f.global(intrinsic).value_type());
    let parameter_count = signature.map_or(0, |(_, parameters, _)| parameters.len());
    // Only an operation that rounds has a parameter for the mode.
    if parameter_count == arguments.len() + 2 {
        arguments.push(f.metadata_string("round.tonearest").into());
    }
    arguments.push(f.metadata_string("fpexcept.ignore").into());
    let call = f.before(inst).call(intrinsic, &arguments)?;
    f.replace(inst, call)?;
    Ok(call.as_inst().expect("a call is an instruction"))
}
