//! Finds names, their definitions and their uses in the text itself.
//!
//! This needs no valid module, so it goes on working in a file that is half typed.

use std::ops::Range;

use super::document::{BYTE_ORDER_MARK, Document};

/// A function's header is followed over no more lines than this.
const MOST_HEADER_LINES: usize = 100;

/// A name such as `%x`, `@f`, `!3`, `#0` or `$comdat`. A label is the `%` name that it defines.
#[derive(Clone)]
pub(super) struct Name<'d> {
    pub sigil: char,
    /// Without the sigil and any quotes.
    pub text: &'d str,
    pub bytes: Range<usize>,
    pub is_definition: bool,
}

impl Name<'_> {
    fn is_same_as(&self, other: &Name) -> bool {
        (self.sigil, self.text) == (other.sigil, other.text)
    }
}

/// The word or the string that `text` starts with, and how many bytes that takes.
fn word(text: &str) -> (&str, usize) {
    if let Some(rest) = text.strip_prefix('"') {
        return rest
            .find('"')
            .map_or((rest, text.len()), |end| (&rest[..end], end + 2));
    }
    let is_end = |it: char| !it.is_ascii_alphanumeric() && !"-$._".contains(it);
    let length = text.find(is_end).unwrap_or(text.len());
    (&text[..length], length)
}

fn first_word(line: &str) -> &str {
    let line = line.trim_start_matches(BYTE_ORDER_MARK);
    line.split_whitespace().next().unwrap_or_default()
}

/// Whether a line goes on with the parameters of a `define` above it.
fn continues_header(document: &Document, number: usize) -> bool {
    let code_on = |above| document.code_line(above).1.trim_end();
    let above = (0..number).rev().take(MOST_HEADER_LINES).map(code_on);
    above
        .filter(|code| !code.is_empty())
        .take_while(|code| code.ends_with([',', '(']))
        .any(|code| first_word(code) == "define")
}

/// Whether the text after a `)` comes to a `{` with no further parameter or list before it.
fn opens_body(after: &str) -> bool {
    after.chars().find(|&it| "{,()%".contains(it)) == Some('{')
}

/// The names on one line, outside strings and comments.
fn names_on(document: &Document, number: usize) -> Vec<Name<'_>> {
    let (start, line) = document.code_line(number);
    let mut names = Vec::<Name>::new();
    let mut at = line.len() - line.trim_start().len();
    let (label, length) = word(&line[at..]);
    if length > 0 && line[at + length..].starts_with(':') {
        let bytes = start + at..start + at + length;
        names.push(Name {
            sigil: '%',
            text: label,
            bytes,
            is_definition: true,
        });
        at += length;
    }
    let is_header = matches!(first_word(line), "define" | "declare");
    let mut has_parameters = is_header || continues_header(document, number);
    while let Some(sigil) = line[at..].chars().next() {
        // The body may begin on the line of the header.
        if sigil == ')' && opens_body(&line[at + 1..]) {
            has_parameters = false;
        }
        if !"%@!#$".contains(sigil) {
            at += word(&line[at..]).1.max(sigil.len_utf8());
            continue;
        }
        let (text, length) = word(&line[at + 1..]);
        let (before, after) = (line[..at].trim_end(), line[at + 1 + length..].trim_start());
        let is_definition = match sigil {
            '@' if is_header => names.iter().all(|earlier| earlier.sigil != '@'),
            // A parameter follows its type, where a type that is named follows punctuation.
            '%' if has_parameters => {
                let ends_parameter = after.is_empty() || after.starts_with([',', ')']);
                ends_parameter && !before.is_empty() && !before.ends_with(['(', ',', '{'])
            }
            _ => after.starts_with('='),
        };
        let is_string = sigil == '!' && line[at + 1..].starts_with('"');
        if length > 0 && !is_string {
            let bytes = start + at..start + at + 1 + length;
            names.push(Name {
                sigil,
                text,
                bytes,
                is_definition,
            });
        }
        at += 1 + length;
    }
    names
}

/// The name that the cursor is in, or just after.
pub(super) fn name_at(document: &Document, offset: usize) -> Option<Name<'_>> {
    let mut names = names_on(document, document.line_of(offset)).into_iter();
    names.find(|name| (name.bytes.start..=name.bytes.end).contains(&offset))
}

