//! `alloca-copy`: keeps a copy of each SSA value on the stack, where a debugger or a checkpoint can
//! find it.

use irpipe_ir::analysis::{DominatorTree, Loops};
use irpipe_ir::{
    AttributeKind, Block, Flags, Function, FunctionEditor, Inst, Map, Place, Result, Set, Value,
};

use crate::PassContext;
use crate::utilities::{
    BlockStarts, InsertPoint, can_be_stored, is_coroutine, is_dispatch, suffixed,
};

crate::function_pass!(
    "alloca-copy",
    "Stores each value to a stack slot of its own",
    alloca_copy,
    parameters = "volatile;loops"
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
    // A naked function has no frame, and that of a coroutine may be gone while it still computes
    // values.
    if f.info()
        .attributes(Place::Function)
        .has(AttributeKind::Naked)
        || is_coroutine(f)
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

    // The allocas at the top stay together, so their addresses are stored below them all, as the
    // arguments are.
    let below_allocas = InsertPoint::below_entry_allocas(f);
    let is_alloca = |&inst: &Inst| f.opcode(inst) == irpipe_ir::Opcode::Alloca;
    let leading: Set<Inst> = f
        .view()
        .instructions_in(f.entry())
        .take_while(is_alloca)
        .collect();
    let mut starts = BlockStarts::default();
    // The stores are made last first, so that those which share a place end up in order.
    for &(value, moment) in copies.iter().rev() {
        let points = match (
            moment,
            value.as_inst().filter(|inst| !leading.contains(inst)),
        ) {
            (Moment::Iteration(header), _) => vec![starts.of(f, header)],
            (Moment::Definition, Some(inst)) => starts.on_each_path_from(f, context, inst)?,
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

/// A value that can be used from where the walk of the dominator tree is, up to the position
/// `until` of that walk.
struct Available {
    value: Value,
    until: usize,
}

/// What a loop computes is stored as it is computed, and what it finds ready is stored at its
/// header.
fn copies_in_loops(f: &Function, context: &mut PassContext) -> Vec<(Value, Moment)> {
    let tree = context.analysis::<DominatorTree>(f);
    let loops = context.analysis::<Loops>(f);
    let mut copies = Vec::new();
    let arguments = f.arguments().filter(|&value| can_be_stored(f, value));
    let mut available = Vec::from_iter(arguments.map(|value| Available {
        value,
        until: usize::MAX,
    }));
    for block in tree.preorder() {
        let subtree = tree.subtree(block);
        let until = subtree.end;
        available.truncate(available.partition_point(|earlier| earlier.until > subtree.start));
        available.extend(arriving_result(f, &tree, block).map(|call| Available {
            value: call.into(),
            until,
        }));

        let innermost = loops.innermost(block);
        if innermost.is_some_and(|found| found.header() == block) && !is_dispatch(f, block) {
            copies.extend(
                available
                    .iter()
                    .map(|ready| (ready.value, Moment::Iteration(block))),
            );
        }
        for inst in f
            .instructions_in(block)
            .filter(|&inst| can_be_stored(f, inst))
        {
            if innermost.is_some() {
                copies.push((inst.into(), Moment::Definition));
            }
            if f.result_target(inst).is_none() {
                available.push(Available {
                    value: inst.into(),
                    until,
                });
            }
        }
    }
    copies
}

/// The `invoke` or `callbr` whose result exists from this block on.
fn arriving_result(f: &Function, tree: &DominatorTree, block: Block) -> Option<Inst> {
    let above = tree.immediate_dominator(block)?;
    let call = f
        .terminator(above)
        .filter(|&last| f.result_target(last) == Some(block))?;
    (can_be_stored(f, call) && tree.edge_dominates(above, block, block)).then_some(call)
}
