//! What the parser says about mistakes in the blocks and local names of a body.

use super::body::{BodyReader, LocalUse};
use super::cursor::Key;
use super::explain::{LONGEST_NAME, SUGGESTIONS, nearest};
use super::scope::{Definition, LocalName};
use crate::diagnostic::{Code, Diagnostic, Site, Wording};
use crate::model::assembler::Forward;
use crate::model::function::BlockData;
use crate::model::handle::{Raw, Tag};
use crate::model::typing;
use crate::text::hidden_block;
use crate::text::print::local_name;
use crate::{Module, Set, Type};

/// A use of a local name that its function does not define. The help is chosen once all functions
/// are read, since another may define the name.
pub(super) struct Undefined {
    error: Diagnostic,
    name: Box<[u8]>,
    advice: Advice,
}

enum Advice {
    /// A name that was probably meant.
    Suggestion(String),
    /// What to do, unless another function turns out to define the name.
    General(String),
}

impl Undefined {
    /// `rank` is how many undefined names came before this one.
    pub fn explain(self, module: &Module, rank: usize) -> Diagnostic {
        const MOST_FUNCTIONS_NAMED: usize = 4;
        let mut definers = Vec::new();
        if rank < SUGGESTIONS {
            let functions = module.functions().filter(|f| f.find(&self.name).is_some());
            definers.extend(
                functions
                    .take(MOST_FUNCTIONS_NAMED)
                    .map(|f| f.display(f.as_global())),
            );
        }
        let defined_in = format!(
            "{} is defined in {}",
            local_name(&self.name),
            definers.join(", ")
        );
        match self.advice {
            Advice::Suggestion(help) | Advice::General(help) if definers.is_empty() => {
                self.error.help(help)
            }
            Advice::Suggestion(help) => self.error.note(defined_in).help(help),
            Advice::General(_) => {
                let note = format!("{defined_in}, but a local name ends with its function");
                self.error.note(note).help(
                    "pass the value as an argument or through memory; \
                     a front end needs a table of variables for each function",
                )
            }
        }
    }
}

impl<'a> BodyReader<'a> {
    fn block_name(&self, block: &BlockData) -> String {
        match block.name.read(&self.assembler.draft.names) {
            Some((text, _)) => local_name(&text[..text.len().min(LONGEST_NAME)]),
            None => format!("%{}", block.name.source_number().unwrap_or(0)),
        }
    }

    /// Whether this is a block that took a number without showing it.
    fn is_unlabelled_block(&self, value: Raw) -> bool {
        value.tag() == Tag::Block && !self.assembler.draft.blocks[value.payload() as usize].labelled
    }

    /// The error for a block that is only code after a terminator: it has no label, and no branch
    /// names its number.
    fn code_after_terminator(&self, block: usize) -> Option<Diagnostic> {
        // Each takes a search of the function, and a report shows fewer errors than this.
        const MOST_EXPLAINED: usize = 100;
        if self.log.error_count() > MOST_EXPLAINED {
            return None;
        }
        let draft = &self.assembler.draft;
        let targets = self.assembler.forwards().iter();
        let targets = Set::from_iter(targets.filter_map(|used| match used.key.name {
            LocalName::Number(number) if used.ty == Type::LABEL.id => Some(number),
            _ => None,
        }));
        let is_hidden = |block: &BlockData| {
            let number = block.name.source_number();
            !block.labelled && number.is_some_and(|number| !targets.contains(&number))
        };
        // A run of such blocks has one cause, which is at its start.
        let run = (1..=block).rev();
        let first = run.take_while(|&at| is_hidden(&draft.blocks[at])).last()?;
        let ended = &draft.blocks[first - 1];
        let terminator = draft.instructions.get(ended.last.index())?;
        let place = |offset: u32| Site::Source(self.token(offset as usize));
        let warning = hidden_block::warning(
            &self.block_name(ended),
            terminator.header.opcode,
            place(terminator.offset),
            place(draft.blocks[first].offset),
        );
        Some(warning.into_error())
    }

