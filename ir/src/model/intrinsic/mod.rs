//! What LLVM knows about its target-independent intrinsics: their signatures and their effects.

pub(crate) mod signature;
mod table;

use crate::support::keyword::{Index, column_of_words};
use signature::Signature;
use table::{INTRINSICS, OLDER_SIGNATURES};

const PURE: u8 = 0;
const READS: u8 = 1;
/// Writes memory, or has some other effect that is modelled as a write. It may read as well.
const WRITES: u8 = 2;
const UNWINDS: u8 = 4;
/// Is not known to return.
const STALLS: u8 = 8;

/// A target-independent intrinsic, whatever types it is overloaded on.
///
/// ```
/// use irpipe_ir::Intrinsic;
///
/// let count = Intrinsic::find(b"llvm.ctpop.i32").unwrap();
/// assert_eq!(count.name(), "ctpop");
/// assert!(count.is_removable_when_unused());
/// assert!(Intrinsic::find(b"llvm.x86.sse2.pause").is_none());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Intrinsic(u16);

impl Intrinsic {
    /// The intrinsic that a function's name (without the `@`) stands for.
    pub fn find(function_name: &[u8]) -> Option<Self> {
        const NAMES: [&str; INTRINSICS.len()] = column_of_words!(INTRINSICS);
        static INDEX: Index<4096> = Index::new(&NAMES);
        let full = function_name.strip_prefix(b"llvm.")?;
        let mut name = full;
        loop {
            if let Some(row) = INDEX.find(name) {
                let found = Self(row as u16);
                return (name.len() == full.len() || found.signature().is_overloaded())
                    .then_some(found);
            }
            name = &name[..name.iter().rposition(|&byte| byte == b'.')?];
        }
    }

    /// The name without `llvm.` and without type suffixes, such as `memcpy` or `lifetime.start`.
    pub fn name(self) -> &'static str {
        INTRINSICS[usize::from(self.0)].0
    }

    /// Whether a call may read memory.
    pub fn may_read_memory(self) -> bool {
        self.has(READS | WRITES)
    }

    /// Whether a call may write memory, or has another effect that keeps it in place.
    pub fn may_write_memory(self) -> bool {
        self.has(WRITES)
    }

    /// Whether a call may throw.
    pub fn may_unwind(self) -> bool {
        self.has(UNWINDS)
    }

    /// Whether every call is known to come back.
    pub fn will_return(self) -> bool {
        !self.has(STALLS)
    }

    /// Whether a call whose result is unused can be deleted, whatever its arguments are.
    pub fn is_removable_when_unused(self) -> bool {
        match self.name() {
            // These claim an effect only so that they are not moved or merged.
            "stacksave"
            | "launder.invariant.group"
            | "allow.runtime.check"
            | "allow.ubsan.check" => true,
            // These trap on a bad signature, which LLVM does not count as an effect to keep.
            "ptrauth.auth" | "ptrauth.resign" => true,
            name => !self.has(WRITES | UNWINDS | STALLS) && !name.starts_with("dbg."),
        }
    }

    fn has(self, effects: u8) -> bool {
        INTRINSICS[usize::from(self.0)].2 & effects != 0
    }

    /// The signature in the newest release that has this name.
    pub(crate) fn signature(self) -> Signature {
        Signature::new(INTRINSICS[usize::from(self.0)].1)
    }

    /// The current signature, then those of earlier releases.
    pub(crate) fn signatures(self) -> impl Iterator<Item = Signature> {
        let older = OLDER_SIGNATURES
            .iter()
            .filter(move |row| row.0 == self.name());
        std::iter::once(self.signature()).chain(older.map(|row| Signature::new(row.1)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_found_and_reads() {
        assert!(INTRINSICS.is_sorted_by(|a, b| a.0 < b.0));
        for name in INTRINSICS
            .iter()
            .map(|row| row.0)
            .chain(OLDER_SIGNATURES.iter().map(|row| row.0))
        {
            let intrinsic = Intrinsic::find(format!("llvm.{name}").as_bytes()).unwrap();
            assert_eq!(intrinsic.name(), name);
            for signature in intrinsic.signatures() {
                let patterns = signature.results().count() + signature.parameters().count();
                let words = signature
                    .text()
                    .split(' ')
                    .filter(|word| !["<-", "..."].contains(word))
                    .count();
                assert_eq!(patterns, words, "{name}");
            }
        }
    }

    #[test]
    fn the_longest_name_wins_and_only_overloads_take_suffixes() {
        let name = |text: &str| Intrinsic::find(text.as_bytes()).map(Intrinsic::name);
        assert_eq!(name("llvm.memcpy.inline.p0.p0.i64"), Some("memcpy.inline"));
        assert_eq!(name("llvm.memcpy.p0i8.p0i8.i64"), Some("memcpy"));
        assert_eq!(name("llvm.trap.i32"), None);
        assert_eq!(name("memcpy"), None);
    }
}
