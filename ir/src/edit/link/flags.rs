//! Joining `!llvm.module.flags`. Each flag is `!{i32 behaviour, !"key", value}`, and its behaviour says what happens
//! when both modules have the key.

use bstr::BStr;

use super::Subject;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::edit::translate::Translator;
use crate::{FieldValue, Metadata, MetadataKind, Module, Set};

pub(super) const LIST: &str = "llvm.module.flags";

const WARNING: i64 = 2;
const REQUIRE: i64 = 3;
const OVERRIDE: i64 = 4;
const APPEND: i64 = 5;
const APPEND_UNIQUE: i64 = 6;
const MAX: i64 = 7;
const MIN: i64 = 8;

#[derive(Clone, Copy)]
struct Flag<'m> {
    node: Metadata,
    behaviour: i64,
    key: &'m BStr,
    value: Metadata,
}

fn flags(module: &Module) -> impl Iterator<Item = Flag<'_>> {
    module.named_metadata(LIST).iter().filter_map(|&node| {
        let parts = module.as_node(node)?;
        Some(Flag {
            node,
            behaviour: number(module, parts.element(0)?)?,
            key: module.as_string(parts.element(1)?)?,
            value: parts.element(2)?,
        })
    })
}

fn number(module: &Module, metadata: Metadata) -> Option<i64> {
    module.as_int(module.as_value(metadata)?)
}

pub(super) fn keys(module: &Module) -> impl Iterator<Item = &[u8]> {
    flags(module).map(|flag| &**flag.key)
}

/// One change to our list of flags.
pub(super) enum Step {
    Add {
        theirs: Metadata,
    },
    Replace {
        ours: Metadata,
        theirs: Metadata,
    },
    Append {
        ours: Metadata,
        their_list: Metadata,
        is_unique: bool,
    },
}

/// The changes to our flags, and warnings.
pub(super) fn plan(ours: &Module, theirs: &Module) -> Result<(Vec<Step>, Vec<Diagnostic>)> {
    let mut steps = Vec::new();
    let mut warnings = Vec::new();
    for their in flags(theirs) {
        let rival = flags(ours).find(|our| our.key == their.key && our.behaviour != REQUIRE);
        let Some(our) = rival.filter(|_| their.behaviour != REQUIRE) else {
            steps.push(Step::Add { theirs: their.node });
            continue;
        };
        let clash = |what: &str| {
            let files = format!(
                "{} and {}",
                ours.file_of(Subject::Flag, our.key),
                theirs.file_name()
            );
            format!(
                "the module flag \"{}\" has different {what} in {files}",
                our.key
            )
        };
        let replace = Step::Replace {
            ours: our.node,
            theirs: their.node,
        };
        let order = number(theirs, their.value).cmp(&number(ours, our.value));
        let is_equal = spelling(ours, our.value, 0) == spelling(theirs, their.value, 0);
        match (our.behaviour, their.behaviour) {
            (OVERRIDE, OVERRIDE) if !is_equal => {
                return Err(Diagnostic::error(Code::LinkConflict, clash("values")));
            }
            (OVERRIDE, _) => {}
            (_, OVERRIDE) => steps.push(replace),
            (MAX, MAX | WARNING) | (WARNING, MAX) => steps.extend(order.is_gt().then_some(replace)),
            (MIN, MIN | WARNING) | (WARNING, MIN) => steps.extend(order.is_lt().then_some(replace)),
            (APPEND, APPEND) | (APPEND_UNIQUE, APPEND_UNIQUE) => {
                let is_unique = our.behaviour == APPEND_UNIQUE;
                steps.push(Step::Append {
                    ours: our.node,
                    their_list: their.value,
                    is_unique,
                });
            }
            // Releases of LLVM differ in the behaviour that they give to flags such as "PIC Level".
            _ if is_equal => {}
            (WARNING, WARNING) => {
                warnings.push(
                    Diagnostic::warning(Code::LinkConflict, clash("values"))
                        .note("the first is kept"),
                );
            }
            _ => return Err(Diagnostic::error(Code::LinkConflict, clash("values"))),
        }
    }
    Ok((steps, warnings))
}

/// A value in a form that can be compared across modules.
fn spelling(module: &Module, metadata: Metadata, depth: usize) -> String {
    /// The values of flags are flat lists at most, but a faulty one could contain itself.
    const DEPTH_LIMIT: usize = 4;

    match module.metadata_kind(metadata) {
        MetadataKind::String(text) => format!("{text:?}"),
        MetadataKind::Value(value) => module.display(value),
        MetadataKind::Node(node) => {
            let parts = node.references().filter(|_| depth < DEPTH_LIMIT);
            format!(
                "{:?}",
                Vec::from_iter(parts.map(|part| spelling(module, part, depth + 1)))
            )
        }
    }
}

/// Our list of flags after these steps.
pub(super) fn apply(module: &Module, steps: &[Step], translator: &mut Translator) -> Vec<Metadata> {
    let mut list = module.named_metadata(LIST).to_vec();
    for step in steps {
        let (old, new) = match *step {
            Step::Add { theirs } => (None, Some(translator.metadata(theirs))),
            Step::Replace { ours, theirs } => (Some(ours), Some(translator.metadata(theirs))),
            Step::Append {
                ours,
                their_list,
                is_unique,
            } => (
                Some(ours),
                appended(module, ours, translator.metadata(their_list), is_unique),
            ),
        };
        match (list.iter_mut().find(|flag| Some(**flag) == old), new) {
            (Some(flag), Some(new)) => *flag = new,
            (_, new) => list.extend(new),
        }
    }
    list
}

/// The flag `ours` with the elements of `list` added to its value.
fn appended(module: &Module, ours: Metadata, list: Metadata, is_unique: bool) -> Option<Metadata> {
    let flag = module.as_node(ours)?;
    let our_elements = module.as_node(flag.element(2)?)?.elements();
    let mut elements: Vec<FieldValue> = our_elements
        .chain(module.as_node(list)?.elements())
        .collect();
    if is_unique {
        let mut seen = Set::default();
        elements.retain(|element| {
            seen.insert(
                element
                    .as_metadata()
                    .map(|element| spelling(module, element, 0)),
            )
        });
    }
    let value = module.tuple(&elements).ok()?;
    module
        .tuple(&[flag.element(0).into(), flag.element(1).into(), value.into()])
        .ok()
}
