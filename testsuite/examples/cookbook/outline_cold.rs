//! Moves code that seldom runs into functions of its own.

use irpipe::prelude::*;
use irpipe::utilities::{BlockFrequencies, extract_blocks};

irpipe::module_pass!("outline-cold", "Outlines cold regions", run);

/// A block is cold if it runs in less than this share of the calls of its function.
const COLD: f32 = 0.05;
/// A smaller region is no larger than the call would be.
const LEAST_INSTRUCTIONS: usize = 4;

fn run(module: &mut Module, context: &mut PassContext) -> Result<()> {
    for function in Vec::from_iter(module.functions().map(|f| f.as_global())) {
        let f = &mut module.edit(function)?;
        let frequencies = context.analysis::<BlockFrequencies>(f);
        let tree = context.analysis::<DominatorTree>(f);
        let blocks = Vec::from_iter(tree.preorder());
        let name = format!("{}.cold", f.name());
        let mut next = 0;
        while let Some(&head) = blocks.get(next) {
            // Only the head leads into what it dominates.
            let region = &blocks[tree.subtree(head)];
            let size = || region.iter().flat_map(|&it| f.instructions_in(it)).count();
            let is_worth_it = frequencies.of(head) < COLD && size() >= LEAST_INSTRUCTIONS;
            if is_worth_it && extract_blocks(f, region, &name)?.is_some() {
                context.count("regions outlined", 1);
                next += region.len();
            } else {
                next += 1;
            }
        }
    }
    Ok(())
}
