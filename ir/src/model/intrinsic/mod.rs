//! What LLVM knows about its target-independent intrinsics: their signatures and their effects.

pub(crate) mod signature;
mod table;

use crate::model::meaning::{Meaning, Traits};
use signature::Signature;
use table::{MEANINGS, OLDER_SIGNATURES, SIGNATURES};

pub use table::IntrinsicKind;

impl IntrinsicKind {
    /// Whether a call of it becomes no machine code, as that of a lifetime marker does.
    pub fn leaves_no_code(self) -> bool {
        self.meaning().traits.contains(Traits::NO_CODE)
    }

    #[inline]
    pub(crate) fn meaning(self) -> Meaning {
        MEANINGS[self as usize]
    }
}

/// A target-independent intrinsic, whatever types it is overloaded on.
///
/// ```
/// use irpipe::{Intrinsic, IntrinsicKind};
///
/// let count = Intrinsic::find(b"llvm.ctpop.i32").unwrap();
/// assert_eq!(count.name(), "ctpop");
/// assert_eq!(count.kind(), IntrinsicKind::Ctpop);
/// assert!(Intrinsic::find(b"llvm.x86.sse2.pause").is_none());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Intrinsic(IntrinsicKind);

impl Intrinsic {
    /// The intrinsic that a function's name (without the `@`) stands for.
    pub fn find(function_name: &[u8]) -> Option<Self> {
        let full_name = function_name.strip_prefix(b"llvm.")?;
        let mut name = full_name;
        // Type suffixes are dropped one by one, so that `memcpy.inline.p0` is not taken for
        // `memcpy`.
        loop {
            if let Some(found) = IntrinsicKind::from_keyword(name).map(Self) {
                let has_suffix = name.len() < full_name.len();
                return (!has_suffix || found.signature().is_overloaded()).then_some(found);
            }
            let last_dot = name.iter().rposition(|&byte| byte == b'.')?;
            name = &name[..last_dot];
        }
    }

    /// Which intrinsic this is, for `match`.
    pub fn kind(self) -> IntrinsicKind {
        self.0
    }

    /// The name without `llvm.` and without type suffixes, such as `memcpy` or `lifetime.start`.
    pub fn name(self) -> &'static str {
        self.0.keyword()
    }

    /// The signature in the newest release that has this name.
    pub(crate) fn signature(self) -> Signature {
        Signature::new(SIGNATURES[self.0 as usize])
    }

    /// The current signature, then those of earlier releases.
    pub(crate) fn signatures(self) -> impl Iterator<Item = Signature> {
        let older = OLDER_SIGNATURES
            .iter()
            .filter(move |(kind, _)| *kind == self.0);
        std::iter::once(self.signature()).chain(older.map(|(_, text)| Signature::new(text)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_found_and_reads() {
        for name in IntrinsicKind::ALL.iter().map(|kind| kind.keyword()) {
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
    fn only_what_has_no_effect_moves_and_only_what_writes_nothing_merges() {
        use crate::model::meaning::{Effects, Motion};
        let intrinsics = IntrinsicKind::ALL
            .iter()
            .map(|it| (it.keyword(), it.meaning()));
        let opcodes = crate::Opcode::ALL
            .iter()
            .map(|it| (it.keyword(), it.meaning()));
        for (name, meaning) in intrinsics.chain(opcodes) {
            let forbidden = match meaning.motion {
                Motion::Moves => Effects::all(),
                Motion::Merges => Effects::WRITES,
                Motion::Frame | Motion::Unique | Motion::Stays => Effects::PURE,
            };
            assert!(!meaning.effects.intersects(forbidden), "{name}");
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
