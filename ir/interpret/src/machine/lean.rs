//! The short cut for the common case: a [decoded](crate::decode) instruction whose operands are all
//! known.
//!
//! Nothing here makes poison or tracks an unknown bit. Where that would be needed the instruction
//! is left as it is, and the general [`Machine::step`] runs it.

use irpipe_ir::semantics::fold::{Integer, integer};
use irpipe_ir::{Flags, Function, Opcode, Predicate};

use super::integers::provenance_of_result;
use super::{Access, Machine};
use crate::Result;
use crate::decode::{Action, Operand, Target, Term, WordAccess};
use crate::memory::{Location, ObjectId};
use crate::value::{RuntimeValue, Scalar, Word};

/// An offset below this cannot make an address wrap round, so of the flags of a `getelementptr`
/// only the bounds are left.
const LARGEST_STEP: u64 = 1 << 31;

impl Machine<'_> {
    /// Runs the innermost function up to the first instruction that needs the general step.
    pub(super) fn run_lean(&mut self, f: &Function<'_>) -> Result<()> {
        let code = self.frame().code;
        let base = self.frame().base;
        while self.steps_left > 0 {
            let at = self.frame().at;
            let instruction = code.get(at);
            let result = match instruction.action {
                Action::Jump(target) => {
                    self.follow(f, target)?;
                    continue;
                }
                Action::Branch { condition, targets } => {
                    let Some(condition) = self.word(base, condition) else {
                        break;
                    };
                    self.follow(f, targets[usize::from(condition.bits == 0)])?;
                    continue;
                }
                ref action => self.compute(f, base, action)?,
            };
            let Some(result) = result else { break };
            self.stack[base + at.index()] = RuntimeValue::Scalar(result.into());
            self.frame_mut().at = instruction.next;
            self.steps_left = self.steps_left.saturating_sub(1);
        }
        Ok(())
    }

    #[inline]
    fn follow(&mut self, f: &Function<'_>, target: Target) -> Result<()> {
        self.steps_left -= 1;
        let Some(start) = target.start else {
            return self.jump(f, target.block);
        };
        self.note_edge(f, target.block);
        self.frame_mut().at = start;
        Ok(())
    }

    /// A constant that this machine has not evaluated yet is no word, so the general step sees to
    /// that.
    #[inline(always)]
    pub(super) fn word(&self, base: usize, operand: Operand) -> Option<Word> {
        match operand {
            Operand::Slot(slot) => self.stack[base + slot as usize].as_word(),
            Operand::Number(bits) => Some(Word::number(bits)),
            Operand::Constant(constant) => self.constants.get(&constant)?.as_word(),
        }
    }

    #[inline(always)]
    pub(super) fn words(&self, base: usize, [a, b]: [Operand; 2]) -> Option<[Word; 2]> {
        Some([self.word(base, a)?, self.word(base, b)?])
    }

    /// The result of an instruction that is no terminator, or none if the short cut does not apply.
    #[inline(always)]
    fn compute(&mut self, f: &Function<'_>, base: usize, action: &Action) -> Result<Option<Word>> {
        Ok(match *action {
            Action::Binary {
                opcode,
                flags,
                bits,
                operands,
            } => self
                .words(base, operands)
                .and_then(|operands| binary(opcode, flags, bits, operands)),
            Action::Compare {
                predicate,
                flags,
                bits,
                operands,
            } => self
                .words(base, operands)
                .and_then(|operands| self.compare_words(predicate, flags, bits, operands)),
            Action::Resize {
                flags,
                is_signed,
                from,
                to,
                value,
            } => self
                .word(base, value)
                .and_then(|value| resize(flags, is_signed, from, to, value)),
            Action::Select { condition, arms } => self
                .word(base, condition)
                .and_then(|condition| self.word(base, arms[usize::from(condition.bits == 0)])),
            Action::Offset {
                flags,
                base: pointer,
                ref terms,
            } => self
                .word(base, pointer)
                .and_then(|pointer| self.offset(base, flags, pointer, terms)),
            Action::Load(ref access) => self.load_word(f, base, access)?,
            Action::Store(ref access, value) => self.store_word(f, base, access, value)?,
            Action::Alloca {
                size,
                align,
                has_lifetime,
            } => RuntimeValue::from(self.static_alloca(size, align, has_lifetime)?).as_word(),
            Action::Jump(_) | Action::Branch { .. } | Action::General => None,
            Action::Call { .. } | Action::Return(_) | Action::Copy { .. } => None,
        })
    }

    #[inline]
    fn compare_words(
        &mut self,
        predicate: Predicate,
        flags: Flags,
        bits: u32,
        [a, b]: [Word; 2],
    ) -> Option<Word> {
        if self.hides_addresses {
            let answer = self.compare(predicate, flags, bits, &a.into(), &b.into());
            return RuntimeValue::from(answer).as_word();
        }
        let answer = integer::compare(predicate, flags, bits, &a.bits.into(), &b.bits.into());
        Some(Word::number(answer.ok()?.into()))
    }

    /// A `getelementptr` that takes short steps, within what its object is known to cover.
    #[inline]
    fn offset(&self, base: usize, flags: Flags, mut pointer: Word, terms: &[Term]) -> Option<Word> {
        for term in terms {
            let index = self.word(base, term.index)?;
            let spare_bits = u64::BITS - term.bits;
            let count = (index.bits << spare_bits) as i64 >> spare_bits;
            let step = count.checked_mul(term.stride)?;
            let moved = pointer.bits.checked_add_signed(step)?;
            let is_plain = index.object == ObjectId::NONE
                && step.unsigned_abs() < LARGEST_STEP
                && (step >= 0 || !flags.contains(Flags::NUW))
                && (!flags.contains(Flags::IN_BOUNDS) || self.spans(pointer, moved));
            if !is_plain {
                return None;
            }
            pointer.bits = moved;
        }
        Some(pointer)
    }

    /// Whether a pointer and another address both lie in the pointer's object, or just past it.
    #[inline]
    fn spans(&self, pointer: Word, address: u64) -> bool {
        let Some(object) = self.memory.find(pointer.object) else {
            return false;
        };
        let offset = |address: u64| i128::from(address) - i128::from(object.base);
        let range = offset(pointer.bits.min(address))..offset(pointer.bits.max(address));
        match (object.size, pointer.object.as_shared()) {
            (_, _) if pointer.object == ObjectId::NONE => false,
            (Some(size), _) => range.start >= 0 && range.end <= size.into(),
            (None, shared) => shared.is_some_and(|id| self.environment.borrow().covers(id, range)),
        }
    }

    #[inline(always)]
    fn locate(
        &mut self,
        f: &Function<'_>,
        pointer: Word,
        access: &WordAccess,
        kind: Access,
    ) -> Result<Location> {
        let size = access.size.into();
        let location = match self.plain_access(pointer, size, access.align, kind) {
            Some(location) => location,
            None => self.check_access(&Scalar::from(pointer), size, access.align, kind)?,
        };
        if access.has_alias_metadata {
            self.check_alias_metadata(f, location, size, kind)?;
        }
        Ok(location)
    }

    #[inline(always)]
    fn load_word(
        &mut self,
        f: &Function<'_>,
        base: usize,
        access: &WordAccess,
    ) -> Result<Option<Word>> {
        let Some(pointer) = self.word(base, access.pointer) else {
            return Ok(None);
        };
        let at = self.locate(f, pointer, access, Access::Read)?;
        let object = self.memory.find(at.object);
        let word = object.and_then(|object| object.word(at.offset, access.size.into()));
        // Part of an address has lost its provenance, and a number that is loaded as a pointer has
        // to find one.
        Ok(word.filter(|word| match word.object {
            ObjectId::NONE => !access.is_of_pointer || word.bits == 0,
            _ => u32::from(access.size) * 8 == self.pointer_bits,
        }))
    }

    #[inline(always)]
    fn store_word(
        &mut self,
        f: &Function<'_>,
        base: usize,
        access: &WordAccess,
        value: Operand,
    ) -> Result<Option<Word>> {
        let Some([pointer, value]) = self.words(base, [access.pointer, value]) else {
            return Ok(None);
        };
        let at = self.locate(f, pointer, access, Access::Write)?;
        self.note_store(at, value.object);
        self.memory.write_word(at, value, access.size.into())?;
        Ok(Some(value))
    }
}

#[inline]
fn low_word(number: &Integer) -> u64 {
    number.low() as u64
}

#[inline]
fn binary(opcode: Opcode, flags: Flags, bits: u32, [a, b]: [Word; 2]) -> Option<Word> {
    let object = provenance_of_result(opcode, a.object, b.object)?;
    let result = integer::binary(opcode, flags, bits, &a.bits.into(), &b.bits.into()).ok()?;
    Some(Word {
        bits: low_word(&result),
        object,
    })
}

#[inline]
fn resize(flags: Flags, is_signed: bool, from: u32, to: u32, value: Word) -> Option<Word> {
    if from == to {
        return Some(value);
    }
    let result = integer::resize(flags, is_signed, from, to, &value.bits.into()).ok()?;
    (value.object == ObjectId::NONE).then(|| Word::number(low_word(&result)))
}
