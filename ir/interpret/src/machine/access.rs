//! Loads, stores and copies, with the rules that make them undefined.
//!
//! An access has two steps: [`Machine::check_access`] turns a pointer into a [`Location`], and then
//! `read_value` or `write_value` moves a value from or to the bytes there.

use std::ops::Range;

use irpipe_ir::internal;
use irpipe_ir::semantics::fold::Integer;
use irpipe_ir::{Flags, Function, Inst, Op, Type, TypeKind, Value};
use num_bigint::{BigInt, Sign};

use super::{BYTES_PER_STEP, Machine, Mode};
use crate::memory::{Byte, Bytes, Location, Object, ObjectId, ObjectKind, Unwritten, encode};
use crate::value::{Definedness, RuntimeType, RuntimeValue, Scalar, Word};
use crate::{Result, Stop, not_modelled, undefined, undefined_because};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
    /// Only a promise that it could be read, as `dereferenceable` makes.
    Promise,
}

/// What is wrong with an access through a pointer that has an object.
enum BadAccess {
    Dead,
    OutOfBounds {
        size: u64,
    },
    Misaligned {
        align: u64,
    },
    Constant,
    /// It is a slot of the frame with this index, which waits for a `tail` call.
    DuringTailCall {
        frame: usize,
    },
}

