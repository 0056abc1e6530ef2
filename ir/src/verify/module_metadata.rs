//! Module flags, the named metadata that LLVM gives a meaning, and the metadata attached to globals.

use super::{attachments, globals, require};
use crate::diagnostic::Result;
use crate::{Global, GlobalKind, Map, Metadata, Module, Node, NodeKind, Type};
use bstr::BStr;

/// The elements of a tuple, with `None` for `null`.
pub(super) fn elements(node: Node<'_>) -> impl ExactSizeIterator<Item = Option<Metadata>> + Clone {
    node.elements().map(|element| element.as_metadata())
}

/// Views of an element that may be absent or of any kind.
impl Module {
    pub(super) fn tuple_in(&self, element: Option<Metadata>) -> Option<Node<'_>> {
        self.as_node(element?)
            .filter(|node| node.kind() == NodeKind::Tuple)
    }

    pub(super) fn string_in(&self, element: Option<Metadata>) -> Option<&BStr> {
        self.as_string(element?)
    }

    /// An integer's type, and its value where that fits in 64 bits.
    pub(super) fn integer_in(&self, element: Option<Metadata>) -> Option<(Type, i64)> {
        let value = self.as_value(element?)?;
        let number = match self.constant(value)? {
            crate::Constant::Int(number) => number,
            crate::Constant::WideInt(_) => i64::MAX,
            _ => return None,
        };
        Some((self.type_of(value), number))
    }
}

/// The value of an integer module flag.
pub(super) fn flag(module: &Module, name: &str) -> Option<i64> {
    let mut flags = module
        .named_metadata("llvm.module.flags")
        .iter()
        .filter_map(|&flag| module.as_node(flag));
    let flag = flags.find(|flag| {
        module
            .string_in(flag.element(1))
            .is_some_and(|key| key == name)
    })?;
    Some(module.integer_in(flag.element(2))?.1)
}

/// Every faulty node of the named lists, with its fault.
pub(super) fn check_named(module: &Module, mut report: impl FnMut(Metadata, Result<()>)) {
    let flags = module.named_metadata("llvm.module.flags");
    let mut values = Map::default();
    for &flag in flags {
        report(flag, check_flag(module, flag, &mut values));
    }
    for &flag in flags {
        report(flag, check_requirement(module, flag, &values));
    }
    for name in ["llvm.ident", "llvm.commandline"] {
        for &entry in module.named_metadata(name) {
            report(entry, check_single_string(module, name, entry));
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

const REQUIRE: i64 = 3;

fn check_flag<'m>(
    module: &'m Module,
    flag: Metadata,
    values: &mut Map<&'m BStr, Option<Metadata>>,
) -> Result<()> {
    let parts = module
        .tuple_in(Some(flag))
        .filter(|flag| flag.elements().len() == 3)
        .and_then(|flag| {
            Some((
                module.integer_in(flag.element(0))?.1,
                module.string_in(flag.element(1))?,
                flag.element(2),
            ))
        });
    require!(
        let Some((behaviour @ 1..=8, key, value)) = parts,
        ModuleFlag, "a module flag is malformed", "write it as `!{{i32 behaviour, !\"name\", value}}`, with a behaviour from 1 to 8"
    );
    let integer = module.integer_in(value);
    let tuple = module.tuple_in(value);
    let is_requirement =
        |pair: Node<'_>| pair.elements().len() == 2 && module.string_in(pair.element(0)).is_some();
    let is_function = |element: Option<Metadata>| {
        let global = element.and_then(|element| {
            globals::strip_casts(module, module.as_value(element)?).as_global()
        });
        element.is_none()
            || global.is_some_and(|global| module.global(global).kind() == GlobalKind::Function)
    };
    let is_edge = |edge: Node<'_>| {
        edge.elements().len() == 3
            && elements(edge).take(2).all(is_function)
            && module.integer_in(edge.element(2)).is_some()
    };
    let (fits, wanted) = match (behaviour, &**key) {
        (REQUIRE, _) => (
            tuple.is_some_and(is_requirement),
            "a pair of another flag's name and value",
        ),
        (_, b"CG Profile") => (
            tuple.is_some_and(|edges| {
                elements(edges).all(|edge| module.tuple_in(edge).is_some_and(is_edge))
            }),
            "a list of triples of two functions and a count",
        ),
        (8, _) => (
            integer.is_some_and(|integer| integer.1 >= 0),
            "an integer that is not negative",
        ),
        (7, _) | (_, b"wchar_size" | b"SemanticInterposition") => (integer.is_some(), "an integer"),
        (5 | 6, _) => (
            value.is_some_and(|value| module.as_node(value).is_some()),
            "a node",
        ),
        _ => (true, ""),
    };
    require!(
        fits,
        ModuleFlag,
        "the module flag \"{key}\" has the wrong kind of value",
        "give it {wanted}"
    );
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

fn check_requirement(
    module: &Module,
    flag: Metadata,
    values: &Map<&BStr, Option<Metadata>>,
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
    if let (Some((_, REQUIRE)), Some(pair)) = (
        module.integer_in(flag.element(0)),
        module.tuple_in(flag.element(2)),
    ) && let Some(key) = module.string_in(pair.element(0))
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
    let is_function = info.kind() == GlobalKind::Function;
    for (name, attached) in info
        .attachments()
        .filter(|attachment| attachment.0 != "dbg")
    {
        let Some(node) = module.as_node(attached) else {
            continue;
        };
        let count = node.elements().len();
        let first = node.element(0);
        let is_only = || info.attachments().filter(|other| other.0 == name).count() == 1;
        let (fits, wanted) = match &**name {
            b"associated" | b"implicit.ref" => {
                let value = first
                    .and_then(|first| module.as_value(first))
                    .map(|value| globals::strip_casts(module, value));
                let fits = value
                    .is_some_and(|value| module.type_of(value).is_pointer() && value != global);
                (count == 1 && fits, "one pointer to another global")
            }
            b"absolute_symbol" => {
                let address = Type::int(module.data_layout().pointer_bits(info.address_space()));
                attachments::check_ranges(module, node, address, true)?;
                continue;
            }
            b"prof" if is_function => {
                let fits = match module.string_in(first).map(|kind| &**kind) {
                    Some(b"unknown") => module
                        .string_in(node.element(1))
                        .is_some_and(|pass| !pass.is_empty()),
                    Some(b"function_entry_count" | b"synthetic_function_entry_count") => node
                        .element(1)
                        .is_some_and(|count| module.as_value(count).is_some()),
                    _ => false,
                };
                (
                    fits && is_only() && !module.is_declaration(global),
                    "one `!{!\"function_entry_count\", i64 N}` on a definition",
                )
            }
            b"prof" => (
                info.kind() != GlobalKind::IFunc,
                "a function or variable to stand on",
            ),
            b"kcfi_type" if is_function => (
                count == 1 && is_only() && matches!(module.integer_in(first), Some((Type::I32, _))),
                "one i32",
            ),
            _ => continue,
        };
        require!(
            fits,
            InvalidMetadata,
            "the !{name} of {global} is malformed",
            "!{name} takes {wanted}",
            global = module.display(global)
        );
    }
    Ok(())
}
