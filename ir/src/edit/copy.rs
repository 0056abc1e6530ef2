//! Copying instructions and blocks, within a function or from another.
//!
//! A copy's operands are looked up in a [`ValueMap`], and the copy is entered there. Code may use
//! values that are defined further on, as a phi in a loop does. So the handles of all copies are
//! worked out first, which is possible because new rows are numbered in order, and the rows are
//! then written in one go.

use std::ops::Range;

use super::{Builder, FunctionEditor, Paths};
use crate::diagnostic::Result;
use crate::model::function::{Attachments, BlockId, Header, InstData, RowId};
use crate::model::handle::{Raw, Tag};
use crate::model::metadata::MetadataId;
use crate::support::hash::HashMap;
use crate::{Block, Function, Inst, Metadata, Opcode, Type, Value};

/// What takes the place of each value in a copy. Instructions, arguments, blocks, globals and
/// metadata can be entered.
///
/// A value that is not in the map stands for itself. A constant or a node is looked up as a whole,
/// and not searched for parts that are in the map.
///
/// ```
/// use irpipe::{Module, ValueMap};
///
/// let mut module: Module = "
///     define i32 @f(i32 %x, i32 %y) {
///     entry:
///       %twice = add i32 %x, %x
///       ret i32 %twice
///     }".parse()?;
/// let mut f = module.edit(module.find_global("f").unwrap())?;
/// let mut map = ValueMap::new();
/// map.insert(f.argument(0), f.argument(1));
/// let entry = f.entry();
/// let copies = f.copy_blocks(&[entry], ".copy", &mut map)?;
/// assert_eq!(map.get(entry), Some(copies[0].into()));
/// assert!(f.to_string().contains("%twice.copy = add i32 %y, %y"));
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct ValueMap(HashMap<Value, Value>);

impl ValueMap {
    /// A map in which every value stands for itself.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets `new` take the place of `old`.
    pub fn insert(&mut self, old: impl Into<Value>, new: impl Into<Value>) {
        self.0.insert(old.into(), new.into());
    }

    /// What was entered for a value.
    pub fn get(&self, old: impl Into<Value>) -> Option<Value> {
        self.0.get(&old.into()).copied()
    }

    /// What was entered for a value, or else the value itself.
    pub fn apply(&self, old: impl Into<Value>) -> Value {
        let old = old.into();
        self.get(old).unwrap_or(old)
    }
}

/// Blocks, read out of their function so that the same function can be written to.
#[derive(Default)]
struct Excerpt {
    blocks: Vec<ExcerptBlock>,
    rows: Vec<ExcerptRow>,
    operands: Vec<Operand>,
    attachments: Vec<[u32; 2]>,
    names: Vec<u8>,
}

/// The ranges here and in [`ExcerptRow`] are parts of the tables of an [`Excerpt`].
struct ExcerptBlock {
    original: Block,
    name: Range<usize>,
    rows: Range<usize>,
}

/// An instruction or a debug record.
struct ExcerptRow {
    original: Inst,
    header: Header,
    name: Range<usize>,
    operands: Range<usize>,
    location: MetadataId,
    attachments: Range<usize>,
}

/// An operand with its type, which cannot be asked for later if its function is out of sight by
/// then.
type Operand = (Value, Type);

