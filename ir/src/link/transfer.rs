//! Brings their globals into our module, once all is decided.

use super::index::{comdat_of, targets};
use super::losers::{declaration_of, make_local};
use super::needed::Plan;
use super::symbols::{Outcome, reconcile};
use super::{Linker, Subject, flags};
use crate::diagnostic::Result;
use crate::edit::translate::Translator;
use crate::model::function::Body;
use crate::{Global, GlobalInfo, Linkage, Map, Metadata, Module, Opcode, Type, Value};

/// The global of ours that each needed global of theirs becomes.
struct Counterparts {
    symbols: Map<Global, Global>,
    /// Those of [`Plan::copies`].
    copies: Map<Global, Global>,
}

/// A global of theirs in our terms, and the global of ours that is to be it.
struct Definition {
    theirs: Global,
    ours: Global,
    info: GlobalInfo,
    body: Option<Body>,
}

impl Linker {
    pub(super) fn transfer(
        &mut self,
        other: &Module,
        plan: &Plan,
        flag_steps: &[flags::Step],
    ) -> Result<()> {
        // Globals refer to each other in cycles, so all must exist before any is translated.
        let counterparts = self.make_counterparts(other, plan)?;
        let module = &self.module;
        let mut translator = Translator::between(other, module, &mut self.struct_names);
        for (&theirs, &ours) in &plan.types {
            translator.enter_type(theirs, ours);
        }
        for (&theirs, &ours) in &counterparts.symbols {
            translator.enter(theirs, module.pointer_to(ours, other.global(theirs))?);
        }

        // Anything may name the address of a block, so those are entered first too.
        let mut bodies = Map::default();
        for (theirs, ours) in counterparts.of_definitions(plan) {
            if let Some(function) = other.function(theirs) {
                translator.enter_block_addresses(&function, ours);
                bodies.insert(ours, function);
            }
        }
        let mut definitions = Vec::new();
        for (theirs, ours) in counterparts.of_definitions(plan) {
            let mut info = counterparts.described(other, theirs, &mut translator);
            info.set_name(module.global(ours).name());
            if counterparts.copies.get(&theirs) == Some(&ours) {
                make_local(&mut info, plan.copies[&theirs]);
            } else if let Outcome::Replace(_) = plan.outcomes[&theirs] {
                reconcile(&mut info, module.global(ours), other.global(theirs));
            }
            let body = bodies.get(&ours).map(|it| translator.body(it, ours));
            definitions.push(Definition {
                theirs,
                ours,
                info,
                body,
            });
        }

        let mut infos = Vec::new();
        for (&theirs, &outcome) in &plan.outcomes {
            let (ours, their_info) = (counterparts.symbols[&theirs], other.global(theirs));
            match outcome {
                Outcome::Declare => {
                    infos.push((ours, translator.info(&declaration_of(other, their_info))));
                }
                Outcome::Keep(_) => {
                    let mut info = module.global(ours).clone();
                    reconcile(&mut info, module.global(ours), their_info);
                    infos.push((ours, info));
                }
                Outcome::Add | Outcome::Replace(_) | Outcome::Append(_) => {}
            }
        }
        for (theirs, elements) in &plan.elements {
            let array = self
                .arrays
                .elements_mut(module, counterparts.symbols[theirs]);
            array.extend(elements.iter().map(|&element| translator.value(element)));
        }
        self.flags.apply(module, flag_steps, &mut translator)?;
        for name in other.metadata_names().filter(|&name| name != flags::LIST) {
            let ours = || module.named_metadata(name).iter().copied().collect();
            let list = self.lists.entry(name.to_vec().into()).or_insert_with(ours);
            let translate = |&node: &Metadata| translator.metadata(node);
            list.extend(other.named_metadata(name).iter().map(translate));
        }

        // The translator has borrowed the module until here.
        let patches = translator.finish();
        self.module.apply_patches(patches);
        for (ours, info) in infos {
            *self.module.globals.slot_mut(ours.id).info = info;
        }
        for name in other.metadata_names() {
            self.module
                .metadata
                .named
                .entry(name.to_vec().into())
                .or_default();
        }
        definitions
            .into_iter()
            .try_for_each(|it| self.install(other, it))
    }

    fn install(&mut self, other: &Module, definition: Definition) -> Result<()> {
        let Definition {
            theirs,
            ours,
            info,
            body,
        } = definition;
        let module = &mut self.module;
        module.note_file(other, Subject::Symbol, info.name());
        if let Some(comdat) = comdat_of(other, theirs) {
            let kind = other.preamble.comdats[&**comdat];
            module.set_comdat(comdat, kind);
            module.note_file(other, Subject::Comdat, comdat);
        }
        module.remove_body(ours)?;
        let slot = module.globals.slot_mut(ours.id);
        *slot.info = info;
        // Our source text no longer shows this global, so diagnostics must not point into it.
        slot.origin = None;
        if let Some(body) = body {
            slot.put_body(Box::new(body));
        }
        self.index.add(module, ours);
        Ok(())
    }

