//! `inline`: replaces calls by the bodies of their callees, from the leaves of the call graph up.
//!
//! A callee has had its own calls inlined by the time that its callers come up, so its size is
//! final. A call is worth inlining if the code that it would add (`cost.rs`, `price.rs`) stays
//! below a threshold (`threshold.rs`), which is low for a call that is seldom made. The calls that
//! it brings along are looked at in turn (`worklist.rs`). A function that nothing uses afterwards
//! is removed, if its linkage allows that.

mod always;
mod cost;
mod price;
mod threshold;
mod worklist;

use std::fmt;
use std::sync::{Arc, OnceLock};

use irpipe_ir::{AttributeKind, Function, FunctionEditor, Inst, Map, Module, Place, Result};

use crate::utilities::{BlockFrequencies, Inlining};
use crate::{ModuleAnalysis, PassContext};
use threshold::{Circumstances, Threshold};
use worklist::{Candidate, Recursion, Worklist};

crate::cgscc_pass!(
    "inline",
    "Inlines the calls that are worth it",
    inline,
    parameters = "only-mandatory;threshold=N"
);

/// Past this many instructions, a function takes in only what it must.
const CALLER_SIZE_LIMIT: usize = 200_000;

fn inline(functions: &mut [FunctionEditor], context: &mut PassContext) -> Result<()> {
    let module = functions[0].module();
    let threshold = context.number("threshold").unwrap_or(threshold::DEFAULT);
    let inliner = Inliner {
        recursion: context.module_analysis(module),
        frequencies: context.module_analysis(module),
        threshold: (!context.flag("only-mandatory")).then_some(threshold),
    };
    // A call that leaves the component only reads a finished callee, so all functions can take
    // those in at once.
    let worklists = context.in_parallel(functions, |f, context| {
        let frequencies = std::cell::LazyCell::new(|| BlockFrequencies::new(f));
        let mut worklist = Worklist::new(f, |call| frequencies.of(f.block_of(call)));
        inliner.inline_finished_callees(f, &mut worklist, context)?;
        Ok(worklist)
    })?;

    let places = Map::from_iter(functions.iter().map(|f| f.as_global()).zip(0..));
    for (place, mut worklist) in worklists.into_iter().enumerate() {
        while let Some(candidate) = worklist.next_deferred() {
            // A cycle could be unrolled for long, so only the calls that were written in it may go.
            let may_go = candidate.is_original() || is_mandatory(&functions[place], candidate.call);
            if may_go
                && let Some(&other) = places.get(&candidate.callee)
                && let Ok([caller, callee]) = functions.get_disjoint_mut([place, other])
            {
                inliner.try_inline(caller, candidate, callee.view(), &mut worklist, context)?;
                inliner.inline_finished_callees(caller, &mut worklist, context)?;
            }
        }
    }
    Ok(())
}

/// Whether the program demands that a call be inlined.
fn is_mandatory(f: &Function, call: Inst) -> bool {
    f.call_has(call, Place::Function, AttributeKind::AlwaysInline)
        && !f
            .call_attributes(call, Place::Function)
            .has(AttributeKind::NoInline)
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

/// The frequencies of each function that has been inlined, so that its further calls need not read
/// all of it again. By the index of the function, with the revision that they describe.
struct FrequencyCache(Vec<OnceLock<(u64, Arc<BlockFrequencies>)>>);

impl ModuleAnalysis for FrequencyCache {
    fn compute(module: &Module, _: &mut PassContext) -> Self {
        Self(vec![OnceLock::new(); module.global_capacity()])
    }
}

impl FrequencyCache {
    fn of(&self, f: &Function) -> Arc<BlockFrequencies> {
        let compute = || Arc::new(BlockFrequencies::new(f));
        match self.0[f.as_global().index()].get_or_init(|| (f.revision(), compute())) {
            (revision, known) if *revision == f.revision() => known.clone(),
            _ => compute(),
        }
    }
}

struct Inliner {
    recursion: Arc<Recursion>,
    frequencies: Arc<FrequencyCache>,
    /// With none, only `alwaysinline` counts.
    threshold: Option<i64>,
}

impl Inliner {
    /// Works through a list, and defers the calls whose callee is out of sight.
    fn inline_finished_callees(
        &self,
        caller: &mut FunctionEditor,
        worklist: &mut Worklist,
        context: &mut PassContext,
    ) -> Result<()> {
        let module = caller.module();
        while let Some(candidate) = worklist.next(caller, &self.recursion) {
            match module.function(candidate.callee) {
                Some(callee) => self.try_inline(caller, candidate, &callee, worklist, context)?,
                None => worklist.defer(candidate),
            }
        }
        Ok(())
    }

    /// Inlines a call if it is worth it, and lists the calls that this brings into the caller.
    fn try_inline(
        &self,
        caller: &mut FunctionEditor,
        candidate: Candidate,
        callee: &Function,
        worklist: &mut Worklist,
        context: &mut PassContext,
    ) -> Result<()> {
        let verdict = self.weigh(caller, &candidate, callee);
        let Some(calls) = carry_out(caller, candidate.call, callee, verdict, context)? else {
            return Ok(());
        };
        context.remove_if_unused(candidate.callee);
        let frequencies = std::cell::LazyCell::new(|| self.frequencies.of(callee));
        worklist.add_copies(caller, &candidate, calls, |original| {
            frequencies.of(callee.block_of(original))
        });
        Ok(())
    }

    fn weigh(
        &self,
        caller: &Function,
        candidate: &Candidate,
        callee: &Function,
    ) -> Result<(), Refusal> {
        let call = candidate.call;
        if is_mandatory(caller, call) {
            return Ok(());
        }
        let default = self.threshold.ok_or("it is not `alwaysinline`")?;
        if caller.call_has(call, Place::Function, AttributeKind::NoInline) {
            return Err("it is `noinline`".into());
        }
        if caller.instruction_capacity() > CALLER_SIZE_LIMIT {
            return Err("the caller is very large".into());
        }
        let graph = &self.recursion.graph;
        let circumstances = Circumstances {
            frequency: candidate.frequency,
            is_last_call: candidate.is_original()
                && callee.info().linkage().is_local()
                && graph.uses().of(candidate.callee).len() == 1,
            is_in_recursion: graph.is_recursive(caller.as_global()),
        };
        let threshold = Threshold::new(default, caller, call, callee, circumstances);
        cost::check(caller, call, callee, threshold)
    }
}

/// Inlines a call that has been found worth it, unless something is in the way, and tells the user
/// either way. Returns each call that was copied, with its copy.
fn carry_out(
    caller: &mut FunctionEditor,
    call: Inst,
    callee: &Function,
    verdict: Result<(), Refusal>,
    context: &mut PassContext,
) -> Result<Option<Vec<(Inst, Inst)>>> {
    let plan = verdict.and_then(|()| {
        let inlining = Inlining::new(caller, call, callee)?;
        let calls_itself = |inst| callee.called_global(inst) == Some(callee.as_global());
        if inlining.code().any(calls_itself) {
            return Err("it calls itself".into());
        }
        Ok(inlining)
    });
    let name = callee.name();
    match plan {
        Ok(inlining) => {
            context.remark(caller, call, format_args!("inlined @{name}"));
            context.count("calls inlined", 1);
            inlining.apply(caller).map(Some)
        }
        Err(refusal) => {
            context.remark(
                caller,
                call,
                format_args!("@{name} is not inlined: {refusal}"),
            );
            Ok(None)
        }
    }
}
