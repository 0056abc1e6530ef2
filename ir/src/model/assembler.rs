//! Putting a module together from what a reader finds. The text parser and the bitcode reader share
//! this, and with it the two things that cannot be settled where they are read.
//!
//! A **forward reference** is a use that comes before its definition, as in a loop:
//!
//! ```llvm
//!   %i = phi i32 [ 0, %entry ], [ %next, %loop ]
//!   %next = add i32 %i, 1
//! ```
//!
//! The operand is stored as a placeholder, which [`BodyAssembler::resolve_forwards`] replaces at
//! the end of the body.
//!
//! A **`blockaddress`** names a block of a body that may be read later, or by another thread. The
//! constant is made at once, and [`Module::bind_block_addresses`] ties it to its block when all
//! bodies are there.
//!
//! The editor is not used here: it checks and records each change, and refuses invalid IR, which
//! must reach the verifier to be explained.

use crate::model::constant::{ConstantData, WrittenName};
use crate::model::function::{
    ArgumentData, Attachments, BlockData, BlockId, Body, Draft, Header, InstData, NO_OFFSET, Name,
    RowId, SlotId,
};
use crate::model::handle::{Raw, Tag};
use crate::model::metadata::MetadataId;
use crate::model::types::TypeId;
use crate::support::hash::{HashMap, hash_of};
use crate::support::intern::lock;
use crate::{Attribute, Attributes, Global, Map, Module, Set, Type, TypeKind, Value};
use smallvec::SmallVec;
use std::hint::select_unpredictable;

/// A placeholder is an instruction with this bit in its index, which no real one has.
const PLACEHOLDER: u32 = 1 << 28;

/// Past this many instructions, a body's tables are freed and not kept for the next. The largest
/// bodies are read first, and their memory then serves the rest.
const LARGEST_KEPT: usize = 1 << 12;

/// Adds items to a table of a [`Draft`], and returns the index of the first.
#[inline]
pub(crate) fn append<T: Copy>(table: &mut Vec<T>, items: &[T]) -> u32 {
    let first = table.len() as u32;
    table.extend_from_slice(items);
    first
}

/// Pairs of a name, as the number of a string of the module, and a node.
pub(crate) type NamedAttachments = SmallVec<[[u32; 2]; 4]>;

/// Adds an instruction's attachments to the `table` of a [`Draft`]. Of two with one name, the later
/// counts.
pub(crate) fn store_attachments(
    location: MetadataId,
    mut others: NamedAttachments,
    table: &mut Vec<u32>,
) -> Attachments {
    // A few are compared pairwise, which nearly always shows that no name repeats.
    let is_repeat = |at: usize| others[..at].iter().any(|&[name, _]| name == others[at][0]);
    if others.spilled() || (1..others.len()).any(is_repeat) {
        let mut seen = Set::default();
        others.reverse();
        others.retain(|&mut [name, _]| seen.insert(name));
        others.reverse();
    }
    Attachments::new(location, &others, |words| append(table, words))
}

/// A use that came before its definition. `K` is how the format names a value.
pub(crate) struct Forward<K> {
    pub key: K,
    /// The type that the use expects.
    pub ty: TypeId,
}

/// One body under construction. A reader keeps one for each thread, and reuses its tables.
pub(crate) struct BodyAssembler<K> {
    pub draft: Draft,
    forwards: Vec<Forward<K>>,
    /// Where the operands of the instruction being read start. Those before are complete.
    first_open_operand: usize,
}

impl<K> Default for BodyAssembler<K> {
    fn default() -> Self {
        Self {
            draft: Draft::default(),
            forwards: Vec::new(),
            first_open_operand: 0,
        }
    }
}

impl<K> BodyAssembler<K> {
    /// Starts on another body.
    pub fn clear(&mut self) {
        self.draft.clear();
        self.forwards.clear();
        self.first_open_operand = 0;
    }

    pub fn add_argument(&mut self, ty: Type, name: Name) {
        self.draft.arguments.push(ArgumentData { ty: ty.id, name });
    }

    /// The value that the next argument will be.
    pub fn next_argument(&self) -> Raw {
        Raw::new(Tag::Argument, self.draft.arguments.len() as u32)
    }

    /// The value that the next block will be.
    pub fn next_block(&self) -> Raw {
        BlockId::new(self.draft.blocks.len()).raw()
    }

    /// The value that the next instruction will be.
    #[inline]
    pub fn next_instruction(&self) -> Raw {
        RowId::new(self.draft.instructions.len()).raw()
    }

    /// Appends an empty block, which receives the instructions from now on.
    #[inline]
    pub fn add_block(&mut self, mut block: BlockData) {
        let count = self.draft.blocks.len();
        if let Some(previous) = self.draft.blocks.last_mut() {
            previous.next = BlockId::new(count);
            block.previous = BlockId::new(count - 1);
        }
        self.draft.blocks.push(block);
    }

