//! The machine: a stack of frames, and the loop that steps through instructions.
//!
//! One machine serves three [`Mode`]s, which differ in what they do where LLVM leaves a choice. The
//! files of this folder each add the methods for one family of instructions.

mod access;
mod addresses;
mod aliasing;
mod atomics;
mod branches;
mod calls;
mod causes;
mod constants;
mod convention;
mod effects;
mod evaluate;
mod floats;
mod frames;
mod integers;
mod intrinsics;
mod lean;
mod lean_calls;
mod promises;
mod show;
mod variadic;

use std::cell::RefCell;
use std::sync::Arc;

use irpipe_ir::internal::{self, AttributeList, HashMap, Operand};
use irpipe_ir::semantics::fold::Integer;
use irpipe_ir::{
    AttributeKind, Attributes, Block, Function, Global, Inst, Map, Module, Op, Place, Set, Type,
    Value,
};
use smallvec::SmallVec;

pub(super) use access::Access;
pub(super) use branches::{Edge, OpenChoice};
pub(super) use calls::{Call, Callee};
pub(super) use constants::may_be_replaced;

use super::decode::{Code, DecodedModule};
use super::environment::Environment;
use super::libc::Library;
use super::memory::{Location, Memory, ObjectId};
use super::random::Random;
use super::value::{Definedness, RuntimeType, RuntimeValue, Scalar, TypedValue};
use super::{Limit, ProgramPoint, Result, Stop, invalid_ir, not_modelled, undefined};

/// Copying or filling this many bytes counts as one step.
pub(super) const BYTES_PER_STEP: u64 = 8;

/// What a machine does where LLVM leaves a choice.
///
/// A difference that is reported is thus a real execution of the new code that no execution of the
/// old code matches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// A program that is run for its own sake. Undefined bits are tracked, so that their use is
    /// reported.
    Program,
    /// The old code of a comparison. It must stand for every choice at once, so it errs towards
    /// knowing less.
    Before,
    /// The new code. One wrong execution convicts it, so it makes each choice at random, and never
    /// errs.
    After,
}

/// Which of the values that LLVM leaves open the old code takes one by one, each in a run of its
/// own. That knows more than a mask of unknown bits does, and is only worth it for a solver's
/// input.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Enumeration {
    #[default]
    None,
    Frozen,
    /// This is only right where nothing that is made of `undef` is used twice or must be defined.
    FrozenAndUndef,
}

pub(super) struct Frame<'m> {
    pub function: Global,
    code: &'m Code,
    /// The instruction being run.
    pub at: Inst,
    /// Tells it from the frames that were at its depth before.
    pub serial: u64,
    /// Where its values start and end on the stack: first the instructions', and then the
    /// arguments.
    base: usize,
    end: usize,
    /// The objects that die with it, and those that `llvm.stackrestore` may end sooner.
    slots: SmallVec<[ObjectId; 8]>,
    dynamic_slots: Vec<ObjectId>,
    /// Whether it has received its arguments. Until then no instruction of its own is to blame for
    /// anything.
    has_arguments: bool,
    /// Whether it waits for a `tail` call, during which its slots must not be touched.
    is_in_tail_call: bool,
    /// A pointer to the variadic arguments, laid out in memory.
    variadic_arguments: Option<Scalar>,
}

/// Why the machine hands back control.
pub(super) enum Pause {
    /// It stands at a call of an unknown function that may have effects.
    Call(Box<Call>),
    Returned(RuntimeValue),
    Unwound(RuntimeValue),
}

/// The part of a module that a comparison treats as known, by name. All else belongs to the
/// environment.
#[derive(Default)]
pub(super) struct KnownGlobals {
    /// The functions that are run when called.
    pub functions: Set<Box<[u8]>>,
    /// The variables that each side has to itself. They start with their initial value, and unknown
    /// functions reach them only through a pointer that they are given.
    pub variables: Set<Box<[u8]>>,
    /// What the new module says of functions of the C library. A pass knows those by name, so it
    /// holds for the old too.
    pub library_attributes: HashMap<Box<[u8]>, Arc<AttributeList>>,
}

