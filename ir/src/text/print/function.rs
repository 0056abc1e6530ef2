//! Printing functions and their instructions.

use super::{Locals, Printer, Topic, first_of};
use crate::model::function::{Body, CallSite, Header, InstData, NONE, Numbering};
use crate::model::handle::{Raw, Tag};
use crate::model::metadata::MetadataId;
use crate::model::types::TypeId;
use crate::{
    CallingConvention, Flags, FunctionData, Global, GlobalText, Opcode, Place, RecordKind,
    TailKind, Type, TypeKind,
};

/// Each block's predecessors for the `; preds` comment, latest mention first, as LLVM lists them.
struct Predecessors {
    first: Vec<u32>,
    /// A predecessor and the next entry.
    entries: Vec<(u32, u32)>,
}

impl Predecessors {
    fn new(body: &Body) -> Self {
        let count = body.arena.blocks().len();
        let mut found = Self {
            first: vec![NONE; count],
            entries: Vec::with_capacity(2 * count),
        };
        for (id, block) in body.block_rows() {
            let last = body
                .rows_back_from(block.last)
                .next()
                .filter(|row| row.1.header.opcode.is_terminator());
            for target in last
                .map_or(&[][..], |row| body.operands_of(row.1))
                .iter()
                .filter(|raw| raw.tag() == Tag::Block)
            {
                let next = std::mem::replace(
                    &mut found.first[target.payload() as usize],
                    found.entries.len() as u32,
                );
                found.entries.push((id, next));
            }
        }
        found
    }

    fn of(&self, block: u32) -> impl Iterator<Item = u32> {
        let entry = |at: u32| self.entries.get(at as usize);
        std::iter::successors(entry(self.first[block as usize]), move |&&(_, next)| {
            entry(next)
        })
        .map(|entry| entry.0)
    }
}

impl<'a> Printer<'a> {
    pub(super) fn function(&mut self, global: Global, body: Option<(&'a Body, &'a Numbering)>) {
        let module = self.module;
        let info = self.module.global(global);
        let (result, parameters, variadic) = module
            .signature(info.value_type)
            .expect("a function has a function type");
        let attributes = &info.attributes;
        self.is_variadic = variadic;
        let as_in_source = |body: &Body| self.numbers.is_none() && body.revision == 0;
        self.locals = body.map(|(body, numbering)| Locals {
            body,
            numbering,
            as_in_source: as_in_source(body),
        });
        let mut named = attributes
            .function
            .iter()
            .filter(|attribute| attribute.kind.is_some())
            .peekable();
        if self.numbers.is_some() && named.peek().is_some() {
            self.text("; Function Attrs:");
            self.phrase(
                Topic::Heading,
                attributes.function.as_slice().as_ptr().addr() as u64,
                |this| {
                    named.for_each(|attribute| this.attribute(attribute, false));
                },
            );
            self.text("\n");
        }
        // A message shows a definition without its body.
        let is_definition =
            body.is_some() || self.numbers.is_none() && !module.is_declaration(global);
        self.text(if is_definition { "define" } else { "declare" });
        if !is_definition {
            self.global_attachments(info, " ");
        }
        self.linkage(info);
        self.convention(info.calling_convention);
        self.attributes(&attributes.result, false);
        self.text(" ");
        self.ty(result);
        self.text(" ");
        self.global_name(global);
        self.text("(");
        self.list(parameters.iter().enumerate(), |this, (at, &parameter)| {
            this.ty(parameter);
            this.attributes(attributes.get(Place::Parameter(at)), false);
            if body.is_some() {
                this.text(" ");
                this.value(Raw::new(Tag::Argument, at as u32));
            }
        });
        self.close_parameters(parameters.len(), variadic);
        info.unnamed_addr
            .inspect(|unnamed| self.word(unnamed.keyword()));
        self.program_address_space(info.address_space);
        self.group(&attributes.function, |numbers| {
            numbers.groups.get_index_of(&attributes.function)
        });
        for which in [
            GlobalText::Section,
            GlobalText::Partition,
            GlobalText::Comdat,
        ] {
            self.global_text(info, "", which);
        }
        self.align(" align ", info.align);
        self.align(" prefalign(", info.preferred_align);
        self.text(if info.preferred_align.is_some() {
            ")"
        } else {
            ""
        });
        self.global_text(info, "", GlobalText::Gc);
        for (which, constant) in FunctionData::ALL
            .iter()
            .filter_map(|&which| Some((which, info.data(which)?)))
        {
            self.word(which.keyword());
            self.text(" ");
            self.typed(constant.raw);
        }
        if is_definition {
            self.global_attachments(info, " ");
        }
        if let Some((body, _)) = body {
            self.text(" {");
            self.body(body);
            self.text("}");
        }
        self.text("\n");
    }

