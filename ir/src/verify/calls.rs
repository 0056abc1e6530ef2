//! Calls: their attributes, operand bundles, `musttail`, and what only an intrinsic may do.

use super::body::Context;
use super::{attributes, fail, globals, inline_asm, intrinsic, require};
use crate::AttributeKind::{self, *};
use crate::diagnostic::{Code, Diagnostic, Result, Site};
use crate::model::function::{CallSite, InstData};
use crate::model::handle::{Raw, Tag};
use crate::{
    Attribute, Attributes, Constant, Flags, Function, Global, GlobalKind, Inst, Intrinsic, Module,
    Op, Opcode, Place, TailKind, Type, Value,
};

/// What kind of function a global is.
#[derive(Clone, Copy)]
pub(super) enum Callee {
    Ordinary,
    /// Its name starts with `llvm.`, but it is not one of the target-independent intrinsics.
    Reserved,
    /// With a bit for each parameter that takes only literals.
    Known(Intrinsic, u32),
    /// A known intrinsic, declared with a signature that it never had.
    Misdeclared(Intrinsic),
}

impl Callee {
    #[inline]
    pub fn of(context: &Context<'_>, global: u32) -> Self {
        *context.facts.callees.get_or_insert_with(global, || {
            let info = &context.f.globals.slot(global).info;
            match Intrinsic::find(&info.name) {
                _ if !globals::is_intrinsic(info) => Self::Ordinary,
                None => Self::Reserved,
                Some(known) => match intrinsic::signature::resolve(context.f, known, info) {
                    Some(signature) => Self::Known(
                        known,
                        signature
                            .parameters()
                            .zip(0..)
                            .map(|((_, literal), at)| u32::from(literal) << at)
                            .sum(),
                    ),
                    None => Self::Misdeclared(known),
                },
            }
        })
    }
}

/// What holds for all calls that share a [`CallSite`].
pub(super) struct SiteFacts {
    /// The verdict on the attributes of the call, its result and its fixed parameters.
    verdict: Result<()>,
    /// Whether it has any of the attributes, types or bundles that need a look at each call.
    is_unusual: bool,
}

impl SiteFacts {
    fn new(module: &Module, site: &CallSite) -> Self {
        const RARE: [AttributeKind; 6] = [
            ImmArg,
            ElementType,
            InAlloca,
            SwiftError,
            Preallocated,
            Speculatable,
        ];
        let (result, parameters, _) =
            module
                .signature(site.function_type)
                .unwrap_or((Type::VOID, &[], false));
        let is_reserved = |ty: &Type| matches!(*ty, Type::METADATA | Type::TOKEN | Type::X86_AMX);
        Self {
            verdict: check_convention(site).and_then(|()| {
                attributes::check_list(module, &site.attributes, result, parameters)
            }),
            is_unusual: !site.bundles.is_empty()
                || parameters.iter().chain([&result]).any(is_reserved)
                || site
                    .attributes
                    .sets()
                    .any(|set| RARE.iter().any(|&kind| set.has(kind))),
        }
    }
}

fn check_convention(site: &CallSite) -> Result<()> {
    let word = site.convention.keyword().unwrap_or_default();
    require!(
        word != "spir_kernel" && (!word.starts_with("amdgpu_") || word == "amdgpu_gfx"),
        InvalidCall,
        "a `{word}` function is an entry point, and cannot be called",
        "move the shared code to an ordinary function"
    );
    Ok(())
}

/// One call whose operands have the types of its signature.
pub(super) struct Call<'a> {
    pub module: &'a Module,
    pub function: &'a Function<'a>,
    pub inst: Inst,
    pub site: &'a CallSite,
    pub operands: &'a [Raw],
    pub result: Type,
    /// The number of arguments.
    pub count: usize,
    /// The function that is named, if it has the call's type.
    pub target: Option<Global>,
}

impl Call<'_> {
    pub fn argument(&self, at: usize) -> Value {
        self.function.value(self.operands[1 + at])
    }

    pub fn ty(&self, at: usize) -> Type {
        self.function.type_of_raw(self.operands[1 + at])
    }

    pub fn attribute(&self, at: usize, kind: AttributeKind) -> Option<&Attribute> {
        self.site.attributes.get(Place::Parameter(at)).get(kind)
    }

    /// The operands of each bundle with this tag.
    pub fn bundles(&self, tag: &str) -> impl Iterator<Item = &[Raw]> {
        self.function
            .bundles(self.inst)
            .filter(move |bundle| bundle.0 == tag)
            .map(|bundle| &self.operands[bundle.1])
    }
}

