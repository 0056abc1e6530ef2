//! Module flags, the named metadata that LLVM gives a meaning, and the metadata attached to
//! globals.

use bstr::BStr;

use super::elements::{Element, elements};
use super::{attachments, fail, globals, report, require};
use crate::diagnostic::{Diagnostic, Result, Site};
use crate::{Global, GlobalKind, Map, Metadata, Module, Node, Type};

// The behaviours of a module flag, which say how the linker merges it with that of another module.
const ERROR: i64 = 1;
const REQUIRE: i64 = 3;
const APPEND: i64 = 5;
const APPEND_UNIQUE: i64 = 6;
const MAX: i64 = 7;
const MIN: i64 = 8;

/// Checks the module flags, and the other named lists that LLVM gives a meaning.
pub(super) fn check_named(module: &Module, faults: &mut Vec<Diagnostic>) {
    let flags = module.named_metadata("llvm.module.flags");
    let mut values = Map::default();
    for &flag in flags {
        report(
            faults,
            Site::Metadata(flag),
            check_flag(module, flag, &mut values),
        );
    }
    for &flag in flags {
        report(
            faults,
            Site::Metadata(flag),
            check_against_other_flags(module, flag, &values),
        );
    }
    for name in ["llvm.ident", "llvm.commandline"] {
        for &entry in module.named_metadata(name) {
            report(
                faults,
                Site::Metadata(entry),
                check_single_string(module, name, entry),
            );
        }
    }
}

fn check_single_string(module: &Module, name: &str, entry: Metadata) -> Result<()> {
    let tuple = module
        .tuple_in(Some(entry))
        .filter(|tuple| tuple.elements().len() == 1);
    require!(
        tuple.is_some_and(|tuple| module.string_in(tuple.element(0)).is_some()),
        InvalidMetadata,
        "an entry of !{name} is not one string",
        "write it as `!{{!\"text\"}}`"
    );
    Ok(())
}

/// Checks one flag, and enters its value in `values`.
fn check_flag<'m>(
    module: &'m Module,
    flag: Metadata,
    values: &mut Map<&'m BStr, Element>,
) -> Result<()> {
    let triple = module
        .tuple_in(Some(flag))
        .filter(|flag| flag.elements().len() == 3);
    let part = |position| triple.and_then(|triple| triple.element(position));
    require!(
        let (Some(behaviour @ ERROR..=MIN), Some(key)) = (module.integer_in(part(0)), module.string_in(part(1))),
        ModuleFlag, "a module flag is malformed", "write it as `!{{i32 behaviour, !\"name\", value}}`, with a behaviour from 1 to 8"
    );
    let value = part(2);
    if let Some(wanted) = unmet_flag_value(module, behaviour, key, value) {
        fail!(
            ModuleFlag,
            "the module flag \"{key}\" has the wrong kind of value",
            "give it {wanted}"
        );
    }
    require!(
        behaviour == REQUIRE || values.insert(key, value).is_none(),
        ModuleFlag,
        "the module flag \"{key}\" is set twice",
        "list it once in !llvm.module.flags"
    );
    require!(
        key != "Linker Options" || !module.named_metadata("llvm.linker.options").is_empty(),
        ModuleFlag,
        "the module flag \"Linker Options\" is no longer read",
        "move the options to !llvm.linker.options"
    );
    Ok(())
}

/// What the value of a flag must be, if it is not that.
fn unmet_flag_value(
    module: &Module,
    behaviour: i64,
    key: &BStr,
    value: Element,
) -> Option<&'static str> {
    let integer = module.integer_in(value);
    let tuple = module.tuple_in(value);
    let is_requirement =
        |pair: Node<'_>| pair.elements().len() == 2 && module.string_in(pair.element(0)).is_some();
    let is_call_graph =
        |edges: Node<'_>| elements(edges).all(|edge| is_call_graph_edge(module, edge));
    let (fits, wanted) = match (behaviour, &**key) {
        (REQUIRE, _) => (
            tuple.is_some_and(is_requirement),
            "a pair of another flag's name and value",
        ),
        (_, b"CG Profile") => (
            tuple.is_some_and(is_call_graph),
            "a list of triples of two functions and a count",
        ),
        (MIN, _) => (integer >= Some(0), "an integer that is not negative"),
        (MAX, _) | (_, b"wchar_size" | b"SemanticInterposition") => {
            (integer.is_some(), "an integer")
        }
        (APPEND | APPEND_UNIQUE, _) => (
            value.is_some_and(|value| module.as_node(value).is_some()),
            "a node",
        ),
        _ => return None,
    };
    (!fits).then_some(wanted)
}

