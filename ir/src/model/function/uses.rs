//! Use lists: for each local value, a doubly linked list through the operand slots that hold it.
//!
//! The newest use comes first, as in LLVM. The lists are built when first asked for, so parsing,
//! verifying and printing never pay for them.

use super::body::Body;
use super::index::{RowId, SlotId};
use crate::model::handle::Raw;

/// One slot's place in the list of the value that it holds.
#[derive(Clone, Copy)]
struct Link {
    previous: SlotId,
    next: SlotId,
    user: RowId,
}

impl Link {
    const UNLINKED: Self = Self::first(RowId::NONE, SlotId::NONE);

    const fn first(user: RowId, next: SlotId) -> Self {
        Self {
            previous: SlotId::NONE,
            next,
            user,
        }
    }
}

pub(crate) struct Uses {
    /// The first slot of each list, for instructions, arguments and blocks. A value past the end
    /// has no uses.
    heads: [Vec<SlotId>; 3],
    /// One for each operand slot that holds a local value.
    links: Vec<Link>,
}

/// An entry of a table that is lengthened on demand.
#[inline(always)]
pub(super) fn grown<T: Copy>(table: &mut Vec<T>, at: usize, filler: T) -> &mut T {
    #[cold]
    fn lengthen<T: Copy>(table: &mut Vec<T>, at: usize, filler: T) {
        table.resize((at + at / 2 + 1).next_multiple_of(16), filler);
    }
    if at >= table.len() {
        lengthen(table, at, filler);
    }
    &mut table[at]
}

impl Uses {
    /// Whether an operand is local is too hard for a processor to predict, so this loop has no
    /// branch on it. The other operands go on a fourth list, which is thrown away. Likewise, one
    /// spare link stands in for the end of any list.
    fn new(body: &Body) -> Self {
        const THROWN_AWAY: usize = 3;

        let mut heads = body.local_counts().map(|count| vec![SlotId::NONE; count]);
        let spare_link = body.arena.operands().len();
        let mut links = vec![Link::UNLINKED; spare_link + 1];
        let [instructions, arguments, blocks] = &mut heads;
        let lists = [
            &mut instructions[..],
            arguments,
            blocks,
            &mut [SlotId::NONE],
        ];
        for (_, block) in body.block_rows() {
            for (user, data) in body.rows_from(block.first) {
                for (&value, slot) in body
                    .operands_of(data)
                    .iter()
                    .zip(data.first_operand.onwards())
                {
                    let list = (value.tag() as usize).min(THROWN_AWAY);
                    let at = std::hint::select_unpredictable(value.is_local(), value.payload(), 0);
                    let next = std::mem::replace(&mut lists[list][at as usize], slot);
                    links[slot.index()] = Link::first(user, next);
                    links[next.index().min(spare_link)].previous = slot;
                }
            }
        }
        Self { heads, links }
    }

    /// Enters a slot that has come to hold a value. A value of the module has no list.
    #[inline(always)]
    pub fn link(&mut self, value: Raw, slot: SlotId, user: RowId) {
        if !value.is_local() {
            return;
        }
        let heads = &mut self.heads[value.tag() as usize];
        let next = std::mem::replace(grown(heads, value.payload() as usize, SlotId::NONE), slot);
        *grown(&mut self.links, slot.index(), Link::UNLINKED) = Link::first(user, next);
        if let Some(link) = self.links.get_mut(next.index()) {
            link.previous = slot;
        }
    }

    #[inline(always)]
    pub fn unlink(&mut self, value: Raw, slot: SlotId) {
        if !value.is_local() {
            return;
        }
        let Link { previous, next, .. } = self.links[slot.index()];
        match self.links.get_mut(previous.index()) {
            Some(link) => link.next = next,
            None => self.heads[value.tag() as usize][value.payload() as usize] = next,
        }
        if let Some(link) = self.links.get_mut(next.index()) {
            link.previous = previous;
        }
    }

    /// The slot of a local value's newest use.
    #[inline(always)]
    pub fn first(&self, value: Raw) -> SlotId {
        let heads = &self.heads[value.tag() as usize];
        heads
            .get(value.payload() as usize)
            .copied()
            .unwrap_or(SlotId::NONE)
    }

    /// The user at a slot of a list, and the next slot; nothing at the end.
    #[inline(always)]
    pub fn step(&self, slot: SlotId) -> Option<(RowId, SlotId)> {
        self.links
            .get(slot.index())
            .map(|link| (link.user, link.next))
    }

    /// The user and operand slot of each use of a local value.
    #[inline]
    pub fn of(&self, value: Raw) -> impl Iterator<Item = (RowId, SlotId)> + Clone {
        let mut slot = self.first(value);
        std::iter::from_fn(move || {
            let (user, next) = self.step(slot)?;
            Some((user, std::mem::replace(&mut slot, next)))
        })
    }
}

impl Body {
    #[inline]
    pub fn uses(&self) -> &Uses {
        self.uses.get_or_init(|| Box::new(Uses::new(self)))
    }
}
