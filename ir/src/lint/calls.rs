//! A direct call that disagrees with its callee is valid, and undefined behaviour when it runs.

use super::context::Context;
use crate::diagnostic::{Code, Diagnostic, Site};
use crate::model::typing;
use crate::{
    Attribute, AttributeKind, Attributes, Function, Global, GlobalKind, Inst, Place, Type,
};

/// Functions that are meant to be called with any type: intrinsics have rules of their own, and
/// Objective-C's dispatchers jump to a method with the arguments as they find them.
const UNTYPED_CALLEES: [&str; 2] = ["llvm.", "objc_msgSend"];

/// clang declares this `x86_stdcallcc` on 32-bit Windows, and then calls it without. It never
/// returns, so it does not matter who would have popped the arguments.
const CXX_THROW: &str = "_CxxThrowException";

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

pub(super) fn check(context: &Context<'_>, call: Inst) -> Option<Diagnostic> {
    let f = context.f;
    let callee = context.known(f.operand(call, 0), call).as_global()?;
    let info = f.global(callee);
    let is_untyped = |prefix: &&str| info.name().starts_with(prefix.as_bytes());
    // A naked function is assembly, which takes its arguments as it likes.
    if info.kind() != GlobalKind::Function
        || info.attributes(Place::Function).has(AttributeKind::Naked)
        || UNTYPED_CALLEES.iter().any(is_untyped)
        || info.name() == CXX_THROW
    {
        return None;
    }
    let site = f.call_site(call)?;
    if info.value_type() == site.function_type && info.calling_convention() == site.convention {
        abi_attributes(context, call, callee)
    } else {
        signature(context, call, callee)
    }
}

fn signature(context: &Context<'_>, call: Inst, callee: Global) -> Option<Diagnostic> {
    let f = context.f;
    let site = f.call_site(call)?;
    let info = f.global(callee);
    let name = f.display(callee);
    let mismatch = if info.calling_convention() == site.convention {
        mismatch_of_types(context, call, callee, site.function_type)?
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
    context: &Context<'_>,
    call: Inst,
    callee: Global,
    stated: Type,
) -> Option<Mismatch> {
    let f = context.f;
    let declared = f.global(callee).value_type();
    let (result, parameters, is_variadic) = f.signature(declared)?;
    // `(...)` is how C declares a function without saying what it takes.
    if parameters.is_empty() && is_variadic {
        return None;
    }
    // clang calls a function that has no prototype yet as if it were variadic.
    if context.is_compiler_output && f.signature(stated) == Some((result, parameters, true)) {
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

/// Compares the attributes of a call whose types are right with those of its callee.
fn abi_attributes(context: &Context<'_>, call: Inst, callee: Global) -> Option<Diagnostic> {
    let f = context.f;
    let info = f.global(callee);
    let (_, parameters, _) = f.signature(info.value_type())?;
    let places = (0..parameters.len()).map(Place::Parameter);
    places.chain([Place::Result]).find_map(|place| {
        let given = f.call_attributes(call, place);
        let wanted = info.attributes(place);
        if given == wanted {
            return None;
        }
        let kind = AttributeKind::ABI.into_iter().find(|&kind| {
            !agree(f, given.get(kind), wanted.get(kind))
                && is_harmful(context, place, kind, given.has(kind))
        })?;
        Some(abi_warning(f, call, callee, place, kind))
    })
}

/// Two types of one size are passed alike, and linking often leaves two names for one struct.
fn agree(f: &Function<'_>, given: Option<&Attribute>, wanted: Option<&Attribute>) -> bool {
    let size = |attribute: &Attribute| attribute.as_type().and_then(|ty| f.alloc_size(ty));
    given.map(size) == wanted.map(size)
}

fn is_harmful(context: &Context<'_>, place: Place, kind: AttributeKind, is_on_call: bool) -> bool {
    let is_extension = matches!(kind, AttributeKind::ZExt | AttributeKind::SExt);
    match place {
        // A caller need not rely on an extension that the callee promises.
        Place::Result if is_extension => is_on_call,
        // LLVM's own passes put these on the declaration alone, from where a direct call takes
        // them.
        _ if is_extension || kind == AttributeKind::InReg => !context.is_compiler_output,
        _ => true,
    }
}

fn abi_warning(
    f: &Function<'_>,
    call: Inst,
    callee: Global,
    place: Place,
    kind: AttributeKind,
) -> Diagnostic {
    let name = f.display(callee);
    let spell = |attributes: &Attributes| {
        let only = attributes.filter(|attribute| attribute.kind() == Some(kind));
        (!only.is_empty()).then(|| format!("`{}`", f.display_attributes(&only).trim()))
    };
    let (subject, position) = match place {
        Place::Parameter(index) => (format!("parameter {} of {name}", index + 1), index + 1),
        _ => (format!("the result of {name}"), 0),
    };
    let given = spell(f.call_attributes(call, place));
    let (message, help) = match (spell(f.global(callee).attributes(place)), given) {
        (Some(wanted), Some(given)) => (
            format!("{subject} is {wanted}, but the call says {given}"),
            format!("write {wanted} on the call"),
        ),
        (Some(wanted), None) => (
            format!("{subject} is {wanted}, but the call does not say so"),
            format!(
                "repeat {wanted} on the argument of every call, also of those through a pointer"
            ),
        ),
        (None, given) => {
            let given = given.unwrap_or_default();
            (
                format!("the call takes {subject} to be {given}, but it is not"),
                format!("write {given} on {name} too, or remove it from the call"),
            )
        }
    };
    let effect = match kind {
        AttributeKind::ZExt | AttributeKind::SExt => "what the upper bits of the register hold",
        _ => "where the value is passed",
    };
    Diagnostic::warning(Code::AbiMismatch, message)
        .label(Site::Operand(call, position), "")
        .label(Site::Global(callee), "declared here")
        .note(format!(
            "`{kind}` decides {effect}, so both sides must agree on it"
        ))
        .help(help)
}
