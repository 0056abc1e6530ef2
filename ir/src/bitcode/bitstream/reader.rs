//! Reading blocks and records.
//!
//! The input is not trusted. No count is believed that the bits left in its block could not hold,
//! so time and memory stay in proportion to the file.

use super::{
    CHAR6, DEFINE_ABBREVIATION, END_BLOCK, ENTER_BLOCK, Encoding, FIRST_ABBREVIATION,
    TOP_LEVEL_TAG_WIDTH, Tail, UNABBREVIATED_RECORD, WORD_BITS, chunk, field_kind,
};
use crate::bitcode::codes;
use crate::bitcode::problem::{At, Result, damaged, require};
use crate::support::hash::HashMap;
use smallvec::SmallVec;

/// As in LLVM, no single read is wider.
const MAX_WIDTH: u64 = 32;

/// Eight bytes hold at least so many bits from any position in the first.
const PEEKED_BITS: u32 = 57;

/// A position in a run of bytes, whose bits count from the lowest of the first.
#[derive(Clone, Copy)]
pub(crate) struct BitCursor<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> BitCursor<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    /// Whether more has been read than there is. Such bits read as zeros, which ends any number, so
    /// one check after a whole record is enough.
    #[inline]
    pub fn is_past_end(&self) -> bool {
        self.position > self.bytes.len() * 8
    }

    #[inline]
    fn bits_left(&self) -> u64 {
        (self.bytes.len() * 8).saturating_sub(self.position) as u64
    }

    /// At least the next [`PEEKED_BITS`].
    #[inline(always)]
    fn peek(&self) -> u64 {
        #[cold]
        fn padded(rest: &[u8]) -> [u8; 8] {
            std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0))
        }
        let start = self.position / 8;
        let word = match self
            .bytes
            .get(start..start + 8)
            .and_then(<[u8]>::first_chunk)
        {
            Some(&word) => word,
            None => padded(self.bytes.get(start..).unwrap_or_default()),
        };
        u64::from_le_bytes(word) >> (self.position % 8)
    }

    #[inline(always)]
    fn fixed(&mut self, width: u32) -> u64 {
        let value = self.peek() & ((1 << width) - 1);
        self.position += width as usize;
        value
    }

    /// A number in chunks of `width` bits. Chunks past the 64th bit of the number are not read.
    #[inline(always)]
    pub fn variable(&mut self, width: u32) -> u64 {
        let goes_on = 1 << (width - 1);
        // Whether a number has one chunk or two is as good as random, so those cases are told apart
        // without a branch.
        let bits = self.peek();
        let has_second = (bits >> (width - 1)) & 1;
        let second = (bits >> width) & has_second.wrapping_neg();
        if second & goes_on == 0 && 2 * width <= PEEKED_BITS {
            self.position += (width << has_second) as usize;
            return bits & (goes_on - 1) | (second & (goes_on - 1)) << (width - 1);
        }

        let mut chunk = goes_on;
        let mut value = 0;
        let mut shift = 0;
        while chunk & goes_on != 0 && shift < u64::BITS {
            chunk = self.fixed(width);
            value |= (chunk & (goes_on - 1)) << shift;
            shift += width - 1;
        }
        value
    }

    #[inline(always)]
    fn encoded(&mut self, encoding: Encoding) -> u64 {
        match encoding {
            Encoding::Literal(value) => value,
            Encoding::Fixed(width) => self.fixed(width),
            // Shifts by a constant are cheaper, and most fields have this width.
            Encoding::Variable(chunk::OPERAND) => self.variable(chunk::OPERAND),
            Encoding::Variable(width) => self.variable(width),
            Encoding::Char6 => CHAR6[self.fixed(6) as usize].into(),
        }
    }

    /// A number of things to come, each of at least one bit.
    #[inline(always)]
    fn count(&mut self, width: u32) -> Result<usize> {
        let count = self.variable(width);
        require(
            count <= self.bits_left(),
            "a record is longer than its block",
        )?;
        Ok(count as usize)
    }

    /// Reads a count, and appends so many elements to `operands`.
    #[inline(always)]
    fn array(&mut self, element: Encoding, operands: &mut Vec<u64>) -> Result<()> {
        let count = self.count(chunk::OPERAND)?;
        match element {
            // Names and strings are the longest arrays, so one look at the stream serves many of
            // their characters.
            Encoding::Fixed(width) => self.fixed_array(count, width, operands, |value| value),
            Encoding::Char6 => {
                self.fixed_array(count, 6, operands, |value| CHAR6[value as usize].into());
            }
            _ => {
                for _ in 0..count {
                    operands.push(self.encoded(element));
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn fixed_array(
        &mut self,
        mut count: usize,
        width: u32,
        operands: &mut Vec<u64>,
        decode: impl Fn(u64) -> u64,
    ) {
        let mask = (1 << width) - 1;
        let per_peek = (PEEKED_BITS / width) as usize;
        while count > 0 {
            let bits = self.peek();
            let taken = count.min(per_peek) as u32;
            operands.extend((0..taken).map(|at| decode(bits >> (at * width) & mask)));
            self.position += (taken * width) as usize;
            count -= taken as usize;
        }
    }

    fn align(&mut self) {
        self.position = self.position.next_multiple_of(WORD_BITS);
    }

    fn blob(&mut self) -> Result<&'a [u8]> {
        let length = self.count(chunk::OPERAND)?;
        self.align();
        let start = self.position / 8;
        let blob = self.bytes.get(start..start + length);
        self.position += length * 8;
        self.align();
        blob.ok_or_else(|| damaged("a blob is longer than its block"))
    }

    /// Reads the header of a block, after its tag, and skips the contents.
    fn block(&mut self) -> Result<Block> {
        let id = self.variable(chunk::BLOCK_ID);
        let tag_width = self.variable(chunk::TAG_WIDTH);
        self.align();
        let length = self.fixed(WORD_BITS as u32) * WORD_BITS as u64;
        if self.is_past_end() || length > self.bits_left() {
            let missing = (self.position as u64 + length) / 8 - self.bytes.len() as u64;
            return Err(damaged(format!(
                "a block lacks its last {missing} bytes, as in a file that was cut short"
            )));
        }
        require(
            (1..=MAX_WIDTH).contains(&tag_width),
            "a block has tags of no usable width",
        )?;
        let start = self.position;
        self.position += length as usize;
        Ok(Block {
            id,
            tag_width: tag_width as u32,
            start,
            end: self.position,
        })
    }

    /// Reads the definition of an abbreviation, after its tag. There is none if no record could be
    /// read with it. That is no fault yet: Zig defines such ones, and never uses them.
    fn abbreviation(&mut self) -> Result<Option<DefinedAbbreviation>> {
        let mut fields = SmallVec::<[_; 16]>::new();
        for _ in 0..self.count(chunk::FIELD_COUNT)? {
            fields.push(self.field()?);
        }
        let (singles, tail) = match &fields[..] {
            [
                singles @ ..,
                AbbreviationField::Array,
                AbbreviationField::Single(element),
            ] => (singles, Tail::Array(*element)),
            [singles @ .., AbbreviationField::Blob] => (singles, Tail::Blob),
            singles => (singles, Tail::None),
        };
        let encodings = singles.iter().map(|field| match field {
            AbbreviationField::Single(encoding) => Some(*encoding),
            AbbreviationField::Array | AbbreviationField::Blob => None,
        });
        Ok(match encodings.collect::<Option<Vec<_>>>().as_deref() {
            Some([code, fields @ ..]) => Some(DefinedAbbreviation {
                code: *code,
                fields: fields.to_vec(),
                tail,
            }),
            _ => None,
        })
    }

    fn field(&mut self) -> Result<AbbreviationField> {
        let is_literal = self.fixed(1) == 1;
        if is_literal {
            return Ok(AbbreviationField::Single(Encoding::Literal(
                self.variable(chunk::LITERAL),
            )));
        }
        let kind = self.fixed(field_kind::WIDTH);
        let encoding = match kind {
            field_kind::ARRAY => return Ok(AbbreviationField::Array),
            field_kind::BLOB => return Ok(AbbreviationField::Blob),
            field_kind::CHAR6 => Encoding::Char6,
            field_kind::FIXED | field_kind::VARIABLE => {
                match (kind, self.variable(chunk::FIELD_WIDTH)) {
                    (_, 0) => Encoding::Literal(0),
                    (field_kind::FIXED, width @ ..=MAX_WIDTH) => Encoding::Fixed(width as u32),
                    (_, width @ 2..=MAX_WIDTH) => Encoding::Variable(width as u32),
                    _ => return Err(damaged("an abbreviation has a field of no usable width")),
                }
            }
            _ => return Err(damaged("an abbreviation has a field of no known kind")),
        };
        Ok(AbbreviationField::Single(encoding))
    }
}

enum AbbreviationField {
    Single(Encoding),
    Array,
    Blob,
}

struct DefinedAbbreviation {
    code: Encoding,
    fields: Vec<Encoding>,
    tail: Tail,
}

/// A block whose contents have not been read.
#[derive(Clone, Copy)]
pub(crate) struct Block {
    pub id: u64,
    tag_width: u32,
    /// The bit at which its contents start.
    pub start: usize,
    pub end: usize,
}

pub(crate) struct Record<'r> {
    pub code: u64,
    pub operands: Operands<'r>,
    pub blob: &'r [u8],
    /// The bit at which it starts.
    pub position: usize,
}

pub(crate) enum BlockItem<'r> {
    Record(Record<'r>),
    Block(Block),
}

/// The numbers of a record that have not been taken yet.
#[derive(Clone, Copy)]
pub(crate) struct Operands<'r>(&'r [u64]);

