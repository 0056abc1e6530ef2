//! Where a run goes at a branch, also at one whose condition it does not know.

use super::memory::Datum;
use super::run::Run;
use crate::analysis::PostDominatorTree;
use crate::semantics::target_for;
use crate::support::hash::close;
use crate::{Block, Function, Inst, Op, Opcode, Set, Value};

impl Run<'_> {
    pub(super) fn branch(&mut self, f: &Function<'_>, branch: Inst) -> Option<()> {
        let from = f.block_of(branch);
        let condition = match f.op(branch) {
            Op::Br { target } => return self.enter(f, Some(from), target),
            Op::CondBr { condition, .. } => condition,
            Op::Switch { value, .. } => value,
            _ => return None,
        };
        let cases = f.cases(branch).filter_map(|(case, _)| f.as_int(case));
        self.bounds.extend(cases);
        let known = self.datum(condition).as_constant();
        let target = known.and_then(|constant| target_for(f, branch, constant));
        match target.or_else(|| self.only_way_to_site(f, from)) {
            Some(target) => self.enter(f, Some(from), target),
            None => self.skip_to_join(f, from),
        }
    }

    /// Goes to a block, and gives its phis the values of the edge, if that is known.
    pub(super) fn enter(&mut self, f: &Function<'_>, from: Option<Block>, to: Block) -> Option<()> {
        let is_phi = |&inst: &Inst| f.opcode(inst) == Opcode::Phi;
        let arrive = |phi: Inst| {
            let value = from.and_then(|from| f.incoming_value(phi, from));
            let datum = value.map_or(Datum::Unknown, |value| self.datum(value));
            (Value::from(phi), datum)
        };
        let phis = Vec::from_iter(f.instructions_in(to).take_while(is_phi).map(arrive));
        self.spend(phis.len())?;
        self.frame.at = f.instructions_in(to).nth(phis.len())?;
        self.frame.values.extend(phis);
        Some(())
    }

    /// The instructions that can run from `starts` on, before `end`.
    fn instructions_from(
        &self,
        f: &Function<'_>,
        starts: impl IntoIterator<Item = Block>,
        end: Option<Block>,
    ) -> Option<Vec<Inst>> {
        let is_before_end = |&block: &Block| Some(block) != end;
        let mut blocks = Set::from_iter(starts.into_iter().filter(is_before_end));
        close(&mut blocks, |block, blocks| {
            blocks.extend(f.successors(block).filter(is_before_end));
        });
        let all = Vec::from_iter(blocks.iter().flat_map(|&block| f.instructions_in(block)));
        self.spend(all.iter().map(|&inst| 1 + f.operands(inst).len()).sum())?;
        Some(all)
    }

    /// The one successor from which the run can get to the instruction in question.
    fn only_way_to_site(&self, f: &Function<'_>, from: Block) -> Option<Block> {
        if self.has_met_site || self.plan.pick.is_some() {
            return None;
        }
        let is_home = f.as_global() == self.plan.context.f.as_global();
        let leads_on = |inst: Inst| {
            if f.opcode(inst).is_call()
                && (f.called_global(inst)).is_some_and(|it| self.plan.callers.contains(&it))
            {
                return true;
            }
            // A function that is not on the way there has to return.
            let is_aside = !self.plan.callers.contains(&f.as_global());
            is_home && inst == self.plan.site || is_aside && f.opcode(inst) == Opcode::Ret
        };
        let mut ways = Vec::new();
        for successor in Set::from_iter(f.successors(from)) {
            if (self.instructions_from(f, [successor], None)?.into_iter()).any(leads_on) {
                ways.push(successor);
            }
        }
        match ways[..] {
            [only] => Some(only),
            _ => None,
        }
    }

    /// Goes on where all ways from a block meet, and forgets what any of them may have changed.
    fn skip_to_join(&mut self, f: &Function<'_>, from: Block) -> Option<()> {
        self.spend(f.blocks().map(|it| 1 + f.successors(it).count()).sum())?;
        let tree = PostDominatorTree::new(f.dominator_tree().cfg());
        let join = tree.immediate_post_dominator(from)?;
        let skipped = self.instructions_from(f, f.successors(from), Some(join))?;
        for &inst in &skipped {
            self.frame.values.swap_remove(&Value::from(inst));
        }
        for inst in skipped {
            if f.opcode(inst).is_call() {
                self.skip_call(f, inst)?;
            } else {
                self.forget_writes_of(f, inst)?;
            }
        }
        self.enter(f, None, join)
    }
}
