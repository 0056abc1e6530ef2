//! Joining `!llvm.module.flags`. Each flag is `!{i32 behaviour, !"key", value}`, and its behaviour
//! says what happens when both modules have the key.

use bstr::BStr;

use super::Subject;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::edit::translate::Translator;
use crate::{FieldValue, Map, Metadata, MetadataKind, Module, Set, Type};

pub(super) const LIST: &str = "llvm.module.flags";

const ERROR: i64 = 1;
const WARNING: i64 = 2;
const REQUIRE: i64 = 3;
const OVERRIDE: i64 = 4;
const APPEND: i64 = 5;
const APPEND_UNIQUE: i64 = 6;
const MAX: i64 = 7;
const MIN: i64 = 8;

#[derive(Clone, Copy)]
struct Flag<'m> {
    behaviour: i64,
    key: &'m BStr,
    value: Metadata,
}

impl<'m> Flag<'m> {
    fn read(module: &'m Module, node: Metadata) -> Option<Self> {
        let parts = module.as_node(node)?;
        let key = module.as_string(parts.element(1)?)?;
        // Releases differ in the behaviour of these flags, and LLVM goes by that of its own.
        let behaviour = match (number(module, parts.element(0)?)?, &**key) {
            (ERROR | MAX, b"PIC Level") => MIN,
            (ERROR, b"PIE Level") => MAX,
            (ERROR, b"branch-target-enforcement") => MIN,
            (ERROR, _) if key.starts_with(b"sign-return-address") => MIN,
            (stated, _) => stated,
        };
        let value = parts.element(2)?;
        Some(Self {
            behaviour,
            key,
            value,
        })
    }

    fn parts(self, module: &Module) -> Result<[FieldValue; 3]> {
        let behaviour = module.metadata_value(module.int(Type::I32, self.behaviour))?;
        Ok([behaviour, module.metadata_string(self.key), self.value].map(FieldValue::from))
    }
}

fn number(module: &Module, metadata: Metadata) -> Option<i64> {
    module.as_int(module.as_value(metadata)?)
}

/// One change to our flags. A `usize` is a place in our list, and a [`Metadata`] is theirs.
pub(super) enum Step {
    Add(Metadata),
    /// Our flag gets this behaviour, and their value if one is given.
    Set(usize, i64, Option<Metadata>),
    /// Our flag is a minimum that they do not have.
    Zero(usize),
    Append(usize, Metadata),
}

/// Our flags while modules are added.
#[derive(Default)]
pub(super) struct Flags {
    nodes: Vec<Metadata>,
    /// The place of each key. Requirements are not here, as they may repeat one.
    places: Map<Box<[u8]>, usize>,
    /// The [`spelling`] of each requirement.
    requirements: Set<String>,
    /// The elements that the value at a place gains at the end.
    appended: Map<usize, Vec<FieldValue>>,
}

impl Flags {
    pub fn of(module: &Module) -> Self {
        let mut flags = Self::default();
        for &node in module.named_metadata(LIST) {
            flags.add(module, node);
        }
        flags
    }

    fn add(&mut self, module: &Module, node: Metadata) {
        if let Some(flag) = Flag::read(module, node) {
            if flag.behaviour != REQUIRE {
                self.places
                    .insert(flag.key.to_vec().into(), self.nodes.len());
            } else if !self.requirements.insert(spelling(module, flag.value, 0)) {
                return;
            }
        }
        self.nodes.push(node);
    }

