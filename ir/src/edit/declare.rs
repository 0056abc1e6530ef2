//! Adding globals to a module.
//!
//! This needs only `&Module`, so that passes which run in parallel can do it. A new global is
//! *pending* until the module is next borrowed mutably. It then joins in an order that does not
//! depend on which thread came first.

use std::cell::RefCell;
use std::panic::Location;

use super::FunctionEditor;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::module::{Conflict, Description, Pending, Standing, Turn, merge};
use crate::model::typing;
use crate::support::intern::lock;
use crate::support::limits::{MAX_ADDRESS_SPACE, MAX_ALIGNMENT};
use crate::{
    Function, Global, GlobalInfo, GlobalKind, GlobalText, Linkage, Module, Set, Type, UnnamedAddr,
    Value,
};

/// The editor that a pass is running on, and what has been declared for it.
struct Declarer {
    /// The address of its module. A pass may also build a module of its own.
    module: *const Module,
    turn: usize,
    declared: Vec<Global>,
}

thread_local! {
    /// A call through `&Module` does not say which function it is made for, so
    /// [`FunctionEditor::run_as`] does.
    static DECLARER: RefCell<Option<Declarer>> = const { RefCell::new(None) };
}

/// What to do if the name of a new global is taken.
#[derive(Clone, Copy, PartialEq, Eq)]
enum IfTaken {
    Merge,
    Rename,
}

impl Module {
    /// Adds a global, or finds the one of that name.
    ///
    /// A second description of a global may repeat or leave out what the first says, and may add to
    /// it: a declaration can gain an initializer, a linkage, attributes or a `!dbg`. One that says
    /// otherwise, or that defines the global a second time, is an error. For a global of your own,
    /// use [`declare_fresh`](Self::declare_fresh).
    ///
    /// ```
    /// use irpipe::{GlobalInfo, Module, Type};
    ///
    /// let module = Module::new();
    /// let mut info = GlobalInfo::variable("limit", Type::I32);
    /// let declared = module.declare(&info)?;
    /// let defined = module.declare(info.set_initializer(Some(module.int(Type::I32, 10))))?;
    /// assert_eq!(declared, defined);
    /// assert!(module.to_string().contains("@limit = global i32 10"));
    /// assert!(module.declare(info.set_initializer(Some(module.int(Type::I32, 20)))).is_err());
    /// # Ok::<(), irpipe::Diagnostic>(())
    /// ```
    #[track_caller]
    pub fn declare(&self, info: &GlobalInfo) -> Result<Global> {
        self.declare_for_running_pass(info, IfTaken::Merge)
    }

