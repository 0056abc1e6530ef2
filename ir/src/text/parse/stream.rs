//! Carrying each body from its text to its text, while it is in the processor's cache.
//!
//! A body is read, handed to the caller's passes, printed [with holes](crate::text::print::holes)
//! and freed, so only a few exist at a time. If later passes need the whole module, it is kept as
//! the first ones have left it, which is often half the size.
//!
//! That rests on presuming what is otherwise settled after all bodies. Wherever the source turns
//! out otherwise, or has any error or warning, the stream *gives up*: it returns nothing, and the
//! caller starts again with [`Module::parse`].
//!
//! | Presumed | Gives up on |
//! | --- | --- |
//! | The release is the one that the rest of the text shows | A body that shows another |
//! | All globals are known | A call of an intrinsic that is not declared |
//! | A body names no block of another | Such a `blockaddress` |
//! | Nothing describes the module as a whole | A summary, or a `uselistorder` |
//! | Splats are spelt as in the bodies so far | A body that changes that, after one was displayed |
//! | Passes leave the source's types alone | A new struct without a name, or an opaque one filled |
//! | A new global's place follows from its editor | One that was declared on another thread |

use std::io;
use std::mem::take;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::body::BodyReader;
use super::cursor::Key;
use super::phases::{OnError, Outline, UnreadBody, map_batches, written_name};
use super::{ParseLog, Reader, split};
use crate::edit::isolation::Isolation;
use crate::model::assembler::BlockAddress;
use crate::model::function::Body;
use crate::support::intern::lock;
use crate::support::limits::MAX_SOURCE_BYTES;
use crate::text::print::holes::{BodyPrinter, PrintedBodies, PrintedBody, SettledNames};
use crate::{Function, FunctionEditor, Map, Module, RecordKind, Source, Type};

/// A module whose bodies are yet to be read.
pub struct Stream<'t> {
    outline: Outline<'t>,
    release: Option<u32>,
    /// The `blockaddress` constants outside bodies, by function.
    addresses: Map<u32, Vec<BlockAddress>>,
}

/// What becomes of a body once it has been edited.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Destination {
    /// It is printed and freed.
    Text,
    /// It is freed, so the result must not be written.
    Nowhere,
    /// It joins the module.
    Module,
}

/// A module whose bodies have reached their [`Destination`].
pub struct Streamed {
    /// The bodies that were freed are out of sight for good.
    pub module: Module,
    bodies: PrintedBodies,
}

impl Streamed {
    /// Writes what [`Module::write_to`] would.
    pub fn write_to(&self, out: &mut dyn io::Write) -> io::Result<()> {
        self.module.write_with(&self.bodies, out)
    }
}

/// What is left of one batch of bodies.
struct Carried<W> {
    worker: W,
    log: ParseLog,
    printed: Vec<(u32, PrintedBody)>,
}

impl<'t> Stream<'t> {
    /// Reads all of a text but its bodies. `release` is as for [`Module::parse`].
    pub fn open(source: &'t Arc<Source>, release: Option<u32>) -> Option<Self> {
        if source.text().len() > MAX_SOURCE_BYTES {
            return None;
        }
        let pieces = split::by_lines(source.text());
        let mut outline = Outline::read(source, &pieces, OnError::GiveUp).ok()?;
        drop(pieces);
        let preamble = &outline.module.preamble;
        let describes_whole = !preamble.summary.is_empty() || !preamble.use_list_orders.is_empty();
        if describes_whole || outline.shared.is_futile() || outline.log.error_count() > 0 {
            return None;
        }
        outline.check_global_uses();
        for unread in &outline.bodies {
            outline.module.globals.slot(unread.function).expect_body();
        }
        presume_release(&mut outline, release);

        let addresses = BlockAddress::by_function(take(&mut outline.log.block_addresses));
        let has_body = |&function: &u32| outline.module.globals.slot(function).has_body();
        if outline.log.error_count() > 0 || !addresses.keys().all(has_body) {
            return None;
        }
        Some(Self {
            outline,
            release,
            addresses,
        })
    }

    /// The module, with every body out of sight.
    pub fn module(&self) -> &Module {
        &self.outline.module
    }

    /// Has `work` edit each body, as under [`Module::edit_functions`], or give up. It is told the
    /// body's index, and gets a worker from `new_worker` for each batch. The workers are returned
    /// in order.
    pub fn run<W: Send>(
        mut self,
        destination: Destination,
        new_worker: impl Fn() -> W + Sync,
        work: impl Fn(&mut W, usize, &mut FunctionEditor) -> ControlFlow<()> + Sync,
    ) -> Option<(Streamed, Vec<W>)> {
        let mut bodies = PrintedBodies::default();
        let mut workers = Vec::new();
        for batch in self.carry_bodies(destination, new_worker, work)? {
            workers.push(batch.worker);
            self.outline.log.merge(batch.log);
            for (function, body) in batch.printed {
                bodies.insert(function, body);
            }
        }
        if !self.confirm_release() {
            return None;
        }
        let (module, warnings) = self.outline.finish();
        let streamed = Streamed { module, bodies };
        warnings.is_empty().then_some((streamed, workers))
    }

