//! The names that C++ and Rust programmers gave their functions.

/// The source's name for a symbol that rustc mangled, or a C++ compiler other than Microsoft's.
///
/// ```
/// assert_eq!(irpipe::demangle("_ZNK6Square4areaEv").unwrap(), "Square::area() const");
/// assert_eq!(irpipe::demangle("_ZN4core3fmt5write17h0123456789abcdefE").unwrap(), "core::fmt::write");
/// assert_eq!(irpipe::demangle("main"), None);
/// ```
pub fn demangle(symbol: impl AsRef<[u8]>) -> Option<String> {
    let symbol = str::from_utf8(symbol.as_ref()).ok()?;
    // A short name such as `f` would otherwise be read as a type.
    if !symbol.starts_with("_Z") && !symbol.starts_with("_R") {
        return None;
    }
    // Rust's older scheme is valid C++ too, with a hash as its last part.
    match rustc_demangle::try_demangle(symbol) {
        Ok(name) => Some(format!("{name:#}")),
        Err(_) => cpp_demangle::Symbol::new(symbol).ok()?.demangle().ok(),
    }
}

/// The note for a function that is spelt as in IR, such as `@_Z1fv`.
pub(super) fn note_on(function: &str) -> Option<String> {
    /// Templates can make a name of any length.
    const LONGEST: usize = 400;

    let name = demangle(function.trim_start_matches('@').trim_matches('"'))?;
    (name.len() <= LONGEST).then(|| format!("this function is `{name}`"))
}
