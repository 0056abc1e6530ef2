//! Whether an instruction may run where the program would not have run it.

use irpipe_ir::{
    AttributeKind, Attributes, Constant, Function, FunctionEditor, GlobalKind, Inst, Linkage, Op,
    Opcode, Place, Result, Type, Value,
};

use super::effects::{has_side_effects, intrinsic, is_lifetime_marker, is_plain_access, may_read};
use super::pointers::{base_and_offset, fixed_size};

/// Whether an instruction has no effect and cannot have undefined behaviour, wherever its operands are available.
///
/// It may still give poison. A load that is safe may give another value elsewhere. Call
/// [`drop_conditional_facts`] on an instruction that is moved to where it runs more often.
pub fn is_safe_to_speculate(f: &Function, inst: Inst) -> bool {
    use Opcode::*;
    let divisor = || splat_int(f, f.operand(inst, 1));
    match f.opcode(inst) {
        UDiv | URem => divisor().is_some_and(|divisor| divisor != 0),
        // The least number divided by -1 overflows.
        SDiv | SRem => divisor().is_some_and(|divisor| divisor != 0 && divisor != -1),
        Load => is_plain_access(f, inst) && !is_sanitized(f) && is_always_readable(f, inst),
        Call => is_speculatable_call(f, inst),
        FNeg | ICmp | FCmp | Select | Freeze | GetElementPtr => true,
        ExtractElement | InsertElement | ShuffleVector | ExtractValue | InsertValue => true,
        Add | Sub | Mul | Shl | LShr | AShr | And | Or | Xor => true,
        FAdd | FSub | FMul | FDiv | FRem => true,
        opcode => opcode.is_cast(),
    }
}

/// An integer constant read as signed, or the one that is in every lane of a vector.
pub fn splat_int(f: &Function, value: Value) -> Option<i64> {
    match f.constant(value)? {
        Constant::Int(number) => Some(number),
        Constant::Splat(element) => f.as_int(element),
        Constant::Zero if f.scalar_type(f.type_of(value)).is_int() => Some(0),
        Constant::Aggregate([first, others @ ..]) if f.scalar_type(f.type_of(value)).is_int() => f
            .as_int(*first)
            .filter(|_| others.iter().all(|other| other == first)),
        _ => None,
    }
}

/// A sanitizer would report a read that the program does not make.
fn is_sanitized(f: &Function) -> bool {
    use AttributeKind::{SanitizeAddress, SanitizeHWAddress, SanitizeMemTag, SanitizeThread};
    let attributes = f.info().attributes(Place::Function);
    [
        SanitizeAddress,
        SanitizeHWAddress,
        SanitizeMemTag,
        SanitizeThread,
    ]
    .iter()
    .any(|&kind| attributes.has(kind))
}

fn is_speculatable_call(f: &Function, call: Inst) -> bool {
    let has = |kind| f.call_has(call, Place::Function, kind);
    let is_pure =
        !has_side_effects(f, call) && !may_read(f, call) && f.bundles(call).next().is_none();
    // The address of a thread's variable is the same only while the thread is.
    let is_about_thread = intrinsic(f, call)
        .is_some_and(|it| it.kind() == irpipe_ir::IntrinsicKind::ThreadlocalAddress);
    is_pure
        && has(AttributeKind::Speculatable)
        && !has(AttributeKind::Convergent)
        && !is_about_thread
}

/// Whether a load lies within an object that is there throughout the function, and is aligned as it claims.
fn is_always_readable(f: &Function, load: Inst) -> bool {
    let Op::Load { ty, pointer, .. } = f.op(load) else {
        return false;
    };
    let (base, offset) = base_and_offset(f, pointer);
    let (Some((object_size, object_align)), Ok(offset)) = (extent(f, base), u64::try_from(offset))
    else {
        return false;
    };
    let align = f.align(load).or(f.align_of(ty)).unwrap_or(1);
    let fits = !f.is_scalable(ty)
        && f.store_size(ty)
            .is_some_and(|size| offset + size <= object_size);
    fits && object_align >= align && offset % align == 0
}

/// How many bytes from a pointer on can be read, and its alignment.
fn extent(f: &Function, base: Value) -> Option<(u64, u64)> {
    if let Some(global) = base.as_global() {
        let info = f.global(global);
        let ty = info.value_type();
        let is_there = info.kind() == GlobalKind::Variable && info.linkage() != Linkage::ExternWeak;
        return Some((
            f.store_size(ty).filter(|_| is_there)?,
            info.align().or(f.align_of(ty))?,
        ));
    }
    if let Some(position) = base.as_argument() {
        let attributes = f.info().attributes(Place::Parameter(position));
        let number = |kind| attributes.get(kind)?.as_int();
        return Some((
            number(AttributeKind::Dereferenceable)?,
            number(AttributeKind::Alignment).unwrap_or(1),
        ));
    }
    let alloca = base.as_inst()?;
    let Op::Alloca { ty, .. } = f.op(alloca) else {
        return None;
    };
    // Outside its lifetime a slot may be another's. LLVM lets it be read all the same, but a checker would not.
    const USE_LIMIT: usize = 256;
    let is_marked = f
        .uses(alloca)
        .enumerate()
        .any(|(count, found)| count == USE_LIMIT || is_lifetime_marker(f, found.user()));
    let is_static = f.block_of(alloca) == f.entry() && !is_marked;
    Some((
        fixed_size(f, alloca).filter(|_| is_static)?,
        f.align(alloca).or(f.align_of(ty))?,
    ))
}

/// Drops the metadata and call attributes that may hold only where an instruction used to run, and that would be
/// undefined behaviour elsewhere. Those that only make its result poison stay.
#[track_caller]
pub fn drop_conditional_facts(f: &mut FunctionEditor, inst: Inst) -> Result<()> {
    const POISON_ONLY: [&str; 6] = [
        "range",
        "nonnull",
        "align",
        "nofpclass",
        "fpmath",
        "annotation",
    ];
    let is_doubtful = |name: &&irpipe_ir::BStr| !POISON_ONLY.iter().any(|kept| name == kept);
    let doubtful = Vec::from_iter(
        f.attachments(inst)
            .map(|(name, _)| name)
            .filter(is_doubtful)
            .map(ToOwned::to_owned),
    );
    for name in doubtful {
        f.set_attachment(inst, name, None)?;
    }
    if f.opcode(inst).is_call() {
        let arguments = (0..f.call_arguments(inst).len()).map(Place::Parameter);
        for place in arguments.chain((f.type_of(inst) != Type::VOID).then_some(Place::Result)) {
            let attributes = without_promises(f.call_attributes(inst, place));
            if attributes != *f.call_attributes(inst, place) {
                f.set_call_attributes(inst, place, attributes)?;
            }
        }
    }
    Ok(())
}

fn without_promises(attributes: &Attributes) -> Attributes {
    use AttributeKind::{Dereferenceable, DereferenceableOrNull, NoUndef};
    attributes.filter(|it| {
        !matches!(
            it.kind(),
            Some(NoUndef | Dereferenceable | DereferenceableOrNull)
        )
    })
}
