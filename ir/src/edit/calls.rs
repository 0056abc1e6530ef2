//! Changing what a call calls, and how, while all else about it stays.

use super::{Builder, FunctionEditor};
use crate::diagnostic::{Code, Result};
use crate::model::function::{CallSite, Header};
use crate::model::handle::Raw;
use crate::semantics::attachments::carriers;
use crate::{
    Attributes, Block, CallingConvention, Flags, Inst, Opcode, Place, TailKind, Type, Value,
};

impl FunctionEditor<'_> {
    /// Sets the `tail`, `musttail` or `notail` of a call.
    #[track_caller]
    pub fn set_tail_kind(&mut self, call: Inst, tail: Option<TailKind>) -> Result<()> {
        let mut header = self.expect(call, "a `call`", |opcode| opcode == Opcode::Call)?;
        header.set_tail(tail);
        self.set_header(call, header)
    }

    #[track_caller]
    fn change_site(&mut self, call: Inst, change: impl FnOnce(&mut CallSite)) -> Result<()> {
        let header = self.expect(call, "a call", Opcode::is_call)?;
        let mut site = self.call_sites[header.call_site_id()].clone();
        change(&mut site);
        self.set_header(
            call,
            Header {
                detail: self.call_sites.intern(site),
                ..header
            },
        )
    }

    /// Sets the calling convention of a call.
    #[track_caller]
    pub fn set_calling_convention(
        &mut self,
        call: Inst,
        convention: CallingConvention,
    ) -> Result<()> {
        self.change_site(call, |site| site.convention = convention)
    }

    /// Sets the attributes that a call has at one place.
    #[track_caller]
    pub fn set_call_attributes(
        &mut self,
        call: Inst,
        place: Place,
        attributes: Attributes,
    ) -> Result<()> {
        self.expect(call, "a call", Opcode::is_call)?;
        self.check_attributes(&attributes)?;
        if let Place::Parameter(at) = place
            && at >= self.call_arguments(call).len()
        {
            let message = format!(
                "`{}` has no argument at position {at}",
                self.display_inst(call)
            );
            return Err(self
                .refusal(Code::InvalidEdit, message)
                .help("arguments count from 0"));
        }
        self.change_site(call, |site| site.attributes.set(place, attributes))
    }

    /// Replaces the operand bundles of a call.
    #[track_caller]
    pub fn set_bundles(&mut self, call: Inst, bundles: &[(&[u8], &[Value])]) -> Result<()> {
        let header = self.expect(call, "a call", Opcode::is_call)?;
        let mut site = self.call_sites[header.call_site_id()].clone();
        let (kept, targets) = self.raw_operands(call.id).split_at(site.first_target());
        let mut operands = kept[..1 + site.argument_count as usize].to_vec();
        for &value in bundles.iter().flat_map(|bundle| bundle.1) {
            operands.push(self.live(value)?);
        }
        operands.extend(targets);
        site.bundles = bundles
            .iter()
            .map(|&(tag, values)| (tag.into(), values.len() as u32))
            .collect();
        self.rewrite_call(call, site, &operands)
    }

    /// Gives a call another callee, function type and arguments, each argument with its attributes.
    ///
    /// Its name, bundles, metadata, targets and other attributes stay. The result type may change
    /// only if the result is unused, and the call then loses what it said of the result.
    #[track_caller]
    #[doc(hidden)]
    pub fn set_call(
        &mut self,
        call: Inst,
        function_type: Type,
        callee: impl Into<Value>,
        arguments: &[(Value, Attributes)],
    ) -> Result<()> {
        let header = self.expect(call, "a call", Opcode::is_call)?;
        self.check_type(function_type)?;
        let mut site = self.call_sites[header.call_site_id()].clone();
        let mut operands = vec![self.live(callee)?];
        for (argument, attributes) in arguments {
            operands.push(self.live(*argument)?);
            self.check_attributes(attributes)?;
        }
        operands.extend(&self.raw_operands(call.id)[1 + site.argument_count as usize..]);
        site.function_type = function_type;
        site.argument_count = arguments.len() as u32;
        site.attributes.parameters = arguments
            .iter()
            .map(|(_, attributes)| attributes.clone())
            .collect();
        self.rewrite_call(call, site, &operands)
    }

    #[track_caller]
    fn rewrite_call(&mut self, call: Inst, mut site: CallSite, operands: &[Raw]) -> Result<()> {
        let result = Value::from(call).raw;
        let mut header = self.data(call).header;
        let changes_result = self
            .signature(site.function_type)
            .is_some_and(|new| new.0.id != header.ty);
        if changes_result {
            self.check_unused(result, "change the type of", |_| false)?;
            site.attributes.result = Attributes::default();
            header.flags = header.flags - Flags::FAST;
        }
        header.detail = self.call_sites.intern(site);
        header.ty = self.check_types(&header, operands)?.id;

        let author = self.author();
        if changes_result {
            self.orphan_records(result, author);
            self.rename(result, b"");
        }
        let body = self.body_mut();
        body.inst_mut(call.id).header = header;
        body.truncate_operands(call.id, 0);
        body.push_operands(call.id, operands, author);
        Ok(())
    }
}

impl Builder<'_, '_> {
    /// Inserts an `invoke` that is otherwise a copy of a `call`. It loses the metadata that only a
    /// `call` can have.
    #[track_caller]
    pub fn copy_as_invoke(&mut self, call: Inst, normal: Block, unwind: Block) -> Result<Inst> {
        self.expect(call, "a `call`", |opcode| opcode == Opcode::Call)?;
        let operands = self
            .operands(call)
            .chain([normal.into(), unwind.into()])
            .collect();
        self.copy_call_as(call, Opcode::Invoke, operands)
    }

    /// Inserts a `call` that is otherwise a copy of an `invoke`. It loses the weights of the two
    /// edges.
    #[track_caller]
    pub fn copy_as_call(&mut self, invoke: Inst) -> Result<Inst> {
        self.expect(invoke, "an `invoke`", |opcode| opcode == Opcode::Invoke)?;
        let operands = self
            .operands(invoke)
            .take(self.first_target(self.data(invoke)))
            .collect();
        let call = self.copy_call_as(invoke, Opcode::Call, operands)?;
        self.set_attachment(call, "prof", None)?;
        Ok(call)
    }

    #[track_caller]
    fn copy_call_as(
        &mut self,
        original: Inst,
        opcode: Opcode,
        operands: Vec<Value>,
    ) -> Result<Inst> {
        let data = *self.data(original);
        let header = Header {
            detail: data.header.detail,
            ..Header::new(opcode, Type::VOID)
        };
        let copy = self.located(None).insert(header, operands)?;
        self.body_mut().inst_mut(copy.id).attachments = data.attachments;
        let names = self.attachments(copy).map(|(name, _)| name.to_vec());
        for name in Vec::from_iter(names.filter(|name| !carriers(name).includes(opcode))) {
            self.set_attachment(copy, name, None)?;
        }
        Ok(copy)
    }
}
