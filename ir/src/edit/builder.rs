//! A place to insert at, and the one path by which every new instruction gets in.

use super::FunctionEditor;
use crate::diagnostic::{Code, Result};
use crate::model::function::{Attachments, Header, InstData, RowId};
use crate::model::handle::Raw;
use crate::model::metadata::MetadataId;
use crate::{
    Block, Flags, Inst, Metadata, NodeKind, Op, Opcode, Ordering, Record, RecordKind, Type, Value,
};
use smallvec::SmallVec;
use std::ops::{Deref, DerefMut};

/// Inserts instructions at one place, each after the last. It dereferences to its
/// [`FunctionEditor`].
///
/// Every call is checked as it is made. A new instruction inherits the debug location of its
/// surroundings.
///
/// ```
/// use irpipe::{Flags, Module, Type};
///
/// let module = Module::new();
/// let mut f = module.define(module.declare_function("next", Type::I32, &[Type::I32])?)?;
/// let entry = f.add_block("entry");
/// let mut b = f.at_end(entry);
/// let (x, one) = (b.argument(0), b.int(Type::I32, 1));
/// let sum = b.named("sum").with_flags(Flags::NSW).add(x, one)?;
/// assert!(b.fadd(sum, sum).is_err());
/// b.ret(sum)?;
/// assert!(f.to_string().contains("%sum = add nsw i32 %0, 1"));
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
pub struct Builder<'e, 'm> {
    editor: &'e mut FunctionEditor<'m>,
    place: Place,
    /// The instruction whose location is inherited, where the place was given by one.
    model: Option<Inst>,
    options: Options,
}

/// A place is checked when something is inserted, so that naming one cannot fail.
#[derive(Clone, Copy)]
enum Place {
    Before(Inst),
    After(Inst),
    Top(Block),
    End(Block),
}

/// What has been asked for the next instruction.
#[derive(Default)]
struct Options {
    name: SmallVec<[u8; 32]>,
    flags: Flags,
    align: Option<u64>,
    ordering: Option<Ordering>,
    sync_scope: Option<u32>,
    /// The outer `None` means that the location is inherited.
    location: Option<Option<Metadata>>,
}

impl<'m> Deref for Builder<'_, 'm> {
    type Target = FunctionEditor<'m>;

    #[inline]
    fn deref(&self) -> &FunctionEditor<'m> {
        self.editor
    }
}

impl<'m> DerefMut for Builder<'_, 'm> {
    #[inline]
    fn deref_mut(&mut self) -> &mut FunctionEditor<'m> {
        self.editor
    }
}

impl<'m> FunctionEditor<'m> {
    #[inline]
    fn builder(&mut self, place: Place, model: Option<Inst>) -> Builder<'_, 'm> {
        Builder {
            editor: self,
            place,
            model,
            options: Options::default(),
        }
    }

    /// Inserts just before an instruction, below any debug records.
    #[inline]
    pub fn before(&mut self, inst: Inst) -> Builder<'_, 'm> {
        self.builder(Place::Before(inst), Some(inst))
    }

    /// Inserts just after an instruction, above any debug records.
    #[inline]
    pub fn after(&mut self, inst: Inst) -> Builder<'_, 'm> {
        self.builder(Place::After(inst), Some(inst))
    }

    /// Inserts at the very top of a block, which is the place for phis.
    #[inline]
    pub fn at_top(&mut self, block: Block) -> Builder<'_, 'm> {
        self.builder(Place::Top(block), None)
    }

    /// Inserts at the first place of a block where ordinary code may stand: below its phis and any
    /// exception pad.
    pub fn at_start(&mut self, block: Block) -> Builder<'_, 'm> {
        let is_fixed =
            |&inst: &Inst| self.opcode(inst) == Opcode::Phi || self.opcode(inst).is_pad();
        let last = self
            .owns(block)
            .then(|| {
                self.view()
                    .instructions_in(block)
                    .take_while(is_fixed)
                    .last()
            })
            .flatten();
        self.builder(last.map_or(Place::Top(block), Place::After), None)
    }

