//! The numbers by which records refer to what the whole module shares.

use super::constants::ConstantPool;
use super::mentions::{COMMON_TYPES, Mentions, Searcher};
use super::metadata::MetadataNumbering;
use crate::bitcode::encoding::FIXED_SYNC_SCOPES;
use crate::diagnostic::Result;
use crate::model::attribute::AttributeList;
use crate::model::handle::{Raw, Tag};
use crate::model::release;
use crate::support::hash::HashMap;
use crate::support::parallel;
use crate::{
    Attribute, Attributes, Function, Global, GlobalInfo, GlobalKind, Map, Module, Place,
    RecordKind, Set, Type,
};
use smallvec::SmallVec;
use std::borrow::Cow;

/// A global as it is written.
pub(super) struct WrittenGlobal<'m> {
    pub info: Cow<'m, GlobalInfo>,
    pub has_body: bool,
}

/// In each `Set` here, an item's number is its position.
pub(super) struct ModuleNumbering<'m> {
    module: &'m Module,
    /// Each after its parts.
    pub types: Set<Type>,
    pub attribute_groups: Set<(Place, &'m Attributes)>,
    /// The numbers of the groups of each list. Both count from 1.
    pub attribute_lists: Set<Vec<u64>>,
    /// The list of each call site that is used.
    site_lists: Vec<u32>,
    /// The first values.
    pub globals: Vec<WrittenGlobal<'m>>,
    /// The list of attributes of each of the `globals`.
    pub global_lists: Vec<u64>,
    /// The number of each global that has not been removed, by its id.
    global_numbers: Vec<Option<u32>>,
    /// The values after the globals: the constants that globals and metadata refer to.
    pub constants: ConstantPool,
    pub metadata: MetadataNumbering,
    /// These two hold names, as the numbers of strings of the module.
    pub attachment_kinds: Set<u32>,
    pub sync_scopes: Set<u32>,
    pub bundle_tags: Set<&'m [u8]>,
    pub records_are_calls: bool,
    /// The number and the type of the function that each kind of record is a call of, if records
    /// are calls.
    pub debug_intrinsics: Map<RecordKind, (u32, Type)>,
    /// For a function, the numbers of the others that use the address of one of its blocks.
    pub block_address_users: HashMap<Global, Vec<u64>>,
}