impl<'r> Operands<'r> {
    pub fn new(numbers: &'r [u64]) -> Self {
        Self(numbers)
    }

    #[inline]
    pub fn take(&mut self) -> Result<u64> {
        self.take_optional()
            .ok_or_else(|| damaged("a record is too short"))
    }

    #[inline]
    pub fn take_optional(&mut self) -> Option<u64> {
        self.0.split_off_first().copied()
    }

    /// A number that a writer may leave out at the end of a record, and that is zero then.
    #[inline]
    pub fn take_or_zero(&mut self) -> u64 {
        self.take_optional().unwrap_or(0)
    }

    pub fn take_u32(&mut self) -> Result<u32> {
        u32::try_from(self.take()?).map_err(|_| damaged("a number has more than 32 bits"))
    }

    pub fn take_many(&mut self, count: u64) -> Result<&'r [u64]> {
        let taken = usize::try_from(count)
            .ok()
            .and_then(|count| self.0.split_off(..count));
        taken.ok_or_else(|| damaged("a record is too short"))
    }

    #[inline]
    pub fn take_rest(&mut self) -> &'r [u64] {
        std::mem::take(&mut self.0)
    }

    /// All that is left, as the bytes of a string.
    pub fn take_text(&mut self) -> Box<[u8]> {
        self.take_rest().iter().map(|&byte| byte as u8).collect()
    }

    #[inline]
    pub fn rest(&self) -> &'r [u64] {
        self.0
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Checks that nothing with a meaning is left. A later release may add numbers, whose zero
    /// means "absent".
    #[inline]
    pub fn finish(self) -> Result<()> {
        require(
            self.0.iter().all(|&number| number == 0),
            "a record has more fields than are known",
        )
    }
}

