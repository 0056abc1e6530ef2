//! Which calls and returns are so plain that a machine has nothing to check in them.

use irpipe_ir::internal;
use irpipe_ir::{
    Attribute, AttributeKind, Attributes, Function, Global, Inst, Place, TailKind, Type, Value,
};

use super::{Action, Decoder};
use crate::semantics::PASSING_ATTRIBUTES;

/// The attributes of a parameter or a result that ask nothing of a known value. Those that are
/// about memory bind only the two sides of a comparison, which take no short cut through a call.
const UNDEMANDING: [AttributeKind; 9] = [
    AttributeKind::NoUndef,
    AttributeKind::ZExt,
    AttributeKind::SExt,
    AttributeKind::ImmArg,
    AttributeKind::NoAlias,
    AttributeKind::Captures,
    AttributeKind::ReadNone,
    AttributeKind::ReadOnly,
    AttributeKind::WriteOnly,
];

fn is_undemanding(attribute: &Attribute) -> bool {
    attribute
        .kind()
        .is_some_and(|kind| UNDEMANDING.contains(&kind))
}

fn demands_nothing(attributes: &Attributes) -> bool {
    attributes.iter().all(is_undemanding)
}

impl Decoder<'_> {
    fn is_word(&self, value: impl Into<Value>) -> bool {
        let ty = self.f.type_of(value);
        self.width(ty).is_some() || matches!(ty, Type::FLOAT | Type::DOUBLE)
    }

    /// The function that a call names, has the type and the convention of, and says nothing more
    /// about.
    fn plain_callee(&self, call: Inst) -> Option<Global> {
        let f = self.f;
        let callee = f.called_global(call)?;
        let info = f.global(callee);
        let site = internal::call_site(f, call)?;
        let is_plain = site.function_type == info.value_type()
            && site.convention == info.calling_convention()
            && site.bundles.is_empty()
            && f.flags(call).is_empty()
            && f.attachments(call).len() == 0
            && !f.call_has(call, Place::Function, AttributeKind::NoReturn)
            && f.call_arguments(call)
                .all(|argument| self.is_word(argument));
        is_plain.then_some(callee)
    }

    pub(super) fn call(&self, call: Inst) -> Option<Action> {
        let f = self.f;
        let callee = f.module().function(self.plain_callee(call)?)?;
        let count = f.call_arguments(call).len();
        let is_plain = |place| {
            let given = f.call_attributes(call, place);
            let wanted = callee.info().attributes(place);
            let agrees = |&kind: &AttributeKind| given.has(kind) == wanted.has(kind);
            demands_nothing(given)
                && demands_nothing(wanted)
                && PASSING_ATTRIBUTES.iter().all(agrees)
        };
        let mut places = (0..count).map(Place::Parameter).chain([Place::Result]);
        if count != callee.arguments().len() || !places.all(is_plain) {
            return None;
        }
        let arguments = f.call_arguments(call);
        Some(Action::Call {
            callee: callee.as_global(),
            arguments: arguments.map(|argument| self.operand(argument)).collect(),
            is_tail: is_tail_call(f, call),
        })
    }

    /// What the callee promises of its result is judged with the [call](Self::call), which has to
    /// be plain too.
    pub(super) fn ret(&self, value: Option<Value>) -> Option<Action> {
        let is_plain = value.is_none_or(|value| self.is_word(value));
        is_plain.then(|| Action::Return(value.map(|value| self.operand(value))))
    }

    pub(super) fn copy(&self, call: Inst) -> Option<Action> {
        let f = self.f;
        let declaration = f.global(self.plain_callee(call)?);
        let &[destination, source, size, _] = &Vec::from_iter(f.call_arguments(call))[..] else {
            return None;
        };
        let alignment_at = |position| {
            let place = Place::Parameter(position);
            let given = f.call_attributes(call, place);
            let alignment = given.get(AttributeKind::Alignment);
            let is_plain = given
                .iter()
                .all(|it| Some(it) == alignment || is_undemanding(it))
                && demands_nothing(declaration.attributes(place));
            is_plain.then(|| alignment.and_then(Attribute::as_int).unwrap_or(1))
        };
        let has_plain_size = alignment_at(2).is_some();
        if !has_plain_size || is_tail_call(f, call) {
            return None;
        }
        Some(Action::Copy {
            pointers: [destination, source].map(|pointer| self.operand(pointer)),
            aligns: [alignment_at(0)?, alignment_at(1)?],
            size: self.operand(size),
        })
    }
}

/// Whether a call promises that its callee leaves the caller's stack alone.
pub(crate) fn is_tail_call(f: &Function, call: Inst) -> bool {
    matches!(f.tail_kind(call), Some(TailKind::Tail | TailKind::MustTail))
}
