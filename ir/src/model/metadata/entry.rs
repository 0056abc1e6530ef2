//! How a field of a node is stored.

use super::{DebugKeyword, FieldValue, MetadataId};
use crate::model::handle::Raw;
use crate::{Constant, Module, Type, Value};
use num_bigint::BigInt;

/// One field in eight bytes: its rank in the node's schema, a class, and 56 bits of payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Entry(u64);

impl Entry {
    /// A kind of node has at most so many fields.
    pub const RANK_COUNT: usize = 1 << Self::CLASS_SHIFT;

    const CLASS_SHIFT: u32 = 5;
    const PAYLOAD_SHIFT: u32 = 8;
    const PAYLOAD_BITS: u32 = u64::BITS - Self::PAYLOAD_SHIFT;

    const METADATA: u64 = 0;
    const BOOL: u64 = 1;
    const INT: u64 = 2;
    /// An integer constant, for a number that does not fit.
    const CONSTANT: u64 = 3;
    const KEYWORD: u64 = 4;

    #[inline]
    fn new(class: u64, payload: u64) -> Self {
        Self(payload << Self::PAYLOAD_SHIFT | class << Self::CLASS_SHIFT)
    }

    #[inline]
    pub fn metadata(id: MetadataId) -> Self {
        Self::new(Self::METADATA, id.0.into())
    }

    #[inline]
    pub fn ranked(self, rank: usize) -> Self {
        Self(self.0 | rank as u64)
    }

    #[inline]
    pub fn rank(self) -> usize {
        self.0 as usize % Self::RANK_COUNT
    }

    #[inline]
    fn class(self) -> u64 {
        (self.0 % (1 << Self::PAYLOAD_SHIFT)) >> Self::CLASS_SHIFT
    }

    /// The low half of the payload: a small number, or the id of metadata.
    #[inline]
    pub(super) fn small_payload(self) -> u32 {
        (self.0 >> Self::PAYLOAD_SHIFT) as u32
    }

    #[inline]
    pub fn is_metadata(self) -> bool {
        self.class() == Self::METADATA
    }

    /// The metadata that it refers to; `NULL` for anything else.
    #[inline]
    pub fn reference(self) -> MetadataId {
        MetadataId(if self.is_metadata() {
            self.small_payload()
        } else {
            0
        })
    }
}

impl Module {
    #[inline]
    pub(crate) fn pack(&self, value: FieldValue) -> Entry {
        match value {
            FieldValue::Null => Entry::metadata(MetadataId::NULL),
            FieldValue::Metadata(metadata) => Entry::metadata(metadata.stored()),
            FieldValue::Bool(value) => Entry::new(Entry::BOOL, value.into()),
            FieldValue::Keyword(keyword) => Entry::new(Entry::KEYWORD, keyword.0.into()),
            FieldValue::Int(value) if value.unsigned_abs() >> (Entry::PAYLOAD_BITS - 1) == 0 => {
                Entry::new(Entry::INT, value as u64)
            }
            FieldValue::Int(value) => Entry::new(
                Entry::CONSTANT,
                self.big_int(Type::I128, value.into()).raw.0.into(),
            ),
            FieldValue::WideInt(constant) => Entry::new(Entry::CONSTANT, constant.raw.0.into()),
        }
    }

    #[inline]
    pub(crate) fn unpack(&self, entry: Entry) -> FieldValue {
        let payload = entry.0 as i64 >> Entry::PAYLOAD_SHIFT;
        match entry.class() {
            Entry::METADATA => self.metadata(entry.reference()).into(),
            Entry::BOOL => FieldValue::Bool(payload != 0),
            Entry::INT => FieldValue::Int(payload.into()),
            Entry::KEYWORD => FieldValue::Keyword(DebugKeyword(payload as u16)),
            _ => self.unpack_constant(self.value(Raw(payload as u32))),
        }
    }

    fn unpack_constant(&self, constant: Value) -> FieldValue {
        match self.constant(constant) {
            Some(Constant::Int(value)) => FieldValue::Int(value.into()),
            Some(Constant::WideInt(bytes)) => BigInt::from_signed_bytes_le(bytes)
                .try_into()
                .map_or(FieldValue::WideInt(constant), FieldValue::Int),
            _ => unreachable!("only integers are packed as constants"),
        }
    }

    /// A number of any size as the value of a field.
    pub(crate) fn big_field(&self, number: BigInt) -> FieldValue {
        match i128::try_from(&number) {
            Ok(number) => FieldValue::Int(number),
            Err(_) => {
                FieldValue::WideInt(self.big_int(Type::int(number.bits() as u32 + 1), number))
            }
        }
    }
}
