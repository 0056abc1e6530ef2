//! The diagnostic for a difference: what each side does, on which input, and where their paths
//! part.

use irpipe_ir::{Code, Diagnostic, Function, Label, Module, Set};

use super::Sides;
use super::trial::{Difference, TrialRecord};
use crate::environment::Input;
use crate::machine::Machine;
use crate::value::{RuntimeType, RuntimeValue};
use crate::{ProgramPoint, join, with_label};

pub(super) const MOST_INPUTS_SHOWN: usize = 16;

/// `machines` are as the trial has left them, and `relevant` has the keys of the inputs in memory
/// to show first.
pub(super) fn describe(
    difference: &Difference,
    machines: Sides<&Machine<'_>>,
    record: TrialRecord,
    relevant: &Set<u64>,
) -> Diagnostic {
    let Difference {
        kind,
        outcomes,
        places,
        cause,
    } = difference;
    let modules = machines.map(|machine| machine.module);
    let name = outermost_name(machines.new);
    let mut error = Diagnostic::error(Code::Behavior, format!("{name} {kind}")).in_function(name);
    error = add_outcome(
        error,
        modules.new,
        places.new,
        format!("after: {}", outcomes.new),
    );
    error = add_outcome(
        error,
        modules.old,
        places.old,
        format!("before: {}", outcomes.old),
    );
    if let Some(cause) = cause {
        error = cause.explain(error, modules.new);
    }
    if machines.new.frames.len() > 1 {
        let callers = machines
            .new
            .frames
            .iter()
            .rev()
            .map(|frame| modules.new.display(frame.function));
        error = error.note(format!(
            "the new code is in {}",
            Vec::from_iter(callers).join(", called from ")
        ));
    }
    error = add_inputs(error, machines.old, record, relevant);
    if let Some(paths) = compare_paths(machines) {
        error = error.note(paths);
    }
    if let Some(hook) = places.new.and_then(|at| new_callee(modules, at)) {
        return error.help(format!(
            "the old code has no call of @{hook} here; if that is a hook that the pass is meant to \
             add, `-ignore-calls='^{hook}$'` compares the rest"
        ));
    }
    if cause.is_some() {
        return error;
    }
    error.help("the old code is well defined on this input, so the new code must do the same; follow both on it")
}

/// The name of the function that is called here, if the old version of the caller never uses it.
fn new_callee(modules: Sides<&Module>, at: ProgramPoint) -> Option<String> {
    let f = modules.new.function(at.function)?;
    let callee = f.global(f.called_global(at.inst)?);
    let used = modules
        .old
        .referenced_globals(modules.old.find_global(f.name())?);
    let was_used = used
        .iter()
        .any(|&it| modules.old.global(it).name() == callee.name());
    (!was_used && callee.intrinsic().is_none()).then(|| callee.name().to_string())
}

pub(super) fn describe_endless_run(
    machines: Sides<&Machine<'_>>,
    record: TrialRecord,
) -> Diagnostic {
    let name = outermost_name(machines.new);
    let message =
        format!("{name}: the new code did not end, on an input on which the old code does");
    let warning = Diagnostic::warning(Code::Behavior, message).in_function(name);
    let warning = add_outcome(
        warning,
        machines.new.module,
        machines.new.program_point(),
        "after: still runs here".into(),
    );
    add_inputs(warning, machines.old, record, &Set::default())
        .help("look at what the pass has done to the condition and the step of this loop")
}

/// The function that a machine was started in.
fn outermost<'m>(machine: &Machine<'m>) -> Option<Function<'m>> {
    machine.module.function(machine.frames.first()?.function)
}

fn outermost_name(machine: &Machine<'_>) -> String {
    outermost(machine).map_or_else(|| "a function".into(), |f| f.display(f.as_global()))
}

