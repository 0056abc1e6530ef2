//! Finds the text that a label points at.
//!
//! IR that is as it was read is shown from its source. IR that was built or changed is printed, and
//! shown from that. Only the start of each instruction is stored, so an operand is found by its
//! spelling.

use super::{Diagnostic, Site, Span};
use crate::model::function::RowId;
use crate::model::handle::Raw;
use crate::support::hash::HashMap;
use crate::support::name::NAME_BYTES;
use crate::{Field, Function, Global, Inst, Metadata, Module, Source, Value};
use bstr::ByteSlice;
use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

/// How far an operand is looked for. Beyond that, the label goes on the instruction.
const SEARCH_REACH: usize = 4096;

/// From `start` to the end of its line, without any comment.
fn rest_of_line(text: &[u8], start: usize) -> Range<usize> {
    let mut in_string = false;
    let is_code = |&&byte: &&u8| {
        in_string ^= byte == b'"';
        byte != b'\n' && (in_string || byte != b';')
    };
    let length = text[start..]
        .iter()
        .take(SEARCH_REACH)
        .take_while(is_code)
        .count();
    start..start + text[start..start + length].trim_ascii_end().len()
}

/// The places within `range` where `word` stands as a whole token.
fn tokens(text: &[u8], range: Range<usize>, word: &str) -> Vec<Range<usize>> {
    let is_name = |byte: &u8| NAME_BYTES[usize::from(*byte)] || b"%@!#".contains(byte);
    let starts = text[range.clone()]
        .find_iter(word)
        .map(|at| range.start + at);
    let is_whole = |found: &Range<usize>| {
        !text[..found.start].last().is_some_and(is_name)
            && !text.get(found.end).is_some_and(is_name)
    };
    starts
        .map(|start| start..start + word.len())
        .filter(is_whole)
        .collect()
}

/// As [`tokens`], also for a name that was written with needless quotes.
fn names(text: &[u8], range: Range<usize>, name: &str) -> Vec<Range<usize>> {
    let plain = tokens(text, range.clone(), name);
    match name.split_at_checked(1) {
        Some((sigil @ ("%" | "@"), bare)) if plain.is_empty() => {
            tokens(text, range, &format!("{sigil}\"{bare}\""))
        }
        _ => plain,
    }
}

/// The first place of `name` in the line that goes on from `start`, or else all that line.
fn name_or_line(text: &[u8], start: usize, name: &str) -> Range<usize> {
    let line = rest_of_line(text, start);
    names(text, line.clone(), name)
        .into_iter()
        .next()
        .unwrap_or(line)
}

impl Diagnostic {
    /// Gives each label that has no span yet the one that `find` has for its site.
    fn with_spans(mut self, mut find: impl FnMut(&Site) -> Option<Span>) -> Self {
        for label in self
            .0
            .labels
            .iter_mut()
            .filter(|label| label.span.is_none())
        {
            label.span = find(&label.site);
        }
        self
    }

    /// Finds the labels of kind [`Site::Source`] in this text.
    #[must_use]
    #[doc(hidden)]
    pub fn locate_in(self, source: &Arc<Source>) -> Self {
        self.with_spans(|site| {
            if let Site::Source(range) = site {
                Some(Span::new(source, range.clone(), false))
            } else {
                None
            }
        })
    }
}

impl Module {
    /// Finds the text for each label of a diagnostic about this module, so that it can be shown.
    #[must_use]
    pub fn locate(&self, diagnostic: Diagnostic) -> Diagnostic {
        let local = diagnostic
            .labels()
            .iter()
            .filter(|label| label.span.is_none())
            .find_map(|label| local_of(&label.site));
        match local.and_then(|local| self.functions().find(|function| function.owns(local))) {
            Some(function) => function.locate(diagnostic),
            None => diagnostic.with_spans(|site| self.span_of(site)),
        }
    }

