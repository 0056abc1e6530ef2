//! Writing blocks and records.

use super::{
    CHAR6, DEFINE_ABBREVIATION, END_BLOCK, ENTER_BLOCK, Encoding, FIRST_ABBREVIATION,
    TOP_LEVEL_TAG_WIDTH, Tail, UNABBREVIATED_RECORD, WORD_BITS, chunk, field_kind,
};
use crate::bitcode::codes;

/// For each byte, its position in [`CHAR6`].
const CHAR6_POSITIONS: [Option<u8>; 256] = {
    let mut positions = [None; 256];
    let mut at = 0;
    while at < CHAR6.len() {
        positions[CHAR6[at] as usize] = Some(at as u8);
        at += 1;
    }
    positions
};

const WORD_BYTES: usize = WORD_BITS / 8;

/// Appends bits to bytes.
///
/// Where a byte ends and how many chunks a number takes are as good as random, so the processor would often mispredict a
/// branch on either. That is why the two common operations compute more than they need, and do not branch.
#[derive(Default)]
pub(crate) struct BitWriter {
    bytes: Vec<u8>,
    /// The bits of the byte that is not yet full.
    pending: u64,
    pending_count: u32,
}

impl BitWriter {
    /// `value` must fit in `width` bits, of which there are at most 56.
    #[inline(always)]
    fn fixed(&mut self, value: u64, width: u32) {
        let bits = self.pending | value << self.pending_count;
        let count = self.pending_count + width;
        let full_bytes = count / 8;
        let length = self.bytes.len() + full_bytes as usize;
        self.bytes.extend_from_slice(&bits.to_le_bytes());
        self.bytes.truncate(length);
        self.pending = bits >> (full_bytes * 8);
        self.pending_count = count % 8;
    }

    /// A number in chunks of `width` bits, of which there are at most 28. The top bit of a chunk says that more follow.
    #[inline(always)]
    pub fn variable(&mut self, mut value: u64, width: u32) {
        let goes_on = 1 << (width - 1);
        while value >= goes_on * goes_on {
            self.fixed(value & (goes_on - 1) | goes_on, width);
            value >>= width - 1;
        }
        let low = value & (goes_on - 1);
        let high = value >> (width - 1);
        let has_two_chunks = u32::from(high != 0);
        let marker = u64::from(has_two_chunks) << (width - 1);
        self.fixed(low | marker | high << width, width << has_two_chunks);
    }

    #[inline(always)]
    fn encoded(&mut self, value: u64, encoding: Encoding) {
        match encoding {
            Encoding::Literal(_) => {}
            Encoding::Fixed(width) => self.fixed(value, width),
            Encoding::Variable(width) => self.variable(value, width),
            Encoding::Char6 => self.fixed(CHAR6_POSITIONS[value as usize].unwrap_or(0).into(), 6),
        }
    }

    #[inline(always)]
    fn array<T: Copy + Into<u64>>(&mut self, values: &[T], element: Encoding) {
        self.variable(values.len() as u64, chunk::OPERAND);
        for &value in values {
            self.encoded(value.into(), element);
        }
    }

    fn align(&mut self) {
        if self.pending_count > 0 {
            self.fixed(0, 8 - self.pending_count);
        }
        let length = self.bytes.len().next_multiple_of(WORD_BYTES);
        self.bytes.resize(length, 0);
    }

    /// The bytes, filled up to a whole word.
    pub fn into_bytes(mut self) -> Vec<u8> {
        self.align();
        self.bytes
    }
}

impl Encoding {
    #[inline]
    fn holds(self, value: u64) -> bool {
        match self {
            Self::Literal(literal) => value == literal,
            Self::Fixed(width) => value >> width == 0,
            Self::Variable(_) => true,
            Self::Char6 => CHAR6_POSITIONS
                .get(value as usize)
                .is_some_and(Option::is_some),
        }
    }
}

/// A short form for some of the records with one code.
pub(crate) struct Abbreviation {
    code: u64,
    fields: &'static [Encoding],
    tail: Tail,
}

impl Abbreviation {
    pub const fn new(code: u64, fields: &'static [Encoding]) -> Self {
        Self {
            code,
            fields,
            tail: Tail::None,
        }
    }

    pub const fn with_array(code: u64, fields: &'static [Encoding], element: Encoding) -> Self {
        Self {
            code,
            fields,
            tail: Tail::Array(element),
        }
    }

    pub const fn with_blob(code: u64, fields: &'static [Encoding]) -> Self {
        Self {
            code,
            fields,
            tail: Tail::Blob,
        }
    }

    /// The encoding of the array, if the fields hold `first` and the array holds `text`.
    #[inline]
    fn element_for_text(&self, code: u64, first: &[u64], text: &[u8]) -> Option<Encoding> {
        let Tail::Array(element) = self.tail else {
            return None;
        };
        let fits = self.code == code
            && self.fields.len() == first.len()
            && self.holds(first)
            && text.iter().all(|&byte| element.holds(byte.into()));
        fits.then_some(element)
    }

