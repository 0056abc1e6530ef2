//! The module: interning tables, globals, and the bodies of its functions.

mod description;
mod globals;
mod lineage;

use crate::diagnostic::{Code, Diagnostic, Result, Severity};
use crate::model::attribute::Attributes;
use crate::model::constant::{ConstantData, Extent, SplatSpellings};
use crate::model::function::{CallSite, UseListOrder};
use crate::model::handle::{Stamp, Tag};
use crate::model::metadata::MetadataStore;
use crate::model::release;
use crate::model::types::{NamedStructs, TypeData, TypeId};
use crate::support::intern::{Interner, lock};
use crate::support::parallel::OwnCacheLine;
use crate::{ComdatKind, DataLayout, Map, Value};
use bstr::BStr;
use std::borrow::Cow;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

pub(crate) use description::{Conflict, Description, Standing, merge};
pub(crate) use globals::{GlobalSlot, Globals, Pending, Turn};
pub(crate) use lineage::Table;

pub(crate) type Evict = dyn Fn(&[u8]) + Send + Sync + UnwindSafe + RefUnwindSafe;

/// The text that a module was read from, kept so that a diagnostic can quote it.
pub struct Source {
    pub(crate) name: String,
    pub(crate) text: Cow<'static, [u8]>,
    /// For a text that is mapped from a file: gives back the memory of a part, which is fetched
    /// again if it is read again.
    pub(crate) evict: Option<Box<Evict>>,
    /// The number of line breaks before each stretch of the text; counted for the first message.
    breaks_before: OnceLock<Box<[usize]>>,
}

impl Source {
    /// `name` is what messages call the text, usually its path.
    pub fn new(name: impl Into<String>, text: impl Into<Vec<u8>>) -> Arc<Self> {
        Arc::new(Self::with_text(name.into(), Cow::Owned(text.into())))
    }

    pub(crate) fn with_text(name: String, text: Cow<'static, [u8]>) -> Self {
        Self {
            name,
            text,
            evict: None,
            breaks_before: OnceLock::new(),
        }
    }

    /// What messages call the text.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The bytes, which need not be UTF-8.
    pub fn text(&self) -> &[u8] {
        &self.text
    }

    /// The line that a byte is on, from 1.
    pub(crate) fn line_of(&self, offset: usize) -> usize {
        const STRETCH: usize = 4096;
        let count = |text: &[u8]| memchr::memchr_iter(b'\n', text).count();
        let breaks_before = self.breaks_before.get_or_init(|| {
            let totals = self.text.chunks(STRETCH).scan(0, |total, stretch| {
                *total += count(stretch);
                Some(*total)
            });
            std::iter::once(0).chain(totals).collect()
        });
        let stretch = offset / STRETCH;
        1 + breaks_before[stretch] + count(&self.text[stretch * STRETCH..offset])
    }
}

/// One item of a ThinLTO summary entry, such as `^0 = module: (path: "a.o", hash: (0, 0))`.
#[derive(Clone, Debug)]
pub(crate) enum SummaryItem {
    Word(Box<str>),
    Label(Box<str>),
    Number(i128),
    String(Box<[u8]>),
    Entry(u32),
    Comma,
    Parentheses(Box<[SummaryItem]>),
    Brackets(Box<[SummaryItem]>),
}

pub(crate) fn summary_note() -> Diagnostic {
    let message = "the module's LTO summary was dropped, since any change makes it stale";
    Diagnostic::new(Severity::Note, Code::Dropped, message)
        .help("for ThinLTO, add a new one with `opt -module-summary`")
}

/// The parts of a module that stand alone at the top level.
#[derive(Clone, Default)]
pub(crate) struct Preamble {
    /// What follows `; ModuleID = ` on the first line.
    pub identifier: Option<Box<str>>,
    pub source_filename: Option<Box<[u8]>>,
    pub triple: Option<Box<[u8]>>,
    pub layout_text: Option<Box<[u8]>>,
    pub assembly: Vec<AssemblyBlock>,
    pub comdats: Map<Box<[u8]>, ComdatKind>,
    pub summary: Vec<(u32, Box<[SummaryItem]>)>,
    /// Each counts the uses of a value, so they are printed only while nothing has changed.
    pub use_list_orders: Vec<UseListOrder>,
    /// The file that each linked name came from, by its sigil and text, so that a conflict can name
    /// both files.
    pub linked_from: Map<(u8, Box<[u8]>), Arc<str>>,
}

