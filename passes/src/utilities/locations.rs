//! The source location of an instruction that stands for two, such as a phi for the stores that it
//! replaces.
//!
//! A debugger must not stop on a line that only one of the two paths runs. So the merged location
//! says only what both have in common: their nearest common scope, with the line if that is the
//! same, and line 0 if not.

use irpipe_ir::{Field, FieldValue, Map, Metadata, Module, NodeKind};

use super::debug::{chain, kind, number, reference};

/// The location of an instruction that stands for two: as much as they have in common.
pub fn merge_locations(module: &Module, first: Metadata, second: Metadata) -> Option<Metadata> {
    if first == second {
        return Some(first);
    }
    // Both are paths of inlined calls. From the function itself inwards, they agree while they are
    // in the same callee.
    let frames = |location| {
        Vec::from_iter(chain(module, Some(location), Field::InlinedAt))
            .into_iter()
            .rev()
    };
    let mut merged = None;
    for (first, second) in frames(first).zip(frames(second)) {
        let Some(frame) = merge_frames(module, first, second, merged) else {
            break;
        };
        merged = Some(frame);
    }
    merged
}

/// A line and a column. Zero is unknown.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct LineAndColumn {
    line: u32,
    column: u32,
}

impl LineAndColumn {
    fn of(module: &Module, node: Metadata) -> Self {
        Self {
            line: number(module, node, Field::Line),
            column: number(module, node, Field::Column),
        }
    }

    fn in_common_with(self, other: Self) -> Self {
        match (self.line == other.line, self.column == other.column) {
            (true, true) => self,
            (true, false) => Self { column: 0, ..self },
            (false, _) => Self::default(),
        }
    }
}

/// Where a scope starts.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Start {
    file: Option<Metadata>,
    at: LineAndColumn,
}

/// Each scope round a location, from the inside out, with its start. For the innermost, that is the
/// location itself.
fn surrounding_scopes(module: &Module, location: Metadata) -> Map<Metadata, Start> {
    let mut scopes = Map::default();
    let mut at = LineAndColumn::of(module, location);
    for scope in chain(
        module,
        reference(module, location, Field::Scope),
        Field::Scope,
    ) {
        if !scopes.is_empty() && kind(module, scope) != Some(NodeKind::LexicalBlockFile) {
            at = LineAndColumn::of(module, scope);
        }
        scopes.insert(
            scope,
            Start {
                file: reference(module, scope, Field::File),
                at,
            },
        );
        if kind(module, scope) == Some(NodeKind::Subprogram) {
            break;
        }
    }
    scopes
}

/// Merges two locations in one callee. There is no result if they are in different ones.
fn merge_frames(
    module: &Module,
    first: Metadata,
    second: Metadata,
    inlined_at: Option<Metadata>,
) -> Option<Metadata> {
    let ours = surrounding_scopes(module, first);
    let theirs = surrounding_scopes(module, second);
    let mut scope = *theirs.keys().find(|scope| ours.contains_key(*scope))?;
    let scope_file = reference(module, scope, Field::File);
    let our_start = ours[0];
    let their_start = theirs[0];
    let mut at = our_start.at.in_common_with(their_start.at);

    // A line means something only in its own file, and macros and includes put one scope's code in
    // several.
    let are_in_one_file = our_start.file == their_start.file;
    if scope_file != our_start.file || !are_in_one_file {
        let shared = theirs
            .values()
            .find(|&start| ours.values().any(|own| own == start));
        let shared = shared.copied().unwrap_or(Start {
            file: scope_file,
            at: LineAndColumn::default(),
        });
        if shared.file != our_start.file || !are_in_one_file {
            at = shared.at;
        }
        if shared.file != scope_file {
            let fields = [
                (Field::Scope, scope.into()),
                (Field::File, shared.file.into()),
                (Field::Discriminator, 0.into()),
            ];
            scope = module.node(NodeKind::LexicalBlockFile, &fields).ok()?;
        }
    }

    // Of two key instructions on one line, a debugger should still stop at the one that ranks
    // higher.
    let are_on_one_line = our_start.at.line == their_start.at.line;
    let keeps_atom = |&node: &Metadata| {
        are_on_one_line && reference(module, node, Field::InlinedAt) == inlined_at
    };
    let atom = |node| {
        (
            number(module, node, Field::AtomRank),
            number(module, node, Field::AtomGroup),
        )
    };
    let atoms = [first, second].into_iter().filter(keeps_atom).map(atom);
    let Some((rank, group)) = atoms.filter(|&(_, group)| group != 0).min() else {
        return module.location(at.line, at.column, scope, inlined_at).ok();
    };
    let numbers = [
        (Field::Line, at.line),
        (Field::Column, at.column),
        (Field::AtomGroup, group),
        (Field::AtomRank, rank),
    ];
    let mut fields: Vec<(Field, FieldValue)> = Vec::new();
    fields.extend(
        numbers
            .into_iter()
            .filter(|&(_, number)| number != 0)
            .map(|(field, number)| (field, number.into())),
    );
    fields.push((Field::Scope, scope.into()));
    fields.extend(inlined_at.map(|inlined_at| (Field::InlinedAt, inlined_at.into())));
    module.node(NodeKind::Location, &fields).ok()
}
