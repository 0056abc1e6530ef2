//! A variable that changes between a `setjmp` and its `longjmp`, and is read after that.
//!
//! The jump is no edge of the graph, so the optimizer gives the read the value from before the
//! `setjmp`. The proof is a [trial run](trial) with a store, a jump and a load, in that order.

use super::context::Context;
use super::flow::{following, is_setjmp};
use super::trial::{self, Address, Datum, Event, Memory, Object, Run, Time};
use crate::diagnostic::{Code, Diagnostic, Site};
use crate::semantics::{has_side_effects, is_lifetime_marker};
use crate::{Flags, Function, Inst, Map, Op, Opcode, Set};

/// A store to a variable whose address goes nowhere.
struct Store {
    inst: Inst,
    address: Address,
    datum: Datum,
}

#[derive(Clone, Copy)]
struct Jump {
    /// The call that has led to it, in the function of the `setjmp`.
    call: Inst,
    /// Whether code that is out of sight has run since the `setjmp`.
    follows_unseen_call: bool,
}

pub(super) fn check(context: &Context<'_>, call: Inst) -> Option<Diagnostic> {
    if !is_setjmp(context.f, call) || may_change_variable(context, call) == Some(false) {
        return None;
    }
    trial::search(context, call, |run| watch(context, call, run))
}

/// Whether a variable is both written after the `setjmp` and read before any such write, and not
/// all of that is volatile. Most functions have none, and need no trial.
fn may_change_variable(context: &Context<'_>, setjmp: Inst) -> Option<bool> {
    let f = context.f;
    let variable_of = |access: Inst| match f.op(access) {
        Op::Load { pointer, .. } | Op::Store { pointer, .. } => {
            Some(context.slots.slot_at(pointer)?.alloca)
        }
        _ => None,
    };
    let is_store = |inst: Inst| f.opcode(inst) == Opcode::Store;
    let later = context.reached(f, following(f, setjmp), |_| false)?;
    let stores = later.iter().copied().filter(|&inst| is_store(inst));
    let changed = Set::from_iter(stores.filter_map(variable_of));
    let plain = later.iter().copied().filter(|&inst| !is_volatile(f, inst));
    let suspects = Set::from_iter(plain.filter_map(variable_of));
    for &variable in suspects.intersection(&changed) {
        let sets_it = |inst| is_store(inst) && f.operand(inst, 1) == variable;
        let before_set = context.reached(f, following(f, setjmp), sets_it)?;
        let reads_it = |&inst: &Inst| !is_store(inst) && variable_of(inst) == Some(variable);
        if before_set.iter().any(reads_it) {
            return Some(true);
        }
    }
    Some(false)
}

fn watch(context: &Context<'_>, setjmp: Inst, run: &mut Run<'_>) -> Option<Diagnostic> {
    let f = context.f;
    let mut at_setjmp = Map::<Time, Memory>::default();
    let mut stores = Map::<Time, Store>::default();
    // The stores that a jump has gone back over.
    let mut lost = Map::<Time, Jump>::default();
    loop {
        let step = run.step()?;
        let (inst, is_here) = (step.inst, step.function == f.as_global());
        match step.event {
            Event::Setjmp if is_here && inst == setjmp => {
                run.spend(run.memory.size())?;
                at_setjmp.insert(step.time, run.memory.clone());
            }
            Event::Store { address, datum }
                if is_here && matches!(address.object, Object::Variable(_)) =>
            {
                let store = Store {
                    inst,
                    address,
                    datum,
                };
                stores.insert(step.time, store);
            }
            Event::Jump { since, call } if at_setjmp.contains_key(&since) => {
                run.spend(stores.len())?;
                let jump = Jump {
                    call,
                    follows_unseen_call: run.last_unseen_call > since,
                };
                for (&time, store) in &stores {
                    if time > since && changes(f, store, &at_setjmp[&since]) {
                        lost.insert(time, jump);
                    }
                }
            }
            Event::Load {
                written: Some(time),
                ..
            } if lost.contains_key(&time) => {
                let (store, jump) = (stores[&time].inst, lost[&time]);
                if is_volatile(f, store) && is_volatile(f, inst) {
                    continue;
                }
                let slot = context.slots.slot_at(f.operand(inst, 0))?;
                if may_be_bit_field(f, inst, slot.alloca) || !has_effect(run, f, inst)? {
                    continue;
                }
                if may_be_rethrow(context, jump, inst) {
                    return None;
                }
                return Some(warning(f, slot.alloca, [setjmp, store, jump.call, inst]));
            }
            _ => {}
        }
    }
}