    /// Appends to a block that has no terminator yet.
    #[inline]
    pub fn at_end(&mut self, block: Block) -> Builder<'_, 'm> {
        self.builder(Place::End(block), None)
    }

    /// Inserts at the first place where an instruction's result or an argument can be used.
    ///
    /// That is below the other phis for a phi, below the entry block's allocas for an argument, and
    /// on the normal edge for an `invoke` or `callbr`; this splits that edge [if need
    /// be](Self::block_for_result). A phi in the block of a `catchswitch` has no such place.
    #[track_caller]
    pub fn after_definition(&mut self, value: impl Into<Value>) -> Result<Builder<'_, 'm>> {
        let value = self.live(value).map(|raw| self.value(raw))?;
        let Some(inst) = value.as_inst() else {
            return Ok(self.builder(self.below_entry_allocas()?, None));
        };
        let block = match self.op(inst) {
            Op::Invoke { .. } | Op::CallBr { .. } => self.block_for_result(inst, 0, "")?,
            Op::Phi { .. } | Op::CatchSwitch { .. } => self.block_of(inst),
            _ => return Ok(self.after(inst)),
        };
        if self
            .terminator(block)
            .is_some_and(|last| self.opcode(last) == Opcode::CatchSwitch)
        {
            let message = format!(
                "no instruction can follow {} in {}",
                self.display(value),
                self.display(block)
            );
            let error = self
                .refusal(Code::PadPosition, message)
                .note("the block of a `catchswitch` holds only phis");
            return Err(error.help("insert at the start of its handlers"));
        }
        let model = self.location_of(inst).map(|_| inst);
        Ok(Builder {
            model,
            ..self.at_start(block)
        })
    }

    #[track_caller]
    fn below_entry_allocas(&self) -> Result<Place> {
        let Some(entry) = self.view().blocks().next() else {
            let message = format!("{} has no entry block yet", self.display(self.global));
            return Err(self
                .refusal(Code::InvalidEdit, message)
                .help("call `add_block` first"));
        };
        let is_leading = |inst: &Inst| {
            self.opcode(*inst) == Opcode::Alloca
                && !self.is_erased(*inst)
                && self.block_of(*inst) == entry
        };
        let first = self
            .last_entry_alloca
            .filter(|&known| self.owns(known))
            .filter(is_leading);
        let first = first.or_else(|| self.view().instructions_in(entry).next().filter(is_leading));
        let last = std::iter::successors(first, |&inst| self.next(inst).filter(is_leading)).last();
        Ok(last.map_or(Place::Top(entry), Place::After))
    }

    /// Adds an alloca after those at the top of the entry block, wherever code is being inserted.
    ///
    /// A slot made here dominates all its uses, does not grow the stack in a loop, and is one that
    /// `mem2reg` promotes.
    #[track_caller]
    pub fn entry_alloca(&mut self, ty: Type, name: impl AsRef<[u8]>) -> Result<Value> {
        let slot = self
            .builder(self.below_entry_allocas()?, None)
            .named(name)
            .alloca(ty)?;
        self.last_entry_alloca = slot.as_inst();
        Ok(slot)
    }

    /// Gives all instructions made from now on this location, in place of an inherited one.
    #[track_caller]
    pub fn set_current_location(&mut self, location: Option<Metadata>) -> Result<()> {
        if let Some(location) = location {
            self.check_attachment(b"dbg", location)?;
        }
        self.current_location = location;
        Ok(())
    }
}

impl Builder<'_, '_> {
    /// Goes on at the end of another block.
    pub fn switch_to(&mut self, block: Block) {
        self.place = Place::End(block);
        self.model = None;
    }

