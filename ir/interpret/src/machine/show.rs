//! Run-time values in words.

use irpipe_ir::internal::to_f64;
use irpipe_ir::semantics::fold::Integer;

use super::{Call, Callee, Machine};
use crate::join;
use crate::memory::{ObjectId, ObjectKind};
use crate::value::{Definedness, RuntimeType, RuntimeValue, Scalar, TypedValue};

impl Machine<'_> {
    pub fn describe_object(&self, id: ObjectId) -> String {
        match self.memory.find(id).map(|object| object.kind) {
            Some(ObjectKind::Alloca(at)) => self
                .module
                .function(at.function)
                .map(|f| f.display(at.inst))
                .unwrap_or_default(),
            Some(ObjectKind::StackCopy) => "a copy on the stack".into(),
            Some(ObjectKind::Global(global)) => self.module.display(global),
            Some(ObjectKind::Block(_)) => "a block".into(),
            Some(ObjectKind::Library(name)) => name.into(),
            Some(ObjectKind::Heap) => "a heap block".into(),
            Some(ObjectKind::External) | None => self.environment.borrow().name_of(id),
        }
    }

    /// As in `mem1+8` or `@table`.
    pub fn show_location(&self, id: ObjectId, offset: i128) -> String {
        match offset {
            0 => self.describe_object(id),
            _ => format!("{}{offset:+}", self.describe_object(id)),
        }
    }

    /// As in `&mem1+8`. A pointer that was made up to be misaligned says so, since that may be what
    /// matters.
    fn show_pointer(&self, pointer: &Scalar) -> String {
        const FULL_ALIGNMENT: u64 = 64;
        let shared_base = pointer
            .object
            .as_shared()
            .map(|id| self.environment.borrow().object(id).base);
        let base = shared_base
            .or(self.memory.find(pointer.object).map(|object| object.base))
            .unwrap_or(0);
        let place = self.show_location(
            pointer.object,
            pointer.bits.low() as i128 - i128::from(base),
        );
        match shared_base.map_or(0, |base| base % FULL_ALIGNMENT) {
            0 => format!("&{place}"),
            alignment => format!("&{place} (aligned to {alignment} only)"),
        }
    }

    pub fn show_scalar(&self, ty: &RuntimeType, value: &Scalar) -> String {
        let partly = |word| {
            format!(
                "{:#x} with bits {:#x} {word}",
                value.bits.big(),
                value.unknown_bits().big()
            )
        };
        let as_float = |kind| to_f64(kind, value.bits.low());
        match (value.definedness, ty) {
            (Definedness::Poison, _) => "poison".into(),
            (Definedness::Undef, _) if *value.unknown_bits() == Integer::ones(ty.bits()) => {
                "undef".into()
            }
            (_, &RuntimeType::Float(kind)) if value.is_known() || as_float(kind).is_nan() => {
                format!("{:?}", as_float(kind))
            }
            (Definedness::Undef, _) => partly("undefined"),
            (Definedness::Arbitrary, _) => partly("open"),
            _ if value.object != ObjectId::NONE => self.show_pointer(value),
            (_, RuntimeType::Pointer(_)) if value.bits.is_zero() => "null".into(),
            (_, RuntimeType::Pointer(_)) => format!("{:#x}", value.bits.low()),
            (_, RuntimeType::Int(1)) => (!value.bits.is_zero()).to_string(),
            _ => value.bits.signed(ty.bits()).to_string(),
        }
    }

    pub fn show(&self, ty: &RuntimeType, value: &RuntimeValue) -> String {
        let parts = || {
            join(
                value
                    .parts()
                    .iter()
                    .enumerate()
                    .map(|(index, part)| self.show(ty.part(index), part)),
            )
        };
        match ty {
            RuntimeType::Void => "void".into(),
            RuntimeType::Vector(..) => format!("<{}>", parts()),
            RuntimeType::Aggregate(..) => format!("{{ {} }}", parts()),
            _ => self.show_scalar(ty, value.scalar()),
        }
    }

    pub fn show_callee(&self, call: &Call) -> String {
        match (&call.callee, call.function) {
            (_, Some(function)) => self.module.display(function),
            (Callee::Address(pointer), None) => {
                format!("({})", self.show_scalar(&self.pointer_type(), pointer))
            }
            (Callee::Direct, None) => String::new(),
            (Callee::Assembly(asm), None) => format!("asm \"{}\"", asm.text().escape_ascii()),
        }
    }

    /// As in `@f(1, &mem1)`.
    pub fn show_call(&self, call: &Call) -> String {
        let show = |argument: &TypedValue| match RuntimeType::of(self.module, argument.ty) {
            Ok(ty) => self.show(&ty, &argument.value),
            Err(_) => "_".into(),
        };
        format!(
            "{}({})",
            self.show_callee(call),
            join(call.arguments.iter().map(show))
        )
    }
}
