//! Calls in a run: those that it follows, those of the library, and `setjmp` with its jumps.

use super::memory::{Background, Datum, Object};
use super::run::{Event, Frame, Landing, Run};
use crate::lint::flow::{calls_program, is_setjmp};
use crate::semantics::{
    LibraryCall, intrinsic_kind, is_interposable, may_return_twice, may_write, never_returns,
};
use crate::{AttributeKind, Function, Global, Inst, IntrinsicKind, Op, Place, Type, Value};

/// The functions that make a `setjmp` return again.
const JUMPS: &str = "longjmp _longjmp siglongjmp __longjmp_chk llvm.eh.sjlj.longjmp";

/// A front end need not declare these `noreturn`.
const EXITS: &str = "abort exit _exit _Exit quick_exit";

/// These write nothing that the program can read.
const OUTPUT: &str = "printf fprintf puts fputs putchar fputc fflush perror";

const DEEPEST_STACK: usize = 64;

fn is_among(f: &Function<'_>, call: Inst, names: &str) -> bool {
    let is_named = |callee| names.split(' ').any(|name| f.global(callee).name() == name);
    f.called_global(call).is_some_and(is_named)
}

impl Run<'_> {
    pub(super) fn call(&mut self, f: &Function<'_>, call: Inst) -> Option<Event> {
        if is_setjmp(f, call) {
            return self.setjmp(f, call);
        }
        if is_among(f, call, JUMPS) {
            return self.jump(f, call);
        }
        if let Some(callee) = self.callee(f, call) {
            self.follow(f, call, callee)?;
        } else {
            let result = self.call_outside(f, call)?;
            self.resume(call, result)?;
        }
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
        self.write(buffer, Datum::Handler(self.time), Type::PTR)?;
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

    /// Carries out a call of an intrinsic or a declaration, and gives its result.
    fn call_outside(&mut self, f: &Function<'_>, call: Inst) -> Option<Datum> {
        if intrinsic_kind(f, call) == Some(IntrinsicKind::Expect) {
            return Some(self.datum(f.call_arguments(call).next()?));
        }
        if LibraryCall::of(f, call).is_some_and(LibraryCall::allocates) {
            return Some(Datum::start_of(Object::Block(self.time)));
        }
        match self.filled_by(f, call) {
            Some((object, background)) => self.memory.fill(object, background),
            None => self.skip_call(f, call)?,
        }
        Some(self.fold(f, call))
    }

    /// The variable that an intrinsic gives its first contents, and these.
    fn filled_by(&self, f: &Function<'_>, call: Inst) -> Option<(Object, Background)> {
        let start_of = |pointer| {
            let address = self.datum(pointer).as_address()?;
            (address.offset == Some(0)).then_some(address.object)
        };
        let arguments = Vec::from_iter(f.call_arguments(call));
        match (intrinsic_kind(f, call)?, &arguments[..]) {
            (IntrinsicKind::LifetimeStart, &[.., pointer]) => {
                Some((start_of(pointer)?, Background::Unset))
            }
            (IntrinsicKind::Memset, &[to, byte, length, _]) if self.number(byte)? == 0 => {
                let length = self.number(length)?.try_into().ok()?;
                Some((start_of(to)?, Background::Zeros(length)))
            }
            (IntrinsicKind::Memcpy, &[to, from, length, _]) => {
                let constant = self.memory.initializer(f, start_of(from)?)?;
                let is_whole = f.store_size(f.type_of(constant))? == self.number(length)? as u64;
                is_whole.then_some((start_of(to)?, Background::Constant(constant)))
            }
            _ => None,
        }
    }

    /// Forgets what a call that is not followed may change. The run ends if it may not get past.
    pub(super) fn skip_call(&mut self, f: &Function<'_>, call: Inst) -> Option<()> {
        use IntrinsicKind::{Memcpy, Memmove, Memset};
        let leaves = is_among(f, call, JUMPS) || is_among(f, call, EXITS) || never_returns(f, call);
        if leaves || may_return_twice(f, call) {
            return None;
        }
        let pointers = f
            .call_arguments(call)
            .filter(|&it| f.type_of(it).is_pointer());
        let mut pointers = Vec::from_iter(pointers);
        if calls_program(f, call) || is_among(f, call, "qsort") {
            // Past the site, only a function of another file is trusted to return.
            let is_foreign = f.called_global(call).is_some_and(|it| f.is_declaration(it));
            if self.plan.pick.is_some() || self.has_met_site && !is_foreign {
                return None;
            }
            self.last_unseen_call = self.time;
            self.forget_exposed()?;
        } else if is_among(f, call, OUTPUT) || !may_write(f, call) {
            return Some(());
        } else if let Some(Memcpy | Memmove | Memset) = intrinsic_kind(f, call) {
            pointers.truncate(1);
        }
        pointers
            .into_iter()
            .try_for_each(|it| self.forget_target_of(it))
    }
}
