//! `dot-cfg`. It writes files, which the passes of the library never do.

use std::fmt;
use std::io::Write;
use std::sync::Arc;

use irpipe_ir::{Code, Diagnostic, Function, Module, Op, Result};
use irpipe_passes::{Event, External, Failure, Level, Options, PassInfo, Registry, Report, Step};

use super::output;

struct DotCfg;

pub(super) fn register(registry: &mut Registry) -> Result<()> {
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
        let code = f
            .instructions_in(block)
            .map(|inst| format!("  {}\\l", escaped(&f.display_inst(inst))));
        let from = block.index();
        let name = escaped(&f.display(block)[1..]);
        text += &format!(
            "  b{from} [label=\"{name}:\\l{}\"];\n",
            code.collect::<String>()
        );
        let Some(terminator) = f.terminator(block) else {
            continue;
        };
        let cases = f.cases(terminator).map(|(case, _)| f.display(case));
        let mut labels = match f.op(terminator) {
            Op::CondBr { .. } => &["T", "F"][..],
            Op::Switch { .. } => &["default"],
            Op::Invoke { .. } => &["", "unwind"],
            _ => &[],
        }
        .iter()
        .map(|&label| label.to_owned())
        .chain(cases);
        for to in f.targets(terminator) {
            let label = labels
                .next()
                .filter(|label| !label.is_empty())
                .map(|label| format!(" [label=\"{label}\"]"));
            text += &format!(
                "  b{from} -> b{}{};\n",
                to.index(),
                label.unwrap_or_default()
            );
        }
    }
    text + "}\n"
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
