//! Reading what follows `call`, `invoke` or `callbr`:
//!
//! ```text
//! [flags] [convention] [result attributes] [addrspace(N)] type callee(arguments) [attributes] [bundles] [targets]
//! ```
//!
//! `type` is the type of the result or, as a variadic call needs, of the whole function.

use super::body::BodyReader;
use super::cursor::Key;
use super::types::Types;
use crate::diagnostic::{Code, Result};
use crate::model::attribute::AttributeList;
use crate::model::function::{CallSite, Header};
use crate::model::handle::Raw;
use crate::support::hash::hash_of;
use crate::support::intern::lock;
use crate::{
    AttributeKind, Attributes, CallingConvention, GlobalInfo, Intrinsic, Module, Opcode, Place,
    RecordKind, TailKind, Type, TypeKind, Value,
};
use smallvec::SmallVec;

/// The targets whose intrinsics are called without being known here.
const TARGETS: &[&str] = &[
    "aarch64",
    "amdgcn",
    "arm",
    "bpf",
    "dx",
    "hexagon",
    "loongarch",
    "mips",
    "nvvm",
    "ppc",
    "r600",
    "riscv",
    "s390",
    "spv",
    "ve",
    "wasm",
    "x86",
    "xcore",
];

fn is_intrinsic(name: &[u8]) -> bool {
    let Some(rest) = name.strip_prefix(b"llvm.") else {
        return false;
    };
    let first_word = rest.split(|&byte| byte == b'.').next().unwrap_or(rest);
    TARGETS.iter().any(|target| target.as_bytes() == first_word) || Intrinsic::find(name).is_some()
}

enum WrittenCallee<'t> {
    Value(Raw),
    /// An intrinsic that the module does not declare. This call does, once its type is known.
    Undeclared(Key<'t>),
}

/// The parts of a [`CallSite`], borrowed. Most calls are like an earlier one, and then nothing is
/// copied.
struct SiteParts<'a> {
    convention: CallingConvention,
    result_attributes: &'a Attributes,
    argument_types: Types,
    argument_attributes: SmallVec<[&'a Attributes; 8]>,
    function_attributes: &'a Attributes,
    /// The tag and operand count of each operand bundle.
    bundles: Vec<(Box<[u8]>, u32)>,
}

impl SiteParts<'_> {
    fn new() -> Self {
        Self {
            convention: CallingConvention::C,
            result_attributes: Attributes::EMPTY,
            argument_types: Types::new(),
            argument_attributes: SmallVec::new(),
            function_attributes: Attributes::EMPTY,
            bundles: Vec::new(),
        }
    }

    /// The number of the call site in the module's table.
    #[inline]
    fn intern(&self, module: &Module, function_type: Type) -> u32 {
        let argument_count = self.argument_types.len() as u32;
        // Empty sets at the end are not stored.
        let last_set = self
            .argument_attributes
            .iter()
            .rposition(|set| !set.is_empty());
        let parameters = &self.argument_attributes[..last_set.map_or(0, |last| last + 1)];

        let mut hash = hash_of(&(
            function_type,
            argument_count,
            self.function_attributes,
            self.result_attributes,
            parameters,
        ));
        if !self.bundles.is_empty() {
            hash ^= hash_of(&self.bundles);
        }
        let is_same = |site: &CallSite| {
            site.function_type == function_type
                && site.convention == self.convention
                && site.argument_count == argument_count
                && site.attributes.function == *self.function_attributes
                && site.attributes.result == *self.result_attributes
                && site
                    .attributes
                    .parameters
                    .iter()
                    .eq(parameters.iter().copied())
                && *site.bundles == *self.bundles
        };
        module.call_sites.intern_with(hash, is_same, || CallSite {
            function_type,
            convention: self.convention,
            argument_count,
            attributes: AttributeList {
                function: self.function_attributes.clone(),
                result: self.result_attributes.clone(),
                parameters: parameters.iter().map(|&set| set.clone()).collect(),
            },
            bundles: self.bundles.as_slice().into(),
        })
    }
}

