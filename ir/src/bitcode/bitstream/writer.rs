//! Writing blocks and records.

use super::bits::{BitWriter, WORD_BYTES};
use super::{
    DEFINE_ABBREVIATION, END_BLOCK, ENTER_BLOCK, Encoding, FIRST_ABBREVIATION, TOP_LEVEL_TAG_WIDTH,
    Tail, UNABBREVIATED_RECORD, WORD_BITS, chunk, field_kind,
};
use crate::bitcode::codes;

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

    #[inline(always)]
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
            bits: BitWriter::after(start),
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

    /// Makes room for these blocks and for so many bytes more, since growing in steps would copy
    /// the file again and again.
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

    /// Adds entries that were written apart. Blocks and blobs among them are aligned to words, so
    /// they may only stand in the first entries of a block.
    pub fn append(&mut self, entries: &Self) {
        self.bits.append(&entries.bits);
    }

    pub fn record(&mut self, code: u64, operands: &[u64]) {
        let fits =
            |abbreviation: &Abbreviation| abbreviation.code == code && abbreviation.holds(operands);
        let Some(index) = self.abbreviations.iter().position(fits) else {
            return self.bits.write(|cursor| {
                cursor.fixed(UNABBREVIATED_RECORD, self.tag_width);
                cursor.variable(code, chunk::OPERAND);
                cursor.array(operands, Encoding::Variable(chunk::OPERAND));
            });
        };
        let abbreviation = &self.abbreviations[index];
        let (singles, rest) = operands.split_at(abbreviation.fields.len());
        self.bits.write(|cursor| {
            cursor.fixed(FIRST_ABBREVIATION + index as u64, self.tag_width);
            for (&field, &value) in abbreviation.fields.iter().zip(singles) {
                cursor.encoded(value, field);
            }
            if let Tail::Array(element) = abbreviation.tail {
                cursor.array(rest, element);
            }
        });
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
        self.bits.write(|cursor| {
            cursor.fixed(FIRST_ABBREVIATION + index as u64, self.tag_width);
            for (&field, &value) in self.abbreviations[index].fields.iter().zip(first) {
                cursor.encoded(value, field);
            }
            cursor.array(text, element);
        });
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
