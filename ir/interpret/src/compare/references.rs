//! How the globals of a module use one another.

use irpipe_ir::internal::{HashMap, close};
use irpipe_ir::{Constant, Global, Inst, Module, Op, Set, Value};

pub(super) struct References {
    /// By the global that has them, and by the global that they name.
    used: HashMap<Global, Vec<Global>>,
    users: HashMap<Global, Vec<Global>>,
    /// The direct calls of each internal function.
    pub calls: HashMap<Global, Vec<DirectCall>>,
}

pub(super) struct DirectCall {
    pub caller: Global,
    pub inst: Inst,
    pub arguments: Vec<Value>,
}

impl References {
    pub fn of(module: &Module) -> Self {
        let mut references = Self {
            used: HashMap::default(),
            users: HashMap::default(),
            calls: HashMap::default(),
        };
        for user in module.globals() {
            let used = module.referenced_globals(user);
            for &global in &used {
                references.users.entry(global).or_default().push(user);
            }
            references.used.insert(user, used);
        }
        for f in module.functions() {
            for inst in f.instructions() {
                if let Some(callee) = f.called_global(inst)
                    && f.global(callee).linkage().is_local()
                {
                    references
                        .calls
                        .entry(callee)
                        .or_default()
                        .push(DirectCall {
                            caller: f.as_global(),
                            inst,
                            arguments: f.call_arguments(inst).collect(),
                        });
                }
            }
        }
        references
    }

    /// These globals and all that they lead to, going on only from those that `is_passed` accepts.
    pub fn reachable(
        &self,
        from: impl IntoIterator<Item = Global>,
        is_passed: impl FnMut(Global) -> bool,
    ) -> Set<Global> {
        follow(&self.used, from, is_passed)
    }

    /// These globals and all that lead to them, going on only from those that `is_passed` accepts.
    pub fn reaching(
        &self,
        to: impl IntoIterator<Item = Global>,
        is_passed: impl FnMut(Global) -> bool,
    ) -> Set<Global> {
        follow(&self.users, to, is_passed)
    }
}

fn follow(
    edges: &HashMap<Global, Vec<Global>>,
    start: impl IntoIterator<Item = Global>,
    mut is_passed: impl FnMut(Global) -> bool,
) -> Set<Global> {
    let mut found: Set<Global> = start.into_iter().collect();
    close(&mut found, |global, found| {
        if is_passed(global) {
            found.extend(edges.get(&global).into_iter().flatten());
        }
    });
    found
}

/// The globals that are used other than by being called or loaded from.
pub(super) fn address_taken(module: &Module) -> Set<Global> {
    let mut constants: Set<Value> = module
        .globals()
        .flat_map(|global| module.global(global).constants())
        .collect();
    for f in module.functions() {
        for inst in f.instructions() {
            let is_direct = matches!(
                f.op(inst),
                Op::Load { .. } | Op::Call { .. } | Op::Invoke { .. }
            ) && f.operand(inst, 0).as_global().is_some();
            let operands = f.operands(inst).skip(is_direct.into());
            constants.extend(operands.filter(|operand| operand.is_constant()));
        }
    }
    close(&mut constants, |constant, found| {
        // The address of a block gives no way to call its function.
        if !matches!(module.constant(constant), Some(Constant::BlockAddress(_))) {
            found.extend(module.constant_operands(constant));
        }
    });
    constants
        .iter()
        .filter_map(|value| value.as_global())
        .collect()
}
