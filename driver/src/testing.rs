//! Snapshot tests of passes, with verification on, and a [`stress`] test.
//!
//! [`snapshot!`] runs a pipeline on a piece of IR and hands the result to
//! [`insta`](https://docs.rs/insta), which keeps it in a `snapshots` folder beside the test. Review
//! a new or changed one with `cargo insta review`. The functions here give the same texts for other
//! assertions.
//!
//! ```
//! let ir = "
//!     define i32 @f(i32 %x) {
//!       %unused = add i32 %x, 1
//!       ret i32 %x
//!     }";
//! irpipe::testing::snapshot!(diff, "dce", ir, @r"
//!  define i32 @f(i32 %x) {
//! -  %unused = add i32 %x, 1
//!    ret i32 %x
//!  }
//! ");
//! ```

use std::time::Duration;

use irpipe_ir::{Module, Source};
use irpipe_passes::{Failure, Options, Pipeline, Report};

use crate::failure::behavior::CheckBehavior;
use crate::failure::stress::{BEHAVIOR_BUDGET, Stress, Tally};
use crate::failure::transcript::{Piece, transcript};
use crate::render::diff::{Pairing, align};
use crate::{DiagnosticFormat, Postmortem};

#[doc(hidden)]
pub use insta;

/// Snapshots what a pipeline does to a piece of IR: `snapshot!(KIND, pipeline, ir)`.
///
/// `KIND` is [`output`], [`diff`], [`proved`], [`diagnostics`] or [`behavior`]. A last argument
/// `@"..."` keeps the snapshot inline.
#[doc(inline)]
pub use crate::__snapshot as snapshot;

#[doc(hidden)]
#[macro_export]
macro_rules! __snapshot {
    ($kind:ident, $pipeline:expr, $ir:expr, @$inline:literal $(,)?) => {
        $crate::testing::insta::assert_snapshot!($crate::testing::$kind($pipeline, $ir), @$inline)
    };
    ($kind:ident, $pipeline:expr, $ir:expr $(,)?) => {{
        let pipeline: &str = $pipeline;
        $crate::testing::insta::assert_snapshot!(
            $crate::testing::insta::internals::AutoName,
            $crate::testing::$kind(pipeline, $ir),
            &::std::format!("{} of {pipeline}", ::core::stringify!($kind))
        )
    }};
}

const INPUT_NAME: &str = "input.ll";

/// The module after the pipeline.
///
/// # Panics
/// With the report, if the pipeline or the IR is invalid or a pass fails.
#[track_caller]
pub fn output(pipeline: &str, ir: &str) -> String {
    let run = TestRun::new(pipeline, ir, Options::default());
    assert!(run.report.failure().is_none(), "\n{}", run.render());
    run.module.to_string()
}

/// The module, with `-` before each line that the pipeline removed and `+` before each that it
/// added.
///
/// # Panics
/// As [`output`].
#[track_caller]
pub fn diff(pipeline: &str, ir: &str) -> String {
    let before = TestRun::new("", ir, Options::default()).module.to_string();
    let after = output(pipeline, ir);
    let before: Vec<_> = before.trim_start().lines().collect();
    let after: Vec<_> = after.trim_start().lines().collect();
    let mut text = String::new();
    for pairing in align(before.iter(), after.iter()) {
        let row = match pairing {
            Pairing::Kept { new, .. } => format!(" {}", after[new]),
            Pairing::Added(new) => format!("+{}", after[new]),
            Pairing::Removed(old) => format!("-{}", before[old]),
        };
        text += row.trim_end();
        text.push('\n');
    }
    text
}

/// As [`diff`], once each change has been proved right. A snapshot of a peephole is then its proof
/// too.
///
/// ```
/// let ir = "define i8 @f(i8 %x) {\n  %y = xor i8 %x, %x\n  ret i8 %y\n}";
/// assert!(irpipe::testing::proved("instsimplify", ir).contains("+  ret i8 0"));
/// ```
///
/// # Panics
/// As [`output`]; or if the pipeline changes behaviour, or anything that cannot be proved.
#[track_caller]
pub fn proved(pipeline: &str, ir: &str) -> String {
    let mut check = CheckBehavior::default();
    check.insists_on_proof = true;
    let run = TestRun::new(pipeline, ir, checking(check));
    assert!(run.report.failure().is_none(), "\n{}", run.render());
    let comparison = CheckBehavior::summary(&run.report).unwrap_or_default();
    if let Some(lack) = CheckBehavior::lack_of_proof(&comparison) {
        panic!("{lack}\n{}", run.render());
    }
    diff(pipeline, ir)
}

