//! `simplifycfg`: fewer blocks and fewer branches.
//!
//! It tries a table of local rules on each block, until none applies anywhere. `tidy.rs` has those
//! that only remove what does nothing, `speculate.rs` those that run a little more code to save a
//! branch, and `thread.rs` those that use what one branch says about the next.

mod speculate;
mod thread;
mod tidy;

use irpipe_ir::{AttributeKind, Block, Function, FunctionEditor, Place, Result, Set, Value};

use crate::PassContext;
use crate::utilities::{erase_dead_code, remove_unreachable_blocks};

crate::function_pass!(
    "simplifycfg",
    "Merges blocks, and removes needless branches",
    simplifycfg,
    parameters = "keep-loops;speculate-blocks;simplify-cond-branch;bonus-inst-threshold=N",
);

/// A sweep costs as much as the function, and nested code can need one for each level. What is left
/// then stays.
const SWEEP_LIMIT: usize = 16;
/// Some rules read all entries of a phi for each edge that they change, so the edges into a block
/// with larger ones are left alone.
const ENTRY_LIMIT: usize = 1024;

/// What the rules need to know besides the code.
struct Settings {
    /// The blocks that a back edge leads to.
    loop_headers: Set<Block>,
    keeps_loops: bool,
    speculates: bool,
    merges_conditions: bool,
    /// How many instructions besides a condition may be run early, to merge two branches.
    bonus_instructions: usize,
}

impl Settings {
    /// Whether a block is the header of a loop whose shape is to be kept.
    fn keeps_loop_at(&self, block: Block) -> bool {
        self.keeps_loops && self.loop_headers.contains(&block)
    }
}

/// Changes something at one block, and returns whether it did.
type Rule = fn(&mut FunctionEditor, &Settings, Block) -> Result<bool>;

/// Each rule, with what it counts.
const RULES: [(Rule, &str); 10] = [
    (tidy::fold_branch, "branches folded"),
    (tidy::absorb_successor, "blocks merged"),
    (tidy::bypass_empty_block, "empty blocks bypassed"),
    (tidy::avoid_unreachable, "edges to `unreachable` removed"),
    (tidy::drop_empty_cleanup, "empty cleanups removed"),
    (thread::shorten_switch, "switches made branches"),
    (thread::join_comparisons, "comparisons joined in a switch"),
    (thread::thread_constant_phi, "edges threaded"),
    (speculate::select_instead, "branches made selects"),
    (speculate::merge_conditions, "conditions merged"),
];

fn simplifycfg(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    let cut = tidy::cut_dead_ends(f)?;
    context.count("dead ends cut", cut);
    remove_unreachable_blocks(f)?;
    tidy::unify_exits(f)?;
    // A fuzzer finds its way by the branches that are taken.
    let is_fuzzed = f
        .info()
        .attributes(Place::Function)
        .has(AttributeKind::OptForFuzzing);
    let settings = Settings {
        loop_headers: loop_headers(f),
        keeps_loops: !context.is_turned_off("keep-loops"),
        speculates: !context.is_turned_off("speculate-blocks") && !is_fuzzed,
        merges_conditions: !context.is_turned_off("simplify-cond-branch") && !is_fuzzed,
        bonus_instructions: context
            .number("bonus-inst-threshold")
            .map_or(1, |count| count.max(0) as usize),
    };
    for _ in 0..SWEEP_LIMIT {
        let revision = f.revision();
        for block in f.blocks() {
            while !f.is_erased(block) && apply_first_rule(f, context, &settings, block)? {}
        }
        if f.revision() == revision {
            break;
        }
        remove_unreachable_blocks(f)?;
    }
    Ok(())
}

fn apply_first_rule(
    f: &mut FunctionEditor,
    context: &mut PassContext,
    settings: &Settings,
    block: Block,
) -> Result<bool> {
    // A block that has lost its last edge goes after the sweep. Its code need not make sense
    // meanwhile.
    if block != f.entry() && f.predecessors(block).all(|source| source == block) {
        return Ok(false);
    }
    for (rule, what) in RULES {
        if rule(f, settings, block)? {
            context.count(what, 1);
            if !f.is_erased(block)
                && let Some(last) = f.terminator(block)
            {
                context.remark(f, last, format_args!("one of the {what}"));
            }
            return Ok(true);
        }
    }
    Ok(false)
}

fn loop_headers(f: &Function) -> Set<Block> {
    let tree = f.dominator_tree();
    f.blocks()
        .filter(|&block| {
            tree.cfg()
                .predecessors(block)
                .any(|source| tree.dominates(block, source))
        })
        .collect()
}

/// The block that a block is entered from, if there is just one edge into it and nobody has its
/// address.
fn only_predecessor(f: &Function, block: Block) -> Option<Block> {
    let mut sources = f.predecessors(block);
    sources
        .next()
        .filter(|&source| source != block && sources.next().is_none() && !f.is_address_taken(block))
}

fn has_large_phis(f: &Function, block: Block) -> bool {
    f.phis(block)
        .next()
        .is_some_and(|phi| f.incoming(phi).len() > ENTRY_LIMIT)
}

/// Whether the phis of `target` cannot tell an edge from `first` from one from `second`. That holds
/// too if one of the two has no edge there.
fn phis_agree(f: &Function, target: Block, first: Block, second: Block) -> bool {
    let agrees = |phi| {
        f.incoming_value(phi, first)
            .zip(f.incoming_value(phi, second))
            .is_none_or(|(first, second)| first == second)
    };
    !has_large_phis(f, target) && f.phis(target).all(agrees)
}

/// Gives the phis of `target` an entry for a new edge from `source`, with what they get from
/// `model`.
fn add_edge_like(f: &mut FunctionEditor, target: Block, source: Block, model: Block) -> Result<()> {
    for phi in f.phis(target) {
        let value = f
            .incoming_value(phi, model)
            .expect("the model has an edge there");
        f.add_incoming(phi, value, source)?;
    }
    Ok(())
}

/// Erases what computed a value, as far as nothing else needs it.
fn erase_if_dead(f: &mut FunctionEditor, value: Value) -> Result<()> {
    value
        .as_inst()
        .map_or(Ok(0), |inst| erase_dead_code(f, inst))
        .map(drop)
}
