//! The table of globals, and the questions that it answers.
//!
//! An editor takes a body out of its slot and puts it back when dropped. So it needs only
//! `&Module`, and many can work at once. What they declare meanwhile is *pending*;
//! `edit/declare.rs` lets it join the module afterwards.

use std::panic::Location;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, OnceLock};

use hashbrown::HashTable;

use super::{Description, Table};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::function::{Body, NewValue};
use crate::model::handle::{Stamp, Tag};
use crate::support::hash::{HashMap, hash_of};
use crate::support::intern::lock;
use crate::{Function, Global, GlobalInfo, Map, Module, Set, Value};

/// All that a module keeps for one global. It is five cache lines long, so what each mention of the
/// global reads comes first, here and in the structs inside.
#[repr(C)]
pub(crate) struct GlobalSlot {
    /// Where the definition starts in the source, and the number that an unnamed global had there.
    pub origin: Option<(u32, u32)>,
    pub removed: bool,
    /// Not printed: an intrinsic whose bare name the source calls with several types.
    pub is_implicit: bool,
    /// Set while editors run in parallel and one of them has this body. The body stays out of sight
    /// until all are done, even if its editor has put it back, since that moment depends on the
    /// scheduling.
    pub is_lent: bool,
    pub info: Description,
    /// The line of Rust that last gave it another type.
    pub retyped_at: Option<&'static Location<'static>>,
    /// The description as the editor of a lent body has changed it. The others see that only when
    /// all are done.
    pub own_view: OnceLock<Box<Description>>,
    pub body: OnceLock<Box<Body>>,
    /// The stamp of the body, also while it is lent out; zero for a declaration.
    pub body_stamp: AtomicU32,
    /// What a builder has made so far, for the message of another builder that is handed one of
    /// those values.
    pub new_values: Mutex<Vec<NewValue>>,
}

impl GlobalSlot {
    /// The slot of a global that was read from the source.
    pub fn new(info: GlobalInfo) -> Self {
        Self::described(Description::new(info, None))
    }

    fn described(info: Description) -> Self {
        Self {
            info,
            origin: None,
            retyped_at: None,
            removed: false,
            is_implicit: false,
            is_lent: false,
            own_view: OnceLock::new(),
            body: OnceLock::new(),
            body_stamp: AtomicU32::new(0),
            new_values: Mutex::default(),
        }
    }

    pub fn put_body(&self, body: Box<Body>) {
        self.body_stamp.store(body.stamp.0, Ordering::Relaxed);
        // The slot is empty: a body is lent to one editor at a time, and `body_stamp` keeps a
        // second builder out.
        let _ = self.body.set(body);
    }

    /// Makes it a function whose body is out of sight, because that is yet to be read.
    pub fn expect_body(&self) {
        self.body_stamp.store(Stamp::fresh().0, Ordering::Relaxed);
    }

    /// Whether it is a function with a body, wherever that body is at the moment.
    pub fn has_body(&self) -> bool {
        self.body_stamp.load(Ordering::Relaxed) != 0
    }
}

impl Clone for GlobalSlot {
    fn clone(&self) -> Self {
        let slot = Self {
            origin: self.origin,
            retyped_at: self.retyped_at,
            removed: self.removed,
            is_implicit: self.is_implicit,
            ..Self::described(self.info.clone())
        };
        if let Some(body) = self.body.get() {
            slot.put_body(Box::new(body.duplicate()));
        }
        slot
    }
}

/// When a pending global joins the module: by the function that declared it, and then in the order
/// of the calls.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Turn {
    /// The place of the declaring function among those that are edited together.
    pub declarer: usize,
    pub sequence: usize,
}

impl Turn {
    /// The declarer of what was not declared through one of those editors.
    pub const NO_DECLARER: usize = usize::MAX;
}

/// What has been declared through a shared reference, and is not yet in the module's order.
#[derive(Clone, Default)]
pub(crate) struct Pending {
    pub turns: Map<u32, Turn>,
    pub by_name: HashMap<Box<[u8]>, u32>,
    /// How many calls have declared a pending global.
    pub calls: usize,
    /// Those that get a free name when they join.
    pub wanting_fresh_names: Set<u32>,
    /// Fuller descriptions of globals that are in the module already. Parallel editors must not see
    /// them yet.
    pub completions: Map<u32, Description>,
}

