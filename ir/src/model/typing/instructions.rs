//! The rule of each opcode.

use super::{Checked, Rules, is_first_class, is_storable, mismatch};
use crate::model::opcode::{cast, float_binary, integer_binary};
use crate::{Constant, Flags, Opcode, RmwOperation, Type, TypeKind};

impl<F: Fn(usize) -> Type> Rules<'_, F> {
    #[inline(always)]
    pub(super) fn result(&self, returns: Type) -> Checked<Type> {
        let count = self.operands.len();
        let stated = self.module.ty(self.header.ty);
        let ty = match self.header.opcode {
            Opcode::Load => {
                self.pointer(0)?;
                self.stated(stated, is_first_class)?
            }
            Opcode::Store => {
                self.value(0, "a value")?;
                self.pointer(1)?;
                Type::VOID
            }
            Opcode::Alloca => {
                self.stated(self.module.ty(self.header.source_type()), is_storable)?;
                self.satisfying(0, Type::is_int, "an integer count")?;
                stated
            }
            Opcode::GetElementPtr => self.gep()?,
            Opcode::CmpXchg => self.compare_exchange()?,
            Opcode::AtomicRmw => self.read_modify_write()?,
            Opcode::Fence | Opcode::Unreachable => Type::VOID,

            integer_binary!() => {
                let left = self.lanes(0, Type::is_int, "an integer")?;
                self.exactly(1, left, "the other operand is")?
            }
            float_binary!() => {
                let left = self.lanes(0, Type::is_float, "a floating-point value")?;
                self.exactly(1, left, "the other operand is")?
            }
            Opcode::FNeg => self.lanes(0, Type::is_float, "a floating-point value")?,
            cast!() => self.cast(stated)?,
            Opcode::ICmp | Opcode::FCmp => self.compare()?,
            Opcode::Select => self.select()?,
            Opcode::Freeze => self.value(0, "a value")?,
            Opcode::Phi => self.phi(stated)?,

            Opcode::ExtractElement => self.extract_element()?,
            Opcode::InsertElement => self.insert_element()?,
            Opcode::ShuffleVector => self.shuffle()?,
            Opcode::ExtractValue => self.member()?,
            Opcode::InsertValue => self.insert_value()?,

            Opcode::Call | Opcode::Invoke | Opcode::CallBr => self.call()?,
            Opcode::VaArg => {
                self.value(0, "a pointer")?;
                self.stated(stated, is_first_class)?
            }
            Opcode::Ret => self.ret(returns)?,
            Opcode::Br if count == 1 => self.labels(0..1)?,
            Opcode::Br => {
                self.exactly(0, Type::I1, "a condition must be")?;
                self.labels(1..3)?
            }
            Opcode::Switch => self.switch()?,
            Opcode::IndirectBr => {
                self.pointer(0)?;
                self.labels(1..count)?
            }

            Opcode::LandingPad => self.landing_pad(stated)?,
            Opcode::Resume => {
                self.value(0, "a value")?;
                Type::VOID
            }
            Opcode::CatchPad | Opcode::CleanupPad => self.token()?,
            Opcode::CatchRet | Opcode::CleanupRet => {
                self.token()?;
                self.labels(1..count)?
            }
            Opcode::CatchSwitch => {
                self.labels(1..count)?;
                self.token()?
            }
        };
        if self.header.modes != 0 && !self.header.opcode.is_call() {
            self.orderings()?;
        }
        if self.header.flags.intersects(Flags::PUBLIC) {
            self.flags(ty)?;
        }
        Ok(ty)
    }

    /// The operands are pairs of a value and the block that it comes from.
    #[inline]
    fn phi(&self, stated: Type) -> Checked<Type> {
        for at in (0..self.operands.len()).step_by(2) {
            self.exactly(at, stated, "the phi is")?;
            self.labels(at + 1..at + 2)?;
        }
        self.stated(stated, is_first_class)
    }

    /// The operands are the condition and the default, and then pairs of a case and its target.
    fn switch(&self) -> Checked<Type> {
        let count = self.operands.len();
        let ty = self.satisfying(0, Type::is_int, "an integer")?;
        for at in (2..count).step_by(2) {
            self.exactly(at, ty, "the switch is on")?;
            if !matches!(
                self.constant(at),
                Some(Constant::Int(_) | Constant::WideInt(_))
            ) {
                let problem = "is not an integer constant, as a case must be";
                return mismatch(Some(at), problem, "test it with `icmp` and `br`");
            }
        }
        self.labels((1..count).step_by(2))
    }

    fn landing_pad(&self, stated: Type) -> Checked<Type> {
        if let Some(at) = (0..self.operands.len()).find(|&at| self.constant(at).is_none()) {
            let problem = "is not a constant, as a clause must be";
            return mismatch(Some(at), problem, "name a type-info global, or `null`");
        }
        self.stated(stated, is_first_class)
    }

    /// Between two vectors, the condition may be one `i1` or one for each lane.
    fn select(&self) -> Checked<Type> {
        let module = self.module;
        let is_selectable = |ty| is_first_class(module, ty) && ty != Type::TOKEN;
        let ty = self.satisfying(1, is_selectable, "a value")?;
        self.exactly(2, ty, "the other arm is")?;
        let shape = module
            .vector_shape((self.type_at)(0))
            .and(module.vector_shape(ty));
        self.exactly(0, module.shaped(Type::I1, shape), "the condition must be")?;
        Ok(ty)
    }

    fn compare_exchange(&self) -> Checked<Type> {
        self.pointer(0)?;
        let is_comparable = |ty: Type| ty.is_int() || ty.is_pointer();
        let ty = self.satisfying(1, is_comparable, "an integer or a pointer")?;
        self.exactly(2, ty, "the expected value is")?;
        Ok(self.module.intern_type(TypeKind::Struct {
            fields: &[ty, Type::I1],
            packed: false,
        }))
    }

    fn read_modify_write(&self) -> Checked<Type> {
        let module = self.module;
        self.pointer(0)?;
        let by_lane = self.header.flags.contains(Flags::ELEMENTWISE);
        let lane = |ty| if by_lane { module.scalar_type(ty) } else { ty };
        match self.header.rmw_operation() {
            RmwOperation::Xchg => {
                self.satisfying(1, |ty| lane(ty).is_scalar(), "an integer, float or pointer")
            }
            operation if operation.is_float() => {
                let is_scalable = |ty| matches!(module.vector_shape(ty), Some((_, true)));
                let accepts = |ty| module.scalar_type(ty).is_float() && !is_scalable(ty);
                self.satisfying(1, accepts, "a floating-point value")
            }
            _ => self.satisfying(1, |ty| lane(ty).is_int(), "an integer"),
        }
    }

    #[inline]
    fn ret(&self, returns: Type) -> Checked<Type> {
        match self.operands {
            [] if returns != Type::VOID => {
                let returns = self.display(returns);
                mismatch(
                    None,
                    format!("`ret void` stands in a function that returns {returns}"),
                    format!("return a value of type {returns}"),
                )
            }
            [] => Ok(Type::VOID),
            _ if returns == Type::VOID => mismatch(
                Some(0),
                "is returned, but the function returns void",
                "write `ret void`, or change the function's return type",
            ),
            _ => self
                .exactly(0, returns, "the function returns")
                .map(|_| Type::VOID)
                .map_err(|mut error| {
                    error.help += ", or change the function's return type";
                    error
                }),
        }
    }

    #[inline]
    fn compare(&self) -> Checked<Type> {
        let opcode = self.header.opcode;
        let predicate = self.header.predicate();
        let ty = match opcode {
            Opcode::ICmp => self.lanes(
                0,
                |ty| ty.is_int() || ty.is_pointer(),
                "an integer or a pointer",
            )?,
            _ => self.lanes(0, Type::is_float, "a floating-point value")?,
        };
        self.exactly(1, ty, "the other operand is")?;
        if !predicate.suits(opcode) {
            let example = if opcode == Opcode::ICmp {
                "`eq`, `slt` or `ult`"
            } else {
                "`oeq`, `olt` or `une`"
            };
            return mismatch(
                None,
                format!("`{predicate}` is not a predicate of `{opcode}`"),
                format!("use one such as {example}"),
            );
        }
        Ok(self.module.shaped(Type::I1, self.module.vector_shape(ty)))
    }

    #[inline]
    fn call(&self) -> Checked<Type> {
        let site = &self.module.call_sites[self.header.call_site_id()];
        let Some((result, parameters, variadic)) = self.module.signature(site.function_type) else {
            let problem = format!(
                "{} is not a function type",
                self.display(site.function_type)
            );
            return mismatch(
                None,
                problem,
                "give the callee's type, with its result and parameters",
            );
        };
        self.pointer(0)?;
        let given = site.argument_count as usize;
        let wanted = parameters.len();
        if given < wanted || given > wanted && !variadic {
            let ty = self.display(site.function_type);
            let least = if variadic { "at least " } else { "" };
            let problem = format!(
                "is called with {given} arguments, but its type {ty} takes {least}{wanted}"
            );
            return mismatch(Some(0), problem, "pass one argument for each parameter");
        }
        // Any value may be wrapped as metadata, be a variadic argument or stand in a bundle.
        for at in 1..site.first_target() {
            match parameters.get(at - 1).filter(|_| at <= given) {
                Some(&parameter) if parameter != Type::METADATA => {
                    self.exactly(at, parameter, "the parameter is")?
                }
                _ => self.satisfying(at, |ty| ty != Type::VOID, "a value")?,
            };
        }
        self.labels(site.first_target()..self.operands.len())
            .map(|_| result)
    }
}
