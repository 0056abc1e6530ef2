//! What the lints of one function share: which blocks run, and what a value is known to be.

use std::cell::{Cell, OnceCell};

use super::address::heap_size;
use super::flow::following;
use super::slots::Slots;
use super::trial::{self, Shared};
use crate::analysis::{DominatorTree, Loops, PostDominatorTree};
use crate::model::handle::Tag;
use crate::semantics::{intrinsic_kind, target_for, underlying_object};
use crate::{Block, Constant, Function, Inst, IntrinsicKind, Op, Place, Set, Value};

/// The searches in a function may visit this many instructions, and more for each of its own.
const STEPS_PER_FUNCTION: usize = 1 << 18;
const STEPS_PER_INSTRUCTION: usize = 16;

/// One walk gives up after this many instructions, and leaves steps for the others.
const LONGEST_WALK: usize = 2048;

/// The steps that searches may still take. Those that nest would otherwise take quadratic time.
pub(super) struct Budget(Cell<usize>);

impl Budget {
    pub fn new(steps: usize) -> Self {
        Self(Cell::new(steps))
    }

    /// Pays for so many steps, or says that no more can be paid for.
    pub fn spend(&self, steps: usize) -> Option<()> {
        let left = self.0.get().checked_sub(steps);
        self.0.set(left.unwrap_or(0));
        left.map(drop)
    }
}

pub(super) struct Context<'a> {
    pub f: &'a Function<'a>,
    pub tree: &'a DominatorTree,
    pub slots: Slots,
    /// Whether an established compiler or LLVM's optimizer wrote the function. Such code does on
    /// purpose much that in a new front end is a slip, so the lints ask more proof of it.
    pub is_compiler_output: bool,
    /// Whether `undef` or `poison` is an operand anywhere. Most functions have neither.
    pub has_undefined: bool,
    /// By [`Block::index`].
    can_run: Vec<bool>,
    steps: Budget,
    /// Trial runs can use up any budget, so they have their own.
    pub trial_steps: Budget,
    /// There is none where one function is linted alone.
    pub shared: Option<&'a Shared>,
    // Few functions need these, so they are found on first need.
    post_dominators: OnceCell<PostDominatorTree>,
    loops: OnceCell<Loops>,
    saves_stack: OnceCell<bool>,
}

impl<'a> Context<'a> {
    pub fn new(f: &'a Function<'a>, shared: Option<&'a Shared>) -> Self {
        let tree = f.dominator_tree();
        let is_compiler_output = is_compiler_output(f);
        Self {
            f,
            tree,
            slots: Slots::new(f, tree, is_compiler_output),
            is_compiler_output,
            has_undefined: has_undefined(f),
            can_run: blocks_that_can_run(f),
            steps: Budget::new(
                STEPS_PER_FUNCTION + STEPS_PER_INSTRUCTION * f.instruction_capacity(),
            ),
            trial_steps: trial::budget(f, shared),
            shared,
            post_dominators: OnceCell::new(),
            loops: OnceCell::new(),
            saves_stack: OnceCell::new(),
        }
    }

    /// Pays for a search of so many instructions, or says that no more can be paid for.
    pub fn spend(&self, steps: usize) -> Option<()> {
        self.steps.spend(steps)
    }

    /// The instructions that can run from `starts` on in `f`, which may be a callee, nearest first.
    /// One that `stops` is included, and what follows it is not. There is no answer if they are too
    /// many.
    pub fn reached(
        &self,
        f: &Function<'_>,
        starts: impl IntoIterator<Item = Inst>,
        stops: impl Fn(Inst) -> bool,
    ) -> Option<Set<Inst>> {
        let mut found = Set::from_iter(starts);
        let mut next = 0;
        while let Some(&inst) = found.get_index(next) {
            self.spend(1)?;
            if !stops(inst) {
                found.extend(following(f, inst));
            }
            next += 1;
            if found.len() > LONGEST_WALK {
                return None;
            }
        }
        Some(found)
    }

    /// The blocks that every path to `block` passes, nearest first.
    pub fn dominators(&self, block: Block) -> impl Iterator<Item = Block> {
        let parent = |&block: &Block| self.tree.immediate_dominator(block);
        std::iter::successors(parent(&block), parent)
    }

    /// Whether a path leads to the block that no constant condition rules out.
    pub fn can_run(&self, block: Block) -> bool {
        self.can_run[block.index()]
    }