impl Pending {
    pub fn in_order(&self) -> Vec<u32> {
        let mut turns = self.turns.clone();
        turns.sort_by_key(|_, turn| *turn);
        turns.into_keys().collect()
    }
}

#[derive(Default)]
pub(crate) struct Globals {
    /// Those of the source, which most look-ups are for.
    pub parsed: Vec<GlobalSlot>,
    added: boxcar::Vec<GlobalSlot>,
    /// All but the pending ones. Removed ones stay, and are skipped.
    pub order: Vec<u32>,
    /// The named ones of `order`; built on first need.
    by_name: OnceLock<HashTable<u32>>,
    pub pending: Mutex<Pending>,
    /// Set while functions are edited in parallel. Each must then see the module as it was before
    /// any of them began.
    pub is_isolated: bool,
}

impl Clone for Globals {
    fn clone(&self) -> Self {
        Self {
            parsed: self.parsed.clone(),
            added: self.added.clone(),
            order: self.order.clone(),
            pending: Mutex::new(lock(&self.pending).clone()),
            ..Self::default()
        }
    }
}

impl Globals {
    #[inline]
    pub fn slot(&self, id: u32) -> &GlobalSlot {
        self.parsed
            .get(id as usize)
            .unwrap_or_else(|| &self.added[id as usize - self.parsed.len()])
    }

    pub fn slot_mut(&mut self, id: u32) -> &mut GlobalSlot {
        match (id as usize).checked_sub(self.parsed.len()) {
            Some(added) => self.added.get_mut(added).expect("ids come from this table"),
            None => &mut self.parsed[id as usize],
        }
    }

    /// Makes a slot, which is not yet in the module's order.
    pub fn add(&self, info: GlobalInfo, declared_at: Option<&'static Location<'static>>) -> u32 {
        let slot = GlobalSlot::described(Description::new(info, declared_at));
        (self.parsed.len() + self.added.push(slot)) as u32
    }

    /// Above every global's id.
    pub fn capacity(&self) -> usize {
        self.parsed.len() + self.added.count()
    }

    fn enter(&self, table: &mut HashTable<u32>, id: u32) {
        let hash = |&id: &u32| hash_of(&*self.slot(id).info.name);
        if !self.slot(id).info.name.is_empty() {
            table.insert_unique(hash(&id), id, hash);
        }
    }

    /// Keeps the name table current for a global that is new or renamed. Entries under old names
    /// match nothing.
    pub fn index(&mut self, id: u32) {
        if let Some(mut table) = self.by_name.take() {
            self.enter(&mut table, id);
            self.by_name = table.into();
        }
    }

    /// The global of this name, unless it is pending.
    pub fn find_committed(&self, name: &[u8]) -> Option<u32> {
        let table = self.by_name.get_or_init(|| {
            let mut table = HashTable::with_capacity(self.order.len());
            for &id in &self.order {
                self.enter(&mut table, id);
            }
            table
        });
        let has_name = |&id: &u32| *self.slot(id).info.name == *name && !self.slot(id).removed;
        table.find(hash_of(name), has_name).copied()
    }
}

impl Module {
    #[inline]
    pub(crate) fn global_handle(&self, id: u32) -> Global {
        Global {
            owner: self.stamp_of_entry(Table::Globals, id),
            id,
        }
    }

