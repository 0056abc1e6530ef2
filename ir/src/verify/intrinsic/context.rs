//! Rules about where an intrinsic is called, and where its arguments come from.

use super::{Requirement, called_by, need, statepoints};
use crate::model::attribute::Syntax;
use crate::verify::calls::Call;
use crate::verify::{attachments, globals};
use crate::{
    AttributeKind, Constant, Function, Global, GlobalKind, GlobalText, Inst, IntrinsicKind, Op,
    Opcode, Place, Value,
};

/// The first release that wants `llvm.threadlocal.address` to be given a `thread_local` global
/// itself.
const THREAD_LOCAL_OPERAND: u32 = 19;
/// The first release in which an `llvm.assume` has either a condition or bundles.
const ASSUME_BUNDLES_ALONE: u32 = 22;

pub(super) fn check(call: &Call<'_>, kind: IntrinsicKind) -> Requirement {
    use IntrinsicKind::*;
    let f = call.function;
    match kind {
        // The older form, which has a size first, takes any pointer.
        LifetimeStart | LifetimeEnd if call.count == 1 => check_lifetime_marker(call),
        Assume => check_assumptions(call),
        VaStart => {
            let is_variadic = f
                .signature(f.info().value_type())
                .is_some_and(|(_, _, is_variadic)| is_variadic);
            need(is_variadic, "a function that takes `...`")
        }
        ThreadlocalAddress if f.release() >= THREAD_LOCAL_OPERAND => {
            let global = call.argument(0).as_global();
            need(
                global.is_some_and(|global| f.global(global).thread_local().is_some()),
                "a `thread_local` global",
            )
        }
        InitTrampoline => need(
            call.function_behind(1).is_some(),
            "a function as its second argument",
        ),
        Stackprotector => need(
            call.alloca_behind(1).is_some(),
            "an alloca as its second argument",
        ),
        Localescape => check_local_escape(call),
        Localrecover => {
            let is_defined = call
                .function_behind(0)
                .is_some_and(|parent| !f.is_declaration(parent));
            need(is_defined, "a function that is defined in this module")
        }
        EhExceptioncode | EhExceptionpointer => need(
            result_of(f, call.argument(0), Opcode::CatchPad).is_some(),
            "a `catchpad`",
        ),
        CallbrLandingpad => check_callbr_landing(call),
        CoroId => check_coroutine_id(call),
        CallPreallocatedSetup => check_preallocation_setup(call),
        CallPreallocatedArg | CallPreallocatedTeardown => check_preallocation_user(call),
        ExperimentalGuard => need_deopt_state(call),
        ExperimentalDeoptimize => check_deoptimize(call),
        ExperimentalNoaliasScopeDecl => check_scope_declaration(call),
        ExperimentalConvergenceEntry
        | ExperimentalConvergenceAnchor
        | ExperimentalConvergenceLoop => check_convergence(call, kind),
        Gcread | Gcwrite => need_collector(f),
        Gcroot => check_gc_root(call),
        ExperimentalGcStatepoint => {
            need_collector(f).and_then(|()| statepoints::check_statepoint(call))
        }
        // Once a statepoint has been optimised away, its token is a constant.
        ExperimentalGcResult | ExperimentalGcRelocate if !call.argument(0).is_constant() => {
            need_collector(f).and_then(|()| statepoints::check_projection(call, kind))
        }
        _ => Ok(()),
    }
}

/// The instruction that gives a value, if it has this opcode.
fn result_of(f: &Function<'_>, value: Value, opcode: Opcode) -> Option<Inst> {
    value.as_inst().filter(|&inst| f.opcode(inst) == opcode)
}

/// The pointer that a cast or an all-zero `getelementptr` only renames.
fn renamed_pointer(f: &Function<'_>, value: Value) -> Option<Value> {
    let inst = value.as_inst()?;
    let is_renaming = match f.opcode(inst) {
        Opcode::GetElementPtr => f.gep_indices(inst).all(|index| f.as_int(index) == Some(0)),
        opcode => matches!(opcode, Opcode::BitCast | Opcode::AddrSpaceCast),
    };
    is_renaming.then(|| f.operand(inst, 0))
}

