//! Constants taken apart into lanes and members, and put together again.

use smallvec::SmallVec;

use super::{Folded, Integer, NoValue};
use crate::{Constant, Module, Type, TypeKind, Value};

/// A larger vector or aggregate is not spelt out element by element.
const MOST_ELEMENTS: usize = 4096;

/// What arithmetic sees of a scalar constant.
#[derive(Clone, PartialEq)]
pub(super) enum Lane {
    /// An integer's unsigned value, or a float's bits.
    Number(Integer),
    Undef,
    Poison,
    /// A pointer, or an expression that only the linker can work out.
    Symbol,
}

impl Module {
    pub(super) fn lane(&self, value: Value) -> Lane {
        match self.constant(value) {
            Some(Constant::Undef) => Lane::Undef,
            Some(Constant::Poison) => Lane::Poison,
            Some(Constant::Float(bits)) => Lane::Number(bits.into()),
            Some(constant) => {
                let number = self
                    .type_of(value)
                    .int_bits()
                    .and_then(|bits| Integer::of_constant(constant, bits));
                number.map_or(Lane::Symbol, Lane::Number)
            }
            None => Lane::Symbol,
        }
    }

    pub(super) fn is_poison(&self, value: Value) -> bool {
        self.constant(value) == Some(Constant::Poison)
    }

    /// The constant of a scalar type for the outcome of an operation. Undefined behaviour allows
    /// any, so it gets poison.
    pub(super) fn scalar_constant(&self, ty: Type, outcome: Folded<Integer>) -> Option<Value> {
        Some(match outcome {
            Ok(bits) if ty.is_float() => self.float_from_bits(ty, bits.low()),
            Ok(number) => match ty.int_bits()? {
                ..=64 => self.int(ty, number.low() as i64),
                _ => self.big_int(ty, number.big()),
            },
            Err(NoValue::Poison | NoValue::DivisionByZero | NoValue::DivisionOverflow) => {
                self.poison(ty)
            }
            Err(NoValue::Unknown) => return None,
        })
    }

    /// How many elements a vector, array or struct has. Of a scalable vector it is the least that
    /// it can have.
    pub(super) fn element_count(&self, ty: Type) -> Option<usize> {
        match self.type_kind(ty) {
            TypeKind::Vector { length, .. } => Some(length as usize),
            TypeKind::Array { length, .. } => length.try_into().ok(),
            TypeKind::Struct { fields, .. } => Some(fields.len()),
            _ => None,
        }
    }

    /// One element of a constant vector, array or struct.
    pub(super) fn element(&self, whole: Value, index: usize) -> Option<Value> {
        let ty = match self.type_kind(self.type_of(whole)) {
            TypeKind::Vector { element, .. } | TypeKind::Array { element, .. } => element,
            TypeKind::Struct { fields, .. } => *fields.get(index)?,
            _ => return None,
        };
        match self.constant(whole)? {
            Constant::Zero => Some(self.zero(ty)),
            Constant::Undef => Some(self.undef(ty)),
            Constant::Poison => Some(self.poison(ty)),
            Constant::Splat(element) => Some(element),
            Constant::Aggregate(elements) => elements.get(index).copied(),
            Constant::Bytes(bytes) => Some(self.int(ty, (*bytes.get(index)?).into())),
            _ => None,
        }
    }

    /// All elements of a constant whose length is fixed, and not huge.
    pub(super) fn elements(&self, whole: Value) -> Option<Vec<Value>> {
        let ty = self.type_of(whole);
        let count = self
            .element_count(ty)
            .filter(|&count| count <= MOST_ELEMENTS && !self.is_scalable(ty))?;
        (0..count).map(|index| self.element(whole, index)).collect()
    }

    /// The constant with these elements, unless it would be very deep or long when written out.
    pub(super) fn join(&self, ty: Type, elements: &[Value]) -> Option<Value> {
        if !self.is_scalable(ty) {
            let whole = self.aggregate(ty, elements).ok()?;
            return self.is_modest(whole).then_some(whole);
        }
        // Older releases have no way to write a scalable splat.
        let splat = self.splat_of(ty, elements[0]);
        let is_spellable = self.release() >= crate::model::release::SPLATS
            || !matches!(self.constant(splat), Some(Constant::Splat(_)));
        is_spellable.then_some(splat)
    }

    /// Applies an operation on scalars to each lane. A scalar among vectors is in every lane.
    ///
    /// The operation is given the scalar type of the result.
    pub(super) fn map_lanes(
        &self,
        ty: Type,
        operands: &[Value],
        operation: impl Fn(Type, &[Value]) -> Option<Value>,
    ) -> Option<Value> {
        let Some((length, is_scalable)) = self.vector_shape(ty) else {
            return operation(ty, operands);
        };
        // A scalable constant is the same in every lane, so one lane speaks for all.
        let count = if is_scalable { 1 } else { length as usize };
        if count > MOST_ELEMENTS {
            return None;
        }
        let fold_lane = |index| {
            let scalars =
                operands
                    .iter()
                    .map(|&operand| match self.vector_shape(self.type_of(operand)) {
                        Some(_) => self.element(operand, index),
                        None => Some(operand),
                    });
            operation(
                self.scalar_type(ty),
                &scalars.collect::<Option<SmallVec<[Value; 4]>>>()?,
            )
        };
        let lanes: Vec<Value> = (0..count).map(fold_lane).collect::<Option<_>>()?;
        self.join(ty, &lanes)
    }

