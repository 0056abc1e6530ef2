//! Use lists: for each local value, a doubly linked list through the operand slots that hold it.
//!
//! The newest use comes first, as in LLVM. The lists are built when first asked for, so parsing, verifying and printing
//! never pay for them.

use super::body::{Body, NONE};
use crate::model::handle::Raw;

#[derive(Clone, Copy)]
struct Link {
    previous: u32,
    next: u32,
    user: u32,
}

const UNLINKED: Link = Link {
    previous: NONE,
    next: NONE,
    user: NONE,
};

pub(crate) struct Uses {
    /// The first slot of each list, for instructions, arguments and blocks. A value past the end has no uses.
    heads: [Vec<u32>; 3],
    /// One for each operand slot that holds a local value.
    links: Vec<Link>,
}

/// An entry of a table that is lengthened on demand.
#[inline(always)]
pub(super) fn grown<T: Copy>(table: &mut Vec<T>, at: u32, filler: T) -> &mut T {
    #[cold]
    fn lengthen<T: Copy>(table: &mut Vec<T>, at: usize, filler: T) {
        table.resize((at + at / 2 + 1).next_multiple_of(16), filler);
    }
    if at as usize >= table.len() {
        lengthen(table, at as usize, filler);
    }
    &mut table[at as usize]
}

impl Uses {
    fn new(body: &Body) -> Self {
        let arena = &body.arena;
        let sizes = [
            arena.instructions().len(),
            arena.arguments().len(),
            arena.blocks().len(),
        ];
        let mut heads = sizes.map(|size| vec![NONE; size]);
        let mut links = vec![UNLINKED; arena.operands().len() + 1];
        // Whether an operand is local is too hard to predict, so the others go on a list that is thrown away. Likewise,
        // the last link stands in for the end of a list.
        let ([instructions, arguments, blocks], end) = (&mut heads, links.len() - 1);
        let lists = [&mut instructions[..], arguments, blocks, &mut [NONE]];
        for (_, block) in body.block_rows() {
            for (user, data) in body.rows_from(block.first) {
                for (&value, slot) in body.operands_of(data).iter().zip(data.first_operand..) {
                    let at = std::hint::select_unpredictable(value.is_local(), value.payload(), 0);
                    let next = std::mem::replace(
                        &mut lists[(value.tag() as usize).min(3)][at as usize],
                        slot,
                    );
                    links[slot as usize] = Link {
                        previous: NONE,
                        next,
                        user,
                    };
                    links[end.min(next as usize)].previous = slot;
                }
            }
        }
        Self { heads, links }
    }

    #[inline(always)]
    pub fn link(&mut self, value: Raw, slot: u32, user: u32) {
        if value.is_local() {
            let next = std::mem::replace(
                grown(&mut self.heads[value.tag() as usize], value.payload(), NONE),
                slot,
            );
            *grown(&mut self.links, slot, UNLINKED) = Link {
                previous: NONE,
                next,
                user,
            };
            if let Some(link) = self.links.get_mut(next as usize) {
                link.previous = slot;
            }
        }
    }

    #[inline(always)]
    pub fn unlink(&mut self, value: Raw, slot: u32) {
        if value.is_local() {
            let Link { previous, next, .. } = self.links[slot as usize];
            match self.links.get_mut(previous as usize) {
                Some(link) => link.next = next,
                None => self.heads[value.tag() as usize][value.payload() as usize] = next,
            }
            if let Some(link) = self.links.get_mut(next as usize) {
                link.previous = previous;
            }
        }
    }

    /// The slot of a local value's newest use.
    #[inline(always)]
    pub fn first(&self, value: Raw) -> u32 {
        self.heads[value.tag() as usize]
            .get(value.payload() as usize)
            .copied()
            .unwrap_or(NONE)
    }

    /// The user at a slot of a list, and the next slot; nothing at the end.
    #[inline(always)]
    pub fn step(&self, slot: u32) -> Option<(u32, u32)> {
        self.links
            .get(slot as usize)
            .map(|link| (link.user, link.next))
    }

    /// The user and operand slot of each use of a local value.
    #[inline]
    pub fn of(&self, value: Raw) -> impl Iterator<Item = (u32, u32)> + Clone {
        let mut slot = self.first(value);
        std::iter::from_fn(move || {
            self.step(slot)
                .map(|(user, next)| (user, std::mem::replace(&mut slot, next)))
        })
    }
}

impl Body {
    #[inline]
    pub fn uses(&self) -> &Uses {
        self.uses.get_or_init(|| Box::new(Uses::new(self)))
    }

    /// The user and operand slot of each use of any value, debug records included. For a value of the module, which
    /// has no list, this scans the body.
    #[inline(always)]
    pub fn slots_holding(&self, value: Raw) -> impl Iterator<Item = (u32, u32)> {
        let mut listed = value.is_local().then(|| self.uses().of(value));
        let mut scanned = if value.is_local() {
            Vec::new()
        } else {
            self.scan_for(value)
        };
        std::iter::from_fn(move || match &mut listed {
            Some(listed) => listed.next(),
            None => scanned.pop(),
        })
    }

    #[cold]
    fn scan_for(&self, value: Raw) -> Vec<(u32, u32)> {
        let slots = self.rows().flat_map(|(user, data)| {
            (data.first_operand..)
                .take(data.operand_count as usize)
                .map(move |slot| (user, slot))
        });
        slots
            .filter(|&(_, slot)| self.arena.operands()[slot as usize] == value)
            .collect()
    }
}
