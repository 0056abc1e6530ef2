//! Linkage, variables, aliases, ifuncs and the signatures of functions.

use super::cycles::first_cycle;
use super::{attributes, fail, instructions, intrinsic, require};
use crate::AttributeKind::*;
use crate::diagnostic::{Code, Diagnostic, Result, Site};
use crate::model::handle::Tag;
use crate::semantics::{is_interposable, is_reserved};
use crate::{
    Constant, DllStorage, FunctionData, Global, GlobalInfo, GlobalKind, GlobalText, Linkage,
    Module, Opcode, Place, Set, Type, TypeKind, Value, Visibility,
};

/// The global or constant behind any casts and all-zero `getelementptr`s.
pub(super) fn strip_casts(module: &Module, mut value: Value) -> Value {
    while let Some(Constant::Expression(expression)) = module.constant(value)
        && let [base, indices @ ..] = expression.operands()
        && matches!(
            expression.opcode(),
            Opcode::BitCast | Opcode::AddrSpaceCast | Opcode::GetElementPtr
        )
        && indices.iter().all(|&index| module.as_int(index) == Some(0))
    {
        value = *base;
    }
    value
}

pub(super) fn check(module: &Module, global: Global) -> Result<()> {
    let info = module.global(global);
    check_linkage(module, global, info)?;
    check_visibility(module, global, info)?;
    check_comdat(module, global, info)?;
    if let Some(bytes) = info.align {
        super::check_alignment(bytes)?;
    }

    // The lists that keep globals alive are the one place where an intrinsic may be named without
    // being called.
    let mut mentioned = info
        .constants()
        .filter(|_| !info.name.starts_with(b"llvm."))
        .flat_map(|constant| globals_in(module, constant));
    if let Some(found) = mentioned.find(|&other| is_reserved(module.global(other))) {
        return Err(instructions::no_address(module, found.into()));
    }
    match info.kind {
        GlobalKind::Variable => check_variable(module, global, info),
        GlobalKind::Alias => check_alias(module, global, info),
        GlobalKind::IFunc => check_ifunc(module, global, info),
        GlobalKind::Function => check_function(module, global, info),
    }
}

/// Whether the linker must find the global in another module.
fn is_defined_elsewhere(module: &Module, global: Global) -> bool {
    module.is_declaration(global) || module.global(global).linkage == Linkage::AvailableExternally
}

fn check_linkage(module: &Module, global: Global, info: &GlobalInfo) -> Result<()> {
    let name = || module.display(global);
    let linkage = info.linkage;
    if module.is_declaration(global) {
        require!(
            matches!(linkage, Linkage::External | Linkage::ExternWeak),
            InvalidGlobal,
            "{name} is `{linkage}`, but has no definition",
            "define it, or make it external",
            name = name()
        );
    } else {
        require!(
            linkage != Linkage::ExternWeak,
            InvalidGlobal,
            "{name} is `extern_weak`, but has a definition",
            "make it `weak`",
            name = name()
        );
    }
    let is_array = || matches!(module.type_kind(info.value_type), TypeKind::Array { .. });
    require!(
        linkage != Linkage::Appending || info.kind == GlobalKind::Variable && is_array(),
        InvalidGlobal,
        "{name} is `appending`, but is not an array variable",
        "choose another linkage",
        name = name()
    );
    require!(
        linkage != Linkage::Common || info.kind == GlobalKind::Variable,
        InvalidGlobal,
        "{name} is `common`, but is not a variable",
        "make it `weak`",
        name = name()
    );
    Ok(())
}

fn check_visibility(module: &Module, global: Global, info: &GlobalInfo) -> Result<()> {
    let name = || module.display(global);
    let linkage = info.linkage;
    require!(
        !linkage.is_local() || info.visibility == Visibility::Default && info.dll_storage.is_none(),
        InvalidGlobal,
        "{name} is `{linkage}`, so it can have no visibility or DLL storage",
        "remove that word",
        name = name()
    );
    match info.dll_storage {
        Some(DllStorage::Import) => require!(
            is_defined_elsewhere(module, global)
                && info.visibility == Visibility::Default
                && !info.is_dso_local,
            InvalidGlobal,
            "{name} is `dllimport`, but is defined here, hidden, protected or `dso_local`",
            "remove `dllimport`, or make it a plain declaration",
            name = name()
        ),
        Some(DllStorage::Export) => require!(
            info.visibility != Visibility::Hidden,
            InvalidGlobal,
            "{name} is both `dllexport` and `hidden`",
            "keep one of them",
            name = name()
        ),
        None => {}
    }
    Ok(())
}

