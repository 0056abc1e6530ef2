//! Whether what the new code shows is something that the old code could have shown.

use crate::interpret::access::Access;
use crate::interpret::machine::Machine;
use crate::interpret::memory::{Byte, Kind, ObjectId};
use crate::interpret::value::{Scalar, Shape, State, Val};
use crate::interpret::{Step, unknown};
use crate::support::hash::HashMap;

/// The new code's counterpart of each local object that the old code has shown to the outside.
#[derive(Default)]
pub(super) struct Pairing {
    pub locals: HashMap<ObjectId, ObjectId>,
}

/// A place in memory where the two differ, and what each holds there.
pub(super) struct Mismatch {
    pub spots: [(ObjectId, i64); 2],
    pub shown: [String; 2],
}

fn bits_refine(old: (&Scalar, bool), new: &Scalar) -> bool {
    let (old, is_undef) = old;
    let is_loose_enough = if is_undef {
        (new.loose() & &!old.loose()).is_zero()
    } else {
        new.is_known()
    };
    old.is_poison()
        || !new.is_poison()
            && is_loose_enough
            && (&(&old.bits ^ &new.bits) & &!old.loose()).is_zero()
}

fn byte_refines(old: Byte, new: Byte) -> bool {
    let may_be_loose = if old.state == State::Undef {
        old.loose
    } else {
        0
    };
    old.state == State::Poison
        || old.object.is_local()
        || new.state != State::Poison
            && new.loose & !may_be_loose == 0
            && (old.value ^ new.value) & !old.loose == 0
}

