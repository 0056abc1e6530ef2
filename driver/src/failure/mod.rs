//! Looks for the faults of passes, explains them, and makes them small and repeatable.

#[cfg(feature = "interpret")]
pub(crate) mod behavior;
#[cfg(feature = "cli")]
pub(crate) mod folder;
#[cfg(feature = "cli")]
pub(crate) mod invocation;
#[cfg(feature = "cli")]
pub(crate) mod narrow;
pub(crate) mod postmortem;
pub(crate) mod reduce;
#[cfg(any(feature = "cli", feature = "testing"))]
pub(crate) mod stress;
#[cfg(feature = "cli")]
pub(crate) mod supervise;
#[cfg(any(feature = "cli", feature = "testing"))]
pub(crate) mod transcript;
