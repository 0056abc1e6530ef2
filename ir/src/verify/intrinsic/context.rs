//! Rules about where an intrinsic is called, and where its arguments come from.

use super::{Broken, is_call_of, unless};
use crate::verify::calls::Call;
use crate::verify::{attachments, globals};
use crate::{
    AttributeKind, Constant, GlobalInfo, GlobalKind, GlobalText, Inst, Op, Opcode, Type, TypeKind,
    Value,
};

/// The others cannot throw, or are expanded where there is no unwind edge to keep.
const INVOKABLE: [&str; 11] = [
    "donothing",
    "seh.try.begin",
    "seh.try.end",
    "seh.scope.begin",
    "seh.scope.end",
    "coro.resume",
    "coro.destroy",
    "coro.await.suspend.",
    "experimental.patchpoint",
    "experimental.gc.statepoint",
    "experimental.stackmap",
];

impl Call<'_> {
    /// An argument, behind any casts and all-zero `getelementptr`s.
    fn origin(&self, at: usize) -> Value {
        let f = self.function;
        let behind = |value: &Value| {
            let is_transparent = |&inst: &Inst| match f.opcode(inst) {
                Opcode::GetElementPtr => {
                    f.gep_indices(inst).all(|index| f.as_int(index) == Some(0))
                }
                opcode => matches!(opcode, Opcode::BitCast | Opcode::AddrSpaceCast),
            };
            value
                .as_inst()
                .filter(is_transparent)
                .map(|inst| f.operand(inst, 0))
        };
        // Dead code may have a cycle of them.
        let last = std::iter::successors(Some(self.argument(at)), behind)
            .take(100)
            .last();
        globals::strip_casts(f, last.unwrap_or(self.argument(at)))
    }

    fn is_result_of(&self, value: Value, opcode: Opcode) -> bool {
        value
            .as_inst()
            .is_some_and(|inst| self.function.opcode(inst) == opcode)
    }

    fn global(&self, at: usize) -> Option<&GlobalInfo> {
        self.origin(at)
            .as_global()
            .map(|global| self.module.global(global))
    }

    fn is_undefined(&self, at: usize) -> bool {
        matches!(
            self.module.constant(self.argument(at)),
            Some(Constant::Undef | Constant::Poison)
        )
    }
}

