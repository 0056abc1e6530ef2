//! The JSON that crosses between host and plugin: version 1 of the interface.
//!
//! These types belong to the format alone, so a change to the library's own types cannot change a byte of it. Plugins and
//! hosts that were built with the first release must go on reading it. They skip a field that they do not know, and
//! refuse a variant that they do not know. So the format grows by fields that have a `#[serde(default)]`, and by variants
//! that only a plugin which needs them sends, as those of [`Level`] for loop and call-graph passes.
//!
//! A diagnostic crosses with the texts that it points into, so that it arrives as the same data and not as a rendering.

use std::num::NonZero;
use std::ops::Range;

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Request {
    /// Is answered with [`Response::Passes`].
    List,
    /// Comes with a module, and is answered with [`Response::Ran`].
    Run(RunRequest),
}

#[derive(Serialize, Deserialize)]
pub(super) struct RunRequest {
    pub pipeline: String,
    /// Where its first step stands in the host's pipeline, and how long that is.
    pub position: usize,
    pub pipeline_length: usize,
    pub options: Options,
    pub release: u32,
    pub threads: Option<NonZero<usize>>,
}

/// Behaviour is not among these, since the host checks it itself.
#[derive(Serialize, Deserialize)]
pub(super) struct Options {
    pub verifies: bool,
    pub ignores_optnone: bool,
    /// The passes whose remarks are wanted.
    pub remarks: Vec<String>,
    /// Asks for the lines of `-opt-bisect-limit`. A plugin that does not know this writes none, and runs all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bisect_limit: Option<i64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Response {
    Passes(Vec<Pass>),
    /// Comes with the module, as it was left, unless all went well and no pass could have changed it.
    Ran(Report),
    Refused(String),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Pass {
    pub name: String,
    pub description: String,
    pub level: Level,
    pub parameters: String,
    pub read_only: bool,
    pub required: bool,
    pub accepts_broken_dominance: bool,
    /// Whether the plugin also takes the module as bitcode. It then answers in bitcode too, unless a pass fails.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reads_bitcode: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Level {
    Module,
    Function,
    Analysis,
    Loop,
    Cgscc,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    pub events: Vec<Event>,
    pub statistics: Vec<Statistic>,
    pub skipped_functions: usize,
    pub failure: Option<Failure>,
    /// What labels point into, apart from the module that was sent.
    pub sources: Vec<Source>,
}

/// The pass, what it counted, and how many.
#[derive(Serialize, Deserialize)]
pub(super) struct Statistic(pub String, pub String, pub u64);

/// The pass at fault, unless the user is, and what is wrong.
#[derive(Serialize, Deserialize)]
pub(super) struct Failure(pub Option<Blame>, pub Vec<Diagnostic>);

/// The name and the text.
#[derive(Serialize, Deserialize)]
pub(super) struct Source(pub String, pub String);

#[derive(Serialize, Deserialize)]
pub(super) struct Blame {
    pub pass: String,
    pub position: usize,
    pub pipeline_length: usize,
    pub fault: Fault,
    pub function: Option<String>,
    pub rust_location: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Fault {
    BrokeIr,
    ReturnedError,
    Panicked,
    Rejected,
    Crashed,
    TimedOut,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Event {
    Text(String),
    Diagnostic(Diagnostic),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Diagnostic {
    pub severity: String,
    pub code: String,
    pub message: String,
    pub function: Option<String>,
    pub labels: Vec<Label>,
    pub notes: Vec<String>,
    pub helps: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Label {
    /// An index into [`Report::sources`], or none for the module that was sent.
    pub source: Option<usize>,
    pub range: Range<usize>,
    pub is_printed: bool,
    pub text: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_round_trip<T: Serialize + for<'a> Deserialize<'a>>(json: &str) {
        let message: T = serde_json::from_str(json).unwrap();
        assert_eq!(serde_json::to_string(&message).unwrap(), json);
    }

    #[test]
    fn the_bytes_of_version_1_stay_as_they_are() {
        assert_round_trip::<Request>(r#""list""#);
        assert_round_trip::<Request>(concat!(
            r#"{"run":{"pipeline":"a,b","position":2,"pipeline_length":3,"#,
            r#""options":{"verifies":true,"ignores_optnone":false,"remarks":["a"]},"release":22,"threads":2}}"#,
        ));
        assert_round_trip::<Response>(r#"{"refused":"why"}"#);
        assert_round_trip::<Response>(concat!(
            r#"{"passes":[{"name":"a","description":"d","level":"function","parameters":"","#,
            r#""read_only":false,"required":true,"accepts_broken_dominance":false}]}"#,
        ));
        assert_round_trip::<Response>(concat!(
            r#"{"ran":{"events":[{"text":"t"}],"statistics":[["a","things",1]],"skipped_functions":0,"#,
            r#""failure":[{"pass":"a","position":2,"pipeline_length":3,"fault":"broke_ir","function":"@f","#,
            r#""rust_location":null},[{"severity":"error","code":"dominance","message":"m","function":"@f","#,
            r#""labels":[{"source":0,"range":{"start":0,"end":1},"is_printed":true,"text":""}],"#,
            r#""notes":[],"helps":["h"]}]],"sources":[["name","text"]]}}"#,
        ));
    }
}
