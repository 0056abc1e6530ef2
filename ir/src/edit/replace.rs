//! Replacing values and erasing instructions.

use super::FunctionEditor;
use super::translate::Translator;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::function::{AuthorId, RowId};
use crate::model::handle::{Raw, Tag};
use crate::{Inst, Opcode, Record, Value};

impl FunctionEditor<'_> {
    /// Makes every instruction and debug record that uses `old` use `new`, which must have the same
    /// type.
    ///
    /// Where `new` is itself computed from `old`, as in `freeze old`, that one use stays.
    /// A global is also replaced inside constant expressions, where `new` must be a constant.
    #[track_caller]
    pub fn replace_uses(&mut self, old: impl Into<Value>, new: impl Into<Value>) -> Result<()> {
        let old = self.live(old)?;
        let new = self.live(new)?;
        self.check_same_type(old, new)?;
        let body = self.body();
        let is_spared = new.tag() == Tag::Inst && body.inst(new.row()).header.opcode != Opcode::Phi;
        let spared = if is_spared { new.row() } else { RowId::NONE };
        match old.tag() {
            _ if old == new => {}
            Tag::Inst | Tag::Argument => {
                let author = self.author();
                self.body_mut().redirect_uses(old, new, spared, author);
            }
            _ => self.replace_checked_uses(old, new, spared)?,
        }
        Ok(())
    }

    /// Some operands must be constants, and a target is not just any block.
    #[track_caller]
    fn replace_checked_uses(&mut self, old: Raw, new: Raw, spared: RowId) -> Result<()> {
        let body = self.body();
        let mut translator = Translator::within(self.module, Box::new(|_, _| false));
        translator.enter(self.value(old), self.value(new));
        let mut changes = Vec::new();
        for (user, slot) in self.slots_using(old).filter(|&(user, _)| user != spared) {
            let data = body.inst(user);
            let operand = body.arena.operands()[slot.index()];
            let replacement = if operand == old {
                new
            } else if self.value(new).is_constant() {
                translator.value(self.value(operand)).raw
            } else if data.header.is_record() {
                continue;
            } else {
                return Err(self.refuse_inside_constant(operand, new));
            };
            if !data.header.is_record() {
                self.check_operand(user, data.position_of(slot), replacement)?;
            }
            changes.push((user, slot, replacement));
        }
        drop(translator);
        let author = self.author();
        for (user, slot, replacement) in changes {
            self.body_mut().write_slot(user, slot, replacement, author);
        }
        Ok(())
    }

    #[track_caller]
    fn refuse_inside_constant(&self, constant: Raw, new: Raw) -> Diagnostic {
        let [constant, new] = [constant, new].map(|raw| self.display(self.value(raw)));
        let message = format!("{new} is no constant, so it cannot stand inside `{constant}`");
        self.refusal(Code::InvalidOperand, message).help(
            "go through `uses`, and compute each operand that is not direct with instructions",
        )
    }

    /// Replaces every use of an instruction and erases it. An instruction without a name takes over
    /// the old one's.
    #[track_caller]
    pub fn replace(&mut self, inst: Inst, new: impl Into<Value>) -> Result<()> {
        let old = self.live(inst)?;
        let new = self.live(new)?;
        let replacement = self.value(new).as_inst();
        let is_computed_from_old =
            |new| self.opcode(new) != Opcode::Phi && self.raw_operands(new.id).contains(&old);
        if replacement.is_some_and(|new| new == inst || is_computed_from_old(new)) {
            let old = self.describe(inst.into());
            let new = self.describe(self.value(new));
            let error = self.refusal(
                Code::StillInUse,
                format!("cannot replace {old} by {new}, which needs it"),
            );
            return Err(error.help(format!(
                "`replace_uses` keeps {old} and changes its other users"
            )));
        }
        self.replace_uses(inst, self.value(new))?;
        self.erase(inst)?;
        if replacement.is_some_and(|new| self.name_of(new).is_empty())
            && !self.name_of(inst).is_empty()
        {
            let name = self.name_of(inst).to_vec();
            self.rename(new, &name);
        }
        Ok(())
    }

    /// Debug records outlive the values that they mention, and then say `poison`.
    #[inline]
    pub(super) fn orphan_records(&mut self, value: Raw, author: AuthorId) {
        let ty = self.type_of_raw(value);
        while ty != crate::Type::VOID
            && let Some((user, slot)) = { self.body().uses().of(value).next() }
        {
            let poison = self.poison(ty).raw;
            self.body_mut().write_slot(user, slot, poison, author);
        }
    }

    /// Erases an instruction that no other uses. Debug records that mention it get `poison`; those
    /// before it stay.
    #[inline]
    #[track_caller]
    pub fn erase(&mut self, inst: Inst) -> Result<()> {
        let value = self.live(inst)?;
        self.check_unused(value, "erase", |user| user == inst.id)?;
        let author = self.author();
        self.body_mut().erase_row(inst.id, author);
        self.orphan_records(value, author);
        Ok(())
    }

    /// Erases instructions that only use one another, such as a cycle of dead phis.
    #[track_caller]
    pub fn erase_all(&mut self, instructions: &[Inst]) -> Result<()> {
        self.mark_to_erase(instructions.iter().copied())?;
        for &inst in instructions {
            self.check_unused(Value::from(inst).raw, "erase", |user| {
                self.body().is_marked_to_erase(user)
            })
            .inspect_err(|_| self.unmark(instructions.iter().copied()))?;
        }
        self.erase_rows(instructions.iter().map(|inst| inst.id));
        Ok(())
    }

    /// Replaces every use of each instruction by its value, and erases it. Names stay as they are.
    ///
    /// For many instructions this is much quicker than [`replace`](Self::replace). No value may
    /// itself be replaced.
    #[track_caller]
    pub fn replace_all(&mut self, replacements: &[(Inst, Value)]) -> Result<()> {
        let replaced = replacements.iter().map(|pair| pair.0);
        self.mark_to_erase(replaced.clone())?;
        for &(old, new) in replacements {
            self.check_replacement(old, new)
                .inspect_err(|_| self.unmark(replaced.clone()))?;
        }
        let author = self.author();
        let body = self.body_mut();
        for &(old, new) in replacements {
            body.redirect_uses(Value::from(old).raw, new.raw, RowId::NONE, author);
            body.erase_row(old.id, author);
        }
        Ok(())
    }

    #[inline]
    #[track_caller]
    fn check_replacement(&self, old: Inst, new: Value) -> Result<()> {
        self.check_same_type(Value::from(old).raw, self.live(new)?)?;
        if new
            .as_inst()
            .is_some_and(|new| self.body().is_marked_to_erase(new.id))
        {
            let old = self.describe(old.into());
            let new = self.describe(new);
            let error = self.refusal(
                Code::InvalidEdit,
                format!("cannot replace {old} by {new}, which goes too"),
            );
            return Err(error.help(format!("give the value that replaces {new}")));
        }
        Ok(())
    }

    /// Marks the rows of instructions that are about to go, so that no set of them is needed.
    /// Erasing clears the mark.
    #[inline]
    #[track_caller]
    fn mark_to_erase(&mut self, instructions: impl Iterator<Item = Inst> + Clone) -> Result<()> {
        for inst in instructions.clone() {
            self.live(inst)?;
        }
        instructions.for_each(|inst| self.body_mut().set_marked_to_erase(inst.id, true));
        Ok(())
    }

    #[cold]
    fn unmark(&mut self, instructions: impl Iterator<Item = Inst>) {
        instructions.for_each(|inst| self.body_mut().set_marked_to_erase(inst.id, false));
    }

    #[track_caller]
    pub(super) fn erase_rows(&mut self, rows: impl Iterator<Item = RowId> + Clone) {
        let author = self.author();
        rows.clone()
            .for_each(|id| self.body_mut().erase_row(id, author));
        rows.for_each(|id| self.orphan_records(id.raw(), author));
    }

    /// Erases a debug record.
    #[track_caller]
    pub fn erase_record(&mut self, record: Record) -> Result<()> {
        self.erase(record.row())
    }
}