    fn carry_bodies<W: Send>(
        &mut self,
        destination: Destination,
        new_worker: impl Fn() -> W + Sync,
        work: impl Fn(&mut W, usize, &mut FunctionEditor) -> ControlFlow<()> + Sync,
    ) -> Option<Vec<Carried<W>>> {
        let outline = &mut self.outline;
        let prints = destination == Destination::Text;
        let names = prints.then(|| SettledNames::of(&outline.module));
        let unfinished = unfinished_structs(&outline.module);
        let handle = |unread: &UnreadBody<'_>| outline.module.global_handle(unread.function);
        let functions = outline.bodies.iter().map(handle).collect();
        let isolation = Isolation::begin(&mut outline.module, functions);
        let module = isolation.module();

        let has_given_up = AtomicBool::new(false);
        let start = || Carrier {
            reader: BodyReader::new(Reader::new(&outline.shared, module, &outline.directory)),
            destination,
            printer: names.as_ref().map(BodyPrinter::new),
            isolation: &isolation,
            outer_addresses: &self.addresses,
            printed: Vec::new(),
        };
        let batches = map_batches(&outline.bodies, module, start, |carrier, batch| {
            let mut worker = new_worker();
            for unread in batch.iter().take_while(|_| !has_given_up.load(Relaxed)) {
                let edit = |f: &mut FunctionEditor| work(&mut worker, unread.index, f);
                if carrier.carry(unread, edit).is_none() {
                    has_given_up.store(true, Relaxed);
                }
            }
            Carried {
                worker,
                log: take(&mut carrier.reader.log),
                printed: take(&mut carrier.printed),
            }
        });
        let has_failed = has_given_up.into_inner()
            || isolation.has_anonymous_declarations()
            || unfinished_structs(module) != unfinished
            || module.splat_spellings.has_chosen_wrongly();
        (!has_failed).then_some(batches)
    }

    /// Whether the clues of all bodies lead to the release that was presumed.
    fn confirm_release(&mut self) -> bool {
        let dialect = |module: &Module| (module.release, module.spells_records_as_calls());
        let presumed = dialect(&self.outline.module);
        self.outline.refuse_mixed_debug_forms();
        self.outline.settle_release(self.release);
        self.outline.log.error_count() == 0 && dialect(&self.outline.module) == presumed
    }
}

/// Settles the release by the clues outside bodies, and by the one that they are sure to have: a
/// module that declares `llvm.dbg.value` or its like also calls it.
fn presume_release(outline: &mut Outline<'_>, release: Option<u32>) {
    let seen = outline.log.clues.clone();
    let mut intrinsics = RecordKind::ALL.iter().filter_map(|kind| kind.intrinsic());
    let is_declared = |name: &str| {
        let key = Key::Text(name.as_bytes().into());
        outline
            .directory
            .globals
            .find(&key, &outline.module)
            .is_some()
    };
    if intrinsics.any(is_declared) {
        outline.log.clues.add_debug_call(0);
    }
    outline.settle_release(release);
    outline.log.clues = seen;
}

/// The structs whose meaning a pass could change for bodies that are yet to be verified, or that
/// are printed already: the source's opaque ones, and those that only have a number. Each comes
/// with whether it is of the first kind.
fn unfinished_structs(module: &Module) -> Vec<(Type, bool)> {
    let structs = lock(&module.named_structs).order.clone();
    let describe = |ty| {
        let named = module.named_struct_data(ty)?;
        let is_open = named.offset.is_some() && named.body.get().is_none();
        (is_open || named.name.is_empty()).then_some((ty, is_open))
    };
    structs.into_iter().filter_map(describe).collect()
}

/// Whether a body is to be printed with the rest of the module. Printing an address needs its
/// block, and a huge body's text would be held twice.
fn stays_in_module(f: &Function<'_>) -> bool {
    const HUGE_INSTRUCTION_COUNT: usize = 1 << 16;
    !f.body().addresses.is_empty() || f.instruction_capacity() > HUGE_INSTRUCTION_COUNT
}

/// What one thread takes bodies to their destination with.
struct Carrier<'a> {
    reader: BodyReader<'a>,
    destination: Destination,
    printer: Option<BodyPrinter<'a>>,
    isolation: &'a Isolation<'a>,
    outer_addresses: &'a Map<u32, Vec<BlockAddress>>,
    printed: Vec<(u32, PrintedBody)>,
}

impl<'a> Carrier<'a> {
    /// Reads and edits one body and takes it to its destination, or gives up.
    fn carry(
        &mut self,
        unread: &UnreadBody<'a>,
        edit: impl FnOnce(&mut FunctionEditor) -> ControlFlow<()>,
    ) -> Option<()> {
        let body = self.read_alone(unread)?;
        let mut f = self.isolation.edit(unread.index, body);
        f.announce_stamp();
        edit(&mut f).continue_value()?;
        if self.destination == Destination::Module {
            f.compact_for_storage();
            return Some(());
        }
        if stays_in_module(&f) {
            return Some(());
        }
        f.release_indexes();
        if let Some(printer) = &mut self.printer {
            self.printed.push((unread.function, printer.print(&f)?));
        }
        f.discard();
        Some(())
    }

    /// Reads a body, unless it has an error or depends on another.
    fn read_alone(&mut self, unread: &UnreadBody<'a>) -> Option<Box<Body>> {
        let mut body = self.reader.read_body(unread)?;
        if !body.use_list_orders.is_empty() || self.reader.log.declares_intrinsic {
            return None;
        }
        let outer = self.outer_addresses.get(&unread.function);
        let mut addresses = outer.cloned().unwrap_or_default();
        addresses.append(&mut self.reader.log.block_addresses);
        if addresses.is_empty() {
            return Some(body);
        }
        let is_own = |address: &BlockAddress| address.function.id == unread.function;
        if !addresses.iter().all(is_own) {
            return None;
        }
        let unbound = body.bind_addresses(addresses, written_name);
        unbound.is_empty().then_some(body)
    }
}
