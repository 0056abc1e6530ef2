//! The intrinsics of x86 that shift the lanes of a vector. Unlike LLVM's own shifts, they take any
//! count: a logical one then leaves zero, and an arithmetic one the sign.

use irpipe_ir::{Function, Inst, Opcode, Type, TypeKind};

/// Where the count of a shift is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Count {
    /// In the low [`COUNT_BITS`] of a vector.
    LowBits,
    /// In a scalar, or for each lane in the same lane of a vector.
    ByLane,
}

pub(super) const COUNT_BITS: u32 = 64;

/// What a call does, if it is of such a shift.
pub(super) fn shift(f: &Function<'_>, call: Inst) -> Option<(Opcode, Count)> {
    let (opcode, count) = shift_named(f.global(f.called_global(call)?).name())?;
    has_types_of_shift(f, call, count).then_some((opcode, count))
}

/// For a name like `llvm.x86.sse2.psrl.w` or `llvm.x86.avx2.psllv.d.256`.
fn shift_named(name: &[u8]) -> Option<(Opcode, Count)> {
    let mut words = str::from_utf8(name)
        .ok()?
        .strip_prefix("llvm.x86.")?
        .split('.');
    let [extension, operation, lane] = [words.next()?, words.next()?, words.next()?];
    if !matches!(extension, "sse2" | "avx2" | "avx512") || !matches!(lane, "w" | "d" | "q") {
        return None;
    }
    let (stem, suffix) = operation.split_at_checked("psll".len())?;
    let opcode = match stem {
        "psll" => Opcode::Shl,
        "psrl" => Opcode::LShr,
        "psra" => Opcode::AShr,
        _ => return None,
    };
    match suffix {
        "" => Some((opcode, Count::LowBits)),
        "i" | "v" => Some((opcode, Count::ByLane)),
        _ => None,
    }
}

/// Whether a call has the types of such a shift, which nothing has verified.
fn has_types_of_shift(f: &Function<'_>, call: Inst, count: Count) -> bool {
    let shape = |ty| match f.type_kind(ty) {
        TypeKind::Vector {
            element,
            length,
            scalable: false,
        } => Some((element.int_bits()?, length)),
        _ => None,
    };
    let types = Vec::from_iter(f.call_arguments(call).map(|argument| f.type_of(argument)));
    let [value, amount] = types[..] else {
        return false;
    };
    let fits = match (count, shape(amount)) {
        (Count::LowBits, Some((bits, length))) => {
            COUNT_BITS.is_multiple_of(bits) && bits * length >= COUNT_BITS
        }
        (Count::LowBits, None) => false,
        (Count::ByLane, _) => amount == value || amount == Type::I32,
    };
    fits && value == f.type_of(call)
        && matches!(shape(value), Some((16 | 32 | 64, _)))
        && !f.data_layout().is_big_endian()
}
