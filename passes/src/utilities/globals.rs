//! Edits of globals: removing those that nothing needs, and changing the parameters of a function
//! with all its calls.

use irpipe_ir::{
    AttributeKind, Attributes, Code, Diagnostic, FunctionEditor, Global, Inst, Map, Module, Place,
    Result, Set, TailKind, Type, Value,
};

use irpipe_ir::semantics::comdat_of;

use super::{GlobalUses, is_discardable};
use crate::analysis::global_uses::{for_each_global, globals_in};

/// Removes those of `candidates` that are [discardable](is_discardable) and that nothing which
/// stays leads to, and returns them. A comdat goes whole or not at all. This reads the whole
/// module.
///
/// ```
/// use irpipe::Module;
/// use irpipe::utilities::remove_unused_globals;
///
/// let mut module: Module = "@kept = global ptr @used\n@used = internal global i8 0\n@idle = internal global i8 0".parse()?;
/// let all: Vec<_> = module.globals().collect();
/// assert_eq!(remove_unused_globals(&mut module, &all)?, [all[2]]);
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
#[track_caller]
pub fn remove_unused_globals(module: &mut Module, candidates: &[Global]) -> Result<Vec<Global>> {
    if candidates.is_empty() {
        return Ok(Vec::new());
    }
    let mut is_doomed = vec![false; module.global_capacity()];
    for &global in candidates {
        // Debug records that are spelt as calls need these declarations, but do not have them as
        // operands.
        is_doomed[global.index()] = is_discardable(module, global)
            && !module.global(global).name().starts_with(b"llvm.dbg.");
    }
    let comdat_of = |global| comdat_of(module, global);
    let mut comdats = Map::<_, Vec<Global>>::default();
    for global in module.globals() {
        if let Some(name) = comdat_of(global) {
            comdats.entry(name).or_default().push(global);
        }
    }

    // A breadth-first search from the globals that stay, whose rounds are wide enough to share
    // among threads.
    let mut staying = Vec::from_iter(module.globals().filter(|global| !is_doomed[global.index()]));
    while !staying.is_empty() {
        let mut needed =
            for_each_global(module, &staying, |global| module.referenced_globals(global)).concat();
        for &global in &staying {
            let companions = comdat_of(global).and_then(|name| comdats.swap_remove(name));
            needed.extend(companions.into_iter().flatten());
            needed.extend(held_by_metadata(module, global));
        }
        needed.retain(|global| std::mem::take(&mut is_doomed[global.index()]));
        staying = needed;
    }
    let doomed = Vec::from_iter(module.globals().filter(|global| is_doomed[global.index()]));
    if !doomed.is_empty() {
        module.remove_globals(&doomed)?;
    }
    Ok(doomed)
}

/// The globals that a global's own metadata names, as `!associated` and `!implicit.ref` do. These
/// tell the linker something, so they cannot turn into `null` as those in other metadata may.
fn held_by_metadata(module: &Module, global: Global) -> impl Iterator<Item = Global> {
    let nodes = module
        .global(global)
        .attachments()
        .filter_map(|(_, node)| module.as_node(node));
    let constants = nodes
        .flat_map(|node| node.elements())
        .filter_map(|it| module.as_value(it.as_metadata()?));
    constants.flat_map(|constant| globals_in(module, constant))
}

/// One parameter that a function has after [`change_parameters`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Parameter {
    /// The old one at this position, with its name and attributes.
    Kept(usize),
    /// A new one, for which every call passes this constant at first.
    Added(Value),
}

/// Drops, adds and reorders the parameters of a function, and the arguments of its calls. All else
/// about each call stays.
///
/// Every use of the function must be a call that `uses` lists, and an argument that is dropped must
/// be unused. Calls from other modules are the caller's concern. Handles stay good, apart from
/// those of arguments, and so does `uses`.
///
/// ```
/// use irpipe::Module;
/// use irpipe::utilities::{GlobalUses, Parameter, change_parameters};
///
/// let mut module: Module = "
///     define internal i8 @second(ptr %unused, i8 signext %x) {
///       ret i8 %x
///     }
///     define i8 @f() {
///       %y = call i8 @second(ptr null, i8 signext 7)
///       ret i8 %y
///     }".parse()?;
/// let (second, uses) = (module.find_global("second").unwrap(), GlobalUses::new(&module));
/// change_parameters(&mut module, &uses, second, &[Parameter::Kept(1)])?;
/// assert!(module.to_string().contains("call i8 @second(i8 signext 7)"));
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
#[track_caller]
pub fn change_parameters(
    module: &mut Module,
    uses: &GlobalUses,
    function: Global,
    parameters: &[Parameter],
) -> Result<()> {
    if let Some(obstacle) = parameter_obstacle(module, uses, function, parameters) {
        let message = format!(
            "cannot change the parameters of {}: {obstacle}",
            module.display(function)
        );
        return Err(Diagnostic::error(Code::InvalidEdit, message).help("skip such functions"));
    }
    let old = module.global(function).clone();
    let (result, old_types, is_variadic) = module
        .signature(old.value_type())
        .expect("it was checked to be a function");
    let old_count = old_types.len();
    let types = Vec::from_iter(parameters.iter().map(|parameter| match *parameter {
        Parameter::Kept(position) => old_types[position],
        Parameter::Added(constant) => module.type_of(constant),
    }));
    let ty = if is_variadic {
        module.variadic_function_type(result, &types)
    } else {
        module.function_type(result, &types)
    }?;

    let has_body = !module.is_declaration(function);
    let stand_ins = if has_body {
        detach_arguments(&mut module.edit(function)?)?
    } else {
        Vec::new()
    };
    module.update_global(function, |info| {
        info.set_value_type(ty).set_attributes(
            Place::Function,
            without_positions(old.attributes(Place::Function)),
        );
        for position in 0..old_count.max(parameters.len()) {
            let attributes = match parameters.get(position) {
                Some(&Parameter::Kept(old_position)) => {
                    old.attributes(Place::Parameter(old_position)).clone()
                }
                _ => Attributes::default(),
            };
            info.set_attributes(Place::Parameter(position), attributes);
        }
    })?;
    if has_body {
        attach_arguments(&mut module.edit(function)?, &stand_ins, parameters)?;
    }

    for calls in uses
        .of(function)
        .chunk_by(|first, second| first.user() == second.user())
    {
        let mut caller = module.edit(calls[0].user())?;
        for call in calls.iter().filter_map(|call| call.as_call()) {
            rewrite_call(&mut caller, call, ty, parameters, old_count)?;
        }
    }
    Ok(())
}

