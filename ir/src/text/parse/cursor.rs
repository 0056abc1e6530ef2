//! Tokens, read straight from the bytes as the grammar asks for them.
//!
//! Invariant: between calls the position is at the start of a token or at the end, never in white
//! space or a comment.

use super::Reader;
use super::lexical::{is_name_byte, long_number, name_end, skip_trivia, token_end, unescape};
use crate::diagnostic::{Code, Diagnostic, Result, Site};
use crate::support::keyword::same_bytes;
use crate::support::limits::MAX_DIGITS;
use crate::support::scan::{self, ByteClass};
use std::borrow::Cow;
use std::ops::Range;

/// What follows a `%`, `@` or `$`, or makes up a label.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Key<'t> {
    Text(Cow<'t, [u8]>),
    Number(u32),
}

impl Key<'_> {
    pub fn spell(&self, sigil: char) -> String {
        match self {
            Self::Text(text) => crate::text::print::spell_name(
                sigil,
                &text[..text.len().min(super::explain::LONGEST_NAME)],
            ),
            Self::Number(number) => format!("{sigil}{number}"),
        }
    }

    pub fn number(&self) -> Option<u32> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Text(_) => None,
        }
    }

    /// The same key, borrowing from `text` alone, so that it can outlive its reader.
    pub fn detach(self, text: &[u8]) -> Key<'_> {
        match self {
            Self::Number(number) => Key::Number(number),
            Self::Text(Cow::Borrowed(name)) => Key::Text(Cow::Borrowed(
                &text[name.as_ptr().addr() - text.as_ptr().addr()..][..name.len()],
            )),
            Self::Text(Cow::Owned(name)) => Key::Text(Cow::Owned(name)),
        }
    }

    /// The name, which is empty for a number.
    pub fn text(&self) -> &[u8] {
        if let Self::Text(text) = self {
            text
        } else {
            &[]
        }
    }
}

