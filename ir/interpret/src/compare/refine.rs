//! Refinement: whether what the new code shows is something that the old code could have shown.
//!
//! Poison is refined by anything, and an unknown bit by either value. Pointers into shared objects
//! are compared as numbers. The locals of the two sides lie at different addresses, so they are
//! paired up as they come to be seen.

use irpipe_ir::Opcode;
use irpipe_ir::internal::HashMap;

use super::Sides;
use crate::machine::Machine;
use crate::memory::{Byte, Location, ObjectId, ObjectKind};
use crate::value::{Definedness, RuntimeType, RuntimeValue, Scalar};
use crate::{Cause, ProgramPoint, Result, not_modelled};

/// The new code's counterpart of each local object that the old code has shown to the outside.
#[derive(Default)]
pub(super) struct LocalPairs(HashMap<ObjectId, ObjectId>);

impl LocalPairs {
    pub fn counterpart(&self, id: ObjectId) -> Result<ObjectId> {
        if !id.is_local() {
            return Ok(id);
        }
        self.0
            .get(&id)
            .copied()
            .ok_or_else(|| not_modelled("memory that cannot be matched up"))
    }
}

/// What the outside may do with a pointer that it is shown.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Exposure {
    /// It may keep the pointer, and so tell one object from another.
    Captured,
    /// It only uses the pointer during a call, so a copy of the memory would do as well.
    Borrowed,
}

/// A place in memory where the two differ, and what each holds there.
pub(super) struct Mismatch {
    pub locations: Sides<Location>,
    pub contents: Sides<String>,
    pub cause: Option<Cause>,
}

/// Compares the state of two machines.
pub(super) struct Refinement<'a, 'm> {
    pub old: &'a mut Machine<'m>,
    pub new: &'a mut Machine<'m>,
    pub pairs: &'a mut LocalPairs,
}

fn bits_refine(old: &Scalar, new: &Scalar) -> bool {
    // Only where the old value is `undef` may the new one be unknown too.
    let is_defined_enough = match old.definedness {
        Definedness::Poison => return true,
        Definedness::Undef => {
            !new.is_poison() && new.unknown_bits().without(old.unknown_bits()).is_zero()
        }
        Definedness::Known | Definedness::Arbitrary => new.is_known(),
    };
    is_defined_enough
        && (&old.bits ^ &new.bits)
            .without(old.unknown_bits())
            .is_zero()
}

/// As [`bits_refine`]. A piece of a local's address may be anything.
fn byte_refines(old: Byte, new: Byte) -> bool {
    if old.definedness == Definedness::Poison || old.object.is_local() {
        return true;
    }
    let may_be_unknown = if old.definedness == Definedness::Undef {
        old.unknown
    } else {
        0
    };
    new.definedness != Definedness::Poison
        && new.unknown & !may_be_unknown == 0
        && (old.value ^ new.value) & !old.unknown == 0
}

