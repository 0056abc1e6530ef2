//! Reading a function body.

mod arena;
mod body;
mod header;
mod history;
mod index;
mod names;
mod op;
mod parts;
mod users;
mod uses;

use crate::model::handle::{Raw, Tag};
use crate::{Block, Global, GlobalInfo, Inst, Module, Opcode, Type, Value};
use bstr::BStr;
use std::ops::Deref;

pub(crate) use arena::Draft;
pub(crate) use body::{
    ArgumentData, Attachments, BlockData, Body, InstData, NO_OFFSET, UseListOrder,
};
pub use header::{CallSite, Header};
pub(crate) use header::{Detail, NO_CALL_SITE};
pub use history::Author;
pub(crate) use history::{AuthorId, NewEdge, NewValue};
pub(crate) use index::{BlockId, RowId, SlotId};
pub(crate) use names::{Name, Numbering};
pub use op::Op;
pub use parts::Assignment;
pub(crate) use parts::SHORT_PHI;
pub use users::Use;

/// A function that has a body, for reading. It dereferences to its [`Module`], so `f.type_kind(..)`
/// and `f.int(..)` work on it too.
///
/// # Panics
/// Every method that is given an instruction, block or value of another function panics, and names
/// both functions. The pass manager reports that as the pass's fault. The
/// [editor](crate::FunctionEditor) returns an error instead.
///
/// ```
/// use irpipe::{Module, Op};
///
/// let module: Module = "define i32 @double(i32 %x) {\n  %y = mul i32 %x, 2\n  ret i32 %y\n}".parse()?;
/// let f = module.functions().next().unwrap();
/// let first = f.instructions().next().unwrap();
/// assert!(matches!(f.op(first), Op::Mul { lhs, rhs, .. } if lhs == f.argument(0) && f.as_int(rhs) == Some(2)));
/// assert_eq!(f.uses(first).count(), 1);
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
pub struct Function<'m> {
    pub(crate) module: &'m Module,
    pub(crate) global: Global,
    pub(crate) holder: Holder<'m>,
}

/// One type serves readers and the editor, so that the editor can dereference to a `Function`.
pub(crate) enum Holder<'m> {
    Shared(&'m Body),
    Lent(Box<Body>),
}

impl Deref for Function<'_> {
    type Target = Module;

    #[inline]
    fn deref(&self) -> &Module {
        self.module
    }
}

impl<'m> Function<'m> {
    pub(crate) fn shared(module: &'m Module, global: Global, body: &'m Body) -> Self {
        Self {
            module,
            global,
            holder: Holder::Shared(body),
        }
    }

    #[inline(always)]
    pub(crate) fn body(&self) -> &Body {
        match &self.holder {
            Holder::Shared(body) => body,
            Holder::Lent(body) => body,
        }
    }

