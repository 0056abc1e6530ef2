//! `instsimplify`: replaces instructions by values that are there already, and erases dead code. It
//! adds nothing.

use irpipe_ir::{FunctionEditor, Inst, Result};

use crate::PassContext;
use crate::utilities::{Conditions, erase_dead_code, simplify_instruction};

crate::function_pass!(
    "instsimplify",
    "Replaces instructions by simpler values that already exist",
    instsimplify
);

fn instsimplify(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    // In reverse postorder, an operand is simplified before its user. Only a phi can have to be
    // looked at again.
    let tree = f.dominator_tree().clone();
    let blocks = tree.cfg().reverse_postorder();
    let mut pending: Vec<Inst> = blocks
        .into_iter()
        .flat_map(|block| f.view().instructions_in(block))
        .collect();
    pending.reverse();
    let mut is_pending = vec![false; f.instruction_capacity()];
    for inst in &pending {
        is_pending[inst.index()] = true;
    }

    let conditions = Conditions::new(f);
    let by_conditions =
        |f: &FunctionEditor, inst| conditions.outcome(f, inst).map(|outcome| f.bool(outcome));
    while let Some(inst) = pending.pop() {
        is_pending[inst.index()] = false;
        if f.is_erased(inst) {
            continue;
        }
        if f.is_used(inst)
            && let Some(simpler) = simplify_instruction(f, inst).or_else(|| by_conditions(f, inst))
        {
            context.remark(
                f,
                inst,
                std::fmt::from_fn(|out| write!(out, "this is {}", f.display(simpler))),
            );
            context.count("instructions simplified", 1);
            let users = f
                .view()
                .uses(inst)
                .map(|found| found.user())
                .filter(|&user| tree.is_reachable(f.block_of(user)));
            pending.extend(
                users.filter(|user| !std::mem::replace(&mut is_pending[user.index()], true)),
            );
            f.replace_uses(inst, simpler)?;
        }
        let erased = erase_dead_code(f, inst)?;
        context.count("instructions erased", erased);
    }
    Ok(())
}
