//! The unchecked primitives under the editor. They alone write to a body, and keep its use lists, positions, counters
//! and history current.

use crate::model::function::{AuthorId, Body, InstData, NONE, NewEdge};
use crate::model::handle::{Raw, Tag};
use crate::{Flags, Opcode};

impl Body {
    #[inline(always)]
    pub(super) fn touch(&mut self) {
        self.revision += 1;
        if self.numbering.get().is_some() {
            self.numbering.take();
        }
    }

    pub(super) fn touch_cfg(&mut self) {
        self.cfg_revision += 1;
        self.dominators.take();
    }

    #[inline(always)]
    pub(super) fn changed(&mut self, id: u32, author: AuthorId) {
        self.touch();
        self.history.of_instruction(id).changed = author;
    }

    /// Notes that the row's targets are new edges, if it has any.
    fn note_edges(&mut self, id: u32, operands: std::ops::Range<u32>, author: AuthorId) {
        let data = *self.inst(id);
        if data.header.opcode.is_terminator() {
            let targets =
                self.arena.operands()[operands.start as usize..operands.end as usize].iter();
            let edges = targets
                .filter(|raw| raw.tag() == Tag::Block)
                .map(|raw| NewEdge {
                    from: data.block,
                    to: raw.payload(),
                    author,
                });
            self.history.edges.extend(edges);
        }
    }

    /// Adds a row that is in no block yet.
    pub(super) fn add_row(
        &mut self,
        mut data: InstData,
        operands: &[Raw],
        author: AuthorId,
    ) -> u32 {
        data.first_operand = self.arena.add_operands(operands);
        data.operand_count = operands.len() as u32;
        data.header.flags = data.header.flags - Flags::ROOMY;
        let id = self.arena.add_instructions(&[data]);
        assert!(id <= Raw::MAX_PAYLOAD, "a function body is too large");
        if let Some(uses) = self.uses.get_mut() {
            operands
                .iter()
                .zip(data.first_operand..)
                .for_each(|(&value, slot)| uses.link(value, slot, id));
        }
        self.history.of_instruction(id).made = author;
        id
    }

    /// Puts a row into `block`, before `next` or, where that is [`NONE`], at the end.
    pub(super) fn link_row(&mut self, id: u32, block: u32, next: u32, author: AuthorId) {
        let previous = match next {
            NONE => std::mem::replace(&mut self.block_mut(block).last, id),
            _ => std::mem::replace(&mut self.inst_mut(next).previous, id),
        };
        match previous {
            NONE => self.block_mut(block).first = id,
            _ => self.inst_mut(previous).next = id,
        }
        let data = self.inst_mut(id);
        data.block = block;
        data.previous = previous;
        data.next = next;
        let opcode = data.header.opcode;
        let operands = data.first_operand..data.first_operand + data.operand_count;
        if opcode.is_terminator() {
            self.touch_cfg();
        }
        self.note_edges(id, operands, author);
        self.place_between(id, previous, next);
        self.touch();
    }

    fn place_between(&mut self, id: u32, previous: u32, next: u32) {
        // Small steps leave room for a long run of insertions at one spot, forwards or, at a block's top, backwards.
        const STEP: u64 = 1 << 12;
        let Some(positions) = self.positions.get_mut() else {
            return;
        };
        let low = positions.get(previous as usize).copied();
        let high = positions.get(next as usize).copied();
        let position = match (low, high) {
            (Some(low), Some(high)) => (high - low > 1).then(|| low + STEP.min((high - low) / 2)),
            (Some(low), None) => low.checked_add(Self::POSITION_GAP),
            (None, Some(high)) => high.checked_sub(STEP),
            (None, None) => Some(Self::POSITION_GAP),
        };
        match position {
            Some(position) => {
                positions.resize(positions.len().max(id as usize + 1), 0);
                positions[id as usize] = position;
            }
            None => drop(self.positions.take()),
        }
    }

    #[inline(always)]
    pub(super) fn unlink_row(&mut self, id: u32) {
        let data = self.inst_mut(id);
        let block = data.block;
        let opcode = data.header.opcode;
        let previous = std::mem::replace(&mut data.previous, NONE);
        let next = std::mem::replace(&mut data.next, NONE);
        match previous {
            NONE => self.block_mut(block).first = next,
            _ => self.inst_mut(previous).next = next,
        }
        match next {
            NONE => self.block_mut(block).last = previous,
            _ => self.inst_mut(next).previous = previous,
        }
        if opcode.is_terminator() {
            self.touch_cfg();
        }
    }

    /// Drops the operands from position `count` on.
    #[inline(always)]
    pub(super) fn truncate_operands(&mut self, id: u32, count: u32) {
        let data = self.inst_mut(id);
        let first = data.first_operand;
        let old = std::mem::replace(&mut data.operand_count, count);
        if let Some(uses) = self.uses.get_mut() {
            (first + count..first + old)
                .for_each(|slot| uses.unlink(self.arena.operands()[slot as usize], slot));
        }
    }

    #[inline]
    pub(super) fn is_marked_to_erase(&self, id: u32) -> bool {
        self.inst(id).header.flags.contains(Flags::TO_ERASE)
    }

    #[inline]
    pub(super) fn set_marked_to_erase(&mut self, id: u32, is_marked_to_erase: bool) {
        let flags = &mut self.inst_mut(id).header.flags;
        *flags = if is_marked_to_erase {
            *flags | Flags::TO_ERASE
        } else {
            *flags - Flags::TO_ERASE
        };
    }