/// Whether a line starts what only a module can hold, so that no function goes on past it.
fn is_top_level(line: &str) -> bool {
    matches!(first_word(line), "define" | "declare" | "attributes") || line.starts_with(['@', '!'])
}

/// The lines of the function that holds a line. One that is not closed on a line of its own ends
/// before the next definition.
fn function_around(document: &Document, line: usize) -> Option<Range<usize>> {
    let text_of = |number| document.code_line(number).1;
    let closes = |number| first_word(text_of(number)) == "}";
    let first = (0..=line)
        .rev()
        .find(|&number| is_top_level(text_of(number)) || number < line && closes(number))?;
    if first_word(text_of(first)) != "define" {
        return None;
    }
    let mut later = line + 1..document.line_count();
    let end = later.find(|&number| is_top_level(text_of(number)) || closes(number - 1));
    Some(first..end.unwrap_or(document.line_count()))
}

/// The name of the function that a name stands in, and those of its parameters.
pub(super) fn header_of<'d>(
    document: &'d Document,
    name: &Name,
) -> Option<(Name<'d>, Vec<Name<'d>>)> {
    let lines = function_around(document, document.line_of(name.bytes.start))?;
    let first = lines.start;
    let header = lines.take_while(|&it| it == first || continues_header(document, it));
    let names = header.flat_map(|number| names_on(document, number));
    let mut defined = names.filter(|it| it.is_definition);
    let function = defined.find(|it| it.sigil == '@')?;
    // A whole function may stand on one line, and then its results are here too.
    let is_parameter = |it: &Name| {
        !document.code()[it.bytes.end..]
            .trim_start()
            .starts_with('=')
    };
    Some((function, defined.filter(is_parameter).collect()))
}

/// Each place where a name stands for the same thing, in order.
pub(super) fn occurrences<'d>(document: &'d Document, name: &Name) -> Vec<Name<'d>> {
    let on_lines = |lines: Vec<usize>| {
        let names = lines
            .into_iter()
            .flat_map(|number| names_on(document, number));
        Vec::from_iter(names.filter(|other| other.is_same_as(name)))
    };
    let everywhere = || {
        let mut lines = Vec::new();
        for quote in ["", "\""] {
            let spelling = format!("{}{quote}{}", name.sigil, name.text);
            let hits = memchr::memmem::find_iter(document.code().as_bytes(), &spelling);
            lines.extend(hits.map(|at| document.line_of(at)));
        }
        lines.sort_unstable();
        lines.dedup();
        on_lines(lines)
    };
    if name.sigil != '%' {
        return everywhere();
    }
    let function = function_around(document, document.line_of(name.bytes.start));
    let local = on_lines(function.into_iter().flatten().collect());
    if local.iter().any(|it| it.is_definition) {
        return local;
    }
    // What no function defines is a type, or else a value that is unnamed or not written yet.
    let all = everywhere();
    let is_type = |it: &Name| {
        it.is_definition
            && document.code()[it.bytes.end..]
                .trim_start_matches([' ', '='])
                .starts_with("type")
    };
    if all.iter().any(is_type) { all } else { local }
}

/// A global that the file defines or declares.
pub(super) struct Symbol<'d> {
    pub name: Name<'d>,
    pub is_function: bool,
    pub bytes: Range<usize>,
}

pub(super) fn symbols(document: &Document) -> Vec<Symbol<'_>> {
    let symbol_on = |number| {
        let (start, line) = document.code_line(number);
        let keyword = first_word(line);
        let is_function = matches!(keyword, "define" | "declare");
        if !is_function && !keyword.starts_with('@') {
            return None;
        }
        let mut names = names_on(document, number).into_iter();
        let name = names.find(|it| it.sigil == '@' && it.is_definition)?;
        let last = if keyword == "define" {
            function_around(document, number)?.end - 1
        } else {
            number
        };
        let (last_start, last_line) = document.code_line(last);
        Some(Symbol {
            name,
            is_function,
            bytes: start..last_start + last_line.len(),
        })
    };
    (0..document.line_count()).filter_map(symbol_on).collect()
}
