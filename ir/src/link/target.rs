//! The triple, the data layout and the `module asm` of two modules that are linked.

use bstr::{BStr, ByteSlice};

use super::Subject;
use crate::Module;
use crate::diagnostic::{Code, Diagnostic};
use crate::model::module::AssemblyBlock;

/// Whether the second of two triples or layouts is the one to keep; none if they do not go
/// together.
type Preference = fn(&BStr, &BStr) -> Option<bool>;

fn stated(text: &Option<Box<[u8]>>) -> Option<&BStr> {
    text.as_deref()
        .filter(|text| !text.is_empty())
        .map(BStr::new)
}

/// Takes over their triple and data layout where we have none, and warns where the two differ.
pub(super) fn join(ours: &mut Module, theirs: &Module) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    // Whether theirs is taken.
    let mut choose = |what: &str, texts: [Option<&BStr>; 2], prefers_second: Preference| {
        let (first, second) = match texts {
            [Some(first), Some(second)] => (first, second),
            [_, second] => return second.is_some(),
        };
        prefers_second(first, second).unwrap_or_else(|| {
            let message = format!(
                "{} has the {what} \"{}\", but {} has \"{}\"",
                ours.file_of(Subject::Target, b""),
                first.escape_ascii(),
                theirs.file_name(),
                second.escape_ascii()
            );
            let warning = Diagnostic::warning(Code::LinkConflict, message);
            warnings.push(warning.note("the first is kept"));
            false
        })
    };
    let triples = [&*ours, theirs].map(|module| stated(&module.preamble.triple));
    let layouts = [&*ours, theirs].map(|module| stated(&module.preamble.layout_text));
    let takes_triple = choose("triple", triples, prefers_second_triple);
    let takes_layout = choose("data layout", layouts, prefers_second_layout);

    if takes_triple {
        ours.preamble.triple = theirs.preamble.triple.clone();
        ours.note_file(theirs, Subject::Target, b"");
    }
    if takes_layout {
        ours.preamble.layout_text = theirs.preamble.layout_text.clone();
    }
    if takes_triple || takes_layout {
        ours.measure_again();
    }
    append_assembly(ours, theirs);
    warnings
}

/// ARM code goes with Thumb code. Code for two versions of an Apple system needs the later one.
fn prefers_second_triple(first: &BStr, second: &BStr) -> Option<bool> {
    let [(first, first_version), (second, second_version)] = [first, second].map(|triple| {
        let triple = triple.to_str_lossy();
        let triple = match triple.strip_prefix("thumb") {
            Some(rest) => format!("arm{rest}"),
            None => triple.into_owned(),
        };
        without_apple_version(&triple)
    });
    (first == second).then_some(second_version > first_version)
}

/// `arm64-apple-ios17.2-simulator` gives `arm64-apple-ios-simulator` and `[17, 2]`.
fn without_apple_version(triple: &str) -> (String, Vec<u32>) {
    let mut parts = Vec::from_iter(triple.split('-'));
    let mut version = Vec::new();
    if let [_, "apple", system, ..] = &mut parts[..]
        && let Some(start) = system.find(|letter: char| letter.is_ascii_digit())
    {
        version.extend(
            system[start..]
                .split('.')
                .filter_map(|it| it.parse::<u32>().ok()),
        );
        *system = &system[..start];
    }
    (parts.join("-"), version)
}

/// Releases have added entries to a target's layout, and LLVM adds them when it reads an old one.
fn prefers_second_layout(first: &BStr, second: &BStr) -> Option<bool> {
    const ADDED_ENTRIES: [&str; 8] = [
        "i128:128",
        "p270:32:32",
        "p271:32:32",
        "p272:64:64",
        "Fn32",
        "Fi32",
        "Fi64",
        "G1",
    ];
    let lasting_entries = |layout: &BStr| {
        let entries = layout
            .split_str("-")
            .map(|entry| entry.to_str_lossy().into_owned());
        Vec::from_iter(entries.filter(|entry| !ADDED_ENTRIES.contains(&&**entry)))
    };
    (lasting_entries(first) == lasting_entries(second)).then_some(second.len() > first.len())
}

/// ARM has two instruction sets, and the assembler starts in that of the triple. After a link the
/// triple and the lines before may be another module's, so their lines say which they are in.
fn append_assembly(ours: &mut Module, theirs: &Module) {
    let mut blocks = theirs.preamble.assembly.clone();
    let triple = theirs.triple().unwrap_or_default();
    let is_arm = triple.starts_with(b"arm") && !triple.starts_with(b"arm64");
    let directives: &[&str] = if triple.starts_with(b"thumb") {
        &[".text", ".balign 2", ".thumb"]
    } else if is_arm {
        &[".text", ".balign 4", ".arm"]
    } else {
        &[]
    };
    if let Some(AssemblyBlock { lines, .. }) = blocks.first_mut() {
        lines.splice(..0, directives.iter().map(|line| line.as_bytes().into()));
    }
    ours.preamble.assembly.extend(blocks);
}