    #[inline]
    fn convention(&mut self, convention: CallingConvention) {
        if convention != CallingConvention::C {
            match convention.keyword() {
                Some(word) => self.word(word),
                None => self.word(&convention.to_string()),
            }
        }
    }

    #[inline]
    fn program_address_space(&mut self, space: u32) {
        self.address_space(
            space,
            space != 0 || self.module.layout.program_address_space() != 0,
        );
    }

    #[inline]
    fn mark(&mut self, what: Raw, start: usize) {
        if let Some(marks) = &mut self.marks {
            marks.push((what, start..self.out.len()));
        }
    }

    fn body(&mut self, body: &Body) {
        const COMMENT_COLUMN: usize = 50;
        let predecessors = Predecessors::new(body);
        for (id, block) in body.block_rows() {
            let label = Raw::new(Tag::Block, id);
            let is_entry = id == body.first_block;
            self.text("\n");
            if block.name.is_text() || !is_entry || predecessors.of(id).next().is_some() {
                let start = self.out.len();
                self.local(label);
                self.out.remove(start);
                self.mark(label, start);
                self.text(":");
                if !is_entry {
                    let gap = (start + COMMENT_COLUMN)
                        .saturating_sub(self.out.len())
                        .max(1);
                    first_of(&mut self.out, &[b' '; COMMENT_COLUMN], gap);
                    match predecessors.of(id).next() {
                        Some(_) => self.text("; preds = "),
                        None => self.text("; No predecessors!"),
                    }
                    self.list(predecessors.of(id), |this, from| {
                        this.value(Raw::new(Tag::Block, from))
                    });
                }
                self.text("\n");
            }
            for (id, data) in body.rows_from(block.first) {
                self.text("  ");
                if data.header.is_record() && !self.module.spells_records_as_calls() {
                    self.text("  ");
                }
                let start = self.out.len();
                self.row(id, data);
                self.mark(Raw::new(Tag::Inst, id), start);
                self.out.push(b'\n');
            }
        }
        if body.revision == 0 && !body.use_list_orders.is_empty() {
            self.text("\n; uselistorder directives\n");
            for order in &body.use_list_orders {
                self.text("  ");
                self.use_list_order(order);
                self.text("\n");
            }
        }
    }

    /// An instruction or debug record, without indentation.
    #[inline(always)]
    pub(super) fn row(&mut self, id: u32, data: &InstData) {
        let body = self
            .locals
            .as_ref()
            .expect("an instruction is printed with its body")
            .body;
        let header = &data.header;
        let operands = body.operands_of(data);
        let (location, attachments) = body.attachments_of(data);
        if header.ty != Type::VOID.id {
            self.value(Raw::new(Tag::Inst, id));
            self.text(" = ");
        }
        if header.flags.intersects(Flags::ERASED | Flags::RECORD) {
            if header.flags.contains(Flags::ERASED) {
                return self.text(header.opcode.keyword());
            }
            if !self.record(header, operands, location) {
                return;
            }
        } else {
            self.instruction(header, operands);
        }
        if location != MetadataId::NULL {
            self.text(", !dbg ");
            self.metadata(location);
        }
        for &[name, node] in attachments {
            self.phrase(Topic::Attachment, name.into(), |this| {
                this.text(", ");
                this.metadata_name(&this.module.strings[name]);
                this.text(" ");
            });
            self.metadata(MetadataId(node));
        }
    }

