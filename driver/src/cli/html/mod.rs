//! `-report=FILE.html`: one page that shows each function through the pipeline.
//!
//! Each function is a block of JSON that the page parses only when it is picked, so a large module opens at once.
//! Nothing from the IR is ever markup: it travels as JSON with `<` escaped, and the script sets it as text.

use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use irpipe_ir::analysis::DominatorTree;
use irpipe_ir::{Block, Function, Map, Module, Result, Set, Source};
use irpipe_passes::{Observer, PassContext, Schedule, Step, Unit};
use rayon::prelude::*;
use serde::Serialize;

use super::{UsageError, output};
use crate::diff::{Alignment, Line, Listing};
use crate::{DiagnosticFormat, Postmortem};

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPTS: [&str; 2] = [include_str!("graph.js"), include_str!("page.js")];

/// Keeps the module's text after each pass.
pub(super) struct Recorder {
    release: u32,
    /// The title of each column, and its text unless the pass changed nothing.
    stages: Mutex<Vec<(String, Option<Arc<Source>>)>>,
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
#[derive(Serialize)]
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
    fn new(f: &Function, is_broken: bool) -> Option<Self> {
        let tree = f.dominator_tree();
        let cfg = f.dominator_tree().cfg();
        let position = |block: Block| cfg.position(block);
        let bypass = |(value, path): (_, Vec<Block>)| Bypass {
            value: f.display(value),
            definition: position(f.block_of(value)),
            path: path.into_iter().map(position).collect(),
        };
        Some(Self {
            names: f.blocks().map(|block| f.display(block)).collect(),
            successors: f
                .blocks()
                .map(|from| Vec::from_iter(Set::from_iter(cfg.successors(from).map(position))))
                .collect(),
            dominators: f
                .blocks()
                .map(|block| tree.immediate_dominator(block).map(position))
                .collect(),
            bypass: is_broken
                .then(|| first_bypass(f, tree))
                .flatten()
                .map(bypass),
        })
    }
}

/// The first value that is used where it may not have been computed, and the path that shows it.
fn first_bypass(f: &Function, tree: &DominatorTree) -> Option<(irpipe_ir::Inst, Vec<Block>)> {
    let mut uses = f.instructions().flat_map(|user| {
        f.operands(user)
            .enumerate()
            .map(move |operand| (user, operand))
    });
    uses.find_map(|(user, (position, value))| {
        let definition = value
            .as_inst()
            .filter(|_| !tree.dominates_use(f, value, user, position))?;
        let block = f
            .incoming(user)
            .nth(position / 2)
            .map_or(f.block_of(user), |entry| entry.1);
        Some((
            definition,
            tree.cfg()
                .shortest_path(block, |from, _| from != f.block_of(definition)),
        ))
    })
}

/// One stage of the module, cut up and read back.
struct Stage<'t> {
    listing: Listing<'t>,
    functions: Map<String, Function<'t>>,
    is_broken: bool,
}

/// A function's columns, with none where nothing changed.
fn columns<'t>(name: &str, stages: &[Option<Stage<'t>>]) -> Vec<Option<Column>> {
    let mut previous: Option<Vec<Line>> = None;
    let column = |stage: &Option<Stage<'t>>| -> Option<Column> {
        let stage = stage.as_ref()?;
        let lines = stage.listing.lines(name);
        let Alignment {
            numbers,
            lines: pairs,
        } = Alignment::new(previous.as_deref().unwrap_or(&lines), &lines);
        let added: Vec<usize> = pairs
            .iter()
            .filter(|pair| pair.0.is_none())
            .flat_map(|pair| pair.1)
            .collect();
        let removed: Vec<usize> = pairs
            .iter()
            .filter(|pair| pair.1.is_none())
            .flat_map(|pair| pair.0)
            .collect();
        if previous.is_some() && added.is_empty() && removed.is_empty() {
            return None;
        }
        let origins = numbers
            .into_iter()
            .filter(|_| previous.is_some())
            .map(|(old, new)| (new, old))
            .collect();
        let text = lines
            .iter()
            .map(|line| line.text)
            .collect::<Vec<_>>()
            .join("\n");
        previous = Some(lines);
        let graph = stage
            .functions
            .get(name)
            .and_then(|f| Graph::new(f, stage.is_broken));
        Some(Column {
            text,
            added,
            removed,
            origins,
            graph,
        })
    };
    stages.iter().map(column).collect()
}