    /// The last block ends at `end` without a terminator. `next` is the label there.
    #[cold]
    pub fn missing_terminator(&self, next: Option<&Key<'_>>, end: usize) -> Diagnostic {
        let draft = &self.assembler.draft;
        let block = draft.blocks.last().expect("a block is open");
        if !block.labelled
            && let Some(error) = self.code_after_terminator(draft.blocks.len() - 1)
        {
            return error.llvm(Wording::MissingTerminator);
        }
        let name = self.block_name(block);
        let last_instruction = draft.instructions.get(block.last.index());
        let last_line = last_instruction.map_or(block.offset, |last| last.offset);
        let (what_follows, help) = match next {
            Some(next) => (
                "the next block starts here",
                format!(
                    "blocks never fall through: end {name} with `br label {}`, or with `ret` or `unreachable`",
                    next.spell('%')
                ),
            ),
            None => (
                "the function ends here",
                format!("end {name} with `ret`, or with `unreachable` if it is never left"),
            ),
        };
        let message = format!("{name} ends without a terminator");
        let label = format!("{name} stops after this");
        self.error_in(
            Code::MissingTerminator,
            self.token(last_line as usize),
            message,
            label,
        )
        .label(Site::Source(self.token(end)), what_follows)
        .llvm(Wording::MissingTerminator)
        .help(help)
    }

    /// `definition` asks for a number that is no longer free.
    #[cold]
    pub fn number_taken(&self, number: u32, definition: Definition) -> Diagnostic {
        let next = self.scope.next_number();
        let message = format!("%{number} is out of order: the next free number is %{next}");
        let error = self.error(Code::ValueNumber, definition.start as usize, message);
        let Some(holder) = self.scope.find_number(number) else {
            return error
                .help("numbers may skip, but never go down; renumber, or give the values names");
        };

        let is_entry = holder.raw == Raw::new(Tag::Block, 0);
        if self.is_unlabelled_block(holder.raw) && is_entry {
            let note = format!("the entry block has no label, so it took the number %{number}");
            let help =
                format!("start at %{next}, or give the entry block a label such as `entry:`");
            return error.note(note).help(help);
        }
        if self.is_unlabelled_block(holder.raw) {
            let note = format!(
                "code after a terminator counts as a block with no label, \
                 and takes the number %{number}, which the text gives to something else"
            );
            let help = "give the code after the terminator a label, or renumber what follows";
            let cause = self.code_after_terminator(holder.raw.payload() as usize);
            return cause.unwrap_or_else(|| error.help(help)).note(note);
        }

        let place = Site::Source(self.token(holder.start as usize));
        let shows_its_number =
            self.byte(holder.start as usize) == b'%' || holder.raw.tag() == Tag::Block;
        if shows_its_number {
            error
                .label(place, format!("%{number} is defined here"))
                .help("a value is assigned once: give this one a new number, or a name")
        } else {
            let label = format!("this has a value and no name, so it took %{number}");
            error.label(place, label).help(
                "every nameless value takes a number, also an unused result; \
                 renumber, or give the values names",
            )
        }
    }

    /// The error for a second operand at `start` that has a type of its own, as in
    /// `sub i16 %0, i64 1`. That is no slip of syntax, but how LLVM prints operands of two types.
    #[cold]
    pub fn operand_of_other_type(&mut self, wanted: Type, start: usize) -> Option<Diagnostic> {
        self.at = start;
        let actual = self.ty().ok()?;
        let value_start = self.at;
        if actual == wanted || self.value(actual).is_err() {
            return None;
        }
        let subject = self.subject();
        let operand = self.quote(self.since(value_start));
        let [wanted, actual] = [wanted, actual].map(|ty| self.module.display_type(ty));
        let help = if operand.starts_with('%') {
            format!("convert {operand} to {wanted} first, or the other operand to {actual}")
        } else {
            format!("make the constant {operand} with the type of the other operand, {wanted}")
        };
        let message = format!("{subject} has operands of two types, {wanted} and {actual}");
        let error = self.error_in(Code::TypeMismatch, self.since(start), message, "");
        let note = "LLVM prints a type before each operand only where the two differ";
        Some(error.note(note).help(help))
    }

