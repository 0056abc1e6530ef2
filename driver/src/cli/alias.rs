//! The names that this program may be started under.

use std::ffi::{OsStr, OsString};
use std::path::Path;

/// A name under which a link to this program is a compiler of one word.
pub(super) struct Alias {
    name: &'static str,
    /// The variable that names the real compiler.
    pub variable: &'static str,
    pub default_compiler: &'static str,
}

const ALIASES: [Alias; 2] = [
    Alias {
        name: "irpipe-cc",
        variable: "IRPIPE_CC",
        default_compiler: "clang",
    },
    Alias {
        name: "irpipe-c++",
        variable: "IRPIPE_CXX",
        default_compiler: "clang++",
    },
];

impl Alias {
    pub fn of(program: &OsStr) -> Option<&'static Self> {
        let name = Path::new(program).file_stem()?;
        ALIASES.iter().find(|alias| name == alias.name)
    }
}

/// This program, under a name that takes the usual command line.
pub(super) fn program() -> OsString {
    match std::env::args_os().next() {
        Some(program) if Alias::of(&program).is_none() => program,
        _ => std::env::current_exe().map_or("irpipe".into(), OsString::from),
    }
}