fn check_comdat(module: &Module, global: Global, info: &GlobalInfo) -> Result<()> {
    let name = || module.display(global);
    let linkage = info.linkage;
    if let Some(comdat) = info.text(GlobalText::Comdat) {
        require!(
            module.preamble.comdats.contains_key(&**comdat),
            InvalidGlobal,
            "{name} is in the comdat ${comdat}, which is not defined",
            "add `${comdat} = comdat any`",
            name = name()
        );
        require!(
            !is_defined_elsewhere(module, global) && linkage != Linkage::Common,
            InvalidGlobal,
            "{name} is in a comdat, but is a declaration or `common`",
            "remove `comdat`",
            name = name()
        );
    }
    let is_coff = || {
        module
            .triple()
            .is_some_and(|triple| bstr::ByteSlice::contains_str(&**triple, "-windows"))
    };
    require!(
        !(linkage == Linkage::Private
            && module.preamble.comdats.contains_key(&info.name)
            && is_coff()),
        InvalidGlobal,
        "{name} names a comdat, so on Windows it cannot be `private`",
        "make it `internal`",
        name = name()
    );
    Ok(())
}

fn check_variable(module: &Module, global: Global, info: &GlobalInfo) -> Result<()> {
    let name = || module.display(global);
    let ty = info.value_type;
    let holds_nothing = matches!(
        ty,
        Type::VOID | Type::LABEL | Type::METADATA | Type::TOKEN | Type::X86_AMX
    );
    require!(
        !holds_nothing && module.signature(ty).is_none() && !module.is_scalable(ty),
        InvalidGlobal,
        "the variable {name} cannot hold {ty}",
        "give it a type of fixed size",
        name = name(),
        ty = module.display_type(ty)
    );
    let Some(initializer) = info.initializer else {
        return Ok(());
    };
    require!(
        module.type_of(initializer) == ty,
        TypeMismatch,
        "{name} holds {ty}, but its initializer is {found}",
        "make the two types agree",
        name = name(),
        ty = module.display_type(ty),
        found = module.display_type(module.type_of(initializer))
    );
    require!(
        module.is_sized(ty),
        UnsizedType,
        "{name} is defined, but {ty} has no size",
        "give the type a body, or make the variable external",
        name = name(),
        ty = module.display_type(ty)
    );
    require!(
        info.linkage != Linkage::Common || !info.is_constant && is_zero(module, initializer),
        InvalidGlobal,
        "{name} is `common`, so it must be a variable that starts as zero",
        "make it `weak`",
        name = name()
    );
    match &*info.name {
        b"llvm.global_ctors" | b"llvm.global_dtors" | b"llvm.used" | b"llvm.compiler.used" => {
            check_reserved_list(module, info, initializer)
        }
        _ => Ok(()),
    }
}

/// Whether every bit is zero, however the constant is written. Constants nest only as deep as their
/// text.
fn is_zero(module: &Module, value: Value) -> bool {
    match module.constant(value) {
        Some(Constant::Zero | Constant::Int(0) | Constant::Float(0)) => true,
        Some(Constant::Bytes(bytes)) => bytes.iter().all(|&byte| byte == 0),
        Some(Constant::Aggregate(_) | Constant::Splat(_)) => module
            .constant_operands(value)
            .all(|element| is_zero(module, element)),
        _ => false,
    }
}

/// Checks the list of constructors, of destructors, or of globals to keep.
fn check_reserved_list(module: &Module, info: &GlobalInfo, initializer: Value) -> Result<()> {
    let name = info.name();
    require!(
        info.linkage == Linkage::Appending,
        InvalidGlobal,
        "@{name} is not `appending`",
        "make it `appending`"
    );
    let TypeKind::Array { element, .. } = module.type_kind(info.value_type) else {
        return Ok(());
    };
    if name.ends_with(b"tors") {
        let function = Type::pointer(module.data_layout().program_address_space());
        let fits = match module.type_kind(element) {
            TypeKind::Struct {
                fields: [Type::I32, callee, data],
                ..
            } => *callee == function && data.is_pointer(),
            _ => false,
        };
        require!(
            fits,
            InvalidGlobal,
            "the entries of @{name} are {element}",
            "make each `{{ i32, ptr, ptr }}`; the last may be null",
            element = module.display_type(element)
        );
        return Ok(());
    }
    let is_named_global = |member| {
        strip_casts(module, member)
            .as_global()
            .is_some_and(|member| !module.global(member).name.is_empty())
    };
    require!(
        element.is_pointer()
            && matches!(
                module.constant(initializer),
                Some(Constant::Aggregate([_, ..]))
            )
            && module.constant_operands(initializer).all(is_named_global),
        InvalidGlobal,
        "@{name} is not a list of named globals",
        "list only named globals, or remove @{name}"
    );
    Ok(())
}

