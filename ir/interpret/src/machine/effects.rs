//! What a running function has promised about memory: `memory(...)`, and `readonly`, `writeonly`,
//! `captures` and `noalias` on its parameters. A promise binds all that the function calls, unknown
//! functions included.
//!
//! These attributes speak of pointers, and a machine tracks objects. Where two pointers lead into
//! one object it cannot tell which an access goes through. Then the new code gets the benefit of
//! the doubt, and the old code does not.

use irpipe_ir::{
    Attribute, AttributeKind, Attributes, Function, MemoryAccess, MemoryLocation, Place,
};
use smallvec::SmallVec;

use super::{Access, Machine, Mode};
use crate::memory::{Object, ObjectId, ObjectKind};
use crate::value::{RuntimeValue, Scalar};
use crate::{Result, undefined};

/// What may be done to some memory.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Effects {
    pub reads: bool,
    pub writes: bool,
}

impl Effects {
    const ALL: Self = Self {
        reads: true,
        writes: true,
    };

    /// What several sets of function attributes all allow.
    pub(super) fn of<'a>(
        sets: impl Iterator<Item = &'a Attributes>,
        access: impl Fn(&Attributes) -> MemoryAccess,
    ) -> Self {
        sets.map(access).fold(Self::ALL, |all, access| Self {
            reads: all.reads && access.reads(),
            writes: all.writes && access.writes(),
        })
    }

    fn allow(self, access: Access) -> bool {
        if access == Access::Write {
            self.writes
        } else {
            self.reads
        }
    }
}

/// The promises of one frame. A frame that makes none has no such record.
pub(super) struct Restriction {
    frame: usize,
    /// The objects with a higher serial number are the function's own, and no promise covers them.
    newest_foreign: u64,
    /// What it may do other than through its arguments.
    other: Effects,
    /// Whether it may write memory that the module cannot reach, as output does.
    writes_inaccessible: bool,
    pointers: SmallVec<[PointerArgument; 4]>,
}

struct PointerArgument {
    pointer: Scalar,
    effects: Effects,
    may_be_captured: bool,
    is_noalias: bool,
    /// What it is `dereferenceable` for, or zero.
    size: u64,
    /// Whether it is the copy that `byval` has made.
    is_copy: bool,
}

impl PointerArgument {
    /// `sets` are the attributes of the call and of the parameter.
    fn new(pointer: &Scalar, sets: [&Attributes; 2], argument_memory: Effects) -> Self {
        use AttributeKind::*;
        let has = |kind| sets.iter().any(|set| set.has(kind));
        let size = sets.iter().find_map(|set| set.get(Dereferenceable));
        Self {
            pointer: pointer.clone(),
            effects: Effects {
                reads: argument_memory.reads && !has(WriteOnly) && !has(ReadNone),
                writes: argument_memory.writes && !has(ReadOnly) && !has(ReadNone),
            },
            may_be_captured: sets.iter().all(|set| set.captures().may_read()),
            is_noalias: has(NoAlias),
            size: size.and_then(Attribute::as_int).unwrap_or(0),
            is_copy: has(ByVal),
        }
    }

    fn promises_anything(&self) -> bool {
        self.effects != Effects::ALL || !self.may_be_captured || self.is_noalias
    }

    /// Whether the two are of stated sizes that do not overlap, as references to two fields of a
    /// Rust struct are.
    fn is_apart_from(&self, other: &Self) -> bool {
        let ends_before = |first: &Self, second: &Self| {
            first.size > 0
                && first.pointer.bits.low() + u128::from(first.size) <= second.pointer.bits.low()
        };
        ends_before(self, other) || ends_before(other, self)
    }
}

impl Restriction {
    fn pointers_into(&self, id: ObjectId) -> impl Iterator<Item = &PointerArgument> + Clone {
        self.pointers
            .iter()
            .filter(move |argument| argument.pointer.object == id)
    }

    /// Whether an access is allowed through whichever pointer it is made.
    fn surely_allows(&self, id: ObjectId, access: Access) -> bool {
        let mut pointers = self.pointers_into(id).peekable();
        match pointers.peek() {
            Some(_) => pointers.all(|argument| argument.effects.allow(access)),
            None => self.other.allow(access),
        }
    }