    #[inline]
    fn typed_operands(&mut self, operands: &[Raw]) {
        self.list(operands, |this, &operand| this.typed(operand));
    }

    fn bracketed(&mut self, start: &str, operands: &[Raw]) {
        self.text(start);
        self.typed_operands(operands);
        self.text("]");
    }

    #[inline(always)]
    fn atomic_suffix(&mut self, header: &Header) {
        if let Some(ordering) = header.ordering() {
            if header.detail != 0 {
                self.text(" syncscope(");
                self.quoted(&self.module.strings[header.detail]);
                self.text(")");
            }
            self.word(ordering.keyword());
            header
                .failure_ordering()
                .inspect(|failure| self.word(failure.keyword()));
        }
        self.align(", align ", header.align());
    }

    /// The opcode and the words that go with it.
    #[inline(always)]
    fn opening(&mut self, header: &Header) {
        let kind = u32::from_le_bytes([header.opcode as u8, header.variant, header.modes, 0]);
        self.phrase(
            Topic::Opcode,
            u64::from(kind) << 32 | u64::from(header.flags.0),
            |this| {
                if let Some(tail) = header.opcode.is_call().then(|| header.tail()).flatten() {
                    this.text(tail.keyword());
                    this.text(" ");
                }
                this.text(header.opcode.keyword());
                if header.modes != 0 && matches!(header.opcode, Opcode::Load | Opcode::Store) {
                    this.text(" atomic");
                }
                this.flags(header.flags - Flags::CLEANUP - Flags::UNWIND);
                match header.opcode {
                    Opcode::Unreachable
                    | Opcode::Fence
                    | Opcode::Call
                    | Opcode::Invoke
                    | Opcode::CallBr => return,
                    Opcode::AtomicRmw => this.word(header.rmw_operation().keyword()),
                    Opcode::ICmp | Opcode::FCmp => this.word(header.predicate().keyword()),
                    _ => {}
                }
                this.text(" ");
            },
        );
    }

    #[inline(always)]
    fn instruction(&mut self, header: &Header, operands: &[Raw]) {
        let module = self.module;
        let opcode = header.opcode;
        let ty = module.ty(header.ty);
        if opcode.is_call() {
            return self.call(header, operands);
        }
        self.opening(header);
        match opcode {
            Opcode::Load => {
                self.ty(ty);
                self.text(", ");
                self.typed(operands[0]);
                self.atomic_suffix(header);
            }
            Opcode::Store | Opcode::CmpXchg | Opcode::AtomicRmw | Opcode::Fence => {
                self.typed_operands(operands);
                self.atomic_suffix(header);
            }
            Opcode::Alloca => {
                self.ty(module.ty(TypeId(header.detail)));
                if Some(operands[0]) != Raw::small(Type::I32, 1) {
                    self.text(", ");
                    self.typed(operands[0]);
                }
                self.align(", align ", header.align());
                if let Some(space @ 1..) = ty.address_space() {
                    self.text(",");
                    self.address_space(space, true);
                }
            }
            Opcode::GetElementPtr => {
                self.ty(module.ty(TypeId(header.detail)));
                self.text(", ");
                self.typed_operands(operands);
            }
            Opcode::Phi => {
                self.ty(ty);
                self.text(" ");
                self.list(operands.as_chunks().0, |this, &[value, block]| {
                    this.text("[ ");
                    this.value(value);
                    this.text(", ");
                    this.value(block);
                    this.text(" ]");
                });
            }
            Opcode::Ret if operands.is_empty() => self.text("void"),
            _ if opcode.is_binary() || matches!(opcode, Opcode::ICmp | Opcode::FCmp) => {
                self.typed(operands[0]);
                self.text(", ");
                self.value(operands[1]);
            }
            _ if opcode.is_cast() || opcode == Opcode::VaArg => {
                self.typed(operands[0]);
                if opcode == Opcode::VaArg {
                    self.text(", ")
                } else {
                    self.text(" to ")
                }
                self.ty(ty);
            }
            Opcode::Br | Opcode::Ret | Opcode::Select => self.typed_operands(operands),
            _ => self.rare_instruction(header, operands),
        }
    }

