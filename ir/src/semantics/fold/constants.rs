//! The constant folder: [`Function::fold`].
//!
//! It takes vectors apart into lanes, deals with `poison` and `undef`, and leaves the numbers to
//! [`integer`] and [`float`].
//!
//! Each use of `undef` may be any value, so a fold may pick the value that suits it: `and undef, 5`
//! is 0, by picking 0. The result may be `undef` itself only where every value can come out, as for
//! `add undef, 5`. The picks are LLVM's.

use super::float::{self, FloatClasses, FloatOperation};
use super::lanes::{Lane, number_width};
use super::{Folded, Integer, NoValue, integer};
use crate::model::opcode::{cast, float_binary, impure, integer_binary, not_arithmetic};
use crate::{Flags, FloatKind, Function, Inst, Op, Opcode, Place, Predicate, Type, Value};

impl Function<'_> {
    /// The constant that `inst` gives if its operands, in the order of
    /// [`operands`](Self::operands), are these constants.
    ///
    /// It covers arithmetic, comparisons, casts, `select`, `freeze`, `getelementptr`, the
    /// operations on vectors and aggregates, and calls of intrinsics that only compute. A broken
    /// promise such as `nsw` gives `poison`, and so does a division by zero. The result is always
    /// one that may replace the instruction.
    ///
    /// There is none where that cannot be told: for an instruction that depends on memory or
    /// control flow, for an operand that is no constant of the right type, for what only the linker
    /// knows, and for what depends on a library, like `llvm.sin`.
    ///
    /// ```
    /// use irpipe::{Module, Type};
    ///
    /// let module: Module = "define i8 @f(i8 %x) {\n  %y = add nsw i8 %x, 100\n  ret i8 %y\n}".parse()?;
    /// let f = module.functions().next().unwrap();
    /// let add = f.instructions().next().unwrap();
    /// let with_x = |x| f.fold(add, &[f.int(Type::I8, x), f.operand(add, 1)]);
    /// assert_eq!(with_x(27), Some(f.int(Type::I8, 127)));
    /// assert_eq!(with_x(28), Some(f.poison(Type::I8)));
    /// # Ok::<(), irpipe::Diagnostic>(())
    /// ```
    #[track_caller]
    pub fn fold(&self, inst: Inst, operands: &[Value]) -> Option<Value> {
        let stands_in = |(own, &given): (Value, &Value)| {
            given.is_constant() && self.type_of(given) == self.type_of(own)
        };
        if self.operands(inst).len() != operands.len()
            || !self.operands(inst).zip(operands).all(stands_in)
        {
            return None;
        }
        let operands: smallvec::SmallVec<[Value; 4]> = operands
            .iter()
            .map(|&operand| self.as_plain_number(operand).unwrap_or(operand))
            .collect();
        match self.opcode(inst) {
            Opcode::Call => self.fold_call(inst, &operands),
            _ => self.fold_operation(inst, &operands),
        }
    }

    /// LLVM leaves `ptrtoint (inttoptr 97)` unfolded where it makes that without a data layout, as
    /// its inliner does.
    fn as_plain_number(&self, operand: Value) -> Option<Value> {
        let crate::Constant::Expression(cast) = self.constant(operand)? else {
            return None;
        };
        let ty = self.type_of(operand);
        if cast.opcode() != Opcode::PtrToInt || ty.int_bits().is_none() {
            return None;
        }
        self.cast(Opcode::PtrToInt, cast.flags(), cast.operands()[0], ty)
    }

    fn fold_operation(&self, inst: Inst, operands: &[Value]) -> Option<Value> {
        let opcode = self.opcode(inst);
        let flags = self.flags(inst);
        let ty = self.type_of(inst);
        let header = &self.data(inst).header;
        let member_path = || &self.module().index_lists[header.index_list_id()];
        match opcode {
            integer_binary!() | float_binary!() | Opcode::FNeg => {
                self.map_lanes(ty, operands, |ty, lane| {
                    self.arithmetic(opcode, flags, ty, lane)
                })
            }
            Opcode::BitCast => self.bitcast(operands[0], ty),
            #[allow(
                unreachable_patterns,
                reason = "`bitcast` is in the family, and has its own arm"
            )]
            cast!() => self.map_lanes(ty, operands, |ty, lane| {
                self.cast(opcode, flags, lane[0], ty)
            }),
            Opcode::ICmp | Opcode::FCmp => self.map_lanes(ty, operands, |_, lane| {
                self.compare(header.predicate(), flags, lane[0], lane[1])
            }),
            Opcode::Select if self.type_of(operands[0]) == Type::I1 => self.select(operands),
            Opcode::Select => self.map_lanes(ty, operands, |_, lane| self.select(lane)),
            Opcode::Freeze => self.freeze(operands[0]),
            Opcode::GetElementPtr => {
                let Op::GetElementPtr { source_type, .. } = self.op(inst) else {
                    return None;
                };
                self.map_lanes(ty, operands, |_, lane| {
                    self.offset_pointer(flags, source_type, lane[0], &lane[1..])
                })
            }
            Opcode::ExtractElement => self.at_index(ty, operands[0], operands[1], None),
            Opcode::InsertElement => self.at_index(ty, operands[0], operands[2], Some(operands[1])),
            Opcode::ShuffleVector => self.shuffle(ty, operands[0], operands[1], operands[2]),
            Opcode::ExtractValue => member_path().iter().try_fold(operands[0], |whole, &index| {
                self.element(whole, index as usize)
            }),
            Opcode::InsertValue => self.with_member(operands[0], member_path(), operands[1]),
            impure!() => None,
        }
    }

    /// One lane of a binary operation or `fneg`.
    pub(super) fn arithmetic(
        &self,
        opcode: Opcode,
        flags: Flags,
        ty: Type,
        operands: &[Value],
    ) -> Option<Value> {
        if operands.iter().any(|&operand| self.is_poison(operand)) {
            return Some(self.poison(ty));
        }
        if let Some(operation) = FloatOperation::of_opcode(opcode) {
            return self.float_instruction(operation, flags, ty, operands);
        }
        match (self.lane(operands[0]), self.lane(operands[1])) {
            (Lane::Number(a), Lane::Number(b)) => {
                self.scalar_constant(ty, integer::binary(opcode, flags, ty.int_bits()?, &a, &b))
            }
            (Lane::Symbol, _) | (_, Lane::Symbol) => None,
            (a, b) => self.binary_with_undef(opcode, ty, &a, &b),
        }
    }

    /// An integer operation in which one operand or both are `undef`, and any other is a number.
    fn binary_with_undef(&self, opcode: Opcode, ty: Type, a: &Lane, b: &Lane) -> Option<Value> {
        let bits = ty.int_bits()?;
        let number = match (a, b) {
            (Lane::Number(number), _) | (_, Lane::Number(number)) => Some(number),
            _ => None,
        };
        let undef_or = |is_undef: bool, other: i64| {
            Some(if is_undef {
                self.undef(ty)
            } else {
                self.int(ty, other)
            })
        };
        // An undefined divisor may be zero, and an undefined shift may be by too much.
        let right = if let Lane::Number(right) = b {
            Some(right)
        } else {
            None
        };
        match opcode {
            Opcode::Add | Opcode::Sub => Some(self.undef(ty)),
            // `xor undef, undef` is a common way to write zero.
            Opcode::Xor => undef_or(number.is_some(), 0),
            // Multiplying by an odd number can give every value.
            Opcode::Mul => undef_or(number.is_none_or(|number| number.bit(0)), 0),
            Opcode::And => undef_or(
                number.is_none_or(|number| *number == Integer::ones(bits)),
                0,
            ),
            Opcode::Or => undef_or(number.is_none_or(Integer::is_zero), -1),
            Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem => match right {
                Some(divisor) if !divisor.is_zero() => undef_or(
                    *divisor == Integer::ONE && matches!(opcode, Opcode::UDiv | Opcode::SDiv),
                    0,
                ),
                _ => Some(self.poison(ty)),
            },
            Opcode::Shl | Opcode::LShr | Opcode::AShr => match right {
                Some(amount) => undef_or(amount.is_zero(), 0),
                None => Some(self.poison(ty)),
            },
            _ => None,
        }
    }

    fn float_instruction(
        &self,
        operation: FloatOperation,
        flags: Flags,
        ty: Type,
        operands: &[Value],
    ) -> Option<Value> {
        let undefined = operands
            .iter()
            .filter(|&&operand| self.lane(operand) == Lane::Undef)
            .count();
        if undefined == 0 {
            return self.float_operation(operation, flags, ty, operands);
        }
        let kind = ty.float_kind()?;
        let lets_every_value_through = |(position, &operand): (usize, &Value)| matches!(self.lane(operand), Lane::Number(number) if operation.is_neutral(kind, position, number.low()));
        if undefined == operands.len() || operands.iter().enumerate().any(lets_every_value_through)
        {
            return Some(self.undef(ty));
        }
        // The undefined operand may be a NaN, and then so is the result.
        Some(self.float_from_bits(ty, float::quiet_nan(kind)))
    }

    /// One lane of an operation on floats that are all numbers.
    pub(super) fn float_operation(
        &self,
        operation: FloatOperation,
        flags: Flags,
        ty: Type,
        operands: &[Value],
    ) -> Option<Value> {
        let kind = ty.float_kind()?;
        let operands = self.numbers(operands)?;
        let operands: Vec<u128> = operands.iter().map(Integer::low).collect();
        let may_flush = !operation.is_on_sign_only();
        let compute = || {
            for &operand in &operands {
                self.admit(kind, flags, may_flush, operand)?;
            }
            self.admit(kind, flags, may_flush, operation.apply(kind, &operands)?)
        };
        self.scalar_constant(ty, compute().map(Integer::from))
    }

    /// The values of these scalars, if each is a number.
    pub(super) fn numbers(&self, scalars: &[Value]) -> Option<Vec<Integer>> {
        let number = |&scalar: &Value| match self.lane(scalar) {
            Lane::Number(number) => Some(number),
            _ => None,
        };
        scalars.iter().map(number).collect()
    }

    /// Holds an operand or result against the fast-math flags, and against how this function treats
    /// subnormal numbers.
    pub(super) fn admit(
        &self,
        kind: FloatKind,
        flags: Flags,
        may_flush: bool,
        bits: u128,
    ) -> Folded<u128> {
        let class = FloatClasses::of(kind, bits);
        if class.is_ruled_out_by(flags) {
            return Err(NoValue::Poison);
        }
        let is_at_risk = may_flush && class.intersects(FloatClasses::SUBNORMAL);
        if is_at_risk && float::may_flush_subnormals(self.info().attributes(Place::Function)) {
            return Err(NoValue::Unknown);
        }
        Ok(bits)
    }

    /// One lane of an `icmp` or `fcmp`.
    fn compare(&self, predicate: Predicate, flags: Flags, a: Value, b: Value) -> Option<Value> {
        let ty = self.type_of(a);
        let outcome = match (self.lane(a), self.lane(b), ty.float_kind()) {
            _ if matches!(predicate, Predicate::True | Predicate::False) => {
                Ok(predicate == Predicate::True)
            }
            (Lane::Poison, ..) | (_, Lane::Poison, _) => Err(NoValue::Poison),
            (Lane::Number(a), Lane::Number(b), None) => {
                integer::compare(predicate, flags, ty.int_bits()?, &a, &b)
            }
            (Lane::Number(a), Lane::Number(b), Some(kind)) => {
                let admit = |operand: Integer| self.admit(kind, flags, true, operand.low());
                admit(a).and_then(|a| Ok(float::compare(predicate, kind, a, admit(b)?)))
            }
            // The undefined operand is picked to be a NaN.
            (Lane::Undef, _, Some(kind)) | (_, Lane::Undef, Some(kind)) => {
                Ok(float::compare(predicate, kind, float::quiet_nan(kind), 0))
            }
            (Lane::Undef, ..) | (_, Lane::Undef, _)
                if a == b || matches!(predicate, Predicate::Eq | Predicate::Ne) =>
            {
                return Some(self.undef(Type::I1));
            }
            // The undefined operand is picked to equal the other.
            (Lane::Undef, ..) | (_, Lane::Undef, _) => {
                integer::compare(predicate, Flags::NONE, 1, &Integer::ZERO, &Integer::ZERO)
            }
            _ => return self.compare_pointers(predicate, flags, a, b),
        };
        self.scalar_constant(Type::I1, outcome.map(Integer::from))
    }

    fn select(&self, operands: &[Value]) -> Option<Value> {
        let &[condition, if_true, if_false] = operands else {
            return None;
        };
        match self.lane(condition) {
            Lane::Number(condition) => Some(if condition.is_zero() {
                if_false
            } else {
                if_true
            }),
            Lane::Poison => Some(self.poison(self.type_of(if_true))),
            Lane::Undef if matches!(self.lane(if_true), Lane::Undef | Lane::Poison) => {
                Some(if_true)
            }
            Lane::Undef => Some(if_false),
            Lane::Symbol => (if_true == if_false).then_some(if_true),
        }
    }

    fn bitcast(&self, value: Value, to: Type) -> Option<Value> {
        let from = self.type_of(value);
        let is_of_numbers = |ty| self.scalar_type(ty).is_int() || self.scalar_type(ty).is_float();
        match self.lane(value) {
            _ if from == to => Some(value),
            _ if !is_of_numbers(from) || !is_of_numbers(to) => None,
            Lane::Undef => Some(self.undef(to)),
            Lane::Poison => Some(self.poison(to)),
            _ if value == self.zero(from) => Some(self.zero(to)),
            _ if self.vector_shape(from) == self.vector_shape(to) => {
                self.map_lanes(to, &[value], |to, lane| {
                    self.cast(Opcode::BitCast, Flags::NONE, lane[0], to)
                })
            }
            _ => self.regroup_bits(value, to),
        }
    }

    /// One lane of a cast.
    fn cast(&self, opcode: Opcode, flags: Flags, value: Value, to: Type) -> Option<Value> {
        match self.lane(value) {
            Lane::Poison => Some(self.poison(to)),
            // These cannot give every value of their type, so their result is not `undef`.
            Lane::Undef
                if matches!(
                    opcode,
                    Opcode::ZExt | Opcode::SExt | Opcode::UIToFP | Opcode::SIToFP
                ) =>
            {
                Some(self.zero(to))
            }
            Lane::Undef => Some(self.undef(to)),
            Lane::Symbol if matches!(opcode, Opcode::PtrToInt | Opcode::PtrToAddr) => {
                self.pointer_to_integer(opcode, value, to)
            }
            Lane::Symbol => None,
            Lane::Number(number) => {
                self.cast_number(opcode, flags, self.type_of(value), to, &number)
            }
        }
    }

    fn cast_number(
        &self,
        opcode: Opcode,
        flags: Flags,
        from: Type,
        to: Type,
        number: &Integer,
    ) -> Option<Value> {
        let is_signed = matches!(opcode, Opcode::SExt | Opcode::FPToSI | Opcode::SIToFP);
        let outcome = match opcode {
            Opcode::Trunc | Opcode::ZExt | Opcode::SExt => {
                integer::resize(flags, is_signed, from.int_bits()?, to.int_bits()?, number)
            }
            Opcode::FPTrunc | Opcode::FPExt => {
                let [from, to] = [from.float_kind()?, to.float_kind()?];
                let converted = self
                    .admit(from, flags, true, number.low())
                    .and_then(|bits| float::convert(from, to, bits));
                converted
                    .and_then(|bits| self.admit(to, flags, true, bits))
                    .map(Integer::from)
            }
            Opcode::FPToUI | Opcode::FPToSI => float::to_integer(
                from.float_kind()?,
                number.low(),
                to.int_bits()?,
                is_signed,
                false,
            ),
            Opcode::UIToFP | Opcode::SIToFP
                if flags.contains(Flags::NNEG) && number.bit(from.int_bits()? - 1) =>
            {
                Err(NoValue::Poison)
            }
            Opcode::UIToFP | Opcode::SIToFP => {
                let kind = to.float_kind()?;
                let bits = float::from_integer(kind, &number.read_as(from.int_bits()?, is_signed));
                bits.and_then(|bits| self.admit(kind, flags, false, bits))
                    .map(Integer::from)
            }
            Opcode::BitCast => number_width(from)
                .and(number_width(to))
                .map(|_| number.clone())
                .ok_or(NoValue::Unknown),
            Opcode::IntToPtr => return self.integer_to_pointer(number, to),
            Opcode::PtrToInt | Opcode::PtrToAddr | Opcode::AddrSpaceCast => return None,
            integer_binary!() | float_binary!() | Opcode::FNeg | not_arithmetic!() => return None,
        };
        self.scalar_constant(to, outcome)
    }
}
