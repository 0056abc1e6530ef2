//! What the parser says about the mistakes that people often make.

use super::Reader;
use super::body::{BodyReader, Forward};
use super::cursor::{Key, skip_trivia, token_end};
use super::scope::Local;
use crate::diagnostic::{Code, Diagnostic, Result, Site};
use crate::model::handle::{Raw, Tag};
use crate::model::metadata::FieldType;
use crate::model::typing;
use crate::{AttributeKind, Flags, Module, NodeKind, Opcode, Type};

/// Past this many errors, no more effort goes into suggestions.
pub(super) const SUGGESTIONS: usize = 20;

/// The candidate that is so like `name` that a slip is likely.
fn nearest<'c>(name: &[u8], candidates: impl Iterator<Item = &'c [u8]>) -> Option<&'c [u8]> {
    let allowed = (name.len() / 3).clamp(1, 4);
    let close =
        candidates.filter(|other| name.len() < 200 && other.len().abs_diff(name.len()) <= allowed);
    let ranked = close.map(|other| {
        (
            strsim::generic_damerau_levenshtein(
                &name.to_ascii_lowercase(),
                &other.to_ascii_lowercase(),
            ),
            other,
        )
    });
    ranked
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

/// A use of a local name that its function does not define. The help is chosen once all functions are read.
pub(super) struct Undefined {
    pub error: Diagnostic,
    pub name: Box<[u8]>,
    pub otherwise: String,
}

impl Undefined {
    pub fn explain(self, module: &Module, rank: usize) -> Diagnostic {
        let functions = (rank < SUGGESTIONS)
            .then(|| module.functions())
            .into_iter()
            .flatten();
        let homes = functions.filter(|f| f.find(&self.name).is_some());
        let homes: Vec<String> = homes.take(4).map(|f| f.display(f.as_global())).collect();
        let name = crate::text::print::local_name(&self.name);
        match homes.as_slice() {
            [] => self.error.help(self.otherwise),
            _ if self.otherwise.starts_with("did you") => self.error.note(format!("{name} is defined in {}", homes.join(", "))).help(self.otherwise),
            _ => self.error.note(format!("{name} is defined in {}, but a local name ends with its function", homes.join(", "))).help(
                "pass the value as an argument or through memory; a front end needs a table of variables for each function",
            ),
        }
    }
}

