//! Running the phases of parsing, and joining what they read into one module.

use super::body::BodyReader;
use super::dialect::{DEBUG_CALLS, RECORDS};
use super::directives::{self, Origins};
use super::eviction::Evictor;
use super::header::BodyStart;
use super::lexical::token_end;
use super::split::{Piece, PieceKind};
use super::{Directory, ParseLog, Reader, SharedInput, offset_of};
use crate::diagnostic::{Code, Diagnostic, Result, Site};
use crate::model::constant::WrittenName;
use crate::model::function::{BlockId, Body, UseListOrder};
use crate::model::metadata::{MetadataId, NodeData};
use crate::model::module::GlobalSlot;
use crate::model::release::STRICT_LAYOUTS;
use crate::support::intern::lock;
use crate::support::parallel;
use crate::{GlobalInfo, Metadata, Module, Set, Source, Type};
use bstr::ByteSlice;
use std::sync::Arc;

/// So much text is worth handing to a thread, and still little enough to share out evenly.
const BATCH_BYTES: usize = 32 << 10;
/// About the length of a function's header.
const HEADER_BYTES: usize = 200;
/// Finding an error's line of source takes a search, so only this many get one.
const MOST_POSITIONS: usize = 50;

/// Reads a source that has been cut into `pieces`, and returns the module with its warnings.
pub(super) fn read(
    source: &Arc<Source>,
    pieces: &[Piece],
    release: Option<u32>,
    first_errors: &[usize],
) -> Result<(Module, Vec<Diagnostic>), Vec<Diagnostic>> {
    let mut outline = Outline::read(source, pieces, OnError::GoOn { first_errors })?;
    outline.read_bodies();
    if outline.log.error_count() == 0 {
        outline.check_global_uses();
        outline.bind_block_addresses();
        outline.refuse_mixed_debug_forms();
    }
    if outline.log.error_count() == 0 {
        outline.order_intrinsics();
        outline.settle_release(release);
    }
    if outline.log.error_count() > 0 {
        return Err(outline.into_errors(pieces));
    }
    Ok(outline.finish())
}

/// What becomes of the other definitions once one has an error.
pub(super) enum OnError<'t> {
    /// They are read for their own errors. See [`SharedInput::first_errors`].
    GoOn { first_errors: &'t [usize] },
    /// They are skipped, and the outline is of no use.
    GiveUp,
}

/// A module of which all but the bodies has been read.
pub(super) struct Outline<'t> {
    pub module: Module,
    pub shared: SharedInput<'t>,
    pub directory: Directory<'t>,
    pub bodies: Vec<UnreadBody<'t>>,
    pub log: ParseLog,
    /// What is wrong with the data layout, if the module turns out to be for a strict release.
    layout_error: Option<Diagnostic>,
}

impl<'t> Outline<'t> {
    /// Errors are logged, but for one after which nothing more can be read.
    pub fn read(
        source: &'t Arc<Source>,
        pieces: &[Piece],
        on_error: OnError<'t>,
    ) -> Result<Self, Vec<Diagnostic>> {
        let (is_futile, first_errors) = match on_error {
            OnError::GoOn { first_errors } => (None, first_errors),
            OnError::GiveUp => (Some(false.into()), &[][..]),
        };
        let shared = SharedInput {
            text: source.text(),
            evictor: Some(Evictor::new(source)),
            is_futile,
            intrinsics: <_>::default(),
            first_errors,
        };
        let mut module = Module::new();
        let mut directory = Directory::default();
        let mut log = ParseLog::default();
        module.source = Some(source.clone());

        let layout_error = directives::read_preamble(&shared, &mut module, pieces, &mut log);
        directives::read_types(&shared, &module, pieces, &mut directory, &mut log);
        // A type that contains itself would send every later phase round in circles.
        let is_recursive = |error: &Diagnostic| error.code() == Code::InvalidType;
        if log.errors.iter().any(is_recursive) {
            return Err(finished_errors(&module, &directory, pieces, log));
        }
        let origins = directives::read_names(&shared, &module, pieces, &mut directory, &mut log);
        let bodies = read_definitions(&shared, &mut module, &directory, pieces, origins, &mut log);
        Ok(Self {
            module,
            shared,
            directory,
            bodies,
            log,
            layout_error,
        })
    }

