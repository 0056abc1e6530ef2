//! A guess at how often each block runs for one call of its function.
//!
//! A block shares its frequency out among its edges. Their weights come from `!prof` if it is
//! there, and otherwise from the rules of Ball and Larus, "Branch prediction for free" (1993):
//! errors are rare, loops go on, and a value is seldom equal to a constant. The numbers are LLVM's.

use irpipe_ir::analysis::Loops;
use irpipe_ir::{AttributeKind, Block, Function, Inst, Op, Opcode, Place, Predicate};
use smallvec::{SmallVec, smallvec};

use super::weights::branch_weights;
use crate::analysis;

analysis!(
    "block-freq",
    "A guess at how often each block runs",
    BlockFrequencies,
    |f, _| BlockFrequencies::new(f)
);

/// How often a loop is taken to run its body.
const TRIP_COUNT: f32 = 32.0;
/// The weight of an edge that must lead to an error or an exception, where a usual one has 1.
const ERROR_WEIGHT: f32 = 1e-6;
/// The weight of an edge that must lead to a call of a `cold` function.
const COLD_WEIGHT: f32 = 1.0 / 16.0;
/// The weight of the outcome of a comparison that is not expected.
const SURPRISE_WEIGHT: f32 = 0.6;

type Weights = SmallVec<[f32; 2]>;

/// A guess at how often each block runs for one call of its function.
///
/// ```
/// use irpipe::utilities::BlockFrequencies;
///
/// let module: irpipe::Module = "
///     define void @f(i1 %flag) {
///       br i1 %flag, label %often, label %seldom, !prof !{!\"branch_weights\", i32 3, i32 1}
///     often:
///       ret void
///     seldom:
///       ret void
///     }".parse()?;
/// let f = module.functions().next().unwrap();
/// assert_eq!(BlockFrequencies::new(&f).of(f.blocks().last().unwrap()), 0.25);
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
pub struct BlockFrequencies(Vec<f32>);

impl BlockFrequencies {
    /// Makes the guess. [`PassContext::analysis`](crate::PassContext::analysis) caches it.
    pub fn new(f: &Function) -> Self {
        let mut frequencies = vec![0.0; f.block_capacity()];
        frequencies[f.entry().index()] = 1.0;
        if f.successors(f.entry()).next().is_none() {
            return Self(frequencies);
        }
        let tree = f.dominator_tree();
        let loops = Loops::new(tree);
        let order = tree.cfg().reverse_postorder();
        let rarity = rarities(f, &order);
        for block in order {
            if loops
                .innermost(block)
                .is_some_and(|found| found.header() == block)
            {
                frequencies[block.index()] *= TRIP_COUNT;
            }
            let weights = edge_weights(f, block, &loops, &rarity);
            let share = frequencies[block.index()] / weights.iter().sum::<f32>();
            for (target, weight) in f.successors(block).zip(weights) {
                // The trip count stands for what comes back along a back edge.
                if !tree.dominates(target, block) {
                    frequencies[target.index()] += share * weight;
                }
            }
        }
        Self(frequencies)
    }

    /// The frequency of a block. That of the entry is 1.
    pub fn of(&self, block: Block) -> f32 {
        self.0[block.index()]
    }
}

/// For each block, the weight of an edge to it: 1, unless all paths from there come to something
/// rare.
fn rarities(f: &Function, reverse_postorder: &[Block]) -> Vec<f32> {
    let mut rarity = vec![1.0_f32; f.block_capacity()];
    for &block in reverse_postorder.iter().rev() {
        let onward = f.successors(block).map(|target| rarity[target.index()]);
        let onward = onward.reduce(f32::max).unwrap_or(1.0);
        rarity[block.index()] = f
            .instructions_in(block)
            .map(|inst| rarity_of(f, inst))
            .fold(onward, f32::min);
    }
    rarity
}

fn rarity_of(f: &Function, inst: Inst) -> f32 {
    match f.opcode(inst) {
        Opcode::Unreachable => ERROR_WEIGHT,
        Opcode::Call if f.call_has(inst, Place::Function, AttributeKind::Cold) => COLD_WEIGHT,
        opcode if opcode.is_pad() => ERROR_WEIGHT,
        _ => 1.0,
    }
}

fn edge_weights(f: &Function, block: Block, loops: &Loops, rarity: &[f32]) -> Weights {
    let terminator = f.terminator(block).expect("a block has a terminator");
    if let Some(stated) = branch_weights(f, terminator) {
        // None counts as zero, so that their sum can be divided by.
        return stated
            .into_iter()
            .map(|weight| weight.max(1) as f32)
            .collect();
    }
    let by_target = |target: Block| {
        let leaves_loop = loops
            .innermost(block)
            .is_some_and(|found| !found.contains(target));
        rarity[target.index()] / if leaves_loop { TRIP_COUNT - 1.0 } else { 1.0 }
    };
    let weights: Weights = f.successors(block).map(by_target).collect();
    match expected_outcome(f, terminator) {
        Some(true) if weights[..] == [1.0, 1.0] => smallvec![1.0, SURPRISE_WEIGHT],
        Some(false) if weights[..] == [1.0, 1.0] => smallvec![SURPRISE_WEIGHT, 1.0],
        _ => weights,
    }
}

/// Pointers mostly differ, and integers are mostly positive.
fn expected_outcome(f: &Function, branch: Inst) -> Option<bool> {
    let Op::CondBr { condition, .. } = f.op(branch) else {
        return None;
    };
    let Op::ICmp { predicate, rhs, .. } = f.op(condition.as_inst()?) else {
        return None;
    };
    let is_special = f.type_of(rhs).is_pointer() || matches!(f.as_int(rhs), Some(-1 | 0));
    match predicate {
        Predicate::Eq | Predicate::Slt if is_special => Some(false),
        Predicate::Ne | Predicate::Sgt if is_special => Some(true),
        _ => None,
    }
}
