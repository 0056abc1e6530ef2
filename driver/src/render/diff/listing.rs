//! Printed IR, cut into definitions, lines and the numbers that printing hands out.
//!
//! This works on text, because what a faulty pass leaves may not parse.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use irpipe_ir::{FoldedHasher, Map, Set};

/// What stands for the opcode of a line that is a label.
pub(super) const LABEL: &str = ":";

/// A `%7`, `!7` or `#7`, or the `7` of a label.
pub(super) struct Number {
    digits: Range<usize>,
    sigil: u8,
    value: u32,
}

/// A line that is not blank, without its comment.
pub(crate) struct Line<'t> {
    pub(crate) text: &'t str,
    /// The nameless values and blocks that it mentions.
    locals: Vec<Number>,
    /// A hash of all else, in which metadata and attribute groups count by content.
    pub(super) shape: u64,
}

/// The text of each `!7` and `#7` of a module.
#[derive(Default)]
pub(crate) struct Numbered<'t>(Map<(u8, u32), &'t str>);

/// The code of a line, and the numbers in it.
fn scan(line: &str) -> (&str, Vec<Number>) {
    let bytes = line.as_bytes();
    let mut numbers = Vec::new();
    let mut in_string = false;
    let number = |sigil, start: usize| {
        let length = bytes[start..]
            .iter()
            .take_while(|byte| byte.is_ascii_digit())
            .count();
        let digits = start..start + length;
        Some(Number {
            value: line[digits.clone()].parse().ok()?,
            digits,
            sigil,
        })
    };
    // A label has its number at the very start, with no sigil.
    numbers.extend(number(b'%', 0));
    for (at, &byte) in bytes.iter().enumerate() {
        match byte {
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b';' => return (line[..at].trim_end(), numbers),
            b'%' | b'!' | b'#' => numbers.extend(number(byte, at + 1)),
            _ => {}
        }
    }
    (line.trim_end(), numbers)
}

impl Numbered<'_> {
    /// Two levels tell a location by its line and scope, and stay clear of the cycles and long
    /// lists further down.
    const DEPTH: usize = 2;

    /// Hashes a text without its numbers, and in place of each `!7` and `#7` what that stands for.
    fn hash(&self, text: &str, numbers: &[Number], depth: usize, hasher: &mut FoldedHasher) {
        let mut start = 0;
        for number in numbers {
            text[start..number.digits.start].hash(hasher);
            start = number.digits.end;
            if number.sigil != b'%' && depth > 0 {
                match self
                    .0
                    .get(&(number.sigil, number.value))
                    .map(|definition| scan(definition))
                {
                    Some((text, numbers)) => self.hash(text, &numbers, depth - 1, hasher),
                    None => number.value.hash(hasher),
                }
            }
        }
        text[start..].hash(hasher);
    }

    /// The attributes of the groups that a line names.
    #[cfg(feature = "cli")]
    fn attributes_of(&self, line: &Line) -> irpipe_ir::Set<&str> {
        let groups = scan(line.text)
            .1
            .into_iter()
            .filter(|number| number.sigil == b'#');
        let definitions = groups.filter_map(|group| self.0.get(&(group.sigil, group.value)));
        definitions
            .flat_map(|definition| split_attributes(definition))
            .collect()
    }

    /// The lines of one definition of the module.
    pub(crate) fn lines<'t>(&self, definition: &'t str) -> Vec<Line<'t>> {
        let line = |(text, mut locals): (&'t str, Vec<Number>)| {
            let mut hasher = FoldedHasher::default();
            self.hash(text, &locals, Self::DEPTH, &mut hasher);
            locals.retain(|number| number.sigil == b'%');
            Line {
                text,
                locals,
                shape: hasher.finish(),
            }
        };
        definition
            .lines()
            .map(scan)
            .filter(|(text, _)| !text.is_empty())
            .map(line)
            .collect()
    }
}