/// Appends to a table, and returns the part that was added.
fn append<T>(table: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> Range<usize> {
    let start = table.len();
    table.extend(items);
    start..table.len()
}

impl Excerpt {
    #[track_caller]
    fn new(source: &Function, blocks: &[Block], paths: Option<&Paths>, suffix: &[u8]) -> Self {
        /// Most instructions have one operand or two.
        const OPERANDS_PER_ROW: usize = 2;
        let rows_of = |block| source.body().rows_from(source.block_data(block).first);
        let row_count = blocks.iter().copied().flat_map(rows_of).count();
        let mut excerpt = Self {
            blocks: Vec::with_capacity(blocks.len()),
            rows: Vec::with_capacity(row_count),
            operands: Vec::with_capacity(OPERANDS_PER_ROW * row_count),
            ..Self::default()
        };
        for &block in blocks {
            let start = excerpt.rows.len();
            for (id, data) in rows_of(block) {
                let original = source.inst_handle(id);
                let (location, mut attachments) = source.body().attachments_of(data);
                let mut header = data.header;
                let typed = |value| (value, source.type_of(value));
                let table = &mut excerpt.operands;
                let operands = match paths {
                    Some(paths) if header.opcode == Opcode::Phi && !header.is_record() => {
                        append(table, paths.entries(source, original).map(typed))
                    }
                    // A record need not be dominated by the values that it names.
                    Some(paths) if header.is_record() => {
                        let copied = |value: Value| match value.as_inst() {
                            Some(inst) if !paths.contains(source.block_of(inst)) => {
                                source.poison(source.type_of(inst))
                            }
                            _ => value,
                        };
                        append(table, source.operands(original).map(copied).map(typed))
                    }
                    Some(paths) if let Some(target) = paths.choice(source, original) => {
                        header = Header::new(Opcode::Br, Type::VOID);
                        // They are about the choice, which has been made.
                        attachments = &[];
                        append(table, [typed(target.into())])
                    }
                    _ => append(table, source.operands(original).map(typed)),
                };
                let row = ExcerptRow {
                    original,
                    header,
                    name: excerpt.add_name(source.name_of(original), suffix),
                    operands,
                    location,
                    attachments: append(&mut excerpt.attachments, attachments.iter().copied()),
                };
                excerpt.rows.push(row);
            }
            let name = excerpt.add_name(source.name_of(block), suffix);
            excerpt.blocks.push(ExcerptBlock {
                original: block,
                name,
                rows: start..excerpt.rows.len(),
            });
        }
        excerpt
    }

    /// The copy of a nameless value has no name either.
    fn add_name(&mut self, name: &[u8], suffix: &[u8]) -> Range<usize> {
        /// A copy of a copy gets a second suffix, so along a chain of inlined calls a name would
        /// grow without end.
        const LONGEST_STEM: usize = 64;
        if name.is_empty() || suffix.is_empty() {
            return append(&mut self.names, name.iter().copied());
        }
        let stem = name.iter().take(LONGEST_STEM);
        append(&mut self.names, stem.chain(suffix).copied())
    }
}

impl FunctionEditor<'_> {
    /// Copies blocks of this function to its end, with their debug records, and returns the copies
    /// in the same order.
    ///
    /// The copies refer to one another where the originals do, and their names end in `suffix`,
    /// after at most 64 bytes of the original's. Nothing branches to them yet, and the phis of the
    /// blocks that they go to have no entries for them.
    #[track_caller]
    pub fn copy_blocks(
        &mut self,
        blocks: &[Block],
        suffix: impl AsRef<[u8]>,
        map: &mut ValueMap,
    ) -> Result<Vec<Block>> {
        for &block in blocks {
            self.live(block)?;
        }
        self.paste(&Excerpt::new(self, blocks, None, suffix.as_ref()), map)
    }

    /// As [`copy_blocks`](Self::copy_blocks), from another function of the module. `map` must say
    /// what becomes of each argument, instruction and block of `source` that these blocks use but
    /// do not hold.
    ///
    /// # Panics
    /// If a block is not one of `source`'s.
    #[track_caller]
    pub fn copy_blocks_from(
        &mut self,
        source: &Function,
        blocks: &[Block],
        suffix: impl AsRef<[u8]>,
        map: &mut ValueMap,
    ) -> Result<Vec<Block>> {
        self.check_same_module(source)?;
        self.paste(&Excerpt::new(source, blocks, None, suffix.as_ref()), map)
    }

    /// As [`copy_blocks_from`](Self::copy_blocks_from), for the blocks of `paths`. A branch that is
    /// decided there becomes a plain one, and a phi has no entries for the edges that are left out.
    #[track_caller]
    #[doc(hidden)]
    pub fn copy_paths(
        &mut self,
        source: &Function,
        paths: &Paths,
        suffix: impl AsRef<[u8]>,
        map: &mut ValueMap,
    ) -> Result<Vec<Block>> {
        self.check_same_module(source)?;
        let blocks = paths.in_written_order(source);
        self.paste(
            &Excerpt::new(source, &blocks, Some(paths), suffix.as_ref()),
            map,
        )
    }

    #[track_caller]
    fn check_same_module(&self, source: &Function) -> Result<()> {
        if std::ptr::eq(self.module, source.module) {
            Ok(())
        } else {
            Err(self.foreign("function"))
        }
    }

    #[track_caller]
    fn paste(&mut self, excerpt: &Excerpt, map: &mut ValueMap) -> Result<Vec<Block>> {
        let first_block = BlockId::new(self.block_capacity());
        let first_row = RowId::new(self.instruction_capacity());
        map.0.reserve(excerpt.blocks.len() + excerpt.rows.len());
        for (block, id) in excerpt.blocks.iter().zip(first_block.onwards()) {
            map.insert(block.original, self.block_handle(id));
        }
        for (row, id) in excerpt.rows.iter().zip(first_row.onwards()) {
            map.insert(row.original, self.inst_handle(id));
        }

        // Everything is checked before anything is written to the function.
        let mut operands = Vec::with_capacity(excerpt.operands.len());
        for &operand in &excerpt.operands {
            operands.push(self.mapped_operand(operand, map)?);
        }
        let mut attachments = excerpt.attachments.clone();
        for [_, node] in &mut attachments {
            *node = self.mapped_node(MetadataId(*node), map)?.0;
        }
        let mut locations = Vec::with_capacity(excerpt.rows.len());
        for row in &excerpt.rows {
            locations.push(self.mapped_node(row.location, map)?);
        }

        let mut blocks = Vec::with_capacity(excerpt.blocks.len());
        for block in &excerpt.blocks {
            blocks.push(self.add_block(&excerpt.names[block.name.clone()]));
        }
        let author = self.author();
        for (block, copy) in excerpt.blocks.iter().zip(&blocks) {
            for at in block.rows.clone() {
                let row = &excerpt.rows[at];
                let body = self.body_mut();
                let others = &attachments[row.attachments.clone()];
                let attachments = Attachments::new(locations[at], others, |words| {
                    body.arena.add_attachments(words)
                });
                let data = InstData::new(row.header, attachments);
                let id = body.add_row(data, &operands[row.operands.clone()], author);
                body.link_row(id, copy.id, RowId::NONE, author);
                if !row.name.is_empty() {
                    self.rename(id.raw(), &excerpt.names[row.name.clone()]);
                }
            }
        }

        Ok(blocks)
    }

    #[track_caller]
    fn mapped_operand(&self, (operand, ty): Operand, map: &ValueMap) -> Result<Raw> {
        let mapped = map.apply(operand);
        // A debug record may mention a global that has been removed, and so may its copy.
        if mapped == operand && !operand.raw.is_local() {
            return Ok(operand.raw);
        }
        if self.is_copy_to_come(mapped) {
            return Ok(mapped.raw);
        }
        let raw = self
            .live(mapped)
            .map_err(|error| error.help("enter it in the `ValueMap` before copying"))?;
        self.check_has_type(raw, ty)?;
        Ok(raw)
    }

    /// Whether a value is a handle of this function for a row or block that is yet to be written.
    fn is_copy_to_come(&self, value: Value) -> bool {
        let is_past_end = match value.raw.tag() {
            Tag::Inst => value.raw.row().index() >= self.instruction_capacity(),
            Tag::Block => value.raw.block().index() >= self.block_capacity(),
            _ => false,
        };
        is_past_end && self.owns(value)
    }

    #[track_caller]
    fn mapped_node(&self, id: MetadataId, map: &ValueMap) -> Result<MetadataId> {
        let mapped = self
            .metadata(id)
            .and_then(|node| map.get(node)?.as_metadata());
        let Some(mapped) = mapped else { return Ok(id) };
        self.check_attachment(b"dbg", mapped)?;
        Ok(Metadata::stored(mapped))
    }
}

impl Builder<'_, '_> {
    /// Inserts a copy of an instruction of another function, or with other operands. The operands
    /// and metadata are looked up in `map`, and the copy is entered there. With no `source`, the
    /// instruction is this function's own.
    ///
    /// # Panics
    /// If the instruction is not one of `source`'s.
    #[track_caller]
    pub fn copy_mapped(
        &mut self,
        source: Option<&Function>,
        inst: Inst,
        map: &mut ValueMap,
    ) -> Result<Inst> {
        match source {
            Some(source) => self.check_same_module(source)?,
            None => _ = self.live(inst)?,
        }
        let home = source.unwrap_or(self.view());
        let header = home.data(inst).header;
        let operands = Vec::from_iter(home.operands(inst).map(|operand| map.apply(operand)));
        let mapped = |node: Metadata| map.apply(node).as_metadata();
        let location = home.location_of(inst).and_then(mapped);
        let attachments = Vec::from_iter(
            home.attachments(inst)
                .map(|(name, node)| (name.to_vec(), mapped(node))),
        );

        let copy = self.located(location).insert(header, operands)?;
        for (name, node) in attachments {
            self.set_attachment(copy, name, node)?;
        }
        map.insert(inst, copy);
        Ok(copy)
    }
}
