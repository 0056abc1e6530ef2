//! What the parser says about the mistakes that people often make.

use super::Reader;
use super::cursor::Key;
use super::lexical::{skip_trivia, token_end};
use crate::diagnostic::{Code, Diagnostic, Site};
use crate::model::metadata::FieldType;
use crate::{AttributeKind, Flags, NodeKind, Opcode, Type};

/// Past this many errors, no more effort goes into suggestions.
pub(super) const SUGGESTIONS: usize = 20;
/// A message quotes this many bytes of a name.
pub(super) const LONGEST_NAME: usize = 200;

/// The candidate that is so like `name` that a slip is likely.
pub(super) fn nearest<'c>(
    name: &[u8],
    candidates: impl Iterator<Item = &'c [u8]>,
) -> Option<&'c [u8]> {
    // The distance takes quadratic time.
    if name.len() >= LONGEST_NAME {
        return None;
    }
    // One slip is allowed for every three letters, up to four.
    let allowed = (name.len() / 3).clamp(1, 4);
    let lowercase = name.to_ascii_lowercase();
    let distance_to =
        |other: &[u8]| strsim::generic_damerau_levenshtein(&lowercase, &other.to_ascii_lowercase());
    candidates
        .filter(|other| other.len().abs_diff(name.len()) <= allowed)
        .map(|other| (distance_to(other), other))
        .filter(|&(distance, _)| distance <= allowed && distance < name.len())
        .min()
        .map(|(_, other)| other)
}

/// Words that LLVM no longer has, and what took their place.
const RETIRED: &[(&str, &str)] = &[
    ("malloc", "call the C function `@malloc`"),
    ("free", "call the C function `@free`"),
    ("unwind", "use `resume` with the value of a `landingpad`"),
    ("getresult", "use `extractvalue`"),
    ("singlethread", "write `syncscope(\"singlethread\")`"),
    ("linker_private", "write `private`"),
    ("deplibs", "leave the line out"),
    ("uint", "integers have no sign now: write `i32`"),
    ("sbyte", "integers have no sign now: write `i8`"),
];

