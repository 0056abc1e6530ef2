//! `always-inline`: inlines the calls that are `alwaysinline`, or whose callees are.
//!
//! It works from the callers down. Most such callees are gone afterwards, so nothing is inlined
//! into them first, and each piece of code is copied once, to where it stays.

use irpipe_ir::{AttributeKind, Function, Global, Module, Place, Result, Set};

use super::worklist::{Recursion, Worklist};
use super::{carry_out, is_mandatory};
use crate::PassContext;
use crate::utilities::{is_discardable, remove_unused_globals};

crate::module_pass!(
    "always-inline",
    "Inlines the calls of `alwaysinline` functions",
    always_inline,
    required = true
);

fn always_inline(module: &mut Module, context: &mut PassContext) -> Result<()> {
    let recursion = context.module_analysis::<Recursion>(module);
    let may_go = |&function: &Global| {
        let attributes = module.global(function).attributes(Place::Function);
        attributes.has(AttributeKind::AlwaysInline) && is_discardable(module, function)
    };
    let callees_first = recursion.graph.components().flatten().copied();
    let (leaving, mut staying): (Vec<Global>, Vec<Global>) = callees_first.partition(may_go);

    let mut undecided = Set::from_iter(leaving.iter().copied());
    loop {
        let mut next = 0;
        while let Some(&function) = staying.get(next) {
            next += 1;
            inline_into(module, function, &recursion, context)?;
            let needed = module.referenced_globals(function);
            staying.extend(needed.into_iter().filter(|it| undecided.swap_remove(it)));
        }
        // An initializer or a comdat may hold on to some of the others.
        let present = Set::from_iter(module.globals());
        let candidates = Vec::from_iter(leaving.iter().copied().filter(|it| present.contains(it)));
        for removed in remove_unused_globals(module, &candidates)? {
            undecided.swap_remove(&removed);
        }
        if undecided.is_empty() {
            return Ok(());
        }
        staying = undecided.drain(..).collect();
    }
}

fn inline_into(
    module: &mut Module,
    function: Global,
    recursion: &Recursion,
    context: &mut PassContext,
) -> Result<()> {
    let has_work = |f: Function| f.instructions().any(|inst| is_mandatory(&f, inst));
    if !module.function(function).is_some_and(has_work) {
        return Ok(());
    }
    let mut caller = module.edit(function)?;
    let module = caller.module();
    // How often a call is made does not matter here.
    let any_frequency = |_| 1.0;
    let mut worklist = Worklist::new(&caller, any_frequency);
    while let Some(candidate) = worklist.next(&caller, recursion) {
        if candidate.callee != function
            && is_mandatory(&caller, candidate.call)
            && let Some(callee) = module.function(candidate.callee)
            && let Some(calls) = carry_out(&mut caller, candidate.call, &callee, Ok(()), context)?
        {
            worklist.add_copies(&caller, &candidate, calls, any_frequency);
        }
    }
    Ok(())
}