/// Returns whether the call is plain: no rule has looked at the instructions around it, or at where its arguments come from.
pub(super) fn check(
    context: &Context<'_>,
    inst: Inst,
    data: &InstData,
    operands: &[Raw],
) -> Result<bool> {
    let f = context.f;
    let header = &data.header;
    let module = f.module;
    let site = &f.module.call_sites[header.detail];
    let named = f.value(operands[0]).as_global();
    let is_direct = |&global: &Global| {
        let info = module.global(global);
        info.value_type == site.function_type && info.kind == GlobalKind::Function
    };
    let result = module.ty(header.ty);
    let count = site.argument_count as usize;
    let call = Call {
        module,
        function: f,
        inst,
        site,
        operands,
        result,
        count,
        target: named.filter(is_direct),
    };
    let callee = named.map_or(Callee::Ordinary, |global| Callee::of(context, global.id));
    let assembly = match operands[0].tag() {
        Tag::Constant
            if let Some(Constant::InlineAsm(assembly)) = module.constant(f.value(operands[0])) =>
        {
            Some(assembly)
        }
        _ => None,
    };
    let facts = context
        .facts
        .sites
        .get_or_insert_with(header.detail, || SiteFacts::new(module, site));
    if let (Some(global), Callee::Reserved | Callee::Known(..) | Callee::Misdeclared(_)) =
        (named, callee)
    {
        check_intrinsic(&call, global, callee)?;
    }
    facts.verdict.clone()?;
    let is_variadic = module
        .signature(site.function_type)
        .is_some_and(|signature| signature.1.len() < count);
    if is_variadic {
        check_variadic_arguments(&call, matches!(callee, Callee::Ordinary))?;
    }
    let is_unusual = facts.is_unusual
        || call
            .target
            .is_some_and(|target| has_unusual_parameters(module, target));
    if is_unusual {
        check_unusual(
            &call,
            !matches!(callee, Callee::Ordinary),
            assembly.is_some(),
        )?;
        check_bundles(&call)?;
    }
    match assembly {
        Some(assembly) => inline_asm::check(&call, assembly)?,
        None => require!(
            header.opcode != Opcode::CallBr || matches!(callee, Callee::Reserved),
            InvalidCall,
            "`callbr` calls something other than inline assembly",
            "use `call`, and branch on its result"
        ),
    }
    let must_tail = header.opcode == Opcode::Call && header.tail() == Some(TailKind::MustTail);
    if must_tail {
        require!(
            assembly.is_none(),
            MustTail,
            "inline assembly cannot be called with `musttail`",
            "remove `musttail`"
        );
        check_must_tail(&call)?;
    }
    if let (Some(_), Some(target), None) = (context.subprogram, call.target, f.location_of(inst)) {
        let is_inlinable = !module.is_declaration(target)
            && !globals::is_interposable(module, module.global(target));
        require!(
            !is_inlinable || module.global(target).attachment("dbg").is_none(),
            DebugInfo,
            "the call of {target} has no !dbg location, though both functions have debug info",
            "give it one, with line 0 if it stands for no line; the inliner needs it",
            target = f.display(target)
        );
    }
    Ok(matches!(callee, Callee::Ordinary) && assembly.is_none() && !is_unusual && !must_tail)
}

#[inline]
fn has_unusual_parameters(module: &Module, function: Global) -> bool {
    module
        .global(function)
        .attributes
        .parameters
        .iter()
        .any(|set| set.has(SwiftError) || set.has(InAlloca) || set.has(Preallocated))
}

/// LLVM folds an expression over literals to a literal as it reads it.
fn is_literal(module: &Module, value: Value) -> bool {
    let is_number = |value| {
        matches!(
            module.constant(value),
            Some(Constant::Int(_) | Constant::WideInt(_) | Constant::Float(_))
        )
    };
    is_number(value)
        || matches!(module.constant(value), Some(Constant::Expression(folded)) if folded.operands().iter().all(|&part| is_number(part) || module.constant(part) == Some(Constant::Zero)))
}

