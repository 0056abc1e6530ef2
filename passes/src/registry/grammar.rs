//! The grammar of `-passes=`, which is `opt`'s with spaces allowed.
//!
//! ```text
//! list       = element ("," element)*
//! element    = name ("<" parameters ">")? ("(" list? ")")?
//! parameters = any text in which `<` and `>` pair up, outside quotes and apart from what follows a backslash
//! ```
//!
//! What a name or a parameter means is not decided here.

use std::fmt;
use std::ops::Range;

/// How deep parentheses may nest, which bounds the recursion.
const NESTING_LIMIT: usize = 64;

/// A fault in the text of a pipeline, with the place where it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PipelineError {
    message: String,
    span: Range<usize>,
    help: Option<String>,
}

impl PipelineError {
    pub(crate) fn new(span: Range<usize>, message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            span,
            help: None,
        }
    }

    pub(crate) fn with_help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }

    /// The bytes of the pipeline that are at fault.
    pub fn span(&self) -> Range<usize> {
        self.span.clone()
    }

    /// What to write instead, where that can be told.
    pub fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }
}

impl fmt::Display for PipelineError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for PipelineError {}

/// A piece of the pipeline's text that knows where it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Word<'a> {
    pub(crate) text: &'a str,
    pub(crate) start: usize,
}

impl<'a> Word<'a> {
    pub(crate) fn span(self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    /// A part of this word, without the spaces round it.
    pub(crate) fn trimmed(self, range: Range<usize>) -> Word<'a> {
        let text = self.text[range.clone()].trim_start();
        Word {
            text: text.trim_end(),
            start: self.start + range.end - text.len(),
        }
    }
}

/// The items of a list, with the commas inside their brackets left alone.
pub(crate) fn items(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let is_separator = move |character| {
        depth += i32::from("<(".contains(character)) - i32::from(">)".contains(character));
        character == ',' && depth == 0
    };
    list.split(is_separator).map(str::trim)
}

/// `name<parameters>(nested)`.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Element<'a> {
    pub(crate) name: Word<'a>,
    pub(crate) parameters: Option<Word<'a>>,
    pub(crate) nested: Option<Vec<Element<'a>>>,
}

/// Parses a whole pipeline, which may be empty.
pub(crate) fn parse(text: &str) -> Result<Vec<Element<'_>>, PipelineError> {
    let mut parser = Parser { text, position: 0 };
    let elements = parser.list(0)?;
    match parser.peek() {
        None => Ok(elements),
        Some(')') => Err(PipelineError::new(parser.here(), "this `)` closes nothing")),
        Some(_) => Err(parser.missing_comma()),
    }
}

struct Parser<'a> {
    text: &'a str,
    position: usize,
}

impl<'a> Parser<'a> {
    /// The next character that is not a space.
    fn peek(&mut self) -> Option<char> {
        let rest = self.text[self.position..].trim_start();
        self.position = self.text.len() - rest.len();
        rest.chars().next()
    }

    fn eat(&mut self, expected: char) -> bool {
        let found = self.peek() == Some(expected);
        self.position += usize::from(found);
        found
    }

    fn here(&mut self) -> Range<usize> {
        let width = self.peek().map_or(0, char::len_utf8);
        self.position..self.position + width
    }

    fn missing_comma(&mut self) -> PipelineError {
        PipelineError::new(self.here(), "expected `,` after a pass")
            .with_help("passes are written `first,second<key=value;flag>,function(third)`")
    }

