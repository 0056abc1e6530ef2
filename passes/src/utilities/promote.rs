//! Turns stack slots into SSA values, with LLVM's result.
//!
//! Each slot is solved by itself, from its own loads and stores, so its cost does not depend on the size of the
//! function. What a load becomes is only noted at first, since that may be another load whose turn is yet to come; the
//! uses are rewritten at the end, each once.

use irpipe_ir::analysis::DominatorTree;
use irpipe_ir::{
    Block, Code, Diagnostic, Flags, Function, FunctionEditor, Inst, Op, Opcode, Place, Predicate,
    Record, Result, Set, Type, Use, Value,
};

use super::debug::{Resident, merge_locations};
use super::placement::Placer;
use super::points::{Starts, is_dispatch, order_in_block, suffixed};
use super::trivial_phis::remove_trivial_phis;
use crate::PassContext;
use crate::analysis::effects::{intrinsic_name, is_lifetime_marker, is_undef_or_poison};
use crate::analysis::poison::Facts;

/// Whether an instruction is an alloca that is only loaded and stored whole, apart from hints that can be dropped.
pub fn is_promotable(f: &Function, alloca: Inst) -> bool {
    let Op::Alloca { ty, .. } = f.op(alloca) else {
        return false;
    };
    let is_hint = |found: Use| {
        is_lifetime_marker(f, found.user()) || intrinsic_name(f, found.user()) == "assume"
    };
    f.uses(alloca).all(|found| {
        let user = found.user();
        let is_plain = !f.flags(user).contains(Flags::VOLATILE);
        match f.opcode(user) {
            Opcode::Load => is_plain && f.type_of(user) == ty,
            Opcode::Store => {
                is_plain && found.position() == 1 && f.type_of(f.operand(user, 0)) == ty
            }
            Opcode::Call => is_hint(found) || intrinsic_name(f, user) == "fake.use",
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
    Promoter::default()
        .promote(f, context, distinct.into_iter().collect())
        .map(drop)
}

/// One entry for each block that accesses a slot. Most slots have few.
type Few<T> = smallvec::SmallVec<[T; 16]>;

/// A load or store of the slot.
#[derive(Clone, Copy)]
struct Access {
    inst: Inst,
    block: Block,
    /// What a store writes.
    stored: Option<Value>,
}

/// One slot and all that mentions it.
struct Slot {
    alloca: Inst,
    ty: Type,
    /// Those of one block are together and in order.
    accesses: Vec<Access>,
    records: Vec<(Record, Resident)>,
}

/// Promotes allocas of one function, in as many rounds as its user likes.
#[derive(Default)]
pub(crate) struct Promoter {
    /// For each load that is done with, what it reads.
    replacements: Vec<Option<Value>>,
    loads: Vec<Inst>,
    /// The stores and allocas, which go once the loads have.
    leftovers: Vec<Inst>,
    phis: Vec<Inst>,
    /// The pointers that were stored to a slot.
    released: Vec<Value>,
    placer: Option<Placer>,
    /// The source variables that new phis hold.
    described: Vec<(Inst, Resident)>,
}

impl Promoter {
    /// Returns the pointers that are no longer stored anywhere, for which that may have been the only escape.
    pub(crate) fn promote(
        &mut self,
        f: &mut FunctionEditor,
        context: &mut PassContext,
        mut allocas: Vec<Inst>,
    ) -> Result<Vec<Value>> {
        context.count("allocas promoted", allocas.len());
        self.replacements.resize(f.instruction_capacity(), None);
        self.loads.reserve(4 * allocas.len());
        self.leftovers.reserve(3 * allocas.len());

        // The slots that need no phis go first. The order that this leaves the others in is that of LLVM's phis.
        let mut general = Vec::new();
        let mut spare = Vec::new();
        while general.len() < allocas.len() {
            let mut slot = Slot::gather(f, allocas[general.len()], std::mem::take(&mut spare))?;
            if self.promote_simple(f, context, &mut slot)? {
                allocas.swap_remove(general.len());
                spare = slot.accesses;
            } else {
                // It waits with no more room than it needs, and the larger buffer serves the next.
                let kept = slot.accesses.clone();
                spare = std::mem::replace(&mut slot.accesses, kept);
                general.push(slot);
            }
        }
        for slot in general {
            self.promote_general(f, context, &slot)?;
        }
        let mut starts = Starts::default();
        for (phi, resident) in self.described.drain(..).rev() {
            let block = f.block_of(phi);
            if !is_dispatch(f, block) {
                resident.describe_phi(&mut starts.of(f, block).builder(f), phi)?;
            }
        }

        let released = std::mem::take(&mut self.released)
            .into_iter()
            .map(|value| self.resolve(value))
            .collect();
        let loads = std::mem::take(&mut self.loads);
        f.replace_all(&Vec::from_iter(
            loads
                .into_iter()
                .map(|load| (load, self.resolve(load.into()))),
        ))?;
        f.erase_all(&std::mem::take(&mut self.leftovers))?;
        if !self.phis.is_empty() {
            let tree = context.analysis::<DominatorTree>(f);
            context.count(
                "phis inserted",
                remove_trivial_phis(f, &tree, &std::mem::take(&mut self.phis))?,
            );
        }
        Ok(released)
    }

    /// Handles a slot with one store or one block, and returns whether that settled all its loads.
    fn promote_simple(
        &mut self,
        f: &mut FunctionEditor,
        context: &mut PassContext,
        slot: &mut Slot,
    ) -> Result<bool> {
        let (Some(first), Some(last)) = (slot.accesses.first(), slot.accesses.last()) else {
            self.leftovers.push(slot.alloca);
            return Ok(true);
        };
        let is_local = first.block == last.block;
        let settled = self.loads.len();
        let mut stores = slot
            .accesses
            .iter()
            .filter_map(|access| Some((*access, access.stored?)));
        let first_store = stores.next();
        let store_count = stores.count();
        let is_single = first_store.is_some() && store_count == 0;
        match first_store {
            Some((store, value)) if is_single => {
                let tree = (!is_local || first.stored.is_none())
                    .then(|| context.analysis::<DominatorTree>(f));
                for load in slot
                    .accesses
                    .iter()
                    .rev()
                    .filter(|access| access.stored.is_none())
                {
                    // A load that may run first reads `undef`, for which a value that is always there will do.
                    let value = self.resolve(value);
                    let sees_store = tree.as_ref().is_none_or(|tree| {
                        let is_after = match load.block == store.block {
                            true => f.comes_before(store.inst, load.inst),
                            false => tree.dominates(store.block, load.block),
                        };
                        is_after
                            || value.as_inst().is_none()
                                && Facts { f, tree }.is_never_poison(value, None)
                    });
                    if sees_store {
                        self.forward(f, context, load.inst, value)?;
                    }
                }
            }
            _ if is_local => {
                let mut current = first_store.is_none().then(|| f.undef(slot.ty));
                for access in &slot.accesses {
                    match (access.stored, current) {
                        (None, Some(value)) => self.forward(f, context, access.inst, value)?,
                        _ => current = access.stored,
                    }
                }
            }
            _ => return Ok(false),
        }
        if self.loads.len() > settled {
            slot.accesses.retain(|access| {
                access.stored.is_some() || self.replacements[access.inst.index()].is_none()
            });
        }
        if slot.accesses.iter().any(|access| access.stored.is_none()) {
            return Ok(false);
        }
        for &store in &slot.accesses {
            self.retire_store(f, slot, store, is_single)?;
        }
        self.retire_slot(f, slot).map(|()| true)
    }

    fn promote_general(
        &mut self,
        f: &mut FunctionEditor,
        context: &mut PassContext,
        slot: &Slot,
    ) -> Result<()> {
        let tree = context.analysis::<DominatorTree>(f);
        let blocks = || {
            slot.accesses
                .chunk_by(|first, second| first.block == second.block)
        };
        let last_stores: Few<Access> = blocks()
            .filter_map(|block| block.iter().rfind(|access| access.stored.is_some()))
            .copied()
            .collect();
        let defining: Few<Block> = last_stores.iter().map(|store| store.block).collect();
        let reading: Few<Block> = blocks()
            .filter(|block| block[0].stored.is_none())
            .map(|block| block[0].block)
            .collect();
        let placement = self
            .placer
            .get_or_insert_with(|| Placer::new(f, context))
            .place(&defining, &reading);

        let first_phi = self.phis.len();
        for (version, (block, edges)) in placement.phis.iter().enumerate() {
            let store_location = |last: Option<usize>| f.location_of(last_stores[last?].inst);
            let locations = placement.incoming[edges.clone()]
                .iter()
                .map(|edge| store_location(edge.last_definition));
            let location = locations
                .reduce(|merged, next| merge_locations(f, merged?, next?))
                .flatten();
            let name = suffixed(f, slot.alloca, &format!(".{version}"));
            let flags = phi_flags(f, slot.ty);
            let phi = f
                .at_top(*block)
                .named(name)
                .with_flags(flags)
                .located(location)
                .phi(slot.ty, &[])?;
            self.phis.push(phi);
            self.described
                .extend(slot.residents().map(|resident| (phi, resident)));
        }

        let stored: Few<Value> = last_stores
            .iter()
            .filter_map(|store| store.stored)
            .collect();
        let at_entry = placement.connect(f, &tree, slot.ty, &self.phis[first_phi..], &stored)?;

        let mut at_entry = at_entry.into_iter();
        for block in blocks() {
            let mut current = block[0]
                .stored
                .or_else(|| at_entry.next())
                .expect("each block that starts with a load was asked about");
            for &access in block {
                if !tree.is_reachable(access.block) {
                    let nowhere = f.poison(f.type_of(slot.alloca));
                    f.set_operand(access.inst, usize::from(access.stored.is_some()), nowhere)?;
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

    fn retire_store(
        &mut self,
        f: &mut FunctionEditor,
        slot: &Slot,
        store: Access,
        is_only: bool,
    ) -> Result<()> {
        for resident in slot
            .residents()
            .filter(|resident| resident.is_home || is_only)
        {
            resident.describe_store(f, store.inst)?;
        }
        self.released.extend(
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
            .try_for_each(|&(record, resident)| resident.retire(f, record, slot.alloca))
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
            .filter_map(|record| Some((record, Resident::of(f, record, alloca)?)))
            .collect();
        records.dedup();
        Ok(Self {
            alloca,
            ty,
            accesses,
            records,
        })
    }

    /// The variables that live here. Records that say the same thing in a row count once.
    fn residents(&self) -> impl Iterator<Item = Resident> {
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
    if intrinsic_name(f, hint) != "assume" {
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
        && !(Facts {
            f,
            tree: &context.analysis(f),
        })
        .is_never_null(value, load)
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
