//! Taking the hooks and counters of an instrumenting pass out of a module, so that the rest can be
//! compared.

use irpipe_ir::internal;
use irpipe_ir::{Function, Global, Inst, IntrinsicKind, Module, Op, Opcode, Result, Set, Value};

/// Tells whether a name is among those meant.
pub(super) type NameFilter<'f> = &'f (dyn Fn(&str) -> bool + Sync);

/// What a comparison is to overlook.
#[derive(Clone, Copy, Default)]
pub(super) struct Instrumentation<'i> {
    pub hooks: Option<NameFilter<'i>>,
    pub counters: Option<NameFilter<'i>>,
}

impl Instrumentation<'_> {
    /// The module without it, unless nothing is to be overlooked.
    pub fn strip(&self, module: &Module) -> Result<Option<Module>> {
        if self.hooks.is_none() && self.counters.is_none() {
            return Ok(None);
        }
        // Handles belong to one module, so all is looked up in the copy.
        let mut module = module.clone();
        let named = |filter: Option<NameFilter<'_>>| -> Set<Global> {
            let is_meant = |&global: &Global| {
                let name = str::from_utf8(module.global(global).name());
                filter.is_some_and(|filter| name.is_ok_and(filter))
            };
            module.globals().filter(is_meant).collect()
        };
        let (hooks, counters) = (named(self.hooks), named(self.counters));
        let of_function =
            |f: Function<'_>| (f.as_global(), instructions_to_remove(&f, &hooks, &counters));
        for (function, removed) in Vec::from_iter(module.functions().map(of_function)) {
            let mut editor = module.edit(function)?;
            removed
                .into_iter()
                .try_for_each(|inst| editor.erase(inst))?;
        }
        Ok(Some(module))
    }
}

/// Each comes after all that use it. What the program itself goes on to use stays.
fn instructions_to_remove(
    f: &Function<'_>,
    hooks: &Set<Global>,
    counters: &Set<Global>,
) -> Set<Inst> {
    let is_hook = |inst| {
        f.opcode(inst) == Opcode::Call
            && f.called_global(inst).is_some_and(|it| hooks.contains(&it))
    };
    let touches_counter = |inst| match f.op(inst) {
        Op::Load { pointer, .. } | Op::Store { pointer, .. } | Op::AtomicRmw { pointer, .. } => {
            root_of(f, pointer).is_some_and(|global| counters.contains(&global))
        }
        _ => false,
    };
    let is_own = |inst| is_hook(inst) || touches_counter(inst);
    let is_idle = |inst| {
        let opcode = f.opcode(inst);
        internal::meaning_of_opcode(opcode).effects.is_empty()
            && !matches!(opcode, internal::impure!())
    };
    let mut removed = Set::default();
    let mut pending = Vec::from_iter(f.instructions().filter(|&inst| is_own(inst)));
    while let Some(inst) = pending.pop() {
        if f.uses(inst).all(|it| removed.contains(&it.user())) && removed.insert(inst) {
            let sources = f.operands(inst).filter_map(Value::as_inst);
            pending.extend(sources.filter(|&source| is_own(source) || is_idle(source)));
        }
    }
    removed
}

/// The global that a pointer leads into, or that it was loaded from, as the address of a map is.
fn root_of(f: &Function<'_>, mut pointer: Value) -> Option<Global> {
    /// In unreachable code an address may be made from itself.
    const MOST_STEPS: usize = 16;
    for _ in 0..MOST_STEPS {
        if let Some(global) = pointer.as_global() {
            return Some(global);
        }
        pointer = match pointer.as_inst().map(|inst| f.op(inst)) {
            Some(Op::GetElementPtr { base, .. }) => base,
            Some(Op::Load { pointer, .. }) => pointer,
            Some(Op::Call { .. }) => {
                let call = pointer.as_inst()?;
                let intrinsic = f.global(f.called_global(call)?).intrinsic()?;
                if intrinsic.kind() != IntrinsicKind::ThreadlocalAddress {
                    return None;
                }
                f.call_arguments(call).next()?
            }
            None if pointer.is_constant() => f.constant_operands(pointer).next()?,
            _ => return None,
        };
    }
    None
}
