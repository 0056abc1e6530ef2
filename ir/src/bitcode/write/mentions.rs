//! Finding what a body needs the module to have numbered.

use super::constants::ConstantPool;
use crate::model::function::{Body, Header, NO_CALL_SITE};
use crate::model::handle::{Raw, Tag};
use crate::model::metadata::{MetadataId, NodeData};
use crate::model::types::TypeId;
use crate::support::hash::HashSet;
use crate::{Field, Module, NodeKind, Opcode, RecordKind, Type};

/// What a body mentions, in order, unless its thread has met it in an earlier body.
#[derive(Default)]
pub(super) struct Mentions {
    pub types: Vec<Type>,
    pub call_sites: Vec<u32>,
    pub metadata: Vec<MetadataId>,
    /// These two are names, as the numbers of strings of the module.
    pub attachment_kinds: Vec<u32>,
    pub sync_scopes: Vec<u32>,
    pub record_kinds: Vec<RecordKind>,
}

/// Searches bodies in the order of the module, with any gaps. What it leaves out, an earlier body
/// has mentioned, so the first mention of each thing is found whichever thread gets which body.
pub(super) struct Searcher<'m> {
    module: &'m Module,
    records_are_calls: bool,
    seen_types: HashSet<TypeId>,
    seen_sites: Vec<bool>,
    seen_constants: ConstantPool,
    last_location: MetadataId,
    found: Mentions,
}

/// The types that nearly every instruction has. They always get the first numbers, which are the
/// shortest.
pub(super) const COMMON_TYPES: [Type; 7] = [
    Type::PTR,
    Type::I32,
    Type::I64,
    Type::I8,
    Type::I1,
    Type::I16,
    Type::VOID,
];

impl<'m> Searcher<'m> {
    pub fn new(module: &'m Module, records_are_calls: bool) -> Self {
        Self {
            module,
            records_are_calls,
            seen_types: HashSet::default(),
            seen_sites: vec![false; module.call_sites.len()],
            seen_constants: ConstantPool::default(),
            last_location: MetadataId::NULL,
            found: Mentions::default(),
        }
    }

    pub fn search(&mut self, body: &Body) -> Mentions {
        body.prefetch();
        let earlier_constants = self.seen_constants.constants().len();
        for (_, data) in body.rows() {
            self.header(&data.header);
            for &operand in body.operands_of(data) {
                self.operand(operand);
            }
            let (location, others) = body.attachments_of(data);
            if data.header.is_record() && !self.records_are_calls {
                self.found.metadata.push(location);
            } else if location != self.last_location {
                self.instruction_location(location);
            }
            for &[name, node] in others {
                push_new(&mut self.found.attachment_kinds, name);
                self.found.metadata.push(MetadataId(node));
            }
        }
        let constants = &self.seen_constants.constants()[earlier_constants..];
        self.found.types.extend(
            constants
                .iter()
                .flat_map(|constant| constant.types(self.module)),
        );
        std::mem::take(&mut self.found)
    }

    #[inline]
    fn header(&mut self, header: &Header) {
        self.ty(header.ty);
        if header.is_record() {
            push_new(&mut self.found.record_kinds, header.record_kind());
        }
        if header.opcode.is_call() {
            if header.call_site_id() != NO_CALL_SITE
                && !std::mem::replace(&mut self.seen_sites[header.call_site_id() as usize], true)
            {
                self.found.call_sites.push(header.call_site_id());
            }
        } else if matches!(header.opcode, Opcode::Alloca | Opcode::GetElementPtr) {
            self.ty(header.source_type());
        } else if header.ordering().is_some() {
            push_new(&mut self.found.sync_scopes, header.sync_scope_id());
        }
    }

    #[inline]
    fn ty(&mut self, id: TypeId) {
        if !COMMON_TYPES.iter().any(|common| common.id == id) && self.seen_types.insert(id) {
            self.found.types.push(self.module.ty(id));
        }
    }

    #[inline]
    fn operand(&mut self, operand: Raw) {
        match operand.tag() {
            Tag::Inst | Tag::Argument | Tag::Block | Tag::Global => {}
            Tag::SmallInt | Tag::Uniform => self.ty(self.module.type_of_raw(operand).id),
            Tag::Constant => self.seen_constants.add(self.module, operand, None),
            Tag::Metadata => self.found.metadata.push(MetadataId(operand.payload())),
        }
    }

    /// An instruction's location is written out beside it, so only what that refers to needs a
    /// number.
    #[inline]
    fn instruction_location(&mut self, location: MetadataId) {
        self.last_location = location;
        let references = match self.module.node_data(location) {
            Some(&NodeData::Location {
                scope, inlined_at, ..
            }) => [scope, inlined_at],
            Some(NodeData::General {
                kind: NodeKind::Location,
                ..
            }) => {
                let node = self
                    .module
                    .metadata(location)
                    .and_then(|location| self.module.as_node(location));
                let reference = |field| node?.reference(field).map(|metadata| metadata.stored());
                [Field::Scope, Field::InlinedAt]
                    .map(|field| reference(field).unwrap_or(MetadataId::NULL))
            }
            _ => return,
        };
        if !self.found.metadata.ends_with(&references) {
            self.found.metadata.extend(references);
        }
    }
}

/// Adds an item unless it is among the latest few. A repeat does no harm.
#[inline]
fn push_new<T: PartialEq>(items: &mut Vec<T>, item: T) {
    const LATEST: usize = 16;
    if !items.iter().rev().take(LATEST).any(|known| *known == item) {
        items.push(item);
    }
}
