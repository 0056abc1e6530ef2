//! A variable's slot belongs in the entry block, and its address must not outlive the function's
//! frame.

use super::address::{Address, Allocation};
use super::context::Context;
use crate::diagnostic::{Code, Diagnostic, Site};
use crate::{AttributeKind, Flags, Inst, Place, TailKind};

pub(super) fn outside_entry(context: &Context<'_>, alloca: Inst) -> Option<Diagnostic> {
    let f = context.f;
    let block = f.block_of(alloca);
    // A count, even a constant one, is how C's `alloca` and arrays of variable length are spelt.
    let is_plain_variable =
        f.as_int(f.operand(alloca, 0)) == Some(1) && !f.flags(alloca).contains(Flags::IN_ALLOCA);
    if block == f.entry() || !is_plain_variable || context.saves_stack() {
        return None;
    }
    let name = f.display(alloca);
    let help = format!(
        "move the alloca to the top of the entry block, {}",
        f.display(f.entry())
    );
    let warning = match context.loops().innermost(block) {
        Some(repeated) => {
            let header = f.display(repeated.header());
            let message =
                format!("{name} is allocated again on every trip round the loop at {header}");
            Diagnostic::warning(Code::AllocaInLoop, message)
                .note("stack space is given back only when the function returns, so a long loop overflows the stack")
                .help(help + ", or put the loop's body between `llvm.stacksave` and `llvm.stackrestore`")
        }
        None if context.is_compiler_output => return None,
        None => {
            let here = f.display(block);
            let message = format!(
                "{name} has a fixed size, but is allocated in {here}, outside the entry block"
            );
            Diagnostic::warning(Code::AllocaOutsideEntry, message)
                .note("`mem2reg` promotes only the allocas of the entry block, so this one stays in memory")
                .help(help)
        }
    };
    Some(warning.label(Site::Inst(alloca), ""))
}

/// The alloca that an operand points into, unless that has no bytes to lose.
fn pointed_to(context: &Context<'_>, user: Inst, position: usize) -> Option<Inst> {
    let f = context.f;
    let alloca = Address::of(context, user, position).alloca(f)?;
    let size = Allocation::at(f, alloca.into()).and_then(|object| object.size(f));
    (size != Some(0)).then_some(alloca)
}

pub(super) fn returned(context: &Context<'_>, ret: Inst) -> Option<Diagnostic> {
    let f = context.f;
    f.operands(ret).next()?;
    let alloca = pointed_to(context, ret, 0)?;
    // The allocas of a coroutine move to its frame, which outlives the call.
    let own = f.info().attributes(Place::Function);
    if own.has(AttributeKind::PresplitCoroutine) {
        return None;
    }
    let name = f.display(alloca);
    let message = format!("the address of the alloca {name} is returned");
    let warning = Diagnostic::warning(Code::ReturnedAlloca, message)
        .label(Site::Operand(ret, 0), "")
        .label(Site::Inst(alloca), "this memory ends with the call")
        .note("the next call overwrites it, and the optimizer deletes the stores to it");
    Some(
        warning.help(
            "allocate it on the heap, let the caller pass the memory, or return what it holds",
        ),
    )
}

pub(super) fn given_to_tail_call(context: &Context<'_>, call: Inst) -> Option<Diagnostic> {
    let f = context.f;
    let marker = f.tail_kind(call).filter(|&kind| kind != TailKind::NoTail)?;
    let (index, alloca) = (0..f.call_arguments(call).len()).find_map(|index| {
        let alloca = pointed_to(context, call, index + 1)?;
        let has = |kind| f.call_has(call, Place::Parameter(index), kind);
        let is_out_of_reach = has(AttributeKind::ByVal) || has(AttributeKind::ReadNone);
        (!is_out_of_reach).then_some((index, alloca))
    })?;
    // Objective-C's reference counting is always marked `tail`, also on a block that lies on the
    // stack.
    let callee = f.called_global(call).map(|callee| f.global(callee));
    let is_harmless = callee.is_some_and(|callee| {
        let memory = callee.attributes(Place::Function).memory();
        callee.name().starts_with(b"llvm.objc.") || !memory.reads() && !memory.writes()
    });
    if is_harmless {
        return None;
    }
    let name = f.display(alloca);
    let message = format!("a `{marker}` call is given the address of the alloca {name}");
    let warning = Diagnostic::warning(Code::TailCallAlloca, message)
        .label(Site::Operand(call, index + 1), "")
        .label(Site::Inst(alloca), "this is in the caller's frame")
        .note(format!(
            "`{marker}` promises that the callee touches no alloca of the caller, so the optimizer deletes the stores to {name}"
        ));
    Some(warning.help(format!(
        "drop `{marker}` from this call; the optimizer adds `tail` where it is safe"
    )))
}
