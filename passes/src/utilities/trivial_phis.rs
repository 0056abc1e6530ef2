//! Phis that merge only one value.

use std::collections::VecDeque;

use irpipe_ir::analysis::DominatorTree;
use irpipe_ir::{Constant, Function, FunctionEditor, Inst, Opcode, Result, Set, Value};

use super::ValueFacts;

/// The value that all entries of a phi have, apart from those that give the phi itself. The phi can
/// be replaced by it.
pub fn only_incoming_value(f: &Function, phi: Inst) -> Option<Value> {
    let mut values = f
        .incoming(phi)
        .map(|(value, _)| value)
        .filter(|&value| value != phi);
    let first = values.next()?;
    values.all(|other| other == first).then_some(first)
}

/// Replaces those of `phis` that are trivial, or become so, and returns how many are left.
pub(super) fn remove_trivial_phis(
    f: &mut FunctionEditor,
    tree: &DominatorTree,
    phis: &[Inst],
) -> Result<usize> {
    let is_trivial = |&phi: &Inst| only_value(f, tree, phi).is_some();
    let mut pending: VecDeque<Inst> = phis.iter().copied().filter(is_trivial).collect();
    if pending.is_empty() {
        return Ok(phis.len());
    }
    let mut left = Set::from_iter(phis.iter().copied());
    while let Some(phi) = pending.pop_front() {
        if left.contains(&phi)
            && let Some(value) = only_value(f, tree, phi)
        {
            left.swap_remove(&phi);
            let users = f.view().uses(phi).map(|found| found.user());
            pending.extend(users.filter(|&user| f.opcode(user) == Opcode::Phi));
            f.replace_all(&[(phi, value)])?;
        }
    }
    Ok(left.len())
}

/// The one value that a phi can be replaced by, if its entries hold no other apart from `undef`,
/// `poison` and itself.
pub(super) fn only_value(f: &Function, tree: &DominatorTree, phi: Inst) -> Option<Value> {
    let mut common = None;
    let mut undef = None;
    let mut has_poison = false;
    for (value, from) in f.incoming(phi) {
        match f.constant(value) {
            _ if value == phi => {}
            Some(Constant::Poison) => has_poison |= tree.is_reachable(from),
            Some(Constant::Undef) => undef = Some(value),
            _ if *common.get_or_insert(value) != value => return None,
            _ => {}
        }
    }
    let Some(common) = common else {
        return Some(undef.unwrap_or(f.poison(f.type_of(phi))));
    };

    // An undefined entry may be taken for any value, but only for one that exists on that edge too.
    let block = f.block_of(phi);
    let is_above = || {
        common
            .as_inst()
            .is_none_or(|inst| f.block_of(inst) != block && tree.is_available_before(f, inst, phi))
    };
    let is_safe = match undef {
        // Poison is worse than `undef`, so it cannot take its place.
        Some(_) => is_above() && ValueFacts::new(f, tree).is_never_poison(common, Some(block)),
        None => !has_poison || is_above(),
    };
    is_safe.then_some(common)
}
