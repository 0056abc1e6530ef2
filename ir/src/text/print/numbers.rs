//! The numbers that a module's metadata, attribute groups and nameless globals are printed with. They are given in the
//! order in which LLVM gives them: that of first mention.

use super::needs_quotes;
use crate::model::function::{Body, NONE};
use crate::model::handle::Tag;
use crate::model::metadata::{FieldType, MetadataId, NodeData};
use crate::model::types::TypeId;
use crate::support::hash::{HashMap, close};
use crate::support::intern::lock;
use crate::support::parallel;
use crate::{
    Attribute, Attributes, Constant, Global, GlobalKind, Module, Opcode, Set, Type, TypeKind, Value,
};

pub(super) struct Numbers {
    /// By kind, then as defined.
    pub order: Vec<Global>,
    /// For each global, its number if it has no name, and otherwise whether the name needs quotes.
    pub globals: Vec<u32>,
    pub structs: HashMap<Type, u32>,
    pub groups: Set<Attributes>,
    /// The group of each call site.
    pub site_groups: Vec<u32>,
    pub nodes: Vec<MetadataId>,
    node_numbers: Vec<u32>,
}

/// What one body mentions, in order. Collecting it is most of the work, and is done in parallel.
#[derive(Default)]
struct Mentions {
    nodes: Vec<MetadataId>,
    sites: Vec<u32>,
}

impl Mentions {
    fn of(body: &Body) -> Self {
        let mut found = Self::default();
        body.rows().for_each(|(_, data)| {
            if data.header.opcode.is_call() || data.header.opcode.is_pad() {
                if data.header.opcode.is_call() && data.header.detail != NONE {
                    found.sites.push(data.header.detail);
                }
                let operands = body.operands_of(data);
                let prefix = if data.header.is_record() {
                    data.header.record_prefix().min(operands.len())
                } else {
                    0
                };
                let in_order = operands[prefix..]
                    .iter()
                    .chain(&operands[..prefix])
                    .filter(|raw| raw.tag() == Tag::Metadata);
                found
                    .nodes
                    .extend(in_order.map(|raw| MetadataId(raw.payload())));
            }
            let (location, others) = body.attachments_of(data);
            if location != MetadataId::NULL && found.nodes.last() != Some(&location) {
                found.nodes.push(location);
            }
            others
                .iter()
                .for_each(|entry| found.nodes.push(MetadataId(entry[1])));
        });
        found
    }
}

impl Numbers {
    pub fn new(module: &Module) -> Self {
        let mut order: Vec<Global> = module
            .globals()
            .filter(|&global| !module.slot(global).is_implicit)
            .collect();
        order.sort_by_key(|&global| module.global(global).kind as u8);
        let unnamed_structs = lock(&module.named_structs)
            .order
            .clone()
            .into_iter()
            .filter(|&ty| module.struct_name(ty).is_some_and(|name| name.is_empty()));
        let mut numbers = Self {
            order: Vec::new(),
            globals: vec![0; module.globals.capacity()],
            structs: unnamed_structs.zip(0..).collect(),
            groups: Set::default(),
            site_groups: vec![NONE; module.call_sites.len()],
            nodes: Vec::with_capacity(module.node_capacity()),
            node_numbers: vec![NONE; module.node_capacity()],
        };
        let mentions = parallel::map(&order, module.is_large(), |&global| {
            let slot = module.slot(global);
            (
                needs_quotes(&slot.info.name),
                slot.body
                    .get()
                    .map(|body| Mentions::of(body))
                    .unwrap_or_default(),
            )
        });
        let mut unnamed = 0..;
        for (&global, (quoted, _)) in order.iter().zip(&mentions) {
            let info = module.global(global);
            numbers.globals[global.id as usize] = if info.name.is_empty() {
                unnamed.next().unwrap_or(0)
            } else {
                u32::from(*quoted)
            };
            numbers.group(&info.attributes.function);
        }
        for &site in mentions.iter().flat_map(|(_, mentions)| &mentions.sites) {
            if numbers.site_groups[site as usize] == NONE {
                numbers.site_groups[site as usize] =
                    numbers.group(&module.call_sites[site].attributes.function);
            }
        }

        let attached = |global: &Global| {
            module
                .global(*global)
                .attachments()
                .map(|entry| entry.1.stored())
        };
        let variables =
            order.partition_point(|&global| module.global(global).kind != GlobalKind::Function);
        let named = module
            .metadata
            .named
            .values()
            .flatten()
            .map(|node| node.stored());
        let in_functions =
            order
                .iter()
                .zip(&mentions)
                .skip(variables)
                .flat_map(|(global, (_, mentions))| {
                    attached(global).chain(mentions.nodes.iter().copied())
                });
        let mut stack = Vec::new();
        order[..variables]
            .iter()
            .flat_map(attached)
            .chain(named)
            .chain(in_functions)
            .for_each(|root| numbers.reach(module, root, &mut stack));
        module
            .metadata
            .unreferenced
            .iter()
            .for_each(|&root| numbers.reach(module, root, &mut stack));
        Self { order, ..numbers }
    }

