//! One run, an instruction at a time.

use std::rc::Rc;

use super::Plan;
use super::memory::{Address, Background, Cell, Datum, Handlers, Memory, Object, Time};
use crate::lint::address::operation;
use crate::semantics::{Gep, gep_offset, intrinsic_kind, may_write};
use crate::{
    Function, Global, GlobalText, Inst, IntrinsicKind, Map, Op, Opcode, Predicate, Set, Type, Value,
};

/// A run ends after so many instructions, and leaves steps for the others.
const LONGEST_RUN: Time = 1 << 14;

/// A step pays for a look at so many operands, globals or cells of memory.
const ITEMS_PER_STEP: usize = 4;

/// Arithmetic on wider values takes more than a step, so their results stay unknown.
const WIDEST_BITS: u32 = 128;

/// What an instruction has done.
pub(in crate::lint) enum Event {
    Load {
        address: Address,
        /// The time of the store that it reads, if it reads exactly one.
        written: Option<Time>,
    },
    Store {
        address: Address,
        datum: Datum,
    },
    Setjmp,
    /// The `setjmp` of the time `since` returns again. Its function has left off at `call`.
    Jump {
        since: Time,
        call: Inst,
    },
    /// The call of the time `since` has returned.
    Return {
        since: Time,
        result: Datum,
    },
    Other,
}

pub(in crate::lint) struct Step {
    pub function: Global,
    pub inst: Inst,
    pub time: Time,
    pub event: Event,
}

pub(super) struct Frame<'a> {
    pub f: Rc<Function<'a>>,
    pub entered: Time,
    /// The instruction that is next, or the call that is running.
    pub at: Inst,
    pub values: Map<Value, Datum>,
    pub allocas: Vec<Object>,
}

/// Where a jump goes.
#[derive(Clone, Copy)]
pub(super) struct Landing {
    /// When its frame was entered.
    pub entered: Time,
    pub setjmp: Inst,
}

pub(in crate::lint) struct Run<'a> {
    pub(super) plan: Plan<'a>,
    pub memory: Memory,
    pub(super) time: Time,
    pub(super) frame: Frame<'a>,
    /// The frames that wait for a call, outermost first.
    pub(super) waiting: Vec<Frame<'a>>,
    pub(super) landings: Map<Time, Landing>,
    pub(super) has_met_site: bool,
    /// When it last passed a call of the program that it did not follow.
    pub last_unseen_call: Time,
    /// The numbers that it has compared with.
    pub(super) bounds: Set<i64>,
    /// When it has made a call that could have failed, since the site.
    pub(super) fallible_calls: Vec<Time>,
    /// The call that has returned last, in the current frame.
    pub(super) last_call: Option<Inst>,
}

impl<'a> Frame<'a> {
    pub fn new(plan: Plan<'a>, function: Global, entered: Time) -> Option<Self> {
        let own = plan.context.f;
        // An editor may hold this one body, and then the module cannot give it.
        let f = if function == own.as_global() {
            Function::shared(own.module(), function, own.body())
        } else {
            own.module().function(function)?
        };
        let at = f.instructions().next()?;
        Some(Self {
            f: Rc::new(f),
            entered,
            at,
            values: Map::default(),
            allocas: Vec::new(),
        })
    }
}

impl<'a> Run<'a> {
    pub(super) fn new(plan: Plan<'a>) -> Option<Self> {
        let mut run = Self {
            plan,
            memory: Memory::default(),
            time: 0,
            frame: Frame::new(plan, plan.start, 0)?,
            waiting: Vec::new(),
            landings: Map::default(),
            has_met_site: false,
            last_unseen_call: 0,
            bounds: Set::default(),
            fallible_calls: Vec::new(),
            last_call: None,
        };
        let f = run.frame.f.clone();
        for (index, argument) in f.arguments().enumerate() {
            run.spend(1)?;
            let ty = f.type_of(argument);
            let picked = |ty| Some(Datum::of_constant(&f, f.int(ty, plan.pick?)));
            if ty.is_int() {
                (run.frame.values).extend(picked(ty).map(|number| (argument, number)));
            } else if ty.is_pointer() {
                let pointer = Datum::start_of(Object::Argument(index));
                run.frame.values.insert(argument, pointer);
                if let Some(byte) = picked(Type::I8) {
                    run.set(pointer.as_address()?, byte, Type::I8)?;
                }
            }
        }
        run.memory.is_at_start = run.is_first_to_run(&f)?;
        Some(run)
    }

    /// Whether no code runs before `f`. A section such as `.init_array` may name some.
    fn is_first_to_run(&self, f: &Function<'_>) -> Option<bool> {
        if f.info().name() != "main" || f.find_global("llvm.global_ctors").is_some() {
            return Some(false);
        }
        self.spend_on(f.globals().count())?;
        let has_section = |global| f.global(global).text(GlobalText::Section).is_some();
        Some(!f.globals().any(has_section))
    }

