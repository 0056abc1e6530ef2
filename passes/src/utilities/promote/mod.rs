//! Turns stack slots into SSA values. This is LLVM's `PromoteMemToReg`, and it gives the same
//! result.
//!
//! ```text
//! entry:  %x = alloca i32                    entry:
//!         store i32 1, ptr %x
//!         br i1 %c, label %then, label %join         br i1 %c, label %then, label %join
//! then:   store i32 2, ptr %x                then:
//!         br label %join                             br label %join
//! join:   %v = load i32, ptr %x              join:   %x.0 = phi i32 [ 1, %entry ], [ 2, %then ]
//!         ret i32 %v                                 ret i32 %x.0
//! ```
//!
//! 1. Gather the loads and stores of each slot, block by block (`slot.rs`).
//! 2. Most slots are stored only once, or are used in only one block. Their loads take the stored
//!    value, and need no phis.
//! 3. Each other slot gets phis at the iterated dominance frontier of its stores, where it is live
//!    (Cytron et al., 1991; `placement.rs`). Then it is renamed: going down each block, a store
//!    sets the current value and a load takes it.
//! 4. Replace the loads, erase the stores and allocas, and remove the trivial phis (`edits.rs`).
//!
//! The textbook renames all variables in one walk over the dominator tree. Here placement also
//! tells what a slot holds on entry to each block that reads it, so renaming visits only the slot's
//! own accesses, and its cost does not depend on the size of the function.

mod edits;
mod slot;

use irpipe_ir::analysis::DominatorTree;
use irpipe_ir::{
    Block, Code, Diagnostic, Flags, Function, FunctionEditor, Inst, Metadata, Opcode, Place,
    Result, Set, Type, Value,
};

use super::placement::{PlacedPhi, Placement, Placer};
use super::{ValueFacts, merge_locations, suffixed, underlying_object};
use crate::PassContext;
use edits::PendingEdits;
pub use slot::is_promotable;
use slot::{Access, Slot, order_in_block};

/// Replaces the loads of these allocas by the values that were stored, adding phis, and erases the
/// allocas.
///
/// Each must be [promotable](is_promotable). The CFG does not change.
///
/// ```
/// use irpipe::{Module, PassContext};
/// use irpipe::utilities::promote_allocas;
///
/// let mut module: Module = "
///     define i32 @f() {
///       %slot = alloca i32
///       store i32 7, ptr %slot
///       %value = load i32, ptr %slot
///       ret i32 %value
///     }".parse()?;
/// let mut f = module.edit(module.find_global("f").unwrap())?;
/// let slot = f.instructions().next().unwrap();
/// promote_allocas(&mut f, &mut PassContext::default(), &[slot])?;
/// assert!(f.to_string().contains("ret i32 7"));
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
pub fn promote_allocas(
    f: &mut FunctionEditor,
    context: &mut PassContext,
    allocas: &[Inst],
) -> Result<()> {
    if let Some(&refused) = allocas.iter().find(|&&alloca| !is_promotable(f, alloca)) {
        let error = Diagnostic::error(
            Code::InvalidEdit,
            format!("cannot promote {}", f.display(refused)),
        );
        return Err(error.help("pass only the allocas that `is_promotable` accepts"));
    }
    let distinct = Set::from_iter(allocas.iter().copied());
    Promoter::default().promote_all(f, context, distinct.into_iter().collect())
}

/// One entry for each block that accesses a slot. Most slots have few.
type PerBlock<T> = smallvec::SmallVec<[T; 16]>;

/// Promotes allocas of one function in several rounds, which share their analyses. The CFG must not
/// change meanwhile.
#[derive(Default)]
pub struct Promoter {
    edits: PendingEdits,
    /// It is made when the first slot needs phis.
    placer: Option<Placer>,
}

impl Promoter {
    /// Promotes those of `allocas` that are [promotable](is_promotable); none may be given twice.
    ///
    /// It returns the allocas of the entry block whose address was kept in a promoted one, in
    /// order. They may be promotable now, and no other has changed. For example,
    /// `store ptr %x, ptr %p` keeps `%x` in memory until `%p` has been promoted.
    pub fn promote(
        &mut self,
        f: &mut FunctionEditor,
        context: &mut PassContext,
        mut allocas: Vec<Inst>,
    ) -> Result<Vec<Inst>> {
        allocas.retain(|&alloca| is_promotable(f, alloca));
        if allocas.is_empty() {
            return Ok(allocas);
        }
        self.promote_all(f, context, allocas)?;
        Ok(self.next_candidates(f))
    }

    /// The allocas of the entry block that the erased stores had let escape, in order.
    fn next_candidates(&mut self, f: &Function) -> Vec<Inst> {
        let pointers = self
            .edits
            .drain_stored_pointers()
            .filter(|&pointer| !f.is_erased(pointer));
        let is_entry_alloca = |&inst: &Inst| {
            f.opcode(inst) == Opcode::Alloca && !f.is_erased(inst) && f.block_of(inst) == f.entry()
        };
        let mut candidates: Vec<Inst> = pointers
            .filter_map(|pointer| underlying_object(f, pointer).as_inst())
            .filter(is_entry_alloca)
            .collect();
        candidates.sort_unstable_by(|&first, &second| order_in_block(f, first, second));
        candidates.dedup();
        candidates
    }

