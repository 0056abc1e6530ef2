//! Loads, stores and address arithmetic, with the rules that make them undefined.

use super::machine::{Machine, Mode};
use super::memory::{Byte, Fill, Kind, Object, ObjectId};
use super::value::{Scalar, Shape, State, Val};
use super::word::Word;
use super::{Step, undefined, unknown};
use crate::{Constant, Flags, Opcode, Type, TypeKind, Value};
use smallvec::SmallVec;
use std::ops::Range;

pub(super) type Bytes = SmallVec<[Byte; 16]>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
    /// Only a promise that it could be read.
    Promise,
}

/// An offset into an object.
pub(super) type Spot = (ObjectId, i64);

impl Machine<'_> {
    /// The object, which is set up first if it is a shared one that this machine has not met.
    pub fn object(&mut self, id: ObjectId) -> Step<&mut Object> {
        if let (None, Some(index)) = (self.memory.find(id), id.as_shared()) {
            let (base, name) = self.world.borrow().identify(index);
            match name.and_then(|name| self.module.find_global(name)) {
                Some(global) => drop(self.global_address(global)?),
                None => self
                    .memory
                    .share(index, Object::new(base, None, Kind::Input, Fill::World)),
            }
        }
        self.memory
            .find_mut(id)
            .ok_or_else(|| unknown("a global that only one side has"))
    }

    /// Gives an integer the object that it is an address in.
    pub fn to_pointer(&self, value: &Scalar) -> Scalar {
        let holds = |object: &Object| {
            object
                .size
                .is_none_or(|size| (0..=size.into()).contains(&object.offset(&value.bits)))
        };
        if !value.is_known()
            || value.bits.is_zero()
            || value.object != ObjectId::NONE && self.memory.find(value.object).is_none_or(holds)
        {
            return value.clone();
        }
        let found = self.world.borrow().object_at(&value.bits).or_else(|| {
            self.memory
                .local_at(&value.bits)
                .filter(|_| self.mode != Mode::Before)
        });
        Scalar::pointer(value.bits.clone(), found.unwrap_or(value.object))
    }

    /// Whether these offsets lie in the object. An object of the world grows to whatever the old code needs, and no
    /// further: so the new code is caught if it needs more.
    #[inline]
    fn contains(&mut self, id: ObjectId, range: Range<i128>) -> Step<bool> {
        Ok(match (self.object(id)?.extent(), id.as_shared()) {
            (Some(extent), _) => extent.start <= range.start && range.end <= extent.end,
            (None, index) => index.is_some_and(|index| {
                self.world
                    .borrow_mut()
                    .reach(index, range, self.mode == Mode::Before)
            }),
        })
    }

    pub fn describe_object(&self, id: ObjectId) -> String {
        match self.memory.find(id).map(|object| object.kind) {
            Some(Kind::Stack(Some((function, inst)))) => self
                .module
                .function(function)
                .map(|f| f.display(inst))
                .unwrap_or_default(),
            Some(Kind::Stack(None)) => "a copy on the stack".into(),
            Some(Kind::Global(global)) => self.module.display(global),
            Some(Kind::Heap) => "a heap block".into(),
            _ => self.world.borrow().name_of(id),
        }
    }

    /// Checks an access of `size` bytes, and returns where it goes.
    #[inline]
    pub fn spot(&mut self, pointer: &Scalar, size: u64, align: u64, access: Access) -> Step<Spot> {
        let id = if pointer.object == ObjectId::NONE && self.mode != Mode::Before {
            self.to_pointer(pointer).object
        } else {
            pointer.object
        };
        if id == ObjectId::NONE || !pointer.is_known() {
            return Err(self.invalid_pointer(pointer));
        }
        let object = self.object(id)?;
        let offset = object.offset(&pointer.bits);
        let is_live = object.is_live;
        let is_constant = object.is_constant;
        if let Some(initializer) = object.pending.take() {
            self.initialize((id, 0), initializer, 0)?;
        }
        let is_inside = self.contains(id, offset..offset + i128::from(size))?;
        let is_aligned =
            pointer.bits.low() as u64 & (align - 1) == 0 || self.tolerates_misalignment(id);
        if is_live && is_inside && is_aligned && !(is_constant && access == Access::Write) {
            if self.mode != Mode::Run && access != Access::Promise && !is_constant {
                self.check_permission(id, access)?;
            }
            return Ok((id, offset as i64));
        }
        let name = self.describe_object(id);
        let verb = ["read", "write", "promised access"][access as usize];
        Err(undefined(match self.object(id)?.size {
            _ if !is_live => format!("{verb} of {name}, whose lifetime has ended or not begun"),
            Some(length) if !is_inside => {
                format!("{verb} of {size} bytes at offset {offset} of {name}, which has {length}")
            }
            None if !is_inside => {
                format!(
                    "{verb} of {size} bytes at offset {offset} of {name}, which may lie outside it"
                )
            }
            _ if !is_aligned => format!(
                "{verb} at offset {offset} of {name}, which is not aligned to {align} bytes"
            ),
            _ => format!("write to {name}, which is constant"),
        }))
    }

    /// C programs take the address of a member of a packed struct, and clang then claims the member type's alignment. That
    /// works on the usual targets, so a program is only warned of it.
    #[cold]
    fn tolerates_misalignment(&mut self, id: ObjectId) -> bool {
        let module = self.module;
        let ty = match self
            .memory
            .find(id)
            .map(|object| object.kind)
            .filter(|_| self.mode == Mode::Run)
        {
            Some(Kind::Global(global)) => Some(module.global(global).value_type),
            Some(Kind::Stack(Some((function, inst)))) => module
                .function(function)
                .map(|f| module.ty(crate::model::types::TypeId(f.data(inst).header.detail))),
            _ => None,
        };
        let is_packed = |ty| matches!(module.type_kind(ty), TypeKind::Struct { packed: true, .. });
        let holds_packed = module.parts_of(ty).into_iter().any(is_packed);
        if holds_packed {
            self.misaligned = self.misaligned.or(self.place());
        }
        holds_packed
    }

    #[cold]
    fn invalid_pointer(&self, pointer: &Scalar) -> super::Stop {
        match pointer.state {
            State::Poison => undefined("access through a poison pointer"),
            State::Undef => undefined("access through an undefined pointer"),
            State::Arbitrary => unknown("an address that LLVM leaves open"),
            State::Known if self.null_is_valid() => unknown("memory at a fixed address"),
            State::Known if pointer.bits.is_zero() => undefined("access through a null pointer"),
            State::Known => undefined(format!(
                "access at address {:#x}, where there is no object",
                pointer.bits.low()
            )),
        }
    }

    /// Writes a constant into a fresh object, whose other bytes are zero.
    fn initialize(&mut self, (id, offset): Spot, constant: Value, depth: u32) -> Step<()> {
        let module = self.module;
        let ty = self.module.type_of(constant);
        self.spend(1)?;
        match (module.constant(constant), module.type_kind(ty)) {
            (Some(Constant::Zero), _) => Ok(()),
            (Some(Constant::Bytes(text)), _) => self.memory.write(
                id,
                offset,
                &text
                    .iter()
                    .map(|&byte| Byte::known(byte))
                    .collect::<Bytes>(),
            ),
            (Some(Constant::Undef | Constant::Poison), _) if self.mode == Mode::Run => Ok(()),
            (
                Some(Constant::Aggregate(members)),
                TypeKind::Array { .. } | TypeKind::Struct { .. },
            ) if depth < 64 => members.iter().enumerate().try_for_each(|(at, &member)| {
                let start = module.field_offset(ty, at).or_else(|| {
                    module
                        .alloc_size(module.type_of(member))?
                        .checked_mul(at as u64)
                });
                self.initialize((id, offset + start.unwrap_or(0) as i64), member, depth + 1)
            }),
            _ => {
                let shape = self.shape(ty)?;
                let value = self.constant(constant)?;
                self.put((id, offset), &shape, &value)
            }
        }
    }

    /// Raw bytes. `hint` is what they are read as, which guides the world if it has yet to make them up.
    #[inline]
    pub fn read(&mut self, (id, offset): Spot, size: u64, hint: Option<&Shape>) -> Step<Bytes> {
        let object = &*self.object(id)?;
        let fill = object.fill;
        let offsets = offset..offset + size as i64;
        if let Some(bytes) = offsets.clone().map(|offset| object.get(offset)).collect() {
            return Ok(bytes);
        }
        let mut bytes = match fill {
            Fill::Undef => Bytes::from_elem(Byte::UNDEF, size as usize),
            Fill::Zero => Bytes::from_elem(Byte::known(0), size as usize),
            Fill::World | Fill::Input(_) => self
                .world
                .borrow_mut()
                .bytes(id, fill, offset, size, hint)?,
        };
        let object = &*self.object(id)?;
        bytes
            .iter_mut()
            .zip(offsets)
            .for_each(|(byte, offset)| *byte = object.get(offset).unwrap_or(*byte));
        Ok(bytes)
    }

    #[inline]
    pub fn get(&mut self, (id, offset): Spot, shape: &Shape) -> Step<Val> {
        match shape {
            Shape::Aggregate(_, members) => members
                .iter()
                .map(|(start, member)| self.get((id, offset + *start as i64), member))
                .collect::<Step<_>>()
                .map(Val::List),
            Shape::Vector(lane, length) if lane.bits() % 8 == 0 => (0..*length)
                .map(|at| self.get((id, offset + i64::from(at * lane.bits() / 8)), lane))
                .collect::<Step<_>>()
                .map(Val::List),
            Shape::Vector(..) => {
                let whole = Shape::Int(shape.bits());
                self.get((id, offset), &whole)
                    .and_then(|value| self.bitcast(&whole, shape, &value))
            }
            // Part of a byte can only be loaded as it was stored, which leaves the other bits undefined.
            Shape::Int(bits)
                if bits % 8 != 0 && self.mode == Mode::Before && {
                    let top = if self.is_big_endian {
                        offset
                    } else {
                        offset + i64::from(bits / 8)
                    };
                    self.object(id)?.get(top).is_some_and(|byte| {
                        byte.state != State::Poison && (!byte.loose) >> (bits % 8) != 0
                    })
                } =>
            {
                Ok(Scalar::wholly(*bits, State::Undef).into())
            }
            _ => self
                .read((id, offset), shape.size(), Some(shape))
                .map(|bytes| self.decode(&bytes, shape).into()),
        }
    }

    #[inline]
    pub fn decode(&self, bytes: &[Byte], shape: &Shape) -> Scalar {
        let join = |part: &dyn Fn(&Byte) -> u8| {
            let in_order = |at: usize| {
                part(
                    &bytes[if self.is_big_endian {
                        at
                    } else {
                        bytes.len() - 1 - at
                    }],
                )
            };
            match bytes.len() {
                ..=8 => Word::from(
                    (0..bytes.len()).fold(0u64, |all, at| all << 8 | u64::from(in_order(at))),
                ),
                _ => num_bigint::BigInt::from_bytes_be(
                    num_bigint::Sign::Plus,
                    &(0..bytes.len()).map(in_order).collect::<Vec<_>>(),
                )
                .into(),
            }
            .wrap(shape.bits())
        };
        let object = bytes.first().map_or(ObjectId::NONE, |first| first.object);
        let is_whole = shape.bits() == self.pointer_bits
            && bytes
                .iter()
                .zip(0..)
                .all(|(byte, part)| (byte.object, byte.part) == (object, part));
        // The old code knows nothing of a piece of a local's address.
        let is_open =
            |byte: &Byte| !is_whole && self.mode == Mode::Before && byte.object.is_local();
        let state = bytes
            .iter()
            .map(|byte| {
                if is_open(byte) {
                    State::Arbitrary
                } else {
                    byte.state
                }
            })
            .max()
            .unwrap_or(State::Known);
        if state != State::Known {
            return Scalar::partly(
                join(&|byte| byte.value),
                join(&|byte| if is_open(byte) { 0xff } else { byte.loose }),
                state,
            );
        }
        let value = Scalar::pointer(
            join(&|byte| byte.value),
            if is_whole { object } else { ObjectId::NONE },
        );
        if !is_whole && matches!(shape, Shape::Pointer(_)) {
            self.to_pointer(&value)
        } else {
            value
        }
    }

    #[inline]
    pub fn put(&mut self, (id, offset): Spot, shape: &Shape, value: &Val) -> Step<()> {
        match shape {
            Shape::Aggregate(size, members) => {
                self.spend(size / 8)?;
                // Storing an aggregate leaves its padding undefined. Keeping the old bytes is one of the choices.
                if self.mode == Mode::Before {
                    self.memory
                        .write(id, offset, &vec![Byte::UNDEF; *size as usize])?;
                }
                members
                    .iter()
                    .zip(value.parts())
                    .try_for_each(|((start, member), part)| {
                        self.put((id, offset + *start as i64), member, part)
                    })
            }
            Shape::Vector(lane, _) if lane.bits() % 8 == 0 => {
                value.parts().iter().zip(0..).try_for_each(|(part, at)| {
                    self.put((id, offset + at * i64::from(lane.bits() / 8)), lane, part)
                })
            }
            Shape::Vector(..) if value.state() == State::Poison && self.mode == Mode::After => {
                Err(unknown("poison in a lane of less than a byte"))
            }
            Shape::Vector(..) => {
                let whole = Shape::Int(shape.bits());
                self.bitcast(shape, &whole, value)
                    .and_then(|value| self.put((id, offset), &whole, &value))
            }
            _ => {
                let bits = shape.bits();
                let mut value = value.scalar().clone();
                if bits % 8 != 0 && self.mode == Mode::Before {
                    let spare = &Word::ones(bits.next_multiple_of(8)) ^ &Word::ones(bits);
                    value = Scalar::partly(
                        value.bits.clone(),
                        value.loose() | &spare,
                        value.state.max(State::Undef),
                    );
                }
                self.memory.write(
                    id,
                    offset,
                    &encode(&value, shape.size() as u32, self.is_big_endian),
                )
            }
        }
    }

    pub fn load(&mut self, pointer: &Scalar, shape: &Shape) -> Step<Val> {
        self.spot(pointer, shape.size(), 1, Access::Read)
            .and_then(|spot| self.get(spot, shape))
    }

    pub fn store(&mut self, pointer: &Scalar, shape: &Shape, value: &Val) -> Step<()> {
        self.spot(pointer, shape.size(), 1, Access::Write)
            .and_then(|spot| self.put(spot, shape, value))
    }

    /// As `memmove`.
    pub fn copy(&mut self, to: &Scalar, from: &Scalar, size: u64) -> Step<()> {
        if size > 0 {
            let (source, (id, offset)) = (
                self.spot(from, size, 1, Access::Read)?,
                self.spot(to, size, 1, Access::Write)?,
            );
            self.spend(size / 8)?;
            let bytes = self.read(source, size, None)?;
            self.memory.write(id, offset, &bytes)?;
        }
        Ok(())
    }

    /// Regroups the bits of a scalar or vector. Poison spreads to each lane that it overlaps.
    pub fn bitcast(&mut self, from: &Shape, to: &Shape, value: &Val) -> Step<Val> {
        let source = from.lane().bits();
        let target = to.lane().bits();
        let lanes = value.parts();
        let count = lanes.len() as u32;
        let mut next = 0;
        to.fill(&mut |shape| {
            let at = next;
            next += 1;
            if source == target {
                let lane = lanes[at as usize].scalar();
                return Ok(if matches!(shape, Shape::Pointer(_)) {
                    self.to_pointer(lane)
                } else {
                    lane.clone()
                });
            }
            // On a big-endian target the first lane holds the highest bits.
            let low = if self.is_big_endian {
                count * source - (at + 1) * target
            } else {
                at * target
            };
            let mut bits = Word::ZERO;
            let mut loose = Word::ZERO;
            let mut state = State::Known;
            for position in (low / source..=(low + target - 1) / source).rev() {
                let lane = lanes[(if self.is_big_endian {
                    count - 1 - position
                } else {
                    position
                }) as usize]
                    .scalar();
                let lane = self.observe(lane, source);
                bits = &bits.shl(source) | &lane.bits;
                loose = &loose.shl(source) | lane.loose();
                state = state.max(lane.state);
            }
            Ok(Scalar::partly(bits, loose, state)
                .rearranged(|word| word.shr(low % source).wrap(target)))
        })
    }

    /// `pointer` plus a number of bytes, with no check.
    pub fn advanced(&self, pointer: &Scalar, bytes: u64) -> Scalar {
        if pointer.is_known() {
            Scalar::pointer(
                (&pointer.bits + &bytes.into()).wrap(self.pointer_bits),
                pointer.object,
            )
        } else {
            pointer.clone()
        }
    }

    /// One lane of a `getelementptr`. Each index comes with its width.
    pub fn address(
        &mut self,
        flags: Flags,
        source: Type,
        space: u32,
        base: &Scalar,
        indices: &[(u32, &Scalar)],
    ) -> Step<Scalar> {
        let module = self.module;
        let width = self.module.layout.index_bits(space);
        let is_signed = flags.intersects(Flags::IN_BOUNDS | Flags::NUSW);
        let base = if base.is_known() {
            base.clone()
        } else {
            self.settle(base, width)
        };
        let mut ty = None;
        let mut address = base.bits.wrap(width);
        let mut total = Word::ZERO;
        let mut state = base.state;
        for &(bits, index) in indices {
            let index = self.settle(index, bits);
            let truncation = if bits <= width {
                Flags::NONE
            } else {
                flags & Flags::NUW | if is_signed { Flags::NSW } else { Flags::NONE }
            };
            let index = self.resize(Opcode::SExt, truncation, bits, width, &index);
            let (next, count, stride) = match ty.map(|ty| (ty, module.type_kind(ty))) {
                Some((parent, TypeKind::Struct { fields, .. })) => {
                    let field = index.bits.low() as usize;
                    (fields[field], Word::ONE, module.field_offset(parent, field))
                }
                Some((_, TypeKind::Array { element, .. } | TypeKind::Vector { element, .. })) => {
                    (element, index.bits, module.alloc_size(element))
                }
                _ => (source, index.bits, module.alloc_size(source)),
            };
            let stride = Word::from(
                stride
                    .filter(|_| !module.is_scalable(next))
                    .ok_or_else(|| unknown("a scalable vector"))?,
            );
            let step = &count.signed(width) * &stride;
            let unsigned_step = &count * &stride;
            ty = Some(next);
            state = state.max(index.state);
            total = &total + &step;
            let wraps = is_signed
                && !(step.fits(width, true)
                    && total.fits(width, true)
                    && (&address + &step).fits(width, false))
                || flags.contains(Flags::NUW) && !(&address + &unsigned_step).fits(width, false);
            let old = std::mem::replace(&mut address, (&total + &base.bits).wrap(width));
            let moves = !step.is_zero() || self.mode == Mode::Before && !count.is_zero();
            if state == State::Known
                && (wraps
                    || flags.contains(Flags::IN_BOUNDS)
                        && moves
                        && !self.stays_in_bounds(&base, [&old, &address])?)
            {
                return Ok(Scalar::POISON);
            }
        }
        Ok(match state {
            State::Known => Scalar::pointer(
                &(&base.bits ^ &base.bits.wrap(width)) | &address,
                base.object,
            ),
            _ => Scalar::wholly(
                module.layout.pointer_bits(space),
                if flags.is_empty() {
                    state
                } else {
                    State::Poison
                },
            ),
        })
    }

    fn stays_in_bounds(&mut self, base: &Scalar, addresses: [&Word; 2]) -> Step<bool> {
        if base.object == ObjectId::NONE {
            // There may be an object at a fixed address, so only the old code takes that for poison.
            return Ok(self.mode != Mode::Before && (!base.bits.is_zero() || self.null_is_valid()));
        }
        let object = self.object(base.object)?;
        let [first, second] = addresses.map(|address| object.offset(address));
        self.contains(base.object, first.min(second)..first.max(second))
    }
}

/// A scalar as `size` bytes in the order of memory.
#[inline]
pub(super) fn encode(value: &Scalar, size: u32, is_big_endian: bool) -> Bytes {
    let byte = |part: u32| {
        let shift = 8 * if is_big_endian { size - 1 - part } else { part };
        let bits = value.bits.shr(shift).low() as u8;
        let loose = value.loose().shr(shift).low() as u8;
        let state = if loose == 0 && !value.is_poison() {
            State::Known
        } else {
            value.state
        };
        Byte {
            value: bits,
            loose,
            state,
            part: if value.object == ObjectId::NONE {
                0
            } else {
                part as u8
            },
            object: value.object,
        }
    };
    (0..size).map(byte).collect()
}
