//! Snapshot tests of passes, with verification on.
//!
//! [`snapshot!`] runs a pipeline on a piece of IR and hands the result to [`insta`](https://docs.rs/insta), which keeps
//! it in a `snapshots` folder beside the test. Review a new or changed one with `cargo insta review`. The functions
//! here give the same texts for other assertions.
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

use irpipe_ir::{Module, Source};
use irpipe_passes::{Failure, Pipeline, Report};
use similar::TextDiff;

use crate::DiagnosticFormat;
use crate::transcript::{Entry, transcript};

#[doc(hidden)]
pub use insta;

/// Snapshots what a pipeline does to a piece of IR: `snapshot!(KIND, pipeline, ir)`.
///
/// `KIND` is [`output`], [`diff`] or [`diagnostics`]. A last argument `@"..."` keeps the snapshot inline.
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
    let (module, report) = run(pipeline, ir);
    assert!(report.failure().is_none(), "\n{}", render(&report));
    module.to_string()
}

/// The module, with `-` before each line that the pipeline removed and `+` before each that it added.
///
/// # Panics
/// As [`output`].
#[track_caller]
pub fn diff(pipeline: &str, ir: &str) -> String {
    let (after, before) = (output(pipeline, ir), run("", ir).0.to_string());
    let lines = TextDiff::from_lines(before.trim_start(), after.trim_start());
    lines
        .iter_all_changes()
        .map(|change| format!("{}{}", change.tag(), change.value()).trim_end().to_owned() + "\n")
        .collect()
}

/// What `irpipe` would print to stderr: printed text, warnings, and any fault of the input or of a pass.
///
/// # Panics
/// If the pipeline is invalid.
#[track_caller]
pub fn diagnostics(pipeline: &str, ir: &str) -> String {
    render(&run(pipeline, ir).1)
}

#[track_caller]
fn run(pipeline: &str, ir: &str) -> (Module, Report) {
    let pipeline: Pipeline = match pipeline.parse() {
        Ok(pipeline) => pipeline,
        Err(error) => panic!(
            "{error}\n  = help: {}\n  = note: a test sees the passes of a crate only if it names that crate: `use my_passes as _;`",
            error.help().unwrap_or("mend the pipeline")
        ),
    };
    match Module::parse(Source::new(INPUT_NAME, ir), None) {
        Ok((mut module, _)) => {
            let report = pipeline.run(&mut module);
            (module, report)
        }
        Err(errors) => {
            let mut report = Report::default();
            report.fail(Failure::new(None, errors));
            (Module::new(), report)
        }
    }
}

fn render(report: &Report) -> String {
    let text = |entry| match entry {
        Entry::Text(text) => text.to_owned(),
        Entry::Message(message) => message.render(DiagnosticFormat::Text),
    };
    transcript(report, INPUT_NAME).into_iter().map(text).collect()
}