    /// One round, over allocas that are all promotable.
    fn promote_all(
        &mut self,
        f: &mut FunctionEditor,
        context: &mut PassContext,
        allocas: Vec<Inst>,
    ) -> Result<()> {
        context.count("allocas promoted", allocas.len());
        self.edits.reserve(f, allocas.len());
        let needing_phis = self.promote_simple_slots(f, context, allocas)?;
        for slot in needing_phis {
            self.promote_with_phis(f, context, &slot)?;
        }
        self.edits.apply(f, context)
    }

    /// Promotes the slots that need no phis, and returns the others.
    fn promote_simple_slots(
        &mut self,
        f: &mut FunctionEditor,
        context: &mut PassContext,
        mut allocas: Vec<Inst>,
    ) -> Result<Vec<Slot>> {
        let mut needing_phis = Vec::new();
        // One list of accesses is used again for slot after slot, to save allocations.
        let mut buffer = Vec::new();
        let mut position = 0;
        while let Some(&alloca) = allocas.get(position) {
            let mut slot = Slot::gather(f, alloca, buffer)?;
            if self.try_without_phis(f, context, &mut slot)? {
                // LLVM also fills the gap with the last alloca. The order that this leaves the
                // slots in decides the order of the phis in a block.
                allocas.swap_remove(position);
                buffer = slot.accesses;
            } else {
                // The slot keeps a copy of the exact size, and gives the buffer back.
                let copy = slot.accesses.clone();
                buffer = std::mem::replace(&mut slot.accesses, copy);
                needing_phis.push(slot);
                position += 1;
            }
        }
        Ok(needing_phis)
    }

    /// Promotes a slot with one store or one block, and returns whether it succeeded. If not, the
    /// slot keeps its stores and the loads that still have no value.
    fn try_without_phis(
        &mut self,
        f: &mut FunctionEditor,
        context: &mut PassContext,
        slot: &mut Slot,
    ) -> Result<bool> {
        let (Some(first), Some(last)) = (slot.accesses.first(), slot.accesses.last()) else {
            self.edits.remove_unused_alloca(slot.alloca);
            return Ok(true);
        };
        let is_in_one_block = first.block == last.block;
        let mut stores = slot.accesses.iter().filter(|access| access.is_store());
        let first_store = stores.next().copied();
        let only_store = if stores.next().is_none() {
            first_store
        } else {
            None
        };

        let replaced_before = self.edits.replaced_count();
        match only_store {
            Some(store) => self.forward_only_store(f, context, slot, store, is_in_one_block)?,
            None if is_in_one_block => {
                self.forward_within_block(f, context, slot, first_store.is_some())?
            }
            None => return Ok(false),
        }
        if self.edits.replaced_count() > replaced_before {
            slot.accesses
                .retain(|access| access.is_store() || !self.edits.is_replaced(access.inst));
        }
        let has_loads_left = !slot.accesses.iter().all(Access::is_store);
        if has_loads_left {
            return Ok(false);
        }
        for &store in &slot.accesses {
            self.edits
                .remove_store(f, slot, store, only_store.is_some())?;
        }
        self.edits.remove_slot(f, slot)?;
        Ok(true)
    }

    /// Gives the value of a slot's only store to each load that the store dominates.
    fn forward_only_store(
        &mut self,
        f: &mut FunctionEditor,
        context: &mut PassContext,
        slot: &Slot,
        store: Access,
        is_in_one_block: bool,
    ) -> Result<()> {
        let Some(stored) = store.stored else {
            return Ok(());
        };
        // Where the store plainly comes first, the dominator tree need not be built.
        let is_above_all_loads = is_in_one_block && slot.accesses[0].is_store();
        let tree = (!is_above_all_loads).then(|| context.analysis::<DominatorTree>(f));
        let loads = slot.accesses.iter().filter(|access| !access.is_store());
        for &load in loads.rev() {
            let value = self.edits.resolve(stored);
            if tree
                .as_ref()
                .is_none_or(|tree| may_take_value(f, tree, load, store, value))
            {
                self.edits.replace_load(f, context, load.inst, value)?;
            }
        }
        Ok(())
    }

    /// Gives each load of a slot that lives in one block the value of the store before it. A load
    /// above all stores is left, since in a loop it reads what the last iteration stored.
    fn forward_within_block(
        &mut self,
        f: &mut FunctionEditor,
        context: &mut PassContext,
        slot: &Slot,
        has_stores: bool,
    ) -> Result<()> {
        // A slot that is never stored to holds `undef` throughout.
        let mut current = (!has_stores).then(|| f.undef(slot.ty));
        for access in &slot.accesses {
            if access.is_store() {
                current = access.stored;
            } else if let Some(value) = current {
                self.edits.replace_load(f, context, access.inst, value)?;
            }
        }
        Ok(())
    }

