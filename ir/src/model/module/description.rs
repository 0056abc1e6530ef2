//! The description of a global as a module keeps it, and what happens when it is described a second
//! time.
//!
//! A front end may declare a function from its prototype, and again when it reaches the definition.
//! A pass may declare `puts`, not knowing whether the program has already. So a second description
//! is compared with the first, property by property. A property that has its default value counts
//! as not stated.
//!
//! | The second description | Result |
//! | --- | --- |
//! | states nothing new | the same global |
//! | states what the first left open | the same global, with both |
//! | states something else than the first | a conflict |
//! | defines what is defined already, in another way | a conflict |

use std::ops::{Deref, DerefMut};
use std::panic::Location;
use std::sync::OnceLock;

use crate::{Attribute, GlobalInfo, Linkage, Place};

/// A [`GlobalInfo`] that can be completed through a shared reference. It dereferences to the latest
/// version.
///
/// Readers may hold a reference to an earlier version, so a later one is chained behind it and
/// replaces nothing.
#[derive(Clone)]
#[repr(C)]
pub(crate) struct Description {
    completed: OnceLock<Box<Description>>,
    info: GlobalInfo,
    /// The line of Rust that gave this version; none for the source.
    given_at: Option<&'static Location<'static>>,
}

impl Description {
    pub fn new(info: GlobalInfo, given_at: Option<&'static Location<'static>>) -> Self {
        Self {
            info,
            given_at,
            completed: OnceLock::new(),
        }
    }

    #[inline]
    fn latest(&self) -> &Self {
        let mut latest = self;
        while let Some(next) = latest.completed.get() {
            latest = next;
        }
        latest
    }

    /// The line of Rust that last described the global; none if it is as the source has it.
    pub fn given_at(&self) -> Option<&'static Location<'static>> {
        self.latest().given_at
    }

    /// Whether the global was read from the source, and not declared by Rust code.
    pub fn is_from_source(&self) -> bool {
        self.given_at.is_none()
    }

    /// Chains a later version behind the latest. The caller holds the lock on pending declarations,
    /// so no other thread does the same.
    pub fn complete(&self, info: GlobalInfo, given_at: Option<&'static Location<'static>>) {
        self.latest()
            .completed
            .get_or_init(|| Box::new(Self::new(info, given_at)));
    }
}

impl Deref for Description {
    type Target = GlobalInfo;

    #[inline]
    fn deref(&self) -> &GlobalInfo {
        &self.latest().info
    }
}

impl DerefMut for Description {
    fn deref_mut(&mut self) -> &mut GlobalInfo {
        match self.completed.get_mut() {
            Some(next) => next,
            None => &mut self.info,
        }
    }
}

/// The property on which two descriptions of one global disagree, as a message names it.
pub(crate) type Conflict = &'static str;

/// How far the first description is settled.
#[derive(Clone, Copy)]
pub(crate) struct Standing {
    /// It has a body or an initializer.
    pub is_defined: bool,
    pub is_from_source: bool,
}

/// The description that says all that `known` and `new` do. They have the same name, kind and type.
pub(crate) fn merge(
    known: &GlobalInfo,
    standing: Standing,
    new: &GlobalInfo,
) -> Result<GlobalInfo, Conflict> {
    let unstated = GlobalInfo::new(new.kind, &new.name, new.value_type);
    let mut merged = known.clone();

    // Takes over a property that only `new` states, if it is `open` still.
    macro_rules! complete {
        ($($property:ident: $words:literal if $is_open:expr;)*) => {$(
            if new.$property != unstated.$property && new.$property != known.$property {
                if !$is_open || known.$property != unstated.$property {
                    return Err($words);
                }
                merged.$property = new.$property;
            }
        )*};
    }
    let is_declaration = !standing.is_defined;
    // What the source declares is defined in another file. Making it local would capture the
    // program's references.
    let may_take_linkage = is_declaration && !(standing.is_from_source && new.linkage.is_local());
    complete! {
        linkage: "linkage" if may_take_linkage;
        initializer: "initializer" if is_declaration;
        is_constant: "constness" if is_declaration;
        is_externally_initialized: "initialization" if is_declaration;
        // Code that uses the global may already rely on these three.
        address_space: "address space" if false;
        calling_convention: "calling convention" if false;
        thread_local: "thread-local storage" if false;
        visibility: "visibility" if true;
        dll_storage: "DLL storage" if true;
        unnamed_addr: "`unnamed_addr`" if true;
        is_dso_local: "`dso_local`" if true;
        align: "alignment" if true;
        preferred_align: "preferred alignment" if true;
        sanitizers: "sanitizer marks" if true;
    }
    merge_lists(&mut merged, new)?;

    let defines = new.initializer.is_some() || new.linkage != Linkage::External;
    let repeats_source = !standing.is_from_source || new == known;
    if standing.is_defined && defines && !(repeats_source && new.linkage == known.linkage) {
        return Err("definition");
    }
    Ok(merged)
}

/// Adds the attributes, strings, constants and attachments of `new`.
fn merge_lists(merged: &mut GlobalInfo, new: &GlobalInfo) -> Result<(), Conflict> {
    let parameters = (0..new.attributes.parameters.len()).map(Place::Parameter);
    for place in [Place::Function, Place::Result]
        .into_iter()
        .chain(parameters)
    {
        for attribute in new.attributes(place).iter() {
            let set = merged.attributes(place).clone();
            match set.iter().find(|other| is_same_attribute(attribute, other)) {
                None => _ = merged.set_attributes(place, set.with(attribute.clone())),
                Some(other) if other == attribute => {}
                Some(_) => return Err("attributes"),
            }
        }
    }
    merge_entries(&mut merged.texts, &new.texts).ok_or("section, comdat or the like")?;
    merge_entries(&mut merged.data, &new.data).ok_or("personality, prefix or prologue")?;
    for (name, _) in new.attachments() {
        let nodes_in = |info: &GlobalInfo| {
            let under_name = info.attachments().filter(|entry| entry.0 == name);
            Vec::from_iter(under_name.map(|entry| entry.1))
        };
        if merged.attachment(name).is_none() {
            merged.set_attachments(name, &nodes_in(new));
        } else if nodes_in(merged) != nodes_in(new) {
            return Err("attached metadata");
        }
    }
    Ok(())
}

/// Whether two attributes are of one kind, or have one key, whatever their arguments.
fn is_same_attribute(first: &Attribute, second: &Attribute) -> bool {
    let key = |attribute: &Attribute| attribute.as_string().map(|(key, _)| key.to_owned());
    first.kind() == second.kind() && key(first) == key(second)
}

/// Adds the entries of `new` whose key is missing. Gives nothing if a key has two values.
fn merge_entries<K, V>(merged: &mut Vec<(K, V)>, new: &[(K, V)]) -> Option<()>
where
    K: Clone + PartialEq,
    V: Clone + PartialEq,
{
    for entry in new {
        match merged.iter().find(|known| known.0 == entry.0) {
            None => merged.push(entry.clone()),
            Some(known) if known == entry => {}
            Some(_) => return None,
        }
    }
    Some(())
}