    /// Adds a global that is no other. Where its name is taken, it gets a suffix such as `.1`.
    ///
    /// In a function pass the suffix is chosen when all functions are done, so that it is the same
    /// on every run.
    ///
    /// ```
    /// use irpipe::{GlobalInfo, Linkage, Module, Type};
    ///
    /// let module: Module = "@counter = global i64 7".parse()?;
    /// let mut info = GlobalInfo::variable("counter", Type::I64);
    /// info.set_linkage(Linkage::Private).set_initializer(Some(module.zero(Type::I64)));
    /// let counter = module.declare_fresh(&info)?;
    /// assert_eq!(module.global(counter).name(), "counter.1");
    /// # Ok::<(), irpipe::Diagnostic>(())
    /// ```
    #[track_caller]
    pub fn declare_fresh(&self, info: &GlobalInfo) -> Result<Global> {
        self.declare_for_running_pass(info, IfTaken::Rename)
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

    /// Adds a private constant that holds `text` and a zero byte, as a C string literal does.
    #[track_caller]
    pub fn c_string(&self, text: impl AsRef<[u8]>) -> Result<Global> {
        self.declare(&self.c_string_info(text.as_ref()))
    }

    /// Gives a declared variable its initial value. Unlike [`update_global`](Self::update_global),
    /// it works while a function is open. A variable that has another value already is an error.
    ///
    /// ```
    /// use irpipe::{GlobalInfo, Module, Type};
    ///
    /// let module = Module::new();
    /// let ring = module.declare(&GlobalInfo::variable("ring", Type::PTR))?;
    /// module.set_initializer(ring, ring)?;
    /// assert!(module.to_string().contains("@ring = global ptr @ring"));
    /// # Ok::<(), irpipe::Diagnostic>(())
    /// ```
    #[track_caller]
    pub fn set_initializer(&self, variable: Global, value: impl Into<Value>) -> Result<()> {
        self.add_to_global(variable, |info| info.set_initializer(Some(value.into())))
    }

    /// Describes a global again, with what `add` states. It need not have a name.
    #[track_caller]
    pub(super) fn add_to_global(
        &self,
        global: Global,
        add: impl FnOnce(&mut GlobalInfo) -> &mut GlobalInfo,
    ) -> Result<()> {
        self.check_module_value(global.into())?;
        let mut info = self.global(global).clone();
        add(&mut info);
        self.check_info(&info)?;
        let outcome = self.describe_again(global.id, &info, &mut lock(&self.globals.pending));
        match outcome {
            Ok(()) => Ok(()),
            Err(clash) => Err(self.redefinition(global.id, &info, clash)),
        }
    }

    #[track_caller]
    pub(crate) fn function_info(
        &self,
        name: &[u8],
        result: Type,
        parameters: &[Type],
    ) -> Result<GlobalInfo> {
        Ok(GlobalInfo {
            address_space: self.layout.program_address_space(),
            ..GlobalInfo::function(name, self.function_type(result, parameters)?)
        })
    }

    fn c_string_info(&self, text: &[u8]) -> GlobalInfo {
        let bytes = self.bytes([text, &[0]].concat());
        GlobalInfo {
            linkage: Linkage::Private,
            unnamed_addr: Some(UnnamedAddr::Everywhere),
            is_constant: true,
            initializer: Some(bytes),
            ..GlobalInfo::variable("", self.type_of(bytes))
        }
    }

    #[track_caller]
    fn declare_for_running_pass(&self, info: &GlobalInfo, if_taken: IfTaken) -> Result<Global> {
        let is_ours = |declarer: &&Declarer| std::ptr::eq(declarer.module, self);
        let turn = DECLARER.with_borrow(|declarer| Some(declarer.as_ref().filter(is_ours)?.turn));
        let global = self.declare_for(turn.unwrap_or(Turn::NO_DECLARER), info, if_taken)?;
        if turn.is_some() {
            DECLARER.with_borrow_mut(|declarer| {
                declarer.iter_mut().for_each(|it| it.declared.push(global))
            });
        }
        Ok(global)
    }

    #[track_caller]
    fn declare_for(&self, declarer: usize, info: &GlobalInfo, if_taken: IfTaken) -> Result<Global> {
        self.check_info(info)?;
        let declared_at = Some(Location::caller());
        let mut pending = lock(&self.globals.pending);
        let committed = self.globals.find_committed(&info.name);
        let known = committed.or_else(|| pending.by_name.get(&info.name).copied());

        let id = match (known, if_taken) {
            (Some(id), IfTaken::Merge) => {
                if let Err(clash) = self.describe_again(id, info, &mut pending) {
                    // Wording the error prints a type, which may need the list of globals.
                    drop(pending);
                    return Err(self.redefinition(id, info, clash));
                }
                id
            }
            (_, IfTaken::Rename) if self.globals.is_isolated => {
                let id = self.globals.add(info.clone(), declared_at);
                pending.wanting_fresh_names.insert(id);
                id
            }
            _ => {
                let name = self.free_name(&info.name, |name| pending.by_name.contains_key(name));
                let id = self.globals.add(
                    GlobalInfo {
                        name: name.clone(),
                        ..info.clone()
                    },
                    declared_at,
                );
                if !name.is_empty() {
                    pending.by_name.insert(name, id);
                }
                id
            }
        };

        if committed != Some(id) {
            let turn = Turn {
                declarer,
                sequence: pending.calls,
            };
            pending.calls += 1;
            let earliest = pending.turns.entry(id).or_insert(turn);
            *earliest = turn.min(*earliest);
        }
        Ok(self.global_handle(id))
    }

    /// Merges a second description into that of the global `id`.
    #[track_caller]
    fn describe_again(
        &self,
        id: u32,
        new: &GlobalInfo,
        pending: &mut Pending,
    ) -> Result<(), Clash> {
        let slot = self.globals.slot(id);
        let known = pending.completions.get(&id).unwrap_or(&slot.info);
        let clash = |conflict| Clash {
            conflict,
            first_given_at: known.given_at(),
        };
        if (known.kind, known.value_type) != (new.kind, new.value_type) {
            return Err(clash(TYPE_CONFLICT));
        }
        let standing = Standing {
            is_defined: slot.has_body() || known.initializer.is_some(),
            is_from_source: slot.info.is_from_source(),
        };
        let merged = merge(known, standing, new).map_err(clash)?;
        if merged == **known {
            return Ok(());
        }

        let given_at = Some(Location::caller());
        let is_seen_by_other_editors = self.globals.is_isolated && !pending.turns.contains_key(&id);
        if is_seen_by_other_editors {
            pending
                .completions
                .insert(id, Description::new(merged, given_at));
        } else {
            slot.info.complete(merged, given_at);
            self.note_amendment();
        }
        Ok(())
    }

    #[cold]
    #[track_caller]
    fn redefinition(&self, id: u32, new: &GlobalInfo, clash: Clash) -> Diagnostic {
        let name = new.name();
        let (message, help) = if clash.conflict == TYPE_CONFLICT {
            let old = self.display_type(self.globals.slot(id).info.value_type);
            let new = self.display_type(new.value_type);
            (
                format!("@{name} exists already with the type {old}, not {new}"),
                "use another name, or that type",
            )
        } else {
            (
                format!(
                    "@{name} exists already, and differs in its {}",
                    clash.conflict
                ),
                "`declare_fresh` makes a global of your own, and `update_global` changes the one that is there",
            )
        };
        let note = match clash.first_given_at {
            Some(location) => format!("@{name} was declared at {location}"),
            None => format!("@{name} is in the input"),
        };
        Diagnostic::error(Code::Redefinition, message)
            .note(note)
            .help(help)
            .called_here()
    }

    /// `wanted` itself, or else the first of `wanted.1`, `wanted.2` and so on that is not taken.
    pub(crate) fn free_name(
        &self,
        wanted: &[u8],
        is_reserved: impl Fn(&[u8]) -> bool,
    ) -> Box<[u8]> {
        let is_taken =
            |name: &[u8]| self.globals.find_committed(name).is_some() || is_reserved(name);
        let numbered = |number: usize| [wanted, format!(".{number}").as_bytes()].concat();
        if wanted.is_empty() || !is_taken(wanted) {
            return wanted.into();
        }
        // A pass may ask for one name in every function. Counting up from 1 each time would be
        // quadratic, so the end of the numbers in use is found by doubling and then halving.
        let mut taken = 0;
        let mut free = 1;
        while is_taken(&numbered(free)) {
            taken = free;
            free *= 2;
        }
        while free - taken > 1 {
            let middle = taken.midpoint(free);
            if is_taken(&numbered(middle)) {
                taken = middle;
            } else {
                free = middle;
            }
        }
        numbered(free).into()
    }

    /// Lets the pending globals join the module.
    pub(crate) fn commit_declarations(&mut self) {
        let pending = std::mem::take(&mut *lock(&self.globals.pending));
        for id in pending.in_order() {
            if pending.wanting_fresh_names.contains(&id) {
                let name = self.free_name(&self.globals.slot(id).info.name, |name| {
                    pending.by_name.contains_key(name)
                });
                self.globals.slot_mut(id).info.set_name(name);
            }
            self.globals.order.push(id);
            self.globals.index(id);
        }
        for (id, fuller) in pending.completions {
            self.globals
                .slot(id)
                .info
                .complete((*fuller).clone(), fuller.given_at());
            self.note_amendment();
        }
    }

    /// Finds a turn for what was declared through `&Module`, outside [`FunctionEditor::run_as`],
    /// while the bodies of `edited` were lent out.
    ///
    /// Such a call does not say which function it was made for. So the global follows the first
    /// function that refers to it, and those that none refers to come last, in the order of their
    /// names and contents.
    pub(super) fn order_anonymous_declarations(&mut self, edited: &[Global]) {
        let mut pending = std::mem::take(&mut *lock(&self.globals.pending));
        let without_declarer = pending
            .turns
            .iter()
            .filter(|(_, turn)| turn.declarer == Turn::NO_DECLARER);
        let mut waiting: Set<u32> = without_declarer.map(|(&id, _)| id).collect();
        let mut sequences = pending.calls..;
        let mut seen = Set::default();
        for (declarer, &function) in edited.iter().enumerate() {
            if waiting.is_empty() {
                break;
            }
            let Some(body) = self.function(function) else {
                continue;
            };
            let mut referenced = self.unseen_references(function, Some(&body), &mut seen);
            referenced.reverse();
            while let Some(global) = referenced.pop() {
                if waiting.swap_remove(&global.id) {
                    pending.turns.extend(
                        sequences
                            .next()
                            .map(|sequence| (global.id, Turn { declarer, sequence })),
                    );
                    referenced.extend(self.unseen_references(global, None, &mut seen));
                }
            }
        }

        let mut unreferenced = Vec::from_iter(waiting);
        unreferenced.sort_by_cached_key(|&id| {
            let info = &self.globals.slot(id).info;
            (
                info.name.clone(),
                info.initializer
                    .map(|initializer| self.display(initializer)),
            )
        });
        for (id, sequence) in unreferenced.into_iter().zip(sequences) {
            pending.turns.insert(
                id,
                Turn {
                    declarer: Turn::NO_DECLARER,
                    sequence,
                },
            );
        }
        *lock(&self.globals.pending) = pending;
    }

    /// Checks what storage relies on. The rest is the verifier's.
    #[track_caller]
    pub(super) fn check_info(&self, info: &GlobalInfo) -> Result<()> {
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
        match self.fault_of(info) {
            Some(fault) => Err(Diagnostic::error(
                Code::InvalidGlobal,
                format!("@{} {fault}", info.name()),
            )
            .called_here()),
            None => Ok(()),
        }
    }

    /// What is wrong with a description, as the rest of a sentence that starts with the global's
    /// name.
    fn fault_of(&self, info: &GlobalInfo) -> Option<String> {
        if info.name.contains(&0) {
            return Some("has a zero byte in its name".into());
        }
        if info.address_space > MAX_ADDRESS_SPACE {
            return Some("has an address space of more than 24 bits".into());
        }
        if info
            .align
            .is_some_and(|align| !align.is_power_of_two() || align > MAX_ALIGNMENT)
        {
            return Some(format!(
                "needs an alignment that is a power of two up to {MAX_ALIGNMENT}"
            ));
        }
        if info
            .text(GlobalText::Comdat)
            .is_some_and(|name| !self.preamble.comdats.contains_key(&**name))
        {
            return Some("names a comdat that the module does not define".into());
        }
        let ty = || self.display_type(info.value_type);
        let has_function_type = self.signature(info.value_type).is_some();
        let initializer_type = info
            .initializer
            .map(|initializer| self.type_of(initializer));
        Some(match (info.kind, initializer_type) {
            (GlobalKind::Function | GlobalKind::IFunc, _) if !has_function_type => {
                format!("needs a function type, not {}", ty())
            }
            (GlobalKind::Function, Some(_)) => "is a function, and takes no initializer".into(),
            (GlobalKind::Variable, _) if !typing::is_storable(self, info.value_type) => {
                format!("is a variable, and cannot hold a {}", ty())
            }
            (GlobalKind::Variable, Some(given)) if given != info.value_type => {
                format!(
                    "holds a {}, but its initializer is a {}",
                    ty(),
                    self.display_type(given)
                )
            }
            (GlobalKind::Alias | GlobalKind::IFunc, given)
                if given != Some(Type::pointer(info.address_space)) =>
            {
                "needs a pointer into its own address space as its target".into()
            }
            _ => return None,
        })
    }
}

/// Why a second description was refused.
struct Clash {
    conflict: Conflict,
    first_given_at: Option<&'static Location<'static>>,
}

const TYPE_CONFLICT: Conflict = "type";

impl FunctionEditor<'_> {
    /// As [`Module::declare`]. What function passes declare joins the module in the order of their
    /// functions.
    #[track_caller]
    pub fn declare(&mut self, info: &GlobalInfo) -> Result<Global> {
        self.declare_in_turn(info, IfTaken::Merge)
    }

