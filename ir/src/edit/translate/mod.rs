//! Rewrites types, constants, metadata and whole bodies, for another module or for the same one.
//!
//! Linking translates everything into the other module's tables. Copying a function and replacing a
//! global work within one module, where most things stay as they are.

mod types;

use crate::model::attribute::{Argument, AttributeList};
use crate::model::constant::{ConstantData, Expression};
use crate::model::function::{Attachments, Body, CallSite, Detail, Header, NO_OFFSET};
use crate::model::handle::Tag;
use crate::model::metadata::{MetadataId, NodeData};
use crate::{
    Attribute, Attributes, FieldValue, Function, Global, GlobalInfo, Map, Metadata, MetadataKind,
    Module, Node, NodeKind, Opcode, Set, Type, Value,
};

pub(crate) use types::{StructNames, direct_parts, with_parts};

/// Within one module: whether a node is to be copied, or else shared with the original.
pub(crate) type NodeFilter<'m> = Box<dyn Fn(Metadata, Node<'m>) -> bool + 'm>;

/// The contents of nodes that had to be referred to before they were known. Writing them needs
/// `&mut Module`.
pub(crate) type Patches = Vec<(Metadata, NodeData)>;

pub(crate) struct Translator<'m> {
    from: &'m Module,
    to: &'m Module,
    copies_node: NodeFilter<'m>,
    /// What is known of each global, and of each constant and piece of metadata that has been
    /// translated.
    values: Map<Value, Value>,
    types: Map<Type, Type>,
    /// None within one module.
    struct_names: Option<&'m mut StructNames>,
    call_sites: Map<u32, u32>,
    /// The originals of the nodes that have a number, but no contents yet.
    unfilled: Vec<Metadata>,
    patches: Patches,
}

impl<'m> Translator<'m> {
    /// A translator into another module. A global that is not [entered](Self::enter) becomes
    /// `null` in a node, and `poison` elsewhere.
    pub fn between(from: &'m Module, to: &'m Module, struct_names: &'m mut StructNames) -> Self {
        Self {
            from,
            struct_names: Some(struct_names),
            ..Self::within(to, Box::new(|_, _| true))
        }
    }

    /// A translator within one module. A global that is not [entered](Self::enter) stays.
    pub fn within(module: &'m Module, copies_node: NodeFilter<'m>) -> Self {
        Self {
            from: module,
            to: module,
            copies_node,
            values: Map::default(),
            types: Map::default(),
            struct_names: None,
            call_sites: Map::default(),
            unfilled: Vec::new(),
            patches: Vec::new(),
        }
    }

    fn is_within_one_module(&self) -> bool {
        std::ptr::eq(self.from, self.to)
    }

    /// Says what a constant or global becomes.
    pub fn enter(&mut self, old: impl Into<Value>, new: impl Into<Value>) {
        self.values.insert(old.into(), new.into());
    }

    /// Ends the translation. The patches must be given to [`Module::apply_patches`].
    pub fn finish(mut self) -> Patches {
        while let Some(original) = self.unfilled.pop() {
            let Some(node) = self.from.as_node(original) else {
                continue;
            };
            let contents = self.node_contents(node);
            let placeholder = self.metadata(original);
            self.patches.push((placeholder, contents));
        }
        self.patches
    }

    /// Translates a constant, a global or a piece of metadata.
    pub fn value(&mut self, value: Value) -> Value {
        if let Some(metadata) = value.as_metadata() {
            return self.metadata(metadata).into();
        }
        if value.raw.tag() == Tag::SmallInt {
            return self.to.value(value.raw);
        }
        if let Some(&known) = self.values.get(&value) {
            return known;
        }
        let ty = self.ty(self.from.type_of(value));
        let translated = match value.raw.tag() {
            Tag::Constant => self.constant(value, ty),
            _ if self.is_within_one_module() => value,
            _ => match self.from.constant(value) {
                Some(crate::Constant::Zero) => self.to.zero(ty),
                Some(crate::Constant::Undef) => self.to.undef(ty),
                _ => self.to.poison(ty),
            },
        };
        // `is_left_behind` tells a global by its having no entry.
        if value.as_global().is_none() {
            self.values.insert(value, translated);
        }
        translated
    }

