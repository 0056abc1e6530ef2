//! How a function body is stored.
//!
//! Instructions and blocks are rows of tables, put in order by links. A row is never reused, so a
//! handle to an erased instruction is recognised. Debug records are rows of the instruction table
//! too, linked in before the instruction that they precede: they then stay in place when it is
//! moved or erased, with no code to carry them.
//!
//! Operands, by opcode:
//!
//! | Opcode | Operands |
//! | --- | --- |
//! | `br` | target, or condition, then, else |
//! | `switch` | value, default, then case and target pairs |
//! | `phi` | value and block pairs |
//! | `call`, `invoke`, `callbr` | callee, arguments, bundle operands, targets |
//! | `catchswitch` | parent, the unwind target if `Flags::UNWIND`, handlers |
//! | `store` | value, pointer |
//! | a debug record | variable, expression, (for `dbg_assign`: id, address expression, address), locations |
//! | `dbg_label` | label |
//! | all others | as written |

use std::sync::OnceLock;

use super::arena::{Arena, Draft};
use super::header::Header;
use super::history::History;
use super::index::{BlockId, RowId, SlotId};
use super::names::{Name, Numbering};
use super::uses::Uses;
use crate::analysis::DominatorTree;
use crate::model::handle::{Raw, Stamp, Tag};
use crate::model::metadata::MetadataId;
use crate::model::types::TypeId;
use crate::{Flags, Type};

/// The offset in the source of what was not read from there.
pub(crate) const NO_OFFSET: u32 = u32::MAX;

/// A row of the instruction table.
#[derive(Clone, Copy)]
pub(crate) struct InstData {
    pub header: Header,
    pub block: BlockId,
    pub previous: RowId,
    pub next: RowId,
    pub name: Name,
    pub first_operand: SlotId,
    pub operand_count: u32,
    pub attachments: Attachments,
    /// Where it starts in the source, or [`NO_OFFSET`].
    pub offset: u32,
}

const _: () = assert!(size_of::<InstData>() == 48);

impl InstData {
    /// A row that has no place and no operands yet.
    #[inline]
    pub fn new(header: Header, attachments: Attachments) -> Self {
        Self {
            header,
            block: BlockId::NONE,
            previous: RowId::NONE,
            next: RowId::NONE,
            name: Name::NONE,
            first_operand: SlotId::NONE,
            operand_count: 0,
            attachments,
            offset: NO_OFFSET,
        }
    }

    #[inline(always)]
    pub fn is_erased(&self) -> bool {
        self.header.flags.contains(Flags::ERASED)
    }

    /// The slots of its operands.
    #[inline(always)]
    pub fn slots(&self) -> impl Iterator<Item = SlotId> + Clone + use<> {
        self.first_operand
            .onwards()
            .take(self.operand_count as usize)
    }

    /// The position among its operands of one of its slots.
    #[inline(always)]
    pub fn position_of(&self, slot: SlotId) -> usize {
        slot.index() - self.first_operand.index()
    }
}

/// Just a `!dbg` location, or else the index of a run in the attachment table: the location, a
/// count, and that many pairs of a name and a node. Runs are never changed, so copies of an
/// instruction share them.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Attachments(u32);

impl Attachments {
    const RUN: u32 = 1 << 31;

    #[inline]
    pub fn of_location(location: MetadataId) -> Self {
        Self(location.0)
    }

    /// `append` adds words to the attachment table and returns the index of the first.
    #[inline]
    pub fn new(
        location: MetadataId,
        others: &[[u32; 2]],
        mut append: impl FnMut(&[u32]) -> u32,
    ) -> Self {
        if others.is_empty() {
            return Self::of_location(location);
        }
        let start = append(&[location.0, others.len() as u32]);
        append(others.as_flattened());
        Self(Self::RUN | start)
    }

    /// The location, and pairs of a string's number and a node.
    #[inline]
    pub fn read(self, table: &[u32]) -> (MetadataId, &[[u32; 2]]) {
        if self.0 & Self::RUN == 0 {
            return (MetadataId(self.0), &[]);
        }
        let run = &table[(self.0 & !Self::RUN) as usize..];
        (
            MetadataId(run[0]),
            &run[2..].as_chunks().0[..run[1] as usize],
        )
    }
}

#[derive(Clone, Copy)]
pub(crate) struct BlockData {
    pub first: RowId,
    pub last: RowId,
    pub previous: BlockId,
    pub next: BlockId,
    pub name: Name,
    /// Where its label, or else its first instruction, starts in the source; or [`NO_OFFSET`].
    pub offset: u32,
    /// Whether the source has a label for it. The parser opens a block after a terminator even if
    /// not.
    pub labelled: bool,
    pub erased: bool,
}