impl Machine<'_> {
    /// The object, which is set up first if it is a shared one that this machine has not met.
    pub fn object(&mut self, id: ObjectId) -> Result<&mut Object> {
        if self.memory.find(id).is_none()
            && let Some(shared) = id.as_shared()
        {
            let base = self.environment.borrow().object(shared).base;
            let name = self.environment.borrow().object(shared).name.clone();
            match name.and_then(|name| self.module.find_global(name)) {
                Some(global) => _ = self.global_address(global)?,
                None => self.memory.add_shared(
                    shared,
                    Object::new(base, None, ObjectKind::External, Unwritten::Environment),
                ),
            }
        }
        self.memory
            .find_mut(id)
            .ok_or_else(|| not_modelled("a global that only one side has"))
    }

    /// Whether these offsets lie in the object. An object of the environment grows to whatever the
    /// old code needs, and no further: so the new code is caught if it needs more.
    #[inline]
    pub(super) fn object_covers(&mut self, id: ObjectId, range: Range<i128>) -> Result<bool> {
        if let Some(extent) = self.object(id)?.extent() {
            return Ok(extent.start <= range.start && range.end <= extent.end);
        }
        let Some(shared) = id.as_shared() else {
            return Ok(false);
        };
        let mut environment = self.environment.borrow_mut();
        if self.mode == Mode::Before {
            environment.grow(shared, range.clone());
        }
        Ok(environment.covers(shared, range))
    }

    /// Where an access goes, if it is plainly allowed. Anything else is left to
    /// [`Self::check_access`].
    #[inline(always)]
    pub(super) fn plain_access(
        &self,
        pointer: Word,
        size: u64,
        align: u64,
        access: Access,
    ) -> Option<Location> {
        let object = self.memory.find(pointer.object)?;
        let offset = pointer.bits.checked_sub(object.base)?;
        let is_plain = object.is_live
            && offset.checked_add(size)? <= object.size?
            && pointer.bits & (align - 1) == 0
            && object.pending_initializer.is_none()
            && (access == Access::Read || !object.is_constant && !self.has_invariant_memory())
            && object
                .frame
                .is_none_or(|frame| !self.frames[frame as usize].is_in_tail_call)
            && !self.is_restricted(object);
        is_plain.then_some(Location {
            object: pointer.object,
            offset: offset as i64,
        })
    }

    /// Checks an access of `size` bytes, and returns where it goes.
    pub fn check_access(
        &mut self,
        pointer: &Scalar,
        size: u64,
        align: u64,
        access: Access,
    ) -> Result<Location> {
        let id = match pointer.object {
            ObjectId::NONE => self.object_at_fixed_address(pointer)?,
            id => id,
        };
        if id == ObjectId::NONE || !pointer.is_known() {
            return Err(self.invalid_pointer(pointer));
        }
        let object = self.object(id)?;
        let offset = object.offset_of(&pointer.bits);
        let is_live = object.is_live;
        let is_constant = object.is_constant;
        self.fill_in_initializer(id)?;
        let is_inside = self.object_covers(id, offset..offset + i128::from(size))?;
        let is_aligned =
            pointer.bits.low() as u64 & (align - 1) == 0 || self.tolerates_misalignment(id);
        let is_real = access != Access::Promise;
        let fault = if !is_live {
            BadAccess::Dead
        } else if !is_inside {
            BadAccess::OutOfBounds { size }
        } else if !is_aligned {
            BadAccess::Misaligned { align }
        } else if is_constant && access == Access::Write {
            BadAccess::Constant
        } else if is_real && let Some(frame) = self.tail_caller_of(id) {
            BadAccess::DuringTailCall { frame }
        } else {
            if is_real && !is_constant {
                self.check_memory_effects(id, access)?;
            }
            if access == Access::Write {
                self.note_write(id);
            }
            return Ok(Location {
                object: id,
                offset: offset as i64,
            });
        };
        Err(self.bad_access(fault, access, id, offset))
    }

    /// The object behind a pointer that has no provenance, if there is one.
    fn object_at_fixed_address(&mut self, pointer: &Scalar) -> Result<ObjectId> {
        if self.null_is_valid() && !self.is_whole_program() && pointer.is_known() {
            let low_memory = self.environment.borrow_mut().low_memory(&pointer.bits)?;
            if let Some(id) = low_memory {
                return Ok(id.into());
            }
        }
        if self.hides_addresses {
            return Ok(ObjectId::NONE);
        }
        Ok(self.with_provenance(pointer).object)
    }

    #[cold]
    fn bad_access(&self, fault: BadAccess, access: Access, id: ObjectId, offset: i128) -> Stop {
        let name = self.describe_object(id);
        let noun = match access {
            Access::Read => "read",
            Access::Write => "write",
            Access::Promise => "promised access",
        };
        let cause = match fault {
            BadAccess::Dead => self.cause_of_death(id),
            BadAccess::DuringTailCall { frame } => Some(self.cause_in_tail_call(frame)),
            _ => None,
        };
        let what = match fault {
            BadAccess::Dead if cause.is_some() => {
                format!("{noun} of {name}, whose lifetime has ended")
            }
            BadAccess::Dead => format!("{noun} of {name}, whose lifetime has not begun"),
            BadAccess::DuringTailCall { .. } => {
                format!("{noun} of {name} during a `tail` call from the function that owns it")
            }
            BadAccess::OutOfBounds { size } => {
                let length = self.memory.find(id).and_then(|object| object.size);
                let why = length.map_or("may lie outside it".into(), |length| {
                    format!("has {length}")
                });
                format!("{noun} of {size} bytes at offset {offset} of {name}, which {why}")
            }
            BadAccess::Misaligned { align } => {
                format!(
                    "{noun} at offset {offset} of {name}, which is not aligned to {align} bytes"
                )
            }
            BadAccess::Constant => format!("write to {name}, which is constant"),
        };
        undefined_because(what, cause)
    }

    #[cold]
    fn invalid_pointer(&self, pointer: &Scalar) -> Stop {
        match pointer.definedness {
            Definedness::Poison => {
                self.use_of_poison("access through a poison pointer".into(), pointer)
            }
            Definedness::Undef => undefined("access through an undefined pointer"),
            Definedness::Arbitrary => not_modelled("an address that LLVM leaves open"),
            Definedness::Known if self.null_is_valid() => not_modelled("memory at a fixed address"),
            Definedness::Known if pointer.bits.is_zero() => {
                undefined("access through a null pointer")
            }
            Definedness::Known => undefined(format!(
                "access at address {:#x}, where there is no object",
                pointer.bits.low()
            )),
        }
    }

    /// C programs take the address of a member of a packed struct, and clang then claims the member
    /// type's alignment. That works on the usual targets, so a program is only warned of it.
    #[cold]
    fn tolerates_misalignment(&mut self, id: ObjectId) -> bool {
        let module = self.module;
        let is_packed = |ty| matches!(module.type_kind(ty), TypeKind::Struct { packed: true, .. });
        let is_tolerated = self.mode == Mode::Program
            && internal::parts_of(module, self.declared_type(id))
                .into_iter()
                .any(is_packed);
        if is_tolerated {
            self.misaligned = self.misaligned.or(self.program_point());
        }
        is_tolerated
    }

    fn declared_type(&self, id: ObjectId) -> Option<Type> {
        match self.memory.find(id)?.kind {
            ObjectKind::Global(global) => Some(self.module.global(global).value_type()),
            ObjectKind::Alloca(at) => match self.module.function(at.function)?.op(at.inst) {
                Op::Alloca { ty, .. } => Some(ty),
                _ => None,
            },
            _ => None,
        }
    }

    /// Checks the access that an instruction makes, with its alignment and its metadata.
    pub(super) fn check_instruction_access(
        &mut self,
        f: &Function<'_>,
        inst: Inst,
        pointer: &Scalar,
        ty: Type,
        access: Access,
    ) -> Result<Location> {
        let size = self.runtime_type(ty)?.size();
        // An access of no size, as of an empty struct, touches nothing, so any pointer will do.
        if size == 0 {
            return Ok(Location::start_of(ObjectId::NONE));
        }
        let align = f
            .align(inst)
            .or_else(|| self.module.align_of(ty))
            .unwrap_or(1);
        let location = self.check_access(pointer, size, align, access)?;
        self.check_alias_metadata(f, location, size, access)?;
        if f.flags(inst).contains(Flags::VOLATILE) && !self.is_whole_program() {
            self.trace.volatile_accesses.extend(self.program_point());
        }
        Ok(location)
    }

    /// Notes that the current instruction stores a value, which points into `pointee` if that is an
    /// object.
    #[inline]
    pub(super) fn note_store(&mut self, location: Location, pointee: ObjectId) {
        if pointee != ObjectId::NONE && self.hides_addresses {
            self.check_capture(location.object, pointee);
        }
        if self.trace.stores.is_some()
            && let Some(at) = self.program_point()
        {
            self.trace
                .stores
                .get_or_insert_default()
                .insert(location, at);
        }
    }

    #[inline]
    pub(super) fn load_instruction(
        &mut self,
        f: &Function<'_>,
        inst: Inst,
        ty: Type,
        pointer: Value,
    ) -> Result<RuntimeValue> {
        let loaded = self.runtime_type(ty)?;
        let pointer = self.operand(f, pointer)?;
        let location =
            self.check_instruction_access(f, inst, pointer.scalar(), ty, Access::Read)?;
        let value = self.read_value(location, &loaded)?;
        self.apply_metadata(f, inst, &loaded, value)
    }

    #[inline]
    pub(super) fn store_instruction(
        &mut self,
        f: &Function<'_>,
        inst: Inst,
        value: Value,
        pointer: Value,
    ) -> Result<RuntimeValue> {
        let stored = self.typed_operand(f, value)?;
        let pointer = self.operand(f, pointer)?;
        let ty = self.runtime_type(stored.ty)?;
        let location =
            self.check_instruction_access(f, inst, pointer.scalar(), stored.ty, Access::Write)?;
        self.note_store(location, stored.scalar().object);
        self.write_value(location, &ty, &stored.value)?;
        Ok(RuntimeValue::VOID)
    }

    /// Raw bytes. The type that they are read as guides the environment, if that has yet to make
    /// them up.
    #[inline]
    pub fn read_bytes(
        &mut self,
        start: Location,
        size: u64,
        read_as: Option<&RuntimeType>,
    ) -> Result<Bytes> {
        let object = &*self.object(start.object)?;
        let unwritten = object.unwritten;
        let offsets = start.offset..start.offset + size as i64;
        if let Some(all_written) = offsets.clone().map(|offset| object.get(offset)).collect() {
            return Ok(all_written);
        }
        let mut bytes = match unwritten {
            Unwritten::Undef if !self.memory.zeroes_unwritten => {
                Bytes::from_elem(Byte::UNDEF, size as usize)
            }
            Unwritten::Undef | Unwritten::Zero => Bytes::from_elem(Byte::known(0), size as usize),
            Unwritten::Elsewhere => {
                let name = self.describe_object(start.object);
                return Err(not_modelled(format!(
                    "a read of {name}, which has no definition here"
                )));
            }
            Unwritten::Environment | Unwritten::Clobbered(_) => self
                .environment
                .borrow_mut()
                .bytes(start, unwritten, size, read_as)?,
        };
        let object = &*self.object(start.object)?;
        for (byte, offset) in bytes.iter_mut().zip(offsets) {
            *byte = object.get(offset).unwrap_or(*byte);
        }
        Ok(bytes)
    }

    #[inline]
    pub fn read_value(&mut self, at: Location, ty: &RuntimeType) -> Result<RuntimeValue> {
        match ty {
            RuntimeType::Aggregate(_, members) => members
                .iter()
                .map(|member| self.read_value(at.plus(member.offset as i64), &member.ty))
                .collect(),
            RuntimeType::Vector(lane, length) if lane.bits().is_multiple_of(8) => {
                (0..i64::from(*length))
                    .map(|index| self.read_value(at.plus(index * lane.size() as i64), lane))
                    .collect()
            }
            RuntimeType::Vector(..) => {
                let packed = RuntimeType::Int(ty.bits());
                let value = self.read_value(at, &packed)?;
                self.bitcast(&packed, ty, &value)
            }
            &RuntimeType::Int(bits)
                if self.mode == Mode::Before && self.was_stored_wider(at, bits)? =>
            {
                // A poison byte spoils the value, whatever the padding holds.
                let bytes = self.read_bytes(at, ty.size(), Some(ty))?;
                let poison = bytes.iter().find_map(Byte::origin).map(Scalar::poison_from);
                Ok(poison
                    .unwrap_or(Scalar::unknown(bits, Definedness::Undef))
                    .into())
            }
            _ => {
                let bytes = self.read_bytes(at, ty.size(), Some(ty))?;
                Ok(self.decode(&bytes, ty).into())
            }
        }
    }

    /// An integer like `i20` can only be loaded as it was stored, which leaves the rest of its last
    /// byte undefined. So defined bits there show that something wider was stored.
    #[inline]
    fn was_stored_wider(&mut self, at: Location, bits: u32) -> Result<bool> {
        if bits.is_multiple_of(8) {
            return Ok(false);
        }
        let highest = if self.is_big_endian {
            at
        } else {
            at.plus((bits / 8).into())
        };
        let byte = self.object(at.object)?.get(highest.offset);
        Ok(byte.is_some_and(|byte| {
            byte.definedness != Definedness::Poison && !byte.unknown >> (bits % 8) != 0
        }))
    }

    /// The number that one field of each byte makes up, in the target's byte order.
    #[inline]
    fn assemble(&self, bytes: &[Byte], bits: u32, field: impl Fn(&Byte) -> u8) -> Integer {
        let from_highest = (0..bytes.len()).map(|at| {
            field(
                &bytes[if self.is_big_endian {
                    at
                } else {
                    bytes.len() - 1 - at
                }],
            )
        });
        let number: Integer = if bytes.len() <= size_of::<u64>() {
            from_highest
                .fold(0u64, |all, byte| all << 8 | u64::from(byte))
                .into()
        } else {
            BigInt::from_bytes_be(Sign::Plus, &from_highest.collect::<Vec<_>>()).into()
        };
        number.wrap(bits)
    }

    /// The inverse of [`encode`]. A pointer keeps its provenance only if all its bytes are there,
    /// in order.
    #[inline]
    fn decode(&self, bytes: &[Byte], ty: &RuntimeType) -> Scalar {
        if let Some(origin) = bytes.iter().find_map(Byte::origin) {
            return Scalar::poison_from(origin);
        }
        let object = bytes.first().map_or(ObjectId::NONE, |first| first.object);
        let is_whole_pointer = ty.bits() == self.pointer_bits
            && bytes
                .iter()
                .zip(0..)
                .all(|(byte, part)| byte.object == object && byte.part == part);
        // The old code knows nothing of a piece of a local's address.
        let is_open =
            |byte: &Byte| !is_whole_pointer && self.hides_addresses && byte.object.is_local();
        let of_byte = |byte: &Byte| {
            if is_open(byte) {
                Definedness::Arbitrary
            } else {
                byte.definedness
            }
        };
        let definedness = bytes
            .iter()
            .map(of_byte)
            .max()
            .unwrap_or(Definedness::Known);

        let number = self.assemble(bytes, ty.bits(), |byte| byte.value);
        if definedness != Definedness::Known {
            let unknown = self.assemble(bytes, ty.bits(), |byte| {
                if is_open(byte) { u8::MAX } else { byte.unknown }
            });
            Scalar::partly_known(number, unknown, definedness)
        } else if is_whole_pointer {
            Scalar::pointer(number, object)
        } else if ty.is_pointer() {
            self.with_provenance(&Scalar::new(number))
        } else {
            Scalar::new(number)
        }
    }

    #[inline]
    pub fn write_value(
        &mut self,
        at: Location,
        ty: &RuntimeType,
        value: &RuntimeValue,
    ) -> Result<()> {
        match ty {
            RuntimeType::Aggregate(size, members) => {
                self.spend(size / BYTES_PER_STEP)?;
                // Storing an aggregate leaves its padding undefined. A program keeps the old bytes,
                // as it would in fact.
                if self.mode != Mode::Program {
                    self.memory.write(at, &vec![Byte::UNDEF; *size as usize])?;
                }
                for (member, part) in members.iter().zip(value.parts()) {
                    self.write_value(at.plus(member.offset as i64), &member.ty, part)?;
                }
                Ok(())
            }
            RuntimeType::Vector(lane, _) if lane.bits().is_multiple_of(8) => {
                for (part, index) in value.parts().iter().zip(0..) {
                    self.write_value(at.plus(index * lane.size() as i64), lane, part)?;
                }
                Ok(())
            }
            RuntimeType::Vector(..)
                if value.definedness() == Definedness::Poison && self.mode == Mode::After =>
            {
                Err(not_modelled("poison in a lane of less than a byte"))
            }
            RuntimeType::Vector(..) => {
                let packed = RuntimeType::Int(ty.bits());
                let value = self.bitcast(ty, &packed, value)?;
                self.write_value(at, &packed, &value)
            }
            _ => {
                let padded = self.with_undefined_padding(value.scalar(), ty.bits());
                self.memory
                    .write(at, &encode(&padded, ty.size() as u32, self.is_big_endian))
            }
        }
    }

    pub fn bytes_of_pointer(&self, pointer: &Scalar) -> Bytes {
        encode(pointer, self.pointer_bits.div_ceil(8), self.is_big_endian)
    }

    /// A store of an integer like `i20` may put anything in the rest of its last byte.
    #[inline]
    fn with_undefined_padding(&self, value: &Scalar, bits: u32) -> Scalar {
        if bits.is_multiple_of(8) || self.mode != Mode::Before {
            return value.clone();
        }
        let padding = Integer::ones(bits.next_multiple_of(8)).without(&Integer::ones(bits));
        Scalar::partly_known(
            value.bits.clone(),
            value.unknown_bits() | &padding,
            value.definedness.max(Definedness::Undef),
        )
    }

    /// A load that claims no alignment.
    pub fn load(&mut self, pointer: &Scalar, ty: &RuntimeType) -> Result<RuntimeValue> {
        let location = self.check_access(pointer, ty.size(), 1, Access::Read)?;
        self.read_value(location, ty)
    }

    /// A store that claims no alignment.
    pub fn store(
        &mut self,
        pointer: &Scalar,
        ty: &RuntimeType,
        value: &RuntimeValue,
    ) -> Result<()> {
        let location = self.check_access(pointer, ty.size(), 1, Access::Write)?;
        self.write_value(location, ty, value)
    }

    /// Checks an access that a call like `llvm.memcpy` makes.
    fn check_bulk_access(
        &mut self,
        pointer: &Scalar,
        size: u64,
        access: Access,
    ) -> Result<Location> {
        let location = self.check_access(pointer, size, 1, access)?;
        let f = self.function();
        if f.opcode(self.frame().at).is_call() {
            self.check_alias_metadata(&f, location, size, access)?;
        }
        Ok(location)
    }

    pub fn memmove(&mut self, to: &Scalar, from: &Scalar, size: u64) -> Result<()> {
        if size == 0 {
            return Ok(());
        }
        let source = self.check_bulk_access(from, size, Access::Read)?;
        let destination = self.check_bulk_access(to, size, Access::Write)?;
        self.spend(size / BYTES_PER_STEP)?;
        let bytes = self.read_bytes(source, size, None)?;
        self.memory.write(destination, &bytes)
    }

    /// The two ranges must be the same or apart.
    pub fn memcpy(&mut self, to: &Scalar, from: &Scalar, size: u64) -> Result<()> {
        self.memmove(to, from, size)?;
        let distance = (to.bits.low() as u64).abs_diff(from.bits.low() as u64);
        if to.object == from.object && (1..size).contains(&distance) {
            return Err(undefined("the source and destination of `memcpy` overlap"));
        }
        Ok(())
    }

    pub fn memset(&mut self, to: &Scalar, byte: &Scalar, size: u64) -> Result<()> {
        // A huge size is written piece by piece, so that it meets the memory limit before the
        // host's.
        const CHUNK: usize = 128;
        if size == 0 {
            return Ok(());
        }
        let start = self.check_bulk_access(to, size, Access::Write)?;
        self.spend(size / BYTES_PER_STEP)?;
        let chunk = [encode(&self.observe(byte, 8), 1, false)[0]; CHUNK];
        for done in (0..size).step_by(CHUNK) {
            let length = (size - done).min(CHUNK as u64) as usize;
            self.memory
                .write(start.plus(done as i64), &chunk[..length])?;
        }
        Ok(())
    }
}