impl Call<'_> {
    /// An argument, behind any casts and all-zero `getelementptr`s.
    fn origin(&self, at: usize) -> Value {
        // Dead code may have a cycle of them.
        const LONGEST_CHAIN: usize = 100;
        let argument = self.argument(at);
        let chain = std::iter::successors(Some(argument), |&value| {
            renamed_pointer(self.function, value)
        });
        globals::strip_casts(
            self.module,
            chain.take(LONGEST_CHAIN).last().unwrap_or(argument),
        )
    }

    fn alloca_behind(&self, at: usize) -> Option<Inst> {
        result_of(self.function, self.origin(at), Opcode::Alloca)
    }

    fn function_behind(&self, at: usize) -> Option<Global> {
        self.origin(at)
            .as_global()
            .filter(|&global| self.module.global(global).kind() == GlobalKind::Function)
    }

    fn is_null(&self, at: usize) -> bool {
        self.module.constant(self.argument(at)) == Some(Constant::Zero)
    }

    fn is_in_entry_block(&self) -> bool {
        self.function.block_of(self.inst) == self.function.entry()
    }
}

fn need_collector(f: &Function<'_>) -> Requirement {
    need(
        f.info().text(GlobalText::Gc).is_some(),
        "a function that names a `gc`",
    )
}

fn need_deopt_state(call: &Call<'_>) -> Requirement {
    need(call.count_bundles("deopt") == 1, "one \"deopt\" bundle")
}

fn check_lifetime_marker(call: &Call<'_>) -> Requirement {
    let f = call.function;
    let slot = call.argument(0);
    need(
        result_of(f, slot, Opcode::Alloca).is_some() || f.constant(slot) == Some(Constant::Poison),
        "an alloca itself, or poison",
    )
}

fn check_gc_root(call: &Call<'_>) -> Requirement {
    let f = call.function;
    let is_described =
        |slot| matches!(f.op(slot), Op::Alloca { ty, .. } if ty.is_pointer()) || !call.is_null(1);
    need(
        call.alloca_behind(0).is_some_and(is_described) && call.argument(1).is_constant(),
        "an alloca, and a constant that is not null unless the alloca holds a pointer",
    )?;
    need_collector(f)
}

fn check_local_escape(call: &Call<'_>) -> Requirement {
    let f = call.function;
    let mut earlier = f
        .instructions_in(f.entry())
        .take_while(|&other| other != call.inst);
    let is_escape = |other: Inst| called_by(f, other.into()) == Some(IntrinsicKind::Localescape);
    need(
        call.is_in_entry_block() && !earlier.any(is_escape),
        "to be the only one, in the entry block",
    )?;

    let is_static = |slot| f.block_of(slot) == f.entry() && f.operand(slot, 0).is_constant();
    let may_escape = |at| call.is_null(at) || call.alloca_behind(at).is_some_and(is_static);
    need(
        (0..call.count).all(may_escape),
        "fixed-size allocas of the entry block",
    )
}

fn check_callbr_landing(call: &Call<'_>) -> Requirement {
    let f = call.function;
    let jumps_here = |jump| {
        f.targets(jump)
            .skip(1)
            .any(|target| target == f.block_of(call.inst))
    };
    need(
        result_of(f, call.argument(0), Opcode::CallBr).is_some_and(jumps_here)
            && f.previous(call.inst).is_none(),
        "to be first in an indirect target of its `callbr`",
    )
}

/// The last argument is null until the coroutine is split, and then the table of its parts.
fn check_coroutine_id(call: &Call<'_>) -> Requirement {
    let module = call.module;
    let is_valid = match module.constant(call.origin(3)) {
        Some(Constant::Zero) => true,
        Some(Constant::Global(table)) => {
            let info = module.global(table);
            let contents = info
                .initializer()
                .and_then(|contents| module.constant(contents));
            info.is_constant() && matches!(contents, Some(Constant::Aggregate(_)))
        }
        _ => false,
    };
    need(
        is_valid,
        "null, or a constant struct or array, as its last argument",
    )
}

fn check_preallocation_setup(call: &Call<'_>) -> Requirement {
    let f = call.function;
    // The call that it prepares has the token in a bundle, which comes after the arguments.
    let in_bundles = f
        .uses(call.inst)
        .filter(|found| found.position() > f.call_arguments(found.user()).len());
    let prepared: Vec<_> = in_bundles.map(|found| found.user()).collect();
    let count_preallocated = |user| {
        let places = (0..f.call_arguments(user).len()).map(Place::Parameter);
        places
            .filter(|&place| f.call_has(user, place, AttributeKind::Preallocated))
            .count()
    };
    let fits = match prepared[..] {
        [] => true,
        [user] => call.literal(0) > 0 && call.literal(0) == count_preallocated(user) as i64,
        _ => false,
    };
    need(
        fits,
        "at most one call, with as many `preallocated` arguments as it counts",
    )
}