impl<'m> ModuleNumbering<'m> {
    pub fn new(module: &'m Module, functions: &[Function<'m>]) -> Result<Self> {
        let records_are_calls =
            module.spells_records_as_calls() || module.release < release::DEBUG_RECORDS;
        let mut numbering = Self {
            module,
            types: Set::from_iter(COMMON_TYPES),
            attribute_groups: Set::default(),
            attribute_lists: Set::default(),
            site_lists: vec![0; module.call_sites.len()],
            globals: Vec::with_capacity(module.globals.capacity()),
            global_lists: Vec::with_capacity(module.globals.capacity()),
            global_numbers: vec![None; module.globals.capacity()],
            constants: ConstantPool::default(),
            metadata: MetadataNumbering::default(),
            attachment_kinds: Set::default(),
            sync_scopes: FIXED_SYNC_SCOPES
                .iter()
                .map(|name| module.strings.intern_slice(name))
                .collect(),
            bundle_tags: Set::default(),
            records_are_calls,
            debug_intrinsics: Map::default(),
            block_address_users: HashMap::default(),
        };

        // Functions go last, as in text. LLVM orders the attachments of an instruction by where the
        // names of their kinds first occur, so that order is kept.
        let mut globals: Vec<Global> = module.globals().collect();
        globals.sort_by_key(|&global| module.global(global).kind == GlobalKind::Function);
        let mut record_kinds = Set::default();
        let search = |searcher: &mut Searcher<'m>, &global: &Global| {
            let mentions = module.function(global).map(|f| searcher.search(f.body()));
            (global, mentions)
        };
        let add = |(global, mentions): (Global, Option<Mentions>)| {
            numbering.add_global(global);
            if let Some(mentions) = mentions {
                record_kinds.extend(mentions.record_kinds.iter().copied());
                numbering.add_mentions(mentions);
            }
        };
        let new_searcher = || Searcher::new(module, records_are_calls);
        parallel::map_into(&globals, module.is_large(), new_searcher, search, add);
        for node in module.metadata.named.values().flatten() {
            numbering.metadata.add(module, node.stored());
        }
        if records_are_calls {
            for kind in record_kinds {
                numbering.add_debug_intrinsic(kind)?;
            }
        }
        numbering.finish_constants();
        numbering.find_block_address_users(functions);
        Ok(numbering)
    }

    fn add_global(&mut self, global: Global) {
        let module = self.module;
        let info = module.global(global);
        let has_body = module.function(global).is_some();
        self.global_numbers[global.id as usize] = Some(self.globals.len() as u32);
        self.globals.push(WrittenGlobal {
            info: Cow::Borrowed(info),
            has_body,
        });
        let list = self.add_attributes(&info.attributes);
        self.global_lists.push(list.into());

        self.add_type(info.value_type);
        self.add_type(Type::pointer(info.address_space));
        for constant in info.constants() {
            self.constants.add(module, constant.raw, None);
        }
        for (name, node) in info.attachments() {
            self.attachment_kinds
                .insert(module.strings.intern_slice(name));
            self.metadata.add(module, node.stored());
        }
    }

    fn add_mentions(&mut self, mentions: Mentions) {
        let module = self.module;
        for ty in mentions.types {
            self.add_type(ty);
        }
        for number in mentions.call_sites {
            let site = &module.call_sites[number];
            self.add_type(site.function_type);
            self.site_lists[number as usize] = self.add_attributes(&site.attributes);
            self.bundle_tags
                .extend(site.bundles.iter().map(|(tag, _)| &**tag));
        }
        for id in mentions.metadata {
            self.metadata.add(module, id);
        }
        self.attachment_kinds.extend(mentions.attachment_kinds);
        self.sync_scopes.extend(mentions.sync_scopes);
    }

    /// Numbers a type after all its parts. A chain of named structs may be of any length, so this
    /// does not recurse.
    fn add_type(&mut self, root: Type) {
        if self.types.contains(&root) {
            return;
        }
        let mut path = vec![(root, self.module.type_kind(root).parts())];
        // Only a target type's parameters can lead back to a type on the path.
        let mut entered = Set::from_iter([root]);
        while let Some((ty, parts)) = path.last_mut() {
            match parts.find(|part| !self.types.contains(part) && entered.insert(*part)) {
                Some(part) => path.push((part, self.module.type_kind(part).parts())),
                None => {
                    self.types.insert(*ty);
                    path.pop();
                }
            }
        }
    }

    /// Returns the number of the list, which is 0 for an empty one.
    fn add_attributes(&mut self, list: &'m AttributeList) -> u32 {
        let places = [Place::Function, Place::Result]
            .into_iter()
            .chain((0..).map(Place::Parameter));
        let mut groups = SmallVec::<[u64; 8]>::new();
        for (place, set) in places.zip(list.sets()).filter(|(_, set)| !set.is_empty()) {
            let (index, is_new) = self.attribute_groups.insert_full((place, set));
            groups.push(index as u64 + 1);
            if is_new {
                set.iter()
                    .filter_map(Attribute::as_type)
                    .for_each(|ty| self.add_type(ty));
            }
        }
        if groups.is_empty() {
            return 0;
        }
        let known = self.attribute_lists.get_index_of(&groups[..]);
        known.unwrap_or_else(|| self.attribute_lists.insert_full(groups.to_vec()).0) as u32 + 1
    }

    /// Finds the function that records of this kind call, or else declares it in the file.
    fn add_debug_intrinsic(&mut self, kind: RecordKind) -> Result<()> {
        let module = self.module;
        let Some(name) = kind.intrinsic() else {
            return Err(super::inexpressible(format_args!(
                "`#{kind}` where debug records are calls"
            )));
        };
        let ty = module.function_type(Type::VOID, &vec![Type::METADATA; kind.argument_count()])?;
        self.add_type(ty);
        let declared = module
            .find_global(name)
            .filter(|&global| module.global(global).value_type == ty);
        let number = declared
            .and_then(|global| self.global_numbers[global.id as usize])
            .unwrap_or_else(|| {
                let mut info = GlobalInfo::function(name, ty);
                info.address_space = module.layout.program_address_space();
                self.add_type(Type::pointer(info.address_space));
                self.globals.push(WrittenGlobal {
                    info: Cow::Owned(info),
                    has_body: false,
                });
                self.global_lists.push(0);
                self.globals.len() as u32 - 1
            });
        self.debug_intrinsics.insert(kind, (number, ty));
        Ok(())
    }

    fn finish_constants(&mut self) {
        let module = self.module;
        for constant in self.metadata.constants(module) {
            self.constants.add(module, constant, None);
        }
        self.constants.assign_numbers(self.globals.len() as u32);
        let types = self
            .constants
            .constants()
            .iter()
            .flat_map(|constant| constant.types(module));
        for ty in Vec::from_iter(types) {
            self.add_type(ty);
        }
    }

    /// A reader that loads one body on demand must load those that take the address of its blocks
    /// too.
    fn find_block_address_users(&mut self, functions: &[Function<'_>]) {
        let module = self.module;
        if functions
            .iter()
            .all(|function| function.body().addresses.is_empty())
        {
            return;
        }
        let owners = parallel::map(functions, module.is_large(), |function| {
            let mut pool = ConstantPool::default();
            let body = function.body();
            let operands = body.rows().flat_map(|(_, data)| body.operands_of(data));
            operands
                .filter(|operand| operand.tag() == Tag::Constant)
                .for_each(|&constant| pool.add(module, constant, None));
            Set::from_iter(
                pool.constants()
                    .iter()
                    .filter_map(|constant| constant.addressed_function(module)),
            )
        });
        for (user, owners) in functions.iter().map(Function::as_global).zip(owners) {
            let number = self.global_numbers[user.id as usize].map(u64::from);
            for owner in owners.into_iter().filter(|&owner| owner != user) {
                self.block_address_users
                    .entry(owner)
                    .or_default()
                    .extend(number);
            }
        }
    }

    #[inline]
    pub fn ty(&self, ty: Type) -> u64 {
        let common = COMMON_TYPES.iter().position(|&common| common == ty);
        common
            .or_else(|| self.types.get_index_of(&ty))
            .expect("every type that is mentioned has a number") as u64
    }

    /// The number of a global, unless it has been removed.
    #[inline]
    pub fn global(&self, global: Raw) -> Option<u32> {
        self.global_numbers[global.payload() as usize]
    }

    /// The number of the attribute list of a call site.
    #[inline]
    pub fn site_attributes(&self, site: u32) -> u64 {
        self.site_lists[site as usize].into()
    }

    /// How many values the module has. A body's own come after.
    pub fn value_count(&self) -> u32 {
        (self.globals.len() + self.constants.constants().len()) as u32
    }
}

/// The number of an item that has been added to a set.
pub(super) fn number_in<T, Q>(set: &Set<T>, item: &Q) -> u64
where
    Q: std::hash::Hash + indexmap::Equivalent<T> + ?Sized,
{
    set.get_index_of(item)
        .expect("everything that is mentioned has a number") as u64
}
