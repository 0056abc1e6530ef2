//! The releases of LLVM at which the language changed in ways that several layers must know,
//! and the release that each compiler is built on.

use bstr::ByteSlice;

use crate::{Field, Module};

/// The oldest release that irpipe reads and writes.
pub(crate) const OLDEST: u32 = 15;
/// The newest release that irpipe knows.
pub(crate) const NEWEST: u32 = 23;
/// The release whose `opt` is the oracle. It is assumed where a module says nothing of its own,
/// and later bitcode is read and written as far as it uses nothing newer.
pub const REFERENCE: u32 = 22;
/// From here on a vector constant may be written as `splat (...)`.
pub(crate) const SPLATS: u32 = 18;
/// From here on debug records take the place of calls of `llvm.dbg.*`.
pub(crate) const DEBUG_RECORDS: u32 = 19;
/// From here on `inrange` gives a range of bytes, and no longer marks an index.
pub(crate) const BYTE_RANGES: u32 = 19;
/// From here on a data layout may have no field that means nothing.
pub(crate) const STRICT_LAYOUTS: u32 = 20;
/// From here on lifetime markers take no size, and masked loads and stores no alignment.
pub(crate) const FEWER_ARGUMENTS: u32 = 22;

/// The first minor version of Rust 1 that came with each release of LLVM.
const RUST_VERSIONS: [(u32, u32); 7] = [
    (70, 16),
    (73, 17),
    (78, 18),
    (82, 19),
    (87, 20),
    (91, 21),
    (95, 22),
];

/// The release behind a build of Apple's clang, such as 1700 for `clang-1700.0.13.3`.
pub(crate) fn apple_release(build: u32) -> u32 {
    /// The first builds of Xcode 14.3, 15, 16, 16.3 and 26.4.
    const BUILDS: [(u32, u32); 5] = [(1403, 15), (1500, 16), (1600, 17), (1700, 19), (2100, 21)];
    let row = BUILDS.iter().rfind(|row| row.0 <= build);
    row.map_or(OLDEST, |row| row.1)
}

fn release_in(producer: &[u8]) -> Option<u32> {
    let number_after = |prefix: &str| -> Option<u32> {
        let rest = producer.split_once_str(prefix)?.1;
        rest[..rest.iter().take_while(|byte| byte.is_ascii_digit()).count()]
            .to_str()
            .ok()?
            .parse()
            .ok()
    };
    if let Some(minor) = number_after("rustc version 1.") {
        return Some(
            RUST_VERSIONS
                .iter()
                .rfind(|row| row.0 <= minor)
                .map_or(OLDEST, |row| row.1),
        );
    }
    if producer.starts_with(b"Apple") {
        return number_after("(clang-").map(apple_release);
    }
    // This matches both clang and flang.
    number_after("lang version ")
}

/// The newest release among the compilers that a module names.
pub(crate) fn producer_release(module: &Module) -> Option<u32> {
    let nodes = |name| {
        module
            .named_metadata(name)
            .iter()
            .filter_map(|&node| module.as_node(node))
    };
    let idents = nodes("llvm.ident").filter_map(|node| module.as_string(node.element(0)?));
    let producers = nodes("llvm.dbg.cu").filter_map(|unit| unit.string(Field::Producer));
    idents
        .chain(producers)
        .filter_map(|producer| release_in(producer))
        .max()
}
