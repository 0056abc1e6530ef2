//! `-report=FILE.html`: one page that shows each function through the pipeline.
//!
//! Each function is a block of JSON that the page parses only when it is picked, so a large module opens at once.
//! Nothing from the IR is ever markup: it travels as JSON with `<` escaped, and the script sets it as text.

use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use irpipe_ir::analysis::DominatorTree;
use irpipe_ir::{Block, Function, Inst, Map, Module, Result, Set, Source};
use irpipe_passes::{Observer, PassContext, Schedule, Step, Unit};
use rayon::prelude::*;
use serde::Serialize;

use super::{UsageError, output};
use crate::diff::{Alignment, Line, Listing, Pairing};
use crate::{DiagnosticFormat, Postmortem};

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPTS: [&str; 2] = [include_str!("graph.js"), include_str!("page.js")];

/// Keeps the module's text after each pass.
pub(super) struct Recorder {
    release: u32,
    snapshots: Mutex<Vec<Snapshot>>,
}

/// The module after one pass.
struct Snapshot {
    title: String,
    /// None if the pass changed nothing, or left nothing.
    text: Option<String>,
    is_broken: bool,
}

/// The types here are described again at the top of `page.js`.
#[derive(Serialize)]
struct Index<'a> {
    input: &'a str,
    titles: Vec<&'a str>,
    /// Each name, and whether any pass changed that function.
    functions: Vec<(&'a str, bool)>,
    failure: Option<(Option<&'a str>, String)>,
}

/// One function after one pass.
#[derive(Default, Serialize)]
struct Column {
    text: String,
    added: Vec<usize>,
    /// Lines of the column before.
    removed: Vec<usize>,
    /// For each number that was there before, the one that it had.
    origins: Vec<(u32, u32)>,
    /// None for text that does not parse.
    graph: Option<Graph>,
}

/// Blocks are given by their position.
#[derive(Serialize)]
struct Graph {
    names: Vec<String>,
    successors: Vec<Vec<usize>>,
    dominators: Vec<Option<usize>>,
    bypass: Option<Bypass>,
}

/// A way to the use of a value that avoids its definition.
#[derive(Serialize)]
struct Bypass {
    value: String,
    definition: usize,
    path: Vec<usize>,
}

impl Graph {
    fn new(f: &Function, is_broken: bool) -> Self {
        let tree = f.dominator_tree();
        let cfg = tree.cfg();
        let position = |block: Block| cfg.position(block);
        let bypass = |(value, path): (_, Vec<Block>)| Bypass {
            value: f.display(value),
            definition: position(f.block_of(value)),
            path: path.into_iter().map(position).collect(),
        };
        let distinct_successors = |from| {
            Set::from_iter(cfg.successors(from).map(position))
                .into_iter()
                .collect()
        };
        let dominator = |block| tree.immediate_dominator(block).map(position);
        Self {
            names: f.blocks().map(|block| f.display(block)).collect(),
            successors: f.blocks().map(distinct_successors).collect(),
            dominators: f.blocks().map(dominator).collect(),
            bypass: if is_broken {
                first_bypass(f, tree).map(bypass)
            } else {
                None
            },
        }
    }
}

/// The first value that is used where it may not have been computed, and the path that shows it.
fn first_bypass(f: &Function, tree: &DominatorTree) -> Option<(Inst, Vec<Block>)> {
    for user in f.instructions() {
        for (position, value) in f.operands(user).enumerate() {
            if let Some(definition) = value.as_inst()
                && !tree.dominates_use(f, value, user, position)
            {
                // A phi has two operands for each entry, and reads its value in the block that the entry names.
                let block = f
                    .incoming(user)
                    .nth(position / 2)
                    .map_or(f.block_of(user), |(_, from)| from);
                let path = tree
                    .cfg()
                    .shortest_path(block, |from, _| from != f.block_of(definition));
                return Some((definition, path));
            }
        }
    }
    None
}

/// One stage of the module, cut up and read back.
struct Stage<'t> {
    listing: Listing<'t>,
    functions: Map<String, Function<'t>>,
    is_broken: bool,
}

impl<'t> Stage<'t> {
    fn new(text: &'t str, module: Option<&'t Module>, is_broken: bool) -> Self {
        let functions = module.into_iter().flat_map(Module::functions);
        Self {
            listing: Listing::new(text),
            functions: functions.map(|f| (f.display(f.as_global()), f)).collect(),
            is_broken,
        }
    }

