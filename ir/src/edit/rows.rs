//! The unchecked primitives under the editor. They alone write to a body, and keep its use lists,
//! positions, counters and history current.

use std::mem::replace;

use crate::model::function::{AuthorId, BlockId, Body, Draft, InstData, NewEdge, RowId, SlotId};
use crate::model::handle::{Raw, Tag};
use crate::{Flags, Opcode};

/// What a slot holds that is kept in reserve. It is no local value, so it is on no use list.
const FILLER: Raw = Raw::new(Tag::SmallInt, 0);

/// How many slots a list of operands owns once it has been lengthened.
fn room_for(operand_count: u32) -> u32 {
    operand_count.next_power_of_two().max(4)
}

impl Body {
    /// Notes any change. Nameless values may get other numbers now.
    #[inline(always)]
    pub(super) fn touch(&mut self) {
        self.revision += 1;
        if self.numbering.get().is_some() {
            self.numbering.take();
        }
    }

    /// Notes a change to the blocks or edges.
    pub(super) fn touch_cfg(&mut self) {
        self.cfg_revision += 1;
        self.dominators.take();
    }

    /// Notes a change to one row.
    #[inline(always)]
    pub(super) fn changed(&mut self, id: RowId, author: AuthorId) {
        self.touch();
        self.history.of_instruction(id).changed = author;
    }

    /// Notes that the blocks in some of a row's slots are new edges, if the row is a terminator.
    fn note_edges(&mut self, id: RowId, slots: impl Iterator<Item = SlotId>, author: AuthorId) {
        let InstData {
            header,
            block: from,
            ..
        } = *self.inst(id);
        if !header.opcode.is_terminator() {
            return;
        }
        for slot in slots {
            let operand = self.arena.operands()[slot.index()];
            if operand.tag() == Tag::Block {
                self.history.edges.push(NewEdge {
                    from,
                    to: operand.block(),
                    author,
                });
            }
        }
    }

    /// Gives a row a new run of slots, which hold these operands.
    #[inline]
    fn add_slots(&mut self, user: RowId, operands: &[Raw]) -> SlotId {
        let first = SlotId(self.arena.add_operands(operands));
        if let Some(uses) = self.uses.get_mut() {
            for (&value, slot) in operands.iter().zip(first.onwards()) {
                uses.link(value, slot, user);
            }
        }
        first
    }

    /// Adds a row that is in no block yet.
    pub(super) fn add_row(
        &mut self,
        mut data: InstData,
        operands: &[Raw],
        author: AuthorId,
    ) -> RowId {
        let id = RowId::new(self.arena.instructions().len());
        assert!(id.0 <= Raw::MAX_PAYLOAD, "a function body is too large");
        data.first_operand = self.add_slots(id, operands);
        data.operand_count = operands.len() as u32;
        data.header.flags = data.header.flags - Flags::ROOMY;
        self.arena.add_instructions(&[data]);
        self.history.of_instruction(id).made = author;
        id
    }

    /// Puts a row into `block`, before `next` or, where that is none, at the end.
    pub(super) fn link_row(&mut self, id: RowId, block: BlockId, next: RowId, author: AuthorId) {
        let previous = match next {
            RowId::NONE => replace(&mut self.block_mut(block).last, id),
            _ => replace(&mut self.inst_mut(next).previous, id),
        };
        match previous {
            RowId::NONE => self.block_mut(block).first = id,
            _ => self.inst_mut(previous).next = id,
        }
        let data = self.inst_mut(id);
        data.block = block;
        data.previous = previous;
        data.next = next;
        if data.header.opcode.is_terminator() {
            let slots = data.slots();
            self.touch_cfg();
            self.note_edges(id, slots, author);
        }
        self.place_between(id, previous, next);
        self.touch();
    }