    /// The keys that `steps` add.
    pub fn keys_from<'m>(other: &'m Module, steps: &[Step]) -> impl Iterator<Item = &'m BStr> {
        steps.iter().filter_map(|step| match *step {
            Step::Add(node) => Some(Flag::read(other, node)?.key),
            _ => None,
        })
    }

    /// The changes that their flags make, and warnings. A module with no flags at all, such as one
    /// written by hand, says nothing about any.
    pub fn plan(&self, ours: &Module, theirs: &Module) -> Result<(Vec<Step>, Vec<Diagnostic>)> {
        let mut steps = Vec::new();
        let mut warnings = Vec::new();
        let mut shared = Set::default();
        let mut count = self.nodes.len();
        let their_nodes = theirs.named_metadata(LIST);
        let mut requirements = Vec::new();
        for &node in their_nodes {
            let their = Flag::read(theirs, node).filter(|flag| flag.behaviour != REQUIRE);
            let Some(their) = their else {
                requirements.push(Step::Add(node));
                continue;
            };
            if let Some(&place) = self.places.get(&**their.key)
                && let Some(our) = Flag::read(ours, self.nodes[place])
            {
                shared.insert(place);
                steps.extend(merge(place, (ours, our), (theirs, their), &mut warnings)?);
                continue;
            }
            steps.push(Step::Add(node));
            if their.behaviour == MIN && !self.nodes.is_empty() {
                steps.push(Step::Zero(count));
            }
            count += 1;
        }
        for (place, &node) in self.nodes.iter().enumerate() {
            let is_minimum = Flag::read(ours, node).is_some_and(|flag| flag.behaviour == MIN);
            if is_minimum && !shared.contains(&place) && !their_nodes.is_empty() {
                steps.push(Step::Zero(place));
            }
        }
        // One that we have already takes no place, so they come after all that is counted.
        steps.extend(requirements);
        Ok((steps, warnings))
    }

    pub fn apply(
        &mut self,
        module: &Module,
        steps: &[Step],
        translator: &mut Translator,
    ) -> Result<()> {
        for step in steps {
            match *step {
                Step::Add(node) => self.add(module, translator.plain_tuple(node)),
                Step::Set(place, behaviour, value) => {
                    let value = value.map(|value| translator.metadata(value));
                    self.set(module, place, behaviour, value)?;
                }
                Step::Zero(place) => {
                    let flag = Flag::read(module, self.nodes[place]);
                    if let Some(old) = flag.and_then(|flag| module.as_value(flag.value)) {
                        let zero = module.metadata_value(module.zero(module.type_of(old)))?;
                        self.set(module, place, MIN, Some(zero))?;
                    }
                }
                Step::Append(place, list) => {
                    let elements = translator.elements(list);
                    self.appended.entry(place).or_default().extend(elements);
                }
            }
        }
        Ok(())
    }

    fn set(
        &mut self,
        module: &Module,
        place: usize,
        behaviour: i64,
        value: Option<Metadata>,
    ) -> Result<()> {
        if let Some(old) = Flag::read(module, self.nodes[place]) {
            let new = Flag {
                behaviour,
                value: value.unwrap_or(old.value),
                ..old
            };
            self.nodes[place] = module.tuple(&new.parts(module)?)?;
            self.appended.swap_remove(&place);
        }
        Ok(())
    }

    /// Puts the flags into the module.
    pub fn write(mut self, module: &mut Module) -> Result<()> {
        for (place, added) in self.appended {
            let Some(flag) = Flag::read(module, self.nodes[place]) else {
                continue;
            };
            let first = module
                .as_node(flag.value)
                .into_iter()
                .flat_map(|it| it.elements());
            let mut elements = Vec::from_iter(first.chain(added));
            if flag.behaviour == APPEND_UNIQUE {
                let mut seen = Set::default();
                let spelt = |it: &FieldValue| Some(spelling(module, it.as_metadata()?, 0));
                elements.retain(|element| seen.insert(spelt(element)));
            }
            // As from LLVM, a list that has grown is `distinct`, and so is its flag.
            let value = module.distinct_tuple(&elements)?;
            self.nodes[place] = module.distinct_tuple(&Flag { value, ..flag }.parts(module)?)?;
        }
        if !self.nodes.is_empty() {
            module
                .metadata
                .named
                .insert(LIST.as_bytes().into(), self.nodes);
        }
        Ok(())
    }
}

/// What becomes of our flag at `place`, which they have too.
fn merge(
    place: usize,
    (ours, our): (&Module, Flag),
    (theirs, their): (&Module, Flag),
    warnings: &mut Vec<Diagnostic>,
) -> Result<Option<Step>> {
    let conflict = |what: &str| {
        let what = format!("the module flag \"{}\" has different {what} in", our.key);
        ours.conflict(theirs, Subject::Flag, our.key, &what)
    };
    let values_differ = || spelling(ours, our.value, 0) != spelling(theirs, their.value, 0);
    let unsigned = |module: &Module, flag: Flag| module.as_unsigned(module.as_value(flag.value)?);
    let order = unsigned(theirs, their).cmp(&unsigned(ours, our));
    let set = |behaviour, takes_theirs: bool| {
        Some(Step::Set(
            place,
            behaviour,
            takes_theirs.then_some(their.value),
        ))
    };
    let (step, warns) = match (our.behaviour, their.behaviour) {
        (ERROR, ERROR) | (OVERRIDE, OVERRIDE) if values_differ() => return Err(conflict("values")),
        (ERROR, ERROR) | (OVERRIDE, _) => (None, false),
        (_, OVERRIDE) => (set(OVERRIDE, true), false),
        (WARNING, WARNING) => (None, true),
        (MAX, MAX) => (set(MAX, order.is_gt()), false),
        (MIN, MIN) => (set(MIN, order.is_lt()), false),
        (MAX, WARNING) | (WARNING, MAX) => (set(MAX, order.is_gt()), true),
        (MIN, WARNING) | (WARNING, MIN) => (set(MIN, order.is_lt()), true),
        (APPEND, APPEND) | (APPEND_UNIQUE, APPEND_UNIQUE) => {
            (Some(Step::Append(place, their.value)), false)
        }
        _ => return Err(conflict("behaviours")),
    };
    if warns && values_differ() {
        let kept = match step {
            Some(Step::Set(_, _, Some(_))) => "the second is kept",
            _ => "the first is kept",
        };
        let message = conflict("values").message().to_owned();
        warnings.push(Diagnostic::warning(Code::LinkConflict, message).note(kept));
    }
    Ok(step)
}

/// A value in a form that can be compared across modules.
fn spelling(module: &Module, metadata: Metadata, depth: usize) -> String {
    /// The values of flags are flat lists at most, but a faulty one could contain itself.
    const DEPTH_LIMIT: usize = 4;

    match module.metadata_kind(metadata) {
        MetadataKind::String(text) => format!("{text:?}"),
        MetadataKind::Value(value) => {
            format!(
                "{} {}",
                module.display_type(module.type_of(value)),
                module.display(value)
            )
        }
        MetadataKind::Node(_) if depth == DEPTH_LIMIT => "...".into(),
        MetadataKind::Node(node) => {
            let parts = node.elements().map(|part| part.as_metadata());
            let spelt = parts.map(|part| Some(spelling(module, part?, depth + 1)));
            format!("{:?}", Vec::from_iter(spelt))
        }
    }
}
