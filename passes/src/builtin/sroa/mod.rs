//! `sroa`, the scalar replacement of aggregates: cuts stack slots into the pieces that are accessed, and promotes those.
//!
//! ```text
//! %pair = alloca { i32, i32 }
//! memcpy(%pair, %given, 8)               %first = load i32, ptr %given
//! %at = getelementptr %pair, 0, 1        %at = getelementptr i8, ptr %given, i64 4
//! %second = load i32, ptr %at            %second = load i32, ptr %at
//! ```
//!
//! A slot can be cut if every use is a load, a store, a `memcpy` or a `memset` of a known range of its bytes.
//! `slices.rs` finds those ranges and cuts at each of their ends, and `rewrite.rs` turns each access into one for each
//! piece that it covers. The slot's own type matters only as a hint.

mod rewrite;
mod slices;

use irpipe_ir::{FunctionEditor, Inst, Opcode, Result, Set};

use crate::PassContext;
use crate::utilities::{Promoter, has_only_known_attachments, is_coroutine, is_promotable};
use slices::Layout;

// The CFG never changes here, so LLVM's two modes are one.
crate::function_pass!(
    "sroa",
    "Cuts stack slots into pieces, and promotes those to SSA values",
    sroa,
    parameters = "preserve-cfg;modify-cfg"
);

fn sroa(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    let entry = f.view().instructions_in(f.entry());
    let mut pending: Set<Inst> = entry
        .filter(|&inst| f.opcode(inst) == Opcode::Alloca)
        .collect();
    // A coroutine's slot is told apart by its metadata, which its pieces would lose.
    let may_cut = pending.is_empty() || !is_coroutine(f);
    let mut promoter = Promoter::default();
    while !pending.is_empty() {
        let mut whole = Set::default();
        while let Some(alloca) = pending.pop() {
            if f.is_erased(alloca) {
                continue;
            }
            if is_promotable(f, alloca) {
                whole.insert(alloca);
            } else if has_only_known_attachments(f, alloca) && may_cut {
                match Layout::new(f, alloca) {
                    Ok(layout) => {
                        context.count("allocas cut", 1);
                        // A slot that this one was copied to or from now has finer accesses, and may be cut further.
                        pending.extend(rewrite::cut(f, alloca, &layout)?);
                    }
                    Err(Some(culprit)) => {
                        context.remark(f, culprit, "this use keeps a slot in memory")
                    }
                    Err(None) => {}
                }
            }
        }
        let mut whole = Vec::from_iter(whole.into_iter().filter(|&alloca| !f.is_erased(alloca)));
        whole.reverse();
        pending.extend(promoter.promote(f, context, whole)?);
    }
    Ok(())
}
