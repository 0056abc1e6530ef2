//! Turns instructions into expressions.
//!
//! An expression equals its value *unless that value is poison*. So a flag such as `nsw` may be
//! used to read the value that has it, and never leaks to another that only looks alike.
//!
//! A value can be read at its own width, or *extended*: as the true integer that its signed or
//! unsigned reading is. Extension passes through an instruction whose flags rule out wrapping,
//! which is how `sext(i + 1)` becomes `sext(i) + 1`.

use std::cell::Cell;

use irpipe_ir::analysis::Loop;
use irpipe_ir::semantics::{Gep, intrinsic_kind};
use irpipe_ir::{Block, Flags, Function, Inst, IntrinsicKind, Op, Opcode, Predicate, Type, Value};

use super::expr::{Expr, Extreme, Factor};
use super::{ScalarEvolution, is_invariant};
use crate::analysis::address::steps_of;

/// The width of extended expressions, in which nothing that is made of 64-bit numbers wraps.
pub(super) const EXTENDED_BITS: u32 = 128;
/// An expression with more factors stands for itself.
const SIZE_LIMIT: usize = 24;
/// How many instructions one question may look at, beyond those that are known already.
const WORK_LIMIT: u32 = 48;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Reading {
    Plain,
    Signed,
    Unsigned,
}

impl Reading {
    pub fn extended(is_signed: bool) -> Self {
        if is_signed {
            Self::Signed
        } else {
            Self::Unsigned
        }
    }

    /// Whether an operation with these flags is exact in this reading.
    fn passes(self, flags: Flags) -> bool {
        match self {
            Self::Plain => true,
            Self::Signed => flags.contains(Flags::NSW),
            Self::Unsigned => flags.contains(Flags::NUW),
        }
    }

    fn of(self, plain: Expr) -> Expr {
        match self {
            Self::Plain => plain,
            _ => plain.resize(EXTENDED_BITS, self == Self::Signed),
        }
    }
}

/// The width of an integer of at most 64 bits, or of an ordinary pointer.
pub(super) fn bits_of(f: &Function, ty: Type) -> Option<u32> {
    let layout = f.data_layout();
    let is_plain_pointer = ty == Type::PTR && layout.pointer_bits(0) == layout.index_bits(0);
    let bits = if is_plain_pointer {
        Some(layout.pointer_bits(0))
    } else {
        ty.int_bits()
    };
    bits.filter(|&bits| bits <= u64::BITS)
}

/// Answers one question.
pub(super) struct Reader<'a> {
    f: &'a Function<'a>,
    known: &'a ScalarEvolution,
    work_left: Cell<u32>,
}

impl<'a> Reader<'a> {
    pub fn new(f: &'a Function<'a>, known: &'a ScalarEvolution) -> Self {
        Self {
            f,
            known,
            work_left: Cell::new(WORK_LIMIT),
        }
    }

    /// A value as a user in `block` sees it. There is an answer for every type that has
    /// [`bits_of`].
    pub fn read(&self, value: Value, block: Block, reading: Reading) -> Option<Expr> {
        let f = self.f;
        let bits = bits_of(f, f.type_of(value))?;
        if let Some(number) = f.as_int(value) {
            return Some(reading.of(Expr::constant(bits, number.into())));
        }
        let itself = || Expr::of_factor(Factor::Value(value, bits), bits);
        let Some(inst) = value.as_inst() else {
            return Some(reading.of(itself()));
        };
        // Past the end of its loop, a value is no longer a function of that loop's counter.
        let home = self.known.loops.innermost(f.block_of(inst));
        if home.is_some_and(|home| !home.contains(block)) {
            return Some(reading.of(itself()));
        }
        let plain = || match self.known.values.get(&(inst, Reading::Plain)) {
            Some(known) => known.clone(),
            None => self.work_out(inst, Reading::Plain).unwrap_or_else(itself),
        };
        if reading == Reading::Plain {
            return Some(plain());
        }
        let known = self.known.values.get(&(inst, reading)).cloned();
        let extended = known.or_else(|| self.work_out(inst, reading));
        Some(extended.unwrap_or_else(|| reading.of(plain())))
    }

