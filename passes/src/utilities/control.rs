//! Edits of the control flow that keep the phis right.
//!
//! A phi has one entry for each *edge* into its block, so a `switch` that goes there twice gives it
//! two. Forgetting that is the commonest way to break a function, and these edits remember it.

use irpipe_ir::{
    Block, Code, Diagnostic, Function, FunctionEditor, Inst, Map, Op, Opcode, Result, Type, Value,
};

use super::{branch_weights, has_result, set_branch_weights, target_for};

#[track_caller]
pub(super) fn refusal(f: &Function, message: String, help: &str) -> Diagnostic {
    Diagnostic::error(Code::InvalidEdit, message)
        .in_function(f.display(f.as_global()))
        .help(help)
}

/// Drops one entry for `source` from each phi of `target`. Call it when you send one edge between
/// them elsewhere.
#[track_caller]
pub fn remove_incoming_edge(f: &mut FunctionEditor, source: Block, target: Block) -> Result<()> {
    drop_entries(f, source, target, 1)
}

/// Drops `count` of the entries that the phis of `target` have for `source`.
#[track_caller]
fn drop_entries(f: &mut FunctionEditor, source: Block, target: Block, count: usize) -> Result<()> {
    if count == 0 {
        return Ok(());
    }
    for phi in f.phis(target) {
        f.remove_incoming(phi, &vec![source; count])?;
    }
    Ok(())
}

/// Drops the phi entries for all edges of a terminator, apart from one edge to `kept`.
#[track_caller]
fn drop_edges(f: &mut FunctionEditor, terminator: Inst, kept: Option<Block>) -> Result<()> {
    let mut counts = Map::<Block, usize>::default();
    for target in f.targets(terminator) {
        *counts.entry(target).or_default() += 1;
    }
    for (target, count) in counts {
        drop_entries(
            f,
            f.block_of(terminator),
            target,
            count - usize::from(Some(target) == kept),
        )?;
    }
    Ok(())
}

/// Replaces a `br`, `switch` or `indirectbr` by a plain branch to one of its targets, and returns
/// that branch.
///
/// The condition stays, even if it is now unused.
#[track_caller]
pub fn branch_only_to(f: &mut FunctionEditor, terminator: Inst, target: Block) -> Result<Inst> {
    let only_chooses = matches!(
        f.opcode(terminator),
        Opcode::Br | Opcode::Switch | Opcode::IndirectBr
    );
    if !only_chooses || !f.targets(terminator).any(|other| other == target) {
        let message = format!(
            "`{}` is no branch to {}",
            f.display_inst(terminator),
            f.display(target)
        );
        return Err(refusal(
            f,
            message,
            "give a `br`, `switch` or `indirectbr`, and one of its `targets`",
        ));
    }
    drop_edges(f, terminator, Some(target))?;
    let branch = f.before(terminator).br(target)?;
    let pragmas = f.attachment(terminator, "llvm.loop");
    f.set_attachment(branch, "llvm.loop", pragmas)?;
    f.erase(terminator)?;
    Ok(branch)
}

