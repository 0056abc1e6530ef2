//! Reading textual IR.
//!
//! The text is first cut into its top-level definitions ([`split`]). Types, attribute groups and
//! the names of globals and nodes are read on one thread ([`directives`]). After that nothing has
//! to wait for a later definition, so globals and metadata are read in parallel, and then bodies.
//! An error ends one definition, and the rest are still read.

mod attribute_arguments;
mod attributes;
mod body;
mod calls;
mod constants;
mod cursor;
mod dialect;
mod directives;
mod eviction;
mod explain;
mod explain_locals;
mod expressions;
mod fields;
mod global_names;
mod globals;
mod header;
mod instructions;
mod lexical;
mod metadata;
mod operands;
mod phases;
mod plain;
mod records;
mod scope;
mod split;
pub(crate) mod stream;
mod types;
mod verbatim;

use crate::diagnostic::{Code, Diagnostic, Result, Site};
use crate::model::assembler::BlockAddress;
use crate::support::hash::HashMap;
use crate::{Attribute, Attributes, Map, Module, Place, Source, Type};
use constants::Typed;
use cursor::Key;
use global_names::GlobalNames;
use split::Piece;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// The name of an intrinsic, and one type that it is called with.
type Overload = (Box<[u8]>, Type);

/// What all threads share, apart from the module.
struct SharedInput<'t> {
    text: &'t [u8],
    /// Absent for a text that is no module's source.
    evictor: Option<eviction::Evictor<'t>>,
    /// Present for a reading that is dropped at any error, and then set by the first.
    is_futile: Option<AtomicBool>,
    /// Where an earlier attempt met its first errors. No thread can tell by itself that an error is
    /// among the first.
    first_errors: &'t [usize],
    /// The globals that were declared by being called.
    intrinsics: Mutex<Map<Overload, u32>>,
}

impl SharedInput<'_> {
    #[inline]
    fn is_futile(&self) -> bool {
        (self.is_futile.as_ref()).is_some_and(|is_futile| is_futile.load(Relaxed))
    }

    fn note_error(&self) {
        if let Some(is_futile) = &self.is_futile {
            is_futile.store(true, Relaxed);
        }
    }

    /// Notes that this part of the text has been read for the last time.
    fn finish(&self, range: std::ops::Range<usize>) {
        if let Some(evictor) = &self.evictor {
            evictor.finish(range);
        }
    }
}

/// What the names and numbers of the top level stand for.
#[derive(Default)]
struct Directory<'t> {
    /// `None` for another name of a type that is no struct, until its definition has been read.
    types: HashMap<Key<'t>, Option<Type>>,
    globals: GlobalNames<'t>,
    groups: HashMap<u64, Attributes>,
    nodes: metadata::NodeIndex,
}

/// A use of a global whose address space was not yet known, so that its type is still to be
/// checked.
struct GlobalUse {
    id: u32,
    written_type: Type,
    start: usize,
}

/// What a reader finds besides the IR.
#[derive(Default)]
struct ParseLog {
    errors: Vec<Diagnostic>,
    undefined: Vec<explain_locals::Undefined>,
    clues: dialect::Clues,
    /// Whether a call has declared its intrinsic.
    declares_intrinsic: bool,
    global_uses: Vec<GlobalUse>,
    block_addresses: Vec<BlockAddress>,
}

impl ParseLog {
    fn merge(&mut self, other: Self) {
        self.errors.extend(other.errors);
        self.undefined.extend(other.undefined);
        self.clues.merge(other.clues);
        self.declares_intrinsic |= other.declares_intrinsic;
        self.global_uses.extend(other.global_uses);
        self.block_addresses.extend(other.block_addresses);
    }

    fn error_count(&self) -> usize {
        self.errors.len() + self.undefined.len()
    }
}

/// One thread's position in the text.
struct Reader<'a> {
    shared: &'a SharedInput<'a>,
    module: &'a Module,
    directory: &'a Directory<'a>,
    /// The source, up to the end of the definition being read.
    text: &'a [u8],
    at: usize,
    instruction_start: usize,
    depth: u32,
    log: ParseLog,
    attribute_cache: attributes::SpellingCache<'a>,
    attribute_scratch: Vec<Attribute>,
    noundef: &'a Attributes,
}

impl<'a> Reader<'a> {
    fn new(shared: &'a SharedInput<'a>, module: &'a Module, directory: &'a Directory<'a>) -> Self {
        let (log, attribute_cache, attribute_scratch) = <_>::default();
        let noundef = module.shared_attributes(&[crate::AttributeKind::NoUndef.into()]);
        let text = shared.text;
        let instruction_start = usize::MAX;
        Self {
            shared,
            module,
            directory,
            text,
            at: 0,
            instruction_start,
            depth: 0,
            log,
            attribute_cache,
            attribute_scratch,
            noundef,
        }
    }

    #[inline]
    fn find_global(&self, key: &Key<'_>) -> Option<u32> {
        self.directory.globals.find(key, self.module)
    }

