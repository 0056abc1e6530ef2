//! Numbers each run of a pass and stops after some number, as LLVM's `-opt-bisect-limit` does and
//! in its words.
//!
//! `opt`, a plugin and the linked passes all write the same lines, so `irpipe bisect` can treat
//! them alike.

use std::sync::atomic::{AtomicI64, Ordering};

use irpipe_ir::Function;
use irpipe_passes::{Observer, PassContext, Schedule, Step, Unit};

/// How each line starts.
pub(crate) const MARK: &str = "BISECT: ";

/// The pass and the unit in a line like `BISECT: running pass (12) gvn on main`.
#[cfg(feature = "cli")]
pub(crate) fn pass_and_unit(line: &str) -> Option<(&str, &str)> {
    let (_, title) = line.split_once(MARK)?.1.split_once(") ")?;
    title.split_once(" on ")
}

pub(crate) struct PassLimit {
    /// A negative one lets all run.
    limit: i64,
    count: AtomicI64,
}

impl PassLimit {
    pub(crate) fn new(limit: i64) -> Self {
        Self {
            limit,
            count: AtomicI64::new(0),
        }
    }
}

impl Observer for PassLimit {
    fn schedule(&self) -> Schedule {
        Schedule::Sequential
    }

    fn before(&self, step: &Step, unit: Unit, context: &mut PassContext) -> bool {
        if step.pass().is_read_only() {
            return true;
        }
        let number = self.count.fetch_add(1, Ordering::Relaxed) + 1;
        let runs = self.limit < 0 || number <= self.limit;
        let verb = if runs { "running" } else { "NOT running" };
        writeln!(
            context,
            "{MARK}{verb} pass ({number}) {}",
            title(step, unit)
        );
        runs
    }
}

/// A function's name without its `@`, safe to write to a terminal.
pub(crate) fn name_of(f: &Function) -> String {
    if f.name().is_empty() {
        f.display(f.as_global())[1..].to_owned()
    } else {
        f.name().to_string().replace(char::is_control, "\u{fffd}")
    }
}

pub(crate) fn title(step: &Step, unit: Unit) -> String {
    let unit = match unit {
        Unit::Function(f) => name_of(f),
        Unit::Loop(f, header) => format!("loop {} in function {}", f.display(header), name_of(f)),
        Unit::Component(functions) => format!(
            "({})",
            Vec::from_iter(functions.iter().map(|f| name_of(f))).join(", ")
        ),
        _ => "[module]".into(),
    };
    format!("{step} on {unit}")
}
