//! The machine: a stack of frames, and the loop that steps through instructions.
//!
//! One machine serves three [`Mode`]s, which differ in what they do where LLVM leaves a choice. The files of this folder
//! each add the methods for one family of instructions.

mod access;
mod addresses;
mod atomics;
mod calls;
mod constants;
mod evaluate;
mod floats;
mod frames;
mod integers;
mod intrinsics;
mod promises;
mod show;
mod variadic;

use std::cell::RefCell;

use smallvec::SmallVec;

pub(super) use access::Access;
pub(super) use calls::{Call, Callee};

use super::environment::Environment;
use super::memory::{Location, Memory, ObjectId};
use super::random::Random;
use super::value::{Definedness, RuntimeType, RuntimeValue, Scalar, TypedValue};
use super::{Limit, ProgramPoint, Result, Stop, invalid_ir, not_modelled, undefined};
use crate::fold::Integer;
use crate::model::handle::Tag;
use crate::support::hash::HashMap;
use crate::{
    AttributeKind, Attributes, Block, Function, Global, Inst, Map, Metadata, Module, Op, Opcode,
    Place, Set, Type, Value,
};

/// Searching this many entries of a phi or cases of a switch counts as one step.
const ENTRIES_PER_STEP: u64 = 16;
/// Copying or filling this many bytes counts as one step.
pub(super) const BYTES_PER_STEP: u64 = 8;

/// What a machine does where LLVM leaves a choice.
///
/// A difference that is reported is thus a real execution of the new code that no execution of the old code matches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// A whole program. Undefined bits are tracked, so that their use is reported.
    Program,
    /// The old code of a comparison. It must stand for every choice at once, so it errs towards knowing less.
    Before,
    /// The new code. One wrong execution convicts it, so it makes each choice at random, and never errs.
    After,
}

pub(super) struct Frame {
    pub function: Global,
    /// The instruction being run.
    pub at: Inst,
    /// Where its values start and end on the stack: first the instructions', and then the arguments.
    base: usize,
    end: usize,
    /// The objects that die with it.
    slots: Vec<ObjectId>,
    /// A pointer to the variadic arguments, laid out in memory.
    variadic_arguments: Option<Scalar>,
}

/// Why the machine hands back control.
pub(super) enum Pause {
    /// It stands at a call of an unknown function that may have effects.
    Call(Call),
    Returned(RuntimeValue),
    Unwound(RuntimeValue),
    /// It has run for as long as it was asked to, and can go on.
    TimeSlice,
}

/// The part of a module that a comparison treats as known. All else belongs to the environment.
#[derive(Default)]
pub(super) struct KnownGlobals {
    /// The defined functions that are run when called, by name.
    pub functions: Set<Box<[u8]>>,
    /// The variables that start with their initial value, and that unknown functions neither read nor write.
    pub variables: Set<Box<[u8]>>,
}

/// What a run leaves for the search to learn from.
#[derive(Default)]
pub(super) struct Trace {
    /// The edges taken in the outermost function, in order.
    pub edges: Vec<(Block, Block)>,
    pub comparisons: Vec<ComparedValues>,
    /// The calls that write nothing but may not return, by a hash of the callee and the arguments.
    pub read_only_calls: Map<u64, ReadOnlyCall>,
    /// The `!tbaa` tag of the last access to each byte.
    tbaa_tags: HashMap<Location, Metadata>,
    /// The last store that started at each byte of a shared object.
    pub stores: HashMap<Location, ProgramPoint>,
}

pub(super) struct ComparedValues {
    pub values: [Scalar; 2],
    pub bits: u32,
}

pub(super) struct ReadOnlyCall {
    pub is_speculatable: bool,
    pub at: ProgramPoint,
}

pub(super) struct Machine<'m> {
    pub module: &'m Module,
    pub environment: &'m RefCell<Environment>,
    pub known: &'m KnownGlobals,
    pub mode: Mode,
    pub pointer_bits: u32,
    is_big_endian: bool,
    pub memory: Memory,
    pub frames: Vec<Frame>,
    /// Never cleared: in valid IR a value is written before it is read.
    stack: Vec<RuntimeValue>,
    pub steps_left: u64,
    /// It pauses when fewer steps than this are left.
    pub pause_below: u64,
    random: Random,
    /// Whether the run has used a result of the C library that LLVM may compute otherwise.
    pub relied_on_library: bool,
    /// The objects of the outermost function's pointer arguments, with their positions.
    argument_objects: Vec<(ObjectId, usize)>,
    /// The exception on its way to a `landingpad`.
    exception: Option<RuntimeValue>,
    /// The first access to a packed struct that claimed more alignment than it had.
    pub misaligned: Option<ProgramPoint>,
    pub trace: Trace,
    /// What the program has printed and the caller has not yet taken.
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    global_addresses: HashMap<Global, Scalar>,
    constants: HashMap<Value, RuntimeValue>,
    /// How many constants are being worked out, each for the one before. Aliases make such chains of any length.
    constant_depth: u32,
    types: HashMap<Type, RuntimeType>,
}

