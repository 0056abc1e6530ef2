//! Removes new phis that merge only one value.

use std::collections::VecDeque;

use irpipe_ir::analysis::DominatorTree;
use irpipe_ir::{Constant, FunctionEditor, Inst, Opcode, Result, Set, Value};

use crate::analysis::poison::Facts;

/// Replaces those of `phis` that are trivial, or become so, and returns how many are left.
pub(super) fn remove_trivial_phis(
    f: &mut FunctionEditor,
    tree: &DominatorTree,
    phis: &[Inst],
) -> Result<usize> {
    let is_trivial = |&phi: &Inst| only_value(Facts { f, tree }, phi).is_some();
    let mut pending: VecDeque<Inst> = phis.iter().copied().filter(is_trivial).collect();
    if pending.is_empty() {
        return Ok(phis.len());
    }
    let mut left = Set::from_iter(phis.iter().copied());
    while let Some(phi) = pending.pop_front() {
        let Some(value) = left
            .contains(&phi)
            .then(|| only_value(Facts { f, tree }, phi))
            .flatten()
        else {
            continue;
        };
        left.swap_remove(&phi);
        pending.extend(
            f.view()
                .uses(phi)
                .map(|found| found.user())
                .filter(|&user| f.opcode(user) == Opcode::Phi),
        );
        f.replace_all(&[(phi, value)])?;
    }
    Ok(left.len())
}

/// An undefined entry may be taken for any value that exists at the phi, but `undef` must not become poison.
fn only_value(facts: Facts, phi: Inst) -> Option<Value> {
    let Facts { f, tree } = facts;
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
    let block = f.block_of(phi);
    let is_above = || {
        common
            .as_inst()
            .is_none_or(|inst| f.block_of(inst) != block && tree.is_available_before(f, inst, phi))
    };
    let is_safe = match undef {
        Some(_) => is_above() && facts.is_never_poison(common, Some(block)),
        None => !has_poison || is_above(),
    };
    is_safe.then_some(common)
}