impl Reader<'_> {
    /// Whether the error at this offset is worth a search through all the names that might have
    /// been meant.
    pub fn suggests(&self, at: usize) -> bool {
        self.log.error_count() < SUGGESTIONS
            && (!self.module.is_large() || self.shared.first_errors.contains(&at))
    }

    fn suggest<'c>(
        &self,
        error: Diagnostic,
        word: &[u8],
        candidates: impl Iterator<Item = &'c str>,
        otherwise: impl Into<String>,
    ) -> Diagnostic {
        match self
            .suggests(super::offset_of(&error))
            .then(|| nearest(word, candidates.map(str::as_bytes)))
            .flatten()
        {
            Some(other) => error.help(format!("did you mean `{}`?", other.escape_ascii())),
            None => error.help(otherwise),
        }
    }

    /// The name of the instruction being read, or words for it.
    pub fn subject(&self) -> String {
        match self.byte(self.instruction_start) {
            b'%' => self.quote(self.token(self.instruction_start)),
            _ => "this instruction".into(),
        }
    }

    /// The error for whatever is next, where `what` should be.
    #[cold]
    pub fn expected(&self, what: &str) -> Diagnostic {
        if let Some(error) = self.never_valid() {
            return error;
        }
        let token = self.token(self.at);
        let found = match self.unread(self.at) {
            [] => "the end of the file".into(),
            _ => format!("`{}`", self.quote(token.clone())),
        };
        let message = format!("expected {what}, found {found}");
        let error = self.error_in(Code::Syntax, token, message, format!("expected {what}"));
        if let Some(help) = self.common_slip(what) {
            return error.help(help);
        }
        let attributes = AttributeKind::ALL.iter().map(|kind| kind.keyword());
        if what == "a type" {
            let words = Type::WORDS.iter().map(|row| row.0).chain(attributes);
            let help =
                "types are written as in `i32`, `double`, `ptr`, `[4 x i8]` and `{ i32, ptr }`";
            return self.suggest(error, self.word(), words, help);
        }
        self.suggest(error, self.word(), attributes, format!("write {what} here"))
    }

    /// The file from `at` on, past the end of the current piece too.
    fn unread(&self, at: usize) -> &[u8] {
        self.shared.text.get(at..).unwrap_or_default()
    }

    /// The error for a next token that would be wrong whatever was expected.
    fn never_valid(&self) -> Option<Diagnostic> {
        let at = self.at;
        let rest = self.unread(at);
        let markers = ["<badref>", "<null operand!>"];
        if let Some(marker) = markers
            .iter()
            .find(|marker| rest.starts_with(marker.as_bytes()))
        {
            let message = format!("{} has {marker} in place of a value", self.subject());
            let error = self.error_in(Code::BadRef, at..at + marker.len(), message, "not a value");
            let note = "LLVM dumps this for a value that is in no block of this function: \
                        it was never inserted, was removed while in use, or is another function's";
            let help = "insert that instruction before its use, \
                        or replace its uses before removing it";
            return Some(error.note(note).help(help));
        }
        if let Some((word, help)) = RETIRED.iter().find(|row| row.0.as_bytes() == self.word()) {
            let message = format!("`{word}` was removed from LLVM long ago");
            return Some(self.error(Code::OldSyntax, at, message).help(*help));
        }
        // A comment that is closed has been skipped.
        rest.starts_with(b"/*").then(|| {
            let message = "this comment is never closed";
            self.error_in(Code::Syntax, at..at + 2, message, "it starts here")
                .help("end it with `*/`")
        })
    }

    /// Advice for the mistakes that people often make where `what` is expected.
    fn common_slip(&self, what: &str) -> Option<&'static str> {
        const ESCAPE: u8 = 0x1b;
        const NO_BREAK_SPACE: &[u8] = "\u{a0}".as_bytes();
        let text = self.shared.text;
        let rest = self.unread(self.at);
        let after_token = self.unread(skip_trivia(text, token_end(text, self.at)));
        Some(match (what, rest) {
            (_, []) => {
                "the file stops short; if a program wrote it, let it flush and close the file"
            }
            (_, [b'/', b'/', ..] | [b'#', b' ', ..]) => "a comment starts with `;`",
            (_, [ESCAPE, ..]) => {
                "this is a terminal's colour code; save the output with colours turned off"
            }
            _ if rest.starts_with(NO_BREAK_SPACE) || after_token.starts_with(NO_BREAK_SPACE) => {
                "there is a no-break space here, as in text copied from a web page; \
                 retype it as a plain space"
            }
            (_, [0x80..=0xff, ..]) => {
                "outside quotes and comments IR is ASCII; \
                 retype this character, or put the name in quotes"
            }
            ("a type", [b'%' | b'@', ..]) => "write the operand's type before it",
            ("a type", [b'0'..=b'9' | b'-', ..]) => {
                "write the constant's type before it, as in `i32 1`"
            }
            ("a value", [b'%', ..]) => {
                "only constants can stand here; compute the value with instructions"
            }
            ("a value", [b'i', b'0'..=b'9', ..]) => {
                "the type is written once, before the first operand"
            }
            ("`label`", _) => "a target is written as in `label %done`",
            _ if Flags::from_keyword(self.word()).is_some() => {
                "this flag does not belong on this instruction, or not in this place"
            }
            ("a value", [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..])
                if matches!(after_token, [b',' | b')' | b'(' | b']', ..]) =>
            {
                "a local name starts with `%`, and a global one with `@`"
            }
            _ => return None,
        })
    }

    #[cold]
    pub fn no_source_type(&self, opcode: Opcode, ty: Type, start: usize) -> Diagnostic {
        if !ty.is_pointer() || !matches!(self.peek(), b'%' | b'@') && self.word().is_empty() {
            return self.expected("`,`");
        }
        let written = self.quote(self.since(start));
        let pointee = written.strip_suffix('*').unwrap_or("<type>");
        let pointer = self.quote(self.token(self.at));
        let message = format!(
            "the `{opcode}` of {} has the syntax from before LLVM 3.7",
            self.subject()
        );
        self.error_in(
            Code::OldSyntax,
            self.since(start),
            message,
            "the type that is pointed to must come first",
        )
        .help(format!("write `{opcode} {pointee}, ptr {pointer}`"))
    }

    #[cold]
    pub fn old_metadata_syntax(&self) -> Diagnostic {
        self.error(
            Code::OldSyntax,
            self.at,
            "`metadata` here is the syntax from before LLVM 3.6",
        )
        .help("leave the word out, as in `!0 = !{!\"text\", !1}`")
    }

    #[cold]
    pub fn not_an_expression(&self, opcode: Opcode, start: usize) -> Diagnostic {
        self.error(
            Code::InvalidConstant,
            start,
            format!("this `{opcode}` is not a constant, and instructions do not nest"),
        )
        .help("compute it on a line of its own, and use its result by name")
    }

    #[cold]
    pub fn unknown_instruction(&self) -> Diagnostic {
        let word = self.word();
        if word.is_empty() || RETIRED.iter().any(|row| row.0.as_bytes() == word) {
            let error = self.expected("an instruction");
            return if self.byte(self.instruction_start) == b'%' {
                error.note("there is no assignment or copy; use the value itself")
            } else {
                error
            };
        }
        let error = self.error(
            Code::Syntax,
            self.at,
            format!(
                "`{}` is not an instruction",
                self.quote(self.token(self.at))
            ),
        );
        let otherwise = match word {
            [b'i', b'0'..=b'9', ..] | b"ptr" | b"float" | b"double" => {
                "there is no assignment or copy; use the value itself where it is needed"
            }
            _ => {
                "a label is followed by `:` with no space, and an instruction starts with an opcode such as `add`"
            }
        };
        self.suggest(
            error,
            word,
            Opcode::ALL.iter().map(|opcode| opcode.keyword()),
            otherwise,
        )
    }

    #[cold]
    pub fn named_void(&self, opcode: Opcode, start: usize) -> Diagnostic {
        let name = self.quote(self.token(start));
        self.error(
            Code::TypeMismatch,
            start,
            format!("this `{opcode}` has no result to call {name}"),
        )
        .help(format!("drop `{name} =`"))
    }

    #[cold]
    pub fn defined_twice(&self, name: &str, first: usize, second: usize) -> Diagnostic {
        let error = self.error_in(
            Code::Redefinition,
            self.token(second),
            format!("{name} is defined twice"),
            "defined again here",
        );
        let is_result = self.instruction_start == second && self.byte(second) == b'%';
        let help = if is_result {
            "a value is assigned once: give this one a new name, or keep a variable in an alloca"
        } else {
            "rename one, or remove it"
        };
        error
            .label(Site::Source(self.token(first)), "first defined here")
            .help(help)
    }

    fn nearest_key<'k, 't: 'k>(
        &self,
        key: &Key<'_>,
        keys: impl Iterator<Item = &'k Key<'t>>,
        sigil: char,
        start: usize,
    ) -> Option<String> {
        let other = self
            .suggests(start)
            .then(|| nearest(key.text(), keys.map(Key::text)))??;
        Some(format!(
            "did you mean {}?",
            crate::text::print::spell_name(sigil, other)
        ))
    }

    #[cold]
    pub fn undefined_type(&self, key: &Key<'_>, start: usize) -> Diagnostic {
        let name = key.spell('%');
        let message = format!("expected a type, but no type {name} is defined");
        let otherwise = format!(
            "if {name} is a value, write its type before it; \
             if a struct, add `{name} = type {{ ... }}`"
        );
        let help = self.nearest_key(key, self.directory.types.keys(), '%', start);
        self.error(Code::UndefinedName, start, message)
            .help(help.unwrap_or(otherwise))
    }

    #[cold]
    pub fn undefined_global(&self, key: &Key<'_>, start: usize) -> Diagnostic {
        let name = key.spell('@');
        let is_called = self.peek() == b'(';
        let otherwise = if is_called {
            format!("add a `declare` or `define` for {name}")
        } else {
            format!("define it, or declare it as in `{name} = external global i32`")
        };
        let help = self
            .nearest_key(key, self.directory.globals.keys().iter(), '@', start)
            .unwrap_or(otherwise);
        self.error(
            Code::UndefinedName,
            start,
            format!("{name} is not defined or declared"),
        )
        .help(help)
    }

    #[cold]
    pub fn global_of_other_type(
        &self,
        id: u32,
        actual: Type,
        written: Type,
        start: usize,
    ) -> Diagnostic {
        let name = self.module.display(self.module.global_handle(id));
        let [actual, shown] = [actual, written].map(|ty| self.module.display_type(ty));
        let help = match written.is_pointer() {
            true => format!(
                "write its type as {actual}, and convert it with `addrspacecast` if need be"
            ),
            false => format!("a global's name stands for its address; `load` the {shown} from it"),
        };
        self.error(
            Code::TypeMismatch,
            start,
            format!("{name} is {actual}, but is used as {shown}"),
        )
        .help(help)
    }

    #[cold]
    pub fn unknown_node_kind(&self, start: usize) -> Diagnostic {
        let token = self.token(start);
        let error = self.error(
            Code::InvalidMetadata,
            start,
            format!(
                "expected a metadata node, found `{}`",
                self.quote(token.clone())
            ),
        );
        let kinds = NodeKind::ALL.iter().map(|kind| kind.keyword());
        self.suggest(
            error,
            &self.shared.text[token][1..],
            kinds,
            "a node is `!7`, `!{...}` or debug info such as `!DIFile(...)`",
        )
    }

    #[cold]
    pub fn unknown_field(&self, kind: NodeKind, name: &[u8], start: usize) -> Diagnostic {
        let fields: Vec<&str> = kind.rows().iter().map(|row| row.field.keyword()).collect();
        let error = self.error(
            Code::InvalidMetadata,
            start,
            format!("!{kind} has no field `{}`", self.quote(self.token(start))),
        );
        self.suggest(
            error,
            name,
            fields.iter().copied(),
            format!("its fields are: {}", fields.join(", ")),
        )
    }

    #[cold]
    pub fn unknown_debug_keyword(&self, ty: FieldType) -> Diagnostic {
        let (FieldType::Keyword(family, _) | FieldType::Flags(family)) = ty else {
            return self.expected("a value for this field");
        };
        let error = self.error(
            Code::InvalidMetadata,
            self.at,
            format!(
                "`{}` is not a name that this field takes",
                self.quote(self.token(self.at))
            ),
        );
        self.suggest(
            error,
            self.word(),
            family.keywords().map(|keyword| keyword.keyword()),
            "give its number instead",
        )
    }
}