pub(super) fn check(call: &Call<'_>, name: &str) -> Broken {
    let f = call.function;
    let release = call.module.release();
    let is_invoked = f.opcode(call.inst) == Opcode::Invoke;
    unless(
        !is_invoked || INVOKABLE.iter().any(|prefix| name.starts_with(prefix)),
        "`call`, not `invoke`",
    )?;
    let is_slot = |at| call.is_result_of(call.origin(at), Opcode::Alloca);
    let is_function = |at| {
        call.global(at)
            .is_some_and(|info| info.kind() == GlobalKind::Function)
    };
    let has_collector = || {
        unless(
            f.info().text(GlobalText::Gc).is_some(),
            "a function that names a `gc`",
        )
    };
    let is_in_entry = || f.block_of(call.inst) == f.entry();
    match name {
        "lifetime.start" | "lifetime.end" if call.count == 1 => {
            let argument = call.argument(0);
            unless(
                call.is_result_of(argument, Opcode::Alloca)
                    || f.constant(argument) == Some(Constant::Poison),
                "an alloca itself, or poison",
            )
        }
        "assume" => check_assumptions(call),
        "va_start" => unless(
            f.signature(f.info().value_type())
                .is_some_and(|signature| signature.2),
            "a function that takes `...`",
        ),
        "threadlocal.address" if release >= 19 => {
            let global = call.argument(0).as_global();
            unless(
                global.is_some_and(|global| f.global(global).thread_local().is_some()),
                "a `thread_local` global",
            )
        }
        "gcread" | "gcwrite" => has_collector(),
        "gcroot" => {
            let holds_pointer =
                |slot| matches!(f.op(slot), Op::Alloca { ty, .. } if ty.is_pointer());
            let is_described = call.origin(0).as_inst().is_some_and(holds_pointer)
                || f.constant(call.argument(1)) != Some(Constant::Zero);
            unless(
                is_slot(0) && call.argument(1).is_constant() && is_described,
                "an alloca, and a constant that is not null unless the alloca holds a pointer",
            )?;
            has_collector()
        }
        "init.trampoline" => unless(is_function(1), "a function as its second argument"),
        "stackprotector" => unless(is_slot(1), "an alloca as its second argument"),
        "localescape" => {
            let is_static = |at| {
                is_slot(at)
                    && call.origin(at).as_inst().is_some_and(|slot| {
                        f.block_of(slot) == f.entry() && f.operand(slot, 0).is_constant()
                    })
            };
            let is_null = |at| f.constant(call.argument(at)) == Some(Constant::Zero);
            let mut earlier = f
                .instructions_in(f.entry())
                .take_while(|&other| other != call.inst);
            unless(
                is_in_entry() && !earlier.any(|other| is_call_of(f, other.into(), name)),
                "to be the only one, in the entry block",
            )?;
            unless(
                (0..call.count).all(|at| is_null(at) || is_static(at)),
                "fixed-size allocas of the entry block",
            )
        }
        "localrecover" => unless(
            is_function(0)
                && call
                    .origin(0)
                    .as_global()
                    .is_some_and(|parent| !f.is_declaration(parent)),
            "a function that is defined in this module",
        ),
        "eh.exceptioncode" | "eh.exceptionpointer" => unless(
            call.is_result_of(call.argument(0), Opcode::CatchPad),
            "a `catchpad`",
        ),
        "callbr.landingpad" => {
            let jumps_here = |jump: Inst| {
                f.opcode(jump) == Opcode::CallBr
                    && f.targets(jump)
                        .skip(1)
                        .any(|target| target == f.block_of(call.inst))
            };
            unless(
                call.argument(0).as_inst().is_some_and(jumps_here)
                    && f.previous(call.inst).is_none(),
                "to be first in an indirect target of its `callbr`",
            )
        }
        "coro.id" => {
            let is_table = |info: &GlobalInfo| {
                info.is_constant()
                    && matches!(
                        info.initializer().and_then(|table| f.constant(table)),
                        Some(Constant::Aggregate(_))
                    )
            };
            unless(
                f.constant(call.origin(3)) == Some(Constant::Zero)
                    || call.global(3).is_some_and(is_table),
                "null, or a constant struct or array, as its last argument",
            )
        }
        "call.preallocated.arg" | "call.preallocated.teardown" => {
            let setup = call.argument(0);
            unless(
                is_call_of(f, setup, "call.preallocated.setup"),
                "the token of a `llvm.call.preallocated.setup`",
            )?;
            let count = setup
                .as_inst()
                .and_then(|setup| f.as_int(f.call_arguments(setup).next()?));
            unless(
                call.count == 1 || (0..count.unwrap_or(0)).contains(&call.literal(1)),
                "an index below the count that was set up",
            )
        }
        "call.preallocated.setup" => {
            let mut calls = f
                .uses(call.inst)
                .filter(|found| found.position() > f.call_arguments(found.user()).len())
                .map(|found| found.user());
            let passed = |user| {
                (0..f.call_arguments(user).len()).filter(move |&at| {
                    f.call_has(
                        user,
                        crate::Place::Parameter(at),
                        AttributeKind::Preallocated,
                    )
                })
            };
            let fits = calls.next().is_none_or(|user| {
                passed(user).count() as i64 == call.literal(0) && call.literal(0) > 0
            });
            unless(
                fits && calls.next().is_none(),
                "at most one call, with as many `preallocated` arguments as it counts",
            )
        }
        "experimental.guard" | "experimental.deoptimize" => {
            unless(call.bundles("deopt").count() == 1, "one \"deopt\" bundle")?;
            let is_returned = |next| matches!(f.op(next), Op::Ret { value, .. } if value.is_none_or(|value| value == call.inst));
            let ends_function =
                call.result == f.return_type() && f.next(call.inst).is_some_and(is_returned);
            unless(
                name == "experimental.guard" || ends_function,
                "the function's result type, and a `ret` of its result straight after it",
            )
        }
        "experimental.noalias.scope.decl" => {
            let list = f
                .tuple_in(call.argument(0).as_metadata())
                .filter(|list| list.elements().len() == 1);
            unless(
                list.is_some_and(|list| attachments::check_scope_list(f, list).is_ok()),
                "a list of exactly one alias scope",
            )
        }
        "experimental.convergence.entry"
        | "experimental.convergence.anchor"
        | "experimental.convergence.loop" => {
            unless(
                call.bundles("convergencectrl").count() == usize::from(name.ends_with("loop")),
                "a \"convergencectrl\" bundle if, and only if, it is the loop intrinsic",
            )?;
            let is_convergent = f
                .info()
                .attributes(crate::Place::Function)
                .has(AttributeKind::Convergent);
            unless(
                !name.ends_with("entry") || is_convergent && is_in_entry(),
                "the entry block of a `convergent` function",
            )
        }
        "experimental.gc.statepoint" => has_collector().and_then(|()| check_statepoint(call)),
        "experimental.gc.result" | "experimental.gc.relocate"
            if !call.is_undefined(0) && f.constant(call.argument(0)).is_none() =>
        {
            has_collector().and_then(|()| check_projection(call))
        }
        _ => Ok(()),
    }
}

