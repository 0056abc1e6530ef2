//! Runs call-graph passes, and the function passes that stand with them in one `cgscc(...)`.
//!
//! The components of the call graph are run in *waves*. The first wave holds those that call no
//! other, the second those that call only into the first, and so on. No component calls another of
//! its own wave, so a wave runs in parallel. Meanwhile the bodies of all other waves stand still
//! and can be read, and that is why no result depends on threads.

use std::sync::Arc;

use irpipe_ir::{Function, FunctionEditor, Global, Map, Module};

use super::functions::{Deferred, Worker, forget_location, verify_each};
use super::{Manager, Stage};
use crate::context::cache::ModuleCache;
use crate::context::panic;
use crate::registry::Action;
use crate::utilities::CallGraph;
use crate::{Failure, Report, Step, Unit};

impl Manager<'_> {
    pub(super) fn run_on_call_graph(
        &self,
        stage: Stage,
        module: &mut Module,
        deferred: &mut Deferred,
        report: &mut Report,
    ) -> Result<(), Failure> {
        let graph = Arc::new(CallGraph::new(module));
        let version = ModuleCache::version(module, Some(deferred.frozen_at));
        self.run.module_analyses.put(version, graph.clone());

        let is_on_functions = |step: &Step| step.entry.action.is_on_functions();
        let parts = self.split(stage, |first, second| {
            is_on_functions(first) && is_on_functions(second)
        });
        for wave in waves(&graph) {
            let functions = wave.concat();
            for part in &parts {
                if is_on_functions(self.step(part.start)) {
                    self.run_on_functions(part.clone(), &functions, module, deferred, report)?;
                    continue;
                }
                let workers = module.edit_together(&functions, |editors| {
                    let components = Component::group(editors, &wave, &graph);
                    self.run_on_components(part.start, components, deferred.frozen_at)
                });
                self.gather(part.clone(), workers, deferred, report)?;
            }
        }
        Ok(())
    }

    fn run_on_components(
        &self,
        step: usize,
        components: Vec<Component>,
        frozen_at: u64,
    ) -> Vec<Worker> {
        let run = |component: Component, worker: &mut Worker| {
            worker.context.position.step = step;
            if let Err(failure) = self.run_on_component(step, component.editors, worker) {
                worker.fail(failure);
            }
        };
        self.spread(components, |component| component.weight, frozen_at, run)
    }

    fn run_on_component(
        &self,
        step: usize,
        editors: Vec<FunctionEditor>,
        worker: &mut Worker,
    ) -> Result<(), Failure> {
        let Action::Cgscc(run, name) = self.step(step).entry.action else {
            unreachable!("function passes are in parts of their own")
        };
        let (skipped, mut editors): (Vec<_>, Vec<_>) =
            editors.into_iter().partition(|f| self.skips(step, f));
        worker.skipped_functions += skipped.len();
        if editors.is_empty()
            || !self.before(step, Unit::Component(&views(&editors)), &mut worker.context)
        {
            return Ok(());
        }
        // The pass may reorder the editors, so they are known by their functions.
        let revisions: Map<Global, u64> = editors
            .iter()
            .map(|f| (f.as_global(), f.revision()))
            .collect();

        let outcome = FunctionEditor::run_all_as(&mut editors, name, |editors| {
            panic::catch(|| run(editors, &mut worker.context))
        });
        outcome.map_err(|stop| self.failure(step, Unit::Component(&views(&editors)), stop))?;

        for f in &mut editors {
            forget_location(f);
            worker.note_declarations(f, 0);
        }
        let functions = views(&editors);
        let is_changed = |f: &&Function| f.revision() != revisions[&f.as_global()];
        let is_due = |f: &&Function| self.must_verify(step, is_changed(f));
        for faults in verify_each(&Vec::from_iter(functions.iter().copied().filter(is_due))) {
            self.judge(step, faults)?;
        }
        let has_changed = functions.iter().any(is_changed);
        self.after(
            step,
            Unit::Component(&functions),
            has_changed,
            &mut worker.context,
        )
    }
}

/// The functions of one component, open for changes.
struct Component<'m> {
    editors: Vec<FunctionEditor<'m>>,
    /// About how many instructions a pass will look at: those of the functions, and those of their
    /// callees.
    weight: usize,
}

impl<'m> Component<'m> {
    /// `editors` are those of all components of the wave, in order.
    fn group(editors: Vec<FunctionEditor<'m>>, wave: &[&[Global]], graph: &CallGraph) -> Vec<Self> {
        let weight_of = |f: &FunctionEditor| {
            let callees = graph.callees(f.as_global()).iter();
            let finished = callees.filter_map(|&callee| f.module().function(callee));
            let sizes = finished.map(|callee| callee.instruction_capacity());
            f.instruction_capacity() + sizes.sum::<usize>()
        };
        let mut editors = editors.into_iter();
        let take_component = |members: &&[Global]| {
            let editors = Vec::from_iter(editors.by_ref().take(members.len()));
            let weight = editors.iter().map(weight_of).sum();
            Self { editors, weight }
        };
        wave.iter().map(take_component).collect()
    }
}

fn views<'a, 'm>(editors: &'a [FunctionEditor<'m>]) -> Vec<&'a Function<'m>> {
    editors.iter().map(FunctionEditor::view).collect()
}

/// The components of each wave.
fn waves(graph: &CallGraph) -> Vec<Vec<&[Global]>> {
    let mut waves: Vec<Vec<&[Global]>> = Vec::new();
    let mut wave_of_component = Vec::<usize>::new();
    for members in graph.components() {
        let callees = members.iter().flat_map(|&member| graph.callees(member));
        // Components come callees first, so only this one itself has no wave yet.
        let earlier =
            callees.filter_map(|&callee| wave_of_component.get(graph.component_of(callee)?));
        let wave = earlier.max().map_or(0, |latest| latest + 1);
        wave_of_component.push(wave);
        waves.resize_with(waves.len().max(wave + 1), Vec::new);
        waves[wave].push(members);
    }
    waves
}
