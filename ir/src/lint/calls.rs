//! A direct call that disagrees with its callee is valid, and undefined behaviour when it runs.

use crate::diagnostic::{Code, Diagnostic, Site};
use crate::model::typing;
use crate::{Function, GlobalKind, Inst};

pub(super) fn check(f: &Function<'_>, call: Inst) -> Option<Diagnostic> {
    let callee = f.called_global(call)?;
    let site = f.call_site(call)?;
    let info = f.global(callee);
    let agrees =
        info.value_type() == site.function_type && info.calling_convention() == site.convention;
    if agrees || info.kind() != GlobalKind::Function || info.name().starts_with(b"llvm.") {
        return None;
    }
    let ((result, parameters, is_variadic), stated) = (
        f.signature(info.value_type())?,
        f.signature(site.function_type)?,
    );
    let name = f.display(callee);
    let show = |ty| f.display_type(ty);
    let count = f.call_arguments(call).len();
    let differing = f
        .call_arguments(call)
        .zip(parameters)
        .position(|(argument, &ty)| f.type_of(argument) != ty);
    let (position, message, help) = if info.calling_convention() != site.convention {
        let wanted = info.calling_convention();
        let given = site.convention;
        (
            0,
            format!("{name} is `{wanted}`, but is called as `{given}`"),
            format!("write `{wanted}` on the call too"),
        )
    } else if parameters.is_empty() && is_variadic || site.function_type == info.value_type() {
        // `(...)` is how C declares a function without saying what it takes.
        return None;
    } else if let Some(at) = differing {
        let argument = f.operand(call, at + 1);
        let wanted = parameters[at];
        let given = f.type_of(argument);
        let message = format!(
            "{} is {}, but parameter {} of {name} is {}",
            f.display(argument),
            show(given),
            at + 1,
            show(wanted)
        );
        (at + 1, message, typing::conversion_help(f, given, wanted))
    } else if count < parameters.len() || count > parameters.len() && !is_variadic {
        let message = format!(
            "{name} is called with the wrong number of arguments: {count} for {}",
            parameters.len()
        );
        (0, message, "pass one argument for each parameter".into())
    } else if stated.0 != result {
        let message = format!(
            "{name} returns {}, but the call expects {}",
            show(result),
            show(stated.0)
        );
        (
            0,
            message,
            format!("give the call the result type {}", show(result)),
        )
    } else {
        let message = format!(
            "{name} is `{}`, but is called as `{}`",
            show(info.value_type()),
            show(site.function_type)
        );
        (
            0,
            message,
            format!(
                "spell out its type, as in `call {} {name}(...)`",
                show(info.value_type())
            ),
        )
    };
    let warning = Diagnostic::warning(Code::CallMismatch, message)
        .label(Site::Operand(call, position), "")
        .label(Site::Global(callee), "declared here")
        .note("LLVM accepts the call, but its behaviour is undefined, and the optimizer may delete it")
        .help(help + ", or correct the declaration");
    let retyped = f
        .slot(callee)
        .retyped_at
        .map(|location| format!("the type of {name} was changed at {location}"));
    Some(retyped.into_iter().fold(warning, Diagnostic::note))
}
