//! The progress bar that `compare` and `-check-behavior` share.

use indicatif::{ProgressBar, ProgressStyle};

/// The progress of testing behaviour, which draws itself only on a terminal.
pub(super) fn testing_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("testing {msg} {wide_bar} {pos}/{len}")
        .expect("a valid template");
    ProgressBar::no_length().with_style(style)
}
