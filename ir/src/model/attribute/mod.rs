//! Attributes of functions, calls, parameters and global variables.
//!
//! A set is an immutable, shared value that needs no module. Attributes keep the spelling and order
//! that they were read in, so that `readnone` and `nocapture` go back to the release that wrote
//! them.

mod argument;
mod captures;
mod memory;
mod range;
mod table;

use crate::Type;
use crate::Value;
use crate::support::hash::hash_of;
use bstr::BStr;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub(crate) use argument::{ALLOCATION_KINDS, Term};
pub use argument::{Argument, FLOAT_CLASS_MASKS};
pub use captures::Captures;
pub use memory::{MemoryAccess, MemoryLocation};
pub use range::IntRange;
pub use table::AttributeKind;
pub(crate) use table::{Syntax, Vocabulary};

/// Where on a function or call an attribute stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// On the function, call or global variable as a whole.
    Function,
    /// On the result.
    Result,
    /// On the parameter or argument at this position.
    Parameter(usize),
}

impl Place {
    pub(crate) const KIND_COUNT: usize = 3;

    /// An index for tables in which all parameters count as one place.
    #[inline]
    pub(crate) fn kind_index(self) -> usize {
        match self {
            Self::Function => 0,
            Self::Result => 1,
            Self::Parameter(_) => 2,
        }
    }
}

/// One attribute, such as `nounwind`, `align 8` or `"target-cpu"="x86-64"`.
///
/// Those without a constructor here are made by
/// [`Module::parse_attributes`](crate::Module::parse_attributes).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Attribute {
    pub(crate) kind: Option<AttributeKind>,
    pub(crate) argument: Argument,
}

impl Attribute {
    /// An attribute with a number, such as `align 8` or `dereferenceable(16)`.
    ///
    /// # Panics
    /// If `kind` does not take one number.
    #[track_caller]
    pub fn int(kind: AttributeKind, value: u64) -> Self {
        let fits = matches!(
            kind.syntax(),
            Syntax::Int | Syntax::OptionalInt | Syntax::Alignment
        );
        assert!(fits, "`{kind}` does not take a number");
        Self {
            kind: Some(kind),
            argument: Argument::Int(value),
        }
    }

    /// An attribute with a type, such as `byval(i32)`.
    ///
    /// # Panics
    /// If `kind` does not take a type.
    #[track_caller]
    pub fn typed(kind: AttributeKind, ty: Type) -> Self {
        assert!(
            matches!(kind.syntax(), Syntax::Type),
            "`{kind}` does not take a type"
        );
        Self {
            kind: Some(kind),
            argument: Argument::Type(ty),
        }
    }

