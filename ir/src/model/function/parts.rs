//! Reading the parts of an instruction or debug record.

use super::{CallSite, InstData, RowId};
use crate::model::handle::{Raw, Tag};
use crate::model::metadata::MetadataId;
use crate::{
    AttributeKind, Attributes, Block, CallingConvention, Flags, Function, Global, Inst, Metadata,
    Opcode, Ordering, Place, Record, RecordKind, TailKind, Value,
};
use bstr::BStr;

/// Up to this many entries, a phi is simply searched, and keeps its order when it loses some.
pub(crate) const SHORT_PHI: usize = 32;

/// What a `#dbg_assign` has beyond a `#dbg_value`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Assignment {
    /// The `!DIAssignID` that it shares with a store.
    pub id: Metadata,
    /// Where the store goes.
    pub address: Value,
    /// The `!DIExpression` that applies to the address.
    pub address_expression: Metadata,
}

impl Function<'_> {
    /// What an instruction does. [`op`](Self::op) gives the operands too.
    #[inline]
    #[track_caller]
    pub fn opcode(&self, inst: Inst) -> Opcode {
        self.data(inst).header.opcode
    }

    /// Its flags, such as `nsw` and `volatile`.
    #[inline]
    #[track_caller]
    pub fn flags(&self, inst: Inst) -> Flags {
        self.data(inst).header.flags & Flags::PUBLIC
    }

    /// Its alignment in bytes, where one is stated.
    #[inline]
    #[track_caller]
    pub fn align(&self, inst: Inst) -> Option<u64> {
        self.data(inst).header.align()
    }

    /// The ordering of an atomic instruction; for `cmpxchg`, the one on success.
    #[inline]
    #[track_caller]
    pub fn ordering(&self, inst: Inst) -> Option<Ordering> {
        let header = &self.data(inst).header;
        header.ordering().filter(|_| !header.opcode.is_call())
    }

    /// The `syncscope` of an atomic instruction, where one is stated.
    #[track_caller]
    pub fn sync_scope(&self, inst: Inst) -> Option<&BStr> {
        self.ordering(inst)?;
        Some(BStr::new(
            &self.strings[self.data(inst).header.sync_scope_id()],
        ))
        .filter(|scope| !scope.is_empty())
    }

    #[inline]
    fn values<'a>(
        &'a self,
        operands: &'a [Raw],
    ) -> impl ExactSizeIterator<Item = Value> + DoubleEndedIterator + Clone + 'a {
        operands.iter().map(|&raw| self.value(raw))
    }

    /// All operands, blocks included, in the order in which they are written. The exceptions: a
    /// `catchswitch` has its unwind target before its handlers, and an `alloca` always has a count.
    #[inline]
    #[track_caller]
    pub fn operands(
        &self,
        inst: Inst,
    ) -> impl ExactSizeIterator<Item = Value> + DoubleEndedIterator + Clone {
        self.values(self.body().operands_of(self.data(inst)))
    }

    /// One operand.
    ///
    /// # Panics
    /// If there is none at this position.
    #[inline]
    #[track_caller]
    pub fn operand(&self, inst: Inst, position: usize) -> Value {
        match self.body().operands_of(self.data(inst)).get(position) {
            Some(&raw) => self.value(raw),
            None => panic!(
                "`{}` has no operand at position {position}",
                self.display_inst(inst)
            ),
        }
    }

    #[inline]
    fn pairs(
        &self,
        operands: &[Raw],
    ) -> impl ExactSizeIterator<Item = (Value, Block)> + DoubleEndedIterator + Clone {
        operands
            .as_chunks()
            .0
            .iter()
            .map(|&[value, block]| (self.value(value), self.block_handle(block.block())))
    }

    #[inline]
    #[track_caller]
    fn operands_if(&self, inst: Inst, opcode: Opcode, skip: usize) -> &[Raw] {
        let data = self.data(inst);
        self.body()
            .operands_of(data)
            .get(skip..)
            .filter(|_| data.header.opcode == opcode)
            .unwrap_or(&[])
    }

    /// The entries of a phi; none for other instructions. Entry `n` is operands `2n` and `2n + 1`.
    #[inline]
    #[track_caller]
    pub fn incoming(
        &self,
        phi: Inst,
    ) -> impl ExactSizeIterator<Item = (Value, Block)> + DoubleEndedIterator + Clone {
        self.pairs(self.operands_if(phi, Opcode::Phi, 0))
    }

    /// What a phi gets on the edges from `source`. For a large phi this is much quicker than a
    /// search of its [entries](Self::incoming).
    #[track_caller]
    pub fn incoming_value(&self, phi: Inst, source: Block) -> Option<Value> {
        Some(self.operand(phi, 2 * self.find_entry(phi, source)?))
    }

    /// The number of an entry that a phi has for `source`.
    ///
    /// The phi's entries and the block's uses are searched in step, so the shorter list decides.
    #[track_caller]
    pub(crate) fn find_entry(&self, phi: Inst, source: Block) -> Option<usize> {
        if self.incoming(phi).len() <= SHORT_PHI {
            return self.incoming(phi).position(|(_, from)| from == source);
        }
        let mut in_step = self.incoming(phi).enumerate().zip(self.uses(source));
        in_step.find_map(|((number, (_, from)), found)| {
            if from == source {
                return Some(number);
            }
            (found.user() == phi).then_some(found.position() / 2)
        })
    }

    /// The cases of a switch, without its default; none for other instructions.
    #[track_caller]
    pub fn cases(
        &self,
        switch: Inst,
    ) -> impl ExactSizeIterator<Item = (Value, Block)> + DoubleEndedIterator + Clone {
        self.pairs(self.operands_if(switch, Opcode::Switch, 2))
    }

    /// The indices of a `getelementptr`; none for other instructions.
    #[inline]
    #[track_caller]
    pub fn gep_indices(
        &self,
        gep: Inst,
    ) -> impl ExactSizeIterator<Item = Value> + DoubleEndedIterator + Clone {
        self.values(self.operands_if(gep, Opcode::GetElementPtr, 1))
    }

    /// The indices of an `extractvalue` or `insertvalue`; none for other instructions.
    #[track_caller]
    pub fn aggregate_indices(&self, inst: Inst) -> &[u32] {
        let header = &self.data(inst).header;
        if matches!(header.opcode, Opcode::ExtractValue | Opcode::InsertValue) {
            &self.index_lists[header.index_list_id()]
        } else {
            &[]
        }
    }

    #[inline]
    #[track_caller]
    pub(crate) fn call_site(&self, call: Inst) -> Option<&CallSite> {
        let header = &self.data(call).header;
        (header.opcode.is_call() && !header.flags.contains(Flags::ERASED))
            .then(|| &self.call_sites[header.call_site_id()])
    }

    /// The arguments of a `call`, `invoke` or `callbr`; none for other instructions. Argument `n`
    /// is operand `n + 1`.
    ///
    /// Where the parameter's type is `metadata`, a value of any other type stands for
    /// `metadata <type> <value>`.
    #[inline]
    #[track_caller]
    pub fn call_arguments(
        &self,
        call: Inst,
    ) -> impl ExactSizeIterator<Item = Value> + DoubleEndedIterator + Clone {
        self.values(self.call_site(call).map_or(&[], |site| {
            &self.raw_operands(call.id)[1..][..site.argument_count as usize]
        }))
    }

    /// The global that a direct call names. Its type may differ from the call's.
    #[inline(always)]
    #[track_caller]
    pub fn called_global(&self, call: Inst) -> Option<Global> {
        let data = self.data(call);
        if !data.header.opcode.is_call() {
            return None;
        }
        let &callee = self.body().operands_of(data).first()?;
        (callee.tag() == Tag::Global).then(|| self.global_handle(callee.payload()))
    }

    /// The attributes that a call itself has at one place.
    #[inline]
    #[track_caller]
    pub fn call_attributes(&self, call: Inst, place: Place) -> &Attributes {
        self.call_site(call)
            .map_or(Attributes::EMPTY, |site| site.attributes.get(place))
    }

    /// Whether a call, or the function that it directly calls, has this attribute.
    #[track_caller]
    pub fn call_has(&self, call: Inst, place: Place, kind: AttributeKind) -> bool {
        self.call_attributes(call, place).has(kind)
            || self
                .called_global(call)
                .map(|callee| self.global(callee))
                .is_some_and(|callee| {
                    self.call_site(call)
                        .is_some_and(|site| site.function_type == callee.value_type)
                        && callee.attributes(place).has(kind)
                })
    }

    /// The calling convention of a call.
    #[track_caller]
    pub fn calling_convention(&self, call: Inst) -> Option<CallingConvention> {
        self.call_site(call).map(|site| site.convention)
    }

    /// The `tail`, `musttail` or `notail` of a call.
    #[inline]
    #[track_caller]
    pub fn tail_kind(&self, call: Inst) -> Option<TailKind> {
        let header = &self.data(call).header;
        (header.opcode == Opcode::Call).then(|| header.tail())?
    }

    /// The operand bundles of a call: each one's tag, and the positions of its operands.
    #[track_caller]
    pub fn bundles(&self, call: Inst) -> impl Iterator<Item = (&BStr, std::ops::Range<usize>)> {
        self.call_site(call).into_iter().flat_map(|site| {
            site.bundles
                .iter()
                .scan(1 + site.argument_count as usize, |next, (tag, count)| {
                    let start = std::mem::replace(next, *next + *count as usize);
                    Some((BStr::new(tag), start..*next))
                })
        })
    }

    /// The `!dbg` location of an instruction.
    #[inline]
    #[track_caller]
    pub fn location_of(&self, inst: Inst) -> Option<Metadata> {
        self.metadata(self.body().attachments_of(self.data(inst)).0)
    }

    /// The metadata attached to an instruction, with the names, apart from its `!dbg` location.
    #[inline]
    #[track_caller]
    pub fn attachments(&self, inst: Inst) -> impl ExactSizeIterator<Item = (&BStr, Metadata)> {
        let others = self.body().attachments_of(self.data(inst)).1;
        others.iter().map(|&[name, id]| {
            (
                BStr::new(&self.strings[name]),
                Metadata {
                    owner: self.stamp_of(MetadataId(id).raw()),
                    id,
                },
            )
        })
    }

    /// The node attached under this name, which is given without its `!`.
    #[inline]
    #[track_caller]
    pub fn attachment(&self, inst: Inst, name: impl AsRef<[u8]>) -> Option<Metadata> {
        match name.as_ref() {
            b"dbg" => self.location_of(inst),
            name => self
                .attachments(inst)
                .find(|entry| entry.0 == name)
                .map(|entry| entry.1),
        }
    }

    #[inline]
    #[track_caller]
    pub(crate) fn record_data(&self, record: Record) -> &InstData {
        self.data(record.row())
    }

    fn only_records<'a>(
        &'a self,
        rows: impl Iterator<Item = (RowId, &'a InstData)>,
    ) -> impl Iterator<Item = Record> {
        rows.filter(|(_, data)| data.header.is_record())
            .map(|(id, _)| Record {
                owner: self.body().stamp,
                id,
            })
    }

    /// All debug records, in order.
    pub fn records(&self) -> impl Iterator<Item = Record> {
        self.only_records(self.body().rows())
    }

    /// The debug records between an instruction and the one before it, in order.
    #[track_caller]
    pub fn records_before(&self, inst: Inst) -> impl Iterator<Item = Record> {
        let body = self.body();
        let is_record = |(_, data): &(RowId, &InstData)| data.header.is_record();
        let earlier = body
            .rows_back_from(self.data(inst).previous)
            .take_while(is_record);
        let first = earlier.last().map_or(inst.id, |(id, _)| id);
        self.only_records(body.rows_from(first).take_while(is_record))
    }

    /// The debug records that mention a value, newest first, once for each mention.
    #[track_caller]
    pub fn debug_uses<V: Into<Value>>(
        &self,
        value: V,
    ) -> impl Iterator<Item = Record> + use<'_, V> {
        self.only_records(
            self.slots_using(self.own(value))
                .map(|(id, _)| (id, self.body().inst(id))),
        )
    }

    /// The instruction that a record precedes.
    #[track_caller]
    #[doc(hidden)]
    pub fn record_position(&self, record: Record) -> Option<Inst> {
        self.next(record.row())
    }

    /// What a record says.
    #[track_caller]
    pub fn record_kind(&self, record: Record) -> RecordKind {
        self.record_data(record).header.record_kind()
    }

    #[track_caller]
    fn record_metadata(&self, record: Record, position: usize) -> Option<Metadata> {
        let raw = self
            .body()
            .operands_of(self.record_data(record))
            .get(position)?;
        self.metadata(MetadataId(raw.payload()))
            .filter(|_| raw.tag() == Tag::Metadata)
    }

    /// A record's `!DILocalVariable`, or its `!DILabel`. There is none once the record is erased.
    #[track_caller]
    pub fn record_variable(&self, record: Record) -> Option<Metadata> {
        self.record_metadata(record, 0)
    }

    /// A record's `!DIExpression`.
    #[track_caller]
    pub fn record_expression(&self, record: Record) -> Option<Metadata> {
        self.record_metadata(record, 1)
    }

    /// A record's `!DILocation`.
    #[track_caller]
    pub fn record_location(&self, record: Record) -> Option<Metadata> {
        self.location_of(record.row())
    }

    /// The values that a record describes its variable by: usually one, and any number in a
    /// `!DIArgList`.
    #[track_caller]
    pub fn record_values(&self, record: Record) -> impl ExactSizeIterator<Item = Value> + Clone {
        let data = self.record_data(record);
        self.values(
            self.body()
                .operands_of(data)
                .get(data.header.record_prefix()..)
                .unwrap_or(&[]),
        )
    }

    /// The further parts of a `#dbg_assign`.
    #[track_caller]
    #[doc(hidden)]
    pub fn record_assignment(&self, record: Record) -> Option<Assignment> {
        (self.record_kind(record) == RecordKind::Assign).then_some(())?;
        let id = self.record_metadata(record, 2)?;
        let address_expression = self.record_metadata(record, 3)?;
        Some(Assignment {
            id,
            address_expression,
            address: self.operand(record.row(), 4),
        })
    }
}

impl Record {
    /// Records are rows of the instruction table.
    #[inline]
    pub(crate) fn row(self) -> Inst {
        Inst {
            owner: self.owner,
            id: self.id,
        }
    }
}