    fn make_counterparts(&mut self, other: &Module, plan: &Plan) -> Result<Counterparts> {
        let mut symbols = Map::default();
        let mut moved = Vec::new();
        for (&theirs, &outcome) in &plan.outcomes {
            let module = &mut self.module;
            let space = other.global(theirs).address_space;
            let ours = match outcome {
                // A pointer's address space is part of its type, so our users cannot keep theirs.
                Outcome::Replace(old) if module.global(old).address_space != space => {
                    let old_info = module.global(old).clone();
                    module.globals.slot_mut(old.id).info.set_name("");
                    let new = module.add_global(GlobalInfo {
                        address_space: space,
                        ..old_info
                    });
                    moved.push((old.into(), module.pointer_to(new, module.global(old))?));
                    new
                }
                Outcome::Keep(ours) | Outcome::Replace(ours) | Outcome::Append(ours) => ours,
                Outcome::Add | Outcome::Declare => {
                    let name = module.claim_name(other, other.global(theirs));
                    module.add_placeholder(other, theirs, &name)
                }
            };
            symbols.insert(theirs, ours);
        }
        self.replace_constants(&moved)?;
        for old in moved.iter().filter_map(|(old, _)| old.as_global()) {
            self.module.remove_body(old)?;
            let slot = self.module.globals.slot_mut(old.id);
            *slot.info = GlobalInfo::variable("", Type::I8);
            slot.removed = true;
        }

        let mut copies = Map::default();
        for (&theirs, &linkage) in &plan.copies {
            let is_reserved = |name: &[u8]| other.find_global(name).is_some();
            let name = other.global(theirs).name();
            let name = self.module.name_of_copy(name, linkage, is_reserved);
            copies.insert(theirs, self.module.add_placeholder(other, theirs, &name));
        }
        Ok(Counterparts { symbols, copies })
    }
}

impl Counterparts {
    /// The globals of theirs that are taken over whole, each with its counterpart.
    fn of_definitions(&self, plan: &Plan) -> impl Iterator<Item = (Global, Global)> {
        let is_taken = |(theirs, _): &(&Global, &Global)| plan.outcomes[*theirs].takes_theirs();
        let all = self.symbols.iter().filter(is_taken).chain(&self.copies);
        all.map(|(&theirs, &ours)| (theirs, ours))
    }

    /// The description of a global of theirs, in our terms.
    fn described(&self, other: &Module, theirs: Global, translator: &mut Translator) -> GlobalInfo {
        let mut info = other.global(theirs).clone();
        let targets = targets(other, theirs);
        if info.linkage == Linkage::Appending {
            // The elements follow when the link is finished.
            info.initializer = Some(other.zero(info.value_type));
        }
        let mut translated = translator.info(&info);
        if targets
            .iter()
            .any(|target| self.copies.contains_key(target))
        {
            let place = |&target: &Global| {
                let ours = self.copies.get(&target).unwrap_or(&self.symbols[&target]);
                (target.into(), Value::from(*ours))
            };
            let places = targets.iter().map(place).collect();
            translated.initializer = info.initializer.map(|it| translator.value_with(it, places));
        }
        translated
    }
}

impl Module {
    pub(super) fn add_global(&mut self, info: GlobalInfo) -> Global {
        let id = self.globals.add(info, None);
        self.globals.order.push(id);
        self.globals.index(id);
        self.global_handle(id)
    }

    /// Adds a global that has only what is needed to refer to it.
    fn add_placeholder(&mut self, other: &Module, theirs: Global, name: &[u8]) -> Global {
        let info = other.global(theirs);
        let ours = self.add_global(GlobalInfo {
            address_space: info.address_space,
            ..GlobalInfo::new(info.kind, name, Type::VOID)
        });
        self.globals.slot_mut(ours.id).is_implicit = other.slot(theirs).is_implicit;
        ours
    }

    /// The name for a global of theirs that is new here. If its own is taken, one of the two is
    /// local, or they would have been linked. The local one gets a suffix; if both are, theirs
    /// does.
    fn claim_name(&mut self, other: &Module, info: &GlobalInfo) -> Box<[u8]> {
        // Their names are reserved, so that a suffix cannot take one that is still to come.
        let is_reserved = |name: &[u8]| name != info.name() && other.find_global(name).is_some();
        let free_name = self.free_name(&info.name, is_reserved);
        match self.find_global(&info.name) {
            Some(our_local) if !info.linkage.is_local() => {
                self.globals.slot_mut(our_local.id).info.set_name(free_name);
                self.globals.index(our_local.id);
                info.name.clone()
            }
            _ => free_name,
        }
    }

    /// The name for the local copy of a definition that has lost its own. A private one needs none.
    pub(super) fn name_of_copy(
        &self,
        original: &[u8],
        linkage: Linkage,
        is_reserved: impl Fn(&[u8]) -> bool,
    ) -> Box<[u8]> {
        match linkage {
            Linkage::Private => Box::default(),
            _ => self.free_name(original, is_reserved),
        }
    }

    /// A pointer to `global`, for code that takes it to be in the address space of `expected`.
    fn pointer_to(&self, global: Global, expected: &GlobalInfo) -> Result<Value> {
        if self.global(global).address_space == expected.address_space {
            return Ok(global.into());
        }
        let ty = Type::pointer(expected.address_space);
        self.constant_cast(Opcode::AddrSpaceCast, global.into(), ty)
    }
}
