//! `repair-ssa`: mends uses that their definition does not dominate.
//!
//! Such a use gets what the definition last computed, as if the value were a variable in memory. That is what is done:
//! the value is demoted to a slot for those uses, and the slot is promoted again.

use irpipe_ir::analysis::DominatorTree;
use irpipe_ir::{
    Block, Code, Diagnostic, Function, FunctionEditor, Inst, Map, Result, Set, Site, Use,
};

use crate::PassContext;
use crate::analysis::pointers::fixed_size;
use crate::utilities::demote::{can_be_stored, demote_uses};
use crate::utilities::placement::{Origin, Placer};
use crate::utilities::points::{Starts, incoming_block};
use crate::utilities::promote_allocas;

crate::function_pass!(
    "repair-ssa",
    "Mends uses that their definition does not dominate",
    repair_ssa,
    required = true,
    accepts_broken_dominance = true,
);

/// How many blocks at the end of a path a warning names.
const PATH_LIMIT: usize = 8;

fn repair_ssa(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    let tree = context.analysis::<DominatorTree>(f);
    let is_stray =
        |found: &Use, inst: Inst| !tree.dominates_use(f, inst, found.user(), found.position());
    let stray_uses = |inst| {
        Some((
            inst,
            f.uses(inst)
                .filter(|found| is_stray(found, inst))
                .collect::<Vec<_>>(),
        ))
    };
    let broken: Map<Inst, Vec<Use>> = f
        .view()
        .instructions()
        .filter_map(stray_uses)
        .filter(|(_, uses)| !uses.is_empty())
        .collect();

    let (allocas, values): (Vec<_>, Vec<_>) = broken
        .into_iter()
        .partition(|&(inst, _)| fixed_size(f, inst).is_some());
    let values: Vec<_> = values
        .into_iter()
        .filter(|&(inst, _)| can_be_stored(f, inst.into()))
        .collect();
    // The result of an `invoke` exists only on its normal edge, which may have to become a block first.
    let mut starts = Starts::default();
    let mut homes = Vec::new();
    for &(inst, _) in &values {
        let points = starts.after_definition(f, context, inst)?;
        homes.push(
            points
                .into_iter()
                .map(|point| point.block(f))
                .collect::<Vec<_>>(),
        );
    }
    for ((inst, uses), homes) in values.iter().zip(homes) {
        undefined_paths(f, context, *inst, &homes, uses)
            .into_iter()
            .for_each(|warning| context.warn(f, warning));
    }

    context.count("allocas hoisted", allocas.len());
    let entry = f.entry();
    let mut top = f.at_top(entry);
    allocas
        .into_iter()
        .try_for_each(|(alloca, _)| top.move_here(alloca))?;

    context.count("values repaired", values.len());
    let mut starts = Starts::default();
    let mut slots = Vec::new();
    for (inst, uses) in values {
        slots.extend(demote_uses(f, context, &mut starts, inst, &uses, ".repaired")?.as_inst());
    }
    promote_allocas(f, context, &slots)
}

/// A warning for each way of getting to one of `uses` without passing one of `homes`, where `inst` gets its value.
fn undefined_paths(
    f: &Function,
    context: &mut PassContext,
    inst: Inst,
    homes: &[Block],
    uses: &[Use],
) -> Vec<Diagnostic> {
    let mut placer = Placer::new(f, context);
    let reading: Vec<Block> = uses
        .iter()
        .map(|found| {
            incoming_block(f, found.user(), found.position()).unwrap_or(f.block_of(found.user()))
        })
        .collect();
    let placement = placer.place(homes, &reading);

    // Each end of a path is reported once, with the first use that it leads to.
    let mut seen = Set::default();
    let mut ends = Map::default();
    for ((found, &block), &origin) in uses.iter().zip(&reading).zip(&placement.at_uses).rev() {
        let mut pending = vec![(origin, block, None)];
        while let Some((origin, last, next)) = pending.pop() {
            match origin {
                Origin::Undefined => _ = ends.entry((last, next)).or_insert(found),
                Origin::Phi(phi) if seen.insert(phi) => {
                    let (join, edges) = &placement.phis[phi];
                    pending.extend(
                        placement.incoming[edges.clone()]
                            .iter()
                            .rev()
                            .map(|edge| (edge.origin, edge.block, Some(*join))),
                    );
                }
                _ => {}
            }
        }
    }

    let name = f.display(inst);
    let warn = |((last, next), found): ((Block, Option<Block>), &Use)| {
        let backwards = next
            .into_iter()
            .chain(placer.path_back_from(last))
            .take(PATH_LIMIT + 1);
        let mut path: Vec<String> = backwards.map(|block| f.display(block)).collect();
        if let Some(first) = path.get_mut(PATH_LIMIT) {
            *first = "...".to_owned();
        }
        path.reverse();
        Diagnostic::warning(
            Code::UndefinedPath,
            format!("{name} is undefined on the path {}", path.join(" -> ")),
        )
        .label(
            Site::Operand(found.user(), found.position()),
            "this use now gets `undef` on that path",
        )
        .label(
            Site::Inst(inst),
            format!("defined in {}", f.display(f.block_of(inst))),
        )
        .help("if that path can be taken, give the value a definition on it")
    };
    ends.into_iter().map(warn).collect()
}
