//! What runs outside this program: loaded plugins, LLVM's `opt`, `exec<...>` and the code
//! generator.

#[cfg(feature = "backend")]
pub(crate) mod backend;
#[cfg(feature = "cli")]
pub(crate) mod blame;
#[cfg(feature = "cli")]
pub(crate) mod dot;
pub(crate) mod limit;
#[cfg(feature = "cli")]
pub(crate) mod opt;
#[cfg(feature = "cli")]
pub(crate) mod optnone;
pub(crate) mod plugin;
#[cfg(feature = "cli")]
pub(crate) mod programs;
#[cfg(feature = "cli")]
pub(crate) mod solver;

use irpipe_passes::Step;

/// The pass that hands its argument to LLVM's `opt`.
const OPT: &str = "opt";

/// Whether a step is `opt<...>`.
pub(crate) fn is_opt(step: &Step) -> bool {
    step.pass().name() == OPT
}
