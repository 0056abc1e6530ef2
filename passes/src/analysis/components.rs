//! The strongly connected components of the CFG: which blocks can run again, and which can follow
//! which.

use irpipe_ir::analysis::Cfg;
use irpipe_ir::{Block, Function};

use crate::{Analysis, Definition};
use irpipe_ir::semantics::may_return_twice;

/// The cycles of a function's control flow. Unlike loops, they include those with several ways in,
/// and those that a `longjmp` closes. Ask [`PassContext::analysis`](crate::PassContext::analysis)
/// for it.
#[derive(Debug)]
pub struct Cycles {
    /// For each block, the number of its component. No edge leads to a lower one. Unreachable
    /// blocks have none.
    ranks: Vec<Option<usize>>,
    /// For each component, whether it has an edge back into itself.
    is_cyclic: Vec<bool>,
}

impl Analysis for Cycles {
    const DEFINITION: Definition<Self> =
        Definition::new(|f, context| Self::new(f, &context.analysis(f)));
}

impl Cycles {
    /// Kosaraju's algorithm: a backward walk from each block in reverse postorder stays within its
    /// component.
    fn new(f: &Function, cfg: &Cfg) -> Self {
        let order = cfg.reverse_postorder();
        let mut ranks = vec![None; f.block_capacity()];
        // A `longjmp` can lead from anywhere back to a `setjmp`, along no edge of the graph.
        if f.instructions().any(|inst| may_return_twice(f, inst)) {
            for block in order {
                ranks[block.index()] = Some(0);
            }
            return Self {
                ranks,
                is_cyclic: vec![true],
            };
        }

        let mut is_waiting = vec![false; f.block_capacity()];
        for block in &order {
            is_waiting[block.index()] = true;
        }
        let mut claim = |block: &Block| std::mem::take(&mut is_waiting[block.index()]);
        let mut is_cyclic = Vec::new();
        let mut pending = Vec::new();
        for root in order {
            pending.extend(Some(root).filter(&mut claim));
            let mut returns_to_root = None;
            while let Some(block) = pending.pop() {
                ranks[block.index()] = Some(is_cyclic.len());
                *returns_to_root.get_or_insert(false) |=
                    cfg.predecessors(block).any(|source| source == root);
                pending.extend(cfg.predecessors(block).filter(&mut claim));
            }
            is_cyclic.extend(returns_to_root);
        }
        Self { ranks, is_cyclic }
    }

    /// Whether a block can run more than once in one call of the function.
    pub fn can_repeat(&self, block: Block) -> bool {
        self.ranks[block.index()].is_some_and(|rank| self.is_cyclic[rank])
    }

    /// Whether `first` is known never to run once `second` has.
    pub fn never_follows(&self, first: Block, second: Block) -> bool {
        self.ranks[first.index()] < self.ranks[second.index()]
    }
}
