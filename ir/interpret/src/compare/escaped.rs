//! The memory that code outside a trial can see, and comparing it between the two sides.

use irpipe_ir::Set;

use super::Sides;
use super::refine::{Mismatch, Refinement, last_store};
use super::trial::{Difference, Trial, Verdict};
use crate::Result;
use crate::machine::Machine;
use crate::memory::{Object, ObjectId};
use crate::value::RuntimeValue;

impl<'m> Trial<'_, 'm> {
    /// The objects that unknown code can reach without being given a pointer to them now.
    pub fn escaped_objects(&self) -> Set<ObjectId> {
        let environment = self.old.environment.borrow();
        let is_private = |id: ObjectId| {
            id.as_shared()
                .is_some_and(|id| environment.object(id).constraints.is_private)
        };
        let met_by_new = self.new.iter().flat_map(|new| new.memory.shared_ids());
        let shared = self.old.memory.shared_ids().chain(met_by_new);
        let reachable = shared.filter(|&id| self.captured.contains(&id) || !is_private(id));
        reachable.chain(self.captured.iter().copied()).collect()
    }

    /// Compares these objects and, with `follows_pointers`, all that the old code has linked to
    /// them. `moment` says when this is, for the report.
    pub fn compare_memory(
        &mut self,
        mut visible: Set<ObjectId>,
        follows_pointers: bool,
        moment: impl Fn(&Machine<'m>) -> String,
    ) -> Result<(), Verdict> {
        // The set grows while it is gone through.
        let mut next = 0;
        while let Some(&id) = visible.get_index(next) {
            next += 1;
            if follows_pointers {
                visible.extend(self.capture_pointees(id)?);
            }
            let is_live = self.old.memory.find(id).is_none_or(|object| object.is_live);
            if is_live
                && let Some(mut refinement) = self.refinement()
                && let Some(mismatch) = refinement.object(id)?
            {
                return Err(
                    memory_difference(&refinement, mismatch, &moment(refinement.old)).into(),
                );
            }
        }
        Ok(())
    }

    /// The objects that the old code has stored pointers to in this one. They have escaped with it.
    fn capture_pointees(&mut self, id: ObjectId) -> Result<Vec<ObjectId>> {
        const BYTES_SCANNED_PER_STEP: u64 = 64;
        // What a constant points to cannot have changed, so it is only followed when initial values
        // are compared.
        let is_starting_up = self.old.is_starting_up;
        if is_starting_up || id.is_local() {
            self.old.fill_in_initializer(id)?;
        }
        let object = self.old.memory.find(id);
        let Some(object) = object.filter(|object| is_starting_up || !object.is_constant) else {
            return Ok(Vec::new());
        };
        let mut offsets: Vec<i64> = object.written().collect();
        offsets.sort_unstable();
        let pointer_size = self.old.pointer_type().size() as i64;
        let pointees: Vec<_> = offsets
            .iter()
            .filter_map(|&offset| pointee_at(object, offset, pointer_size))
            .collect();
        self.captured.extend(&pointees);
        self.old
            .spend(offsets.len() as u64 / BYTES_SCANNED_PER_STEP)?;
        Ok(pointees)
    }
}

/// Points at the store that each side last made there, if it made one.
fn memory_difference(
    machines: &Refinement<'_, '_>,
    mismatch: Mismatch,
    moment: &str,
) -> Difference {
    let Mismatch {
        locations,
        contents,
        cause,
    } = mismatch;
    let place = |machine, location| {
        last_store(machine, location)
            .map(|store| store.at)
            .or(machine.program_point())
    };
    let name = machines
        .old
        .show_location(locations.old.object, locations.old.offset.into());
    Difference {
        kind: "leaves other values in memory",
        outcomes: contents.map(|value| format!("{name} is {value} {moment}")),
        places: Sides {
            old: place(machines.old, locations.old),
            new: place(machines.new, locations.new),
        },
        cause,
    }
}

/// The object of the pointer that starts at this offset, if a whole one does.
fn pointee_at(object: &Object, offset: i64, pointer_size: i64) -> Option<ObjectId> {
    let first = object.get(offset)?;
    let last = object.get(offset + pointer_size - 1)?;
    (first.part == 0 && first.object != ObjectId::NONE && last.object == first.object)
        .then_some(first.object)
}

pub(super) fn collect_objects(value: &RuntimeValue, found: &mut Set<ObjectId>) {
    match value {
        RuntimeValue::Scalar(scalar) if scalar.object == ObjectId::NONE => {}
        RuntimeValue::Scalar(scalar) => _ = found.insert(scalar.object),
        RuntimeValue::List(parts) => parts.iter().for_each(|part| collect_objects(part, found)),
    }
}
