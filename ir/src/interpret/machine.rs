//! The machine: a stack of frames, and the loop that steps through instructions.

use super::access::Access;
use super::memory::{Memory, ObjectId};
use super::value::{Scalar, Shape, State, Val};
use super::word::Word;
use super::world::{Random, World};
use super::{Step, undefined, unknown};
use crate::model::handle::Tag;
use crate::support::hash::HashMap;
use crate::{
    AttributeKind, Block, Function, Global, Inst, Metadata, Module, Op, Opcode, Place, Set, Type,
    Value,
};
use smallvec::SmallVec;
use std::cell::RefCell;

/// What a machine does where LLVM leaves a choice.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// A whole program. Undefined bits are tracked, so that their use is reported.
    Run,
    /// The old code of a comparison. It must stand for every choice at once, so it errs towards knowing less.
    Before,
    /// The new code. One wrong execution convicts it, so it makes each choice at random, and never errs.
    After,
}

pub(super) struct Frame {
    pub function: Global,
    /// The instruction being run.
    pub at: Inst,
    /// Where its values start on the stack: first the instructions, and then the arguments.
    pub base: usize,
    pub end: usize,
    pub allocas: Vec<ObjectId>,
    /// The variadic arguments, laid out in memory.
    pub extra: Option<Scalar>,
}

/// Why the machine hands back control.
pub(super) enum Pause {
    /// It stands at a call of an unknown function that may have effects.
    Call(super::calls::Call),
    Returned(Val),
    Unwound(Val),
    /// It has run for as long as it was asked to, and can go on.
    Slice,
}

/// What a comparison tells a machine about the module that it runs.
#[derive(Default)]
pub(super) struct Scope {
    /// The defined functions that are run when called. The others count as unknown.
    pub entered: Set<Box<[u8]>>,
    /// The variables that start with their initial value, and that unknown functions neither read nor write.
    pub private: Set<Box<[u8]>>,
}

/// What a run leaves for the search to learn from.
#[derive(Default)]
pub(super) struct Trace {
    /// The edges taken in the outermost function, in order, by block index.
    pub edges: Vec<(u32, u32)>,
    pub comparisons: Vec<(Scalar, Scalar, u32)>,
    /// The calls without effects that may not return, and whether each could be run anywhere.
    pub quiet_calls: crate::Map<u64, (bool, (Global, Inst))>,
    /// The `!tbaa` tag of the last access to each byte.
    pub tags: HashMap<(ObjectId, i64), Metadata>,
    /// The last store to each object.
    pub stores: HashMap<(ObjectId, i64), (Global, Inst)>,
}

pub(super) struct Machine<'m> {
    pub module: &'m Module,
    pub world: &'m RefCell<World>,
    pub scope: &'m Scope,
    pub mode: Mode,
    pub pointer_bits: u32,
    pub is_big_endian: bool,
    pub memory: Memory,
    pub frames: Vec<Frame>,
    /// Never cleared: in valid IR a value is written before it is read.
    pub stack: Vec<Val>,
    pub steps_left: u64,
    /// It pauses when fewer steps than this are left.
    pub pause_below: u64,
    pub random: Random,
    /// Whether the run has used a result of the C library that LLVM may compute otherwise.
    pub relied_on_library: bool,
    /// The objects of the outermost function's pointer arguments, with their positions.
    pub argument_objects: Vec<(ObjectId, usize)>,
    pub exception: Option<Val>,
    /// The first access to a packed struct that claimed more alignment than it had.
    pub misaligned: Option<(Global, Inst)>,
    pub trace: Trace,
    /// What the program has printed and the caller has not yet taken: for stdout and for stderr.
    pub output: [Vec<u8>; 2],
    pub globals: HashMap<Global, Scalar>,
    pub constants: HashMap<Value, Val>,
    /// How many constants are being worked out, each for the one before. Aliases make such chains of any length.
    pub open_constants: u32,
    shapes: HashMap<Type, Shape>,
}

impl<'m> Machine<'m> {
    pub fn new(
        module: &'m Module,
        world: &'m RefCell<World>,
        scope: &'m Scope,
        mode: Mode,
    ) -> Self {
        let pointer_bits = module.layout.pointer_bits(0);
        let (frames, stack, argument_objects, exception, trace, output, globals, constants, shapes) =
            <_>::default();
        Self {
            module,
            world,
            scope,
            mode,
            pointer_bits,
            is_big_endian: module.layout.is_big_endian(),
            memory: Memory::new(pointer_bits, 0),
            frames,
            stack,
            steps_left: 0,
            pause_below: 0,
            random: Random(0),
            relied_on_library: false,
            misaligned: None,
            argument_objects,
            exception,
            trace,
            output,
            globals,
            constants,
            open_constants: 0,
            shapes,
        }
    }

    /// Makes ready for a run that may take this many steps and bytes.
    pub fn reset(&mut self, steps: u64, bytes: usize, seed: u64) {
        let stack = std::mem::take(&mut self.stack);
        let shapes = std::mem::take(&mut self.shapes);
        let memory = Memory::new(self.pointer_bits, bytes);
        *self = Self {
            stack,
            shapes,
            memory,
            steps_left: steps,
            random: Random(seed),
            ..Self::new(self.module, self.world, self.scope, self.mode)
        };
    }