    /// Logs each name that is used but not defined, or defined with another type. One cause gives
    /// one message.
    #[cold]
    pub fn report_unresolved_uses(&mut self) {
        let mut reported = Set::default();
        for at in 0..self.assembler.forwards().len() {
            let used = &self.assembler.forwards()[at];
            if self.resolve(used).is_some() || !reported.insert(used.key.name.key()) {
                continue;
            }
            match self.scope.find(&used.key.name, &self.assembler.draft.names) {
                Some(definition) => {
                    let error = self.used_with_other_type(used, definition);
                    self.log.errors.push(error);
                }
                None => {
                    let undefined = self.undefined_local(used);
                    self.log.undefined.push(undefined);
                }
            }
        }
    }

    fn undefined_local(&self, used: &Forward<LocalUse<'a>>) -> Undefined {
        let key = used.key.name.key();
        let name = key.spell('%');
        let start = used.key.start as usize;
        let is_block = used.ty == Type::LABEL.id;

        let candidates = self
            .scope
            .named()
            .filter(|(_, definition)| (definition.ty == Type::LABEL.id) == is_block)
            .filter_map(|(name, _)| Some(name.read(&self.assembler.draft.names)?.0));
        let advice = if self.suggests(start)
            && let Some(other) = nearest(key.text(), candidates)
        {
            Advice::Suggestion(format!("did you mean {}?", local_name(other)))
        } else if self.find_global(&key).is_some() && !key.text().is_empty() {
            Advice::Suggestion(format!("did you mean the global {}?", key.spell('@')))
        } else if is_block {
            Advice::General(format!(
                "add the block {name}; a front end must put each block that it makes into the function"
            ))
        } else {
            Advice::General(format!(
                "define {name} before it is used; a pass must replace a value's uses before it removes it"
            ))
        };

        let message = format!("{name} is not defined in this function");
        let label = if is_block {
            "no block has this name"
        } else {
            "no value has this name"
        };
        Undefined {
            error: self.error_in(Code::UndefinedName, self.token(start), message, label),
            name: key.text().into(),
            advice,
        }
    }

    fn used_with_other_type(
        &self,
        used: &Forward<LocalUse<'a>>,
        definition: Definition,
    ) -> Diagnostic {
        let module = self.module;
        let name = used.key.name.key().spell('%');
        let wanted_type = module.ty(used.ty);
        let actual_type = module.ty(definition.ty);
        let [wanted, actual] = [wanted_type, actual_type].map(|ty| match ty {
            Type::LABEL => "a block".into(),
            _ => module.display_type(ty),
        });

        let help = if self.is_unlabelled_block(definition.raw) {
            format!(
                "a block without a label takes a number too, and this one took {name}; \
                 use the number of the value"
            )
        } else if actual_type == Type::LABEL || wanted_type == Type::LABEL {
            "blocks and values share one set of names; use the right one".into()
        } else {
            let conversion = typing::conversion_help(module, actual_type, wanted_type);
            format!("{conversion}; or, if {actual} was meant, write that")
        };
        let message = format!("{name} is {actual}, but is used as {wanted}");
        let use_token = self.token(used.key.start as usize);
        let definition_token = self.token(definition.start as usize);
        self.error_in(
            Code::TypeMismatch,
            use_token,
            message,
            format!("used as {wanted}"),
        )
        .label(
            Site::Source(definition_token),
            format!("defined as {actual}"),
        )
        .help(help)
    }
}
