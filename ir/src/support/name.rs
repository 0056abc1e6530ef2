//! Which names IR writes without quotes.

use super::scan::ByteClass;

/// For each byte, whether it may stand in a name without quotes.
pub(crate) const NAME_BYTES: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 256 {
        table[byte] =
            (byte as u8).is_ascii_alphanumeric() || matches!(byte as u8, b'-' | b'.' | b'_' | b'$');
        byte += 1;
    }
    table
};

/// LLVM reads a `$` without quotes, but prints it with them.
#[inline]
pub(crate) fn needs_quotes(name: &[u8]) -> bool {
    name.first().is_none_or(u8::is_ascii_digit) || !ByteClass::Plain.covers(name)
}
