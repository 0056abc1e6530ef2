//! The instructions and constant expressions that compute a value from values.

use super::access::Access;
use super::machine::{Machine, Mode};
use super::value::{Scalar, Shape, State, Val};
use super::{Step, unknown};
use crate::model::function::Header;
use crate::model::types::TypeId;
use crate::{Flags, Function, Inst, Op, Opcode, Predicate, RmwOperation, Type};
use smallvec::SmallVec;

impl Machine<'_> {
    /// Applies an operation lane by lane. A scalar among vectors is in every lane.
    #[inline]
    pub fn lanes(
        &mut self,
        operands: &[(Type, Val)],
        mut operation: impl FnMut(&mut Self, &[&Scalar]) -> Step<Scalar>,
    ) -> Step<Val> {
        let mut lane = |this: &mut Self, at: usize| {
            let scalars: SmallVec<[&Scalar; 4]> = operands
                .iter()
                .map(|(_, value)| value.parts().get(at).unwrap_or(value).scalar())
                .collect();
            operation(this, &scalars).map(Val::Scalar)
        };
        match operands
            .iter()
            .find(|(_, value)| matches!(value, Val::List(_)))
        {
            None => lane(self, 0),
            Some((_, vector)) => {
                self.spend(vector.parts().len() as u64 / 4)?;
                (0..vector.parts().len())
                    .map(|at| lane(self, at))
                    .collect::<Step<_>>()
                    .map(Val::List)
            }
        }
    }

    /// What fast-math flags make of a value that a `phi`, `select` or call passes on.
    #[inline]
    pub fn passed_on(&mut self, flags: Flags, ty: Type, value: Val) -> Step<Val> {
        if !flags.intersects(Flags::FAST) {
            return Ok(value);
        }
        self.shape(ty)?
            .map(&value, &mut |shape, scalar| match shape {
                Shape::Float(kind) => self.under_flags(*kind, flags, scalar),
                _ => Ok(scalar.clone()),
            })
    }

    #[inline]
    pub fn evaluate(&mut self, header: &Header, operands: &[(Type, Val)]) -> Step<Val> {
        let opcode = header.opcode;
        let flags = header.flags & Flags::PUBLIC;
        let ty = self.module.ty(header.ty);
        if opcode.is_pad() || opcode.is_terminator() {
            return Err(unknown("Windows exception handling"));
        }
        let from = self.shape(operands[0].0)?;
        let to = self.shape(ty)?;
        let bits = from.lane().bits();
        let value = |at: usize| &operands[at].1;
        match (opcode, from.lane()) {
            (Opcode::ICmp, _) => self.lanes(operands, |this, x| {
                Ok(this.compare(header.predicate(), flags, bits, x[0], x[1]))
            }),
            (Opcode::FCmp, &Shape::Float(kind)) => self.lanes(operands, |this, x| {
                this.compare_reals(header.predicate(), flags, kind, x[0], x[1])
            }),
            (_, &Shape::Float(kind)) if opcode.is_binary() || opcode == Opcode::FNeg => {
                self.lanes(operands, |this, x| {
                    this.real(opcode.keyword(), flags, kind, x)
                        .map(|result| result.unwrap_or(Scalar::POISON))
                })
            }
            _ if opcode.is_binary() => self.lanes(operands, |this, x| {
                this.binary(opcode, flags, bits, x[0], x[1])
            }),
            (Opcode::BitCast, _) => self.bitcast(&from, &to, value(0)),
            _ if opcode.is_cast() => self.lanes(operands, |this, x| {
                this.convert(opcode, flags, from.lane(), to.lane(), x[0])
            }),
            (Opcode::GetElementPtr, _) => {
                let source = self.module.ty(TypeId(header.detail));
                let space = self.module.scalar_type(ty).address_space().unwrap_or(0);
                let widths = operands[1..]
                    .iter()
                    .map(|(ty, _)| self.shape(*ty).map(|shape| shape.lane().bits()));
                let widths = widths.collect::<Step<SmallVec<[u32; 4]>>>()?;
                self.lanes(operands, |this, x| {
                    let indices: SmallVec<[_; 4]> =
                        widths.iter().copied().zip(x[1..].iter().copied()).collect();
                    this.address(flags, source, space, x[0], &indices)
                })
            }
            (Opcode::Freeze, _) => from.map(value(0), &mut |shape, scalar| {
                Ok(self.freeze(scalar, shape.bits()))
            }),
            (Opcode::Select, _) => {
                let chosen = match (&from, self.settle(value(0).scalar(), 1)) {
                    (Shape::Int(_), condition) if condition.is_known() => {
                        value(1 + usize::from(condition.bits.is_zero())).clone()
                    }
                    (_, condition) if matches!(to, Shape::Aggregate(..)) => {
                        to.fill(&mut |lane| {
                            Ok(Scalar::wholly(
                                lane.bits(),
                                condition.state.max(value(1).state()).max(value(2).state()),
                            ))
                        })?
                    }
                    _ => self.lanes(operands, |this, x| {
                        Ok(this.select(x[0], to.lane().bits(), x[1], x[2]))
                    })?,
                };
                self.passed_on(flags, ty, chosen)
            }
            (Opcode::ExtractValue, _) => Ok(self.module.index_lists[header.detail]
                .iter()
                .fold(value(0), |whole, &at| &whole.parts()[at as usize])
                .clone()),
            (Opcode::InsertValue, _) => Ok(with_member(
                value(0),
                &self.module.index_lists[header.detail],
                value(1),
            )),
            (Opcode::ShuffleVector, _) => {
                let lane = |pick: &Scalar| {
                    value(0)
                        .parts()
                        .iter()
                        .chain(value(1).parts())
                        .nth(pick.bits.low() as usize)
                        .filter(|_| pick.is_known())
                };
                Ok(Val::List(
                    value(2)
                        .parts()
                        .iter()
                        .map(|pick| lane(pick.scalar()).cloned().unwrap_or(Val::NOTHING))
                        .collect(),
                ))
            }
            _ => {
                let (index_type, index) = &operands[operands.len() - 1];
                let index = self
                    .shape(*index_type)
                    .map(|shape| self.settle(index.scalar(), shape.bits()))?;
                match u32::try_from(index.bits.big())
                    .ok()
                    .filter(|&at| index.is_known() && (at as usize) < value(0).parts().len())
                {
                    None => to.fill(&mut |_| Ok(Scalar::POISON)),
                    Some(at) if opcode == Opcode::ExtractElement => {
                        Ok(value(0).parts()[at as usize].clone())
                    }
                    Some(at) => Ok(with_member(value(0), &[at], value(1))),
                }
            }
        }
    }

    fn convert(
        &mut self,
        opcode: Opcode,
        flags: Flags,
        from: &Shape,
        to: &Shape,
        value: &Scalar,
    ) -> Step<Scalar> {
        let is_signed = matches!(opcode, Opcode::FPToSI | Opcode::SIToFP);
        match (from, to) {
            (Shape::Float(from), Shape::Float(to)) => self.convert_real(flags, *from, *to, value),
            (Shape::Float(kind), _) => self.real_to_int(*kind, to.bits(), is_signed, false, value),
            (_, Shape::Float(kind)) => {
                self.int_to_real(flags, from.bits(), is_signed, *kind, value)
            }
            _ if opcode == Opcode::AddrSpaceCast && (from != to || self.mode != Mode::Run) => {
                Err(unknown("`addrspacecast`"))
            }
            _ => {
                let resized = self.resize(opcode, flags, from.bits(), to.bits(), value);
                Ok(if opcode == Opcode::IntToPtr {
                    self.to_pointer(&resized)
                } else {
                    resized
                })
            }
        }
    }

    /// `cmpxchg` or `atomicrmw`. There is one thread, so they are a load and a store.
    pub fn atomic(&mut self, f: &Function<'_>, inst: Inst) -> Step<Val> {
        let pointer = self.operand(f, f.operand(inst, 0))?;
        let ty = f.type_of(f.operand(inst, 1));
        let given = self.operand(f, f.operand(inst, 1))?;
        self.accessed(f, inst, pointer.scalar(), ty, Access::Read)?;
        let shape = self.shape(ty)?;
        let spot = self.accessed(f, inst, pointer.scalar(), ty, Access::Write)?;
        let bits = shape.bits();
        let old = self.get(spot, &shape)?;
        let Op::AtomicRmw { operation, .. } = f.op(inst) else {
            let same = self.compare(
                Predicate::Eq,
                Flags::NONE,
                bits,
                old.scalar(),
                given.scalar(),
            );
            if !self
                .decisive(&same, 1, "what `cmpxchg` compares")?
                .is_zero()
            {
                self.operand(f, f.operand(inst, 2))
                    .and_then(|new| self.put(spot, &shape, &new))?;
            }
            return Ok(Val::List([old, same.into()].into()));
        };
        use RmwOperation::*;
        let operands = [(ty, old.clone()), (ty, given.clone())];
        let name = match operation {
            Max => "smax",
            Min => "smin",
            FMax => "maxnum",
            FMin => "minnum",
            FMaximum => "maximum",
            FMinimum => "minimum",
            USubSat => "usub.sat",
            Nand => "and",
            other => other.keyword(),
        };
        let mut new = match Opcode::from_keyword(name) {
            _ if operation == Xchg => given,
            Some(opcode) => self.evaluate(&Header::new(opcode, ty), &operands)?,
            None => self
                .pure_intrinsic(name, Flags::NONE, ty, &operands)?
                .ok_or_else(|| unknown(format!("`atomicrmw {operation}`")))?,
        };
        if operation == Nand {
            new = self
                .binary(
                    Opcode::Xor,
                    Flags::NONE,
                    bits,
                    new.scalar(),
                    &Scalar::new(super::word::Word::ones(bits)),
                )?
                .into();
        }
        self.put(spot, &shape, &new).map(|()| old)
    }

    /// Poison unless `holds` is true of the value. In the old code, "cannot tell" counts as false.
    pub fn poison_unless(
        &mut self,
        value: &Scalar,
        bits: u32,
        holds: impl FnOnce(&mut Self, &Scalar) -> Step<bool>,
    ) -> Step<Scalar> {
        let value = if value.is_known() {
            value.clone()
        } else {
            self.settle(value, bits)
        };
        let is_excused = self.mode == Mode::Run && value.state == State::Undef;
        Ok(if is_excused || value.is_known() && holds(self, &value)? {
            value
        } else {
            Scalar::POISON
        })
    }
}

fn with_member(whole: &Val, path: &[u32], member: &Val) -> Val {
    let Some((&first, rest)) = path.split_first() else {
        return member.clone();
    };
    let part = |(at, part): (usize, &Val)| {
        if at == first as usize {
            with_member(part, rest, member)
        } else {
            part.clone()
        }
    };
    Val::List(whole.parts().iter().enumerate().map(part).collect())
}
