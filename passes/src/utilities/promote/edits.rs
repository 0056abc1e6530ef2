//! The changes that promotion notes as it goes, and makes at the end of a round.
//!
//! A load is often replaced by another load, whose own slot is yet to be promoted:
//!
//! ```text
//! %a = load i32, ptr %x
//! store i32 %a, ptr %y
//! %b = load i32, ptr %y              ; becomes %a, and then whatever %a becomes
//! ```
//!
//! Replacing at once would move the uses of `%b` again for each link of such a chain. So the
//! replacements are kept in a table, and each use is rewritten once, to the end of its chain.

use irpipe_ir::analysis::DominatorTree;
use irpipe_ir::{Function, FunctionEditor, Inst, Predicate, Result, Type, Value};

use super::slot::{Access, Slot};
use crate::PassContext;
use crate::utilities::debug::SlotVariable;
use crate::utilities::trivial_phis::remove_trivial_phis;
use crate::utilities::{BlockStarts, ValueFacts, is_dispatch, is_undef_or_poison};

/// About how many loads a slot has in unoptimised C, for reserving room.
const LOADS_PER_SLOT: usize = 4;

/// What has been decided in this round, and is yet to be done to the function.
#[derive(Default)]
pub(super) struct PendingEdits {
    /// What each replaced load reads, by the load's index. That may be another replaced load.
    replacements: Vec<Option<Value>>,
    replaced_loads: Vec<Inst>,
    /// The stores and allocas, which are erased once the loads have been.
    dead: Vec<Inst>,
    /// The new phis. They are in the function already, but some may turn out to be trivial.
    phis: Vec<Inst>,
    /// The source variables that the new phis hold.
    phi_variables: Vec<(Inst, SlotVariable)>,
    /// The pointers that the dead stores wrote.
    stored_pointers: Vec<Value>,
}

impl PendingEdits {
    /// Makes room for a round over this many slots.
    pub(super) fn reserve(&mut self, f: &Function, slot_count: usize) {
        self.replacements.resize(f.instruction_capacity(), None);
        self.replaced_loads.reserve(LOADS_PER_SLOT * slot_count);
        self.dead.reserve(LOADS_PER_SLOT * slot_count);
    }

    /// Notes that a load reads `value`.
    pub(super) fn replace_load(
        &mut self,
        f: &mut FunctionEditor,
        context: &mut PassContext,
        load: Inst,
        value: Value,
    ) -> Result<()> {
        let mut value = self.resolve(value);
        // Only in unreachable code can a load read its own result.
        if value == load {
            value = f.poison(f.type_of(load));
        }
        self.replacements[load.index()] = Some(value);
        self.replaced_loads.push(load);
        if f.attachment(load, "noundef").is_some() {
            preserve_load_facts(f, context, load, value)?;
        }
        Ok(())
    }

    pub(super) fn is_replaced(&self, load: Inst) -> bool {
        self.replacements[load.index()].is_some()
    }

    /// How many loads have been replaced in this round.
    pub(super) fn replaced_count(&self) -> usize {
        self.replaced_loads.len()
    }

    /// What a value will be once the loads are gone. This is the `find` of union-find.
    pub(super) fn resolve(&mut self, value: Value) -> Value {
        let replacement_of = |value: Value| *self.replacements.get(value.as_inst()?.index())?;
        let mut last = value;
        while let Some(replacement) = replacement_of(last) {
            last = replacement;
        }
        // Compress the path, so that each load on it points straight at the end.
        let mut step = value;
        while step != last
            && let Some(load) = step.as_inst()
        {
            step = self.replacements[load.index()]
                .replace(last)
                .unwrap_or(last);
        }
        last
    }

    /// Notes that a store is to be erased, and puts a `#dbg_value` before it for each variable.
    pub(super) fn remove_store(
        &mut self,
        f: &mut FunctionEditor,
        slot: &Slot,
        store: Access,
        is_only_store: bool,
    ) -> Result<()> {
        for variable in slot.variables() {
            // A `#dbg_declare` holds for the whole function. A `#dbg_value` of the slot holds from
            // one point on, so it can be tied to a store only if there is no other.
            if variable.is_declared || is_only_store {
                variable.describe_store(f, store.inst)?;
            }
        }
        let may_be_in_alloca = |value: &Value| slot.ty.is_pointer() && value.as_inst().is_some();
        self.stored_pointers
            .extend(store.stored.filter(may_be_in_alloca));
        self.dead.push(store.inst);
        Ok(())
    }

