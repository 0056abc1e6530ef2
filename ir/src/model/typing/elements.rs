//! The rules of the instructions that reach into aggregates and vectors.

use super::{Checked, Rules, is_storable, mismatch};
use crate::model::handle::Tag;
use crate::{Constant, Type, TypeKind};

impl<F: Fn(usize) -> Type> Rules<'_, F> {
    /// The result is a vector of pointers if any operand is a vector.
    #[inline]
    pub(super) fn gep(&self) -> Checked<Type> {
        let module = self.module;
        let base = self.lanes(0, Type::is_pointer, "a pointer")?;
        let mut shape = module.vector_shape(base);
        let mut current = module.ty(self.header.source_type());
        self.stated(current, |module, ty| {
            self.operands.len() == 1 || is_storable(module, ty)
        })?;
        for at in 1..self.operands.len() {
            let index = self.lanes(at, Type::is_int, "an integer index")?;
            if let Some(own) = module.vector_shape(index)
                && *shape.get_or_insert(own) != own
            {
                return mismatch(
                    Some(at),
                    "has another length than the other vectors",
                    "give all vector operands one length",
                );
            }
            // The first index steps over whole values of the source type, and so does not change
            // it.
            if at > 1 {
                current = match module.type_kind(current) {
                    TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => element,
                    TypeKind::Struct { fields, .. } => self.field(at, current, fields)?,
                    _ => return self.too_deep(at, current),
                };
            }
        }
        Ok(module.shaped(module.scalar_type(base), shape))
    }

    #[cold]
    fn too_deep(&self, at: usize, current: Type) -> Checked<Type> {
        let help = match self.module.type_kind(current) {
            TypeKind::Pointer(_) => {
                "`getelementptr` never reads memory: `load` the pointer, then index that"
            }
            TypeKind::Opaque => "give the struct its fields before indexing it",
            _ => "drop this index, or name the array or struct as the source type",
        };
        mismatch(
            Some(at),
            format!(
                "indexes into {}, which has no elements",
                self.display(current)
            ),
            help,
        )
    }

    /// The type of the field that operand `at` picks. In a vector of indices, every lane must pick
    /// the same.
    #[inline]
    fn field(&self, at: usize, parent: Type, fields: &[Type]) -> Checked<Type> {
        let module = self.module;
        let raw = self.operands[at];
        let ty = (self.type_at)(at);
        let number = match raw.tag() {
            Tag::SmallInt => Some(raw.small_int().1),
            _ if module
                .vector_shape(ty)
                .is_some_and(|(_, scalable)| scalable) =>
            {
                None
            }
            _ => match self.constant(at) {
                Some(Constant::Int(number)) => Some(number),
                Some(Constant::Zero) => Some(0),
                Some(Constant::Splat(lane)) => module.as_int(lane),
                Some(Constant::Aggregate([lane, rest @ ..]))
                    if rest.iter().all(|other| other == lane) =>
                {
                    module.as_int(*lane)
                }
                _ => None,
            },
        };
        let Some(number) = number.filter(|_| module.scalar_type(ty) == Type::I32) else {
            let problem = format!(
                "picks a field of {}, so it must be an i32 constant",
                self.display(parent)
            );
            return mismatch(
                Some(at),
                problem,
                "write the field's number as in `i32 1`; only arrays take other indices",
            );
        };
        match fields.get(number as usize) {
            Some(&field) => Ok(field),
            None => {
                let problem = format!(
                    "is no field of {}, which has {}",
                    self.display(parent),
                    fields.len()
                );
                mismatch(
                    Some(at),
                    problem,
                    "fields count from 0, after a first index that steps over whole structs",
                )
            }
        }
    }

    /// The type of the member that the indices of an `extractvalue` or `insertvalue` lead to.
    pub(super) fn member(&self) -> Checked<Type> {
        let module = self.module;
        let indices = &module.index_lists[self.header.index_list_id()];
        if indices.is_empty() {
            return mismatch(
                None,
                "no index is given",
                "name the member, counting from 0",
            );
        }
        let mut current = (self.type_at)(0);
        for &index in indices.iter() {
            let is_vector = module.vector_shape(current).is_some();
            current = match module.element_type(current, index.into()) {
                Some(member) if !is_vector => member,
                _ => return self.no_member(current, index),
            };
        }
        Ok(current)
    }

    #[cold]
    fn no_member(&self, parent: Type, index: u32) -> Checked<Type> {
        let problem = format!("has no member {index} in {}", self.display(parent));
        let help = "members of structs and arrays count from 0; \
                a vector takes `extractelement` and `insertelement`";
        mismatch(Some(0), problem, help)
    }

    pub(super) fn shuffle(&self) -> Checked<Type> {
        let module = self.module;
        let input = self.exactly(1, self.vector(0)?, "the other vector is")?;
        let mask = (self.type_at)(2);
        let (length, scalable) = module.vector_shape(input).unwrap_or_default();
        let lane_fits = |lane| match module.constant(lane) {
            Some(Constant::Int(0) | Constant::Undef | Constant::Poison) => true,
            Some(Constant::Int(index)) => !scalable && (0..2 * i64::from(length)).contains(&index),
            _ => false,
        };
        let fits = match self.constant(2) {
            Some(Constant::Zero | Constant::Undef | Constant::Poison) => true,
            Some(Constant::Splat(lane)) => lane_fits(lane),
            Some(Constant::Aggregate(lanes)) => lanes.iter().all(|&lane| lane_fits(lane)),
            _ => false,
        };
        match module.vector_shape(mask) {
            Some(shape) if fits && shape.1 == scalable && module.scalar_type(mask) == Type::I32 => {
                Ok(module.shaped(module.scalar_type(input), Some(shape)))
            }
            _ => {
                let help = format!(
                    "use a constant vector of i32 with lanes below {}, or poison",
                    2 * u64::from(length)
                );
                mismatch(Some(2), "is not a valid mask", help)
            }
        }
    }

    fn vector(&self, at: usize) -> Checked<Type> {
        self.satisfying(at, |ty| self.module.vector_shape(ty).is_some(), "a vector")
    }

    fn lane_index(&self, at: usize) -> Checked<Type> {
        self.satisfying(at, Type::is_int, "an integer index")
    }

    pub(super) fn extract_element(&self) -> Checked<Type> {
        let vector = self.vector(0)?;
        self.lane_index(1)?;
        Ok(self.module.scalar_type(vector))
    }

    pub(super) fn insert_element(&self) -> Checked<Type> {
        let vector = self.vector(0)?;
        self.exactly(1, self.module.scalar_type(vector), "the vector holds")?;
        self.lane_index(2)?;
        Ok(vector)
    }

    pub(super) fn insert_value(&self) -> Checked<Type> {
        self.exactly(1, self.member()?, "that member is")?;
        Ok((self.type_at)(0))
    }
}
