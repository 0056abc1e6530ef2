//! A builder method for every instruction.
//!
//! Those that are made for their result return a [`Value`]; phis, stores and terminators return an
//! [`Inst`].

use super::{Builder, Operand};
use crate::diagnostic::{Code, Result};
use crate::model::function::{CallSite, Header};
use crate::{
    Block, CallingConvention, Flags, Global, GlobalKind, Inst, Opcode, Ordering, Predicate,
    RmwOperation, Type, Value,
};

macro_rules! binary {
    ($($method:ident $opcode:ident),*) => {$(
        #[doc = concat!("`", stringify!($method), " lhs, rhs`")]
        #[track_caller]
        pub fn $method(&mut self, lhs: impl Into<Value>, rhs: impl Operand) -> Result<Value> {
            self.binary(Opcode::$opcode, lhs, rhs)
        }
    )*};
}

macro_rules! casts {
    ($($method:ident $opcode:ident),*) => {$(
        #[doc = concat!("`", stringify!($method), " value to ty`")]
        #[track_caller]
        pub fn $method(&mut self, value: impl Into<Value>, ty: Type) -> Result<Value> {
            self.cast(Opcode::$opcode, value, ty)
        }
    )*};
}

/// Instructions that are nothing but an opcode and values.
macro_rules! plain {
    ($($(#[$meta:meta])* $method:ident($($operand:ident),*) $opcode:ident -> $result:ty;)*) => {$(
        $(#[$meta])*
        #[track_caller]
        pub fn $method(&mut self, $($operand: impl Into<Value>),*) -> Result<$result> {
            self.plain(Opcode::$opcode, [$($operand.into()),*]).map(Into::into)
        }
    )*};
}

fn blocks(blocks: &[Block]) -> impl Iterator<Item = Value> {
    blocks.iter().map(|&block| block.into())
}

impl Builder<'_, '_> {
    #[track_caller]
    fn plain(&mut self, opcode: Opcode, operands: impl IntoIterator<Item = Value>) -> Result<Inst> {
        self.insert(Header::new(opcode, Type::VOID), operands)
    }

    /// An instruction that states a type, as its result or as what it works on.
    #[track_caller]
    fn typed(
        &mut self,
        opcode: Opcode,
        ty: Type,
        operands: impl IntoIterator<Item = Value>,
    ) -> Result<Inst> {
        self.check_type(ty)?;
        let header = match opcode {
            Opcode::Alloca | Opcode::GetElementPtr => Header {
                detail: ty.id.0,
                ..Header::new(opcode, Type::pointer(self.layout.alloca_address_space()))
            },
            _ => Header::new(opcode, ty),
        };
        self.insert(header, operands)
    }

    #[track_caller]
    fn check_family(&self, opcode: Opcode, belongs: bool, family: &str) -> Result<()> {
        if belongs {
            return Ok(());
        }
        Err(self
            .refusal(Code::InvalidEdit, format!("`{opcode}` is not {family}"))
            .help("use the method of its own name"))
    }

    /// Any arithmetic on two operands.
    #[track_caller]
    pub fn binary(
        &mut self,
        opcode: Opcode,
        lhs: impl Into<Value>,
        rhs: impl Operand,
    ) -> Result<Value> {
        self.check_family(opcode, opcode.is_binary(), "a binary operation")?;
        let operands = self.pair(lhs.into(), rhs)?;
        self.plain(opcode, operands).map(Value::from)
    }

    binary!(add Add, sub Sub, mul Mul, udiv UDiv, sdiv SDiv, urem URem, srem SRem, shl Shl, lshr LShr, ashr AShr);
    binary!(and And, or Or, xor Xor, fadd FAdd, fsub FSub, fmul FMul, fdiv FDiv, frem FRem);

    /// Any conversion.
    #[track_caller]
    pub fn cast(&mut self, opcode: Opcode, value: impl Into<Value>, ty: Type) -> Result<Value> {
        self.check_family(opcode, opcode.is_cast(), "a cast")?;
        self.typed(opcode, ty, [value.into()]).map(Value::from)
    }

    /// An integer at the width of `ty`: cut, filled with zeros, or the value itself.
    ///
    /// ```
    /// use irpipe::{Module, Type};
    ///
    /// let mut module: Module = "define void @f(i32 %x) { ret void }".parse()?;
    /// let mut f = module.edit(module.find_global("f").unwrap())?;
    /// let (x, entry) = (f.argument(0), f.entry());
    /// assert_eq!(f.at_start(entry).zext_or_trunc(x, Type::I32)?, x);
    /// f.at_start(entry).sext_or_trunc(x, Type::I64)?;
    /// assert!(f.to_string().contains("sext i32 %x to i64"));
    /// # Ok::<(), irpipe::Diagnostic>(())
    /// ```
    #[track_caller]
    pub fn zext_or_trunc(&mut self, value: impl Into<Value>, ty: Type) -> Result<Value> {
        self.resize(Opcode::ZExt, value.into(), ty)
    }

    /// As [`zext_or_trunc`](Self::zext_or_trunc), filled with its sign.
    #[track_caller]
    pub fn sext_or_trunc(&mut self, value: impl Into<Value>, ty: Type) -> Result<Value> {
        self.resize(Opcode::SExt, value.into(), ty)
    }

    #[track_caller]
    fn resize(&mut self, extension: Opcode, value: Value, ty: Type) -> Result<Value> {
        self.live(value)?;
        self.check_type(ty)?;
        let old = self.type_of(value);
        let bits = |ty| self.scalar_type(ty).int_bits();
        if old == ty && bits(ty).is_some() {
            return Ok(value);
        }
        let opcode = if bits(ty) < bits(old) {
            Opcode::Trunc
        } else {
            extension
        };
        self.cast(opcode, value, ty)
    }

    casts!(trunc Trunc, zext ZExt, sext SExt, fptrunc FPTrunc, fpext FPExt, fptoui FPToUI, fptosi FPToSI, uitofp UIToFP);
    casts!(sitofp SIToFP, ptrtoint PtrToInt, ptrtoaddr PtrToAddr, inttoptr IntToPtr, bitcast BitCast);
    casts!(addrspacecast AddrSpaceCast);

    plain! {
        /// `fneg value`
        fneg(value) FNeg -> Value;
        /// `freeze value`
        freeze(value) Freeze -> Value;
        /// `select condition, if_true, if_false`
        select(condition, if_true, if_false) Select -> Value;
        /// `extractelement vector, index`
        extract_element(vector, index) ExtractElement -> Value;
        /// `insertelement vector, element, index`
        insert_element(vector, element, index) InsertElement -> Value;
        /// `shufflevector first, second, mask`
        shuffle_vector(first, second, mask) ShuffleVector -> Value;
        /// `store value, pointer`
        store(value, pointer) Store -> Inst;
        /// `ret value`
        ret(value) Ret -> Inst;
        /// `ret void`
        ret_void() Ret -> Inst;
        /// `resume exception`
        resume(exception) Resume -> Inst;
        /// `unreachable`
        unreachable() Unreachable -> Inst;
    }

    #[track_caller]
    fn compare(
        &mut self,
        opcode: Opcode,
        predicate: Predicate,
        operands: [Value; 2],
    ) -> Result<Value> {
        self.insert(
            Header {
                variant: predicate as u8,
                ..Header::new(opcode, Type::VOID)
            },
            operands,
        )
        .map(Value::from)
    }

    /// `icmp predicate lhs, rhs`
    #[track_caller]
    pub fn icmp(
        &mut self,
        predicate: Predicate,
        lhs: impl Into<Value>,
        rhs: impl Operand,
    ) -> Result<Value> {
        let operands = self.pair(lhs.into(), rhs)?;
        self.compare(Opcode::ICmp, predicate, operands)
    }

    /// `fcmp predicate lhs, rhs`
    #[track_caller]
    pub fn fcmp(
        &mut self,
        predicate: Predicate,
        lhs: impl Into<Value>,
        rhs: impl Into<Value>,
    ) -> Result<Value> {
        self.compare(Opcode::FCmp, predicate, [lhs.into(), rhs.into()])
    }

    /// `phi ty incoming`. More entries can follow through
    /// [`add_incoming`](crate::FunctionEditor::add_incoming).
    #[track_caller]
    pub fn phi(&mut self, ty: Type, incoming: &[(Value, Block)]) -> Result<Inst> {
        self.typed(
            Opcode::Phi,
            ty,
            incoming
                .iter()
                .flat_map(|&(value, block)| [value, block.into()]),
        )
    }

    /// `alloca ty`, at this place. Most slots belong in the entry block: see
    /// [`entry_alloca`](crate::FunctionEditor::entry_alloca).
    #[track_caller]
    pub fn alloca(&mut self, ty: Type) -> Result<Value> {
        self.alloca_array(ty, self.int(Type::I32, 1))
    }

    /// `alloca ty, count`
    #[track_caller]
    pub fn alloca_array(&mut self, ty: Type, count: impl Into<Value>) -> Result<Value> {
        self.typed(Opcode::Alloca, ty, [count.into()])
            .map(Value::from)
    }

    /// `alloca ty, addrspace(space)`, for a slot outside the address space that the data layout
    /// gives the stack.
    #[track_caller]
    pub fn alloca_in(&mut self, space: u32, ty: Type) -> Result<Inst> {
        self.check_type(ty)?;
        let header = Header {
            detail: ty.id.0,
            ..Header::new(Opcode::Alloca, Type::pointer(space))
        };
        self.insert(header, [self.int(Type::I32, 1)])
    }

    /// `load ty, pointer`
    #[track_caller]
    pub fn load(&mut self, ty: Type, pointer: impl Into<Value>) -> Result<Value> {
        self.typed(Opcode::Load, ty, [pointer.into()])
            .map(Value::from)
    }

    /// `getelementptr source_type, base, indices`. The first index steps over whole values of
    /// `source_type`.
    #[track_caller]
    pub fn gep(
        &mut self,
        source_type: Type,
        base: impl Into<Value>,
        indices: &[Value],
    ) -> Result<Value> {
        self.typed(
            Opcode::GetElementPtr,
            source_type,
            [base.into()].into_iter().chain(indices.iter().copied()),
        )
        .map(Value::from)
    }

    /// The address of one field of the struct at `base`:
    /// `getelementptr inbounds ty, base, i32 0, i32 field`.
    #[track_caller]
    pub fn field_address(&mut self, ty: Type, base: impl Into<Value>, field: u32) -> Result<Value> {
        let indices = [0, field].map(|index| self.int(Type::I32, index.into()));
        self.with_flags(Flags::IN_BOUNDS).gep(ty, base, &indices)
    }

    /// `va_arg list, ty`
    #[track_caller]
    pub fn va_arg(&mut self, list: impl Into<Value>, ty: Type) -> Result<Value> {
        self.typed(Opcode::VaArg, ty, [list.into()])
            .map(Value::from)
    }

    #[track_caller]
    fn member(&mut self, opcode: Opcode, operands: &[Value], indices: &[u32]) -> Result<Value> {
        let header = Header {
            detail: self.index_lists.intern_slice(indices),
            ..Header::new(opcode, Type::VOID)
        };
        self.insert(header, operands.iter().copied())
            .map(Value::from)
    }

    /// `extractvalue aggregate, indices`
    #[track_caller]
    pub fn extract_value(&mut self, aggregate: impl Into<Value>, indices: &[u32]) -> Result<Value> {
        self.member(Opcode::ExtractValue, &[aggregate.into()], indices)
    }

    /// `insertvalue aggregate, value, indices`
    #[track_caller]
    pub fn insert_value(
        &mut self,
        aggregate: impl Into<Value>,
        value: impl Into<Value>,
        indices: &[u32],
    ) -> Result<Value> {
        self.member(
            Opcode::InsertValue,
            &[aggregate.into(), value.into()],
            indices,
        )
    }

    /// `fence ordering`
    #[track_caller]
    pub fn fence(&mut self, ordering: Ordering) -> Result<Inst> {
        let mut header = Header::new(Opcode::Fence, Type::VOID);
        header.set_orderings(ordering, None);
        self.insert(header, [])
    }

    /// `cmpxchg pointer, expected, new success failure`
    #[track_caller]
    pub fn cmpxchg(
        &mut self,
        pointer: impl Into<Value>,
        expected: impl Into<Value>,
        new: impl Into<Value>,
        success: Ordering,
        failure: Ordering,
    ) -> Result<Value> {
        let mut header = Header::new(Opcode::CmpXchg, Type::VOID);
        header.set_orderings(success, Some(failure));
        self.insert(header, [pointer.into(), expected.into(), new.into()])
            .map(Value::from)
    }

    /// `atomicrmw operation pointer, value ordering`
    #[track_caller]
    pub fn atomic_rmw(
        &mut self,
        operation: RmwOperation,
        pointer: impl Into<Value>,
        value: impl Into<Value>,
        ordering: Ordering,
    ) -> Result<Value> {
        let mut header = Header {
            variant: operation as u8,
            ..Header::new(Opcode::AtomicRmw, Type::VOID)
        };
        header.set_orderings(ordering, None);
        self.insert(header, [pointer.into(), value.into()])
            .map(Value::from)
    }

    /// `br target`
    #[track_caller]
    pub fn br(&mut self, target: Block) -> Result<Inst> {
        self.plain(Opcode::Br, [target.into()])
    }

    /// `br condition, if_true, if_false`
    #[track_caller]
    pub fn cond_br(
        &mut self,
        condition: impl Into<Value>,
        if_true: Block,
        if_false: Block,
    ) -> Result<Inst> {
        self.plain(
            Opcode::Br,
            [condition.into(), if_true.into(), if_false.into()],
        )
    }

    /// `switch value, default [cases]`. More can follow through
    /// [`add_case`](crate::FunctionEditor::add_case).
    #[track_caller]
    pub fn switch(
        &mut self,
        value: impl Into<Value>,
        default: Block,
        cases: &[(Value, Block)],
    ) -> Result<Inst> {
        let first = [(value.into(), default)];
        self.plain(
            Opcode::Switch,
            first
                .iter()
                .chain(cases)
                .flat_map(|&(value, block)| [value, block.into()]),
        )
    }

    /// `indirectbr address, [targets]`
    #[track_caller]
    pub fn indirect_br(&mut self, address: impl Into<Value>, targets: &[Block]) -> Result<Inst> {
        self.plain(
            Opcode::IndirectBr,
            [address.into()].into_iter().chain(blocks(targets)),
        )
    }

    /// The type that a direct call of `callee` has.
    #[track_caller]
    fn callee_type(&self, callee: Global) -> Result<Type> {
        self.live(callee)?;
        if self.global(callee).kind != GlobalKind::Variable {
            return Ok(self.global(callee).value_type);
        }
        let error = self.refusal(
            Code::TypeMismatch,
            format!("{} is a variable, not a function", self.display(callee)),
        );
        Err(error.help("`load` the function pointer from it, and use `call_indirect`"))
    }

    #[track_caller]
    fn any_call(
        &mut self,
        opcode: Opcode,
        function_type: Type,
        callee: Value,
        arguments: &[Value],
        targets: &[Block],
    ) -> Result<Value> {
        self.check_type(function_type)?;
        self.live(callee)?;
        let direct = callee.as_global().map(|callee| self.global(callee));
        let site = CallSite {
            function_type,
            convention: direct.map_or(CallingConvention::C, |callee| callee.calling_convention),
            argument_count: arguments.len() as u32,
            attributes: direct
                .filter(|callee| callee.value_type == function_type)
                .map(|callee| callee.attributes.for_abi())
                .unwrap_or_default(),
            bundles: <_>::default(),
        };
        let header = Header {
            detail: self.call_sites.intern(site),
            ..Header::new(opcode, Type::VOID)
        };
        self.insert(
            header,
            [callee]
                .into_iter()
                .chain(arguments.iter().copied())
                .chain(blocks(targets)),
        )
        .map(Value::from)
    }

    /// `call callee(arguments)`, with the callee's type, its calling convention, and those of its
    /// attributes that say how arguments are passed, such as `byval` and `zeroext`.
    #[track_caller]
    pub fn call(&mut self, callee: Global, arguments: &[Value]) -> Result<Value> {
        self.any_call(
            Opcode::Call,
            self.callee_type(callee)?,
            callee.into(),
            arguments,
            &[],
        )
    }

    /// `call` of a function pointer or of inline assembly.
    #[track_caller]
    pub fn call_indirect(
        &mut self,
        function_type: Type,
        callee: impl Into<Value>,
        arguments: &[Value],
    ) -> Result<Value> {
        self.any_call(Opcode::Call, function_type, callee.into(), arguments, &[])
    }

    /// `invoke callee(arguments) to normal unwind unwind`
    #[track_caller]
    pub fn invoke(
        &mut self,
        callee: Global,
        arguments: &[Value],
        normal: Block,
        unwind: Block,
    ) -> Result<Value> {
        self.any_call(
            Opcode::Invoke,
            self.callee_type(callee)?,
            callee.into(),
            arguments,
            &[normal, unwind],
        )
    }

    /// `invoke` of a function pointer.
    #[track_caller]
    pub fn invoke_indirect(
        &mut self,
        function_type: Type,
        callee: impl Into<Value>,
        arguments: &[Value],
        normal: Block,
        unwind: Block,
    ) -> Result<Value> {
        self.any_call(
            Opcode::Invoke,
            function_type,
            callee.into(),
            arguments,
            &[normal, unwind],
        )
    }

    /// `callbr asm(arguments) to fallthrough [indirect]`
    #[track_caller]
    pub fn call_br(
        &mut self,
        function_type: Type,
        asm: Value,
        arguments: &[Value],
        fallthrough: Block,
        indirect: &[Block],
    ) -> Result<Value> {
        self.any_call(
            Opcode::CallBr,
            function_type,
            asm,
            arguments,
            &[&[fallthrough], indirect].concat(),
        )
    }

    /// `landingpad ty clauses`. A clause of array type is a filter, and any other a catch;
    /// `cleanup` is a flag.
    #[track_caller]
    pub fn landing_pad(&mut self, ty: Type, clauses: &[Value]) -> Result<Value> {
        self.typed(Opcode::LandingPad, ty, clauses.iter().copied())
            .map(Value::from)
    }

    /// `catchswitch within parent [handlers] unwind ...`, where `None` is `none` and `to caller`.
    #[track_caller]
    pub fn catch_switch(
        &mut self,
        parent: Option<Value>,
        handlers: &[Block],
        unwind: Option<Block>,
    ) -> Result<Value> {
        let flags = if unwind.is_some() {
            Flags::UNWIND
        } else {
            Flags::NONE
        };
        let operands = [parent.unwrap_or(self.zero(Type::TOKEN))]
            .into_iter()
            .chain(blocks(unwind.as_slice()))
            .chain(blocks(handlers));
        self.insert(
            Header {
                flags,
                ..Header::new(Opcode::CatchSwitch, Type::VOID)
            },
            operands,
        )
        .map(Value::from)
    }

    /// `catchpad within switch [arguments]`
    #[track_caller]
    pub fn catch_pad(&mut self, switch: Value, arguments: &[Value]) -> Result<Value> {
        self.plain(Opcode::CatchPad, [&[switch], arguments].concat())
            .map(Value::from)
    }

    /// `cleanuppad within parent [arguments]`, where `None` is `none`.
    #[track_caller]
    pub fn cleanup_pad(&mut self, parent: Option<Value>, arguments: &[Value]) -> Result<Value> {
        self.plain(
            Opcode::CleanupPad,
            [&[parent.unwrap_or(self.zero(Type::TOKEN))], arguments].concat(),
        )
        .map(Value::from)
    }

    /// `catchret from pad to target`
    #[track_caller]
    pub fn catch_ret(&mut self, pad: Value, target: Block) -> Result<Inst> {
        self.plain(Opcode::CatchRet, [pad, target.into()])
    }

    /// `cleanupret from pad unwind ...`, where `None` is `to caller`.
    #[track_caller]
    pub fn cleanup_ret(&mut self, pad: Value, unwind: Option<Block>) -> Result<Inst> {
        self.plain(
            Opcode::CleanupRet,
            [pad].into_iter().chain(blocks(unwind.as_slice())),
        )
    }
}