    /// A row that is erased already stays as it is.
    #[inline(always)]
    pub(super) fn erase_row(&mut self, id: u32, author: AuthorId) {
        if self.inst(id).header.flags.contains(Flags::ERASED) {
            return;
        }
        self.truncate_operands(id, 0);
        self.unlink_row(id);
        let header = &mut self.inst_mut(id).header;
        header.flags = (header.flags - Flags::TO_ERASE) | Flags::ERASED;
        self.erased += 1;
        self.changed(id, author);
    }

    #[inline]
    pub(super) fn write_slot(&mut self, user: u32, slot: u32, value: Raw, author: AuthorId) {
        let old = std::mem::replace(&mut self.arena.operands_mut()[slot as usize], value);
        if let Some(uses) = self.uses.get_mut() {
            uses.unlink(old, slot);
            uses.link(value, slot, user);
        }
        if value.tag() == Tag::Block && self.inst(user).header.opcode != Opcode::Phi {
            self.touch_cfg();
            self.note_edges(user, slot..slot + 1, author);
        }
        self.changed(user, author);
    }

    /// Makes every use of an instruction or argument, apart from those by `spared`, a use of `new`.
    #[inline(always)]
    pub(super) fn redirect_uses(&mut self, old: Raw, new: Raw, spared: u32, author: AuthorId) {
        let mut slot = self.uses().first(old);
        let uses = self.uses.get_mut().expect("they were just built");
        let mut is_changed = false;
        while let Some((user, next)) = uses.step(slot) {
            if user != spared {
                self.arena.operands_mut()[slot as usize] = new;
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

    /// Appends operands in amortised constant time: a list that has to move gets room up to a power of two.
    pub(super) fn push_operands(&mut self, id: u32, extra: &[Raw], author: AuthorId) {
        const FILLER: Raw = Raw::new(Tag::SmallInt, 0);
        let data = *self.inst(id);
        let count = data.operand_count;
        let needed = data.operand_count + extra.len() as u32;
        let room = |count: u32| count.next_power_of_two().max(4);
        if !data.header.flags.contains(Flags::ROOMY) || needed > room(count) {
            let mut moved = smallvec::SmallVec::<[Raw; 16]>::from_slice(self.operands_of(&data));
            self.truncate_operands(id, 0);
            moved.resize(room(needed) as usize, FILLER);
            let first = self.arena.add_operands(&moved);
            if let Some(uses) = self.uses.get_mut() {
                moved
                    .iter()
                    .zip(first..)
                    .for_each(|(&value, slot)| uses.link(value, slot, id));
            }
            let data = self.inst_mut(id);
            (data.first_operand, data.header.flags) = (first, data.header.flags | Flags::ROOMY);
        }
        let data = self.inst_mut(id);
        data.operand_count = needed;
        for (&value, slot) in extra.iter().zip(data.first_operand + count..) {
            self.arena.operands_mut()[slot as usize] = FILLER;
            self.write_slot(id, slot, value, author);
        }
    }

    /// Puts a block after `previous` or, where that is [`NONE`], first.
    pub(super) fn link_block(&mut self, id: u32, previous: u32) {
        let next = match previous {
            NONE => std::mem::replace(&mut self.first_block, id),
            _ => std::mem::replace(&mut self.block_mut(previous).next, id),
        };
        match next {
            NONE => self.last_block = id,
            _ => self.block_mut(next).previous = id,
        }
        let data = self.block_mut(id);
        data.previous = previous;
        data.next = next;
        self.touch_cfg();
        self.touch();
    }

    pub(super) fn unlink_block(&mut self, id: u32) {
        let data = self.block_mut(id);
        let previous = std::mem::replace(&mut data.previous, NONE);
        let next = std::mem::replace(&mut data.next, NONE);
        match previous {
            NONE => self.first_block = next,
            _ => self.block_mut(previous).next = next,
        }
        match next {
            NONE => self.last_block = previous,
            _ => self.block_mut(next).previous = previous,
        }
        self.touch_cfg();
        self.touch();
    }

    /// The same function under a new stamp, without its erased instructions. Blocks keep their indices.
    pub(super) fn compacted(&self) -> Self {
        let mut renumbered = vec![NONE; self.arena.instructions().len()];
        self.rows()
            .zip(0..)
            .for_each(|((old, _), new)| renumbered[old as usize] = new);
        let row = |old: u32| renumbered.get(old as usize).copied().unwrap_or(NONE);
        let mut body = self.rebuilt(|draft| {
            draft.instructions.clear();
            draft.operands.clear();
            for (_, data) in self.rows() {
                let mut copy = InstData {
                    previous: row(data.previous),
                    next: row(data.next),
                    ..*data
                };
                copy.first_operand = draft.operands.len() as u32;
                copy.header.flags = data.header.flags - Flags::ROOMY;
                draft.instructions.push(copy);
                let operand = |&raw: &Raw| {
                    if raw.tag() == Tag::Inst {
                        Raw::new(Tag::Inst, row(raw.payload()))
                    } else {
                        raw
                    }
                };
                draft
                    .operands
                    .extend(self.operands_of(data).iter().map(operand));
            }
            draft
                .blocks
                .iter_mut()
                .for_each(|block| (block.first, block.last) = (row(block.first), row(block.last)));
        });
        body.history
            .keep_instructions(self.rows().map(|(id, _)| id));
        body.erased = 0;
        body.revision = self.revision + 1;
        body.cfg_revision = self.cfg_revision + 1;
        body
    }
}