/// Lines of `module asm`. From release 23 they may carry properties, such as the target features.
#[derive(Clone, Default)]
pub(crate) struct AssemblyBlock {
    pub properties: Vec<(Box<str>, Box<[u8]>)>,
    pub lines: Vec<Box<[u8]>>,
}

/// A translation unit of LLVM IR.
///
/// Types, constants and metadata are made, and globals declared, through `&self`: nested calls
/// compile, and passes that run in parallel can make them.
///
/// ```
/// use irpipe::Module;
///
/// let module: Module = "define i32 @answer() {\n  ret i32 42\n}".parse()?;
/// let answer = module.functions().next().unwrap();
/// assert_eq!(answer.name(), "answer");
/// assert_eq!(answer.instructions().count(), 1);
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
pub struct Module {
    /// The stamp of its handles, unless they belong to one of `generations`. Ask
    /// [`stamp_of`](Self::stamp_of).
    pub(crate) stamp: Stamp,
    /// Empty unless the module is a clone.
    generations: Vec<lineage::Generation>,
    pub(crate) source: Option<Arc<Source>>,
    pub(crate) release: u32,
    /// If nothing named the release: the oldest one that reads all spellings of the source.
    pub(crate) oldest_reader: Option<u32>,
    /// Whether debug records are spelt as calls, if the source showed it.
    pub(crate) debug_calls: Option<bool>,
    /// Counts the changes made through `&mut self` to anything but bodies.
    pub(crate) revision: u64,
    /// Counts those made through `&self`: a description that was completed, a struct that got its
    /// fields.
    amendments: AtomicU64,
    /// Counts the changes that bear on no other code, such as each editor that changed its body.
    edits: OwnCacheLine<AtomicU64>,
    pub(crate) preamble: Preamble,
    pub(crate) layout: DataLayout,
    /// Sizes and offsets under `layout`, by type.
    pub(crate) layouts: crate::model::layout::Layouts,
    pub(crate) verified: crate::verify::SharedFacts,
    pub(crate) globals: Globals,
    pub(crate) named_structs: Mutex<NamedStructs>,
    pub(crate) metadata: MetadataStore,
    pub(crate) types: Interner<TypeData>,
    pub(crate) constants: Interner<(TypeId, ConstantData, Extent)>,
    pub(crate) splat_spellings: SplatSpellings,
    pub(crate) strings: Interner<Box<[u8]>>,
    pub(crate) index_lists: Interner<Box<[u32]>>,
    pub(crate) call_sites: Interner<CallSite>,
    /// Makes the equal sets of a source share one allocation, so that comparing them compares
    /// addresses.
    pub(crate) attribute_sets: Interner<Attributes>,
}

impl Default for Module {
    fn default() -> Self {
        Self::new()
    }
}

impl Clone for Module {
    /// Types, constants, metadata and globals made so far mean the same in both modules. What
    /// either makes afterwards, the other refuses. The clone's bodies are its own: they refuse the
    /// original's instructions and blocks, but have the same [`index`](crate::Inst::index) for
    /// each.
    #[track_caller]
    fn clone(&self) -> Self {
        self.assert_all_in_sight();
        Self {
            generations: self.generations_of_clone(),
            amendments: self.amendments.load(Ordering::Relaxed).into(),
            edits: OwnCacheLine(self.edits.0.load(Ordering::Relaxed).into()),
            source: self.source.clone(),
            preamble: self.preamble.clone(),
            layout: self.layout.clone(),
            layouts: Default::default(),
            verified: Default::default(),
            globals: self.globals.clone(),
            named_structs: Mutex::new(lock(&self.named_structs).clone()),
            metadata: self.metadata.clone(),
            types: self.types.clone(),
            constants: self.constants.clone(),
            splat_spellings: self.splat_spellings.clone(),
            strings: self.strings.clone(),
            index_lists: self.index_lists.clone(),
            call_sites: self.call_sites.clone(),
            attribute_sets: Interner::default(),
            ..*self
        }
    }
}