    #[inline(never)]
    fn rare_instruction(&mut self, header: &Header, operands: &[Raw]) {
        let module = self.module;
        match header.opcode {
            Opcode::Switch => {
                self.typed_operands(&operands[..2]);
                self.text(" [");
                for case in operands[2..].chunks(2) {
                    self.text("\n    ");
                    self.typed_operands(case);
                }
                self.text("\n  ]");
            }
            Opcode::IndirectBr => {
                self.typed(operands[0]);
                self.bracketed(", [", &operands[1..]);
            }
            Opcode::LandingPad => {
                self.ty(module.ty(header.ty));
                self.text(if header.flags.contains(Flags::CLEANUP) {
                    "\n          cleanup"
                } else {
                    ""
                });
                for &clause in operands {
                    let is_filter = matches!(
                        module.type_kind(self.type_of(clause)),
                        TypeKind::Array { .. }
                    );
                    self.text(if is_filter {
                        "\n          filter "
                    } else {
                        "\n          catch "
                    });
                    self.typed(clause);
                }
            }
            Opcode::CatchSwitch | Opcode::CatchPad | Opcode::CleanupPad => {
                let (unwind, listed) =
                    operands[1..].split_at(header.flags.contains(Flags::UNWIND).into());
                self.text("within ");
                self.value(operands[0]);
                self.bracketed(" [", listed);
                if header.opcode == Opcode::CatchSwitch {
                    self.unwind_target(unwind);
                }
            }
            Opcode::CatchRet | Opcode::CleanupRet => {
                self.text("from ");
                self.value(operands[0]);
                if header.opcode == Opcode::CleanupRet {
                    return self.unwind_target(&operands[1..]);
                }
                self.text(" to ");
                self.typed(operands[1]);
            }
            opcode => {
                self.typed_operands(operands);
                if matches!(opcode, Opcode::ExtractValue | Opcode::InsertValue) {
                    self.text(", ");
                    self.list(
                        module.index_lists[header.detail].iter().copied(),
                        Self::number,
                    );
                }
            }
        }
    }

    fn unwind_target(&mut self, target: &[Raw]) {
        self.text(if target.is_empty() {
            " unwind to caller"
        } else {
            " unwind "
        });
        self.typed_operands(target);
    }

    /// From the tail marker to the result's attributes.
    #[inline]
    fn call_start(&mut self, header: &Header, site: Option<&CallSite>) {
        self.opening(header);
        if let Some(site) = site {
            self.convention(site.convention);
            self.attributes(&site.attributes.result, false);
        }
    }

    #[inline]
    fn site_group(&mut self, header: &Header, site: &CallSite) {
        self.group(&site.attributes.function, |numbers| {
            Some(*numbers.site_groups.get(header.detail as usize)? as usize)
        });
    }