impl Reader<'_> {
    /// Whether the error at this offset is worth a search through all the names that might have been meant.
    fn suggests(&self, at: usize) -> bool {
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
    fn subject(&self) -> String {
        match self.byte(self.instruction_start) {
            b'%' => self.quote(self.token(self.instruction_start)),
            _ => "this instruction".into(),
        }
    }

    /// The error for whatever is next, where `what` should be.
    #[cold]
    pub fn expected(&self, what: &str) -> Diagnostic {
        let text = self.shared.text;
        let at = self.at;
        let token = self.token(at);
        let rest = &text[at.min(text.len())..];
        if let Some(marker) = ["<badref>", "<null operand!>"]
            .into_iter()
            .find(|marker| rest.starts_with(marker.as_bytes()))
        {
            return self
                .error_in(Code::BadRef, at..at + marker.len(), format!("{} has {marker} in place of a value", self.subject()), "not a value")
                .note("LLVM dumps this for a value that is in no block of this function: it was never inserted, was removed while in use, or is another function's")
                .help("insert that instruction before its use, or replace its uses before removing it");
        }
        let word = self.word();
        if let Some((word, help)) = RETIRED.iter().find(|row| row.0.as_bytes() == word) {
            return self
                .error(
                    Code::OldSyntax,
                    at,
                    format!("`{word}` was removed from LLVM long ago"),
                )
                .help(*help);
        }
        let found = match rest {
            [] => "the end of the file".into(),
            [b'/', b'*', ..] => {
                return self
                    .error_in(
                        Code::Syntax,
                        at..at + 2,
                        "this comment is never closed",
                        "it starts here",
                    )
                    .help("end it with `*/`");
            }
            _ => format!("`{}`", self.quote(token.clone())),
        };
        let error = self.error_in(
            Code::Syntax,
            token,
            format!("expected {what}, found {found}"),
            format!("expected {what}"),
        );
        let next = skip_trivia(text, token_end(text, at));
        let help: String = match (what, rest) {
            (_, []) => "the file stops short; if a program wrote it, let it flush and close the file".into(),
            (_, [b'/', b'/', ..] | [b'#', b' ', ..]) => "a comment starts with `;`".into(),
            (_, [0x1b, ..]) => "this is a terminal's colour code; save the output with colours turned off".into(),
            _ if [at, next].iter().any(|&at| text[at.min(text.len())..].starts_with("\u{a0}".as_bytes())) => {
                "there is a no-break space here, as in text copied from a web page; retype it as a plain space".into()
            }
            (_, [0x80..=0xff, ..]) => {
                "outside quotes and comments IR is ASCII; retype this character, or put the name in quotes".into()
            }
            (_, [b'%' | b'@', ..]) if what == "a type" => "write the operand's type before it".into(),
            (_, [b'0'..=b'9' | b'-', ..]) if what == "a type" => {
                "write the constant's type before it, as in `i32 1`".into()
            }
            ("a value", [b'%', ..]) => "only constants can stand here; compute the value with instructions".into(),
            ("a value", [b'i', b'0'..=b'9', ..]) => "the type is written once, before the first operand".into(),
            ("`label`", _) => "a target is written as in `label %done`".into(),
            _ if Flags::from_keyword(word).is_some() => {
                "this flag does not belong on this instruction, or not in this place".into()
            }
            ("a value", [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..])
                if matches!(text.get(next), Some(b',' | b')' | b'(' | b']')) =>
            {
                "a local name starts with `%`, and a global one with `@`".into()
            }
            ("a type", _) => {
                let types =
                    Type::WORDS.iter().map(|row| row.0).chain(AttributeKind::ALL.iter().map(|kind| kind.keyword()));
                return self.suggest(
                    error,
                    word,
                    types,
                    "types are written as in `i32`, `double`, `ptr`, `[4 x i8]` and `{ i32, ptr }`",
                );
            }
            _ => {
                return self.suggest(
                    error,
                    word,
                    AttributeKind::ALL.iter().map(|kind| kind.keyword()),
                    format!("write {what} here"),
                );
            }
        };
        error.help(help)
    }

    /// The type that a `load` or `getelementptr` states first, and the comma after it.
    #[inline(always)]
    pub fn source_type(&mut self, opcode: Opcode) -> Result<Type> {
        if let Some(ty) = self.common_type(b", ") {
            self.finish(self.at + "ptr,".len());
            return Ok(ty);
        }
        let start = self.at;
        let ty = self.ty()?;
        if self.eat(b',') {
            Ok(ty)
        } else {
            Err(self.no_source_type(opcode, ty, start))
        }
    }

    #[cold]
    fn no_source_type(&self, opcode: Opcode, ty: Type, start: usize) -> Diagnostic {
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
        error.label(Site::Source(self.token(first)), "first defined here").help(
            match self.byte(self.instruction_start) {
                b'%' if self.instruction_start == second => {
                    "a value is assigned once: give this one a new name, or keep a variable in an alloca"
                }
                _ => "rename one, or remove it",
            },
        )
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
        let help = self.nearest_key(key, self.directory.types.keys(), '%', start);
        self.error(Code::UndefinedName, start, format!("expected a type, but no type {name} is defined")).help(
            help.unwrap_or(format!(
                "if {name} is a value, write its type before it; if a struct, add `{name} = type {{ ... }}`"
            )),
        )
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
            .nearest_key(key, self.directory.globals.keys(), '@', start)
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

impl<'a> BodyReader<'a> {
    fn block_name(&self, id: usize) -> String {
        let name = self.draft.blocks[id].name;
        match name.read(&self.draft.names) {
            Some((text, _)) => crate::text::print::local_name(&text[..text.len().min(200)]),
            None => format!("%{}", name.source_number().unwrap_or(0)),
        }
    }

    /// The last block ends at `end` without a terminator. `next` is the label there.
    #[cold]
    pub fn missing_terminator(&self, next: Option<&Key<'_>>, end: usize) -> Diagnostic {
        let id = self.draft.blocks.len() - 1;
        let block = self.draft.blocks[id];
        let name = self.block_name(id);
        let last = self
            .draft
            .instructions
            .get(block.last as usize)
            .map_or(block.offset, |last| last.offset) as usize;
        let help = match next {
            Some(next) => format!(
                "blocks never fall through: end {name} with `br label {}`, or with `ret` or `unreachable`",
                next.spell('%')
            ),
            None => format!("end {name} with `ret`, or with `unreachable` if it is never left"),
        };
        self.error_in(
            Code::MissingTerminator,
            self.token(last),
            format!("{name} ends without a terminator"),
            format!("{name} stops after this"),
        )
        .label(
            Site::Source(self.token(end)),
            if next.is_some() {
                "the next block starts here"
            } else {
                "the function ends here"
            },
        )
        .llvm("Basic Block does not have terminator!")
        .help(help)
    }

    #[cold]
    pub fn number_taken(&self, number: u32, local: Local) -> Diagnostic {
        let next = self.scope.next_number();
        let here = self.token(local.start as usize);
        let error = self.error_in(
            Code::ValueNumber,
            here,
            format!("%{number} is out of order: the next free number is %{next}"),
            "",
        );
        let Some(holder) = self.scope.find_number(number) else {
            return error
                .help("numbers may skip, but never go down; renumber, or give the values names");
        };
        let place = Site::Source(self.token(holder.start as usize));
        let hidden_block = self
            .draft
            .blocks
            .get(holder.raw.payload() as usize)
            .filter(|block| holder.raw.tag() == Tag::Block && !block.labelled);
        match hidden_block {
            Some(_) if holder.raw == Raw::new(Tag::Block, 0) => error
                .note(format!("the entry block has no label, so it took the number %{number}"))
                .help(format!("start at %{next}, or give the entry block a label such as `entry:`")),
            Some(_) => error
                .note(format!("this code follows a terminator, so it starts a nameless block, and that block took the number %{number}"))
                .help("stop emitting after a terminator, or give the dead code a labelled block of its own"),
            None if self.byte(holder.start as usize) != b'%' && holder.raw.tag() != Tag::Block => error
                .label(place, format!("this has a value and no name, so it took %{number}"))
                .help("every nameless value takes a number, also an unused result; renumber, or give the values names"),
            None => error.label(place, format!("%{number} is defined here")).help("a value is assigned once: give this one a new number, or a name"),
        }
    }

    /// Logs a use whose name is undefined, or is defined with another type.
    #[cold]
    pub fn report_use(&mut self, used: &Forward<'a>, found: Option<Local>) {
        let key = used.mention.key();
        if !self.reported.insert(key.clone()) {
            return;
        }
        let module = self.module;
        let name = key.spell('%');
        let place = self.token(used.start as usize);
        let wanted = module.ty(used.ty);
        let Some(local) = found else {
            let is_like = |local: &Local| (local.ty == Type::LABEL.id) == (wanted == Type::LABEL);
            let names = self
                .scope
                .named()
                .filter(|entry| is_like(&entry.1))
                .filter_map(|entry| Some(entry.0.read(&self.draft.names)?.0));
            let close = self
                .suggests(place.start)
                .then(|| nearest(key.text(), names))
                .flatten();
            let otherwise = match close {
                Some(other) => format!("did you mean {}?", crate::text::print::local_name(other)),
                None if self.directory.globals.contains_key(&key) && !key.text().is_empty() => {
                    format!("did you mean the global {}?", key.spell('@'))
                }
                None if wanted == Type::LABEL => {
                    format!(
                        "add the block {name}; a front end must put each block that it makes into the function"
                    )
                }
                None => {
                    format!(
                        "define {name} before it is used; a pass must replace a value's uses before it removes it"
                    )
                }
            };
            let what = if wanted == Type::LABEL {
                "no block"
            } else {
                "no value"
            };
            let error = self.error_in(
                Code::UndefinedName,
                place,
                format!("{name} is not defined in this function"),
                format!("{what} has this name"),
            );
            self.log.undefined.push(Undefined {
                error,
                name: key.text().into(),
                otherwise,
            });
            return;
        };
        let actual = module.ty(local.ty);
        let describe = |ty| {
            if ty == Type::LABEL {
                "a block".into()
            } else {
                module.display_type(ty)
            }
        };
        let help = match local.raw.tag() {
            Tag::Block if !self.draft.blocks[local.raw.payload() as usize].labelled => {
                format!(
                    "a block without a label takes a number too, and this one took {name}; use the number of the value"
                )
            }
            _ if actual == Type::LABEL || wanted == Type::LABEL => {
                "blocks and values share one set of names; use the right one".into()
            }
            _ => format!(
                "{}; or, if {} was meant, write that",
                typing::conversion_help(module, actual, wanted),
                describe(actual)
            ),
        };
        let message = format!(
            "{name} is {}, but is used as {}",
            describe(actual),
            describe(wanted)
        );
        let error = self.error_in(
            Code::TypeMismatch,
            place,
            message,
            format!("used as {}", describe(wanted)),
        );
        let error = error
            .label(
                Site::Source(self.token(local.start as usize)),
                format!("defined as {}", describe(actual)),
            )
            .help(help);
        self.log.errors.push(error);
    }
}
