//! Wraps in `opt<...>` the parts of a pipeline that irpipe lacks and `opt` has.

use irpipe_passes::Failure;

use super::{Opt, Request};

/// The pipeline with those parts wrapped. What neither program takes stays as it is.
///
/// A list goes to `opt` whole, so that its passes keep their level and their turns. Only a
/// `module(...)` or `function(...)` that `opt` refuses is taken apart, since those only group.
pub(crate) fn hand_over(
    pipeline: &str,
    is_ours: &dyn Fn(&str) -> bool,
    is_theirs: &dyn Fn(&str) -> bool,
) -> String {
    let wrap = |element: &str| {
        let text = element.trim();
        if is_ours(text) {
            return element.to_owned();
        }
        // `opt` allows no spaces.
        let compact = String::from_iter(text.split_whitespace());
        if is_theirs(&compact) {
            return format!("opt<{compact}>");
        }
        match text.strip_suffix(')').and_then(|it| it.split_once('(')) {
            Some((group @ ("module" | "function"), list)) => {
                format!("{group}({})", hand_over(list, is_ours, is_theirs))
            }
            _ => element.to_owned(),
        }
    };
    Vec::from_iter(elements(pipeline).map(wrap)).join(",")
}

/// Splits at the commas that stand outside brackets and quotes.
fn elements(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let mut quote = None;
    list.split(move |character| {
        match (character, quote) {
            (_, Some(opening)) if character == opening => quote = None,
            ('\'' | '"', None) => quote = Some(character),
            ('<' | '(', None) => depth += 1,
            ('>' | ')', None) => depth -= 1,
            _ => {}
        }
        character == ',' && depth == 0 && quote.is_none()
    })
}

impl Opt {
    /// Has `opt` read `passes` without running them.
    pub(crate) fn check_pipeline(&self, passes: &str, release: u32) -> Result<bool, Failure> {
        let request = Request {
            flags: &["-print-pipeline-passes".into()],
            ..Request::empty(passes, release)
        };
        // `opt` fails after printing if it cannot read what it has printed, as for most plugins.
        let finished = self.run(request)?.finished;
        Ok(finished.succeeded() || finished.stderr.contains("Could not parse dumped"))
    }
}
