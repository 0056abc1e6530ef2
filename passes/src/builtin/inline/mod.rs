//! `inline` and `always-inline`: replace calls by the bodies of their callees, from the leaves of the call graph up.
//!
//! A callee has had its own calls inlined by the time that its callers come up, so its size is final. A call is worth
//! inlining if the code that it would add (`cost.rs`, `price.rs`) stays below a threshold (`threshold.rs`), which is low
//! for a call that is seldom made (`frequency.rs`). A function that nothing uses afterwards is removed, if its linkage
//! allows that.

mod cost;
mod frequency;
mod price;
mod threshold;

use std::collections::VecDeque;
use std::fmt;

use irpipe_ir::{
    AttributeKind, Function, FunctionEditor, Global, Inst, Map, Place, Result, Value, ValueMap,
};

use crate::PassContext;
use crate::utilities::{CallGraph, inline_call_mapped, inlining_obstacle};
use frequency::Frequencies;
use threshold::{Circumstances, Threshold};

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
    let threshold = context.number("threshold").unwrap_or(threshold::DEFAULT);
    let threshold = Some(threshold).filter(|_| !context.flag("only-mandatory"));
    inline_into_all(functions, context, threshold)
}

fn always_inline(functions: &mut [FunctionEditor], context: &mut PassContext) -> Result<()> {
    inline_into_all(functions, context, None)
}

/// A call that is waiting to be looked at.
struct Candidate {
    call: Inst,
    /// How often it is made in one run of its function.
    frequency: f32,
    /// The callees through whose inlining it came here. None of them is inlined again, or recursion would never end.
    origins: Vec<Global>,
}

/// Why a call stays.
enum Refusal {
    TooLarge { threshold: i64 },
    Because(&'static str),
}

impl From<&'static str> for Refusal {
    fn from(reason: &'static str) -> Self {
        Self::Because(reason)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::TooLarge { threshold } => {
                write!(out, "it is too large for the threshold of {threshold}")
            }
            Self::Because(reason) => out.write_str(reason),
        }
    }
}

/// With no threshold, only `alwaysinline` counts.
fn inline_into_all(
    functions: &mut [FunctionEditor],
    context: &mut PassContext,
    threshold: Option<i64>,
) -> Result<()> {
    let module = functions[0].module();
    let graph = context.module_analysis::<CallGraph>(module);
    let places = Map::from_iter(functions.iter().map(|f| f.as_global()).zip(0..));
    for place in 0..functions.len() {
        let mut pending = VecDeque::from(candidates(&functions[place]));
        while let Some(candidate) = pending.pop_front() {
            let Some(target) = functions[place].called_global(candidate.call) else {
                continue;
            };
            let is_original = candidate.origins.is_empty();
            let finished = module.function(target);
            let (caller, callee) = match (places.get(&target), &finished) {
                _ if candidate.origins.contains(&target) => continue,
                (None, Some(finished)) => (&mut functions[place], finished),
                // Within a cycle, only the calls that were written there are inlined, or it could be unrolled for long.
                (Some(&other), _) if other != place && is_original => {
                    let [caller, callee] = functions
                        .get_disjoint_mut([place, other])
                        .expect("the places differ");
                    (caller, callee.view())
                }
                _ => continue,
            };
            let circumstances = Circumstances {
                frequency: candidate.frequency,
                is_last_call: is_original
                    && callee.info().linkage().is_local()
                    && graph.uses().of(target).len() == 1,
            };
            let threshold = threshold.map(|default| {
                Threshold::new(default, caller, candidate.call, callee, circumstances)
            });
            match decide(caller, candidate.call, callee, threshold) {
                Ok(()) => pending.extend(inline_one(caller, candidate, callee, context)?),
                Err(refusal) => {
                    let remark = format_args!("@{} is not inlined: {refusal}", callee.name());
                    context.remark(caller, candidate.call, remark);
                }
            }
        }
    }
    Ok(())
}

/// The calls that may be of a function with a body. One through a parameter becomes so if its own function is inlined.
fn candidates(f: &Function) -> Vec<Candidate> {
    let may_have_body = |&inst: &Inst| {
        f.opcode(inst).is_call()
            && f.called_global(inst)
                .is_none_or(|callee| !f.is_declaration(callee))
    };
    let frequencies = std::cell::LazyCell::new(|| Frequencies::new(f));
    let candidate = |call| Candidate {
        call,
        frequency: frequencies.of(f.block_of(call)),
        origins: Vec::new(),
    };
    f.instructions()
        .filter(may_have_body)
        .map(candidate)
        .collect()
}

fn decide(
    caller: &Function,
    call: Inst,
    callee: &Function,
    threshold: Option<Threshold>,
) -> Result<(), Refusal> {
    let has = |kind| caller.call_has(call, Place::Function, kind);
    let is_refused_here = caller
        .call_attributes(call, Place::Function)
        .has(AttributeKind::NoInline);
    if !has(AttributeKind::AlwaysInline) || is_refused_here {
        let threshold = threshold.ok_or("it is not `alwaysinline`")?;
        if has(AttributeKind::NoInline) || has(AttributeKind::OptimizeNone) {
            return Err("it is `noinline`".into());
        }
        if caller.instruction_capacity() > CALLER_SIZE_LIMIT {
            return Err("the caller is very large".into());
        }
        cost::check(caller, call, callee, threshold)?;
    }
    let calls_itself = |inst| callee.called_global(inst) == Some(callee.as_global());
    if callee.instructions().any(calls_itself) {
        return Err("it calls itself".into());
    }
    inlining_obstacle(caller, call, callee).map_or(Ok(()), |obstacle| Err(obstacle.into()))
}

/// Inlines a call, and returns the candidates that this brings into the caller.
fn inline_one(
    caller: &mut FunctionEditor,
    site: Candidate,
    callee: &Function,
    context: &mut PassContext,
) -> Result<Vec<Candidate>> {
    context.remark(
        caller,
        site.call,
        format_args!("inlined @{}", callee.name()),
    );
    context.count("calls inlined", 1);
    context.remove_if_unused(callee.as_global());
    let mut map = ValueMap::new();
    inline_call_mapped(caller, site.call, callee, &mut map)?;

    let origins = [&site.origins[..], &[callee.as_global()]].concat();
    let copy_of = |original: Candidate| {
        let copy = map.get(original.call).and_then(Value::as_inst);
        Some(Candidate {
            call: copy.filter(|&copy| !caller.is_erased(copy))?,
            frequency: site.frequency * original.frequency,
            origins: origins.clone(),
        })
    };
    Ok(candidates(callee).into_iter().filter_map(copy_of).collect())
}
