//! Turns stack slots into SSA values, with LLVM's result.
//!
//! ```text
//! %x = alloca i32
//! store i32 %a, ptr %x
//! %b = load i32, ptr %x
//! ret i32 %b                         ret i32 %a
//! ```
//!
//! Most slots are stored only once, or are used in only one block, and need no phis. The others go to `placement.rs`.
//!
//! Each slot is solved by itself, from its own loads and stores, so its cost does not depend on the size of the
//! function. What a load becomes is only noted at first, since that may be another load whose turn is yet to come; the
//! uses are rewritten at the end, each once.

mod edits;
mod slot;

use irpipe_ir::analysis::DominatorTree;
use irpipe_ir::{
    Block, Code, Diagnostic, Flags, Function, FunctionEditor, Inst, Opcode, Place, Result, Set,
    Type, Value,
};

use super::debug::SlotVariable;
use super::placement::Placer;
use super::{ValueFacts, merge_locations, suffixed, underlying_object};
use crate::PassContext;
pub use slot::is_promotable;
use slot::{Access, Slot, order_in_block};

/// Replaces the loads of these allocas by the values that were stored, adding phis, and erases the allocas.
///
/// Each must be [promotable](is_promotable). The CFG does not change.
///
/// ```
/// use irpipe_ir::Module;
/// use irpipe_passes::PassContext;
/// use irpipe_passes::utilities::promote_allocas;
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
/// # Ok::<(), irpipe_ir::Diagnostic>(())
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

/// About how many loads a slot has in unoptimised C, for reserving room.
const LOADS_PER_SLOT: usize = 4;

/// Promotes allocas of one function in several rounds, which share their analyses. The CFG must not change meanwhile.
#[derive(Default)]
pub struct Promoter {
    /// For each load that is done with, by its index, what it reads.
    replacements: Vec<Option<Value>>,
    loads: Vec<Inst>,
    /// The stores and allocas, which go once the loads have.
    leftovers: Vec<Inst>,
    phis: Vec<Inst>,
    /// The pointers that were stored to a slot.
    stored_pointers: Vec<Value>,
    placer: Option<Placer>,
    /// The source variables that new phis hold.
    described: Vec<(Inst, SlotVariable)>,
}

