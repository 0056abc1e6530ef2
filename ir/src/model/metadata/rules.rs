//! The rules that a debug-info node must keep to be read at all, in either format.

use super::{Entry, Field, NodeKind, subprogram_flag};
use crate::Module;

impl Module {
    /// What is wrong with a node whose fields are each right, and the cure.
    pub(crate) fn node_fault(
        &self,
        kind: NodeKind,
        distinct: bool,
        entries: &[Entry],
    ) -> Option<(String, &'static str)> {
        let given_ranks = entries
            .iter()
            .fold(0u32, |ranks, entry| ranks | 1 << entry.rank());
        for (rank, row) in kind.rows().iter().enumerate() {
            if row.required && given_ranks & 1 << rank == 0 {
                return Some((format!("lacks the field `{}`", row.field), "add it"));
            }
        }

        let value = |field| {
            let rank = kind.rank(field)?;
            let entry = entries.iter().find(|entry| entry.rank() == rank)?;
            Some(self.unpack(*entry))
        };
        let has = |field| value(field).is_some();
        let number = |field| value(field)?.as_int();
        // Without `spFlags`, the older `isDefinition` counts, and is true unless stated.
        let is_definition = || match number(Field::SpFlags) {
            Some(flags) => flags as u64 & subprogram_flag::DEFINITION != 0,
            None => number(Field::IsDefinition) != Some(0),
        };
        let is_negative = |field| number(field).is_some_and(|number| number < 0);

        let (problem, help) = match kind {
            NodeKind::CompileUnit | NodeKind::AssignId if !distinct => {
                ("must be distinct", "write `distinct` before it")
            }
            NodeKind::Subprogram if !distinct && is_definition() => (
                "is a definition, and so must be distinct",
                "write `distinct` before it",
            ),
            NodeKind::CompileUnit if has(Field::Language) == has(Field::SourceLanguageName) => (
                "needs one language",
                "give either `language` or `sourceLanguageName`",
            ),
            NodeKind::File if has(Field::ChecksumKind) != has(Field::Checksum) => (
                "has half a checksum",
                "give both `checksumkind` and `checksum`, or neither",
            ),
            NodeKind::Enumerator
                if number(Field::IsUnsigned) == Some(1) && is_negative(Field::Value) =>
            {
                (
                    "is unsigned, but negative",
                    "change the value, or drop `isUnsigned`",
                )
            }
            NodeKind::GlobalVariable
                if value(Field::Name) == Some(self.metadata_string("").into()) =>
            {
                ("has an empty name", "leave `name` out")
            }
            _ => return None,
        };
        Some((problem.into(), help))
    }
}
