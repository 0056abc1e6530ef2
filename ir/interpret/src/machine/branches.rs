//! Going from block to block.

use irpipe_ir::{Block, Function, Global, Inst, Opcode};
use smallvec::SmallVec;

use super::{Machine, Mode};
use crate::memory::ObjectKind;
use crate::value::{Definedness, RuntimeValue, Scalar};
use crate::{Result, invalid_ir, undefined};

/// Searching this many entries of a phi or cases of a switch counts as one step.
const ENTRIES_PER_STEP: u64 = 16;

/// An edge that has been taken. The entry to a function counts as an edge from its first block to
/// itself.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Edge {
    pub function: Global,
    pub from: Block,
    pub to: Block,
}

/// A branch of the old code on a value that LLVM leaves open, such as a frozen `undef`. It may go
/// to any of its targets.
#[derive(Clone, Copy)]
pub(crate) struct OpenChoice {
    pub taken: usize,
    pub count: usize,
}

impl Machine<'_> {
    #[inline(always)]
    pub(super) fn note_edge(&mut self, f: &Function<'_>, to: Block) {
        if self.mode != Mode::Program {
            self.trace_edge(f, to);
        }
    }

    fn trace_edge(&mut self, f: &Function<'_>, to: Block) {
        if self.mode == Mode::Before {
            self.trace.edges.insert(Edge {
                function: f.as_global(),
                from: f.block_of(self.frame().at),
                to,
            });
        }
        if self.frames.len() == 1 && !self.is_whole_program() {
            self.trace.path.push(to);
        }
    }

    /// Follows an edge. The phis all read before any of them is set.
    pub(super) fn jump(&mut self, f: &Function<'_>, target: Block) -> Result<()> {
        self.note_edge(f, target);
        let from = f.block_of(self.frame().at);
        let mut arrived = SmallVec::<[(Inst, RuntimeValue); 4]>::new();
        for phi in f.phis(target) {
            self.spend(1 + f.incoming(phi).len() as u64 / ENTRIES_PER_STEP)?;
            let (value, _) = f
                .incoming(phi)
                .find(|&(_, block)| block == from)
                .ok_or_else(invalid_ir)?;
            let value = self.operand(f, value)?;
            let value = self.apply_fast_math(f.flags(phi), f.type_of(phi), value)?;
            arrived.push((phi, value));
        }
        let base = self.frame().base;
        for (phi, value) in arrived {
            self.stack[base + phi.index()] = value;
        }
        self.frame_mut().at = f.first_non_phi(target).ok_or_else(invalid_ir)?;
        Ok(())
    }

    /// Where a conditional `br`, a `switch` or an `indirectbr` goes.
    pub(super) fn chosen_target(&mut self, f: &Function<'_>, inst: Inst) -> Result<Block> {
        let operand = self.typed_operand(f, f.operand(inst, 0))?;
        if f.opcode(inst) == Opcode::IndirectBr {
            return self.addressed_target(f, inst, operand.scalar());
        }
        let bits = self.runtime_type(operand.ty)?.bits();
        let value = self.observe(operand.scalar(), bits);
        let mut targets = f.targets(inst);
        let target = if value.definedness == Definedness::Arbitrary {
            let choice = self.choose_openly(targets.clone().count());
            // The last target comes first, since for `llvm.is.constant` the usual answer is no.
            targets.nth_back(choice)
        } else {
            let number = self.concrete(&value, bits, "the value that is branched on")?;
            match f.opcode(inst) {
                Opcode::Br => targets.nth(number.is_zero().into()),
                _ => self
                    .matching_case(f, inst, &value, bits)?
                    .or(targets.next()),
            }
        };
        target.ok_or_else(invalid_ir)
    }

    /// Picks one of `count` ways, as planned. Before it reports a difference, the search has the
    /// old code take all others.
    pub(super) fn choose_openly(&mut self, count: usize) -> usize {
        let made = &mut self.trace.open_choices;
        let planned = self.planned_choices.get(made.len());
        let taken = planned.map_or(0, |&choice| choice.min(count - 1));
        made.push(OpenChoice { taken, count });
        taken
    }

    fn addressed_target(
        &mut self,
        f: &Function<'_>,
        inst: Inst,
        address: &Scalar,
    ) -> Result<Block> {
        if !address.is_known() {
            self.concrete(address, self.pointer_bits, "the value that is branched on")?;
        }
        let address = self.with_provenance(address);
        let kind = self.object(address.object)?.kind;
        f.targets(inst)
            .find(|&target| kind == ObjectKind::Block(target))
            .ok_or_else(|| undefined("`indirectbr` goes to an address that it does not list"))
    }

    fn matching_case(
        &mut self,
        f: &Function<'_>,
        switch: Inst,
        value: &Scalar,
        bits: u32,
    ) -> Result<Option<Block>> {
        let count = f.cases(switch).len();
        self.spend(count as u64 / ENTRIES_PER_STEP)?;
        // Noting one case at random leads the search to each of them in time.
        if self.hides_addresses
            && let Some((case, _)) = f.cases(switch).nth(self.random.below(count))
        {
            let case = self.operand(f, case)?;
            self.note_comparison(value, case.scalar(), bits);
        }
        for (case, target) in f.cases(switch) {
            if self.operand(f, case)?.scalar().bits == value.bits {
                return Ok(Some(target));
            }
        }
        Ok(None)
    }
}
