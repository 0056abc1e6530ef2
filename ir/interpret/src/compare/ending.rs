//! What must hold once the function under test has returned or unwound: of memory, and of the
//! promises that span a call.

use irpipe_ir::{AttributeKind, Function, Place};

use super::Sides;
use super::arguments::parameter_has_any;
use super::escaped::collect_objects;
use super::trial::{Difference, Trial, Verdict};
use crate::Result;
use crate::machine::{Machine, Pause};
use crate::memory::{Byte, ObjectId};
use crate::value::RuntimeValue;

/// How each side has left its outermost function.
pub(super) struct Ending {
    pub old: Pause,
    pub new: Option<Pause>,
}

impl Trial<'_, '_> {
    /// Compares what the caller can see once the function has returned or unwound.
    pub(super) fn finish(
        &mut self,
        functions: Sides<&Function<'_>>,
        ending: &Ending,
    ) -> Result<(), Verdict> {
        use AttributeKind::{ByVal, DeadOnReturn, DeadOnUnwind, StructRet};
        let dead_after: &[_] = match ending.old {
            Pause::Unwound(_) => &[ByVal, DeadOnReturn, DeadOnUnwind, StructRet],
            _ => &[ByVal, DeadOnReturn],
        };
        collect_objects(value_of(&ending.old), &mut self.captured);
        let mut visible = self.escaped_objects();
        for (position, id) in Vec::from_iter(self.pointer_arguments()) {
            if parameter_has_any(functions.old, position, dead_after) {
                visible.shift_remove(&id);
                self.machines()
                    .for_each(|machine| machine.memory.release(id, None));
            } else {
                visible.insert(id);
            }
        }
        self.compare_memory(visible, true, |_| "at the end".into())?;
        if let Some((new, new_ending)) = self.new.as_ref().zip(ending.new.as_ref()) {
            let results = Sides {
                old: value_of(&ending.old),
                new: value_of(new_ending),
            };
            self.check_captures(functions, new, results)?;
            self.check_read_only_calls(functions.new, new)?;
            self.check_volatile_accesses(new)?;
        }
        Ok(())
    }

    /// A parameter with `captures(none)` must not be returned, or stored where the outside can see
    /// it.
    fn check_captures(
        &self,
        functions: Sides<&Function<'_>>,
        new: &Machine<'_>,
        results: Sides<&RuntimeValue>,
    ) -> Result<(), Verdict> {
        for (position, id) in self.pointer_arguments() {
            let is_promised = functions.map(|f| {
                f.info()
                    .attributes(Place::Parameter(position))
                    .captures_nothing()
            });
            if !is_promised.new {
                continue;
            }
            let keeps = self.keeps_pointer(id, new, results);
            if !keeps.new || is_promised.old && keeps.old {
                continue;
            }
            let name = functions.old.display(functions.old.argument(position));
            let verb = if keeps.old { "keeps" } else { "does not keep" };
            let outcomes = Sides {
                old: format!("{verb} {name}"),
                new: format!("keeps {name}, which is marked as not captured"),
            };
            let kind = "promises not to keep a pointer that it keeps";
            return Err(self.difference(kind, outcomes, None));
        }
        Ok(())
    }

    /// Whether each side has returned a pointer into an object, or left one where the outside can
    /// see it.
    ///
    /// A number that is loaded as `ptr` is given the object that it happens to lie in. So the new
    /// code keeps nothing where the old code has a plain number: it has only copied those bytes
    /// under another type.
    fn keeps_pointer(
        &self,
        id: ObjectId,
        new: &Machine<'_>,
        results: Sides<&RuntimeValue>,
    ) -> Sides<bool> {
        let old_result = results.old.scalar();
        let returns_number = old_result.is_known() && old_result.object == ObjectId::NONE;
        let mut keeps = Sides {
            old: old_result.object == id,
            new: results.new.scalar().object == id && !returns_number,
        };
        for holder in self.escaped_objects() {
            if holder.is_local() {
                continue;
            }
            let may_be_pointer_in_old = |offset| {
                let byte = self.old.memory.find(holder).and_then(|it| it.get(offset));
                byte.is_some_and(|byte| byte != Byte::known(byte.value))
            };
            keeps.old |= offsets_of_pointers(self.old, holder, id).next().is_some();
            keeps.new |= offsets_of_pointers(new, holder, id).any(may_be_pointer_in_old);
        }
        keeps
    }

    /// No `volatile` access may go. There may be more of them, since a `volatile` copy may be made
    /// piece by piece.
    fn check_volatile_accesses(&self, new: &Machine<'_>) -> Result<(), Verdict> {
        let made = Sides {
            old: &self.old.trace.volatile_accesses,
            new: &new.trace.volatile_accesses,
        };
        if made.new.len() >= made.old.len() {
            return Ok(());
        }
        Err(Verdict::from(Difference {
            kind: "leaves out a `volatile` access",
            outcomes: made.map(|accesses| {
                format!(
                    "the count of `volatile` accesses comes to {}",
                    accesses.len()
                )
            }),
            places: Sides {
                old: made.old.last().copied(),
                new: new.program_point(),
            },
            cause: None,
        }))
    }

    /// A call that writes nothing can still loop for ever, so it may only be dropped where it is
    /// known to return.
    fn check_read_only_calls(
        &self,
        new_function: &Function<'_>,
        new: &Machine<'_>,
    ) -> Result<(), Verdict> {
        if new_function
            .info()
            .attributes(Place::Function)
            .has(AttributeKind::WillReturn)
        {
            return Ok(());
        }
        for (key, call) in &self.old.trace.read_only_calls {
            if !call.is_speculatable && !new.trace.read_only_calls.contains_key(key) {
                return Err(Verdict::from(Difference {
                    kind: "leaves out a call that may not return",
                    outcomes: Sides {
                        old: "makes this call".into(),
                        new: "does not make it with these arguments".into(),
                    },
                    places: Sides {
                        old: Some(call.at),
                        new: new.program_point(),
                    },
                    cause: None,
                }));
            }
        }
        Ok(())
    }
}

/// The offsets in `holder` at which a machine has written a byte of a pointer into `pointee`.
fn offsets_of_pointers(
    machine: &Machine<'_>,
    holder: ObjectId,
    pointee: ObjectId,
) -> impl Iterator<Item = i64> {
    machine
        .memory
        .find(holder)
        .into_iter()
        .flat_map(move |holder| {
            let is_of_pointer = move |&offset: &i64| {
                holder
                    .get(offset)
                    .is_some_and(|byte| byte.object == pointee)
            };
            holder.written().filter(is_of_pointer)
        })
}

/// What a function has returned or thrown.
fn value_of(pause: &Pause) -> &RuntimeValue {
    match pause {
        Pause::Returned(value) | Pause::Unwound(value) => value,
        Pause::Call(_) => const { &RuntimeValue::VOID },
    }
}
