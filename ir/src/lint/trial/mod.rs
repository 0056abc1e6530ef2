//! Trial runs, for the lints whose fault lies in an order of events and not in one instruction.
//!
//! A path through the graph proves nothing, since its conditions may contradict each other. So a
//! [`Run`] carries the code out, with the numbers and addresses that it knows, and ends where it
//! would have to guess. A lint watches its [`Event`]s. A run takes three things on trust:
//!
//! - The function that it starts in is called, and the instruction in question is meant to run.
//! - A call whose body is out of sight returns, and leaves alone a `jmp_buf` of this module that
//!   it is not given. A loop that cannot be followed ends.
//! - A call of the C library that asks for memory, a file or input may succeed, and may fail.
//! - An exported function that nothing in the module uses may be given any number, and text that
//!   starts with any byte. A run that picks these makes no other assumption, since that might not
//!   hold for them.

mod branches;
mod calls;
mod library;
mod memory;
mod run;

use std::sync::OnceLock;

use super::context::{Budget, Context};
use crate::diagnostic::Diagnostic;
use crate::support::hash::close;
use crate::{Function, Global, Inst, Map, Module, Set};

pub(super) use memory::{Address, Datum, Memory, Object, Route, Time};
pub(super) use run::{Event, Run};

/// Runs start in so many functions: the one in question, and those nearest above it.
const MOST_STARTS: usize = 8;

/// So many numbers are tried as the arguments of one function.
const MOST_PICKS: usize = 16;

/// So many calls of the library are made to fail, each in a run of its own.
const MOST_FAILURES: usize = 16;

/// The runs for a function may take this many steps for each of its instructions.
const STEPS_PER_INSTRUCTION: usize = 64;

/// Runs go on into other functions, so each function also has an equal share of these steps.
const STEPS_PER_MODULE: usize = 1 << 19;

/// The share of a function that is linted alone.
const STEPS_ALONE: usize = 1 << 10;

/// The functions whose bodies name each global.
type Users = Map<Global, Set<Global>>;

/// What the trials of a whole module have in common.
pub(super) struct Shared {
    share_of_steps: usize,
    users: OnceLock<Users>,
}

impl Shared {
    pub fn among(functions: usize) -> Self {
        Self {
            share_of_steps: STEPS_PER_MODULE / functions.max(1),
            users: OnceLock::new(),
        }
    }
}

/// It is fixed beforehand, so that no warning depends on which thread comes first.
pub(super) fn budget(f: &Function<'_>, shared: Option<&Shared>) -> Budget {
    let share = shared.map_or(STEPS_ALONE, |it| it.share_of_steps);
    Budget::new(share + STEPS_PER_INSTRUCTION * f.instruction_capacity())
}

/// What a run is to reach, and where it starts.
#[derive(Clone, Copy)]
struct Plan<'a> {
    context: &'a Context<'a>,
    /// The instruction in question, in the function of the context.
    site: Inst,
    /// That function, and those that are known to lead to it.
    callers: &'a Set<Global>,
    start: Global,
    /// The number that each integer argument is, and the byte that each pointer points to.
    pick: Option<i64>,
    /// When a call of the library fails.
    failure: Option<Time>,
}

/// Gives runs that may reach `site` to `watch`, until that finds a fault in one.
pub(super) fn search(
    context: &Context<'_>,
    site: Inst,
    watch: impl Fn(&mut Run<'_>) -> Option<Diagnostic>,
) -> Option<Diagnostic> {
    let f = context.f;
    let alone = Plan {
        context,
        site,
        callers: &Set::from_iter([f.as_global()]),
        start: f.as_global(),
        pick: None,
        failure: None,
    };
    // This one needs no search of the module.
    if let Some(warning) = with_failures(alone, &watch) {
        return Some(warning);
    }
    let users = (context.shared?.users).get_or_init(|| users_of_globals(f.module()));
    let mut callers = alone.callers.clone();
    close(&mut callers, |callee, callers| {
        let room = MOST_STARTS - callers.len();
        callers.extend(users.get(&callee).into_iter().flatten().take(room));
    });
    callers.iter().find_map(|&start| {
        let plan = Plan {
            callers: &callers,
            start,
            ..alone
        };
        if start != alone.start
            && let Some(warning) = with_failures(plan, &watch)
        {
            return Some(warning);
        }
        let is_entry_point = !f.global(start).linkage().is_local() && !users.contains_key(&start);
        is_entry_point.then(|| with_picks(plan, &watch))?
    })
}

/// Tries a run in which the library never fails, and then those in which one of its calls does.
fn with_failures(
    plan: Plan<'_>,
    watch: impl Fn(&mut Run<'_>) -> Option<Diagnostic>,
) -> Option<Diagnostic> {
    let mut run = Run::new(plan)?;
    watch(&mut run).or_else(|| {
        let mut failures = run
            .fallible_calls
            .iter()
            .copied()
            .take(MOST_FAILURES)
            .map(Some);
        failures.find_map(|failure| watch(&mut Run::new(Plan { failure, ..plan })?))
    })
}

/// Tries small numbers as arguments, and those around each that a run has compared with.
fn with_picks(
    plan: Plan<'_>,
    watch: impl Fn(&mut Run<'_>) -> Option<Diagnostic>,
) -> Option<Diagnostic> {
    let f = plan.context.f;
    let info = f.global(plan.start);
    let (_, parameters, _) = f.signature(info.value_type())?;
    if parameters.is_empty() {
        return None;
    }
    // `argc` counts the name of the program.
    let least = if info.name() == "main" { 1 } else { i64::MIN };
    let mut picks = Set::from_iter([1, 2]);
    for next in 0..MOST_PICKS {
        let pick = Some(*picks.get_index(next)?);
        let mut run = Run::new(Plan { pick, ..plan })?;
        if let Some(warning) = watch(&mut run) {
            return Some(warning);
        }
        let around = |&bound: &i64| [bound, bound.saturating_sub(1), bound.saturating_add(1)];
        let nearby = run.bounds.iter().flat_map(around);
        picks.extend(nearby.filter(|&number| number >= least));
    }
    None
}

fn users_of_globals(module: &Module) -> Users {
    let mut users = Users::default();
    for user in module.functions() {
        let operands = user.instructions().flat_map(|inst| user.operands(inst));
        for used in operands.filter_map(|operand| operand.as_global()) {
            users.entry(used).or_default().insert(user.as_global());
        }
    }
    users
}
