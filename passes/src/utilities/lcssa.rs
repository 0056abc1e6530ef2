//! Loop-closed SSA form: a value that is computed in a loop is used outside it only by phis in the
//! loop's exit blocks.
//!
//! ```text
//! body:                              body:
//!   %sum = add ...                     %sum = add ...
//!   br i1 %more, %body, %done          br i1 %more, %body, %done
//! done:                              done:
//!                                      %sum.lcssa = phi [ %sum, %body ]
//!   ret %sum                           ret %sum.lcssa
//! ```
//!
//! A pass that changes a loop then has only those phis to mend.
//!
//! Call a block outside a loop whose immediate dominator is inside it a *gate*. Every exit block
//! that the value reaches is a gate, and so is every block where paths from different exits meet. A
//! use gets the phi of the gate that dominates it, and that phi's entries are found in the same
//! way. Where a value leaves several loops, the gate is that of the outermost, so each use is
//! changed once, however deep the nest.

use irpipe_ir::analysis::{DominatorTree, Loop, Loops};
use irpipe_ir::{Block, Function, FunctionEditor, Inst, Map, Result, Use, Value};

use super::{can_be_chosen, incoming_block, needs_definition, suffixed};
use crate::PassContext;

/// Each use that breaks LCSSA form, with the instruction that it uses.
///
/// Tokens are exempt, since no phi may carry one, and so are lifetime markers and uses in
/// unreachable blocks.
pub fn lcssa_violations(f: &Function, loops: &Loops) -> Vec<(Inst, Use)> {
    let mut violations = Vec::new();
    for found in loops.iter() {
        for inst in found
            .own_blocks()
            .flat_map(|block| f.instructions_in(block))
        {
            violations.extend(
                uses_outside(f, f.dominator_tree(), found, inst).map(|operand| (inst, operand)),
            );
        }
    }
    violations
}

/// The block in which an operand is read.
fn reading_block(f: &Function, operand: Use) -> Block {
    incoming_block(f, operand.user(), operand.position()).unwrap_or(f.block_of(operand.user()))
}

fn uses_outside(
    f: &Function,
    tree: &DominatorTree,
    found: Loop,
    inst: Inst,
) -> impl Iterator<Item = Use> {
    f.uses(inst).filter(move |&operand| {
        let block = reading_block(f, operand);
        !found.contains(block)
            && tree.is_reachable(block)
            && can_be_chosen(f, inst)
            && !needs_definition(f, operand)
    })
}

/// Puts every loop in LCSSA form, and returns how many phis that took. The CFG does not change.
///
/// ```
/// use irpipe::{Module, PassContext};
/// use irpipe::utilities::form_lcssa;
///
/// let mut module: Module = "
///     define i1 @f(ptr %flag) {
///       br label %wait
///     wait:
///       %busy = load volatile i1, ptr %flag
///       br i1 %busy, label %wait, label %done
///     done:
///       ret i1 %busy
///     }".parse()?;
/// let mut f = module.edit(module.find_global("f").unwrap())?;
/// form_lcssa(&mut f, &mut PassContext::default())?;
/// assert!(f.to_string().contains("%busy.lcssa = phi i1 [ %busy, %wait ]"));
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
#[track_caller]
pub fn form_lcssa(f: &mut FunctionEditor, context: &mut PassContext) -> Result<usize> {
    let loops = context.analysis::<Loops>(f);
    let mut pending = Vec::from_iter(
        lcssa_violations(f, &loops)
            .into_iter()
            .map(|(inst, _)| inst),
    );
    pending.dedup();
    if pending.is_empty() {
        return Ok(0);
    }
    let tree = context.analysis::<DominatorTree>(f);
    let gates = gates(&tree, &loops);
    let mut count = 0;
    while let Some(inst) = pending.pop() {
        let Some(found) = loops.innermost(f.block_of(inst)) else {
            continue;
        };
        let phis = Closer {
            tree: &tree,
            nest: vec![found],
            gates: &gates,
            inst,
            phis: Map::default(),
        }
        .close(f)?;
        count += phis.len();
        // A new phi may stand in another loop, which follows this one, and be used outside that.
        pending.extend(phis);
    }
    Ok(count)
}

