//! The flags that show, time and skip passes.

use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use clap::{Args, ValueEnum, ValueHint};
use irpipe_ir::{Function, Global, Map, Module, Result, Set};
use irpipe_passes::{Level, Observer, PassContext, Pipeline, Registry, Schedule, Step, Unit};

use super::{UsageError, output};
use crate::diff::{Line, Listing, Numbered, rows};

#[derive(Debug, Default, PartialEq, Args)]
#[command(next_help_heading = "Looking at a pipeline")]
pub(super) struct Watch {
    /// Print the IR before these passes
    #[arg(long, value_name = "PASS,...", value_delimiter = ',')]
    print_before: Vec<String>,

    /// Print the IR after these passes
    #[arg(long, value_name = "PASS,...", value_delimiter = ',')]
    print_after: Vec<String>,

    /// Print the IR before every pass
    #[arg(long)]
    print_before_all: bool,

    /// Print the IR after every pass
    #[arg(long)]
    print_after_all: bool,

    /// Print the IR after each pass that changed it
    #[arg(long, value_name = "HOW", num_args = 0..=1, require_equals = true, default_missing_value = "all")]
    print_changed: Option<Changes>,

    /// Print only these functions
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    filter_print_funcs: Vec<String>,

    /// Print the whole module, also for a function pass
    #[arg(long)]
    print_module_scope: bool,

    /// Write what -print-before and -print-after show to files in this folder
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    ir_dump_directory: Option<PathBuf>,

    /// Print the time that each pass took
    #[arg(long)]
    time_passes: bool,

    /// Name each pass and function as it runs
    #[arg(long)]
    debug_pass_manager: bool,

    /// Run only the first N transforms, counting each function by itself; -1 only numbers them
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = clap::value_parser!(i64).range(-1..))]
    opt_bisect_limit: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Changes {
    /// The input, then the new IR or a line that says there is none
    All,
    /// Only the new IR
    Quiet,
    /// As `all`, with the changes marked
    Diff,
    /// As `quiet`, with the changes marked
    DiffQuiet,
}

/// An observer that only asks for an order.
pub(super) struct Order(pub(super) Schedule);

impl Observer for Order {
    fn schedule(&self) -> Schedule {
        self.0
    }
}

pub(super) struct Watcher<'a> {
    flags: &'a Watch,
    pipeline: &'a Pipeline,
    transforms: AtomicI64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// For each function that a pass is running on, or the module: since when, and the text if that is needed.
    running: Map<Option<Global>, (Instant, String)>,
    times: Map<String, Duration>,
    error: Option<UsageError>,
}

/// Whether `-print-after=name` means this step. `opt<gvn>` also answers to `gvn`.
fn is_named(step: &Step, name: &str) -> bool {
    let inner = step
        .argument()
        .filter(|_| step.pass().name() == "opt")
        .and_then(|pass| pass.split('<').next());
    step.pass().name() == name || step.to_string() == name || inner == Some(name)
}

impl Watch {
    /// There is none without a flag, so that a plain run has no hooks to call.
    pub(super) fn watcher<'a>(
        &'a self,
        pipeline: &'a Pipeline,
        registry: &Registry,
    ) -> Result<Option<Watcher<'a>>, UsageError> {
        for name in self.print_before.iter().chain(&self.print_after) {
            if !registry.contains(name) && !pipeline.steps().iter().any(|step| is_named(step, name))
            {
                let error =
                    UsageError::new(format!("there is no pass `{name}` to print the IR round"));
                let help = Pipeline::parse(name, registry)
                    .err()
                    .and_then(|error| error.help().map(str::to_owned));
                return Err(help.into_iter().fold(error, UsageError::with_help));
            }
        }
        if let Some(folder) = &self.ir_dump_directory {
            std::fs::create_dir_all(folder)
                .map_err(|cause| UsageError::cannot("create", folder, cause))?;
        }
        let (transforms, state) = <_>::default();
        Ok((*self != Self::default()).then_some(Watcher {
            flags: self,
            pipeline,
            transforms,
            state,
        }))
    }

    /// Bisection counts as `opt` does, one function after another.
    pub(super) fn order(&self) -> Option<Order> {
        self.opt_bisect_limit.map(|_| Order(Schedule::Sequential))
    }

    fn shows(&self, f: &Function) -> bool {
        self.filter_print_funcs.is_empty()
            || self
                .filter_print_funcs
                .iter()
                .any(|name| *name == name_of(f))
    }

    /// There is nothing if the filter leaves nothing.
    fn text(&self, unit: Unit) -> Option<String> {
        match unit {
            Unit::Function(f) => self.shows(f).then(|| f.to_string()),
            Unit::Module(module) if self.filter_print_funcs.is_empty() => Some(module.to_string()),
            Unit::Module(module) => {
                let shown: Vec<String> = module
                    .functions()
                    .filter(|f| self.shows(f))
                    .map(|f| f.to_string())
                    .collect();
                (!shown.is_empty()).then(|| {
                    if self.print_module_scope {
                        module.to_string()
                    } else {
                        shown.join("\n")
                    }
                })
            }
            _ => None,
        }
    }

    /// What `-print-changed` shows before the first pass.
    pub(super) fn opening(&self, module: &Module) -> Option<String> {
        matches!(self.print_changed?, Changes::All | Changes::Diff)
            .then(|| format!("*** IR Dump At Start ***\n{module}"))
    }
}

