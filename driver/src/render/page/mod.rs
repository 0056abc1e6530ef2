//! `-report=FILE.html`: one page that shows each function through the pipeline.
//!
//! Each function is a block of JSON that the page parses only when it is picked, so a large module
//! opens at once. Nothing from the IR is ever markup: it travels as JSON with `<` escaped, and the
//! script sets it as text.

mod column;
mod fault;
mod graph;
mod identity;
mod index;

use std::io::{BufWriter, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use irpipe_ir::internal::map_in_parallel;
use irpipe_ir::{Diagnostic, Map, Module, Result, Set, Source};
use irpipe_passes::{Blame, Observer, PassContext, Schedule, Step, Unit};
use serde::Serialize;

use column::{Reading, Stage};
use identity::{Origins, Tracker};
use index::{Index, Summary};

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
/// Each uses only those before it.
const SCRIPTS: [&str; 9] = [
    include_str!("layout.js"),
    include_str!("rows.js"),
    include_str!("story.js"),
    include_str!("elements.js"),
    include_str!("search.js"),
    include_str!("list.js"),
    include_str!("figure.js"),
    include_str!("table.js"),
    include_str!("page.js"),
];

/// What the page shows of the pass that failed.
pub(crate) struct FailedPass<'a> {
    pub blame: &'a Blame,
    pub diagnostics: &'a [Diagnostic],
    /// The module as the pass left it.
    pub after: Option<&'a Source>,
    /// The failure as it is printed.
    pub report: String,
}

/// Keeps the module's text after each pass.
pub(crate) struct Recorder {
    release: u32,
    recording: Mutex<Recording>,
}

struct Recording {
    snapshots: Vec<Snapshot>,
    tracker: Tracker,
}

/// The module after one pass.
#[derive(Default)]
struct Snapshot {
    title: String,
    /// None if the pass changed nothing, or left nothing.
    text: Option<String>,
    /// By the name of the function.
    origins: Map<String, Origins>,
    is_broken: bool,
}

impl Recorder {
    pub(crate) fn new(input: &Module) -> Self {
        let first = Snapshot {
            title: "input".into(),
            text: Some(input.to_string()),
            ..Snapshot::default()
        };
        Self {
            release: input.release(),
            recording: Mutex::new(Recording {
                snapshots: vec![first],
                tracker: Tracker::new(input),
            }),
        }
    }

    fn recording(&self) -> MutexGuard<'_, Recording> {
        self.recording
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Writes the page, with a last column for the pass that failed, if one did. `input` names the
    /// module's file.
    pub(crate) fn write(
        self,
        file: impl Write,
        input: &str,
        failed: Option<&FailedPass>,
    ) -> std::io::Result<()> {
        let mut snapshots = std::mem::take(&mut self.recording().snapshots);
        snapshots.extend(failed.map(Snapshot::of_failure));
        let readings = Vec::from_iter(
            snapshots
                .iter()
                .map(|snapshot| Reading::new(snapshot, self.release)),
        );
        let stages = snapshots.iter().zip(&readings);
        let stages =
            Vec::from_iter(stages.map(|(snapshot, reading)| Stage::new(snapshot, reading)));

        let names = Set::from_iter(stages.iter().flatten().flat_map(Stage::global_names));
        let names = Vec::from_iter(names);
        let blamed = failed.and_then(|found| found.blame.function());
        let describe = |name| {
            let columns = column::columns(name, &stages, failed);
            let summary = Summary::new(name, &columns, blamed == Some(name));
            if !summary.is_worth_listing() {
                return None;
            }
            Some((data_block(&columns), summary))
        };
        let described = map_in_parallel(&names, true, |&name| describe(name));
        let (blocks, globals): (Vec<_>, Vec<_>) = described.into_iter().flatten().unzip();
        let index = Index {
            input,
            passes: index::passes(&snapshots),
            globals,
            failure: failed.map(|found| (blamed, found.report.clone())),
        };
        write_page(BufWriter::new(file), &index, &blocks)
    }
}

impl Snapshot {
    fn of_failure(failed: &FailedPass) -> Self {
        Self {
            title: failed.blame.pass().into(),
            text: failed
                .after
                .map(|after| String::from_utf8_lossy(after.text()).into()),
            is_broken: true,
            ..Self::default()
        }
    }
}

fn data_block(data: &impl Serialize) -> String {
    let json = serde_json::to_string(data)
        .expect("the page's data is plain")
        .replace('<', "\\u003c");
    format!("<script type=\"application/json\">{json}</script>\n")
}

fn write_page(mut file: impl Write, index: &Index, blocks: &[String]) -> std::io::Result<()> {
    write!(
        file,
        "{PAGE}<style>\n{STYLE}</style>\n{}",
        data_block(index)
    )?;
    for block in blocks {
        file.write_all(block.as_bytes())?;
    }
    for script in SCRIPTS {
        write!(file, "<script>\n{script}</script>\n")?;
    }
    file.flush()
}

impl Observer for Recorder {
    fn schedule(&self) -> Schedule {
        Schedule::PassByPass
    }

    fn before(&self, _: &Step, unit: Unit, _: &mut PassContext) -> bool {
        if let Unit::Function(f) = unit {
            self.recording().tracker.renew_handles(f);
        }
        true
    }

    fn after(&self, step: &Step, unit: Unit, changed: bool, _: &mut PassContext) -> Result<()> {
        if let Unit::Module(module) = unit
            && !step.pass().is_read_only()
        {
            let mut recording = self.recording();
            let origins = recording.tracker.advance(module);
            recording.snapshots.push(Snapshot {
                title: step.to_string(),
                text: changed.then(|| module.to_string()),
                origins,
                is_broken: false,
            });
        }
        Ok(())
    }
}
