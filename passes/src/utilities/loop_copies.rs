//! Peeling, versioning and rotating a loop. Each copies some of its blocks, and leaves the loop in
//! simplified and LCSSA form, under the same header.
//!
//! The exits are copied too, so that each copy has exits of its own:
//!
//! ```text
//! exit:  %x = phi ...          exit:  %x = phi ...          exit.copy:  %x.copy = phi ...
//!        use %x                exit.rest:  %x.merged = phi [ %x, %exit ], [ %x.copy, %exit.copy ]
//!                                          use %x.merged
//! ```

use irpipe_ir::semantics::{can_be_duplicated, is_coroutine, needs_definition};
use irpipe_ir::{
    Block, Function, FunctionEditor, Inst, Op, Opcode, Result, Set, Use, Value, ValueMap,
};

use super::{branch_only_to, has_result, suffixed};
use crate::LoopEditor;

impl LoopEditor<'_, '_> {
    /// Runs a copy of the first iteration before the loop. Returns what each block and instruction
    /// became, or nothing if the loop holds something that cannot be copied.
    ///
    /// ```
    /// use irpipe::prelude::*;
    ///
    /// irpipe::loop_pass!("reshape", "Rotates, peels and versions each loop", reshape);
    ///
    /// fn reshape(l: &mut LoopEditor) -> Result<()> {
    ///     let flag = l.argument(0);
    ///     assert!(l.rotate()? && l.peel()?.is_some() && l.version(flag)?.is_some());
    ///     Ok(())
    /// }
    ///
    /// let mut module: Module = "
    ///     declare i1 @more()
    ///     define void @f(i1 %flag) {
    ///       br label %test
    ///     test:
    ///       %more = call i1 @more()
    ///       br i1 %more, label %body, label %done
    ///     body:
    ///       br label %test
    ///     done:
    ///       ret void
    ///     }".parse()?;
    /// "reshape".parse::<Pipeline>()?.run(&mut module).into_result()?;
    /// assert_eq!(module.to_string().matches("call i1 @more").count(), 4);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn peel(&mut self) -> Result<Option<ValueMap>> {
        let (header, preheader, latch) = (self.header(), self.preheader(), self.latch());
        let Some(map) = self.copy(".peel")? else {
            return Ok(None);
        };
        let (first_header, first_latch) = (copy_of(&map, header), copy_of(&map, latch));
        let f: &mut FunctionEditor = self;
        let new_preheader = f.add_block(suffixed(f, header, ".ph"));
        f.at_end(new_preheader).br(header)?;
        redirect(f, preheader, header, first_header)?;
        redirect(f, first_latch, first_header, new_preheader)?;
        f.set_attachment(end_of(f, first_latch), "llvm.loop", None)?;
        for phi in f.phis(header) {
            let second_value = map.apply(value_from(f, phi, latch));
            f.add_incoming(phi, second_value, new_preheader)?;
            f.remove_incoming(phi, &[preheader])?;
        }
        for phi in f.phis(first_header) {
            f.remove_incoming(phi, &[first_latch])?;
        }
        Ok(Some(map))
    }

    /// Adds a copy of the loop, which runs in its place where `condition` is true. The condition
    /// must be available in the preheader, and not be poison. Returns as [`peel`](Self::peel) does.
    #[track_caller]
    pub fn version(&mut self, condition: impl Into<Value>) -> Result<Option<ValueMap>> {
        let (header, preheader) = (self.header(), self.preheader());
        let Some(map) = self.copy(".copy")? else {
            return Ok(None);
        };
        let other_header = copy_of(&map, header);
        let f: &mut FunctionEditor = self;
        let branch = end_of(f, preheader);
        let own_preheader = f.split_edge(branch, 0, suffixed(f, header, ".ph"))?;
        let other_preheader = f.add_block(suffixed(f, other_header, ".ph"));
        f.at_end(other_preheader).br(other_header)?;
        for phi in f.phis(other_header) {
            f.add_incoming(phi, value_from(f, phi, preheader), other_preheader)?;
            f.remove_incoming(phi, &[preheader])?;
        }
        f.before(branch)
            .cond_br(condition, other_preheader, own_preheader)?;
        f.erase(branch)?;
        Ok(Some(map))
    }

    /// Turns a loop that is tested at its top into one that is tested before it and at its end, and
    /// returns whether it did. The header's code is copied to both places.
    #[track_caller]
    pub fn rotate(&mut self) -> Result<bool> {
        let (header, preheader, latch) = (self.header(), self.preheader(), self.latch());
        let test = end_of(self, header);
        let Op::CondBr {
            if_true, if_false, ..
        } = self.op(test)
        else {
            return Ok(false);
        };
        let (body, exit) = if self.contains(if_true) {
            (if_true, if_false)
        } else {
            (if_false, if_true)
        };
        let ends_in_jump = matches!(self.op(end_of(self, latch)), Op::Br { .. });
        if self.contains(exit) || !ends_in_jump || !self.can_copy(&[header], &[exit]) {
            return Ok(false);
        }
        let f: &mut FunctionEditor = self;
        let back_edge = end_of(f, latch);
        let hints = f.attachment(back_edge, "llvm.loop");
        f.set_attachment(back_edge, "llvm.loop", None)?;

        // Each copy runs after one of the header's predecessors, with an exit of its own.
        let mut copies = Vec::new();
        for (source, suffix) in [(preheader, ".first"), (latch, ".next")] {
            let map = copy_with_exits(f, &[header], &[exit], suffix)?;
            let copy = copy_of(&map, header);
            redirect(f, source, header, copy)?;
            redirect(f, copy, body, header)?;
            for phi in f.phis(header) {
                // What comes back is computed from the header's values, and not from their copies.
                let value = value_from(f, phi, source);
                let phi_copy = map.apply(phi).as_inst().expect("a phi is copied to a phi");
                f.retain_incoming(phi_copy, |_, _| false)?;
                f.add_incoming(phi_copy, value, source)?;
            }
            copies.push((copy, map));
        }
        f.set_attachment(end_of(f, copies[1].0), "llvm.loop", hints)?;

        // All that is left of the header merges the values of the two copies.
        let code = Vec::from_iter(f.instructions_in(header));
        let mut merges = Vec::new();
        for &inst in &code {
            if !has_result(f, inst) {
                continue;
            }
            let entries = Vec::from_iter(copies.iter().map(|(copy, map)| (map.apply(inst), *copy)));
            let (ty, name) = (f.type_of(inst), suffixed(f, inst, ".rotated"));
            merges.push((inst, f.at_top(header).named(name).phi(ty, &entries)?));
        }
        for (inst, merged) in merges {
            f.replace_uses(inst, merged)?;
        }
        branch_only_to(f, test, body)?;
        f.erase_all(&Vec::from_iter(
            code.into_iter().filter(|&inst| inst != test),
        ))?;
        if f.predecessors(exit).next().is_none() {
            f.erase_blocks(&[exit])?;
        }
        let guard = end_of(f, copies[0].0);
        let entering = usize::from(f.targets(guard).next() != Some(header));
        f.split_edge(guard, entering, suffixed(f, header, ".ph"))?;
        Ok(true)
    }

    #[track_caller]
    fn copy(&mut self, suffix: &str) -> Result<Option<ValueMap>> {
        let (blocks, exits) = (Vec::from_iter(self.blocks()), self.exits());
        if !self.can_copy(&blocks, &exits) {
            return Ok(None);
        }
        copy_with_exits(self, &blocks, &exits, suffix).map(Some)
    }

    fn can_copy(&self, blocks: &[Block], exits: &[Block]) -> bool {
        let f = self.view();
        let code = blocks.iter().flat_map(|&block| f.instructions_in(block));
        let mut all = code.chain(exits.iter().flat_map(|&exit| top_of(f, exit)));
        // A loop that an `indirectbr` or the like leads to may not have come to its forms.
        let enters_plainly = matches!(f.op(end_of(self, self.preheader())), Op::Br { .. });
        let has_own_exits = exits
            .iter()
            .all(|&exit| f.predecessors(exit).all(|it| self.contains(it)));
        // Such a use cannot take a phi of the two copies.
        let copied = Set::from_iter(blocks.iter().copied());
        let is_tied =
            |found: Use| !copied.contains(&f.block_of(found.user())) && needs_definition(f, found);
        let mut results = blocks.iter().flat_map(|&block| f.instructions_in(block));
        enters_plainly
            && !results.any(|inst| f.uses(inst).any(is_tied))
            && has_own_exits
            && f.predecessors(self.header()).count() == 2
            && !is_coroutine(f)
            && !blocks
                .iter()
                .chain(exits)
                .any(|&block| f.is_address_taken(block))
            && all.all(|inst| can_be_duplicated(f, inst))
    }
}

