//! Printing operands and constants.

use super::{Filling, Printer, append_prefix, needs_quotes};
use crate::model::constant::{ConstantData, InRange, WrittenName};
use crate::model::float;
use crate::model::function::Numbering;
use crate::model::handle::{Raw, Tag};
use crate::model::metadata::MetadataId;
use crate::support::scan;
use crate::{Constant, Expression, Flags, Global, Opcode, Type, TypeKind, Value};

/// In a body that is printed with holes, a longer name of a global is one.
const LONGEST_COPIED_NAME: usize = 40;

impl Printer<'_> {
    /// An integer constant as a number, even an `i1`.
    pub(super) fn integer(&mut self, value: Value) {
        match self.module.constant(value) {
            Some(Constant::Int(number)) => self.number(number),
            Some(Constant::WideInt(bytes)) => {
                self.text(&num_bigint::BigInt::from_signed_bytes_le(bytes).to_string())
            }
            _ => unreachable!("not an integer constant"),
        }
    }

    #[inline]
    pub(super) fn flags(&mut self, flags: Flags) {
        if flags.intersects(Flags::PUBLIC) {
            let implied = if flags.contains(Flags::IN_BOUNDS) {
                Flags::NUSW
            } else {
                Flags::NONE
            };
            ((flags & Flags::PUBLIC) - implied)
                .words()
                .for_each(|word| self.word(word));
        }
    }

    #[inline(always)]
    pub(super) fn type_of(&self, raw: Raw) -> Type {
        match &self.locals {
            Some(locals) if raw.is_local() => self.module.ty(locals.body.local_type(raw)),
            _ => self.module.type_of_raw(raw),
        }
    }

    #[inline]
    pub(super) fn typed(&mut self, raw: Raw) {
        match self.type_of(raw) {
            Type::PTR => self.text("ptr "),
            ty => {
                self.ty(ty);
                self.out.push(b' ');
            }
        }
        self.value(raw);
    }

    #[inline(always)]
    pub(super) fn value(&mut self, raw: Raw) {
        if raw.is_local() {
            self.local(raw)
        } else {
            self.module_value(raw)
        }
    }

    /// A short name or a number is appended together with its `%`, in one store.
    #[inline(always)]
    pub(super) fn local(&mut self, raw: Raw) {
        let locals = self
            .locals
            .as_ref()
            .expect("a local value is printed with its body");
        let name = locals.body.name_of(raw);
        let (text, length) = if name.is_text() {
            let Some((text, length)) = name.read_short(locals.body.arena.names()) else {
                return self.rare_local(raw);
            };
            (text, length)
        } else {
            let (number @ ..scan::SPELL_LIMIT, false) =
                (locals.number_of(raw), locals.as_in_source)
            else {
                return self.rare_local(raw);
            };
            let (digits, count) = scan::spell(number);
            (digits.into(), count)
        };
        append_prefix(
            &mut self.out,
            &(text << 8 | u128::from(b'%')).to_le_bytes(),
            length + 1,
        );
    }

    #[inline(never)]
    fn rare_local(&mut self, raw: Raw) {
        let locals = self.locals.expect("a local value is printed with its body");
        let name = locals.body.name_of(raw);
        self.out.push(b'%');
        match name.read(locals.body.arena.names()) {
            Some((text, quoted)) => self.name(text, quoted),
            None => match name
                .source_number()
                .filter(|_| locals.as_in_source)
                .unwrap_or_else(|| locals.number_of(raw))
            {
                Numbering::DETACHED => self.text("<erased>"),
                number => self.number(number),
            },
        }
    }

    fn module_value(&mut self, raw: Raw) {
        let module = self.module;
        match raw.tag() {
            Tag::SmallInt => match raw.small_int() {
                (Type::I1, value) => self.text(if value == 0 { "false" } else { "true" }),
                (_, value @ 0..) => self.small_number(value as u32),
                (_, value) => self.number(value as i32),
            },
            Tag::Global => self.global_name(module.global_handle(raw.payload())),
            Tag::Metadata => self.metadata(MetadataId(raw.payload())),
            Tag::Constant => {
                let (ty, data, _) = &module.constants[raw.payload()];
                // Any body may show how splats are spelt, or rename the block of an address.
                let is_unsettled = matches!(
                    data,
                    ConstantData::Splat(_) | ConstantData::BlockAddress(..)
                );
                if !(is_unsettled && self.leave_hole(Filling::Value(raw))) {
                    self.constant(module.value(raw), module.ty(*ty), data);
                }
            }
            _ => self.text(
                match (module.constant(module.value(raw)), module.type_of_raw(raw)) {
                    (Some(Constant::Undef), _) => "undef",
                    (Some(Constant::Poison), _) => "poison",
                    (_, Type::TOKEN) => "none",
                    (_, ty) if ty.is_pointer() => "null",
                    _ => "zeroinitializer",
                },
            ),
        }
    }

    pub(super) fn global_name(&mut self, global: Global) {
        let slot = self.module.slot(global);
        if slot.removed && !self.is_fragment() {
            return self.text("poison");
        }
        let is_unsettled = slot.info.name.is_empty() || slot.origin.is_none();
        let is_long = slot.info.name.len() > LONGEST_COPIED_NAME;
        if (is_unsettled || is_long) && self.leave_hole(Filling::Value(Value::from(global).raw)) {
            return;
        }
        self.out.push(b'@');
        match (self.numbers, slot.origin) {
            (Some(numbers), _) if slot.info.name.is_empty() => {
                self.number(numbers.globals[global.id as usize])
            }
            (Some(numbers), _) => {
                self.name(&slot.info.name, numbers.globals[global.id as usize] != 0)
            }
            _ if !slot.info.name.is_empty() => {
                self.name(&slot.info.name, needs_quotes(&slot.info.name))
            }
            (None, Some((_, number))) => self.number(number),
            (None, None) => {
                let unnamed = self
                    .module
                    .globals()
                    .filter(|&other| self.module.global(other).name.is_empty());
                self.number(unnamed.take_while(|&other| other != global).count());
            }
        }
    }

    fn typed_list(&mut self, open: &str, values: &[Value], close: &str) {
        self.text(open);
        self.list(values, |this, value| this.typed(value.raw));
        self.text(close);
    }

    fn constant(&mut self, value: Value, ty: Type, data: &ConstantData) {
        match data {
            ConstantData::Int(_) | ConstantData::WideInt(_) => self.integer(value),
            ConstantData::Float(low, high) => {
                let kind = ty.float_kind().expect("a float constant has a float type");
                float::print(
                    kind,
                    u128::from(*high) << 64 | u128::from(*low),
                    self.module.release,
                    &mut self.out,
                );
            }
            ConstantData::Aggregate(elements) => match self.module.type_kind(ty) {
                TypeKind::Struct { packed, .. } => {
                    self.braces(elements, packed, |this, field| this.typed(field.raw))
                }
                TypeKind::Array { .. } => self.typed_list("[", elements, "]"),
                _ => self.typed_list("<", elements, ">"),
            },
            ConstantData::Bytes(bytes) => {
                self.text("c");
                self.quoted(bytes);
            }
            &ConstantData::Splat(lane) => match self.module.lanes_to_list(ty, lane) {
                Some(count) => self.typed_list("<", &vec![lane; count as usize], ">"),
                None => self.typed_list("splat (", &[lane], ")"),
            },
            ConstantData::PtrAuth(operands) => self.typed_list("ptrauth (", operands, ")"),
            ConstantData::Expression(expression) => self.expression(expression, ty),
            ConstantData::BlockAddress(..) => {
                self.text("blockaddress(");
                self.function_and_block(value.raw);
                self.text(")");
            }
            ConstantData::DsoLocalEquivalent(global) | ConstantData::NoCfi(global) => {
                self.text(if matches!(data, ConstantData::NoCfi(_)) {
                    "no_cfi "
                } else {
                    "dso_local_equivalent "
                });
                self.global_name(*global);
            }
            ConstantData::InlineAsm(asm) => {
                self.text("asm");
                self.flags(asm.flags);
                self.text(" ");
                self.list([&asm.text, &asm.constraints], |this, text| {
                    this.quoted(text)
                });
            }
        }
    }

    /// The two operands of a `blockaddress`.
    pub(super) fn function_and_block(&mut self, address: Raw) {
        let ConstantData::BlockAddress(function, written) =
            &self.module.constants[address.payload()].1
        else {
            return;
        };
        self.global_name(*function);
        self.text(", ");
        let own = self
            .locals
            .map(|locals| locals.body)
            .filter(|body| body.addresses.contains_key(&address));
        let body = own.or_else(|| self.module.slot(*function).body.get().map(|body| &**body));
        match (
            body.and_then(|body| Some((body, *body.addresses.get(&address)?))),
            &**written,
        ) {
            (Some((body, block)), _) => {
                let as_in_source = self.is_fragment() && body.revision == 0;
                let outer = self.locals.replace(super::Locals {
                    body,
                    numbering: None,
                    as_in_source,
                });
                self.value(block.raw());
                self.locals = outer;
            }
            (None, WrittenName::Text(name)) => self.sigil_name(b'%', name),
            (None, WrittenName::Number(number)) => {
                self.text("%");
                self.number(*number);
            }
        }
    }

    fn expression(&mut self, expression: &Expression, ty: Type) {
        self.text(expression.opcode().keyword());
        self.flags(expression.flags());
        if let Some(predicate) = expression.predicate() {
            self.word(predicate.keyword());
        }
        if let InRange::Bytes(start, end) = expression.in_range {
            self.text(" inrange(");
            self.list([start, end], Self::number);
            self.text(")");
        }
        self.text(" (");
        if let Some(source) = expression
            .source_type
            .filter(|_| expression.opcode() == Opcode::GetElementPtr)
        {
            self.ty(source);
            self.text(", ");
        }
        self.list(
            expression.operands.iter().enumerate(),
            |this, (at, operand)| {
                this.text(if expression.in_range == InRange::Operand(at) {
                    "inrange "
                } else {
                    ""
                });
                this.typed(operand.raw);
            },
        );
        if expression.opcode().is_cast() {
            self.text(" to ");
            self.ty(ty);
        }
        self.text(")");
    }
}
