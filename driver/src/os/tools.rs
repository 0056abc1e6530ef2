//! The one search for LLVM's programs on the `PATH`.

use std::ops::RangeInclusive;
use std::path::Path;
use std::process::Command;

/// The releases that are looked for under names like `clang-22`.
pub(crate) const RELEASES: RangeInclusive<u32> = 15..=30;

/// A program that is on the `PATH`.
pub(crate) struct Tool {
    pub program: String,
    /// None if it does not say.
    pub release: Option<u32>,
}

/// The programs with one of these names, in the order in which they suit a module of `release`.
///
/// Its own release comes first. Then come later ones, which can read it, and then earlier ones,
/// each with the nearest first. A name without a number is asked for its release, but only if the
/// search gets that far, since that starts the program.
pub(crate) fn find(names: &[&str], release: u32) -> impl Iterator<Item = Tool> {
    let others = std::iter::once_with(move || {
        let other_releases = RELEASES.filter(|&other| other != release);
        let mut tools = Vec::from_iter(unnumbered(names));
        tools.extend(other_releases.flat_map(|other| numbered(names, other)));
        tools.sort_by_key(|tool| match tool.release {
            Some(own) => (own < release, own.abs_diff(release)),
            None => (true, u32::MAX),
        });
        tools
    });
    numbered(names, release).chain(others.flatten())
}

fn numbered(names: &[&str], release: u32) -> impl Iterator<Item = Tool> {
    let programs = names.iter().map(move |name| format!("{name}-{release}"));
    let installed = programs.filter(|program| which::which(program).is_ok());
    installed.map(move |program| Tool {
        program,
        release: Some(release),
    })
}

fn unnumbered(names: &[&str]) -> impl Iterator<Item = Tool> {
    let installed = names.iter().filter(|name| which::which(name).is_ok());
    installed.map(|&name| Tool {
        program: name.to_owned(),
        release: release_of(name.as_ref()),
    })
}

/// The major release in what a program says of itself, such as `Debian LLVM version 22.1.8`.
pub(crate) fn release_of(program: &Path) -> Option<u32> {
    let output = Command::new(program).arg("--version").output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let (_, version) = text.split_once(" version ")?;
    version.split('.').next()?.parse().ok()
}
