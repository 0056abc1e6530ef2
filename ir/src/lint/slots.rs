//! What is written to each alloca of the entry block. One walk finds it all, with no use lists.

use std::ops::Range;

use smallvec::SmallVec;

use super::access::Access;
use super::address::Gep;
use crate::analysis::DominatorTree;
use crate::{Function, Inst, IntrinsicKind, Opcode, Value};

/// A slot keeps this many writes. Any further one makes it count as written everywhere, from the start.
const MOST_WRITES: usize = 32;

const ALL_BYTES: Range<i64> = i64::MIN..i64::MAX;

/// An instruction that may write some bytes of a slot. One that lets the address escape may write them all.
pub(super) struct Write {
    pub inst: Inst,
    pub bytes: Range<i64>,
}

pub(super) struct Slot {
    pub alloca: Inst,
    pub writes: SmallVec<[Write; 2]>,
}

/// Where in which slot an address points.
#[derive(Clone, Copy)]
struct Pointee {
    slot: usize,
    offset: Option<i64>,
}

#[derive(Default)]
pub(super) struct Slots {
    slots: Vec<Slot>,
    /// By [`Inst::index`]. It is empty in a function that has no slot.
    pointees: Vec<Option<Pointee>>,
}

impl Slots {
    pub fn new(f: &Function<'_>, tree: &DominatorTree) -> Self {
        let mut this = Self::default();
        let entry = f
            .blocks()
            .take(1)
            .flat_map(|entry| f.instructions_in(entry));
        for alloca in entry.filter(|&inst| f.opcode(inst) == Opcode::Alloca) {
            this.pointees.resize(f.instruction_capacity(), None);
            this.pointees[alloca.index()] = Some(Pointee {
                slot: this.slots.len(),
                offset: Some(0),
            });
            let writes = SmallVec::new();
            this.slots.push(Slot { alloca, writes });
        }
        if this.slots.is_empty() {
            return this;
        }
        // In this order an address is seen before its uses, but for those in phis.
        let mut phis = Vec::new();
        for inst in tree.preorder().flat_map(|block| f.instructions_in(block)) {
            match f.opcode(inst) {
                Opcode::Phi => phis.push(inst),
                _ => this.note_uses(f, inst),
            }
        }
        phis.into_iter().for_each(|phi| this.note_uses(f, phi));
        this
    }

    fn pointee(&self, pointer: Value) -> Option<Pointee> {
        *self.pointees.get(pointer.as_inst()?.index())?
    }

    fn note_uses(&mut self, f: &Function<'_>, user: Inst) {
        for (position, operand) in f.operands(user).enumerate() {
            let Some(Pointee { slot, offset }) = self.pointee(operand) else {
                continue;
            };
            match f.opcode(user) {
                Opcode::Load => {}
                Opcode::BitCast => self.pointees[user.index()] = Some(Pointee { slot, offset }),
                Opcode::GetElementPtr => {
                    let step = Gep::of(f, user.into()).and_then(|gep| gep.offset(f));
                    let offset = offset.zip(step).and_then(|(at, step)| at.checked_add(step));
                    self.pointees[user.index()] = Some(Pointee { slot, offset });
                }
                _ => {
                    if let Some(bytes) = bytes_written(f, user, position, offset) {
                        self.slots[slot].add(Write { inst: user, bytes });
                    }
                }
            }
        }
    }

    /// Whether the instruction is a slot, or an address in one.
    pub fn holds_address(&self, inst: Inst) -> bool {
        self.pointee(inst.into()).is_some()
    }

    /// The slot that a load reads, and which of its bytes.
    pub fn read_by(&self, f: &Function<'_>, load: Inst) -> Option<(&Slot, Range<i64>)> {
        if f.opcode(load) != Opcode::Load {
            return None;
        }
        let Pointee { slot, offset } = self.pointee(f.operand(load, 0))?;
        let bytes = span(offset?, f.store_size(f.type_of(load))?)?;
        Some((&self.slots[slot], bytes))
    }

    /// What a load gets, if one store is all that ever writes its slot.
    pub fn only_value(&self, f: &Function<'_>, load: Inst) -> Option<Value> {
        let (slot, bytes) = self.read_by(f, load)?;
        let [write] = &slot.writes[..] else {
            return None;
        };
        let stored = f.operands(write.inst).next()?;
        let is_same = write.bytes == bytes && f.type_of(stored) == f.type_of(load);
        (is_same && f.opcode(write.inst) == Opcode::Store).then_some(stored)
    }
}

impl Slot {
    fn add(&mut self, write: Write) {
        if self.writes.len() < MOST_WRITES {
            self.writes.push(write);
        } else {
            self.writes[0] = Write {
                inst: self.alloca,
                bytes: ALL_BYTES,
            };
        }
    }
}

fn span(offset: i64, bytes: u64) -> Option<Range<i64>> {
    Some(offset..offset.checked_add_unsigned(bytes)?)
}

/// What `user` may write through its operand at `position`, which points `offset` bytes into a slot.
fn bytes_written(
    f: &Function<'_>,
    user: Inst,
    position: usize,
    offset: Option<i64>,
) -> Option<Range<i64>> {
    use IntrinsicKind::{LifetimeEnd, LifetimeStart, Memcpy, Memmove, Memset};
    let access = match super::called_intrinsic(f, user) {
        Some(LifetimeStart | LifetimeEnd) => return None,
        Some(Memcpy | Memmove | Memset) => Access::of_call(f, user)
            .into_iter()
            .find(|access| access.position == position),
        _ if f.opcode(user) == Opcode::Store => {
            Access::of_instruction(f, user).filter(|access| access.position == position)
        }
        _ => None,
    };
    match access {
        Some(access) if !access.writes => None,
        Some(access) => Some(
            offset
                .and_then(|at| span(at, access.bytes))
                .unwrap_or(ALL_BYTES),
        ),
        None => Some(ALL_BYTES),
    }
}