    /// Gives a row a position between those of its neighbours. If none is free, all are dropped, to
    /// be made anew.
    fn place_between(&mut self, id: RowId, previous: RowId, next: RowId) {
        // Small steps leave room for a long run of insertions at one spot, forwards or, at a
        // block's top, backwards.
        const STEP: u64 = 1 << 12;
        let Some(positions) = self.positions.get_mut() else {
            return;
        };
        let low = positions.get(previous.index()).copied();
        let high = positions.get(next.index()).copied();
        let position = match (low, high) {
            (Some(low), Some(high)) => (high - low > 1).then(|| low + STEP.min((high - low) / 2)),
            (Some(low), None) => low.checked_add(Self::POSITION_GAP),
            (None, Some(high)) => high.checked_sub(STEP),
            (None, None) => Some(Self::POSITION_GAP),
        };
        match position {
            Some(position) => {
                positions.resize(positions.len().max(id.index() + 1), 0);
                positions[id.index()] = position;
            }
            None => drop(self.positions.take()),
        }
    }

    /// Takes a row out of its block's list. It still knows that block.
    #[inline(always)]
    pub(super) fn unlink_row(&mut self, id: RowId) {
        let data = self.inst_mut(id);
        let block = data.block;
        let opcode = data.header.opcode;
        let previous = replace(&mut data.previous, RowId::NONE);
        let next = replace(&mut data.next, RowId::NONE);
        match previous {
            RowId::NONE => self.block_mut(block).first = next,
            _ => self.inst_mut(previous).next = next,
        }
        match next {
            RowId::NONE => self.block_mut(block).last = previous,
            _ => self.inst_mut(next).previous = previous,
        }
        if opcode.is_terminator() {
            self.touch_cfg();
        }
    }

    /// Moves rows into `block`, in their order, before `next`.
    pub(super) fn move_rows(
        &mut self,
        rows: &[RowId],
        block: BlockId,
        next: RowId,
        author: AuthorId,
    ) {
        for &id in rows {
            self.unlink_row(id);
            self.link_row(id, block, next, author);
        }
    }

    /// Drops the operands from position `count` on.
    #[inline(always)]
    pub(super) fn truncate_operands(&mut self, id: RowId, count: u32) {
        let data = self.inst_mut(id);
        let first = data.first_operand;
        let old_count = replace(&mut data.operand_count, count);
        if let Some(uses) = self.uses.get_mut() {
            for position in count..old_count {
                let slot = first.after(position as usize);
                uses.unlink(self.arena.operands()[slot.index()], slot);
            }
        }
    }

    #[inline]
    pub(super) fn is_marked_to_erase(&self, id: RowId) -> bool {
        self.inst(id).header.flags.contains(Flags::TO_ERASE)
    }

    #[inline]
    pub(super) fn set_marked_to_erase(&mut self, id: RowId, is_marked: bool) {
        let flags = &mut self.inst_mut(id).header.flags;
        *flags = if is_marked {
            *flags | Flags::TO_ERASE
        } else {
            *flags - Flags::TO_ERASE
        };
    }

    /// A row that is erased already stays as it is.
    #[inline(always)]
    pub(super) fn erase_row(&mut self, id: RowId, author: AuthorId) {
        if self.inst(id).is_erased() {
            return;
        }
        self.truncate_operands(id, 0);
        self.unlink_row(id);
        let header = &mut self.inst_mut(id).header;
        header.flags = (header.flags - Flags::TO_ERASE) | Flags::ERASED;
        self.erased += 1;
        self.changed(id, author);
    }

    /// Puts another value in one of `user`'s slots.
    #[inline]
    pub(super) fn write_slot(&mut self, user: RowId, slot: SlotId, value: Raw, author: AuthorId) {
        let old = replace(&mut self.arena.operands_mut()[slot.index()], value);
        if let Some(uses) = self.uses.get_mut() {
            uses.unlink(old, slot);
            uses.link(value, slot, user);
        }
        // The blocks that a phi names are no edges of its own.
        if value.tag() == Tag::Block && self.inst(user).header.opcode != Opcode::Phi {
            self.touch_cfg();
            self.note_edges(user, std::iter::once(slot), author);
        }
        self.changed(user, author);
    }

    /// Makes every use of an instruction or argument, apart from those by `spared`, a use of `new`.
    #[inline(always)]
    pub(super) fn redirect_uses(&mut self, old: Raw, new: Raw, spared: RowId, author: AuthorId) {
        let mut slot = self.uses().first(old);
        let uses = self.uses.get_mut().expect("they were just built");
        let mut is_changed = false;
        while let Some((user, next)) = uses.step(slot) {
            if user != spared {
                self.arena.operands_mut()[slot.index()] = new;
                uses.unlink(old, slot);
                uses.link(new, slot, user);
                self.history.of_instruction(user).changed = author;
                is_changed = true;
            }
            slot = next;
        }
        if is_changed {
            self.touch();
        }
    }