fn check_intrinsic(call: &Call<'_>, global: Global, callee: Callee) -> Result<()> {
    let f = call.function;
    let info = call.module.global(global);
    let declared = |fault: Diagnostic| {
        fault
            .label(Site::Operand(call.inst, 0), "called here")
            .label(Site::Global(global), "declared here")
    };
    if let Callee::Misdeclared(known) = callee
        && f.release() <= Module::DEFAULT_RELEASE
    {
        return Err(declared(intrinsic::signature::explain(f, known, global)));
    }
    if call.target.is_none() {
        let [name, given, wanted] = [
            f.display(global),
            f.display_type(call.site.function_type),
            f.display_type(info.value_type),
        ];
        let fault = Diagnostic::error(
            Code::InvalidCall,
            format!("the intrinsic {name} is `{wanted}`, but is called as `{given}`"),
        );
        return Err(declared(fault)
            .llvm("Intrinsic called with incompatible signature")
            .help("call it with the types that it is declared with, or declare another overload"));
    }
    for at in 0..call.count {
        let wants_literal = match callee {
            Callee::Known(_, literals) => at < 32 && literals >> at & 1 != 0,
            _ => info.attributes(Place::Parameter(at)).has(ImmArg),
        };
        let argument = call.argument(at);
        if wants_literal && !is_literal(f, argument) {
            let message = format!(
                "argument {} of {} must be a literal, but is {}",
                at + 1,
                f.display(global),
                f.display(argument)
            );
            return Err(Diagnostic::error(Code::IntrinsicCall, message)
                .label(Site::Operand(call.inst, at + 1), "")
                .llvm("immarg operand has non-immediate parameter")
                .help("write a number there; to choose at run time, branch between two calls"));
        }
        require!(
            wants_literal
                || call.attribute(at, ImmArg).is_none()
                || info.attributes(Place::Parameter(at)).has(ImmArg),
            InvalidAttribute,
            "`immarg` is on an argument whose parameter does not have it",
            "remove it from the call"
        );
        require!(
            call.ty(at) != Type::X86_AMX || !argument.is_constant(),
            IntrinsicCall,
            "a constant of type x86_amx is passed",
            "load or compute the tile"
        );
    }
    if let Callee::Known(known, _) = callee {
        intrinsic::check(call, known, global)
    } else {
        Ok(())
    }
}

fn check_variadic_arguments(call: &Call<'_>, is_ordinary: bool) -> Result<()> {
    let fixed = call
        .module
        .signature(call.site.function_type)
        .map_or(0, |signature| signature.1.len());
    for (at, set) in call
        .site
        .attributes
        .parameters
        .iter()
        .enumerate()
        .take(call.count)
        .skip(fixed)
    {
        attributes::check_on_value(call.module, set, Place::Parameter(at), call.ty(at))?;
        require!(
            !(set.has(StructRet) && is_ordinary || set.has(InAlloca) && at + 1 < call.count),
            InvalidAttribute,
            "argument {number} is past the fixed parameters, and cannot be `sret` or an early `inalloca`",
            "remove the attribute",
            number = at + 1
        );
    }
    Ok(())
}

