//! `alloca-copy`: keeps a copy of each SSA value on the stack, where a debugger or a checkpoint can find it.

use irpipe_ir::analysis::{DominatorTree, Loops};
use irpipe_ir::{
    AttributeKind, Block, Flags, Function, FunctionEditor, Map, Op, Opcode, Place, Result, Value,
};

use crate::PassContext;
use crate::utilities::demote::can_be_stored;
use crate::utilities::points::{Point, Starts, is_dispatch, suffixed};

crate::function_pass!(
    "alloca-copy",
    "Stores each value to a stack slot of its own",
    alloca_copy,
    parameters = "volatile;loops",
);

/// When a value is stored.
#[derive(Clone, Copy)]
enum Moment {
    /// As soon as it exists.
    Definition,
    /// At the start of each iteration of the loop with this header.
    Iteration(Block),
}

fn alloca_copy(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    // A naked function has no frame.
    if f.info()
        .attributes(Place::Function)
        .has(AttributeKind::Naked)
    {
        return Ok(());
    }
    let flags = if context.flag("volatile") {
        Flags::VOLATILE
    } else {
        Flags::NONE
    };
    let copies = if context.flag("loops") {
        copies_in_loops(f, context)
    } else {
        all_copies(f)
    };

    let mut slots = Map::default();
    for &(value, _) in &copies {
        if !slots.contains_key(&value) {
            let name = if f.name_of(value).is_empty() {
                b"copy".to_vec()
            } else {
                suffixed(f, value, ".copy")
            };
            slots.insert(value, f.entry_alloca(f.type_of(value), name)?);
        }
    }
    context.count("values copied", slots.len());

    // The stores are made last first, so that those which share a place end up in order.
    let mut starts = Starts::default();
    let below_allocas = Point::below_entry_allocas(f);
    let is_leading = |f: &Function, inst| matches!(below_allocas, Point::After(last) if f.comes_before(inst, last));
    let leading: Vec<bool> = copies
        .iter()
        .map(|(value, _)| value.as_inst().is_some_and(|inst| is_leading(f, inst)))
        .collect();
    for (&(value, moment), is_leading) in copies.iter().zip(leading).rev() {
        let points = match (moment, value.as_inst().filter(|_| !is_leading)) {
            (Moment::Iteration(header), _) => vec![starts.of(f, header)],
            (Moment::Definition, Some(inst)) => starts.after_definition(f, context, inst)?,
            (Moment::Definition, None) => vec![below_allocas],
        };
        for point in points {
            point
                .builder(f)
                .with_flags(flags)
                .store(value, slots[&value])?;
        }
    }
    Ok(())
}

fn all_copies(f: &Function) -> Vec<(Value, Moment)> {
    let values = f.arguments().chain(f.instructions().map(Value::from));
    values
        .filter(|&value| can_be_stored(f, value))
        .map(|value| (value, Moment::Definition))
        .collect()
}

/// What a loop computes is stored as it is computed, and what it finds ready is stored at its header.
fn copies_in_loops(f: &Function, context: &mut PassContext) -> Vec<(Value, Moment)> {
    let tree = context.analysis::<DominatorTree>(f);
    let loops = context.analysis::<Loops>(f);
    let mut copies = Vec::new();
    // What is available in the current block, each with the position in the walk at which it stops being so.
    let mut available: Vec<_> = f
        .arguments()
        .filter(|&value| can_be_stored(f, value))
        .map(|value| (value, usize::MAX))
        .collect();
    for block in tree.preorder() {
        let subtree = tree.subtree(block);
        available.truncate(available.partition_point(|&(_, end)| end > subtree.start));
        if let Some(above) = tree.immediate_dominator(block)
            && let Some(invoke) = f
                .terminator(above)
                .filter(|&last| can_be_stored(f, last.into()))
            && matches!(f.op(invoke), Op::Invoke { normal, .. } if normal == block && tree.edge_dominates(above, block, block))
        {
            available.push((invoke.into(), subtree.end));
        }
        let innermost = loops.innermost(block);
        if innermost.is_some_and(|found| found.header() == block) && !is_dispatch(f, block) {
            copies.extend(
                available
                    .iter()
                    .map(|&(value, _)| (value, Moment::Iteration(block))),
            );
        }
        for inst in f
            .instructions_in(block)
            .filter(|&inst| can_be_stored(f, inst.into()))
        {
            copies.extend(innermost.map(|_| (inst.into(), Moment::Definition)));
            available
                .extend((f.opcode(inst) != Opcode::Invoke).then_some((inst.into(), subtree.end)));
        }
    }
    copies
}
