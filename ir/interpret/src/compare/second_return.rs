//! The second return of `setjmp`, when a later callee jumps back to it.

use irpipe_ir::Inst;
use irpipe_ir::internal::{HashSet, hash_of};

use super::trial::{Trial, Verdict};
use crate::machine::{Call, Machine};
use crate::prove::may_return_twice;
use crate::value::{RuntimeValue, Scalar};
use crate::{Result, Sides, libc, not_modelled};

/// How often in a hundred an unknown function jumps back. `longjmp` itself always does.
const PERCENT_JUMPS: usize = 25;

impl Trial<'_, '_> {
    /// Notes the call that both sides stand at, if it can return again.
    pub(super) fn note_jump_target(&mut self, call: &Call, new_call: Option<&Call>) -> Result<()> {
        let is_outermost = |machine: &Machine<'_>| machine.frames.len() == 1;
        let f = self.old.function();
        if may_return_twice(&f, call.at.inst) && call.result.is_int() && is_outermost(self.old) {
            let new = new_call.unwrap_or(call).at.inst;
            if !self.new.as_deref().is_none_or(is_outermost) {
                return Err(not_modelled(
                    "a call that returns twice, and has moved to a callee",
                ));
            }
            self.jump_target = Some(Sides {
                old: call.at.inst,
                new,
            });
        }
        Ok(())
    }

    /// The call that this callee jumps back to, if it does. That happens once in a trial.
    pub(super) fn choose_jump(&mut self, key: u64, call: &Call) -> Option<Sides<Inst>> {
        let target = self.jump_target?;
        let name = str::from_utf8(call.name(self.old.module)).unwrap_or_default();
        // In a loop, values from before the target may have been made again, and are then lost.
        let path = &self.old.trace.path;
        let has_looped = HashSet::from_iter(path).len() < path.len();
        let is_jump = name.contains("longjmp")
            || !libc::is_known_to_llvm(name)
                && call.may_jump(self.old.module)
                && self.decide(hash_of(&(key, "jump")), PERCENT_JUMPS);
        if has_looped || !is_jump || call.at.inst == target.old {
            return None;
        }
        self.jump_target.take()
    }

    pub(super) fn jump_back(&mut self, target: Sides<Inst>, call: &Call) -> Result<(), Verdict> {
        if self.options.is_reported {
            let callee = self.old.show_callee(call);
            let outcome =
                format!("{callee} jumps back to the call that returns twice, which gives 1");
            self.record.call_results.push(outcome);
        }
        let result = || RuntimeValue::from(Scalar::new(1));
        self.old.return_again(target.old, result())?;
        self.on_new_side(
            |_| "goes on after the second return".into(),
            |machine| machine.return_again(target.new, result()),
        )?;
        Ok(())
    }
}
