//! Integer constants of any width, to compute with.

use std::fmt;

use irpipe_ir::semantics::fold::{Integer, integer};
use irpipe_ir::{Constant, Flags, Module, Opcode, Predicate, Type, Value};

/// An integer of any width, as LLVM's `APInt` is. It computes as the instructions do.
///
/// ```
/// use irpipe::utilities::Int;
/// use irpipe::{Flags, Module, Opcode, Predicate, Type};
///
/// let module = Module::new();
/// let lanes = module.vector_type(Type::I8, 4)?;
/// let hundred = Int::of(&module, module.int(lanes, 100)).unwrap();
/// let doubled = hundred.combine(Opcode::Add, Flags::NONE, &hundred).unwrap();
/// assert_eq!((doubled.as_int(), doubled.as_unsigned()), (Some(-56), Some(200)));
/// assert_eq!(hundred.combine(Opcode::Add, Flags::NSW, &hundred), None);
/// assert!(doubled.compare(Predicate::Slt, &hundred));
/// assert_eq!(doubled.to_constant(&module, lanes), module.int(lanes, 200));
///
/// let huge = Int::new(200, 1).combine(Opcode::Shl, Flags::NONE, &Int::new(200, 150)).unwrap();
/// assert_eq!((huge.exact_log2(), huge.resize(64, false).as_int()), (Some(150), Some(0)));
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Int {
    bits: u32,
    /// Read as unsigned.
    number: Integer,
}

impl Int {
    /// A number, wrapped to this width.
    pub fn new(bits: u32, number: i64) -> Self {
        Self {
            bits,
            number: Integer::from(number).wrap(bits),
        }
    }

    /// An integer constant, or the one that is in every lane of a vector.
    pub fn of(module: &Module, value: impl Into<Value>) -> Option<Self> {
        let value = value.into();
        let constant = module.constant(value)?;
        let bits = module.scalar_type(module.type_of(value)).int_bits()?;
        match constant {
            Constant::Splat(lane) => Self::of(module, lane),
            Constant::Zero => Some(Self::new(bits, 0)),
            _ => Some(Self {
                bits,
                number: Integer::of_constant(constant, bits)?,
            }),
        }
    }

    /// The constant of an integer type, or of a vector with it in every lane.
    ///
    /// # Panics
    /// If the type has another width.
    #[track_caller]
    pub fn to_constant(&self, module: &Module, ty: Type) -> Value {
        let lane = module.scalar_type(ty);
        assert_eq!(
            lane.int_bits(),
            Some(self.bits),
            "the type has another width"
        );
        module.wide_int(ty, &self.number.big().to_signed_bytes_le())
    }

    /// Its width.
    pub fn bits(&self) -> u32 {
        self.bits
    }

    /// Read as signed, if that fits.
    pub fn as_int(&self) -> Option<i64> {
        let number = self.number.signed(self.bits);
        number.fits(i64::BITS, true).then(|| number.low() as i64)
    }

    /// Read as unsigned, if that fits.
    pub fn as_unsigned(&self) -> Option<u64> {
        self.number
            .fits(u64::BITS, false)
            .then(|| self.number.low() as u64)
    }

    /// The position of its one set bit, if it is a power of two.
    pub fn exact_log2(&self) -> Option<u32> {
        self.number
            .trailing_zeros()
            .filter(|&lowest| lowest + 1 == self.number.length())
    }

    /// The result of an instruction on two integers; none where that is poison or undefined.
    ///
    /// # Panics
    /// This and the next panic if the widths differ, or the operation is not one on integers.
    #[track_caller]
    pub fn combine(&self, opcode: Opcode, flags: Flags, other: &Self) -> Option<Self> {
        assert_eq!(self.bits, other.bits, "the integers differ in width");
        assert!(
            matches!(opcode, irpipe_ir::integer_binary!()),
            "`{opcode}` is not on two integers"
        );
        let number = integer::binary(opcode, flags, self.bits, &self.number, &other.number).ok()?;
        Some(Self {
            bits: self.bits,
            number,
        })
    }

    /// The result of `icmp`.
    #[track_caller]
    pub fn compare(&self, predicate: Predicate, other: &Self) -> bool {
        assert_eq!(self.bits, other.bits, "the integers differ in width");
        integer::compare(
            predicate,
            Flags::NONE,
            self.bits,
            &self.number,
            &other.number,
        )
        .unwrap_or_else(|_| panic!("`icmp` has no predicate `{predicate}`"))
    }

    /// At another width: cut, or filled with its sign or with zeros.
    #[must_use]
    pub fn resize(&self, bits: u32, is_signed: bool) -> Self {
        Self {
            bits,
            number: self.number.read_as(self.bits, is_signed).wrap(bits),
        }
    }
}

/// As signed, which is how IR spells it.
impl fmt::Display for Int {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number.signed(self.bits).fmt(formatter)
    }
}
