//! The arguments that a trial makes up, within what the attributes of both versions allow.

use irpipe_ir::internal::hash_of;
use irpipe_ir::{AttributeKind, Function, MemoryLocation, Place, Value};

use super::Sides;
use super::callers::Passed;
use super::trial::{Trial, Turn, Verdict};
use crate::environment::Constraints;
use crate::memory::ObjectId;
use crate::value::{RuntimeValue, TypedValue};
use crate::{Result, not_modelled};

impl Trial<'_, '_> {
    /// Makes up the arguments, and enters both functions.
    pub(super) fn start(
        &mut self,
        turn: Turn,
        functions: Sides<&Function<'_>>,
        passed: &[Passed],
    ) -> Result<(), Verdict> {
        self.record.arguments.clear();
        for position in 0..functions.old.arguments().len() {
            let key = argument_key(turn, position);
            let value = match passed.get(position) {
                Some(Passed::Constants(constants)) => {
                    self.argument_of_some_caller(key, constants)?
                }
                _ => self.make_up_argument(key, functions, position)?,
            };
            self.record.arguments.push(value);
        }
        let arguments = functions.map(|f| {
            let values = f.arguments().zip(&self.record.arguments);
            Vec::from_iter(
                values
                    .map(|(parameter, value)| TypedValue::new(f.type_of(parameter), value.clone())),
            )
        });
        self.old.start(functions.old, &arguments.old)?;
        self.on_new_side(
            |_| "accepts these arguments".into(),
            |machine| machine.start(functions.new, &arguments.new),
        )?;
        Ok(())
    }

    fn make_up_argument(
        &mut self,
        key: u64,
        functions: Sides<&Function<'_>>,
        position: usize,
    ) -> Result<RuntimeValue> {
        let old = functions.old;
        let ty = self.old.runtime_type(old.type_of(old.argument(position)))?;
        let mut environment = self.old.environment.borrow_mut();
        let value = environment.value(key, &ty, constraints_on(functions, position))?;
        let may_write = old
            .info()
            .attributes(Place::Function)
            .memory_at(MemoryLocation::Argument)
            .writes()
            && !parameter_has_any(
                old,
                position,
                &[AttributeKind::ReadOnly, AttributeKind::ReadNone],
            );
        if let Some(id) = value.scalar().object.as_shared().filter(|_| !may_write) {
            environment.object_mut(id).is_read_only = true;
        }
        Ok(value)
    }

    fn argument_of_some_caller(&mut self, key: u64, constants: &[Value]) -> Result<RuntimeValue> {
        let value = self.old.constant(*self.choose(key, constants))?;
        // A pointer into the old machine's own memory means nothing to the new one.
        if value
            .parts()
            .iter()
            .any(|part| part.scalar().object.is_local())
        {
            return Err(not_modelled("an argument that every caller gives the same"));
        }
        Ok(value)
    }

    /// The position and the object of each argument that points to one.
    pub(super) fn pointer_arguments(&self) -> impl Iterator<Item = (usize, ObjectId)> {
        let objects = self
            .record
            .arguments
            .iter()
            .map(|argument| argument.scalar().object);
        objects.enumerate().filter(|&(_, id)| id != ObjectId::NONE)
    }
}

pub(super) fn argument_key(turn: Turn, position: usize) -> u64 {
    hash_of(&("argument", turn, position))
}

pub(super) fn parameter_has_any(
    f: &Function<'_>,
    position: usize,
    kinds: &[AttributeKind],
) -> bool {
    let attributes = f.info().attributes(Place::Parameter(position));
    kinds.iter().any(|&kind| attributes.has(kind))
}

/// What the attributes of both versions ask of an argument that is made up.
fn constraints_on(functions: Sides<&Function<'_>>, position: usize) -> Constraints {
    use AttributeKind::*;
    /// These speak of what is done through one pointer. The machine tracks objects, so the pointer
    /// needs its own.
    const ABOUT_ONE_POINTER: [AttributeKind; 10] = [
        NoAlias,
        ByVal,
        ReadOnly,
        ReadNone,
        WriteOnly,
        NoCapture,
        Captures,
        DeadOnReturn,
        DeadOnUnwind,
        StructRet,
    ];
    let limits_memory = |f: &Function<'_>| {
        let allowed = |location| f.info().attributes(Place::Function).memory_at(location);
        let locations = [MemoryLocation::Other, MemoryLocation::Argument];
        !locations
            .map(allowed)
            .iter()
            .all(|access| access.reads() && access.writes())
    };
    let needs_own_object =
        |f| limits_memory(f) || parameter_has_any(f, position, &ABOUT_ONE_POINTER);
    let old_has_any = |kinds: &[AttributeKind]| parameter_has_any(functions.old, position, kinds);
    let is_private = old_has_any(&[NoAlias, ByVal]);
    Constraints {
        may_be_undefined: !old_has_any(&[NoUndef]),
        is_private,
        is_unaliased: functions.both().into_iter().any(needs_own_object),
        may_share_address: !is_private && old_has_any(&[ReadNone, NoCapture, Captures]),
        size: None,
    }
}