/// Removes the edge that is number `edge` among a terminator's [`targets`](Function::targets), on
/// the promise that it is never taken.
///
/// A conditional branch becomes a plain one, a `switch` loses the case and its weight, and an
/// `invoke` that loses its unwind edge becomes a `call`. Where control would have nowhere to go, it
/// goes to `unreachable`.
///
/// ```
/// use irpipe::Module;
/// use irpipe::utilities::remove_edge;
///
/// let mut module: Module = "
///     define i8 @f(i8 %x) {
///     entry:
///       switch i8 %x, label %done [ i8 0, label %done ]
///     done:
///       %y = phi i8 [ 1, %entry ], [ 1, %entry ]
///       ret i8 %y
///     }".parse()?;
/// let mut f = module.edit(module.find_global("f").unwrap())?;
/// let switch = f.terminator(f.entry()).unwrap();
/// remove_edge(&mut f, switch, 1)?;
/// assert!(f.to_string().contains("%y = phi i8 [ 1, %entry ]\n"));
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
#[track_caller]
pub fn remove_edge(f: &mut FunctionEditor, terminator: Inst, edge: usize) -> Result<()> {
    let source = f.block_of(terminator);
    let Some(target) = f.targets(terminator).nth(edge) else {
        let message = format!(
            "`{}` has no target number {edge}",
            f.display_inst(terminator)
        );
        return Err(refusal(f, message, "`targets` lists them, counting from 0"));
    };
    match (f.op(terminator), edge) {
        (Op::Br { .. }, _) => end_with_unreachable(f, terminator),
        (
            Op::CondBr {
                if_false: other, ..
            },
            0,
        )
        | (Op::CondBr { if_true: other, .. }, _) => branch_only_to(f, terminator, other).map(drop),
        (Op::Switch { .. }, 1..) => {
            let mut edges = 1..;
            remove_cases(f, terminator, |_, _| edges.next() == Some(edge))
        }
        (Op::Invoke { normal, .. }, 1) => {
            remove_incoming_edge(f, source, target)?;
            let call = f.before(terminator).copy_as_call(terminator)?;
            let branch = f.before(terminator).br(normal)?;
            let hints = f.attachment(terminator, "llvm.loop");
            f.set_attachment(branch, "llvm.loop", hints)?;
            f.set_attachment(call, "llvm.loop", None)?;
            f.replace(terminator, call)
        }
        (
            Op::Switch { .. }
            | Op::Invoke { .. }
            | Op::IndirectBr { .. }
            | Op::CallBr { .. }
            | Op::CatchRet { .. },
            _,
        ) => {
            remove_incoming_edge(f, source, target)?;
            let nowhere = f.add_block_after(source, "unreachable")?;
            f.at_end(nowhere).unreachable()?;
            f.set_target(terminator, edge, nowhere)
        }
        _ => {
            let message = format!("cannot remove an edge of `{}`", f.display_inst(terminator));
            Err(refusal(
                f,
                message,
                "all edges out of a funclet must agree, so leave them as they are",
            ))
        }
    }
}

/// Removes the cases of a switch that `is_removed` picks, with their entries in phis. Their weights
/// go too, unless they went where the default does, which then gains them. It is asked once for
/// each case, in order, with the value and the target.
#[track_caller]
pub fn remove_cases(
    f: &mut FunctionEditor,
    switch: Inst,
    mut is_removed: impl FnMut(Value, Block) -> bool,
) -> Result<()> {
    let mut lost_edges = Map::<Block, usize>::default();
    let mut is_kept = Vec::new();
    for (value, target) in f.cases(switch) {
        let goes = is_removed(value, target);
        is_kept.push(!goes);
        if goes {
            *lost_edges.entry(target).or_default() += 1;
        }
    }
    if lost_edges.is_empty() {
        return Ok(());
    }
    for (target, count) in lost_edges {
        drop_entries(f, f.block_of(switch), target, count)?;
    }
    if let Some(old) = branch_weights(f, switch) {
        let default = f.targets(switch).next();
        let mut weights = vec![old[0]];
        for (((_, target), &weight), &stays) in f.cases(switch).zip(&old[1..]).zip(&is_kept) {
            if stays {
                weights.push(weight);
            } else if Some(target) == default {
                weights[0] = weights[0].saturating_add(weight);
            }
        }
        set_branch_weights(f, switch, &weights)?;
    }
    let mut is_kept = is_kept.into_iter();
    f.retain_cases(switch, |_, _| is_kept.next() == Some(true))
}

