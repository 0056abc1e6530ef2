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
use std::sync::Arc;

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

impl Candidate {
    /// Whether the call was written in its function.
    fn is_original(&self) -> bool {
        self.origins.is_empty()
    }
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
    let inliner = Inliner {
        graph: context.module_analysis::<CallGraph>(functions[0].module()),
        threshold,
    };
    // A call that leaves the component only reads a finished callee, so all functions can take those in at once.
    let left_over = context.in_parallel(functions, |f, context| {
        let calls = candidates(f);
        inliner.inline_finished_callees(f, calls, context)
    })?;

    // Within a cycle, only the calls that were written there are inlined, or it could be unrolled for long.
    let places = Map::from_iter(functions.iter().map(|f| f.as_global()).zip(0..));
    for (place, calls) in left_over.into_iter().enumerate() {
        for candidate in calls.into_iter().filter(Candidate::is_original) {
            let target = functions[place].called_global(candidate.call);
            if let Some(&other) = target.and_then(|target| places.get(&target))
                && let Ok([caller, callee]) = functions.get_disjoint_mut([place, other])
            {
                let new_calls = inliner.try_inline(caller, candidate, callee.view(), context)?;
                inliner.inline_finished_callees(caller, new_calls, context)?;
            }
        }
    }
    Ok(())
}

struct Inliner {
    graph: Arc<CallGraph>,
    threshold: Option<i64>,
}

impl Inliner {
    /// Looks at these calls and at those that inlining brings in. Returns the ones whose callee is out of sight.
    fn inline_finished_callees(
        &self,
        caller: &mut FunctionEditor,
        calls: Vec<Candidate>,
        context: &mut PassContext,
    ) -> Result<Vec<Candidate>> {
        let module = caller.module();
        let mut pending = VecDeque::from(calls);
        let mut left_over = Vec::new();
        while let Some(candidate) = pending.pop_front() {
            let target = caller.called_global(candidate.call);
            let Some(target) = target.filter(|target| !candidate.origins.contains(target)) else {
                continue;
            };
            match module.function(target) {
                Some(callee) => {
                    pending.extend(self.try_inline(caller, candidate, &callee, context)?)
                }
                None => left_over.push(candidate),
            }
        }
        Ok(left_over)
    }

    /// Inlines a call if it is worth it, and returns the candidates that this brings into the caller.
    fn try_inline(
        &self,
        caller: &mut FunctionEditor,
        candidate: Candidate,
        callee: &Function,
        context: &mut PassContext,
    ) -> Result<Vec<Candidate>> {
        let circumstances = Circumstances {
            frequency: candidate.frequency,
            is_last_call: candidate.is_original()
                && callee.info().linkage().is_local()
                && self.graph.uses().of(callee.as_global()).len() == 1,
        };
        let threshold = self
            .threshold
            .map(|default| Threshold::new(default, caller, candidate.call, callee, circumstances));
        if let Err(refusal) = decide(caller, candidate.call, callee, threshold) {
            let remark = format_args!("@{} is not inlined: {refusal}", callee.name());
            context.remark(caller, candidate.call, remark);
            return Ok(Vec::new());
        }
        inline_one(caller, candidate, callee, context)
    }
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

/// Returns the candidates that the callee's body brings along.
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
