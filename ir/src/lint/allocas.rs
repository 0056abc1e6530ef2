//! A variable's slot belongs in the entry block.

use std::cell::OnceCell;

use crate::analysis::{DominatorTree, Loops};
use crate::diagnostic::{Code, Diagnostic, Site};
use crate::{Flags, Function, Inst, IntrinsicKind};

pub(super) struct AllocaLint<'a> {
    f: &'a Function<'a>,
    tree: &'a DominatorTree,
    /// Few functions have an alloca that needs these, so they are found on first need.
    loops: OnceCell<Loops>,
    saves_stack: OnceCell<bool>,
}

impl<'a> AllocaLint<'a> {
    pub fn new(f: &'a Function<'a>, tree: &'a DominatorTree) -> Self {
        Self {
            f,
            tree,
            loops: OnceCell::new(),
            saves_stack: OnceCell::new(),
        }
    }

    pub fn check(&self, alloca: Inst) -> Option<Diagnostic> {
        let f = self.f;
        let block = f.block_of(alloca);
        // A count, even a constant one, is how C's `alloca` and arrays of variable length are spelt.
        let is_plain_variable = f.as_int(f.operand(alloca, 0)) == Some(1)
            && !f.flags(alloca).contains(Flags::IN_ALLOCA);
        if block == f.entry() || !is_plain_variable || self.saves_stack() {
            return None;
        }
        let name = f.display(alloca);
        let help = format!(
            "move the alloca to the top of the entry block, {}",
            f.display(f.entry())
        );
        let warning = match self
            .loops
            .get_or_init(|| Loops::new(self.tree))
            .innermost(block)
        {
            Some(repeated) => {
                let header = f.display(repeated.header());
                let message =
                    format!("{name} is allocated again on every trip round the loop at {header}");
                Diagnostic::warning(Code::AllocaInLoop, message)
                    .note("stack space is given back only when the function returns, so a long loop overflows the stack")
                    .help(help + ", or put the loop's body between `llvm.stacksave` and `llvm.stackrestore`")
            }
            None => {
                let here = f.display(block);
                let message = format!(
                    "{name} has a fixed size, but is allocated in {here}, outside the entry block"
                );
                Diagnostic::warning(Code::AllocaOutsideEntry, message)
                    .note("`mem2reg` promotes only the allocas of the entry block, so this one stays in memory")
                    .help(help)
            }
        };
        Some(warning.label(Site::Inst(alloca), ""))
    }

    /// A function that saves the stack pointer manages its slots on purpose.
    fn saves_stack(&self) -> bool {
        let is_save =
            |inst| super::called_intrinsic(self.f, inst) == Some(IntrinsicKind::Stacksave);
        *self
            .saves_stack
            .get_or_init(|| self.f.instructions().any(is_save))
    }
}