fn data_block(data: &impl Serialize) -> String {
    let json = serde_json::to_string(data)
        .expect("the page's data is plain")
        .replace('<', "\\u003c");
    format!("<script type=\"application/json\">{json}</script>\n")
}

impl Recorder {
    pub(super) fn new(input: &Module) -> Self {
        Self {
            release: input.release(),
            stages: Mutex::new(vec![(
                "input".into(),
                Some(Source::new("", input.to_string())),
            )]),
        }
    }

    pub(super) fn write(
        self,
        path: &Path,
        input: &str,
        postmortem: Option<&Postmortem>,
    ) -> Result<(), UsageError> {
        let mut recorded = self
            .stages
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        let sound = recorded.len();
        if let Some(postmortem) = postmortem {
            recorded.push((
                postmortem.blame().pass().into(),
                postmortem
                    .after()
                    .map(|after| Source::new("", after.text())),
            ));
        }
        let read = |source: &Arc<Source>| {
            Module::parse(source.clone(), Some(self.release))
                .ok()
                .map(|(module, _)| module)
        };
        let texts = Vec::from_iter(recorded.iter().map(|(_, source)| {
            source
                .as_ref()
                .map(|source| (String::from_utf8_lossy(source.text()), read(source)))
        }));
        let stages = Vec::from_iter(texts.iter().enumerate().map(|(position, text)| {
            let (text, module) = text.as_ref()?;
            let functions = module
                .iter()
                .flat_map(Module::functions)
                .map(|f| (f.display(f.as_global()), f))
                .collect();
            Some(Stage {
                listing: Listing::new(text),
                functions,
                is_broken: position >= sound,
            })
        }));

        let globals = stages
            .iter()
            .flatten()
            .flat_map(|stage| &stage.listing.globals);
        let names = Vec::from_iter(Set::from_iter(
            globals
                .filter(|(_, text)| text.starts_with("define"))
                .map(|(&name, _)| name),
        ));
        let describe = |name: &&str| {
            let columns = columns(name, &stages);
            (
                data_block(&columns),
                columns.iter().skip(1).any(Option::is_some),
            )
        };
        let (blocks, changed): (Vec<String>, Vec<bool>) = names.par_iter().map(describe).unzip();
        let index = Index {
            input,
            titles: recorded.iter().map(|(title, _)| title.as_str()).collect(),
            functions: names.into_iter().zip(changed).collect(),
            failure: postmortem.map(|found| {
                (
                    found.blame().function(),
                    found.render(DiagnosticFormat::Text),
                )
            }),
        };
        output::write(path, |file| {
            let mut file = BufWriter::new(file);
            write!(
                file,
                "{PAGE}<style>\n{STYLE}</style>\n{}",
                data_block(&index)
            )?;
            blocks
                .iter()
                .try_for_each(|block| file.write_all(block.as_bytes()))?;
            SCRIPTS
                .iter()
                .try_for_each(|script| write!(file, "<script>\n{script}</script>\n"))?;
            file.flush()
        })
    }
}

impl Observer for Recorder {
    fn schedule(&self) -> Schedule {
        Schedule::PassByPass
    }

    fn after(&self, step: &Step, unit: Unit, changed: bool, _: &mut PassContext) -> Result<()> {
        if let (Unit::Module(module), false) = (unit, step.pass().is_read_only()) {
            let text = changed.then(|| Source::new("", module.to_string()));
            self.stages
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push((step.to_string(), text));
        }
        Ok(())
    }
}
