//! The instructions and constant expressions that compute a value from values.

use irpipe_ir::internal::{self, Header, cast, float_binary, impure, integer_binary};
use irpipe_ir::semantics::fold::Integer;
use irpipe_ir::semantics::fold::float::FloatOperation;
use irpipe_ir::{Flags, Opcode, Type};
use smallvec::SmallVec;

use super::addresses::Index;
use super::{Machine, Mode};
use crate::value::{Definedness, RuntimeType, RuntimeValue, Scalar, TypedValue};
use crate::{Result, invalid_ir, not_modelled};

/// This many lanes of a vector operation count as one more step.
const LANES_PER_STEP: u64 = 4;

impl Machine<'_> {
    /// Applies an operation lane by lane. A scalar among vectors is in every lane.
    #[inline]
    pub(super) fn map_lanes(
        &mut self,
        operands: &[TypedValue],
        mut operation: impl FnMut(&mut Self, &[&Scalar]) -> Result<Scalar>,
    ) -> Result<RuntimeValue> {
        let mut compute_lane = |this: &mut Self, index: usize| {
            let lanes = operands
                .iter()
                .map(|operand| operand.value.parts().get(index).unwrap_or(&operand.value));
            let scalars: SmallVec<[&Scalar; 4]> = lanes.map(RuntimeValue::scalar).collect();
            operation(this, &scalars).map(RuntimeValue::Scalar)
        };
        let Some(vector) = operands
            .iter()
            .find(|operand| matches!(operand.value, RuntimeValue::List(_)))
        else {
            return compute_lane(self, 0);
        };
        let length = vector.value.parts().len();
        self.spend(length as u64 / LANES_PER_STEP)?;
        (0..length).map(|index| compute_lane(self, index)).collect()
    }

    #[inline]
    pub(super) fn evaluate(
        &mut self,
        header: &Header,
        operands: &[TypedValue],
    ) -> Result<RuntimeValue> {
        let opcode = header.opcode;
        // `step` has run all other instructions that are not pure.
        if matches!(opcode, impure!()) {
            return Err(not_modelled("Windows exception handling"));
        }
        let flags = internal::flags_of(header);
        let ty = internal::result_type(self.module, header);
        let from = self.runtime_type(operands[0].ty)?;
        let to = self.runtime_type(ty)?;
        let bits = from.lane().bits();
        let first = &operands[0].value;
        let member_path = || internal::member_path(self.module, header);
        match opcode {
            integer_binary!() => self.map_lanes(operands, |this, lane| {
                this.binary(opcode, flags, bits, lane[0], lane[1])
            }),
            Opcode::ICmp => self.map_lanes(operands, |this, lane| {
                Ok(this.compare(header.predicate(), flags, bits, lane[0], lane[1]))
            }),
            float_binary!() | Opcode::FNeg | Opcode::FCmp => {
                self.float_instruction(header, from.lane(), operands)
            }
            cast!() if opcode == Opcode::BitCast => self.bitcast(&from, &to, first),
            cast!() => self.map_lanes(operands, |this, lane| {
                this.cast(opcode, flags, from.lane(), to.lane(), lane[0])
            }),
            Opcode::GetElementPtr => self.element_pointer(header, flags, ty, operands),
            Opcode::Freeze => from.map(first, &mut |lane, scalar| {
                Ok(self.freeze(scalar, lane.bits()))
            }),
            Opcode::Select => {
                let chosen = self.choose(&to, operands)?;
                self.apply_fast_math(flags, ty, chosen)
            }
            Opcode::ExtractValue => Ok(member_path()
                .iter()
                .fold(first, |whole, &index| &whole.parts()[index as usize])
                .clone()),
            Opcode::InsertValue => Ok(first.with_member(member_path(), &operands[1].value)),
            Opcode::ExtractElement => {
                let index = self.lane_index(first, &operands[1])?;
                Ok(index.map_or(RuntimeValue::POISON, |index| first.parts()[index].clone()))
            }
            Opcode::InsertElement => match self.lane_index(first, &operands[2])? {
                Some(index) => Ok(first.with_member(&[index as u32], &operands[1].value)),
                None => to.fill(&mut |_| Ok(Scalar::POISON)),
            },
            Opcode::ShuffleVector => Ok(shuffle(first, &operands[1].value, &operands[2].value)),
            _ => Err(crate::not_modelled(format!("`{opcode}`"))),
        }
    }

    /// An operation on two values of one type, outside any instruction.
    pub(super) fn evaluate_binary(
        &mut self,
        opcode: Opcode,
        flags: Flags,
        operands: &[TypedValue],
    ) -> Result<RuntimeValue> {
        self.evaluate(
            &Header {
                flags,
                ..Header::new(opcode, operands[0].ty)
            },
            operands,
        )
    }

    fn float_instruction(
        &mut self,
        header: &Header,
        lane_type: &RuntimeType,
        operands: &[TypedValue],
    ) -> Result<RuntimeValue> {
        let &RuntimeType::Float(kind) = lane_type else {
            return Err(invalid_ir());
        };
        let flags = internal::flags_of(header);
        self.map_lanes(operands, |this, lane| {
            match FloatOperation::of_opcode(header.opcode) {
                Some(operation) => this
                    .float_operation(operation, flags, kind, lane)?
                    .ok_or_else(invalid_ir),
                None => this.compare_floats(header.predicate(), flags, kind, lane[0], lane[1]),
            }
        })
    }

    fn element_pointer(
        &mut self,
        header: &Header,
        flags: Flags,
        ty: Type,
        operands: &[TypedValue],
    ) -> Result<RuntimeValue> {
        let source = internal::source_type(self.module, header);
        let space = self.module.scalar_type(ty).address_space().unwrap_or(0);
        let mut widths = SmallVec::<[u32; 4]>::new();
        for index in &operands[1..] {
            widths.push(self.runtime_type(index.ty)?.lane().bits());
        }
        self.map_lanes(operands, |this, lane| {
            let indices = widths
                .iter()
                .zip(&lane[1..])
                .map(|(&bits, &value)| Index { bits, value });
            this.element_address(flags, source, space, lane[0], indices)
        })
    }

    /// `select`, before its flags.
    fn choose(&mut self, ty: &RuntimeType, operands: &[TypedValue]) -> Result<RuntimeValue> {
        let [condition, if_true, if_false] = operands else {
            return Err(invalid_ir());
        };
        // A vector of conditions has no one scalar, and is left to the last case.
        let condition = self.resolve(condition.scalar(), 1);
        if condition.is_known() {
            return Ok(if condition.bits.is_zero() {
                if_false
            } else {
                if_true
            }
            .value
            .clone());
        }
        if let RuntimeType::Aggregate(..) = ty {
            let worst = condition
                .definedness
                .max(if_true.value.definedness())
                .max(if_false.value.definedness());
            return ty.fill(&mut |member| Ok(Scalar::unknown(member.bits(), worst)));
        }
        self.map_lanes(operands, |this, lane| {
            Ok(this.select(lane[0], ty.lane().bits(), lane[1], lane[2]))
        })
    }

    /// The lane that an index names, unless it is undefined or out of range.
    fn lane_index(&mut self, vector: &RuntimeValue, index: &TypedValue) -> Result<Option<usize>> {
        let bits = self.runtime_type(index.ty)?.bits();
        let index = self.resolve(index.scalar(), bits);
        Ok(index
            .bits
            .as_index_below(vector.parts().len())
            .filter(|_| index.is_known()))
    }

    /// One lane of any cast but `bitcast`.
    fn cast(
        &mut self,
        opcode: Opcode,
        flags: Flags,
        from: &RuntimeType,
        to: &RuntimeType,
        value: &Scalar,
    ) -> Result<Scalar> {
        use RuntimeType::Float;
        let is_signed = matches!(opcode, Opcode::SExt | Opcode::FPToSI | Opcode::SIToFP);
        match (opcode, from, to) {
            (Opcode::FPTrunc | Opcode::FPExt, &Float(from), &Float(to)) => {
                self.convert_float(flags, from, to, value)
            }
            (Opcode::FPToUI | Opcode::FPToSI, &Float(kind), _) => {
                self.float_to_integer(kind, to.bits(), is_signed, false, value)
            }
            (Opcode::UIToFP | Opcode::SIToFP, _, &Float(kind)) => {
                self.integer_to_float(flags, from.bits(), is_signed, kind, value)
            }
            (
                Opcode::Trunc | Opcode::ZExt | Opcode::SExt | Opcode::PtrToInt | Opcode::PtrToAddr,
                ..,
            ) => Ok(self.resize(flags, is_signed, from.bits(), to.bits(), value)),
            (Opcode::IntToPtr, ..) => {
                let address = self.resize(flags, false, from.bits(), to.bits(), value);
                Ok(self.with_provenance(&address))
            }
            (Opcode::AddrSpaceCast, ..) if from == to && self.mode == Mode::Program => {
                Ok(value.clone())
            }
            _ => Err(not_modelled(format!("`{opcode}`"))),
        }
    }

    /// Regroups the bits of a scalar or vector. Poison spreads to each lane that it overlaps.
    pub(super) fn bitcast(
        &mut self,
        from: &RuntimeType,
        to: &RuntimeType,
        value: &RuntimeValue,
    ) -> Result<RuntimeValue> {
        let source_bits = from.lane().bits();
        let lanes = value.parts();
        let mut indices = 0..;
        to.fill(&mut |lane_type| {
            let index = indices.next().unwrap_or(0);
            Ok(if lane_type.bits() != source_bits {
                self.regrouped_lane(lanes, source_bits, index, lane_type.bits())
            } else if lane_type.is_pointer() {
                self.with_provenance(lanes[index as usize].scalar())
            } else {
                lanes[index as usize].scalar().clone()
            })
        })
    }

    /// The lane of `target_bits` bits at `index`, cut from lanes of `source_bits` bits.
    fn regrouped_lane(
        &self,
        lanes: &[RuntimeValue],
        source_bits: u32,
        index: u32,
        target_bits: u32,
    ) -> Scalar {
        // On a big-endian target the first lane holds the highest bits.
        let count = lanes.len() as u32;
        let lane_by_weight = |weight: u32| {
            &lanes[if self.is_big_endian {
                count - 1 - weight
            } else {
                weight
            } as usize]
        };
        let lowest_bit = if self.is_big_endian {
            count * source_bits - (index + 1) * target_bits
        } else {
            index * target_bits
        };
        let highest_bit = lowest_bit + target_bits - 1;

        let mut bits = Integer::ZERO;
        let mut unknown = Integer::ZERO;
        let mut definedness = Definedness::Known;
        for weight in (lowest_bit / source_bits..=highest_bit / source_bits).rev() {
            let lane = self.observe(lane_by_weight(weight).scalar(), source_bits);
            bits = &bits.shl(source_bits) | &lane.bits;
            unknown = &unknown.shl(source_bits) | lane.unknown_bits();
            definedness = definedness.max(lane.definedness);
        }
        let overlapped = Scalar::partly_known(bits, unknown, definedness);
        overlapped.rearranged(|number| number.shr(lowest_bit % source_bits).wrap(target_bits))
    }
}

fn shuffle(first: &RuntimeValue, second: &RuntimeValue, mask: &RuntimeValue) -> RuntimeValue {
    let pick = |index: &RuntimeValue| {
        let mut lanes = first.parts().iter().chain(second.parts());
        let lane = lanes
            .nth(index.scalar().bits.low() as usize)
            .filter(|_| index.scalar().is_known());
        lane.cloned().unwrap_or(RuntimeValue::POISON)
    };
    mask.parts().iter().map(pick).collect()
}
