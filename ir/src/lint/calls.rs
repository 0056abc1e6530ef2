//! A direct call that disagrees with its callee is valid, and undefined behaviour when it runs.

use crate::diagnostic::{Code, Diagnostic, Site};
use crate::model::typing;
use crate::{Function, Global, GlobalKind, Inst, Type};

/// The first way in which a call differs from its callee.
struct Mismatch {
    /// The operand to point at.
    position: usize,
    message: String,
    help: String,
}

impl Mismatch {
    fn at_callee(message: String, help: String) -> Self {
        Self {
            position: 0,
            message,
            help,
        }
    }
}

pub(super) fn check(f: &Function<'_>, call: Inst) -> Option<Diagnostic> {
    let callee = f.called_global(call)?;
    let site = f.call_site(call)?;
    let info = f.global(callee);
    let agrees =
        info.value_type() == site.function_type && info.calling_convention() == site.convention;
    if agrees || info.kind() != GlobalKind::Function || info.name().starts_with(b"llvm.") {
        return None;
    }
    let name = f.display(callee);
    let mismatch = if info.calling_convention() == site.convention {
        mismatch_of_types(f, call, callee, site.function_type)?
    } else {
        let wanted = info.calling_convention();
        let message = format!(
            "{name} is `{wanted}`, but is called as `{}`",
            site.convention
        );
        Mismatch::at_callee(message, format!("write `{wanted}` on the call too"))
    };
    let mut warning = Diagnostic::warning(Code::CallMismatch, mismatch.message)
        .label(Site::Operand(call, mismatch.position), "")
        .label(Site::Global(callee), "declared here")
        .note("LLVM accepts the call, but its behaviour is undefined, and the optimizer may delete it")
        .help(mismatch.help + ", or correct the declaration");
    if let Some(location) = f.slot(callee).retyped_at {
        warning = warning.note(format!("the type of {name} was changed at {location}"));
    }
    Some(warning)
}

/// `stated` is the function type of the call, which is not the callee's.
fn mismatch_of_types(
    f: &Function<'_>,
    call: Inst,
    callee: Global,
    stated: Type,
) -> Option<Mismatch> {
    let declared = f.global(callee).value_type();
    let (result, parameters, is_variadic) = f.signature(declared)?;
    // `(...)` is how C declares a function without saying what it takes.
    if parameters.is_empty() && is_variadic {
        return None;
    }
    let name = f.display(callee);
    let show = |ty| f.display_type(ty);
    for (index, (argument, &wanted)) in f.call_arguments(call).zip(parameters).enumerate() {
        let given = f.type_of(argument);
        if given != wanted {
            let position = index + 1;
            let value = f.display(argument);
            let message = format!(
                "{value} is {}, but parameter {position} of {name} is {}",
                show(given),
                show(wanted)
            );
            return Some(Mismatch {
                position,
                message,
                help: typing::conversion_help(f, given, wanted),
            });
        }
    }
    let count = f.call_arguments(call).len();
    let expected = f.type_of(call);
    Some(
        if count < parameters.len() || count > parameters.len() && !is_variadic {
            let message = format!(
                "{name} is called with the wrong number of arguments: {count} for {}",
                parameters.len()
            );
            Mismatch::at_callee(message, "pass one argument for each parameter".into())
        } else if expected != result {
            let message = format!(
                "{name} returns {}, but the call expects {}",
                show(result),
                show(expected)
            );
            Mismatch::at_callee(
                message,
                format!("give the call the result type {}", show(result)),
            )
        } else {
            let message = format!(
                "{name} is `{}`, but is called as `{}`",
                show(declared),
                show(stated)
            );
            Mismatch::at_callee(
                message,
                format!(
                    "spell out its type, as in `call {} {name}(...)`",
                    show(declared)
                ),
            )
        },
    )
}
