//! Lints: warnings about IR that LLVM accepts, but that is almost surely not what was meant.
//!
//! A lint must stay silent on the output of correct compilers, optimised or not, so each one asks for proof and skips
//! code that cannot run. Lints take any IR, valid or not.

mod allocas;
mod bounds;
mod calls;

use crate::diagnostic::{Code, Diagnostic, Locator, Site};
use crate::support::parallel;
use crate::{Block, Function, Inst, Intrinsic, IntrinsicKind, Module, Opcode};

pub(crate) use bounds::leading_zero;

impl Module {
    /// The warnings of every lint for every function, in order. Invalid debug info is [`verify`](Self::verify)'s.
    ///
    /// ```
    /// use irpipe_ir::{Code, Module};
    ///
    /// let module: Module = "define void @f() {\n  %p = alloca i8\n  store i32 0, ptr %p\n  ret void\n}".parse()?;
    /// assert!(module.verify().is_empty());
    /// assert_eq!(module.lint()[0].code(), Code::OutOfBounds);
    /// # Ok::<(), irpipe_ir::Diagnostic>(())
    /// ```
    pub fn lint(&self) -> Vec<Diagnostic> {
        let functions: Vec<_> = self.functions().collect();
        parallel::map(&functions, self.is_large(), Function::lint)
            .into_iter()
            .flatten()
            .collect()
    }
}

impl Function<'_> {
    /// The warnings of every lint for this body, in the order of its instructions.
    pub fn lint(&self) -> Vec<Diagnostic> {
        let tree = self.dominator_tree();
        let allocas = allocas::AllocaLint::new(self, tree);
        let lint_instruction = |inst| match self.opcode(inst) {
            Opcode::Alloca => allocas.check(inst),
            Opcode::GetElementPtr => leading_zero(self, inst),
            Opcode::Load | Opcode::Store | Opcode::AtomicRmw | Opcode::CmpXchg => {
                bounds::access(self, inst)
            }
            Opcode::Call | Opcode::Invoke => {
                calls::check(self, inst).or_else(|| bounds::transfer(self, inst))
            }
            _ => None,
        };
        let mut warnings = Vec::new();
        let mut previous = None;
        for block in self.blocks() {
            if tree.is_reachable(block) {
                warnings.extend(self.instructions_in(block).filter_map(lint_instruction));
            } else if !self.block_data(block).labelled && tree.cfg().predecessors(block).len() == 0
            {
                // A run of such blocks has one cause, so only the first gets a warning.
                warnings.extend(
                    previous
                        .take()
                        .and_then(|previous| after_terminator(self, previous, block)),
                );
                continue;
            }
            previous = Some(block);
        }
        let locator = Locator::new(self);
        warnings
            .into_iter()
            .map(|warning| locator.locate_with_authors(warning))
            .collect()
    }
}

fn called_intrinsic(f: &Function<'_>, inst: Inst) -> Option<IntrinsicKind> {
    Some(Intrinsic::find(f.global(f.called_global(inst)?).name())?.kind())
}

/// In text, an instruction after a terminator silently opens a block that nothing can reach.
fn after_terminator(f: &Function<'_>, previous: Block, hidden: Block) -> Option<Diagnostic> {
    let terminator = f.terminator(previous)?;
    let first = f.instructions_in(hidden).next()?;
    let opcode = f.opcode(terminator);
    let name = f.display(previous);
    let message = format!("code follows the `{opcode}` that ends {name}, and never runs");
    let opens = format!("this opens a block with no label, {}", f.display(hidden));
    let help = "add to a block only while it has no terminator; if this code should run, give it a label and branch to it";
    let warning = Diagnostic::warning(Code::CodeAfterTerminator, message)
        .label(Site::Inst(first), opens)
        .label(Site::Inst(terminator), format!("{name} ends here"));
    Some(warning.help(help))
}