fn check_preallocation_user(call: &Call<'_>) -> Requirement {
    let f = call.function;
    let token = call.argument(0);
    need(
        called_by(f, token) == Some(IntrinsicKind::CallPreallocatedSetup),
        "the token of a `llvm.call.preallocated.setup`",
    )?;
    let count = token
        .as_inst()
        .and_then(|setup| f.as_int(f.call_arguments(setup).next()?));
    let has_index = call.count > 1;
    need(
        !has_index || (0..count.unwrap_or(0)).contains(&call.literal(1)),
        "an index below the count that was set up",
    )
}

fn check_deoptimize(call: &Call<'_>) -> Requirement {
    let f = call.function;
    need_deopt_state(call)?;
    let returns_it = |next| matches!(f.op(next), Op::Ret { value } if value.is_none_or(|value| value == call.inst));
    need(
        call.result == f.return_type() && f.next(call.inst).is_some_and(returns_it),
        "the function's result type, and a `ret` of its result straight after it",
    )
}

fn check_scope_declaration(call: &Call<'_>) -> Requirement {
    let module = call.module;
    let list = module
        .tuple_in(call.argument(0).as_metadata())
        .filter(|list| list.elements().len() == 1);
    need(
        list.is_some_and(|list| attachments::check_scope_list(module, list).is_ok()),
        "a list of exactly one alias scope",
    )
}

fn check_convergence(call: &Call<'_>, kind: IntrinsicKind) -> Requirement {
    let is_loop = kind == IntrinsicKind::ExperimentalConvergenceLoop;
    need(
        call.count_bundles("convergencectrl") == usize::from(is_loop),
        "a \"convergencectrl\" bundle if, and only if, it is the loop intrinsic",
    )?;
    let is_convergent = call
        .function
        .info()
        .attributes(Place::Function)
        .has(AttributeKind::Convergent);
    need(
        kind != IntrinsicKind::ExperimentalConvergenceEntry
            || is_convergent && call.is_in_entry_block(),
        "the entry block of a `convergent` function",
    )
}

fn check_assumptions(call: &Call<'_>) -> Requirement {
    let f = call.function;
    for (tag, positions) in f.bundles(call.inst) {
        let is_unconditional = f.as_unsigned(call.argument(0)) == Some(1);
        need(
            f.release() < ASSUME_BUNDLES_ALONE || is_unconditional,
            "`i1 true` where it has bundles",
        )?;
        let operands: Vec<_> = positions
            .map(|position| f.operand(call.inst, position))
            .collect();
        check_assumption(f, tag, &operands)?;
    }
    Ok(())
}

/// Most bundles of an `llvm.assume` state an attribute of their first operand, as
/// `"nonnull"(ptr %p)` does.
fn check_assumption(f: &Function<'_>, tag: &[u8], operands: &[Value]) -> Requirement {
    let is_pointer = |&value: &Value| f.type_of(value).is_pointer();
    let is_integer = |&value: &Value| f.type_of(value).is_int();
    match (tag, AttributeKind::from_keyword(tag)) {
        (b"ignore", _) => Ok(()),
        (b"separate_storage", _) => need(
            operands.len() == 2 && operands.iter().all(is_pointer),
            "two pointers in \"separate_storage\"",
        ),
        (_, None) => Err("bundles that are named after attributes"),
        (_, Some(kind @ (AttributeKind::Alignment | AttributeKind::Dereferenceable))) => {
            // An alignment may be followed by an offset.
            let most = if kind == AttributeKind::Alignment {
                3
            } else {
                2
            };
            let fits = (2..=most).contains(&operands.len())
                && is_pointer(&operands[0])
                && operands[1..].iter().all(is_integer);
            need(
                fits,
                "a pointer and an integer in \"align\" and \"dereferenceable\"",
            )
        }
        (_, Some(kind)) => {
            let fits = match kind.syntax() {
                Syntax::Int => matches!(operands, &[_, number] if f.as_int(number).is_some()),
                _ => operands.len() == usize::from(kind.applies_to(Place::Parameter(0))),
            };
            need(
                fits,
                "in each bundle the value that the attribute is about, then any number that it takes",
            )
        }
    }
}