impl BlockData {
    pub fn new(name: Name) -> Self {
        Self {
            first: RowId::NONE,
            last: RowId::NONE,
            previous: BlockId::NONE,
            next: BlockId::NONE,
            name,
            offset: NO_OFFSET,
            labelled: true,
            erased: false,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct ArgumentData {
    pub ty: TypeId,
    pub name: Name,
}

/// `uselistorder value, { indexes }`
#[derive(Clone)]
pub(crate) struct UseListOrder {
    /// For `uselistorder_bb`, the address of the block.
    pub value: Raw,
    pub of_block: bool,
    pub indexes: Box<[u32]>,
}

pub(crate) struct Body {
    pub stamp: Stamp,
    pub arena: Arena,
    pub first_block: BlockId,
    pub last_block: BlockId,
    /// Counts all changes. While it is zero, the body is as the source shows it.
    pub revision: u64,
    /// Counts the changes to blocks and edges.
    pub cfg_revision: u64,
    /// How many rows have been erased.
    pub erased: u32,
    pub history: History,
    /// Each `blockaddress` constant of this function, and its block.
    pub addresses: crate::Map<Raw, BlockId>,
    pub use_list_orders: Vec<UseListOrder>,
    /// Built on first need and then kept current by the editor.
    pub uses: OnceLock<Box<Uses>>,
    /// A number for each instruction that rises along its block. Built on first need, with gaps for
    /// the editor to fill.
    pub positions: OnceLock<Vec<u64>>,
    /// Built on first need and dropped by a change to the CFG. The verifier and passes share it.
    pub dominators: OnceLock<DominatorTree>,
    /// Built on first need and dropped by any change.
    pub numbering: OnceLock<Box<Numbering>>,
}

impl Body {
    /// Frees the side tables, which are built again when next needed.
    pub fn release_indexes(&mut self) {
        (self.uses, self.positions, self.dominators, self.numbering) = <_>::default();
    }

    /// Brings the tables into the processor's cache, before a walk through a body that has left it.
    /// A walk follows links, and so waits for one line after another. Here many come at once.
    pub fn prefetch(&self) {
        fn touch<T: Copy>(table: &[T], word_of: impl Fn(&T) -> u32) -> u32 {
            const CACHE_LINE: usize = 64;
            let items = table.iter().step_by(CACHE_LINE / size_of::<T>());
            items.fold(0, |all, item| all ^ word_of(item))
        }
        std::hint::black_box(
            touch(self.arena.blocks(), |block| block.offset)
                ^ touch(self.arena.instructions(), |row| row.offset)
                ^ touch(self.arena.operands(), |operand| operand.0),
        );
    }

    /// The draft's blocks must be linked in the order of their table.
    pub fn new(draft: &Draft) -> Self {
        let (first_block, last_block) = match draft.blocks.len() {
            0 => (BlockId::NONE, BlockId::NONE),
            count => (BlockId(0), BlockId::new(count - 1)),
        };
        Self {
            stamp: Stamp::fresh(),
            arena: Arena::new(draft),
            first_block,
            last_block,
            revision: 0,
            cfg_revision: 0,
            erased: 0,
            history: History::default(),
            addresses: <_>::default(),
            use_list_orders: Vec::new(),
            uses: OnceLock::new(),
            positions: OnceLock::new(),
            dominators: OnceLock::new(),
            numbering: OnceLock::new(),
        }
    }

    pub fn with_parameters(parameters: &[Type]) -> Self {
        let arguments = parameters
            .iter()
            .map(|ty| ArgumentData {
                ty: ty.id,
                name: Name::NONE,
            })
            .collect();
        Self {
            revision: 1,
            ..Self::new(&Draft {
                arguments,
                ..Draft::default()
            })
        }
    }

    /// The same rows, changed by `change`, under a new stamp.
    pub fn rebuilt(&self, change: impl FnOnce(&mut Draft)) -> Self {
        let mut draft = self.arena.to_draft();
        change(&mut draft);
        Self {
            history: self.history.clone(),
            addresses: self.addresses.clone(),
            use_list_orders: self.use_list_orders.clone(),
            first_block: self.first_block,
            last_block: self.last_block,
            revision: self.revision,
            cfg_revision: self.cfg_revision,
            erased: self.erased,
            ..Self::new(&draft)
        }
    }

    pub fn duplicate(&self) -> Self {
        self.rebuilt(|_| ())
    }

    #[inline]
    pub fn inst(&self, id: RowId) -> &InstData {
        &self.arena.instructions()[id.index()]
    }

    #[inline]
    pub fn inst_mut(&mut self, id: RowId) -> &mut InstData {
        &mut self.arena.instructions_mut()[id.index()]
    }

    #[inline]
    pub fn block(&self, id: BlockId) -> &BlockData {
        &self.arena.blocks()[id.index()]
    }

    #[inline]
    pub fn block_mut(&mut self, id: BlockId) -> &mut BlockData {
        &mut self.arena.blocks_mut()[id.index()]
    }

    #[inline(always)]
    pub fn operands_of(&self, data: &InstData) -> &[Raw] {
        &self.arena.operands()[data.first_operand.index()..][..data.operand_count as usize]
    }

    #[inline(always)]
    pub fn attachments_of(&self, data: &InstData) -> (MetadataId, &[[u32; 2]]) {
        data.attachments.read(self.arena.attachments())
    }

    /// The blocks, in order.
    #[inline]
    pub fn block_rows(&self) -> impl Iterator<Item = (BlockId, &BlockData)> + Clone {
        let row = |id: BlockId| Some((id, self.arena.blocks().get(id.index())?));
        std::iter::successors(row(self.first_block), move |(_, data)| row(data.next))
    }

    /// The instructions and records of a block, from either end.
    #[inline(always)]
    pub fn rows_of(&self, block: &BlockData) -> Rows<'_> {
        Rows {
            table: self.arena.instructions(),
            front: block.first,
            back: block.last,
        }
    }

    /// The instructions and records from this one to the end of its block.
    #[inline(always)]
    pub fn rows_from(&self, first: RowId) -> impl Iterator<Item = (RowId, &InstData)> + Clone {
        let row = |id: RowId| Some((id, self.arena.instructions().get(id.index())?));
        std::iter::successors(row(first), move |(_, data)| row(data.next))
    }

    /// The instructions and records from this one back to the start of its block.
    #[inline]
    pub fn rows_back_from(&self, last: RowId) -> impl Iterator<Item = (RowId, &InstData)> + Clone {
        let row = |id: RowId| Some((id, self.arena.instructions().get(id.index())?));
        std::iter::successors(row(last), move |(_, data)| row(data.previous))
    }

    /// All instructions and records, in order.
    #[inline]
    pub fn rows(&self) -> impl Iterator<Item = (RowId, &InstData)> + Clone {
        self.block_rows()
            .flat_map(|(_, block)| self.rows_from(block.first))
    }

    /// The type of an instruction, argument or block.
    #[inline(always)]
    pub fn local_type(&self, raw: Raw) -> TypeId {
        match raw.tag() {
            Tag::Inst => self.inst(raw.row()).header.ty,
            Tag::Argument => self.arena.arguments()[raw.payload() as usize].ty,
            _ => Type::LABEL.id,
        }
    }

    /// The sizes of tables for its instructions, arguments and blocks, in the order of [`Tag`].
    pub fn local_counts(&self) -> [usize; 3] {
        [
            self.arena.instructions().len(),
            self.arena.arguments().len(),
            self.arena.blocks().len(),
        ]
    }

    /// How far apart the positions of neighbours are at first.
    pub const POSITION_GAP: u64 = 1 << 32;

    pub fn positions(&self) -> &[u64] {
        self.positions.get_or_init(|| {
            let mut positions = vec![0; self.arena.instructions().len()];
            for ((id, _), count) in self.rows().zip(1..) {
                positions[id.index()] = count * Self::POSITION_GAP;
            }
            positions
        })
    }
}

/// The rows from `front` to `back`. There are none left once `front` is `NONE`.
#[derive(Clone)]
pub(crate) struct Rows<'b> {
    table: &'b [InstData],
    front: RowId,
    back: RowId,
}

impl<'b> Iterator for Rows<'b> {
    type Item = (RowId, &'b InstData);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let id = self.front;
        let data = self.table.get(id.index())?;
        self.front = if id == self.back {
            RowId::NONE
        } else {
            data.next
        };
        Some((id, data))
    }
}

impl DoubleEndedIterator for Rows<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        if self.front == RowId::NONE {
            return None;
        }
        let id = self.back;
        let data = self.table.get(id.index())?;
        self.back = data.previous;
        if id == self.front {
            self.front = RowId::NONE;
        }
        Some((id, data))
    }
}