fn is_call_graph_edge(module: &Module, edge: Element) -> bool {
    let is_function = |end: Metadata| {
        let global = module
            .as_value(end)
            .and_then(|value| globals::strip_casts(module, value).as_global());
        global.is_some_and(|global| module.global(global).kind() == GlobalKind::Function)
    };
    // An end is `null` once its function has been deleted.
    module.tuple_in(edge).is_some_and(|edge| {
        edge.elements().len() == 3
            && elements(edge).take(2).flatten().all(is_function)
            && module.integer_in(edge.element(2)).is_some()
    })
}

fn check_against_other_flags(
    module: &Module,
    flag: Metadata,
    values: &Map<&BStr, Element>,
) -> Result<()> {
    let Some(flag) = module.tuple_in(Some(flag)) else {
        return Ok(());
    };
    if let Some(key) = module
        .string_in(flag.element(1))
        .filter(|key| key.starts_with(b"aarch64-elf-pauthabi-"))
    {
        let has = |part| values.contains_key(BStr::new(&format!("aarch64-elf-pauthabi-{part}")));
        require!(
            has("platform") == has("version"),
            ModuleFlag,
            "the module flag \"{key}\" is alone",
            "set both the platform and the version, or neither"
        );
    }
    if module.integer_in(flag.element(0)) == Some(REQUIRE)
        && let Some(pair) = module.tuple_in(flag.element(2))
        && let Some(key) = module.string_in(pair.element(0))
    {
        // Parsed nodes are not merged, so two tuples may be equal without being one.
        let is_equal = |value: &Option<Metadata>| match (
            module.tuple_in(*value),
            module.tuple_in(pair.element(1)),
        ) {
            (Some(first), Some(second)) => first.elements().eq(second.elements()),
            _ => *value == pair.element(1),
        };
        require!(
            values.get(key).is_some_and(is_equal),
            ModuleFlag,
            "the module flag \"{key}\" does not have the value that another flag requires",
            "set \"{key}\" to that value, or remove the requirement"
        );
    }
    Ok(())
}

/// Checks what is attached to a global, apart from `!dbg`.
pub(super) fn check_attached(module: &Module, global: Global) -> Result<()> {
    let info = module.global(global);
    for (name, attached) in info.attachments() {
        let Some(node) = module.as_node(attached) else {
            continue;
        };
        if name == "absolute_symbol" {
            let address = Type::int(module.data_layout().pointer_bits(info.address_space()));
            attachments::check_ranges(module, node, address, true)?;
        } else if let Some(wanted) = unmet_attachment(module, global, name, node) {
            fail!(
                InvalidMetadata,
                "the !{name} of {global} is malformed",
                "!{name} takes {wanted}",
                global = module.display(global)
            );
        }
    }
    Ok(())
}

/// What an attachment of a global must be, if it is not that.
fn unmet_attachment(
    module: &Module,
    global: Global,
    name: &BStr,
    node: Node<'_>,
) -> Option<&'static str> {
    let info = module.global(global);
    let is_function = info.kind() == GlobalKind::Function;
    let only_element = || node.element(0).filter(|_| node.elements().len() == 1);
    let is_attached_once = || {
        info.attachments()
            .filter(|&(other, _)| other == name)
            .count()
            == 1
    };
    let (fits, wanted) = match &**name {
        b"associated" | b"implicit.ref" => {
            let value = only_element().and_then(|element| module.as_value(element));
            let target = value.map(|value| globals::strip_casts(module, value));
            let fits = target
                .is_some_and(|target| module.type_of(target).is_pointer() && target != global);
            (fits, "one pointer to another global")
        }
        b"prof" if is_function => {
            let fits = is_entry_count(module, node)
                && is_attached_once()
                && !module.is_declaration(global);
            (
                fits,
                "one `!{!\"function_entry_count\", i64 N}` on a definition",
            )
        }
        b"prof" => (
            info.kind() != GlobalKind::IFunc,
            "a function or variable to stand on",
        ),
        b"kcfi_type" if is_function => (
            is_attached_once() && module.integer_type_in(only_element()) == Some(Type::I32),
            "one i32",
        ),
        _ => return None,
    };
    (!fits).then_some(wanted)
}

fn is_entry_count(module: &Module, node: Node<'_>) -> bool {
    match module.string_in(node.element(0)).map(|kind| &**kind) {
        Some(b"unknown") => module
            .string_in(node.element(1))
            .is_some_and(|pass| !pass.is_empty()),
        Some(b"function_entry_count" | b"synthetic_function_entry_count") => node
            .element(1)
            .is_some_and(|count| module.as_value(count).is_some()),
        _ => false,
    }
}
