//! Declaring and calling intrinsics by kind, so that nobody spells `llvm.memcpy.p0.p0.i64` by hand.

use super::{Builder, FunctionEditor};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::intrinsic::signature::Pattern;
use crate::model::release;
use crate::{
    Attribute, AttributeKind, Attributes, FloatKind, Global, GlobalInfo, Inst, Intrinsic,
    IntrinsicKind, Module, Place, Type, TypeKind, Value,
};

impl Module {
    /// Declares an intrinsic, or finds it. `overloads` are the types that its name ends in, in that
    /// order.
    ///
    /// ```
    /// use irpipe::{IntrinsicKind, Module, Type};
    ///
    /// let module = Module::new();
    /// module.declare_intrinsic(IntrinsicKind::SaddWithOverflow, &[Type::I32])?;
    /// assert!(module.to_string().contains("declare { i32, i1 } @llvm.sadd.with.overflow.i32(i32, i32)"));
    /// # Ok::<(), irpipe::Diagnostic>(())
    /// ```
    #[track_caller]
    pub fn declare_intrinsic(&self, kind: IntrinsicKind, overloads: &[Type]) -> Result<Global> {
        self.declare(&self.intrinsic_info(kind, overloads)?)
    }

    #[track_caller]
    fn intrinsic_info(&self, kind: IntrinsicKind, overloads: &[Type]) -> Result<GlobalInfo> {
        /// The first release in which `llvm.stacksave` and `llvm.stackrestore` name their type.
        const OVERLOADED_STACK: u32 = 18;

        let is_on_stack = matches!(kind, IntrinsicKind::Stacksave | IntrinsicKind::Stackrestore);
        let names_types = !is_on_stack || self.release() >= OVERLOADED_STACK;
        let mut name = format!("llvm.{kind}");
        for &ty in overloads {
            self.check_type(ty)?;
            if names_types {
                name = format!("{name}.{}", self.mangled(ty));
            }
        }
        // The source may have it in the form of an earlier release, which is then the right one.
        if let Some(known) = self.find_global(&name) {
            return Ok(self.global(known).clone());
        }
        let first_release = kind.meaning().first_release;
        if self.release() < first_release {
            let message = format!("LLVM {} has no `llvm.{kind}`", self.release());
            let error = Diagnostic::error(Code::IntrinsicSignature, message);
            let help =
                format!("it came with LLVM {first_release}; `release` tells which a module is for");
            return Err(error.help(help).called_here());
        }
        let Some(ty) = self.intrinsic_type(kind, overloads) else {
            let types =
                Vec::from_iter(overloads.iter().map(|&ty| self.display_type(ty))).join(", ");
            let error = Diagnostic::error(
                Code::IntrinsicSignature,
                format!("`llvm.{kind}` has no form for [{types}]"),
            );
            return Err(error
                .help("give the types that its name ends in, as in `llvm.memset.p0.i64`")
                .called_here());
        };
        Ok(GlobalInfo {
            address_space: self.layout.program_address_space(),
            ..GlobalInfo::function(name, ty)
        })
    }

    fn intrinsic_type(&self, kind: IntrinsicKind, overloads: &[Type]) -> Option<Type> {
        let intrinsic = Intrinsic::find(format!("llvm.{kind}").as_bytes())?;
        let signature = intrinsic.signature();
        let mut unused = overloads.iter().copied();
        let mut instantiate = |pattern: Pattern| {
            if pattern.is_overloaded() {
                unused.next()
            } else {
                pattern.only_type(self, overloads)
            }
        };
        let results: Vec<Type> = signature
            .results()
            .map(&mut instantiate)
            .collect::<Option<_>>()?;
        let mut parameters: Vec<Type> = signature
            .parameters()
            .map(|it| instantiate(it.0))
            .collect::<Option<_>>()?;
        if unused.next().is_some() {
            return None;
        }
        if matches!(
            kind,
            IntrinsicKind::LifetimeStart | IntrinsicKind::LifetimeEnd
        ) && self.release() < release::FEWER_ARGUMENTS
        {
            parameters.insert(0, Type::I64);
        }
        let result = match results[..] {
            [] => Type::VOID,
            [only] => only,
            _ => self.struct_type(&results).ok()?,
        };
        let kind = TypeKind::Function {
            result,
            parameters: &parameters,
            variadic: signature.is_variadic(),
        };
        self.type_fault(kind)
            .is_none()
            .then(|| self.intern_type(kind))
    }

