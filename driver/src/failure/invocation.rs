//! One run of one pass on one function, loop or module, as a line of `-opt-bisect-limit` names it.

use irpipe_ir::Module;
use irpipe_passes::{Event, Options, Pipeline, Registry, Report, Step};

use crate::external::opt::Opt;
use crate::external::{is_opt, limit};
use crate::render::diff::Listing;

/// Runs `steps` on a copy of `input`, up to their invocation number `limit`.
pub(crate) fn run_limited(
    steps: &Pipeline,
    input: &Module,
    options: &Options,
    limit: i64,
) -> (Module, Report) {
    let mut module = input.clone();
    let report = if steps.steps().iter().all(Step::is_linked) {
        steps.run_with(&mut module, options, &[&limit::PassLimit::new(limit)])
    } else {
        steps.run_with(&mut module, &options.clone().bisect_limit(Some(limit)), &[])
    };
    (module, report)
}

pub(crate) struct Invocation {
    pub pass: String,
    /// What it ran on, in LLVM's words: `main`, `(f, g)`, `loop %head in function main` or
    /// `[module]`.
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

    fn parse(line: &str) -> Option<Self> {
        let (pass, unit) = limit::pass_and_unit(line)?;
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
pub(crate) struct Culprit<'a> {
    /// One step, at the place in the user's pipeline that it is part of.
    pub pass: Pipeline,
    /// Where inside that step it was, if that has more than one pass.
    pub note: Option<String>,
    invocation: Option<&'a Invocation>,
}

impl<'a> Culprit<'a> {
    /// A step as a whole.
    pub fn whole(step: &Step, note: Option<String>) -> Self {
        let pass = Pipeline::from_iter([step.clone()]);
        Self {
            pass: pass.placed_at(step.position(), step.pipeline_length()),
            note,
            invocation: None,
        }
    }

    /// `invocation` has the number `number` in a run of `steps` on a module of `release`. Those are
    /// irpipe's passes that take turns, or one step of LLVM's.
    pub fn new(
        steps: &[Step],
        invocation: &'a Invocation,
        number: usize,
        opt: &Opt,
        registry: &Registry,
        release: u32,
    ) -> Self {
        let Invocation { pass: title, unit } = invocation;
        let named = steps.iter().find(|step| step.to_string() == *title);
        let step = named.unwrap_or(&steps[0]);
        let mut culprit = Self::whole(step, None);
        culprit.invocation = Some(invocation);
        if !is_opt(step) {
            return culprit;
        }
        let passes = step.argument().unwrap_or_default();
        let name = opt.pass_titled(title, passes, release);
        if name.as_deref() == Some(passes) {
            return culprit;
        }
        culprit.note = Some(format!(
            "this is `{}` on {unit}, which is number {number} for `opt -passes='{passes}' -opt-bisect-limit`",
            name.as_ref().unwrap_or(title)
        ));
        if let Some(name) = name
            && let Ok(inner) = Pipeline::parse(&format!("opt<{name}>"), registry)
        {
            culprit.pass = inner.placed_at(step.position(), step.pipeline_length());
        }
        culprit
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
            let rows = crate::render::diff::rows(&old.lines(name), &new.lines(name));
            rows.iter().any(crate::render::diff::Row::is_changed)
        };
        let names = before.functions().map(|f| before.display(f.as_global()));
        let mut changed = names
            .filter(|name| old.globals.get(&**name) != new.globals.get(&**name))
            .filter(is_changed);
        match (changed.next(), changed.next()) {
            (Some(only), None) => Some(only),
            _ => None,
        }
    }
}