/// What a run leaves for the search to learn from.
#[derive(Default)]
pub(super) struct Trace {
    /// The edges that the old code has taken, in any function.
    pub edges: Set<Edge>,
    /// The blocks that the outermost function has gone to, in order.
    pub path: Vec<Block>,
    /// The latest comparison that each instruction has made.
    pub comparisons: Map<ProgramPoint, ComparedValues>,
    /// The calls that write nothing but may not return, by a hash of the callee and the arguments.
    pub read_only_calls: Map<u64, ReadOnlyCall>,
    /// The last store that started at each byte, if the run is to be reported.
    pub stores: Option<HashMap<Location, ProgramPoint>>,
    pub open_choices: Vec<OpenChoice>,
    /// The instructions that have made a `volatile` access, once for each time.
    pub volatile_accesses: Vec<ProgramPoint>,
}

pub(super) struct ComparedValues {
    pub values: [Scalar; 2],
    pub bits: u32,
    /// How many inputs had been made up by then.
    pub inputs: usize,
}

pub(super) struct ReadOnlyCall {
    pub is_speculatable: bool,
    pub at: ProgramPoint,
}

pub(super) struct Machine<'m> {
    pub module: &'m Module,
    decoded: &'m DecodedModule<'m>,
    pub environment: &'m RefCell<Environment>,
    pub known: &'m KnownGlobals,
    pub mode: Mode,
    /// The state of the C library. It is there only when a whole program is run, which has no
    /// environment.
    pub library: Option<Box<Library<'m>>>,
    /// Whether the addresses of locals count as unknown. They do for the old version of a function.
    hides_addresses: bool,
    /// Whether every variable still holds its initial value, as it does until the constructors have
    /// run.
    pub is_starting_up: bool,
    pub pointer_bits: u32,
    is_big_endian: bool,
    pub memory: Memory,
    pub frames: Vec<Frame<'m>>,
    /// How many frames wait for the C library, which has called back into the program.
    suspended_frames: usize,
    frames_entered: u64,
    /// Never cleared: in valid IR a value is written before it is read.
    stack: Vec<RuntimeValue>,
    pub steps_left: u64,
    random: Random,
    /// What to choose at the first branches on values that LLVM leaves open.
    pub planned_choices: Vec<usize>,
    pub enumeration: Enumeration,
    /// Whether the run has used a result of the C library that LLVM may compute otherwise.
    pub relied_on_library: bool,
    /// Something that the old code has done and that may be undefined. The run goes on, but cannot
    /// convict the new code.
    pub doubt: Option<&'static str>,
    restrictions: Vec<effects::Restriction>,
    aliasing: aliasing::Aliasing,
    /// The instructions that have made poison. An `Origin` is a position here.
    poison_sources: Set<ProgramPoint>,
    /// The exception on its way to a `landingpad`.
    exception: Option<RuntimeValue>,
    /// The first access to a packed struct that claimed more alignment than it had.
    pub misaligned: Option<ProgramPoint>,
    pub trace: Trace,
    global_addresses: HashMap<Global, Scalar>,
    constants: HashMap<Value, RuntimeValue>,
    /// How many constants are being worked out, each for the one before. Aliases make such chains
    /// of any length.
    constant_depth: u32,
    types: HashMap<Type, RuntimeType>,
}

impl<'m> Machine<'m> {
    pub fn new(
        decoded: &'m DecodedModule<'m>,
        environment: &'m RefCell<Environment>,
        known: &'m KnownGlobals,
        mode: Mode,
    ) -> Self {
        let module = decoded.module;
        let pointer_bits = module.data_layout().pointer_bits(0);
        Self {
            module,
            decoded,
            environment,
            known,
            mode,
            library: None,
            hides_addresses: mode == Mode::Before,
            is_starting_up: false,
            pointer_bits,
            is_big_endian: module.data_layout().is_big_endian(),
            memory: Memory::new(pointer_bits, 0),
            frames: Vec::new(),
            suspended_frames: 0,
            frames_entered: 0,
            stack: Vec::new(),
            steps_left: 0,
            random: Random::with_seed(0),
            planned_choices: Vec::new(),
            enumeration: Enumeration::None,
            relied_on_library: false,
            doubt: None,
            restrictions: Vec::new(),
            aliasing: aliasing::Aliasing::default(),
            poison_sources: Set::default(),
            exception: None,
            misaligned: None,
            trace: Trace::default(),
            global_addresses: HashMap::default(),
            constants: HashMap::default(),
            constant_depth: 0,
            types: HashMap::default(),
        }
    }

    /// Makes ready for a run that may take this many steps and bytes.
    pub fn reset(&mut self, steps: u64, bytes: usize, seed: u64) {
        *self = Self {
            stack: std::mem::take(&mut self.stack),
            types: std::mem::take(&mut self.types),
            memory: Memory::new(self.pointer_bits, bytes),
            steps_left: steps,
            random: Random::with_seed(seed),
            ..Self::new(self.decoded, self.environment, self.known, self.mode)
        };
    }

