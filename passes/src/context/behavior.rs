//! The hook by which the manager learns whether a pass has kept the behaviour of a module.
//!
//! The interpreter is a crate of its own, so that a plugin need not compile it.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use irpipe_ir::{Diagnostic, Module};

/// Compares a module before and after a pass.
pub trait BehaviorCheck: fmt::Debug + Send + Sync {
    /// Both modules are valid. `progress` takes how many functions are done, and how many there are.
    fn compare(
        &self,
        before: &Module,
        after: &Module,
        progress: &(dyn Fn(usize, usize) + Sync),
    ) -> Verdict;
}

/// What one comparison found.
#[derive(Clone, Debug)]
pub struct Verdict {
    /// An error for each difference. The pass is blamed for these.
    pub differences: Vec<Diagnostic>,
    /// What the check wants to find in the report, such as how much it covered.
    pub details: Arc<dyn Any + Send + Sync>,
}