impl std::fmt::Debug for Module {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, formatter)
    }
}

impl Module {
    /// An empty module.
    pub fn new() -> Self {
        let module = Self {
            stamp: Stamp::fresh(),
            generations: Vec::new(),
            amendments: AtomicU64::new(0),
            edits: OwnCacheLine::default(),
            source: None,
            release: release::REFERENCE,
            oldest_reader: None,
            debug_calls: None,
            revision: 0,
            preamble: Preamble::default(),
            layout: DataLayout::default(),
            layouts: Default::default(),
            verified: Default::default(),
            globals: Globals::default(),
            named_structs: Mutex::default(),
            metadata: MetadataStore::default(),
            types: Interner::default(),
            constants: Interner::default(),
            splat_spellings: SplatSpellings::default(),
            strings: Interner::default(),
            index_lists: Interner::default(),
            call_sites: Interner::default(),
            attribute_sets: Interner::default(),
        };
        // String 0 is empty, so that an instruction's zeroed detail names the default sync scope.
        module.strings.intern_slice(b"");
        module
    }

    /// The text that the module was read from.
    pub fn source(&self) -> Option<&Arc<Source>> {
        self.source.as_ref()
    }

    /// The release of LLVM that is to read this module. It decides how new code is spelt.
    pub fn release(&self) -> u32 {
        self.release
    }

    /// Sets [`release`](Self::release). What the module already holds is not converted.
    pub fn set_release(&mut self, release: u32) {
        self.release = release;
        self.oldest_reader = None;
        self.measure_again();
    }

    /// Whether debug records are spelt as calls of `llvm.dbg.*`. LLVM refuses a mixture.
    pub(crate) fn spells_records_as_calls(&self) -> bool {
        self.debug_calls.unwrap_or(self.release < 19)
    }

    /// A counter that rises with each change that can bear on code which was not itself edited: to
    /// a global's description, to metadata, to the data layout. Editing a body or declaring a new
    /// global does not count.
    #[doc(hidden)]
    pub fn revision(&self) -> u64 {
        self.revision + self.amendments.load(Ordering::Relaxed)
    }

    /// A counter that rises with every change at all, whether it was made through `&mut self` or
    /// `&self`. A body counts when its editor is dropped.
    #[doc(hidden)]
    pub fn change_count(&self) -> u64 {
        let added = self.globals.capacity() as u64;
        self.revision() + self.edits.0.load(Ordering::Relaxed) + added
    }

