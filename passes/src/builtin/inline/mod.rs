//! `inline` and `always-inline`: replace calls by the bodies of their callees, from the leaves of the call graph up.
//!
//! A callee has had its own calls inlined by the time that its callers come up, so its size is final. `cost.rs` decides
//! whether a call is worth it. A function that nothing uses afterwards is removed, if its linkage allows that.

mod cost;

use std::collections::VecDeque;

use irpipe_ir::{
    AttributeKind, Function, FunctionEditor, Global, Inst, Map, Place, Result, Value, ValueMap,
};

use crate::PassContext;
use crate::utilities::{
    CallGraph, erase_dead_code, fold_terminator, inline_call_mapped, inlining_obstacle,
    merge_into_predecessor, remove_unreachable_blocks, simplify_instruction,
};

crate::cgscc_pass!(
    "inline",
    "Inlines the calls that are worth it",
    inline,
    parameters = "only-mandatory;threshold=N"
);
crate::cgscc_pass!(
    "always-inline",
    "Inlines the calls of `alwaysinline` functions",
    always_inline,
    required = true
);

/// Past this many instructions, a function takes in only what it must.
const CALLER_SIZE_LIMIT: usize = 200_000;

fn inline(functions: &mut [FunctionEditor], context: &mut PassContext) -> Result<()> {
    let threshold = context
        .number("threshold")
        .unwrap_or(cost::DEFAULT_THRESHOLD);
    let threshold = Some(threshold).filter(|_| !context.flag("only-mandatory"));
    inline_into_all(functions, context, threshold)
}

fn always_inline(functions: &mut [FunctionEditor], context: &mut PassContext) -> Result<()> {
    inline_into_all(functions, context, None)
}

/// A call that is waiting to be looked at.
struct Candidate {
    call: Inst,
    /// The callees through whose inlining it came here. None of them is inlined again, or recursion would never end.
    origins: Vec<Global>,
}

/// With no threshold, only `alwaysinline` counts.
fn inline_into_all(
    functions: &mut [FunctionEditor],
    context: &mut PassContext,
    threshold: Option<i64>,
) -> Result<()> {
    let module = functions[0].module();
    let graph = context.module_analysis::<CallGraph>(module);
    let places: Map<Global, usize> = functions
        .iter()
        .enumerate()
        .map(|(place, f)| (f.as_global(), place))
        .collect();
    for place in 0..functions.len() {
        let f = functions[place].view();
        let calls = f.instructions().filter(|&inst| {
            f.called_global(inst)
                .is_some_and(|callee| !f.is_declaration(callee))
        });
        let mut pending: VecDeque<Candidate> = calls
            .map(|call| Candidate {
                call,
                origins: Vec::new(),
            })
            .collect();

        while let Some(Candidate { call, mut origins }) = pending.pop_front() {
            let is_there = !functions[place].is_erased(call);
            let Some(target) = functions[place]
                .called_global(call)
                .filter(|it| is_there && !origins.contains(it))
            else {
                continue;
            };
            let finished = module.function(target);
            let (caller, callee) = match (places.get(&target), &finished) {
                (None, Some(finished)) => (&mut functions[place], finished),
                // Within a cycle, only the calls that were written there are inlined, or it could be unrolled for long.
                (Some(&other), _) if other != place && origins.is_empty() => {
                    let [caller, callee] = functions
                        .get_disjoint_mut([place, other])
                        .expect("the places differ");
                    (caller, callee.view())
                }
                _ => continue,
            };
            let is_last_call = origins.is_empty()
                && callee.info().linkage().is_local()
                && graph.uses().of(target).len() == 1;
            if let Err(reason) = decide(caller, call, callee, threshold, is_last_call) {
                context.remark(caller, call, format_args!("not inlined: {reason}"));
                continue;
            }

            context.remark(caller, call, format_args!("inlined @{}", callee.name()));
            context.count("calls inlined", 1);
            context.remove_if_unused(target);
            let mut map = ValueMap::new();
            let exposed = inline_call_mapped(caller, call, callee, &mut map)?;
            specialize(caller, callee, &map)?;
            origins.push(target);
            pending.extend(exposed.into_iter().map(|call| Candidate {
                call,
                origins: origins.clone(),
            }));
        }
    }
    Ok(())
}

/// Gives the reason if the call is to stay.
fn decide(
    caller: &Function,
    call: Inst,
    callee: &Function,
    threshold: Option<i64>,
    is_last_call: bool,
) -> Result<(), &'static str> {
    let has = |kind| caller.call_has(call, Place::Function, kind);
    let is_mandatory = has(AttributeKind::AlwaysInline)
        && !caller
            .call_attributes(call, Place::Function)
            .has(AttributeKind::NoInline);
    if !is_mandatory {
        let threshold = threshold.ok_or("it is not `alwaysinline`")?;
        if has(AttributeKind::NoInline) || has(AttributeKind::OptimizeNone) {
            return Err("it is `noinline`");
        }
        if caller.instruction_capacity() > CALLER_SIZE_LIMIT {
            return Err("the caller is very large");
        }
        cost::check(caller, call, callee, threshold, is_last_call)?;
    }
    if callee
        .instructions()
        .any(|inst| callee.called_global(inst) == Some(callee.as_global()))
    {
        return Err("it calls itself");
    }
    inlining_obstacle(caller, call, callee).map_or(Ok(()), Err)
}

/// Simplifies an inlined body for the arguments that it was given. Its size was judged on the promise of this.
fn specialize(f: &mut FunctionEditor, callee: &Function, map: &ValueMap) -> Result<()> {
    let copies = Vec::from_iter(
        callee
            .instructions()
            .filter_map(|inst| map.get(inst).and_then(Value::as_inst)),
    );
    let mut has_folded = simplify_all(f, &copies)?;
    while has_folded {
        remove_unreachable_blocks(f)?;
        for block in callee
            .blocks()
            .skip(1)
            .filter_map(|block| map.get(block)?.as_block())
        {
            if !f.is_erased(block) {
                merge_into_predecessor(f, block)?;
            }
        }
        has_folded = simplify_all(f, &copies)?;
    }
    Ok(())
}

/// Returns whether a branch was folded.
fn simplify_all(f: &mut FunctionEditor, instructions: &[Inst]) -> Result<bool> {
    let mut has_folded = false;
    for &inst in instructions {
        if f.is_erased(inst) {
            continue;
        }
        if f.opcode(inst).is_terminator() {
            has_folded |= f.operands(inst).next().is_some_and(Value::is_constant)
                && fold_terminator(f, f.block_of(inst))?;
        } else if let Some(simpler) = simplify_instruction(f, inst) {
            f.replace_uses(inst, simpler)?;
            erase_dead_code(f, inst)?;
        }
    }
    Ok(has_folded)
}
