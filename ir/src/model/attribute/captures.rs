//! What a function may keep of a pointer: `captures(...)`, and `nocapture` before LLVM 21.

use super::{AttributeKind, Attributes, Term};

/// The parts of a pointer that a function may keep beyond a call.
///
/// ```
/// use irpipe::{Module, Place};
///
/// let text = "captures(address, ret: address, provenance)";
/// let attributes = Module::new().parse_attributes(text, Place::Parameter(0))?;
/// assert!(attributes.captures().address() && !attributes.captures().may_read());
/// assert!(attributes.captures_in_result().may_write());
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Captures(
    /// One bit for each part, as LLVM numbers them. A word stands for the weaker part too.
    pub(crate) u8,
);

impl Captures {
    const NONE: Self = Self(0);
    const ADDRESS_IS_NULL: Self = Self(0b0001);
    const ADDRESS: Self = Self(0b0011);
    const READ_PROVENANCE: Self = Self(0b0100);
    const PROVENANCE: Self = Self(0b1100);
    const ALL: Self = Self(0b1111);

    /// In the order in which LLVM prints them, with each word before the weaker one that it
    /// implies.
    pub(crate) const WORDS: [(&str, Self); 4] = [
        ("address", Self::ADDRESS),
        ("address_is_null", Self::ADDRESS_IS_NULL),
        ("provenance", Self::PROVENANCE),
        ("read_provenance", Self::READ_PROVENANCE),
    ];

    /// Whether nothing is kept, not even whether the pointer is null.
    pub fn is_none(self) -> bool {
        self == Self::NONE
    }

    /// Whether the address may be kept, as a number.
    pub fn address(self) -> bool {
        self.contains(Self::ADDRESS)
    }

    /// Whether the pointer may be kept to read through.
    pub fn may_read(self) -> bool {
        self.contains(Self::READ_PROVENANCE)
    }

    /// Whether the pointer may be kept to write through: `provenance`.
    pub fn may_write(self) -> bool {
        self.contains(Self::PROVENANCE)
    }

    pub(crate) fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    fn of(terms: &[Term]) -> Self {
        let is_listed = |word| terms.iter().any(|term| term.word == word);
        let listed = Self::WORDS.iter().filter(|(word, _)| is_listed(*word));
        Self(listed.fold(0, |bits, (_, part)| bits | part.0))
    }
}

impl Attributes {
    /// What these parameter attributes let the function keep, other than in its result.
    pub fn captures(&self) -> Captures {
        self.captures_by_route().0
    }

    /// What these parameter attributes let the function keep in its result.
    pub fn captures_in_result(&self) -> Captures {
        self.captures_by_route().1
    }

    /// Whether these parameter attributes promise that the pointer is not captured, under either
    /// spelling.
    pub fn captures_nothing(&self) -> bool {
        self.captures_by_route() == (Captures::NONE, Captures::NONE)
    }

    /// What is kept elsewhere, and what in the result.
    fn captures_by_route(&self) -> (Captures, Captures) {
        if self.has(AttributeKind::NoCapture) {
            return (Captures::NONE, Captures::NONE);
        }
        let Some(attribute) = self.get(AttributeKind::Captures) else {
            return (Captures::ALL, Captures::ALL);
        };
        // The label `ret:` starts the list for the result. Without it, one list serves both.
        let terms = attribute.terms();
        match terms.iter().position(|term| term.label.is_some()) {
            Some(label) => (Captures::of(&terms[..label]), Captures::of(&terms[label..])),
            None => (Captures::of(terms), Captures::of(terms)),
        }
    }
}