    /// Names an argument, block or instruction that has been added.
    pub fn set_name(&mut self, local: Raw, name: Name) {
        let index = local.payload() as usize;
        match local.tag() {
            Tag::Argument => self.draft.arguments[index].name = name,
            Tag::Block => self.draft.blocks[index].name = name,
            _ => self.draft.instructions[index].name = name,
        }
    }

    /// Adds an operand to the instruction being read.
    #[inline]
    pub fn push_operand(&mut self, operand: Raw) {
        self.draft.operands.push(operand);
    }

    /// The operands that the instruction being read has so far.
    #[inline]
    pub fn operands(&mut self) -> &mut [Raw] {
        &mut self.draft.operands[self.first_open_operand..]
    }

    /// Keeps only the first `count` operands of the instruction being read.
    #[inline]
    pub fn truncate_operands(&mut self, count: usize) {
        self.draft
            .operands
            .truncate(self.first_open_operand + count);
    }

    /// Ends the instruction or debug record being read, and appends it to the last block. `offset`
    /// is where it starts in the source text, if there is one.
    #[inline]
    pub fn add_instruction(
        &mut self,
        header: Header,
        name: Name,
        attachments: Attachments,
        offset: Option<u32>,
    ) {
        let draft = &mut self.draft;
        let id = RowId::new(draft.instructions.len());
        let block = draft.blocks.len() - 1;
        let previous = std::mem::replace(&mut draft.blocks[block].last, id);
        match draft.instructions.get_mut(previous.index()) {
            Some(previous) => previous.next = id,
            None => draft.blocks[block].first = id,
        }
        let first_operand = std::mem::replace(&mut self.first_open_operand, draft.operands.len());
        draft.instructions.push(InstData {
            header,
            block: BlockId::new(block),
            previous,
            next: RowId::NONE,
            name,
            first_operand: SlotId::new(first_operand),
            operand_count: (draft.operands.len() - first_operand) as u32,
            attachments,
            offset: offset.unwrap_or(NO_OFFSET),
        });
    }

    /// Makes the last two rows of the last block change places. No operand may refer to either yet.
    pub fn swap_last_instructions(&mut self) {
        if let [.., first, second] = &mut self.draft.instructions[..] {
            std::mem::swap(first, second);
            std::mem::swap(&mut first.previous, &mut second.previous);
            std::mem::swap(&mut first.next, &mut second.next);
        }
    }

    /// A placeholder for the value that `key` will turn out to name.
    #[inline]
    pub fn forward(&mut self, key: K, ty: Type) -> Raw {
        let placeholder = Raw::new(Tag::Inst, PLACEHOLDER | self.forwards.len() as u32);
        self.forwards.push(Forward { key, ty: ty.id });
        placeholder
    }

    /// The forward references so far.
    pub fn forwards(&self) -> &[Forward<K>] {
        &self.forwards
    }

    /// Takes back all but the first `count` forward references, whose placeholders were dropped.
    #[inline]
    pub fn truncate_forwards(&mut self, count: usize) {
        self.forwards.truncate(count);
    }

    /// Replaces each placeholder, among the operands and in `elsewhere`, by its value. `values` has
    /// one for each of the [`forwards`](Self::forwards).
    pub fn resolve_forwards<'r>(
        &'r mut self,
        values: &[Raw],
        elsewhere: impl Iterator<Item = &'r mut Raw>,
    ) {
        let Some(last) = values.len().checked_sub(1) else {
            return;
        };
        let first_placeholder = Raw::new(Tag::Inst, PLACEHOLDER);
        let resolve = |operand: &mut Raw| {
            // For any other operand the index is out of range. Which is which is too hard for a
            // processor to predict.
            let index = (operand.0 ^ first_placeholder.0) as usize;
            *operand = select_unpredictable(index <= last, values[index.min(last)], *operand);
        };
        self.draft.operands.iter_mut().for_each(resolve);
        elsewhere.for_each(resolve);
    }

    /// The body, in an arena of its own.
    pub fn finish(&mut self) -> Body {
        if !self.is_large() {
            return Body::new(&self.draft);
        }
        // The tables are about to be copied, which can use the memory of the forward references.
        self.forwards = Vec::new();
        Body::new(&std::mem::take(&mut self.draft))
    }

    /// Whether the body is so large that tables should be freed and not kept for the next.
    pub fn is_large(&self) -> bool {
        self.draft.instructions.len() > LARGEST_KEPT
    }
}

/// A `blockaddress` that is not yet tied to its block.
#[derive(Clone)]
pub(crate) struct BlockAddress {
    pub constant: Value,
    pub function: Global,
    block: WrittenName,
    /// Where the input mentions it.
    pub offset: usize,
}

impl BlockAddress {
    pub fn new(
        module: &Module,
        ty: Type,
        function: Global,
        block: WrittenName,
        offset: usize,
    ) -> Self {
        let data = ConstantData::BlockAddress(function, Box::new(block.clone()));
        Self {
            constant: module.intern_constant(ty, data),
            function,
            block,
            offset,
        }
    }

