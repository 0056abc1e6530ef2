//! Rules about the literal arguments and overloaded types of single intrinsics, beyond what a signature can say.

use super::{Broken, unless};
use crate::verify::calls::Call;
use crate::{AttributeKind, Opcode, Predicate, Type};

const ROUNDING_MODES: &str =
    "round.tonearest round.downward round.upward round.towardzero round.tonearestaway";
const EXCEPTION_MODES: &str = "fpexcept.ignore fpexcept.maytrap fpexcept.strict";

impl Call<'_> {
    /// A literal argument. One that is not a literal has been reported already.
    pub(super) fn literal(&self, at: usize) -> i64 {
        self.module.as_int(self.argument(at)).unwrap_or(i64::MAX)
    }

    fn shape(&self, ty: Type) -> Option<(u32, bool)> {
        self.module.vector_shape(ty)
    }

    fn lanes(&self, ty: Type) -> i64 {
        self.shape(ty).map_or(1, |shape| shape.0.into())
    }

    fn lane(&self, ty: Type) -> Type {
        self.module.scalar_type(ty)
    }

    fn lane_bits(&self, ty: Type) -> i64 {
        self.module.size_in_bits(self.lane(ty)).unwrap_or(0) as i64
    }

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

pub(super) fn check(call: &Call<'_>, name: &str) -> Broken {
    let module = call.module;
    let result = call.result;
    let release = call.module.release();
    let first = if call.count > 0 {
        call.ty(0)
    } else {
        Type::VOID
    };
    let keeps_shape = || call.shape(first) == call.shape(result);
    let is_within = |at, highest| (0..=highest).contains(&call.literal(at));
    match name {
        "bswap" => unless(
            call.lane_bits(result) % 16 == 0,
            "a width that is a multiple of 16 bits",
        ),
        "scmp" | "ucmp" => unless(
            call.lane_bits(result) >= 2 && keeps_shape(),
            "a result of 2 bits or more for each lane",
        ),
        "lrint" | "llrint" | "lround" | "llround" => unless(
            keeps_shape(),
            "as many lanes in its result as in its argument",
        ),
        "is.fpclass" | "vp.is.fpclass" => unless(is_within(1, 1023), "a mask from 0 to 1023"),
        "fptrunc.round" => unless(
            call.is_word_of(1, ROUNDING_MODES),
            "a fixed rounding mode, such as !\"round.upward\"",
        ),
        "prefetch" => unless(
            is_within(1, 1) && is_within(2, 3) && is_within(3, 1),
            "0 or 1 for read or write, a locality from 0 to 3, and 0 or 1 for the cache",
        ),
        "invariant.start" => unless(call.literal(0) >= -1, "a size that is -1 or more"),
        "reloc.none" => unless(call.word(0).is_some(), "a metadata string"),
        "smul.fix" | "smul.fix.sat" | "sdiv.fix" | "sdiv.fix.sat" => unless(
            is_within(2, call.lane_bits(result) - 1),
            "a scale below the width of its operands",
        ),
        "umul.fix" | "umul.fix.sat" | "udiv.fix" | "udiv.fix.sat" => unless(
            is_within(2, call.lane_bits(result)),
            "a scale no larger than the width of its operands",
        ),
        "memcpy.element.unordered.atomic"
        | "memmove.element.unordered.atomic"
        | "memset.element.unordered.atomic" => {
            let size = call.literal(3) as u64;
            let are_aligned =
                (0..2).all(|at| !call.ty(at).is_pointer() || call.alignment(at) >= size);
            unless(
                size.is_power_of_two() && are_aligned,
                "an element size that is a power of two, and pointers with at least that `align`",
            )
        }
        "experimental.memset.pattern" => {
            unless(module.is_sized(call.ty(1)), "a pattern that has a size")
        }
        "masked.load" | "masked.store" | "masked.gather" | "masked.scatter" if call.count == 4 => {
            let alignment = call.literal(if result == Type::VOID { 2 } else { 1 }) as u64;
            unless(
                alignment == 0 || alignment.is_power_of_two(),
                "an alignment that is a power of two",
            )
        }
        "preserve.array.access.index" | "preserve.struct.access.index" => unless(
            call.attribute(0, AttributeKind::ElementType).is_some(),
            "`elementtype` on its first argument",
        ),
        "ptrmask" => {
            let index_bits = call
                .lane(first)
                .address_space()
                .map(|space| module.data_layout().index_bits(space));
            let fits = index_bits.is_some_and(|bits| {
                release < 18 || call.ty(1) == module.shaped(Type::int(bits), call.shape(first))
            });
            unless(
                fits,
                "a pointer, and a mask as wide as that pointer's index",
            )
        }
        "get.dynamic.area.offset" if release >= 21 => {
            let bits = module
                .data_layout()
                .pointer_bits(module.data_layout().alloca_address_space());
            unless(
                result.int_bits() == Some(bits),
                "a result as wide as a pointer to the stack",
            )
        }
        "get.active.lane.mask" => unless(
            call.lane(result) == Type::I1,
            "a vector of i1 as its result",
        ),
        "experimental.get.vector.length" => {
            unless(call.literal(1) > 0, "a positive vectorization factor")
        }
        "stepvector" | "experimental.stepvector" => unless(
            call.lane(result).int_bits() >= Some(8),
            "a result whose lanes are integers of 8 bits or more",
        ),
        "experimental.vector.match" => {
            let is_fixed = call.shape(call.ty(1)).is_some_and(|shape| !shape.1);
            unless(
                is_fixed && call.lane(first).is_int() && call.lane(first) == call.lane(call.ty(1)),
                "two vectors of one integer type, the second of fixed length",
            )
        }
        _ => match name
            .strip_prefix("experimental.")
            .unwrap_or(name)
            .split_once('.')
        {
            Some(("vector", operation)) => check_vector(call, operation),
            Some(("matrix", operation)) => check_matrix(call, operation),
            Some(("vp", operation)) => check_predicated(call, operation),
            Some(("constrained", operation)) => check_constrained(call, operation),
            _ => Ok(()),
        },
    }
}

