//! `dot-cfg`. It writes files, which the passes of the library never do.

use std::fmt;
use std::io::Write;
use std::sync::Arc;

use irpipe_ir::{Block, Code, Diagnostic, Function, Inst, Module, Op, Result};
use irpipe_passes::{Event, External, Failure, Level, Options, PassInfo, Registry, Report, Step};

use crate::os::output;

struct DotCfg;

pub(crate) fn register(registry: &mut Registry) -> Result<()> {
    let pass = PassInfo::new(
        "dot-cfg",
        "Writes the CFG of @f to `.f.dot`, for Graphviz",
        Level::Function,
        "",
    );
    registry.add_external(pass.read_only(), Arc::new(DotCfg))
}

/// Text for a quoted label, where a backslash starts a command and an ampersand an entity.
fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('&', "&amp;")
}

fn graph(f: &Function) -> String {
    let title = escaped(&format!("CFG for {}", f.display(f.as_global())));
    let mut text = format!(
        "digraph \"{title}\" {{\n  label=\"{title}\";\n  node [shape=box, fontname=Courier];\n"
    );
    for block in f.blocks() {
        let from = block.index();
        text += &format!("  b{from} [label=\"{}\"];\n", node_label(f, block));
        let Some(terminator) = f.terminator(block) else {
            continue;
        };
        let labels = edge_labels(f, terminator);
        for (edge, to) in f.targets(terminator).enumerate() {
            text += &format!("  b{from} -> b{}", to.index());
            if let Some(label) = labels.get(edge).filter(|label| !label.is_empty()) {
                text += &format!(" [label=\"{label}\"]");
            }
            text += ";\n";
        }
    }
    text + "}\n"
}

/// The name and the code of a block. For Graphviz, `\l` ends a line that is set flush left.
fn node_label(f: &Function, block: Block) -> String {
    let mut label = format!("{}:\\l", escaped(&f.display(block)[1..]));
    for inst in f.instructions_in(block) {
        label += &format!("  {}\\l", escaped(&f.display_inst(inst)));
    }
    label
}

/// In the order of the terminator's targets.
fn edge_labels(f: &Function, terminator: Inst) -> Vec<String> {
    let fixed: &[&str] = match f.op(terminator) {
        Op::CondBr { .. } => &["T", "F"],
        Op::Switch { .. } => &["default"],
        Op::Invoke { .. } => &["", "unwind"],
        _ => &[],
    };
    let cases = f.cases(terminator).map(|(case, _)| f.display(case));
    fixed
        .iter()
        .map(|&label| label.to_owned())
        .chain(cases)
        .collect()
}

impl External for DotCfg {
    fn run(&self, _: &[Step], module: &mut Module, _: &Options) -> Report {
        let mut report = Report::default();
        for f in module.functions() {
            let path = format!(".{}.dot", output::file_name_of(&f));
            report.push(Event::Text(format!("Writing '{path}'...\n")));
            if let Err(error) =
                output::write(path.as_ref(), |file| file.write_all(graph(&f).as_bytes()))
            {
                report.fail(Failure::new(
                    None,
                    vec![Diagnostic::error(Code::InvalidPass, error.to_string())],
                ));
                break;
            }
        }
        report
    }
}

impl fmt::Display for DotCfg {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("irpipe itself")
    }
}
