//! Traps before an access that leaves its object, and checks none that cannot.

use irpipe::IntrinsicKind;
use irpipe::prelude::*;
use irpipe::utilities::{ScalarEvolution, object_size, underlying_object, wrap_in_if_then};

irpipe::function_pass!("check-bounds", "Checks accesses of known objects", run);

fn run(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    let evolution = context.analysis::<ScalarEvolution>(f);
    // A check splits its block, so all questions are asked first.
    let mut doubtful = Vec::new();
    for access in f.instructions() {
        let (pointer, ty) = match f.op(access) {
            Op::Load { pointer, ty, .. } => (pointer, ty),
            Op::Store { pointer, value, .. } => (pointer, f.type_of(value)),
            _ => continue,
        };
        let object = underlying_object(f, pointer);
        let (Some(whole), Some(part)) = (object_size(f, object), f.store_size(ty)) else {
            continue;
        };
        // How many offsets the access may start at.
        let room = whole.saturating_add(1).saturating_sub(part);
        let offsets = || {
            let offset = evolution.of(f, pointer)?.minus(&evolution.of(f, object)?);
            evolution.range(f, &offset, f.block_of(access))
        };
        if offsets().is_some_and(|range| range.unsigned_max() < room) {
            context.count("accesses that are safe", 1);
        } else {
            doubtful.push((access, pointer, object, room));
        }
    }
    for (access, pointer, object, room) in doubtful {
        // With `inbounds`, an address outside the object would be poison.
        let mut step = pointer;
        while let (Some(inst), true) = (step.as_inst(), step != object) {
            f.set_flags(inst, Flags::NONE)?;
            step = f.operand(inst, 0);
        }
        let trap = f.declare_intrinsic(IntrinsicKind::Trap, &[])?;
        let mut b = f.before(access);
        let address = b.ptrtoint(pointer, Type::I64)?;
        let start = b.ptrtoint(object, Type::I64)?;
        let offset = b.sub(address, start)?;
        let is_outside = b.icmp(Predicate::Uge, offset, room as i64)?;
        let call = b.call(trap, &[])?.as_inst().expect("it is an instruction");
        wrap_in_if_then(f, call, is_outside, None)?;
        context.count("accesses checked", 1);
    }
    Ok(())
}
