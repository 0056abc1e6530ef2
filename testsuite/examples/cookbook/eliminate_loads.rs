//! Replaces a load by what an earlier store wrote, or an earlier load read, in any block above it.

use irpipe::prelude::*;
use irpipe::utilities::{Alias, AliasAnalysis, MemoryRange, MemorySsa, MemoryState};
use irpipe::utilities::{can_merge, is_plain_access, merge_into};

irpipe::function_pass!("eliminate-loads", "Removes loads of what is known", run);

fn run(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    let memory = context.analysis::<MemorySsa>(f);
    let tree = context.analysis::<DominatorTree>(f);
    let mut aliases = AliasAnalysis::default();
    let mut earlier = Map::<_, Inst>::default();
    for load in Vec::from_iter(tree.preorder().flat_map(|block| f.instructions_in(block))) {
        let Op::Load { pointer, ty, .. } = f.op(load) else {
            continue;
        };
        let Some(state) = memory.clobber(f, &mut aliases, load) else {
            continue;
        };
        if let MemoryState::Written(store) = state
            && let Op::Store { value, .. } = f.op(store)
            && f.type_of(value) == ty
            && is_plain_access(f, store)
            && let [Some(written), Some(read)] = [store, load].map(|it| MemoryRange::of(f, it))
            && aliases.alias(f, &written, &read) == Alias::Must
        {
            f.replace(load, value)?;
        } else if let Some(&first) = earlier.get(&(pointer, ty, state))
            && tree.dominates(f.block_of(first), f.block_of(load))
            && can_merge(f, load, first)
        {
            merge_into(f, load, first)?;
        } else {
            earlier.insert((pointer, ty, state), load);
            continue;
        }
        context.count("loads removed", 1);
    }
    Ok(())
}
