//! The container under bitcode: blocks and records, packed into bits. Nothing here knows IR. LLVM's
//! `BitCodeFormat` page defines it.
//!
//! Each entry of a block starts with a tag of a width that the block chooses. The first four tags
//! are fixed. Each later one stands for an *abbreviation*, which gives the encoding of every number
//! of a record. A block states its length, so it can be skipped, and read later by any thread.

mod bits;
mod reader;
mod writer;

pub(super) use bits::BitWriter;
pub(super) use reader::{BitCursor, Block, BlockItem, Operands, Record, Stream};
pub(super) use writer::{Abbreviation, BlockFormat, RecordWriter};

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const UNABBREVIATED_RECORD: u64 = 3;
const FIRST_ABBREVIATION: u64 = 4;

/// The width of a tag outside any block.
const TOP_LEVEL_TAG_WIDTH: u32 = 2;
/// Blocks and blobs start and end on a multiple of this many bits.
const WORD_BITS: usize = 32;

/// The widths of the chunks of the numbers that the container itself is made of.
mod chunk {
    pub const BLOCK_ID: u32 = 8;
    pub const TAG_WIDTH: u32 = 4;
    /// A count, or any number of a record that is not abbreviated.
    pub const OPERAND: u32 = 6;
    pub const FIELD_COUNT: u32 = 5;
    pub const LITERAL: u32 = 8;
    pub const FIELD_WIDTH: u32 = 5;
}

/// How the definition of an abbreviation says what a field is.
mod field_kind {
    pub const WIDTH: u32 = 3;
    pub const FIXED: u64 = 1;
    pub const VARIABLE: u64 = 2;
    pub const ARRAY: u64 = 3;
    pub const CHAR6: u64 = 4;
    pub const BLOB: u64 = 5;
}

/// How one number of an abbreviated record is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Encoding {
    /// Not at all: it is always this.
    Literal(u64),
    /// In this many bits.
    Fixed(u32),
    /// In chunks of this many bits, whose highest says whether another follows. LLVM calls this
    /// VBR.
    Variable(u32),
    /// As a position in [`CHAR6`].
    Char6,
}

/// What follows the single numbers of an abbreviated record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tail {
    None,
    /// A count, and that many numbers.
    Array(Encoding),
    /// A count, and that many bytes from the next word on.
    Blob,
}

const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

#[cfg(test)]
mod tests {
    use super::Encoding::*;
    use super::*;

    const FORMAT: BlockFormat = BlockFormat {
        id: 9,
        abbreviations: &[
            Abbreviation::new(1, &[Fixed(3), Literal(7), Variable(4)]),
            Abbreviation::with_array(2, &[], Char6),
        ],
    };

    #[test]
    fn records_come_back_whether_or_not_an_abbreviation_fits() {
        let records: [(u64, &[u64]); 7] = [
            (1, &[7, 7, u64::MAX]),
            (1, &[8, 7, 0]),
            (1, &[1, 6, 0]),
            (1, &[1, 7]),
            (2, &[97, 95, 57]),
            (2, &[97, 32]),
            (99, &[]),
        ];
        let mut writer = RecordWriter::top_level(Vec::new());
        writer.block(&FORMAT, |block| {
            block.define_abbreviations();
            for (code, operands) in records {
                block.record(code, operands);
            }
        });
        let bytes = writer.into_bytes();

        let stream = Stream::new(&bytes);
        let block = stream.top_level_block(0).unwrap();
        let mut expected = records.iter();
        let check = |record: Record<'_>| {
            assert_eq!(
                Some(&(record.code, record.operands.rest())),
                expected.next()
            );
            Ok(())
        };
        stream.for_each_record(block, check).unwrap();
        assert_eq!(expected.next(), None);
    }
}
