//! How a function body is stored.
//!
//! Instructions and blocks are rows of tables, put in order by links. A row is never reused, so a handle to an erased
//! instruction is recognised. Debug records are rows of the instruction table too, linked in before the instruction
//! that they precede: they then stay in place when it is moved or erased, with no code to carry them.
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

use super::arena::{Arena, Draft};
use super::history::History;
use super::names::{Name, Numbering};
use super::uses::Uses;
use crate::analysis::DominatorTree;
use crate::model::attribute::AttributeList;
use crate::model::handle::{Raw, Stamp, Tag};
use crate::model::metadata::MetadataId;
use crate::model::types::TypeId;
use crate::{
    CallingConvention, Flags, Opcode, Ordering, Predicate, RecordKind, RmwOperation, TailKind, Type,
};
use std::sync::OnceLock;

/// The end of a list, or an absent index or offset.
pub(crate) const NONE: u32 = u32::MAX;

impl Flags {
    /// The flags of the language. The bits above them are a row's own bookkeeping.
    pub(crate) const PUBLIC: Self = Self((1 << 27) - 1);
    /// The record's locations are written as a `!DIArgList`.
    pub(crate) const ARG_LIST: Self = Self(1 << 27);
    /// The operands have room up to the next power of two.
    pub(crate) const ROOMY: Self = Self(1 << 28);
    /// The row is a debug record, and no instruction.
    pub(crate) const RECORD: Self = Self(1 << 29);
    /// Rows are never reused, so that a handle to an erased one can be recognised.
    pub(crate) const ERASED: Self = Self(1 << 30);
    /// Set only within a call of the editor, on the rows that it is about to erase.
    pub(crate) const TO_ERASE: Self = Self(1 << 31);
}

/// What an instruction or constant expression is, apart from its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Header {
    /// `Call` for a debug record.
    pub opcode: Opcode,
    /// The [`Predicate`], [`RmwOperation`] or [`RecordKind`].
    pub variant: u8,
    /// The alignment's logarithm plus one; zero where none is stated.
    pub align: u8,
    /// Two [`Ordering`]s plus one, four bits each; or a call's [`TailKind`] plus one.
    pub modes: u8,
    pub flags: Flags,
    /// The type of the result.
    pub ty: TypeId,
    /// The type of an `alloca` or `getelementptr`, the [`CallSite`] of a call, the index list of `extractvalue` and
    /// `insertvalue`, or the sync scope of an atomic. [`NONE`] for a record that was not read as a call.
    pub detail: u32,
}

/// The one thing besides its operands that an instruction may refer to.
#[derive(Clone, Copy)]
pub(crate) enum Detail {
    None,
    SourceType(TypeId),
    CallSite(u32),
    IndexList(u32),
    SyncScope(u32),
}

impl Header {
    #[inline]
    pub fn new(opcode: Opcode, ty: Type) -> Self {
        Self {
            opcode,
            variant: 0,
            align: 0,
            modes: 0,
            flags: Flags::NONE,
            ty: ty.id,
            detail: 0,
        }
    }

    pub fn record(kind: RecordKind) -> Self {
        Self {
            variant: kind as u8,
            flags: Flags::RECORD,
            detail: NONE,
            ..Self::new(Opcode::Call, Type::VOID)
        }
    }

    #[inline]
    pub fn is_record(&self) -> bool {
        self.flags.contains(Flags::RECORD)
    }

    /// What [`detail`](Self#structfield.detail) means for this instruction.
    pub fn detail(&self) -> Detail {
        match self.opcode {
            Opcode::Alloca | Opcode::GetElementPtr => Detail::SourceType(self.source_type()),
            Opcode::ExtractValue | Opcode::InsertValue => Detail::IndexList(self.index_list_id()),
            opcode if opcode.is_call() && self.detail != NONE => {
                Detail::CallSite(self.call_site_id())
            }
            opcode if !opcode.is_call() && self.ordering().is_some() => {
                Detail::SyncScope(self.sync_scope_id())
            }
            _ => Detail::None,
        }
    }

    /// The type that an `alloca` holds, or that a `getelementptr` indexes.
    #[inline]
    pub fn source_type(&self) -> TypeId {
        TypeId(self.detail)
    }

    /// A call's entry in the module's table of [`CallSite`]s.
    #[inline]
    pub fn call_site_id(&self) -> u32 {
        self.detail
    }

