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

use std::cmp::Ordering;

use super::debug::SlotVariable;
use super::placement::Placer;
use super::trivial_phis::remove_trivial_phis;
use super::{
    BlockStarts, ValueFacts, intrinsic_kind, is_dispatch, is_lifetime_marker, is_undef_or_poison,
    merge_locations, suffixed, underlying_object,
};
use crate::PassContext;
use irpipe_ir::analysis::DominatorTree;
use irpipe_ir::{
    Block, Code, Diagnostic, Flags, Function, FunctionEditor, Inst, IntrinsicKind, Op, Opcode,
    Place, Predicate, Record, Result, Set, Type, Use, Value,
};

/// Whether an instruction is an alloca that is only loaded and stored whole, apart from hints that can be dropped.
pub fn is_promotable(f: &Function, alloca: Inst) -> bool {
    let Op::Alloca { ty, .. } = f.op(alloca) else {
        return false;
    };
    let is_hint = |found: Use| {
        is_lifetime_marker(f, found.user())
            || intrinsic_kind(f, found.user()) == Some(IntrinsicKind::Assume)
    };
    f.uses(alloca).all(|found| {
        let user = found.user();
        let is_plain = !f.flags(user).contains(Flags::VOLATILE);
        match f.opcode(user) {
            Opcode::Load => is_plain && f.type_of(user) == ty,
            Opcode::Store => {
                is_plain && found.position() == 1 && f.type_of(f.operand(user, 0)) == ty
            }
            Opcode::Call => {
                is_hint(found) || intrinsic_kind(f, user) == Some(IntrinsicKind::FakeUse)
            }
            Opcode::BitCast | Opcode::GetElementPtr => {
                f.gep_indices(user).all(|index| f.as_int(index) == Some(0))
                    && f.uses(user).all(is_hint)
            }
            Opcode::AddrSpaceCast => f
                .uses(user)
                .all(|found| is_lifetime_marker(f, found.user())),
            _ => false,
        }
    })
}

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

/// A load or store of the slot.
#[derive(Clone, Copy)]
struct Access {
    inst: Inst,
    block: Block,
    /// What a store writes.
    stored: Option<Value>,
}

impl Access {
    fn is_store(&self) -> bool {
        self.stored.is_some()
    }
}

/// About how many loads a slot has in unoptimised C, for reserving room.
const LOADS_PER_SLOT: usize = 4;

/// Compares the places of two instructions of one block.
#[inline]
fn order_in_block(f: &Function, first: Inst, second: Inst) -> Ordering {
    if f.comes_before(first, second) {
        Ordering::Less
    } else if first == second {
        Ordering::Equal
    } else {
        Ordering::Greater
    }
}

