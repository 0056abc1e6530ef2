//! The table of globals, and the lending of function bodies to editors.
//!
//! An editor takes a body out of its slot and puts it back when dropped. So it needs only `&Module`, and many can work
//! at once. What they declare meanwhile is *pending*, and joins the module in the order of the declaring functions,
//! whichever thread came first.

use crate::diagnostic::{Code, Diagnostic, Result};
use crate::edit::Birth;
use crate::model::function::Body;
use crate::model::handle::{Raw, Tag};
use crate::support::hash::{HashMap, hash_of};
use crate::support::intern::lock;
use crate::support::limits::{MAX_ADDRESS_SPACE, MAX_ALIGNMENT};
use crate::{
    Function, FunctionEditor, Global, GlobalInfo, GlobalKind, GlobalText, Linkage, Module, Set,
    Type, UnnamedAddr, Value,
};
use hashbrown::HashTable;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, OnceLock};

pub(crate) struct GlobalSlot {
    pub info: GlobalInfo,
    /// Where the definition starts in the source, and the number that an unnamed global had there.
    pub origin: Option<(u32, u32)>,
    /// Where the global was declared, if by Rust code.
    pub declared_at: Option<&'static std::panic::Location<'static>>,
    /// The line of Rust that last gave it another type.
    pub retyped_at: Option<&'static std::panic::Location<'static>>,
    pub removed: bool,
    /// Not printed: an intrinsic whose bare name the source calls with several types.
    pub is_implicit: bool,
    pub body: OnceLock<Box<Body>>,
    /// The stamp of the body, also while it is lent out; zero for a declaration.
    pub body_stamp: AtomicU32,
    /// What a builder has made so far, for the message of another builder that is handed one of those values.
    pub births: Mutex<Vec<Birth>>,
}

impl GlobalSlot {
    pub fn new(info: GlobalInfo) -> Self {
        let (body, body_stamp, births) = <_>::default();
        Self {
            info,
            origin: None,
            retyped_at: None,
            declared_at: None,
            removed: false,
            is_implicit: false,
            body,
            body_stamp,
            births,
        }
    }

    pub fn put_body(&self, body: Box<Body>) {
        self.body_stamp.store(body.stamp.0, Ordering::Relaxed);
        // The slot is empty: a body is lent to one editor at a time, and `body_stamp` keeps a second builder out.
        let _ = self.body.set(body);
    }
}

impl Clone for GlobalSlot {
    fn clone(&self) -> Self {
        let slot = Self {
            origin: self.origin,
            retyped_at: self.retyped_at,
            declared_at: self.declared_at,
            removed: self.removed,
            is_implicit: self.is_implicit,
            ..Self::new(self.info.clone())
        };
        if let Some(body) = self.body.get() {
            slot.put_body(Box::new(body.duplicate()));
        }
        slot
    }
}

/// The declaring function's place in the table, and how many globals it had declared before.
pub(crate) type DeclarationOrder = (u32, u32);

#[derive(Clone, Default)]
struct Pending {
    order: crate::Map<u32, DeclarationOrder>,
    by_name: HashMap<Box<[u8]>, u32>,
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
    pending: Mutex<Pending>,
    /// Set while functions are edited in parallel. Each must then see the module as it was before any of them began.
    isolated: bool,
}