    /// Translates a constant as if only these globals had been entered.
    pub fn value_with(&mut self, constant: Value, globals: Map<Value, Value>) -> Value {
        let usual = std::mem::replace(&mut self.values, globals);
        let translated = self.value(constant);
        self.values = usual;
        translated
    }

    fn all_values(&mut self, values: &[Value]) -> Box<[Value]> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    fn constant(&mut self, value: Value, ty: Type) -> Value {
        use ConstantData::*;
        let data = &self.from.constants[value.raw.payload()].1;
        let translated = match data {
            Int(_) | WideInt(_) | Float(..) | Bytes(_) | InlineAsm(_) => data.clone(),
            // A block stays in its function, whatever takes that function's place.
            BlockAddress(..) if self.is_within_one_module() => return value,
            // The addresses in a body that comes along have been entered.
            BlockAddress(..) => return self.to.dead_block_address(ty),
            DsoLocalEquivalent(function) | NoCfi(function) => {
                let mapped = self.value((*function).into());
                match (data, mapped.as_global()) {
                    (NoCfi(_), Some(function)) => NoCfi(function),
                    (_, Some(function)) => DsoLocalEquivalent(function),
                    (_, None) => return mapped,
                }
            }
            Aggregate(elements) => Aggregate(self.all_values(elements)),
            PtrAuth(operands) => PtrAuth(self.all_values(operands)),
            Splat(element) => Splat(self.value(*element)),
            Expression(expression) => Expression(Box::new(self.expression(expression))),
        };
        self.to.intern_constant(ty, translated)
    }

    fn expression(&mut self, expression: &Expression) -> Expression {
        Expression {
            header: self.header(expression.header),
            source_type: expression.source_type.map(|ty| self.ty(ty)),
            operands: self.all_values(&expression.operands),
            in_range: expression.in_range,
        }
    }

    /// Translates metadata, and all that it leads to. Chains of nodes can be very long, so this
    /// does not recurse.
    pub fn metadata(&mut self, root: Metadata) -> Metadata {
        let mut stack = Vec::new();
        let mut entered = Set::default();
        stack.extend(Some(root).filter(|&root| self.translated(root).is_none()));
        while let Some(&original) = stack.last() {
            let is_done = self.translated(original).is_some();
            let translated = match self.from.metadata_kind(original) {
                _ if is_done => None,
                MetadataKind::String(text) => Some(self.to.metadata_string(text)),
                MetadataKind::Value(value) => Some(self.to.wrap_constant(self.value(value).raw)),
                MetadataKind::Node(node) if !(self.copies_node)(original, node) => Some(original),
                MetadataKind::Node(node) if node.is_distinct() => Some(self.placeholder(original)),
                MetadataKind::Node(node) => {
                    let mut missing = node
                        .references()
                        .filter(|&part| self.translated(part).is_none())
                        .peekable();
                    if missing.peek().is_none() {
                        Some(self.uniqued_node(original, node))
                    } else if entered.insert(original) {
                        stack.extend(missing);
                        continue;
                    } else {
                        // The node has been reached again from its own parts.
                        Some(self.placeholder(original))
                    }
                }
            };
            if let Some(translated) = translated {
                self.enter(original, translated);
            }
            stack.pop();
        }
        self.translated(root).unwrap_or(root)
    }

    fn translated(&self, original: Metadata) -> Option<Metadata> {
        self.values.get(&Value::from(original))?.as_metadata()
    }

    /// A node of its own for `original`, whose contents follow in [`finish`](Self::finish).
    fn placeholder(&mut self, original: Metadata) -> Metadata {
        self.unfilled.push(original);
        self.to
            .metadata_handle(self.to.add_node(NodeData::new(NodeKind::Tuple, true, &[])))
    }