    pub(crate) fn note_amendment(&self) {
        self.amendments.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn note_edit(&self) {
        self.edits.0.fetch_add(1, Ordering::Relaxed);
    }

    /// `source_filename = "..."`
    pub fn source_filename(&self) -> Option<&BStr> {
        self.preamble.source_filename.as_ref().map(BStr::new)
    }

    /// Sets [`source_filename`](Self::source_filename).
    pub fn set_source_filename(&mut self, name: impl AsRef<[u8]>) {
        self.preamble.source_filename = Some(name.as_ref().into());
        self.note_edit();
    }

    /// `target triple = "..."`
    pub fn triple(&self) -> Option<&BStr> {
        self.preamble.triple.as_ref().map(BStr::new)
    }

    /// Sets [`triple`](Self::triple), and with it the data layout where none is stated.
    pub fn set_triple(&mut self, triple: &str) {
        self.preamble.triple = Some(triple.as_bytes().into());
        self.measure_again();
        self.revision += 1;
    }

    /// Brings the data layout in line with the preamble and the release. One that is stated stays
    /// as it was understood, even if this release would refuse it.
    pub(crate) fn measure_again(&mut self) {
        if let Ok(layout) = DataLayout::for_module(&self.preamble, self.release)
            && layout != self.layout
        {
            self.layout = layout;
            self.layouts = Default::default();
            self.verified = Default::default();
        }
    }

    /// The data layout: the stated one, or else the one that the triple has in the module's
    /// release.
    pub fn data_layout(&self) -> &DataLayout {
        &self.layout
    }

    /// Sets `target datalayout = "..."`.
    #[track_caller]
    pub fn set_data_layout(&mut self, text: &str) -> Result<()> {
        match DataLayout::parse(text) {
            Ok(layout) => (self.layout, self.layouts) = (layout, Default::default()),
            Err(problem) => {
                return Err(Diagnostic::error(Code::InvalidDataLayout, problem).called_here());
            }
        }
        self.preamble.layout_text = Some(text.as_bytes().into());
        self.revision += 1;
        Ok(())
    }

    /// The lines of `module asm`.
    pub fn assembly(&self) -> impl Iterator<Item = &BStr> {
        self.preamble
            .assembly
            .iter()
            .flat_map(|block| &block.lines)
            .map(BStr::new)
    }

    /// Replaces the lines of `module asm`.
    pub fn set_assembly(&mut self, text: impl AsRef<[u8]>) {
        self.remove_summary();
        self.note_edit();
        let lines = bstr::ByteSlice::lines(text.as_ref())
            .map(Box::from)
            .collect();
        self.preamble.assembly = vec![AssemblyBlock {
            properties: Vec::new(),
            lines,
        }];
    }

    /// Drops the LTO summary that was read from text, and returns a note if there was one.
    ///
    /// A summary is not printed once the module has changed. This is for a module that another
    /// program is about to change.
    ///
    /// ```
    /// let mut module: irpipe::Module = "^0 = blockcount: 0".parse()?;
    /// assert!(module.remove_summary().is_some());
    /// assert!(!module.to_string().contains("blockcount"));
    /// # Ok::<(), irpipe::Diagnostic>(())
    /// ```
    #[doc(hidden)]
    pub fn remove_summary(&mut self) -> Option<Diagnostic> {
        let summary = std::mem::take(&mut self.preamble.summary);
        (!summary.is_empty()).then(summary_note)
    }

    /// Every `$name = comdat kind`.
    pub fn comdats(&self) -> impl Iterator<Item = (&BStr, ComdatKind)> {
        self.preamble
            .comdats
            .iter()
            .map(|(name, kind)| (BStr::new(name), *kind))
    }

    /// Defines or redefines `$name = comdat kind`.
    pub fn set_comdat(&mut self, name: impl AsRef<[u8]>, kind: ComdatKind) {
        self.preamble.comdats.insert(name.as_ref().into(), kind);
        self.revision += 1;
    }

    #[cold]
    #[track_caller]
    pub(crate) fn foreign(&self, what: &str) -> Diagnostic {
        Diagnostic::error(
            Code::ForeignValue,
            format!("this {what} belongs to another module"),
        )
        .help(format!("make the {what} in the module that uses it"))
        .called_here()
    }

    /// Checks a constant, global or piece of metadata.
    #[inline]
    #[track_caller]
    pub(crate) fn check_module_value(&self, value: Value) -> Result<()> {
        match value.raw.tag() {
            Tag::Global if self.holds(value) => self.check_global(value.raw.payload()),
            _ if self.holds(value) => Ok(()),
            Tag::Global => Err(self.foreign("global")),
            Tag::Metadata => Err(self.foreign("metadata")),
            _ => Err(self.foreign("constant")),
        }
    }

    #[track_caller]
    pub(crate) fn check_attributes(&self, attributes: &Attributes) -> Result<()> {
        for attribute in attributes.iter() {
            if let Some(ty) = attribute.as_type() {
                self.check_type(ty)?;
            }
            if let Some((low, _)) = attribute.as_range() {
                self.check_module_value(low)?;
            }
        }
        Ok(())
    }
}