/// Simplifies the terminator of a block if it has less choice than it seems to, and returns whether
/// it did.
///
/// A branch on a constant, or with one target twice, becomes a plain branch. A `switch` loses the
/// cases that go where its default does. The condition stays, even if it is now unused.
#[track_caller]
pub fn fold_terminator(f: &mut FunctionEditor, block: Block) -> Result<bool> {
    let Some(terminator) = f.terminator(block) else {
        return Ok(false);
    };
    if let Some(target) = only_possible_target(f, terminator) {
        return branch_only_to(f, terminator, target).map(|_| true);
    }
    let Op::Switch { default, .. } = f.op(terminator) else {
        return Ok(false);
    };
    let has_needless_case = f.cases(terminator).any(|(_, target)| target == default);
    if has_needless_case {
        remove_cases(f, terminator, |_, target| target == default)?;
    }
    Ok(has_needless_case)
}

fn only_possible_target(f: &Function, terminator: Inst) -> Option<Block> {
    let mut targets = f.targets(terminator);
    match f.op(terminator) {
        Op::CondBr {
            condition: value, ..
        }
        | Op::Switch { value, .. } => {
            let first = targets
                .next()
                .filter(|&first| targets.all(|other| other == first));
            first.or_else(|| target_for(f, terminator, value))
        }
        Op::IndirectBr { address, .. } => f
            .addressed_block(address)
            .filter(|&block| targets.any(|target| target == block)),
        _ => None,
    }
}

/// Replaces an instruction, and all that follows it in its block, by `unreachable`. Their users get
/// `poison`.
#[track_caller]
pub fn end_with_unreachable(f: &mut FunctionEditor, first: Inst) -> Result<()> {
    if f.opcode(first) == Opcode::Phi || f.opcode(first).is_pad() {
        let message = format!("cannot end a block at `{}`", f.display_inst(first));
        return Err(refusal(
            f,
            message,
            "end it below its phis and any exception pad",
        ));
    }
    let block = f.block_of(first);
    let location = f.location_of(first);
    if let Some(terminator) = f.terminator(block) {
        drop_edges(f, terminator, None)?;
    }
    let doomed = Vec::from_iter(std::iter::successors(Some(first), |&inst| f.next(inst)));
    for &inst in &doomed {
        if has_result(f, inst) {
            let poison = f.poison(f.type_of(inst));
            f.replace_uses(inst, poison)?;
        }
    }
    f.erase_all(&doomed)?;
    f.at_end(block).located(location).unreachable().map(drop)
}

/// Such a token must be made by the first convergent call of its block.
fn makes_loop_token(f: &Function, block: Block) -> bool {
    let Some(maker) = f.find_global("llvm.experimental.convergence.loop") else {
        return false;
    };
    f.instructions_in(block)
        .any(|inst| f.called_global(inst) == Some(maker))
}

/// Appends a block to its only predecessor, if that goes nowhere else, and returns whether it did.
#[track_caller]
pub fn merge_into_predecessor(f: &mut FunctionEditor, block: Block) -> Result<bool> {
    let sources = Vec::from_iter(f.predecessors(block).take(2));
    let [source] = sources[..] else {
        return Ok(false);
    };
    let (Some(branch), Some(terminator)) = (f.terminator(source), f.terminator(block)) else {
        return Ok(false);
    };
    if source == block || !matches!(f.op(branch), Op::Br { .. }) || f.is_address_taken(block) {
        return Ok(false);
    }
    if makes_loop_token(f, block) {
        return Ok(false);
    }

    for phi in f.phis(block) {
        // Only in an unreachable cycle can the phi's one value be the phi itself.
        let value = f
            .incoming(phi)
            .map(|(value, _)| value)
            .find(|&value| value != phi);
        let value = value.unwrap_or(f.poison(f.type_of(phi)));
        f.replace_all(&[(phi, value)])?;
    }
    f.before(branch).move_code_here(block)?;
    f.erase(branch)?;
    f.at_end(source).move_here(terminator)?;
    f.replace_uses(block, source)?;
    if f.name_of(source).is_empty() && source != f.entry() {
        let name = f.name_of(block).to_vec();
        f.set_name(block, "")?;
        f.set_name(source, name)?;
    }
    f.erase_blocks(&[block]).map(|()| true)
}

