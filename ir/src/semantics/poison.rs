//! Where poison comes from, and where it goes.

use super::attachments;
use super::effects::{intrinsic_kind, meaning};
use crate::model::meaning::{Role, Traits};
use crate::{Constant, Flags, Function, Inst, IntrinsicKind, Op, Opcode, Place, Value};

/// Whether a value is the constant `undef` or `poison`.
pub fn is_undef_or_poison(f: &Function, value: Value) -> bool {
    matches!(f.constant(value), Some(Constant::Undef | Constant::Poison))
}

/// An integer constant read as signed, or the one that is in every lane of a vector.
pub fn splat_int(f: &Function, value: Value) -> Option<i64> {
    match f.constant(value)? {
        Constant::Int(number) => Some(number),
        Constant::Splat(lane) => f.as_int(lane),
        Constant::Zero if f.scalar_type(f.type_of(value)).is_int() => Some(0),
        _ => None,
    }
}

/// Whether an instruction may give poison though none of its operands is poison.
pub fn can_create_poison(f: &Function, inst: Inst) -> bool {
    let harmless_flags = Flags::FAST - Flags::NNAN - Flags::NINF;
    let has_poison_flag = !(f.flags(inst) - harmless_flags).is_empty();
    let has_poison_attachment = || {
        let mut names = f.attachments(inst).map(|(name, _)| name);
        names.any(|name| attachments::role(name) == Role::Poison && name != "fpmath")
    };
    let has_poison_attribute = || {
        let parameters = (0..f.call_arguments(inst).len()).map(Place::Parameter);
        let mut attributes = parameters
            .chain([Place::Result])
            .flat_map(|place| f.call_attributes(inst, place).iter());
        attributes.any(|attribute| attribute.role() == Role::Poison)
    };
    let is_total = meaning(f, inst).traits.contains(Traits::TOTAL) || has_safe_operands(f, inst);
    !is_total || has_poison_flag || has_poison_attachment() || has_poison_attribute()
}

/// Whether a constant operand rules out the poison that such an instruction can give.
fn has_safe_operands(f: &Function, inst: Inst) -> bool {
    use IntrinsicKind::{Abs, Ctlz, Cttz};
    let is_below = |operand: Value, limit: Option<u32>| {
        let number = f.as_unsigned(operand);
        number.is_some_and(|number| limit.is_some_and(|limit| number < limit.into()))
    };
    match f.op(inst) {
        Op::Shl { rhs, .. } | Op::LShr { rhs, .. } | Op::AShr { rhs, .. } => {
            is_below(rhs, f.type_of(inst).int_bits())
        }
        Op::ExtractElement { vector, index } | Op::InsertElement { vector, index, .. } => {
            let shape = f.vector_shape(f.type_of(vector));
            is_below(index, shape.map(|(lanes, _)| lanes))
        }
        Op::ShuffleVector { mask, .. } => {
            let mut lanes = f.constant_operands(mask);
            !is_undef_or_poison(f, mask) && lanes.all(|lane| !is_undef_or_poison(f, lane))
        }
        // The last argument says whether the extreme value gives poison.
        Op::Call { .. } if matches!(intrinsic_kind(f, inst), Some(Abs | Ctlz | Cttz)) => {
            let is_poison = f.call_arguments(inst).nth(1);
            is_poison.and_then(|flag| f.as_bool(flag)) == Some(false)
        }
        _ => false,
    }
}

/// Whether an instruction is sure to give poison if its operand at `position` is poison.
pub fn propagates_poison(f: &Function, inst: Inst, position: usize) -> bool {
    let is_condition = f.opcode(inst) == Opcode::Select && position == 0;
    is_condition || meaning(f, inst).traits.contains(Traits::STRICT)
}
