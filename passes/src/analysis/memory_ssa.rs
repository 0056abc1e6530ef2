//! Memory SSA: all of memory as one variable, which each instruction that may write defines anew.
//!
//! See Novillo, "Memory SSA: a unified approach for sparsely representing memory operations"
//! (2007).

use irpipe_ir::analysis::DominanceFrontiers;
use irpipe_ir::semantics::{has_hidden_control_flow, is_plain_access, may_write};
use irpipe_ir::{Block, Function, Inst, Opcode, Set};

use super::alias::{AliasAnalysis, MemoryRange};
use crate::{PassContext, analysis};

analysis!(
    "memoryssa",
    "The write that each instruction comes after",
    MemorySsa,
    MemorySsa::new
);

/// How many writes and edges one walk looks at.
const WALK_LIMIT: usize = 256;

/// A state of memory, by what made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryState {
    /// Memory as the function found it.
    Entry,
    /// Memory just after this instruction, which may write.
    Written(Inst),
    /// Memory at the top of a block, where several states meet.
    Merged(Block),
}

/// The state of memory at each point of a function, and a walk to the write that a load sees.
///
/// It stays true while instructions that neither write nor allocate are added, replaced or erased,
/// though it has no answer for a new one.
///
/// ```
/// use irpipe::utilities::{AliasAnalysis, MemorySsa, MemoryState};
/// use irpipe::{Module, PassContext};
///
/// let module: Module = "
///     define i8 @f(ptr %given, i1 %flag) {
///       %own = alloca i8
///       store i8 1, ptr %own
///       br i1 %flag, label %side, label %join
///     side:
///       store i8 2, ptr %given
///       br label %join
///     join:
///       %read = load i8, ptr %own
///       ret i8 %read
///     }".parse()?;
/// let f = module.functions().next().unwrap();
/// let memory = PassContext::default().analysis::<MemorySsa>(&f);
/// let (store, load) = (f.instructions().nth(1).unwrap(), f.instructions().nth(5).unwrap());
/// assert_eq!(memory.before(load), Some(MemoryState::Merged(f.block_of(load))));
/// let seen = memory.clobber(&f, &mut AliasAnalysis::default(), load);
/// assert_eq!(seen, Some(MemoryState::Written(store)));
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
pub struct MemorySsa {
    /// By the index of an instruction.
    before: Vec<Option<MemoryState>>,
    /// By the index of a block.
    at_end: Vec<Option<MemoryState>>,
}

impl MemorySsa {
    fn new(f: &Function, context: &mut PassContext) -> Self {
        let mut memory = Self {
            before: vec![None; f.instruction_capacity()],
            at_end: vec![None; f.block_capacity()],
        };
        if has_hidden_control_flow(f) {
            return memory;
        }
        let tree = f.dominator_tree();
        // A slot that is made anew has lost what it held.
        let writes = |inst| {
            may_write(f, inst) || f.opcode(inst) == Opcode::Alloca && f.block_of(inst) != f.entry()
        };
        let writing = tree
            .preorder()
            .filter(|&block| f.instructions_in(block).any(writes));
        let joins = Set::from_iter(context.analysis::<DominanceFrontiers>(f).iterated(writing));
        for block in tree.preorder() {
            let mut state = match tree.immediate_dominator(block) {
                _ if joins.contains(&block) => Some(MemoryState::Merged(block)),
                Some(dominator) => memory.at_end[dominator.index()],
                None => Some(MemoryState::Entry),
            };
            for inst in f.instructions_in(block) {
                memory.before[inst.index()] = state;
                if writes(inst) {
                    state = Some(MemoryState::Written(inst));
                }
            }
            memory.at_end[block.index()] = state;
        }
        memory
    }

    /// The state just before an instruction. There is none in unreachable code, or in a function
    /// whose CFG does not show all its paths, as with `setjmp`.
    pub fn before(&self, inst: Inst) -> Option<MemoryState> {
        *self.before.get(inst.index())?
    }

    /// The state at the end of a block, which is what a [merge](MemoryState::Merged) gets from
    /// there.
    pub fn at_end(&self, block: Block) -> Option<MemoryState> {
        *self.at_end.get(block.index())?
    }

    /// The earliest state since which nothing has changed what a plain load or store accesses, as
    /// far as a short walk shows. It dominates the access.
    ///
    /// So two loads of one pointer with the same answer read the same. An answer that is a store
    /// may write there, and [`AliasAnalysis::alias`] tells whether it must.
    pub fn clobber(
        &self,
        f: &Function,
        aliases: &mut AliasAnalysis,
        access: Inst,
    ) -> Option<MemoryState> {
        if !is_plain_access(f, access) {
            return None;
        }
        let range = MemoryRange::of(f, access)?;
        let mut walk = Walk {
            memory: self,
            f,
            aliases,
            range,
            steps_left: WALK_LIMIT,
        };
        let mut state = self.before(access)?;
        while let Some(earlier) = walk.step_back(state) {
            state = earlier;
        }
        Some(state)
    }
}

struct Walk<'a> {
    memory: &'a MemorySsa,
    f: &'a Function<'a>,
    aliases: &'a mut AliasAnalysis,
    range: MemoryRange,
    steps_left: usize,
}

impl Walk<'_> {
    /// An earlier state that dominates this one, and in which the range holds the same.
    fn step_back(&mut self, state: MemoryState) -> Option<MemoryState> {
        match state {
            MemoryState::Entry => None,
            MemoryState::Written(inst) => self.past_write(inst, self.range),
            MemoryState::Merged(block) => self.past_merge(block),
        }
    }

    fn past_write(&mut self, write: Inst, range: MemoryRange) -> Option<MemoryState> {
        self.steps_left = self.steps_left.checked_sub(1)?;
        if range.is_made_by(write) || self.aliases.may_modify(self.f, write, &range) {
            return None;
        }
        self.memory.before(write)
    }

    /// All paths to a merge start from the state at the end of its immediate dominator.
    fn past_merge(&mut self, block: Block) -> Option<MemoryState> {
        let tree = self.f.dominator_tree();
        let goal = self.memory.at_end(tree.immediate_dominator(block)?)?;
        // The paths may go round a loop, in whose other iterations a value was another number.
        let range = self.range.in_any_iteration(self.f, block)?;
        let mut between = Set::from_iter([goal, MemoryState::Merged(block)]);
        let mut next = 1;
        while let Some(&state) = between.get_index(next) {
            next += 1;
            match state {
                MemoryState::Entry => return None,
                MemoryState::Written(inst) => _ = between.insert(self.past_write(inst, range)?),
                MemoryState::Merged(merge) => {
                    let sources = tree.cfg().predecessors(merge);
                    self.steps_left = self.steps_left.checked_sub(sources.len())?;
                    between.extend(sources.filter_map(|source| self.memory.at_end(source)));
                }
            }
        }
        Some(goal)
    }
}
