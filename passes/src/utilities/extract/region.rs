//! Blocks that can leave their function together.

use irpipe_ir::semantics::{can_be_outlined, can_be_stored, has_hidden_control_flow, may_throw};
use irpipe_ir::{AttributeKind, Block, Function, GlobalText, Inst, Opcode, Place, Set, Value};

pub(super) struct Region {
    /// The first is the one that is entered.
    pub blocks: Set<Block>,
    /// The landing pad outside that some of its `invoke`s unwind to.
    pub pad: Option<Block>,
}

impl Region {
    /// None if the blocks cannot be extracted.
    pub fn new(f: &Function, blocks: &[Block]) -> Option<Self> {
        let mut region = Self {
            blocks: blocks.iter().copied().collect(),
            pad: None,
        };
        if blocks.is_empty() || !has_plain_frame(f) || !region.has_one_plain_entry(f) {
            return None;
        }
        let is_movable = |inst| {
            let is_output = f.uses(inst).any(|found| !region.holds(f, found.user()));
            can_be_outlined(f, inst) && (!is_output || can_be_stored(f, inst))
        };
        if !region.code(f).all(is_movable) || may_use_private_member(f) {
            return None;
        }
        let pads = Vec::from_iter(region.exits(f).into_iter().filter(|&exit| is_pad(f, exit)));
        match pads[..] {
            [] => {}
            [pad] if region.can_unwind_to(f, pad) => region.pad = Some(pad),
            _ => return None,
        }
        Some(region)
    }

    pub fn entry(&self) -> Block {
        self.blocks[0]
    }

    pub fn holds(&self, f: &Function, inst: Inst) -> bool {
        self.blocks.contains(&f.block_of(inst))
    }

    pub fn code(&self, f: &Function) -> impl Iterator<Item = Inst> {
        self.blocks
            .iter()
            .flat_map(|&block| f.instructions_in(block))
    }

    /// The blocks outside that lead to it.
    pub fn sources(&self, f: &Function) -> Vec<Block> {
        let outside = f
            .predecessors(self.entry())
            .filter(|source| !self.blocks.contains(source));
        Vec::from_iter(Set::from_iter(outside))
    }

    /// The blocks outside that it leads to, but for its pad.
    pub fn exits(&self, f: &Function) -> Set<Block> {
        let targets = self.blocks.iter().flat_map(|&block| f.successors(block));
        targets
            .filter(|target| !self.blocks.contains(target) && Some(*target) != self.pad)
            .collect()
    }

    /// The arguments and results from outside that it uses.
    pub fn inputs(&self, f: &Function) -> Set<Value> {
        let operands = self.code(f).flat_map(|inst| f.operands(inst));
        let is_input = |value: &Value| match value.as_inst() {
            Some(inst) => !self.holds(f, inst),
            None => value.as_argument().is_some(),
        };
        operands.filter(is_input).collect()
    }

    fn has_one_plain_entry(&self, f: &Function) -> bool {
        let tree = f.dominator_tree();
        let sources = self.sources(f);
        let is_plain_edge = |&source: &Block| {
            let last = f.terminator(source).map(|last| f.opcode(last));
            matches!(last, Some(Opcode::Br | Opcode::Switch | Opcode::Invoke))
        };
        let is_inner = |&block: &Block| f.predecessors(block).all(|it| self.blocks.contains(&it));
        !sources.is_empty()
            && sources.iter().all(is_plain_edge)
            && !is_pad(f, self.entry())
            && self.blocks.iter().skip(1).all(is_inner)
            && self
                .blocks
                .iter()
                .all(|&block| tree.is_reachable(block) && !f.is_address_taken(block))
    }

    /// Whatever leaves the new function by unwinding will come to the pad, along one edge.
    fn can_unwind_to(&self, f: &Function, pad: Block) -> bool {
        let throws_to_caller = |inst| f.opcode(inst) != Opcode::Invoke && may_throw(f, inst);
        let needs_no_choice = |phi| {
            let entries = f
                .incoming(phi)
                .filter(|(_, source)| self.blocks.contains(source));
            let values = Set::from_iter(entries.map(|(value, _)| value));
            values.len() == 1 && values[0].as_inst().is_none_or(|inst| !self.holds(f, inst))
        };
        !self.code(f).any(throws_to_caller) && f.phis(pad).all(needs_no_choice)
    }
}

fn is_pad(f: &Function, block: Block) -> bool {
    f.first_non_phi(block)
        .is_some_and(|first| f.opcode(first).is_pad())
}

/// Whether nothing but its own instructions knows of the function's frame.
fn has_plain_frame(f: &Function) -> bool {
    let is_special = |position| {
        let attributes = f.info().attributes(Place::Parameter(position));
        attributes.has(AttributeKind::SwiftError)
    };
    let has_funclet = |block| {
        is_pad(f, block)
            && f.first_non_phi(block).map(|it| f.opcode(it)) != Some(Opcode::LandingPad)
    };
    f.info().text(GlobalText::Gc).is_none()
        && !(0..f.arguments().len()).any(is_special)
        && !f.blocks().any(has_funclet)
        && !has_hidden_control_flow(f)
}

/// A local member of a comdat may be used only from within that, and the new function is in none.
fn may_use_private_member(f: &Function) -> bool {
    let is_in_comdat = |global| f.global(global).text(GlobalText::Comdat).is_some();
    let is_private_member = |global| is_in_comdat(global) && f.global(global).linkage().is_local();
    is_in_comdat(f.as_global())
        && f.referenced_globals(f.as_global())
            .into_iter()
            .any(is_private_member)
}
