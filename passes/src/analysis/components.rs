//! The strongly connected components of the CFG: which blocks can run again, and which can follow which.

use irpipe_ir::analysis::Cfg;
use irpipe_ir::{AttributeKind, Block, Function, Place};

use crate::{Analysis, Definition};

/// Unlike loops, components also cover cycles with several ways in.
pub(crate) struct Components {
    /// No edge leads to a lower rank. Unreachable blocks have none.
    ranks: Vec<Option<u32>>,
    is_cyclic: Vec<bool>,
}

impl Analysis for Components {
    const DEFINITION: Definition<Self> =
        Definition::new(|f, context| Self::new(f, &context.analysis(f)));
}

impl Components {
    /// Kosaraju's algorithm: a backward walk from each block in reverse postorder stays within its component.
    fn new(f: &Function, cfg: &Cfg) -> Self {
        let order = cfg.reverse_postorder();
        let mut ranks = vec![None; f.block_capacity()];
        // A `longjmp` can lead from anywhere back to a `setjmp`, along no edge of the graph.
        let returns_twice = |inst| {
            f.opcode(inst).is_call()
                && f.call_has(inst, Place::Function, AttributeKind::ReturnsTwice)
        };
        if f.instructions().any(returns_twice) {
            order
                .iter()
                .for_each(|block| ranks[block.index()] = Some(0));
            return Self {
                ranks,
                is_cyclic: vec![true],
            };
        }
        let mut is_waiting = vec![false; f.block_capacity()];
        order
            .iter()
            .for_each(|block| is_waiting[block.index()] = true);
        let mut is_cyclic = Vec::new();
        let mut pending = Vec::new();
        for root in order {
            if !std::mem::take(&mut is_waiting[root.index()]) {
                continue;
            }
            let rank = Some(is_cyclic.len() as u32);
            let mut returns = false;
            pending.push(root);
            while let Some(block) = pending.pop() {
                ranks[block.index()] = rank;
                returns |= cfg.predecessors(block).any(|source| source == root);
                pending.extend(
                    cfg.predecessors(block)
                        .filter(|source| std::mem::take(&mut is_waiting[source.index()])),
                );
            }
            is_cyclic.push(returns);
        }
        Self { ranks, is_cyclic }
    }

    pub(crate) fn rank(&self, block: Block) -> Option<u32> {
        self.ranks[block.index()]
    }

    /// Whether the block can run more than once in one call of the function.
    pub(crate) fn can_repeat(&self, block: Block) -> bool {
        self.rank(block)
            .is_some_and(|rank| self.is_cyclic[rank as usize])
    }
}
