//! `licm`: moves what is the same in every iteration to the loop's preheader.
//!
//! An instruction can move if its operands come from outside the loop, and if it does no harm to
//! run it although the loop might not have. A load also needs its memory to stay as it is
//! throughout the loop.

use irpipe_ir::{Block, Function, Inst, Opcode, Result};

use crate::utilities::{
    AliasAnalysis, MemoryRange, always_continues, drop_conditional_facts,
    has_only_known_attachments, is_plain_access, is_repeatable, is_safe_to_speculate, may_write,
};
use crate::{LoopEditor, PassContext};

crate::loop_pass!(
    "licm",
    "Hoists invariant code out of loops",
    licm,
    parameters = "allowspeculation"
);

/// An instruction may move once for each loop round it, so loops deeper than this are left alone.
const DEPTH_LIMIT: usize = 64;
/// Each load is held against each instruction that writes, so a loop with more of those keeps its
/// loads.
const WRITER_LIMIT: usize = 256;

fn licm(l: &mut LoopEditor, context: &mut PassContext) -> Result<()> {
    if l.depth() > DEPTH_LIMIT || l.has_hint("llvm.licm.disable") {
        return Ok(());
    }
    let speculates = !context.is_turned_off("allowspeculation");
    let destination = l
        .terminator(l.preheader())
        .expect("a preheader ends in a branch");
    let mut memory = LoopMemory::default();
    // The block that the first iteration is sure to come to next, while there is one.
    let mut certain = Some(l.header());

    // What an inner loop could hoist is in that loop's preheader by now, which is one of this
    // loop's own blocks.
    for block in l.own_blocks() {
        let mut is_certain = certain == Some(block);
        for inst in l.view().instructions_in(block).collect::<Vec<_>>() {
            let is_invariant =
                can_move(l, inst) && l.operands(inst).all(|operand| l.is_invariant(operand));
            // An alias scope may hold for just one iteration, and so says nothing about the ones
            // before it.
            let is_scoped = || {
                ["alias.scope", "noalias"]
                    .iter()
                    .any(|&kind| l.attachment(inst, kind).is_some())
            };
            if is_invariant
                && (is_certain || speculates && is_safe_to_speculate(l, inst) && !is_scoped())
                && memory.leaves_alone(l, inst)
            {
                context.remark(l, inst, "hoisted out of the loop");
                context.count("instructions hoisted", 1);
                hoist(l, inst, destination, is_certain)?;
            } else {
                is_certain &= always_continues(l, inst);
            }
        }
        if is_certain {
            certain = only_successor(l, block);
        }
    }
    Ok(())
}

fn only_successor(f: &Function, block: Block) -> Option<Block> {
    let mut successors = f.successors(block);
    let first = successors.next()?;
    successors.next().is_none().then_some(first)
}

/// Whether an instruction only gives a result.
fn can_move(f: &Function, inst: Inst) -> bool {
    match f.opcode(inst) {
        Opcode::Load => is_plain_access(f, inst) && has_only_known_attachments(f, inst),
        Opcode::Call => is_safe_to_speculate(f, inst),
        _ => is_repeatable(f, inst) && has_only_known_attachments(f, inst),
    }
}

fn hoist(l: &mut LoopEditor, inst: Inst, destination: Inst, is_certain: bool) -> Result<()> {
    if !is_certain {
        drop_conditional_facts(l, inst)?;
    }
    // A debugger should not seem to jump into the loop and back out. A call must keep some
    // location.
    if !l.opcode(inst).is_call() {
        l.set_location(inst, None)?;
    }
    l.before(destination).move_here(inst)
}

/// The instructions of the loop that may write memory, found when the first load asks.
#[derive(Default)]
struct LoopMemory {
    writers: Option<Vec<Inst>>,
    aliases: AliasAnalysis,
}

impl LoopMemory {
    /// Whether the loop does not change what an instruction reads.
    fn leaves_alone(&mut self, l: &LoopEditor, inst: Inst) -> bool {
        let Some(range) = MemoryRange::of(l, inst) else {
            return true;
        };
        let writers = self
            .writers
            .get_or_insert_with(|| l.instructions().filter(|&it| may_write(l, it)).collect());
        writers.len() <= WRITER_LIMIT
            && !writers
                .iter()
                .any(|&writer| self.aliases.may_modify(l, writer, &range))
    }
}
