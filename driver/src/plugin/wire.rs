//! The JSON that crosses between host and plugin.
//!
//! A diagnostic crosses with the texts that it points into, so that it arrives as the same data and not as a rendering.

use std::ops::Range;
use std::sync::Arc;

use irpipe_ir::{Diagnostic, Label, Source};
use irpipe_passes::{Blame, Event, Options, PassInfo, Report};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Request {
    /// Is answered with [`Response::Passes`].
    List,
    /// Comes with a module, and is answered with [`Response::Ran`].
    Run(Run),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Run {
    pub(super) pipeline: String,
    /// Where its first step stands in the host's pipeline, and how long that is.
    pub(super) position: usize,
    pub(super) pipeline_length: usize,
    pub(super) options: Options,
    pub(super) release: u32,
    pub(super) threads: Option<usize>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Response {
    Passes(Vec<PassInfo>),
    /// Comes with the module, as it was left, unless all went well and no pass could have changed it.
    Ran(WireReport),
    Refused(String),
}

#[derive(Serialize, Deserialize)]
pub(super) struct WireReport {
    events: Vec<WireEvent>,
    statistics: Vec<(String, String, u64)>,
    skipped_functions: usize,
    failure: Option<(Option<Blame>, Vec<WireDiagnostic>)>,
    /// The names and texts that labels point into, apart from the module that was sent.
    sources: Vec<(String, String)>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum WireEvent {
    Text(String),
    Diagnostic(WireDiagnostic),
}

#[derive(Serialize, Deserialize)]
struct WireDiagnostic {
    severity: String,
    code: String,
    message: String,
    function: Option<String>,
    labels: Vec<WireLabel>,
    notes: Vec<String>,
    helps: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct WireLabel {
    /// None for the module that was sent.
    source: Option<usize>,
    range: Range<usize>,
    is_printed: bool,
    text: String,
}

/// The sources that have been met so far, by address.
struct Packer<'a> {
    input: &'a Arc<Source>,
    sources: irpipe_ir::Map<*const Source, (String, String)>,
}

impl Packer<'_> {
    fn label(&mut self, label: &Label) -> Option<WireLabel> {
        let span = label.span()?;
        let source = (!Arc::ptr_eq(span.source(), self.input)).then(|| {
            let entry = self.sources.entry(Arc::as_ptr(span.source()));
            let index = entry.index();
            entry.or_insert_with(|| {
                (
                    span.source().name().into(),
                    String::from_utf8_lossy(span.source().text()).into(),
                )
            });
            index
        });
        Some(WireLabel {
            source,
            range: span.range(),
            is_printed: span.is_printed(),
            text: label.text().into(),
        })
    }

    fn diagnostic(&mut self, diagnostic: &Diagnostic) -> WireDiagnostic {
        WireDiagnostic {
            severity: diagnostic.severity().to_string(),
            code: diagnostic.code().to_string(),
            message: diagnostic.message().into(),
            function: diagnostic.function().map(String::from),
            labels: diagnostic
                .labels()
                .iter()
                .filter_map(|label| self.label(label))
                .collect(),
            notes: diagnostic.notes().to_vec(),
            helps: diagnostic.helps().to_vec(),
        }
    }
}

impl WireReport {
    pub(super) fn pack(report: &Report, input: &Arc<Source>) -> Self {
        let mut packer = Packer {
            input,
            sources: <_>::default(),
        };
        let events = report.events().iter().filter_map(|event| match event {
            Event::Text(text) => Some(WireEvent::Text(text.clone())),
            // The host has verified the same input, and has said this.
            Event::Diagnostic(warning) if warning.code() == irpipe_ir::Code::DebugInfo => None,
            Event::Diagnostic(diagnostic) => {
                Some(WireEvent::Diagnostic(packer.diagnostic(diagnostic)))
            }
            _ => None,
        });
        let events = events.collect();
        let failure = report.failure().map(|failure| {
            let all = failure
                .diagnostics()
                .iter()
                .flat_map(|first| std::iter::once(first).chain(first.others()));
            (
                failure.blame().cloned(),
                all.map(|diagnostic| packer.diagnostic(diagnostic))
                    .collect(),
            )
        });
        Self {
            events,
            statistics: report
                .statistics()
                .map(|(pass, what, count)| (pass.into(), what.into(), count))
                .collect(),
            skipped_functions: report.skipped_functions(),
            failure,
            sources: packer.sources.into_values().collect(),
        }
    }

    #[cfg(feature = "cli")]
    pub(super) fn unpack(self, input: &Arc<Source>) -> Report {
        let sources: Vec<_> = self
            .sources
            .into_iter()
            .map(|(name, text)| Source::new(name, text))
            .collect();
        let unpack = |diagnostic: WireDiagnostic| diagnostic.unpack(input, &sources);
        let mut report = Report::default();
        for event in self.events {
            report.push(match event {
                WireEvent::Text(text) => Event::Text(text),
                WireEvent::Diagnostic(diagnostic) => Event::Diagnostic(unpack(diagnostic)),
            });
        }
        self.statistics
            .iter()
            .for_each(|(pass, what, count)| report.count(pass, what, *count));
        report.skip(self.skipped_functions);
        if let Some((blame, diagnostics)) = self.failure {
            report.fail(irpipe_passes::Failure::new(
                blame,
                diagnostics.into_iter().map(unpack).collect(),
            ));
        }
        report
    }
}

#[cfg(feature = "cli")]
impl WireDiagnostic {
    fn unpack(self, input: &Arc<Source>, sources: &[Arc<Source>]) -> Diagnostic {
        use irpipe_ir::{Code, Severity};

        let severity = [Severity::Error, Severity::Warning]
            .into_iter()
            .find(|known| known.to_string() == self.severity);
        // A plugin that was built with a newer irpipe may know more codes.
        let code = Code::from_keyword(&self.code).unwrap_or(Code::Custom);
        let mut diagnostic =
            Diagnostic::new(severity.unwrap_or(Severity::Note), code, self.message);
        for WireLabel {
            source,
            range,
            is_printed,
            text,
        } in self.labels
        {
            let source = source.map_or(Some(input), |index| sources.get(index));
            if let Some(source) = source.filter(|source| source.text().get(range.clone()).is_some())
            {
                diagnostic = diagnostic.label_in(source, range, is_printed, text);
            }
        }
        diagnostic = self
            .function
            .into_iter()
            .fold(diagnostic, Diagnostic::in_function);
        diagnostic = self.notes.into_iter().fold(diagnostic, Diagnostic::note);
        self.helps.into_iter().fold(diagnostic, Diagnostic::help)
    }
}
