//! The calls of one function that wait to be looked at, and the rule that makes their list end.
//!
//! Inlining brings in the callee's own calls. One that leads further down the call graph cannot
//! come back. Any other could, and is held against the callees through which it came.

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::sync::Arc;

use irpipe_ir::{AttributeKind, Function, Global, Inst, Map, Module, Place, Set};

use super::is_mandatory;
use crate::utilities::CallGraph;
use crate::{ModuleAnalysis, PassContext};

/// A direct call of a function that has a body.
pub(super) struct Candidate {
    pub(super) call: Inst,
    pub(super) callee: Global,
    /// How often it is made in one run of its function.
    pub(super) frequency: f32,
    /// The place in the history of the inlining that brought it here.
    origin: Option<usize>,
}

impl Candidate {
    /// Whether the call was written in its function.
    pub(super) fn is_original(&self) -> bool {
        self.origin.is_none()
    }
}

pub(super) struct Worklist {
    pending: VecDeque<Candidate>,
    deferred: VecDeque<Candidate>,
    /// The calls that have been inlined.
    history: Vec<(Global, Option<usize>)>,
}

/// The function that an instruction calls, if that has a body.
fn defined_callee(f: &Function, inst: Inst) -> Option<Global> {
    f.called_global(inst)
        .filter(|&callee| !f.is_declaration(callee))
}

impl Worklist {
    pub(super) fn new(f: &Function, frequency_of: impl Fn(Inst) -> f32) -> Self {
        let candidate = |call| {
            let callee = defined_callee(f, call)?;
            Some(Candidate {
                call,
                callee,
                frequency: frequency_of(call),
                origin: None,
            })
        };
        Self {
            pending: f.instructions().filter_map(candidate).collect(),
            deferred: VecDeque::new(),
            history: Vec::new(),
        }
    }

    /// Adds the calls that the inlining of `site` has copied. `frequency_of` is asked about their
    /// originals.
    pub(super) fn add_copies(
        &mut self,
        f: &Function,
        site: &Candidate,
        calls: Vec<(Inst, Inst)>,
        frequency_of: impl Fn(Inst) -> f32,
    ) {
        let origin = Some(self.history.len());
        self.history.push((site.callee, site.origin));
        for (original, call) in calls {
            if let Some(callee) = defined_callee(f, call) {
                let frequency = site.frequency * frequency_of(original);
                self.pending.push_back(Candidate {
                    call,
                    callee,
                    frequency,
                    origin,
                });
            }
        }
    }

    pub(super) fn next(&mut self, f: &Function, recursion: &Recursion) -> Option<Candidate> {
        while let Some(candidate) = self.pending.pop_front() {
            if self.may_follow(f, &candidate, recursion) {
                return Some(candidate);
            }
        }
        None
    }

    pub(super) fn defer(&mut self, candidate: Candidate) {
        self.deferred.push_back(candidate);
    }

    pub(super) fn next_deferred(&mut self) -> Option<Candidate> {
        self.deferred.pop_front()
    }

    fn may_follow(&self, f: &Function, candidate: &Candidate, recursion: &Recursion) -> bool {
        let earlier = |origin: Option<usize>| Some(self.history[origin?]);
        let Some((source, _)) = earlier(candidate.origin) else {
            return true;
        };
        let mut path =
            std::iter::successors(earlier(candidate.origin), |&(_, origin)| earlier(origin));
        let level = |function| recursion.graph.component_of(function);
        match level(candidate.callee).cmp(&level(source)) {
            Ordering::Less => true,
            // The paths through a cycle are exponentially many, so it is entered only as far as it
            // must be.
            Ordering::Equal if !is_mandatory(f, candidate.call) => false,
            Ordering::Equal if recursion.endless.contains(&candidate.callee) => false,
            _ => !path.any(|(callee, _)| callee == candidate.callee),
        }
    }
}

/// The cycles among a module's calls.
pub(super) struct Recursion {
    pub(super) graph: Arc<CallGraph>,
    /// The `alwaysinline` functions that lead to a cycle of such functions, which no inlining can
    /// end.
    endless: Set<Global>,
}

impl ModuleAnalysis for Recursion {
    fn compute(module: &Module, context: &mut PassContext) -> Self {
        let graph = context.module_analysis::<CallGraph>(module);
        let is_demanded = |&function: &Global| {
            module
                .global(function)
                .attributes(Place::Function)
                .has(AttributeKind::AlwaysInline)
        };
        // Peel off those that call no such function, until only cycles and the ways to them are
        // left.
        let demanded = graph.components().flatten().copied().filter(is_demanded);
        let count_callees = |function| {
            (
                function,
                graph
                    .callees(function)
                    .iter()
                    .filter(|it| is_demanded(it))
                    .count(),
            )
        };
        let mut callees_left: Map<Global, usize> = demanded.map(count_callees).collect();
        let leaves = callees_left.iter().filter(|(_, count)| **count == 0);
        let mut ending = Vec::from_iter(leaves.map(|(&function, _)| function));
        while let Some(function) = ending.pop() {
            for caller in graph.callers(function) {
                if let Some(count) = callees_left.get_mut(caller) {
                    *count -= 1;
                    ending.extend((*count == 0).then_some(caller));
                }
            }
        }
        callees_left.retain(|_, count| *count > 0);
        Self {
            endless: callees_left.into_keys().collect(),
            graph,
        }
    }
}