    fn read_bodies(&mut self) {
        let module = &self.module;
        let start = || BodyReader::new(Reader::new(&self.shared, module, &self.directory));
        let logs = map_batches(&self.bodies, module, start, |reader, batch| {
            for unread in batch {
                if let Some(body) = reader.read_body(unread) {
                    module.globals.slot(unread.function).put_body(body);
                }
            }
            std::mem::take(&mut reader.log)
        });
        for log in logs {
            self.log.merge(log);
        }
    }

    pub fn check_global_uses(&mut self) {
        let reader = Reader::new(&self.shared, &self.module, &self.directory);
        for used in &self.log.global_uses {
            let checked = reader.check_global_type(used.id, used.written_type, used.start);
            self.log.errors.extend(checked.err());
        }
    }

    fn bind_block_addresses(&mut self) {
        let addresses = std::mem::take(&mut self.log.block_addresses);
        for unbound in self.module.bind_block_addresses(addresses, written_name) {
            let function = self.module.display(unbound.function);
            let message = format!("{function} has no such block");
            let error = Diagnostic::error(Code::UndefinedName, message)
                .label(token_site(self.shared.text, unbound.offset), "")
                .help("name a block of a function that this module defines");
            self.log.errors.push(error);
        }
    }

    pub fn refuse_mixed_debug_forms(&mut self) {
        let clues = &self.log.clues;
        let (Some(record), Some(call)) = (clues.first(RECORDS), clues.first(DEBUG_CALLS)) else {
            return;
        };
        let message = "this module has both debug records and calls of `llvm.dbg.*`";
        let error = Diagnostic::error(Code::Syntax, message)
            .label(token_site(self.shared.text, record), "a record")
            .label(token_site(self.shared.text, call), "a call")
            .help("use records from LLVM 19 on, and calls before");
        self.log.errors.push(error);
    }

    /// Gives the intrinsics that were declared by being called their place, which must not depend
    /// on scheduling.
    fn order_intrinsics(&mut self) {
        let module = &mut self.module;
        let mut declared: Vec<_> = lock(&self.shared.intrinsics)
            .drain(..)
            .map(|((name, ty), id)| (name, module.display_type(ty), id))
            .collect();
        declared.sort();
        for overloads in declared.chunk_by(|(name, ..), (next_name, ..)| name == next_name) {
            for &(_, _, id) in overloads {
                module.globals.order.push(id);
                module.globals.slot_mut(id).is_implicit = overloads.len() > 1;
            }
        }
    }

    /// Gives the module the release that is asked for, or else the one that the clues so far show.
    pub fn settle_release(&mut self, release: Option<u32>) {
        self.log.clues.apply_to(&mut self.module, release);
        if self.module.release >= STRICT_LAYOUTS {
            self.log.errors.extend(self.layout_error.take());
        }
    }

    fn into_errors(self, pieces: &[Piece]) -> Vec<Diagnostic> {
        finished_errors(&self.module, &self.directory, pieces, self.log)
    }

    /// The module and its warnings, once all bodies have been read without an error.
    pub fn finish(self) -> (Module, Vec<Diagnostic>) {
        let mut module = self.module;
        module.metadata.unreferenced = self.directory.nodes.unreferenced().collect();
        let warnings = self.log.clues.warnings(module.release, self.shared.text);
        (module, warnings)
    }
}

/// A function whose header has been read, and whose body has not.
pub(super) struct UnreadBody<'t> {
    pub function: u32,
    /// Its place among the bodies.
    pub index: usize,
    start: BodyStart<'t>,
    end: u32,
}

/// The results of `work` for each batch of bodies, in order.
pub(super) fn map_batches<'b, 't, S, R: Send>(
    bodies: &'b [UnreadBody<'t>],
    module: &Module,
    start: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, &'b [UnreadBody<'t>]) -> R + Sync,
) -> Vec<R> {
    let size_of = |body: &UnreadBody<'_>| body.end as usize - body.start.brace;
    parallel::map_largest_first(
        parallel::batches(bodies, BATCH_BYTES, size_of),
        module.is_large(),
        |batch| batch.iter().map(size_of).sum(),
        start,
        work,
    )
}