    /// Carries out one instruction. There is no answer once the run has ended.
    pub fn step(&mut self) -> Option<Step> {
        self.time += 1;
        if self.time > LONGEST_RUN {
            return None;
        }
        let (f, inst) = (self.frame.f.clone(), self.frame.at);
        self.spend_on(f.operands(inst).len())?;
        let function = f.as_global();
        self.has_met_site |= function == self.plan.context.f.as_global() && inst == self.plan.site;
        let event = match f.op(inst) {
            Op::Call { .. } | Op::Invoke { .. } => self.call(&f, inst)?,
            Op::Ret { value } => self.leave(value)?,
            _ if f.opcode(inst).is_terminator() => {
                self.branch(&f, inst)?;
                Event::Other
            }
            _ => {
                let event = self.compute(&f, inst)?;
                self.frame.at = f.next(inst)?;
                event
            }
        };
        Some(Step {
            function,
            inst,
            time: self.time,
            event,
        })
    }

    pub fn spend(&self, steps: usize) -> Option<()> {
        self.plan.context.trial_steps.spend(steps)
    }

    pub(super) fn spend_on(&self, items: usize) -> Option<()> {
        self.spend(1 + items / ITEMS_PER_STEP)
    }

    /// The functions that are running.
    pub fn stack(&self) -> impl Iterator<Item = &Function<'a>> {
        self.waiting.iter().chain([&self.frame]).map(|it| &*it.f)
    }

    /// Changes what the call that has just returned has given.
    pub fn replace_result(&mut self, result: Datum) {
        if let Some(call) = self.last_call {
            self.frame.values.insert(call.into(), result);
        }
    }

    pub(super) fn datum(&self, value: Value) -> Datum {
        if value.is_constant() {
            return Datum::of_constant(&self.frame.f, value);
        }
        let known = self.frame.values.get(&value);
        known.copied().unwrap_or(Datum::Unknown)
    }

    /// Carries out an instruction that is neither a call nor a terminator.
    fn compute(&mut self, f: &Function<'_>, inst: Inst) -> Option<Event> {
        let result = match f.op(inst) {
            Op::Load { pointer, .. } => return self.load(f, inst, pointer),
            Op::Store { value, pointer } => return self.store(f, value, pointer),
            Op::Alloca { .. } => self.allocate(f, inst)?,
            Op::GetElementPtr { .. } => self.offset(f, inst).unwrap_or(Datum::Unknown),
            Op::Cast { opcode, value, .. }
                if opcode == Opcode::BitCast && f.type_of(inst).is_pointer() =>
            {
                self.datum(value)
            }
            Op::Select {
                condition,
                if_true,
                if_false,
            } => match self.number(condition) {
                Some(0) => self.datum(if_false),
                Some(_) => self.datum(if_true),
                None => Datum::Unknown,
            },
            Op::ICmp {
                predicate,
                lhs,
                rhs,
            } => self.compare(f, inst, predicate, [lhs, rhs]),
            _ => {
                self.forget_writes_of(f, inst)?;
                self.fold(f, inst)
            }
        };
        self.frame.values.insert(inst.into(), result);
        Some(Event::Other)
    }

    pub(super) fn number(&self, value: Value) -> Option<i64> {
        self.frame.f.as_int(self.datum(value).as_constant()?)
    }

    pub(super) fn fold(&self, f: &Function<'_>, inst: Inst) -> Datum {
        let is_narrow = |value: Value| {
            let ty = f.type_of(value);
            let bits = ty.int_bits().or(ty.byte_bits());
            ty.is_scalar() && bits.is_none_or(|bits| bits <= WIDEST_BITS)
        };
        if !is_narrow(inst.into()) || !f.operands(inst).all(is_narrow) {
            return Datum::Unknown;
        }
        let constant = |operand: Value| {
            if operand.is_constant() {
                return Some(operand);
            }
            self.datum(operand).as_constant()
        };
        let operands: Option<Vec<_>> = f.operands(inst).map(constant).collect();
        let folded = operands.and_then(|operands| f.fold(inst, &operands));
        folded.map_or(Datum::Unknown, |value| Datum::of_constant(f, value))
    }

    fn compare(
        &mut self,
        f: &Function<'_>,
        inst: Inst,
        predicate: Predicate,
        sides: [Value; 2],
    ) -> Datum {
        self.bounds
            .extend(sides.iter().filter_map(|&it| f.as_int(it)));
        if !f.type_of(sides[0]).is_pointer() {
            return self.fold(f, inst);
        }
        let is_true = match (predicate, self.datum(sides[0]).equals(self.datum(sides[1]))) {
            (Predicate::Eq, Some(are_equal)) => are_equal,
            (Predicate::Ne, Some(are_equal)) => !are_equal,
            _ => return Datum::Unknown,
        };
        Datum::Constant(f.bool(is_true))
    }

    fn offset(&self, f: &Function<'_>, inst: Inst) -> Option<Datum> {
        let gep = Gep::of(f, inst.into())?;
        let base = self.datum(gep.base).as_address()?;
        let offset = || {
            let indices = gep.indices.iter().map(|&it| self.datum(it).as_constant());
            let added = gep_offset(f, gep.source, indices.collect::<Option<Vec<_>>>()?)?;
            base.offset?.checked_add(added)
        };
        Some(Datum::Pointer(Address {
            offset: offset(),
            ..base
        }))
    }

    fn allocate(&mut self, f: &Function<'_>, alloca: Inst) -> Option<Datum> {
        let object = if self.escapes(f, alloca)? {
            Object::Block(self.time)
        } else {
            Object::Variable(self.time)
        };
        self.memory.fill(object, Background::Unset);
        self.frame.allocas.push(object);
        Some(Datum::start_of(object))
    }

    /// Whether the address of an alloca is used for more than to access it.
    fn escapes(&self, f: &Function<'_>, alloca: Inst) -> Option<bool> {
        use IntrinsicKind::{LifetimeEnd, LifetimeStart, Memcpy, Memmove, Memset};
        let mut pointers = vec![alloca];
        while let Some(pointer) = pointers.pop() {
            for found in f.uses(pointer) {
                self.spend(1)?;
                let user = found.user();
                match (f.opcode(user), found.position(), intrinsic_kind(f, user)) {
                    (Opcode::Load, ..) | (Opcode::Store, 1, _) => {}
                    (Opcode::GetElementPtr | Opcode::BitCast, 0, _) => pointers.push(user),
                    (.., Some(LifetimeStart | LifetimeEnd | Memcpy | Memmove | Memset)) => {}
                    _ => return Some(true),
                }
            }
        }
        Some(false)
    }

    fn load(&mut self, f: &Function<'_>, load: Inst, pointer: Value) -> Option<Event> {
        let address = match self.datum(pointer) {
            Datum::Pointer(address) => address,
            // The program crashes at null.
            Datum::Constant(_) => return None,
            _ => {
                self.frame.values.insert(load.into(), Datum::Unknown);
                return Some(Event::Other);
            }
        };
        let ty = f.type_of(load);
        let datum = match self.memory.read(f, address, ty) {
            Datum::Unset | Datum::Handler(_) => Datum::Unknown,
            datum => datum,
        };
        self.frame.values.insert(load.into(), datum);
        let is_whole = |cell: &Cell| f.store_size(ty) == Some(cell.bytes as u64);
        let cell = self.memory.cell(address).filter(is_whole);
        Some(Event::Load {
            address,
            written: cell.map(|cell| cell.written),
        })
    }

    fn store(&mut self, f: &Function<'_>, value: Value, pointer: Value) -> Option<Event> {
        let (datum, ty) = (self.datum(value), f.type_of(value));
        let address = match self.datum(pointer) {
            Datum::Pointer(address) => address,
            Datum::Constant(_) => return None,
            _ => {
                self.forget_aliases(None, Handlers::at_store_of(ty))?;
                return Some(Event::Other);
            }
        };
        self.forget_aliases(Some(address.object), Handlers::at_store_of(ty))?;
        self.set(address, datum, ty)?;
        Some(Event::Store { address, datum })
    }

    /// Puts a value at one address, and leaves all other objects as they are.
    pub(super) fn set(&mut self, address: Address, datum: Datum, ty: Type) -> Option<()> {
        let f = &self.frame.f;
        let cell = Cell {
            datum,
            bytes: f.store_size(ty)?.try_into().ok()?,
            written: self.time,
        };
        self.memory.write(f, address, cell);
        Some(())
    }

    /// Forgets the other objects that a write to `target` may change. `None` is any object.
    pub(super) fn forget_aliases(
        &mut self,
        target: Option<Object>,
        handlers: Handlers,
    ) -> Option<()> {
        // Arguments that are picked are picked apart from all else.
        let is_apart = self.plan.pick.is_some() && target.is_some();
        if !is_apart && self.memory.may_know_alias_of(target) {
            self.spend_on(self.memory.size())?;
            self.memory.forget_aliases(target, handlers);
        }
        Some(())
    }

    /// The object that a pointer is in, even if the instructions that compute it were skipped.
    pub(super) fn object_of(&self, mut pointer: Value) -> Option<Object> {
        while let Some((Opcode::GetElementPtr | Opcode::BitCast, base)) =
            operation(&self.frame.f, pointer)
        {
            self.spend(1)?;
            pointer = base;
        }
        Some(self.datum(pointer).as_address()?.object)
    }

    /// Forgets whatever a write through a pointer may change.
    pub(super) fn forget_target_of(&mut self, pointer: Value, handlers: Handlers) -> Option<()> {
        let target = self.object_of(pointer);
        if let Some(object) = target {
            self.memory.fill(object, Background::Unknown);
        }
        self.forget_aliases(target, handlers)
    }

    /// Forgets what an instruction that is not followed may write. It is no call.
    pub(super) fn forget_writes_of(&mut self, f: &Function<'_>, inst: Inst) -> Option<()> {
        match f.op(inst) {
            Op::Store { value, pointer } => {
                self.forget_target_of(pointer, Handlers::at_store_of(f.type_of(value)))
            }
            Op::Load { .. } => Some(()),
            _ if may_write(f, inst) => self.forget_aliases(None, Handlers::Stay),
            _ => Some(()),
        }
    }
}