    #[inline]
    fn seek(&mut self, start: usize, end: u32) {
        self.text = &self.shared.text[..end as usize];
        self.instruction_start = usize::MAX;
        self.finish(start);
    }

    /// Reads the start of a piece, and logs any error.
    #[inline]
    fn read_start<T>(
        &mut self,
        piece: &Piece,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Option<T> {
        if self.shared.is_futile() {
            return None;
        }
        self.seek(piece.start as usize, piece.end);
        let outcome = parse(self).inspect_err(|_| self.shared.note_error());
        outcome.map_err(|error| self.log.errors.push(error)).ok()
    }

    /// Reads all of a piece, and logs any error.
    #[inline]
    fn read<T>(&mut self, piece: &Piece, parse: impl FnOnce(&mut Self) -> Result<T>) -> Option<T> {
        self.read_start(piece, |this| {
            parse(this).and_then(|result| this.expect_end().map(|()| result))
        })
    }

    #[inline]
    fn expect_end(&self) -> Result<()> {
        if self.at >= self.text.len() {
            Ok(())
        } else {
            Err(self.stray())
        }
    }

    #[cold]
    fn stray(&self) -> Diagnostic {
        let error = self.expected("a definition such as `define`, `declare` or `@name =`");
        let is_code = self.peek() == b'%' || crate::Opcode::from_keyword(self.word()).is_some();
        if is_code {
            error.note("instructions stand between the braces of a `define`")
        } else {
            error
        }
    }
}

impl Module {
    /// Reads a module, on all threads of the current `rayon` pool, and returns it with any
    /// warnings.
    ///
    /// `release` is the release of LLVM that the module is for; by default, what its producer
    /// string and its spellings show, or else 22. On failure, the errors are in the order of the
    /// source: at most one of syntax for each definition, and every undefined name. The module is
    /// not yet verified.
    pub fn parse(
        source: Arc<Source>,
        release: Option<u32>,
    ) -> Result<(Self, Vec<Diagnostic>), Vec<Diagnostic>> {
        let text = source.text();
        if text.len() > crate::support::limits::MAX_SOURCE_BYTES {
            return Err(vec![
                Diagnostic::error(Code::Limit, "the input is larger than 2 GiB")
                    .help("split the module"),
            ]);
        }
        let again = |errors: Vec<Diagnostic>| {
            let first_errors = Vec::from_iter(
                errors
                    .into_iter()
                    .take(explain::SUGGESTIONS)
                    .map(|error| offset_of(&error)),
            );
            phases::read(&source, &split::by_tokens(text), release, &first_errors)
        };
        let locate = |all: Vec<Diagnostic>| {
            all.into_iter()
                .map(|diagnostic| diagnostic.locate_in(&source))
                .collect()
        };
        match phases::read(&source, &split::by_lines(text), release, &[]).or_else(again) {
            Ok((module, warnings)) => Ok((module, locate(warnings))),
            Err(errors) => Err(locate(errors)),
        }
    }

    /// Reads attributes as IR spells them at one place, such as `nounwind memory(read)` or
    /// `noundef align 8`. Named types are this module's.
    pub fn parse_attributes(&self, text: &str, place: Place) -> Result<Attributes> {
        let shared = SharedInput {
            text: text.as_bytes(),
            evictor: None,
            is_futile: None,
            intrinsics: Mutex::default(),
            first_errors: &[],
        };
        let structs = crate::support::intern::lock(&self.named_structs)
            .by_name
            .clone();
        let types = structs
            .into_iter()
            .map(|(name, ty)| (Key::Text(name.into_vec().into()), Some(ty)))
            .collect();
        let directory = Directory {
            types,
            ..Directory::default()
        };
        let mut reader = Reader::new(&shared, self, &directory);
        let mut list = Vec::new();
        reader.finish(0);
        let mut result = reader.attribute_list(place, false, &mut list);
        if result.is_ok() && reader.at < text.len() {
            result = Err(reader.expected("an attribute"));
        }
        result
            .map(|()| list.into_iter().collect())
            .map_err(|mut error| {
                // The labels point into `text`, which is no module's source.
                error.0.labels.clear();
                error
            })
    }
}

impl std::str::FromStr for Module {
    type Err = Diagnostic;

    /// As [`Module::parse`], without warnings. The first error carries the
    /// [others](Diagnostic::others).
    fn from_str(text: &str) -> Result<Self> {
        match Self::parse(Source::new("<string>", text), None) {
            Ok((module, _)) => Ok(module),
            Err(errors) => {
                Err(Diagnostic::first_error(errors).expect_err("parsing fails with an error"))
            }
        }
    }
}

/// Where an error points in the source.
fn offset_of(error: &Diagnostic) -> usize {
    error.0.labels.first().map_or(0, |label| {
        if let Site::Source(range) = label.site() {
            range.start
        } else {
            0
        }
    })
}