    /// The addresses in each function, by its number.
    pub fn by_function(addresses: Vec<Self>) -> Map<u32, Vec<Self>> {
        let mut groups = Map::<u32, Vec<Self>>::default();
        for address in addresses {
            groups.entry(address.function.id).or_default().push(address);
        }
        groups
    }
}

impl Body {
    /// As [`Module::bind_block_addresses`], for addresses in this body.
    pub(crate) fn bind_addresses(
        &mut self,
        mut addresses: Vec<BlockAddress>,
        name_of: impl Fn(&Body, BlockId) -> WrittenName,
    ) -> Vec<BlockAddress> {
        let with_name = |(id, _)| (name_of(self, id), id);
        let blocks: HashMap<WrittenName, BlockId> = self.block_rows().map(with_name).collect();
        addresses.retain(|address| {
            let Some(&block) = blocks.get(&address.block) else {
                return true;
            };
            self.addresses.insert(address.constant.raw, block);
            false
        });
        addresses
    }

    /// Replaces every reference to metadata in a body that has just been put together.
    pub(crate) fn map_metadata(&mut self, map: impl Fn(MetadataId) -> MetadataId) {
        for operand in self.arena.operands_mut() {
            if operand.tag() == Tag::Metadata {
                *operand = map(MetadataId(operand.payload())).raw();
            }
        }
        // The table of attachments is made anew. No two rows share an entry yet, so it cannot grow.
        let old_table = self.arena.attachments().to_vec();
        let mut table = Vec::with_capacity(old_table.len());
        for row in self.arena.instructions_mut() {
            let (location, others) = row.attachments.read(&old_table);
            let others: NamedAttachments = others
                .iter()
                .map(|&[name, node]| [name, map(MetadataId(node)).0])
                .collect();
            row.attachments =
                Attachments::new(map(location), &others, |words| append(&mut table, words));
        }
        self.arena.attachments_mut()[..table.len()].copy_from_slice(&table);
    }
}

impl Module {
    /// The one set that all equal lists of the input share, so that comparing them compares
    /// addresses.
    pub(crate) fn shared_attributes(&self, list: &[Attribute]) -> &Attributes {
        if list.is_empty() {
            return Attributes::EMPTY;
        }
        let sets = &self.attribute_sets;
        let make = || list.iter().cloned().collect();
        &sets[sets.intern_with(hash_of(list), |set| set.as_slice() == list, make)]
    }

    /// Ties each address to its block, and returns those that have none. `name_of` tells how the
    /// input names a block, given its body and its position there.
    pub(crate) fn bind_block_addresses(
        &mut self,
        addresses: Vec<BlockAddress>,
        name_of: impl Fn(&Body, BlockId) -> WrittenName,
    ) -> Vec<BlockAddress> {
        let mut unbound = Vec::new();
        for (function, addresses) in BlockAddress::by_function(addresses) {
            match self.globals.slot_mut(function).body.get_mut() {
                Some(body) => unbound.extend(body.bind_addresses(addresses, &name_of)),
                None => unbound.extend(addresses),
            }
        }
        unbound
    }

    /// A named struct that contains itself, if there is one. Readers give structs their bodies
    /// without a check, and must rule this out before anything walks the types.
    pub(crate) fn find_recursive_struct(&self) -> Option<Type> {
        #[derive(Clone, Copy)]
        enum SearchState {
            Unvisited,
            OnPath,
            Done,
        }
        enum StructVisit {
            Enter(Type),
            Leave(Type),
        }

        // A depth-first search: a type that is entered while it is on the path closes a cycle.
        let mut states = vec![SearchState::Unvisited; self.types.len()];
        let roots = lock(&self.named_structs).order.clone();
        let mut stack: Vec<StructVisit> = roots.into_iter().rev().map(StructVisit::Enter).collect();
        while let Some(visit) = stack.pop() {
            let (StructVisit::Enter(ty) | StructVisit::Leave(ty)) = visit;
            let Some(index) = ty.table_index() else {
                continue;
            };
            let state = &mut states[index as usize];
            match (visit, *state) {
                (StructVisit::Leave(_), _) => *state = SearchState::Done,
                (StructVisit::Enter(_), SearchState::Done) => {}
                (StructVisit::Enter(_), SearchState::OnPath) => {
                    let path = stack.iter().rev().filter_map(|visit| match *visit {
                        StructVisit::Leave(outer) => Some(outer),
                        StructVisit::Enter(_) => None,
                    });
                    let mut cycle = std::iter::once(ty).chain(path);
                    return cycle.find(|&member| self.named_struct_data(member).is_some());
                }
                (StructVisit::Enter(_), SearchState::Unvisited) => {
                    *state = SearchState::OnPath;
                    stack.push(StructVisit::Leave(ty));
                    match self.type_kind(ty) {
                        TypeKind::Function { .. } => {}
                        kind => stack.extend(kind.parts().map(StructVisit::Enter)),
                    }
                }
            }
        }
        None
    }
}
