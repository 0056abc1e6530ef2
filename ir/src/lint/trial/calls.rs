//! Calls in a run: those that it follows, those that it skips, and `setjmp` with its jumps.

use super::library::is_among;
use super::memory::{Datum, Handlers, Object};
use super::run::{Event, Frame, Landing, Run};
use crate::lint::flow::{calls_program, is_setjmp};
use crate::semantics::{
    intrinsic_kind, is_interposable, may_return_twice, may_write, never_returns,
};
use crate::{AttributeKind, Function, Global, Inst, IntrinsicKind, Op, Place, Type, Value};

/// The functions that make a `setjmp` return again.
const JUMPS: &str = "longjmp _longjmp siglongjmp __longjmp_chk llvm.eh.sjlj.longjmp";

/// A front end need not declare the first of these `noreturn`, and a signal need not return.
const EXITS: &str = "abort exit _exit _Exit quick_exit raise kill pause";

const DEEPEST_STACK: usize = 64;

impl Run<'_> {
    pub(super) fn call(&mut self, f: &Function<'_>, call: Inst) -> Option<Event> {
        if is_setjmp(f, call) {
            return self.setjmp(f, call);
        }
        if is_among(f, call, JUMPS) {
            return self.jump(f, call);
        }
        let Some(callee) = self.callee(f, call) else {
            let (result, event) = self.call_outside(f, call)?;
            self.resume(call, result)?;
            return Some(event);
        };
        self.follow(f, call, callee)?;
        Some(Event::Other)
    }

    /// The function with a body that a call is sure to run.
    fn callee(&self, f: &Function<'_>, call: Inst) -> Option<Global> {
        let Object::Global(callee) = self.datum(f.operand(call, 0)).as_address()?.object else {
            return None;
        };
        let is_sure = !f.is_declaration(callee)
            && !is_interposable(f, callee)
            && f.call_site(call)?.function_type == f.global(callee).value_type();
        is_sure.then_some(callee)
    }

    fn follow(&mut self, f: &Function<'_>, call: Inst, callee: Global) -> Option<()> {
        if self.waiting.len() == DEEPEST_STACK {
            return None;
        }
        let mut frame = Frame::new(self.plan, callee, self.time)?;
        let pairs = frame.f.arguments().zip(f.call_arguments(call));
        for (index, (parameter, argument)) in pairs.enumerate() {
            if !f.call_has(call, Place::Parameter(index), AttributeKind::ByVal) {
                frame.values.insert(parameter, self.datum(argument));
            }
        }
        self.waiting.push(std::mem::replace(&mut self.frame, frame));
        Some(())
    }

    pub(super) fn leave(&mut self, value: Option<Value>) -> Option<Event> {
        let since = self.frame.entered;
        let result = value.map_or(Datum::Unknown, |value| self.datum(value));
        self.pop_frame()?;
        self.resume(self.frame.at, result)?;
        Some(Event::Return { since, result })
    }

    fn pop_frame(&mut self) -> Option<()> {
        let ended = std::mem::replace(&mut self.frame, self.waiting.pop()?);
        for object in ended.allocas {
            self.memory.remove(object);
        }
        Some(())
    }

    /// Goes on after a call of the current frame.
    fn resume(&mut self, call: Inst, result: Datum) -> Option<()> {
        let f = self.frame.f.clone();
        self.frame.values.insert(call.into(), result);
        self.last_call = Some(call);
        match f.op(call) {
            Op::Invoke { normal, .. } => self.enter(&f, Some(f.block_of(call)), normal)?,
            _ => self.frame.at = f.next(call)?,
        }
        Some(())
    }

    fn setjmp(&mut self, f: &Function<'_>, call: Inst) -> Option<Event> {
        let buffer = self.datum(f.call_arguments(call).next()?).as_address()?;
        self.forget_aliases(Some(buffer.object), Handlers::MayChange)?;
        self.set(buffer, Datum::Handler(self.time), Type::PTR)?;
        let landing = Landing {
            entered: self.frame.entered,
            setjmp: call,
        };
        self.landings.insert(self.time, landing);
        self.return_from_setjmp(call, 0)?;
        Some(Event::Setjmp)
    }

    fn return_from_setjmp(&mut self, setjmp: Inst, result: i64) -> Option<()> {
        let f = &self.frame.f;
        let ty = f.type_of(setjmp);
        if !ty.is_int() {
            return None;
        }
        self.resume(setjmp, Datum::of_constant(f, f.int(ty, result)))
    }

    fn jump(&mut self, f: &Function<'_>, jump: Inst) -> Option<Event> {
        let mut arguments = f.call_arguments(jump);
        let buffer = self.datum(arguments.next()?).as_address()?;
        let Datum::Handler(since) = self.memory.cell(buffer)?.datum else {
            return None;
        };
        // The intrinsic takes no value, and C turns 0 into 1.
        let result = match arguments.next().map_or(Some(0), |it| self.number(it))? {
            0 => 1,
            passed => passed,
        };
        // The file that owns a buffer may have put an outer handler back into it.
        let is_foreign = matches!(buffer.object, Object::Global(it) if f.is_declaration(it));
        if is_foreign && self.last_unseen_call > since {
            return None;
        }
        let landing = self.landings[&since];
        while self.frame.entered != landing.entered {
            self.pop_frame()?;
        }
        let call = self.frame.at;
        self.return_from_setjmp(landing.setjmp, result)?;
        Some(Event::Jump { since, call })
    }

    /// Forgets what a call that is not followed may change. The run ends if it may not get past.
    pub(super) fn skip_call(&mut self, f: &Function<'_>, call: Inst) -> Option<()> {
        use IntrinsicKind::{Memcpy, Memmove};
        let leaves = is_among(f, call, JUMPS) || is_among(f, call, EXITS) || never_returns(f, call);
        if leaves || may_return_twice(f, call) {
            return None;
        }
        if calls_program(f, call) || is_among(f, call, "qsort") {
            // Past the site, only a function of another file is trusted to return.
            let is_foreign = f.called_global(call).is_some_and(|it| f.is_declaration(it));
            if self.plan.pick.is_some() || self.has_met_site && !is_foreign {
                return None;
            }
            self.last_unseen_call = self.time;
            self.forget_aliases(None, Handlers::Stay)?;
        } else if !may_write(f, call) || self.only_prints(f, call) {
            return Some(());
        }
        let is_copy = matches!(intrinsic_kind(f, call), Some(Memcpy | Memmove))
            || is_among(f, call, "memcpy memmove __memcpy_chk __memmove_chk");
        if is_copy {
            return self.forget_target_of(f.call_arguments(call).next()?, Handlers::MayChange);
        }
        f.call_arguments(call)
            .filter(|&it| f.type_of(it).is_pointer())
            .try_for_each(|it| self.forget_target_of(it, Handlers::Stay))
    }
}
