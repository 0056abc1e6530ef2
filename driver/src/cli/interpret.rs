//! `irpipe run` and `irpipe compare`.

use std::num::NonZero;
use std::path::{Path, PathBuf};

use clap::builder::RangedI64ValueParser;
use clap::{Args, ValueHint};
use irpipe_interpret::{self as interpret, Comparison};
use irpipe_ir::{Code, Diagnostic, Function, Global, Linkage, Module, Severity};

use super::{PASS_AT_FAULT, SUCCESS, USER_AT_FAULT, UsageError, input, output};
use crate::render::{DiagnosticFormat, emit};

#[derive(Debug, Args)]
pub(super) struct RunCommand {
    /// The module; `-` is stdin
    #[arg(value_name = "FILE", default_value = "-", value_hint = ValueHint::FilePath)]
    file: PathBuf,

    /// For `main`, its command line; for another function, a number, `null` or a string for each parameter
    #[arg(value_name = "ARGUMENT", allow_negative_numbers = true)]
    arguments: Vec<String>,

    /// The function to call; its result is printed
    #[arg(long, value_name = "FUNCTION", default_value = "main")]
    entry: String,

    /// Stop after about this many instructions
    #[arg(long, value_name = "N", default_value_t = 100_000_000)]
    max_steps: u64,

    /// Stop once the program has written this much of its memory
    #[arg(long, value_name = "MIB", default_value_t = 256)]
    max_memory: u32,

    /// Go on past a read of memory that was never written, as if it held zeros
    #[arg(long)]
    zero_unwritten: bool,

    /// How messages are written to stderr
    #[arg(long, value_name = "FORMAT", value_enum, default_value_t)]
    pub(super) diagnostics_format: DiagnosticFormat,
}

#[derive(Debug, Args)]
pub(super) struct CompareCommand {
    /// The module that is taken to be right; or, by itself, one with functions `@src` and `@tgt`
    #[arg(value_name = "BEFORE", value_hint = ValueHint::FilePath)]
    before: PathBuf,

    /// The module that must behave as that one does
    #[arg(value_name = "AFTER", value_hint = ValueHint::FilePath)]
    after: Option<PathBuf>,

    /// Chooses the inputs
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,

    /// Multiplies the number of inputs that are tried
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, value_parser = factor)]
    budget: f64,

    /// Exit with 1 if a smaller share of the changed blocks ran
    #[arg(long, value_name = "PERCENT", default_value_t = 0, value_parser = percent())]
    min_coverage: u8,

    /// The number of threads [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZero<u8>>,

    /// How messages are written to stderr
    #[arg(long, value_name = "FORMAT", value_enum, default_value_t)]
    pub(super) diagnostics_format: DiagnosticFormat,
}

pub(super) fn factor(text: &str) -> Result<f64, &'static str> {
    let factor = text
        .parse()
        .ok()
        .filter(|factor: &f64| factor.is_finite() && *factor > 0.0);
    factor.ok_or("give a number above 0, such as 0.5 or 10")
}

pub(super) fn percent() -> RangedI64ValueParser<u8> {
    clap::value_parser!(u8).range(0..=100)
}

/// Refuses a comparison in which less ran than the user has asked for.
pub(super) fn require_coverage(
    comparison: &Comparison,
    least_percent: u8,
) -> Result<(), UsageError> {
    let percent = comparison.percent_run();
    if percent >= least_percent.into() {
        return Ok(());
    }
    let message = format!(
        "{percent}% of the changed blocks ran, and `-min-coverage` asks for {least_percent}%"
    );
    Err(UsageError::new(message).with_help("a larger `-budget` tries more inputs"))
}

/// Reads a valid module. Warnings are about LLVM's reading of it, and do not matter here.
pub(super) fn load(path: &Path) -> Result<Module, UsageError> {
    let module = input::parse(path, None)?.module;
    let mut errors = module.verify();
    errors.retain(Diagnostic::is_error);
    if errors.is_empty() {
        Ok(module)
    } else {
        Err(UsageError::invalid_input(&errors))
    }
}

