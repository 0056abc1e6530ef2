//! Type-based alias analysis: in C, an `int` and a `float` are never the same memory.
//!
//! An access has a tag, `!{base, accessed, offset}`: a value of the scalar type `accessed`, at
//! `offset` in a `base`. A type is `!{"name", member, offset, ...}`, where the one member of a
//! scalar is the more general type, up to a root. Two accesses may alias only if one's base holds
//! the other's, at the right offset. A tag of another form, or one under another root, says
//! nothing.

use irpipe_ir::{Metadata, Module, Set};

/// How far types are followed. Faulty metadata may hold a cycle.
const DEPTH_LIMIT: usize = 64;

#[derive(Clone, Copy)]
struct Tag {
    base: Metadata,
    accessed: Metadata,
    offset: u64,
}

/// Whether two `!tbaa` tags say that their accesses do not overlap.
pub(super) fn are_apart(module: &Module, first: Metadata, second: Metadata) -> bool {
    first != second && may_alias(module, first, second) == Some(false)
}

fn may_alias(module: &Module, first: Metadata, second: Metadata) -> Option<bool> {
    let first = Tag::read(module, first)?;
    let second = Tag::read(module, second)?;
    let is_above_second =
        |&ty: &Metadata| ancestors(module, second.accessed).any(|other| is_same(module, ty, other));
    let common = ancestors(module, first.accessed).find(is_above_second)?;
    match (
        first.overlaps_part(module, second, common)?,
        second.overlaps_part(module, first, common)?,
    ) {
        (Some(overlaps), _) | (_, Some(overlaps)) => Some(overlaps),
        (None, None) => Some(false),
    }
}

fn number(module: &Module, metadata: Metadata) -> Option<u64> {
    module.as_unsigned(module.as_value(metadata)?)
}

impl Tag {
    fn read(module: &Module, tag: Metadata) -> Option<Self> {
        let node = module.as_node(tag)?;
        let base = node.element(0)?;
        // In a newer format, which clang does not use by default, a type starts with its parent and
        // not with its name.
        module.as_string(module.as_node(base)?.element(0)?)?;
        Some(Self {
            base,
            accessed: node.element(1)?,
            offset: number(module, node.element(2)?)?,
        })
    }

    /// If the base of `inner` is a part of what this tag accesses: whether the two overlap. The
    /// outer `None` means that the types could not be followed.
    fn overlaps_part(self, module: &Module, inner: Self, common: Metadata) -> Option<Option<bool>> {
        // A whole `char` covers anything that is more specific.
        if is_same(module, self.base, self.accessed) && is_same(module, self.accessed, common) {
            return Some(Some(true));
        }
        let mut ty = self.base;
        let mut offset = self.offset;
        for _ in 0..DEPTH_LIMIT {
            if is_same(module, ty, inner.base) {
                let is_whole = is_same(module, ty, self.accessed)
                    || is_same(module, inner.base, inner.accessed);
                return Some(Some(offset == inner.offset || is_whole));
            }
            match member_at(module, ty, offset) {
                Some((member, start)) => (ty, offset) = (member, offset - start),
                None => return Some(None),
            }
        }
        None
    }
}

/// The last member of a type that starts at or before `offset`, and where it starts.
fn member_at(module: &Module, ty: Metadata, offset: u64) -> Option<(Metadata, u64)> {
    let node = module.as_node(ty)?;
    let members = (1..node.elements().len()).step_by(2).map_while(|at| {
        let start = node
            .element(at + 1)
            .map_or(Some(0), |start| number(module, start))?;
        Some((node.element(at)?, start))
    });
    members.take_while(|&(_, start)| start <= offset).last()
}

/// A scalar type, and each more general one up to the root.
fn ancestors(module: &Module, scalar: Metadata) -> impl Iterator<Item = Metadata> {
    std::iter::successors(Some(scalar), |&ty| module.as_node(ty)?.element(1)).take(DEPTH_LIMIT)
}

/// Whether two nodes say the same. LLVM merges such nodes as it reads them, but irpipe may hold
/// both.
fn is_same(module: &Module, first: Metadata, second: Metadata) -> bool {
    if first == second {
        return true;
    }
    let mut seen = Set::default();
    let mut pending = smallvec::SmallVec::<[_; 4]>::from_elem((first, second), 1);
    while let Some((first, second)) = pending.pop() {
        let (Some(first_node), Some(second_node)) = (module.as_node(first), module.as_node(second))
        else {
            return false;
        };
        // A node that names itself is distinct too. Roots without a name are made so.
        let is_unique = first_node.is_distinct()
            || second_node.is_distinct()
            || first_node.element(0) == Some(first);
        if is_unique || first_node.elements().len() != second_node.elements().len() {
            return false;
        }
        let parts = first_node.references().zip(second_node.references());
        for (first, second) in parts.filter(|(first, second)| first != second) {
            // Types mostly differ in their names, which ends the search at once.
            if module.as_node(first).is_none() {
                return false;
            }
            if seen.insert((first, second)) {
                pending.push((first, second));
            }
        }
    }
    true
}
