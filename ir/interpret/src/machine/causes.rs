//! Where a fault was made, which is seldom where it shows: the instruction that made some poison,
//! or ended an object.

use irpipe_ir::{Constant, Flags, Function, Inst, Opcode};

use super::Machine;
use crate::memory::{ObjectId, ObjectKind};
use crate::value::{Origin, RuntimeValue, Scalar, TypedValue};
use crate::{Cause, ProgramPoint, Stop, undefined_because};

impl Machine<'_> {
    /// The value, with the current instruction as the origin of any poison that has none.
    #[inline]
    pub(super) fn with_poison_made_here(&mut self, value: RuntimeValue) -> RuntimeValue {
        let is_running = self.frames.last().is_some_and(|frame| frame.has_arguments);
        let Some(at) = value
            .first_poison()
            .and(self.program_point())
            .filter(|_| is_running)
        else {
            return value;
        };
        let (index, _) = self.poison_sources.insert_full(at);
        value.with_origin(Origin(u16::try_from(index + 1).unwrap_or(0)))
    }

    /// Gives the poison in a result its origin: that of an operand which is poison, or else the
    /// current instruction.
    #[inline]
    pub(super) fn trace_poison(
        &mut self,
        result: RuntimeValue,
        operands: &[TypedValue],
    ) -> RuntimeValue {
        if result.first_poison().is_none() {
            return result;
        }
        match operands
            .iter()
            .find_map(|operand| operand.value.first_poison())
        {
            Some(inherited) => result.with_origin(inherited.origin),
            None => self.with_poison_made_here(result),
        }
    }

    /// The undefined behaviour of using a value that may be poison.
    #[cold]
    pub(super) fn use_of_poison(&self, what: String, value: &Scalar) -> Stop {
        undefined_because(what, self.cause_of_poison(value))
    }

    pub fn cause_of_poison(&self, value: &Scalar) -> Option<Cause> {
        let index = usize::from(value.origin.0).checked_sub(1)?;
        let &at = self.poison_sources.get_index(index)?;
        let f = self.module.function(at.function)?;
        Some(Cause {
            at,
            label: format!("the poison is made here{}", self.in_function_of(at)),
            help: cure_for_poison(&f, at.inst),
        })
    }

    /// Where a dead object ended. There is nothing for a slot whose lifetime has not begun.
    pub(super) fn cause_of_death(&self, id: ObjectId) -> Option<Cause> {
        let object = self.memory.find(id)?;
        let at = object.ended_at?;
        let is_at_call = self.module.function(at.function)?.opcode(at.inst).is_call();
        let (verb, help) = match object.kind {
            ObjectKind::Heap | ObjectKind::External => (
                "is freed",
                "free it only after its last use, and after `realloc` use the new pointer",
            ),
            _ if is_at_call => (
                "ends",
                "end its lifetime after its last use, or allocate it in the enclosing scope",
            ),
            _ => (
                "ends with its function",
                "allocate it on the heap, or let the caller pass the memory",
            ),
        };
        let name = self.describe_object(id);
        Some(Cause {
            at,
            label: format!("{name} {verb} here{}", self.in_function_of(at)),
            help: help.into(),
        })
    }

    /// The `tail` call that the frame with this index waits for.
    pub(super) fn cause_in_tail_call(&self, frame: usize) -> Cause {
        let frame = &self.frames[frame];
        Cause {
            at: ProgramPoint {
                function: frame.function,
                inst: frame.at,
            },
            label: "`tail` promises that the callee touches no alloca of its caller".into(),
            help: "drop `tail` from each call that can reach the alloca".into(),
        }
    }

    /// Names the function of an instruction, unless it is the running one.
    fn in_function_of(&self, at: ProgramPoint) -> String {
        if self
            .frames
            .last()
            .is_some_and(|frame| frame.function == at.function)
        {
            return String::new();
        }
        format!(", in {}", self.module.display(at.function))
    }
}

/// What to change about an instruction that has made poison of operands that were not.
fn cure_for_poison(f: &Function<'_>, inst: Inst) -> String {
    let is_poison = |value| matches!(f.constant(value), Some(Constant::Poison));
    let promises = f.flags(inst) - Flags::VOLATILE;
    let drop_flags = format!("drop `{promises}`");
    match f.opcode(inst) {
        _ if f.operands(inst).any(is_poison) => "use a defined value in place of `poison`".into(),
        Opcode::Shl | Opcode::LShr | Opcode::AShr => {
            let ty = f.display_type(f.scalar_type(f.type_of(inst)));
            let cure = format!("a shift by the width of {ty} or more is poison: widen the value first, or mask the amount");
            if promises.is_empty() {
                cure
            } else {
                format!("{cure}; if bits are meant to be lost, {drop_flags}")
            }
        }
        Opcode::GetElementPtr if !promises.is_empty() => {
            format!("the address leaves its object or wraps round: check the indices, or {drop_flags}")
        }
        _ if !promises.is_empty() => {
            format!("its operands do not keep the promise of its flags: {drop_flags} if such operands are allowed")
        }
        Opcode::FPToSI | Opcode::FPToUI => {
            "the number does not fit: check its range first, or use `llvm.fptosi.sat` or `llvm.fptoui.sat`".into()
        }
        Opcode::ExtractElement | Opcode::InsertElement | Opcode::ShuffleVector => {
            "choose a lane that the vector has".into()
        }
        Opcode::Ret => "the result breaks an attribute such as `range` or `nonnull`: mend the value, or drop the attribute".into(),
        Opcode::Br | Opcode::Switch => "give the phi that follows a defined value on this edge".into(),
        _ => "a value breaks a promise such as `nonnull`, `range` or `is_zero_poison`: mend the value, or drop the promise".into(),
    }
}