fn name_of(f: &Function) -> String {
    if f.name().is_empty() {
        f.display(f.as_global())[1..].to_owned()
    } else {
        f.name().to_string().replace(char::is_control, "\u{fffd}")
    }
}

fn function_of<'a>(unit: Unit<'a>) -> Option<&'a Function<'a>> {
    if let Unit::Function(f) = unit {
        Some(f)
    } else {
        None
    }
}

fn title(step: &Step, unit: Unit) -> String {
    format!(
        "{step} on {}",
        function_of(unit).map_or("[module]".into(), name_of)
    )
}

/// Whether the hooks for `unit` are those of the step's own level. Under [`Schedule::PassByPass`] it has both.
fn is_own_unit(step: &Step, unit: Unit) -> bool {
    function_of(unit).is_some() == (step.is_linked() && step.pass().level() != Level::Module)
}

fn marked(before: &[Line], after: &[Line]) -> Option<String> {
    let rows = rows(before, after);
    let line = |(sign, text): &(char, String)| format!("{sign}{text}\n");
    rows.iter()
        .any(|(sign, _)| *sign != ' ')
        .then(|| rows.iter().map(line).collect())
}

fn diff(unit: Unit, before: &str, after: &str) -> String {
    if function_of(unit).is_some() {
        return marked(
            &Numbered::default().lines(before),
            &Numbered::default().lines(after),
        )
        .unwrap_or_default();
    }
    let before = Listing::new(before);
    let after = Listing::new(after);
    let names: Set<&str> = before
        .globals
        .keys()
        .chain(after.globals.keys())
        .copied()
        .collect();
    names
        .into_iter()
        .filter_map(|name| marked(&before.lines(name), &after.lines(name)))
        .collect()
}

impl Watcher<'_> {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn prints(&self, step: &Step, unit: Unit) -> bool {
        if self.flags.print_module_scope {
            function_of(unit).is_none()
        } else {
            is_own_unit(step, unit)
        }
    }

    fn dump(
        &self,
        when: &str,
        is_wanted: (bool, &[String]),
        step: &Step,
        unit: Unit,
        context: &mut PassContext,
    ) {
        if !is_wanted.0 && !is_wanted.1.iter().any(|name| is_named(step, name)) {
            return;
        }
        let Some(text) = self.flags.text(unit) else {
            return;
        };
        let text = format!("; *** IR Dump {when} {} ***\n{text}", title(step, unit));
        let Some(folder) = &self.flags.ir_dump_directory else {
            return write!(context, "{text}");
        };
        let position = step.position();
        let width = step.pipeline_length().to_string().len();
        let pass = output::file_name(step.pass().name().as_bytes());
        let when = when.to_lowercase();
        let unit = function_of(unit).map_or("module".into(), |f| {
            format!("function-{}", output::file_name_of(f))
        });
        let path = folder.join(format!("{position:0width$}-{pass}-{unit}-{when}.ll"));
        if let Err(error) = output::write(&path, |file| file.write_all(text.as_bytes())) {
            self.state().error.get_or_insert(error);
        }
    }

    /// Ends the run with the table of `-time-passes`, or with the first dump that could not be written.
    pub(super) fn finish(&self) -> Result<(), UsageError> {
        let State {
            mut times, error, ..
        } = std::mem::take(&mut *self.state());
        if self.flags.time_passes {
            times.sort_by_key(|_, time| std::cmp::Reverse(*time));
            let total = times.values().sum::<Duration>();
            let row = |(name, time): (&str, Duration)| {
                let share = 100.0 * time.as_secs_f64() / total.as_secs_f64().max(f64::MIN_POSITIVE);
                format!("  {:7.4} ({share:5.1}%)  {name}\n", time.as_secs_f64())
            };
            let rows = times
                .iter()
                .map(|(name, &time)| (name.as_str(), time))
                .chain([("Total", total)])
                .map(row);
            output::tell(&format!(
                "{}  Total Execution Time: {:.4} seconds, over all threads and with verification\n\n   \
                 ---Wall Time---  --- Name ---\n{}\n",
                output::banner("Pass execution timing report"),
                total.as_secs_f64(),
                rows.collect::<String>(),
            ));
        }
        error.map_or(Ok(()), Err)
    }
}