fn check_assumptions(call: &Call<'_>) -> Broken {
    use AttributeKind::*;
    let f = call.function;
    for (tag, range) in f.bundles(call.inst) {
        let operands = &call.operands[range];
        let is_pointer = |raw: &_| f.type_of_raw(*raw).is_pointer();
        let is_integer = |raw: &_| f.type_of_raw(*raw).is_int();
        unless(
            f.release() < 22 || f.as_int(call.argument(0)) == Some(-1),
            "`i1 true` where it has bundles",
        )?;
        match (&**tag, AttributeKind::from_keyword(tag)) {
            (b"ignore", _) => {}
            (b"separate_storage", _) => unless(
                operands.len() == 2 && operands.iter().all(is_pointer),
                "two pointers in \"separate_storage\"",
            )?,
            (_, None) => return Err("bundles that are named after attributes"),
            (_, Some(kind @ (Alignment | Dereferenceable))) => {
                let most = if kind == Alignment { 3 } else { 2 };
                let fits = (2..=most).contains(&operands.len())
                    && is_pointer(&operands[0])
                    && operands[1..].iter().all(is_integer);
                unless(
                    fits,
                    "a pointer and an integer in \"align\" and \"dereferenceable\"",
                )?;
            }
            (_, Some(kind)) => {
                let fits = match kind.syntax() {
                    crate::model::attribute::Syntax::Int => {
                        matches!(operands, [_, number] if f.as_int(f.value(*number)).is_some())
                    }
                    _ => operands.len() == usize::from(kind.applies_to(crate::Place::Parameter(0))),
                };
                unless(
                    fits,
                    "in each bundle the value that the attribute is about, then any number that it takes",
                )?;
            }
        }
    }
    Ok(())
}

/// The signature of the function that a statepoint calls.
fn wrapped<'m>(f: &'m crate::Function<'_>, statepoint: Inst) -> Option<(Type, &'m [Type], bool)> {
    f.signature(
        f.call_attributes(statepoint, crate::Place::Parameter(2))
            .get(AttributeKind::ElementType)?
            .as_type()?,
    )
}

fn check_statepoint(call: &Call<'_>) -> Broken {
    const FIXED: usize = 5;
    let f = call.function;
    let (result, parameters, is_variadic) =
        wrapped(f, call.inst).ok_or("`elementtype` with the callee's function type")?;
    let given = usize::try_from(call.literal(3))
        .ok()
        .filter(|&given| given + FIXED + 2 == call.count);
    let given = given.ok_or("its count of arguments, that many arguments, and then two zeros")?;
    unless(
        (call.count - 2..call.count).all(|at| f.as_int(call.argument(at)) == Some(0)),
        "two zeros last; state goes in bundles",
    )?;
    unless(
        call.literal(1) >= 0 && (0..4).contains(&call.literal(4)),
        "a count of bytes that is not negative, and flags from 0 to 3",
    )?;
    let fits = given == parameters.len() && !is_variadic
        || given >= parameters.len() && is_variadic && result == Type::VOID;
    unless(
        fits && parameters
            .iter()
            .enumerate()
            .all(|(at, &ty)| call.ty(FIXED + at) == ty),
        "arguments of the callee's types",
    )?;
    let is_projection = |user: Inst| {
        ["result", "relocate"]
            .iter()
            .any(|kind| is_call_of(f, user.into(), &format!("experimental.gc.{kind}")))
    };
    unless(
        f.uses(call.inst).all(|found| is_projection(found.user())),
        "only `gc.result` and `gc.relocate` as users of its token",
    )
}

/// `gc.result` or `gc.relocate`.
fn check_projection(call: &Call<'_>) -> Broken {
    let f = call.function;
    let source = call
        .argument(0)
        .as_inst()
        .and_then(|token| match f.opcode(token) {
            Opcode::LandingPad if call.count > 1 => {
                let mut sources = f.predecessors(f.block_of(token));
                f.terminator(sources.next().filter(|_| sources.next().is_none())?)
            }
            _ => Some(token),
        });
    let statepoint = source
        .filter(|&source| is_call_of(f, source.into(), "experimental.gc.statepoint"))
        .ok_or("the token of one statepoint")?;
    if call.count == 1 {
        return unless(
            wrapped(f, statepoint).is_none_or(|callee| callee.0 == call.result),
            "the result type of the statepoint's callee",
        );
    }
    let live = f
        .bundles(statepoint)
        .find(|bundle| bundle.0 == "gc-live")
        .map_or(1..1 + f.call_arguments(statepoint).len(), |bundle| bundle.1);
    let value = |at| {
        live.clone()
            .nth(usize::try_from(call.literal(at)).ok()?)
            .map(|position| f.operand(statepoint, position))
    };
    let derived = value(1)
        .and(value(2))
        .ok_or("indices into the statepoint's \"gc-live\" bundle")?;
    let kind = |ty| {
        (
            f.scalar_type(ty).address_space(),
            matches!(f.type_kind(ty), TypeKind::Vector { .. }),
        )
    };
    unless(
        kind(call.result).0.is_some() && kind(call.result) == kind(f.type_of(derived)),
        "the type of the pointer that it relocates",
    )
}