impl<'a> Reader<'a> {
    /// The first byte of the next token; zero at the end.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.byte(self.at)
    }

    #[inline]
    pub fn byte(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(0)
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.text.get(self.at..).unwrap_or(&[])
    }

    /// Moves to the token after the one that ends at `end`.
    #[inline(always)]
    pub fn finish(&mut self, end: usize) {
        // Most tokens are followed by nothing or by one space, and most lines start with two.
        let starts_token = |byte: u8| (byte > b' ') & (byte != b';') & (byte != b'/');
        self.at = match self.text.get(end..end + 2) {
            Some(&[first, _]) if starts_token(first) => end,
            Some(&[b' ', second]) if starts_token(second) => end + 1,
            _ => self.past_line(end),
        };
    }

    /// The start of the next token, where more than a space lies between.
    #[inline(never)]
    pub fn past_line(&self, end: usize) -> usize {
        match *self.text.get(end..).unwrap_or(&[]) {
            [b'\n', b' ', b' ', b'%' | b'a'..=b'z', ..] => end + 3,
            [b'\n', b'\n', b'a'..=b'z' | b'1'..=b'9', ..] => end + 2,
            [] | [b'\n'] => self.text.len().max(end),
            _ => skip_trivia(self.text, end),
        }
    }

    #[inline]
    pub fn eat(&mut self, punctuation: u8) -> bool {
        let found = self.peek() == punctuation;
        if found {
            self.finish(self.at + 1);
        }
        found
    }

    #[inline]
    pub fn expect(&mut self, punctuation: u8) -> Result<()> {
        if self.eat(punctuation) {
            Ok(())
        } else {
            Err(self.expected_punctuation(punctuation))
        }
    }

    #[cold]
    fn expected_punctuation(&self, punctuation: u8) -> Diagnostic {
        self.expected(&format!("`{}`", char::from(punctuation)))
    }

    /// The keyword that is next, without moving on. It is empty for any other token, a label
    /// included.
    #[inline]
    pub fn word(&self) -> &'a [u8] {
        if !self.peek().is_ascii_alphabetic() {
            return &[];
        }
        let end = name_end(self.shared.text, self.at + 1);
        if self.byte(end) == b':' {
            &[]
        } else {
            &self.text[self.at..end]
        }
    }

    #[inline]
    pub fn at_word(&self, word: &str) -> bool {
        let after = || self.byte(self.at + word.len());
        self.rest()
            .get(..word.len())
            .is_some_and(|next| same_bytes(next, word.as_bytes()))
            && !is_name_byte(after())
            && after() != b':'
    }

    #[inline(always)]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = self.at_word(word);
        if found {
            self.finish(self.at + word.len());
        }
        found
    }

    #[inline(always)]
    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) {
            Ok(())
        } else {
            Err(self.expected(&format!("`{word}`")))
        }
    }

    /// Takes the next word if `find` knows it.
    #[inline(always)]
    pub fn eat_keyword<T>(&mut self, find: impl FnOnce(&'a [u8]) -> Option<T>) -> Option<T> {
        let word = self.word();
        let found = if word.is_empty() { None } else { find(word) };
        if found.is_some() {
            self.finish(self.at + word.len());
        }
        found
    }

    #[inline]
    pub fn expect_keyword<T>(
        &mut self,
        what: &str,
        find: impl FnOnce(&'a [u8]) -> Option<T>,
    ) -> Result<T> {
        self.eat_keyword(find).ok_or_else(|| self.expected(what))
    }

    /// Takes `word:` and returns the word.
    #[inline]
    pub fn eat_field_name(&mut self) -> Option<&'a [u8]> {
        let start = self.at;
        let end = name_end(self.shared.text, self.at);
        let colon = if self.byte(end) == b':' {
            end
        } else {
            skip_trivia(self.text, end)
        };
        (end > start && self.byte(colon) == b':').then(|| {
            self.finish(colon + 1);
            &self.text[start..end]
        })
    }

    /// Takes `...`.
    pub fn eat_ellipsis(&mut self) -> bool {
        self.eat_word("...")
    }

    /// The digits at `start` as a number, and their end. There is none where they are absent or do
    /// not fit.
    #[inline]
    pub fn digits(&self, start: usize) -> Option<(u64, usize)> {
        // No definition starts with a digit, so this may look past the end of the one being read.
        match scan::digits(self.shared.text, start) {
            (_, 0) => None,
            (value, count @ ..8) => Some((value.into(), start + count)),
            _ => long_number(self.text, start),
        }
    }

    /// An unsigned number that fits in `T`.
    #[inline(always)]
    pub fn number<T: TryFrom<u64>>(&mut self) -> Result<T> {
        // As in LLVM, a word may follow without a space: `[4x i8]`.
        let (value, end) = match self
            .digits(self.at)
            .filter(|&(_, end)| self.byte(end) != b'.')
        {
            Some(found) => found,
            None => self.unusual_number()?,
        };
        let value = T::try_from(value).map_err(|_| self.too_large(self.at))?;
        self.finish(end);
        Ok(value)
    }

    #[cold]
    fn unusual_number(&mut self) -> Result<(u64, usize)> {
        let start = self.at;
        let end = token_end(self.text, self.at);
        let value = self.big_integer()?;
        self.at = start;
        match value {
            Some(value) if value.sign() != num_bigint::Sign::Minus => {
                Ok((value.try_into().map_err(|_| self.too_large(start))?, end))
            }
            _ => Err(self.expected("an unsigned number")),
        }
    }

    /// A signed number that fits in 64 bits.
    pub fn signed_number(&mut self) -> Result<i64> {
        let start = self.at;
        self.big_integer()?
            .ok_or_else(|| self.expected("a number"))?
            .try_into()
            .map_err(|_| self.too_large(start))
    }

    #[cold]
    pub fn too_large(&self, start: usize) -> Diagnostic {
        self.error(Code::Limit, start, "this number is too large here")
            .help("use a smaller number")
    }

    /// Any integer literal: decimal, `u0x...` or `s0x...`.
    pub fn big_integer(&mut self) -> Result<Option<num_bigint::BigInt>> {
        use num_bigint::BigInt;
        let token = &self.text[self.at.min(self.text.len())..token_end(self.text, self.at)];
        let (digits, radix) = match token {
            [b'u' | b's', b'0', b'x', digits @ ..] => (digits, 16),
            [b'-', digits @ ..] | digits => (digits, 10),
        };
        if digits.is_empty()
            || !digits
                .iter()
                .all(|&digit| char::from(digit).is_digit(radix))
        {
            return Ok(None);
        }
        if digits.len() > MAX_DIGITS {
            let message = format!("this number has more than {MAX_DIGITS} digits");
            return Err(self
                .error(Code::Limit, self.at, message)
                .help("build so large a value from parts"));
        }
        let value = BigInt::parse_bytes(digits, radix).unwrap_or_default();
        self.finish(self.at + token.len());
        Ok(Some(match token[0] {
            b'-' => -value,
            // The highest bit that is set is the sign.
            b's' if value.bits() > 0 => &value - (BigInt::from(1) << value.bits()),
            _ => value,
        }))
    }

    /// The contents of the string whose opening quote is at `quote`, still escaped, and its end.
    #[inline]
    pub fn string_at(&self, quote: usize) -> Result<(&'a [u8], usize)> {
        match memchr::memchr(b'"', &self.text[quote + 1..]) {
            Some(length) => Ok((&self.text[quote + 1..][..length], quote + length + 2)),
            None => Err(self
                .error_in(
                    Code::Syntax,
                    quote..quote + 1,
                    "this string is never closed",
                    "it starts here",
                )
                .help("end it with `\"`; a quote inside a string is written `\\22`")),
        }
    }

    #[inline]
    pub fn string(&mut self) -> Result<Cow<'a, [u8]>> {
        if self.peek() != b'"' {
            return Err(self.expected("a string"));
        }
        let (contents, end) = self.unescaped_at(self.at)?;
        self.finish(end);
        Ok(contents)
    }

    #[inline]
    fn unescaped_at(&self, quote: usize) -> Result<(Cow<'a, [u8]>, usize)> {
        match ByteClass::Printable.end(self.shared.text, quote + 1) {
            end if self.byte(end) == b'"' => {
                Ok((Cow::Borrowed(&self.text[quote + 1..end]), end + 1))
            }
            _ => self
                .string_at(quote)
                .map(|(contents, end)| (unescape(contents), end)),
        }
    }

    /// The name or number at `start`, and its end.
    #[inline(always)]
    pub fn key_at(&self, start: usize) -> Result<(Key<'a>, usize)> {
        let first = self.byte(start);
        if first.is_ascii_digit() {
            return match self.digits(start) {
                Some((number, end)) if number < u32::MAX.into() => {
                    Ok((Key::Number(number as u32), end))
                }
                _ => Err(self.too_large(self.at)),
            };
        }
        match name_end(self.text, start) {
            end if end > start => Ok((Key::Text(Cow::Borrowed(&self.text[start..end])), end)),
            _ => self.quoted_key(start),
        }
    }

    #[inline(never)]
    pub fn quoted_key(&self, quote: usize) -> Result<(Key<'a>, usize)> {
        if self.byte(quote) != b'"' {
            return Err(self
                .error(Code::Syntax, self.at, "a name must follow here")
                .help("put a name with unusual characters in quotes"));
        }
        let (name, end) = self.unescaped_at(quote)?;
        if name.contains(&0) {
            return Err(self
                .error(Code::Syntax, self.at, "a name cannot contain a zero byte")
                .help("leave the `\\00` out"));
        }
        Ok((Key::Text(name), end))
    }

    /// Takes a name or number with this sigil.
    #[inline(always)]
    pub fn key(&mut self, sigil: u8) -> Result<Key<'a>> {
        if self.peek() != sigil {
            return Err(self.expected(&format!("a name that starts with `{}`", char::from(sigil))));
        }
        let (key, end) = self.key_at(self.at + 1)?;
        self.finish(end);
        Ok(key)
    }

    /// Takes `!name`.
    #[inline]
    pub fn metadata_name(&mut self) -> Result<Cow<'a, [u8]>> {
        let start = self.at + 1;
        let end = name_end(self.text, self.at + 1);
        if self.peek() == b'!' && self.byte(start).is_ascii_alphabetic() && self.byte(end) == b' ' {
            self.finish(end);
            return Ok(Cow::Borrowed(&self.text[start..end]));
        }
        let end = token_end(self.text, self.at);
        if self.peek() != b'!' || end == start || matches!(self.byte(start), b'0'..=b'9' | b'"') {
            return Err(self.expected("a name such as `!dbg`"));
        }
        self.finish(end);
        Ok(unescape(&self.text[start..end]))
    }

    /// Items with commas between them, and then `close`.
    #[inline]
    pub fn list(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.eat(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if !self.eat(b',') {
                return if self.eat(close) {
                    Ok(())
                } else {
                    Err(self.expected(&format!("`,` or `{}`", char::from(close))))
                };
            }
        }
    }

    pub fn parenthesised<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(b'(')?;
        let result = inner(self)?;
        self.expect(b')').map(|()| result)
    }

    /// Parses something that may contain its like, within the limit on nesting.
    #[inline]
    pub fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == crate::support::limits::MAX_NESTING {
            let message = format!(
                "this is nested more than {} deep",
                crate::support::limits::MAX_NESTING
            );
            return Err(self
                .error(Code::Limit, self.at, message)
                .help("give inner parts names of their own"));
        }
        self.depth += 1;
        let result = inner(self);
        self.depth -= 1;
        result
    }

    /// The token that starts at `start`.
    pub fn token(&self, start: usize) -> Range<usize> {
        let text = self.shared.text;
        start.min(text.len())..token_end(text, start)
    }

    /// From `start` to the end of the last token that was taken.
    pub fn since(&self, start: usize) -> Range<usize> {
        let mut end = token_end(self.text, start);
        while let next = skip_trivia(self.text, end)
            && next < self.at.min(self.text.len())
        {
            end = token_end(self.text, next);
        }
        start..end
    }

    /// Some of the source, for a message.
    pub fn quote(&self, range: Range<usize>) -> String {
        const LONGEST: usize = 60;
        let text = &self.shared.text[range];
        let line = text
            .split(|byte| matches!(byte, b'\n' | b'\r'))
            .next()
            .unwrap_or(text);
        let shown = String::from_utf8_lossy(&line[..line.len().min(LONGEST)])
            .replace(char::is_control, "\u{fffd}");
        if text.len() > line.len().min(LONGEST) {
            shown + "..."
        } else {
            shown
        }
    }

    #[cold]
    pub fn error_in(
        &self,
        code: Code,
        range: Range<usize>,
        message: impl Into<String>,
        label: impl Into<String>,
    ) -> Diagnostic {
        Diagnostic::error(code, message).label(Site::Source(range), label)
    }

    /// An error at the token that starts at `start`.
    #[cold]
    pub fn error(&self, code: Code, start: usize, message: impl Into<String>) -> Diagnostic {
        self.error_in(code, self.token(start), message, "")
    }
}
