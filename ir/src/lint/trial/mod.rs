//! Trial runs, for the lints whose fault lies in an order of events and not in one instruction.
//!
//! A path through the graph proves nothing, since its conditions may contradict each other. So a
//! [`Run`] carries the code out, with the numbers and addresses that it knows, and ends where it
//! would have to guess. A lint watches its [`Event`]s. A run takes three things on trust:
//!
//! - The function that it starts in is called, and the instruction in question is meant to run.
//! - A call whose body is out of sight returns, and leaves alone a `jmp_buf` of this module that
//!   it is not given. A loop that cannot be followed ends.
//! - An exported function that nothing in the module uses may be given any number. A run that
//!   picks one makes no other assumption, since that might not hold for this number.

mod branches;
mod calls;
mod memory;
mod run;

use std::sync::OnceLock;

use super::context::Context;
use crate::diagnostic::Diagnostic;
use crate::support::hash::close;
use crate::{Global, Inst, Map, Module, Set};

pub(super) use memory::{Address, Datum, Memory, Object, Route, Time};
pub(super) use run::{Event, Run};

/// Runs start in so many functions: the one in question, and those nearest above it.
const MOST_STARTS: usize = 8;

/// So many numbers are tried as the arguments of one function.
const MOST_PICKS: usize = 16;

/// The functions whose bodies name each global.
pub(super) type Users = Map<Global, Set<Global>>;

/// What a run is to reach, and where it starts.
#[derive(Clone, Copy)]
struct Plan<'a> {
    context: &'a Context<'a>,
    /// The instruction in question, in the function of the context.
    site: Inst,
    /// That function, and those that are known to lead to it.
    callers: &'a Set<Global>,
    start: Global,
    /// The number that each integer argument is.
    pick: Option<i64>,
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
    };
    // This one needs no search of the module.
    if let Some(warning) = watch(&mut Run::new(alone)?) {
        return Some(warning);
    }
    let own_index = OnceLock::new();
    if context.users.is_none() {
        let mut sizes = f.module().functions().map(|it| it.instruction_capacity());
        sizes.try_for_each(|size| context.trial_steps.spend(size))?;
    }
    let index = context.users.unwrap_or(&own_index);
    let users = index.get_or_init(|| users_of_globals(f.module()));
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
        let mut run = Run::new(plan)?;
        let is_entry_point = !f.global(start).linkage().is_local() && !users.contains_key(&start);
        watch(&mut run).or_else(|| is_entry_point.then(|| with_picks(plan, &watch))?)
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
    if !parameters.iter().any(|ty| ty.is_int()) {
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