/// A whole stream, with the abbreviations that it defines for every block of a kind.
pub(crate) struct Stream<'a> {
    bytes: &'a [u8],
    /// In the order of the stream.
    block_infos: Vec<BlockInfo>,
}

/// The abbreviations for each kind of block, from some point on and until the next such list.
struct BlockInfo {
    position: usize,
    abbreviations: HashMap<u64, Vec<Option<DefinedAbbreviation>>>,
}

impl<'a> Stream<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self {
            bytes,
            block_infos: Vec::new(),
        }
    }

    pub fn byte_count(&self) -> usize {
        self.bytes.len()
    }

    /// The block that starts at this bit, outside any other.
    pub fn top_level_block(&self, position: usize) -> Result<Block> {
        let mut bits = BitCursor {
            bytes: self.bytes,
            position,
        };
        require(
            bits.fixed(TOP_LEVEL_TAG_WIDTH) == ENTER_BLOCK,
            "no block starts here",
        )
        .at(position)?;
        bits.block().at(position)
    }

    /// A cursor that cannot read past the end of the block.
    fn bits_of(&self, block: Block) -> BitCursor<'a> {
        BitCursor {
            bytes: &self.bytes[..block.end / 8],
            position: block.start,
        }
    }

    /// Reads a block of the kind that defines abbreviations for later blocks. These must be read in
    /// order.
    pub fn read_block_info(&mut self, block: Block) -> Result<()> {
        let mut bits = self.bits_of(block);
        let mut subject = None;
        let mut operands = Vec::new();
        let mut abbreviations: HashMap<u64, Vec<_>> = HashMap::default();
        loop {
            let position = bits.position;
            match (bits.fixed(block.tag_width), subject) {
                (END_BLOCK, _) => break,
                (DEFINE_ABBREVIATION, Some(subject)) => {
                    let abbreviation = bits.abbreviation().at(position)?;
                    abbreviations.entry(subject).or_default().push(abbreviation);
                }
                (UNABBREVIATED_RECORD, _) => {
                    operands.clear();
                    if read_unabbreviated(&mut bits, &mut operands).at(position)?
                        == codes::record::SET_BLOCK
                    {
                        subject = operands.first().copied();
                    }
                }
                _ => return Err(damaged("the list of abbreviations is malformed")).at(position),
            }
        }
        self.block_infos.push(BlockInfo {
            position: block.end,
            abbreviations,
        });
        Ok(())
    }

    /// The abbreviations that a block has before it defines any.
    fn shared_abbreviations(&self, block: Block) -> &[Option<DefinedAbbreviation>] {
        let earlier = self
            .block_infos
            .partition_point(|info| info.position <= block.start);
        let found = self.block_infos[..earlier]
            .last()
            .and_then(|info| info.abbreviations.get(&block.id));
        found.map_or(&[], Vec::as_slice)
    }

    /// Calls `visit` for each record and inner block of a block. An error gets the position of its
    /// entry.
    #[inline]
    pub fn for_each_entry(
        &self,
        block: Block,
        mut visit: impl FnMut(BlockItem<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut cursor = BlockCursor {
            bits: self.bits_of(block),
            tag_width: block.tag_width,
            shared_abbreviations: self.shared_abbreviations(block),
            own_abbreviations: Vec::new(),
            operand_allowance: MAX_OPERANDS_PER_BIT * (block.end - block.start),
        };
        let mut operands = Vec::with_capacity(64);
        loop {
            let position = cursor.bits.position;
            operands.clear();
            match cursor.next_entry(&mut operands).at(position)? {
                Some(entry) => visit(entry).at(position)?,
                None => return Ok(()),
            }
        }
    }

    /// As [`for_each_entry`](Self::for_each_entry), passing over inner blocks.
    pub fn for_each_record(
        &self,
        block: Block,
        mut visit: impl FnMut(Record<'_>) -> Result<()>,
    ) -> Result<()> {
        self.for_each_entry(block, |entry| match entry {
            BlockItem::Record(record) => visit(record),
            BlockItem::Block(_) => Ok(()),
        })
    }
}

/// A literal takes no bits, so a short file could otherwise stand for a huge number of operands.
const MAX_OPERANDS_PER_BIT: usize = 2;

struct BlockCursor<'a> {
    bits: BitCursor<'a>,
    tag_width: u32,
    shared_abbreviations: &'a [Option<DefinedAbbreviation>],
    /// Those that the block itself defines, which are numbered after the shared ones.
    own_abbreviations: Vec<Option<DefinedAbbreviation>>,
    operand_allowance: usize,
}

