//! The hook by which the manager learns whether a pass has kept the behaviour of a module.
//!
//! The interpreter is a crate of its own, so that a plugin need not compile it.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use irpipe_ir::{Diagnostic, Module};

/// Compares a module before and after a pass.
pub trait BehaviorCheck: fmt::Debug + Send + Sync {
    /// `progress` takes how many functions are done, and how many there are.
    fn compare(&self, change: &Change<'_>, progress: &(dyn Fn(usize, usize) + Sync)) -> Verdict;
}

/// What some passes have made of a module, and what is known of them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Change<'c> {
    /// The valid module that they were given.
    pub before: &'c Module,
    /// The valid module that they have left.
    pub after: &'c Module,
    /// Whether each of them sees one function at a time, and so knows nothing of its callers.
    pub is_within_functions: bool,
    /// The patterns that they declare as `ignore_calls`.
    pub ignored_calls: Vec<&'c str>,
    /// The patterns that they declare as `ignore_globals`.
    pub ignored_globals: Vec<&'c str>,
}

/// What one comparison found.
#[derive(Clone, Debug)]
pub struct Verdict {
    /// An error for each difference. The pass is blamed for these.
    pub differences: Vec<Diagnostic>,
    /// What the check wants to find in the report, such as how much it covered.
    pub details: Arc<dyn Any + Send + Sync>,
}
