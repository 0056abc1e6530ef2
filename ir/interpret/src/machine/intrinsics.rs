//! The common intrinsics.

use irpipe_ir::semantics::fold::float::FloatClasses;
use irpipe_ir::semantics::fold::{Combiner, Integer, integer};
use irpipe_ir::{Flags, Function, IntrinsicKind, Opcode, Type};

use super::promises::Promise;
use super::{Call, Machine, Mode, floats};
use crate::memory::{ObjectKind, Unwritten};
use crate::semantics::{self, Treatment};
use crate::value::{Definedness, RuntimeType, RuntimeValue, Scalar, TypedValue};
use crate::x86::{self, Count};
use crate::{Result, Stop, invalid_ir, not_modelled, undefined};

fn unknown_intrinsic(kind: IntrinsicKind) -> Stop {
    not_modelled(format!("@llvm.{kind}"))
}

impl Machine<'_> {
    /// The result of an intrinsic. There is none for one that is to be treated as an unknown
    /// function.
    pub(super) fn intrinsic(
        &mut self,
        kind: IntrinsicKind,
        f: &Function<'_>,
        call: &Call,
    ) -> Result<Option<RuntimeValue>> {
        use IntrinsicKind::*;
        let done = |()| RuntimeValue::VOID;
        let result = match kind {
            Trap | Ubsantrap | Debugtrap if self.is_whole_program() => {
                return Err(Stop::Abort(format!("@llvm.{kind}")));
            }
            Sideeffect if self.is_whole_program() => RuntimeValue::VOID,
            EhTypeidFor if self.is_whole_program() => self.selector_of(call.scalar(0))?.into(),
            Trap | Ubsantrap | Debugtrap | EhTypeidFor | Sideeffect => return Ok(None),
            Memcpy | MemcpyInline | Memmove | Memset | MemsetInline => {
                self.memory_intrinsic(kind, call).map(done)?
            }
            LifetimeStart | LifetimeEnd => self
                .lifetime_marker(kind == LifetimeStart, call)
                .map(done)?,
            Assume => self.assume(f, call).map(done)?,
            VaStart => self.start_variadic(call.scalar(0)).map(done)?,
            VaEnd => self.end_variadic(call.scalar(0)).map(done)?,
            VaCopy => self
                .copy_variadic(call.scalar(0), call.scalar(1))
                .map(done)?,
            MaskedLoad | MaskedStore | MaskedGather | MaskedScatter => {
                self.masked_access(kind, call)?
            }
            Stacksave => self.save_stack().into(),
            Stackrestore => self.restore_stack(call.scalar(0)).map(done)?,
            LoadRelative => self.load_relative(call)?.into(),
            Ldexp => self.ldexp(f.flags(call.at.inst), call)?,
            ExperimentalNoaliasScopeDecl => {
                self.declare_scope(f.operand(call.at.inst, 1).as_metadata());
                RuntimeValue::VOID
            }
            // The answers to these two depend on how far the optimiser has come.
            IsConstant => self.left_open(Integer::ZERO, Integer::ONE).into(),
            Objectsize => self.object_size(call)?,
            // These return their first argument.
            Expect
            | ExpectWithProbability
            | Annotation
            | PtrAnnotation
            | SsaCopy
            | ThreadlocalAddress
            | ArithmeticFence
            | LaunderInvariantGroup
            | StripInvariantGroup => call.arguments.first().ok_or_else(invalid_ir)?.value.clone(),
            _ => match semantics::of_intrinsic(kind) {
                Treatment::Modelled => self
                    .pure_intrinsic(kind, f.flags(call.at.inst), call.result, &call.arguments)?
                    .ok_or_else(|| unknown_intrinsic(kind))?,
                Treatment::NoEffect => RuntimeValue::VOID,
                Treatment::Inconclusive => return Err(unknown_intrinsic(kind)),
            },
        };
        Ok(Some(result))
    }

    pub(super) fn x86_shift(
        &mut self,
        (opcode, count): (Opcode, Count),
        call: &Call,
    ) -> Result<RuntimeValue> {
        let mut operands = call.arguments.clone();
        let bits = self.runtime_type(call.result)?.lane().bits();
        let mut count_type = self.runtime_type(operands[1].ty)?;
        if count == Count::LowBits {
            let low = RuntimeType::Int(x86::COUNT_BITS);
            operands[1].value = self.bitcast(&count_type, &low, &operands[1].value)?;
            count_type = low;
        }
        self.map_lanes(&operands, |this, lane| {
            let count = this.resolve(lane[1], count_type.lane().bits());
            if !count.is_known() {
                return Ok(Scalar::unknown(
                    bits,
                    count.definedness.max(lane[0].definedness),
                ));
            }
            match count.bits.as_index_below(bits as usize) {
                Some(_) => this.binary(opcode, Flags::NONE, bits, lane[0], &count),
                None if opcode == Opcode::AShr => {
                    this.binary(opcode, Flags::NONE, bits, lane[0], &Scalar::new(bits - 1))
                }
                // Whether poison is shifted out is disputed, so only the old code keeps it.
                None if lane[0].is_poison() && this.mode == Mode::Before => Ok(Scalar::POISON),
                None => Ok(Scalar::new(0)),
            }
        })
    }

    /// An entry of a table that holds distances from its own start.
    fn load_relative(&mut self, call: &Call) -> Result<Scalar> {
        let table = call.scalar(0);
        let offset = self.signed_argument(call, 1)?;
        let entry = self.advanced(table, offset as u64);
        let distance = self.load(&entry, &RuntimeType::Int(32))?;
        if !distance.scalar().is_known() {
            return Err(not_modelled("a table of relative pointers"));
        }
        let address = self.advanced(table, distance.scalar().bits.signed(32).low() as u64);
        Ok(self.with_provenance(&Scalar::new(address.bits)))
    }

    pub(crate) fn ldexp(&mut self, flags: Flags, call: &Call) -> Result<RuntimeValue> {
        let &RuntimeType::Float(kind) = self.runtime_type(call.result)?.lane() else {
            return Err(invalid_ir());
        };
        let bits = self.runtime_type(call.arguments[1].ty)?.lane().bits();
        self.map_lanes(&call.arguments, |this, lane| {
            this.scale_float(flags, kind, lane[0], lane[1], bits)
        })
    }

    /// The answer is anything from "unknown" to the true size, and a run takes the first.
    fn object_size(&mut self, call: &Call) -> Result<RuntimeValue> {
        let all_ones = Integer::ones(self.runtime_type(call.result)?.bits());
        let wants_minimum = !call.scalar(1).bits.is_zero();
        let unknown = if wants_minimum {
            Integer::ZERO
        } else {
            all_ones.clone()
        };
        Ok(self.left_open(unknown, all_ones).into())
    }

    fn memory_intrinsic(&mut self, kind: IntrinsicKind, call: &Call) -> Result<()> {
        let [to, source, length, ..] = &call.arguments[..] else {
            return Err(invalid_ir());
        };
        let bits = length.ty.int_bits().ok_or_else(invalid_ir)?;
        let size = self.concrete(length.scalar(), bits, "the length")?.low() as u64;
        match kind {
            IntrinsicKind::Memset | IntrinsicKind::MemsetInline => {
                self.memset(to.scalar(), source.scalar(), size)
            }
            IntrinsicKind::Memmove => self.memmove(to.scalar(), source.scalar(), size),
            _ => self.memcpy(to.scalar(), source.scalar(), size),
        }
    }

    fn lifetime_marker(&mut self, is_start: bool, call: &Call) -> Result<()> {
        // Before LLVM 22 a size comes first.
        let pointer = call.arguments.last().ok_or_else(invalid_ir)?.scalar();
        let at = self.program_point();
        let object = self.object(pointer.object)?;
        if matches!(object.kind, ObjectKind::Alloca(_)) && object.offset_of(&pointer.bits) == 0 {
            object.is_live = is_start;
            object.ended_at = at.filter(|_| !is_start);
            object.is_dirty = true;
            self.memory.reset(pointer.object, Unwritten::Undef);
        } else if self.mode == Mode::Before && !pointer.is_poison() {
            return Err(not_modelled(
                "a lifetime marker on what is not a whole alloca",
            ));
        }
        Ok(())
    }

    fn assume(&mut self, f: &Function<'_>, call: &Call) -> Result<()> {
        if !self.is_true(call.scalar(0), "what is assumed")? {
            return Err(undefined("what `llvm.assume` is given is false"));
        }
        for (tag, positions) in f.bundles(call.at.inst) {
            if tag == "ignore" || tag == "cold" {
                continue;
            }
            let mut operands = Vec::new();
            for position in positions {
                operands.push(self.typed_operand(f, f.operand(call.at.inst, position))?);
            }
            if !self.bundle_holds(tag, &operands)? {
                return Err(undefined(format!("the assumption \"{tag}\" does not hold")));
            }
        }
        Ok(())
    }

    /// Checks a bundle like `"align"(ptr %p, i64 16, i64 4)`, which says that `%p` minus 4 is
    /// aligned to 16.
    fn bundle_holds(&mut self, tag: &[u8], operands: &[TypedValue]) -> Result<bool> {
        let unknown = || not_modelled("an assumption of this kind");
        let (subject, numbers) = operands.split_first().ok_or_else(unknown)?;
        if numbers
            .iter()
            .any(|number| number.value.definedness() != Definedness::Known)
        {
            return Err(unknown());
        }
        let number = |at: usize| {
            numbers
                .get(at)
                .map_or(0, |number| number.scalar().bits.low() as u64)
        };
        let promise = match tag {
            b"nonnull" => Promise::NonNull,
            b"noundef" => Promise::NoUndef,
            b"dereferenceable" => Promise::Dereferenceable {
                size: number(0),
                or_null: false,
            },
            b"align" if number(0).is_power_of_two() => Promise::Aligned(number(0)),
            _ => return Err(unknown()),
        };
        let value = match number(1) {
            0 => subject.value.clone(),
            offset => self
                .advanced(subject.scalar(), offset.wrapping_neg())
                .into(),
        };
        let ty = self.runtime_type(subject.ty)?;
        Ok(self.apply_promise(&promise, &ty, value)?.definedness() != Definedness::Poison)
    }

    /// A load or store of those lanes that a mask selects. Before LLVM 22 an alignment stands
    /// before the mask.
    fn masked_access(&mut self, kind: IntrinsicKind, call: &Call) -> Result<RuntimeValue> {
        let is_load = matches!(
            kind,
            IntrinsicKind::MaskedLoad | IntrinsicKind::MaskedGather
        );
        let is_scattered = matches!(
            kind,
            IntrinsicKind::MaskedGather | IntrinsicKind::MaskedScatter
        );
        let (pointers, mask, data) = match &call.arguments[..] {
            [pointers, .., mask, pass_through] if is_load => (pointers, mask, pass_through),
            [stored, pointers, .., mask] => (pointers, mask, stored),
            _ => return Err(invalid_ir()),
        };
        // LLVM takes the alignment for granted even where the mask selects no lane.
        let stated_align = call
            .arguments
            .iter()
            .find(|argument| argument.ty == Type::I32);
        let align = stated_align.map_or(1, |align| align.scalar().bits.low().max(1));
        let is_aligned = |pointer: &RuntimeValue| {
            pointer.scalar().is_known() && pointer.scalar().bits.low().is_multiple_of(align)
        };
        if !pointers.value.parts().iter().all(is_aligned) {
            self.raise_doubt("a masked access that may be misaligned");
        }
        let lane_type = self.runtime_type(data.ty)?.lane().clone();
        if !lane_type.bits().is_multiple_of(8) {
            return Err(not_modelled("a masked access of less than a byte"));
        }
        let mut lanes = data.value.parts().to_vec();
        for (index, lane) in lanes.iter_mut().enumerate() {
            if !self.is_true(mask.value.parts()[index].scalar(), "the mask")? {
                continue;
            }
            let pointer = if is_scattered {
                pointers.value.parts()[index].scalar().clone()
            } else {
                self.advanced(pointers.scalar(), index as u64 * lane_type.size())
            };
            if is_load {
                *lane = self.load(&pointer, &lane_type)?;
            } else {
                self.store(&pointer, &lane_type, lane)?;
            }
        }
        Ok(if is_load {
            RuntimeValue::from_iter(lanes)
        } else {
            RuntimeValue::VOID
        })
    }

    /// An intrinsic that only computes; none if it is not modelled.
    pub(super) fn pure_intrinsic(
        &mut self,
        kind: IntrinsicKind,
        flags: Flags,
        result: Type,
        arguments: &[TypedValue],
    ) -> Result<Option<RuntimeValue>> {
        let Some(first) = arguments.first() else {
            return Ok(None);
        };
        if let Some(combiner) = Combiner::of_reduction(kind) {
            return self.reduce(combiner, flags, result, arguments);
        }
        let from = self.runtime_type(first.ty)?;
        let to = self.runtime_type(result)?;
        let checked = integer::checked_operation(kind);
        let result_bits = if checked.is_some() {
            1
        } else {
            to.lane().bits()
        };
        if kind == IntrinsicKind::Ptrmask
            && self.runtime_type(arguments[1].ty)?.lane().bits() != result_bits
        {
            return Ok(None);
        }
        let mut is_modelled = true;
        let value = self.map_lanes(arguments, |this, lane| {
            let computed = this.intrinsic_lane(kind, flags, from.lane(), result_bits, lane)?;
            is_modelled &= computed.is_some();
            Ok(computed.unwrap_or(Scalar::POISON))
        })?;
        if let Some((opcode, _)) = checked {
            let wrapped = self.evaluate_binary(opcode, Flags::NONE, arguments)?;
            return Ok(Some(RuntimeValue::from_iter([wrapped, value])));
        }
        Ok(is_modelled.then_some(value))
    }

    /// `ty` is that of the first argument's lanes.
    fn intrinsic_lane(
        &mut self,
        kind: IntrinsicKind,
        flags: Flags,
        ty: &RuntimeType,
        result_bits: u32,
        lane: &[&Scalar],
    ) -> Result<Option<Scalar>> {
        match (kind, ty) {
            (IntrinsicKind::IsFpclass, &RuntimeType::Float(format)) => {
                let value = self.resolve(lane[0], ty.bits());
                let is_in = floats::class_of(format, &value.bits)?
                    .intersects(FloatClasses(lane[1].bits.low() as u32));
                Ok(Some(if value.is_known() {
                    Scalar::new(is_in)
                } else {
                    Scalar::unknown(1, value.definedness)
                }))
            }
            (IntrinsicKind::FptosiSat | IntrinsicKind::FptouiSat, &RuntimeType::Float(format)) => {
                self.float_to_integer(
                    format,
                    result_bits,
                    kind == IntrinsicKind::FptosiSat,
                    true,
                    lane[0],
                )
                .map(Some)
            }
            (IntrinsicKind::Ptrmask, _) => {
                let masked = self.binary(Opcode::And, Flags::NONE, ty.bits(), lane[0], lane[1])?;
                Ok(Some(if masked.is_known() {
                    Scalar::pointer(masked.bits, lane[0].object)
                } else {
                    masked
                }))
            }
            (_, &RuntimeType::Float(format)) => self.float_intrinsic(kind, flags, format, lane),
            (_, &RuntimeType::Int(bits)) => {
                Ok(self.integer_intrinsic(kind, bits, result_bits, lane))
            }
            _ => Ok(None),
        }
    }

    /// Combines the lanes from first to last, after the starting value if there is one.
    fn reduce(
        &mut self,
        combiner: Combiner,
        flags: Flags,
        ty: Type,
        arguments: &[TypedValue],
    ) -> Result<Option<RuntimeValue>> {
        let mut lanes = arguments
            .iter()
            .flat_map(|argument| argument.value.parts())
            .cloned();
        let mut total = lanes.next().ok_or_else(invalid_ir)?;
        for lane in lanes {
            let operands = [TypedValue::new(ty, total), TypedValue::new(ty, lane)];
            let combined = match combiner {
                Combiner::Instruction(opcode) => {
                    Some(self.evaluate_binary(opcode, flags, &operands)?)
                }
                Combiner::Intrinsic(kind) => self.pure_intrinsic(kind, flags, ty, &operands)?,
            };
            let Some(combined) = combined else {
                return Ok(None);
            };
            total = combined;
        }
        Ok(Some(total))
    }
}