    /// Says which line of the user's program `subject` was compiled from, by its `!dbg`.
    pub(crate) fn note_source(
        &self,
        diagnostic: Diagnostic,
        subject: &str,
        location: Metadata,
    ) -> Diagnostic {
        /// Invalid debug info may be inlined into itself.
        const DEEPEST_INLINING: usize = 1000;
        let Some(position) = self.source_position(location) else {
            return diagnostic;
        };
        let caller = |&inner: &Metadata| self.as_node(inner)?.reference(Field::InlinedAt);
        let outermost = std::iter::successors(caller(&location), caller)
            .take(DEEPEST_INLINING)
            .last();
        let note = match outermost.and_then(|call| self.source_position(call)) {
            Some(call) => format!("{subject} comes from {position}, inlined at {call}"),
            None => format!("{subject} comes from {position}"),
        };
        // The old and the new version of one instruction have the same origin.
        if diagnostic.notes().contains(&note) {
            return diagnostic;
        }
        diagnostic.note(note)
    }

    fn span_of(&self, site: &Site) -> Option<Span> {
        let in_source = |offset: u32, name: &str| {
            let source = self.source.as_ref()?;
            let range = name_or_line(&source.text, offset as usize, name);
            Some(Span::new(source, range, false))
        };
        match *site {
            Site::Source(ref range) => Some(Span::new(self.source.as_ref()?, range.clone(), false)),
            Site::Global(global) if self.holds(global) => match self.slot(global).origin {
                Some((offset, _)) => in_source(offset, &self.display(global)),
                None => Some(self.printed_line(global.into(), self.display_definition(global))),
            },
            Site::Metadata(node) if self.holds(node) => match self.node_origin(node) {
                Some((number, offset)) => in_source(offset, &format!("!{number}")),
                None => Some(self.printed_line(node.into(), self.display(node))),
            },
            _ => None,
        }
    }

    fn printed_line(&self, value: Value, text: String) -> Span {
        let name = value
            .as_global()
            .map_or("metadata".into(), |global: Global| self.display(global));
        let range = name_or_line(text.as_bytes(), 0, &name);
        Span::new(&Source::new(format!("<{name}>"), text), range, true)
    }
}

fn local_of(site: &Site) -> Option<Value> {
    match *site {
        Site::Inst(inst) | Site::Operand(inst, _) => Some(inst.into()),
        Site::Block(block) => Some(block.into()),
        _ => None,
    }
}

/// A function as printed, and where each instruction and label is in it.
type Printed = (Arc<Source>, HashMap<Raw, Range<usize>>);

/// Locates any number of diagnostics about one function, and prints it at most once.
pub(crate) struct Locator<'f, 'm> {
    function: &'f Function<'m>,
    /// The instruction to print in place of the whole function.
    only: Option<Inst>,
    printed: OnceCell<Printed>,
}

impl Function<'_> {
    /// Finds the text for each label of a diagnostic about this function, so that it can be shown,
    /// and names the function in it.
    ///
    /// A pass may remark on each instruction, with edits in between. So where a long function has
    /// changed, a warning or note about one instruction quotes that alone, as line 1.
    #[must_use]
    pub fn locate(&self, diagnostic: Diagnostic) -> Diagnostic {
        const MOST_ROWS_PRINTED: usize = 50;
        let mut locator = Locator::new(self);
        let locals = diagnostic
            .labels()
            .iter()
            .filter_map(|label| local_of(&label.site));
        if !diagnostic.is_error()
            && self.body().arena.instructions().len() > MOST_ROWS_PRINTED
            && let [only] = Vec::from_iter(crate::Set::from_iter(locals))[..]
        {
            locator.only = only.as_inst();
        }
        locator.locate(diagnostic)
    }
}

impl<'f, 'm> Locator<'f, 'm> {
    pub fn new(function: &'f Function<'m>) -> Self {
        Self {
            function,
            only: None,
            printed: OnceCell::new(),
        }
    }

    pub fn locate(&self, mut diagnostic: Diagnostic) -> Diagnostic {
        let f = self.function;
        diagnostic
            .0
            .function
            .get_or_insert_with(|| f.display(f.global));
        // A label that has its span was here before, and has its note too.
        let unlocated = diagnostic
            .labels()
            .iter()
            .filter(|label| label.span.is_none());
        let first_inst = unlocated
            .filter_map(|label| local_of(&label.site)?.as_inst())
            .next();
        if let Some(inst) = first_inst.filter(|&inst| f.owns(inst))
            && let Some(location) = f.location_of(inst)
        {
            diagnostic = f.note_source(diagnostic, &f.mention(inst), location);
        }
        diagnostic.with_spans(|site| match local_of(site) {
            Some(local) if f.owns(local) => self.local_span(local, site),
            Some(_) => None,
            None => f.module.span_of(site),
        })
    }