/// The phis of a block, and its pad.
fn top_of(f: &Function, block: Block) -> impl Iterator<Item = Inst> {
    let is_top = |&inst: &Inst| f.opcode(inst) == Opcode::Phi || f.opcode(inst).is_pad();
    f.instructions_in(block).take_while(is_top)
}

#[track_caller]
fn copy_with_exits(
    f: &mut FunctionEditor,
    blocks: &[Block],
    exits: &[Block],
    suffix: &str,
) -> Result<ValueMap> {
    let mut rests = Vec::new();
    for &exit in exits {
        let first = f.view().instructions_in(exit).nth(top_of(f, exit).count());
        let first = first.expect("a block has a terminator");
        rests.push(f.split_block(first, suffixed(f, exit, ".rest"))?);
    }
    let mut map = ValueMap::new();
    let copies = Set::from_iter(f.copy_blocks(&[blocks, exits].concat(), suffix, &mut map)?);
    for (&exit, rest) in exits.iter().zip(rests) {
        let exit_copy = copy_of(&map, exit);
        for inst in Vec::from_iter(top_of(f, exit)) {
            let (ty, name) = (f.type_of(inst), suffixed(f, inst, ".merged"));
            let merged = f.at_top(rest).named(name).phi(ty, &[])?;
            f.replace_uses(inst, merged)?;
            f.extend_incoming(merged, &[(inst.into(), exit), (map.apply(inst), exit_copy)])?;
        }
        // Blocks that were not copied do not lead to the copy.
        for phi in f.phis(exit_copy) {
            f.retain_incoming(phi, |_, source| copies.contains(&source))?;
        }
    }
    Ok(map)
}

fn copy_of(map: &ValueMap, block: Block) -> Block {
    map.apply(block)
        .as_block()
        .expect("a block is copied to a block")
}

fn end_of(f: &FunctionEditor, block: Block) -> Inst {
    f.terminator(block).expect("a block has a terminator")
}

fn value_from(f: &FunctionEditor, phi: Inst, source: Block) -> Value {
    f.incoming_value(phi, source)
        .expect("a phi has an entry for each predecessor")
}

/// Leads the edges from `source` to `old` to `new`. The phis are left to the caller.
#[track_caller]
fn redirect(f: &mut FunctionEditor, source: Block, old: Block, new: Block) -> Result<()> {
    let terminator = end_of(f, source);
    for (edge, target) in Vec::from_iter(f.targets(terminator))
        .into_iter()
        .enumerate()
    {
        if target == old {
            f.set_target(terminator, edge, new)?;
        }
    }
    Ok(())
}