    /// A type as the name of an intrinsic spells it.
    fn mangled(&self, ty: Type) -> String {
        let all = |types: &[Type]| String::from_iter(types.iter().map(|&ty| self.mangled(ty)));
        match (self.struct_name(ty), self.type_kind(ty)) {
            (Some(name), _) => format!("s_{name}s"),
            (_, TypeKind::Pointer(address_space)) => format!("p{address_space}"),
            (_, TypeKind::Float(FloatKind::BFloat)) => "bf16".into(),
            (_, TypeKind::Float(FloatKind::PpcFp128)) => "ppcf128".into(),
            (_, TypeKind::Float(kind)) => format!("f{}", kind.bits()),
            (_, TypeKind::Array { element, length }) => {
                format!("a{length}{}", self.mangled(element))
            }
            (
                _,
                TypeKind::Vector {
                    element,
                    length,
                    scalable,
                },
            ) => {
                format!(
                    "{}v{length}{}",
                    if scalable { "nx" } else { "" },
                    self.mangled(element)
                )
            }
            (_, TypeKind::Struct { fields, .. }) => format!("sl_{}s", all(fields)),
            _ => self.display_type(ty),
        }
    }
}

impl FunctionEditor<'_> {
    /// As [`Module::declare_intrinsic`].
    #[track_caller]
    pub fn declare_intrinsic(&mut self, kind: IntrinsicKind, overloads: &[Type]) -> Result<Global> {
        self.declare(&self.module.intrinsic_info(kind, overloads)?)
    }
}

impl Builder<'_, '_> {
    /// `llvm.memcpy` of `size` bytes, between memory that does not overlap.
    /// [`aligned`](Self::aligned) speaks of both pointers.
    ///
    /// ```
    /// use irpipe::{Module, Type};
    ///
    /// let module = Module::new();
    /// let mut f = module.define(module.declare_function("move", Type::VOID, &[Type::PTR; 2])?)?;
    /// let (entry, to, from) = (f.add_block("entry"), f.argument(0), f.argument(1));
    /// let mut b = f.at_end(entry);
    /// b.aligned(8).memcpy(to, from, module.int(Type::I64, 16))?;
    /// b.memset(from, module.zero(Type::I8), module.int(Type::I64, 16))?;
    /// assert!(f.to_string().contains("@llvm.memcpy.p0.p0.i64(ptr align 8 %0, ptr align 8 %1, i64 16, i1 false)"));
    /// assert!(f.to_string().contains("@llvm.memset.p0.i64(ptr %1, i8 0, i64 16, i1 false)"));
    /// # Ok::<(), irpipe::Diagnostic>(())
    /// ```
    #[track_caller]
    pub fn memcpy(
        &mut self,
        to: impl Into<Value>,
        from: impl Into<Value>,
        size: impl Into<Value>,
    ) -> Result<Inst> {
        let arguments = [to.into(), from.into(), size.into()];
        self.memory_intrinsic(IntrinsicKind::Memcpy, arguments, &arguments)
    }

    /// `llvm.memset` of `size` bytes to the `i8` value `byte`. [`aligned`](Self::aligned) speaks of
    /// the pointer.
    #[track_caller]
    pub fn memset(
        &mut self,
        to: impl Into<Value>,
        byte: impl Into<Value>,
        size: impl Into<Value>,
    ) -> Result<Inst> {
        let arguments @ [to, _, size] = [to.into(), byte.into(), size.into()];
        self.memory_intrinsic(IntrinsicKind::Memset, arguments, &[to, size])
    }

    #[track_caller]
    fn memory_intrinsic(
        &mut self,
        kind: IntrinsicKind,
        arguments: [Value; 3],
        overloaded: &[Value],
    ) -> Result<Inst> {
        let (align, is_volatile) = self.take_access_options();
        for argument in arguments {
            self.live(argument)?;
        }
        let overloads = Vec::from_iter(overloaded.iter().map(|&value| self.type_of(value)));
        let callee = self.declare_intrinsic(kind, &overloads)?;
        let volatile = self.bool(is_volatile);
        let call = self.call(callee, &[&arguments[..], &[volatile]].concat())?;
        let call = self.inst_handle(call.raw.row());
        let aligned = Attributes::from_iter(
            align.map(|bytes| Attribute::int(AttributeKind::Alignment, bytes)),
        );
        for (at, argument) in arguments.into_iter().enumerate() {
            if align.is_some() && self.type_of(argument).is_pointer() {
                self.set_call_attributes(call, Place::Parameter(at), aligned.clone())?;
            }
        }
        Ok(call)
    }
}
