//! Functions in the form that a machine runs fastest.
//!
//! All that can be known of an instruction before it runs is worked out once: where its operands
//! are, how wide its types are, and whether [`semantics`] has anything against it. A comparison
//! runs a function thousands of times, on many machines and threads, and they all share one
//! [`DecodedModule`].

mod calls;

pub(crate) use calls::is_tail_call;

use std::sync::OnceLock;

use irpipe_ir::internal::{self, integer_binary};
use irpipe_ir::{
    Block, Flags, Function, Global, Inst, Intrinsic, IntrinsicKind, Module, Op, Opcode, Predicate,
    Type, TypeKind, Value,
};

use super::semantics;

/// A module, with each function decoded when it is first called.
pub(super) struct DecodedModule<'m> {
    pub module: &'m Module,
    /// Both by [`Global::index`].
    bodies: Vec<OnceLock<Code>>,
    callees: Vec<OnceLock<CalleeFacts>>,
}

/// What the name and the attributes of a function say, whether or not it has a body.
pub(super) struct CalleeFacts {
    pub intrinsic: Option<IntrinsicKind>,
    /// What makes a call of it inconclusive.
    pub obstacle: Option<String>,
}

impl<'m> DecodedModule<'m> {
    pub fn new(module: &'m Module) -> Self {
        let globals = 0..module.global_capacity();
        Self {
            module,
            bodies: globals.clone().map(|_| OnceLock::new()).collect(),
            callees: globals.map(|_| OnceLock::new()).collect(),
        }
    }

    pub fn code(&self, f: &Function<'_>) -> &Code {
        self.bodies[f.as_global().index()].get_or_init(|| Decoder { f }.code())
    }

    pub fn callee(&self, function: Global) -> &CalleeFacts {
        self.callees[function.index()].get_or_init(|| {
            let info = self.module.global(function);
            CalleeFacts {
                intrinsic: info.intrinsic().map(Intrinsic::kind),
                obstacle: semantics::obstacle_among(internal::attributes_of(info).sets()),
            }
        })
    }
}

/// One function's body.
pub(super) struct Code {
    /// By [`Inst::index`]. The rows of debug records and of erased instructions are empty.
    instructions: Vec<Option<Instruction>>,
}

impl Code {
    #[inline]
    pub fn get(&self, inst: Inst) -> &Instruction {
        self.instructions[inst.index()]
            .as_ref()
            .expect("every instruction is decoded")
    }
}

pub(super) struct Instruction {
    pub action: Action,
    /// The one that follows it in its block. For a terminator it is itself.
    pub next: Inst,
    /// What makes a run of a comparison that comes here inconclusive.
    pub obstacle: Option<Box<str>>,
}

#[derive(Clone, Copy)]
pub(super) enum Operand {
    /// The place of an argument or of an instruction's result in the frame.
    Slot(u32),
    Number(u64),
    /// Any other constant. Its value differs between machines.
    Constant(Value),
}

/// What an instruction on scalars of up to 64 bits does.
pub(super) enum Action {
    Binary {
        opcode: Opcode,
        flags: Flags,
        bits: u32,
        operands: [Operand; 2],
    },
    Compare {
        predicate: Predicate,
        flags: Flags,
        bits: u32,
        operands: [Operand; 2],
    },
    /// `trunc`, `zext`, `sext` or `ptrtoint`.
    Resize {
        flags: Flags,
        is_signed: bool,
        from: u32,
        to: u32,
        value: Operand,
    },
    Select {
        condition: Operand,
        arms: [Operand; 2],
    },
    Offset {
        flags: Flags,
        base: Operand,
        terms: Box<[Term]>,
    },
    Load(WordAccess),
    Store(WordAccess, Operand),
    /// An alloca of the entry block, with a constant size.
    Alloca {
        size: u64,
        align: u64,
        has_lifetime: bool,
    },
    Jump(Target),
    Branch {
        condition: Operand,
        targets: [Target; 2],
    },
    /// A direct call of a definition. The two agree, and promise nothing that a known value could
    /// break.
    Call {
        callee: Global,
        arguments: Box<[Operand]>,
        is_tail: bool,
    },
    /// A `ret` of a word or of nothing.
    Return(Option<Operand>),
    /// An `llvm.memcpy` that promises nothing but the alignments of its destination and its source.
    Copy {
        pointers: [Operand; 2],
        aligns: [u64; 2],
        size: Operand,
    },
    /// Any other instruction, which the machine reads from the IR each time.
    General,
}