    /// `"key"="value"`, or `"key"` where the value is empty.
    pub fn string(key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Self {
        Self {
            kind: None,
            argument: Argument::KeyValue(key.as_ref().into(), value.as_ref().into()),
        }
    }

    /// Which attribute this is, unless it is a string attribute.
    pub fn kind(&self) -> Option<AttributeKind> {
        self.kind
    }

    /// The number of `align 8` and its like.
    pub fn as_int(&self) -> Option<u64> {
        if let Argument::Int(value) = self.argument {
            Some(value)
        } else {
            None
        }
    }

    /// The type of `byval(i32)` and its like.
    pub fn as_type(&self) -> Option<Type> {
        if let Argument::Type(ty) = self.argument {
            Some(ty)
        } else {
            None
        }
    }

    /// The quoted argument of `allockind("alloc,zeroed")`.
    pub fn as_text(&self) -> Option<&BStr> {
        if let Argument::Text(text) = &self.argument {
            Some(BStr::new(text))
        } else {
            None
        }
    }

    /// The bounds of `range`, as integer constants: the first value inside and the first one
    /// outside.
    pub fn as_range(&self) -> Option<(Value, Value)> {
        if let Argument::Range(low, high) = self.argument {
            Some((low, high))
        } else {
            None
        }
    }

    /// The key and value of a string attribute.
    pub fn as_string(&self) -> Option<(&BStr, &BStr)> {
        if let Argument::KeyValue(key, value) = &self.argument {
            Some((BStr::new(key), BStr::new(value)))
        } else {
            None
        }
    }

    pub(crate) fn terms(&self) -> &[Term] {
        if let Argument::Terms(terms) = &self.argument {
            terms
        } else {
            &[]
        }
    }

    /// Orders attributes as LLVM prints them. Two with the same key cannot share a set.
    pub(crate) fn key(&self) -> (usize, Option<&BStr>) {
        (
            self.kind.map_or(usize::MAX, |kind| kind as usize),
            self.as_string().map(|(key, _)| key),
        )
    }
}

impl From<AttributeKind> for Attribute {
    /// # Panics
    /// If the attribute needs an argument.
    #[track_caller]
    fn from(kind: AttributeKind) -> Self {
        let fits = matches!(kind.syntax(), Syntax::Flag | Syntax::OptionalInt)
            || kind == AttributeKind::UWTable;
        assert!(fits, "`{kind}` needs an argument");
        Self {
            kind: Some(kind),
            argument: Argument::None,
        }
    }
}

/// A set of attributes. It is cheap to clone and to compare.
///
/// ```
/// use irpipe::{Attribute, AttributeKind, Attributes};
///
/// let set = Attributes::default().with(AttributeKind::NonNull).with(Attribute::int(AttributeKind::Alignment, 8));
/// assert!(set.has(AttributeKind::NonNull));
/// assert_eq!(set.get(AttributeKind::Alignment).and_then(Attribute::as_int), Some(8));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attributes(Option<Arc<AttributeStorage>>);

/// It has a cache line of its own, so that a thread which counts a reference does not take the line
/// from those that read.
#[derive(Debug)]
#[repr(align(64))]
struct AttributeStorage {
    hash: u64,
    /// One bit for each kind that is present.
    kinds: [u64; AttributeKind::ALL.len().div_ceil(64)],
    list: Box<[Attribute]>,
    /// For each kind of place, whether the verifier has accepted the set there.
    is_accepted: [AtomicBool; Place::KIND_COUNT],
}

impl PartialEq for AttributeStorage {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash && self.list == other.list
    }
}

impl Eq for AttributeStorage {}

impl Hash for Attributes {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.0.as_ref().map_or(0, |shared| shared.hash));
    }
}

impl FromIterator<Attribute> for Attributes {
    /// Keeps the order. Of two attributes of one kind the later one wins.
    fn from_iter<I: IntoIterator<Item = Attribute>>(attributes: I) -> Self {
        let given: Vec<Attribute> = attributes.into_iter().collect();
        let by_key: crate::Map<_, _> = given
            .iter()
            .map(|attribute| (attribute.key(), attribute))
            .collect();
        let list: Box<[Attribute]> = by_key.into_values().cloned().collect();
        let mut shared = AttributeStorage {
            hash: hash_of(&list),
            kinds: <_>::default(),
            list,
            is_accepted: <_>::default(),
        };
        for kind in shared.list.iter().filter_map(Attribute::kind) {
            shared.kinds[kind as usize / 64] |= 1 << (kind as usize % 64);
        }
        Self((!shared.list.is_empty()).then(|| Arc::new(shared)))
    }
}

impl Attributes {
    pub(crate) const EMPTY: &'static Self = &Self(None);