    #[inline]
    fn holds(&self, operands: &[u64]) -> bool {
        let Some((singles, rest)) = operands.split_at_checked(self.fields.len()) else {
            return false;
        };
        let holds_rest = match self.tail {
            Tail::None | Tail::Blob => rest.is_empty(),
            Tail::Array(Encoding::Variable(_)) => true,
            Tail::Array(element) => rest.iter().all(|&value| element.holds(value)),
        };
        holds_rest
            && self
                .fields
                .iter()
                .zip(singles)
                .all(|(field, &value)| field.holds(value))
    }
}

/// A kind of block, with the abbreviations for its records. A record gets the first that holds it.
pub(crate) struct BlockFormat {
    pub id: u64,
    pub abbreviations: &'static [Abbreviation],
}

impl BlockFormat {
    pub const fn plain(id: u64) -> Self {
        Self {
            id,
            abbreviations: &[],
        }
    }

    fn tag_width(&self) -> u32 {
        let last_tag = FIRST_ABBREVIATION + self.abbreviations.len() as u64 - 1;
        last_tag.ilog2() + 1
    }
}

/// Writes the entries of one block, and of the blocks inside it.
pub(crate) struct RecordWriter {
    bits: BitWriter,
    tag_width: u32,
    abbreviations: &'static [Abbreviation],
}

impl RecordWriter {
    /// Goes on after `start`, which must be whole words, outside any block.
    pub fn top_level(start: Vec<u8>) -> Self {
        Self {
            bits: BitWriter {
                bytes: start,
                ..BitWriter::default()
            },
            tag_width: TOP_LEVEL_TAG_WIDTH,
            abbreviations: &[],
        }
    }

    /// Writes entries for a block apart from it, so that threads can share the work. See
    /// [`append`](Self::append) and [`append_block`](Self::append_block).
    pub fn detached(format: &BlockFormat) -> Self {
        Self {
            bits: BitWriter::default(),
            tag_width: format.tag_width(),
            abbreviations: format.abbreviations,
        }
    }

    pub fn with_capacity(mut self, bytes: usize) -> Self {
        self.bits.bytes.reserve(bytes);
        self
    }

    /// Makes room for these blocks and for so many bytes more, since growing in steps would copy the file again and again.
    pub fn reserve_for(&mut self, blocks: &[Self], other_bytes: usize) {
        /// The header of a block takes two words, and its end up to two.
        const FRAME: usize = 4 * WORD_BYTES;
        /// For the ends of the enclosing blocks, and the starts of those that follow.
        const SLACK: usize = 16 * WORD_BYTES;
        let size = |block: &Self| block.bits.bytes.len() + FRAME;
        let total = blocks.iter().map(size).sum::<usize>() + other_bytes + SLACK;
        self.bits.bytes.reserve_exact(total);
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.bits.into_bytes()
    }

    #[inline]
    fn tag(&mut self, tag: u64) {
        self.bits.fixed(tag, self.tag_width);
    }

    /// Writes a block whose entries `fill` gives.
    pub fn block<R>(&mut self, format: &BlockFormat, fill: impl FnOnce(&mut Self) -> R) -> R {
        self.tag(ENTER_BLOCK);
        self.bits.variable(format.id, chunk::BLOCK_ID);
        self.bits
            .variable(format.tag_width().into(), chunk::TAG_WIDTH);
        self.bits.align();
        let length_at = self.bits.bytes.len();
        self.bits.fixed(0, WORD_BITS as u32);
        let start = self.bits.bytes.len();

        let outer_width = std::mem::replace(&mut self.tag_width, format.tag_width());
        let outer_abbreviations = std::mem::replace(&mut self.abbreviations, format.abbreviations);
        let result = fill(self);
        self.tag(END_BLOCK);
        self.bits.align();
        self.tag_width = outer_width;
        self.abbreviations = outer_abbreviations;

        let words = (self.bits.bytes.len() - start) * 8 / WORD_BITS;
        self.bits.bytes[length_at..start].copy_from_slice(&(words as u32).to_le_bytes());
        result
    }

    /// Writes a block whose entries were written apart.
    pub fn append_block(&mut self, format: &BlockFormat, entries: &Self) {
        self.block(format, |block| block.append(entries));
    }

    /// Adds entries that were written apart. Blocks and blobs among them are aligned to words, so they
    /// may only stand in the first entries of a block.
    pub fn append(&mut self, entries: &Self) {
        let other = &entries.bits;
        if self.bits.pending_count == 0 {
            self.bits.bytes.extend_from_slice(&other.bytes);
        } else {
            let (words, rest) = other.bytes.as_chunks();
            for &word in words {
                self.bits
                    .fixed(u32::from_le_bytes(word).into(), WORD_BITS as u32);
            }
            for &byte in rest {
                self.bits.fixed(byte.into(), 8);
            }
        }
        self.bits.fixed(other.pending, other.pending_count);
    }

