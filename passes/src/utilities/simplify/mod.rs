//! Finding a value that is there already, and that an instruction can be replaced by: `x + 0` is
//! `x`.
//!
//! Each rule gives a *refinement*: where the instruction gave poison or `undef`, the replacement
//! may give anything, but never the other way round. Floating-point arithmetic is folded only when
//! all operands are constants.

mod arithmetic;
mod compare;
mod memory;

use irpipe_ir::{AttributeKind, Function, Inst, IntrinsicKind, Op, Opcode, Place, Type, Value};

use super::pattern::{Pattern, icmp};
use super::trivial_phis::{only_incoming_value, only_value};
use super::{gep_offset, intrinsic_kind, is_plain_access, is_undef_or_poison};
pub use memory::fold_load;

/// A constant or an earlier value that can take the place of an instruction. Nothing is changed,
/// and nothing is added.
///
/// ```
/// use irpipe::Module;
/// use irpipe::utilities::simplify_instruction;
///
/// let module: Module = "
///     define i8 @f(i8 %x, i8 %y) {
///       %sum = add i8 %x, %y
///       %back = sub i8 %sum, %y
///       ret i8 %back
///     }".parse()?;
/// let f = module.functions().next().unwrap();
/// assert_eq!(simplify_instruction(&f, f.instructions().nth(1).unwrap()), Some(f.argument(0)));
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
pub fn simplify_instruction(f: &Function, inst: Inst) -> Option<Value> {
    if f.type_of(inst) == Type::VOID {
        return None;
    }
    // In unreachable code, an instruction can be its own operand.
    fold_constants(f, inst)
        .or_else(|| apply_rules(f, inst))
        .filter(|&simpler| simpler != inst)
}

fn fold_constants(f: &Function, inst: Inst) -> Option<Value> {
    if !f.operands(inst).all(Value::is_constant) {
        return None;
    }
    let operands: smallvec::SmallVec<[Value; 4]> = f.operands(inst).collect();
    f.fold(inst, &operands)
        .or_else(|| as_expression(f, inst, &operands))
}

/// An address is not known before the program is linked, but arithmetic on it is still a constant.
fn as_expression(f: &Function, inst: Inst, operands: &[Value]) -> Option<Value> {
    // Along a chain of instructions, each expression would hold all those before it.
    let has_parts = |constant| f.constant_operands(constant).next().is_some();
    if f.constant_operands(*operands.first()?).any(has_parts) {
        return None;
    }
    match f.op(inst) {
        Op::GetElementPtr {
            source_type, base, ..
        } if f.type_of(inst).is_pointer() => {
            match gep_offset(f, source_type, f.gep_indices(inst))? {
                0 => Some(base),
                _ => f
                    .constant_gep(f.flags(inst), source_type, base, &operands[1..])
                    .ok(),
            }
        }
        Op::Cast {
            opcode: opcode @ (Opcode::PtrToInt | Opcode::IntToPtr),
            value,
            to,
            ..
        } => f.constant_cast(opcode, value, to).ok(),
        _ => None,
    }
}

fn apply_rules(f: &Function, inst: Inst) -> Option<Value> {
    match f.op(inst) {
        Op::Phi { .. } => simplify_phi(f, inst),
        Op::ICmp {
            predicate,
            lhs,
            rhs,
            ..
        } => compare::simplify(f, inst, predicate, lhs, rhs),
        Op::Select {
            condition,
            if_true,
            if_false,
            ..
        } => simplify_select(f, condition, if_true, if_false),
        Op::Cast {
            opcode, value, to, ..
        } => simplify_cast(f, opcode, value, to),
        Op::Load { ty, pointer, .. } if is_plain_access(f, inst) => fold_load(f, ty, pointer),
        Op::GetElementPtr {
            source_type, base, ..
        } => {
            let adds_nothing = gep_offset(f, source_type, f.gep_indices(inst)) == Some(0);
            (adds_nothing && f.type_of(base) == f.type_of(inst)).then_some(base)
        }
        Op::ExtractValue { aggregate, .. } => {
            simplify_extract(f, aggregate, f.aggregate_indices(inst))
        }
        Op::InsertValue {
            aggregate, value, ..
        } => {
            // Putting a member back where it came from changes nothing.
            let extract = value
                .as_inst()
                .filter(|&it| f.opcode(it) == Opcode::ExtractValue)?;
            (f.operand(extract, 0) == aggregate
                && f.aggregate_indices(extract) == f.aggregate_indices(inst))
            .then_some(aggregate)
        }
        Op::Freeze { value, .. } => is_fully_defined(f, value).then_some(value),
        Op::Call { .. } => simplify_call(f, inst),
        _ if f.opcode(inst).is_binary() => arithmetic::simplify(f, inst),
        _ => None,
    }
}

