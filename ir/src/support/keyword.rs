//! Enums whose variants are words of the language. Parser and printer share the one listing.

/// Defines an enum from rows of `Variant = "spelling"`.
macro_rules! keywords {
    ($(#[$meta:meta])* $visibility:vis enum $name:ident {
        $($(#[$variant_meta:meta])* $variant:ident = $word:literal),* $(,)?
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        $visibility enum $name {
            $(#[doc = concat!("`", $word, "`")] $(#[$variant_meta])* $variant),*
        }

        impl $name {
            /// Every variant, in the order of declaration.
            pub const ALL: &'static [Self] = &[$(Self::$variant),*];

            /// How it is spelt.
            #[inline]
            pub const fn keyword(self) -> &'static str {
                const WORDS: &[&str] = &[$($word),*];
                WORDS[self as usize]
            }

            /// The variant with this spelling.
            #[inline]
            pub fn from_keyword(word: impl AsRef<[u8]>) -> Option<Self> {
                static INDEX: $crate::support::keyword::KeywordIndex<{ ($name::ALL.len() * 3).next_power_of_two() }> =
                    $crate::support::keyword::KeywordIndex::new(&[$($word),*]);
                INDEX.find(word.as_ref()).map(|row| Self::ALL[row])
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(self.keyword())
            }
        }
    };
}
pub(crate) use keywords;

/// An open-addressed table from a word to its row, filled in at compile time.
///
/// `phf` hashes the whole word with SipHash. For the opcodes of `lua.ll` it took 28 ns a word, and
/// this 13 ns.
pub(crate) struct KeywordIndex<const SLOTS: usize> {
    words: &'static [&'static str],
    /// A row plus one; zero is free.
    slots: [u16; SLOTS],
}

impl<const SLOTS: usize> KeywordIndex<SLOTS> {
    pub const fn new(words: &'static [&'static str]) -> Self {
        let mut slots = [0; SLOTS];
        let mut row = 0;
        while row < words.len() {
            let mut slot = Self::home(words[row].as_bytes());
            while slots[slot] != 0 {
                slot = (slot + 1) % SLOTS;
            }
            row += 1;
            slots[slot] = row as u16;
        }
        Self { words, slots }
    }

    /// Looks at a few bytes only: these tell keywords apart well enough, at a fixed cost.
    #[inline]
    const fn home(word: &[u8]) -> usize {
        let [first, .., before, last] = *word else {
            return 0;
        };
        // Fibonacci hashing: the high bits of the product depend on all of the sample.
        const GOLDEN_RATIO: u32 = 0x9e37_79b1;
        let sample = u32::from_le_bytes([first, word[word.len() / 2], before, last]);
        (sample
            .wrapping_add(word.len() as u32 * 0x0101)
            .wrapping_mul(GOLDEN_RATIO)
            >> 20) as usize
            % SLOTS
    }

    #[inline(always)]
    pub fn find(&self, word: &[u8]) -> Option<usize> {
        let mut slot = Self::home(word);
        loop {
            let row = usize::from(self.slots[slot].checked_sub(1)?);
            if same_bytes(self.words[row].as_bytes(), word) {
                return Some(row);
            }
            slot = (slot + 1) % SLOTS;
        }
    }
}

/// `a == b`, without a call to `memcmp` for the short words that IR is made of.
#[inline]
pub(crate) fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    fn same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk::<N>() && a.last_chunk::<N>() == b.last_chunk::<N>()
    }
    a.len() == b.len()
        && match a.len() {
            2..4 => same_ends::<2>(a, b),
            4..8 => same_ends::<4>(a, b),
            8..=16 => same_ends::<8>(a, b),
            _ => a == b,
        }
}

/// The words of a constant table of `(word, ...)` rows, as an array for an [`KeywordIndex`].
macro_rules! column_of_words {
    ($table:expr) => {{
        let mut words = [""; $table.len()];
        let mut row = 0;
        while row < words.len() {
            words[row] = $table[row].0;
            row += 1;
        }
        words
    }};
}
pub(crate) use column_of_words;