    /// As [`Module::declare_fresh`].
    #[track_caller]
    pub fn declare_fresh(&mut self, info: &GlobalInfo) -> Result<Global> {
        self.declare_in_turn(info, IfTaken::Rename)
    }

    #[track_caller]
    fn declare_in_turn(&mut self, info: &GlobalInfo, if_taken: IfTaken) -> Result<Global> {
        let global = Function::module(self).declare_for(self.turn, info, if_taken)?;
        self.declared.push(global);
        Ok(global)
    }

    /// Runs `work` as the pass `name`. Its edits are recorded under that name, and all that it
    /// declares on this thread counts as declared by this editor, whichever reference to the module
    /// it goes through. The pass manager calls this, with `work` that does not unwind.
    #[doc(hidden)]
    pub fn run_as<R>(&mut self, name: &'static str, work: impl FnOnce(&mut Self) -> R) -> R {
        Self::run_all_as(std::slice::from_mut(self), name, |editors| {
            work(&mut editors[0])
        })
    }

    /// As [`run_as`](Self::run_as), for a pass that works on several functions. The first counts as
    /// the declarer.
    #[doc(hidden)]
    pub fn run_all_as<R>(
        editors: &mut [Self],
        name: &'static str,
        work: impl FnOnce(&mut [Self]) -> R,
    ) -> R {
        for editor in editors.iter_mut() {
            editor.set_pass(Some(name));
        }
        let declarer = editors.first().map(|first| Declarer {
            module: first.module,
            turn: first.turn,
            declared: Vec::new(),
        });
        let outer = DECLARER.replace(declarer);
        let result = work(editors);
        if let (Some(declarer), Some(first)) = (DECLARER.replace(outer), editors.first_mut()) {
            first.declared.extend(declarer.declared);
        }
        result
    }

    /// What each call of [`declare`](Self::declare) on this editor has returned, in order.
    #[doc(hidden)]
    pub fn declarations(&self) -> &[Global] {
        &self.declared
    }

    /// As [`Module::declare_function`].
    #[track_caller]
    pub fn declare_function(
        &mut self,
        name: impl AsRef<[u8]>,
        result: Type,
        parameters: &[Type],
    ) -> Result<Global> {
        self.declare(
            &self
                .module
                .function_info(name.as_ref(), result, parameters)?,
        )
    }

    /// As [`Module::c_string`].
    #[track_caller]
    pub fn c_string(&mut self, text: impl AsRef<[u8]>) -> Result<Global> {
        self.declare(&self.module.c_string_info(text.as_ref()))
    }
}
