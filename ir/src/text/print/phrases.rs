//! Text that has been printed once and will be again: types, lists of attributes, an opcode with
//! its flags.

use super::Printer;

/// What a phrase is the spelling of.
#[derive(Clone, Copy)]
pub(super) enum PhraseKind {
    Type = 1,
    Attributes,
    /// The attributes in the comment above a function.
    Heading,
    Opcode,
    Attachment,
    Field,
    DebugFlags,
    NodeKind,
}

#[derive(Clone, Copy)]
struct Phrase {
    /// Zero for none.
    key: u64,
    length: u8,
    text: [u8; 55],
}

/// The latest phrase of each hash class. It serves one thread for one printing of one module.
pub(super) struct Phrases(Box<[Phrase; 1 << SLOT_BITS]>);

const SLOT_BITS: u32 = 11;

#[inline]
fn slot(key: u64) -> usize {
    (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOT_BITS)) as usize
}

impl Phrases {
    pub fn new() -> Self {
        let phrases = vec![
            Phrase {
                key: 0,
                length: 0,
                text: [0; _]
            };
            1 << SLOT_BITS
        ];
        Self(phrases.try_into().ok().expect("it has this length"))
    }
}

impl Printer<'_> {
    /// Appends what `print` would, which must depend on nothing but the topic and 60 bits of
    /// `subject`.
    #[inline]
    pub(super) fn phrase(
        &mut self,
        topic: PhraseKind,
        subject: u64,
        print: impl FnOnce(&mut Self),
    ) {
        let key = subject << 4 | topic as u64;
        match self.phrases.as_deref().map(|phrases| &phrases.0[slot(key)]) {
            Some(phrase) if phrase.key == key => {
                super::append_prefix(&mut self.out, &phrase.text, phrase.length.into())
            }
            _ => self.new_phrase(key, print),
        }
    }

    #[inline(never)]
    fn new_phrase(&mut self, key: u64, print: impl FnOnce(&mut Self)) {
        let start = self.out.len();
        print(self);
        if let Some(Phrases(phrases)) = self.phrases.as_deref_mut()
            && let (phrase, text) = (&mut phrases[slot(key)], &self.out[start..])
            && let Some(room) = phrase.text.get_mut(..text.len())
        {
            room.copy_from_slice(text);
            phrase.key = key;
            phrase.length = text.len() as u8;
        }
    }
}
