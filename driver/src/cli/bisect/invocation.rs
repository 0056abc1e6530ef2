//! One run of one pass on one function, loop or module, as a line of `-opt-bisect-limit` names it.

use irpipe_ir::Module;
use irpipe_passes::{Event, Pipeline, Registry, Report, Step};

use crate::diff::Listing;
use crate::limit::MARK;

pub(super) struct Invocation {
    pub pass: String,
    /// What it ran on, in LLVM's words: `main`, `(f, g)`, `loop %head in function main` or `[module]`.
    pub unit: String,
}

impl Invocation {
    /// Those that a limited run has numbered, whether they ran or not.
    pub fn all_in(report: &Report) -> Vec<Self> {
        let texts = report.events().iter().filter_map(|event| match event {
            Event::Text(text) => Some(text),
            _ => None,
        });
        texts
            .flat_map(|text| text.lines())
            .filter_map(Self::parse)
            .collect()
    }

    /// Reads `BISECT: running pass (12) gvn on main`.
    fn parse(line: &str) -> Option<Self> {
        let (_, title) = line.split_once(MARK)?.1.split_once(") ")?;
        let (pass, unit) = title.split_once(" on ")?;
        Some(Self {
            pass: pass.into(),
            unit: unit.into(),
        })
    }

    /// The name of the one function that it ran on, without `@`.
    fn function(&self) -> &str {
        let in_loop = self.unit.rsplit_once(" in function ").map(|parts| parts.1);
        in_loop.unwrap_or(self.unit.trim_matches(['(', ')']))
    }
}

/// The invocation that a search has ended at, as a report names it.
pub(super) struct Culprit<'a> {
    /// One step, at the place in the user's pipeline that it is part of.
    pub pass: Pipeline,
    /// Where inside that step it was, if that has more than one pass.
    pub note: Option<String>,
    invocation: Option<&'a Invocation>,
}

impl<'a> Culprit<'a> {
    /// `invocation` has the number `number` in a run of `steps`. There is none for a pass that cannot be limited.
    pub fn new(
        steps: &[Step],
        invocation: Option<&'a Invocation>,
        number: usize,
        registry: &Registry,
    ) -> Self {
        let name = invocation.map_or("", |it| &it.pass);
        let step = step_with(steps, name);
        let inner = (step.pass().name() == "opt" && !is_named(step, name))
            .then(|| Pipeline::parse(&format!("opt<{name}>"), registry).ok())
            .flatten()
            .filter(|inner| invocation.is_some() && inner.steps().len() == 1);
        let note = inner.as_ref().zip(invocation).map(|(_, invocation)| {
            let passes = Vec::from_iter(steps.iter().filter_map(Step::argument)).join(",");
            format!("this is `{name}` on {}, which is number {number} for `opt -passes='{passes}' -opt-bisect-limit`", invocation.unit)
        });
        let pass = inner.unwrap_or_else(|| Pipeline::from_iter([step.clone()]));
        Self {
            pass: pass.placed_at(step.position(), step.pipeline_length()),
            note,
            invocation,
        }
    }

    /// The function that it ran on, or else the only one that it changed, as `@name`.
    pub fn function(&self, before: &Module, after: &str) -> Option<String> {
        let named = self
            .invocation
            .and_then(|it| before.find_global(it.function()));
        if let Some(function) = named {
            return Some(before.display(function));
        }
        let before_text = String::from_utf8_lossy(before.source()?.text());
        let old = Listing::new(&before_text);
        let new = Listing::new(after);
        let is_changed = |name: &String| {
            let rows = crate::diff::rows(&old.lines(name), &new.lines(name));
            rows.iter().any(crate::diff::Row::is_changed)
        };
        let names = before.functions().map(|f| before.display(f.as_global()));
        let mut changed = names
            .filter(|name| old.globals.get(&**name) != new.globals.get(&**name))
            .filter(is_changed);
        changed.next().filter(|_| changed.next().is_none())
    }
}

/// Whether the step is that pass and no other. LLVM leaves a pass's parameters out.
fn is_named(step: &Step, name: &str) -> bool {
    let llvm_name = step.argument().and_then(|pass| pass.split('<').next());
    step.to_string() == name || step.pass().name() == "opt" && llvm_name == Some(name)
}

/// The step that a pass of this name belongs to: itself, one that lists it, or one that is a pipeline of LLVM's.
fn step_with<'s>(steps: &'s [Step], name: &str) -> &'s Step {
    let has_words =
        |step: &Step, words: &str| step.argument().is_some_and(|text| text.contains(words));
    (steps.iter().find(|step| is_named(step, name)))
        .or_else(|| steps.iter().find(|step| has_words(step, name)))
        .or_else(|| steps.iter().find(|step| has_words(step, "<O")))
        .unwrap_or(&steps[0])
}
