//! The stack of an inlined call: the copies of its arguments, its slots, and its tail calls.

use irpipe_ir::{
    Attribute, AttributeKind, Flags, Function, FunctionEditor, Inst, IntrinsicKind, Op, Opcode,
    Place, Result, TailKind, Type, Value,
};

use super::InlinedBody;
use crate::utilities::{InsertPoint, fixed_size, intrinsic_kind, suffixed};

/// What the callee's code gets for an argument. For one that is passed `byval`, that is a new copy,
/// which is also added to `copies`.
#[track_caller]
pub(super) fn pass_argument(
    f: &mut FunctionEditor,
    call: Inst,
    callee: &Function,
    position: usize,
    copies: &mut Vec<Inst>,
) -> Result<Value> {
    let argument = f
        .call_arguments(call)
        .nth(position)
        .expect("the call has the callee's type");
    let place = Place::Parameter(position);
    let sets = [
        callee.info().attributes(place),
        f.call_attributes(call, place),
    ];
    let all = |kind| sets.into_iter().filter_map(move |set| set.get(kind));
    let Some(ty) = all(AttributeKind::ByVal).find_map(Attribute::as_type) else {
        return Ok(argument);
    };
    let promised = all(AttributeKind::Alignment)
        .filter_map(Attribute::as_int)
        .max();
    let align = promised.max(f.preferred_align_of(ty));
    let space = f.type_of(argument).address_space().unwrap_or(0);
    let name = suffixed(callee, callee.argument(position), ".byval");
    let mut top = InsertPoint::Top(f.entry()).builder(f);
    let copy = top
        .named(name)
        .aligned(align)
        .located(None)
        .alloca_in(space, ty)?;
    let size = f.int(Type::I64, f.store_size(ty).unwrap_or(0) as i64);
    mark_lifetime(f, IntrinsicKind::LifetimeStart, copy, call)?;
    f.before(call)
        .aligned(promised)
        .memcpy(copy, argument, size)?;
    copies.push(copy);
    Ok(copy.into())
}

/// Without this, the copies of many inlined calls could not share their room on the stack.
#[track_caller]
pub(super) fn end_copies(
    f: &mut FunctionEditor,
    body: &InlinedBody,
    copies: &[Inst],
) -> Result<()> {
    for &copy in copies {
        for ret in body.returns(f) {
            mark_lifetime(f, IntrinsicKind::LifetimeEnd, copy, ret)?;
        }
    }
    Ok(())
}

/// A `musttail` call in a variadic function passes the variadic arguments on. Those of the inlined
/// call are known now, and must be written out.
#[track_caller]
pub(super) fn forward_variadic_arguments(
    f: &mut FunctionEditor,
    body: &InlinedBody,
    fixed_count: usize,
) -> Result<()> {
    let arguments_of = |f: &Function, call| {
        let with_attributes =
            |(at, value)| (value, f.call_attributes(call, Place::Parameter(at)).clone());
        Vec::from_iter(f.call_arguments(call).enumerate().map(with_attributes))
    };
    if f.call_arguments(body.call).len() == fixed_count {
        return Ok(());
    }
    let variadic = arguments_of(f, body.call).split_off(fixed_count);
    for inst in body.instructions(f) {
        if let Op::Call {
            callee,
            function_type,
            ..
        } = f.op(inst)
            && f.tail_kind(inst) == Some(TailKind::MustTail)
        {
            let arguments = [arguments_of(f, inst), variadic.clone()].concat();
            f.set_call(inst, function_type, callee, &arguments)?;
        }
    }
    Ok(())
}

/// `tail` promises that a call does not touch its function's allocas. The callee knew nothing of
/// the caller's, so its promise holds only as far as the inlined call made one too.
#[track_caller]
pub(super) fn weaken_tail_calls(f: &mut FunctionEditor, body: &InlinedBody) -> Result<()> {
    let outer = f
        .tail_kind(body.call)
        .filter(|&kind| kind != TailKind::NoTail);
    for inst in body.instructions(f) {
        if let (Some(TailKind::Tail), None) | (Some(TailKind::MustTail), _) =
            (f.tail_kind(inst), outer)
        {
            f.set_tail_kind(inst, outer)?;
        }
    }
    Ok(())
}

/// Moves the callee's fixed allocas to the caller's entry block. They were freed when the callee
/// returned, so those without lifetime markers get some.
#[track_caller]
pub(super) fn hoist_allocas(f: &mut FunctionEditor, body: &InlinedBody) -> Result<()> {
    let is_fixed =
        |&inst: &Inst| fixed_size(f, inst).is_some() || f.flags(inst).contains(Flags::SWIFT_ERROR);
    let allocas = Vec::from_iter(f.view().instructions_in(body.blocks[0]).filter(is_fixed));
    let mut top = InsertPoint::Top(f.entry()).builder(f);
    for &alloca in &allocas {
        top.move_here(alloca)?;
    }
    let returns = body.returns(f);
    for alloca in allocas {
        let is_marked = f
            .view()
            .uses(alloca)
            .any(|it| intrinsic_kind(f, it.user()) == Some(IntrinsicKind::LifetimeStart));
        if is_marked || fixed_size(f, alloca).is_none_or(|size| size == 0) {
            continue;
        }
        mark_lifetime(f, IntrinsicKind::LifetimeStart, alloca, body.call)?;
        for &ret in &returns {
            mark_lifetime(f, IntrinsicKind::LifetimeEnd, alloca, ret)?;
        }
    }
    Ok(())
}

#[track_caller]
fn mark_lifetime(
    f: &mut FunctionEditor,
    kind: IntrinsicKind,
    slot: Inst,
    before: Inst,
) -> Result<()> {
    let pointer = f.type_of(slot);
    let marker = f.declare_intrinsic(kind, &[pointer])?;
    let mut arguments = vec![slot.into()];
    // Before LLVM 22 a marker takes the size too.
    if let Some((_, [_, _], _)) = f.signature(f.global(marker).value_type()) {
        let size = fixed_size(f, slot).unwrap_or(0);
        arguments.insert(0, f.int(Type::I64, size as i64));
    }
    f.before(before).call(marker, &arguments).map(drop)
}

/// Gives back what the callee allocates as it runs, so that a call in a loop does not use up the
/// stack.
#[track_caller]
pub(super) fn free_dynamic_allocas(f: &mut FunctionEditor, body: &InlinedBody) -> Result<()> {
    let is_alloca = |inst| f.opcode(inst) == Opcode::Alloca;
    let has_alloca = |&block| f.view().instructions_in(block).any(is_alloca);
    if !body.blocks.iter().any(has_alloca) {
        return Ok(());
    }
    let pointer = Type::pointer(f.data_layout().alloca_address_space());
    let save = f.declare_intrinsic(IntrinsicKind::Stacksave, &[pointer])?;
    let restore = f.declare_intrinsic(IntrinsicKind::Stackrestore, &[pointer])?;
    let saved = f.before(body.call).named("savedstack").call(save, &[])?;
    for ret in body.returns(f) {
        f.before(ret).call(restore, &[saved])?;
    }
    Ok(())
}
