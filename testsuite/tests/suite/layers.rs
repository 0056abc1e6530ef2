//! Imports run one way: a folder uses only those that stand before it in its crate's list.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::support::{files_under, root};

const IR_LAYERS: [&str; 12] = [
    "support",
    "model",
    "diagnostic",
    "semantics",
    "analysis",
    "edit",
    "link",
    "text",
    "bitcode",
    "verify",
    "lint",
    "internal",
];

/// The imports that go against that order, each with its reason.
const IR_EXCEPTIONS: &[(&str, &str)] = &[
    // A checked constructor such as `Module::array_type` returns a `Diagnostic`, which in turn points at handles.
    ("model", "diagnostic"),
    // A body keeps its dominator tree, and a module what the verifier has found, so that neither is computed twice.
    ("model", "analysis"),
    ("model", "verify"),
    // The editor reports a mistake at the call that made it, so it runs lints and spells names as the printer does.
    ("edit", "lint"),
    ("edit", "text"),
];

const PASS_LAYERS: [&str; 6] = [
    "context",
    "analysis",
    "utilities",
    "registry",
    "manager",
    "builtin",
];

const INTERPRETER_LAYERS: [&str; 13] = [
    "random",
    "semantics",
    "memory",
    "value",
    "x86",
    "environment",
    "decode",
    "machine",
    "libc",
    "process",
    "run",
    "prove",
    "compare",
];

const INTERPRETER_EXCEPTIONS: &[(&str, &str)] = &[
    // Memory holds values, and a pointer value names an object of memory.
    ("memory", "value"),
    // The machine calls the C library, which calls back into it, as `qsort` does.
    ("machine", "libc"),
];

const DRIVER_LAYERS: [&str; 6] = ["render", "os", "log", "external", "failure", "cli"];

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
}

/// The files that stand above all layers.
const ENTRY_POINTS: [&str; 4] = ["lib.rs", "main.rs", "prelude.rs", "testing.rs"];

/// The layer of each name that `lib.rs` exports.
fn exported_names(lib: &str) -> BTreeMap<&str, &str> {
    let mut layers = BTreeMap::new();
    for statement in lib.split("\npub use ").skip(1) {
        let mut path = words(statement.split(';').next().unwrap());
        let layer = path.next().unwrap();
        layers.extend(
            path.filter(|name| name.starts_with(char::is_uppercase))
                .map(|name| (name, layer)),
        );
    }
    layers
}

/// The first segment of each path that starts at `crate`, outside comments and tests.
fn imported_names(source: &str) -> Vec<String> {
    let code = source.split("#[cfg(test)]\nmod").next().unwrap();
    let code = Vec::from_iter(
        code.lines()
            .filter(|line| !line.trim_start().starts_with("//")),
    )
    .join("\n");
    let mut names = Vec::new();
    for path in code.split("crate::").skip(1) {
        let items = path.strip_prefix('{').map_or(vec![path], |group| {
            group.split('}').next().unwrap().split(',').collect()
        });
        names.extend(
            items
                .into_iter()
                .filter_map(|item| words(item).next())
                .map(str::to_owned),
        );
    }
    names
}

/// Each pair of a layer and a later one that it imports, with one file that does so.
fn backward_imports(
    package: &str,
    layers: &[&'static str],
) -> BTreeMap<(&'static str, &'static str), PathBuf> {
    let source = root().join(package).join("src");
    let lib = std::fs::read_to_string(source.join("lib.rs")).unwrap();
    let exported = exported_names(&lib);
    let top_level = std::fs::read_dir(&source)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .filter(|name| !ENTRY_POINTS.contains(&name.as_str()))
        .map(|name| name.trim_end_matches(".rs").to_owned());
    let expected = layers.iter().map(|name| name.to_string());
    assert_eq!(
        BTreeSet::from_iter(top_level),
        BTreeSet::from_iter(expected),
        "every file belongs in a layer"
    );

    let mut found = BTreeMap::new();
    for (rank, &layer) in layers.iter().enumerate() {
        let folder = source.join(layer);
        let single_file = folder.with_extension("rs");
        let files = if folder.is_dir() {
            files_under(&folder)
        } else {
            vec![single_file.clone()]
        };
        for file in files.into_iter().filter(|file| !file.ends_with("tests.rs")) {
            let mut text = std::fs::read_to_string(&file).unwrap();
            if file == single_file || file == folder.join("mod.rs") {
                text = text.replace("super::", "crate::");
            }
            for name in imported_names(&text) {
                let target = exported.get(name.as_str()).copied().unwrap_or(&name);
                if let Some(&later) = layers[rank + 1..].iter().find(|&&later| later == target) {
                    found.insert((layer, later), file.clone());
                }
            }
        }
    }
    found
}

#[track_caller]
fn assert_one_way(package: &str, layers: &[&'static str], exceptions: &[(&str, &str)]) {
    let found = backward_imports(package, layers);
    // An exception that is no longer needed has to go too.
    assert_eq!(
        BTreeSet::from_iter(found.keys()),
        BTreeSet::from_iter(exceptions),
        "{found:#?}"
    );
}

#[test]
fn in_the_ir() {
    assert_one_way("ir", &IR_LAYERS, IR_EXCEPTIONS);
}

#[test]
fn in_the_interpreter() {
    assert_one_way("ir/interpret", &INTERPRETER_LAYERS, INTERPRETER_EXCEPTIONS);
}

#[test]
fn in_the_passes() {
    assert_one_way("passes", &PASS_LAYERS, &[]);
}

#[test]
fn in_the_driver() {
    assert_one_way("driver", &DRIVER_LAYERS, &[]);
}