    fn uniqued_node(&mut self, original: Metadata, node: Node) -> Metadata {
        let contents = self.node_contents(node);
        if self.is_within_one_module() && contents == *node.data {
            return original;
        }
        self.to.metadata_handle(self.to.add_node(contents))
    }

    fn metadata_id(&mut self, id: MetadataId) -> MetadataId {
        self.from
            .metadata(id)
            .map_or(id, |metadata| self.metadata(metadata).stored())
    }

    fn node_contents(&mut self, node: Node) -> NodeData {
        let mut contents = node.data.clone();
        match &mut contents {
            NodeData::Location {
                scope, inlined_at, ..
            } => {
                *scope = self.metadata_id(*scope);
                *inlined_at = self.metadata_id(*inlined_at);
            }
            NodeData::General { entries, .. } => {
                for entry in entries {
                    let value = self.field(self.from.unpack(*entry));
                    *entry = self.to.pack(value).ranked(entry.rank());
                }
            }
            NodeData::Value(_) => {}
        }
        contents
    }

    fn field(&mut self, field: FieldValue) -> FieldValue {
        match field {
            FieldValue::Metadata(metadata) if self.is_left_behind(metadata) => FieldValue::Null,
            FieldValue::Metadata(metadata) => self.metadata(metadata).into(),
            FieldValue::WideInt(constant) => FieldValue::WideInt(self.value(constant)),
            plain => plain,
        }
    }

    /// Whether metadata is a constant that names a global which the other module does not get.
    fn is_left_behind(&self, metadata: Metadata) -> bool {
        let Some(constant) = self.from.as_value(metadata) else {
            return false;
        };
        if self.is_within_one_module() || constant.raw.tag() == Tag::SmallInt {
            return false;
        }
        let mut parts = self.from.constant_parts([constant]).into_iter();
        parts.any(|part| part.as_global().is_some() && !self.values.contains_key(&part))
    }

    /// The elements of a tuple.
    pub fn elements(&mut self, tuple: Metadata) -> Vec<FieldValue> {
        let elements = self
            .from
            .as_node(tuple)
            .into_iter()
            .flat_map(|it| it.elements());
        elements.map(|element| self.field(element)).collect()
    }

    /// Translates a tuple so that it can be read at once, as a `distinct` one could not be.
    pub fn plain_tuple(&mut self, tuple: Metadata) -> Metadata {
        let elements = self.elements(tuple);
        self.to
            .tuple(&elements)
            .unwrap_or_else(|_| self.metadata(tuple))
    }

    fn attributes(&mut self, attributes: &Attributes) -> Attributes {
        let is_plain = |attribute: &Attribute| {
            !matches!(attribute.argument, Argument::Type(_) | Argument::Range(..))
        };
        if attributes.iter().all(is_plain) {
            return attributes.clone();
        }
        let translated = attributes.iter().cloned().map(|mut attribute| {
            match &mut attribute.argument {
                Argument::Type(ty) => *ty = self.ty(*ty),
                Argument::Range(low, high) => {
                    *low = self.value(*low);
                    *high = self.value(*high);
                }
                _ => {}
            }
            attribute
        });
        translated.collect()
    }

    fn attribute_list(&mut self, list: &AttributeList) -> AttributeList {
        AttributeList {
            function: self.attributes(&list.function),
            result: self.attributes(&list.result),
            parameters: list
                .parameters
                .iter()
                .map(|set| self.attributes(set))
                .collect(),
        }
    }

    /// The description of a global. Its name and comdat stay.
    pub fn info(&mut self, info: &GlobalInfo) -> GlobalInfo {
        let mut info = info.clone();
        info.value_type = self.ty(info.value_type);
        info.initializer = info.initializer.map(|initializer| self.value(initializer));
        info.attributes = self.attribute_list(&info.attributes);
        for (_, constant) in &mut info.data {
            *constant = self.value(*constant);
        }
        for (_, node) in &mut info.attachments {
            *node = self.metadata(*node);
        }
        info
    }

    fn string(&self, id: u32) -> u32 {
        self.to.strings.intern_slice(&self.from.strings[id])
    }

