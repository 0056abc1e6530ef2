//! What a loop pass is given.
//!
//! The loops of the function are found once, before the first pass. While no block or edge has
//! changed, that snapshot answers every question. After a change, finding all loops again would
//! cost as much as the whole function, so only this loop's blocks are found again, by a walk back
//! from its latches to its header.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};
use std::rc::Rc;
use std::sync::Arc;

use irpipe_ir::analysis::{DominatorTree, Loop, Loops};
use irpipe_ir::{Block, Function, FunctionEditor, Inst, Metadata, Set, Value};

use crate::PassContext;

/// The loops of a function as they were before the first pass of a `loop(...)`.
pub(crate) struct LoopSnapshot {
    pub(crate) loops: Arc<Loops>,
    tree: Arc<DominatorTree>,
    cfg_revision: u64,
    /// Blocks from this index on are newer.
    block_capacity: usize,
}

impl LoopSnapshot {
    pub(crate) fn new(f: &Function, context: &mut PassContext) -> Self {
        Self {
            loops: context.analysis(f),
            tree: context.analysis(f),
            cfg_revision: f.cfg_revision(),
            block_capacity: f.block_capacity(),
        }
    }

    /// Each loop's header after those of the loops inside it, and otherwise in the order in which
    /// they run.
    pub(crate) fn headers_innermost_first(&self) -> impl Iterator<Item = Block> {
        let mut pending: Vec<Loop> = self
            .loops
            .iter()
            .filter(|found| found.parent().is_none())
            .collect();
        let mut outermost_first = Vec::new();
        while let Some(found) = pending.pop() {
            outermost_first.push(found.header());
            pending.extend(found.children());
        }
        outermost_first.into_iter().rev()
    }

    fn knows(&self, block: Block) -> bool {
        block.index() < self.block_capacity
    }
}

/// One loop of a function, open for changes. It dereferences to the function's [`FunctionEditor`],
/// but its own [`blocks`](Self::blocks) and [`instructions`](Self::instructions) are those of the
/// loop.
///
/// A [loop pass](crate::loop_pass!) gets the loop in two forms, and must leave the function's loops
/// so:
///
/// - **Simplified:** the loop is entered from one [`preheader`](Self::preheader) and has one
///   [`latch`](Self::latch), and its [`exits`](Self::exits) are reached only from inside it.
/// - **LCSSA:** a value of the loop is used outside it only through a phi in an exit block.
///
/// The answers are always those for the loop as it is now, so a pass may add blocks and go on
/// asking. They cost in proportion to the loop. An analysis of the whole function, asked for after
/// each change, does not.
pub struct LoopEditor<'e, 'm> {
    editor: &'e mut FunctionEditor<'m>,
    snapshot: &'e LoopSnapshot,
    original: Loop<'e>,
    /// The blocks as last found by a walk, with the CFG revision of that time.
    walked: RefCell<Option<(u64, Rc<Set<Block>>)>>,
}

impl<'m> Deref for LoopEditor<'_, 'm> {
    type Target = FunctionEditor<'m>;

    fn deref(&self) -> &FunctionEditor<'m> {
        self.editor
    }
}

impl<'m> DerefMut for LoopEditor<'_, 'm> {
    fn deref_mut(&mut self) -> &mut FunctionEditor<'m> {
        self.editor
    }
}

impl<'e, 'm> LoopEditor<'e, 'm> {
    pub(crate) fn new(
        editor: &'e mut FunctionEditor<'m>,
        snapshot: &'e LoopSnapshot,
        header: Block,
    ) -> Self {
        let original = snapshot
            .loops
            .innermost(header)
            .expect("a header is in its loop");
        Self {
            editor,
            snapshot,
            original,
            walked: RefCell::new(None),
        }
    }

    /// Whether it is still a loop. An earlier pass may have erased or unrolled it.
    pub(crate) fn exists(&self) -> bool {
        !self.is_erased(self.header())
            && self
                .predecessors(self.header())
                .any(|source| self.contains(source))
    }

    /// The block that every iteration starts in.
    pub fn header(&self) -> Block {
        self.original.header()
    }

    /// The block outside the loop that branches to its header. This is where invariant code goes.
    ///
    /// # Panics
    /// If the pass has removed it.
    #[track_caller]
    pub fn preheader(&self) -> Block {
        let mut entering = self
            .predecessors(self.header())
            .filter(|&source| !self.contains(source));
        entering
            .next()
            .expect("the loop is no longer entered from anywhere")
    }

    /// The block that goes back to the header.
    ///
    /// # Panics
    /// If the pass has removed it.
    #[track_caller]
    pub fn latch(&self) -> Block {
        let mut latches = self
            .predecessors(self.header())
            .filter(|&source| self.contains(source));
        latches
            .next()
            .expect("the loop no longer goes back to its header")
    }