/// To read a bit-field, and also to set one, a front end loads its neighbours too.
fn may_be_bit_field(f: &Function<'_>, load: Inst, variable: Inst) -> bool {
    use Opcode::{AShr, And, LShr, Shl};
    let is_whole = matches!(f.op(variable), Op::Alloca { ty, .. } if ty == f.type_of(load));
    let picks_bits = |user| matches!(f.opcode(user), And | Shl | LShr | AShr);
    !is_whole && f.uses(load).all(|found| picks_bits(found.user()))
}

/// Whether what a load gives can get further than into arithmetic and other variables.
fn has_effect(run: &Run<'_>, f: &Function<'_>, load: Inst) -> Option<bool> {
    let is_variable = |inst| f.opcode(inst) == Opcode::Alloca;
    let mut carriers = Set::from_iter([load]);
    let mut next = 0;
    while let Some(&carrier) = carriers.get_index(next) {
        next += 1;
        for found in f.uses(carrier) {
            run.spend(1)?;
            let user = found.user();
            let further = match f.op(user) {
                Op::Store { value, pointer } if !is_variable(carrier) || value != carrier => {
                    pointer.as_inst().filter(|&it| is_variable(it))
                }
                _ if is_lifetime_marker(f, user) => continue,
                _ if has_side_effects(f, user) || f.opcode(user).is_terminator() => None,
                _ => Some(user),
            };
            let Some(further) = further else {
                return Some(true);
            };
            carriers.insert(further);
        }
    }
    Some(false)
}

/// A jump that the handler leads on to is past the guarded code. If code out of sight has run by
/// then, that has likely put an outer handler back.
fn may_be_rethrow(context: &Context<'_>, jump: Jump, load: Inst) -> bool {
    if !jump.follows_unseen_call {
        return false;
    }
    let f = context.f;
    let is_end = |inst| f.opcode(inst).is_call() && is_setjmp(f, inst);
    let later = context.reached(f, [load], is_end);
    later.is_none_or(|later| later.contains(&jump.call))
}

/// Whether a store leaves another value than `earlier` has there.
fn changes(f: &Function<'_>, store: &Store, earlier: &Memory) -> bool {
    let value = f.operand(store.inst, 0);
    // Nobody calls `open` for a result that is always the -1 that the variable starts with. An old
    // value that is not known may have come from the same call.
    let is_news = || {
        let call = value.as_inst().filter(|&it| f.opcode(it).is_call());
        let callee = call.and_then(|call| f.called_global(call));
        callee.is_some_and(|callee| {
            f.is_declaration(callee) && f.global(callee).intrinsic().is_none()
        })
    };
    match earlier.read(f, store.address, f.type_of(value)) {
        Datum::Unset => true,
        old @ Datum::Constant(_) => old.equals(store.datum).map_or_else(is_news, |same| !same),
        old => old.equals(store.datum) == Some(false),
    }
}

fn is_volatile(f: &Function<'_>, access: Inst) -> bool {
    f.flags(access).contains(Flags::VOLATILE)
}

fn warning(f: &Function<'_>, slot: Inst, [setjmp, store, jump, load]: [Inst; 4]) -> Diagnostic {
    let name = f.display(slot);
    let message = format!(
        "{name} changes after a `setjmp` and is read after the jump back, but is not volatile"
    );
    Diagnostic::warning(Code::SetjmpVariable, message)
        .label(Site::Inst(load), "this may get the value from before the `setjmp`")
        .label(Site::Inst(setjmp), "this returns a second time")
        .label(Site::Inst(store), "it changes here")
        .label(Site::Inst(jump), "this can jump back")
        .note("the optimizer sees no path from the store to the load, and keeps the variable in a register")
        .help(format!("make every `load` and `store` of {name} `volatile`"))
}
