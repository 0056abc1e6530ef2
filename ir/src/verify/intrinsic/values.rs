//! Rules about the literal arguments and overloaded types of single intrinsics, beyond what a
//! signature can say.

use super::{Requirement, need};
use crate::model::attribute::Argument;
use crate::verify::calls::Call;
use crate::{AttributeKind, IntrinsicKind, Opcode, Place, Predicate, Type};

const ROUNDING_MODES: &str =
    "round.tonearest round.downward round.upward round.towardzero round.tonearestaway";
const EXCEPTION_MODES: &str = "fpexcept.ignore fpexcept.maytrap fpexcept.strict";

/// The first release that wants the mask of `llvm.ptrmask` to be as wide as an index.
const PTRMASK_WIDTH: u32 = 18;
/// The first release that checks the result of `llvm.get.dynamic.area.offset`.
const AREA_OFFSET_WIDTH: u32 = 21;

impl Call<'_> {
    /// A literal argument. One that is not a literal has been reported already.
    pub(super) fn literal(&self, at: usize) -> i64 {
        self.module.as_int(self.argument(at)).unwrap_or(i64::MAX)
    }

    fn shape(&self, ty: Type) -> Option<(u32, bool)> {
        self.module.vector_shape(ty)
    }

    fn lanes(&self, ty: Type) -> i64 {
        self.shape(ty).map_or(1, |(length, _)| length.into())
    }

    fn is_scalable(&self, ty: Type) -> bool {
        self.shape(ty).is_some_and(|(_, is_scalable)| is_scalable)
    }

    fn lane(&self, ty: Type) -> Type {
        self.module.scalar_type(ty)
    }

    fn lane_bits(&self, ty: Type) -> i64 {
        self.module.size_in_bits(self.lane(ty)).unwrap_or(0) as i64
    }

    /// The text of an argument like `metadata !"round.upward"`.
    fn word(&self, at: usize) -> Option<&bstr::BStr> {
        self.module.as_string(self.argument(at).as_metadata()?)
    }

    fn is_word_of(&self, at: usize, words: &str) -> bool {
        self.word(at)
            .is_some_and(|given| words.split(' ').any(|word| word == given))
    }

    fn is_predicate(&self, at: usize, opcode: Opcode) -> bool {
        let predicate = self.word(at).and_then(Predicate::from_keyword);
        predicate.is_some_and(|given| {
            given.suits(opcode) && !matches!(given, Predicate::True | Predicate::False)
        })
    }

    fn alignment(&self, at: usize) -> u64 {
        self.attribute(at, AttributeKind::Alignment)
            .and_then(crate::Attribute::as_int)
            .unwrap_or(0)
    }
}

pub(super) fn check(call: &Call<'_>, kind: IntrinsicKind) -> Requirement {
    use IntrinsicKind::*;
    let result = call.result;
    let keeps_shape = || call.shape(call.ty(0)) == call.shape(result);
    let is_within = |at, highest| (0..=highest).contains(&call.literal(at));
    match kind {
        Bswap => need(
            call.lane_bits(result) % 16 == 0,
            "a width that is a multiple of 16 bits",
        ),
        Scmp | Ucmp => need(
            call.lane_bits(result) >= 2 && keeps_shape(),
            "a result of 2 bits or more for each lane",
        ),
        Lrint | Llrint | Lround | Llround => need(
            keeps_shape(),
            "as many lanes in its result as in its argument",
        ),
        IsFpclass | VpIsFpclass => need(is_within(1, 1023), "a mask from 0 to 1023"),
        FptruncRound => need(
            call.is_word_of(1, ROUNDING_MODES),
            "a fixed rounding mode, such as !\"round.upward\"",
        ),
        Prefetch => need(
            is_within(1, 1) && is_within(2, 3) && is_within(3, 1),
            "0 or 1 for read or write, a locality from 0 to 3, and 0 or 1 for the cache",
        ),
        InvariantStart => need(call.literal(0) >= -1, "a size that is -1 or more"),
        RelocNone => need(call.word(0).is_some(), "a metadata string"),
        SmulFix | SmulFixSat | SdivFix | SdivFixSat => need(
            is_within(2, call.lane_bits(result) - 1),
            "a scale below the width of its operands",
        ),
        UmulFix | UmulFixSat | UdivFix | UdivFixSat => need(
            is_within(2, call.lane_bits(result)),
            "a scale no larger than the width of its operands",
        ),
        MemcpyElementUnorderedAtomic
        | MemmoveElementUnorderedAtomic
        | MemsetElementUnorderedAtomic => check_atomic_transfer(call),
        ExperimentalMemsetPattern => need(
            call.module.is_sized(call.ty(1)),
            "a pattern that has a size",
        ),
        MaskedLoad | MaskedGather => check_masked_alignment(call, 1),
        MaskedStore | MaskedScatter => check_masked_alignment(call, 2),
        PreserveArrayAccessIndex | PreserveStructAccessIndex => need(
            call.attribute(0, AttributeKind::ElementType).is_some(),
            "`elementtype` on its first argument",
        ),
        Ptrmask => check_pointer_mask(call),
        GetDynamicAreaOffset if call.module.release() >= AREA_OFFSET_WIDTH => {
            let layout = call.module.data_layout();
            let bits = layout.pointer_bits(layout.alloca_address_space());
            need(
                result.int_bits() == Some(bits),
                "a result as wide as a pointer to the stack",
            )
        }
        MatrixMultiply | MatrixTranspose | MatrixColumnMajorLoad | MatrixColumnMajorStore => {
            check_matrix(call, kind)
        }
        _ => check_vector(call, kind),
    }
}