    fn call_site(&mut self, id: u32) -> u32 {
        if let Some(&known) = self.call_sites.get(&id) {
            return known;
        }
        let site = &self.from.call_sites[id];
        let translated = self.to.call_sites.intern(CallSite {
            function_type: self.ty(site.function_type),
            attributes: self.attribute_list(&site.attributes),
            ..site.clone()
        });
        self.call_sites.insert(id, translated);
        translated
    }

    fn header(&mut self, mut header: Header) -> Header {
        header.ty = self.ty(self.from.ty(header.ty)).id;
        header.detail = match header.detail() {
            Detail::None => header.detail,
            Detail::SourceType(ty) => self.ty(self.from.ty(ty)).id.0,
            Detail::CallSite(site) => self.call_site(site),
            Detail::IndexList(list) => self
                .to
                .index_lists
                .intern_slice(&self.from.index_lists[list]),
            Detail::SyncScope(scope) => self.string(scope),
        };
        header
    }

    /// Says that the addresses of a function's blocks become those of the same blocks in `owner`.
    pub fn enter_block_addresses(&mut self, function: &Function, owner: Global) {
        for &address in function.body().addresses.keys() {
            if let (ty, ConstantData::BlockAddress(_, name), _) =
                &self.from.constants[address.payload()]
            {
                let data = ConstantData::BlockAddress(owner, name.clone());
                let copy = self.to.intern_constant(self.from.ty(*ty), data);
                self.enter(self.from.value(address), copy);
            }
        }
    }

    /// A copy of a body, for the function `owner`. Every instruction and block keeps its index.
    pub fn body(&mut self, function: &Function, owner: Global) -> Body {
        let original = function.body();
        self.enter_block_addresses(function, owner);
        let addresses = (original.addresses.iter())
            .map(|(&address, &block)| (self.value(self.from.value(address)).raw, block))
            .collect();

        let mut body = original.rebuilt(|draft| {
            draft.attachments.clear();
            for row in &mut draft.instructions {
                row.header = self.header(row.header);
                row.offset = NO_OFFSET;
                let operands =
                    &mut draft.operands[row.first_operand.index()..][..row.operand_count as usize];
                for operand in operands.iter_mut().filter(|operand| !operand.is_local()) {
                    *operand = self.value(self.from.value(*operand)).raw;
                }
                let (location, others) = original.attachments_of(row);
                let others = others
                    .iter()
                    .map(|&[name, node]| [self.string(name), self.metadata_id(MetadataId(node)).0]);
                let others = Vec::from_iter(others);
                row.attachments = Attachments::new(self.metadata_id(location), &others, |words| {
                    draft.attachments.extend(words);
                    (draft.attachments.len() - words.len()) as u32
                });
            }
            for argument in &mut draft.arguments {
                argument.ty = self.ty(self.from.ty(argument.ty)).id;
            }
            for block in &mut draft.blocks {
                block.offset = NO_OFFSET;
            }
        });
        body.addresses = addresses;
        body.use_list_orders.clear();
        // A body at revision zero would be looked for in the source of its new module.
        body.revision += 1;
        body
    }
}

impl Module {
    /// What stands for the address of a block that is gone. As in LLVM, it is not null.
    pub(crate) fn dead_block_address(&self, ty: Type) -> Value {
        let address = self.constant_cast(Opcode::IntToPtr, self.int(Type::I32, 1), ty);
        address.expect("the address of a block is a pointer")
    }

    /// These constants, and all that they are made of.
    pub(crate) fn constant_parts(&self, roots: impl IntoIterator<Item = Value>) -> Set<Value> {
        let mut parts = Set::from_iter(roots);
        crate::support::hash::close(&mut parts, |part, parts| {
            parts.extend(self.constant_operands(part));
        });
        parts
    }

    pub(crate) fn apply_patches(&mut self, patches: Patches) {
        for (placeholder, contents) in patches {
            self.overwrite(placeholder, contents);
        }
    }
}