    /// The block that instructions go into. A phi's entry for the code just built names this one.
    #[track_caller]
    pub fn current_block(&self) -> Block {
        match self.place {
            Place::Before(inst) | Place::After(inst) => self.block_of(inst),
            Place::Top(block) | Place::End(block) => block,
        }
    }

    /// Names the next instruction, if it has a result.
    #[inline]
    pub fn named(&mut self, name: impl AsRef<[u8]>) -> &mut Self {
        self.options.name = SmallVec::from_slice(name.as_ref());
        self
    }

    /// Gives the next instruction these flags.
    pub fn with_flags(&mut self, flags: Flags) -> &mut Self {
        self.options.flags = self.options.flags | flags;
        self
    }

    /// Gives the next alloca or memory access this alignment, in bytes. Without one, it has its
    /// type's.
    pub fn aligned(&mut self, bytes: impl Into<Option<u64>>) -> &mut Self {
        self.options.align = bytes.into();
        self
    }

    /// Makes the next load or store atomic. It must also be [`aligned`](Self::aligned).
    pub fn atomic(&mut self, ordering: Ordering) -> &mut Self {
        self.options.ordering = Some(ordering);
        self
    }

    /// Gives the next atomic instruction a `syncscope`.
    pub fn in_sync_scope(&mut self, scope: impl AsRef<[u8]>) -> &mut Self {
        self.options.sync_scope = Some(self.strings.intern_slice(scope.as_ref()));
        self
    }

    /// Gives the next instruction this `!dbg` location, or none, in place of an inherited one.
    #[inline]
    pub fn located(&mut self, location: impl Into<Option<Metadata>>) -> &mut Self {
        self.options.location = Some(location.into());
        self
    }

    /// Takes the alignment and the volatility that were asked for, where a call expresses them in
    /// its arguments.
    pub(super) fn take_access_options(&mut self) -> (Option<u64>, bool) {
        let is_volatile = self.options.flags.contains(Flags::VOLATILE);
        self.options.flags = self.options.flags - Flags::VOLATILE;
        (self.options.align.take(), is_volatile)
    }

    /// The block, and the row to insert before.
    #[inline]
    #[track_caller]
    fn resolve(&self) -> Result<(Block, RowId)> {
        match self.place {
            Place::Before(inst) | Place::After(inst) => self.live(inst)?,
            Place::Top(block) | Place::End(block) => self.live(block)?,
        };
        let next = match self.place {
            Place::Before(inst) => inst.id,
            Place::After(inst) => self.data(inst).next,
            Place::Top(block) => self.block_data(block).first,
            Place::End(_) => RowId::NONE,
        };
        Ok((self.current_block(), next))
    }

    /// Makes the next insertion follow this row.
    #[inline]
    fn advance(&mut self, id: RowId) {
        if matches!(self.place, Place::After(_) | Place::Top(_)) {
            self.place = Place::After(self.inst_handle(id));
        }
    }

    fn inherited_location(&self, opcode: Opcode, block: Block, next: RowId) -> Option<Metadata> {
        if matches!(opcode, Opcode::Phi | Opcode::Alloca) {
            return None;
        }
        let nearby = || self.location_of(self.model.or_else(|| self.neighbour(block, next))?);
        // A call in a function with debug info must have a location, and line 0 stands for "no
        // particular line".
        let line_zero = || {
            if !opcode.is_call() {
                return None;
            }
            let subprogram = self.info().attachment("dbg")?;
            self.location(0, 0, subprogram, None).ok()
        };
        self.current_location.or_else(nearby).or_else(line_zero)
    }

    /// The first instruction from the row `next` on or, at the end of a block, its last.
    fn neighbour(&self, block: Block, next: RowId) -> Option<Inst> {
        let body = self.body();
        let is_instruction = |(_, data): &(RowId, &InstData)| !data.header.is_record();
        let (id, _) = match next {
            RowId::NONE => body
                .rows_back_from(body.block(block.id).last)
                .find(is_instruction)?,
            _ => body.rows_from(next).find(is_instruction)?,
        };
        Some(self.inst_handle(id))
    }