impl<'a> BodyReader<'a> {
    /// What follows `call`, `invoke` or `callbr`.
    pub fn call(&mut self, opcode: Opcode, tail: Option<TailKind>) -> Result<Header> {
        let mut header = Header::new(opcode, Type::VOID);
        header.set_tail(tail);
        let mut site = SiteParts::new();
        let callee_type = self.call_prefix(&mut header, &mut site)?;
        let type_start = self.at;
        let stated_type = self.any_type()?;

        let callee_start = self.at;
        let intrinsic_name = self.peek_intrinsic_name()?;
        let record_kind = intrinsic_name
            .as_ref()
            .and_then(|name| RecordKind::from_intrinsic(name.text()));
        let callee = self.callee(intrinsic_name, callee_type)?;

        if let (Opcode::Call, Some(kind)) = (opcode, record_kind)
            && let Some(record) = self.debug_call_arguments(kind)
        {
            header.variant = record.variant;
            header.flags = record.flags;
            site.argument_types
                .resize(kind.argument_count(), Type::METADATA);
            self.log.clues.add_debug_call(callee_start);
        } else {
            // The callee is the first operand. One that is yet to be declared is filled in below.
            self.assembler.push_operand(match callee {
                WrittenCallee::Value(value) => value,
                WrittenCallee::Undeclared(_) => self.module.poison(callee_type).raw,
            });
            self.arguments(tail, stated_type, &mut site)?;
        }

        site.function_attributes = self.call_attributes()?;
        if self.peek() == b'[' && !header.is_record() {
            site.bundles = self.bundles()?;
        }
        self.call_targets(opcode)?;

        let (function_type, result) =
            self.called_type(stated_type, &callee, &site.argument_types, type_start)?;
        if let WrittenCallee::Undeclared(name) = &callee {
            let declared = self.declare_intrinsic(name.text(), function_type, callee_type);
            if !header.is_record() {
                self.assembler.operands()[0] = declared;
            }
        }
        header.detail = site.intern(self.module, function_type);
        header.ty = result.id;
        Ok(header)
    }

    /// All that may stand before the type. Returns the type of the pointer that is called.
    #[inline]
    fn call_prefix(&mut self, header: &mut Header, site: &mut SiteParts<'a>) -> Result<Type> {
        let mut address_space = None;
        let at_common_type = self.at_word("void") || self.at_word("ptr") || self.at_word("i32");
        if !at_common_type {
            header.flags = self.flags(header.opcode);
            site.convention = self.calling_convention()?;
            site.result_attributes = self.attributes(Place::Result)?;
            address_space = self.address_space()?;
        }
        let default_space = self.module.layout.program_address_space();
        Ok(Type::pointer(address_space.unwrap_or(default_space)))
    }