#[inline(never)]
fn check_unusual(call: &Call<'_>, is_intrinsic: bool, is_assembly: bool) -> Result<()> {
    let f = call.function;
    let attributes = &call.site.attributes;
    let parameters = f
        .signature(call.site.function_type)
        .map_or(&[][..], |signature| signature.1);
    if !is_intrinsic {
        require!(
            !parameters
                .iter()
                .any(|&ty| matches!(ty, Type::METADATA | Type::TOKEN))
                && (call.target.is_some() || !matches!(call.result, Type::TOKEN | Type::X86_AMX)),
            InvalidCall,
            "this call passes or returns metadata, a token or x86_amx, but calls no intrinsic",
            "use other types"
        );
        for (kind, is_allowed) in [(ImmArg, false), (ElementType, is_assembly)] {
            require!(
                is_allowed || !attributes.sets().any(|set| set.has(kind)),
                InvalidAttribute,
                "`{kind}` is on a call of something that is no intrinsic",
                "remove it"
            );
        }
    }
    let target = call.target.map(|target| f.global(target));
    require!(
        !attributes.function.has(Speculatable)
            || is_intrinsic
            || target.is_some_and(|target| target.attributes.function.has(Speculatable)),
        InvalidAttribute,
        "the call is `speculatable`, but its callee is not",
        "put the attribute on the function"
    );
    require!(
        attributes.function.has(Preallocated)
            == target.is_some_and(|target| target.name() == "llvm.call.preallocated.arg"),
        InvalidAttribute,
        "`preallocated` on a whole call belongs to `llvm.call.preallocated.arg`",
        "put it on exactly those calls"
    );
    for at in 0..call.count {
        let has = |kind| f.call_has(call.inst, Place::Parameter(at), kind);
        let argument = call.argument(at);
        let slot = argument
            .as_inst()
            .filter(|&slot| f.opcode(slot) == Opcode::Alloca)
            .map(|slot| f.flags(slot));
        let is_error_slot = match argument.as_argument() {
            Some(position) => f
                .info()
                .attributes(Place::Parameter(position))
                .has(SwiftError),
            None => slot.is_some_and(|flags| flags.contains(Flags::SWIFT_ERROR)),
        };
        let is_prepared = (call.bundles("preallocated").count() > 0)
            != (f.tail_kind(call.inst) == Some(TailKind::MustTail));
        let (kind, source) = match () {
            () if has(SwiftError) && !is_error_slot => {
                (SwiftError, "pass a `swifterror` alloca or parameter")
            }
            () if has(InAlloca) && slot.is_some_and(|flags| !flags.contains(Flags::IN_ALLOCA)) => {
                (InAlloca, "mark the alloca `inalloca`")
            }
            () if has(Preallocated) && !is_prepared => (
                Preallocated,
                "give the call either a \"preallocated\" bundle or `musttail`",
            ),
            () => continue,
        };
        fail!(
            InvalidCall,
            "{argument} cannot be passed as `{kind}`",
            "{source}",
            argument = f.display(argument)
        );
    }
    Ok(())
}

fn check_bundles(call: &Call<'_>) -> Result<()> {
    let f = call.function;
    let opcode = |raw: Raw| f.value(raw).as_inst().map(|inst| f.opcode(inst));
    let is_i32 = |raw: Raw| f.type_of_raw(raw) == Type::I32 && f.as_int(f.value(raw)).is_some();
    let is_runtime_call = |raw: Raw| {
        let name = f
            .value(raw)
            .as_global()
            .map_or(&[][..], |global| &f.global(global).name);
        let name = name
            .strip_prefix(b"llvm.objc.")
            .or(name.strip_prefix(b"objc_"))
            .unwrap_or_default();
        matches!(
            name,
            b"retainAutoreleasedReturnValue"
                | b"claimAutoreleasedReturnValue"
                | b"unsafeClaimAutoreleasedReturnValue"
        )
    };
    for (tag, range) in f.bundles(call.inst) {
        let (fits, wanted) = match (&**tag, &call.operands[range]) {
            (b"deopt" | b"gc-transition" | b"gc-live", _) => (true, ""),
            (b"funclet", operands) => (
                matches!(operands, &[pad] if matches!(opcode(pad), Some(Opcode::CatchPad | Opcode::CleanupPad))),
                "one `catchpad` or `cleanuppad`",
            ),
            (b"cfguardtarget", operands) => (operands.len() == 1, "one operand"),
            (b"kcfi", operands) => (
                matches!(operands, &[hash] if is_i32(hash)),
                "one i32 constant",
            ),
            (b"ptrauth", operands) => (
                call.target.is_none()
                    && matches!(operands, &[key, salt] if is_i32(key) && f.type_of_raw(salt) == Type::I64),
                "an i32 constant and an i64, on an indirect call",
            ),
            (b"preallocated", operands) => (
                matches!(operands, &[token] if intrinsic::is_call_of(f, f.value(token), "call.preallocated.setup")),
                "the token of one `llvm.call.preallocated.setup`",
            ),
            (b"convergencectrl", operands) => (
                matches!(operands, &[token] if ["entry", "anchor", "loop"].iter().any(|kind| intrinsic::is_call_of(f, f.value(token), &format!("experimental.convergence.{kind}"))))
                    && (f.call_has(call.inst, Place::Function, Convergent)
                        || call
                            .target
                            .is_some_and(|target| globals::is_intrinsic(f.global(target)))),
                "the token of one convergence intrinsic, on a `convergent` call",
            ),
            (b"clang.arc.attachedcall", operands) => (
                matches!(operands, &[function] if is_runtime_call(function))
                    && (call.result.is_pointer()
                        || call.result == Type::VOID
                            && f.call_has(call.inst, Place::Function, NoReturn)),
                "one of the Objective-C functions that retain or claim a result, on a call that returns a pointer",
            ),
            _ => continue,
        };
        require!(
            f.bundles(call.inst)
                .filter(|other| other.0 == tag)
                .nth(1)
                .is_none(),
            InvalidCall,
            "the call has more than one \"{tag}\" bundle",
            "keep one"
        );
        require!(
            fits,
            InvalidCall,
            "the \"{tag}\" bundle is malformed",
            "it takes {wanted}"
        );
    }
    Ok(())
}

