//! Stages that count as one change to the whole module: a module pass, a plugin's passes, or any
//! stage when it is watched or compared pass by pass.
//!
//! A pass is judged by what it changed, and not by its signature. Even `&Module` lets it declare
//! and define globals.

use irpipe_ir::{Code, Diagnostic, Function, Global, Map, Module, Severity, Type};

use super::functions::verify_each;
use super::{Manager, Stage, is_optnone};
use crate::context::cache::Version;
use crate::context::options::stale_calls;
use crate::context::panic;
use crate::registry::Action;
use crate::registry::define::RunOnModule;
use crate::utilities::remove_unused_globals;
use crate::{Change, Level, PassInfo};
use crate::{Failure, Fault, PassContext, Report, Unit};

impl Manager<'_> {
    pub(super) fn run_as_one_change(
        &self,
        stage: Stage,
        module: &mut Module,
        report: &mut Report,
    ) -> Result<(), Failure> {
        let last = stage.end - 1;
        let mut context = PassContext::new(&self.run, None);
        context.position.step = stage.start;
        let is_wanted = self.before(stage.start, Unit::Module(module), &mut context);
        self.collect([&mut context], last, report);
        if !is_wanted {
            return Ok(());
        }
        let outcome = self.run_and_observe(stage, module, &mut context, report);
        self.collect([&mut context], last, report);
        outcome
    }

    fn run_and_observe(
        &self,
        stage: Stage,
        module: &mut Module,
        context: &mut PassContext,
        report: &mut Report,
    ) -> Result<(), Failure> {
        let original = self.can_change_behavior(&stage).then(|| module.clone());
        let before = (!self.observers.is_empty()).then(|| Snapshot::new(module));

        self.run_stage(stage.clone(), module, context, report)?;

        if let Some(original) = original {
            self.compare(stage.clone(), &original, module, report)?;
        }
        let has_changed = before.is_some_and(|before| before != Snapshot::new(module));
        self.after(stage.end - 1, Unit::Module(module), has_changed, context)
    }

    fn run_stage(
        &self,
        stage: Stage,
        module: &mut Module,
        context: &mut PassContext,
        report: &mut Report,
    ) -> Result<(), Failure> {
        match &self.step(stage.start).entry.action {
            Action::Module(run) => self.run_module_pass(stage.start, *run, module, context),
            Action::External(external) => {
                let theirs = external.run(&self.steps[stage.clone()], module, self.options());
                self.note_skipped(stage, theirs.skipped_functions(), report);
                // The module may be another one now, whose counters start afresh.
                self.run.module_analyses.clear();
                report.absorb(theirs)
            }
            _ => self.run_in_parallel(stage, module, report),
        }
    }

    fn run_module_pass(
        &self,
        step: usize,
        run: RunOnModule,
        module: &mut Module,
        context: &mut PassContext,
    ) -> Result<(), Failure> {
        // A pass that takes `&Module` seldom changes anything, so it does not pay for a snapshot.
        let before = (!self.step(step).pass().is_read_only()).then(|| Snapshot::new(module));
        let changes_before = module.change_count();

        let outcome = panic::catch(|| {
            run(module, context)?;
            remove_unused_globals(module, &std::mem::take(&mut context.removal_requests)).map(drop)
        });
        outcome.map_err(|stop| self.failure(step, Unit::Module(module), stop))?;

        match before {
            Some(before) => {
                self.note_changed_optnone(step, &before, module, context);
                self.verify_changes(step, &before, module)
            }
            None if self.must_verify(step, module.change_count() != changes_before) => {
                self.judge(step, module.verify())
            }
            None => Ok(()),
        }
    }

    /// Other passes skip `optnone` functions and say so. The user should not conclude that those
    /// are untouched.
    fn note_changed_optnone(
        &self,
        step: usize,
        before: &Snapshot,
        module: &Module,
        context: &mut PassContext,
    ) {
        if self.step(step).pass().required || self.options().ignores_optnone {
            return;
        }
        let existed = |f: &Function| before.globals.contains_key(&f.as_global());
        let changed = before
            .changed_functions(module)
            .filter(|f| existed(f) && is_optnone(f))
            .count();
        if changed > 0 {
            let noun = if changed == 1 {
                "function"
            } else {
                "functions"
            };
            let name = self.step(step).pass().name();
            let message =
                format!("`{name}` changed {changed} `optnone` {noun}: a module pass skips none");
            context.emit(Diagnostic::new(Severity::Note, Code::Remark, message));
        }
    }

    /// Verifies the bodies that changed, or everything if a global was added or described anew.
    fn verify_changes(
        &self,
        step: usize,
        before: &Snapshot,
        module: &Module,
    ) -> Result<(), Failure> {
        if !self.options().verifies {
            return Ok(());
        }
        let removals = before.only_removals(module);
        if self.must_verify(step, removals.is_none()) {
            self.judge(step, module.verify())?;
            let is_retyped = |global| {
                let old = before.globals.get(&global);
                old.is_some_and(|old| old.value_type != module.global(global).value_type())
            };
            return self.judge(step, stale_calls(module, is_retyped));
        }
        // A global can only be removed while no body uses it, so that leaves the other bodies
        // valid.
        if removals != Some(0) {
            self.judge(step, module.verify_interface())?;
        }
        let changed = Vec::from_iter(before.changed_functions(module));
        self.judge(step, verify_each(&Vec::from_iter(&changed)).concat())
    }

    fn can_change_behavior(&self, stage: &Stage) -> bool {
        // Invalid IR has no behaviour to keep.
        let is_repair = stage.start == 0 && self.input_needs_repair;
        let only_reads = self.steps[stage.clone()]
            .iter()
            .all(|step| step.pass().is_read_only());
        self.options().behavior.is_some() && !only_reads && !is_repair
    }

    fn change<'c>(&'c self, stage: Stage, before: &'c Module, after: &'c Module) -> Change<'c> {
        let passes = self.steps[stage].iter().map(|step| step.pass());
        let is_local = |pass: &PassInfo| matches!(pass.level(), Level::Function | Level::Loop);
        Change {
            before,
            after,
            is_within_functions: passes.clone().all(is_local),
            ignored_calls: passes
                .clone()
                .filter_map(|it| it.ignore_calls.as_deref())
                .collect(),
            ignored_globals: passes
                .filter_map(|it| it.ignore_globals.as_deref())
                .collect(),
        }
    }

    /// Blames a step of the stage if the module behaves otherwise than before it.
    fn compare(
        &self,
        stage: Stage,
        before: &Module,
        after: &Module,
        report: &mut Report,
    ) -> Result<(), Failure> {
        let last = self.step(stage.end - 1);
        let progress = |done, total| {
            self.observers
                .iter()
                .for_each(|observer| observer.tested(last, done, total))
        };
        let Some(check) = &self.options().behavior else {
            return Ok(());
        };
        let verdict = check.compare(&self.change(stage.clone(), before, after), &progress);
        let differences = verdict.differences.clone();
        report.verdicts.get_or_insert_default().push(verdict);
        if differences.is_empty() {
            return Ok(());
        }

        // Passes that take turns cannot be compared one by one. The culprit is the first whose
        // joining in does harm.
        let unobserved = Manager {
            run: self.run.clone(),
            observers: &[],
            ..*self
        };
        for culprit in stage.start..stage.end - 1 {
            let mut module = before.clone();
            let mut context = PassContext::new(&self.run, None);
            self.run.module_analyses.clear();
            unobserved.run_stage(
                stage.start..culprit + 1,
                &mut module,
                &mut context,
                &mut Report::default(),
            )?;
            let change = self.change(stage.start..culprit + 1, before, &module);
            let differences = check.compare(&change, &progress).differences;
            if !differences.is_empty() {
                return Err(Failure::of_pass(
                    self.step(culprit),
                    Fault::Rejected,
                    differences,
                ));
            }
        }
        Err(Failure::of_pass(last, Fault::Rejected, differences))
    }
}