    /// Whether the loop's `!llvm.loop` has the hint of this name, such as
    /// `llvm.loop.unroll.disable`, and does not set it to false.
    pub fn has_hint(&self, name: &str) -> bool {
        let is_on = |hint: Metadata| {
            let hint = self.as_node(hint)?;
            let value = hint
                .element(1)
                .and_then(|it| self.as_int(self.as_value(it)?));
            Some(self.as_string(hint.element(0)?)? == name && value != Some(0))
        };
        let branch = self.terminator(self.latch());
        let hints = branch.and_then(|it| self.as_node(self.attachment(it, "llvm.loop")?));
        hints.is_some_and(|hints| hints.references().any(|hint| is_on(hint) == Some(true)))
    }

    /// The blocks outside the loop that it can go to, each once.
    pub fn exits(&self) -> Vec<Block> {
        let targets = self.blocks().flat_map(|block| self.successors(block));
        Set::from_iter(targets.filter(|&target| !self.contains(target)))
            .into_iter()
            .collect()
    }

    /// 1 for a loop that is in no other.
    pub fn depth(&self) -> usize {
        self.original.depth()
    }

    /// The headers of the loops that were directly inside this one before the first pass, and are
    /// still there.
    pub fn children(&self) -> Vec<Block> {
        self.original
            .children()
            .map(Loop::header)
            .filter(|&header| !self.is_erased(header))
            .collect()
    }

    /// Whether a block is in the loop, or in a loop inside it.
    pub fn contains(&self, block: Block) -> bool {
        match self.changed_blocks() {
            Some(blocks) => blocks.contains(&block),
            None => self.original.contains(block),
        }
    }

    /// Whether a value is computed outside the loop, and so is the same in every iteration.
    pub fn is_invariant(&self, value: impl Into<Value>) -> bool {
        value
            .into()
            .as_inst()
            .is_none_or(|inst| !self.contains(self.block_of(inst)))
    }

    /// A snapshot of the loop's blocks, with those of inner loops. Each comes after those that
    /// dominate it.
    pub fn blocks(&self) -> std::vec::IntoIter<Block> {
        match self.changed_blocks() {
            Some(blocks) => Vec::from_iter(blocks.iter().copied()).into_iter(),
            None => Vec::from_iter(self.original.blocks()).into_iter(),
        }
    }

    /// As [`blocks`](Self::blocks), without those that were in an inner loop before the first pass.
    pub fn own_blocks(&self) -> std::vec::IntoIter<Block> {
        if self.changed_blocks().is_none() {
            return Vec::from_iter(self.original.own_blocks()).into_iter();
        }
        let innermost = |block| {
            self.snapshot
                .knows(block)
                .then(|| self.snapshot.loops.innermost(block))
                .flatten()
        };
        let is_own =
            |&block: &Block| innermost(block).is_none_or(|found| found.depth() <= self.depth());
        Vec::from_iter(self.blocks().filter(is_own)).into_iter()
    }

    /// A snapshot of the instructions of [`blocks`](Self::blocks). Apart from phis, each comes
    /// after those that it uses.
    pub fn instructions(&self) -> std::vec::IntoIter<Inst> {
        Vec::from_iter(
            self.blocks()
                .flat_map(|block| self.view().instructions_in(block)),
        )
        .into_iter()
    }

    /// The loop's blocks, if the snapshot no longer holds.
    fn changed_blocks(&self) -> Option<Rc<Set<Block>>> {
        let now = self.cfg_revision();
        if now == self.snapshot.cfg_revision {
            return None;
        }
        let mut walked = self.walked.borrow_mut();
        walked.take_if(|(revision, _)| *revision != now);
        Some(
            walked
                .get_or_insert_with(|| (now, Rc::new(self.find_blocks())))
                .1
                .clone(),
        )
    }

    fn find_blocks(&self) -> Set<Block> {
        let header = self.header();
        let mut leading_back = Set::from_iter([header]);
        for source in self.predecessors(header) {
            leading_back.extend(self.walk_back_to_header(source).into_iter().flatten());
        }
        // Walking forwards drops unreachable blocks, and puts each block after its dominators.
        let mut blocks = Set::from_iter([header]);
        let mut next = 0;
        while let Some(&block) = blocks.get_index(next) {
            next += 1;
            blocks.extend(
                self.successors(block)
                    .filter(|target| leading_back.contains(target)),
            );
        }
        blocks
    }

    /// The blocks from which `source` can be reached without passing the header. There are none to
    /// give if one of them lies above the header, since `source` then enters the loop and is no
    /// latch.
    fn walk_back_to_header(&self, source: Block) -> Option<Set<Block>> {
        let header = self.header();
        let mut blocks = Set::from_iter([header, source]);
        let mut next = 1;
        while let Some(&block) = blocks.get_index(next) {
            next += 1;
            if block == self.entry()
                || self.snapshot.knows(block) && self.snapshot.tree.dominates(block, header)
            {
                return None;
            }
            blocks.extend(self.predecessors(block));
        }
        Some(blocks)
    }
}
