//! Completing a node through `&Module`, while functions are under construction.
//!
//! Readers may hold a reference to the node as it was, so nothing is overwritten. The new version
//! is stored beside the old one, and the node's number is forwarded to it.

use std::sync::atomic::{AtomicU32, Ordering};

use super::{Field, FieldValue};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::support::memo::Memo;
use crate::{Metadata, Module};

/// For each made node that has been completed, where its latest version is stored.
#[derive(Default)]
pub(crate) struct Forwarding(Memo<AtomicU32>);

impl Forwarding {
    #[inline]
    pub fn latest(&self, index: u32) -> u32 {
        self.0
            .get(index)
            .map_or(index, |latest| latest.load(Ordering::Acquire))
    }

    fn forward(&self, index: u32, latest: u32) {
        let entry = self.0.get_or_insert_with(index, || latest.into());
        entry.store(latest, Ordering::Release);
    }
}

impl Clone for Forwarding {
    fn clone(&self) -> Self {
        let copy = Self::default();
        for index in self.0.keys() {
            copy.forward(index, self.latest(index));
        }
        copy
    }
}

impl Module {
    /// Sets fields of a node that [`distinct_node`](Self::distinct_node) has made. Unlike
    /// [`set_field`](Self::set_field), it works while a function is open. This is how a type comes
    /// to refer to itself.
    ///
    /// ```
    /// use irpipe::{Field, Module, NodeKind, Type};
    ///
    /// let module = Module::new();
    /// let f = module.define(module.declare_function("main", Type::VOID, &[])?)?;
    /// let subprogram = module.distinct_node(NodeKind::Subprogram, &[])?;
    /// module.complete_node(subprogram, &[(Field::Line, 7.into())])?;
    /// assert_eq!(f.as_node(subprogram).unwrap().int(Field::Line), Some(7));
    /// # Ok::<(), irpipe::Diagnostic>(())
    /// ```
    #[track_caller]
    #[doc(hidden)]
    pub fn complete_node(&self, node: Metadata, fields: &[(Field, FieldValue)]) -> Result<()> {
        let old = self.node_to_change(node)?;
        let obstacle = if self.globals.is_isolated {
            Some((
                "a function pass cannot change a node, which other functions share",
                "use a module pass",
            ))
        } else if !old.is_distinct() || !node.stored().is_made() {
            Some((
                "only a node from `distinct_node` can be completed",
                "use `set_field` once no function is open",
            ))
        } else {
            None
        };
        if let Some((message, help)) = obstacle {
            return Err(Diagnostic::error(Code::InvalidMetadata, message)
                .help(help)
                .called_here());
        }
        let all = Vec::from_iter(old.fields().chain(fields.iter().copied()));
        let latest = self
            .metadata
            .made
            .push(self.fields(old.kind(), true, &all)?);
        self.metadata
            .forwarding
            .forward(node.stored().index(), latest);
        self.note_amendment();
        Ok(())
    }
}