    /// Puts in a header what has been asked for its instruction.
    #[inline]
    #[track_caller]
    fn apply(&self, options: &Options, header: &mut Header) -> Result<()> {
        header.flags = header.flags | options.flags;
        if options.align.is_some() {
            self.align_header(header, options.align)?;
        }
        if let Some(ordering) = options.ordering {
            if !matches!(header.opcode, Opcode::Load | Opcode::Store) {
                let message = format!("`atomic` does not apply to `{}`", header.opcode);
                return Err(self.refusal(Code::InvalidEdit, message).help(
                    "it is for loads and stores; other atomics take their ordering as an argument",
                ));
            }
            header.set_orderings(ordering, None);
        }
        if let Some(scope) = options.sync_scope
            && !header.opcode.is_call()
            && header.ordering().is_some()
        {
            header.detail = scope;
        }
        Ok(())
    }

    /// Checks and inserts an instruction.
    #[track_caller]
    pub(crate) fn insert(
        &mut self,
        mut header: Header,
        operands: impl IntoIterator<Item = Value>,
    ) -> Result<Inst> {
        let options = std::mem::take(&mut self.options);
        let mut raw = SmallVec::<[Raw; 8]>::new();
        for operand in operands {
            raw.push(self.live(operand)?);
        }
        self.apply(&options, &mut header)?;
        if !header.is_record() {
            header.ty = self.check_types(&header, &raw)?.id;
        }
        if header.opcode.is_terminator() {
            for &operand in &raw {
                self.check_target(operand)?;
            }
        }
        let (block, next) = self.resolve()?;
        self.check_position(&header, block, next, RowId::NONE)?;
        if let Some(Some(location)) = options.location {
            self.check_attachment(b"dbg", location)?;
        }

        // All is checked, so nothing below can leave the body half changed.
        let location = options
            .location
            .unwrap_or_else(|| self.inherited_location(header.opcode, block, next));
        let attachments =
            Attachments::of_location(location.map_or(MetadataId::NULL, Metadata::stored));
        let author = self.editor.author();
        let body = self.editor.body_mut();
        let id = body.add_row(InstData::new(header, attachments), &raw, author);
        body.link_row(id, block.id, next, author);
        // A new function also notes its nameless values, so that another builder that is given one
        // can say whose it is.
        if header.ty != Type::VOID.id && (self.is_new || !options.name.is_empty()) {
            self.editor.rename(id.raw(), &options.name);
        }
        if header.opcode == Opcode::GetElementPtr {
            self.editor.lint_new_gep(self.inst_handle(id));
        }
        self.advance(id);
        Ok(self.inst_handle(id))
    }

    /// Inserts a copy of an instruction of this function, with its operands, flags and metadata,
    /// but not its name.
    #[track_caller]
    pub fn copy(&mut self, inst: Inst) -> Result<Inst> {
        self.live(inst)?;
        let data = *self.data(inst);
        let operands = Vec::from_iter(self.operands(inst));
        let location = self.options.location.replace(None);
        let copy = self.insert(data.header, operands)?;
        self.editor.body_mut().inst_mut(copy.id).attachments = data.attachments;
        if let Some(location) = location {
            self.set_location(copy, location)?;
        }
        Ok(copy)
    }

    /// Moves an instruction here. The debug records before it stay where they are.
    #[track_caller]
    pub fn move_here(&mut self, inst: Inst) -> Result<()> {
        self.live(inst)?;
        let (block, next) = self.resolve()?;
        if next != inst.id {
            self.check_position(&self.data(inst).header, block, next, inst.id)?;
            let author = self.editor.author();
            let body = self.editor.body_mut();
            body.move_rows(&[inst.id], block.id, next, author);
            body.changed(inst.id, author);
        }
        self.advance(inst.id);
        Ok(())
    }

