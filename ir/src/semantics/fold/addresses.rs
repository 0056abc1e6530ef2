//! Constant pointers, each seen as a base and a number of bytes.
//!
//! `getelementptr ([4 x i32], ptr @g, i64 0, i64 2)` is `@g` plus 8, and is written back as
//! `getelementptr (i8, ptr @g, i64 8)`. So a chain of folds never makes a deep expression, and
//! equal addresses get equal constants.

use super::lanes::Lane;
use super::{Integer, NoValue, integer};
use crate::model::constant::InRange;
use crate::semantics::{gep_offset, is_interposable, is_never_null};
use crate::{
    Constant, Flags, Function, GlobalKind, Linkage, Module, Opcode, Predicate, Type, Value,
};

/// How many nested `getelementptr` expressions are looked through.
const DEEPEST: usize = 16;

struct Address {
    /// A global, null, or an expression that is not looked into.
    base: Value,
    offset: Integer,
    /// Whether every step from the base was `inbounds`.
    is_in_bounds: bool,
}

impl Module {
    /// The width of a pointer that is just a number. Others have bits that offsets do not reach.
    fn plain_pointer_bits(&self, ty: Type) -> Option<u32> {
        let space = ty.address_space()?;
        let bits = self.data_layout().pointer_bits(space);
        (space == 0 && bits == self.data_layout().index_bits(space)).then_some(bits)
    }

    /// The bytes that these indices add to a pointer of this width.
    fn offset_of(&self, source: Type, indices: &[Value], bits: u32) -> Option<Integer> {
        let offset = gep_offset(self, source, indices.iter().copied())?;
        Some(Integer::from(offset).wrap(bits))
    }

    fn address(&self, pointer: Value, bits: u32) -> Option<Address> {
        let mut address = Address {
            base: pointer,
            offset: Integer::ZERO,
            is_in_bounds: true,
        };
        for _ in 0..DEEPEST {
            let step = match self.constant(address.base)? {
                Constant::Expression(step) if step.opcode() == Opcode::GetElementPtr => step,
                Constant::Undef | Constant::Poison => return None,
                _ => return Some(address),
            };
            // `inrange` limits what the pointer may reach, and a new expression would lose that.
            if step.in_range != InRange::Absent {
                return None;
            }
            let (&base, indices) = step.operands().split_first()?;
            address.base = base;
            address.offset =
                (&address.offset + &self.offset_of(step.source_type()?, indices, bits)?).wrap(bits);
            address.is_in_bounds &= step.flags().contains(Flags::IN_BOUNDS);
        }
        None
    }

    /// The number that a pointer is, where it is based on null or made from an integer.
    fn numeric_address(&self, address: &Address, bits: u32) -> Option<Integer> {
        let base = match self.constant(address.base)? {
            Constant::Zero => Integer::ZERO,
            Constant::Expression(cast) if cast.opcode() == Opcode::IntToPtr => {
                match self.lane(cast.operands()[0]) {
                    Lane::Number(number) => number,
                    _ => return None,
                }
            }
            _ => return None,
        };
        Some((&base + &address.offset).wrap(bits))
    }

    /// One lane of a `getelementptr`.
    pub(super) fn offset_pointer(
        &self,
        flags: Flags,
        source: Type,
        base: Value,
        indices: &[Value],
    ) -> Option<Value> {
        let ty = self.type_of(base);
        if self.is_poison(base) || indices.iter().any(|&index| self.is_poison(index)) {
            return Some(self.poison(ty));
        }
        if self.lane(base) == Lane::Undef {
            return Some(base);
        }
        let bits = self.plain_pointer_bits(ty)?;
        let address = self.address(base, bits)?;
        let offset = (&address.offset + &self.offset_of(source, indices, bits)?).wrap(bits);
        if offset.is_zero() {
            return Some(address.base);
        }
        let is_in_bounds = address.is_in_bounds && flags.contains(Flags::IN_BOUNDS);
        let flags = if is_in_bounds {
            Flags::IN_BOUNDS
        } else {
            Flags::NONE
        };
        let offset = self.scalar_constant(Type::int(bits), Ok(offset))?;
        self.constant_gep(flags, Type::I8, address.base, &[offset])
            .ok()
    }

