//! Calls into C. A C compiler does much at a call that LLVM leaves to the front end: it takes the
//! prototype from a header, promotes variadic arguments, and rewrites structs for the target's ABI.

mod format;
mod prototypes;
mod structs;

use super::context::Context;
use crate::diagnostic::{Code, Diagnostic, Site};
use crate::semantics::libc::{self, CTarget, INT_BITS, Prototype};
use crate::{AttributeKind, CallingConvention, Function, Global, GlobalKind, Inst, Place, Type};

/// The function that a call names, if it is defined elsewhere and is called as C's are.
fn external_callee(f: &Function<'_>, call: Inst) -> Option<Global> {
    let callee = f.called_global(call)?;
    let info = f.global(callee);
    let is_external = info.kind() == GlobalKind::Function
        && f.is_declaration(callee)
        && info.calling_convention() == CallingConvention::C
        && !info.name().starts_with(b"llvm.");
    is_external.then_some(callee)
}

/// The prototype that the C library gives the callee, if its name means that function here.
fn library_prototype(f: &Function<'_>, call: Inst, callee: Global) -> Option<Prototype> {
    let name = f.global(callee).name();
    let prototype = libc::find(name)?.prototype?;
    libc::is_builtin(f, call, name).then_some(prototype)
}

/// Whether the call is of a function of the C library.
pub(super) fn is_library_call(f: &Function<'_>, call: Inst) -> bool {
    external_callee(f, call).is_some_and(|callee| library_prototype(f, call, callee).is_some())
}

pub(super) fn check_call(context: &Context<'_>, call: Inst) -> Option<Diagnostic> {
    let f = context.f;
    let callee = external_callee(f, call)?;
    let prototype = library_prototype(f, call, callee);
    let declaration = || prototype?.check_declaration(f, CTarget::of(f)?, call, callee);
    let arguments = || format::check(context, CTarget::of(f)?, call, &prototype?);
    if context.is_compiler_output {
        // The other two cannot tell a slip from a struct that the compiler has rewritten for the
        // ABI, or from the convention of its own language.
        return declaration().or_else(arguments);
    }
    declaration()
        .or_else(|| unpromoted_argument(f, call))
        .or_else(arguments)
        .or_else(|| structs::check(f, call, callee))
}

/// C widens a `float` or a small integer that it passes for `...`, and the callee reads the wide
/// one.
fn unpromoted_argument(f: &Function<'_>, call: Inst) -> Option<Diagnostic> {
    let (_, fixed, _) = f.signature(f.call_site(call)?.function_type)?;
    let mut variadic = f.call_arguments(call).enumerate().skip(fixed.len());
    variadic.find_map(|(index, argument)| {
        CTarget::of(f)?;
        let ty = f.type_of(argument);
        let has = |kind| f.call_has(call, Place::Parameter(index), kind);
        let is_extended = has(AttributeKind::ZExt) || has(AttributeKind::SExt);
        let (wide, cast) = match ty.int_bits() {
            Some(1) if !is_extended => ("i32", "`zext`"),
            Some(..INT_BITS) if !is_extended => ("i32", "`sext` or `zext`"),
            None if ty == Type::FLOAT => ("double", "`fpext`"),
            _ => return None,
        };
        let value = f.display(argument);
        let callee = f.display(f.operand(call, 0));
        let message = format!(
            "the {} {value} is passed to the variadic {callee}, which reads {wide}",
            f.display_type(ty)
        );
        let warning = Diagnostic::warning(Code::VariadicPromotion, message)
            .label(Site::Operand(call, index + 1), "")
            .note("a C compiler widens such an argument at the call, and LLVM does not");
        Some(warning.help(format!("convert {value} to {wide} with {cast} first")))
    })
}