fn simplify_phi(f: &Function, phi: Inst) -> Option<Value> {
    // The dominator tree is asked for only where it is needed, since the caller may be changing the
    // CFG.
    only_incoming_value(f, phi).or_else(|| {
        let values = f.incoming(phi).map(|(value, _)| value);
        let mut defined = values.filter(|&value| value != phi && !is_undef_or_poison(f, value));
        let first = defined.next();
        let has_one_defined_value = defined.all(|other| Some(other) == first);
        has_one_defined_value.then(|| only_value(f, f.dominator_tree(), phi))?
    })
}

fn simplify_select(
    f: &Function,
    condition: Value,
    if_true: Value,
    if_false: Value,
) -> Option<Value> {
    use irpipe_ir::Predicate::{Eq, Ne};
    if let Some(truth) = f.as_bool(condition) {
        return Some(if truth { if_true } else { if_false });
    }
    let poison = f.poison(f.type_of(if_true));
    if if_true == if_false || if_false == poison {
        return Some(if_true);
    }
    if if_true == poison {
        return Some(if_false);
    }
    match (f.as_bool(if_true), f.as_bool(if_false)) {
        (Some(true), Some(false)) => return Some(condition),
        (Some(true), _) if if_false == condition => return Some(condition),
        (_, Some(false)) if if_true == condition => return Some(condition),
        _ => {}
    }
    // Equal integers can stand for each other. Equal pointers cannot, since they may point into
    // different objects.
    if !f.type_of(if_true).is_int() {
        None
    } else if icmp(Eq, if_true, if_false).matches(f, condition) {
        Some(if_false)
    } else {
        icmp(Ne, if_true, if_false)
            .matches(f, condition)
            .then_some(if_true)
    }
}

fn simplify_cast(f: &Function, opcode: Opcode, value: Value, to: Type) -> Option<Value> {
    use Opcode::{BitCast, IntToPtr, PtrToInt, SExt, Trunc, ZExt};
    if opcode == BitCast && f.type_of(value) == to {
        return Some(value);
    }
    let Op::Cast {
        opcode: earlier,
        value: original,
        ..
    } = f.op(value.as_inst()?)
    else {
        return None;
    };
    let loses_nothing = || {
        let pointer_bits = f
            .type_of(value)
            .address_space()
            .map(|space| f.data_layout().pointer_bits(space));
        to.int_bits().is_some_and(|bits| Some(bits) <= pointer_bits)
    };
    let undoes_it = match (earlier, opcode) {
        (ZExt | SExt, Trunc) | (BitCast, BitCast) => true,
        (IntToPtr, PtrToInt) => loses_nothing(),
        _ => false,
    };
    (undoes_it && f.type_of(original) == to).then_some(original)
}

/// Looks back through the `insertvalue`s that built an aggregate.
fn simplify_extract(f: &Function, mut aggregate: Value, path: &[u32]) -> Option<Value> {
    const STEP_LIMIT: usize = 64;
    for _ in 0..STEP_LIMIT {
        let insert = aggregate.as_inst()?;
        let Op::InsertValue {
            aggregate: earlier,
            value,
            ..
        } = f.op(insert)
        else {
            return None;
        };
        let inserted = f.aggregate_indices(insert);
        if inserted
            .iter()
            .zip(path)
            .all(|(first, second)| first == second)
        {
            return (inserted.len() == path.len()).then_some(value);
        }
        aggregate = earlier;
    }
    None
}

/// Whether a value is plainly neither poison nor `undef`.
fn is_fully_defined(f: &Function, value: Value) -> bool {
    match (value.as_inst(), value.as_argument()) {
        (Some(inst), _) => {
            f.opcode(inst) == Opcode::Freeze || f.attachment(inst, "noundef").is_some()
        }
        (_, Some(position)) => f
            .info()
            .attributes(Place::Parameter(position))
            .has(AttributeKind::NoUndef),
        _ => false,
    }
}

fn simplify_call(f: &Function, call: Inst) -> Option<Value> {
    use IntrinsicKind::{Bitreverse, Bswap, IsConstant, Smax, Smin, Umax, Umin};
    let first = f.call_arguments(call).next()?;
    match intrinsic_kind(f, call)? {
        IsConstant => f.as_int(first).map(|_| f.bool(true)),
        Smax | Smin | Umax | Umin => (f.operand(call, 2) == first).then_some(first),
        kind @ (Bswap | Bitreverse) => first
            .as_inst()
            .filter(|&inner| intrinsic_kind(f, inner) == Some(kind))
            .map(|inner| f.operand(inner, 1)),
        _ => None,
    }
}
