//! Hooks round each pass, for tools that show, time, skip or check passes.

use irpipe_ir::{Block, Function, Module, Result};

use crate::{PassContext, Step};

/// What a pass runs on.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Unit<'a> {
    /// All of the module.
    Module(&'a Module),
    /// One function. The bodies of the others are out of sight.
    Function(&'a Function<'a>),
    /// The loop with this header. The function is verified only after its last loop.
    Loop(&'a Function<'a>, Block),
    /// The functions of one component of the call graph.
    Component(&'a [&'a Function<'a>]),
}

/// How function passes are ordered, from the fastest to the most orderly. The resulting IR is the
/// same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Schedule {
    /// Passes in a row run back to back on each function, and functions in parallel. So do a
    /// plugin's.
    #[default]
    Fused,
    /// As `Fused`, but on one function after another, which is `opt`'s order.
    Sequential,
    /// Each pass finishes all functions before the next begins, and the hooks also get the whole
    /// module round each. Passes that [take turns](Step::takes_turns_with) still do, and count as
    /// one here.
    PassByPass,
}

/// Is told of each pass. What a hook writes to its context reaches the report in the same order at
/// any thread count.
///
/// Passes that are not linked in are seen only as the module before and after. To see each by
/// itself, ask for [`Schedule::PassByPass`].
///
/// ```
/// use irpipe::{Module, Observer, Options, PassContext, Pipeline, Result, Step, Unit};
///
/// struct Changes;
///
/// impl Observer for Changes {
///     fn after(&self, step: &Step, unit: Unit, changed: bool, context: &mut PassContext) -> Result<()> {
///         if let (Unit::Function(f), true) = (unit, changed) {
///             writeln!(context, "{step} changed {}", f.name());
///         }
///         Ok(())
///     }
/// }
///
/// let mut module: Module = "define void @f() {\n  %unused = add i8 1, 1\n  ret void\n}".parse()?;
/// let report = "mem2reg,dce".parse::<Pipeline>()?.run_with(&mut module, &Options::default(), &[&Changes]);
/// assert_eq!(report.to_string(), "dce changed f\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[allow(unused_variables, reason = "the names document the hooks")]
pub trait Observer: Sync {
    /// The order that it needs. Of those that observers ask for, the last in [`Schedule`] is used;
    /// functions are still taken one after another if any asks for that.
    fn schedule(&self) -> Schedule {
        Schedule::Fused
    }

    /// Is called before a pass, and returns whether to run it.
    fn before(&self, step: &Step, unit: Unit, context: &mut PassContext) -> bool {
        true
    }

    /// Is told, from any thread, how many of the functions that a pass changed have had their
    /// behaviour tested.
    fn tested(&self, step: &Step, done: usize, total: usize) {}

    /// Is called after a pass that succeeded and whose output verified. An error is reported as
    /// that pass's fault.
    fn after(
        &self,
        step: &Step,
        unit: Unit,
        changed: bool,
        context: &mut PassContext,
    ) -> Result<()> {
        Ok(())
    }
}