/// One slot and all that mentions it.
struct Slot {
    alloca: Inst,
    ty: Type,
    /// Those of one block are together and in order.
    accesses: Vec<Access>,
    records: Vec<(Record, SlotVariable)>,
}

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

    /// Says below the phis of each block which source variables they hold.
    fn describe_phis(&mut self, f: &mut FunctionEditor) -> Result<()> {
        let mut starts = BlockStarts::default();
        for (phi, variable) in self.described.drain(..).rev() {
            let block = f.block_of(phi);
            if !is_dispatch(f, block) {
                variable.describe_phi(&mut starts.of(f, block).builder(f), phi)?;
            }
        }
        Ok(())
    }

    /// Makes the changes that have only been noted so far.
    fn rewrite(&mut self, f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
        let pointers = std::mem::take(&mut self.stored_pointers);
        self.stored_pointers = pointers
            .into_iter()
            .map(|pointer| self.resolve(pointer))
            .collect();
        let loads = std::mem::take(&mut self.loads);
        let replacements = Vec::from_iter(
            loads
                .into_iter()
                .map(|load| (load, self.resolve(load.into()))),
        );
        f.replace_all(&replacements)?;
        f.erase_all(&std::mem::take(&mut self.leftovers))?;
        if !self.phis.is_empty() {
            let tree = context.analysis::<DominatorTree>(f);
            let kept = remove_trivial_phis(f, &tree, &std::mem::take(&mut self.phis))?;
            context.count("phis inserted", kept);
        }
        Ok(())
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

    /// What a value will be once the loads are gone. The path to it is shortened for the next time.
    fn resolve(&mut self, value: Value) -> Value {
        let next = |replacements: &[Option<Value>], value: Value| {
            *replacements.get(value.as_inst()?.index())?
        };
        let mut last = value;
        while let Some(replacement) = next(&self.replacements, last) {
            last = replacement;
        }
        let mut step = value;
        while let Some(load) = step.as_inst().filter(|_| step != last) {
            step = self.replacements[load.index()]
                .replace(last)
                .unwrap_or(last);
        }
        last
    }

    /// Notes that a load reads `value`.
    fn forward(
        &mut self,
        f: &mut FunctionEditor,
        context: &mut PassContext,
        load: Inst,
        value: Value,
    ) -> Result<()> {
        // Only in unreachable code can a load read what it gave itself.
        let value = Some(self.resolve(value))
            .filter(|&value| value != load)
            .unwrap_or_else(|| f.poison(f.type_of(load)));
        self.replacements[load.index()] = Some(value);
        self.loads.push(load);
        if f.attachment(load, "noundef").is_some() {
            keep_promises(f, context, load, value)
        } else {
            Ok(())
        }
    }

    /// Notes that a store is to go, and leaves debug records in its place.
    fn retire_store(
        &mut self,
        f: &mut FunctionEditor,
        slot: &Slot,
        store: Access,
        is_only: bool,
    ) -> Result<()> {
        for variable in slot
            .variables()
            .filter(|variable| variable.is_declared || is_only)
        {
            variable.describe_store(f, store.inst)?;
        }
        self.stored_pointers.extend(
            store
                .stored
                .filter(|value| slot.ty.is_pointer() && value.as_inst().is_some()),
        );
        self.leftovers.push(store.inst);
        Ok(())
    }

    fn retire_slot(&mut self, f: &mut FunctionEditor, slot: &Slot) -> Result<()> {
        self.leftovers.push(slot.alloca);
        slot.records
            .iter()
            .try_for_each(|&(record, variable)| variable.retire(f, record, slot.alloca))
    }
}

impl Slot {
    /// Drops the hints among the uses of an alloca, and collects the rest. `accesses` lends its memory.
    fn gather(f: &mut FunctionEditor, alloca: Inst, mut accesses: Vec<Access>) -> Result<Self> {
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
                    stored: Some(f.operand(inst, 0)),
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
    fn by_block(&self) -> impl Iterator<Item = &[Access]> {
        self.accesses
            .chunk_by(|first, second| first.block == second.block)
    }

    /// The variables that live here. Records that say the same thing in a row count once.
    fn variables(&self) -> impl Iterator<Item = SlotVariable> {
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
    let nowhere = f.poison(f.type_of(pointer));
    let rewrite = |(tag, positions): (&irpipe_ir::BStr, std::ops::Range<usize>)| {
        let values = positions.map(|position| f.operand(hint, position));
        let tag = if values.clone().any(|value| value == pointer) {
            b"ignore".to_vec()
        } else {
            tag.to_vec()
        };
        (
            tag,
            values
                .map(|value| if value == pointer { nowhere } else { value })
                .collect::<Vec<_>>(),
        )
    };
    let bundles: Vec<_> = f.bundles(hint).map(rewrite).collect();
    f.set_bundles(
        hint,
        &bundles
            .iter()
            .map(|(tag, values)| (&tag[..], &values[..]))
            .collect::<Vec<_>>(),
    )
}

/// Keeps what a `!noundef` load promised about the value that it gives way to.
fn keep_promises(
    f: &mut FunctionEditor,
    context: &mut PassContext,
    load: Inst,
    value: Value,
) -> Result<()> {
    if is_undef_or_poison(f, value) {
        // This is how LLVM says "unreachable" in the middle of a block.
        let truth = f.bool(true);
        let nowhere = f.poison(Type::PTR);
        f.before(load)
            .aligned(1)
            .located(None)
            .store(truth, nowhere)?;
    } else if f.attachment(load, "nonnull").is_some()
        && !ValueFacts::new(f, &context.analysis(f)).is_never_null(value, load)
    {
        let assume = f.declare_function("llvm.assume", Type::VOID, &[Type::I1])?;
        let null = f.zero(f.type_of(load));
        let mut builder = f.after(load);
        let is_valid = builder.located(None).icmp(Predicate::Ne, value, null)?;
        builder.located(None).call(assume, &[is_valid])?;
    }
    Ok(())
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
