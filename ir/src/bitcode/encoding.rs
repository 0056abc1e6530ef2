//! How the words of the language, alignments and integers become numbers.

use super::bitstream::Operands;
use super::problem::{Result, damaged, past_limit, require, unknown};
use crate::support::limits::{MAX_ADDRESS_SPACE, MAX_ALIGNMENT, MAX_DIGITS, MAX_INT_BITS};
use crate::{
    ComdatKind, DllStorage, Flags, Linkage, Opcode, Ordering, Predicate, RecordKind, RmwOperation,
    TailKind, ThreadLocal, Type, UnnamedAddr, Visibility,
};
use num_bigint::{BigInt, BigUint, Sign};

/// The number of each member of a small set.
pub(super) struct CodeTable<T: 'static> {
    /// What a message calls a member.
    name: &'static str,
    rows: &'static [(T, u64)],
}

impl<T: Copy + PartialEq> CodeTable<T> {
    /// There is none for what is newer than the known format.
    #[inline]
    pub fn find_code(&self, member: T) -> Option<u64> {
        let row = self.rows.iter().find(|(known, _)| *known == member);
        row.map(|&(_, code)| code)
    }

    /// For a table that lists every member.
    #[inline]
    pub fn code(&self, member: T) -> u64 {
        self.find_code(member)
            .expect("the table lists every member")
    }

    pub fn rows(&self) -> impl Iterator<Item = (T, u64)> {
        self.rows.iter().copied()
    }

    #[inline]
    pub fn find_member(&self, code: u64) -> Option<T> {
        let row = self.rows.iter().find(|&&(_, known)| known == code);
        row.map(|&(member, _)| member)
    }

    #[inline]
    pub fn member(&self, code: u64) -> Result<T> {
        self.find_member(code)
            .ok_or_else(|| unknown(self.name, code))
    }
}