    /// The expression of an instruction, from those of its operands.
    pub fn work_out(&self, inst: Inst, reading: Reading) -> Option<Expr> {
        self.work_left.set(self.work_left.get().checked_sub(1)?);
        let f = self.f;
        let bits = bits_of(f, f.type_of(inst))?;
        let found = match f.op(inst) {
            Op::Cast { opcode, value, .. } => self.cast(inst, opcode, value, reading, bits),
            Op::GetElementPtr { .. } => self.address(inst, reading, bits),
            Op::Phi { .. } => self.join(inst, reading),
            Op::Select { .. } | Op::Call { .. } if reading == Reading::Plain => self.extreme(inst),
            _ if f.opcode(inst).is_binary() => self.arithmetic(inst, reading, bits),
            _ => None,
        };
        found.filter(|found| found.size() <= SIZE_LIMIT)
    }

    fn arithmetic(&self, inst: Inst, reading: Reading, bits: u32) -> Option<Expr> {
        let f = self.f;
        let read = |position| self.read(f.operand(inst, position), f.block_of(inst), reading);
        let flags = f.flags(inst);
        let constant = f.as_unsigned(f.operand(inst, 1));
        let power_of_two = || Some(1 << constant.filter(|&amount| amount < bits.into())?);
        Some(match f.opcode(inst) {
            Opcode::Add if reading.passes(flags) => read(0)?.plus(&read(1)?),
            Opcode::Or if flags.contains(Flags::DISJOINT) => read(0)?.plus(&read(1)?),
            Opcode::Sub if reading.passes(flags) => read(0)?.minus(&read(1)?),
            Opcode::Mul if reading.passes(flags) => read(0)?.times(&read(1)?),
            Opcode::Shl if reading.passes(flags) => read(0)?.scaled(power_of_two()?),
            Opcode::Xor if reading != Reading::Unsigned && f.equals_int(f.operand(inst, 1), -1) => {
                read(0)?.scaled(-1).offset(-1)
            }
            Opcode::UDiv if reading == Reading::Plain => {
                read(0)?.divided(constant.filter(|&divisor| divisor != 0)?.into())
            }
            Opcode::LShr if reading == Reading::Plain => {
                read(0)?.divided(power_of_two()?.cast_unsigned())
            }
            _ => return None,
        })
    }

    fn cast(
        &self,
        inst: Inst,
        opcode: Opcode,
        value: Value,
        reading: Reading,
        bits: u32,
    ) -> Option<Expr> {
        let f = self.f;
        let read = |reading| self.read(value, f.block_of(inst), reading);
        let old_bits = bits_of(f, f.type_of(value))?;
        let extended = match opcode {
            Opcode::PtrToInt | Opcode::IntToPtr | Opcode::BitCast if old_bits == bits => {
                return read(reading);
            }
            Opcode::Trunc if reading == Reading::Plain => read(reading)?,
            Opcode::Trunc if reading.passes(f.flags(inst)) => read(reading)?,
            Opcode::ZExt if f.flags(inst).contains(Flags::NNEG) => read(Reading::Signed)?,
            Opcode::ZExt => read(Reading::Unsigned)?,
            Opcode::SExt if reading != Reading::Unsigned => read(Reading::Signed)?,
            _ => return None,
        };
        Some(match reading {
            Reading::Plain => extended.resize(bits, false),
            _ => extended,
        })
    }

    /// An `inbounds` address is an unsigned base plus signed offsets, none of which wraps.
    fn address(&self, inst: Inst, reading: Reading, bits: u32) -> Option<Expr> {
        let f = self.f;
        let gep = Gep::of(f, inst.into())?;
        let is_exact = gep.flags.intersects(Flags::IN_BOUNDS | Flags::NUSW);
        if reading == Reading::Signed || reading == Reading::Unsigned && !is_exact {
            return None;
        }
        let block = f.block_of(inst);
        let (offset, indices) = steps_of(f, &gep)?;
        let mut sum = self.read(gep.base, block, reading)?.offset(offset);
        for (index, scale) in indices {
            let is_narrow = bits_of(f, f.type_of(index))? < bits;
            let is_extended = is_narrow || reading != Reading::Plain;
            let index = self.read(
                index,
                block,
                if is_extended {
                    Reading::Signed
                } else {
                    reading
                },
            )?;
            sum = sum.plus(&index.resize(sum.bits(), true).scaled(scale.into()));
        }
        Some(sum)
    }