impl<'a> BodyReader<'a> {
    /// There is no body where an error was logged.
    pub(super) fn read_body(&mut self, unread: &UnreadBody<'a>) -> Option<Box<Body>> {
        let function_type = self.module.globals.slot(unread.function).info.value_type;
        self.seek(unread.start.brace, unread.end);
        let body = self.body(&unread.start, function_type);
        self.shared.finish(unread.start.brace..unread.end as usize);
        match body.and_then(|body| self.expect_end().map(|()| body)) {
            Ok(body) => body.map(Box::new),
            Err(error) => {
                self.log.errors.push(error);
                None
            }
        }
    }
}

/// How the source names a block.
pub(super) fn written_name(body: &Body, block: BlockId) -> WrittenName {
    let name = body.block(block).name;
    match name.source_number() {
        Some(number) => WrittenName::Number(number),
        None => WrittenName::Text(body.text_of(name).into()),
    }
}

/// What one batch of pieces defines, apart from bodies.
#[derive(Default)]
struct Definitions<'t> {
    /// With each defined function, where its body starts and ends.
    globals: Vec<(GlobalInfo, Option<(BodyStart<'t>, u32)>)>,
    nodes: Vec<NodeData>,
    named_metadata: Vec<(Box<[u8]>, Vec<Metadata>)>,
    use_list_orders: Vec<UseListOrder>,
    log: ParseLog,
    /// Where the last piece ends.
    end: usize,
}

/// Reads globals and metadata in parallel, and adds them to the module in the order of the source.
fn read_definitions<'t>(
    shared: &SharedInput<'t>,
    module: &mut Module,
    directory: &Directory<'_>,
    pieces: &[Piece],
    origins: Origins,
    log: &mut ParseLog,
) -> Vec<UnreadBody<'t>> {
    let batches = parallel::batches(pieces, BATCH_BYTES, |piece| match piece.kind {
        PieceKind::Function => HEADER_BYTES,
        _ => (piece.end - piece.start) as usize,
    });

    let mut globals = Vec::with_capacity(origins.globals.len());
    let mut nodes = Vec::with_capacity(origins.nodes.len());
    let mut named_metadata = Vec::new();
    let mut use_list_orders = Vec::new();
    let mut bodies = Vec::new();
    let mut finished_to = 0;
    let add_batch = |batch: Definitions<'t>| {
        for (info, body) in batch.globals {
            if let Some((start, end)) = &body {
                shared.finish(finished_to..start.brace);
                finished_to = *end as usize;
            }
            let id = globals.len();
            let mut slot = GlobalSlot::new(info);
            slot.origin = Some(origins.globals[id]);
            globals.push(slot);
            let index = bodies.len();
            bodies.extend(body.map(|(start, end)| UnreadBody {
                function: id as u32,
                index,
                start,
                end,
            }));
        }
        shared.finish(finished_to..batch.end);
        finished_to = batch.end;
        nodes.extend(batch.nodes);
        named_metadata.extend(batch.named_metadata);
        use_list_orders.extend(batch.use_list_orders);
        log.merge(batch.log);
    };
    parallel::for_each(
        batches.into_iter(),
        module.is_large(),
        || Reader::new(shared, module, directory),
        |reader, pieces| read_batch(reader, shared.text, pieces),
        add_batch,
    );

    for (name, nodes) in named_metadata {
        module.metadata.named.entry(name).or_default().extend(nodes);
    }
    module.preamble.use_list_orders = use_list_orders;
    module.metadata.parsed = nodes;
    module.globals.parsed = globals;
    module.globals.order = (0..origins.globals.len() as u32).collect();
    module.metadata.origins = origins.nodes;
    bodies
}

