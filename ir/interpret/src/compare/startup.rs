//! Comparing a variable that other modules can see, as they find it once the constructors have run.

use std::cell::RefCell;
use std::rc::Rc;

use irpipe_ir::{Code, Diagnostic, Global, Set, Site};

use super::search::reason_for;
use super::trial::{Trial, TrialOptions, Verdict};
use super::{Context, Finding, Sides};
use crate::Result;
use crate::environment::{Choices, Environment, InputSpace};
use crate::machine::{Machine, Mode};

/// Enough for a table of some megabytes.
const MOST_STEPS: u64 = 1 << 22;
const MOST_BYTES: usize = 1 << 24;

pub(super) fn test(context: &Context<'_>, variable: Sides<Global>) -> Finding {
    let modules = context.modules();
    let space = Rc::new(InputSpace::of_target(modules.old));
    let environment = RefCell::new(Environment::new(space, context.seed, Choices::default()));
    let machine = |decoded, mode| {
        let mut machine = Machine::new(decoded, &environment, &context.plan.known, mode);
        machine.reset(MOST_STEPS, MOST_BYTES, context.seed);
        machine
    };
    let mut old = machine(context.decoded.old, Mode::Before);
    let mut new = machine(context.decoded.new, Mode::After);
    let mut trial = Trial::new(context, TrialOptions::default(), &mut old, Some(&mut new));
    let outcome = compare_variable(&mut trial, variable);

    let mut finding = Finding {
        subject: Some(variable.old),
        ..Finding::default()
    };
    match (outcome, old.doubt) {
        (Ok(()), _) => {}
        (Err(Verdict::Inconclusive(stop)), _) => finding.obstacle = Some(reason_for(&stop)),
        (Err(Verdict::Differs(difference)), None) => {
            let name = modules.new.display(variable.new);
            let error = Diagnostic::error(Code::Behavior, format!("{name} starts with other contents"))
                .label(Site::Global(variable.new), format!("after: {}", difference.outcomes.new))
                .note(format!("before: {}", difference.outcomes.old))
                .help("other modules can read it, so a pass may change it only in ways that they cannot see");
            finding.difference = Some(modules.new.locate(error));
        }
        (Err(_), doubt) => finding.obstacle = Some(doubt.unwrap_or("the step limit").into()),
    }
    finding
}

fn compare_variable(trial: &mut Trial<'_, '_>, variable: Sides<Global>) -> Result<(), Verdict> {
    trial.run_constructors()?;
    let object = trial.old.global_address(variable.old)?.object;
    trial.compare_memory(Set::from_iter([object]), true, |_| "at the start".into())
}
