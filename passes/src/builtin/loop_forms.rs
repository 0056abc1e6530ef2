//! `loop-simplify` and `lcssa`: the two forms that loop passes get their loops in, as passes of
//! their own.

use irpipe_ir::analysis::{Loop, Loops};
use irpipe_ir::{Block, Function, FunctionEditor, Inst, Op, Result};

use crate::PassContext;
use crate::utilities::{
    drop_conditional_facts, form_lcssa, is_safe_to_speculate, lcssa_violations, may_read,
    only_incoming_value, simplify_loops, unsimplified_loops,
};

crate::function_pass!(
    "loop-simplify",
    "Gives each loop a preheader, one latch and exits of its own",
    loop_simplify
);
crate::function_pass!(
    "lcssa",
    "Leads each value out of its loop through a phi",
    lcssa
);

fn loop_simplify(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    let added = simplify_loops(f, context)?;
    context.count("blocks inserted", added);
    for found in context.analysis::<Loops>(f).iter() {
        // Giving a nested loop a header of its own leaves phis that only pass a value round.
        for phi in f.phis(found.header()) {
            if let Some(only) = only_incoming_value(f, phi) {
                f.replace_all(&[(phi, only)])?;
            }
        }
        let hoisted = lighten_exit_tests(f, found)?;
        context.count("instructions hoisted", hoisted);
    }
    if context.wants_remarks() {
        for (header, defect) in unsimplified_loops(f, &context.analysis::<Loops>(f)) {
            let first = f.first_non_phi(header).expect("a block has a terminator");
            context.remark(
                f,
                first,
                format_args!("this loop has an edge that cannot be split, so {defect}"),
            );
        }
    }
    Ok(())
}

/// `while (a && b)` leaves its loop twice for the same place. `simplifycfg` can join the two
/// branches once the block of `b` holds little but its comparison, so what is invariant at the top
/// of that block moves to the preheader.
fn lighten_exit_tests(f: &mut FunctionEditor, found: Loop) -> Result<usize> {
    // A loop whose way in could not be split is entered from a terminator that does more than
    // branch.
    let last = found
        .preheader()
        .and_then(|preheader| f.terminator(preheader));
    let Some(destination) = last.filter(|&last| matches!(f.op(last), Op::Br { .. })) else {
        return Ok(0);
    };
    let has_one_exit = std::cell::LazyCell::new(|| found.exits().len() == 1);
    let mut count = 0;
    for block in found.own_blocks() {
        let Some(comparison) = later_exit_test(f, found, block) else {
            continue;
        };
        for inst in f.instructions_in(block).filter(|&inst| inst != comparison) {
            let can_move = is_safe_to_speculate(f, inst)
                && !may_read(f, inst)
                && !f.opcode(inst).is_call()
                && f.operands(inst)
                    .all(|operand| found.is_invariant(f, operand));
            if !can_move || !*has_one_exit {
                break;
            }
            drop_conditional_facts(f, inst)?;
            f.set_location(inst, None)?;
            f.before(destination).move_here(inst)?;
            count += 1;
        }
    }
    Ok(count)
}

/// The comparison on which a block leaves the loop, if just one block leads to it.
fn later_exit_test(f: &Function, found: Loop, block: Block) -> Option<Inst> {
    let Op::CondBr { condition, .. } = f.op(f.terminator(block)?) else {
        return None;
    };
    let comparison = condition
        .as_inst()
        .filter(|&inst| f.block_of(inst) == block)?;
    let is_test = matches!(f.op(comparison), Op::ICmp { .. } | Op::FCmp { .. });
    (is_test && found.is_exiting(block) && f.predecessors(block).count() == 1).then_some(comparison)
}

fn lcssa(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    if context.wants_remarks() {
        for (_, found) in lcssa_violations(f, &context.analysis::<Loops>(f)) {
            context.remark(f, found.user(), "this gets a value of a loop through a phi");
        }
    }
    let added = form_lcssa(f, context)?;
    context.count("phis inserted", added);
    Ok(())
}