    #[inline(never)]
    fn call(&mut self, header: &Header, operands: &[Raw]) {
        let module = self.module;
        let site = &self.module.call_sites[header.detail];
        let (result, parameters, variadic) = module
            .signature(site.function_type)
            .expect("a call has a function type");
        self.call_start(header, Some(site));
        self.program_address_space(self.type_of(operands[0]).address_space().unwrap_or(0));
        self.text(" ");
        self.ty(if variadic { site.function_type } else { result });
        self.text(" ");
        self.value(operands[0]);
        self.text("(");
        let (arguments, mut rest) = operands[1..].split_at(site.argument_count as usize);
        self.list(arguments.iter().enumerate(), |this, (at, &argument)| {
            if parameters.get(at) == Some(&Type::METADATA) {
                this.text("metadata ");
                return this.wrapped(argument);
            }
            this.ty(this.type_of(argument));
            this.attributes(site.attributes.get(Place::Parameter(at)), false);
            this.out.push(b' ');
            this.value(argument);
        });
        let forwards_varargs = header.tail() == Some(TailKind::MustTail) && self.is_variadic;
        self.close_parameters(arguments.len(), forwards_varargs);
        self.site_group(header, site);
        if !site.bundles.is_empty() {
            self.text(" [ ");
            self.list(&site.bundles, |this, (tag, count)| {
                this.quoted(tag);
                this.text("(");
                this.typed_operands(rest.split_off(..*count as usize).unwrap_or(&[]));
                this.text(")");
            });
            self.text(" ]");
        }
        if let [normal, others @ ..] = rest {
            self.text("\n          to ");
            self.typed(*normal);
            if header.opcode == Opcode::Invoke {
                self.unwind_target(others)
            } else {
                self.bracketed(" [", others)
            }
        }
    }

    /// A value that stands as metadata: with its type, unless it is metadata already.
    fn wrapped(&mut self, operand: Raw) {
        if operand.tag() == Tag::Metadata {
            self.value(operand)
        } else {
            self.typed(operand)
        }
    }

    /// Returns whether it was spelt as a call, whose location is then still to be printed.
    #[inline(never)]
    fn record(&mut self, header: &Header, operands: &[Raw], location: MetadataId) -> bool {
        let module = self.module;
        let kind = header.record_kind();
        let intrinsic = kind
            .intrinsic()
            .filter(|_| module.spells_records_as_calls());
        let site = (header.detail != NONE).then(|| &module.call_sites[header.detail]);
        let (first, separator) = if intrinsic.is_some() {
            ("(metadata ", ", metadata ")
        } else {
            ("(", ", ")
        };
        match intrinsic {
            Some(name) => {
                self.call_start(header, site);
                self.program_address_space(module.layout.program_address_space());
                self.text(" void @");
                self.text(name);
            }
            None => ["#", kind.keyword()]
                .into_iter()
                .for_each(|part| self.text(part)),
        }
        self.text(first);
        let (fixed, values) = operands.split_at(header.record_prefix());
        let order: &[usize] = match kind {
            RecordKind::Label => {
                self.wrapped(fixed[0]);
                &[]
            }
            RecordKind::Assign => &[0, 1, 2, 4, 3],
            _ => &[0, 1],
        };
        let is_list = header.flags.contains(Flags::ARG_LIST);
        self.text(if is_list { "!DIArgList(" } else { "" });
        self.list(values, |this, &value| this.wrapped(value));
        self.text(if is_list { ")" } else { "" });
        // Before LLVM 6, `llvm.dbg.value` took an offset. A call must fit the declaration that the source has.
        let declared = intrinsic
            .filter(|_| site.is_none())
            .and_then(|name| module.find_global(name));
        let signature =
            declared.and_then(|function| module.signature(module.global(function).value_type));
        if signature.is_some_and(|(_, parameters, _)| parameters.contains(&crate::Type::I64)) {
            self.text(", i64 0");
        }
        for &at in order {
            self.text(separator);
            self.wrapped(fixed[at]);
        }
        if intrinsic.is_none() {
            self.text(", ");
            self.metadata(location);
        }
        self.text(")");
        site.filter(|_| intrinsic.is_some())
            .inspect(|site| self.site_group(header, site));
        intrinsic.is_some()
    }
}
