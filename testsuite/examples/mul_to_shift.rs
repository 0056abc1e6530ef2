//! A plugin that rewrites: a multiplication by a power of two becomes a shift.

use irpipe::prelude::*;

irpipe::function_pass!(
    "mul-to-shift",
    "Rewrites x * 2^k as x << k",
    mul_to_shift,
    parameters = "limit=N"
);

fn mul_to_shift(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    let limit = context.number("limit").unwrap_or(i64::MAX);
    for inst in f.instructions() {
        if let Op::Mul { lhs, rhs, .. } = f.op(inst)
            && let Some(factor) = f.as_unsigned(rhs).filter(|factor| factor.is_power_of_two())
        {
            let distance = i64::from(factor.ilog2());
            if distance > limit {
                context.remark(
                    f,
                    inst,
                    format_args!("a shift by {distance} is past the limit"),
                );
                continue;
            }
            let shifted = f.before(inst).shl(lhs, distance)?;
            f.replace(inst, shifted)?;
            context.count("multiplications rewritten", 1);
        }
    }
    Ok(())
}
