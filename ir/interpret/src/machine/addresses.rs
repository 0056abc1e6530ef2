//! Address arithmetic: `getelementptr` with its flags, and the object that an integer points into.

use irpipe_ir::semantics::fold::Integer;
use irpipe_ir::{Flags, Type, TypeKind};

use super::{Machine, Mode};
use crate::memory::ObjectId;
use crate::value::{Definedness, Scalar};
use crate::{Result, not_modelled};

/// One index of a `getelementptr`, with its width.
pub(super) struct Index<'a> {
    pub bits: u32,
    pub value: &'a Scalar,
}

/// What one index selects: `count` times `stride` bytes further on lies a value of type `ty`.
struct Element {
    ty: Type,
    count: Integer,
    stride: Integer,
}

impl Machine<'_> {
    /// Gives an integer the object that it is an address in, as `inttoptr` does.
    pub fn with_provenance(&self, value: &Scalar) -> Scalar {
        let is_in_own_object = value.object != ObjectId::NONE
            && self
                .memory
                .find(value.object)
                .is_none_or(|object| object.may_reach(&value.bits));
        if !value.is_known() || value.bits.is_zero() || is_in_own_object {
            return value.clone();
        }
        let shared = self.environment.borrow().object_at(&value.bits);
        // The old code cannot count on hitting a local, since that may lie anywhere.
        let found = shared.or_else(|| {
            self.memory
                .local_at(&value.bits)
                .filter(|_| !self.hides_addresses)
        });
        Scalar::pointer(value.bits.clone(), found.unwrap_or(value.object))
    }

    /// `pointer` plus a number of bytes, with no check.
    pub fn advanced(&self, pointer: &Scalar, bytes: u64) -> Scalar {
        if !pointer.is_known() {
            return pointer.clone();
        }
        Scalar::pointer(
            (&pointer.bits + &bytes.into()).wrap(self.pointer_bits),
            pointer.object,
        )
    }

    /// One lane of a `getelementptr`. Its flags are checked after each index, as the language
    /// reference has it.
    pub(super) fn element_address<'a>(
        &mut self,
        flags: Flags,
        source: Type,
        space: u32,
        base: &Scalar,
        indices: impl Iterator<Item = Index<'a>>,
    ) -> Result<Scalar> {
        let layout = self.module.data_layout();
        let width = layout.index_bits(space);
        let base = if base.is_known() {
            base.clone()
        } else {
            self.resolve(base, width)
        };
        let mut definedness = base.definedness;
        let mut outer = None;
        let mut address = base.bits.wrap(width);
        let mut total = Integer::ZERO;
        for index in indices {
            let index = self.index_of_width(flags, &index, width);
            definedness = definedness.max(index.definedness);
            let element = self.select_element(outer, source, index.bits)?;
            outer = Some(element.ty);

            let step = &element.count.signed(width) * &element.stride;
            total = &total + &step;
            let breaks_nusw = has_nusw(flags)
                && !(step.fits(width, true)
                    && total.fits(width, true)
                    && (&address + &step).fits(width, false));
            let breaks_nuw = flags.contains(Flags::NUW)
                && !(&address + &(&element.count * &element.stride)).fits(width, false);
            let previous = std::mem::replace(&mut address, (&base.bits + &total).wrap(width));
            if definedness != Definedness::Known {
                continue;
            }
            // Whether an index into something of size zero counts as a move is disputed, so only
            // the old code is held to it.
            let moves = !step.is_zero() || self.mode == Mode::Before && !element.count.is_zero();
            let must_be_in_bounds = flags.contains(Flags::IN_BOUNDS) && moves;
            if breaks_nusw
                || breaks_nuw
                || must_be_in_bounds && !self.are_in_bounds(&base, [&previous, &address])?
            {
                return Ok(Scalar::POISON);
            }
        }
        Ok(match definedness {
            // The bits above the width of an index stay as they are.
            Definedness::Known => Scalar::pointer(
                &base.bits.without(&Integer::ones(width)) | &address,
                base.object,
            ),
            _ if flags.is_empty() => Scalar::unknown(layout.pointer_bits(space), definedness),
            _ => Scalar::POISON,
        })
    }

    /// Extends or truncates an index. The flags of the instruction also promise that truncating
    /// loses nothing.
    fn index_of_width(&mut self, flags: Flags, index: &Index<'_>, width: u32) -> Scalar {
        let value = self.resolve(index.value, index.bits);
        let mut promises = Flags::NONE;
        if index.bits > width {
            promises = flags & Flags::NUW
                | if has_nusw(flags) {
                    Flags::NSW
                } else {
                    Flags::NONE
                };
        }
        self.resize(promises, true, index.bits, width, &value)
    }

    /// The first index, which has no `outer` type, steps over whole values of type `source`.
    fn select_element(&self, outer: Option<Type>, source: Type, index: Integer) -> Result<Element> {
        let module = self.module;
        let (ty, count, stride) = match outer.map(|ty| (ty, module.type_kind(ty))) {
            Some((parent, TypeKind::Struct { fields, .. })) => {
                let field = index.low() as usize;
                (
                    fields[field],
                    Integer::ONE,
                    module.field_offset(parent, field),
                )
            }
            Some((_, TypeKind::Array { element, .. })) => {
                (element, index, module.alloc_size(element))
            }
            // The lanes of a vector are packed, whatever their own alignment is.
            Some((_, TypeKind::Vector { element, .. })) => {
                if element
                    .int_bits()
                    .is_some_and(|bits| !bits.is_multiple_of(8))
                {
                    return Err(not_modelled(
                        "the address of a lane that is not whole bytes",
                    ));
                }
                (element, index, module.store_size(element))
            }
            _ => (source, index, module.alloc_size(source)),
        };
        let stride = stride
            .filter(|_| !module.is_scalable(ty))
            .ok_or_else(|| not_modelled("a scalable vector"))?;
        Ok(Element {
            ty,
            count,
            stride: stride.into(),
        })
    }

    fn are_in_bounds(&mut self, base: &Scalar, addresses: [&Integer; 2]) -> Result<bool> {
        if base.object == ObjectId::NONE {
            // There may be an object at a fixed address, so only the old code takes that for
            // poison.
            return Ok(self.mode != Mode::Before && (!base.bits.is_zero() || self.null_is_valid()));
        }
        let object = self.object(base.object)?;
        let [first, second] = addresses.map(|address| object.offset_of(address));
        let range = first.min(second)..first.max(second);
        // An object of the environment need not grow to suit an address, only to suit an access.
        if let Some(id) = base.object.as_shared()
            && self.hides_addresses
            && self.environment.borrow_mut().ends_before(id, range.clone())
        {
            return Ok(false);
        }
        self.object_covers(base.object, range)
    }
}

/// `inbounds` implies `nusw`.
fn has_nusw(flags: Flags) -> bool {
    flags.intersects(Flags::IN_BOUNDS | Flags::NUSW)
}