    /// As [`locate`](Self::locate), and says which lines of Rust made or changed what the labels
    /// point at.
    pub(crate) fn locate_with_authors(&self, mut diagnostic: Diagnostic) -> Diagnostic {
        let f = self.function;
        let locals: crate::Set<Value> = diagnostic
            .labels()
            .iter()
            .filter_map(|label| local_of(&label.site))
            .collect();
        for (at, &local) in locals.iter().enumerate() {
            let made = f.made_by(local);
            let changed = f.changed_by(local);
            for (verb, author) in [
                ("created", made),
                ("changed", changed.filter(|_| changed != made)),
            ] {
                let Some(author) = author else { continue };
                if at == 0 && author.pass.is_none() {
                    diagnostic.0.caller.get_or_insert(author.location);
                }
                diagnostic = diagnostic.note(format!("{} was {verb} {author}", f.mention(local)));
            }
        }
        self.locate(diagnostic)
    }

    fn local_span(&self, local: Value, site: &Site) -> Option<Span> {
        let f = self.function;
        let (source, extent, is_printed) = match (&f.source, f.source_offset(local)) {
            (Some(source), Some(start)) if f.revision() == 0 => {
                (source, start..self.source_end(local, source), false)
            }
            _ => {
                let (source, extent) = self.printed_extent(local)?;
                (source, extent, true)
            }
        };
        let line = rest_of_line(&source.text, extent.start);
        let range = match *site {
            Site::Operand(inst, position) => self.operand(&source.text, extent, inst, position),
            Site::Block(_) => source.text[line.clone()]
                .find_byte(b':')
                .map(|colon| line.start..line.start + colon),
            _ => None,
        };
        Some(Span::new(source, range.unwrap_or(line), is_printed))
    }

    fn printed_extent(&self, local: Value) -> Option<(&Arc<Source>, Range<usize>)> {
        let f = self.function;
        let (source, marks) = self.printed.get_or_init(|| {
            let (text, marks) = match self.only {
                Some(inst) if f.is_erased(inst) => Default::default(),
                Some(inst) => {
                    let line = f.display_inst(inst);
                    let extent = 0..line.len();
                    (line, vec![(Value::from(inst).raw, extent)])
                }
                None => f.print_marked(),
            };
            let source = Source::new(format!("<{}>", f.display(f.global)), text);
            (source, marks.into_iter().collect())
        });
        // An entry block without a name has no label, so its first instruction stands for it.
        let extent = marks.get(&local.raw).or_else(|| {
            let first = f.instructions_in(local.as_block()?).next()?;
            marks.get(&Value::from(first).raw)
        })?;
        Some((source, extent.clone()))
    }

    /// Where the text after an instruction starts, as far as is known.
    fn source_end(&self, local: Value, source: &Source) -> usize {
        let body = self.function.body();
        let next = local
            .as_inst()
            .map_or(RowId::NONE, |inst| body.inst(inst.id).next);
        body.rows_from(next)
            .next()
            .map_or(source.text.len(), |row| {
                source.text.len().min(row.1.offset as usize)
            })
    }

    fn operand(
        &self,
        text: &[u8],
        extent: Range<usize>,
        inst: Inst,
        position: usize,
    ) -> Option<Range<usize>> {
        let f = self.function;
        if position >= SEARCH_REACH {
            return None;
        }
        let value = f.operands(inst).nth(position)?;
        let name = f.display(value);
        // The same name stands before it for each equal operand, and for the result of an
        // instruction that uses itself.
        let earlier = f
            .operands(inst)
            .take(position)
            .filter(|&other| other == value)
            .count()
            + usize::from(value == inst);
        let extent = extent.start..extent.end.clamp(extent.start, extent.start + SEARCH_REACH);
        names(text, extent, &name).into_iter().nth(earlier)
    }
}

impl Function<'_> {
    /// How a message refers to a value: by its name, or as "the `store`" where it has no result.
    pub(crate) fn mention(&self, value: impl Into<Value>) -> String {
        let value = value.into();
        match value.as_inst().map(|inst| &self.data(inst).header) {
            Some(header) if header.is_record() => format!("the `#{}`", header.record_kind()),
            Some(header) if header.ty == crate::Type::VOID.id => format!("the `{}`", header.opcode),
            _ => self.display(value),
        }
    }
}
