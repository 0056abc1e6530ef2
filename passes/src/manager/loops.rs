//! Runs the passes of one `loop(...)` on the loops of one function, the innermost first.
//!
//! Verifying the function after each of its loops would be quadratic. So it is verified once, after
//! all of them. Only if that fails is the work done again from a checkpoint, with a check after
//! each call, to find the pass and the loop.

use irpipe_ir::analysis::Loops;
use irpipe_ir::{Block, Code, Diagnostic, FunctionEditor, Set, Site};

use super::functions::{Worker, forget_location};
use super::{Manager, Stage};
use crate::context::panic;
use crate::registry::Action;
use crate::utilities::loop_editor::LoopSnapshot;
use crate::utilities::{form_lcssa, lcssa_violations, simplify_loops, unsimplified_loops};
use crate::{Failure, Fault, LoopEditor, PassContext, Unit};

/// One call of one pass. Handles do not outlast a checkpoint, so the loop is known by the index of
/// its header.
#[derive(Clone, Copy)]
struct Call {
    step: usize,
    header: usize,
}

/// The headers, by index, of the loops that cannot be put in simplified form. No pass is given
/// those, or blamed for them.
type Irregular = Set<usize>;

impl Manager<'_> {
    pub(super) fn run_on_loops(
        &self,
        steps: Stage,
        f: &mut FunctionEditor,
        worker: &mut Worker,
    ) -> Result<(), Failure> {
        let first = steps.start;
        let steps = Vec::from_iter(steps.filter(|&step| !self.skips(step, f)));
        if steps.is_empty() || worker.context.analysis::<Loops>(f).iter().len() == 0 {
            return Ok(());
        }
        f.compact();
        let revision = f.revision();
        let context = &mut worker.context;
        let outcome = f.run_as("loop-simplify", |f| {
            panic::catch(|| {
                simplify_loops(f, context)
                    .and_then(|_| form_lcssa(f, context))
                    .map(drop)
            })
        });
        outcome.map_err(|stop| self.failure(first, Unit::Function(f), stop))?;

        let snapshot = LoopSnapshot::new(f, context);
        let irregular: Irregular = unsimplified_loops(f, &snapshot.loops)
            .keys()
            .map(|header| header.index())
            .collect();
        let checkpoint = self.options().verifies.then(|| f.checkpoint());
        let mut calls = Vec::new();
        let outcome = self.visit_loops(&steps, &snapshot, &irregular, f, &mut calls, worker);
        let outcome = outcome.and_then(|()| {
            let last = calls.last().map_or(first, |call| call.step);
            if self.must_verify(last, f.revision() != revision) {
                self.check(last, f, &irregular)
            } else {
                Ok(())
            }
        });

        // A pass that stops may have been handed what an earlier one had broken, so that is looked
        // for too.
        if let (Err(_), Some(checkpoint)) = (&outcome, checkpoint) {
            let abandoned = f.checkpoint();
            f.restore(checkpoint);
            self.replay(&calls, f, &irregular, &mut worker.context)?;
            f.restore(abandoned);
        }
        outcome
    }

    fn visit_loops(
        &self,
        steps: &[usize],
        snapshot: &LoopSnapshot,
        irregular: &Irregular,
        f: &mut FunctionEditor,
        calls: &mut Vec<Call>,
        worker: &mut Worker,
    ) -> Result<(), Failure> {
        for header in snapshot
            .headers_innermost_first()
            .filter(|header| !irregular.contains(&header.index()))
        {
            for &step in steps {
                worker.context.position.step = step;
                let is_still_a_loop = LoopEditor::new(f, snapshot, header).exists();
                if !is_still_a_loop
                    || !self.before(step, Unit::Loop(f, header), &mut worker.context)
                {
                    continue;
                }
                let revision = f.revision();
                let declared = f.declarations().len();
                self.call_on_loop(step, snapshot, header, f, &mut worker.context)?;
                calls.push(Call {
                    step,
                    header: header.index(),
                });
                worker.note_declarations(f, declared);
                self.after(
                    step,
                    Unit::Loop(f, header),
                    f.revision() != revision,
                    &mut worker.context,
                )?;
            }
        }
        Ok(())
    }

    fn call_on_loop(
        &self,
        step: usize,
        snapshot: &LoopSnapshot,
        header: Block,
        f: &mut FunctionEditor,
        context: &mut PassContext,
    ) -> Result<(), Failure> {
        let Action::Loop(run, name) = self.step(step).entry.action else {
            unreachable!("a `loop(...)` holds loop passes only")
        };
        let outcome = f.run_as(name, |f| {
            panic::catch(|| run(&mut LoopEditor::new(f, snapshot, header), context))
        });
        forget_location(f);
        outcome.map_err(|mut stop| {
            stop.error = in_loop(stop.error, &f.display(header));
            self.failure(step, Unit::Loop(f, header), stop)
        })
    }

    /// Makes the calls again, and checks after each. What the passes say this time is dropped.
    fn replay(
        &self,
        calls: &[Call],
        f: &mut FunctionEditor,
        irregular: &Irregular,
        original_context: &mut PassContext,
    ) -> Result<(), Failure> {
        let mut context = PassContext::new(&self.run, original_context.frozen_at);
        let snapshot = LoopSnapshot::new(f, &mut context);
        let headers: irpipe_ir::Map<usize, Block> = snapshot
            .headers_innermost_first()
            .map(|it| (it.index(), it))
            .collect();
        for &Call { step, header } in calls {
            let header = headers[&header];
            let name = f.display(header);
            let revision = f.revision();
            context.position.step = step;
            self.call_on_loop(step, &snapshot, header, f, &mut context)?;
            if f.revision() != revision
                && let Err(failure) = self.check(step, f, irregular)
            {
                original_context.position.step = step;
                let faults = failure
                    .diagnostics()
                    .iter()
                    .map(|fault| in_loop(fault.clone(), &name));
                return Err(Failure::of_pass(
                    self.step(step),
                    Fault::BrokeIr,
                    faults.collect(),
                ));
            }
        }
        Ok(())
    }

    /// Verifies the function, and that its loops are still in the form which loop passes rely on.
    fn check(&self, step: usize, f: &FunctionEditor, irregular: &Irregular) -> Result<(), Failure> {
        self.judge(step, f.verify())?;
        let loops = Loops::new(f.dominator_tree());
        let mut faults = Vec::new();
        for (header, defect) in unsimplified_loops(f, &loops) {
            if !irregular.contains(&header.index()) {
                let message = format!(
                    "the loop at {} is no longer in simplified form: {defect}",
                    f.display(header)
                );
                let fault = Diagnostic::error(Code::LoopForm, message)
                    .label(Site::Block(header), "its header");
                faults.push(fault.help(
                    "give the edge a block of its own, with `split_edge` or `split_predecessors`",
                ));
            }
        }
        for (inst, found) in lcssa_violations(f, &loops) {
            let header = loops
                .innermost(f.block_of(inst))
                .map(|it| f.display(it.header()))
                .unwrap_or_default();
            let message = format!(
                "{} is used outside the loop at {header}, which breaks LCSSA form",
                f.display(inst)
            );
            let fault = Diagnostic::error(Code::LoopForm, message)
                .label(Site::Operand(found.user(), found.position()), "used here")
                .label(Site::Inst(inst), "defined in the loop");
            faults.push(
                fault.help("pass it through a phi in the loop's exit block, or call `form_lcssa`"),
            );
        }
        let function = || f.display(f.as_global());
        self.judge(
            step,
            faults
                .into_iter()
                .map(|fault| f.locate(fault.in_function(function())))
                .collect(),
        )
    }
}

fn in_loop(fault: Diagnostic, header: &str) -> Diagnostic {
    fault.note(format!("the pass was running on the loop at {header}"))
}
