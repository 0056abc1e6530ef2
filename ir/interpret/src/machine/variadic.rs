//! Variadic arguments. They all go on the stack, as they do on every target once its registers are
//! used up.
//!
//! clang expands `va_arg` into code that reads the target's own `va_list`. So `va_start` fills in a
//! real one, which says that no register is left.

use std::ops::Range;

use irpipe_ir::internal::hash_of;
use irpipe_ir::{AttributeKind, Place, Type};

use super::Machine;
use crate::environment::Constraints;
use crate::memory::ObjectKind;
use crate::value::{Definedness, RuntimeType, RuntimeValue, Scalar, TypedValue};
use crate::{Result, Stop, not_modelled, undefined};

/// Enough for the widest vector.
const AREA_ALIGNMENT: u64 = 64;

fn unknown_target() -> Stop {
    not_modelled("variadic arguments on this target")
}

/// The layouts of a `va_list`.
#[derive(Clone, Copy, PartialEq)]
enum ListLayout {
    /// A pointer to the next argument, and no more.
    Pointer,
    /// The same, where no argument is aligned to more than a word.
    Packed,
    /// `{ i32 gp_offset, i32 fp_offset, ptr overflow_arg_area, ptr reg_save_area }`
    X86_64,
    /// `{ ptr stack, ptr gr_top, ptr vr_top, i32 gr_offs, i32 vr_offs }`, where an offset of zero
    /// means no register.
    AArch64,
}

impl Machine<'_> {
    /// The layout on the module's target, if that is one whose `va_arg` is known to find the
    /// arguments where they are put.
    fn list_layout(&self) -> Result<ListLayout> {
        let triple = self
            .module
            .triple()
            .map(ToString::to_string)
            .unwrap_or_default();
        let has_any = |words: &[&str]| words.iter().any(|word| triple.contains(word));
        let is_windows = has_any(&["windows", "mingw", "cygwin", "uefi"]);
        let architecture = triple.split('-').next().unwrap_or_default();
        Ok(match architecture {
            _ if self.is_big_endian || has_any(&["x32", "ilp32", "_32"]) => {
                return Err(unknown_target());
            }
            "x86_64" | "amd64" if !is_windows => ListLayout::X86_64,
            "aarch64" | "arm64" | "arm64e" if !is_windows && !has_any(&["apple"]) => {
                ListLayout::AArch64
            }
            "i386" | "i486" | "i586" | "i686" => ListLayout::Packed,
            "" | "x86_64" | "amd64" | "aarch64" | "arm64" | "arm64e" | "riscv32" | "riscv64"
            | "loongarch64" | "wasm32" | "wasm64" => ListLayout::Pointer,
            _ if has_any(&["eabi"])
                && (architecture.starts_with("arm") || architecture.starts_with("thumb")) =>
            {
                ListLayout::Pointer
            }
            _ => return Err(unknown_target()),
        })
    }

    fn list_size(&self) -> Result<u64> {
        Ok(match self.list_layout()? {
            ListLayout::Pointer | ListLayout::Packed => self.pointer_type().size(),
            ListLayout::X86_64 => 24,
            ListLayout::AArch64 => 32,
        })
    }

    /// The address of the field of a list that points to the next argument on the stack.
    fn cursor_of(&self, list: &Scalar) -> Result<Scalar> {
        let offset = if self.list_layout()? == ListLayout::X86_64 {
            8
        } else {
            0
        };
        Ok(self.advanced(list, offset))
    }

    /// A pointer to the next argument of a `va_list` that has been passed to the C library.
    pub(crate) fn passed_list(&mut self, argument: &Scalar) -> Result<Scalar> {
        if matches!(
            self.list_layout()?,
            ListLayout::Pointer | ListLayout::Packed
        ) {
            return Ok(argument.clone());
        }
        let next = self.load(&self.cursor_of(argument)?, &self.pointer_type())?;
        Ok(next.scalar().clone())
    }

    /// Reads the argument that `next` points to, and moves that on.
    pub(crate) fn take_variadic(&mut self, next: &mut Scalar, ty: Type) -> Result<RuntimeValue> {
        if !next.is_known() {
            return Err(undefined("`va_arg` on a list that was not started"));
        }
        let address = next.bits.low() as u64;
        let slot = self.variadic_slot(address, ty)?;
        let ty = self.runtime_type(ty)?;
        let value = self.load(&self.advanced(next, slot.start - address), &ty)?;
        *next = self.advanced(next, slot.end - address);
        Ok(value)
    }

    /// Where the next argument of this type goes, from this offset on.
    fn variadic_slot(&self, offset: u64, ty: Type) -> Result<Range<u64>> {
        let word = self.pointer_type().size();
        let align = match self.list_layout()? {
            ListLayout::Packed => word,
            _ => self.module.align_of(ty).unwrap_or(1).max(word),
        };
        let start = offset.next_multiple_of(align);
        let size = self.module.alloc_size(ty).unwrap_or(0);
        Ok(start..start + size.next_multiple_of(word))
    }

    /// The type that the caller passes `byval` as the variadic argument with this index, if it
    /// does.
    fn passed_by_value(&self, index: usize) -> Option<Type> {
        let call = self.frames.iter().nth_back(1)?;
        let position = self.function().arguments().len() + index;
        let caller = self.module.function(call.function)?;
        caller
            .call_attributes(call.at, Place::Parameter(position))
            .get(AttributeKind::ByVal)?
            .as_type()
    }

    /// Copies the variadic arguments of the frame that was just entered to memory, and returns a
    /// pointer to the first.
    pub(super) fn lay_out_variadic(&mut self, arguments: &[TypedValue]) -> Result<Scalar> {
        let mut offsets = Vec::new();
        let mut size = 0;
        for (index, argument) in arguments.iter().enumerate() {
            let slot =
                self.variadic_slot(size, self.passed_by_value(index).unwrap_or(argument.ty))?;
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
        let area = if !self.is_whole_program() && self.frames.len() == 1 {
            // The function under test has no caller, so its arguments are made up.
            let constraints = Constraints {
                is_private: true,
                is_unaliased: true,
                ..Constraints::default()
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
            &RuntimeType::Int(8 * self.list_size()? as u32),
            &RuntimeValue::int(0),
        )?;
        if self.list_layout()? == ListLayout::X86_64 {
            for (value, offset) in X86_64_EXHAUSTED.into_iter().zip([0, 4]) {
                self.store(
                    &self.advanced(list, offset),
                    &RuntimeType::Int(32),
                    &RuntimeValue::int(value),
                )?;
            }
        }
        self.store(&self.cursor_of(list)?, &self.pointer_type(), &area)
    }

    /// `llvm.va_end`.
    pub(super) fn end_variadic(&mut self, list: &Scalar) -> Result<()> {
        self.memset(
            list,
            &Scalar::unknown(8, Definedness::Undef),
            self.list_size()?,
        )
    }

    /// `llvm.va_copy`.
    pub(super) fn copy_variadic(&mut self, to: &Scalar, from: &Scalar) -> Result<()> {
        self.memmove(to, from, self.list_size()?)
    }

    /// `va_arg`.
    pub(super) fn next_variadic(&mut self, list: &Scalar, ty: Type) -> Result<RuntimeValue> {
        let cursor = self.cursor_of(list)?;
        let mut next = self.load(&cursor, &self.pointer_type())?.scalar().clone();
        let value = self.take_variadic(&mut next, ty)?;
        self.store(&cursor, &self.pointer_type(), &next.into())?;
        Ok(value)
    }
}
