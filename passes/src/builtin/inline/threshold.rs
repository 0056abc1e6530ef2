//! How much code the inlining of one call may add. The numbers are LLVM's, in the units of
//! `cost.rs`.

use irpipe_ir::{AttributeKind, Function, Inst, Opcode, Place};

pub(super) const DEFAULT: i64 = 225;
const HINTED: i64 = 325;
const COLD: i64 = 45;
const SMALL_CODE: i64 = 50;
const SMALLEST_CODE: i64 = 5;
/// Inlining the only call of a local function adds no code, since the function then goes.
const LAST_CALL_BONUS: i64 = 15_000;
/// A call is cold if it is made in less than this share of the runs of its caller.
const COLD_FREQUENCY: f32 = 0.02;
/// How many bytes a call may add to a frame that is on the stack once for each level of a
/// recursion.
const RECURSIVE_STACK_BYTES: u64 = 1024;

/// What is known of a call apart from the code of the two functions.
pub(super) struct Circumstances {
    /// How often it is made in one run of the caller.
    pub(super) frequency: f32,
    /// Whether nothing else uses the callee, now or in another module.
    pub(super) is_last_call: bool,
    /// Whether the caller can call itself, and so have many frames at once.
    pub(super) is_in_recursion: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Threshold {
    pub(super) with_branches: i64,
    /// Code without branches is favoured, since it joins the caller's block.
    pub(super) straight: i64,
    /// What is added to either for a callee that is mostly vector code.
    pub(super) vector_bonus: i64,
    /// How many bytes the callee may add to the caller's frame.
    pub(super) stack_bytes: u64,
}

impl Threshold {
    pub(super) fn new(
        default: i64,
        caller: &Function,
        call: Inst,
        callee: &Function,
        circumstances: Circumstances,
    ) -> Self {
        let ours = caller.info().attributes(Place::Function);
        let theirs = callee.info().attributes(Place::Function);
        let last_call_bonus = if circumstances.is_last_call {
            LAST_CALL_BONUS
        } else {
            0
        };
        let stack_bytes = if circumstances.is_in_recursion {
            RECURSIVE_STACK_BYTES
        } else {
            u64::MAX
        };
        let flat = |threshold| Self {
            with_branches: threshold,
            straight: threshold,
            vector_bonus: 0,
            stack_bytes,
        };

        if leads_to_unreachable(caller, call) {
            return flat(0);
        }
        if ours.has(AttributeKind::MinSize) {
            return flat(default.min(SMALLEST_CODE) + last_call_bonus);
        }
        if circumstances.frequency < COLD_FREQUENCY {
            return flat(default.min(COLD));
        }
        let base = if theirs.has(AttributeKind::InlineHint) {
            default.max(HINTED)
        } else if ours.has(AttributeKind::OptimizeForSize) {
            default.min(SMALL_CODE)
        } else {
            default
        };
        let with_branches = base.saturating_add(last_call_bonus);
        Self {
            with_branches,
            straight: with_branches.saturating_add(base / 2),
            vector_bonus: base.saturating_add(base / 2),
            stack_bytes,
        }
    }
}

/// Such a path reports an error, and runs at most once.
fn leads_to_unreachable(f: &Function, call: Inst) -> bool {
    let onward = f.result_target(call).unwrap_or(f.block_of(call));
    f.terminator(onward)
        .is_some_and(|last| f.opcode(last) == Opcode::Unreachable)
}
