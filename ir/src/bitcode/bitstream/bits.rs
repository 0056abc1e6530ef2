//! Appending bits and numbers to bytes.

use super::{CHAR6, Encoding, WORD_BITS, chunk};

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

pub(super) const WORD_BYTES: usize = WORD_BITS / 8;

/// A run of bits, which count from the lowest of the first byte.
#[derive(Default)]
pub(crate) struct BitWriter {
    pub(super) bytes: Vec<u8>,
    /// The bits of the byte that is not yet full.
    pending: u64,
    pending_count: u32,
}

impl BitWriter {
    pub fn after(bytes: Vec<u8>) -> Self {
        Self {
            bytes,
            ..Self::default()
        }
    }

    /// Appends the numbers that `write` gives to the cursor.
    #[inline(always)]
    pub fn write(&mut self, write: impl FnOnce(&mut BitCursor<'_>)) {
        let mut cursor = BitCursor {
            bytes: &mut self.bytes,
            pending: self.pending,
            pending_count: self.pending_count,
        };
        write(&mut cursor);
        cursor.flush();
        self.pending = cursor.pending;
        self.pending_count = cursor.pending_count;
    }

    pub fn fixed(&mut self, value: u64, width: u32) {
        self.write(|cursor| cursor.fixed(value, width));
    }

    pub fn variable(&mut self, value: u64, width: u32) {
        self.write(|cursor| cursor.variable(value, width));
    }

    pub fn append(&mut self, other: &Self) {
        if self.pending_count == 0 {
            self.bytes.extend_from_slice(&other.bytes);
        } else {
            let (words, rest) = other.bytes.as_chunks();
            self.write(|cursor| {
                for &word in words {
                    cursor.fixed(u32::from_le_bytes(word).into(), WORD_BITS as u32);
                }
                for &byte in rest {
                    cursor.fixed(byte.into(), 8);
                }
            });
        }
        self.fixed(other.pending, other.pending_count);
    }

    /// Fills up the last word with zeros.
    pub fn align(&mut self) {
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

/// Gathers bits in a register. Most records fit in one, and so touch the bytes only once.
pub(crate) struct BitCursor<'a> {
    bytes: &'a mut Vec<u8>,
    pending: u64,
    pending_count: u32,
}

impl BitCursor<'_> {
    /// Moves the full bytes out. It stores all eight and takes the rest back, which is quicker than
    /// a copy of any length.
    #[inline(always)]
    fn flush(&mut self) {
        let full_bytes = self.pending_count / 8;
        let length = self.bytes.len() + full_bytes as usize;
        self.bytes.extend_from_slice(&self.pending.to_le_bytes());
        self.bytes.truncate(length);
        self.pending >>= full_bytes * 8;
        self.pending_count %= 8;
    }

    /// `value` must fit in `width` bits, of which there are at most 56.
    #[inline(always)]
    pub fn fixed(&mut self, value: u64, width: u32) {
        if self.pending_count + width >= u64::BITS {
            self.flush();
        }
        self.pending |= value << self.pending_count;
        self.pending_count += width;
    }

    /// A number in chunks of `width` bits, of which there are at most 28. The top bit of a chunk
    /// says that more follow.
    #[inline(always)]
    pub fn variable(&mut self, mut value: u64, width: u32) {
        let goes_on = 1 << (width - 1);
        while value >= goes_on * goes_on {
            self.fixed(value & (goes_on - 1) | goes_on, width);
            value >>= width - 1;
        }
        // Whether a number has one chunk or two is as good as random, so those cases are told apart
        // without a branch.
        let low = value & (goes_on - 1);
        let high = value >> (width - 1);
        let has_two_chunks = u32::from(high != 0);
        let marker = u64::from(has_two_chunks) << (width - 1);
        self.fixed(low | marker | high << width, width << has_two_chunks);
    }

    #[inline(always)]
    pub(super) fn encoded(&mut self, value: u64, encoding: Encoding) {
        match encoding {
            Encoding::Literal(_) => {}
            // Shifts by a constant are cheaper, and most fields have this width.
            Encoding::Variable(chunk::OPERAND) => self.variable(value, chunk::OPERAND),
            Encoding::Variable(width) => self.variable(value, width),
            Encoding::Fixed(width) => self.fixed(value, width),
            Encoding::Char6 => self.fixed(CHAR6_POSITIONS[value as usize].unwrap_or(0).into(), 6),
        }
    }

    #[inline(always)]
    pub(super) fn array<T: Copy + Into<u64>>(&mut self, values: &[T], element: Encoding) {
        self.variable(values.len() as u64, chunk::OPERAND);
        for &value in values {
            self.encoded(value.into(), element);
        }
    }
}

impl Encoding {
    #[inline]
    pub(super) fn holds(self, value: u64) -> bool {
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
