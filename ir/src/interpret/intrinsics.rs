//! The common intrinsics.

use super::access::{Access, encode};
use super::calls::Call;
use super::machine::{Machine, Mode};
use super::memory::{Fill, Kind};
use super::promises::Promise;
use super::value::{Scalar, Shape, State, Val};
use super::word::Word;
use super::{Step, Stop, integer, real, undefined, unknown};
use crate::model::function::Header;
use crate::{Flags, Function, Opcode, Type};

/// Those that only inform an optimiser or a debugger.
const WITHOUT_EFFECT: &[&str] = &[
    "donothing",
    "sideeffect",
    "prefetch",
    "stackrestore",
    "fake.use",
    "pseudoprobe",
    "var.annotation",
    "codeview.annotation",
    "experimental.noalias.scope.decl",
    "dbg.addr",
    "dbg.declare",
    "dbg.value",
    "dbg.label",
];

/// Those that return their first argument.
const IDENTITIES: &[&str] = &[
    "expect",
    "expect.with.probability",
    "annotation",
    "ptr.annotation",
    "ssa.copy",
    "threadlocal.address",
    "arithmetic.fence",
    "launder.invariant.group",
    "strip.invariant.group",
];

impl Machine<'_> {
    /// The result of the intrinsic with this name, without `llvm.` and the suffixes. There is none for one that is to be
    /// treated as an unknown function.
    pub fn intrinsic(&mut self, name: &str, f: &Function<'_>, call: &Call) -> Step<Option<Val>> {
        let arguments = call.arguments.as_slice();
        let scalar = |at: usize| {
            arguments
                .get(at)
                .map_or(const { &Scalar::POISON }, |argument| argument.1.scalar())
        };
        let bits = f
            .call_arguments(call.place.1)
            .nth(2)
            .and_then(|length| f.type_of(length).int_bits())
            .unwrap_or(64);
        match name {
            "memcpy" | "memcpy.inline" | "memmove" => {
                let size = self.decisive(scalar(2), bits, "the length")?.low() as u64;
                self.copy_bytes(scalar(0), scalar(1), size, name == "memmove")?;
            }
            "memset" | "memset.inline" => {
                let size = self.decisive(scalar(2), bits, "the length")?.low() as u64;
                self.fill_bytes(scalar(0), scalar(1), size)?;
            }
            "lifetime.start" | "lifetime.end" => {
                let pointer = scalar(arguments.len().saturating_sub(1));
                let object = self.object(pointer.object)?;
                let is_whole = matches!(object.kind, Kind::Stack(Some(_)))
                    && object.offset(&pointer.bits) == 0;
                if is_whole {
                    object.is_live = name == "lifetime.start";
                    object.is_dirty = true;
                    self.memory.refill(pointer.object, Fill::Undef);
                } else if self.mode == Mode::Before && !pointer.is_poison() {
                    return Err(unknown("a lifetime marker on what is not a whole alloca"));
                }
            }
            "assume" => self.assume(f, call)?,
            "trap" | "ubsantrap" | "debugtrap" if self.mode == Mode::Run => {
                return Err(Stop::Abort(format!("@llvm.{name}")));
            }
            "trap" | "ubsantrap" | "debugtrap" | "eh.typeid.for" => return Ok(None),
            "va_start" => self.start_variadic(scalar(0))?,
            "va_end" => self.fill_bytes(
                scalar(0),
                &Scalar::wholly(8, State::Undef),
                self.variadic_list_layout().0,
            )?,
            "va_copy" => self.copy(scalar(0), scalar(1), self.variadic_list_layout().0)?,
            "stacksave" => return Ok(Some(Val::int(0))),
            "is.constant" => return Ok(Some(self.open(Word::ZERO, Word::ONE).into())),
            "objectsize" => {
                let all = Word::ones(self.shape(call.result)?.bits());
                return Ok(Some(
                    self.open(
                        if scalar(1).bits.is_zero() {
                            all.clone()
                        } else {
                            Word::ZERO
                        },
                        all,
                    )
                    .into(),
                ));
            }
            "masked.load" | "masked.store" | "masked.gather" | "masked.scatter" => {
                return self.masked(name, call).map(Some);
            }
            _ if WITHOUT_EFFECT.contains(&name) => {}
            _ if IDENTITIES.contains(&name) => {
                return Ok(arguments.first().map(|argument| argument.1.clone()));
            }
            _ => {
                let result =
                    self.pure_intrinsic(name, f.flags(call.place.1), call.result, arguments)?;
                return result
                    .map(Some)
                    .ok_or_else(|| unknown(format!("@llvm.{name}")));
            }
        }
        Ok(Some(Val::NOTHING))
    }

    pub fn copy_bytes(
        &mut self,
        to: &Scalar,
        from: &Scalar,
        size: u64,
        may_overlap: bool,
    ) -> Step<()> {
        let distance = (to.bits.low() as u64).abs_diff(from.bits.low() as u64);
        self.copy(to, from, size)?;
        if !may_overlap && to.object == from.object && (1..size).contains(&distance) {
            return Err(undefined("the source and destination of `memcpy` overlap"));
        }
        Ok(())
    }

    pub fn fill_bytes(&mut self, to: &Scalar, byte: &Scalar, size: u64) -> Step<()> {
        if size == 0 {
            return Ok(());
        }
        let (id, offset) = self.spot(to, size, 1, Access::Write)?;
        self.spend(size / 8)?;
        let byte = encode(&self.observe(byte, 8), 1, false)[0];
        (0..size).step_by(4096).try_for_each(|done| {
            self.memory.write(
                id,
                offset + done as i64,
                &[byte; 4096][..(size - done).min(4096) as usize],
            )
        })
    }

    fn assume(&mut self, f: &Function<'_>, call: &Call) -> Step<()> {
        let inst = call.place.1;
        if self
            .decisive(call.arguments[0].1.scalar(), 1, "what is assumed")?
            .is_zero()
        {
            return Err(undefined("what `llvm.assume` is given is false"));
        }
        for (tag, positions) in f
            .bundles(inst)
            .filter(|(tag, _)| *tag != "ignore" && *tag != "cold")
        {
            let values = positions
                .clone()
                .map(|at| self.operand(f, f.operand(inst, at)))
                .collect::<Step<Vec<_>>>()?;
            let number = |at: usize| {
                values
                    .get(at)
                    .map_or(0, |value| value.scalar().bits.low() as u64)
            };
            let promise = match &**tag {
                b"nonnull" => Some(Promise::NonNull),
                b"noundef" => Some(Promise::NoUndef),
                b"dereferenceable" => Some(Promise::Dereferenceable(number(1), false)),
                b"align" if number(1).is_power_of_two() => Some(Promise::Aligned(number(1))),
                _ => None,
            };
            let Some((promise, subject)) = promise.zip(values.first()).filter(|_| {
                values[1..]
                    .iter()
                    .all(|value| value.state() == State::Known)
            }) else {
                return Err(unknown("an assumption of this kind"));
            };
            let shape = self.shape(f.type_of(f.operand(inst, positions.start)))?;
            let subject = if number(2) == 0 {
                subject.clone()
            } else {
                self.advanced(subject.scalar(), number(2).wrapping_neg())
                    .into()
            };
            if self.keep(&promise, &shape, subject)?.state() == State::Poison {
                return Err(undefined(format!("the assumption \"{tag}\" does not hold")));
            }
        }
        Ok(())
    }

    fn masked(&mut self, name: &str, call: &Call) -> Step<Val> {
        let arguments = call.arguments.as_slice();
        let is_read = call.result != Type::VOID;
        let ((ty, data), mask) = match arguments {
            [.., mask, passed] if is_read => (passed, mask),
            [data, .., mask] => (data, mask),
            _ => return Err(unknown("invalid IR")),
        };
        let pointers = &arguments[usize::from(!is_read)].1;
        let shape = self.shape(*ty)?;
        if shape.lane().bits() % 8 != 0 {
            return Err(unknown("a masked access of less than a byte"));
        }
        let mut lanes = data.parts().to_vec();
        for (at, lane) in lanes.iter_mut().enumerate() {
            if !self
                .decisive(mask.1.parts()[at].scalar(), 1, "the mask")?
                .is_zero()
            {
                let pointer = match name {
                    "masked.gather" | "masked.scatter" => pointers.parts()[at].scalar().clone(),
                    _ => self.advanced(pointers.scalar(), at as u64 * shape.lane().size()),
                };
                if is_read {
                    *lane = self.load(&pointer, shape.lane())?
                } else {
                    self.store(&pointer, shape.lane(), lane)?
                }
            }
        }
        Ok(if is_read {
            Val::List(lanes.into())
        } else {
            Val::NOTHING
        })
    }

    /// An intrinsic that only computes; `None` if it is not modelled.
    pub fn pure_intrinsic(
        &mut self,
        name: &str,
        flags: Flags,
        result: Type,
        arguments: &[(Type, Val)],
    ) -> Step<Option<Val>> {
        let Some((first, _)) = arguments.first() else {
            return Ok(None);
        };
        if let Some(operation) = name.strip_prefix("vector.reduce.") {
            return self.reduce(operation, flags, result, arguments);
        }
        let from = self.shape(*first)?;
        let to = self.shape(result)?;
        let bits = from.lane().bits();
        let mut is_modelled = true;
        let is_uniform = arguments.iter().all(|argument| argument.0 == *first) && result == *first;
        let value = self.lanes(arguments, |this, x| {
            let computed = match (name, from.lane()) {
                ("is.fpclass", &Shape::Float(kind)) => {
                    let value = this.settle(x[0], bits);
                    let is_in = real::class(kind, &value.bits)? & x[1].bits.low() as u32 != 0;
                    Some(if value.is_known() {
                        Scalar::new(is_in)
                    } else {
                        Scalar::wholly(1, value.state)
                    })
                }
                ("fptosi.sat" | "fptoui.sat", &Shape::Float(kind)) => Some(this.real_to_int(
                    kind,
                    to.lane().bits(),
                    name == "fptosi.sat",
                    true,
                    x[0],
                )?),
                (_, &Shape::Float(kind)) if is_uniform => this.real(name, flags, kind, x)?,
                ("ptrmask", _) => {
                    let masked = this.binary(Opcode::And, Flags::NONE, bits, x[0], x[1])?;
                    (this.shape(arguments[1].0)?.lane().bits() == bits).then(|| {
                        if masked.is_known() {
                            Scalar::pointer(masked.bits, x[0].object)
                        } else {
                            masked
                        }
                    })
                }
                (_, Shape::Int(_)) => this.integer_intrinsic(
                    name,
                    bits,
                    if name.ends_with("overflow") {
                        1
                    } else {
                        to.lane().bits()
                    },
                    x,
                ),
                _ => None,
            };
            is_modelled &= computed.is_some();
            Ok(computed.unwrap_or(Scalar::POISON))
        })?;
        match name
            .strip_suffix(".with.overflow")
            .and_then(|name| Opcode::from_keyword(&name[1..]))
        {
            Some(opcode) => self
                .evaluate(&Header::new(opcode, *first), arguments)
                .map(|sum| Some(Val::List([sum, value].into()))),
            None => Ok(is_modelled.then_some(value)),
        }
    }

    fn integer_intrinsic(
        &mut self,
        name: &str,
        bits: u32,
        result_bits: u32,
        operands: &[&Scalar],
    ) -> Option<Scalar> {
        let operands: Vec<Scalar> = operands
            .iter()
            .map(|operand| self.settle(operand, bits))
            .collect();
        let result = integer::intrinsic(
            name,
            bits,
            &operands
                .iter()
                .map(|operand| operand.bits.clone())
                .collect::<Vec<_>>(),
        )?;
        let may_be_poison = name.ends_with("shl.sat")
            || matches!(name, "abs" | "ctlz" | "cttz") && !operands[1].bits.is_zero();
        Some(match operands.iter().map(|operand| operand.state).max()? {
            State::Known => result.map_or(Scalar::POISON, |result| {
                Scalar::new(result.wrap(result_bits))
            }),
            state => Scalar::wholly(
                result_bits,
                if may_be_poison { State::Poison } else { state },
            ),
        })
    }

    fn reduce(
        &mut self,
        operation: &str,
        flags: Flags,
        ty: Type,
        arguments: &[(Type, Val)],
    ) -> Step<Option<Val>> {
        let name = match operation {
            "fmax" => "maxnum",
            "fmin" => "minnum",
            "fmaximum" | "fminimum" => &operation[1..],
            _ => operation,
        };
        let mut lanes = arguments
            .iter()
            .flat_map(|argument| argument.1.parts())
            .cloned();
        let Some(mut total) = lanes.next() else {
            return Ok(None);
        };
        for lane in lanes {
            let operands = [(ty, total), (ty, lane)];
            total = match Opcode::from_keyword(name) {
                Some(opcode) => self.evaluate(
                    &Header {
                        flags,
                        ..Header::new(opcode, ty)
                    },
                    &operands,
                )?,
                None => self
                    .pure_intrinsic(name, flags, ty, &operands)?
                    .ok_or_else(|| unknown(format!("@llvm.vector.reduce.{operation}")))?,
            };
        }
        Ok(Some(total))
    }
}