fn check_vector(call: &Call<'_>, kind: IntrinsicKind) -> Requirement {
    use IntrinsicKind::*;
    let result = call.result;
    match kind {
        GetActiveLaneMask => need(
            call.lane(result) == Type::I1,
            "a vector of i1 as its result",
        ),
        ExperimentalGetVectorLength => need(call.literal(1) > 0, "a positive vectorization factor"),
        Stepvector | ExperimentalStepvector => need(
            call.lane(result).int_bits() >= Some(8),
            "a result whose lanes are integers of 8 bits or more",
        ),
        ExperimentalVectorMatch => {
            let [haystack, needles] = [call.ty(0), call.ty(1)];
            let is_fixed = call.shape(needles).is_some() && !call.is_scalable(needles);
            need(
                is_fixed
                    && call.lane(haystack).is_int()
                    && call.lane(haystack) == call.lane(needles),
                "two vectors of one integer type, the second of fixed length",
            )
        }
        VectorInsert | ExperimentalVectorInsert => {
            check_subvector(call, result, call.ty(1), call.literal(2))
        }
        VectorExtract | ExperimentalVectorExtract => {
            check_subvector(call, call.ty(0), result, call.literal(1))
        }
        VectorSplice | ExperimentalVectorSplice | ExperimentalVpSplice => {
            check_splice(call, |length| -length..=length - 1)
        }
        VectorSpliceLeft => check_splice(call, |length| 0..=length - 1),
        VectorSpliceRight => check_splice(call, |length| 0..=length),
        VectorPartialReduceAdd | VectorPartialReduceFadd | ExperimentalVectorPartialReduceAdd => {
            need(
                call.lanes(call.ty(1)) % call.lanes(result) == 0,
                "an input whose length is a multiple of the accumulator's",
            )
        }
        VpIcmp => need(
            call.is_predicate(2, Opcode::ICmp),
            "an integer predicate, such as !\"slt\"",
        ),
        VpFcmp => need_float_predicate(call),
        _ => check_family(call, kind),
    }
}

/// The predicated and the constrained intrinsics are whole families, each member named after the
/// operation that it does.
fn check_family(call: &Call<'_>, kind: IntrinsicKind) -> Requirement {
    if let Some(operation) = kind.keyword().strip_prefix("vp.") {
        check_cast(call, operation)
    } else if let Some(operation) = kind.keyword().strip_prefix("experimental.constrained.") {
        check_constrained(call, kind, operation)
    } else {
        Ok(())
    }
}

fn need_float_predicate(call: &Call<'_>) -> Requirement {
    need(
        call.is_predicate(2, Opcode::FCmp),
        "a floating-point predicate, such as !\"olt\"",
    )
}

fn check_atomic_transfer(call: &Call<'_>) -> Requirement {
    let size = call.literal(3) as u64;
    let are_aligned = (0..2).all(|at| !call.ty(at).is_pointer() || call.alignment(at) >= size);
    need(
        size.is_power_of_two() && are_aligned,
        "an element size that is a power of two, and pointers with at least that `align`",
    )
}

/// Only the older form, which has four arguments, has its alignment among them.
fn check_masked_alignment(call: &Call<'_>, position: usize) -> Requirement {
    if call.count != 4 {
        return Ok(());
    }
    let alignment = call.literal(position) as u64;
    need(
        alignment == 0 || alignment.is_power_of_two(),
        "an alignment that is a power of two",
    )
}

fn check_pointer_mask(call: &Call<'_>) -> Requirement {
    let module = call.module;
    let pointer = call.ty(0);
    let has_right_mask = |space| {
        let index = Type::int(module.data_layout().index_bits(space));
        module.release() < PTRMASK_WIDTH || call.ty(1) == module.shaped(index, call.shape(pointer))
    };
    need(
        call.lane(pointer)
            .address_space()
            .is_some_and(has_right_mask),
        "a pointer, and a mask as wide as that pointer's index",
    )
}

fn check_subvector(call: &Call<'_>, whole: Type, part: Type, index: i64) -> Requirement {
    need(
        call.lane(whole) == call.lane(part),
        "vectors of one element type",
    )?;
    need(
        index % call.lanes(part) == 0,
        "an index that is a multiple of the shorter vector's length",
    )?;
    // Where only one of the two is scalable, it is not known until run time whether the part fits.
    let is_inside = (0..=call.lanes(whole) - call.lanes(part)).contains(&index);
    need(
        is_inside || call.is_scalable(whole) != call.is_scalable(part),
        "a part that lies inside the longer vector",
    )
}

