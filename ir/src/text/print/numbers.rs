//! The numbers that a module's metadata, attribute groups and nameless globals are printed with.
//! They are given in the order in which LLVM gives them: that of first mention.

use super::holes::PrintedBody;
use super::{Filling, PrintedBodies, needs_quotes};
use crate::model::function::{Body, NO_CALL_SITE};
use crate::model::handle::Tag;
use crate::model::metadata::{Entry, FieldType, MetadataId, NodeData};
use crate::support::hash::HashMap;
use crate::support::intern::lock;
use crate::support::parallel;
use crate::{Attributes, Global, GlobalKind, Module, Set, Type};

/// What has not been given a number yet.
const UNNUMBERED: u32 = u32::MAX;

#[derive(Default)]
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
    /// Whether what was read about the whole module, such as the order of uses, is still true.
    pub is_as_read: bool,
}

/// What one body mentions, in order. Collecting it is most of the work, and is done in parallel.
#[derive(Default)]
struct BodyMentions {
    nodes: Vec<MetadataId>,
    sites: Vec<u32>,
}

impl BodyMentions {
    fn of_function(module: &Module, function: Global, printed: &PrintedBodies) -> Self {
        match (module.slot(function).body.get(), printed.get(function.id)) {
            (Some(body), _) => Self::of(body),
            (None, Some(body)) => Self::of_printed(body),
            (None, None) => Self::default(),
        }
    }

    fn of_printed(body: &PrintedBody) -> Self {
        let mut found = Self::default();
        for hole in &body.holes {
            match hole.filling {
                Filling::Metadata(node) if found.nodes.last() != Some(&node) => {
                    found.nodes.push(node)
                }
                Filling::Group(site) => found.sites.push(site),
                Filling::Metadata(_) | Filling::Value(_) => {}
            }
        }
        found
    }

    fn of(body: &Body) -> Self {
        let mut found = Self::default();
        body.prefetch();
        body.rows().for_each(|(_, data)| {
            if data.header.opcode.is_call() || data.header.opcode.is_pad() {
                if data.header.opcode.is_call() && data.header.call_site_id() != NO_CALL_SITE {
                    found.sites.push(data.header.call_site_id());
                }
                let operands = body.operands_of(data);
                // A record stores its values last, and is printed with them first.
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

fn unnamed_structs(module: &Module) -> Vec<Type> {
    let mut structs = lock(&module.named_structs).order.clone();
    structs.retain(|&ty| module.struct_name(ty).is_some_and(|name| name.is_empty()));
    structs
}

impl Numbers {
    pub fn new(module: &Module, printed: &PrintedBodies) -> Self {
        let mut numbers = Self {
            is_as_read: module.is_as_read(),
            site_groups: vec![UNNUMBERED; module.call_sites.len()],
            nodes: Vec::with_capacity(module.node_capacity()),
            node_numbers: vec![UNNUMBERED; module.node_capacity()],
            ..Self::of_names(module)
        };
        let order = std::mem::take(&mut numbers.order);
        // The attribute groups of globals come before those of calls.
        for &global in &order {
            numbers.group(&module.global(global).attributes.function);
        }

        // Nodes are reached from variables, then from named metadata, then from functions. Last
        // come those of the source that nothing refers to.
        let is_function = |&global: &Global| module.global(global).kind == GlobalKind::Function;
        let (variables, functions) = order.split_at(order.partition_point(|it| !is_function(it)));
        let attached = |global| module.global(global).attachments().map(|it| it.1.stored());
        let named = module.metadata.named.values().flatten();
        numbers.number_nodes(module, variables.iter().copied().flat_map(attached));
        numbers.number_nodes(module, named.map(|node| node.stored()));
        parallel::map_into(
            functions,
            module.is_large(),
            || (),
            |(), &function| {
                (
                    function,
                    BodyMentions::of_function(module, function, printed),
                )
            },
            |(function, mentions)| {
                numbers.number_site_groups(module, &mentions.sites);
                numbers.number_nodes(module, attached(function).chain(mentions.nodes));
            },
        );
        numbers.number_nodes(module, module.metadata.unreferenced.iter().copied());
        Self { order, ..numbers }
    }

    /// Only what spelling the names of globals and structs takes.
    pub fn of_names(module: &Module) -> Self {
        let mut order: Vec<Global> = module
            .globals()
            .filter(|&global| !module.slot(global).is_implicit)
            .collect();
        order.sort_by_key(|&global| module.global(global).kind as u8);
        let mut globals = vec![0; module.globals.capacity()];
        let mut unnamed = 0..;
        for &global in &order {
            let name = &module.global(global).name;
            globals[global.id as usize] = if name.is_empty() {
                unnamed.next().unwrap_or(0)
            } else {
                u32::from(needs_quotes(name))
            };
        }
        Self {
            order,
            globals,
            structs: unnamed_structs(module).into_iter().zip(0..).collect(),
            ..Self::default()
        }
    }

    fn number_site_groups(&mut self, module: &Module, sites: &[u32]) {
        for &site in sites {
            if self.site_groups[site as usize] == UNNUMBERED {
                self.site_groups[site as usize] =
                    self.group(&module.call_sites[site].attributes.function);
            }
        }
    }

    fn number_nodes(&mut self, module: &Module, roots: impl Iterator<Item = MetadataId>) {
        let mut stack = Vec::new();
        roots.for_each(|root| self.reach(module, root, &mut stack));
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
            .filter(|&number| number != UNNUMBERED)
    }

    /// Numbers what `root` leads to, depth first.
    #[inline]
    fn reach(&mut self, module: &Module, root: MetadataId, stack: &mut Vec<MetadataId>) {
        let mut next = Some(root);
        while let Some(id) = next {
            if let Some(index) = module.node_index(id)
                && self.node_numbers[index] == UNNUMBERED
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

/// Pushes what a node refers to, so that it pops in LLVM's order. Returns whether the node gets a
/// number.
#[inline]
fn push_children(module: &Module, data: &NodeData, stack: &mut Vec<MetadataId>) -> bool {
    match data {
        NodeData::Location {
            scope, inlined_at, ..
        } => {
            if *inlined_at != MetadataId::NULL {
                stack.push(*inlined_at);
            }
            stack.push(*scope);
        }
        NodeData::Value(_) => return false,
        NodeData::General { kind, .. } if kind.is_inline() => return false,
        NodeData::General { kind, entries, .. } if kind.is_list() => {
            stack.extend(entries.iter().rev().map(|entry| entry.reference()))
        }
        NodeData::General { kind, entries, .. } => {
            // The fields are stored as written, but LLVM visits them by rank. A bit of `ranks`
            // marks each one present.
            let mut by_rank = [MetadataId::NULL; Entry::RANK_COUNT];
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