fn add_inputs(
    mut error: Diagnostic,
    old: &Machine<'_>,
    record: TrialRecord,
    relevant: &Set<u64>,
) -> Diagnostic {
    let arguments = outermost(old).map(|f| show_arguments(&f, old, &record.arguments));
    let inputs = [
        ("called before it", join(record.earlier_calls)),
        ("arguments", arguments.unwrap_or_default()),
        ("memory", show_memory(old, relevant)),
        ("unknown functions", join(record.call_results)),
    ];
    for (title, text) in inputs {
        if !text.is_empty() {
            error = error.note(format!("{title}: {text}"));
        }
    }
    error
}

/// Says what one side does: in a label where that can be shown clearly, and otherwise in a note.
fn add_outcome(
    error: Diagnostic,
    module: &Module,
    place: Option<ProgramPoint>,
    text: String,
) -> Diagnostic {
    let Some(at) = place else {
        return error.note(text);
    };
    let labelled = with_label(error.clone(), module, at, &text);
    let files: Vec<_> = labelled
        .labels()
        .iter()
        .filter_map(Label::span)
        .map(|span| span.source().name())
        .collect();
    // Lines of two texts that have one name would be shown as neighbours.
    if !matches!(files[..], [first, second] if first == second) {
        return labelled;
    }
    match module.function(at.function) {
        Some(f) => error.note(format!("{text}, in `{}`", f.display_inst(at.inst))),
        None => error.note(text),
    }
}

pub(super) fn show_arguments(
    f: &Function<'_>,
    machine: &Machine<'_>,
    values: &[RuntimeValue],
) -> String {
    join(f.arguments().zip(values).filter_map(|(parameter, value)| {
        let ty = RuntimeType::of(f, f.type_of(parameter)).ok()?;
        Some(format!(
            "{} = {}",
            f.display(parameter),
            machine.show(&ty, value)
        ))
    }))
}

fn show_memory(machine: &Machine<'_>, relevant: &Set<u64>) -> String {
    let environment = machine.environment.borrow();
    let mut inputs: Vec<&Input> = environment.inputs.iter().collect();
    inputs.sort_by_key(|input| !relevant.contains(&input.key));
    join(inputs.into_iter().filter_map(|input| {
        let source = input.source?;
        let place = machine.show_location(source.location.object, source.location.offset.into());
        let value = machine.show_scalar(&input.ty, &input.value);
        let remark = if source.is_written_by_call {
            " (written by a call)"
        } else {
            ""
        };
        Some(format!("{place} = {value}{remark}"))
    }))
}

/// The names of the blocks that a machine has gone through.
fn path(f: &Function<'_>, machine: &Machine<'_>) -> Vec<String> {
    let blocks = machine.trace.path.iter();
    blocks.map(|&block| f.display(block)).collect()
}

fn show_end_of(path: &[String]) -> String {
    const MOST_SHOWN: usize = 8;
    let hidden = path.len().saturating_sub(MOST_SHOWN);
    format!(
        "{}{}",
        if hidden > 0 { "... -> " } else { "" },
        path[hidden..].join(" -> ")
    )
}

/// There is nothing to say if neither side has left its entry block.
fn compare_paths(machines: Sides<&Machine<'_>>) -> Option<String> {
    let functions = Sides {
        old: outermost(machines.old)?,
        new: outermost(machines.new)?,
    };
    let old = path(&functions.old, machines.old);
    let new = path(&functions.new, machines.new);
    if old == new {
        return (old.len() > 1).then(|| format!("both take the path {}", show_end_of(&old)));
    }
    let common = old
        .iter()
        .zip(&new)
        .take_while(|(old, new)| old == new)
        .count();
    // Where blocks were added or removed, their names need not correspond.
    let has_same_blocks = functions.old.blocks().count() == functions.new.blocks().count();
    Some(match (old.get(common), new.get(common)) {
        (Some(old_next), Some(new_next)) if common > 0 && has_same_blocks => format!(
            "they part after {}: the old code goes to {old_next}, the new code to {new_next}",
            show_end_of(&old[..common])
        ),
        _ => format!(
            "the old code takes the path {}, the new code {}",
            show_end_of(&old),
            show_end_of(&new)
        ),
    })
}
