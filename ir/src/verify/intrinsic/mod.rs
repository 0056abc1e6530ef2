//! Calls of the target-independent intrinsics.

mod context;
pub(super) mod signature;
mod values;

use super::calls::Call;
use super::fail;
use crate::diagnostic::Result;
use crate::{Function, Global, Intrinsic, Value};

/// What a call lacks, in words that go on from "it needs".
type Broken = Result<(), &'static str>;

fn unless(holds: bool, needed: &'static str) -> Broken {
    if holds { Ok(()) } else { Err(needed) }
}

/// Whether a value is the result of the intrinsic with this name.
pub(super) fn is_call_of(f: &Function<'_>, value: Value, name: &str) -> bool {
    let callee = value.as_inst().and_then(|inst| f.called_global(inst));
    callee
        .and_then(|callee| Intrinsic::find(f.global(callee).name()))
        .is_some_and(|known| known.name() == name)
}

/// The call has one of the intrinsic's signatures, and literals where it must.
pub(super) fn check(call: &Call<'_>, intrinsic: Intrinsic, global: Global) -> Result<()> {
    let name = intrinsic.name();
    if let Err(needed) = context::check(call, name).and_then(|()| values::check(call, name)) {
        fail!(
            IntrinsicCall,
            "this call of {global} is invalid",
            "it needs {needed}",
            global = call.module.display(global)
        );
    }
    Ok(())
}
