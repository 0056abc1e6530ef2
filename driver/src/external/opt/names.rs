//! Asks `opt` about the passes inside a pipeline, which it speaks of by their C++ classes.

use irpipe_ir::{Module, Set};

use super::{Opt, Request, TRACE_FLAG, Trace, without_symbols};
use crate::external::limit;

/// Has something to run on for a pass of every level.
const ONE_LOOP: &str = "\
define void @f(i1 %again) {
entry:
  br label %loop
loop:
  br i1 %again, label %loop, label %exit
exit:
  ret void
}";

/// The names in a pipeline like `function(sroa<modify-cfg>,dce)`, with their parameters.
fn leaves(pipeline: &str) -> Set<&str> {
    let pieces = pipeline.split_inclusive([',', '(', ')']);
    let passes = pieces.filter(|piece| !piece.ends_with('('));
    let names = passes.map(|piece| piece.trim_end_matches([',', ')']).trim());
    // `default<O2>` and its like are pipelines themselves.
    let is_pipeline = |name: &str| name.contains("<O") && !name.starts_with("loop-unroll");
    names
        .filter(|name| !name.is_empty() && !is_pipeline(name))
        .collect()
}

fn without_parameters(pass: &str) -> &str {
    pass.split('<').next().unwrap_or(pass)
}

impl Opt {
    /// The pass in `pipeline` that a line of `-opt-bisect-limit` calls `title`, if there is only
    /// one.
    ///
    /// The title is the class, except for LLVM's own passes from release 22.
    pub(crate) fn pass_titled(&self, title: &str, pipeline: &str, release: u32) -> Option<String> {
        let has_title = |pass: &&str| {
            without_parameters(pass) == title
                || self.title_of(pass, release).as_deref() == Some(title)
        };
        // Several passes of a plugin may share one class.
        match Vec::from_iter(leaves(pipeline).into_iter().filter(has_title))[..] {
            [only] => return Some(only.to_owned()),
            [] => {}
            _ => return None,
        }
        let expanded = self.expand(pipeline, release)?;
        let names = Set::from_iter(leaves(&expanded).into_iter().map(without_parameters));
        let mut names = Vec::from_iter(names);
        // Each try starts `opt`, so the likeliest come first.
        let spelling = title.to_lowercase();
        names.sort_by_key(|name| strsim::levenshtein(name, spelling.trim_end_matches("pass")));
        let name = names.into_iter().find(has_title)?;
        // A pass that has no name is printed as its class, which `opt` does not take.
        self.title_of(name, release).map(|_| name.to_owned())
    }

    /// The classes from the plugins that `pipeline` runs under any limit, as they are required.
    pub(crate) fn required_plugin_passes(&self, pipeline: &str, module: &Module) -> Vec<String> {
        if self.plugins.is_empty() {
            return Vec::new();
        }
        let text = module.to_string();
        let request = Request {
            flags: &["-opt-bisect-limit=0".into(), TRACE_FLAG.into()],
            input: text.as_bytes(),
            ..Request::empty(pipeline, module.release())
        };
        let Ok(mut execution) = self.run(request) else {
            return Vec::new();
        };
        let libraries = Vec::from_iter(self.plugins.iter().flat_map(std::fs::read));
        let is_from_plugin = |class: &String| {
            let mentions = |library: &Vec<u8>| memchr::memmem::find(library, class.as_bytes());
            libraries.iter().find_map(mentions).is_some()
        };
        let classes = Trace::take(&mut execution.finished.stderr).classes;
        classes.into_iter().filter(is_from_plugin).collect()
    }

    /// What a line of `-opt-bisect-limit` calls a pass.
    fn title_of(&self, pass: &str, release: u32) -> Option<String> {
        let request = Request {
            flags: &["-opt-bisect-limit=0".into()],
            input: ONE_LOOP.as_bytes(),
            ..Request::empty(pass, release)
        };
        let stderr = self.run(request).ok()?.finished.stderr;
        // Before a loop pass come those that prepare the loop.
        let (title, _) = stderr.lines().rev().find_map(limit::pass_and_unit)?;
        Some(title.to_owned())
    }

    /// The pipeline with every pass spelt out.
    fn expand(&self, pipeline: &str, release: u32) -> Option<String> {
        let request = Request {
            flags: &["-print-pipeline-passes".into()],
            ..Request::empty(pipeline, release)
        };
        // `opt` fails after printing, if it cannot read what it has printed.
        let command = without_symbols(&self.program_for(release).ok()?);
        let printed = self.start(command, request).ok()?.finished.stderr;
        printed.lines().next().map(str::to_owned)
    }
}
