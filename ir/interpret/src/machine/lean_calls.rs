//! The [short cut](super::lean) for calls and returns. Only a program takes it, since a comparison
//! has more to note at each.
//!
//! Each method returns whether it has run the instruction, and otherwise has changed nothing.

use irpipe_ir::Global;
use smallvec::SmallVec;

use super::{Machine, Mode};
use crate::decode::{Action, Operand};
use crate::value::{RuntimeValue, Word};
use crate::{Result, invalid_ir};

impl Machine<'_> {
    #[inline]
    pub(super) fn run_lean_call(&mut self, action: &Action) -> Result<bool> {
        if self.mode != Mode::Program || !self.is_whole_program() {
            return Ok(false);
        }
        match *action {
            Action::Call {
                callee,
                ref arguments,
                is_tail,
            } => self.call_with_words(callee, arguments, is_tail),
            Action::Return(value) => Ok(self.return_word(value)),
            Action::Copy {
                pointers,
                aligns,
                size,
            } => self.copy_between_words(pointers, aligns, size),
            _ => Ok(false),
        }
    }

    fn call_with_words(
        &mut self,
        callee: Global,
        arguments: &[Operand],
        is_tail: bool,
    ) -> Result<bool> {
        let base = self.frame().base;
        let mut words = SmallVec::<[Word; 8]>::new();
        for &argument in arguments {
            let Some(word) = self.word(base, argument) else {
                return Ok(false);
            };
            words.push(word);
        }
        let callee = self.module.function(callee).ok_or_else(invalid_ir)?;
        self.frame_mut().is_in_tail_call = is_tail;
        self.push_frame(&callee)?;
        let first_argument = self.frame().base + callee.instruction_capacity();
        for (slot, &word) in self.stack[first_argument..].iter_mut().zip(&words) {
            *slot = RuntimeValue::Scalar(word.into());
        }
        self.frame_mut().has_arguments = true;
        Ok(true)
    }

    fn return_word(&mut self, value: Option<Operand>) -> bool {
        // The frames below the suspended ones wait for the C library, and not for this function.
        let [.., caller, callee] = &self.frames[self.suspended_frames..] else {
            return false;
        };
        let call = caller.code.get(caller.at);
        let result = match value {
            Some(value) => self
                .word(callee.base, value)
                .map(|word| RuntimeValue::Scalar(word.into())),
            None => Some(RuntimeValue::VOID),
        };
        let (Action::Call { .. }, Some(result)) = (&call.action, result) else {
            return false;
        };
        let slot = caller.base + caller.at.index();
        let next = call.next;
        self.pop_frame();
        self.stack[slot] = result;
        self.frame_mut().at = next;
        true
    }

    fn copy_between_words(
        &mut self,
        pointers: [Operand; 2],
        aligns: [u64; 2],
        size: Operand,
    ) -> Result<bool> {
        let base = self.frame().base;
        let (Some([destination, source]), Some(size)) =
            (self.words(base, pointers), self.word(base, size))
        else {
            return Ok(false);
        };
        if !destination.bits.is_multiple_of(aligns[0]) || !source.bits.is_multiple_of(aligns[1]) {
            return Ok(false);
        }
        self.memcpy(&destination.into(), &source.into(), size.bits)?;
        let frame = self.frame_mut();
        frame.at = frame.code.get(frame.at).next;
        Ok(true)
    }
}
