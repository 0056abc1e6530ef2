//! What an instruction is, apart from its operands, packed into sixteen bytes.

use crate::model::attribute::AttributeList;
use crate::model::types::TypeId;
use crate::{
    CallingConvention, Flags, Opcode, Ordering, Predicate, RecordKind, RmwOperation, TailKind, Type,
};

/// The `detail` of a debug record that was not read as a call.
pub(crate) const NO_CALL_SITE: u32 = u32::MAX;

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
#[doc(hidden)]
pub struct Header {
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
    /// The type of an `alloca` or `getelementptr`, the [`CallSite`] of a call, the index list of
    /// `extractvalue` and `insertvalue`, or the sync scope of an atomic. A record may have
    /// [`NO_CALL_SITE`].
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
            detail: NO_CALL_SITE,
            ..Self::new(Opcode::Call, Type::VOID)
        }
    }

    #[inline]
    pub fn is_record(&self) -> bool {
        self.flags.contains(Flags::RECORD)
    }

    /// What [`detail`](Self#structfield.detail) means for this instruction.
    pub(crate) fn detail(&self) -> Detail {
        match self.opcode {
            Opcode::Alloca | Opcode::GetElementPtr => Detail::SourceType(self.source_type()),
            Opcode::ExtractValue | Opcode::InsertValue => Detail::IndexList(self.index_list_id()),
            opcode if opcode.is_call() && self.detail != NO_CALL_SITE => {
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
    pub(crate) fn source_type(&self) -> TypeId {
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
#[doc(hidden)]
pub struct CallSite {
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