    /// Whether there is a pointer through which an access is allowed.
    fn may_allow(&self, id: ObjectId, access: Access) -> bool {
        let mut pointers = self.pointers_into(id).peekable();
        // The function under test gets a pointer with an object of its own, so there is no other
        // way to that.
        let has_other_way = pointers.peek().is_none() || self.frame > 0;
        has_other_way && self.other.allow(access)
            || pointers.any(|argument| argument.effects.allow(access))
    }
}

impl Machine<'_> {
    /// Notes the promises of the function that has just been entered, whose arguments are as it has
    /// received them.
    pub(super) fn restrict(&mut self, f: &Function<'_>, arguments: &[RuntimeValue]) {
        let frame = self.frames.len() - 1;
        let sets = |place| {
            [
                self.attributes_of_call(frame, place),
                f.info().attributes(place),
            ]
        };
        let effects_at = |location| {
            Effects::of(sets(Place::Function).into_iter(), |set| {
                set.memory_at(location)
            })
        };
        let argument_memory = effects_at(MemoryLocation::Argument);
        let mut pointers = SmallVec::new();
        for (position, argument) in arguments.iter().enumerate() {
            let scalars = argument.parts().iter().map(|part| part.scalar());
            for pointer in scalars.filter(|scalar| scalar.object != ObjectId::NONE) {
                pointers.push(PointerArgument::new(
                    pointer,
                    sets(Place::Parameter(position)),
                    argument_memory,
                ));
            }
        }
        let other = effects_at(MemoryLocation::Other);
        let restriction = Restriction {
            frame,
            newest_foreign: self.memory.allocations,
            other,
            writes_inaccessible: effects_at(MemoryLocation::Inaccessible).writes,
            pointers,
        };
        if other != Effects::ALL
            || !restriction.writes_inaccessible
            || restriction
                .pointers
                .iter()
                .any(PointerArgument::promises_anything)
        {
            self.restrictions.push(restriction);
        }
    }

    /// Forgets the promises of the frame with this index, which is ending.
    pub(super) fn lift_restriction(&mut self, frame: usize) {
        self.restrictions
            .pop_if(|restriction| restriction.frame == frame);
    }

    /// Whether any running function may have promised something about an object.
    #[inline]
    pub(super) fn is_restricted(&self, object: &Object) -> bool {
        let innermost = self.restrictions.last();
        innermost.is_some_and(|restriction| object.serial <= restriction.newest_foreign)
    }

    /// The restrictions that cover an object.
    fn restrictions_on(&self, id: ObjectId) -> impl Iterator<Item = &Restriction> {
        let serial = self.memory.find(id).map_or(0, |object| object.serial);
        // An object that only this run has a pointer to is as good as allocated by it.
        let is_private = id
            .as_shared()
            .is_some_and(|id| self.environment.borrow().object(id).constraints.is_private);
        self.restrictions.iter().filter(move |restriction| {
            serial <= restriction.newest_foreign
                && (!is_private || restriction.pointers_into(id).next().is_some())
        })
    }

    /// Holds an access against the promises of all running functions.
    pub(super) fn check_memory_effects(&mut self, id: ObjectId, access: Access) -> Result<()> {
        if self.is_at_fixed_address(id) && self.restrictions_on(id).next().is_some() {
            self.raise_doubt("an access at a fixed address that an attribute may rule out");
            return Ok(());
        }
        let mut doubt = None;
        for restriction in self.restrictions_on(id) {
            if !restriction.may_allow(id, access) && !self.is_excused(restriction, id, access) {
                let verb = if access == Access::Write {
                    "writes"
                } else {
                    "reads"
                };
                let function = match restriction.frame {
                    0 => "the function".into(),
                    frame => self.module.display(self.frames[frame].function),
                };
                let name = self.describe_object(id);
                return Err(undefined(format!(
                    "{function} {verb} {name}, which its attributes rule out"
                )));
            }
            if !restriction.surely_allows(id, access) {
                doubt = Some("an access that an attribute such as `readonly` may rule out");
            } else if self.may_break_noalias(restriction, id, access) {
                doubt = Some("an access that may break `noalias`");
            }
        }
        if let Some(reason) = doubt {
            self.raise_doubt(reason);
        }
        Ok(())
    }

    /// Whether an object is the memory at null. A pointer to that has no provenance, so nothing
    /// tells whether an access is made through an argument.
    fn is_at_fixed_address(&self, id: ObjectId) -> bool {
        self.memory.find(id).is_some_and(|object| object.base == 0)
    }

    /// Two accesses that the attributes seem to rule out are disputed, so only the old code is held
    /// to them: one to the copy of a `byval` argument, and a read of what the function may have
    /// written itself.
    fn is_excused(&self, restriction: &Restriction, id: ObjectId, access: Access) -> bool {
        self.mode == Mode::After
            && (restriction
                .pointers_into(id)
                .any(|argument| argument.is_copy)
                || access == Access::Read && restriction.may_allow(id, Access::Write))
    }

    /// Whether a `noalias` parameter points into an object that the function may also reach in
    /// another way.
    fn may_break_noalias(&self, restriction: &Restriction, id: ObjectId, access: Access) -> bool {
        let pointers = restriction.pointers_into(id);
        let Some(unique) = pointers.clone().find(|argument| argument.is_noalias) else {
            return false;
        };
        let is_rival =
            |other: &PointerArgument| !std::ptr::eq(unique, other) && !unique.is_apart_from(other);
        let is_global = self
            .memory
            .find(id)
            .is_some_and(|object| matches!(object.kind, ObjectKind::Global(_)));
        let has_made_up_alias = id
            .as_shared()
            .is_some_and(|id| self.environment.borrow().object(id).is_aliased);
        has_made_up_alias
            || access == Access::Write && (is_global || pointers.clone().any(is_rival))
    }

    /// Whether a pointer into this object may be kept, as far as the running functions go.
    pub fn allows_capture(&self, id: ObjectId) -> bool {
        let mut pointers = self
            .restrictions
            .iter()
            .flat_map(|restriction| restriction.pointers_into(id));
        pointers.all(|argument| argument.may_be_captured)
    }

    /// Notes a store to `holder` of a pointer into `pointee`.
    pub(super) fn check_capture(&mut self, holder: ObjectId, pointee: ObjectId) {
        let forbids = |restriction: &Restriction| {
            restriction
                .pointers_into(pointee)
                .any(|argument| !argument.may_be_captured)
        };
        if self.restrictions_on(holder).any(forbids) {
            self.raise_doubt("a store that may break `captures`");
        }
    }

    /// Whether an unknown function that is called now may make this access. `is_argument` says
    /// whether the call gives it a pointer to the object.
    pub fn lets_callee_access(&self, id: ObjectId, access: Access, is_argument: bool) -> bool {
        // The `noalias` arguments of the function under test are private objects, which escape only
        // when it lets them.
        let hides = |restriction: &Restriction| {
            !is_argument
                && restriction.frame > 0
                && restriction
                    .pointers_into(id)
                    .any(|argument| argument.is_noalias)
        };
        self.tail_caller_of(id).is_none()
            && self.scopes_let_callee_access(id, access)
            && self
                .restrictions_on(id)
                .all(|restriction| restriction.surely_allows(id, access) && !hides(restriction))
    }

    /// Whether an unknown function that is called now may overwrite memory that neither side has
    /// met yet.
    pub fn lets_callee_write_all(&self) -> bool {
        let is_harmless = |restriction: &Restriction| {
            let allows =
                |argument: &PointerArgument| argument.effects.writes && !argument.is_noalias;
            restriction.other.writes
                && (restriction.frame == 0 || restriction.pointers.iter().all(allows))
        };
        self.restrictions.iter().all(is_harmless) && !self.relies_on_alias_metadata()
    }

    /// Whether the running functions may all write memory that the module cannot reach.
    pub fn may_write_inaccessible(&self) -> bool {
        self.restrictions
            .iter()
            .all(|restriction| restriction.writes_inaccessible)
    }
}