/// Erases the blocks that no path from the entry leads to, and returns how many there were. One
/// whose address is taken stays, with `unreachable` as its code.
#[track_caller]
pub fn remove_unreachable_blocks(f: &mut FunctionEditor) -> Result<usize> {
    let mut is_reachable = vec![false; f.block_capacity()];
    let mut pending = vec![f.entry()];
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut is_reachable[block.index()], true) {
            pending.extend(f.successors(block));
        }
    }
    let unreachable = f.blocks().filter(|block| !is_reachable[block.index()]);
    let (addressed, mut doomed): (Vec<Block>, Vec<Block>) =
        unreachable.partition(|&block| f.is_address_taken(block));
    let count = doomed.len();
    for block in addressed {
        let Some(first) = f
            .first_non_phi(block)
            .filter(|&first| !f.opcode(first).is_pad())
        else {
            continue;
        };
        for phi in f.phis(block) {
            let poison = f.poison(f.type_of(phi));
            f.replace_all(&[(phi, poison)])?;
        }
        // Its code moves to a block that can go.
        if f.opcode(first) != Opcode::Unreachable {
            doomed.push(f.split_block(first, "")?);
            f.terminator(block)
                .map_or(Ok(()), |branch| end_with_unreachable(f, branch))?;
        }
    }
    if !doomed.is_empty() {
        f.erase_blocks(&doomed)?;
    }
    Ok(count)
}

/// Moves an instruction into a new block that runs only if `condition` holds, and returns that
/// block.
///
/// Where the instruction is skipped, its users get `otherwise`, or with none, `poison`. To run new
/// code on a condition, insert its first instruction, wrap that, and insert the rest after it.
///
/// ```
/// use irpipe::Module;
/// use irpipe::utilities::wrap_in_if_then;
///
/// let mut module: Module = "define i8 @f(i1 %safe, i8 %x) {\n  %q = udiv i8 100, %x\n  ret i8 %q\n}".parse()?;
/// let mut f = module.edit(module.find_global("f").unwrap())?;
/// let (division, safe, zero) = (f.instructions().next().unwrap(), f.argument(0), f.zero(irpipe::Type::I8));
/// wrap_in_if_then(&mut f, division, safe, Some(zero))?;
/// assert!(f.to_string().contains("phi i8 [ %q, %then ], [ 0, %0 ]"));
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
#[track_caller]
pub fn wrap_in_if_then(
    f: &mut FunctionEditor,
    inst: Inst,
    condition: Value,
    otherwise: Option<Value>,
) -> Result<Block> {
    let ty = f.type_of(inst);
    let is_tied_down = f.opcode(inst) == Opcode::Phi
        || f.opcode(inst).is_pad()
        || ty == Type::TOKEN
        || f.tail_kind(inst) == Some(irpipe_ir::TailKind::MustTail);
    let (Some(next), false) = (f.next(inst), is_tied_down) else {
        let message = format!("cannot make `{}` conditional", f.display_inst(inst));
        return Err(refusal(
            f,
            message,
            "skip phis, pads, terminators, tokens and `musttail` calls",
        ));
    };
    if f.type_of(condition) != Type::I1 || otherwise.is_some_and(|value| f.type_of(value) != ty) {
        let message = format!(
            "cannot make `{}` conditional with these types",
            f.display_inst(inst)
        );
        return Err(refusal(
            f,
            message,
            "give an `i1` condition, and another value of the instruction's own type",
        ));
    }

    let head = f.block_of(inst);
    let then = f.split_block(inst, "then")?;
    let tail = f.split_block(next, "endif")?;
    if let Some(branch) = f.terminator(head) {
        f.before(branch).cond_br(condition, then, tail)?;
        f.erase(branch)?;
    }
    if has_result(f, inst) && (f.is_used(inst) || f.debug_uses(inst).next().is_some()) {
        let otherwise = otherwise.unwrap_or(f.poison(ty));
        let phi = f.at_top(tail).phi(ty, &[])?;
        f.replace_uses(inst, phi)?;
        f.extend_incoming(phi, &[(inst.into(), then), (otherwise, head)])?;
    }
    Ok(then)
}