    /// Appends operands in amortised constant time.
    pub(super) fn push_operands(&mut self, id: RowId, extra: &[Raw], author: AuthorId) {
        let data = self.inst(id);
        let count = data.operand_count;
        let needed = count + extra.len() as u32;
        if !data.header.flags.contains(Flags::ROOMY) || needed > room_for(count) {
            self.move_operands(id, room_for(needed));
        }
        let data = self.inst_mut(id);
        data.operand_count = needed;
        let first_new = data.first_operand.after(count as usize);
        for (&value, slot) in extra.iter().zip(first_new.onwards()) {
            // The slot may still hold an operand that was dropped, and that is on no list any more.
            self.arena.operands_mut()[slot.index()] = FILLER;
            self.write_slot(id, slot, value, author);
        }
    }

    /// Moves a row's operands to the end of the table, where they get this many slots.
    fn move_operands(&mut self, id: RowId, room: u32) {
        let mut moved =
            smallvec::SmallVec::<[Raw; 16]>::from_slice(self.operands_of(self.inst(id)));
        let count = moved.len() as u32;
        moved.resize(room as usize, FILLER);
        self.truncate_operands(id, 0);
        let first = self.add_slots(id, &moved);
        let data = self.inst_mut(id);
        data.first_operand = first;
        data.operand_count = count;
        data.header.flags = data.header.flags | Flags::ROOMY;
    }

    /// Puts a block after `previous` or, where that is none, first.
    pub(super) fn link_block(&mut self, id: BlockId, previous: BlockId) {
        let next = match previous {
            BlockId::NONE => replace(&mut self.first_block, id),
            _ => replace(&mut self.block_mut(previous).next, id),
        };
        match next {
            BlockId::NONE => self.last_block = id,
            _ => self.block_mut(next).previous = id,
        }
        let data = self.block_mut(id);
        data.previous = previous;
        data.next = next;
        self.touch_cfg();
        self.touch();
    }

    pub(super) fn unlink_block(&mut self, id: BlockId) {
        let data = self.block_mut(id);
        let previous = replace(&mut data.previous, BlockId::NONE);
        let next = replace(&mut data.next, BlockId::NONE);
        match previous {
            BlockId::NONE => self.first_block = next,
            _ => self.block_mut(previous).next = next,
        }
        match next {
            BlockId::NONE => self.last_block = previous,
            _ => self.block_mut(next).previous = previous,
        }
        self.touch_cfg();
        self.touch();
    }

    /// The same function under a new stamp, without its erased instructions. Blocks keep their
    /// indices.
    pub(super) fn compacted(&self) -> Self {
        let mut body = self.rebuilt(|draft| self.copy_live_rows(draft));
        body.history
            .keep_instructions(self.rows().map(|(id, _)| id));
        body.erased = 0;
        body.revision = self.revision + 1;
        body.cfg_revision = self.cfg_revision + 1;
        body
    }

    /// Replaces the rows of a draft of this body by those that are in a block, numbered in order.
    fn copy_live_rows(&self, draft: &mut Draft) {
        let mut renumbered = vec![RowId::NONE; self.arena.instructions().len()];
        for ((old, _), new) in self.rows().zip(RowId(0).onwards()) {
            renumbered[old.index()] = new;
        }
        let new_row = |old: RowId| renumbered.get(old.index()).copied().unwrap_or(RowId::NONE);
        let new_operand = |&old: &Raw| match old.tag() {
            Tag::Inst => new_row(old.row()).raw(),
            _ => old,
        };

        draft.instructions.clear();
        draft.operands.clear();
        for (_, data) in self.rows() {
            let mut copy = InstData {
                previous: new_row(data.previous),
                next: new_row(data.next),
                first_operand: SlotId::new(draft.operands.len()),
                ..*data
            };
            copy.header.flags = data.header.flags - Flags::ROOMY;
            draft.instructions.push(copy);
            draft
                .operands
                .extend(self.operands_of(data).iter().map(new_operand));
        }
        for block in &mut draft.blocks {
            block.first = new_row(block.first);
            block.last = new_row(block.last);
        }
    }
}
