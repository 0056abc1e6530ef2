//! Calls into C. A C compiler does much at a call that LLVM leaves to the front end: it takes the prototype from a
//! header, promotes variadic arguments, and rewrites structs for the target's ABI.

mod format;
mod prototypes;
mod structs;

use super::context::Context;
use crate::diagnostic::{Code, Diagnostic, Site};
use crate::{
    AttributeKind, CallingConvention, Function, Global, GlobalKind, Inst, Module, Place, Type,
};

/// The width of `int` on every target that [`CTarget`] stands for.
const INT_BITS: u32 = 32;

/// Architectures with no ordinary C library, or with an `int` of 16 bits.
const UNUSUAL_ARCHITECTURES: [&str; 8] = [
    "nvptx", "amdgcn", "r600", "spir", "dxil", "bpf", "avr", "msp430",
];

/// The widths of C's types on the module's target.
#[derive(Clone, Copy)]
struct CTarget {
    pointer_bits: u32,
    /// Windows differs from the rest, so it is not known without a triple.
    long_bits: Option<u32>,
}

impl CTarget {
    fn of(module: &Module) -> Option<Self> {
        let triple = module.triple().unwrap_or_default();
        if UNUSUAL_ARCHITECTURES
            .iter()
            .any(|name| triple.starts_with(name.as_bytes()))
        {
            return None;
        }
        let pointer_bits = module.data_layout().pointer_bits(0);
        let long_bits = if is_windows(triple) { 32 } else { pointer_bits };
        Some(Self {
            pointer_bits,
            long_bits: (!triple.is_empty()).then_some(long_bits),
        })
    }

    /// Whether a value of type `ty` is passed as one of type `wanted` is. A pointer passes for an integer of its width.
    fn accepts(self, wanted: CType, ty: Type) -> bool {
        let bits = ty
            .int_bits()
            .or(ty.is_pointer().then_some(self.pointer_bits));
        match wanted {
            CType::Long if self.long_bits.is_none() => matches!(bits, Some(32 | 64)),
            CType::Pointer => bits == Some(self.pointer_bits),
            CType::LongDouble => ty.is_float() && ty != Type::FLOAT,
            _ => match self.lower(wanted) {
                wanted if wanted.is_int() => bits == wanted.int_bits(),
                wanted => ty == wanted,
            },
        }
    }

    /// The type that clang gives it.
    fn lower(self, ty: CType) -> Type {
        match ty {
            CType::Void => Type::VOID,
            CType::Int => Type::int(INT_BITS),
            CType::Long => Type::int(self.long_bits.unwrap_or(self.pointer_bits)),
            CType::LongLong => Type::I64,
            CType::Size => Type::int(self.pointer_bits),
            CType::Pointer => Type::PTR,
            CType::Float => Type::FLOAT,
            CType::Double | CType::LongDouble => Type::DOUBLE,
        }
    }
}

fn is_windows(triple: &[u8]) -> bool {
    let systems = ["windows", "win32", "mingw", "uefi"];
    let has = |word| bstr::ByteSlice::contains_str(triple, word);
    systems.into_iter().any(has) && !has("cygnus")
}

/// A type of C, as far as it decides how a value is passed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum CType {
    Void,
    Int,
    Long,
    LongLong,
    Size,
    Pointer,
    Float,
    Double,
    LongDouble,
}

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

/// Whether a name such as `printf` means the C library's function in this call. In freestanding code it need not.
fn has_builtins(f: &Function<'_>, call: Inst) -> bool {
    let own = f.info().attributes(Place::Function);
    !f.call_has(call, Place::Function, AttributeKind::NoBuiltin)
        && own.string("no-builtins").is_none()
}

/// Whether the call is of a function of the C library.
pub(super) fn is_library_call(f: &Function<'_>, call: Inst) -> bool {
    external_callee(f, call)
        .is_some_and(|callee| prototypes::find(f.global(callee).name()).is_some())
        && has_builtins(f, call)
}

pub(super) fn check_call(context: &Context<'_>, call: Inst) -> Option<Diagnostic> {
    let f = context.f;
    let callee = external_callee(f, call)?;
    let prototype = prototypes::find(f.global(callee).name()).filter(|_| has_builtins(f, call));
    let declaration = || prototype?.check_declaration(f, CTarget::of(f)?, call, callee);
    let arguments = || format::check(context, CTarget::of(f)?, call, prototype?);
    if context.is_seasoned {
        // The other two cannot tell a slip from a struct that the compiler has rewritten for the ABI, or from the
        // convention of its own language.
        return declaration().or_else(arguments);
    }
    declaration()
        .or_else(|| unpromoted_argument(f, call))
        .or_else(arguments)
        .or_else(|| structs::check(f, call, callee))
}

/// C widens a `float` or a small integer that it passes for `...`, and the callee reads the wide one.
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