    /// A phi whose entries are all the same expression, as after an `if` that counts in both arms.
    fn join(&self, phi: Inst, reading: Reading) -> Option<Expr> {
        let (f, block) = (self.f, self.f.block_of(phi));
        let tree = f.dominator_tree();
        let is_forward =
            |source| tree.is_reachable(source) && self.known.comes_before(source, block);
        if !f.incoming(phi).all(|(_, source)| is_forward(source)) {
            return None;
        }
        let mut entries = f
            .incoming(phi)
            .map(|(value, _)| self.read(value, block, reading));
        let first = entries.next()??;
        let is_left_behind = |factor: &Factor| match factor {
            Factor::Value(value, _) => value.as_inst().is_some_and(|inst| {
                let home = self.known.loops.innermost(f.block_of(inst));
                home.is_some_and(|home| !home.contains(block)) || f.opcode(inst).is_terminator()
            }),
            _ => false,
        };
        // A phi that takes a value out of its loop stays, so that expansion keeps LCSSA form.
        (!first.has(&is_left_behind) && entries.all(|other| other.as_ref() == Some(&first)))
            .then_some(first)
    }

    /// `llvm.smax` and its like, and the `select` that does the same.
    fn extreme(&self, inst: Inst) -> Option<Expr> {
        use IntrinsicKind::{Smax, Smin, Umax, Umin};
        use Predicate::{Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult};
        let f = self.f;
        let kind = match f.op(inst) {
            Op::Select {
                condition,
                if_true,
                if_false,
                ..
            } => {
                let Op::ICmp {
                    predicate,
                    lhs,
                    rhs,
                    ..
                } = f.op(condition.as_inst()?)
                else {
                    return None;
                };
                let predicate = match [lhs, rhs] {
                    compared if compared == [if_true, if_false] => predicate,
                    compared if compared == [if_false, if_true] => predicate.swapped(),
                    _ => return None,
                };
                match predicate {
                    Sgt | Sge => Smax,
                    Slt | Sle => Smin,
                    Ugt | Uge => Umax,
                    Ult | Ule => Umin,
                    _ => return None,
                }
            }
            _ => {
                intrinsic_kind(f, inst).filter(|kind| matches!(kind, Smax | Smin | Umax | Umin))?
            }
        };
        let which = Extreme {
            is_max: matches!(kind, Smax | Umax),
            is_signed: matches!(kind, Smax | Smin),
        };
        // The two are operands 1 and 2 of either instruction.
        let read =
            |position| self.read(f.operand(inst, position), f.block_of(inst), Reading::Plain);
        Some(read(1)?.extreme(which, &read(2)?))
    }

    /// A phi of a loop's header that gains the same in each iteration. It must not be known yet,
    /// and so stands for itself in what comes back along the back edges.
    pub fn recurrence(&self, phi: Inst, cycle: Loop, reading: Reading) -> Option<Expr> {
        let f = self.f;
        let itself = self.read(phi.into(), cycle.header(), reading)?;
        let mut start = None;
        let mut step = None;
        for (value, source) in f.incoming(phi) {
            if !f.dominator_tree().is_reachable(source) {
                continue;
            }
            let entry = self.read(value, cycle.header(), reading)?;
            let (part, found) = if cycle.contains(source) {
                (&mut step, entry.minus(&itself))
            } else {
                (&mut start, entry)
            };
            if *part.get_or_insert_with(|| found.clone()) != found {
                return None;
            }
        }
        let step = step.filter(|step| is_invariant(f, cycle, step))?;
        let counter = Expr::of_factor(Factor::Iteration(cycle.header()), step.bits());
        let found = start?.plus(&step.times(&counter));
        (found.size() <= SIZE_LIMIT).then_some(found)
    }
}
