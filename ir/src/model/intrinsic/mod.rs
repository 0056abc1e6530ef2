//! What LLVM knows about its target-independent intrinsics: their signatures and their effects.

pub(crate) mod signature;
mod table;

use signature::Signature;
use table::{EFFECTS, OLDER_SIGNATURES, SIGNATURES};

pub use table::IntrinsicKind;

bitflags::bitflags! {
    /// What a call of an intrinsic may do besides giving its result.
    #[derive(Clone, Copy)]
    struct Effects: u8 {
        const PURE = 0;
        const READS = 1;
        /// Writes memory, or has some other effect that is modelled as a write. It may read as well.
        const WRITES = 1 << 1;
        const UNWINDS = 1 << 2;
        /// Is not known to return.
        const STALLS = 1 << 3;
    }
}

/// A target-independent intrinsic, whatever types it is overloaded on.
///
/// ```
/// use irpipe_ir::{Intrinsic, IntrinsicKind};
///
/// let count = Intrinsic::find(b"llvm.ctpop.i32").unwrap();
/// assert_eq!(count.name(), "ctpop");
/// assert_eq!(count.kind(), IntrinsicKind::Ctpop);
/// assert!(count.is_removable_when_unused());
/// assert!(Intrinsic::find(b"llvm.x86.sse2.pause").is_none());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Intrinsic(IntrinsicKind);

impl Intrinsic {
    /// The intrinsic that a function's name (without the `@`) stands for.
    pub fn find(function_name: &[u8]) -> Option<Self> {
        let full_name = function_name.strip_prefix(b"llvm.")?;
        let mut name = full_name;
        // Type suffixes are dropped one by one, so that `memcpy.inline.p0` is not taken for `memcpy`.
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

    /// Whether a call may read memory.
    pub fn may_read_memory(self) -> bool {
        self.has(Effects::READS | Effects::WRITES)
    }

    /// Whether a call may write memory, or has another effect that keeps it in place.
    pub fn may_write_memory(self) -> bool {
        self.has(Effects::WRITES)
    }

    /// Whether a call may throw.
    pub fn may_unwind(self) -> bool {
        self.has(Effects::UNWINDS)
    }

    /// Whether every call is known to come back.
    pub fn will_return(self) -> bool {
        !self.has(Effects::STALLS)
    }

    /// Whether a call whose result is unused can be deleted, whatever its arguments are.
    pub fn is_removable_when_unused(self) -> bool {
        use IntrinsicKind::*;
        match self.0 {
            // These claim an effect only so that they are not moved or merged.
            Stacksave | LaunderInvariantGroup | AllowRuntimeCheck | AllowUbsanCheck => true,
            // These trap on a bad signature, which LLVM does not count as an effect to keep.
            PtrauthAuth | PtrauthResign => true,
            // These have no effect, but a debugger needs them.
            DbgAddr | DbgAssign | DbgDeclare | DbgLabel | DbgValue => false,
            _ => !self.has(Effects::WRITES | Effects::UNWINDS | Effects::STALLS),
        }
    }

    fn has(self, effects: Effects) -> bool {
        EFFECTS[self.0 as usize].intersects(effects)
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
    fn the_longest_name_wins_and_only_overloads_take_suffixes() {
        let name = |text: &str| Intrinsic::find(text.as_bytes()).map(Intrinsic::name);
        assert_eq!(name("llvm.memcpy.inline.p0.p0.i64"), Some("memcpy.inline"));
        assert_eq!(name("llvm.memcpy.p0i8.p0i8.i64"), Some("memcpy"));
        assert_eq!(name("llvm.trap.i32"), None);
        assert_eq!(name("memcpy"), None);
    }
}