/// One index of a `getelementptr`: it moves the pointer by `index` times `stride` bytes.
pub(super) struct Term {
    pub index: Operand,
    pub bits: u32,
    pub stride: i64,
}

pub(super) struct WordAccess {
    pub pointer: Operand,
    pub size: u8,
    pub align: u64,
    pub is_of_pointer: bool,
    /// Whether it has metadata about the memory, such as `!tbaa`, that other accesses could
    /// contradict.
    pub has_alias_metadata: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Target {
    pub block: Block,
    /// Its first instruction, unless that is a phi.
    pub start: Option<Inst>,
}

/// Whether a slot is dead until a `llvm.lifetime.start` brings it to life.
pub(super) fn has_lifetime_start(f: &Function<'_>, alloca: Inst) -> bool {
    f.uses(alloca)
        .any(|found| intrinsic_of(f, found.user()) == Some(IntrinsicKind::LifetimeStart))
}

fn intrinsic_of(f: &Function<'_>, call: Inst) -> Option<IntrinsicKind> {
    let callee = f.global(f.called_global(call)?);
    callee.intrinsic().map(Intrinsic::kind)
}

struct Decoder<'f> {
    f: &'f Function<'f>,
}

impl Decoder<'_> {
    fn code(&self) -> Code {
        let f = self.f;
        let mut instructions = Vec::new();
        instructions.resize_with(f.instruction_capacity(), || None);
        for inst in f.instructions() {
            let obstacle = semantics::obstacle_in(f, inst).or_else(|| {
                // A phi is not run by itself, so the first instruction after the phis answers for
                // them.
                let phi = f
                    .previous(inst)
                    .filter(|&phi| f.opcode(phi) == Opcode::Phi)?;
                let before: &Option<Instruction> = &instructions[phi.index()];
                before.as_ref()?.obstacle.as_deref().map(String::from)
            });
            let action = self.action(inst).filter(|_| obstacle.is_none());
            instructions[inst.index()] = Some(Instruction {
                action: action.unwrap_or(Action::General),
                next: f.next(inst).unwrap_or(inst),
                obstacle: obstacle.map(String::into),
            });
        }
        Code { instructions }
    }

    /// The width of an integer or pointer type that fits in a word.
    fn width(&self, ty: Type) -> Option<u32> {
        let of_pointer = || (ty == Type::PTR).then(|| self.f.data_layout().pointer_bits(0));
        let bits = ty.int_bits().or_else(of_pointer)?;
        (bits <= u64::BITS).then_some(bits)
    }

    fn width_of(&self, value: impl Into<Value>) -> Option<u32> {
        self.width(self.f.type_of(value))
    }

    fn operand(&self, value: Value) -> Operand {
        if let Some(inst) = value.as_inst() {
            Operand::Slot(inst.index() as u32)
        } else if let Some(position) = value.as_argument() {
            Operand::Slot((self.f.instruction_capacity() + position) as u32)
        } else if let Some(number) = self.f.as_unsigned(value) {
            Operand::Number(number)
        } else {
            Operand::Constant(value)
        }
    }

    fn target(&self, block: Block) -> Target {
        let first = self.f.instructions_in(block).next();
        Target {
            block,
            start: first.filter(|&inst| self.f.opcode(inst) != Opcode::Phi),
        }
    }

    /// None for an instruction that has no lean form.
    fn action(&self, inst: Inst) -> Option<Action> {
        let f = self.f;
        let flags = f.flags(inst);
        let operand = |position| self.operand(f.operand(inst, position));
        Some(match f.op(inst) {
            _ if matches!(f.opcode(inst), integer_binary!()) => Action::Binary {
                opcode: f.opcode(inst),
                flags,
                bits: self.width_of(inst)?,
                operands: [0, 1].map(operand),
            },
            Op::ICmp { predicate, lhs, .. } => Action::Compare {
                predicate,
                flags,
                bits: self.width_of(lhs)?,
                operands: [0, 1].map(operand),
            },
            Op::Cast {
                opcode: opcode @ (Opcode::Trunc | Opcode::ZExt | Opcode::SExt | Opcode::PtrToInt),
                value,
                to,
                ..
            } => Action::Resize {
                flags,
                is_signed: opcode == Opcode::SExt,
                from: self.width_of(value)?,
                to: self.width(to)?,
                value: operand(0),
            },
            Op::Select { .. } if self.width_of(inst).is_some() => Action::Select {
                condition: operand(0),
                arms: [1, 2].map(operand),
            },
            Op::GetElementPtr { source_type, .. } => Action::Offset {
                flags,
                base: operand(0),
                terms: self.terms(inst, source_type)?,
            },
            Op::Load { ty, pointer, .. } => Action::Load(self.access(inst, ty, pointer)?),
            Op::Store { value, pointer, .. } => {
                Action::Store(self.access(inst, f.type_of(value), pointer)?, operand(0))
            }
            Op::Alloca { ty, count, .. } => self.static_alloca(inst, ty, count)?,
            Op::Br { target, .. } => Action::Jump(self.target(target)),
            Op::CondBr {
                if_true, if_false, ..
            } => Action::Branch {
                condition: operand(0),
                targets: [if_true, if_false].map(|block| self.target(block)),
            },
            Op::Call { .. } if intrinsic_of(f, inst) == Some(IntrinsicKind::Memcpy) => {
                self.copy(inst)?
            }
            Op::Call { .. } => self.call(inst)?,
            Op::Ret { value, .. } => self.ret(value)?,
            _ => return None,
        })
    }

    fn static_alloca(&self, inst: Inst, ty: Type, count: Value) -> Option<Action> {
        let f = self.f;
        if f.block_of(inst) != f.entry() || f.type_of(inst) != Type::PTR || f.is_scalable(ty) {
            return None;
        }
        Some(Action::Alloca {
            size: f.alloc_size(ty)?.checked_mul(f.as_unsigned(count)?)?,
            align: f.align(inst).or(f.preferred_align_of(ty))?,
            has_lifetime: has_lifetime_start(f, inst),
        })
    }

    fn access(&self, inst: Inst, ty: Type, pointer: Value) -> Option<WordAccess> {
        const ABOUT_MEMORY: [&[u8]; 3] = [b"tbaa", b"alias.scope", b"noalias"];
        let f = self.f;
        let of_float = || matches!(ty, Type::FLOAT | Type::DOUBLE).then(|| ty.float_kind())?;
        let bits = self.width(ty).or_else(|| Some(of_float()?.bits()))?;
        // A value that is all known keeps the promise of `!noundef`.
        let is_plain = |name: &[u8]| ABOUT_MEMORY.contains(&name) || name == b"noundef";
        let is_lean = bits.is_multiple_of(8)
            && !f.flags(inst).contains(Flags::VOLATILE)
            && !f.data_layout().is_big_endian()
            && f.type_of(pointer) == Type::PTR
            && self.width(Type::PTR).is_some()
            && f.attachments(inst).all(|(name, _)| is_plain(name));
        is_lean.then_some(WordAccess {
            pointer: self.operand(pointer),
            size: (bits / 8) as u8,
            align: f.align(inst).or(f.align_of(ty))?,
            is_of_pointer: ty == Type::PTR,
            has_alias_metadata: f.attachments(inst).len() > 0,
        })
    }

    fn terms(&self, gep: Inst, source: Type) -> Option<Box<[Term]>> {
        let f = self.f;
        if self.width_of(gep)? != u64::BITS || f.data_layout().index_bits(0) != u64::BITS {
            return None;
        }
        let mut terms = Vec::new();
        let mut outer = None;
        for index in f.gep_indices(gep) {
            let (ty, term) = match outer.map(|ty| (ty, f.type_kind(ty))) {
                None => (source, self.element_term(source, index)?),
                Some((_, TypeKind::Array { element, .. })) => {
                    (element, self.element_term(element, index)?)
                }
                Some((parent, TypeKind::Struct { fields, .. })) => {
                    let field = f.as_unsigned(index)? as usize;
                    let term = Term {
                        index: Operand::Number(1),
                        bits: u64::BITS,
                        stride: f.field_offset(parent, field)?.try_into().ok()?,
                    };
                    (fields[field], term)
                }
                Some(_) => return None,
            };
            outer = Some(ty);
            if term.stride != 0 && !matches!(term.index, Operand::Number(0)) {
                terms.push(term);
            }
        }
        Some(terms.into())
    }

    fn element_term(&self, element: Type, index: Value) -> Option<Term> {
        let size = self.f.alloc_size(element)?;
        (size > 0 && !self.f.is_scalable(element)).then_some(Term {
            index: self.operand(index),
            bits: self.width_of(index)?,
            stride: size.try_into().ok()?,
        })
    }
}