fn check_alias(module: &Module, alias: Global, info: &GlobalInfo) -> Result<()> {
    let name = || module.display(alias);
    require!(
        let Some(target) = info.initializer.filter(|&target| {
            module.type_of(target) == Type::pointer(info.address_space)
                && matches!(module.constant(target), Some(Constant::Global(_) | Constant::Expression(_)))
        }),
        InvalidGlobal, "the alias {name} does not point to a global in its own address space",
        "give it a global, or a constant expression over one", name = name()
    );
    let is_elsewhere = info.linkage == Linkage::AvailableExternally;
    for global in globals_in(module, target) {
        let pointee = module.global(global);
        let problem = match pointee.kind {
            _ if is_elsewhere && pointee.linkage != Linkage::AvailableExternally => {
                "is not `available_externally` too"
            }
            _ if !is_elsewhere && is_defined_elsewhere(module, global) => {
                "is not defined in this module"
            }
            GlobalKind::Alias if is_interposable(module, global) => {
                "is an alias that the linker may replace"
            }
            _ => continue,
        };
        fail!(
            InvalidGlobal,
            "the alias {name} points to {part}, which {problem}",
            "point it to a definition",
            name = name(),
            part = module.display(global)
        );
    }
    Ok(())
}

pub(super) fn check_alias_cycles(module: &Module, faults: &mut Vec<Diagnostic>) {
    let alias_in = |mut value: Value| loop {
        match value.as_global() {
            Some(global) => {
                return (module.global(global).kind == GlobalKind::Alias).then_some(global);
            }
            None => value = module.constant_operands(value).next()?,
        }
    };
    let aliases = module
        .globals()
        .filter_map(|global| alias_in(global.into()));
    if let Some(alias) = first_cycle(aliases, |alias| alias_in(module.global(alias).initializer?)) {
        let fault = Diagnostic::error(
            Code::InvalidGlobal,
            format!("the alias {} leads back to itself", module.display(alias)),
        );
        faults.push(
            fault
                .label(Site::Global(alias), "")
                .help("point it to a function or variable"),
        );
    }
}

/// The globals that a constant mentions, without looking into them.
fn globals_in(module: &Module, constant: Value) -> impl Iterator<Item = Global> {
    let mut parts = Set::from_iter([constant]);
    let mut next = 0;
    std::iter::from_fn(move || {
        loop {
            let part = *parts.get_index(next)?;
            next += 1;
            match part.as_global() {
                Some(global) => return Some(global),
                None => parts.extend(
                    module
                        .constant_operands(part)
                        .filter(|part| matches!(part.raw.tag(), Tag::Global | Tag::Constant)),
                ),
            }
        }
    })
}

fn check_ifunc(module: &Module, ifunc: Global, info: &GlobalInfo) -> Result<()> {
    let name = || module.display(ifunc);
    require!(
        info.linkage != Linkage::AvailableExternally,
        InvalidGlobal,
        "the ifunc {name} is `available_externally`",
        "choose another linkage",
        name = name()
    );
    let behind = |value| strip_casts(module, value).as_global();
    let aliased = |&global: &Global| {
        let info = module.global(global);
        behind(
            info.initializer
                .filter(|_| info.kind == GlobalKind::Alias)?,
        )
    };
    // A cycle of aliases is reported by itself, and must only not hold this up.
    const LONGEST_CHAIN: usize = 1000;
    let resolver = std::iter::successors(info.initializer.and_then(behind), aliased)
        .take(LONGEST_CHAIN)
        .last();
    let is_resolver = |resolver: Global| {
        let info = module.global(resolver);
        info.kind == GlobalKind::Function
            && !is_defined_elsewhere(module, resolver)
            && module
                .signature(info.value_type)
                .is_some_and(|(result, ..)| result.is_pointer())
    };
    require!(
        resolver.is_some_and(is_resolver),
        InvalidGlobal,
        "the resolver of the ifunc {name} is not a defined function that returns a pointer",
        "define the resolver in this module, with the result `ptr`",
        name = name()
    );
    Ok(())
}

fn check_function(module: &Module, function: Global, info: &GlobalInfo) -> Result<()> {
    let name = || module.display(function);
    require!(
        let Some((result, parameters, _)) = module.signature(info.value_type),
        InvalidGlobal, "the function {name} does not have a function type", "make one with `function_type`",
        name = name()
    );

    if is_reserved(info) {
        require!(
            module.is_declaration(function),
            InvalidGlobal,
            "{name} has a body, but names that start with `llvm.` are for intrinsics",
            "rename the function",
            name = name()
        );
        // LLVM replaces the attributes of an intrinsic that it knows, and checks its signature at
        // each call.
        if info
            .intrinsic()
            .is_some_and(|known| intrinsic::signature::resolve(module, known, info).is_some())
        {
            return Ok(());
        }
    } else {
        check_not_intrinsic(module, function, result, parameters)?;
    }
    attributes::check_list(module, &info.attributes, result, parameters)?;
    check_function_properties(module, function, result)?;
    check_convention(module, info)
}

