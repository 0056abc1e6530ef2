//! Places to insert at.
//!
//! The editor's own [`at_start`](FunctionEditor::at_start) walks over a block's phis each time.
//! That is quadratic for a pass that inserts once for each of them, so such a pass keeps what it
//! has found in a [`BlockStarts`].

use irpipe_ir::analysis::DominatorTree;
use irpipe_ir::{
    Block, Builder, Function, FunctionEditor, Inst, Map, Op, Opcode, Result, Set, Value,
};

use crate::PassContext;

/// A place to insert at. Unlike a [`Builder`], it does not borrow the function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InsertPoint {
    /// The very top of a block.
    Top(Block),
    /// Just after an instruction.
    After(Inst),
}

impl InsertPoint {
    /// Below the allocas at the top of the entry block.
    pub fn below_entry_allocas(f: &Function) -> Self {
        Self::below(f, f.entry(), |opcode| opcode == Opcode::Alloca)
    }

    /// Below those instructions at the top of a block that are `leading`.
    fn below(f: &Function, block: Block, is_leading: impl Fn(Opcode) -> bool) -> Self {
        let leading = f
            .instructions_in(block)
            .take_while(|&inst| is_leading(f.opcode(inst)));
        leading.last().map_or(Self::Top(block), Self::After)
    }

    /// A builder that inserts here.
    pub fn builder<'e, 'm>(self, f: &'e mut FunctionEditor<'m>) -> Builder<'e, 'm> {
        match self {
            Self::Top(block) => f.at_top(block),
            Self::After(inst) => f.after(inst),
        }
    }

    /// The block that it is in.
    pub fn block(self, f: &Function) -> Block {
        match self {
            Self::Top(block) => block,
            Self::After(inst) => f.block_of(inst),
        }
    }
}

/// Whether a block holds nothing but phis and a `catchswitch`, and so has no room for other code.
pub fn is_dispatch(f: &Function, block: Block) -> bool {
    f.terminator(block)
        .is_some_and(|last| f.opcode(last) == Opcode::CatchSwitch)
}

/// Remembers where the ordinary code of each block starts. It holds until a phi or a pad is added
/// or erased.
#[derive(Debug, Default)]
pub struct BlockStarts(Map<Block, InsertPoint>);

impl BlockStarts {
    /// Below the phis of a block and any exception pad.
    pub fn of(&mut self, f: &Function, block: Block) -> InsertPoint {
        let find =
            || InsertPoint::below(f, block, |opcode| opcode == Opcode::Phi || opcode.is_pad());
        *self.0.entry(block).or_insert_with(find)
    }

    /// The first places where a result can be used, one on each path that leaves its definition
    /// with it.
    ///
    /// The result of an `invoke` or `callbr` exists only on an edge. That edge gets a block of its
    /// own if its target can be reached in another way, or has a phi that uses the result.
    pub fn on_each_path_from(
        &mut self,
        f: &mut FunctionEditor,
        context: &mut PassContext,
        inst: Inst,
    ) -> Result<Vec<InsertPoint>> {
        let block = f.block_of(inst);
        let targets: Vec<Block> = match f.op(inst) {
            Op::Phi { .. } if is_dispatch(f, block) => {
                return Ok(self.past_dispatch(f, &context.analysis(f), block));
            }
            Op::Phi { .. } => return Ok(vec![self.of(f, block)]),
            Op::Invoke { .. } | Op::CallBr { .. } => match f.result_target(inst) {
                Some(only) => vec![only],
                None => f.targets(inst).collect(),
            },
            _ => return Ok(vec![InsertPoint::After(inst)]),
        };
        let mut points = Vec::new();
        for (edge, target) in targets.into_iter().enumerate() {
            let name = edge_name(f, block, target);
            let target = f.block_for_result(inst, edge, name)?;
            points.push(self.of(f, target));
        }
        Ok(points)
    }

    /// The first blocks with room for code that only `dispatch` leads to.
    fn past_dispatch(
        &mut self,
        f: &Function,
        tree: &DominatorTree,
        dispatch: Block,
    ) -> Vec<InsertPoint> {
        let mut blocks = Set::from_iter([dispatch]);
        let mut next = 0;
        let mut points = Vec::new();
        while let Some(&block) = blocks.get_index(next) {
            next += 1;
            if is_dispatch(f, block) {
                blocks.extend(
                    f.successors(block)
                        .filter(|&target| tree.dominates(dispatch, target)),
                );
            } else {
                points.push(self.of(f, block));
            }
        }
        points
    }
}

/// Gives each edge from a fork to a join a block, where code can run on that edge alone, and
/// returns how many there were. An edge from an `indirectbr` or to an exception pad has no room for
/// one.
#[track_caller]
pub fn split_critical_edges(f: &mut FunctionEditor) -> Result<usize> {
    // A split leaves the number of edges at both its ends as it was, so the old graph serves
    // throughout.
    let cfg = f.dominator_tree().cfg().clone();
    let mut count = 0;
    for block in f.blocks() {
        let (Some(fork), 2..) = (f.terminator(block), cfg.successors(block).len()) else {
            continue;
        };
        for (edge, target) in cfg.successors(block).enumerate() {
            if cfg.predecessors(target).len() > 1 && f.can_split_edge(fork, edge) {
                let name = edge_name(f, block, target);
                f.split_edge(fork, edge, name)?;
                count += 1;
            }
        }
    }
    Ok(count)
}

/// The name that LLVM gives a block on the edge between two others.
fn edge_name(f: &Function, source: Block, target: Block) -> Vec<u8> {
    [
        f.name_of(source),
        &b"."[..],
        f.name_of(target),
        b"_crit_edge",
    ]
    .concat()
}

/// The name of a value with something appended, for a new value that is derived from it.
pub fn suffixed(f: &Function, value: impl Into<Value>, suffix: &str) -> Vec<u8> {
    [f.name_of(value), suffix.as_bytes()].concat()
}

/// The block at whose end a phi reads the operand at `position`; none for other instructions.
pub fn incoming_block(f: &Function, user: Inst, position: usize) -> Option<Block> {
    // A phi's operands are pairs of a value and a block.
    let block_position = position | 1;
    (f.opcode(user) == Opcode::Phi).then(|| f.operand(user, block_position).as_block())?
}
