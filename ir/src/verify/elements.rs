//! Views of an element of a metadata tuple, which may be absent, `null`, or of any kind.

use bstr::BStr;

use crate::{Constant, Metadata, Module, Node, NodeKind, Type};

pub(super) type Element = Option<Metadata>;

pub(super) fn elements(node: Node<'_>) -> impl ExactSizeIterator<Item = Element> + Clone {
    node.elements().map(|element| element.as_metadata())
}

impl Module {
    pub(super) fn tuple_in(&self, element: Element) -> Option<Node<'_>> {
        self.as_node(element?)
            .filter(|node| node.kind() == NodeKind::Tuple)
    }

    pub(super) fn string_in(&self, element: Element) -> Option<&BStr> {
        self.as_string(element?)
    }

    /// The value of an integer. One that does not fit in 64 bits counts as the greatest that does.
    pub(super) fn integer_in(&self, element: Element) -> Option<i64> {
        match self.constant(self.as_value(element?)?)? {
            Constant::Int(number) => Some(number),
            Constant::WideInt(_) => Some(i64::MAX),
            _ => None,
        }
    }

    pub(super) fn integer_type_in(&self, element: Element) -> Option<Type> {
        self.integer_in(element)?;
        Some(self.type_of(self.as_value(element?)?))
    }
}
