//! Narrows a failure of `opt<default<O2>>` and the like to the one pass inside that it starts with.

use irpipe_ir::{Module, Set, Source};
use irpipe_passes::{Failure, Fault, Options, Pipeline, Registry, Report};

use super::invocation::{Culprit, Invocation, run_limited};
use crate::Postmortem;
use crate::external::is_opt;
use crate::external::opt::Opt;

/// `opt` reads its limit as an `int`.
const HIGHEST_LIMIT: usize = i32::MAX as usize;

/// What a limited run has left.
struct Probe {
    limit: usize,
    module: Module,
    report: Report,
}

/// The same postmortem, with the blame on one of LLVM's passes if the step that failed has several.
pub(crate) fn narrow(
    whole: Postmortem,
    pipeline: &Pipeline,
    options: &Options,
    opt: &Opt,
    registry: &Registry,
) -> Postmortem {
    let [step] = whole.pass().steps() else {
        return whole;
    };
    if !is_opt(step) || !whole.recurs() || whole.blame().fault() == Fault::TimedOut {
        return whole;
    }
    // No limit stops a required pass, so its fault would be laid to a neighbour.
    let passes = step.argument().unwrap_or_default();
    if !opt
        .required_plugin_passes(passes, whole.before())
        .is_empty()
    {
        return whole;
    }
    let Some((good, bad)) = search(&whole, options) else {
        return whole;
    };
    // The last good run names the invocation that it was the first to leave out.
    let invocations = Invocation::all_in(&good.report);
    let blame = whole.blame();
    let steps = whole
        .pass()
        .clone()
        .placed_at(blame.position(), pipeline.steps().len());
    let Some(invocation) = invocations.get(good.limit) else {
        return whole;
    };
    let release = whole.before().release();
    let culprit = Culprit::new(steps.steps(), invocation, bad.limit, opt, registry, release);
    let (Some(note), Some(failure)) = (culprit.note, bad.report.failure()) else {
        return whole;
    };
    let after = match blame.fault() {
        Fault::Crashed => None,
        _ => Some(
            failure
                .output()
                .cloned()
                .unwrap_or_else(|| Source::new("after.ll", bad.module.to_string())),
        ),
    };
    let diagnostics = failure.diagnostics().to_vec();
    let failure = Failure::of_pass(&culprit.pass.steps()[0], blame.fault(), diagnostics);
    whole.narrowed(&good.module, after, culprit.pass, failure, note)
}

/// The last run that does not fail, and the first that does.
fn search(whole: &Postmortem, options: &Options) -> Option<(Probe, Probe)> {
    let probe = |limit| {
        let (module, report) = run_limited(whole.pass(), whole.before(), options, limit as i64);
        Probe {
            limit,
            module,
            report,
        }
    };
    let is_good = |probe: &Probe| probe.report.failure().is_none();
    let mut good = Some(probe(0)).filter(is_good)?;
    let listed = Invocation::all_in(&good.report);
    if Set::from_iter(listed.iter().map(|it| &it.pass)).len() < 2 {
        return None;
    }
    // Passes make work for each other, so there may be more invocations than a run of none has
    // listed.
    let mut bad = probe(listed.len());
    while is_good(&bad) {
        let limit = Some(bad.limit * 2).filter(|&limit| limit <= HIGHEST_LIMIT)?;
        good = std::mem::replace(&mut bad, probe(limit));
    }
    while bad.limit - good.limit > 1 {
        let middle = probe(good.limit.midpoint(bad.limit));
        if is_good(&middle) {
            good = middle;
        } else {
            bad = middle;
        }
    }
    whole.is_like(bad.report.failure()?).then_some((good, bad))
}