    /// The module that it belongs to.
    #[inline]
    pub fn module(&self) -> &'m Module {
        self.module
    }

    /// The function as a global of its module.
    #[inline]
    pub fn as_global(&self) -> Global {
        self.global
    }

    /// Its linkage, attributes and so on.
    #[inline]
    pub fn info(&self) -> &'m GlobalInfo {
        let slot = self.module.globals.slot(self.global.id);
        slot.own_view.get().map_or(&slot.info, |changed| changed)
    }

    /// Its name, without the `@`.
    pub fn name(&self) -> &'m BStr {
        self.info().name()
    }

    /// The type that it returns.
    pub fn return_type(&self) -> Type {
        self.signature(self.info().value_type)
            .map_or(Type::VOID, |signature| signature.0)
    }

    /// A counter that rises with every change to the body.
    #[inline]
    pub fn revision(&self) -> u64 {
        self.body().revision
    }

    /// A counter that rises with every change to the blocks or the edges between them.
    #[inline]
    #[doc(hidden)]
    pub fn cfg_revision(&self) -> u64 {
        self.body().cfg_revision
    }

    #[inline(always)]
    pub(crate) fn value(&self, raw: Raw) -> Value {
        Value {
            owner: if raw.is_local() {
                self.body().stamp
            } else {
                self.module.stamp_of(raw)
            },
            raw,
        }
    }

    #[inline]
    pub(crate) fn inst_handle(&self, id: RowId) -> Inst {
        Inst {
            owner: self.body().stamp,
            id,
        }
    }

    #[inline]
    pub(crate) fn block_handle(&self, id: BlockId) -> Block {
        Block {
            owner: self.body().stamp,
            id,
        }
    }

    /// Whether the value may be used here: it is this function's, or its module's.
    #[inline(always)]
    #[doc(hidden)]
    pub fn owns(&self, value: impl Into<Value>) -> bool {
        let value = value.into();
        value == self.value(value.raw)
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn own(&self, value: impl Into<Value>) -> Raw {
        let value = value.into();
        if !self.owns(value) {
            self.refuse(value);
        }
        value.raw
    }

    #[cold]
    #[track_caller]
    fn refuse(&self, value: Value) -> ! {
        panic!("{}", self.foreign_value(value).message())
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn data(&self, inst: Inst) -> &InstData {
        if inst.owner != self.body().stamp {
            self.refuse(inst.into());
        }
        self.body().inst(inst.id)
    }

    #[inline]
    #[track_caller]
    pub(crate) fn block_data(&self, block: Block) -> &BlockData {
        if block.owner != self.body().stamp {
            self.refuse(block.into());
        }
        self.body().block(block.id)
    }

    #[inline]
    pub(crate) fn raw_operands(&self, id: RowId) -> &[Raw] {
        self.body().operands_of(self.body().inst(id))
    }

    /// The arguments.
    pub fn arguments(
        &self,
    ) -> impl ExactSizeIterator<Item = Value> + DoubleEndedIterator + Clone + use<> {
        let owner = self.body().stamp;
        (0..self.body().arena.arguments().len() as u32).map(move |at| Value {
            owner,
            raw: Raw::new(Tag::Argument, at),
        })
    }

    /// The argument at this position.
    ///
    /// # Panics
    /// If there is none.
    #[track_caller]
    pub fn argument(&self, at: usize) -> Value {
        let count = self.arguments().len();
        assert!(
            at < count,
            "{} has {count} arguments, so none at position {at}",
            self.display(self.global)
        );
        self.value(Raw::new(Tag::Argument, at as u32))
    }

    /// The entry block.
    ///
    /// # Panics
    /// If the function is under construction and has no block yet.
    #[inline]
    #[track_caller]
    pub fn entry(&self) -> Block {
        assert!(
            self.body().first_block != BlockId::NONE,
            "{} has no blocks yet",
            self.display(self.global)
        );
        self.block_handle(self.body().first_block)
    }

    /// The blocks, in order.
    #[inline]
    pub fn blocks(&self) -> impl Iterator<Item = Block> + Clone {
        self.body()
            .block_rows()
            .map(|(id, _)| self.block_handle(id))
    }

    #[inline]
    fn only_instructions<'a>(
        &'a self,
        rows: impl Iterator<Item = (RowId, &'a InstData)> + Clone,
    ) -> impl Iterator<Item = Inst> + Clone {
        let owner = self.body().stamp;
        rows.filter(|(_, data)| !data.header.is_record())
            .map(move |(id, _)| Inst { owner, id })
    }

    /// All instructions, in order. Debug records are not instructions.
    #[inline]
    pub fn instructions(&self) -> impl Iterator<Item = Inst> + Clone {
        self.only_instructions(self.body().rows())
    }

    /// The instructions of one block, in order.
    #[inline]
    #[track_caller]
    pub fn instructions_in(&self, block: Block) -> impl DoubleEndedIterator<Item = Inst> + Clone {
        let owner = self.body().stamp;
        self.body()
            .rows_of(self.block_data(block))
            .filter(|(_, data)| !data.header.is_record())
            .map(move |(id, _)| Inst { owner, id })
    }

    /// The phis at the top of a block.
    #[inline]
    #[track_caller]
    pub fn phis(&self, block: Block) -> impl Iterator<Item = Inst> + Clone {
        self.instructions_in(block)
            .take_while(|&inst| self.opcode(inst) == Opcode::Phi)
    }

    /// The first instruction of a block that is not a phi.
    #[inline]
    #[track_caller]
    pub fn first_non_phi(&self, block: Block) -> Option<Inst> {
        self.instructions_in(block)
            .find(|&inst| self.opcode(inst) != Opcode::Phi)
    }

    /// The last instruction of a block, if it is a terminator.
    #[inline]
    #[track_caller]
    pub fn terminator(&self, block: Block) -> Option<Inst> {
        let last = self.block_data(block).last;
        self.only_instructions(self.body().rows_back_from(last))
            .next()
            .filter(|&inst| self.opcode(inst).is_terminator())
    }

    /// The instruction after this one in its block.
    #[inline]
    #[track_caller]
    pub fn next(&self, inst: Inst) -> Option<Inst> {
        self.only_instructions(self.body().rows_from(self.data(inst).next))
            .next()
    }

    /// The instruction before this one in its block.
    #[inline]
    #[track_caller]
    pub fn previous(&self, inst: Inst) -> Option<Inst> {
        self.only_instructions(self.body().rows_back_from(self.data(inst).previous))
            .next()
    }

    /// The block that holds an instruction, or held it until it was erased.
    #[inline]
    #[track_caller]
    pub fn block_of(&self, inst: Inst) -> Block {
        self.block_handle(self.data(inst).block)
    }

    /// Whether `first` stands earlier than `second` in one and the same block. It takes constant
    /// time, after a first call that numbers the function.
    #[inline]
    #[track_caller]
    pub fn comes_before(&self, first: Inst, second: Inst) -> bool {
        let body = self.body();
        // The rows of a body that is as it was read are in order.
        let position = |inst: Inst| {
            if body.revision == 0 {
                inst.index() as u64
            } else {
                body.positions()[inst.index()]
            }
        };
        self.data(first).block == self.data(second).block && position(first) < position(second)
    }

    /// The size that a table needs to be indexed by [`Inst::index`].
    #[inline]
    pub fn instruction_capacity(&self) -> usize {
        self.body().arena.instructions().len()
    }

    /// The size that a table needs to be indexed by [`Block::index`].
    #[inline]
    pub fn block_capacity(&self) -> usize {
        self.body().arena.blocks().len()
    }

    /// The position of a terminator's first target among its operands. The other targets are the
    /// blocks after it.
    #[inline]
    pub(crate) fn first_target(&self, data: &InstData) -> usize {
        match data.header.opcode {
            Opcode::Invoke | Opcode::CallBr => {
                self.call_sites[data.header.call_site_id()].first_target()
            }
            opcode if opcode.is_terminator() => 0,
            _ => data.operand_count as usize,
        }
    }

    /// The blocks that a terminator can go to, once for each edge; none for other instructions.
    #[inline]
    #[track_caller]
    pub fn targets(&self, inst: Inst) -> impl DoubleEndedIterator<Item = Block> + Clone {
        self.blocks_among(&self.raw_operands(inst.id)[self.first_target(self.data(inst))..])
    }

    #[inline]
    fn blocks_among<'a>(
        &self,
        operands: &'a [Raw],
    ) -> impl DoubleEndedIterator<Item = Block> + Clone + use<'a> {
        let owner = self.body().stamp;
        operands
            .iter()
            .filter(|raw| raw.tag() == Tag::Block)
            .map(move |raw| Block {
                owner,
                id: raw.block(),
            })
    }

    /// The blocks that a block can go to, once for each edge.
    #[inline]
    #[track_caller]
    pub fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> + Clone {
        let terminator = self.terminator(block).map(|inst| self.body().inst(inst.id));
        self.blocks_among(terminator.map_or(&[], |data| {
            &self.body().operands_of(data)[self.first_target(data)..]
        }))
    }

    /// The blocks that can go to a block, once for each edge, newest edge first.
    #[track_caller]
    pub fn predecessors(&self, block: Block) -> impl Iterator<Item = Block> {
        let edges = self
            .uses(block)
            .filter(|edge| edge.position() >= self.first_target(self.data(edge.user())));
        edges.map(|edge| self.block_of(edge.user()))
    }

    /// The type of any value. An instruction without a result has `void`, and a block has `label`.
    #[inline(always)]
    #[track_caller]
    pub fn type_of(&self, value: impl Into<Value>) -> Type {
        let value = value.into();
        match value.as_inst() {
            Some(inst) => self.ty(self.data(inst).header.ty),
            None => self.type_of_other(value),
        }
    }

    #[inline(never)]
    #[track_caller]
    fn type_of_other(&self, value: Value) -> Type {
        let raw = self.own(value);
        assert!(
            raw.tag() != Tag::Argument || !self.is_erased(self.value(raw)),
            "this argument went when the function's type was changed"
        );
        self.type_of_raw(raw)
    }

    #[inline(always)]
    pub(crate) fn type_of_raw(&self, raw: Raw) -> Type {
        if raw.is_local() {
            self.ty(self.body().local_type(raw))
        } else {
            self.module.type_of_raw(raw)
        }
    }

    /// The name of an instruction, argument, block or global, without its sigil. It is empty where
    /// there is none; [`display`](Self::display) spells any value.
    #[track_caller]
    pub fn name_of(&self, value: impl Into<Value>) -> &BStr {
        let raw = self.own(value);
        match raw.tag() {
            Tag::Global => self.globals.slot(raw.payload()).info.name(),
            _ if raw.is_local() => BStr::new(self.body().text_of(self.body().name_of(raw))),
            _ => BStr::new(""),
        }
    }

    /// The instruction, argument or block with this name, which is given without its `%`. This
    /// scans the function.
    pub fn find(&self, name: impl AsRef<[u8]>) -> Option<Value> {
        let body = self.body();
        let name = name.as_ref();
        body.locals()
            .find(|&raw| !name.is_empty() && body.text_of(body.name_of(raw)) == name)
            .map(|raw| self.value(raw))
    }

    /// Whether this is an instruction or block that has been erased, or an argument that the
    /// function no longer has.
    #[inline(always)]
    #[track_caller]
    pub fn is_erased(&self, value: impl Into<Value>) -> bool {
        let raw = self.own(value);
        match raw.tag() {
            Tag::Inst => self.body().inst(raw.row()).is_erased(),
            Tag::Block => self.body().block(raw.block()).erased,
            Tag::Argument => raw.payload() as usize >= self.body().arena.arguments().len(),
            _ => false,
        }
    }

    /// The block that a `blockaddress` constant of this function stands for.
    pub fn addressed_block(&self, address: Value) -> Option<Block> {
        self.body()
            .addresses
            .get(&address.raw)
            .filter(|_| self.owns(address))
            .map(|&id| self.block_handle(id))
    }

    /// Whether a `blockaddress` has been made of this block.
    #[track_caller]
    pub fn is_address_taken(&self, block: Block) -> bool {
        self.own(block);
        self.body().addresses.values().any(|&id| id == block.id)
    }

    /// Who made an instruction or block; nobody, if it was read from the source.
    #[track_caller]
    #[doc(hidden)]
    pub fn made_by(&self, value: impl Into<Value>) -> Option<Author> {
        let history = &self.body().history;
        history.author(history.of(self.own(value)).made)
    }

    /// Who last changed, moved or erased an instruction or block.
    #[track_caller]
    pub(crate) fn changed_by(&self, value: impl Into<Value>) -> Option<Author> {
        let history = &self.body().history;
        history.author(history.of(self.own(value)).changed)
    }

    /// Each edge that was added since the source was read and is still there, as its two blocks and
    /// its author, oldest first.
    pub(crate) fn new_edges(&self) -> impl DoubleEndedIterator<Item = (Block, Block, Author)> {
        let history = &self.body().history;
        let edges = history
            .edges
            .iter()
            .filter_map(|&NewEdge { from, to, author }| {
                Some((
                    self.block_handle(from),
                    self.block_handle(to),
                    history.author(author)?,
                ))
            });
        edges.filter(|&(from, to, _)| self.successors(from).any(|target| target == to))
    }

    /// Where an instruction or block starts in the module's [`Source`](crate::Source), if it came
    /// from there.
    #[track_caller]
    pub(crate) fn source_offset(&self, value: impl Into<Value>) -> Option<usize> {
        let raw = self.own(value);
        let offset = match raw.tag() {
            Tag::Inst => self.body().inst(raw.row()).offset,
            Tag::Block => self.body().block(raw.block()).offset,
            _ => NO_OFFSET,
        };
        (offset != NO_OFFSET).then_some(offset as usize)
    }
}