impl Clone for Globals {
    fn clone(&self) -> Self {
        let pending = Mutex::new(lock(&self.pending).clone());
        Self {
            parsed: self.parsed.clone(),
            added: self.added.clone(),
            order: self.order.clone(),
            pending,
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
    pub fn add(
        &self,
        info: GlobalInfo,
        declared_at: Option<&'static std::panic::Location<'static>>,
    ) -> u32 {
        (self.parsed.len()
            + self.added.push(GlobalSlot {
                declared_at,
                ..GlobalSlot::new(info)
            })) as u32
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

    /// Keeps the name table current for a global that is new or renamed. Entries under old names match nothing.
    fn index(&mut self, id: u32) {
        if let Some(mut table) = self.by_name.take() {
            self.enter(&mut table, id);
            self.by_name = table.into();
        }
    }

    fn find_committed(&self, name: &[u8]) -> Option<u32> {
        let table = self.by_name.get_or_init(|| {
            let mut table = HashTable::with_capacity(self.order.len());
            self.order.iter().for_each(|&id| self.enter(&mut table, id));
            table
        });
        table
            .find(hash_of(name), |&id| {
                *self.slot(id).info.name == *name && !self.slot(id).removed
            })
            .copied()
    }

    fn pending_in_order(&self) -> Vec<u32> {
        let mut pending = lock(&self.pending).order.clone();
        pending.sort_by_key(|_, order| *order);
        pending.into_keys().collect()
    }
}

impl Module {
    #[inline]
    pub(crate) fn global_handle(&self, id: u32) -> Global {
        Global {
            owner: self.stamp,
            id,
        }
    }

    /// Every function, variable, alias and ifunc, in the order of their definitions.
    pub fn globals(&self) -> impl Iterator<Item = Global> + '_ {
        let pending = if self.globals.isolated {
            Vec::new()
        } else {
            self.globals.pending_in_order()
        };
        let ids = self.globals.order.iter().copied().chain(pending);
        ids.filter(|&id| !self.globals.slot(id).removed)
            .map(|id| self.global_handle(id))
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
            global.owner == self.stamp,
            "this global belongs to another module"
        );
        self.globals.slot(global.id)
    }

    /// The global with this name, which is given without its `@`.
    pub fn find_global(&self, name: impl AsRef<[u8]>) -> Option<Global> {
        let name = name.as_ref();
        let pending = || {
            lock(&self.globals.pending)
                .by_name
                .get(name)
                .copied()
                .filter(|_| !self.globals.isolated)
        };
        self.globals
            .find_committed(name)
            .or_else(pending)
            .map(|id| self.global_handle(id))
    }

    /// Whether the global has neither a body nor an initializer here.
    #[track_caller]
    pub fn is_declaration(&self, global: Global) -> bool {
        let slot = self.slot(global);
        slot.info.initializer.is_none() && slot.body_stamp.load(Ordering::Relaxed) == 0
    }

    /// The body of a function. There is none for a declaration, nor while an editor holds it: in a function pass, the
    /// bodies of all other functions are out of sight.
    #[track_caller]
    pub fn function(&self, global: Global) -> Option<Function<'_>> {
        let body = self
            .slot(global)
            .body
            .get()
            .filter(|_| !self.globals.isolated)?;
        Some(Function::shared(self, global, body))
    }

    /// Every function that has a body, in order.
    pub fn functions(&self) -> impl Iterator<Item = Function<'_>> {
        self.globals().filter_map(|global| self.function(global))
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

    /// Checks what storage relies on. The rest is the verifier's.
    #[track_caller]
    fn check_info(&self, info: &GlobalInfo) -> Result<()> {
        self.check_type(info.value_type)?;
        for constant in info.constants() {
            self.check_constant(constant)?;
        }
        for attributes in info.attributes.sets() {
            self.check_attributes(attributes)?;
        }
        for (name, node) in info.attachments() {
            self.check_attachment(name, node)?;
        }
        let ty = self.display_type(info.value_type);
        let is_function = self.signature(info.value_type).is_some();
        let initializer = info
            .initializer
            .map(|initializer| self.type_of(initializer));
        let problem = match (info.kind, initializer) {
            _ if info.name.contains(&0) => "has a zero byte in its name".into(),
            _ if info.address_space > MAX_ADDRESS_SPACE => {
                "has an address space of more than 24 bits".into()
            }
            _ if info
                .align
                .is_some_and(|align| !align.is_power_of_two() || align > MAX_ALIGNMENT) =>
            {
                "needs an alignment that is a power of two up to 4294967296".into()
            }
            _ if info
                .text(GlobalText::Comdat)
                .is_some_and(|name| !self.preamble.comdats.contains_key(&**name)) =>
            {
                "names a comdat that the module does not define".into()
            }
            (GlobalKind::Function | GlobalKind::IFunc, _) if !is_function => {
                format!("needs a function type, not {ty}")
            }
            (GlobalKind::Function, Some(_)) => "is a function, and takes no initializer".into(),
            (GlobalKind::Variable, _)
                if !crate::model::typing::is_storable(self, info.value_type) =>
            {
                format!("is a variable, and cannot hold a {ty}")
            }
            (GlobalKind::Variable, Some(given)) if given != info.value_type => {
                format!(
                    "holds a {ty}, but its initializer is a {}",
                    self.display_type(given)
                )
            }
            (GlobalKind::Alias | GlobalKind::IFunc, _)
                if initializer != Some(Type::pointer(info.address_space)) =>
            {
                "needs a pointer into its own address space as its target".into()
            }
            _ => return Ok(()),
        };
        Err(
            Diagnostic::error(Code::InvalidGlobal, format!("@{} {problem}", info.name()))
                .called_here(),
        )
    }

    /// Adds a global. Where one of that name, kind and type exists already, it is returned as it is.
    #[track_caller]
    pub fn declare(&self, info: &GlobalInfo) -> Result<Global> {
        self.declare_in_order(info, None)
    }

