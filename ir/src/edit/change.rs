//! Changing the instructions that are there.

use super::FunctionEditor;
use crate::diagnostic::{Code, Result};
use crate::model::function::{Attachments, AuthorId, Header, RowId, SHORT_PHI};
use crate::model::handle::Raw;
use crate::model::metadata::MetadataId;
use crate::support::limits::MAX_ALIGNMENT;
use crate::{Block, Flags, Inst, Map, Metadata, Opcode, Record, Value};
use smallvec::SmallVec;

impl FunctionEditor<'_> {
    /// Sets one operand. Its type may change only where the instruction stays valid and keeps its
    /// own type.
    #[track_caller]
    pub fn set_operand(
        &mut self,
        inst: Inst,
        position: usize,
        value: impl Into<Value>,
    ) -> Result<()> {
        let _ = self.live(inst)?;
        let value = self.live(value)?;
        self.check_operand(inst.id, position, value)?;
        let slot = self.data(inst).first_operand.after(position);
        let author = self.author();
        self.body_mut().write_slot(inst.id, slot, value, author);
        Ok(())
    }

    #[track_caller]
    pub(super) fn check_operand(&self, user: RowId, position: usize, value: Raw) -> Result<()> {
        let header = &self.body().inst(user).header;
        let Some(&old) = self.raw_operands(user).get(position) else {
            let message = format!(
                "`{}` has no operand at position {position}",
                self.display_inst(self.inst_handle(user))
            );
            return Err(self
                .refusal(Code::InvalidEdit, message)
                .help("`operands` lists them, counting from 0"));
        };
        if header.opcode.is_terminator() {
            self.check_target(value)?;
        }
        let may_need_constant = !old.is_local()
            && matches!(
                header.opcode,
                Opcode::GetElementPtr | Opcode::Switch | Opcode::ShuffleVector | Opcode::LandingPad
            );
        if self.type_of_raw(old) == self.type_of_raw(value) && !may_need_constant {
            return Ok(());
        }
        let mut operands = self.raw_operands(user).to_vec();
        operands[position] = value;
        if self.check_types(header, &operands)?.id != header.ty {
            self.check_same_type(old, value)
        } else {
            Ok(())
        }
    }

    /// Describes a record's variable by other values, and another `!DIExpression` over them.
    #[track_caller]
    #[doc(hidden)]
    pub fn set_record_values(
        &mut self,
        record: Record,
        values: &[Value],
        expression: Metadata,
    ) -> Result<()> {
        self.live(record.row())?;
        let mut operands = vec![self.live(expression)?];
        let data = *self.record_data(record);
        let Some(kept) = self
            .raw_operands(record.id)
            .get(2..data.header.record_prefix())
        else {
            return Err(self
                .refusal(Code::InvalidEdit, "a `#dbg_label` has no values")
                .help("skip records of that kind"));
        };
        operands.extend(kept);
        for &value in values {
            operands.push(self.live(value)?);
        }
        let author = self.author();
        let body = self.body_mut();
        body.truncate_operands(record.id, 1);
        body.push_operands(record.id, &operands, author);
        if values.len() != 1 {
            let header = &mut body.inst_mut(record.id).header;
            header.flags = header.flags | Flags::ARG_LIST;
        }
        Ok(())
    }

    #[track_caller]
    pub(super) fn expect(
        &self,
        inst: Inst,
        wanted: &str,
        accepts: impl Fn(Opcode) -> bool,
    ) -> Result<Header> {
        self.live(inst)?;
        if accepts(self.opcode(inst)) {
            return Ok(self.data(inst).header);
        }
        let message = format!("`{}` is not {wanted}", self.display_inst(inst));
        Err(self
            .refusal(Code::InvalidEdit, message)
            .help("test the instruction with `opcode` or `op` first"))
    }

    #[track_caller]
    pub(super) fn set_header(&mut self, inst: Inst, header: Header) -> Result<()> {
        self.check_types(&header, self.raw_operands(inst.id))?;
        if header != self.data(inst).header {
            let author = self.author();
            let body = self.body_mut();
            body.inst_mut(inst.id).header = header;
            body.changed(inst.id, author);
        }
        Ok(())
    }

    /// Replaces the flags of an instruction.
    #[track_caller]
    pub fn set_flags(&mut self, inst: Inst, flags: Flags) -> Result<()> {
        let header = self.expect(inst, "an instruction with flags", |opcode| {
            opcode != Opcode::CatchSwitch
        })?;
        self.set_header(
            inst,
            Header {
                flags: (header.flags - Flags::PUBLIC) | flags,
                ..header
            },
        )
    }

    #[track_caller]
    pub(super) fn align_header(&self, header: &mut Header, align: Option<u64>) -> Result<()> {
        use Opcode::*;
        let problem = match align {
            Some(bytes) if !bytes.is_power_of_two() || bytes > MAX_ALIGNMENT => {
                format!("{bytes} is no alignment")
            }
            Some(_) if !matches!(header.opcode, Alloca | Load | Store | CmpXchg | AtomicRmw) => {
                format!("`{}` has no alignment", header.opcode)
            }
            _ => {
                header.set_align(align);
                return Ok(());
            }
        };
        Err(self
            .refusal(Code::InvalidEdit, problem)
            .help("allocas and memory accesses take a power of two up to 4294967296"))
    }

    /// Sets the alignment of an alloca or memory access, in bytes.
    #[track_caller]
    pub fn set_align(&mut self, inst: Inst, align: Option<u64>) -> Result<()> {
        self.live(inst)?;
        let mut header = self.data(inst).header;
        self.align_header(&mut header, align)?;
        self.set_header(inst, header)
    }

    /// Attaches a node under a name, which is given without its `!`, or removes it. The name `dbg`
    /// is the location.
    #[track_caller]
    pub fn set_attachment(
        &mut self,
        inst: Inst,
        name: impl AsRef<[u8]>,
        node: Option<Metadata>,
    ) -> Result<()> {
        let name = name.as_ref();
        self.live(inst)?;
        if let Some(node) = node {
            self.check_attachment(name, node)?;
        }
        if self.attachment(inst, name) == node {
            return Ok(());
        }
        let (mut location, others) = self.body().attachments_of(self.data(inst));
        let mut others = others.to_vec();
        if name == b"dbg" {
            location = node.map_or(MetadataId::NULL, Metadata::stored);
        } else {
            let name = self.strings.intern_slice(name);
            others.retain(|entry| entry[0] != name);
            others.extend(node.map(|node| [name, node.id]));
        }
        let author = self.author();
        let body = self.body_mut();
        body.inst_mut(inst.id).attachments =
            Attachments::new(location, &others, |words| body.arena.add_attachments(words));
        body.changed(inst.id, author);
        Ok(())
    }

    /// Sets the `!dbg` location of an instruction.
    #[track_caller]
    pub fn set_location(&mut self, inst: Inst, location: Option<Metadata>) -> Result<()> {
        self.set_attachment(inst, "dbg", location)
    }

    /// Gives a phi its value for the edge from `block`.
    #[inline]
    #[track_caller]
    pub fn add_incoming(&mut self, phi: Inst, value: impl Into<Value>, block: Block) -> Result<()> {
        self.extend_incoming(phi, &[(value.into(), block)])
    }

    /// Gives a phi its values for several edges.
    #[track_caller]
    pub fn extend_incoming(&mut self, phi: Inst, entries: &[(Value, Block)]) -> Result<()> {
        let header = self.expect(phi, "a phi", |opcode| opcode == Opcode::Phi)?;
        let mut operands = SmallVec::<[Raw; 16]>::with_capacity(2 * entries.len());
        for &(value, block) in entries {
            operands.push(self.live(value)?);
            operands.push(self.live(block)?);
        }
        self.check_types(&header, &operands)?;
        let author = self.author();
        self.body_mut().push_operands(phi.id, &operands, author);
        Ok(())
    }

    /// Adds a case to a switch. The phis of `target` need an entry for the new edge.
    #[track_caller]
    pub fn add_case(&mut self, switch: Inst, case: Value, target: Block) -> Result<()> {
        let header = self.expect(switch, "a switch", |opcode| opcode == Opcode::Switch)?;
        let entry = [self.live(case)?, self.live(target)?];
        self.check_target(entry[1])?;
        // The new case is checked by itself, in a switch that has no other and goes there by
        // default too.
        let [case, target] = entry;
        let value = self.raw_operands(switch.id)[0];
        self.check_types(&header, &[value, target, case, target])?;
        let author = self.author();
        self.body_mut().push_operands(switch.id, &entry, author);
        Ok(())
    }

    /// Keeps the entries of a phi that `keep` accepts, in their order.
    #[track_caller]
    pub fn retain_incoming(
        &mut self,
        phi: Inst,
        mut keep: impl FnMut(Value, Block) -> bool,
    ) -> Result<()> {
        self.expect(phi, "a phi", |opcode| opcode == Opcode::Phi)?;
        self.retain_pairs(phi, 0, &mut keep);
        Ok(())
    }

    /// Removes one entry of a phi for each of `sources`, and returns those entries. A block that
    /// has several edges may be given several times, and one that has no entry is skipped.
    ///
    /// The work is in proportion to `sources`. For that, a large phi may get another order.
    #[track_caller]
    pub fn remove_incoming(&mut self, phi: Inst, sources: &[Block]) -> Result<Vec<(Value, Block)>> {
        self.expect(phi, "a phi", |opcode| opcode == Opcode::Phi)?;
        for &source in sources {
            self.live(source)?;
        }
        if self.incoming(phi).len() > SHORT_PHI * sources.len() {
            let author = self.author();
            let removed = sources
                .iter()
                .filter_map(|&source| self.swap_remove_entry(phi, source, author));
            return Ok(removed.collect());
        }
        let mut wanted = Map::<Block, usize>::default();
        for &source in sources {
            *wanted.entry(source).or_default() += 1;
        }
        let mut removed = Vec::new();
        self.retain_pairs(phi, 0, &mut |value, from| match wanted.get_mut(&from) {
            Some(count @ 1..) => {
                *count -= 1;
                removed.push((value, from));
                false
            }
            _ => true,
        });
        Ok(removed)
    }

    /// Puts a phi's last entry in the place of one for `source`, and returns that.
    fn swap_remove_entry(
        &mut self,
        phi: Inst,
        source: Block,
        author: AuthorId,
    ) -> Option<(Value, Block)> {
        let position = 2 * self.find_entry(phi, source)?;
        let value = self.operand(phi, position);
        let data = *self.data(phi);
        let &last = self.raw_operands(phi.id).last_chunk::<2>()?;
        let body = self.body_mut();
        for (operand, slot) in last
            .into_iter()
            .zip(data.first_operand.after(position).onwards())
        {
            body.write_slot(phi.id, slot, operand, author);
        }
        body.truncate_operands(phi.id, data.operand_count - 2);
        Some((value, source))
    }

    /// Keeps the cases of a switch that `keep` accepts, in their order. Phis keep their entries for
    /// the lost edges.
    #[track_caller]
    pub fn retain_cases(
        &mut self,
        switch: Inst,
        mut keep: impl FnMut(Value, Block) -> bool,
    ) -> Result<()> {
        self.expect(switch, "a switch", |opcode| opcode == Opcode::Switch)?;
        // The value and the default come before the cases.
        self.retain_pairs(switch, 2, &mut keep);
        Ok(())
    }

    /// Keeps those that `keep` accepts of the pairs of a value and a block that follow the first
    /// `skip` operands.
    #[track_caller]
    fn retain_pairs(
        &mut self,
        inst: Inst,
        skip: usize,
        keep: &mut dyn FnMut(Value, Block) -> bool,
    ) {
        let data = *self.data(inst);
        let (pairs, _) = self.raw_operands(inst.id)[skip..].as_chunks::<2>();
        let is_kept =
            |[value, block]: &&[Raw; 2]| keep(self.value(*value), self.block_handle(block.block()));
        let kept: Vec<Raw> = pairs.iter().filter(is_kept).flatten().copied().collect();
        let count = (skip + kept.len()) as u32;
        if count == data.operand_count {
            return;
        }
        let author = self.author();
        let body = self.body_mut();
        // These edges are not new, whatever slot they land in.
        let edges = body.history.edges.len();
        for (value, slot) in kept.into_iter().zip(data.slots().skip(skip)) {
            body.write_slot(inst.id, slot, value, author);
        }
        body.history.edges.truncate(edges);
        body.truncate_operands(inst.id, count);
        if data.header.opcode.is_terminator() {
            body.touch_cfg();
        }
        body.changed(inst.id, author);
    }
}
