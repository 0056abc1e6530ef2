//! The changes that promotion notes as it goes, and makes at the end.

use irpipe_ir::analysis::DominatorTree;
use irpipe_ir::{FunctionEditor, Inst, Predicate, Result, Type, Value};

use super::Promoter;
use super::slot::{Access, Slot};
use crate::PassContext;
use crate::utilities::trivial_phis::remove_trivial_phis;
use crate::utilities::{BlockStarts, ValueFacts, is_dispatch, is_undef_or_poison};

impl Promoter {
    /// Says below the phis of each block which source variables they hold.
    pub(super) fn describe_phis(&mut self, f: &mut FunctionEditor) -> Result<()> {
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
    pub(super) fn rewrite(
        &mut self,
        f: &mut FunctionEditor,
        context: &mut PassContext,
    ) -> Result<()> {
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

    /// What a value will be once the loads are gone. The path to it is shortened for the next time.
    pub(super) fn resolve(&mut self, value: Value) -> Value {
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
    pub(super) fn forward(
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
    pub(super) fn retire_store(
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

    pub(super) fn retire_slot(&mut self, f: &mut FunctionEditor, slot: &Slot) -> Result<()> {
        self.leftovers.push(slot.alloca);
        slot.records
            .iter()
            .try_for_each(|&(record, variable)| variable.retire(f, record, slot.alloca))
    }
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