impl<'m> Machine<'m> {
    pub fn new(
        module: &'m Module,
        environment: &'m RefCell<Environment>,
        known: &'m KnownGlobals,
        mode: Mode,
    ) -> Self {
        let pointer_bits = module.data_layout().pointer_bits(0);
        Self {
            module,
            environment,
            known,
            mode,
            pointer_bits,
            is_big_endian: module.data_layout().is_big_endian(),
            memory: Memory::new(pointer_bits, 0),
            frames: Vec::new(),
            stack: Vec::new(),
            steps_left: 0,
            pause_below: 0,
            random: Random::with_seed(0),
            relied_on_library: false,
            argument_objects: Vec::new(),
            exception: None,
            misaligned: None,
            trace: Trace::default(),
            stdout: Vec::new(),
            stderr: Vec::new(),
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
            ..Self::new(self.module, self.environment, self.known, self.mode)
        };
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
    fn frame(&self) -> &Frame {
        self.frames
            .last()
            .expect("a machine runs while it has a frame")
    }

    #[inline]
    fn frame_mut(&mut self) -> &mut Frame {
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

    fn attributes_of(&self, frame: &Frame) -> &'m Attributes {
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
            .map_or(Attributes::EMPTY, |frame| self.attributes_of(frame))
    }

    fn null_is_valid(&self) -> bool {
        self.function_attributes()
            .has(AttributeKind::NullPointerIsValid)
    }

    /// Remembers a comparison in the old code, so that the search can try an input that turns it the other way.
    pub fn note_comparison(&mut self, a: &Scalar, b: &Scalar, bits: u32) {
        const MOST_NOTED: usize = 200;
        let may_be_input = |value: &Scalar| value.is_known() && !value.object.is_local();
        if self.mode == Mode::Before
            && self.trace.comparisons.len() < MOST_NOTED
            && may_be_input(a)
            && may_be_input(b)
        {
            self.trace.comparisons.push(ComparedValues {
                values: [a.clone(), b.clone()],
                bits,
            });
        }
    }

    #[inline]
    fn operand(&mut self, f: &Function<'_>, value: Value) -> Result<RuntimeValue> {
        let base = self.frame().base;
        let index = value.raw.payload() as usize;
        Ok(match value.raw.tag() {
            Tag::Inst => self.stack[base + index].clone(),
            Tag::Argument => self.stack[base + f.instruction_capacity() + index].clone(),
            Tag::SmallInt => {
                let (ty, number) = value.raw.small_int();
                RuntimeValue::int(Integer::from(number).wrap(ty.int_bits().unwrap_or(1)))
            }
            Tag::Block | Tag::Metadata => RuntimeValue::VOID,
            _ => self.constant(value)?,
        })
    }

    #[inline]
    fn typed_operand(&mut self, f: &Function<'_>, value: Value) -> Result<TypedValue> {
        Ok(TypedValue::new(f.type_of(value), self.operand(f, value)?))
    }

    /// The number in a value that the course of the program depends on. `what` names it for the message.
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
            Definedness::Poison => Err(undefined(format!("{what} is poison"))),
        }
    }

    /// As [`Self::concrete`], for an `i1`.
    fn is_true(&mut self, value: &Scalar, what: &str) -> Result<bool> {
        Ok(!self.concrete(value, 1, what)?.is_zero())
    }

    /// Follows an edge. The phis all read before any of them is set.
    fn jump(&mut self, f: &Function<'_>, target: Block) -> Result<()> {
        let from = f.block_of(self.frame().at);
        if self.mode != Mode::Program && self.frames.len() == 1 {
            self.trace.edges.push((from, target));
        }
        let mut arrived = SmallVec::<[(Inst, RuntimeValue); 4]>::new();
        for phi in f.phis(target) {
            self.spend(1 + f.incoming(phi).len() as u64 / ENTRIES_PER_STEP)?;
            let (value, _) = f
                .incoming(phi)
                .find(|&(_, block)| block == from)
                .ok_or_else(invalid_ir)?;
            let value = self.operand(f, value)?;
            arrived.push((
                phi,
                self.apply_fast_math(f.flags(phi), f.type_of(phi), value)?,
            ));
        }
        let base = self.frame().base;
        for (phi, value) in arrived {
            self.stack[base + phi.index()] = value;
        }
        self.go_to(f.first_non_phi(target))
    }

    #[inline]
    fn go_to(&mut self, next: Option<Inst>) -> Result<()> {
        self.frame_mut().at = next.ok_or_else(invalid_ir)?;
        Ok(())
    }

    /// Gives the current instruction its result, and moves on: to the next, or along the normal edge of an `invoke`.
    #[inline]
    fn complete(&mut self, f: &Function<'_>, result: RuntimeValue) -> Result<()> {
        let &Frame { at, base, .. } = self.frame();
        self.stack[base + at.index()] = result;
        match f.targets(at).next() {
            Some(normal) => self.jump(f, normal),
            None => self.go_to(f.next(at)),
        }
    }

    /// Runs until something happens that the caller has to see. On a stop, the frames show where.
    pub fn run(&mut self) -> Result<Pause> {
        loop {
            let function = self.function();
            let depth = self.frames.len();
            while self.frames.len() == depth {
                if self.steps_left < self.pause_below {
                    return Ok(Pause::TimeSlice);
                }
                self.spend(1)?;
                if let Some(pause) = self.step(&function, self.frame().at)? {
                    return Ok(pause);
                }
            }
        }
    }

    #[inline]
    fn step(&mut self, f: &Function<'m>, inst: Inst) -> Result<Option<Pause>> {
        let result = match f.op(inst) {
            Op::Br { target } => return self.jump(f, target).map(|()| None),
            Op::CondBr { .. } | Op::Switch { .. } | Op::IndirectBr { .. } => {
                let target = self.chosen_target(f, inst)?;
                return self.jump(f, target).map(|()| None);
            }
            Op::Call { .. } | Op::Invoke { .. } | Op::CallBr { .. } => return self.call(f, inst),
            Op::Ret { value } => {
                let value = value.map_or(Ok(RuntimeValue::VOID), |value| self.operand(f, value))?;
                return self.leave(f, value);
            }
            Op::Resume { value } => {
                let exception = self.operand(f, value)?;
                return self.unwind(exception);
            }
            Op::Unreachable => return Err(undefined("`unreachable` was reached")),
            Op::LandingPad { .. } => self.exception.take().ok_or_else(invalid_ir)?,
            Op::Load { ty, pointer } => self.load_instruction(f, inst, ty, pointer)?,
            Op::Store { value, pointer } => self.store_instruction(f, inst, value, pointer)?,
            Op::Alloca { ty, count } => self.alloca(f, inst, ty, count)?.into(),
            Op::Fence { .. } => RuntimeValue::VOID,
            Op::CmpXchg { .. } | Op::AtomicRmw { .. } => self.atomic(f, inst)?,
            Op::VaArg { list, ty } => {
                let list = self.operand(f, list)?;
                self.next_variadic(list.scalar(), ty)?
            }
            // `evaluate` has an arm for every other opcode.
            _ => {
                let mut operands = SmallVec::<[TypedValue; 3]>::new();
                for operand in f.operands(inst) {
                    operands.push(self.typed_operand(f, operand)?);
                }
                self.evaluate(&f.data(inst).header, &operands)?
            }
        };
        self.complete(f, result).map(|()| None)
    }

    /// Where a conditional `br`, a `switch` or an `indirectbr` goes.
    fn chosen_target(&mut self, f: &Function<'_>, inst: Inst) -> Result<Block> {
        let operand = f.operand(inst, 0);
        let bits = self.runtime_type(f.type_of(operand))?.bits();
        let value = self.operand(f, operand)?;
        let number = self.concrete(value.scalar(), bits, "the value that is branched on")?;
        let mut targets = f.targets(inst);
        let target = match f.opcode(inst) {
            Opcode::Br => targets.nth(number.is_zero().into()),
            Opcode::IndirectBr => {
                targets.find(|&target| constants::block_address(target) == number)
            }
            _ => self
                .matching_case(f, inst, value.scalar(), bits)?
                .or(targets.next()),
        };
        target.ok_or_else(|| undefined("`indirectbr` goes to an address that it does not list"))
    }

    fn matching_case(
        &mut self,
        f: &Function<'_>,
        switch: Inst,
        value: &Scalar,
        bits: u32,
    ) -> Result<Option<Block>> {
        let cases: Vec<_> = f.cases(switch).collect();
        self.spend(cases.len() as u64 / ENTRIES_PER_STEP)?;
        // Noting one case at random leads the search to each of them in time.
        if let Some(&(case, _)) = self.random.pick(&cases) {
            let case = self.operand(f, case)?;
            self.note_comparison(value, case.scalar(), bits);
        }
        for (case, target) in cases {
            if self.operand(f, case)?.scalar().bits == value.bits {
                return Ok(Some(target));
            }
        }
        Ok(None)
    }
}