    fn list(&mut self, depth: usize) -> Result<Vec<Element<'a>>, PipelineError> {
        if matches!(self.peek(), None | Some(')')) {
            return Ok(Vec::new());
        }
        let mut elements = vec![self.element(depth)?];
        while self.eat(',') {
            elements.push(self.element(depth)?);
        }
        Ok(elements)
    }

    fn element(&mut self, depth: usize) -> Result<Element<'a>, PipelineError> {
        let first = self.here();
        let rest = &self.text[first.start..];
        let name = Word {
            text: rest.split(ends_name).next().unwrap_or(rest),
            start: first.start,
        };
        if name.text.is_empty() {
            return Err(PipelineError::new(first, "expected the name of a pass"));
        }
        self.position += name.text.len();
        let parameters = if self.eat('<') {
            Some(self.parameters()?)
        } else {
            None
        };
        let nested = if self.eat('(') {
            Some(self.nested(depth + 1)?)
        } else {
            None
        };
        Ok(Element {
            name,
            parameters,
            nested,
        })
    }

    fn nested(&mut self, depth: usize) -> Result<Vec<Element<'a>>, PipelineError> {
        let opening = self.position - 1..self.position;
        if depth > NESTING_LIMIT {
            return Err(PipelineError::new(
                opening,
                format!("a pipeline may nest at most {NESTING_LIMIT} deep"),
            ));
        }
        let elements = self.list(depth)?;
        match self.peek() {
            None => Err(PipelineError::new(opening, "this `(` is never closed")),
            Some(_) if self.eat(')') => Ok(elements),
            Some(_) => Err(self.missing_comma()),
        }
    }

    fn parameters(&mut self) -> Result<Word<'a>, PipelineError> {
        let start = self.position;
        let mut depth = 0usize;
        let mut quote = None;
        let mut bytes = self.text.bytes().enumerate().skip(start);
        while let Some((position, byte)) = bytes.next() {
            match (byte, quote) {
                (b'\\', None | Some((_, b'"'))) => _ = bytes.next(),
                (_, Some((_, opening))) if byte == opening => quote = None,
                (b'\'' | b'"', None) => quote = Some((position, byte)),
                (b'<', None) => depth += 1,
                (b'>', None) if depth > 0 => depth -= 1,
                (b'>', None) => {
                    self.position = position + 1;
                    return Ok(Word {
                        text: self.text,
                        start: 0,
                    }
                    .trimmed(start..position));
                }
                _ => {}
            }
        }
        Err(match quote {
            Some((position, _)) => {
                PipelineError::new(position..position + 1, "this quote is never closed")
            }
            None => PipelineError::new(start - 1..start, "this `<` is never closed"),
        })
    }
}

/// Whether a character cannot be part of the name of a pass.
pub(crate) fn ends_name(character: char) -> bool {
    character.is_whitespace() || "<>(),;".contains(character)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(elements: &[Element]) -> String {
        let one = |element: &Element| {
            let parameters = element
                .parameters
                .map(|word| format!("[{}]", word.text))
                .unwrap_or_default();
            let nested = element
                .nested
                .as_ref()
                .map(|list| format!("{{{}}}", outline(list)))
                .unwrap_or_default();
            format!("{}{parameters}{nested}", element.name.text)
        };
        elements.iter().map(one).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn accepts() {
        for (text, expected) in [
            ("", ""),
            (" a , b ", "a b"),
            ("module(function(a,b),c)", "module{function{a b} c}"),
            (
                "function<eager-inv>(a< k=v;f >),function()",
                "function[eager-inv]{a[k=v;f]} function{}",
            ),
            ("opt<a<x>,b>,c", "opt[a<x>,b] c"),
            (
                r#"exec<sed 's/>/,(/' "\">" \>>,é"#,
                r#"exec[sed 's/>/,(/' "\">" \>] é"#,
            ),
            (r"exec<tr '\' x>", r"exec[tr '\' x]"),
        ] {
            assert_eq!(outline(&parse(text).unwrap()), expected);
        }
    }

    #[test]
    fn points_at_the_fault() {
        let deep = "f(".repeat(10_000);
        for (text, span, message) in [
            ("a,,b", 2..3, "expected the name of a pass"),
            ("a,", 2..2, "expected the name of a pass"),
            ("a é", 2..4, "expected `,` after a pass"),
            ("f(a;b)", 3..4, "expected `,` after a pass"),
            ("a)", 1..2, "this `)` closes nothing"),
            ("f(g(a)", 1..2, "this `(` is never closed"),
            ("a<b<c>", 1..2, "this `<` is never closed"),
            ("exec<it's>", 7..8, "this quote is never closed"),
            (&deep, 129..130, "a pipeline may nest at most 64 deep"),
        ] {
            let error = parse(text).unwrap_err();
            assert_eq!((error.span(), error.to_string().as_str()), (span, message));
        }
    }
}
