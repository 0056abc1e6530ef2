//! Writes commands as they are typed into a POSIX shell.

use std::ffi::OsStr;

/// The exact bytes of a command, for a script. Paths need not be UTF-8.
pub(crate) fn script_line(words: &[impl AsRef<OsStr>]) -> Vec<u8> {
    let quoted: Vec<_> = words.iter().map(|word| quote(word.as_ref())).collect();
    quoted.join(&b' ')
}

/// A command for a message.
pub(crate) fn display(words: &[impl AsRef<OsStr>]) -> String {
    String::from_utf8_lossy(&script_line(words)).into_owned()
}

/// Quotes only what follows a flag's `=`, so that flags read as usual.
fn quote(word: &OsStr) -> Vec<u8> {
    let Some(text) = word.to_str() else {
        return quote_bytes(word.as_encoded_bytes());
    };
    let quoted = match text.split_once('=') {
        Some((flag, value)) if flag.starts_with('-') && shell_words::quote(flag) == flag => {
            format!("{flag}={}", shell_words::quote(value))
        }
        _ => shell_words::quote(text).into_owned(),
    };
    quoted.into_bytes()
}

/// Between single quotes every byte stands for itself, except for the quote.
fn quote_bytes(bytes: &[u8]) -> Vec<u8> {
    let pieces: Vec<_> = bytes.split(|&byte| byte == b'\'').collect();
    [b"'", &pieces.join(&br"'\''"[..])[..], b"'"].concat()
}