    fn function_names(&self) -> impl Iterator<Item = &'t str> {
        let definitions = self
            .listing
            .globals
            .iter()
            .filter(|(_, text)| text.starts_with("define"));
        definitions.map(|(&name, _)| name)
    }

    /// The column of a function, unless its lines are as they were in the column before.
    fn column(&self, name: &str, lines: &[Line], previous: Option<&[Line]>) -> Option<Column> {
        let mut column = Column::default();
        if let Some(previous) = previous {
            let alignment = Alignment::new(previous, lines);
            column.added = alignment.lines.iter().filter_map(Pairing::added).collect();
            column.removed = alignment
                .lines
                .iter()
                .filter_map(Pairing::removed)
                .collect();
            if column.added.is_empty() && column.removed.is_empty() {
                return None;
            }
            column.origins = alignment
                .numbers
                .into_iter()
                .map(|(old, new)| (new, old))
                .collect();
        }
        column.text = lines
            .iter()
            .map(|line| line.text)
            .collect::<Vec<_>>()
            .join("\n");
        column.graph = self
            .functions
            .get(name)
            .map(|f| Graph::new(f, self.is_broken));
        Some(column)
    }
}

/// A function's columns, with none where nothing changed.
fn columns<'t>(name: &str, stages: &[Option<Stage<'t>>]) -> Vec<Option<Column>> {
    let mut previous = None;
    let next_column = |stage: &Option<Stage<'t>>| -> Option<Column> {
        let stage = stage.as_ref()?;
        let lines = stage.listing.lines(name);
        let column = stage.column(name, &lines, previous.as_deref())?;
        previous = Some(lines);
        Some(column)
    };
    stages.iter().map(next_column).collect()
}

fn data_block(data: &impl Serialize) -> String {
    let json = serde_json::to_string(data)
        .expect("the page's data is plain")
        .replace('<', "\\u003c");
    format!("<script type=\"application/json\">{json}</script>\n")
}

impl Recorder {
    pub(super) fn new(input: &Module) -> Self {
        let first = Snapshot {
            title: "input".into(),
            text: Some(input.to_string()),
            is_broken: false,
        };
        Self {
            release: input.release(),
            snapshots: Mutex::new(vec![first]),
        }
    }

    /// Writes the page, with a last column for the pass that failed, if one did. `input` names the module's file.
    pub(super) fn write(
        self,
        path: &Path,
        input: &str,
        postmortem: Option<&Postmortem>,
    ) -> Result<(), UsageError> {
        let mut snapshots = self
            .snapshots
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        snapshots.extend(postmortem.map(|postmortem| {
            Snapshot {
                title: postmortem.blame().pass().into(),
                text: postmortem
                    .after()
                    .map(|after| String::from_utf8_lossy(after.text()).into()),
                is_broken: true,
            }
        }));
        let modules: Vec<_> = snapshots
            .iter()
            .map(|snapshot| snapshot.read_back(self.release))
            .collect();
        let stages: Vec<_> = snapshots
            .iter()
            .zip(&modules)
            .map(|(snapshot, module)| {
                Some(Stage::new(
                    snapshot.text.as_ref()?,
                    module.as_ref(),
                    snapshot.is_broken,
                ))
            })
            .collect();

        let names: Set<&str> = stages
            .iter()
            .flatten()
            .flat_map(Stage::function_names)
            .collect();
        let names = Vec::from_iter(names);
        let describe = |name: &&str| {
            let columns = columns(name, &stages);
            let is_changed = columns.iter().skip(1).any(Option::is_some);
            (data_block(&columns), is_changed)
        };
        let (functions, changed): (Vec<String>, Vec<bool>) = names.par_iter().map(describe).unzip();
        let index = Index {
            input,
            titles: snapshots
                .iter()
                .map(|snapshot| snapshot.title.as_str())
                .collect(),
            functions: names.into_iter().zip(changed).collect(),
            failure: postmortem.map(|found| {
                (
                    found.blame().function(),
                    found.render(DiagnosticFormat::Text),
                )
            }),
        };
        output::write(path, |file| {
            write_page(BufWriter::new(file), &index, &functions)
        })
    }
}

impl Snapshot {
    /// The module that the graphs are drawn from, if the text parses.
    fn read_back(&self, release: u32) -> Option<Module> {
        let (module, _) =
            Module::parse(Source::new("", self.text.as_deref()?), Some(release)).ok()?;
        Some(module)
    }
}

fn write_page(mut file: impl Write, index: &Index, functions: &[String]) -> std::io::Result<()> {
    write!(
        file,
        "{PAGE}<style>\n{STYLE}</style>\n{}",
        data_block(index)
    )?;
    for function in functions {
        file.write_all(function.as_bytes())?;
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

    fn after(&self, step: &Step, unit: Unit, changed: bool, _: &mut PassContext) -> Result<()> {
        if let Unit::Module(module) = unit
            && !step.pass().is_read_only()
        {
            let text = changed.then(|| module.to_string());
            let snapshot = Snapshot {
                title: step.to_string(),
                text,
                is_broken: false,
            };
            self.snapshots
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push(snapshot);
        }
        Ok(())
    }
}
