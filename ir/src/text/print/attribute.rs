//! Printing attributes.

use super::{PhraseKind, Printer};
use crate::model::attribute::{Argument, Syntax};
use crate::{Attribute, AttributeKind, Attributes};

impl Printer<'_> {
    /// Each attribute after a space.
    #[inline]
    pub(super) fn attributes(&mut self, attributes: &Attributes, in_group: bool) {
        if !attributes.is_empty() {
            // The module keeps the set alive, and so its address is its own.
            let subject = attributes.as_slice().as_ptr().addr() as u64 | u64::from(in_group);
            self.phrase(PhraseKind::Attributes, subject, |this| {
                attributes
                    .iter()
                    .for_each(|attribute| this.attribute(attribute, in_group));
            });
        }
    }

    /// A space and one attribute. In a group, an alignment is written as in `align=8`.
    pub(super) fn attribute(&mut self, attribute: &Attribute, in_group: bool) {
        self.word(attribute.kind.map_or("", AttributeKind::keyword));
        let syntax = attribute.kind.map(AttributeKind::syntax);
        match &attribute.argument {
            Argument::None => {}
            Argument::KeyValue(key, value) => {
                self.quoted(key);
                if !value.is_empty() {
                    self.text("=");
                    self.quoted(value);
                }
            }
            Argument::Int(bytes) if matches!(syntax, Some(Syntax::Alignment)) && in_group => {
                self.text("=");
                self.number(*bytes);
            }
            Argument::Int(bytes) if attribute.kind == Some(AttributeKind::Alignment) => {
                self.text(" ");
                self.number(*bytes);
            }
            argument => {
                self.text("(");
                self.attribute_argument(argument, syntax);
                self.text(")");
            }
        }
    }

    /// What stands between an attribute's parentheses.
    fn attribute_argument(&mut self, argument: &Argument, syntax: Option<Syntax>) {
        match argument {
            Argument::Int(number) => self.number(*number),
            Argument::Pair(first, second) => {
                self.number(*first);
                if let Some(second) = second {
                    self.text(",");
                    self.number(*second);
                }
            }
            Argument::Type(ty) => self.ty(*ty),
            Argument::Text(text) => self.quoted(text),
            Argument::Range(low, high) => {
                self.ty(self.module.type_of(*low));
                self.text(" ");
                self.list([*low, *high], Self::integer);
            }
            Argument::Ranges(ranges) => self.list(ranges, |this, &(start, end)| {
                this.text("(");
                this.list([start, end], Self::number);
                this.text(")");
            }),
            Argument::Terms(terms) => {
                for (at, term) in terms.iter().enumerate() {
                    if let (1.., Some(Syntax::Terms(vocabulary))) = (at, syntax) {
                        self.text(vocabulary.separator);
                    }
                    if let Some(label) = term.label {
                        self.text(label);
                        self.text(": ");
                    }
                    self.text(term.word);
                    if let Some(second) = term.second {
                        self.text("|");
                        self.text(second);
                    }
                }
            }
            Argument::None | Argument::KeyValue(..) => {}
        }
    }
}