    /// Whether every path through the function passes the block, so that no condition guards it.
    pub fn always_runs(&self, block: Block) -> bool {
        self.post_dominates(block, self.f.entry())
    }

    /// Whether every path on from `earlier` passes `later`.
    pub fn post_dominates(&self, later: Block, earlier: Block) -> bool {
        later == earlier
            || self
                .post_dominators
                .get_or_init(|| PostDominatorTree::new(self.tree.cfg()))
                .post_dominates(later, earlier)
    }

    /// Whether undefined behaviour in the block is a fault. Inlining and generic code leave it
    /// behind conditions that never hold, so a compiler answers only for what always runs.
    pub fn is_meant_to_run(&self, block: Block) -> bool {
        !self.is_compiler_output || self.always_runs(block)
    }

    pub fn loops(&self) -> &Loops {
        self.loops.get_or_init(|| Loops::new(self.tree))
    }

    /// A function that saves the stack pointer manages its slots on purpose.
    pub fn saves_stack(&self) -> bool {
        let is_save = |inst| intrinsic_kind(self.f, inst) == Some(IntrinsicKind::Stacksave);
        *self
            .saves_stack
            .get_or_init(|| self.f.instructions().any(is_save))
    }

    /// The constant or address that `user` gets in `value`, where that is loaded from a variable
    /// whose content is known; else `value` itself.
    pub fn known(&self, value: Value, user: Inst) -> Value {
        let f = self.f;
        let store = value
            .as_inst()
            .and_then(|load| self.slots.store_read_by(f, load));
        // A condition may test the same variable, as in `if (d != 0) n / d`, so there must be none
        // on the way. A test for null does not change the size of a block of the heap.
        let is_unguarded = |&store: &Inst| {
            f.comes_before(store, user)
                || self.always_runs(f.block_of(user))
                || heap_size(f, underlying_object(f, f.operand(store, 0))).is_some()
                    && self.tree.dominates(f.block_of(store), f.block_of(user))
        };
        store
            .filter(is_unguarded)
            .map_or(value, |store| f.operand(store, 0))
    }
}

/// Only the function itself can tell, since any front end may sign its module with `!llvm.ident`.
/// rustc, Zig and the optimizer mark the functions whose address does not matter.
fn is_compiler_output(f: &Function<'_>) -> bool {
    /// clang and LDC give one of these to each function that they write.
    const COMPILERS_ATTRIBUTES: [&str; 3] = [
        "target-cpu",
        "no-trapping-math",
        "stack-protector-buffer-size",
    ];
    let own = f.info().attributes(Place::Function);
    f.info().unnamed_addr().is_some()
        || COMPILERS_ATTRIBUTES
            .iter()
            .any(|key| own.string(key).is_some())
}

fn has_undefined(f: &Function<'_>) -> bool {
    let mut uniform = f
        .body()
        .arena
        .operands()
        .iter()
        .filter(|raw| raw.tag() == Tag::Uniform);
    uniform.any(|&raw| {
        matches!(
            f.constant(f.value(raw)),
            Some(Constant::Undef | Constant::Poison)
        )
    })
}

fn blocks_that_can_run(f: &Function<'_>) -> Vec<bool> {
    let mut can_run = vec![false; f.block_capacity()];
    let mut waiting = Vec::from_iter(f.blocks().next());
    while let Some(block) = waiting.pop() {
        if std::mem::replace(&mut can_run[block.index()], true) {
            continue;
        }
        match f.terminator(block).and_then(|last| only_target(f, last)) {
            Some(target) => waiting.push(target),
            None => waiting.extend(f.successors(block)),
        }
    }
    can_run
}

/// Where a branch or switch on a constant goes.
fn only_target(f: &Function<'_>, terminator: Inst) -> Option<Block> {
    let (Op::CondBr {
        condition: value, ..
    }
    | Op::Switch { value, .. }) = f.op(terminator)
    else {
        return None;
    };
    target_for(f, terminator, constant_behind(f, value)?)
}

/// The constant that a condition is. A front end that folds nothing guards `n / 0` with
/// `icmp eq 0, 0`.
fn constant_behind(f: &Function<'_>, condition: Value) -> Option<Value> {
    let Some(inst) = condition.as_inst() else {
        return Some(condition);
    };
    match f.op(inst) {
        Op::ICmp { lhs, rhs, .. } => f.fold(inst, &[lhs, rhs]),
        _ if intrinsic_kind(f, inst) == Some(IntrinsicKind::Expect) => {
            f.call_arguments(inst).next()
        }
        _ => None,
    }
}