    fn group(&mut self, attributes: &Attributes) -> u32 {
        if attributes.is_empty() {
            return 0;
        }
        self.groups
            .get_index_of(attributes)
            .unwrap_or_else(|| self.groups.insert_full(attributes.clone()).0) as u32
    }

    #[inline]
    pub fn node(&self, module: &Module, id: MetadataId) -> Option<u32> {
        self.node_numbers
            .get(module.node_index(id)?)
            .copied()
            .filter(|&number| number != NONE)
    }

    /// Numbers what `root` leads to, depth first.
    #[inline]
    fn reach(&mut self, module: &Module, root: MetadataId, stack: &mut Vec<MetadataId>) {
        let mut next = Some(root);
        while let Some(id) = next {
            if let Some(index) = module.node_index(id)
                && self.node_numbers[index] == NONE
                && let Some(data) = module.node_data(id)
                && push_children(module, data, stack)
            {
                self.node_numbers[index] = self.nodes.len() as u32;
                self.nodes.push(id);
            }
            next = stack.pop();
        }
    }
}

/// Pushes what a node refers to, so that it pops in LLVM's order. Returns whether the node gets a number.
#[inline]
fn push_children(module: &Module, data: &NodeData, stack: &mut Vec<MetadataId>) -> bool {
    match data {
        NodeData::Location {
            scope, inlined_at, ..
        } => stack.extend([*inlined_at, *scope]),
        NodeData::Value(_) => return false,
        NodeData::General { kind, .. } if kind.is_inline() => return false,
        NodeData::General { kind, entries, .. } if kind.is_list() => {
            stack.extend(entries.iter().rev().map(|entry| entry.reference()))
        }
        NodeData::General { kind, entries, .. } => {
            let mut by_rank = [MetadataId::NULL; 32];
            let mut ranks = 0u32;
            for entry in entries
                .iter()
                .filter(|entry| module.node_index(entry.reference()).is_some())
            {
                by_rank[entry.rank()] = entry.reference();
                ranks |= 1 << entry.rank();
            }
            while let Some(rank) = ranks.checked_ilog2() {
                ranks ^= 1 << rank;
                let child = by_rank[rank as usize];
                match module
                    .node_data(child)
                    .filter(|_| kind.rows()[rank as usize].ty == FieldType::List)
                {
                    Some(NodeData::General { entries, .. }) => {
                        stack.extend(entries.iter().rev().map(|entry| entry.reference()))
                    }
                    _ => stack.push(child),
                }
            }
        }
    }
    true
}

/// Every type that printing the module would mention, and all that those are made of.
pub(crate) fn used_structs(module: &Module) -> Set<Type> {
    let numbers = Numbers::new(module);
    let mut types = Set::<Type>::default();
    let mut constants = Set::<Value>::default();
    let typed_attributes = |sets: &mut dyn Iterator<Item = &Attributes>| {
        Vec::from_iter(
            sets.flat_map(Attributes::iter)
                .filter_map(Attribute::as_type),
        )
    };
    let mut metadata: Set<MetadataId> = numbers.nodes.iter().copied().collect();
    for &global in &numbers.order {
        let info = module.global(global);
        types.insert(info.value_type);
        types.extend(typed_attributes(&mut info.attributes.sets()));
        constants.extend(info.constants());
        let Some(body) = module.slot(global).body.get() else {
            continue;
        };
        for (_, data) in body.rows() {
            types.insert(module.ty(data.header.ty));
            match data.header.opcode {
                Opcode::Alloca | Opcode::GetElementPtr => {
                    types.extend([module.ty(TypeId(data.header.detail))])
                }
                opcode if opcode.is_call() && data.header.detail != NONE => {
                    let site = &module.call_sites[data.header.detail];
                    types.extend(
                        typed_attributes(&mut site.attributes.sets())
                            .into_iter()
                            .chain([site.function_type]),
                    );
                }
                _ => {}
            }
            for &operand in body.operands_of(data).iter().filter(|raw| !raw.is_local()) {
                match operand.tag() {
                    Tag::Metadata => metadata.extend([MetadataId(operand.payload())]),
                    _ => constants.extend([module.value(operand)]),
                }
            }
        }
    }
    close(&mut metadata, |id, found| match module.node_data(id) {
        Some(&NodeData::Value(constant)) => constants.extend([module.value(constant)]),
        Some(NodeData::General { entries, .. }) => {
            found.extend(entries.iter().map(|entry| entry.reference()))
        }
        _ => {}
    });
    close(&mut constants, |constant, found| {
        types.insert(module.type_of(constant));
        if let Some(Constant::Expression(expression)) = module.constant(constant) {
            types.extend(expression.source_type);
        }
        found.extend(module.constant_operands(constant));
    });
    close(&mut types, |ty, found| match module.type_kind(ty) {
        TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => {
            found.extend([element])
        }
        TypeKind::Struct { fields: parts, .. } | TypeKind::Target { types: parts, .. } => {
            found.extend(parts)
        }
        TypeKind::Function {
            result, parameters, ..
        } => found.extend(parameters.iter().chain([&result])),
        _ => {}
    });
    types
}