impl Promoter {
    /// Promotes those of `allocas` that are [promotable](is_promotable); none may be given twice.
    ///
    /// It returns the allocas of the entry block whose address was kept in a promoted one, in order. They may be
    /// promotable now, and no other has changed.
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
        let pointers = self
            .stored_pointers
            .drain(..)
            .filter(|&pointer| !f.is_erased(pointer));
        let is_candidate = |&inst: &Inst| {
            f.opcode(inst) == Opcode::Alloca && !f.is_erased(inst) && f.block_of(inst) == f.entry()
        };
        let mut freed: Vec<Inst> = pointers
            .filter_map(|pointer| underlying_object(f, pointer).as_inst())
            .filter(is_candidate)
            .collect();
        freed.sort_unstable_by(|&first, &second| order_in_block(f, first, second));
        freed.dedup();
        Ok(freed)
    }

    fn promote_all(
        &mut self,
        f: &mut FunctionEditor,
        context: &mut PassContext,
        mut allocas: Vec<Inst>,
    ) -> Result<()> {
        context.count("allocas promoted", allocas.len());
        self.replacements.resize(f.instruction_capacity(), None);
        self.loads.reserve(LOADS_PER_SLOT * allocas.len());
        self.leftovers.reserve(LOADS_PER_SLOT * allocas.len());

        // The slots that need no phis go first. The order that this leaves the others in is that of LLVM's phis.
        let mut needing_phis = Vec::new();
        let mut buffer = Vec::new();
        while let Some(&alloca) = allocas.get(needing_phis.len()) {
            let mut slot = Slot::gather(f, alloca, buffer)?;
            if self.promote_without_phis(f, context, &mut slot)? {
                allocas.swap_remove(needing_phis.len());
                buffer = slot.accesses;
            } else {
                // It waits with no more room than it needs, and the larger buffer serves the next.
                let fitted = slot.accesses.clone();
                buffer = std::mem::replace(&mut slot.accesses, fitted);
                needing_phis.push(slot);
            }
        }
        for slot in needing_phis {
            self.promote_with_phis(f, context, &slot)?;
        }
        self.describe_phis(f)?;
        self.rewrite(f, context)
    }

    /// Handles a slot with one store or one block, and returns whether that settled all its loads. If not, the slot
    /// keeps the loads that are left.
    fn promote_without_phis(
        &mut self,
        f: &mut FunctionEditor,
        context: &mut PassContext,
        slot: &mut Slot,
    ) -> Result<bool> {
        let (Some(first), Some(last)) = (slot.accesses.first(), slot.accesses.last()) else {
            self.leftovers.push(slot.alloca);
            return Ok(true);
        };
        let is_in_one_block = first.block == last.block;
        let mut stores = slot.accesses.iter().filter(|access| access.is_store());
        let first_store = stores.next().copied();
        let only_store = first_store.filter(|_| stores.next().is_none());

        let settled_before = self.loads.len();
        match only_store {
            Some(store) => self.forward_only_store(f, context, slot, store, is_in_one_block)?,
            None if is_in_one_block => {
                self.forward_within_block(f, context, slot, first_store.is_some())?
            }
            None => return Ok(false),
        }
        if self.loads.len() > settled_before {
            slot.accesses.retain(|access| {
                access.is_store() || self.replacements[access.inst.index()].is_none()
            });
        }
        if !slot.accesses.iter().all(Access::is_store) {
            return Ok(false);
        }
        for &store in &slot.accesses {
            self.retire_store(f, slot, store, only_store.is_some())?;
        }
        self.retire_slot(f, slot).map(|()| true)
    }

    /// Gives the value of a slot's only store to each load that comes after it.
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
        let is_above_all_loads = is_in_one_block && slot.accesses[0].is_store();
        let tree = (!is_above_all_loads).then(|| context.analysis::<DominatorTree>(f));
        for load in slot
            .accesses
            .iter()
            .rev()
            .filter(|access| !access.is_store())
        {
            let value = self.resolve(stored);
            let may_take_value = tree.as_ref().is_none_or(|tree| {
                let is_after_store = if load.block == store.block {
                    f.comes_before(store.inst, load.inst)
                } else {
                    tree.dominates(store.block, load.block)
                };
                // A load that may run first reads `undef`, for which a value that is always there will do.
                is_after_store
                    || value.as_inst().is_none()
                        && ValueFacts::new(f, tree).is_never_poison(value, None)
            });
            if may_take_value {
                self.forward(f, context, load.inst, value)?;
            }
        }
        Ok(())
    }

    /// Gives each load of a slot that lives in one block the value of the store before it. A load above all stores is
    /// left, since in a loop it reads what the last iteration stored.
    fn forward_within_block(
        &mut self,
        f: &mut FunctionEditor,
        context: &mut PassContext,
        slot: &Slot,
        has_stores: bool,
    ) -> Result<()> {
        let mut current = (!has_stores).then(|| f.undef(slot.ty));
        for access in &slot.accesses {
            match (access.stored, current) {
                (None, Some(value)) => self.forward(f, context, access.inst, value)?,
                _ => current = access.stored,
            }
        }
        Ok(())
    }

    fn promote_with_phis(
        &mut self,
        f: &mut FunctionEditor,
        context: &mut PassContext,
        slot: &Slot,
    ) -> Result<()> {
        let tree = context.analysis::<DominatorTree>(f);
        // Other blocks see only a block's last store, and only its first access can see theirs.
        let last_store = |block: &[Access]| block.iter().copied().rfind(Access::is_store);
        let last_stores: PerBlock<Access> = slot.by_block().filter_map(last_store).collect();
        let defining: PerBlock<Block> = last_stores.iter().map(|store| store.block).collect();
        let first_accesses = slot.by_block().map(|block| block[0]);
        let reading: PerBlock<Block> = first_accesses
            .filter(|first| !first.is_store())
            .map(|load| load.block)
            .collect();
        let placement = self
            .placer
            .get_or_insert_with(|| Placer::new(f, context))
            .place(&defining, &reading);

        let first_phi = self.phis.len();
        for (version, placed) in placement.phis.iter().enumerate() {
            let store_location = |last: Option<usize>| f.location_of(last_stores[last?].inst);
            let locations = placement
                .incoming(placed)
                .iter()
                .map(|edge| store_location(edge.last_definition));
            let location = locations
                .reduce(|merged, next| merge_locations(f, merged?, next?))
                .flatten();
            let name = suffixed(f, slot.alloca, &format!(".{version}"));
            let flags = phi_flags(f, slot.ty);
            let phi = f
                .at_top(placed.block)
                .named(name)
                .with_flags(flags)
                .located(location)
                .phi(slot.ty, &[])?;
            self.phis.push(phi);
            self.described
                .extend(slot.variables().map(|variable| (phi, variable)));
        }

        let stored: PerBlock<Value> = last_stores
            .iter()
            .filter_map(|store| store.stored)
            .collect();
        let mut at_entry = placement
            .connect(f, &tree, slot.ty, &self.phis[first_phi..], &stored)?
            .into_iter();
        for block in slot.by_block() {
            let first_value = block[0].stored.or_else(|| at_entry.next());
            let mut current =
                first_value.expect("each block that starts with a load was asked about");
            for &access in block {
                if !tree.is_reachable(access.block) {
                    // As in LLVM, an access that never runs stays, and only loses its slot.
                    let pointer_position = usize::from(access.is_store());
                    let nowhere = f.poison(f.type_of(slot.alloca));
                    f.set_operand(access.inst, pointer_position, nowhere)?;
                } else if let Some(stored) = access.stored {
                    current = stored;
                    self.retire_store(f, slot, access, false)?;
                } else {
                    self.forward(f, context, access.inst, current)?;
                }
            }
        }
        self.retire_slot(f, slot)
    }
}

/// A function's promise that the sign of zero does not matter would be lost on a phi without the flag.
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