fn read_batch<'t>(reader: &mut Reader<'_>, text: &'t [u8], pieces: &[Piece]) -> Definitions<'t> {
    let mut found = Definitions::default();
    let node_count = pieces
        .iter()
        .filter(|piece| piece.kind == PieceKind::Node)
        .count();
    found.nodes.reserve_exact(node_count);
    // It takes the place of a global that has an error, so that bodies can still be read for
    // theirs.
    let stand_in = || GlobalInfo::variable("", Type::I8);

    for piece in pieces {
        match piece.kind {
            PieceKind::Node => found
                .nodes
                .extend(reader.read(piece, Reader::node_definition)),
            PieceKind::Variable => {
                let info = reader
                    .read(piece, Reader::variable)
                    .unwrap_or_else(stand_in);
                found.globals.push((info, None));
            }
            PieceKind::Function => {
                let header = reader.read(piece, Reader::function_header);
                let (info, start) = header.unwrap_or_else(|| (stand_in(), None));
                let body = start.map(|start| (start.detach(text), piece.end));
                found.globals.push((info, body));
            }
            PieceKind::NamedMetadata => found
                .named_metadata
                .extend(reader.read(piece, Reader::named_metadata)),
            PieceKind::UseListOrder => found
                .use_list_orders
                .extend(reader.read(piece, Reader::use_list_order)),
            // These were read in earlier phases.
            PieceKind::Directive
            | PieceKind::Type
            | PieceKind::Comdat
            | PieceKind::Group
            | PieceKind::Summary => {}
        }
    }
    found.log = std::mem::take(&mut reader.log);
    found.end = pieces.last().map_or(0, |piece| piece.end as usize);
    found
}

fn token_site(text: &[u8], start: usize) -> Site {
    Site::Source(start..token_end(text, start))
}

/// The errors in the order of the source, each with its function, and with one message for each
/// undefined name.
fn finished_errors(
    module: &Module,
    directory: &Directory<'_>,
    pieces: &[Piece],
    log: ParseLog,
) -> Vec<Diagnostic> {
    let mut errors = log.errors;
    for (rank, undefined) in log.undefined.into_iter().enumerate() {
        errors.push(undefined.explain(module, rank));
    }
    errors.sort_by_key(offset_of);
    errors.dedup_by_key(|error| (offset_of(error), error.code()));

    // A missing global, type or node is one mistake however often it is used. A local name is
    // missing from each function anew.
    let mut seen = Set::default();
    errors.retain(|error| {
        let is_module_wide =
            error.code() == Code::UndefinedName && !error.message().starts_with('%');
        !is_module_wide || seen.insert(error.message().to_owned())
    });
    let mut errors = errors.into_iter();
    let first = errors.by_ref().take(MOST_POSITIONS);
    let mut noted = Vec::from_iter(first.map(|error| with_source_position(module, error)));
    noted.extend(errors);
    name_functions(noted, directory, pieces)
}

/// An instruction that could not be read has no location yet, so this takes the `!dbg` from its
/// line of text.
fn with_source_position(module: &Module, error: Diagnostic) -> Diagnostic {
    let find = || {
        let rest = module.source.as_ref()?.text().get(offset_of(&error)..)?;
        let (_, after) = rest.lines().next()?.rsplit_once_str(", !dbg !")?;
        let digits = after.split(|byte| !byte.is_ascii_digit()).next()?;
        let number: u32 = digits.to_str().ok()?.parse().ok()?;
        // A node that could not be read has left a gap, after which no index is right.
        let store = &module.metadata;
        let is_whole = store.parsed.len() == store.origins.len();
        let index = store.origins.iter().position(|origin| origin.0 == number);
        module.metadata(MetadataId::parsed(index.filter(|_| is_whole)? as u32))
    };
    match find() {
        Some(location) => module.note_source(error, "this line", location),
        None => error,
    }
}

/// Says in which function each error is.
fn name_functions(
    errors: Vec<Diagnostic>,
    directory: &Directory<'_>,
    pieces: &[Piece],
) -> Vec<Diagnostic> {
    let globals: Vec<&Piece> = pieces.iter().filter(|piece| piece.is_global()).collect();
    let function_of = |error: &Diagnostic| {
        let mut offset = offset_of(error) as u32;
        // A syntax error at the very start of a definition is about the one that stopped short
        // there.
        if error.code() == Code::Syntax {
            offset = offset.saturating_sub(1);
        }
        let id = globals.partition_point(|piece| piece.end <= offset);
        let piece = globals.get(id)?;
        let is_inside = piece.kind == PieceKind::Function && piece.start <= offset;
        is_inside.then(|| &directory.globals.keys()[id])
    };
    let with_function = |error: Diagnostic| match function_of(&error) {
        Some(name) => error.in_function(name.spell('@')),
        None => error,
    };
    errors.into_iter().map(with_function).collect()
}