    /// Moves all that stands between the phis and the terminator of another block here, with its
    /// debug records.
    #[track_caller]
    #[doc(hidden)]
    pub fn move_code_here(&mut self, source: Block) -> Result<()> {
        self.live(source)?;
        let (block, next) = self.resolve()?;
        if block == source {
            let message = format!(
                "cannot move the code of {} into itself",
                self.display(block)
            );
            return Err(self
                .refusal(Code::InvalidEdit, message)
                .help("move single instructions with `move_here`"));
        }
        let is_code = |data: &InstData| {
            data.header.opcode != Opcode::Phi && !data.header.opcode.is_terminator()
        };
        let rows = self.body().rows_from(self.block_data(source).first);
        let moved: Vec<RowId> = rows
            .filter(|(_, data)| is_code(data))
            .map(|(id, _)| id)
            .collect();
        let (Some(&first), Some(&last)) = (moved.first(), moved.last()) else {
            return Ok(());
        };
        // Only the first can be a pad, so where it may stand, the others may follow.
        self.check_position(&self.body().inst(first).header, block, next, RowId::NONE)?;

        let author = self.editor.author();
        self.editor
            .body_mut()
            .move_rows(&moved, block.id, next, author);
        self.advance(last);
        Ok(())
    }

    #[track_caller]
    fn record(
        &mut self,
        kind: RecordKind,
        nodes: &[(Metadata, NodeKind)],
        value: Option<Value>,
        location: Metadata,
    ) -> Result<Record> {
        for &(node, wanted) in nodes.iter().chain(&[(location, NodeKind::Location)]) {
            self.live(node)?;
            if self.as_node(node).is_none_or(|node| node.kind() != wanted) {
                let error = self.refusal(
                    Code::InvalidMetadata,
                    format!("`#{kind}` needs a !{wanted} here"),
                );
                return Err(error
                    .help("the order is the value, its variable, an expression and a location"));
            }
        }
        // The source may have declared it with the four parameters that it had long ago. The
        // printer goes by that.
        if let Some(intrinsic) = kind.intrinsic().filter(|_| self.spells_records_as_calls())
            && self.find_global(intrinsic).is_none()
        {
            let parameters = &[Type::METADATA; 3][..nodes.len() + value.iter().len()];
            self.declare_function(intrinsic, Type::VOID, parameters)?;
        }
        let row = self.located(location).insert(
            Header::record(kind),
            nodes.iter().map(|node| node.0.into()).chain(value),
        )?;
        Ok(Record {
            owner: row.owner,
            id: row.id,
        })
    }

    /// `#dbg_value`: from here on, `variable` has this value. For a release before 19 it is printed
    /// as a call.
    #[track_caller]
    pub fn debug_value(
        &mut self,
        value: impl Into<Value>,
        variable: Metadata,
        expression: Metadata,
        location: Metadata,
    ) -> Result<Record> {
        let nodes = [
            (variable, NodeKind::LocalVariable),
            (expression, NodeKind::Expression),
        ];
        self.record(RecordKind::Value, &nodes, Some(value.into()), location)
    }

    /// `#dbg_declare`: `variable` lives at this address.
    #[track_caller]
    pub fn debug_declare(
        &mut self,
        address: impl Into<Value>,
        variable: Metadata,
        expression: Metadata,
        location: Metadata,
    ) -> Result<Record> {
        let nodes = [
            (variable, NodeKind::LocalVariable),
            (expression, NodeKind::Expression),
        ];
        self.record(RecordKind::Declare, &nodes, Some(address.into()), location)
    }

    /// `#dbg_label`: the source's `label` is here.
    #[track_caller]
    pub fn debug_label(&mut self, label: Metadata, location: Metadata) -> Result<Record> {
        self.record(
            RecordKind::Label,
            &[(label, NodeKind::Label)],
            None,
            location,
        )
    }
}
