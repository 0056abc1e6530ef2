//! Which atomic orderings and flags an instruction may carry.

use super::{Checked, Rules, holds_only_floats, mismatch};
use crate::{Flags, Opcode, Ordering, Type};

impl<F: Fn(usize) -> Type> Rules<'_, F> {
    pub(super) fn orderings(&self) -> Checked<()> {
        use Ordering::*;
        let opcode = self.header.opcode;
        let failure = self.header.failure_ordering();
        let refused: &[Ordering] = match opcode {
            Opcode::Load => &[Release, AcquireRelease],
            Opcode::Store => &[Acquire, AcquireRelease],
            Opcode::Fence => &[Unordered, Monotonic],
            _ => &[Unordered],
        };
        let help = "`seq_cst` is allowed everywhere";
        if let Some(ordering) = self
            .header
            .ordering()
            .filter(|ordering| refused.contains(ordering))
        {
            return mismatch(
                None,
                format!("`{opcode}` cannot have the ordering `{ordering}`"),
                help,
            );
        }
        if let Some(ordering @ (Unordered | Release | AcquireRelease)) = failure {
            return mismatch(
                None,
                format!("a `cmpxchg` that fails only reads, so it cannot be `{ordering}`"),
                help,
            );
        }
        if matches!(opcode, Opcode::Load | Opcode::Store) && self.header.align().is_none() {
            return mismatch(
                None,
                format!("an atomic `{opcode}` must state its alignment"),
                "add `, align N`",
            );
        }
        Ok(())
    }

    #[inline]
    pub(super) fn flags(&self, result: Type) -> Checked<()> {
        let opcode = self.header.opcode;
        let flags = self.header.flags & Flags::PUBLIC;
        let extra = flags - opcode.allowed_flags();
        if !extra.is_empty() {
            return mismatch(
                None,
                format!("`{opcode}` cannot be `{extra}`"),
                "leave the flag out",
            );
        }
        if flags.intersects(Flags::FAST)
            && opcode != Opcode::FCmp
            && !holds_only_floats(self.module, result)
        {
            let problem = format!(
                "`{}` is for floating-point results, not {}",
                flags & Flags::FAST,
                self.display(result)
            );
            return mismatch(None, problem, "leave the fast-math flags out");
        }
        Ok(())
    }
}
