//! What a running pass has besides the IR.

use std::fmt::{self, Write};
use std::sync::Arc;

use irpipe_ir::{Code, Diagnostic, Function, Inst, Severity, Site};

use crate::analysis::Cache;
use crate::registry::parameters::Kind;
use crate::{Analysis, Event, Options, Step};

/// A pass's analyses and parameters, and the place for its statistics, remarks and printed text.
///
/// `write!` and `writeln!` work on it. What passes say reaches the user in the order of the functions, on whichever
/// threads they ran. The [`Default`] one is for calling [utilities](crate::utilities) outside a pipeline.
#[derive(Default)]
pub struct PassContext {
    run: Option<Arc<(Vec<Step>, Options)>>,
    /// The index of the running step, and of the function that it runs on.
    pub(crate) place: (usize, usize),
    pub(crate) cache: Cache,
    pub(crate) events: Vec<((usize, usize), Event)>,
    /// By the index of the step.
    pub(crate) counts: Vec<(usize, &'static str, u64)>,
}

impl PassContext {
    pub(crate) fn new(run: &Arc<(Vec<Step>, Options)>) -> Self {
        Self {
            run: Some(run.clone()),
            ..Self::default()
        }
    }

    fn step(&self) -> Option<&Step> {
        self.run.as_ref().map(|run| &run.0[self.place.0])
    }

    /// An analysis of the function as it is now: the cached one, unless a change has made that stale.
    ///
    /// The result borrows nothing, and goes on describing the function as it was.
    pub fn analysis<A: Analysis>(&mut self, f: &Function) -> Arc<A> {
        self.cache.get(f).unwrap_or_else(|| {
            let result = Arc::new((A::DEFINITION.compute)(f, self));
            self.cache.put(f, result.clone());
            result
        })
    }

    /// Whether the pipeline gave the flag `key`.
    ///
    /// # Panics
    /// This and the next two panic if the pass is not registered with such a parameter.
    #[track_caller]
    pub fn flag(&self, key: &str) -> bool {
        self.parameter(key, Kind::Flag).is_some()
    }

    /// The value that the pipeline gave for `key=N`.
    #[track_caller]
    pub fn number(&self, key: &str) -> Option<i64> {
        self.parameter(key, Kind::Number)?.parse().ok()
    }

    /// The value that the pipeline gave for `key=TEXT`.
    #[track_caller]
    pub fn text(&self, key: &str) -> Option<&str> {
        self.parameter(key, Kind::Text)
    }

    #[track_caller]
    fn parameter(&self, key: &str, kind: Kind) -> Option<&str> {
        self.step()?.parameters.get(key, kind)
    }

    /// Whether the IR was verified after the last change before this pass.
    pub fn is_verified(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.1.verifies)
    }

    /// Adds to one of the pass's statistics, which `-stats` prints. `what` follows the number: "calls counted".
    pub fn count(&mut self, what: &'static str, amount: usize) {
        let step = self.place.0;
        match self
            .counts
            .iter_mut()
            .find(|count| (count.0, count.1) == (step, what))
        {
            Some(count) => count.2 += amount as u64,
            None => self.counts.push((step, what, amount as u64)),
        }
    }

    /// Says what the pass did or did not do at an instruction. `message` is formatted only if `-pass-remarks` asks.
    pub fn remark(&mut self, f: &Function, inst: Inst, message: impl fmt::Display) {
        let is_wanted = |name: &&str| {
            self.run
                .iter()
                .flat_map(|run| &run.1.remarks)
                .any(|wanted| wanted == name)
        };
        if let Some(name) = self.step().map(|step| step.pass().name()).filter(is_wanted) {
            let remark =
                Diagnostic::new(Severity::Note, Code::Remark, format!("`{name}`: {message}"));
            self.warn(f, remark.label(Site::Inst(inst), ""));
        }
    }

    /// Shows the user a diagnostic about `f`, as that is now. The pass goes on; to stop it, return an error.
    pub fn warn(&mut self, f: &Function, diagnostic: Diagnostic) {
        self.emit(f.locate(diagnostic));
    }

    /// As [`warn`](Self::warn), for a diagnostic that is located already, or points at nothing.
    pub fn emit(&mut self, diagnostic: Diagnostic) {
        self.events
            .push((self.place, Event::Diagnostic(diagnostic)));
    }

    /// Prints text for the user, on stderr. This is what `write!` calls.
    pub fn write_fmt(&mut self, arguments: fmt::Arguments) {
        match self.events.last_mut() {
            Some((place, Event::Text(text))) if *place == self.place => {
                _ = text.write_fmt(arguments)
            }
            _ => self
                .events
                .push((self.place, Event::Text(arguments.to_string()))),
        }
    }
}