    /// The entry of an `extractvalue` or `insertvalue` in the module's table of index lists.
    #[inline]
    pub fn index_list_id(&self) -> u32 {
        self.detail
    }

    /// The entry of an atomic instruction's sync scope in the module's table of strings.
    #[inline]
    pub fn sync_scope_id(&self) -> u32 {
        self.detail
    }

    #[inline]
    pub fn predicate(&self) -> Predicate {
        Predicate::ALL[usize::from(self.variant)]
    }

    pub fn rmw_operation(&self) -> RmwOperation {
        RmwOperation::ALL[usize::from(self.variant)]
    }

    pub fn record_kind(&self) -> RecordKind {
        RecordKind::ALL[usize::from(self.variant)]
    }

    #[inline]
    pub fn align(&self) -> Option<u64> {
        self.align.checked_sub(1).map(|log| 1 << log)
    }

    #[inline]
    pub fn set_align(&mut self, align: Option<u64>) {
        self.align = align.map_or(0, |bytes| bytes.trailing_zeros() as u8 + 1);
    }

    #[inline]
    pub fn ordering(&self) -> Option<Ordering> {
        (self.modes & 15)
            .checked_sub(1)
            .map(|at| Ordering::ALL[usize::from(at)])
    }

    pub fn failure_ordering(&self) -> Option<Ordering> {
        (self.modes >> 4)
            .checked_sub(1)
            .map(|at| Ordering::ALL[usize::from(at)])
    }

    pub fn set_orderings(&mut self, ordering: Ordering, failure: Option<Ordering>) {
        self.modes = (ordering as u8 + 1) | failure.map_or(0, |failure| failure as u8 + 1) << 4;
    }

    #[inline]
    pub fn tail(&self) -> Option<TailKind> {
        self.modes
            .checked_sub(1)
            .map(|at| TailKind::ALL[usize::from(at)])
    }

    pub fn set_tail(&mut self, tail: Option<TailKind>) {
        self.modes = tail.map_or(0, |tail| tail as u8 + 1);
    }

    /// How many operands of a record come before its locations.
    pub fn record_prefix(&self) -> usize {
        match self.record_kind() {
            RecordKind::Label => 1,
            RecordKind::Assign => 5,
            _ => 2,
        }
    }
}

/// What a call is, apart from its operands. Programs have few different ones, so they are interned.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CallSite {
    pub function_type: Type,
    pub convention: CallingConvention,
    pub argument_count: u32,
    pub attributes: AttributeList,
    /// The tag and operand count of each operand bundle.
    pub bundles: Box<[(Box<[u8]>, u32)]>,
}