    /// Notes that a slot's alloca is to be erased, and removes the debug records that place
    /// variables in it.
    pub(super) fn remove_slot(&mut self, f: &mut FunctionEditor, slot: &Slot) -> Result<()> {
        self.dead.push(slot.alloca);
        for &(record, variable) in &slot.records {
            variable.retire(f, record, slot.alloca)?;
        }
        Ok(())
    }

    /// Notes that an alloca without accesses is to be erased. Its debug records stay.
    pub(super) fn remove_unused_alloca(&mut self, alloca: Inst) {
        self.dead.push(alloca);
    }

    /// Notes that a new phi holds the value of a slot.
    pub(super) fn note_phi(&mut self, slot: &Slot, phi: Inst) {
        self.phis.push(phi);
        self.phi_variables
            .extend(slot.variables().map(|variable| (phi, variable)));
    }

    /// The new phis of this round, oldest first.
    pub(super) fn phis(&self) -> &[Inst] {
        &self.phis
    }

    /// Makes the changes that have been noted.
    pub(super) fn apply(
        &mut self,
        f: &mut FunctionEditor,
        context: &mut PassContext,
    ) -> Result<()> {
        self.describe_phis(f)?;

        // A stored pointer may itself be a load that is about to go.
        let pointers = std::mem::take(&mut self.stored_pointers);
        self.stored_pointers = pointers
            .into_iter()
            .map(|pointer| self.resolve(pointer))
            .collect();

        let loads = std::mem::take(&mut self.replaced_loads);
        let with_value = |load: Inst| (load, self.resolve(load.into()));
        let replacements: Vec<_> = loads.into_iter().map(with_value).collect();
        f.replace_all(&replacements)?;
        f.erase_all(&std::mem::take(&mut self.dead))?;

        if !self.phis.is_empty() {
            let tree = context.analysis::<DominatorTree>(f);
            let kept = remove_trivial_phis(f, &tree, &std::mem::take(&mut self.phis))?;
            context.count("phis inserted", kept);
        }
        Ok(())
    }

    /// After [`apply`](Self::apply), the pointers that the erased stores wrote.
    pub(super) fn drain_stored_pointers(&mut self) -> impl Iterator<Item = Value> {
        self.stored_pointers.drain(..)
    }

    /// Puts a `#dbg_value` below the phis of each block for each source variable that they hold.
    fn describe_phis(&mut self, f: &mut FunctionEditor) -> Result<()> {
        let mut starts = BlockStarts::default();
        // Each phi went to the top of its block, so newest first is the order in which they stand.
        for (phi, variable) in self.phi_variables.drain(..).rev() {
            let block = f.block_of(phi);
            // The block of a `catchswitch` has no room for a record.
            if !is_dispatch(f, block) {
                variable.describe_phi(&mut starts.of(f, block).builder(f), phi)?;
            }
        }
        Ok(())
    }
}

/// Keeps what the metadata of a `!noundef` load says about `value`, which replaces the load.
///
/// If the value is undefined, the load cannot be reached. If the load is also `!nonnull`, that
/// becomes a call of `llvm.assume`. `!nonnull` alone is not enough: breaking it only gives poison,
/// while breaking an assumption is undefined behaviour.
fn preserve_load_facts(
    f: &mut FunctionEditor,
    context: &mut PassContext,
    load: Inst,
    value: Value,
) -> Result<()> {
    // A value of no bytes has no bit that could be undefined.
    if f.store_size(f.type_of(load)) == Some(0) {
        return Ok(());
    }
    if is_undef_or_poison(f, value) {
        // This is how LLVM says "unreachable" in the middle of a block.
        let truth = f.bool(true);
        let poison = f.poison(Type::PTR);
        f.before(load)
            .aligned(1)
            .located(None)
            .store(truth, poison)?;
    } else if f.attachment(load, "nonnull").is_some()
        && !ValueFacts::new(f, &context.analysis(f)).is_never_null(value, load)
    {
        let assume = f.declare_function("llvm.assume", Type::VOID, &[Type::I1])?;
        let null = f.zero(f.type_of(load));
        let mut builder = f.after(load);
        let is_not_null = builder.located(None).icmp(Predicate::Ne, value, null)?;
        builder.located(None).call(assume, &[is_not_null])?;
    }
    Ok(())
}