/// The gates of each loop, by its header, in the preorder of the dominator tree.
fn gates(tree: &DominatorTree, loops: &Loops) -> Map<Block, Vec<Block>> {
    let mut gates = Map::<Block, Vec<Block>>::default();
    for block in tree.preorder() {
        let above = tree
            .immediate_dominator(block)
            .and_then(|above| loops.innermost(above));
        for left in std::iter::successors(above, |found| found.parent())
            .take_while(|found| !found.contains(block))
        {
            gates.entry(left.header()).or_default().push(block);
        }
    }
    gates
}

/// Leads the uses of one instruction out of the loops round it.
struct Closer<'a> {
    tree: &'a DominatorTree,
    /// The loops round the instruction, from the innermost as far out as has been needed.
    nest: Vec<Loop<'a>>,
    gates: &'a Map<Block, Vec<Block>>,
    inst: Inst,
    /// The phi of each gate that has needed one.
    phis: Map<Block, Inst>,
}

impl<'a> Closer<'a> {
    #[track_caller]
    fn close(mut self, f: &mut FunctionEditor) -> Result<Vec<Inst>> {
        for operand in Vec::from_iter(uses_outside(f, self.tree, self.nest[0], self.inst)) {
            let value = self.value_in(f, reading_block(f, operand))?;
            f.set_operand(operand.user(), operand.position(), value)?;
        }
        let mut filled = 0;
        while let Some((&gate, &phi)) = self.phis.get_index(filled) {
            filled += 1;
            let mut entries = Vec::new();
            for source in self.tree.cfg().predecessors(gate) {
                entries.push((self.value_in(f, source)?, source));
            }
            f.extend_incoming(phi, &entries)?;
        }
        Ok(self.phis.into_values().collect())
    }

    /// The outermost loop round the instruction that a block is not in.
    fn outermost_without(&mut self, block: Block) -> Option<Loop<'a>> {
        while let Some(last) = self.nest.last().filter(|last| !last.contains(block))
            && let Some(parent) = last.parent()
        {
            self.nest.push(parent);
        }
        let left = self.nest.partition_point(|found| !found.contains(block));
        self.nest[..left].last().copied()
    }

    /// What stands for the instruction in a block that it dominates.
    #[track_caller]
    fn value_in(&mut self, f: &mut FunctionEditor, block: Block) -> Result<Value> {
        let ty = f.type_of(self.inst);
        if !self.tree.is_reachable(block) {
            return Ok(f.poison(ty));
        }
        let Some(left) = self.outermost_without(block) else {
            return Ok(self.inst.into());
        };
        let gates = &self.gates[&left.header()];
        // No gate dominates another, so the one above this block is the last that starts at or
        // before it.
        let position = self.tree.subtree(block).start;
        let started = gates.partition_point(|&gate| self.tree.subtree(gate).start <= position);
        let gate = gates[started - 1];
        if let Some(&phi) = self.phis.get(&gate) {
            return Ok(phi.into());
        }
        // Through a row of loops the suffix is not repeated, or the names would grow with the
        // square of its length.
        let is_closed_already = f
            .name_of(self.inst)
            .windows(SUFFIX.len())
            .any(|part| part == SUFFIX.as_bytes());
        let name = if is_closed_already {
            stem(f.name_of(self.inst))
        } else {
            suffixed(f, self.inst, SUFFIX)
        };
        let location = f.location_of(self.inst);
        let phi = f.at_top(gate).named(name).located(location).phi(ty, &[])?;
        self.phis.insert(gate, phi);
        Ok(phi.into())
    }
}

const SUFFIX: &str = ".lcssa";

/// A name without the number that made it unique.
fn stem(name: &[u8]) -> Vec<u8> {
    let digits = name
        .iter()
        .rev()
        .take_while(|byte| byte.is_ascii_digit())
        .count();
    name[..name.len() - digits].to_vec()
}