    #[track_caller]
    pub(crate) fn declare_in_order(
        &self,
        info: &GlobalInfo,
        order: Option<DeclarationOrder>,
    ) -> Result<Global> {
        self.check_info(info)?;
        let id = self.globals.find_committed(&info.name).unwrap_or_else({
            let declared_at = Some(std::panic::Location::caller());
            move || {
                let mut pending = lock(&self.globals.pending);
                let order = order
                    .filter(|_| self.globals.isolated)
                    .unwrap_or((u32::MAX, pending.order.len() as u32));
                let id = pending
                    .by_name
                    .get(&info.name)
                    .copied()
                    .unwrap_or_else(|| self.globals.add(info.clone(), declared_at));
                if !info.name.is_empty() {
                    pending.by_name.insert(info.name.clone(), id);
                }
                pending
                    .order
                    .entry(id)
                    .and_modify(|first| *first = order.min(*first))
                    .or_insert(order);
                id
            }
        });
        let known = &self.globals.slot(id).info;
        if (known.kind, known.value_type) != (info.kind, info.value_type) {
            let [old, new] = [known, info].map(|info| self.display_type(info.value_type));
            let message = format!(
                "@{} exists already with the type {old}, not {new}",
                info.name()
            );
            return Err(Diagnostic::error(Code::Redefinition, message)
                .help("use another name, or that type")
                .called_here());
        }
        Ok(self.global_handle(id))
    }

    /// Declares `result @name(parameters)`, or returns the function that is already there.
    #[track_caller]
    pub fn declare_function(
        &self,
        name: impl AsRef<[u8]>,
        result: Type,
        parameters: &[Type],
    ) -> Result<Global> {
        self.declare(&self.function_info(name.as_ref(), result, parameters)?)
    }

    #[track_caller]
    pub(crate) fn function_info(
        &self,
        name: &[u8],
        result: Type,
        parameters: &[Type],
    ) -> Result<GlobalInfo> {
        let address_space = self.layout.program_address_space();
        Ok(GlobalInfo {
            address_space,
            ..GlobalInfo::function(name, self.function_type(result, parameters)?)
        })
    }

    /// Adds a private constant that holds `text` and a zero byte, as a C string literal does.
    #[track_caller]
    pub fn c_string(&self, text: impl AsRef<[u8]>) -> Result<Global> {
        self.declare(&self.c_string_info(text.as_ref()))
    }

    pub(crate) fn c_string_info(&self, text: &[u8]) -> GlobalInfo {
        let bytes = self.bytes([text, &[0]].concat());
        GlobalInfo {
            linkage: Linkage::Private,
            unnamed_addr: Some(UnnamedAddr::Everywhere),
            is_constant: true,
            initializer: Some(bytes),
            ..GlobalInfo::variable("", self.type_of(bytes))
        }
    }

    pub(crate) fn commit_declarations(&mut self) {
        for id in self.globals.pending_in_order() {
            self.globals.order.push(id);
            self.globals.index(id);
        }
        self.globals.pending = Mutex::default();
    }

    /// Changes the description of a global. On an error it stays as it was.
    ///
    /// Where a defined function gets other parameters, each argument that is in use must keep its place and type. Calls
    /// are not changed.
    #[track_caller]
    pub fn update_global<R>(
        &mut self,
        global: Global,
        change: impl FnOnce(&mut GlobalInfo) -> R,
    ) -> Result<()> {
        self.check_module_value(global.into())?;
        self.commit_declarations();
        let mut info = self.global(global).clone();
        change(&mut info);
        self.check_info(&info)?;
        let old = self.global(global);
        let renamed = info.name != old.name;
        let retyped = info.value_type != old.value_type;
        let problem = match () {
            () if renamed && self.find_global(&info.name).is_some() => {
                "is the name of another global"
            }
            () if info.kind != old.kind => "cannot become another kind of global",
            () if info.address_space != old.address_space && self.is_used(global) => {
                "cannot move to another address space while it is in use"
            }
            () => "",
        };
        if !problem.is_empty() {
            return Err(Diagnostic::error(
                Code::InvalidGlobal,
                format!("@{} {problem}", info.name()),
            )
            .called_here());
        }
        if retyped && self.function(global).is_some() {
            self.edit(global)?.retype_arguments(info.value_type)?;
        }
        let slot = self.globals.slot_mut(global.id);
        slot.info = info;
        if retyped {
            // Its line in the source is no longer true.
            slot.retyped_at = Some(std::panic::Location::caller());
            slot.origin = None;
        }
        if renamed {
            self.globals.index(global.id);
        }
        self.revision += 1;
        Ok(())
    }

    fn is_used(&self, global: Global) -> bool {
        self.first_use_among(&Set::from_iter([global])).is_some()
    }

    /// A global outside `wanted` that refers to one inside, and that one.
    fn first_use_among(&self, wanted: &Set<Global>) -> Option<(Global, Global)> {
        let mut seen = Set::default();
        self.globals()
            .filter(|user| !wanted.contains(user))
            .find_map(|user| {
                self.walk_references(user, &mut seen)
                    .into_iter()
                    .find(|used| wanted.contains(used))
                    .map(|used| (user, used))
            })
    }

