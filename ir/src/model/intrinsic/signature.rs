//! The notation of intrinsic signatures: `results <- parameters`, one word for each type.
//!
//! | Word | Stands for |
//! | --- | --- |
//! | `i1`, `i8`, `i16`, `i32`, `i64`, `double`, `ptr`, `token`, `metadata` | that type |
//! | `any`, `int`, `float`, `vector`, `pointer` | an overloaded type of that class; they count from 0, left to right |
//! | `$0` | overloaded type 0 |
//! | `*$0` | its element type |
//! | `$0/2` | a vector of its elements, half as long |
//! | `i1x$0` | `i1`, or a vector of `i1` as long as it |
//! | `pointerx$0` | a vector of pointers as long as it, itself overloaded |
//! | a trailing `!` | the argument must be a literal (`immarg`) |
//! | `...` | any further arguments |
//!
//! Several results make a struct. A signature is read once for each declaration, so it stays text.

use crate::{Module, Type};

/// The types that an overloaded position accepts. `Integer` and `Float` include their vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Any,
    Integer,
    Float,
    Vector,
    Pointer,
}

/// What one result or parameter must be. Numbers in `usize` refer to overloaded types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pattern {
    Integer(u32),
    Double,
    Pointer,
    Token,
    Metadata,
    Overloaded(Class),
    Same(usize),
    ElementOf(usize),
    FractionOf(usize, u32),
    MaskOf(usize),
    PointersLike(usize),
}

impl Pattern {
    fn read(word: &str) -> Option<Self> {
        Some(match word.trim_end_matches('!') {
            "double" => Self::Double,
            "ptr" => Self::Pointer,
            "token" => Self::Token,
            "metadata" => Self::Metadata,
            "any" => Self::Overloaded(Class::Any),
            "int" => Self::Overloaded(Class::Integer),
            "float" => Self::Overloaded(Class::Float),
            "vector" => Self::Overloaded(Class::Vector),
            "pointer" => Self::Overloaded(Class::Pointer),
            word => match word.split_once('$') {
                None => Self::Integer(word.strip_prefix('i')?.parse().ok()?),
                Some(("*", number)) => Self::ElementOf(number.parse().ok()?),
                Some(("i1x", number)) => Self::MaskOf(number.parse().ok()?),
                Some(("pointerx", number)) => Self::PointersLike(number.parse().ok()?),
                Some(("", rest)) => match rest.split_once('/') {
                    Some((number, parts)) => {
                        Self::FractionOf(number.parse().ok()?, parts.parse().ok()?)
                    }
                    None => Self::Same(rest.parse().ok()?),
                },
                Some(_) => return None,
            },
        })
    }

    /// The one type that fits a pattern which is not overloaded, given the types at the overloaded
    /// positions.
    pub(crate) fn only_type(self, module: &Module, overloads: &[Type]) -> Option<Type> {
        let element = |other: usize| Some(module.scalar_type(*overloads.get(other)?));
        let shape = |other: usize| Some(module.vector_shape(*overloads.get(other)?));
        Some(match self {
            Self::Integer(bits) => Type::int(bits),
            Self::Double => Type::DOUBLE,
            Self::Pointer => Type::PTR,
            Self::Token => Type::TOKEN,
            Self::Metadata => Type::METADATA,
            Self::Same(other) => *overloads.get(other)?,
            Self::ElementOf(other) => shape(other)?.and(element(other))?,
            Self::MaskOf(other) => module.shaped(Type::I1, shape(other)?),
            Self::FractionOf(other, count) => {
                let (length, scalable) = shape(other)?.filter(|(length, _)| length % count == 0)?;
                module.shaped(element(other)?, Some((length / count, scalable)))
            }
            Self::Overloaded(_) | Self::PointersLike(_) => return None,
        })
    }

    pub(crate) fn is_overloaded(self) -> bool {
        matches!(self, Self::Overloaded(_) | Self::PointersLike(_))
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Signature(&'static str);

impl Signature {
    pub(super) fn new(text: &'static str) -> Self {
        Self(text)
    }

    #[cfg(test)]
    pub(super) fn text(self) -> &'static str {
        self.0
    }

    pub(crate) fn results(self) -> impl Iterator<Item = Pattern> {
        self.0
            .split(' ')
            .take_while(|&word| word != "<-")
            .filter_map(Pattern::read)
    }

    /// Each parameter, and whether its argument must be a literal.
    pub(crate) fn parameters(self) -> impl Iterator<Item = (Pattern, bool)> {
        let words = self.0.split(' ').skip_while(|&word| word != "<-");
        words.filter_map(|word| Some((Pattern::read(word)?, word.ends_with('!'))))
    }

    pub(crate) fn is_variadic(self) -> bool {
        self.0.ends_with("...")
    }

    pub(crate) fn is_overloaded(self) -> bool {
        self.results()
            .chain(self.parameters().map(|parameter| parameter.0))
            .any(Pattern::is_overloaded)
    }
}
