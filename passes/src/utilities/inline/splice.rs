//! Putting the copy of a callee in the place of the call.

use irpipe_ir::{Block, Function, FunctionEditor, Inst, Op, Opcode, Result, Value};

use super::InlinedBody;
use crate::utilities::{has_result, merge_into_predecessor};

/// Up to this many instructions and edges after a call are simply moved to another block.
const SHORT_TAIL: usize = 256;

#[track_caller]
pub(super) fn splice(f: &mut FunctionEditor, body: &InlinedBody, callee: &Function) -> Result<()> {
    let call = body.call;
    let returns = body.returns(f);
    if let (&[only], &[ret], Opcode::Call) = (&body.blocks[..], &returns[..], f.opcode(call)) {
        // Straight-line code needs no new blocks.
        f.before(call).move_code_here(only)?;
        let result = f.operands(ret).next();
        replace_call(f, call, result)?;
        return f.erase_blocks(&body.blocks);
    }

    let keeps_tail = has_long_tail(f, call);
    let exit_name = [&**callee.name(), b".exit"].concat();
    let exit = match f.next(call) {
        None => split_after_invoke(f, call, &exit_name)?,
        Some(next) if keeps_tail => split_off_head(f, next, &exit_name)?,
        Some(next) => f.split_block(next, &exit_name)?,
    };
    let head = f.block_of(call);
    let mut previous = head;
    for &block in &body.blocks {
        f.move_block(block, Some(previous))?;
        previous = block;
    }
    let result = return_to(f, &returns, exit)?;

    let last = f.terminator(head).expect("the block was split");
    f.before(last).br(body.blocks[0])?;
    if last != call {
        f.erase(last)?;
    }
    replace_call(f, call, result)?;
    merge_into_predecessor(f, body.blocks[0])?;
    if !keeps_tail {
        merge_into_predecessor(f, exit)?;
    }
    Ok(())
}

/// Whether it is less work to move what stands above a call than what follows it. Moving the tail
/// for each call of a long block would be quadratic.
fn has_long_tail(f: &Function, call: Inst) -> bool {
    let block = f.block_of(call);
    let below = std::iter::successors(f.next(call), |&inst| f.next(inst));
    let mut tail = below
        .map(drop)
        .chain(f.successors(block).map(drop))
        .skip(SHORT_TAIL);
    let above = std::iter::successors(Some(call), |&inst| f.previous(inst));
    let mut head = above.map(drop).chain(f.predecessors(block).map(drop));
    f.opcode(call) == Opcode::Call && head.all(|()| tail.next().is_some())
}

/// Splits a block above `at`, and returns the lower part. The upper part gets the block's name.
#[track_caller]
fn split_off_head(f: &mut FunctionEditor, at: Inst, lower_name: &[u8]) -> Result<Block> {
    let block = f.block_of(at);
    let name = f.name_of(block).to_vec();
    f.set_name(block, lower_name)?;
    f.split_block_above(at, name)?;
    Ok(block)
}

/// Returns a new block on the normal edge. The `invoke` gives up its entries in the phis of its
/// pad.
#[track_caller]
fn split_after_invoke(f: &mut FunctionEditor, invoke: Inst, name: &[u8]) -> Result<Block> {
    let Op::Invoke { unwind, .. } = f.op(invoke) else {
        unreachable!("no other call that is inlined ends a block")
    };
    let head = f.block_of(invoke);
    for phi in f.phis(unwind) {
        f.remove_incoming(phi, &[head])?;
        // A pad that nothing unwinds to any more cannot keep phis without entries.
        if f.incoming(phi).len() == 0 {
            let poison = f.poison(f.type_of(phi));
            f.replace_all(&[(phi, poison)])?;
        }
    }
    f.split_edge(invoke, 0, name)
}

/// Turns each `ret` into a branch to `exit`, and gives the value that they bring there.
#[track_caller]
fn return_to(f: &mut FunctionEditor, returns: &[Inst], exit: Block) -> Result<Option<Value>> {
    let entry = |&ret: &Inst| Some((f.operands(ret).next()?, f.block_of(ret)));
    let entries = Vec::from_iter(returns.iter().filter_map(entry));
    let result = match entries[..] {
        [] => None,
        [(only, _)] => Some(only),
        [(first, _), ..] => {
            let ty = f.type_of(first);
            Some(f.at_top(exit).phi(ty, &entries)?.into())
        }
    };
    for &ret in returns {
        f.before(ret).br(exit)?;
        f.erase(ret)?;
    }
    Ok(result)
}

/// Erases the call. Where the callee never returns, there is no result, and its users cannot be
/// reached.
#[track_caller]
fn replace_call(f: &mut FunctionEditor, call: Inst, result: Option<Value>) -> Result<()> {
    if !has_result(f, call) {
        return f.erase(call);
    }
    // In unreachable code, a call may be given its own result and return that.
    let result = result.filter(|&result| result != call);
    f.replace_all(&[(call, result.unwrap_or(f.poison(f.type_of(call))))])
}