/// Enough of a module to tell afterwards what has changed.
#[derive(PartialEq, Eq)]
struct Snapshot {
    revision: u64,
    globals: Map<Global, GlobalSnapshot>,
}

#[derive(PartialEq, Eq)]
struct GlobalSnapshot {
    value_type: Type,
    body: Option<Version>,
}

impl Snapshot {
    fn new(module: &Module) -> Self {
        let of_global = |global| GlobalSnapshot {
            value_type: module.global(global).value_type(),
            body: module.function(global).as_ref().map(Version::of_body),
        };
        Self {
            revision: module.revision(),
            globals: module
                .globals()
                .map(|global| (global, of_global(global)))
                .collect(),
        }
    }

    /// How many globals have been removed, if nothing else has happened to the module's interface.
    fn only_removals(&self, module: &Module) -> Option<usize> {
        let mut survivors = 0;
        for global in module.globals() {
            self.globals.get(&global)?;
            survivors += 1;
        }
        let removals = self.globals.len() - survivors;
        (module.revision() == self.revision + removals as u64).then_some(removals)
    }

    /// The functions whose body is new, or is not as it was.
    fn changed_functions<'m>(&self, module: &'m Module) -> impl Iterator<Item = Function<'m>> {
        let old_body = |f: &Function| self.globals.get(&f.as_global())?.body;
        module
            .functions()
            .filter(move |f| old_body(f) != Some(Version::of_body(f)))
    }
}