    /// The globals that the description and instructions of `user` refer to, also through constants, each once.
    #[track_caller]
    pub fn referenced_globals(&self, user: Global) -> Vec<Global> {
        self.walk_references(user, &mut Set::default())
    }

    #[track_caller]
    fn walk_references(&self, user: Global, seen: &mut Set<Value>) -> Vec<Global> {
        let start = seen.len();
        seen.extend(self.global(user).constants());
        if let Some(function) = self.function(user) {
            let operands = function
                .instructions()
                .flat_map(|inst| function.raw_operands(inst.id));
            let may_refer = |raw: &&Raw| matches!(raw.tag(), Tag::Global | Tag::Constant);
            seen.extend(operands.filter(may_refer).map(|&raw| self.value(raw)));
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

    /// Removes globals, which may refer to one another but must not be used by any that stays. Where metadata or a
    /// debug record mentions one, it is printed as `poison`.
    #[track_caller]
    pub fn remove_globals(&mut self, globals: &[Global]) -> Result<()> {
        for &global in globals {
            self.check_module_value(global.into())?;
        }
        self.commit_declarations();
        if let Some((user, used)) = self.first_use_among(&globals.iter().copied().collect()) {
            let message = format!(
                "cannot remove {}: {} still uses it",
                self.display(used),
                self.display(user)
            );
            return Err(Diagnostic::error(Code::StillInUse, message)
                .help("replace the uses first")
                .called_here());
        }
        for &global in globals {
            self.remove_body(global)?;
            self.globals.slot_mut(global.id).removed = true;
        }
        Ok(())
    }

    /// Drops the body of a function. Its linkage, comdat, personality and `!dbg` are left for the caller to suit to a
    /// declaration.
    #[track_caller]
    pub fn remove_body(&mut self, function: Global) -> Result<()> {
        self.check_module_value(function.into())?;
        let slot = self.globals.slot_mut(function.id);
        (slot.body, slot.body_stamp) = <_>::default();
        self.revision += 1;
        Ok(())
    }

    /// Starts the body of a declared function. Several functions can be under construction at once, as a front end
    /// needs for a closure; each body joins the module when its editor is finished or dropped.
    #[track_caller]
    pub fn define(&self, function: Global) -> Result<FunctionEditor<'_>> {
        self.check_module_value(function.into())?;
        let slot = self.slot(function);
        let problem = match self
            .signature(slot.info.value_type)
            .filter(|_| slot.info.kind == GlobalKind::Function)
        {
            None => "is not a function",
            Some(_) if self.globals.isolated => {
                "cannot be given a body by a function pass; use a module pass"
            }
            Some((_, parameters, _)) => {
                let body = Body::with_parameters(parameters);
                if slot
                    .body_stamp
                    .compare_exchange(0, body.stamp.0, Ordering::Relaxed, Ordering::Relaxed)
                    .is_ok()
                {
                    return Ok(FunctionEditor::new(self, function, Box::new(body), true));
                }
                "has a body already"
            }
        };
        Err(Diagnostic::error(
            Code::InvalidGlobal,
            format!("{} {problem}", self.display(function)),
        )
        .called_here())
    }

    /// An editor for the body of one function.
    #[track_caller]
    pub fn edit(&mut self, function: Global) -> Result<FunctionEditor<'_>> {
        self.check_module_value(function.into())?;
        let Some(body) = self.globals.slot_mut(function.id).body.take() else {
            let error = Diagnostic::error(
                Code::InvalidGlobal,
                format!("{} has no body to edit", self.display(function)),
            );
            return Err(error
                .help("`define` gives a declared function its body")
                .called_here());
        };
        Ok(FunctionEditor::new(self, function, body, false))
    }

    /// Lends an editor for every defined function, in order, to be used on any threads.
    ///
    /// The result does not depend on scheduling: no editor sees another's body or declarations, and what they declare
    /// joins the module afterwards, in function order.
    pub fn edit_functions<R>(&mut self, work: impl FnOnce(Vec<FunctionEditor<'_>>) -> R) -> R {
        struct Isolation<'m>(&'m mut Module);

        impl Drop for Isolation<'_> {
            fn drop(&mut self) {
                self.0.globals.isolated = false;
                self.0.commit_declarations();
            }
        }

        self.commit_declarations();
        let order = self.globals.order.clone();
        let bodies: Vec<_> = order
            .into_iter()
            .filter_map(|id| Some((id, self.globals.slot_mut(id).body.take()?)))
            .collect();
        self.globals.isolated = true;
        let isolation = Isolation(self);
        let module = &*isolation.0;
        work(
            bodies
                .into_iter()
                .map(|(id, body)| {
                    FunctionEditor::new(module, module.global_handle(id), body, false)
                })
                .collect(),
        )
    }
}