    /// The general case: places the slot's phis, fills them in, and renames its accesses.
    fn promote_with_phis(
        &mut self,
        f: &mut FunctionEditor,
        context: &mut PassContext,
        slot: &Slot,
    ) -> Result<()> {
        let tree = context.analysis::<DominatorTree>(f);

        // Other blocks see only a block's last store, and only its first access can see theirs.
        let last_store = |accesses: &[Access]| accesses.iter().copied().rfind(Access::is_store);
        let last_stores: PerBlock<Access> = slot.by_block().filter_map(last_store).collect();
        let defining: PerBlock<Block> = last_stores.iter().map(|store| store.block).collect();
        let first_accesses = slot.by_block().map(|accesses| accesses[0]);
        let live_in: PerBlock<Block> = first_accesses
            .filter(|first| !first.is_store())
            .map(|load| load.block)
            .collect();

        let placer = self.placer.get_or_insert_with(|| Placer::new(f, context));
        let placement = placer.place(&defining, &live_in);
        let phis = self.insert_phis(f, slot, &placement, &last_stores)?;
        let definitions: PerBlock<Value> = last_stores
            .iter()
            .filter_map(|store| store.stored)
            .collect();
        let live_in_values = placement.connect(f, &tree, slot.ty, phis, &definitions)?;
        self.rename(f, context, &tree, slot, live_in_values)?;
        self.edits.remove_slot(f, slot)
    }

    /// Inserts an empty phi at each place, and returns them. Those of `%x` are `%x.0`, `%x.1` and
    /// so on.
    fn insert_phis(
        &mut self,
        f: &mut FunctionEditor,
        slot: &Slot,
        placement: &Placement,
        last_stores: &[Access],
    ) -> Result<&[Inst]> {
        let first_phi = self.edits.phis().len();
        for (version, placed) in placement.phis.iter().enumerate() {
            let location = phi_location(f, placement, placed, last_stores);
            let name = suffixed(f, slot.alloca, &format!(".{version}"));
            let flags = phi_flags(f, slot.ty);
            let phi = f
                .at_top(placed.block)
                .named(name)
                .with_flags(flags)
                .located(location)
                .phi(slot.ty, &[])?;
            self.edits.note_phi(slot, phi);
        }
        Ok(&self.edits.phis()[first_phi..])
    }

    /// Goes down each block that accesses the slot, and gives each load the current value.
    ///
    /// `live_in_values` has what the slot holds on entry to each block that starts with a load.
    fn rename(
        &mut self,
        f: &mut FunctionEditor,
        context: &mut PassContext,
        tree: &DominatorTree,
        slot: &Slot,
        live_in_values: Vec<Value>,
    ) -> Result<()> {
        let mut live_in_values = live_in_values.into_iter();
        for accesses in slot.by_block() {
            let first_value = accesses[0].stored.or_else(|| live_in_values.next());
            let mut current =
                first_value.expect("each block that starts with a load was asked about");
            for &access in accesses {
                if !tree.is_reachable(access.block) {
                    // As in LLVM, an access that never runs stays, and only loses its slot.
                    let poison = f.poison(f.type_of(slot.alloca));
                    f.set_operand(access.inst, access.pointer_position(), poison)?;
                } else if let Some(stored) = access.stored {
                    current = stored;
                    let is_only_store = false;
                    self.edits.remove_store(f, slot, access, is_only_store)?;
                } else {
                    self.edits.replace_load(f, context, access.inst, current)?;
                }
            }
        }
        Ok(())
    }
}

/// Whether a load can be replaced by `value`, which the slot's only store writes.
fn may_take_value(
    f: &Function,
    tree: &DominatorTree,
    load: Access,
    store: Access,
    value: Value,
) -> bool {
    let is_dominated = if load.block == store.block {
        f.comes_before(store.inst, load.inst)
    } else {
        tree.dominates(store.block, load.block)
    };
    // A load that runs before the store reads `undef`, which may become any value but poison. A
    // constant or an argument is available everywhere, so it serves that load too.
    is_dominated
        || value.as_inst().is_none() && ValueFacts::new(f, tree).is_never_poison(value, None)
}

/// The debug location of a phi, which is merged from those of the stores that reach it. It has none
/// if one of its edges has none.
fn phi_location(
    f: &Function,
    placement: &Placement,
    phi: &PlacedPhi,
    last_stores: &[Access],
) -> Option<Metadata> {
    let edges = placement.incoming(phi).iter();
    edges
        .map(|edge| f.location_of(last_stores[edge.last_definition?].inst))
        .reduce(|merged, next| merge_locations(f, merged?, next?))
        .flatten()
}

/// A function's promise that the sign of zero does not matter would be lost on a phi without the
/// flag.
fn phi_flags(f: &Function, ty: Type) -> Flags {
    let ignores_sign = || {
        f.info()
            .attributes(Place::Function)
            .string("no-signed-zeros-fp-math")
            .is_some_and(|text| text == "true")
    };
    if f.scalar_type(ty).is_float() && ignores_sign() {
        Flags::NSZ
    } else {
        Flags::NONE
    }
}
