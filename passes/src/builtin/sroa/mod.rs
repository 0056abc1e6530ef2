//! `sroa`, the scalar replacement of aggregates: cuts stack slots into the pieces that are
//! accessed, and promotes those.
//!
//! ```text
//! %pair = alloca { i32, i32 }
//! memcpy(%pair, %given, 8)               %first = load i32, ptr %given
//! %at = getelementptr %pair, 0, 1        %at = getelementptr i8, ptr %given, i64 4
//! %second = load i32, ptr %at            %second = load i32, ptr %at
//! ```
//!
//! A slot can be cut if every use is a load, a store, a `memcpy` or a `memset` of a known range of
//! its bytes. `slices.rs` finds those ranges and cuts at each of their ends, and `rewrite.rs` turns
//! each access into one for each piece that it covers. The slot's own type matters only as a hint.

mod rewrite;
mod slices;

use irpipe_ir::{FunctionEditor, Inst, Map, Opcode, Result, Set};

use crate::PassContext;
use crate::utilities::{Promoter, has_only_known_attachments, is_coroutine, is_promotable};
use rewrite::Cut;
use slices::Layout;

// The CFG never changes here, so LLVM's two modes are one.
crate::function_pass!(
    "sroa",
    "Cuts stack slots into pieces, and promotes those to SSA values",
    sroa,
    parameters = "preserve-cfg;modify-cfg"
);

/// How often the pieces of a slot are cut again. Two slots that are copied to each other at
/// different offsets would go on until each byte stood alone.
const GENERATION_LIMIT: usize = 16;

fn sroa(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    let entry = f.view().instructions_in(f.entry());
    let mut pending: Set<Inst> = entry
        .filter(|&inst| f.opcode(inst) == Opcode::Alloca)
        .collect();
    let mut cutter = Cutter {
        // A coroutine's slot is told apart by its metadata, which its pieces would lose.
        is_allowed: pending.is_empty() || !is_coroutine(f),
        generations: Map::default(),
    };
    let mut promoter = Promoter::default();
    while !pending.is_empty() {
        let whole = cutter.cut_all(f, context, pending)?;
        pending = promoter.promote(f, context, whole)?.into_iter().collect();
    }
    Ok(())
}

struct Cutter {
    is_allowed: bool,
    /// For each piece, how many cuts have led to it.
    generations: Map<Inst, usize>,
}

impl Cutter {
    /// Cuts these slots as far as they go, and returns the slots and pieces that can be promoted.
    fn cut_all(
        &mut self,
        f: &mut FunctionEditor,
        context: &mut PassContext,
        mut pending: Set<Inst>,
    ) -> Result<Vec<Inst>> {
        let mut whole = Set::default();
        // These wait for the others, so that a slot with many partners is not read again after
        // each.
        let mut partners = Set::default();
        while let Some(alloca) = pending.pop().or_else(|| partners.pop()) {
            if f.is_erased(alloca) {
                continue;
            }
            if is_promotable(f, alloca) {
                whole.insert(alloca);
            } else if let Some(cut) = self.cut(f, context, alloca)? {
                pending.extend(cut.pieces);
                partners.extend(cut.partners);
            }
        }
        Ok(whole
            .into_iter()
            .rev()
            .filter(|&alloca| !f.is_erased(alloca))
            .collect())
    }

    fn cut(
        &mut self,
        f: &mut FunctionEditor,
        context: &mut PassContext,
        alloca: Inst,
    ) -> Result<Option<Cut>> {
        let generation = self.generations.get(&alloca).copied().unwrap_or(0);
        if !self.is_allowed
            || generation == GENERATION_LIMIT
            || !has_only_known_attachments(f, alloca)
        {
            return Ok(None);
        }
        let layout = match Layout::new(f, alloca) {
            Ok(layout) => layout,
            Err(culprit) => {
                if let Some(culprit) = culprit {
                    context.remark(f, culprit, "this use keeps a slot in memory");
                }
                return Ok(None);
            }
        };
        context.count("allocas cut", 1);
        let cut = rewrite::cut(f, alloca, &layout)?;
        self.generations
            .extend(cut.pieces.iter().map(|&piece| (piece, generation + 1)));
        Ok(Some(cut))
    }
}