    /// The attributes, in the order in which they are printed.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Attribute> {
        self.as_slice().iter()
    }

    #[inline]
    pub(crate) fn as_slice(&self) -> &[Attribute] {
        self.0.as_ref().map_or(&[], |shared| &shared.list)
    }

    /// Runs `check` unless it has accepted this set for such a place. Its verdict must depend on
    /// nothing else. A module has few sets, and thousands of functions that share them.
    #[inline]
    pub(crate) fn check_once<E>(
        &self,
        place: Place,
        check: impl FnOnce() -> Result<(), E>,
    ) -> Result<(), E> {
        let Some(shared) = &self.0 else {
            return Ok(());
        };
        let is_accepted = &shared.is_accepted[place.kind_index()];
        if !is_accepted.load(Relaxed) {
            check()?;
            is_accepted.store(true, Relaxed);
        }
        Ok(())
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Whether there is an attribute of this kind.
    #[inline]
    pub fn has(&self, kind: AttributeKind) -> bool {
        self.0
            .as_ref()
            .is_some_and(|shared| shared.kinds[kind as usize / 64] >> (kind as usize % 64) & 1 != 0)
    }

    /// The attribute of this kind.
    #[inline]
    pub fn get(&self, kind: AttributeKind) -> Option<&Attribute> {
        if self.has(kind) {
            self.iter().find(|attribute| attribute.kind == Some(kind))
        } else {
            None
        }
    }

    /// The value of the string attribute with this key.
    pub fn string(&self, key: impl AsRef<[u8]>) -> Option<&BStr> {
        self.iter()
            .filter_map(Attribute::as_string)
            .find(|pair| pair.0 == key.as_ref())
            .map(|pair| pair.1)
    }

    /// This set with one more attribute, which replaces any of the same kind.
    #[must_use]
    #[track_caller]
    pub fn with(&self, attribute: impl Into<Attribute>) -> Self {
        let attribute = attribute.into();
        let mut list = self
            .filter(|other| other.key() != attribute.key())
            .as_slice()
            .to_vec();
        list.insert(
            list.iter()
                .take_while(|other| other.key() < attribute.key())
                .count(),
            attribute,
        );
        list.into_iter().collect()
    }

    /// This set without the attribute of this kind.
    #[must_use]
    pub fn without(&self, kind: AttributeKind) -> Self {
        self.filter(|attribute| attribute.kind != Some(kind))
    }

    /// The attributes of this set that `keep` accepts.
    #[must_use]
    pub fn filter(&self, mut keep: impl FnMut(&Attribute) -> bool) -> Self {
        self.iter()
            .filter(|attribute| keep(attribute))
            .cloned()
            .collect()
    }
}

/// The attributes at every place of one function or call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[doc(hidden)]
pub struct AttributeList {
    pub function: Attributes,
    pub result: Attributes,
    /// May be shorter than the list of parameters.
    pub parameters: Box<[Attributes]>,
}

impl AttributeList {
    #[inline]
    pub fn get(&self, place: Place) -> &Attributes {
        match place {
            Place::Function => &self.function,
            Place::Result => &self.result,
            Place::Parameter(at) => self.parameters.get(at).unwrap_or(Attributes::EMPTY),
        }
    }

    pub fn set(&mut self, place: Place, attributes: Attributes) {
        match place {
            Place::Function => self.function = attributes,
            Place::Result => self.result = attributes,
            Place::Parameter(at) => {
                let mut parameters = std::mem::take(&mut self.parameters).into_vec();
                parameters.resize(parameters.len().max(at + 1), Attributes::default());
                parameters[at] = attributes;
                self.parameters = parameters.into();
            }
        }
    }

    /// What a call must repeat of its callee's attributes.
    pub fn for_abi(&self) -> Self {
        let for_abi = |set: &Attributes| {
            // The `align` of a `byval` places the copy on the stack.
            let is_copied = set.has(AttributeKind::ByVal);
            set.filter(|attribute| match attribute.kind() {
                Some(AttributeKind::Alignment) => is_copied,
                kind => kind.is_some_and(|kind| AttributeKind::ABI.contains(&kind)),
            })
        };
        let mut parameters = Vec::from_iter(self.parameters.iter().map(for_abi));
        while parameters.pop_if(|set| set.is_empty()).is_some() {}
        Self {
            function: Attributes::default(),
            result: for_abi(&self.result),
            parameters: parameters.into(),
        }
    }

    pub fn sets(&self) -> impl Iterator<Item = &Attributes> {
        [&self.function, &self.result]
            .into_iter()
            .chain(&self.parameters)
    }
}
