//! Which allocas can be promoted, and the loads, stores and debug records of one that can.
//!
//! A *hint* is a use of an alloca that does not access it, and can be dropped: a lifetime marker,
//! an operand bundle of `llvm.assume`, a call of `llvm.fake.use`, or a cast that only leads to
//! hints.

use std::cmp::Ordering;

use irpipe_ir::{
    Block, Flags, Function, FunctionEditor, Inst, IntrinsicKind, Op, Opcode, Record, Result, Type,
    Use, Value,
};

use crate::utilities::debug::SlotVariable;
use crate::utilities::{intrinsic_kind, is_lifetime_marker};

/// The operands of `store value, pointer`, and of `load pointer`.
const STORE_VALUE: usize = 0;
const STORE_POINTER: usize = 1;
const LOAD_POINTER: usize = 0;

/// Whether an instruction is an alloca that is only loaded and stored whole, apart from hints that
/// can be dropped.
pub fn is_promotable(f: &Function, alloca: Inst) -> bool {
    let Op::Alloca { ty, .. } = f.op(alloca) else {
        return false;
    };
    let is_marker_or_assume = |found: Use| {
        is_lifetime_marker(f, found.user())
            || intrinsic_kind(f, found.user()) == Some(IntrinsicKind::Assume)
    };
    f.uses(alloca).all(|found| {
        let user = found.user();
        let is_plain = !f.flags(user).contains(Flags::VOLATILE);
        match f.opcode(user) {
            Opcode::Load => is_plain && f.type_of(user) == ty,
            Opcode::Store => {
                // Storing the alloca's address, and not to it, lets it escape.
                is_plain
                    && found.position() == STORE_POINTER
                    && f.type_of(f.operand(user, STORE_VALUE)) == ty
            }
            Opcode::Call => {
                is_marker_or_assume(found)
                    || intrinsic_kind(f, user) == Some(IntrinsicKind::FakeUse)
            }
            Opcode::BitCast | Opcode::GetElementPtr => {
                f.gep_indices(user).all(|index| f.as_int(index) == Some(0))
                    && f.uses(user).all(is_marker_or_assume)
            }
            Opcode::AddrSpaceCast => f
                .uses(user)
                .all(|found| is_lifetime_marker(f, found.user())),
            _ => false,
        }
    })
}

/// A load or store of the slot.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub(super) inst: Inst,
    pub(super) block: Block,
    /// What a store writes. A load has none.
    pub(super) stored: Option<Value>,
}

impl Access {
    pub(super) fn is_store(&self) -> bool {
        self.stored.is_some()
    }

    /// Which of its operands is the slot.
    pub(super) fn pointer_position(&self) -> usize {
        if self.is_store() {
            STORE_POINTER
        } else {
            LOAD_POINTER
        }
    }
}

/// Compares the places of two instructions of one block.
#[inline]
pub(super) fn order_in_block(f: &Function, first: Inst, second: Inst) -> Ordering {
    if f.comes_before(first, second) {
        Ordering::Less
    } else if first == second {
        Ordering::Equal
    } else {
        Ordering::Greater
    }
}

/// A promotable alloca, with its loads, stores and debug records.
pub(super) struct Slot {
    pub(super) alloca: Inst,
    pub(super) ty: Type,
    /// Those of one block are together and in order.
    pub(super) accesses: Vec<Access>,
    /// The debug records that place a source variable in the slot.
    pub(super) records: Vec<(Record, SlotVariable)>,
}

impl Slot {
    /// Drops the hints among the uses of an alloca, and collects the rest. `accesses` is any
    /// old list, whose allocation is used again.
    pub(super) fn gather(
        f: &mut FunctionEditor,
        alloca: Inst,
        mut accesses: Vec<Access>,
    ) -> Result<Self> {
        let Op::Alloca { ty, .. } = f.op(alloca) else {
            unreachable!("only allocas are promotable")
        };
        let mut hints = Vec::new();
        accesses.clear();
        for inst in f.view().uses(alloca).map(Use::user) {
            match f.opcode(inst) {
                Opcode::Load => accesses.push(Access {
                    inst,
                    block: f.block_of(inst),
                    stored: None,
                }),
                Opcode::Store => accesses.push(Access {
                    inst,
                    block: f.block_of(inst),
                    stored: Some(f.operand(inst, STORE_VALUE)),
                }),
                _ => hints.push(inst),
            }
        }
        hints
            .into_iter()
            .try_for_each(|hint| drop_hint(f, hint, alloca))?;
        // Uses come newest first, so this leaves little to sort.
        accesses.reverse();
        accesses.sort_unstable_by(|first, second| {
            first
                .block
                .index()
                .cmp(&second.block.index())
                .then_with(|| order_in_block(f, first.inst, second.inst))
        });
        let mut records: Vec<_> = f
            .debug_uses(alloca)
            .filter_map(|record| Some((record, SlotVariable::of(f, record, alloca)?)))
            .collect();
        records.dedup();
        Ok(Self {
            alloca,
            ty,
            accesses,
            records,
        })
    }

    /// The accesses of each block.
    pub(super) fn by_block(&self) -> impl Iterator<Item = &[Access]> {
        self.accesses
            .chunk_by(|first, second| first.block == second.block)
    }

    /// The variables that live here. Records that say the same thing in a row count once.
    pub(super) fn variables(&self) -> impl Iterator<Item = SlotVariable> {
        self.records
            .chunk_by(|first, second| first.1 == second.1)
            .map(|same| same[0].1)
    }
}

/// Removes the use of `pointer` by a marker, an assumption, or a cast that only those use.
fn drop_hint(f: &mut FunctionEditor, hint: Inst, pointer: Inst) -> Result<()> {
    if f.is_erased(hint) {
        return Ok(());
    }
    if intrinsic_kind(f, hint) != Some(IntrinsicKind::Assume) {
        f.uses(hint)
            .try_for_each(|found| drop_hint(f, found.user(), hint))?;
        return f.erase(hint);
    }
    ignore_bundles_of(f, hint, pointer)
}

/// Takes `pointer` out of an assumption, which may say more and so has to stay.
///
/// ```text
/// call void @llvm.assume(i1 %c) [ "nonnull"(ptr %x) ]        ; before
/// call void @llvm.assume(i1 %c) [ "ignore"(ptr poison) ]     ; after
/// ```
fn ignore_bundles_of(f: &mut FunctionEditor, assume: Inst, pointer: Inst) -> Result<()> {
    let poison = f.poison(f.type_of(pointer));
    let mut bundles = Vec::new();
    for (tag, positions) in f.bundles(assume) {
        let mut tag = tag.to_vec();
        let mut values: Vec<Value> = positions
            .map(|position| f.operand(assume, position))
            .collect();
        for value in values.iter_mut().filter(|value| **value == pointer) {
            *value = poison;
            tag = b"ignore".to_vec();
        }
        bundles.push((tag, values));
    }
    let borrowed: Vec<_> = bundles
        .iter()
        .map(|(tag, values)| (&tag[..], &values[..]))
        .collect();
    f.set_bundles(assume, &borrowed)
}
