//! How a pipeline is run, and what counts as a pass's fault.

use std::sync::Arc;

use irpipe_ir::{Code, Diagnostic, Global, GlobalKind, Module, Set, Site};
use serde::{Deserialize, Serialize};

use crate::BehaviorCheck;

/// How a pipeline is run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Options {
    pub(crate) verifies: bool,
    pub(crate) ignores_optnone: bool,
    pub(crate) remarks: Vec<String>,
    /// The host of a plugin does this itself.
    #[serde(skip)]
    pub(crate) behavior: Option<Arc<dyn BehaviorCheck>>,
    bisect_limit: Option<i64>,
    #[serde(skip)]
    pub(crate) trusts_input: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            verifies: true,
            ignores_optnone: false,
            remarks: Vec::new(),
            behavior: None,
            bisect_limit: None,
            trusts_input: false,
        }
    }
}

impl Options {
    /// Whether to verify the input, and after each pass. The default is to.
    #[must_use]
    pub fn verify(self, verifies: bool) -> Self {
        Self { verifies, ..self }
    }

    /// Whether to transform `optnone` functions too. The default is not to.
    #[must_use]
    pub fn ignore_optnone(self, ignores_optnone: bool) -> Self {
        Self {
            ignores_optnone,
            ..self
        }
    }

    /// What compares the module before and after each pass, such as `irpipe::CheckBehavior`. The
    /// pass is blamed for a difference. The default is nothing. It turns verification on.
    #[must_use]
    pub fn check_behavior(self, behavior: Option<Arc<dyn BehaviorCheck>>) -> Self {
        Self { behavior, ..self }
    }

    /// What an [`External`](crate::External) pass that made `after` of `before` is to blame for,
    /// under these options.
    #[doc(hidden)]
    pub fn faults_of_change(&self, before: &Module, after: &Module) -> Vec<Diagnostic> {
        if !self.verifies {
            return Vec::new();
        }
        let mut faults = after.verify();
        if !faults.is_empty() && !before.verify().is_empty() {
            faults.retain(Diagnostic::is_error);
        }
        let signature = |module: &Module, global| {
            let info = module.global(global);
            (info.kind() == GlobalKind::Function).then(|| module.display_type(info.value_type()))
        };
        let is_retyped = |global| {
            let old = before
                .find_global(after.global(global).name())
                .and_then(|old| signature(before, old));
            old.is_some() && old != signature(after, global)
        };
        if faults.is_empty() {
            stale_calls(after, is_retyped)
        } else {
            faults
        }
    }

    /// Whether each pass is verified, which an `opt` is then asked to do too.
    #[doc(hidden)]
    pub fn verifies(&self) -> bool {
        self.verifies
    }

    /// Asks `opt` and plugins to number their passes and stop after this many, for `irpipe bisect`.
    #[doc(hidden)]
    #[must_use]
    pub fn bisect_limit(self, bisect_limit: Option<i64>) -> Self {
        Self {
            bisect_limit,
            ..self
        }
    }

    #[doc(hidden)]
    pub fn wanted_bisect_limit(&self) -> Option<i64> {
        self.bisect_limit
    }

    /// Takes the input to be valid, and verifies only after passes. The host of a plugin has
    /// verified what it sends.
    #[doc(hidden)]
    #[must_use]
    pub fn trust_input(self, trusts_input: bool) -> Self {
        Self {
            trusts_input,
            ..self
        }
    }

    pub(crate) fn verifies_input(&self) -> bool {
        self.verifies && !self.trusts_input
    }

    /// Asks for the remarks of the pass with this name.
    #[must_use]
    pub fn remarks_of(mut self, pass: &str) -> Self {
        self.remarks.push(pass.to_owned());
        self
    }
}

/// The calls that a pass left behind when it changed the type of their callee. LLVM accepts them,
/// and miscompiles them.
pub(crate) fn stale_calls(module: &Module, is_retyped: impl Fn(Global) -> bool) -> Vec<Diagnostic> {
    let retyped: Set<Global> = module
        .globals()
        .filter(|&global| is_retyped(global))
        .collect();
    if retyped.is_empty() {
        return Vec::new();
    }
    let is_stale = |lint: &Diagnostic| {
        let is_callee =
            |site: &Site| matches!(site, Site::Global(callee) if retyped.contains(callee));
        lint.code() == Code::CallMismatch
            && lint.labels().iter().any(|label| is_callee(label.site()))
    };
    module.lint().into_iter().filter(is_stale).collect()
}
