//! Operations whose result is undefined for a constant operand, and undefined values where a real
//! one is needed.

use super::c;
use super::context::Context;
use crate::diagnostic::{Code, Diagnostic, Site};
use crate::{AttributeKind, Constant, Function, Inst, Opcode, Place, TypeKind, Value};

/// An undefined value is followed back through this many instructions.
const DEEPEST: usize = 4;

/// Whether a constant, or a lane of it, passes `test`.
fn any_lane(f: &Function<'_>, value: Value, test: impl Fn(Value) -> bool) -> bool {
    match f.constant(value) {
        Some(Constant::Aggregate(lanes)) => lanes.iter().copied().any(test),
        Some(Constant::Splat(lane)) => test(lane),
        Some(_) => test(value),
        None => false,
    }
}

/// Poison does no harm as the side of a `select` that is not taken.
fn is_only_selected(f: &Function<'_>, inst: Inst) -> bool {
    f.is_used(inst)
        && f.uses(inst)
            .all(|found| f.opcode(found.user()) == Opcode::Select)
}

pub(super) fn shift_amount(context: &Context<'_>, shift: Inst) -> Option<Diagnostic> {
    let f = context.f;
    let amount = context.known(f.operand(shift, 1), shift);
    let bits = f.scalar_type(f.type_of(shift)).int_bits()?;
    let is_too_wide = |lane| f.as_unsigned(lane).is_some_and(|by| by >= bits.into());
    // Code for vectors often shifts away the lanes that it does not need.
    let is_wrong = match f.constant(amount)? {
        Constant::Aggregate(lanes) => lanes.iter().copied().all(is_too_wide),
        _ => any_lane(f, amount, is_too_wide),
    };
    if !is_wrong || is_only_selected(f, shift) {
        return None;
    }
    let message = format!(
        "{} shifts an i{bits} by {}, which gives poison",
        f.display(shift),
        f.display(amount)
    );
    let warning = Diagnostic::warning(Code::ShiftAmount, message)
        .label(
            Site::Operand(shift, 1),
            format!("this must be from 0 to {}", bits - 1),
        )
        .note("the result is not zero: all that is computed from it is poison too");
    Some(warning.help("widen the value with `zext` or `sext` before the shift, or mask the amount"))
}

pub(super) fn divisor(context: &Context<'_>, division: Inst) -> Option<Diagnostic> {
    let f = context.f;
    let divisor = context.known(f.operand(division, 1), division);
    let may_be_zero = |lane| {
        matches!(
            f.constant(lane),
            Some(Constant::Int(0) | Constant::Zero | Constant::Undef | Constant::Poison)
        )
    };
    if !any_lane(f, divisor, may_be_zero) {
        return None;
    }
    let message = format!("{} divides by {}", f.display(division), f.display(divisor));
    let warning = Diagnostic::warning(Code::DivisionByZero, message)
        .label(Site::Operand(division, 1), "")
        .note(
            "a division by zero need not trap: the optimizer may delete the path that leads here",
        );
    Some(warning.help("test the divisor first, and branch to your language's error if it is zero"))
}

pub(super) fn lane_index(context: &Context<'_>, inst: Inst) -> Option<Diagnostic> {
    let f = context.f;
    let position = f.operands(inst).len() - 1;
    let index = f.as_unsigned(context.known(f.operand(inst, position), inst))?;
    let TypeKind::Vector {
        length,
        scalable: false,
        ..
    } = f.type_kind(f.type_of(f.operand(inst, 0)))
    else {
        return None;
    };
    if index < length.into() || is_only_selected(f, inst) {
        return None;
    }
    let message = format!(
        "{} names lane {index} of a vector of {length}, which gives poison",
        f.display(inst)
    );
    let warning = Diagnostic::warning(Code::OutOfBounds, message);
    Some(
        warning
            .label(Site::Operand(inst, position), "")
            .help("count lanes from 0"),
    )
}