/// The attributes that change how an argument is passed.
fn passing(set: &Attributes) -> impl Iterator<Item = Option<&Attribute>> {
    const KINDS: [AttributeKind; 10] = [
        StructRet,
        ByVal,
        InAlloca,
        InReg,
        StackAlignment,
        SwiftSelf,
        SwiftAsync,
        SwiftError,
        Preallocated,
        ByRef,
    ];
    KINDS.into_iter().map(|kind| set.get(kind)).chain([set
        .get(Alignment)
        .filter(|_| set.has(ByVal) || set.has(ByRef))])
}

#[inline(never)]
fn check_must_tail(call: &Call<'_>) -> Result<()> {
    let f = call.function;
    let caller = call.function.info();
    let site = call.site;
    let (Some(own), Some(other)) = (
        f.signature(caller.value_type),
        f.signature(site.function_type),
    ) else {
        return Ok(());
    };
    let mut next = f.next(call.inst);
    let mut returned = Value::from(call.inst);
    if let Some(cast) =
        next.filter(|&cast| f.opcode(cast) == Opcode::BitCast && f.operand(cast, 0) == returned)
    {
        next = f.next(cast);
        returned = cast.into();
    }
    let is_result = |value| {
        value == returned || matches!(f.constant(value), Some(Constant::Undef | Constant::Poison))
    };
    require!(
        matches!(next.map(|next| f.op(next)), Some(Op::Ret { value, .. }) if value.is_none_or(is_result)),
        MustTail,
        "a `musttail` call is not followed by a `ret` of its result",
        "return straight after it, or write `tail`"
    );
    // These conventions let the callee pop its own arguments, so the parameters may differ.
    let pops = matches!(site.convention.keyword(), Some("tailcc" | "swifttailcc"));
    let is_intrinsic = call
        .target
        .is_some_and(|target| globals::is_intrinsic(f.global(target)));
    let is_passed_alike = |at| {
        passing(caller.attributes(Place::Parameter(at)))
            .eq(passing(site.attributes.get(Place::Parameter(at))))
    };
    let difference = match () {
        () if own.2 != other.2 => Some("being variadic"),
        () if own.0 != other.0 => Some("their result types"),
        () if caller.calling_convention != site.convention => Some("their calling conventions"),
        () if !pops && !is_intrinsic && own.1 != other.1 => Some("their parameter types"),
        () if !pops && !(0..own.1.len()).all(is_passed_alike) => {
            Some("the attributes that say how a parameter is passed")
        }
        () => None,
    };
    if let Some(difference) = difference {
        fail!(
            MustTail,
            "the caller and callee of a `musttail` call differ in {difference}",
            "make them agree, or write `tail`"
        );
    }
    let mut sets = caller
        .attributes
        .parameters
        .iter()
        .chain(&site.attributes.parameters);
    require!(
        !pops
            || !own.2
                && !sets.any(|set| [InAlloca, InReg, SwiftError, Preallocated, ByRef]
                    .into_iter()
                    .any(|kind| set.has(kind))),
        MustTail,
        "`musttail` with `{convention}` allows no `...`, `inalloca`, `inreg`, `swifterror`, `preallocated` or `byref`",
        "remove it from the caller and the call",
        convention = site.convention
    );
    Ok(())
}
