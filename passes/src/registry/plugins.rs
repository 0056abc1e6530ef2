//! Which built-in passes of a pipeline a loaded plugin runs, with its own copy of them.

use std::sync::Arc;

use crate::registry::pipeline::Nesting;
use crate::{External, Pipeline, PipelineError, Step};

impl Pipeline {
    /// The same pipeline, in which a plugin also runs the built-in function passes that stand next
    /// to its own. They then run back to back as if it were linked in, and the module crosses once.
    pub(crate) fn fused_with_plugins(&self) -> Self {
        let can_run_in_plugin = |step: &Step| {
            let is_local = step.needs_one_function() || step.is_verify();
            step.entry.plugin().is_some() || is_local && step.entry.is_built_in()
        };
        let mut steps = self.steps().to_vec();
        for run in steps.chunk_by_mut(|a, b| can_run_in_plugin(a) && can_run_in_plugin(b)) {
            let mut plugins = run.iter().filter_map(|step| step.entry.plugin());
            let Some(plugin) = plugins.next().cloned() else {
                continue;
            };
            if plugins.all(|other| Arc::ptr_eq(other, &plugin)) {
                hand_over_linked(run, &plugin);
            }
        }
        Self::from_iter(steps)
    }

    /// The plugin that runs every step, if one does.
    pub(crate) fn only_plugin(&self) -> Option<&Arc<dyn External>> {
        let plugin = self.steps().first()?.entry.plugin()?;
        let is_its = |step: &Step| {
            step.entry
                .plugin()
                .is_some_and(|it| Arc::ptr_eq(it, plugin))
        };
        self.steps().iter().all(is_its).then_some(plugin)
    }
}

/// Passes can take turns only inside one program. So if a plugin has a pass in a `loop(...)` or
/// `cgscc(...)`, it runs the whole list, with its own copy of the built-in passes.
pub(super) fn hand_to_plugin(list: &mut [Step], text: &str) -> Result<(), PipelineError> {
    let Some(loaded) = list.iter().find(|it| it.entry.plugin().is_some()).cloned() else {
        return Ok(());
    };
    let plugin = loaded.entry.plugin().expect("it was found by that");
    let can_join = |step: &&Step| match step.entry.external() {
        // One that is no plugin, such as `dot-cfg`, cuts the list in two.
        Some(external) => Arc::ptr_eq(external, plugin) || !external.is_plugin(),
        None => step.entry.is_built_in(),
    };
    if let Some(stranger) = list.iter().find(|step| !can_join(step)) {
        return Err(cannot_take_turns(&loaded, stranger, text));
    }
    hand_over_linked(list, plugin);
    Ok(())
}

/// Has the plugin run the linked steps, which must all be built in.
fn hand_over_linked(steps: &mut [Step], plugin: &Arc<dyn External>) {
    for step in steps.iter_mut().filter(|step| step.is_linked()) {
        step.entry = Arc::new(step.entry.run_by(plugin));
    }
}

fn cannot_take_turns(first: &Step, second: &Step, text: &str) -> PipelineError {
    let Nesting { cgscc, loops } = first.nesting;
    let start = cgscc.or(loops).unwrap_or_default();
    let length = text[start..].find('(').unwrap_or_default();
    let message = format!(
        "`{first}` and `{second}` cannot take turns in one `{}(...)`: one is from {}, and one from {}",
        text[start..start + length].trim_end(),
        first.entry.source(),
        second.entry.source()
    );
    PipelineError::new(start..start + length, message)
        .with_help("build both into one plugin or driver, or give each a list of its own")
}
