//! Reading calls, and debug records in both their spellings.

use super::Typed;
use super::body::BodyReader;
use super::cursor::Key;
use super::dialect::{Clue, DEBUG_CALLS, RECORDS};
use super::types::Types;
use crate::diagnostic::{Code, Result};
use crate::model::attribute::AttributeList;
use crate::model::function::{Attachments, CallSite, Header};
use crate::model::handle::{Raw, Tag};
use crate::support::hash::hash_of;
use crate::support::intern::lock;
use crate::{
    AttributeKind, Attributes, Flags, GlobalInfo, Intrinsic, Opcode, Place, RecordKind, TailKind,
    Type, TypeKind, Value,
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
    let target = name
        .strip_prefix(b"llvm.")
        .and_then(|rest| rest.split(|&byte| byte == b'.').next());
    target.is_some_and(|target| {
        TARGETS.iter().any(|known| known.as_bytes() == target) || Intrinsic::find(name).is_some()
    })
}

impl<'a> BodyReader<'a> {
    /// What follows `call`, `invoke` or `callbr`.
    pub fn call(&mut self, opcode: Opcode, tail: Option<TailKind>) -> Result<Header> {
        let module = self.module;
        let first = self.draft.operands.len();
        let mut header = Header::new(opcode, Type::VOID);
        header.set_tail(tail);
        let mut convention = <_>::default();
        let mut result_attributes = Attributes::EMPTY;
        let mut space = None;
        if !self.at_word("void") && !self.at_word("ptr") && !self.at_word("i32") {
            header.flags = self.flags(opcode);
            convention = self.calling_convention()?;
            result_attributes = self.attributes(Place::Result)?;
            space = self.address_space()?;
        }
        let callee_type = Type::pointer(space.unwrap_or(module.layout.program_address_space()));
        let type_start = self.at;
        let stated = self.any_type()?;
        let callee_start = self.at;
        let mut intrinsic = None;
        if self.rest().starts_with(b"@llvm.") || self.rest().starts_with(b"@\"llvm.") {
            intrinsic = Some(self.key_at(callee_start + 1)?.0);
        }
        let undeclared = intrinsic
            .as_ref()
            .filter(|key| !self.directory.globals.contains_key(*key) && is_intrinsic(key.text()));
        let callee = match undeclared {
            Some(_) => self.key(b'@').map(|_| module.poison(callee_type).raw)?,
            None if self.eat_word("asm") => self.inline_asm()?.raw,
            None => self.value(callee_type)?,
        };
        self.draft.operands.push(callee);

        let mut types = Types::new();
        let mut argument_attributes = SmallVec::<[&Attributes; 8]>::new();
        let is_debug_call = |kind: &&RecordKind| {
            kind.intrinsic().map(str::as_bytes) == intrinsic.as_ref().map(Key::text)
        };
        let record = intrinsic
            .as_ref()
            .filter(|_| opcode == Opcode::Call)
            .and_then(|_| RecordKind::ALL.iter().find(is_debug_call));
        if let Some(record) = record.and_then(|&kind| self.debug_call(kind, first)) {
            types.resize(
                record.record_prefix() + usize::from(record.record_kind() != RecordKind::Label),
                Type::METADATA,
            );
            header.variant = record.variant;
            header.flags = record.flags;
            self.log
                .clues
                .add(DEBUG_CALLS, Clue::WrittenUntil(18), callee_start);
        } else {
            self.arguments(tail, stated, &mut types, &mut argument_attributes)?;
        }
        let attribute_start = self.at;
        let function_attributes = self.attributes(Place::Function)?;
        if function_attributes.has(AttributeKind::Alignment) {
            return Err(self
                .error(
                    Code::InvalidAttribute,
                    attribute_start,
                    "a call has no alignment",
                )
                .help("leave `align` out"));
        }
        let bundles = if self.peek() == b'[' && !header.is_record() {
            self.bundles()?
        } else {
            Vec::new()
        };
        if opcode != Opcode::Call {
            self.expect_word("to")?;
            self.push_target()?;
            if opcode == Opcode::Invoke {
                self.expect_word("unwind")
                    .and_then(|()| self.push_target())?
            } else {
                self.push_targets()?
            }
        }

        let (function_type, result) =
            match stated.table_index().and_then(|_| module.signature(stated)) {
                Some((result, ..)) => (stated, result),
                None if let Some(declared) = module
                    .value(callee)
                    .as_global()
                    .map(|global| module.global(global).value_type)
                    && module.signature(declared) == Some((stated, &types, false)) =>
                {
                    (declared, stated)
                }
                None => (
                    self.intern_checked(
                        TypeKind::Function {
                            result: stated,
                            parameters: &types,
                            variadic: false,
                        },
                        type_start,
                    )?,
                    stated,
                ),
            };
        if let Some(name) = undeclared {
            let declared = self.declare_intrinsic(name.text(), function_type, callee_type);
            if !header.is_record() {
                self.draft.operands[first] = declared;
            }
        }
        argument_attributes.truncate(
            argument_attributes
                .iter()
                .rposition(|set| !set.is_empty())
                .map_or(0, |last| last + 1),
        );
        let argument_count = types.len() as u32;
        let hash = hash_of(&(
            function_type,
            argument_count,
            function_attributes,
            result_attributes,
            &argument_attributes[..],
        ));
        let matches = |site: &CallSite| {
            (site.function_type, site.convention, site.argument_count)
                == (function_type, convention, argument_count)
                && (&site.attributes.function, &site.attributes.result)
                    == (function_attributes, result_attributes)
                && site
                    .attributes
                    .parameters
                    .iter()
                    .eq(argument_attributes.iter().copied())
                && *site.bundles == *bundles
        };
        header.detail = module.call_sites.intern_with(
            hash ^ if bundles.is_empty() {
                0
            } else {
                hash_of(&bundles)
            },
            matches,
            || {
                let parameters = argument_attributes.iter().map(|&set| set.clone()).collect();
                let attributes = AttributeList {
                    function: function_attributes.clone(),
                    result: result_attributes.clone(),
                    parameters,
                };
                CallSite {
                    function_type,
                    convention,
                    argument_count,
                    attributes,
                    bundles: bundles.clone().into(),
                }
            },
        );
        header.ty = result.id;
        Ok(header)
    }