    /// Has the machine run a whole program, in which every function and variable is known.
    pub fn attach(&mut self, library: Library<'m>) {
        self.library = Some(Box::new(library));
        self.hides_addresses = false;
    }

    #[inline]
    pub fn is_whole_program(&self) -> bool {
        self.library.is_some()
    }

    /// Notes that the old code has done something that may be undefined.
    pub fn raise_doubt(&mut self, reason: &'static str) {
        if self.mode == Mode::Before {
            self.doubt.get_or_insert(reason);
        }
    }

    #[inline]
    pub fn spend(&mut self, steps: u64) -> Result<()> {
        self.steps_left = self
            .steps_left
            .checked_sub(steps)
            .ok_or(Stop::Limit(Limit::Steps))?;
        Ok(())
    }

    #[inline]
    pub fn runtime_type(&mut self, ty: Type) -> Result<RuntimeType> {
        match ty.int_bits() {
            Some(bits @ ..=128) => Ok(RuntimeType::Int(bits)),
            _ if ty == Type::PTR => Ok(self.pointer_type()),
            _ => self.cached_type(ty),
        }
    }

    fn cached_type(&mut self, ty: Type) -> Result<RuntimeType> {
        if let Some(known) = self.types.get(&ty) {
            return Ok(known.clone());
        }
        let converted = RuntimeType::of(self.module, ty)?;
        self.types.insert(ty, converted.clone());
        Ok(converted)
    }

    #[inline]
    pub fn pointer_type(&self) -> RuntimeType {
        RuntimeType::Pointer(self.pointer_bits)
    }