impl Refinement<'_, '_> {
    pub fn value(
        &mut self,
        old: &RuntimeValue,
        new: &RuntimeValue,
        exposure: Exposure,
    ) -> Result<bool> {
        if let (RuntimeValue::Scalar(old), RuntimeValue::Scalar(new)) = (old, new) {
            return self.scalar(old, new, exposure);
        }
        for (old, new) in old.parts().iter().zip(new.parts()) {
            if !self.value(old, new, exposure)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn scalar(&mut self, old: &Scalar, new: &Scalar, exposure: Exposure) -> Result<bool> {
        if old.object.is_local() && new.is_known() {
            let new = if new.object == ObjectId::NONE {
                self.new.with_provenance(new)
            } else {
                new.clone()
            };
            return self.pointer_to_local(old, &new, exposure);
        }
        if exposure == Exposure::Borrowed && old.object != ObjectId::NONE && new.object.is_local() {
            return Err(not_modelled("an argument that points to a copy"));
        }
        if bits_refine(old, new) {
            return Ok(true);
        }
        self.check_same_globals(old.object, new.object)
            .map(|()| false)
    }

    /// Two pointers that differ may still mean the same, if the pass has renamed or merged the
    /// globals that they point to.
    fn check_same_globals(&self, old: ObjectId, new: ObjectId) -> Result<()> {
        let is_missing = |machine: &Machine<'_>, id, other: &Machine<'_>| {
            let Some(ObjectKind::Global(global)) =
                machine.memory.find(id).map(|object| object.kind)
            else {
                return false;
            };
            let info = machine.module.global(global);
            let namesake = other
                .module
                .find_global(info.name())
                .map(|global| other.module.global(global));
            namesake.is_none_or(|namesake| {
                namesake.kind() != info.kind()
                    || namesake.linkage().is_local() != info.linkage().is_local()
            })
        };
        if old != ObjectId::NONE
            && new != ObjectId::NONE
            && (is_missing(self.old, old, self.new) || is_missing(self.new, new, self.old))
        {
            return Err(not_modelled("a global that only one side has"));
        }
        Ok(())
    }

    /// Pairs the objects of two pointers, and returns whether they point to the same place in
    /// those.
    fn pointer_to_local(&mut self, old: &Scalar, new: &Scalar, exposure: Exposure) -> Result<bool> {
        let old_object = &*self.old.object(old.object)?;
        let new_object = &*self.new.object(new.object)?;
        if !old_object.is_live {
            return Ok(true);
        }
        // The address of a block that has been deleted becomes 1. A jump to it would be caught by
        // itself.
        if matches!(old_object.kind, ObjectKind::Block(_)) && new.object == ObjectId::NONE {
            return Ok(!new.is_null());
        }
        let may_be_substitute =
            exposure == Exposure::Borrowed || old_object.is_constant && new_object.is_constant;
        if new.object == ObjectId::NONE || !new.object.is_local() && !may_be_substitute {
            return self
                .check_same_globals(old.object, new.object)
                .map(|()| false);
        }
        if !new.object.is_local() || old_object.size != new_object.size {
            return Err(not_modelled("memory that was merged or replaced by a copy"));
        }
        let is_same_place = old_object.offset_of(&old.bits) == new_object.offset_of(&new.bits);
        let earlier = self.pairs.0.insert(old.object, new.object);
        if earlier != Some(new.object) {
            // The contents have not been compared with this partner's yet.
            self.old.object(old.object)?.is_dirty = true;
        }
        Ok(is_same_place
            && (may_be_substitute || earlier.is_none_or(|earlier| earlier == new.object)))
    }

    /// Compares the bytes at these offsets from a place in each machine.
    pub fn bytes(
        &mut self,
        starts: Sides<Location>,
        offsets: impl IntoIterator<Item = i64>,
    ) -> Result<Option<Mismatch>> {
        for offset in offsets {
            let at = starts.map(|start| start.plus(offset));
            if !self.byte(at)? {
                return self.describe_mismatch(at).map(Some);
            }
        }
        Ok(None)
    }

    fn byte(&mut self, at: Sides<Location>) -> Result<bool> {
        let old = self.old.read_bytes(at.old, 1, None)?[0];
        let new = self.new.read_bytes(at.new, 1, None)?[0];
        if !old.object.is_local() || old.part != 0 {
            if byte_refines(old, new) {
                return Ok(true);
            }
            return self
                .check_same_globals(old.object, new.object)
                .map(|()| false);
        }
        // A pointer to a local starts here, and is compared as a whole.
        let pointer = self.old.pointer_type();
        let old = self.old.read_value(at.old, &pointer)?;
        let new = self.new.read_value(at.new, &pointer)?;
        Ok(!old.scalar().object.is_local()
            || self.scalar(old.scalar(), new.scalar(), Exposure::Captured)?)
    }

    /// The whole of what was stored says more than the one byte of it that differs.
    fn describe_mismatch(&mut self, at: Sides<Location>) -> Result<Mismatch> {
        let store = last_store(self.old, at.old).or_else(|| last_store(self.new, at.new));
        if let Some(Store {
            bytes_before, ty, ..
        }) = store
        {
            let whole = self.contents_at(at.map(|location| location.plus(-bytes_before)), &ty)?;
            // One poison byte makes the whole poison, so the two may look alike.
            if whole.contents.old != whole.contents.new {
                return Ok(whole);
            }
        }
        self.contents_at(at, &RuntimeType::Int(8))
    }

    fn contents_at(&mut self, locations: Sides<Location>, ty: &RuntimeType) -> Result<Mismatch> {
        let old = self.old.read_value(locations.old, ty)?;
        let new = self.new.read_value(locations.new, ty)?;
        let contents = Sides {
            old: self.old.show(ty, &old),
            new: self.new.show(ty, &new),
        };
        let cause = new
            .first_poison()
            .and_then(|poison| self.new.cause_of_poison(poison));
        Ok(Mismatch {
            locations,
            contents,
            cause,
        })
    }

    /// Compares an object that the outside can see, unless neither side has written it since the
    /// last time.
    pub fn object(&mut self, id: ObjectId) -> Result<Option<Mismatch>> {
        /// How much is compared of an object whose unwritten bytes differ in kind, such as after
        /// `calloc` and `malloc`.
        const MOST_UNWRITTEN: u64 = 4096;
        let other = self.pairs.counterpart(id)?;
        let starts = Sides {
            old: id,
            new: other,
        }
        .map(Location::start_of);
        // A global that has no name to go by is compared by its contents, and at the start every
        // global is.
        let has_initial_contents = id.is_local() || self.old.is_starting_up;
        if has_initial_contents {
            self.old.fill_in_initializer(id)?;
            self.new.fill_in_initializer(other)?;
        }
        let old = self.old.object(id)?;
        let new = self.new.object(other)?;
        let was_written = std::mem::take(&mut old.is_dirty) | std::mem::take(&mut new.is_dirty);
        if old.is_live
            && !new.is_live
            && matches!(old.kind, ObjectKind::External | ObjectKind::Heap)
        {
            let contents = Sides {
                old: "still allocated".into(),
                new: "freed".into(),
            };
            return Ok(Some(Mismatch {
                locations: starts,
                contents,
                cause: None,
            }));
        }
        if !was_written || !old.is_live || old.is_constant && !has_initial_contents {
            return Ok(None);
        }
        if has_initial_contents && old.size > new.size {
            return Err(not_modelled("a variable that has shrunk"));
        }
        let mut offsets: Vec<i64> = old.written().chain(new.written()).collect();
        offsets.retain(|&offset| old.size.is_none_or(|size| (offset as u64) < size));
        if old.unwritten != new.unwritten {
            offsets.extend(0..old.size.unwrap_or(0).min(MOST_UNWRITTEN) as i64);
        }
        offsets.sort_unstable();
        offsets.dedup();
        self.bytes(starts, offsets)
    }
}

pub(super) struct Store {
    /// How far before the byte in question it started.
    bytes_before: i64,
    ty: RuntimeType,
    pub at: ProgramPoint,
}

/// The latest store that may cover this byte.
pub(super) fn last_store(machine: &Machine<'_>, location: Location) -> Option<Store> {
    const WIDEST_STORE: i64 = 16;
    (0..WIDEST_STORE).find_map(|bytes_before| {
        let at = *machine
            .trace
            .stores
            .as_ref()?
            .get(&location.plus(-bytes_before))?;
        let f = machine.module.function(at.function)?;
        // The atomic instructions have their pointer first.
        let stored = f.operand(at.inst, usize::from(f.opcode(at.inst) != Opcode::Store));
        let ty = RuntimeType::of(machine.module, f.type_of(stored)).ok()?;
        (ty.size() > bytes_before as u64).then_some(Store {
            bytes_before,
            ty,
            at,
        })
    })
}