    /// `whole` with `member` in the place that the indices lead to.
    pub(super) fn with_member(&self, whole: Value, path: &[u32], member: Value) -> Option<Value> {
        let Some((&first, rest)) = path.split_first() else {
            return Some(member);
        };
        let mut elements = self.elements(whole)?;
        let slot = elements.get_mut(first as usize)?;
        *slot = self.with_member(*slot, rest, member)?;
        self.join(self.type_of(whole), &elements)
    }

    /// `extractelement`, or with a new element `insertelement`. An index out of range gives poison.
    pub(super) fn at_index(
        &self,
        ty: Type,
        vector: Value,
        index: Value,
        new: Option<Value>,
    ) -> Option<Value> {
        let vector_type = self.type_of(vector);
        let position = match self.lane(index) {
            Lane::Number(index) => index.as_index_below(self.element_count(vector_type)?),
            Lane::Undef | Lane::Poison => return Some(self.poison(ty)),
            Lane::Symbol => return None,
        };
        match (position, new) {
            (Some(position), None) => self.element(vector, position),
            (Some(position), Some(new)) => self.with_member(vector, &[position as u32], new),
            (None, _) if self.is_scalable(vector_type) => None,
            (None, _) => Some(self.poison(ty)),
        }
    }

    /// `shufflevector`.
    pub(super) fn shuffle(
        &self,
        ty: Type,
        first: Value,
        second: Value,
        mask: Value,
    ) -> Option<Value> {
        let length = self.element_count(self.type_of(first))?;
        self.map_lanes(ty, &[mask], |lane_type, pick| match self.lane(pick[0]) {
            Lane::Number(index) => match index.as_index_below(2 * length)? {
                index if index < length => self.element(first, index),
                index => self.element(second, index - length),
            },
            // Such a lane is poison from LLVM 17 on. `undef` is right for every release.
            Lane::Undef | Lane::Poison => Some(self.undef(lane_type)),
            Lane::Symbol => None,
        })
    }

    /// `freeze`: zero stands for whatever is undefined. An expression may be poison, and is left
    /// alone.
    pub(super) fn freeze(&self, value: Value) -> Option<Value> {
        let ty = self.type_of(value);
        match self.constant(value)? {
            // A target's own type need not have a zero.
            Constant::Undef | Constant::Poison
                if self
                    .parts_of(Some(ty))
                    .into_iter()
                    .any(|part| self.lacks_zero(part)) =>
            {
                None
            }
            Constant::Undef | Constant::Poison => Some(self.zero(ty)),
            Constant::Splat(_) => self.map_lanes(ty, &[value], |_, lane| self.freeze(lane[0])),
            Constant::Aggregate(elements) => {
                let frozen: Option<Vec<_>> = elements
                    .iter()
                    .map(|&element| self.freeze(element))
                    .collect();
                self.join(ty, &frozen?)
            }
            Constant::Int(_)
            | Constant::WideInt(_)
            | Constant::Float(_)
            | Constant::Zero
            | Constant::Bytes(_)
            | Constant::Global(_) => Some(value),
            _ => None,
        }
    }

    fn lacks_zero(&self, ty: Type) -> bool {
        matches!(
            self.type_kind(ty),
            TypeKind::Target { .. } | TypeKind::X86Amx | TypeKind::X86Mmx
        )
    }

    /// A `bitcast` between types whose lanes differ in width: the bits of all lanes are joined, and
    /// cut up again.
    pub(super) fn regroup_bits(&self, value: Value, to: Type) -> Option<Value> {
        let from = self.type_of(value);
        let lane_type = self.scalar_type(to);
        let source_width = number_width(self.scalar_type(from))?;
        let target_width = number_width(lane_type)?;
        let mut lanes = if self.vector_shape(from).is_some() {
            self.elements(value)?
        } else {
            vec![value]
        };
        // The first lane holds the lowest bits, or on a big-endian target the highest.
        let is_big_endian = self.data_layout().is_big_endian();
        if !is_big_endian {
            lanes.reverse();
        }
        let mut all = Integer::ZERO;
        for lane in lanes {
            let Lane::Number(bits) = self.lane(lane) else {
                return None;
            };
            all = &all.shl(source_width) | &bits;
        }
        let Some((count, _)) = self.vector_shape(to) else {
            return self.scalar_constant(to, Ok(all));
        };
        let cut = |index| {
            self.scalar_constant(
                lane_type,
                Ok(all.shr(index * target_width).wrap(target_width)),
            )
        };
        let count = Some(count).filter(|&count| count as usize <= MOST_ELEMENTS)?;
        let mut lanes: Vec<Value> = (0..count).map(cut).collect::<Option<_>>()?;
        if is_big_endian {
            lanes.reverse();
        }
        self.join(to, &lanes)
    }
}

/// The width of an integer or float. The order of the halves of a `ppc_fp128` depends on more than
/// the data layout.
pub(super) fn number_width(ty: Type) -> Option<u32> {
    let float = ty
        .float_kind()
        .filter(|&kind| kind != crate::FloatKind::PpcFp128);
    ty.int_bits().or(float.map(|kind| kind.bits()))
}