/// What only an intrinsic may have.
fn check_not_intrinsic(
    module: &Module,
    function: Global,
    result: Type,
    parameters: &[Type],
) -> Result<()> {
    let name = || module.display(function);
    for &ty in parameters.iter().chain([&result]) {
        require!(
            !matches!(ty, Type::METADATA | Type::TOKEN | Type::X86_AMX),
            InvalidGlobal,
            "{name} takes or returns {ty}, which only an intrinsic may",
            "use another type",
            name = name(),
            ty = module.display_type(ty)
        );
    }
    require!(
        !module
            .global(function)
            .attributes
            .parameters
            .iter()
            .any(|set| set.has(ImmArg)),
        InvalidAttribute,
        "`immarg` is only for intrinsics, and {name} is not one",
        "remove it",
        name = name()
    );
    Ok(())
}

/// The rules on attributes that hold for a function but not for a call, and that on its
/// personality.
fn check_function_properties(module: &Module, function: Global, result: Type) -> Result<()> {
    let info = module.global(function);
    let name = || module.display(function);
    for kind in [Builtin, ElementType] {
        require!(
            !info.attributes.sets().any(|set| set.has(kind)),
            InvalidAttribute,
            "`{kind}` is only for calls",
            "move it from {name} to its calls",
            name = name()
        );
    }
    require!(
        result == Type::VOID
            || !info
                .attributes
                .parameters
                .iter()
                .any(|set| set.has(StructRet)),
        InvalidAttribute,
        "{name} returns through an `sret` parameter, and has a result too",
        "make it return void",
        name = name()
    );
    require!(
        !info.attributes.function.has(JumpTable)
            || info.unnamed_addr == Some(crate::UnnamedAddr::Everywhere),
        InvalidAttribute,
        "`jumptable` needs `unnamed_addr`",
        "add `unnamed_addr` to {name}",
        name = name()
    );
    require!(
        !module.is_declaration(function) || info.data(FunctionData::Personality).is_none(),
        InvalidGlobal,
        "{name} has a personality, but no body",
        "remove the personality",
        name = name()
    );
    Ok(())
}

/// What a calling convention, mostly one for a GPU, asks of the signature.
fn check_convention(module: &Module, info: &GlobalInfo) -> Result<()> {
    let Some((result, parameters, is_variadic)) = module.signature(info.value_type) else {
        return Ok(());
    };
    let convention = info.calling_convention;
    if convention == crate::CallingConvention::C {
        return Ok(());
    }
    let word = convention.keyword().unwrap_or_default();
    let is_kernel = matches!(
        word,
        "amdgpu_kernel" | "spir_kernel" | "amdgpu_cs_chain" | "amdgpu_cs_chain_preserve"
    );
    let is_shader = is_kernel
        || matches!(
            word,
            "amdgpu_vs" | "amdgpu_hs" | "amdgpu_gs" | "amdgpu_ps" | "amdgpu_cs"
        );
    let is_fixed = is_shader
        || matches!(
            word,
            "fastcc"
                | "coldcc"
                | "intel_ocl_bicc"
                | "ptx_kernel"
                | "ptx_device"
                | "amdgpu_gfx_whole_wave"
        );
    let has = |kind| info.attributes.parameters.iter().any(|set| set.has(kind));
    let first = info.attributes(Place::Parameter(0));
    let problem = match word {
        _ if is_fixed && is_variadic => "cannot be variadic",
        _ if is_kernel && result != Type::VOID => "must return void",
        _ if is_shader && has(StructRet) => "cannot have an `sret` parameter",
        "spir_kernel" => return Ok(()),
        _ if is_shader && [ByVal, Preallocated, InAlloca].into_iter().any(has) => {
            "cannot take arguments on the stack"
        }
        "x86_intrcc" if !parameters.is_empty() && !first.has(ByVal) => {
            "needs `byval` on its first parameter"
        }
        "amdgpu_gfx_whole_wave" if parameters.first() != Some(&Type::I1) || first.has(InReg) => {
            "needs a first parameter of i1 that is not `inreg`"
        }
        _ => return Ok(()),
    };
    fail!(
        InvalidGlobal,
        "a `{convention}` function {problem}",
        "change the signature or the convention"
    )
}