    /// The name of the callee, if it starts with `llvm.`, without moving on.
    #[inline]
    fn peek_intrinsic_name(&self) -> Result<Option<Key<'a>>> {
        if self.rest().starts_with(b"@llvm.") || self.rest().starts_with(b"@\"llvm.") {
            return Ok(Some(self.key_at(self.at + 1)?.0));
        }
        Ok(None)
    }

    #[inline]
    fn callee(&mut self, intrinsic_name: Option<Key<'a>>, ty: Type) -> Result<WrittenCallee<'a>> {
        if let Some(name) = intrinsic_name
            && self.find_global(&name).is_none()
            && is_intrinsic(name.text())
        {
            return self.key(b'@').map(WrittenCallee::Undeclared);
        }
        let value = if self.eat_word("asm") {
            self.inline_asm()?.raw
        } else {
            self.value(ty)?
        };
        Ok(WrittenCallee::Value(value))
    }

    /// `(arguments)`
    #[inline]
    fn arguments(
        &mut self,
        tail: Option<TailKind>,
        stated_type: Type,
        site: &mut SiteParts<'a>,
    ) -> Result<()> {
        let parameters = self
            .module
            .signature(stated_type)
            .map(|(_, parameters, _)| parameters);
        let start = self.at;
        let mut has_ellipsis = false;
        self.expect(b'(')?;
        self.each(b')', |this| {
            if has_ellipsis {
                return Err(this.expected("`)` after `...`"));
            }
            has_ellipsis = this.peek() == b'.' && this.eat_ellipsis();
            if has_ellipsis {
                Ok(())
            } else {
                this.argument(parameters, site)
            }
        })?;

        // Such a call passes its function's variadic arguments on, which `...` stands for.
        let needs_ellipsis = tail == Some(TailKind::MustTail) && self.is_variadic;
        if has_ellipsis != needs_ellipsis {
            let message = "`...` ends just the `musttail` calls of a variadic function";
            let help = if has_ellipsis {
                "leave it out"
            } else {
                "add it after the last argument"
            };
            return Err(self
                .error_in(Code::Syntax, self.since(start), message, "")
                .help(help));
        }
        Ok(())
    }

    /// One argument. `parameters` are those of the function type, where the call states one.
    #[inline]
    fn argument(&mut self, parameters: Option<&[Type]>, site: &mut SiteParts<'a>) -> Result<()> {
        let start = self.at;
        let ty = self.ty()?;
        let parameter = match parameters {
            Some(parameters) => parameters.get(site.argument_types.len()).copied(),
            None => Some(ty),
        };
        // `metadata i32 %x` is stored as plain `%x`, so only the parameter can say which is meant.
        if parameter
            .is_some_and(|parameter| (parameter == Type::METADATA) != (ty == Type::METADATA))
        {
            let message = "this argument and its parameter must both be `metadata`, or neither";
            let error = self.error(Code::TypeMismatch, start, message);
            return Err(error.help("give the argument its parameter's type"));
        }

        site.argument_types.push(ty);
        if ty != Type::METADATA {
            site.argument_attributes
                .push(self.attributes(Place::Parameter(0))?);
            return self.push_value(ty);
        }
        site.argument_attributes.push(Attributes::EMPTY);
        let operand = match parameter {
            Some(_) => self.metadata_operand()?,
            None => self.metadata()?.raw(),
        };
        self.assembler.push_operand(operand);
        Ok(())
    }

    #[inline]
    fn call_attributes(&mut self) -> Result<&'a Attributes> {
        let start = self.at;
        let attributes = self.attributes(Place::Function)?;
        if attributes.has(AttributeKind::Alignment) {
            let error = self.error(Code::InvalidAttribute, start, "a call has no alignment");
            return Err(error.help("leave `align` out"));
        }
        Ok(attributes)
    }

    /// `[ "tag"(operands), ... ]`
    fn bundles(&mut self) -> Result<Vec<(Box<[u8]>, u32)>> {
        let mut bundles = Vec::new();
        self.expect(b'[')?;
        if self.peek() == b']' {
            return Err(self.expected("an operand bundle"));
        }
        self.each(b']', |this| {
            let tag = this.string()?;
            let earlier = this.assembler.operands().len();
            this.expect(b'(')?;
            this.each(b')', Self::push_typed_or_metadata)?;
            let count = this.assembler.operands().len() - earlier;
            bundles.push((tag.into(), count as u32));
            Ok(())
        })?;
        Ok(bundles)
    }

    #[inline]
    fn call_targets(&mut self, opcode: Opcode) -> Result<()> {
        if opcode == Opcode::Call {
            return Ok(());
        }
        self.expect_word("to")?;
        self.push_target()?;
        if opcode == Opcode::CallBr {
            return self.push_targets();
        }
        self.expect_word("unwind")?;
        self.push_target()
    }

    /// The function type of a call, and the type of its result.
    #[inline]
    fn called_type(
        &self,
        stated_type: Type,
        callee: &WrittenCallee<'_>,
        arguments: &[Type],
        type_start: usize,
    ) -> Result<(Type, Type)> {
        let module = self.module;
        if let Some((result, ..)) = module.signature(stated_type) {
            return Ok((stated_type, result));
        }
        let result = stated_type;
        // A direct call nearly always has its callee's type, which saves looking the type up.
        if let WrittenCallee::Value(callee) = *callee
            && let Some(global) = module.value(callee).as_global()
            && let declared = module.global(global).value_type
            && module.signature(declared) == Some((result, arguments, false))
        {
            return Ok((declared, result));
        }
        let kind = TypeKind::Function {
            result,
            parameters: arguments,
            variadic: false,
        };
        Ok((self.intern_checked(kind, type_start)?, result))
    }

    /// A call of an intrinsic declares it. Without a suffix, one name may stand for several types.
    fn declare_intrinsic(&mut self, name: &[u8], function_type: Type, callee_type: Type) -> Raw {
        self.log.declares_intrinsic = true;
        let mut declared = lock(&self.shared.intrinsics);
        let id = *declared
            .entry((name.into(), function_type))
            .or_insert_with(|| {
                let mut info = GlobalInfo::function(name, function_type);
                info.address_space = callee_type.address_space().unwrap_or(0);
                self.module.globals.add(info, None)
            });
        Value::from(self.module.global_handle(id)).raw
    }
}
