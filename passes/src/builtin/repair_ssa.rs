//! `repair-ssa`: mends uses that their definition does not dominate.
//!
//! Such a use gets what the definition last computed, as if the value were a variable in memory.
//! That is what is done: the value is demoted to a slot for those uses, and the slot is promoted
//! again.

use irpipe_ir::analysis::DominatorTree;
use irpipe_ir::{Block, Code, Diagnostic, Function, FunctionEditor, Inst, Result, Site, Use};

use crate::PassContext;
use crate::utilities::{
    BlockStarts, can_be_stored, demote_uses, fixed_size, promote_allocas, undefined_paths,
};

crate::function_pass!(
    "repair-ssa",
    "Mends uses that their definition does not dominate",
    repair_ssa,
    required = true,
    accepts_broken_dominance = true,
);

/// How many blocks at the end of a path a warning names.
const PATH_LIMIT: usize = 8;

/// An instruction, and those of its uses that it does not dominate.
struct Broken {
    inst: Inst,
    uses: Vec<Use>,
}

fn repair_ssa(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    let broken = find_broken(f, &context.analysis(f));
    let (allocas, mut values): (Vec<_>, Vec<_>) = broken
        .into_iter()
        .partition(|it| fixed_size(f, it.inst).is_some());
    values.retain(|broken| can_be_stored(f, broken.inst));

    // The result of an `invoke` exists only on its normal edge, which may have to become a block
    // first.
    let mut starts = BlockStarts::default();
    let mut defining_blocks = Vec::new();
    for broken in &values {
        let points = starts.on_each_path_from(f, context, broken.inst)?;
        defining_blocks.push(Vec::from_iter(
            points.into_iter().map(|point| point.block(f)),
        ));
    }
    for (broken, defining) in values.iter().zip(defining_blocks) {
        for (found, path) in undefined_paths(f, context, &defining, &broken.uses, PATH_LIMIT + 1) {
            context.warn(f, undefined_path_warning(f, broken.inst, found, &path));
        }
    }

    context.count("allocas hoisted", allocas.len());
    let entry = f.entry();
    let mut top = f.at_top(entry);
    allocas
        .into_iter()
        .try_for_each(|alloca| top.move_here(alloca.inst))?;

    context.count("values repaired", values.len());
    let mut starts = BlockStarts::default();
    let mut slots = Vec::new();
    for Broken { inst, uses } in values {
        slots.extend(demote_uses(f, context, &mut starts, inst, &uses, ".repaired")?.as_inst());
    }
    promote_allocas(f, context, &slots)
}

fn find_broken(f: &Function, tree: &DominatorTree) -> Vec<Broken> {
    let with_stray_uses = |inst| {
        let is_stray = |found: &Use| !tree.dominates_use(f, inst, found.user(), found.position());
        Broken {
            inst,
            uses: f.uses(inst).filter(is_stray).collect(),
        }
    };
    f.instructions()
        .map(with_stray_uses)
        .filter(|broken| !broken.uses.is_empty())
        .collect()
}

fn undefined_path_warning(f: &Function, inst: Inst, found: Use, backwards: &[Block]) -> Diagnostic {
    let mut path = Vec::from_iter(backwards.iter().map(|&block| f.display(block)));
    if let Some(first) = path.get_mut(PATH_LIMIT) {
        *first = "...".to_owned();
    }
    path.reverse();
    let message = format!(
        "{} is undefined on the path {}",
        f.display(inst),
        path.join(" -> ")
    );
    Diagnostic::warning(Code::UndefinedPath, message)
        .label(
            Site::Operand(found.user(), found.position()),
            "this use now gets `undef` on that path",
        )
        .label(
            Site::Inst(inst),
            format!("defined in {}", f.display(f.block_of(inst))),
        )
        .help("if that path can be taken, give the value a definition on it")
}