impl RunCommand {
    /// Returns the program's own exit status.
    pub(super) fn run(&self) -> Result<u8, UsageError> {
        const MEBIBYTE: usize = 1 << 20;
        let module = load(&self.file)?;
        let finished = interpret::Run::new()
            .entry(self.entry.strip_prefix('@').unwrap_or(&self.entry))
            .arguments(&self.arguments)
            .max_steps(self.max_steps)
            .max_memory((self.max_memory as usize).saturating_mul(MEBIBYTE))
            .zero_unwritten(self.zero_unwritten)
            .run_with_input(
                &module,
                std::io::stdin(),
                std::io::stdout(),
                std::io::stderr(),
            )
            .map_err(|error| UsageError::invalid_input(&[error]))?;
        emit(finished.warnings(), self.diagnostics_format);
        if let Some(result) = finished.result() {
            output::print(format!("{result}\n"))?;
        }
        Ok(finished.status() as u8)
    }
}

impl CompareCommand {
    pub(super) fn run(&self) -> Result<u8, UsageError> {
        let format = self.diagnostics_format;
        if self.jobs.is_some() {
            super::start_threads(self.jobs)?;
        }
        let modules = match &self.after {
            // The faults of both files are shown at once.
            Some(after) => {
                [&self.before, after].map(|path| load(path).map_err(|error| error.emit(format)))
            }
            None => split_sources_from_targets(&load(&self.before)?)?.map(Ok),
        };
        let [Ok(before), Ok(after)] = modules else {
            return Ok(USER_AT_FAULT);
        };
        require_common_ground(&before, &after)?;

        let bar = super::testing_bar().with_message("functions");
        let advance = |_, total| {
            bar.set_length(total as u64);
            bar.inc(1);
        };
        let comparison = interpret::Compare::new()
            .seed(self.seed)
            .budget(self.budget)
            .progress(&advance)
            .run(&before, &after);
        bar.finish_and_clear();

        emit(comparison.differences(), format);
        emit(&comparison.warnings(), format);
        let summary = match count_unmatched(&before, &after) {
            0 => comparison.to_string(),
            count => format!("{comparison}; {count} not defined in the second module"),
        };
        emit(
            [&Diagnostic::new(Severity::Note, Code::Behavior, summary)],
            format,
        );
        if !comparison.differences().is_empty() {
            return Ok(PASS_AT_FAULT);
        }
        require_coverage(&comparison, self.min_coverage).map(|()| SUCCESS)
    }
}

/// How many functions of `before` have no body of the same name in `after`.
fn count_unmatched(before: &Module, after: &Module) -> usize {
    let namesake = |name| after.function(after.find_global(name)?);
    before
        .functions()
        .filter(|f| namesake(f.name().to_vec()).is_none())
        .count()
}

/// Refuses two modules that define nothing in common, unless all that they define is something that a pass may drop.
fn require_common_ground(before: &Module, after: &Module) -> Result<(), UsageError> {
    let definitions = |module: &Module| {
        Vec::from_iter(
            module
                .globals()
                .filter(|&global| !module.is_declaration(global)),
        )
    };
    let is_in_after = |&global: &Global| {
        let namesake = after.find_global(before.global(global).name());
        namesake.is_some_and(|namesake| !after.is_declaration(namesake))
    };
    let has_exports = |module: &Module| {
        let mut exports = definitions(module)
            .into_iter()
            .map(|global| module.global(global));
        exports.any(|info| info.linkage() == Linkage::External && !info.name().is_empty())
    };
    if definitions(before).iter().any(is_in_after) || !has_exports(before) && !has_exports(after) {
        return Ok(());
    }
    Err(UsageError::new(
        "nothing could be compared: the two modules define nothing under the same name",
    )
    .with_help("give two versions of one module, or one module with functions `@src` and `@tgt`"))
}

/// Two versions of a module: one with each function like `@src` or `@src_2`, and one with its `@tgt` or `@tgt_2` in its place.
fn split_sources_from_targets(module: &Module) -> Result<[Module; 2], UsageError> {
    let pair_of = |source: Function| {
        let suffix = source.name().strip_prefix(b"src")?;
        let target = module.function(module.find_global([b"tgt", suffix].concat())?)?;
        Some((source.as_global(), target.as_global()))
    };
    let pairs: Vec<_> = module.functions().filter_map(pair_of).collect();
    if pairs.is_empty() {
        return Err(UsageError::new(
            "one file was given, and it does not define both `@src` and `@tgt`",
        )
        .with_help("give the module from before a change, and then the one from after it"));
    }
    let mut before = module.clone();
    let mut after = module.clone();
    for (source, target) in pairs {
        before.remove_globals(&[target])?;
        after.remove_globals(&[source])?;
        let name = module.global(source).name();
        after.update_global(target, |info| _ = info.set_name(name))?;
    }
    Ok([before, after])
}
