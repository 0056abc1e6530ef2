//! A variable's slot belongs in the entry block.

use crate::analysis::{DominatorTree, Loops};
use crate::diagnostic::{Code, Diagnostic, Site};
use crate::{Flags, Function, Inst, Intrinsic};

pub(super) struct Slots<'a> {
    f: &'a Function<'a>,
    tree: &'a DominatorTree,
    /// The loops, and whether the function saves the stack pointer. Few functions have an alloca that needs them.
    surroundings: Option<(Loops, bool)>,
}

impl<'a> Slots<'a> {
    pub fn new(f: &'a Function<'a>, tree: &'a DominatorTree) -> Self {
        Self {
            f,
            tree,
            surroundings: None,
        }
    }

    pub fn check(&mut self, alloca: Inst) -> Option<Diagnostic> {
        let f = self.f;
        let block = self.f.block_of(alloca);
        // A count, even a constant one, is how C's `alloca` and arrays of variable length are spelt.
        if block == f.entry()
            || f.as_int(f.operand(alloca, 0)) != Some(1)
            || f.flags(alloca).contains(Flags::IN_ALLOCA)
        {
            return None;
        }
        let (loops, manages_stack) = self.surroundings.get_or_insert_with(|| {
            let mut intrinsics = f
                .instructions()
                .filter_map(|call| Intrinsic::find(f.global(f.called_global(call)?).name()));
            (
                Loops::new(self.tree),
                intrinsics.any(|intrinsic| intrinsic.name() == "stacksave"),
            )
        });
        if *manages_stack {
            return None;
        }
        let name = f.display(alloca);
        let help = format!(
            "move the alloca to the top of the entry block, {}",
            f.display(f.entry())
        );
        Some(match loops.innermost(block) {
            Some(repeated) => {
                let message = format!(
                    "{name} is allocated again on every trip round the loop at {}",
                    f.display(repeated.header())
                );
                Diagnostic::warning(Code::AllocaInLoop, message)
                    .label(Site::Inst(alloca), "")
                    .note(
                        "stack space is given back only when the function returns, so a long loop overflows the stack",
                    )
                    .help(help + ", or put the loop's body between `llvm.stacksave` and `llvm.stackrestore`")
            }
            None => {
                let message = format!(
                    "{name} has a fixed size, but is allocated in {}, outside the entry block",
                    f.display(block)
                );
                Diagnostic::warning(Code::AllocaOutsideEntry, message)
                    .label(Site::Inst(alloca), "")
                    .note("`mem2reg` promotes only the allocas of the entry block, so this one stays in memory")
                    .help(help)
            }
        })
    }
}