impl Line<'_> {
    pub(super) fn locals(&self) -> impl Iterator<Item = u32> {
        self.locals.iter().map(|number| number.value)
    }

    pub(super) fn is_label(&self) -> bool {
        self.text.ends_with(':')
    }

    /// The number of the value or block that it defines.
    pub(super) fn defined(&self) -> Option<u32> {
        let indent = self.text.len() - self.text.trim_start().len();
        self.locals
            .first()
            .filter(|first| first.digits.start <= indent + 1)
            .map(|first| first.value)
    }

    /// What it does, or [`LABEL`].
    pub(super) fn opcode(&self) -> &str {
        let mut words = self.text.split_whitespace();
        match words.next() {
            _ if self.is_label() => LABEL,
            Some(first) if first.starts_with('%') => words.nth(1).unwrap_or_default(),
            first => first.unwrap_or_default(),
        }
    }

    /// The line with other spellings for its nameless values and blocks.
    pub(super) fn respelt(&self, spell: impl Fn(u32) -> String) -> String {
        let mut text = self.text.to_owned();
        // From the right, so that the positions still to come stay true.
        for number in self.locals.iter().rev() {
            text.replace_range(number.digits.clone(), &spell(number.value));
        }
        text
    }
}

/// What has changed behind the `#7`s and `!7`s of a line, which the line itself does not show:
/// `+nounwind −cold`.
#[cfg(feature = "cli")]
pub(crate) fn hidden_change(
    before: (&Line, &Numbered),
    after: (&Line, &Numbered),
) -> Option<String> {
    let [old, new] = [before, after].map(|(line, numbered)| numbered.attributes_of(line));
    let gained = new
        .difference(&old)
        .map(|attribute| format!("+{attribute}"));
    let lost = old
        .difference(&new)
        .map(|attribute| format!("−{attribute}"));
    let changes = Vec::from_iter(gained.chain(lost));
    if !changes.is_empty() {
        return Some(changes.join(" "));
    }
    let looks_the_same = before.0.text == after.0.text && before.0.shape != after.0.shape;
    looks_the_same.then(|| "other metadata".to_owned())
}

/// A module's text by definition.
#[derive(Default)]
pub(crate) struct Listing<'t> {
    /// Each function and variable, by its `@name`.
    pub(crate) globals: Map<&'t str, &'t str>,
    pub(crate) numbered: Numbered<'t>,
}

impl<'t> Listing<'t> {
    pub(crate) fn new(text: &'t str) -> Self {
        let mut listing = Self::default();
        let mut open = None;
        let mut end = 0;
        for line in text.split_inclusive('\n') {
            let start = end;
            end += line.len();
            if line.starts_with("define ") {
                open = global_name(line).map(|name| (name, start));
            }
            if let Some((name, start)) = open {
                // A body that is never closed ends at the next one, or with the text.
                if line.starts_with('}') || end == text.len() || text[end..].starts_with("define ")
                {
                    listing.globals.insert(name, &text[start..end]);
                    open = None;
                }
            } else if line.starts_with('@') || line.starts_with("declare ") {
                listing
                    .globals
                    .extend(global_name(line).map(|name| (name, line)));
            } else if let Some((name, definition)) =
                line.trim_start_matches("attributes ").split_once(" = ")
                && let Some(Ok(number)) = name.strip_prefix(['!', '#']).map(str::parse)
            {
                listing
                    .numbered
                    .0
                    .insert((name.as_bytes()[0], number), definition);
            }
        }
        listing
    }

    /// The names of the globals of either listing, with those of this one first.
    pub(crate) fn names_with(&self, other: &Self) -> Set<&'t str> {
        let names = self.globals.keys().chain(other.globals.keys());
        names.copied().collect()
    }

    /// The lines of a function or variable; none if the module has no such thing.
    pub(crate) fn lines(&self, name: &str) -> Vec<Line<'t>> {
        self.numbered.lines(self.globals.get(name).unwrap_or(&""))
    }
}

/// The first `@name` outside a string.
fn global_name(line: &str) -> Option<&str> {
    let outside_strings = |is_wanted: fn(char) -> bool| {
        let mut in_string = false;
        move |letter: char| {
            in_string ^= letter == '"';
            !in_string && is_wanted(letter)
        }
    };
    let rest = &line[line.find(outside_strings(|letter| letter == '@'))?..];
    Some(&rest[..rest.find(outside_strings(|letter| letter == ' ' || letter == '('))?])
}

/// The attributes of `{ nounwind memory(argmem: read) "key"="a b" }`.
#[cfg(feature = "cli")]
fn split_attributes(group: &str) -> impl Iterator<Item = &str> {
    let mut in_string = false;
    let mut in_parentheses = false;
    let separates = move |letter: char| {
        in_string ^= letter == '"';
        in_parentheses ^= !in_string && matches!(letter, '(' | ')');
        letter.is_whitespace() && !in_string && !in_parentheses
    };
    group
        .split(separates)
        .filter(|word| !matches!(*word, "" | "{" | "}"))
}