    #[inline]
    pub fn spend(&mut self, steps: u64) -> Step<()> {
        self.steps_left = self
            .steps_left
            .checked_sub(steps)
            .ok_or_else(|| unknown(super::STEP_LIMIT))?;
        Ok(())
    }

    #[inline]
    pub fn shape(&mut self, ty: Type) -> Step<Shape> {
        match ty.int_bits() {
            Some(bits @ ..=128) => Ok(Shape::Int(bits)),
            _ if ty == Type::PTR => Ok(Shape::Pointer(self.pointer_bits)),
            _ => self.other_shape(ty),
        }
    }

    fn other_shape(&mut self, ty: Type) -> Step<Shape> {
        if let Some(shape) = self.shapes.get(&ty) {
            return Ok(shape.clone());
        }
        Shape::of(self.module, ty).inspect(|shape| drop(self.shapes.insert(ty, shape.clone())))
    }

    #[inline]
    pub fn frame(&self) -> &Frame {
        self.frames
            .last()
            .expect("a machine runs while it has a frame")
    }

    pub fn function(&self) -> Function<'m> {
        self.module
            .function(self.frame().function)
            .expect("a frame's function has a body")
    }

    /// The instruction that the machine stands at.
    pub fn place(&self) -> Option<(Global, Inst)> {
        self.frames.last().map(|frame| (frame.function, frame.at))
    }

    fn function_attributes(&self) -> Option<&'m crate::Attributes> {
        self.frames.last().map(|frame| {
            self.module
                .global(frame.function)
                .attributes(Place::Function)
        })
    }

    pub fn null_is_valid(&self) -> bool {
        self.function_attributes()
            .is_some_and(|attributes| attributes.has(AttributeKind::NullPointerIsValid))
    }

    pub fn flushes_subnormals(&self) -> bool {
        self.mode != Mode::Run
            && self.function_attributes().is_some_and(|attributes| {
                let is_mode = |(key, value): (&crate::BStr, &crate::BStr)| {
                    key.starts_with(b"denormal-fp-math") && value != "ieee" && value != "ieee,ieee"
                };
                attributes.has(AttributeKind::DenormalFPEnv)
                    || attributes
                        .iter()
                        .filter_map(crate::Attribute::as_string)
                        .any(is_mode)
            })
    }

    pub fn note_comparison(&mut self, a: &Scalar, b: &Scalar, bits: u32) {
        let is_input = |value: &Scalar| value.is_known() && !value.object.is_local();
        if self.mode == Mode::Before
            && self.trace.comparisons.len() < 200
            && is_input(a)
            && is_input(b)
        {
            self.trace.comparisons.push((a.clone(), b.clone(), bits));
        }
    }

    #[inline]
    pub fn operand(&mut self, function: &Function<'_>, value: Value) -> Step<Val> {
        let base = self.frame().base;
        let index = value.raw.payload() as usize;
        Ok(match value.raw.tag() {
            Tag::Inst => self.stack[base + index].clone(),
            Tag::Argument => self.stack[base + function.instruction_capacity() + index].clone(),
            Tag::SmallInt => {
                let (ty, number) = value.raw.small_int();
                Val::int(Word::from(number).wrap(ty.int_bits().unwrap_or(1)))
            }
            Tag::Block | Tag::Metadata => Val::NOTHING,
            _ => self.constant(value)?,
        })
    }

    /// A value that the course of the program depends on.
    pub fn decisive(&mut self, value: &Scalar, bits: u32, what: &str) -> Step<Word> {
        let value = self.observe(value, bits);
        match value.state {
            State::Known => Ok(value.bits),
            State::Arbitrary => Err(unknown("a branch on a value that LLVM leaves open")),
            State::Undef => Err(undefined(format!(
                "{what} is undefined: it comes from `undef` or from memory that was never written"
            ))),
            State::Poison => Err(undefined(format!("{what} is poison"))),
        }
    }

    /// Follows an edge, giving the phis their values all at once.
    pub fn jump(&mut self, function: &Function<'_>, target: Block) -> Step<()> {
        let from = function.block_of(self.frame().at);
        if self.mode != Mode::Run && self.frames.len() == 1 {
            self.trace.edges.push((from.id, target.id));
        }
        let mut arrived = SmallVec::<[(Inst, Val); 4]>::new();
        for phi in function.phis(target) {
            self.spend(1 + function.incoming(phi).len() as u64 / 16)?;
            let Some((value, _)) = function.incoming(phi).find(|entry| entry.1 == from) else {
                return Err(unknown("invalid IR"));
            };
            let value = self.operand(function, value)?;
            arrived.push((
                phi,
                self.passed_on(function.flags(phi), function.type_of(phi), value)?,
            ));
        }
        let base = self.frame().base;
        arrived
            .into_iter()
            .for_each(|(phi, value)| self.stack[base + phi.index()] = value);
        self.go_to(function.first_non_phi(target))
    }

    #[inline]
    pub fn go_to(&mut self, next: Option<Inst>) -> Step<()> {
        let (frame, next) = self
            .frames
            .last_mut()
            .zip(next)
            .ok_or_else(|| unknown("invalid IR"))?;
        frame.at = next;
        Ok(())
    }

    /// Gives the current instruction its result, and moves on.
    #[inline]
    pub fn complete(&mut self, function: &Function<'_>, result: Val) -> Step<()> {
        let inst = self.frame().at;
        let base = self.frame().base;
        self.stack[base + inst.index()] = result;
        match function.targets(inst).next() {
            Some(normal) => self.jump(function, normal),
            None => self.go_to(function.next(inst)),
        }
    }

    /// Runs until something happens that the caller has to see. On a stop, the frames show where.
    pub fn run(&mut self) -> Step<Pause> {
        loop {
            let function = self.function();
            let depth = self.frames.len();
            while self.frames.len() == depth {
                if self.steps_left < self.pause_below {
                    return Ok(Pause::Slice);
                }
                self.spend(1)?;
                if let Some(pause) = self.step(&function, self.frame().at)? {
                    return Ok(pause);
                }
            }
        }
    }

    #[inline]
    fn step(&mut self, f: &Function<'m>, inst: Inst) -> Step<Option<Pause>> {
        let result = match f.op(inst) {
            Op::Load { ty, pointer } => {
                let shape = self.shape(ty)?;
                let pointer = self.operand(f, pointer)?;
                let spot = self.accessed(f, inst, pointer.scalar(), ty, Access::Read)?;
                let value = self.get(spot, &shape)?;
                self.apply_metadata(f, inst, &shape, value)?
            }
            Op::Store { value, pointer } => {
                let ty = f.type_of(value);
                let value = self.operand(f, value)?;
                let pointer = self.operand(f, pointer)?;
                let shape = self.shape(ty)?;
                let spot = self.accessed(f, inst, pointer.scalar(), ty, Access::Write)?;
                self.put(spot, &shape, &value).map(|()| Val::NOTHING)?
            }
            Op::Alloca { ty, count } => self.alloca(f, inst, ty, count)?.into(),
            Op::Br { target } => return self.jump(f, target).map(|()| None),
            Op::CondBr { .. } | Op::Switch { .. } | Op::IndirectBr { .. } => {
                return self
                    .chosen_target(f, inst)
                    .and_then(|target| self.jump(f, target))
                    .map(|()| None);
            }
            Op::Call { .. } | Op::Invoke { .. } | Op::CallBr { .. } => return self.call(f, inst),
            Op::Ret { value } => {
                let value = value.map_or(Ok(Val::NOTHING), |value| self.operand(f, value))?;
                return self.leave(f, value);
            }
            Op::Resume { value } => {
                return self
                    .operand(f, value)
                    .and_then(|exception| self.unwind(exception));
            }
            Op::LandingPad { .. } => self.exception.take().ok_or_else(|| unknown("invalid IR"))?,
            Op::Unreachable => return Err(undefined("`unreachable` was reached")),
            Op::Fence { .. } => Val::NOTHING,
            Op::CmpXchg { .. } | Op::AtomicRmw { .. } => self.atomic(f, inst)?,
            Op::VaArg { list, ty } => self
                .operand(f, list)
                .and_then(|list| self.next_variadic(list.scalar(), ty))?,
            _ => {
                let mut operands = SmallVec::<[(Type, Val); 3]>::new();
                for operand in f.operands(inst) {
                    operands.push((f.type_of(operand), self.operand(f, operand)?));
                }
                self.evaluate(&f.data(inst).header, &operands)?
            }
        };
        self.complete(f, result).map(|()| None)
    }

    fn chosen_target(&mut self, f: &Function<'_>, inst: Inst) -> Step<Block> {
        let operand = f.operand(inst, 0);
        let mut targets = f.targets(inst);
        let bits = self.shape(f.type_of(operand))?.bits();
        let value = self.operand(f, operand)?;
        let number = self.decisive(value.scalar(), bits, "the value that is branched on")?;
        let target = match f.opcode(inst) {
            Opcode::Br => targets.nth(number.is_zero().into()),
            Opcode::IndirectBr => targets.find(|target| Word::from(target.id + 1) == number),
            _ => {
                let cases: Vec<_> = f.cases(inst).collect();
                self.spend(cases.len() as u64 / 16)?;
                if let Some(&(case, _)) = self.random.pick(&cases) {
                    self.operand(f, case)
                        .map(|case| self.note_comparison(value.scalar(), case.scalar(), bits))?;
                }
                let is_taken = |case: &&(Value, Block)| {
                    self.operand(f, case.0)
                        .is_ok_and(|case| case.scalar().bits == number)
                };
                cases
                    .iter()
                    .find(is_taken)
                    .map(|case| case.1)
                    .or(targets.next())
            }
        };
        target.ok_or_else(|| undefined("`indirectbr` goes to an address that it does not list"))
    }
}
