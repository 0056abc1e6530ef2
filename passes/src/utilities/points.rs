//! Places to insert at, found in constant time however many phis a block has.

use std::cmp::Ordering;

use irpipe_ir::analysis::DominatorTree;
use irpipe_ir::{
    Block, Builder, Function, FunctionEditor, Inst, Map, Op, Opcode, Result, Set, Value,
};

use crate::PassContext;

/// A place to insert at.
#[derive(Clone, Copy)]
pub(crate) enum Point {
    Top(Block),
    After(Inst),
}

impl Point {
    pub(crate) fn builder<'e, 'm>(self, f: &'e mut FunctionEditor<'m>) -> Builder<'e, 'm> {
        match self {
            Self::Top(block) => f.at_top(block),
            Self::After(inst) => f.after(inst),
        }
    }

    pub(crate) fn block(self, f: &Function) -> Block {
        match self {
            Self::Top(block) => block,
            Self::After(inst) => f.block_of(inst),
        }
    }

    /// Below the allocas at the top of the entry block.
    pub(crate) fn below_entry_allocas(f: &Function) -> Self {
        let allocas = f
            .instructions_in(f.entry())
            .take_while(|&inst| f.opcode(inst) == Opcode::Alloca);
        allocas.last().map_or(Self::Top(f.entry()), Self::After)
    }
}

/// Whether a block holds nothing but phis and a `catchswitch`, and so has no room for other code.
pub(crate) fn is_dispatch(f: &Function, block: Block) -> bool {
    f.terminator(block)
        .is_some_and(|last| f.opcode(last) == Opcode::CatchSwitch)
}

/// Remembers where the ordinary code of each block starts. It holds until a phi or pad is erased.
#[derive(Default)]
pub(crate) struct Starts(Map<Block, Point>);

impl Starts {
    /// Below the phis and any exception pad.
    pub(crate) fn of(&mut self, f: &Function, block: Block) -> Point {
        let is_fixed = |&inst: &Inst| f.opcode(inst) == Opcode::Phi || f.opcode(inst).is_pad();
        let find = || {
            f.instructions_in(block)
                .take_while(is_fixed)
                .last()
                .map_or(Point::Top(block), Point::After)
        };
        *self.0.entry(block).or_insert_with(find)
    }

    /// The first places where a result can be used, one on each path that leaves its definition.
    ///
    /// An edge that carries the result of an `invoke` or `callbr` is split unless that place is its own and is above
    /// every use.
    pub(crate) fn after_definition(
        &mut self,
        f: &mut FunctionEditor,
        context: &mut PassContext,
        inst: Inst,
    ) -> Result<Vec<Point>> {
        let block = f.block_of(inst);
        let edges = match f.op(inst) {
            Op::Phi { .. } if is_dispatch(f, block) => {
                return Ok(self.past_dispatch(f, &context.analysis(f), block));
            }
            Op::Phi { .. } => return Ok(vec![self.of(f, block)]),
            Op::Invoke { normal, .. } => vec![normal],
            Op::CallBr { .. } => f.targets(inst).collect(),
            _ => return Ok(vec![Point::After(inst)]),
        };
        let mut points = Vec::new();
        for (edge, mut target) in edges.into_iter().enumerate() {
            let is_shared = f.predecessors(target).nth(1).is_some();
            if is_shared
                || f.view()
                    .phis(target)
                    .any(|phi| f.operands(phi).any(|value| value == inst))
            {
                target = split_edge(f, inst, edge, target)?;
            }
            points.push(self.of(f, target));
        }
        Ok(points)
    }

    /// The first blocks with room for code that only `dispatch` leads to.
    fn past_dispatch(&mut self, f: &Function, tree: &DominatorTree, dispatch: Block) -> Vec<Point> {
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

/// Splits the edge that is number `edge` of a terminator, and names the new block as LLVM does.
#[track_caller]
pub(crate) fn split_edge(
    f: &mut FunctionEditor,
    terminator: Inst,
    edge: usize,
    target: Block,
) -> Result<Block> {
    let name = [
        f.name_of(f.block_of(terminator)),
        &b"."[..],
        f.name_of(target),
        b"_crit_edge",
    ]
    .concat();
    f.split_edge(terminator, edge, name)
}

/// The name of a value with something appended.
pub(crate) fn suffixed(f: &Function, value: impl Into<Value>, suffix: &str) -> Vec<u8> {
    [f.name_of(value), suffix.as_bytes()].concat()
}

/// Compares the places of two instructions of one block.
#[inline]
pub(crate) fn order_in_block(f: &Function, first: Inst, second: Inst) -> Ordering {
    if f.comes_before(first, second) {
        Ordering::Less
    } else {
        (first != second).cmp(&false)
    }
}

/// The block at whose end a phi reads the operand at `position`; none for other instructions.
pub(crate) fn incoming_block(f: &Function, user: Inst, position: usize) -> Option<Block> {
    (f.opcode(user) == Opcode::Phi).then(|| f.operand(user, position | 1).as_block())?
}
