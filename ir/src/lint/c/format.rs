//! The format of `printf` or `scanf`, held against the arguments after it.

use bstr::{BStr, ByteSlice};

use crate::diagnostic::{Code, Diagnostic, Site};
use crate::lint::address::{Address, Allocation};
use crate::lint::context::Context;
use crate::lint::counted;
use crate::model::typing;
use crate::semantics::libc::format::{self, Amount, Piece};
use crate::semantics::libc::{CTarget, CType, INT_BITS, Prototype, Rest};
use crate::{AttributeKind, Constant, Function, Inst, Place, Type};

/// An argument that a format asks for.
struct Demand<'a> {
    /// As written, such as `%-8ld`.
    conversion: &'a BStr,
    ty: CType,
}

pub(super) fn check(
    context: &Context<'_>,
    target: CTarget,
    call: Inst,
    prototype: &Prototype,
) -> Option<Diagnostic> {
    let f = context.f;
    let fixed = prototype.parameters.len();
    if prototype.rest == Rest::Nothing {
        return None;
    }
    let given = f.call_arguments(call).len().checked_sub(fixed)?;
    let format = constant_string(f, &Address::of(context, call, fixed))?;
    let demands = demands(format, prototype.rest)?;
    let callee = f.display(f.operand(call, 0));

    for (index, demand) in (fixed..fixed + given).zip(&demands) {
        let argument = f.operand(call, index + 1);
        let ty = f.type_of(argument);
        // Some ABIs pass a `long double` in pieces or in memory, and after that the arguments
        // cannot be counted.
        if demand.ty == CType::LongDouble && !ty.is_float() {
            return None;
        }
        if fits(context, target, call, index, demand) {
            continue;
        }
        let wanted = target.lower(demand.ty);
        let message = format!(
            "`{}` in the format of {callee} reads {}, but {} is {}",
            demand.conversion,
            f.display_type(wanted),
            f.display(argument),
            f.display_type(ty)
        );
        let conversion = typing::conversion_help(f, ty, wanted);
        let help = match conversion_for(ty).filter(|_| prototype.rest == Rest::Printed) {
            Some(other) => format!("write `{other}`, or {conversion}"),
            None if wanted == Type::PTR => "pass an address".into(),
            None => conversion,
        };
        return Some(warning(message, Site::Operand(call, index + 1), format).help(help));
    }

    // C allows arguments that are left over, and programs that choose among formats have them.
    if given == demands.len() || given > demands.len() && context.is_compiler_output {
        return None;
    }
    let wanted = counted(demands.len() as u64, "argument");
    let message = format!("the format of {callee} reads {wanted}, but the call passes {given}");
    let help = "pass one argument for each conversion, and write `%%` for a percent sign";
    Some(warning(message, Site::Operand(call, fixed), format).help(help))
}

fn warning(message: String, site: Site, format: &BStr) -> Diagnostic {
    Diagnostic::warning(Code::FormatMismatch, message)
        .label(site, "")
        .note(format!("the format is {format:?}"))
}

fn fits(
    context: &Context<'_>,
    target: CTarget,
    call: Inst,
    index: usize,
    demand: &Demand<'_>,
) -> bool {
    let f = context.f;
    let ty = f.type_of(f.operand(call, index + 1));
    let has = |kind| f.call_has(call, Place::Parameter(index), kind);
    match (demand.ty, ty.int_bits()) {
        (CType::Int, Some(..INT_BITS)) => has(AttributeKind::ZExt) || has(AttributeKind::SExt),
        // The low part of a register is read. That is all that `%c` needs, and numba prints its
        // counts so.
        (CType::Int, Some(bits))
            if demand.conversion.ends_with(b"c") || context.is_compiler_output =>
        {
            bits <= target.pointer_bits
        }
        _ => target.accepts(demand.ty, ty),
    }
}

/// The conversion that prints a value of this type.
fn conversion_for(ty: Type) -> Option<&'static str> {
    [
        (Type::I32, "%d"),
        (Type::I64, "%lld"),
        (Type::DOUBLE, "%f"),
        (Type::PTR, "%p"),
    ]
    .into_iter()
    .find_map(|(known, conversion)| (known == ty).then_some(conversion))
}

/// The text at an address in a constant, up to its zero byte.
fn constant_string<'m>(f: &'m Function<'_>, address: &Address) -> Option<&'m BStr> {
    Allocation::at(f, address.base)?;
    let info = f.global(address.base.as_global()?);
    if !info.is_constant() {
        return None;
    }
    let bytes = match f.constant(info.initializer()?)? {
        Constant::Bytes(bytes) => bytes,
        Constant::Zero => return Some(BStr::new("")),
        _ => return None,
    };
    let rest = bytes.get(usize::try_from(address.offset(f)?).ok()?..)?;
    Some(rest[..rest.find_byte(0)?].as_bstr())
}

/// The arguments that a format reads. There is no answer for one with numbered arguments, or with a
/// library's own letters.
fn demands(format: &BStr, rest: Rest) -> Option<Vec<Demand<'_>>> {
    let mut demands = Vec::new();
    for piece in format::pieces(format, rest) {
        let Piece::Conversion(conversion) = piece else {
            continue;
        };
        if conversion.position.is_some() {
            return None;
        }
        let text = conversion.text.as_bstr();
        let mut demand = |ty| {
            demands.push(Demand {
                conversion: text,
                ty,
            })
        };
        if rest == Rest::Scanned {
            if !b"diuoxXaAeEfFgGcspn[".contains(&conversion.letter) {
                return None;
            }
            if conversion.flags.is_empty() {
                demand(CType::Pointer);
            }
            continue;
        }
        for amount in [conversion.width].into_iter().chain(conversion.precision) {
            match amount {
                Amount::Written(_) => {}
                Amount::Argument(None) => demand(CType::Int),
                Amount::Argument(Some(_)) => return None,
            }
        }
        demand(printed_type(conversion.length, conversion.letter)?);
    }
    Some(demands)
}

fn printed_type(length: &[u8], letter: u8) -> Option<CType> {
    let is_integer = b"diuoxX".contains(&letter);
    let is_float = b"aAeEfFgG".contains(&letter);
    Some(match length {
        _ if b"spn".contains(&letter) => CType::Pointer,
        b"" if letter == b'c' => CType::Int,
        b"" | b"h" | b"hh" if is_integer => CType::Int,
        b"l" if is_integer => CType::Long,
        b"ll" | b"j" if is_integer => CType::LongLong,
        b"z" | b"t" if is_integer => CType::Size,
        b"" | b"l" if is_float => CType::Double,
        b"L" if is_float => CType::LongDouble,
        _ => return None,
    })
}
