//! The types of generated values, their constants, and the values that are in scope at some point.

use std::fmt;

use fastrand::Rng;

use super::pick;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ty {
    Int(u32),
    Vector {
        lanes: u32,
        bits: u32,
    },
    Float,
    Double,
    /// `{ i8, i32 }`, which has padding.
    Pair,
    Pointer,
}

pub(super) const BOOL: Ty = Ty::Int(1);

impl fmt::Display for Ty {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(bits) => write!(formatter, "i{bits}"),
            Self::Vector { lanes, bits } => write!(formatter, "<{lanes} x i{bits}>"),
            Self::Float => formatter.write_str("float"),
            Self::Double => formatter.write_str("double"),
            Self::Pair => formatter.write_str("{ i8, i32 }"),
            Self::Pointer => formatter.write_str("ptr"),
        }
    }
}

impl Ty {
    /// The width of an integer, or of a vector's lanes.
    pub fn lane_bits(self) -> Option<u32> {
        match self {
            Self::Int(bits) | Self::Vector { bits, .. } => Some(bits),
            _ => None,
        }
    }

    /// An integer or vector of the same shape, with lanes of another width.
    pub fn with_lane_bits(self, bits: u32) -> Self {
        match self {
            Self::Vector { lanes, .. } => Self::Vector { lanes, bits },
            _ => Self::Int(bits),
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    /// The bytes that a store writes.
    pub fn size(self) -> u64 {
        match self {
            Self::Int(bits) => bits.div_ceil(8).into(),
            Self::Vector { lanes, bits } => (lanes * bits).div_ceil(8).into(),
            Self::Float => 4,
            Self::Double | Self::Pair | Self::Pointer => 8,
        }
    }

    /// How the name of an intrinsic spells an integer or a vector.
    pub fn suffix(self) -> String {
        match self {
            Self::Vector { lanes, bits } => format!("v{lanes}i{bits}"),
            _ => self.to_string(),
        }
    }

    /// A constant, mostly one at which some rule of algebra starts or stops holding.
    pub fn constant(self, random: &mut Rng) -> String {
        const FLOATS: [&str; 9] = [
            "0.0",
            "-0.0",
            "1.0",
            "-1.0",
            "2.0",
            "0.5",
            "3.0",
            "0x7FF0000000000000",
            "0x7FF8000000000000",
        ];
        match self {
            Self::Int(1) => pick(random, &["true", "false"]).into(),
            Self::Int(bits) => integer(random, bits).to_string(),
            Self::Vector { lanes, bits } => {
                let splat = random.bool().then(|| Self::Int(bits).constant(random));
                let lane = |_| {
                    format!(
                        "i{bits} {}",
                        splat
                            .clone()
                            .unwrap_or_else(|| Self::Int(bits).constant(random))
                    )
                };
                format!("<{}>", Vec::from_iter((0..lanes).map(lane)).join(", "))
            }
            Self::Float | Self::Double => pick(random, &FLOATS).into(),
            Self::Pair => format!(
                "{{ i8 {}, i32 {} }}",
                integer(random, 8),
                integer(random, 32)
            ),
            Self::Pointer => "@shared".into(),
        }
    }
}

/// A number that fits in this many bits, read as signed.
pub(super) fn integer(random: &mut Rng, bits: u32) -> i128 {
    let spare_bits = i128::BITS - bits;
    let least = i128::MIN >> spare_bits;
    let number = match random.u8(..10) {
        0..5 => pick(random, &[0, 0, 0, 1, 1, 1, -1, -1, 2, 2, 3, 4, 8, 8, -2]),
        5 => pick(random, &[least, !least]),
        6 => i128::from(bits) - pick(random, &[1, 1, 0]),
        7 => (1i128 << random.u32(..bits)).wrapping_sub(random.bool().into()),
        _ => random.i128(-20..20),
    };
    number << spare_bits >> spare_bits
}

/// An instruction with two operands, in parts that can be put together in another way.
#[derive(Clone)]
pub(super) struct Expression {
    /// The opcode, or `icmp` or `fcmp`.
    pub opcode: &'static str,
    /// The flags or the predicate.
    pub modifier: String,
    /// That of the operands.
    pub ty: Ty,
    pub operands: [String; 2],
}

#[derive(Clone)]
pub(super) struct Value {
    pub name: String,
    pub ty: Ty,
    pub expression: Option<Expression>,
}

/// A pointer, with the bytes that may be accessed from it and their alignment.
#[derive(Clone)]
pub(super) struct Place {
    pub name: String,
    pub size: u64,
    pub align: u64,
    /// What is mostly stored there.
    pub ty: Ty,
    pub is_writable: bool,
}

/// What the name of each argument starts with.
pub(super) const ARGUMENT_PREFIX: &str = "%a";

impl Place {
    pub fn is_argument(&self) -> bool {
        self.name.starts_with(ARGUMENT_PREFIX)
    }
}

/// What an instruction may use.
#[derive(Clone, Default)]
pub(super) struct Scope {
    pub values: Vec<Value>,
    pub places: Vec<Place>,
    /// How many back edges have been taken so far, as an `i8`. It ends every loop.
    pub trips: String,
}

/// One of a list, mostly a late one, so that instructions form chains.
pub(super) fn pick_recent<T: Clone>(random: &mut Rng, items: &[T]) -> Option<T> {
    let mut draw = || random.u32(..items.len().max(1) as u32) as usize;
    let age = draw().min(draw());
    items.iter().nth_back(age).cloned()
}

impl Scope {
    pub fn pick_where(
        &self,
        random: &mut Rng,
        is_wanted: impl Fn(&Value) -> bool,
    ) -> Option<Value> {
        let wanted: Vec<&Value> = self
            .values
            .iter()
            .filter(|value| is_wanted(value))
            .collect();
        pick_recent(random, &wanted).cloned()
    }
}
