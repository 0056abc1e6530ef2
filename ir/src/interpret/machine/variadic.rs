//! Variadic arguments. They all go on the stack, as they do on every target once its registers are used up.
//!
//! clang expands `va_arg` into code that reads the target's own `va_list`. So `va_start` fills in a real one, which says
//! that no register is left.

use super::{Machine, Mode};
use crate::interpret::environment::Constraints;
use crate::interpret::memory::ObjectKind;
use crate::interpret::value::{Definedness, RuntimeType, RuntimeValue, Scalar, TypedValue};
use crate::interpret::{Result, undefined};
use crate::support::hash::hash_of;
use crate::{AttributeKind, Place, Type};

/// Enough for the widest vector.
const AREA_ALIGNMENT: u64 = 64;

/// The layouts of a `va_list`.
#[derive(Clone, Copy, PartialEq)]
enum ListLayout {
    /// A pointer to the next argument, and no more.
    Pointer,
    /// `{ i32 gp_offset, i32 fp_offset, ptr overflow_arg_area, ptr reg_save_area }`
    X86_64,
    /// `{ ptr stack, ptr gr_top, ptr vr_top, i32 gr_offs, i32 vr_offs }`, where an offset of zero means no register.
    AArch64,
}

impl Machine<'_> {
    fn list_layout(&self) -> ListLayout {
        let triple = self
            .module
            .triple()
            .map(ToString::to_string)
            .unwrap_or_default();
        match triple.split('-').next() {
            _ if triple.contains("windows") => ListLayout::Pointer,
            Some("x86_64") => ListLayout::X86_64,
            Some("aarch64") if !triple.contains("apple") => ListLayout::AArch64,
            _ => ListLayout::Pointer,
        }
    }

    fn list_size(&self) -> u64 {
        match self.list_layout() {
            ListLayout::Pointer => self.pointer_type().size(),
            ListLayout::X86_64 => 24,
            ListLayout::AArch64 => 32,
        }
    }

    /// The address of the field of a list that points to the next argument on the stack.
    fn cursor_of(&self, list: &Scalar) -> Scalar {
        self.advanced(
            list,
            if self.list_layout() == ListLayout::X86_64 {
                8
            } else {
                0
            },
        )
    }

    /// Where the next argument of this type goes, from this offset on.
    fn variadic_slot(&self, offset: u64, ty: Type) -> std::ops::Range<u64> {
        let word = self.pointer_type().size();
        let start = offset.next_multiple_of(self.module.align_of(ty).unwrap_or(1).max(word));
        start
            ..start
                + self
                    .module
                    .alloc_size(ty)
                    .unwrap_or(0)
                    .next_multiple_of(word)
    }

    /// The type that the caller passes `byval` as the variadic argument with this index, if it does.
    fn passed_by_value(&self, index: usize) -> Option<Type> {
        let call = self.frames.iter().nth_back(1)?;
        let position = self.function().arguments().len() + index;
        let caller = self.module.function(call.function)?;
        caller
            .call_attributes(call.at, Place::Parameter(position))
            .get(AttributeKind::ByVal)?
            .as_type()
    }

    /// Copies the variadic arguments of the frame that was just entered to memory, and returns a pointer to the first.
    pub(super) fn lay_out_variadic(&mut self, arguments: &[TypedValue]) -> Result<Scalar> {
        let mut offsets = Vec::new();
        let mut size = 0;
        for (index, argument) in arguments.iter().enumerate() {
            let slot = self.variadic_slot(size, self.passed_by_value(index).unwrap_or(argument.ty));
            offsets.push(slot.start);
            size = slot.end;
        }
        let area = self.stack_slot(size, AREA_ALIGNMENT, ObjectKind::StackCopy)?;
        for (index, (argument, offset)) in arguments.iter().zip(offsets).enumerate() {
            let slot = self.advanced(&area, offset);
            if let Some(pointee) = self.passed_by_value(index) {
                self.memmove(
                    &slot,
                    argument.scalar(),
                    self.module.alloc_size(pointee).unwrap_or(0),
                )?;
            } else {
                let ty = self.runtime_type(argument.ty)?;
                self.store(&slot, &ty, &argument.value)?;
            }
        }
        Ok(area)
    }

    /// `llvm.va_start`.
    pub(super) fn start_variadic(&mut self, list: &Scalar) -> Result<()> {
        /// The values of `gp_offset` and `fp_offset` once all registers have been read.
        const X86_64_EXHAUSTED: [u32; 2] = [48, 176];
        let area = if self.mode != Mode::Program && self.frames.len() == 1 {
            // The function under test has no caller, so its arguments are made up.
            let constraints = Constraints {
                is_private: true,
                is_unaliased: true,
                may_be_undefined: false,
            };
            self.environment.borrow_mut().value(
                hash_of("variadic"),
                &self.pointer_type(),
                constraints,
            )?
        } else if let Some(area) = self.frame().variadic_arguments.clone() {
            area.into()
        } else {
            self.stack_slot(0, AREA_ALIGNMENT, ObjectKind::StackCopy)?
                .into()
        };
        self.store(
            list,
            &RuntimeType::Int(8 * self.list_size() as u32),
            &RuntimeValue::int(0),
        )?;
        if self.list_layout() == ListLayout::X86_64 {
            for (value, offset) in X86_64_EXHAUSTED.into_iter().zip([0, 4]) {
                self.store(
                    &self.advanced(list, offset),
                    &RuntimeType::Int(32),
                    &RuntimeValue::int(value),
                )?;
            }
        }
        self.store(&self.cursor_of(list), &self.pointer_type(), &area)
    }

    /// `llvm.va_end`.
    pub(super) fn end_variadic(&mut self, list: &Scalar) -> Result<()> {
        self.memset(
            list,
            &Scalar::unknown(8, Definedness::Undef),
            self.list_size(),
        )
    }

    /// `llvm.va_copy`.
    pub(super) fn copy_variadic(&mut self, to: &Scalar, from: &Scalar) -> Result<()> {
        self.memmove(to, from, self.list_size())
    }

    /// `va_arg`.
    pub(super) fn next_variadic(&mut self, list: &Scalar, ty: Type) -> Result<RuntimeValue> {
        let cursor = self.cursor_of(list);
        let next = self.load(&cursor, &self.pointer_type())?.scalar().clone();
        if !next.is_known() {
            return Err(undefined("`va_arg` on a list that was not started"));
        }
        let address = next.bits.low() as u64;
        let slot = self.variadic_slot(address, ty);
        self.store(
            &cursor,
            &self.pointer_type(),
            &self.advanced(&next, slot.end - address).into(),
        )?;
        let ty = self.runtime_type(ty)?;
        self.load(&self.advanced(&next, slot.start - address), &ty)
    }
}
