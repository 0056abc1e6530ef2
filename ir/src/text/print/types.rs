//! Printing types.

use super::{PhraseKind, Printer};
use crate::{Type, TypeKind};

impl Printer<'_> {
    #[inline(always)]
    pub(super) fn ty(&mut self, ty: Type) {
        self.phrase(PhraseKind::Type, ty.id.0.into(), |this| this.spell_type(ty));
    }

    fn spell_type(&mut self, ty: Type) {
        match self.module.named_struct_data(ty) {
            Some(named) if named.name.is_empty() => {
                self.out.push(b'%');
                self.number(
                    self.numbers
                        .and_then(|numbers| numbers.structs.get(&ty).copied())
                        .unwrap_or(named.number),
                );
            }
            Some(named) => self.sigil_name(b'%', &named.name),
            None => self.type_contents(ty),
        }
    }

    /// For a named struct, its body.
    pub(super) fn type_contents(&mut self, ty: Type) {
        match self.module.type_kind(ty) {
            TypeKind::Int(bits) => {
                self.text("i");
                self.number(bits);
            }
            TypeKind::Byte(bits) => {
                self.text("b");
                self.number(bits);
            }
            TypeKind::Pointer(space) => {
                self.text("ptr");
                self.address_space(space, space != 0);
            }
            TypeKind::Array { element, length } => self.sequence("[", length, element, "]"),
            TypeKind::Vector {
                element,
                length,
                scalable,
            } => {
                self.sequence(
                    if scalable { "<vscale x " } else { "<" },
                    length.into(),
                    element,
                    ">",
                );
            }
            TypeKind::Struct { fields, packed } => {
                self.braces(fields, packed, |this, &field| this.ty(field))
            }
            TypeKind::Opaque => self.text("opaque"),
            TypeKind::Function {
                result,
                parameters,
                variadic,
            } => {
                self.ty(result);
                self.text(" (");
                self.list(parameters, |this, &parameter| this.ty(parameter));
                self.close_parameters(parameters.len(), variadic);
            }
            TypeKind::Target {
                name,
                types,
                integers,
            } => self.target_type(name, types, integers),
            _ => self.text(
                Type::WORDS
                    .iter()
                    .find(|row| row.1 == ty)
                    .map_or("", |row| row.0),
            ),
        }
    }

    fn target_type(&mut self, name: &[u8], types: &[Type], integers: &[u32]) {
        self.text("target(");
        self.quoted(name);
        for &parameter in types {
            self.text(", ");
            self.ty(parameter);
        }
        for &parameter in integers {
            self.text(", ");
            self.number(parameter);
        }
        self.text(")");
    }

    pub(super) fn close_parameters(&mut self, count: usize, variadic: bool) {
        self.text(match (count, variadic) {
            (_, false) => ")",
            (0, true) => "...)",
            (_, true) => ", ...)",
        });
    }

    #[inline]
    pub(super) fn address_space(&mut self, space: u32, stated: bool) {
        if stated {
            self.text(" addrspace(");
            self.number(space);
            self.text(")");
        }
    }

    fn sequence(&mut self, open: &str, length: u64, element: Type, close: &str) {
        self.text(open);
        self.number(length);
        self.text(" x ");
        self.ty(element);
        self.text(close);
    }

    pub(super) fn braces<T>(
        &mut self,
        items: &[T],
        packed: bool,
        print: impl FnMut(&mut Self, &T),
    ) {
        let pad = if items.is_empty() { "" } else { " " };
        self.text(if packed { "<{" } else { "{" });
        self.text(pad);
        self.list(items, print);
        self.text(pad);
        self.text(if packed { "}>" } else { "}" });
    }
}
