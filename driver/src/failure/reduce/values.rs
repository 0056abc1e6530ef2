//! Strategies that remove instructions, operands and arguments.

use irpipe_ir::{
    Attributes, Function, FunctionEditor, Global, Inst, Module, Place, Result, Type, TypeKind,
    Value,
};

use super::{Choice, defined_functions, edit_each};

/// The plainest constant of a type. Zero keeps more behaviour defined than `poison` would.
fn plainest(module: &Module, ty: Type) -> Value {
    match module.type_kind(ty) {
        TypeKind::Target { .. } | TypeKind::X86Amx | TypeKind::X86Mmx => module.poison(ty),
        _ => module.zero(ty),
    }
}

/// Erases an instruction, whoever uses it.
pub(super) fn discard(f: &mut FunctionEditor, inst: Inst) -> Result<()> {
    if f.is_used(inst) {
        f.replace_uses(inst, plainest(f, f.type_of(inst)))?;
    }
    f.erase(inst)
}

/// The instructions that a block can do without.
fn removable(f: &Function) -> Vec<Inst> {
    f.instructions()
        .filter(|&inst| !f.opcode(inst).is_terminator() && !f.opcode(inst).is_pad())
        .collect()
}

pub(super) fn remove_instructions(module: &mut Module, choice: &mut Choice) -> Result<()> {
    edit_each(module, |f| {
        choice
            .among(removable(f))
            .into_iter()
            .rev()
            .try_for_each(|inst| discard(f, inst))
    })
}

/// Replaces an instruction by one of its operands, which shortens a chain whose two ends matter.
pub(super) fn forward_operands(module: &mut Module, choice: &mut Choice) -> Result<()> {
    edit_each(module, |f| {
        let mut places = Vec::new();
        for inst in removable(f).into_iter().filter(|&inst| f.is_used(inst)) {
            let fits = |value: Value| {
                value != inst && !value.is_constant() && f.type_of(value) == f.type_of(inst)
            };
            places.extend(
                f.operands(inst)
                    .enumerate()
                    .filter(|&(_, value)| fits(value))
                    .map(|(at, _)| (inst, at)),
            );
        }
        for (inst, position) in choice.among(places) {
            if !f.is_erased(inst) {
                f.replace_uses(inst, f.operand(inst, position))?;
                f.erase(inst)?;
            }
        }
        Ok(())
    })
}

/// Replaces a value, a global or a constant expression by zero.
pub(super) fn clear_operands(module: &mut Module, choice: &mut Choice) -> Result<()> {
    edit_each(module, |f| {
        for inst in f.instructions() {
            // A call of null would read as the fault.
            let is_direct_call = f.called_global(inst).is_some();
            let count = f.operands(inst).len();
            for position in usize::from(is_direct_call)..count {
                let value = f.operand(inst, position);
                let is_compound =
                    value.as_global().is_some() || f.constant_operands(value).next().is_some();
                let is_data =
                    ![Type::LABEL, Type::METADATA, Type::TOKEN].contains(&f.type_of(value));
                if is_data && (is_compound || !value.is_constant()) && choice.takes() {
                    f.set_operand(inst, position, plainest(f, f.type_of(value)))?;
                }
            }
        }
        Ok(())
    })
}

/// The functions whose signature is free to change, as nothing refers to them.
fn uncalled_functions(module: &Module) -> Vec<Global> {
    let used: irpipe_ir::Set<Global> = module
        .globals()
        .flat_map(|user| module.referenced_globals(user))
        .collect();
    defined_functions(module)
        .into_iter()
        .filter(|function| !used.contains(function))
        .collect()
}

fn change_parameters(
    module: &mut Module,
    function: Global,
    change: impl FnOnce(&mut Vec<Type>),
) -> Result<()> {
    let Some((result, old, is_variadic)) = module.signature(module.global(function).value_type())
    else {
        return Ok(());
    };
    let mut parameters = old.to_vec();
    let old_count = old.len();
    change(&mut parameters);
    let make = if is_variadic {
        Module::variadic_function_type
    } else {
        Module::function_type
    };
    let ty = make(module, result, &parameters)?;
    module.update_global(function, |info| {
        for at in parameters.len()..old_count {
            info.set_attributes(Place::Parameter(at), Attributes::default());
        }
        info.set_value_type(ty);
    })
}

/// Has the caller supply a value that must not be a constant.
pub(super) fn turn_into_arguments(module: &mut Module, choice: &mut Choice) -> Result<()> {
    for function in uncalled_functions(module) {
        let f = module.edit(function)?;
        let is_data = |&inst: &Inst| f.is_used(inst) && f.type_of(inst) != Type::TOKEN;
        let chosen = choice.among(removable(&f).into_iter().filter(is_data));
        let first = f.arguments().len();
        let types: Vec<Type> = chosen.iter().map(|&inst| f.type_of(inst)).collect();
        drop(f);
        if !chosen.is_empty() {
            change_parameters(module, function, |parameters| parameters.extend(types))?;
            let mut f = module.edit(function)?;
            for (inst, at) in chosen.into_iter().zip(first..) {
                f.replace(inst, f.argument(at))?;
            }
        }
    }
    Ok(())
}

/// An argument in use must keep its place and type, so those that stay move down one at a time.
pub(super) fn remove_arguments(module: &mut Module, choice: &mut Choice) -> Result<()> {
    for function in uncalled_functions(module) {
        let f = module.edit(function)?;
        let count = f.arguments().len();
        let kept: Vec<usize> = (0..count)
            .filter(|&at| f.is_used(f.argument(at)) || !choice.takes())
            .collect();
        drop(f);
        for (to, &from) in kept.iter().enumerate().filter(|&(to, &from)| to != from) {
            change_parameters(module, function, |parameters| {
                parameters[to] = parameters[from]
            })?;
            module.update_global(function, |info| {
                info.set_attributes(
                    Place::Parameter(to),
                    info.attributes(Place::Parameter(from)).clone(),
                );
            })?;
            let mut f = module.edit(function)?;
            let old = f.argument(from);
            let new = f.argument(to);
            let name = f.name_of(old).to_vec();
            f.replace_uses(old, new)?;
            f.set_name(old, "")?;
            f.set_name(new, name)?;
        }
        if kept.len() < count {
            change_parameters(module, function, |parameters| {
                parameters.truncate(kept.len())
            })?;
        }
    }
    Ok(())
}