impl CallSite {
    /// The position of the first target among the operands.
    #[inline]
    pub fn first_target(&self) -> usize {
        1 + self.argument_count as usize
            + self
                .bundles
                .iter()
                .map(|bundle| bundle.1 as usize)
                .sum::<usize>()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct InstData {
    pub header: Header,
    pub block: u32,
    pub previous: u32,
    pub next: u32,
    pub name: Name,
    pub first_operand: u32,
    pub operand_count: u32,
    pub attachments: Attachments,
    /// Where it starts in the source, or [`NONE`].
    pub offset: u32,
}

const _: () = assert!(size_of::<InstData>() == 48);

/// Just a `!dbg` location, or else the index of a run in the attachment table: the location, a count, and that many
/// pairs of a name and a node. Runs are never changed, so copies of an instruction share them.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Attachments(u32);

impl Attachments {
    const RUN: u32 = 1 << 31;

    /// `append` adds words to the attachment table and returns the index of the first.
    #[inline]
    pub fn new(
        location: MetadataId,
        others: &[[u32; 2]],
        mut append: impl FnMut(&[u32]) -> u32,
    ) -> Self {
        if others.is_empty() {
            return Self(location.0);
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
    pub first: u32,
    pub last: u32,
    pub previous: u32,
    pub next: u32,
    pub name: Name,
    /// Where its label, or else its first instruction, starts in the source; or [`NONE`].
    pub offset: u32,
    /// Whether the source has a label for it. The parser opens a block after a terminator even if not.
    pub labelled: bool,
    pub erased: bool,
}

impl BlockData {
    pub fn new(name: Name) -> Self {
        Self {
            first: NONE,
            last: NONE,
            previous: NONE,
            next: NONE,
            name,
            offset: NONE,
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
    pub first_block: u32,
    pub last_block: u32,
    /// Counts all changes. While it is zero, the body is as the source shows it.
    pub revision: u64,
    pub cfg_revision: u64,
    pub erased: u32,
    pub history: History,
    /// Each `blockaddress` constant of this function, and its block.
    pub addresses: crate::Map<Raw, u32>,
    pub use_list_orders: Vec<UseListOrder>,
    /// Built on first need and then kept current by the editor.
    pub uses: OnceLock<Box<Uses>>,
    /// A number for each instruction that rises along its block. Built on first need, with gaps for the editor to fill.
    pub positions: OnceLock<Vec<u64>>,
    /// Built on first need and dropped by a change to the CFG. The verifier and passes share it.
    pub dominators: OnceLock<DominatorTree>,
    /// Built on first need and dropped by any change.
    pub numbering: OnceLock<Box<Numbering>>,
}

impl Body {
    /// The draft's blocks must be linked in the order of their table.
    pub fn new(draft: &Draft) -> Self {
        let last_block = (draft.blocks.len() as u32).wrapping_sub(1);
        Self {
            stamp: Stamp::fresh(),
            arena: Arena::new(draft),
            first_block: if last_block == NONE { NONE } else { 0 },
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
    pub fn inst(&self, id: u32) -> &InstData {
        &self.arena.instructions()[id as usize]
    }

    #[inline]
    pub fn inst_mut(&mut self, id: u32) -> &mut InstData {
        &mut self.arena.instructions_mut()[id as usize]
    }

    #[inline]
    pub fn block(&self, id: u32) -> &BlockData {
        &self.arena.blocks()[id as usize]
    }

    #[inline]
    pub fn block_mut(&mut self, id: u32) -> &mut BlockData {
        &mut self.arena.blocks_mut()[id as usize]
    }

    #[inline(always)]
    pub fn operands_of(&self, data: &InstData) -> &[Raw] {
        &self.arena.operands()[data.first_operand as usize..][..data.operand_count as usize]
    }

    #[inline(always)]
    pub fn attachments_of(&self, data: &InstData) -> (MetadataId, &[[u32; 2]]) {
        data.attachments.read(self.arena.attachments())
    }

    /// The blocks, in order.
    #[inline]
    pub fn block_rows(&self) -> impl Iterator<Item = (u32, &BlockData)> + Clone {
        let row = |id: u32| Some((id, self.arena.blocks().get(id as usize)?));
        std::iter::successors(row(self.first_block), move |(_, data)| row(data.next))
    }

    /// The instructions and records from this one to the end of its block.
    #[inline(always)]
    pub fn rows_from(&self, first: u32) -> impl Iterator<Item = (u32, &InstData)> + Clone {
        let row = |id: u32| Some((id, self.arena.instructions().get(id as usize)?));
        std::iter::successors(row(first), move |(_, data)| row(data.next))
    }

    /// The instructions and records from this one back to the start of its block.
    #[inline]
    pub fn rows_back_from(&self, last: u32) -> impl Iterator<Item = (u32, &InstData)> + Clone {
        let row = |id: u32| Some((id, self.arena.instructions().get(id as usize)?));
        std::iter::successors(row(last), move |(_, data)| row(data.previous))
    }

    /// All instructions and records, in order.
    #[inline]
    pub fn rows(&self) -> impl Iterator<Item = (u32, &InstData)> + Clone {
        self.block_rows()
            .flat_map(|(_, block)| self.rows_from(block.first))
    }

    /// The type of an instruction, argument or block.
    #[inline(always)]
    pub fn local_type(&self, raw: Raw) -> TypeId {
        match raw.tag() {
            Tag::Inst => self.inst(raw.payload()).header.ty,
            Tag::Argument => self.arena.arguments()[raw.payload() as usize].ty,
            _ => Type::LABEL.id,
        }
    }

    pub const POSITION_GAP: u64 = 1 << 32;

    pub fn positions(&self) -> &[u64] {
        self.positions.get_or_init(|| {
            let mut positions = vec![0; self.arena.instructions().len()];
            self.rows()
                .zip(1..)
                .for_each(|((id, _), count)| positions[id as usize] = count * Self::POSITION_GAP);
            positions
        })
    }
}
