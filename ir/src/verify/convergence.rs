//! The rules for convergence tokens that need the whole body.

use super::body::Context;
use super::{report, require};
use crate::analysis::Loops;
use crate::diagnostic::{Diagnostic, Result, Site};
use crate::semantics::intrinsic_kind;
use crate::{AttributeKind, Function, Inst, IntrinsicKind, Place};

use IntrinsicKind::{
    ExperimentalConvergenceAnchor as Anchor, ExperimentalConvergenceEntry as Entry,
    ExperimentalConvergenceLoop as Heart,
};

/// Whether an instruction makes a convergence token.
pub(super) fn makes_token(f: &Function, inst: Inst) -> bool {
    matches!(intrinsic_kind(f, inst), Some(Anchor | Entry | Heart))
}

/// The instruction whose token controls a call.
fn controller(f: &Function, call: Inst) -> Option<Inst> {
    let (_, positions) = f.bundles(call).find(|(tag, _)| *tag == "convergencectrl")?;
    f.operands(call).nth(positions.start)?.as_inst()
}

/// Checks a function that makes at least one token.
pub(super) fn check(context: &Context<'_>, faults: &mut Vec<Diagnostic>) {
    let f = context.f;
    let loops = Loops::new(context.tree());
    for block in f.blocks() {
        let mut is_first = true;
        for inst in f.instructions_in(block) {
            let is_convergent = makes_token(f, inst)
                || controller(f, inst).is_some()
                || intrinsic_kind(f, inst) == Some(IntrinsicKind::IsConstant)
                || intrinsic_kind(f, inst).is_none()
                    && f.call_has(inst, Place::Function, AttributeKind::Convergent);
            if is_convergent {
                report(
                    faults,
                    Site::Inst(inst),
                    check_call(f, &loops, inst, is_first),
                );
                is_first = false;
            }
        }
    }
}

/// `is_first` says that no convergent call stands above this one in its block.
fn check_call(f: &Function, loops: &Loops, call: Inst, is_first: bool) -> Result<()> {
    let kind = intrinsic_kind(f, call);
    require!(
        is_first || !matches!(kind, Some(Entry | Heart)),
        IntrinsicCall,
        "this token is made after another convergent call of its block",
        "move it above that call"
    );
    let Some(token) = controller(f, call) else {
        require!(
            makes_token(f, call),
            InvalidCall,
            "this convergent call has no token, in a function whose other convergent calls have",
            "give it a \"convergencectrl\" bundle"
        );
        return Ok(());
    };
    let block = f.block_of(call);
    let Some(cycle) = loops.innermost(block) else {
        return Ok(());
    };
    let is_from_outside = !cycle.contains(f.block_of(token));
    require!(
        !is_from_outside || kind == Some(Heart) && block == cycle.header(),
        InvalidCall,
        "this call is in a loop, and its convergence token is made outside that",
        "pass the token through `llvm.experimental.convergence.loop`, at the top of the loop's header"
    );
    Ok(())
}
