//! Calls of the target-independent intrinsics.
//!
//! [`signature`] matches the declaration against the table. What a signature cannot say is in
//! [`context`], for where a call stands and where its arguments come from, and in [`values`], for
//! its literals and overloaded types.

mod context;
pub(super) mod signature;
mod statepoints;
mod values;

use super::calls::Call;
use super::fail;
use crate::diagnostic::Result;
use crate::{Function, Global, IntrinsicKind, Value};

/// The error is what a call lacks, in words that go on from "it needs".
type Requirement = Result<(), &'static str>;

fn need(holds: bool, needed: &'static str) -> Requirement {
    if holds { Ok(()) } else { Err(needed) }
}

/// The intrinsic whose call gives this value, if one does.
pub(super) fn called_by(f: &Function<'_>, value: Value) -> Option<IntrinsicKind> {
    let callee = f.called_global(value.as_inst()?)?;
    Some(f.global(callee).intrinsic()?.kind())
}

/// The call has one of the intrinsic's signatures, and literals where it must.
pub(super) fn check(call: &Call<'_>, kind: IntrinsicKind, global: Global) -> Result<()> {
    if let Err(needed) = context::check(call, kind).and_then(|()| values::check(call, kind)) {
        fail!(
            IntrinsicCall,
            "this call of {global} is invalid",
            "it needs {needed}",
            global = call.module.display(global)
        );
    }
    Ok(())
}