impl<'a> BlockCursor<'a> {
    /// The next record or inner block; none at the end. A record's numbers are put in `operands`.
    #[inline]
    fn next_entry<'r>(&mut self, operands: &'r mut Vec<u64>) -> Result<Option<BlockItem<'r>>>
    where
        'a: 'r,
    {
        // A copy can stay in registers while the operands are stored.
        let mut bits = self.bits;
        let position = bits.position;
        let mut blob = &[][..];
        let code = loop {
            match bits.fixed(self.tag_width) {
                END_BLOCK => {
                    bits.align();
                    let is_at_end = bits.bits_left() == 0 && !bits.is_past_end();
                    return require(is_at_end, "a block does not end where it says").map(|()| None);
                }
                ENTER_BLOCK => {
                    self.bits = bits;
                    return Ok(Some(BlockItem::Block(self.bits.block()?)));
                }
                DEFINE_ABBREVIATION => {
                    self.bits = bits;
                    self.own_abbreviations.push(self.bits.abbreviation()?);
                    bits = self.bits;
                }
                UNABBREVIATED_RECORD => break read_unabbreviated(&mut bits, operands)?,
                tag => {
                    break self
                        .abbreviation(tag)?
                        .read(&mut bits, operands, &mut blob)?;
                }
            }
        };
        self.bits = bits;
        require(!bits.is_past_end(), "a record is longer than its block")?;
        require(
            operands.len() <= self.operand_allowance,
            "a block has more numbers than bits",
        )?;
        self.operand_allowance -= operands.len();
        Ok(Some(BlockItem::Record(Record {
            code,
            operands: Operands(operands),
            blob,
            position,
        })))
    }

    #[inline]
    fn abbreviation(&self, tag: u64) -> Result<&DefinedAbbreviation> {
        let index = (tag - FIRST_ABBREVIATION) as usize;
        let shared = self.shared_abbreviations;
        let found = shared
            .get(index)
            .or_else(|| self.own_abbreviations.get(index - shared.len()));
        found
            .and_then(Option::as_ref)
            .ok_or_else(|| damaged("a record uses an abbreviation that is undefined or malformed"))
    }
}

/// Returns the record's code.
#[inline(always)]
fn read_unabbreviated(bits: &mut BitCursor<'_>, operands: &mut Vec<u64>) -> Result<u64> {
    let code = bits.variable(chunk::OPERAND);
    bits.array(Encoding::Variable(chunk::OPERAND), operands)?;
    Ok(code)
}

impl DefinedAbbreviation {
    /// Returns the record's code.
    #[inline(always)]
    fn read<'a>(
        &self,
        bits: &mut BitCursor<'a>,
        operands: &mut Vec<u64>,
        blob: &mut &'a [u8],
    ) -> Result<u64> {
        let code = bits.encoded(self.code);
        for &field in &self.fields {
            operands.push(bits.encoded(field));
        }
        match self.tail {
            Tail::None => {}
            Tail::Array(element) => bits.array(element, operands)?,
            Tail::Blob => {
                let mut copy = *bits;
                *blob = copy.blob()?;
                *bits = copy;
            }
        }
        Ok(code)
    }
}