    #[inline]
    fn frame(&self) -> &Frame<'m> {
        self.frames
            .last()
            .expect("a machine runs while it has a frame")
    }

    #[inline]
    fn frame_mut(&mut self) -> &mut Frame<'m> {
        self.frames
            .last_mut()
            .expect("a machine runs while it has a frame")
    }

    pub fn function(&self) -> Function<'m> {
        self.module
            .function(self.frame().function)
            .expect("a frame's function has a body")
    }

    /// The instruction that the machine stands at.
    pub fn program_point(&self) -> Option<ProgramPoint> {
        self.frames.last().map(|frame| ProgramPoint {
            function: frame.function,
            inst: frame.at,
        })
    }

    fn attributes_of(&self, frame: &Frame<'_>) -> &'m Attributes {
        self.module
            .global(frame.function)
            .attributes(Place::Function)
    }

    /// Whether the running function or any of its callers has this attribute.
    pub fn any_frame_has(&self, kind: AttributeKind) -> bool {
        self.frames
            .iter()
            .any(|frame| self.attributes_of(frame).has(kind))
    }

    fn function_attributes(&self) -> &'m Attributes {
        self.frames
            .last()
            .map_or(internal::NO_ATTRIBUTES, |frame| self.attributes_of(frame))
    }

    fn null_is_valid(&self) -> bool {
        self.function_attributes()
            .has(AttributeKind::NullPointerIsValid)
    }

    /// Remembers a comparison in the old code, so that the search can try an input that turns it
    /// the other way.
    pub fn note_comparison(&mut self, a: &Scalar, b: &Scalar, bits: u32) {
        let may_be_input = |value: &Scalar| value.is_known() && !value.object.is_local();
        if self.hides_addresses
            && may_be_input(a)
            && may_be_input(b)
            && let Some(at) = self.program_point()
        {
            let compared = ComparedValues {
                values: [a.clone(), b.clone()],
                bits,
                inputs: self.environment.borrow().inputs.len(),
            };
            self.trace.comparisons.insert(at, compared);
        }
    }

    #[inline]
    fn operand(&mut self, f: &Function<'_>, value: Value) -> Result<RuntimeValue> {
        let base = self.frame().base;
        Ok(match internal::operand(value) {
            Operand::Result(index) => self.stack[base + index].clone(),
            Operand::Argument(index) => self.stack[base + f.instruction_capacity() + index].clone(),
            Operand::SmallInt(ty, number) => {
                RuntimeValue::int(Integer::from(number).wrap(ty.int_bits().unwrap_or(1)))
            }
            Operand::Nowhere => RuntimeValue::VOID,
            Operand::Constant => {
                let constant = self.constant(value)?;
                self.with_poison_made_here(constant)
            }
        })
    }

    #[inline]
    fn typed_operand(&mut self, f: &Function<'_>, value: Value) -> Result<TypedValue> {
        Ok(TypedValue::new(f.type_of(value), self.operand(f, value)?))
    }

    /// The number in a value that the course of the program depends on. `what` names it for the
    /// message.
    pub fn concrete(&mut self, value: &Scalar, bits: u32, what: &str) -> Result<Integer> {
        let value = self.observe(value, bits);
        match value.definedness {
            Definedness::Known => Ok(value.bits),
            Definedness::Arbitrary => {
                Err(not_modelled("a branch on a value that LLVM leaves open"))
            }
            Definedness::Undef => Err(undefined(format!(
                "{what} is undefined: it comes from `undef` or from memory that was never written"
            ))),
            Definedness::Poison => Err(self.use_of_poison(format!("{what} is poison"), &value)),
        }
    }

    /// As [`Self::concrete`], for an `i1`.
    fn is_true(&mut self, value: &Scalar, what: &str) -> Result<bool> {
        Ok(!self.concrete(value, 1, what)?.is_zero())
    }

    /// Gives the current instruction its result, and moves on: to the next, or along the normal
    /// edge of an `invoke`.
    #[inline]
    fn complete(&mut self, f: &Function<'_>, result: RuntimeValue) -> Result<()> {
        let &Frame { at, base, code, .. } = self.frame();
        self.stack[base + at.index()] = result;
        let next = code.get(at).next;
        if next == at {
            return self.jump(f, f.targets(at).next().ok_or_else(invalid_ir)?);
        }
        self.frame_mut().at = next;
        Ok(())
    }

    /// Runs until something happens that the caller has to see. On a stop, the frames show where.
    pub fn run(&mut self) -> Result<Pause> {
        loop {
            let function = self.function();
            self.run_lean(&function)?;
            self.spend(1)?;
            let &Frame { at, code, .. } = self.frame();
            let instruction = code.get(at);
            if self.run_lean_call(&instruction.action)? {
                continue;
            }
            self.give_up_at(instruction.obstacle.as_deref())?;
            if let Some(pause) = self.step(&function, at)? {
                return Ok(pause);
            }
        }
    }

    /// A comparison cannot go past something that is not modelled. A program can, since all that it
    /// loses is a check.
    #[inline]
    fn give_up_at(&self, obstacle: Option<&str>) -> Result<()> {
        match obstacle {
            Some(obstacle) if self.mode != Mode::Program => Err(not_modelled(obstacle.to_owned())),
            _ => Ok(()),
        }
    }

    #[inline]
    fn step(&mut self, f: &Function<'m>, inst: Inst) -> Result<Option<Pause>> {
        let result = match f.op(inst) {
            Op::Br { target, .. } => return self.jump(f, target).map(|()| None),
            Op::CondBr { .. } | Op::Switch { .. } | Op::IndirectBr { .. } => {
                let target = self.chosen_target(f, inst)?;
                return self.jump(f, target).map(|()| None);
            }
            Op::Call { .. } | Op::Invoke { .. } | Op::CallBr { .. } => return self.call(f, inst),
            Op::Ret { value, .. } => {
                let value = value.map_or(Ok(RuntimeValue::VOID), |value| self.operand(f, value))?;
                return self.leave(f, value);
            }
            Op::Resume { value, .. } => {
                let exception = self.operand(f, value)?;
                return self.resume(exception);
            }
            Op::Unreachable => return Err(undefined("`unreachable` was reached")),
            Op::LandingPad { .. } => self.exception.take().ok_or_else(invalid_ir)?,
            Op::Load { ty, pointer, .. } => self.load_instruction(f, inst, ty, pointer)?,
            Op::Store { value, pointer, .. } => self.store_instruction(f, inst, value, pointer)?,
            Op::Alloca { ty, count, .. } => self.alloca(f, inst, ty, count)?.into(),
            Op::Fence { .. } => RuntimeValue::VOID,
            Op::CmpXchg { .. } | Op::AtomicRmw { .. } => self.atomic(f, inst)?,
            Op::VaArg { list, ty, .. } => {
                let list = self.operand(f, list)?;
                self.next_variadic(list.scalar(), ty)?
            }
            // `evaluate` has an arm for every other opcode.
            _ => {
                let mut operands = SmallVec::<[TypedValue; 3]>::new();
                for operand in f.operands(inst) {
                    operands.push(self.typed_operand(f, operand)?);
                }
                let result = self.evaluate(internal::header(f, inst), &operands)?;
                self.trace_poison(result, &operands)
            }
        };
        self.complete(f, result).map(|()| None)
    }
}
