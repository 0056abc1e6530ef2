//! The attributes and metadata that promise something of a value, and what a broken promise does.

use super::access::Access;
use super::machine::{Machine, Mode};
use super::memory::ObjectId;
use super::value::{Scalar, Shape, State, Val};
use super::word::Word;
use super::{Step, real, undefined, unknown};
use crate::model::attribute::Syntax;
use crate::{Attribute, AttributeKind, Attributes, Function, Inst, MemoryLocation, Place, Type};

/// One promise, however it was written.
pub(super) enum Promise {
    NonNull,
    Aligned(u64),
    /// Pairs of the first value inside and the first one outside.
    Within(Vec<(Word, Word)>),
    /// The classes of floats that it is not in.
    Excludes(u32),
    /// So many bytes, unless the flag is set and it is null.
    Dereferenceable(u64, bool),
    NoUndef,
}

fn excluded_classes(attribute: &Attribute) -> u32 {
    const GROUPS: [u32; 6] = [0x3ff, 0x3, 0x204, 0x108, 0x90, 0x60];
    let Some(Syntax::Terms(vocabulary)) = attribute.kind.map(AttributeKind::syntax) else {
        return 0;
    };
    let positions = attribute
        .terms()
        .iter()
        .filter_map(|term| vocabulary.words.iter().position(|word| *word == term.word));
    positions.fold(0, |mask, at| {
        mask | at.checked_sub(10).map_or(1 << at, |group| GROUPS[group])
    })
}