pub(super) fn undef_with_itself(f: &Function<'_>, inst: Inst) -> Option<Diagnostic> {
    let is_undef = |operand| matches!(f.constant(operand), Some(Constant::Undef));
    if !f.operands(inst).all(is_undef) {
        return None;
    }
    let message = format!(
        "{} is the `{}` of `undef` with `undef`, which need not be zero",
        f.display(inst),
        f.opcode(inst)
    );
    let warning = Diagnostic::warning(Code::UndefinedValue, message)
        .label(Site::Inst(inst), "")
        .note("each use of `undef` may see another value");
    Some(warning.help("write the constant 0"))
}

/// An `undef` or `poison` that a value is computed from.
struct Source {
    constant: Value,
    /// The operand where it is written.
    site: Site,
    is_poison: bool,
}

/// What makes the operand of `inst` at `position` undefined when `user` runs.
fn undefined_source(
    context: &Context<'_>,
    user: Inst,
    (inst, position): (Inst, usize),
    depth: usize,
) -> Option<Source> {
    use Opcode::*;
    let f = context.f;
    let value = context.known(f.operand(inst, position), user);
    let Some(definition) = value.as_inst() else {
        let is_poison = match f.constant(value)? {
            Constant::Undef => false,
            Constant::Poison => true,
            _ => return None,
        };
        return Some(Source {
            constant: value,
            site: Site::Operand(inst, position),
            is_poison,
        });
    };
    if depth == DEEPEST {
        return None;
    }
    let follow = |position| undefined_source(context, user, (definition, position), depth + 1);
    match f.opcode(definition) {
        Add | Sub | Xor | FAdd | FSub | FMul | FDiv | ICmp | FCmp => {
            follow(0).or_else(|| follow(1))
        }
        // These can give a defined result for `undef`, as `and undef, 0` does.
        Mul | And | Or | Shl | LShr | AShr => {
            follow(0).or_else(|| follow(1)).filter(|it| it.is_poison)
        }
        opcode if opcode.is_cast() => follow(0),
        // A phi in an earlier block may be undefined on just the paths that avoid `user`.
        Phi if !context.is_compiler_output && f.block_of(definition) == f.block_of(user) => {
            let mut entries = f.incoming(definition).enumerate();
            entries.find_map(|(entry, (incoming, from))| {
                (incoming.is_constant() && context.can_run(from)).then(|| follow(2 * entry))?
            })
        }
        _ => None,
    }
}

/// Warns if the operand of `user` at `position` is undefined. `role` says what it is for.
fn undefined_operand(
    context: &Context<'_>,
    user: Inst,
    position: usize,
    role: impl FnOnce() -> Option<String>,
) -> Option<Diagnostic> {
    let source = undefined_source(context, user, (user, position), 0)?;
    let constant = context.f.display(source.constant);
    let site = Site::Operand(user, position);
    let message = format!("`{constant}` reaches {}", role()?);
    let mut warning = Diagnostic::warning(Code::UndefinedValue, message).label(site.clone(), "");
    if source.site != site {
        warning = warning.label(source.site, "it comes from here");
    }
    let note =
        "this is no arbitrary but fixed value: the optimizer may assume that the code never runs";
    Some(
        warning
            .note(note)
            .help("give the value a definition on every path, such as zero, or `freeze` it"),
    )
}

pub(super) fn undefined_condition(context: &Context<'_>, branch: Inst) -> Option<Diagnostic> {
    let role = || Some(format!("the condition of a `{}`", context.f.opcode(branch)));
    undefined_operand(context, branch, 0, role)
}

/// An argument may be undefined if the callee ignores it, so this needs `noundef` or a callee that
/// is known.
pub(super) fn undefined_argument(context: &Context<'_>, call: Inst) -> Option<Diagnostic> {
    let f = context.f;
    (0..f.call_arguments(call).len()).find_map(|index| {
        undefined_operand(context, call, index + 1, || {
            let is_needed = f.call_has(call, Place::Parameter(index), AttributeKind::NoUndef)
                || !context.is_compiler_output && c::is_library_call(f, call);
            let callee = f.display(f.operand(call, 0));
            is_needed.then(|| format!("argument {} of {callee}", index + 1))
        })
    })
}