impl<'m> Pairing {
    pub fn counterpart(&self, id: ObjectId) -> Option<ObjectId> {
        if id.is_local() {
            self.locals.get(&id).copied()
        } else {
            Some(id)
        }
    }

    /// `is_lent` is set for an argument that the callee does not keep, where a copy of the memory would do as well.
    pub fn scalar(
        &mut self,
        before: &mut Machine<'m>,
        after: &mut Machine<'m>,
        old: &Scalar,
        new: &Scalar,
        is_lent: bool,
    ) -> Step<bool> {
        let new = &if new.object == ObjectId::NONE && old.object.is_local() {
            after.to_pointer(new)
        } else {
            new.clone()
        };
        if !old.object.is_local() || !new.is_known() {
            let is_redirected = is_lent && old.object != ObjectId::NONE && new.object.is_local();
            return if is_redirected {
                Err(unknown("an argument that points to a copy"))
            } else {
                Ok(bits_refine((old, old.state == State::Undef), new))
            };
        }
        let first = &*before.object(old.object)?;
        let second = &*after.object(new.object)?;
        let is_constant = first.is_constant && second.is_constant;
        if !first.is_live {
            return Ok(true);
        }
        if new.object == ObjectId::NONE || !new.object.is_local() && !is_lent && !is_constant {
            return Ok(false);
        }
        if !new.object.is_local() || first.size != second.size {
            return Err(unknown("memory that was merged or replaced by a copy"));
        }
        let is_same_place = first.offset(&old.bits) == second.offset(&new.bits);
        let earlier = self.locals.insert(old.object, new.object);
        if earlier != Some(new.object) {
            before.object(old.object)?.is_dirty = true;
        }
        Ok(is_same_place
            && (is_lent || is_constant || earlier.is_none_or(|earlier| earlier == new.object)))
    }

    pub fn value(
        &mut self,
        before: &mut Machine<'m>,
        after: &mut Machine<'m>,
        old: &Val,
        new: &Val,
        is_lent: bool,
    ) -> Step<bool> {
        if let (Val::Scalar(old), Val::Scalar(new)) = (old, new) {
            return self.scalar(before, after, old, new, is_lent);
        }
        old.parts()
            .iter()
            .zip(new.parts())
            .try_fold(true, |all, (old, new)| {
                Ok(all && self.value(before, after, old, new, is_lent)?)
            })
    }

    /// Compares the bytes at these offsets from a place in each machine.
    pub fn bytes(
        &mut self,
        before: &mut Machine<'m>,
        after: &mut Machine<'m>,
        starts: [(ObjectId, i64); 2],
        offsets: &[i64],
    ) -> Step<Option<Mismatch>> {
        let pointer = Shape::Pointer(before.pointer_bits);
        for &offset in offsets {
            let [old_spot, new_spot] = starts.map(|(id, start)| (id, start + offset));
            let old = before.read(old_spot, 1, None)?[0];
            let new = after.read(new_spot, 1, None)?[0];
            let is_fine = if old.object.is_local() && old.part == 0 {
                let old = before.get(old_spot, &pointer)?;
                let new = after.get(new_spot, &pointer)?;
                !old.scalar().object.is_local()
                    || self.scalar(before, after, old.scalar(), new.scalar(), false)?
            } else {
                byte_refines(old, new)
            };
            if !is_fine {
                // The whole of what was stored says more than one byte of it.
                let stored = [(&*before, old_spot), (&*after, new_spot)]
                    .into_iter()
                    .find_map(|(machine, spot)| machine.last_store(spot));
                let (back, shape) =
                    stored.map_or((0, Shape::Int(8)), |(back, shape, _)| (back, shape));
                let spots = [old_spot, new_spot].map(|(id, offset)| (id, offset - back));
                let show = |machine: &mut Machine<'m>, spot| {
                    machine
                        .get(spot, &shape)
                        .map(|value| machine.show(&shape, &value))
                };
                return Ok(Some(Mismatch {
                    spots,
                    shown: [show(before, spots[0])?, show(after, spots[1])?],
                }));
            }
        }
        Ok(None)
    }

    /// Compares an object that the outside can see, unless neither side has written it since the last time.
    pub fn object(
        &mut self,
        before: &mut Machine<'m>,
        after: &mut Machine<'m>,
        id: ObjectId,
    ) -> Step<Option<Mismatch>> {
        let other = self
            .counterpart(id)
            .ok_or_else(|| unknown("memory that cannot be matched up"))?;
        for (machine, id) in [(&mut *before, id), (&mut *after, other)] {
            // A constant's contents are compared only where it has no name to go by.
            let object = machine.object(id)?;
            if id.is_local() && object.pending.is_some() {
                let start = Scalar::pointer(object.base, id);
                machine.spot(&start, 0, 1, Access::Promise)?;
            }
        }
        let old = before.object(id)?;
        let new = after.object(other)?;
        let was_written = std::mem::take(&mut old.is_dirty) | std::mem::take(&mut new.is_dirty);
        if old.is_live && !new.is_live && matches!(old.kind, Kind::Input | Kind::Heap) {
            return Ok(Some(Mismatch {
                spots: [(id, 0), (other, 0)],
                shown: ["still allocated".into(), "freed".into()],
            }));
        }
        if !was_written || !old.is_live || old.is_constant && !id.is_local() {
            return Ok(None);
        }
        let mut offsets: Vec<i64> = old.written().chain(new.written()).collect();
        if old.fill != new.fill {
            offsets.extend(0..old.size.unwrap_or(0).min(4096) as i64);
        }
        offsets.sort_unstable();
        offsets.dedup();
        self.bytes(before, after, [(id, 0), (other, 0)], &offsets)
    }
}

impl Machine<'_> {
    /// The latest store that may cover this byte: how far before it that started, what it stored, and where it stands.
    pub(super) fn last_store(
        &self,
        (id, offset): (ObjectId, i64),
    ) -> Option<(i64, Shape, (crate::Global, crate::Inst))> {
        (0..16).find_map(|back| {
            let &(function, store) = self.trace.stores.get(&(id, offset - back))?;
            let f = self.module.function(function)?;
            let stored = f
                .operands(store)
                .nth(usize::from(f.opcode(store) != crate::Opcode::Store))?;
            Shape::of(self.module, f.type_of(stored))
                .ok()
                .filter(|shape| shape.size() > back as u64)
                .map(|shape| (back, shape, (function, store)))
        })
    }
}