impl Observer for Watcher<'_> {
    /// Only so is the module whole between passes, are other programs' passes seen one by one, and is the set of files
    /// the same when a pass fails.
    fn schedule(&self) -> Schedule {
        let is_whole = self.flags.print_module_scope || self.flags.ir_dump_directory.is_some();
        if is_whole || !self.pipeline.steps().iter().all(Step::is_linked) {
            Schedule::PassByPass
        } else {
            Schedule::Fused
        }
    }

    fn before(&self, step: &Step, unit: Unit, context: &mut PassContext) -> bool {
        let flags = self.flags;
        if let Some(limit) = flags
            .opt_bisect_limit
            .filter(|_| is_own_unit(step, unit) && !step.pass().is_read_only())
        {
            let number = self.transforms.fetch_add(1, Ordering::Relaxed) + 1;
            let runs = limit < 0 || number <= limit;
            writeln!(
                context,
                "BISECT: {}running pass ({number}) {}",
                if runs { "" } else { "NOT " },
                title(step, unit)
            );
            if !runs {
                return false;
            }
        }
        if flags.debug_pass_manager && is_own_unit(step, unit) {
            let size = function_of(unit).map(|f| match f.instructions().count() {
                1 => " (1 instruction)".into(),
                count => format!(" ({count} instructions)"),
            });
            writeln!(
                context,
                "Running pass: {}{}",
                title(step, unit),
                size.unwrap_or_default()
            );
        }
        let mut text = None;
        if self.prints(step, unit) {
            self.dump(
                "Before",
                (flags.print_before_all, &flags.print_before),
                step,
                unit,
                context,
            );
            text = flags.print_changed.and_then(|_| flags.text(unit));
        }
        let key = function_of(unit).map(Function::as_global);
        self.state()
            .running
            .insert(key, (Instant::now(), text.unwrap_or_default()));
        true
    }

    fn after(&self, step: &Step, unit: Unit, _: bool, context: &mut PassContext) -> Result<()> {
        let flags = self.flags;
        let now = Instant::now();
        let key = function_of(unit).map(Function::as_global);
        let Some((start, before)) = self.state().running.swap_remove(&key) else {
            return Ok(());
        };
        if flags.time_passes && is_own_unit(step, unit) {
            *self.state().times.entry(step.to_string()).or_default() += now - start;
        }
        if !self.prints(step, unit) {
            return Ok(());
        }
        self.dump(
            "After",
            (flags.print_after_all, &flags.print_after),
            step,
            unit,
            context,
        );
        if let Some(changes) = flags.print_changed {
            let (remark, text) = match flags.text(unit) {
                None => (" filtered out", String::new()),
                Some(after) if after == before => (" omitted because no change", String::new()),
                Some(after) if matches!(changes, Changes::All | Changes::Quiet) => ("", after),
                Some(after) => ("", diff(unit, &before, &after)),
            };
            if remark.is_empty() || matches!(changes, Changes::All | Changes::Diff) {
                write!(
                    context,
                    "*** IR Dump After {}{remark} ***\n{text}",
                    title(step, unit)
                );
            }
        }
        Ok(())
    }
}
