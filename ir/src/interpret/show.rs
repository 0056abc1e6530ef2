//! Run-time values in words.

use super::calls::{Call, Callee};
use super::machine::Machine;
use super::memory::ObjectId;
use super::value::{Scalar, Shape, State, Val};
use crate::model::float;

/// At most this many items of a list are shown.
const MOST: usize = 16;

pub(super) fn join(items: impl IntoIterator<Item = String>) -> String {
    let mut items: Vec<String> = items.into_iter().take(MOST + 1).collect();
    items
        .iter_mut()
        .skip(MOST)
        .for_each(|item| *item = "...".into());
    items.join(", ")
}

impl Machine<'_> {
    /// As in `mem1+8` or `@table`.
    pub fn show_spot(&self, id: ObjectId, offset: i128) -> String {
        if offset == 0 {
            self.describe_object(id)
        } else {
            format!("{}{offset:+}", self.describe_object(id))
        }
    }

    pub fn show_scalar(&self, shape: &Shape, value: &Scalar) -> String {
        let bits = shape.bits();
        match (value.state, shape) {
            (State::Poison, _) => "poison".into(),
            (State::Undef, _) if *value.loose() == super::word::Word::ones(bits) => "undef".into(),
            (_, Shape::Float(kind))
                if value.is_known() || float::to_f64(*kind, value.bits.low()).is_nan() =>
            {
                format!("{:?}", float::to_f64(*kind, value.bits.low()))
            }
            (State::Undef | State::Arbitrary, _) => {
                let which = if value.state == State::Undef {
                    "undefined"
                } else {
                    "open"
                };
                format!(
                    "{:#x} with bits {:#x} {which}",
                    value.bits.big(),
                    value.loose().big()
                )
            }
            _ if value.object != ObjectId::NONE => {
                let shared = value
                    .object
                    .as_shared()
                    .map(|index| self.world.borrow().identify(index).0);
                let base = shared
                    .or(self.memory.find(value.object).map(|object| object.base))
                    .unwrap_or(0);
                let skew = if shared.is_some() && !base.is_multiple_of(64) {
                    format!(" (aligned to {} only)", base % 64)
                } else {
                    String::new()
                };
                format!(
                    "&{}{skew}",
                    self.show_spot(value.object, value.bits.low() as i128 - i128::from(base))
                )
            }
            (_, Shape::Pointer(_)) if value.bits.is_zero() => "null".into(),
            (_, Shape::Pointer(_)) => format!("{:#x}", value.bits.low()),
            (_, Shape::Int(1)) => (!value.bits.is_zero()).to_string(),
            _ => value.bits.signed(bits).to_string(),
        }
    }

    pub fn show(&self, shape: &Shape, value: &Val) -> String {
        let parts = || {
            join(
                value
                    .parts()
                    .iter()
                    .enumerate()
                    .map(|(at, part)| self.show(shape.part(at), part)),
            )
        };
        match shape {
            Shape::Void => "void".into(),
            Shape::Vector(..) => format!("<{}>", parts()),
            Shape::Aggregate(..) => format!("{{ {} }}", parts()),
            _ => self.show_scalar(shape, value.scalar()),
        }
    }

    pub fn show_callee(&self, call: &Call) -> String {
        match (&call.callee, call.function) {
            (_, Some(function)) => self.module.display(function),
            (Callee::Address(pointer), _) => {
                format!(
                    "({})",
                    self.show_scalar(&Shape::Pointer(self.pointer_bits), pointer)
                )
            }
            (Callee::Assembly(asm), _) => format!("asm \"{}\"", asm.text().escape_ascii()),
        }
    }

    /// As in `@f(1, &mem1)`.
    pub fn show_call(&self, call: &Call) -> String {
        let show = |(ty, value): &(_, Val)| {
            Shape::of(self.module, *ty).map_or("_".into(), |shape| self.show(&shape, value))
        };
        format!(
            "{}({})",
            self.show_callee(call),
            join(call.arguments.iter().map(show))
        )
    }
}