/// `valid_indices` is given the least length that the vectors can have.
fn check_splice(
    call: &Call<'_>,
    valid_indices: fn(i64) -> std::ops::RangeInclusive<i64>,
) -> Requirement {
    let range = call
        .function
        .info()
        .attributes(Place::Function)
        .get(AttributeKind::VScaleRange);
    let least_scale = match range.map(|range| &range.argument) {
        Some(&Argument::Pair(least, _)) if call.is_scalable(call.result) => least.into(),
        _ => 1,
    };
    let length = call.lanes(call.result).saturating_mul(least_scale);
    need(
        valid_indices(length).contains(&call.literal(2)),
        "an index within the length of its vectors",
    )
}

/// A matrix is a vector, with its numbers of rows and of columns in literal arguments.
fn check_matrix(call: &Call<'_>, kind: IntrinsicKind) -> Requirement {
    let has_shape = |ty, rows, columns| {
        call.literal(rows).checked_mul(call.literal(columns)) == Some(call.lanes(ty))
    };
    let has_stride = |at, rows| {
        call.module
            .as_unsigned(call.argument(at))
            .is_none_or(|stride| stride >= call.literal(rows) as u64)
    };
    let (matrix, fits, stride) = match kind {
        IntrinsicKind::MatrixMultiply => {
            let left = call.ty(0);
            let right = call.ty(1);
            need(
                [left, right].map(|ty| call.lane(ty)) == [call.lane(call.result); 2],
                "matrices of one element type",
            )?;
            (
                call.result,
                has_shape(left, 2, 3) && has_shape(right, 3, 4) && has_shape(call.result, 2, 4),
                true,
            )
        }
        IntrinsicKind::MatrixTranspose => (call.result, has_shape(call.result, 1, 2), true),
        IntrinsicKind::MatrixColumnMajorLoad => {
            (call.result, has_shape(call.result, 3, 4), has_stride(1, 3))
        }
        _ => (call.ty(0), has_shape(call.ty(0), 4, 5), has_stride(2, 4)),
    };
    need(
        call.lane(matrix).is_int() || call.lane(matrix).is_float(),
        "integer or floating-point elements",
    )?;
    need(
        fits,
        "vectors whose lengths are their rows times their columns",
    )?;
    need(stride, "a stride of at least the number of rows")
}

/// The rules of the cast that a predicated or constrained intrinsic stands for.
fn check_cast(call: &Call<'_>, operation: &str) -> Requirement {
    let from = call.ty(0);
    let to = call.result;
    let from_lane = call.lane(from);
    let to_lane = call.lane(to);
    let order = call.lane_bits(from).cmp(&call.lane_bits(to));
    let fits = match operation {
        "trunc" => from_lane.is_int() && to_lane.is_int() && order.is_gt(),
        "zext" | "sext" => from_lane.is_int() && to_lane.is_int() && order.is_lt(),
        "fptrunc" => from_lane.is_float() && to_lane.is_float() && order.is_gt(),
        "fpext" => from_lane.is_float() && to_lane.is_float() && order.is_lt(),
        "fptoui" | "fptosi" | "lrint" | "llrint" => from_lane.is_float() && to_lane.is_int(),
        "uitofp" | "sitofp" => from_lane.is_int() && to_lane.is_float(),
        "ptrtoint" => from_lane.is_pointer() && to_lane.is_int(),
        "inttoptr" => from_lane.is_int() && to_lane.is_pointer(),
        _ => return Ok(()),
    };
    need(
        fits && call.shape(from) == call.shape(to),
        "types that the instruction of the same name could convert between",
    )
}

fn check_constrained(call: &Call<'_>, kind: IntrinsicKind, operation: &str) -> Requirement {
    use IntrinsicKind::*;
    let before_last = call.count - 2;
    need(
        call.is_word_of(call.count - 1, EXCEPTION_MODES),
        "an exception mode, such as !\"fpexcept.strict\", last",
    )?;
    if matches!(
        kind,
        ExperimentalConstrainedFcmp | ExperimentalConstrainedFcmps
    ) {
        return need_float_predicate(call);
    }
    let has_rounding = call.is_word_of(before_last, ROUNDING_MODES)
        || call.is_word_of(before_last, "round.dynamic");
    need(
        has_rounding || call.ty(before_last) != Type::METADATA,
        "a rounding mode, such as !\"round.dynamic\"",
    )?;
    match kind {
        ExperimentalConstrainedLrint
        | ExperimentalConstrainedLlrint
        | ExperimentalConstrainedLround
        | ExperimentalConstrainedLlround => need(
            call.shape(call.ty(0)).or(call.shape(call.result)).is_none(),
            "scalars, not vectors",
        ),
        // This one rounds a float; it is no cast.
        ExperimentalConstrainedTrunc => Ok(()),
        _ => check_cast(call, operation),
    }
}
