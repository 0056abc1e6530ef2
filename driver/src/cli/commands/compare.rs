//! `irpipe compare`: tests whether two modules behave alike.

use std::num::NonZero;
use std::path::PathBuf;

use clap::{Args, ValueHint};
use irpipe_interpret::Compare;
use irpipe_ir::{Code, Diagnostic, Function, Global, Linkage, Module, Severity};

use crate::cli::behavior::{BehaviorArguments, Demands};
use crate::os::{PASS_AT_FAULT, SUCCESS, USER_AT_FAULT, UsageError, input};
use crate::render::{DiagnosticFormat, emit};

#[derive(Debug, Args)]
pub(super) struct CompareCommand {
    /// The module that is taken to be right; or, by itself, one with functions `@src` and `@tgt`
    #[arg(value_name = "BEFORE", value_hint = ValueHint::FilePath)]
    before: PathBuf,

    /// The module that must behave as that one does
    #[arg(value_name = "AFTER", value_hint = ValueHint::FilePath)]
    after: Option<PathBuf>,

    #[command(flatten)]
    behavior: BehaviorArguments,

    #[command(flatten)]
    demands: Demands,

    /// The number of threads [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZero<u8>>,

    /// How messages are written to stderr
    #[arg(long, value_name = "FORMAT", value_enum, default_value_t)]
    pub(super) diagnostics_format: DiagnosticFormat,
}

impl CompareCommand {
    pub(super) fn run(&self) -> Result<u8, UsageError> {
        let format = self.diagnostics_format;
        if self.jobs.is_some() {
            crate::os::input::start_threads(self.jobs)?;
        }
        let check = self.demands.apply(self.behavior.check()?);
        let modules = match &self.after {
            // The faults of both files are shown at once.
            Some(after) => [&self.before, after]
                .map(|path| input::parse_valid(path).map_err(|error| error.emit(format))),
            None => split_sources_from_targets(&input::parse_valid(&self.before)?)?.map(Ok),
        };
        let [Ok(before), Ok(after)] = modules else {
            return Ok(USER_AT_FAULT);
        };
        require_common_ground(&before, &after)?;

        let bar = crate::cli::progress::testing_bar().with_message("functions");
        let advance = |_, total| {
            bar.set_length(total as u64);
            bar.inc(1);
        };
        let comparison = check.run(Compare::new().progress(&advance), &before, &after);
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
        self.demands.judge(&comparison).map(|()| SUCCESS)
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

/// Refuses two modules that define nothing in common, unless all that they define is something that
/// a pass may drop.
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

/// Two versions of a module: one with each function like `@src` or `@src_2`, and one with its
/// `@tgt` or `@tgt_2` in its place.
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