impl Machine<'_> {
    pub fn keep(&mut self, promise: &Promise, shape: &Shape, value: Val) -> Step<Val> {
        if matches!(promise, Promise::NoUndef | Promise::Dereferenceable(..))
            && value.state() >= State::Undef
        {
            let what = if value.state() == State::Poison {
                "poison"
            } else {
                "undefined"
            };
            return Err(undefined(format!(
                "a value that is promised to be well defined (`noundef`) is {what}"
            )));
        }
        let is_address =
            |this: &Self, value: &Scalar| this.mode == Mode::Before && value.object.is_local();
        shape.map(&value, &mut |lane, scalar| match promise {
            Promise::NoUndef => Ok(scalar.clone()),
            Promise::Dereferenceable(size, or_null)
                if *size == 0 || *or_null && scalar.is_known() && scalar.bits.is_zero() =>
            {
                Ok(scalar.clone())
            }
            Promise::Dereferenceable(size, _) => self
                .spot(scalar, *size, 1, Access::Promise)
                .map(|_| scalar.clone()),
            _ => self.poison_unless(scalar, lane.bits(), |this, value| {
                let bits = lane.bits();
                let number = &value.bits;
                Ok(match (promise, lane) {
                    (Promise::NonNull, _) => !number.is_zero(),
                    (Promise::Aligned(align), _) => number.low() as u64 & (align - 1) == 0,
                    (Promise::Within(ranges), _) => {
                        !is_address(this, value)
                            && ranges.iter().any(|(low, high)| {
                                (number - low).wrap(bits) < (high - low).wrap(bits)
                            })
                    }
                    (Promise::Excludes(classes), Shape::Float(kind)) => {
                        real::class(*kind, number)? & classes == 0
                    }
                    _ => true,
                })
            }),
        })
    }

    /// The value as a parameter or result with these attributes has it.
    #[inline]
    pub fn apply_attributes(
        &mut self,
        attributes: &Attributes,
        ty: Type,
        mut value: Val,
    ) -> Step<Val> {
        use AttributeKind::*;
        let mut promises = smallvec::SmallVec::<[Promise; 4]>::new();
        for attribute in attributes.iter() {
            let number = attribute.as_int().unwrap_or(0);
            promises.extend(match (attribute.kind, attribute.as_range()) {
                (Some(NoUndef), _) => Some(Promise::NoUndef),
                (Some(NonNull), _) => Some(Promise::NonNull),
                (Some(Alignment), _) if !attributes.has(ByVal) => Some(Promise::Aligned(number)),
                (Some(kind @ (Dereferenceable | DereferenceableOrNull)), _) => {
                    Some(Promise::Dereferenceable(number, kind != Dereferenceable))
                }
                (Some(ByVal | ByRef | StructRet), _) => attribute
                    .as_type()
                    .and_then(|ty| self.module.store_size(ty))
                    .map(|size| Promise::Dereferenceable(size, false)),
                (Some(NoFPClass), _) => Some(Promise::Excludes(excluded_classes(attribute))),
                (Some(InAlloca | Preallocated | SwiftError), _) => {
                    return Err(unknown("`inalloca`, `preallocated` or `swifterror`"));
                }
                (_, Some((low, high))) => Some(Promise::Within(vec![(
                    self.constant(low)?.scalar().bits.clone(),
                    self.constant(high)?.scalar().bits.clone(),
                )])),
                _ => None,
            });
        }
        // What makes poison comes before what forbids it.
        promises.sort_by_key(|promise| {
            matches!(promise, Promise::NoUndef | Promise::Dereferenceable(..))
        });
        for promise in &promises {
            value = self
                .shape(ty)
                .and_then(|shape| self.keep(promise, &shape, value))?;
        }
        Ok(value)
    }

    /// The result of a load or call, under its metadata.
    #[inline]
    pub fn apply_metadata(
        &mut self,
        f: &Function<'_>,
        inst: Inst,
        shape: &Shape,
        mut value: Val,
    ) -> Step<Val> {
        if f.attachments(inst).len() == 0 {
            return Ok(value);
        }
        for name in [
            "range",
            "nonnull",
            "align",
            "nofpclass",
            "dereferenceable",
            "dereferenceable_or_null",
            "noundef",
        ] {
            let Some(node) = f.attachment(inst, name).and_then(|node| f.as_node(node)) else {
                continue;
            };
            let constants = node
                .elements()
                .filter_map(|element| f.as_value(element.as_metadata()?));
            let numbers = constants
                .map(|constant| Ok(self.constant(constant)?.scalar().bits.clone()))
                .collect::<Step<Vec<_>>>()?;
            let first = numbers.first().map_or(1, |number| number.low() as u64);
            let promise = match name {
                "range" => Promise::Within(
                    numbers
                        .as_chunks()
                        .0
                        .iter()
                        .map(|[low, high]| (low.clone(), high.clone()))
                        .collect(),
                ),
                "nonnull" => Promise::NonNull,
                "align" => Promise::Aligned(first.max(1)),
                "nofpclass" => Promise::Excludes(first as u32),
                "noundef" => Promise::NoUndef,
                _ => Promise::Dereferenceable(first, name != "dereferenceable"),
            };
            value = self.keep(&promise, shape, value)?;
        }
        Ok(value)
    }

    /// Holds an access to the world's memory against what the outermost function says that it may touch.
    pub fn check_permission(&self, id: ObjectId, access: Access) -> Step<()> {
        use AttributeKind::{ReadNone, ReadOnly, WriteOnly};
        let Some(info) = self
            .frames
            .first()
            .map(|frame| self.module.global(frame.function))
        else {
            return Ok(());
        };
        let position = self
            .argument_objects
            .iter()
            .find(|entry| entry.0 == id)
            .map(|entry| entry.1);
        // Whether they cover the copy of a `byval` argument is disputed, so only the old code is held to it.
        if id.is_local() && (position.is_none() || self.mode == Mode::After) {
            return Ok(());
        }
        let is_write = access == Access::Write;
        let allowed = info
            .attributes(Place::Function)
            .memory_at(if position.is_some() {
                MemoryLocation::Argument
            } else {
                MemoryLocation::Other
            });
        let parameter = position.map_or(Attributes::EMPTY, |position| {
            info.attributes(Place::Parameter(position))
        });
        let is_refused = parameter.has(ReadNone)
            || parameter.has(if is_write { ReadOnly } else { WriteOnly })
            || !if is_write {
                allowed.writes()
            } else {
                allowed.reads()
            };
        // What a function allocates for itself is not covered, and reading what it wrote is not observable.
        let is_own = position.is_none()
            && id
                .as_shared()
                .is_some_and(|index| self.world.borrow().objects[index].wishes.is_private);
        if !is_refused
            || is_own
            || !is_write && self.mode == Mode::After && allowed.writes() && !parameter.has(ReadNone)
        {
            return Ok(());
        }
        let verb = if is_write { "writes" } else { "reads" };
        let name = self.describe_object(id);
        Err(undefined(format!(
            "the function {verb} {name}, which its attributes rule out"
        )))
    }
}
