//! Printing a body before the rest of its module is settled.
//!
//! The numbers of metadata and of attribute groups, and the names of new globals, depend on all
//! functions. So the body is printed with a *hole* for each, which is filled when it is written:
//!
//! ```text
//! call void <a new global>(i32 %x)<group>, !dbg <node>      call void @hook.1(i32 %x) #3, !dbg !17
//! ```
//!
//! A long name is a hole too, which takes less room than a copy. The holes also say what the
//! body mentions and in which order, which is all that numbering needs.

use super::{Locals, Numbers, Phrases, Printer};
use crate::model::function::Numbering;
use crate::model::handle::{Raw, Tag};
use crate::model::metadata::MetadataId;
use crate::{Function, Module};
use std::mem::take;

/// What goes into a hole.
#[derive(Clone, Copy)]
pub(super) enum Filling {
    Metadata(MetadataId),
    /// The attribute group of the call site with this number.
    Group(u32),
    /// A global or a constant.
    Value(Raw),
}

#[derive(Clone, Copy)]
pub(super) struct Hole {
    /// How far into the text it is.
    at: u32,
    pub filling: Filling,
}

/// The text of a body that is no longer there.
pub(crate) struct PrintedBody {
    /// A line for each argument with its name, and then all that stands between the braces.
    text: Box<[u8]>,
    arguments_end: usize,
    pub(super) holes: Box<[Hole]>,
}

impl PrintedBody {
    pub(super) fn arguments(&self) -> impl Iterator<Item = &[u8]> {
        self.text[..self.arguments_end].split(|&byte| byte == b'\n')
    }

    pub(super) fn estimated_lines(&self) -> usize {
        const BYTES_PER_LINE: usize = 48;
        self.text.len() / BYTES_PER_LINE
    }
}

/// The printed bodies of a module, by the numbers of their functions.
#[derive(Default)]
pub(crate) struct PrintedBodies(Vec<Option<PrintedBody>>);

impl PrintedBodies {
    pub fn insert(&mut self, function: u32, body: PrintedBody) {
        let index = function as usize;
        if self.0.len() <= index {
            self.0.resize_with(index + 1, || None);
        }
        self.0[index] = Some(body);
    }

    pub(super) fn get(&self, function: u32) -> Option<&PrintedBody> {
        self.0.get(function as usize)?.as_ref()
    }
}

/// The names and numbers that no function pass can change.
pub(crate) struct SettledNames(Numbers);

impl SettledNames {
    pub fn of(module: &Module) -> Self {
        Self(Numbers::of_names(module))
    }
}

/// Prints bodies one after another, reusing its tables.
pub(crate) struct BodyPrinter<'n> {
    names: &'n SettledNames,
    phrases: Phrases,
    numbering: Numbering,
    text: Vec<u8>,
    holes: Vec<Hole>,
}

impl<'n> BodyPrinter<'n> {
    pub fn new(names: &'n SettledNames) -> Self {
        Self {
            names,
            phrases: Phrases::new(),
            numbering: Numbering::default(),
            text: Vec::new(),
            holes: Vec::new(),
        }
    }

    /// Gives nothing for a body whose text is too long for the places of its holes.
    pub fn print(&mut self, f: &Function<'_>) -> Option<PrintedBody> {
        let body = f.body();
        self.numbering.compute(body);
        self.text.clear();
        self.holes.clear();
        let mut printer = Printer {
            locals: Some(Locals {
                body,
                numbering: Some(&self.numbering),
                as_in_source: false,
            }),
            is_variadic: f.signature(f.info().value_type)?.2,
            phrases: Some(&mut self.phrases),
            holes: Some(&mut self.holes),
            ..Printer::new(f.module, Some(&self.names.0), take(&mut self.text))
        };
        for position in 0..body.arena.arguments().len() {
            printer.local(Raw::new(Tag::Argument, position as u32));
            printer.text("\n");
        }
        let arguments_end = printer.out.len();
        printer.body(body);
        self.text = printer.out;

        u32::try_from(self.text.len()).ok()?;
        Some(PrintedBody {
            text: take_contents(&mut self.text),
            arguments_end,
            holes: take_contents(&mut self.holes),
        })
    }
}

/// A small buffer is copied, and stays for the next body. A large one would only lie idle.
fn take_contents<T: Copy>(buffer: &mut Vec<T>) -> Box<[T]> {
    const LARGEST_KEPT_BYTES: usize = 64 << 10;
    if size_of_val(&buffer[..]) > LARGEST_KEPT_BYTES {
        take(buffer).into()
    } else {
        buffer[..].into()
    }
}

impl Printer<'_> {
    /// Leaves a hole, if this printer leaves any, and returns whether it did.
    #[inline(always)]
    pub(super) fn leave_hole(&mut self, filling: Filling) -> bool {
        let Some(holes) = &mut self.holes else {
            return false;
        };
        let at = self.out.len() as u32;
        holes.push(Hole { at, filling });
        true
    }

    /// Appends a printed body, and fills its holes.
    pub(super) fn printed_body(&mut self, body: &PrintedBody) {
        let mut copied = body.arguments_end;
        for hole in &body.holes {
            let at = hole.at as usize;
            self.out.extend_from_slice(&body.text[copied..at]);
            copied = at;
            match hole.filling {
                Filling::Metadata(id) => self.metadata(id),
                Filling::Group(site) => self.site_group(site),
                Filling::Value(value) => self.value(value),
            }
        }
        self.out.extend_from_slice(&body.text[copied..]);
    }
}