    pub fn record(&mut self, code: u64, operands: &[u64]) {
        let fits =
            |abbreviation: &Abbreviation| abbreviation.code == code && abbreviation.holds(operands);
        // Out of `self`, the writer can stay in registers while bytes are stored.
        let mut bits = std::mem::take(&mut self.bits);
        if let Some(index) = self.abbreviations.iter().position(fits) {
            let abbreviation = &self.abbreviations[index];
            let (singles, rest) = operands.split_at(abbreviation.fields.len());
            bits.fixed(FIRST_ABBREVIATION + index as u64, self.tag_width);
            for (&field, &value) in abbreviation.fields.iter().zip(singles) {
                bits.encoded(value, field);
            }
            if let Tail::Array(element) = abbreviation.tail {
                bits.array(rest, element);
            }
        } else {
            bits.fixed(UNABBREVIATED_RECORD, self.tag_width);
            bits.variable(code, chunk::OPERAND);
            bits.array(operands, Encoding::Variable(chunk::OPERAND));
        }
        self.bits = bits;
    }

    /// A record of some numbers and then the bytes of a string.
    pub fn text_record(&mut self, code: u64, first: &[u64], text: &[u8]) {
        let element_for_text = |(index, abbreviation): (usize, &Abbreviation)| {
            let element = abbreviation.element_for_text(code, first, text)?;
            Some((index, element))
        };
        let mut abbreviations = self.abbreviations.iter().enumerate();
        let Some((index, element)) = abbreviations.find_map(element_for_text) else {
            let bytes = text.iter().map(|&byte| u64::from(byte));
            return self.record(code, &Vec::from_iter(first.iter().copied().chain(bytes)));
        };
        self.tag(FIRST_ABBREVIATION + index as u64);
        let mut bits = std::mem::take(&mut self.bits);
        for (&field, &value) in self.abbreviations[index].fields.iter().zip(first) {
            bits.encoded(value, field);
        }
        bits.array(text, element);
        self.bits = bits;
    }

    /// The block's format must have an abbreviation with a blob for this code.
    pub fn blob_record(&mut self, code: u64, operands: &[u64], blob: &[u8]) {
        self.record(code, operands);
        self.bits.variable(blob.len() as u64, chunk::OPERAND);
        self.bits.align();
        self.bits.bytes.extend_from_slice(blob);
        self.bits.align();
    }

    /// Defines the abbreviations of these formats, for all their blocks that follow.
    pub fn block_info(&mut self, formats: &[&BlockFormat]) {
        self.block(&BlockFormat::plain(codes::block::BLOCK_INFO), |info| {
            for format in formats {
                info.record(codes::record::SET_BLOCK, &[format.id]);
                for abbreviation in format.abbreviations {
                    info.define(abbreviation);
                }
            }
        });
    }

    /// Defines the abbreviations of this block, which [`block_info`](Self::block_info) has not.
    pub fn define_abbreviations(&mut self) {
        for abbreviation in self.abbreviations {
            self.define(abbreviation);
        }
    }

    fn define(&mut self, abbreviation: &Abbreviation) {
        let tail_fields = match abbreviation.tail {
            Tail::None => 0,
            Tail::Blob => 1,
            Tail::Array(_) => 2,
        };
        self.tag(DEFINE_ABBREVIATION);
        self.bits.variable(
            1 + abbreviation.fields.len() as u64 + tail_fields,
            chunk::FIELD_COUNT,
        );
        self.define_field(Encoding::Literal(abbreviation.code));
        for &field in abbreviation.fields {
            self.define_field(field);
        }
        match abbreviation.tail {
            Tail::None => {}
            Tail::Blob => self.field_kind(field_kind::BLOB),
            Tail::Array(element) => {
                self.field_kind(field_kind::ARRAY);
                self.define_field(element);
            }
        }
    }

    fn define_field(&mut self, encoding: Encoding) {
        match encoding {
            Encoding::Literal(value) => {
                self.bits.fixed(1, 1);
                self.bits.variable(value, chunk::LITERAL);
            }
            Encoding::Fixed(width) => {
                self.field_kind(field_kind::FIXED);
                self.bits.variable(width.into(), chunk::FIELD_WIDTH);
            }
            Encoding::Variable(width) => {
                self.field_kind(field_kind::VARIABLE);
                self.bits.variable(width.into(), chunk::FIELD_WIDTH);
            }
            Encoding::Char6 => self.field_kind(field_kind::CHAR6),
        }
    }

    /// A zero for "not a literal", and the kind.
    fn field_kind(&mut self, kind: u64) {
        self.bits.fixed(0, 1);
        self.bits.fixed(kind, field_kind::WIDTH);
    }
}