fn parameter_obstacle(
    module: &Module,
    uses: &GlobalUses,
    function: Global,
    parameters: &[Parameter],
) -> Option<&'static str> {
    let Some((_, types, _)) = module.signature(module.global(function).value_type()) else {
        return Some("it is not a function");
    };
    let positions = parameters.iter().filter_map(|it| {
        if let Parameter::Kept(position) = *it {
            Some(position)
        } else {
            None
        }
    });
    let kept = Set::from_iter(positions.clone());
    let is_musttail = |user, call| {
        module
            .function(user)
            .is_some_and(|f| f.tail_kind(call) == Some(TailKind::MustTail))
    };
    let body = module.function(function);
    if kept.len() < positions.count() || kept.iter().any(|&position| position >= types.len()) {
        Some("a position is out of range, or is given twice")
    } else if uses.is_address_taken(function) {
        Some("its address is taken")
    } else if uses.of(function).iter().any(|found| {
        found
            .inst()
            .is_some_and(|call| is_musttail(found.user(), call))
    }) || body
        .iter()
        .any(|f| f.instructions().any(|inst| is_musttail(function, inst)))
    {
        Some("a `musttail` call ties them to those of another function")
    } else if body.iter().any(|f| {
        f.arguments()
            .enumerate()
            .any(|(at, it)| !kept.contains(&at) && f.is_used(it))
    }) {
        Some("an argument that would go is in use")
    } else {
        None
    }
}

/// `allocsize` names parameters by position.
fn without_positions(attributes: &Attributes) -> Attributes {
    attributes.without(AttributeKind::AllocSize)
}

/// Gives the uses of each argument to an instruction that stands in for it, with its name, while
/// the types change.
#[track_caller]
fn detach_arguments(f: &mut FunctionEditor) -> Result<Vec<Inst>> {
    let entry = f.entry();
    let mut stand_ins = Vec::new();
    for argument in f.arguments() {
        let ty = f.type_of(argument);
        let name = f.name_of(argument).to_vec();
        f.set_name(argument, "")?;
        let stand_in = f.at_top(entry).named(name).phi(ty, &[])?;
        f.replace_uses(argument, stand_in)?;
        stand_ins.push(stand_in);
    }
    Ok(stand_ins)
}

#[track_caller]
fn attach_arguments(
    f: &mut FunctionEditor,
    stand_ins: &[Inst],
    parameters: &[Parameter],
) -> Result<()> {
    let mut names = Vec::new();
    for (argument, parameter) in f.arguments().zip(parameters) {
        if let Parameter::Kept(position) = *parameter {
            names.push((argument, f.name_of(stand_ins[position]).to_vec()));
            f.replace_uses(stand_ins[position], argument)?;
        }
    }
    f.erase_all(stand_ins)?;
    names
        .into_iter()
        .try_for_each(|(argument, name)| f.set_name(argument, name))
}

#[track_caller]
fn rewrite_call(
    f: &mut FunctionEditor,
    call: Inst,
    ty: Type,
    parameters: &[Parameter],
    old_count: usize,
) -> Result<()> {
    let old = |position| {
        (
            f.operand(call, 1 + position),
            f.call_attributes(call, Place::Parameter(position)).clone(),
        )
    };
    let fixed = parameters.iter().map(|parameter| match *parameter {
        Parameter::Kept(position) => old(position),
        Parameter::Added(constant) => (constant, Attributes::default()),
    });
    let arguments = Vec::from_iter(fixed.chain((old_count..f.call_arguments(call).len()).map(old)));
    let callee = f.operand(call, 0);
    let attributes = without_positions(f.call_attributes(call, Place::Function));
    f.set_call(call, ty, callee, &arguments)?;
    f.set_call_attributes(call, Place::Function, attributes)
}