    /// `(arguments)`. `stated` is the call's result type or its whole function type.
    #[inline]
    fn arguments(
        &mut self,
        tail: Option<TailKind>,
        stated: Type,
        types: &mut Types,
        attributes: &mut SmallVec<[&'a Attributes; 8]>,
    ) -> Result<()> {
        let parameters = stated
            .table_index()
            .and_then(|_| self.module.signature(stated))
            .map(|signature| signature.1);
        let start = self.at;
        let mut forwards = false;
        self.expect(b'(')?;
        self.each(b')', |this| {
            if forwards {
                return Err(this.expected("`)` after `...`"));
            }
            if this.peek() == b'.' && this.eat_ellipsis() {
                forwards = true;
                return Ok(());
            }
            let start = this.at;
            let ty = this.ty()?;
            let parameter =
                parameters.map_or(Some(ty), |parameters| parameters.get(types.len()).copied());
            if parameter
                .is_some_and(|parameter| (parameter == Type::METADATA) != (ty == Type::METADATA))
            {
                let error = this.error(
                    Code::TypeMismatch,
                    start,
                    "this argument and its parameter must both be `metadata`, or neither",
                );
                return Err(error.help("give the argument its parameter's type"));
            }
            types.push(ty);
            if ty == Type::METADATA {
                attributes.push(Attributes::EMPTY);
                let operand = if parameter.is_some() {
                    this.wrapped()?
                } else {
                    this.metadata()?.raw()
                };
                this.draft.operands.push(operand);
                return Ok(());
            }
            attributes.push(this.attributes(Place::Parameter(0))?);
            this.push_value(ty)
        })?;
        if forwards != (tail == Some(TailKind::MustTail) && self.is_variadic) {
            let error = self.error_in(
                Code::Syntax,
                self.since(start),
                "`...` ends just the `musttail` calls of a variadic function",
                "",
            );
            return Err(error.help(if forwards {
                "leave it out"
            } else {
                "add it after the last argument"
            }));
        }
        Ok(())
    }

    /// What stands for metadata in an operand: metadata itself, or a value with its type.
    fn wrapped(&mut self) -> Result<Raw> {
        if self.peek() == b'!' {
            return Ok(self.metadata()?.raw());
        }
        if self.at_word("metadata") {
            return Err(self.old_metadata_syntax());
        }
        self.typed().map(|Typed { raw, .. }| raw)
    }

    fn bundles(&mut self) -> Result<Vec<(Box<[u8]>, u32)>> {
        let mut bundles = Vec::new();
        self.expect(b'[')?;
        if self.peek() == b']' {
            return Err(self.expected("an operand bundle"));
        }
        self.each(b']', |this| {
            let tag = this.string()?;
            let first = this.draft.operands.len();
            this.expect(b'(')?;
            this.each(b')', |this| {
                let operand = if this.eat_word("metadata") {
                    this.metadata()?.raw()
                } else {
                    this.typed()?.raw
                };
                this.draft.operands.push(operand);
                Ok(())
            })?;
            bundles.push((tag.into(), (this.draft.operands.len() - first) as u32));
            Ok(())
        })?;
        Ok(bundles)
    }

    /// A call of an intrinsic declares it. Without a suffix, one name may stand for several types.
    fn declare_intrinsic(&self, name: &[u8], function_type: Type, pointer: Type) -> Raw {
        let mut declared = lock(&self.shared.intrinsics);
        let id = *declared
            .entry((name.into(), function_type))
            .or_insert_with(|| {
                let address_space = pointer.address_space().unwrap_or(0);
                self.module.globals.add(
                    GlobalInfo {
                        address_space,
                        ..GlobalInfo::function(name, function_type)
                    },
                    None,
                )
            });
        Value::from(self.module.global_handle(id)).raw
    }

    /// The operands of a record, each after `prefix`, in the order in which they are stored.
    fn record_operands(&mut self, kind: RecordKind, prefix: Option<&str>) -> Result<Header> {
        let mut header = Header::record(kind);
        let first = self.draft.operands.len();
        let begin = |this: &mut Self, comma: bool| {
            if comma {
                this.expect(b',')?;
            }
            prefix.map_or(Ok(()), |prefix| this.expect_word(prefix))
        };
        begin(self, false)?;
        if kind == RecordKind::Label {
            return self
                .node()
                .map(|label| self.draft.operands.push(label.raw()))
                .map(|()| header);
        }
        if self.eat_word("!DIArgList") {
            header.flags = header.flags | Flags::ARG_LIST;
            self.expect(b'(')?;
            self.each(b')', |this| this.push_typed().map(drop))?;
        } else {
            self.wrapped()
                .map(|value| self.draft.operands.push(value))?;
        }
        let mut fixed = [Raw::new(Tag::Metadata, 0); 5];
        for &at in &[0, 1, 2, 4, 3][..header.record_prefix()] {
            begin(self, true)?;
            fixed[at] = if at == 4 {
                self.wrapped()?
            } else {
                self.node()?.raw()
            };
        }
        self.draft
            .operands
            .extend_from_slice(&fixed[..header.record_prefix()]);
        self.draft.operands[first..].rotate_right(header.record_prefix());
        Ok(header)
    }

    /// The arguments of a call of `llvm.dbg.*`, as a record in place of the operands from `first` on. A call of any
    /// other shape is left to be read as a call.
    fn debug_call(&mut self, kind: RecordKind, first: usize) -> Option<Header> {
        let start = self.at;
        let record = self
            .expect(b'(')
            .and_then(|()| self.record_operands(kind, Some("metadata")))
            .ok()
            .filter(|_| self.eat(b')'));
        match record {
            Some(_) => drop(self.draft.operands.remove(first)),
            None => {
                self.at = start;
                self.draft.operands.truncate(first + 1);
            }
        }
        record
    }

    /// `#dbg_value(...)` or its like.
    pub fn record(&mut self) -> Result<(Header, Attachments)> {
        let start = self.at;
        self.finish(start + 1);
        let kind = self.expect_keyword(
            "a debug record such as `#dbg_value`",
            RecordKind::from_keyword,
        )?;
        self.log.clues.add(RECORDS, Clue::Since(19), start);
        self.expect(b'(')?;
        let header = self.record_operands(kind, None)?;
        self.expect(b',')?;
        let location = self.node()?;
        self.expect(b')')
            .map(|()| (header, Attachments::new(location, &[], |_| 0)))
    }
}
