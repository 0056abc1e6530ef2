//! The diagnostic for a difference: what each side does, on which input, and where their paths part.

use super::Sides;
use super::trial::{Difference, TrialRecord};
use crate::interpret::machine::Machine;
use crate::interpret::value::{RuntimeType, RuntimeValue};
use crate::interpret::{ProgramPoint, join};
use crate::{Code, Diagnostic, Function, Label, Module, Site};

/// `machines` are as the trial has left them.
pub(super) fn describe(
    difference: &Difference,
    functions: Sides<&Function<'_>>,
    machines: Sides<&Machine<'_>>,
    record: TrialRecord,
) -> Diagnostic {
    let Difference {
        kind,
        outcomes,
        places,
    } = difference;
    let name = functions.new.display(functions.new.as_global());
    let mut error = Diagnostic::error(Code::Behavior, format!("{name} {kind}")).in_function(name);
    error = add_outcome(
        error,
        machines.new.module,
        places.new,
        format!("after: {}", outcomes.new),
    );
    error = add_outcome(
        error,
        machines.old.module,
        places.old,
        format!("before: {}", outcomes.old),
    );

    let inputs = [
        (
            "arguments",
            show_arguments(functions.old, machines.old, &record.arguments),
        ),
        ("memory", show_memory(machines.old)),
        ("unknown functions", join(record.call_results)),
    ];
    for (title, text) in inputs {
        if !text.is_empty() {
            error = error.note(format!("{title}: {text}"));
        }
    }
    if let Some(paths) = compare_paths(functions, machines) {
        error = error.note(paths);
    }
    error.help("the old code is well defined on this input, so the new code must do the same; follow both on it")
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
    let labelled = module.locate(error.clone().label(Site::Inst(at.inst), &text));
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

fn show_arguments(f: &Function<'_>, machine: &Machine<'_>, values: &[RuntimeValue]) -> String {
    join(f.arguments().zip(values).filter_map(|(parameter, value)| {
        let ty = RuntimeType::of(f, f.type_of(parameter)).ok()?;
        Some(format!(
            "{} = {}",
            f.display(parameter),
            machine.show(&ty, value)
        ))
    }))
}

fn show_memory(machine: &Machine<'_>) -> String {
    let environment = machine.environment.borrow();
    join(environment.inputs.iter().filter_map(|input| {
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
    let later = machine.trace.edges.iter().map(|&(_, to)| to);
    std::iter::once(f.entry())
        .chain(later)
        .map(|block| f.display(block))
        .collect()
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
fn compare_paths(functions: Sides<&Function<'_>>, machines: Sides<&Machine<'_>>) -> Option<String> {
    let old = path(functions.old, machines.old);
    let new = path(functions.new, machines.new);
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