fn check_vector(call: &Call<'_>, operation: &str) -> Broken {
    let result = call.result;
    let is_scalable = |ty| call.shape(ty).is_some_and(|shape| shape.1);
    let part = |whole: Type, part: Type, index: i64| {
        unless(
            call.lane(whole) == call.lane(part),
            "vectors of one element type",
        )?;
        unless(
            index % call.lanes(part) == 0,
            "an index that is a multiple of the shorter vector's length",
        )?;
        let is_inside = index >= 0 && index <= call.lanes(whole) - call.lanes(part);
        unless(
            is_inside || is_scalable(whole) != is_scalable(part),
            "a part that lies inside the longer vector",
        )
    };
    match operation {
        "insert" => part(result, call.ty(1), call.literal(2)),
        "extract" => part(call.ty(0), result, call.literal(1)),
        "splice" => check_splice(call, -1, 1),
        "splice.left" => check_splice(call, 0, 1),
        "splice.right" => check_splice(call, 0, 0),
        "partial.reduce.add" | "partial.reduce.fadd" => unless(
            call.lanes(call.ty(1)) % call.lanes(result) == 0,
            "an input whose length is a multiple of the accumulator's",
        ),
        _ => Ok(()),
    }
}

/// The index runs from `lowest` times the length to the length less `spare`.
fn check_splice(call: &Call<'_>, lowest: i64, spare: i64) -> Broken {
    let range = call
        .function
        .info()
        .attributes(crate::Place::Function)
        .get(AttributeKind::VScaleRange);
    let scale = match range.map(|range| &range.argument) {
        Some(&crate::model::attribute::Argument::Pair(least, _))
            if call.module.is_scalable(call.result) =>
        {
            least.into()
        }
        _ => 1,
    };
    let length = call.lanes(call.result).saturating_mul(scale);
    unless(
        (lowest * length..=length - spare).contains(&call.literal(2)),
        "an index within the length of its vectors",
    )
}

fn check_matrix(call: &Call<'_>, operation: &str) -> Broken {
    let has_shape = |ty, rows, columns| {
        call.literal(rows).checked_mul(call.literal(columns)) == Some(call.lanes(ty))
    };
    let has_stride = |at, rows| {
        call.module
            .as_unsigned(call.argument(at))
            .is_none_or(|stride| stride >= call.literal(rows) as u64)
    };
    let (matrix, fits, stride) = match operation {
        "multiply" => {
            let left = call.ty(0);
            let right = call.ty(1);
            unless(
                [left, right].map(|ty| call.lane(ty)) == [call.lane(call.result); 2],
                "matrices of one element type",
            )?;
            (
                call.result,
                has_shape(left, 2, 3) && has_shape(right, 3, 4) && has_shape(call.result, 2, 4),
                true,
            )
        }
        "transpose" => (call.result, has_shape(call.result, 1, 2), true),
        "column.major.load" => (call.result, has_shape(call.result, 3, 4), has_stride(1, 3)),
        _ => (call.ty(0), has_shape(call.ty(0), 4, 5), has_stride(2, 4)),
    };
    unless(
        call.lane(matrix).is_int() || call.lane(matrix).is_float(),
        "integer or floating-point elements",
    )?;
    unless(
        fits,
        "vectors whose lengths are their rows times their columns",
    )?;
    unless(stride, "a stride of at least the number of rows")
}

/// The rules of the cast that a predicated or constrained intrinsic stands for.
fn check_cast(call: &Call<'_>, operation: &str) -> Broken {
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
    unless(
        fits && call.shape(from) == call.shape(to),
        "types that the instruction of the same name could convert between",
    )
}

fn check_predicated(call: &Call<'_>, operation: &str) -> Broken {
    match operation {
        "icmp" => unless(
            call.is_predicate(2, Opcode::ICmp),
            "an integer predicate, such as !\"slt\"",
        ),
        "fcmp" => unless(
            call.is_predicate(2, Opcode::FCmp),
            "a floating-point predicate, such as !\"olt\"",
        ),
        "splice" => check_splice(call, -1, 1),
        _ => check_cast(call, operation),
    }
}

fn check_constrained(call: &Call<'_>, operation: &str) -> Broken {
    let before_last = call.count - 2;
    unless(
        call.is_word_of(call.count - 1, EXCEPTION_MODES),
        "an exception mode, such as !\"fpexcept.strict\", last",
    )?;
    if matches!(operation, "fcmp" | "fcmps") {
        return unless(
            call.is_predicate(2, Opcode::FCmp),
            "a floating-point predicate, such as !\"olt\"",
        );
    }
    let has_rounding = call.is_word_of(before_last, ROUNDING_MODES)
        || call.is_word_of(before_last, "round.dynamic");
    unless(
        has_rounding || call.ty(before_last) != Type::METADATA,
        "a rounding mode, such as !\"round.dynamic\"",
    )?;
    match operation {
        "lrint" | "llrint" | "lround" | "llround" => unless(
            call.shape(call.ty(0)).or(call.shape(call.result)).is_none(),
            "scalars, not vectors",
        ),
        // This one rounds a float; it is no cast.
        "trunc" => Ok(()),
        _ => check_cast(call, operation),
    }
}