macro_rules! code_tables {
    ($($(#[$meta:meta])* $table:ident: $ty:ty = $name:literal { $($member:expr => $code:expr),* $(,)? })*) => {$(
        $(#[$meta])*
        pub(super) const $table: CodeTable<$ty> = CodeTable { name: $name, rows: &[$(($member, $code)),*] };
    )*};
}

code_tables! {
    /// The code of the record for each type without parts.
    SIMPLE_TYPES: Type = "type record" {
        Type::VOID => 2, Type::FLOAT => 3, Type::DOUBLE => 4, Type::LABEL => 5, Type::HALF => 10,
        Type::X86_FP80 => 13, Type::FP128 => 14, Type::PPC_FP128 => 15, Type::METADATA => 16,
        Type::X86_MMX => 17, Type::TOKEN => 22, Type::BFLOAT => 23, Type::X86_AMX => 24,
    }
    /// The last line has the codes of releases before 3.6. They are only read, and Zig writes them
    /// still.
    LINKAGES: Linkage = "linkage" {
        Linkage::External => 0, Linkage::Appending => 2, Linkage::Internal => 3, Linkage::ExternWeak => 7,
        Linkage::Common => 8, Linkage::Private => 9, Linkage::AvailableExternally => 12,
        Linkage::Weak => 16, Linkage::WeakOdr => 17, Linkage::LinkOnce => 18, Linkage::LinkOnceOdr => 19,
        Linkage::Weak => 1, Linkage::LinkOnce => 4, Linkage::WeakOdr => 10, Linkage::LinkOnceOdr => 11,
    }
    VISIBILITIES: Visibility = "visibility" {
        Visibility::Default => 0, Visibility::Hidden => 1, Visibility::Protected => 2,
    }
    DLL_STORAGES: Option<DllStorage> = "DLL storage" {
        None => 0, Some(DllStorage::Import) => 1, Some(DllStorage::Export) => 2,
    }
    THREAD_LOCALS: Option<ThreadLocal> = "thread-local model" {
        None => 0, Some(ThreadLocal::GeneralDynamic) => 1, Some(ThreadLocal::LocalDynamic) => 2,
        Some(ThreadLocal::InitialExec) => 3, Some(ThreadLocal::LocalExec) => 4,
    }
    UNNAMED_ADDRS: Option<UnnamedAddr> = "kind of `unnamed_addr`" {
        None => 0, Some(UnnamedAddr::Everywhere) => 1, Some(UnnamedAddr::Local) => 2,
    }
    COMDAT_KINDS: ComdatKind = "kind of comdat" {
        ComdatKind::Any => 1, ComdatKind::ExactMatch => 2, ComdatKind::Largest => 3,
        ComdatKind::NoDeduplicate => 4, ComdatKind::SameSize => 5,
    }
    CODE_MODELS: Option<&[u8]> = "code model" {
        None => 0, Some(b"tiny") => 1, Some(b"small") => 2, Some(b"kernel") => 3, Some(b"medium") => 4,
        Some(b"large") => 5,
    }
    ORDERINGS: Ordering = "ordering" {
        Ordering::Unordered => 1, Ordering::Monotonic => 2, Ordering::Acquire => 3, Ordering::Release => 4,
        Ordering::AcquireRelease => 5, Ordering::SequentiallyConsistent => 6,
    }
    RMW_OPERATIONS: RmwOperation = "`atomicrmw` operation" {
        RmwOperation::Xchg => 0, RmwOperation::Add => 1, RmwOperation::Sub => 2, RmwOperation::And => 3,
        RmwOperation::Nand => 4, RmwOperation::Or => 5, RmwOperation::Xor => 6, RmwOperation::Max => 7,
        RmwOperation::Min => 8, RmwOperation::UMax => 9, RmwOperation::UMin => 10,
        RmwOperation::FAdd => 11, RmwOperation::FSub => 12, RmwOperation::FMax => 13,
        RmwOperation::FMin => 14, RmwOperation::UIncWrap => 15, RmwOperation::UDecWrap => 16,
        RmwOperation::USubCond => 17, RmwOperation::USubSat => 18, RmwOperation::FMaximum => 19,
        RmwOperation::FMinimum => 20,
    }
    /// The number also says whether the comparison is of integers or of floats.
    PREDICATES: (Opcode, Predicate) = "predicate" {
        (Opcode::ICmp, Predicate::Eq) => 32, (Opcode::ICmp, Predicate::Ne) => 33,
        (Opcode::ICmp, Predicate::Ugt) => 34, (Opcode::ICmp, Predicate::Uge) => 35,
        (Opcode::ICmp, Predicate::Ult) => 36, (Opcode::ICmp, Predicate::Ule) => 37,
        (Opcode::ICmp, Predicate::Sgt) => 38, (Opcode::ICmp, Predicate::Sge) => 39,
        (Opcode::ICmp, Predicate::Slt) => 40, (Opcode::ICmp, Predicate::Sle) => 41,
        (Opcode::FCmp, Predicate::False) => 0, (Opcode::FCmp, Predicate::Oeq) => 1,
        (Opcode::FCmp, Predicate::Ogt) => 2, (Opcode::FCmp, Predicate::Oge) => 3,
        (Opcode::FCmp, Predicate::Olt) => 4, (Opcode::FCmp, Predicate::Ole) => 5,
        (Opcode::FCmp, Predicate::One) => 6, (Opcode::FCmp, Predicate::Ord) => 7,
        (Opcode::FCmp, Predicate::Uno) => 8, (Opcode::FCmp, Predicate::Ueq) => 9,
        (Opcode::FCmp, Predicate::Ugt) => 10, (Opcode::FCmp, Predicate::Uge) => 11,
        (Opcode::FCmp, Predicate::Ult) => 12, (Opcode::FCmp, Predicate::Ule) => 13,
        (Opcode::FCmp, Predicate::Une) => 14, (Opcode::FCmp, Predicate::True) => 15,
    }
    /// The code of each debug record: `[location, variable, expression, value]`, for an assignment
    /// also `[id, address expression, address]`, and for a label `[location, label]`.
    DEBUG_RECORDS: RecordKind = "function record" {
        RecordKind::Value => 61, RecordKind::Declare => 62, RecordKind::Assign => 63,
        RecordKind::Label => 65, RecordKind::DeclareValue => 66,
    }
    /// These are bits of the word that [`call_word`] describes. LLVM sets both for `musttail`.
    TAIL_KINDS: Option<TailKind> = "tail marker" {
        None => 0, Some(TailKind::Tail) => 1, Some(TailKind::MustTail) => 1 << 14 | 1,
        Some(TailKind::MustTail) => 1 << 14, Some(TailKind::NoTail) => 1 << 16,
    }
}

/// The word of a call that holds its calling convention and marks.
pub(super) mod call_word {
    pub const TAIL_MASK: u64 = 1 | 1 << 14 | 1 << 16;
    pub const CONVENTION_SHIFT: u32 = 1;
    pub const MAX_CONVENTION: u64 = 1023;
    pub const HAS_FUNCTION_TYPE: u64 = 1 << 15;
    pub const HAS_FAST_MATH_FLAGS: u64 = 1 << 17;
    /// An `invoke` has the convention unshifted, and this mark.
    pub const INVOKE_HAS_FUNCTION_TYPE: u64 = 1 << 13;
}

/// The word of an `alloca` that holds its flags, between two parts of its alignment.
pub(super) mod alloca_word {
    pub const IN_ALLOCA: u64 = 1 << 5;
    pub const HAS_ALLOCATED_TYPE: u64 = 1 << 6;
    pub const SWIFT_ERROR: u64 = 1 << 7;

    pub fn from_alignment(code: u64) -> u64 {
        code & 31 | code >> 5 << 8
    }

    pub fn alignment(word: u64) -> u64 {
        word & 31 | word >> 8 << 5
    }
}

/// The word of a variable that holds two flags below its address space.
pub(super) mod variable_word {
    pub const IS_CONSTANT: u64 = 1;
    pub const HAS_VALUE_TYPE: u64 = 1 << 1;
    pub const ADDRESS_SPACE_SHIFT: u32 = 2;
}

/// The version of the module block in which operands are relative and names are in the string
/// table.
pub(super) const MODULE_VERSION: u64 = 2;
/// An attribute group's place. The result is 0, and the parameters follow.
pub(super) const FUNCTION_PLACE: u64 = u32::MAX as u64;
/// In an operand bundle, this stands before an operand that is metadata.
pub(super) const BUNDLE_METADATA_MARKER: u64 = 1 << 31;
/// The sync scopes that every module has, in the order of their numbers.
pub(super) const FIXED_SYNC_SCOPES: [&[u8]; 2] = [b"singlethread", b""];
/// The lengths in a record of metadata strings are in chunks of this many bits.
pub(super) const STRING_LENGTH_CHUNK: u32 = 6;

/// The operator with this number, among the opcodes of one family.
#[inline]
pub(super) fn operator(code: u64, is_of_family: impl Fn(Opcode) -> bool) -> Result<Opcode> {
    let has_code = |opcode: &Opcode| opcode.operator_code().map(u64::from) == Some(code);
    let found = Opcode::ALL
        .iter()
        .copied()
        .filter(|&opcode| is_of_family(opcode))
        .find(has_code);
    found.ok_or_else(|| unknown("operator for these operands", code))
}

/// The bit of each flag, for the opcodes that allow it.
pub(super) struct FlagBits(&'static [(Flags, u64)]);

#[rustfmt::skip]
impl FlagBits {
    const ARITHMETIC: Self = Self(&[
        (Flags::NUW, 1), (Flags::NSW, 1 << 1),
        (Flags::EXACT, 1), (Flags::DISJOINT, 1), (Flags::NNEG, 1), (Flags::SAME_SIGN, 1),
    ]);
    const FAST_MATH: Self = Self(&[
        (Flags::NNAN, 1 << 1), (Flags::NINF, 1 << 2), (Flags::NSZ, 1 << 3), (Flags::ARCP, 1 << 4),
        (Flags::CONTRACT, 1 << 5), (Flags::AFN, 1 << 6), (Flags::REASSOC, 1 << 7),
    ]);
    const GEP: Self = Self(&[(Flags::IN_BOUNDS, 1), (Flags::NUSW, 1 << 1), (Flags::NUW, 1 << 2)]);
    pub const INLINE_ASM: Self = Self(&[
        (Flags::SIDE_EFFECT, 1), (Flags::ALIGN_STACK, 1 << 1), (Flags::INTEL_DIALECT, 1 << 2),
        (Flags::UNWIND, 1 << 3),
    ]);
}

impl FlagBits {
    #[inline]
    pub fn of(opcode: Opcode) -> &'static Self {
        match opcode {
            Opcode::GetElementPtr => &Self::GEP,
            // These take fast-math flags only after the known format.
            Opcode::UIToFP | Opcode::SIToFP => &Self::ARITHMETIC,
            _ if opcode.allowed_flags().contains(Flags::FAST) => &Self::FAST_MATH,
            _ => &Self::ARITHMETIC,
        }
    }

    #[inline]
    pub fn encode(&self, flags: Flags) -> u64 {
        let rows = self.0.iter().filter(|(flag, _)| flags.contains(*flag));
        rows.fold(0, |word, (_, bit)| word | bit)
    }

    #[inline]
    pub fn decode(&self, word: u64) -> Flags {
        let rows = self.0.iter().filter(|(_, bit)| word & bit != 0);
        rows.fold(Flags::NONE, |flags, &(flag, _)| flags | flag)
    }
}

#[inline]
pub(super) fn decode_flags(opcode: Opcode, word: u64) -> Result<Flags> {
    if word == 0 {
        return Ok(Flags::NONE);
    }
    let bits = FlagBits::of(opcode);
    let flags = bits.decode(word) & opcode.allowed_flags();
    if bits.encode(flags) != word {
        return Err(unknown(&format!("set of flags for `{opcode}`"), word));
    }
    // `inbounds` implies `nusw`, which is then neither written nor stored.
    Ok(if flags.contains(Flags::IN_BOUNDS) {
        flags - Flags::NUSW
    } else {
        flags
    })
}

/// The logarithm plus one, or zero for none.
pub(super) fn encode_alignment(alignment: Option<u64>) -> u64 {
    alignment.map_or(0, |bytes| u64::from(bytes.trailing_zeros()) + 1)
}

#[inline]
pub(super) fn decode_alignment(code: u64) -> Result<Option<u64>> {
    require(
        code <= u64::from(MAX_ALIGNMENT.ilog2()) + 1,
        "an alignment is too large",
    )?;
    Ok(code.checked_sub(1).map(|logarithm| 1 << logarithm))
}

pub(super) fn decode_address_space(number: u64) -> Result<u32> {
    require(
        number <= MAX_ADDRESS_SPACE.into(),
        "an address space has more than 24 bits",
    )?;
    Ok(number as u32)
}

pub(super) fn decode_int_width(bits: u64) -> Result<u32> {
    match u32::try_from(bits) {
        Ok(bits @ 1..=MAX_INT_BITS) => Ok(bits),
        _ => Err(damaged(format!("an integer has {bits} bits"))),
    }
}

/// The magnitude above a sign bit, so that small negative numbers are short too.
#[inline]
pub(super) fn encode_signed(value: i64) -> u64 {
    value.unsigned_abs() << 1 | u64::from(value < 0)
}

#[inline]
pub(super) fn decode_signed(word: u64) -> i64 {
    let magnitude = (word >> 1) as i64;
    match word {
        // The lowest number has no magnitude that fits, and is written as minus zero.
        1 => i64::MIN,
        _ if word & 1 == 1 => -magnitude,
        _ => magnitude,
    }
}

/// The two's complement of an integer of this width as words, lowest first, each written as if it
/// were signed. Words of zeros at the top are left out.
pub(super) fn encode_wide(value: &BigInt, bits: u32) -> Vec<u64> {
    let unsigned = match value.sign() {
        Sign::Minus => value + (BigInt::from(1) << bits),
        Sign::NoSign => return vec![0],
        Sign::Plus => value.clone(),
    };
    unsigned
        .iter_u64_digits()
        .map(|word| encode_signed(word as i64))
        .collect()
}

pub(super) fn decode_wide(words: &[u64], bits: u32, is_signed: bool) -> Result<BigInt> {
    /// A decimal digit holds a little more than this many bits.
    const BITS_PER_DIGIT: usize = 3;
    let bytes: Vec<u8> = words
        .iter()
        .flat_map(|&word| decode_signed(word).to_le_bytes())
        .collect();
    let mut value = BigInt::from(BigUint::from_bytes_le(&bytes));
    if value.bits() > bits.into() {
        value &= (BigInt::from(1) << bits) - 1;
    }
    if is_signed && value.bit((bits - 1).into()) {
        value -= BigInt::from(1) << bits;
    }
    if value.bits() > (MAX_DIGITS * BITS_PER_DIGIT) as u64 {
        return Err(past_limit("a number is too long to print"));
    }
    Ok(value)
}

/// Appends the bounds of a range of integers of this width.
pub(super) fn encode_range(bounds: [BigInt; 2], bits: u32, record: &mut Vec<u64>) {
    if bits <= 64 {
        record.extend(bounds.map(|bound| encode_signed(i64::try_from(bound).unwrap_or(0))));
        return;
    }
    let [start, end] = bounds.map(|bound| encode_wide(&bound, bits));
    record.push(start.len() as u64 | (end.len() as u64) << 32);
    record.extend(start.into_iter().chain(end));
}

pub(super) fn decode_range(operands: &mut Operands<'_>, bits: u32) -> Result<[BigInt; 2]> {
    if bits <= 64 {
        return Ok([operands.take()?, operands.take()?].map(|word| decode_signed(word).into()));
    }
    let lengths = operands.take()?;
    let start = operands.take_many(lengths & 0xffff_ffff)?;
    let end = operands.take_many(lengths >> 32)?;
    Ok([
        decode_wide(start, bits, true)?,
        decode_wide(end, bits, true)?,
    ])
}

/// A range of offsets, as `initializes` and `inrange` have.
pub(super) fn decode_offsets(operands: &mut Operands<'_>, bits: u32) -> Result<(i64, i64)> {
    match decode_range(operands, bits)?.map(i64::try_from) {
        [Ok(start), Ok(end)] if start < end => Ok((start, end)),
        _ => Err(damaged("a range of offsets is empty or too wide")),
    }
}
