//! Adding, splitting and erasing blocks.

use super::FunctionEditor;
use crate::diagnostic::{Code, Result};
use crate::model::constant::{ConstantData, WrittenName};
use crate::model::function::{BlockData, BlockId, Name, RowId};
use crate::model::handle::Tag;
use crate::{Block, Inst, Map, Opcode, Set, Type, Use, Value};

/// Where phis name the block whose edge was split last. It may have many more edges to the same
/// target.
pub(super) struct SplitEntries {
    from: Block,
    revision: u64,
    positions: Map<Inst, Vec<usize>>,
}

impl FunctionEditor<'_> {
    #[track_caller]
    fn new_block(&mut self, previous: BlockId, name: &[u8]) -> Block {
        let author = self.author();
        let body = self.body_mut();
        let id = BlockId(body.arena.add_blocks(&[BlockData::new(Name::NONE)]));
        body.link_block(id, previous);
        body.history.of_block(id).made = author;
        self.rename(id.raw(), name);
        self.block_handle(id)
    }

    /// Adds an empty block at the end. A function's first block is its entry.
    #[track_caller]
    pub fn add_block(&mut self, name: impl AsRef<[u8]>) -> Block {
        self.new_block(self.body().last_block, name.as_ref())
    }

    /// Adds an empty block after another.
    #[track_caller]
    pub fn add_block_after(&mut self, previous: Block, name: impl AsRef<[u8]>) -> Result<Block> {
        self.live(previous)?;
        Ok(self.new_block(previous.id, name.as_ref()))
    }

    /// Moves a block to after another or, with `None`, to the top, where it becomes the entry.
    #[track_caller]
    pub fn move_block(&mut self, block: Block, after: Option<Block>) -> Result<()> {
        self.live(block)?;
        if let Some(after) = after {
            self.live(after)?;
        }
        if after != Some(block) {
            let author = self.author();
            let body = self.body_mut();
            body.unlink_block(block.id);
            body.link_block(block.id, after.map_or(BlockId::NONE, |after| after.id));
            body.history.of_block(block.id).changed = author;
        }
        Ok(())
    }

    /// Erases blocks and their instructions. Nothing outside them may branch to them or use their
    /// values, except that phis lose their entries for these blocks.
    #[track_caller]
    pub fn erase_blocks(&mut self, blocks: &[Block]) -> Result<()> {
        let mut doomed = Set::default();
        for &block in blocks {
            doomed.insert(self.live(block)?.block());
        }
        let body = self.body();
        if let Some(&taken) = body.addresses.values().find(|id| doomed.contains(*id)) {
            let message = format!(
                "cannot erase {}, whose address is taken",
                self.display(self.block_handle(taken))
            );
            return Err(self
                .refusal(Code::StillInUse, message)
                .help("leave it in place, with `unreachable` as its code"));
        }
        let rows = doomed
            .iter()
            .flat_map(|&id| body.rows_from(body.block(id).first));
        let rows = Vec::from_iter(rows.map(|(id, _)| id));

        for (phi, sources) in self.lost_entries(&doomed, &rows)? {
            self.remove_incoming(phi, &sources)?;
        }
        self.erase_rows(rows.into_iter());
        let author = self.author();
        let body = self.body_mut();
        for id in doomed {
            body.unlink_block(id);
            body.block_mut(id).erased = true;
            body.history.of_block(id).changed = author;
        }
        Ok(())
    }

    /// The entries that phis elsewhere have for these blocks. Any other use of the blocks or their
    /// rows is an error.
    #[track_caller]
    fn lost_entries(&self, doomed: &Set<BlockId>, rows: &[RowId]) -> Result<Map<Inst, Vec<Block>>> {
        let is_outside = |found: &Use| !doomed.contains(&self.data(found.user()).block);
        // An entry of a phi is two operands, of which the block is the second.
        let entry_block =
            |found: Use| self.raw_operands(found.user().id)[found.position() | 1].block();
        let values = doomed
            .iter()
            .map(|id| id.raw())
            .chain(rows.iter().map(|id| id.raw()));
        let mut entries = Map::<Inst, Vec<Block>>::default();
        for value in values {
            for found in self.view().uses(self.value(value)).filter(is_outside) {
                let user = found.user();
                if self.opcode(user) != Opcode::Phi || !doomed.contains(&entry_block(found)) {
                    self.check_unused(value, "erase", |other| other != user.id)?;
                }
                entries
                    .entry(user)
                    .or_default()
                    .extend(self.value(value).as_block());
            }
        }
        Ok(entries)
    }

    /// Moves `at` and all that follows it to a new block, and branches there. The phis of its
    /// successors are kept right.
    #[track_caller]
    pub fn split_block(&mut self, at: Inst, name: impl AsRef<[u8]>) -> Result<Block> {
        let first = self.first_row_below_split(at)?;
        let old = self.block_of(at);
        let moved = Vec::from_iter(self.body().rows_from(first).map(|(id, _)| id));
        let entries: Vec<Use> = self
            .view()
            .uses(old)
            .filter(|found| self.opcode(found.user()) == Opcode::Phi)
            .collect();
        let new = self.new_block(old.id, name.as_ref());
        let author = self.author();
        self.body_mut()
            .move_rows(&moved, new.id, RowId::NONE, author);
        for entry in entries {
            self.set_operand(entry.user(), entry.position(), new)?;
        }
        let location = self.location_of(at);
        self.at_end(old).located(location).br(new)?;
        Ok(new)
    }

    /// Moves all that stands above `at` to a new block, which takes over the edges into the old one
    /// and branches to it. This is quicker than [`split_block`](Self::split_block) where the upper
    /// part is the shorter.
    #[track_caller]
    #[doc(hidden)]
    pub fn split_block_above(&mut self, at: Inst, name: impl AsRef<[u8]>) -> Result<Block> {
        let first_staying = self.first_row_below_split(at)?;
        let old = self.block_of(at);
        let rows = self
            .body()
            .rows_from(self.block_data(old).first)
            .map(|(id, _)| id);
        let moved = Vec::from_iter(rows.take_while(|&id| id != first_staying));
        let is_edge = |found: &Use| self.opcode(found.user()) != Opcode::Phi;
        let edges = Vec::from_iter(self.view().uses(old).filter(is_edge));

        let new = self.new_block(self.block_data(old).previous, name.as_ref());
        let author = self.author();
        let body = self.body_mut();
        body.move_rows(&moved, new.id, RowId::NONE, author);
        for addressed in body.addresses.values_mut().filter(|id| **id == old.id) {
            *addressed = new.id;
        }
        for edge in edges {
            self.set_operand(edge.user(), edge.position(), new)?;
        }
        let location = self.location_of(at);
        self.at_end(new).located(location).br(old)?;
        Ok(new)
    }

    /// Checks that a block can be split just above `at`, and gives `at` or its first debug record.
    #[track_caller]
    fn first_row_below_split(&self, at: Inst) -> Result<RowId> {
        self.live(at)?;
        let opcode = self.opcode(at);
        let code = match opcode {
            Opcode::Phi => Code::PhiPosition,
            _ if opcode.is_pad() => Code::PadPosition,
            _ => {
                return Ok(self
                    .records_before(at)
                    .next()
                    .map_or(at.id, |record| record.id));
            }
        };
        let message = format!(
            "cannot split {} at a `{opcode}`",
            self.display(self.block_of(at))
        );
        Err(self
            .refusal(code, message)
            .help("split below the phis and any exception pad"))
    }

    /// A block that only this edge of an `invoke` or `callbr` leads to, and at whose start the
    /// result can be used. The edge is split, with this name, if its target is not such a block.
    #[track_caller]
    #[doc(hidden)]
    pub fn block_for_result(
        &mut self,
        call: Inst,
        edge: usize,
        name: impl AsRef<[u8]>,
    ) -> Result<Block> {
        let position = self.target_position(call, edge)?;
        let target = self.block_handle(self.raw_operands(call.id)[position].block());
        let is_shared = self.predecessors(target).nth(1).is_some();
        let uses_result = |phi| self.operands(phi).any(|value| value == call);
        if is_shared || self.view().phis(target).any(uses_result) {
            return self.split_edge(call, edge, name);
        }
        Ok(target)
    }

    /// The position among a terminator's operands of its target number `edge`.
    #[track_caller]
    fn target_position(&self, terminator: Inst, edge: usize) -> Result<usize> {
        self.live(terminator)?;
        let data = self.data(terminator);
        let operands = self.raw_operands(terminator.id);
        // A switch has a case before each target. Other terminators have their targets last, after
        // a first operand.
        let position = match data.header.opcode {
            Opcode::Switch => edge.saturating_mul(2).saturating_add(1),
            Opcode::Br if operands.len() == 1 => edge,
            _ => edge.saturating_add(self.first_target(data).max(1)),
        };
        if operands
            .get(position)
            .is_some_and(|raw| raw.tag() == Tag::Block)
        {
            return Ok(position);
        }
        let message = format!(
            "`{}` has no target number {edge}",
            self.display_inst(terminator)
        );
        Err(self
            .refusal(Code::InvalidEdit, message)
            .help("`targets` lists them, counting from 0"))
    }

    /// Sends the edge that is number `edge` among a terminator's
    /// [`targets`](crate::Function::targets) to another block. The phis of both blocks are left for
    /// the caller to mend.
    #[track_caller]
    pub fn set_target(&mut self, terminator: Inst, edge: usize, target: Block) -> Result<()> {
        self.set_operand(terminator, self.target_position(terminator, edge)?, target)
    }

    /// Whether [`split_edge`](Self::split_edge) can split this edge: one to an exception pad or
    /// from an `indirectbr` has no room for a block.
    #[track_caller]
    pub fn can_split_edge(&self, terminator: Inst, edge: usize) -> bool {
        let target = self
            .target_position(terminator, edge)
            .ok()
            .and_then(|at| self.operand(terminator, at).as_block());
        target.is_some_and(|target| {
            let is_pad = self
                .first_non_phi(target)
                .is_some_and(|first| self.opcode(first).is_pad());
            self.opcode(terminator) != Opcode::IndirectBr && !is_pad
        })
    }

    /// Puts a new block on the edge that is number `edge` among a terminator's targets, and keeps
    /// the phis right.
    #[track_caller]
    pub fn split_edge(
        &mut self,
        terminator: Inst,
        edge: usize,
        name: impl AsRef<[u8]>,
    ) -> Result<Block> {
        let position = self.target_position(terminator, edge)?;
        let from = self.block_of(terminator);
        let to = self.block_handle(self.raw_operands(terminator.id)[position].block());
        if !self.can_split_edge(terminator, edge) {
            let message = format!(
                "cannot split the edge from {} to {}",
                self.display(from),
                self.display(to)
            );
            return Err(self
                .refusal(Code::InvalidEdit, message)
                .help("skip the edges that `can_split_edge` refuses"));
        }
        let still_holds =
            |known: &SplitEntries| known.from == from && known.revision == self.function.revision();
        let known = self.split_entries.take().filter(|known| still_holds(known));
        let mut entries = known.map(|known| known.positions).unwrap_or_default();
        let first_phi = self.view().phis(to).next();
        if first_phi.is_some_and(|first| !entries.contains_key(&first)) {
            self.find_entries(from, to, &mut entries);
        }
        let new = self.new_block(from.id, name.as_ref());
        let location = self.location_of(terminator);
        let branch = self.at_end(new).located(location).br(to)?;
        // A loop's pragmas are found on the branch that goes back to its header, which may be this
        // one now.
        self.set_attachment(
            branch,
            "llvm.loop",
            self.attachment(terminator, "llvm.loop"),
        )?;
        self.set_operand(terminator, position, new)?;
        for phi in self.phis(to) {
            if let Some(position) = entries.get_mut(&phi).and_then(Vec::pop) {
                self.set_operand(phi, position, new)?;
            }
        }
        self.split_entries = Some(Box::new(SplitEntries {
            from,
            revision: self.revision(),
            positions: entries,
        }));
        Ok(new)
    }

    /// Adds the positions at which the phis of `to` name `from`, last first.
    ///
    /// They are looked for from whichever side has less to read, so that neither a switch with many
    /// cases nor a block with many predecessors makes splitting all its edges quadratic.
    fn find_entries(&self, from: Block, to: Block, entries: &mut Map<Inst, Vec<usize>>) {
        let f = self.view();
        let known = entries.len();
        entries.extend(f.phis(to).map(|phi| (phi, Vec::new())));
        let entry_count = f.phis(to).map(|phi| f.incoming(phi).len()).sum();
        let has_fewer_uses = f.uses(from).nth(entry_count).is_none();
        if has_fewer_uses {
            for found in f.uses(from).filter(|found| f.block_of(found.user()) == to) {
                entries
                    .entry(found.user())
                    .and_modify(|positions| positions.push(found.position()));
            }
        } else {
            for (&phi, positions) in &mut entries[known..] {
                let names_from = |&position: &usize| f.operand(phi, position) == from;
                positions.extend((0..f.operands(phi).len()).filter(names_from));
            }
        }
        for positions in entries[known..].values_mut() {
            positions.sort_unstable_by_key(|&position| std::cmp::Reverse(position));
        }
    }

    /// The constant `blockaddress(@function, %block)`.
    #[track_caller]
    pub fn block_address(&mut self, block: Block) -> Result<Value> {
        self.check_target(self.live(block)?)?;
        let mut addresses = self.body().addresses.iter();
        if let Some((&known, _)) = addresses.find(|&(_, &id)| id == block.id) {
            return Ok(self.value(known));
        }
        // No source can write a name that starts with a zero byte, so this constant is equal to no
        // other.
        let key = WrittenName::Text([&[0][..], &block.id.0.to_le_bytes()].concat().into());
        let ty = Type::pointer(self.info().address_space);
        let address =
            self.intern_constant(ty, ConstantData::BlockAddress(self.global, Box::new(key)));
        self.body_mut().addresses.insert(address.raw, block.id);
        Ok(address)
    }
}
