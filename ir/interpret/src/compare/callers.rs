//! What a pass may know of the arguments of an internal function, from seeing all of its calls.
//!
//! A pass that relies on such a fact need leave no trace of it. So a difference that the function
//! shows by itself only counts if no caller can have ruled its arguments out.

use irpipe_ir::semantics::underlying_object;
use irpipe_ir::{AttributeKind, Function, Global, Inst, Module, Op, Opcode, Place, Value};

use super::references::{DirectCall, References};
use crate::value::RuntimeValue;

/// How many internal functions an argument is followed through.
const DEEPEST: usize = 3;
/// How many calls of one function are looked at.
const MOST_CALLS: usize = 16;

/// How many values that are computed from an argument are searched for a test of it.
const MOST_DERIVED: usize = 32;
/// The attributes that rule values out.
const BOUNDS: [AttributeKind; 4] = [
    AttributeKind::Range,
    AttributeKind::NonNull,
    AttributeKind::Dereferenceable,
    AttributeKind::NoFPClass,
];

/// What the callers of a function pass for one parameter.
#[derive(Clone, Default)]
pub(super) enum Passed {
    /// Anything, for all that a pass can tell.
    #[default]
    Anything,
    Constants(Vec<Value>),
    /// Numbers that may all lie in some range.
    SomeNumbers,
    /// Pointers of which none may be null.
    SomePointers,
}

impl Passed {
    /// Whether it may be known that no caller passes this, which was made up.
    pub fn may_exclude(&self, argument: &RuntimeValue) -> bool {
        match self {
            Self::Anything | Self::Constants(_) => false,
            Self::SomeNumbers => true,
            Self::SomePointers => argument.scalar().is_null() || !argument.scalar().is_known(),
        }
    }
}

pub(super) struct Callers<'c> {
    pub module: &'c Module,
    pub references: &'c References,
    /// Whether the pass has changed a function.
    pub is_changed: &'c dyn Fn(Global) -> bool,
    /// Whether the module shows all that is ever done with a global.
    pub has_only_visible_uses: &'c dyn Fn(Global) -> bool,
}

impl Callers<'_> {
    /// With `loses_argument`, the pass has dropped all uses of some parameter.
    pub fn passed(&self, f: &Function<'_>, position: usize, loses_argument: bool) -> Passed {
        let parameter = f.argument(position);
        if !f.is_used(parameter) || self.may_get_anything(f.as_global(), position, 0) {
            return Passed::Anything;
        }
        let is_pointer = f.type_of(parameter).is_pointer();
        let arguments = self
            .arguments(f.as_global(), position)
            .map(|(_, value)| value);
        let arguments = Vec::from_iter(arguments);
        // A constant pointer reaches less of the function than one that is made up.
        if arguments.iter().all(|it| it.is_constant()) && (loses_argument || !is_pointer) {
            Passed::Constants(arguments)
        } else if is_pointer {
            Passed::SomePointers
        } else {
            Passed::SomeNumbers
        }
    }

    /// Each with the call that passes it.
    fn arguments(
        &self,
        callee: Global,
        position: usize,
    ) -> impl Iterator<Item = (&DirectCall, Value)> {
        let calls = self.references.calls.get(&callee).into_iter().flatten();
        calls.filter_map(move |call| Some((call, *call.arguments.get(position)?)))
    }

    fn may_get_anything(&self, function: Global, position: usize, depth: usize) -> bool {
        let mut arguments = self
            .arguments(function, position)
            .take(MOST_CALLS)
            .peekable();
        !(self.has_only_visible_uses)(function)
            || arguments.peek().is_none()
            || depth < DEEPEST
                && arguments.any(|(call, value)| {
                    self.module.function(call.caller).is_some_and(|f| {
                        !is_bounded_at(&f, call.inst, Place::Parameter(position))
                            && self.may_be_anything(&f, value, depth)
                    })
                })
    }

    /// Whether a value comes from outside, and its function does not look at it.
    fn may_be_anything(&self, f: &Function<'_>, value: Value, depth: usize) -> bool {
        if value.is_constant() || is_tested(f, value) {
            return false;
        }
        if let Some(position) = value.as_argument() {
            let attributes = f.info().attributes(Place::Parameter(position));
            return !BOUNDS.iter().any(|&kind| attributes.has(kind))
                && self.may_get_anything(f.as_global(), position, depth + 1);
        }
        let Some(inst) = value.as_inst() else {
            return false;
        };
        if ["range", "nonnull"]
            .iter()
            .any(|name| f.attachment(inst, name).is_some())
        {
            return false;
        }
        match f.op(inst) {
            Op::Load { pointer, .. } => match underlying_object(f, pointer).as_global() {
                Some(global) => {
                    !f.global(global).linkage().is_local() && !f.global(global).is_constant()
                }
                // A pass that has seen through the memory of a function has also changed it.
                None => !(self.is_changed)(f.as_global()),
            },
            Op::Call { .. } => {
                let is_unknown =
                    |callee| f.is_declaration(callee) && f.global(callee).intrinsic().is_none();
                f.called_global(inst).is_none_or(is_unknown)
                    && !is_bounded_at(f, inst, Place::Result)
            }
            _ => false,
        }
    }
}

fn is_bounded_at(f: &Function<'_>, call: Inst, place: Place) -> bool {
    BOUNDS.iter().any(|&kind| f.call_has(call, place, kind))
}

/// Whether a value, or arithmetic on it, may be compared or branched on.
fn is_tested(f: &Function<'_>, value: Value) -> bool {
    let mut pending = vec![value];
    for _ in 0..MOST_DERIVED {
        let Some(value) = pending.pop() else {
            return false;
        };
        for user in f.uses(value).map(|it| it.user()) {
            match f.opcode(user) {
                Opcode::ICmp | Opcode::FCmp | Opcode::Switch | Opcode::Br => return true,
                opcode if opcode.is_binary() || opcode.is_cast() => pending.push(user.into()),
                _ => {}
            }
        }
    }
    true
}