/// What `irpipe` would print to stderr: printed text, warnings, and any fault of the input or of a
/// pass.
///
/// # Panics
/// If the pipeline is invalid.
#[track_caller]
pub fn diagnostics(pipeline: &str, ir: &str) -> String {
    TestRun::new(pipeline, ir, Options::default()).render()
}

fn checking(check: CheckBehavior) -> Options {
    Options::default().check_behavior(check.into())
}

/// As [`diagnostics`], with `-check-behavior`: the summary of what was tested, after any
/// difference.
///
/// # Panics
/// If the pipeline is invalid.
#[track_caller]
pub fn behavior(pipeline: &str, ir: &str) -> String {
    TestRun::new(pipeline, ir, checking(CheckBehavior::default())).render()
}

/// The failure of a pass as data, with behaviour checked; none if no pass is at fault.
///
/// # Panics
/// If the pipeline or the IR is invalid.
#[track_caller]
pub fn postmortem(pipeline: &str, ir: &str) -> Option<Postmortem> {
    let run = TestRun::new(pipeline, ir, checking(CheckBehavior::default()));
    assert!(
        run.report.failure().is_none() || run.postmortem.is_some(),
        "\n{}",
        run.render()
    );
    run.postmortem
}

/// Runs a pipeline on `count` small modules, with verification and the check of behaviour, as
/// `irpipe stress` does. If there are `examples`, half of the modules are variations of those.
/// Returns how many the pipeline changed.
///
/// ```
/// let example = "define i8 @f(i8 %x) {\n  %unused = add i8 %x, 1\n  ret i8 %x\n}";
/// assert!(irpipe::testing::stress("dce", 20, &[example]) > 0);
/// ```
///
/// # Panics
/// With the report and a reduced module, if a pass fails; or if the pipeline or an example is
/// invalid.
#[track_caller]
pub fn stress(pipeline: &str, count: u64, examples: &[&str]) -> u64 {
    const REDUCTION_BUDGET: Duration = Duration::from_secs(5);
    let mut modules = Vec::new();
    for example in examples {
        let run = TestRun::new("", example, Options::default());
        assert!(run.report.failure().is_none(), "\n{}", run.render());
        modules.push(run.module);
    }
    let stress = Stress {
        pipeline: &parse_pipeline(pipeline),
        options: &checking(CheckBehavior::default().budget(BEHAVIOR_BUDGET)),
        examples: &modules,
        release: Module::new().release(),
    };
    let mut tally = Tally::default();
    let Some(case) = stress.run(0..count, &mut tally, drop) else {
        return tally.changed;
    };
    let report = match Postmortem::new(case.input, stress.pipeline, stress.options, &case.failure) {
        Some(postmortem) => {
            let reduced = postmortem.reduce(REDUCTION_BUDGET);
            format!(
                "{}\nreduced to:\n{reduced}",
                postmortem.render(DiagnosticFormat::Text)
            )
        }
        None => crate::render(case.failure.diagnostics(), DiagnosticFormat::Text),
    };
    panic!(
        "the passes fail on the module with seed {}:\n{report}",
        case.seed
    )
}

#[track_caller]
fn parse_pipeline(text: &str) -> Pipeline {
    match text.parse() {
        Ok(pipeline) => pipeline,
        Err(error) => panic!(
            "{error}\n  = help: {}\n  = note: a test sees the passes of a crate only if it names that crate: `use my_passes as _;`",
            error.help().unwrap_or("mend the pipeline")
        ),
    }
}

/// A pipeline that has run on a piece of IR.
struct TestRun {
    module: Module,
    report: Report,
    postmortem: Option<Postmortem>,
}

impl TestRun {
    #[track_caller]
    fn new(pipeline: &str, ir: &str, options: Options) -> Self {
        let pipeline = parse_pipeline(pipeline);
        match Module::parse(Source::new(INPUT_NAME, ir), None) {
            Ok((input, _)) => {
                let mut module = input.clone();
                let report = pipeline.run_with(&mut module, &options, &[]);
                let postmortem = report
                    .failure()
                    .and_then(|failure| Postmortem::new(input, &pipeline, &options, failure));
                Self {
                    module,
                    report,
                    postmortem,
                }
            }
            Err(errors) => {
                let mut report = Report::default();
                report.fail(Failure::new(None, errors));
                Self {
                    module: Module::new(),
                    report,
                    postmortem: None,
                }
            }
        }
    }

    fn render(&self) -> String {
        let text = |piece| match piece {
            Piece::Text(text) => text.to_owned(),
            Piece::Message(message) => message.render(DiagnosticFormat::Text),
        };
        transcript(&self.report, INPUT_NAME, self.postmortem.as_ref())
            .into_iter()
            .map(text)
            .collect()
    }
}