    /// Every function, variable, alias and ifunc, in the order of their definitions.
    pub fn globals(&self) -> impl Iterator<Item = Global> + '_ {
        let pending = if self.globals.is_isolated {
            Vec::new()
        } else {
            lock(&self.globals.pending).in_order()
        };
        let ids = self.globals.order.iter().copied().chain(pending);
        ids.filter(|&id| !self.globals.slot(id).removed)
            .map(|id| self.global_handle(id))
    }

    /// The size that a table needs to be indexed by [`Global::index`]. It rises with each new
    /// global.
    pub fn global_capacity(&self) -> usize {
        self.globals.capacity()
    }

    /// The description of a global.
    ///
    /// # Panics
    /// If it belongs to another module.
    #[inline]
    #[track_caller]
    pub fn global(&self, global: Global) -> &GlobalInfo {
        &self.slot(global).info
    }

    #[inline]
    #[track_caller]
    pub(crate) fn slot(&self, global: Global) -> &GlobalSlot {
        assert!(
            global == self.global_handle(global.id),
            "this global belongs to another module"
        );
        self.globals.slot(global.id)
    }

    /// The global with this name, which is given without its `@`.
    pub fn find_global(&self, name: impl AsRef<[u8]>) -> Option<Global> {
        let name = name.as_ref();
        let mut id = self.globals.find_committed(name);
        if id.is_none() && !self.globals.is_isolated {
            id = lock(&self.globals.pending).by_name.get(name).copied();
        }
        id.map(|id| self.global_handle(id))
    }

    /// Whether the global has neither a body nor an initializer here. This holds also while its
    /// body is out of sight.
    #[track_caller]
    pub fn is_declaration(&self, global: Global) -> bool {
        let slot = self.slot(global);
        slot.info.initializer.is_none() && !slot.has_body()
    }

    /// The body of a function. There is none for a declaration, nor while an editor holds it: in a
    /// function pass, the bodies of all other functions are out of sight.
    /// [`is_declaration`](Self::is_declaration) tells the two apart.
    #[track_caller]
    pub fn function(&self, global: Global) -> Option<Function<'_>> {
        let slot = self.slot(global);
        if slot.is_lent {
            return None;
        }
        let body = slot.body.get()?;
        Some(Function::shared(self, global, body))
    }

    /// Every function that has a body, in order.
    ///
    /// # Panics
    /// In any pass but a module pass, since some bodies are then out of sight. So do printing,
    /// verifying and cloning the module.
    #[track_caller]
    pub fn functions(&self) -> impl Iterator<Item = Function<'_>> {
        self.assert_all_in_sight();
        self.globals().filter_map(|global| self.function(global))
    }

    #[track_caller]
    pub(crate) fn assert_all_in_sight(&self) {
        assert!(
            !self.globals.is_isolated,
            "this needs the whole module, but other functions are being edited in parallel and their bodies are out \
             of sight; use a module pass"
        );
    }

    #[inline]
    #[track_caller]
    pub(crate) fn check_global(&self, id: u32) -> Result<()> {
        let slot = self.globals.slot(id);
        if slot.removed {
            let message = format!("@{} was removed from the module", slot.info.name());
            return Err(Diagnostic::error(Code::ErasedValue, message)
                .help("declare it again")
                .called_here());
        }
        Ok(())
    }

    /// The globals that the description and instructions of `user` refer to, also through
    /// constants, each once.
    ///
    /// # Panics
    /// If `user` has a body that is out of sight, as that of another function is in a function
    /// pass.
    #[track_caller]
    pub fn referenced_globals(&self, user: Global) -> Vec<Global> {
        self.unseen_references(user, self.function(user).as_ref(), &mut Set::default())
    }

    /// The globals that `user` refers to by way of constants that are not in `seen`, which gains
    /// those constants.
    #[track_caller]
    pub(crate) fn unseen_references(
        &self,
        user: Global,
        body: Option<&Function>,
        seen: &mut Set<Value>,
    ) -> Vec<Global> {
        assert!(
            body.is_some() || !self.slot(user).has_body(),
            "the body of @{} is out of sight while it is being edited; use a module pass",
            self.global(user).name()
        );
        let start = seen.len();
        seen.extend(self.global(user).constants());
        if let Some(body) = body {
            let body = body.body();
            body.prefetch();
            for (_, data) in body.rows().filter(|(_, data)| !data.header.is_record()) {
                for &operand in body.operands_of(data) {
                    if matches!(operand.tag(), Tag::Global | Tag::Constant) {
                        seen.insert(self.value(operand));
                    }
                }
            }
        }
        let mut next = start;
        while let Some(&constant) = seen.get_index(next) {
            next += 1;
            seen.extend(self.constant_operands(constant));
        }
        seen[start..]
            .iter()
            .filter_map(|value| value.as_global())
            .collect()
    }
}

impl Function<'_> {
    /// As [`Module::referenced_globals`]. This function's own body is in sight, also while it is
    /// being edited.
    #[track_caller]
    pub fn referenced_globals(&self, user: Global) -> Vec<Global> {
        if user == self.global {
            self.unseen_references(user, Some(self), &mut Set::default())
        } else {
            self.module.referenced_globals(user)
        }
    }
}