    /// One lane of a `ptrtoint` or `ptrtoaddr`.
    pub(super) fn pointer_to_integer(
        &self,
        opcode: Opcode,
        pointer: Value,
        ty: Type,
    ) -> Option<Value> {
        let bits = self.plain_pointer_bits(self.type_of(pointer))?;
        let address = self.address(pointer, bits)?;
        match self.numeric_address(&address, bits) {
            Some(number) => self.scalar_constant(ty, Ok(number.wrap(ty.int_bits()?))),
            None => self.constant_cast(opcode, pointer, ty).ok(),
        }
    }

    /// One lane of an `inttoptr`.
    pub(super) fn integer_to_pointer(&self, number: &Integer, ty: Type) -> Option<Value> {
        let bits = self.plain_pointer_bits(ty)?;
        let number = number.wrap(bits);
        if number.is_zero() {
            return Some(self.zero(ty));
        }
        let number = self.scalar_constant(Type::int(bits), Ok(number))?;
        self.constant_cast(Opcode::IntToPtr, number, ty).ok()
    }

    /// Whether this address lies inside a global that no other global can share its place with.
    fn is_inside_own_object(&self, address: &Address) -> bool {
        let Some(global) = address.base.as_global() else {
            return false;
        };
        let info = self.global(global);
        // A declaration may be another name for something else, and a weak definition may be
        // replaced by one.
        let is_final = matches!(
            info.linkage(),
            Linkage::External | Linkage::Internal | Linkage::Private
        );
        let size = match info.kind() {
            GlobalKind::Variable => self.alloc_size(info.value_type()).unwrap_or(0),
            GlobalKind::Function => 1,
            _ => 0,
        };
        is_final
            && !self.is_declaration(global)
            && !is_interposable(self, global)
            && info.unnamed_addr().is_none()
            && address.offset < size.into()
    }
}

impl Function<'_> {
    /// One lane of an `icmp` of pointers.
    pub(super) fn compare_pointers(
        &self,
        predicate: Predicate,
        flags: Flags,
        a: Value,
        b: Value,
    ) -> Option<Value> {
        let bits = self.plain_pointer_bits(self.type_of(a))?;
        let a = self.address(a, bits)?;
        let b = self.address(b, bits)?;
        let outcome = match (
            self.numeric_address(&a, bits),
            self.numeric_address(&b, bits),
        ) {
            (Some(a), Some(b)) => integer::compare(predicate, flags, bits, &a, &b),
            _ if !matches!(predicate, Predicate::Eq | Predicate::Ne) => Err(NoValue::Unknown),
            _ => Ok(self.are_equal(&a, &b)? == (predicate == Predicate::Eq)),
        };
        self.scalar_constant(Type::I1, outcome.map(Integer::from))
    }

    /// Whether two addresses are equal wherever the linker puts things, or differ wherever it does.
    fn are_equal(&self, a: &Address, b: &Address) -> Option<bool> {
        if a.base == b.base && a.base.as_global().is_some() {
            return Some(a.offset == b.offset);
        }
        let is_null = |address: &Address| {
            self.constant(address.base) == Some(Constant::Zero) && address.offset.is_zero()
        };
        let are_apart = is_null(a) && self.is_never_null(b)
            || is_null(b) && self.is_never_null(a)
            || self.is_inside_own_object(a) && self.is_inside_own_object(b);
        are_apart.then_some(false)
    }

    fn is_never_null(&self, address: &Address) -> bool {
        address.is_in_bounds && is_never_null(self, address.base)
    }
}
