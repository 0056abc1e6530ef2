//! Printing a whole module: its text is cut into batches, which threads print and one thread writes
//! in order.

use super::{Numbers, Phrases, Printer};
use crate::Module;
use crate::support::intern::lock;
use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

/// A part of the output that one thread prints into one buffer.
enum Batch {
    Preamble,
    Globals(Range<usize>),
    /// Attribute groups and named metadata.
    Lists,
    Nodes(Range<usize>),
    Summary,
}

/// About this many lines keep a batch in a core's own cache.
const BATCH_LINES: usize = 1500;

/// A function has an empty line, a header and a closing brace.
const LINES_AROUND_BODY: usize = 3;

fn batches(module: &Module, numbers: &Numbers) -> Vec<Batch> {
    let mut batches = vec![Batch::Preamble];
    let mut start = 0;
    let mut lines = 0;
    for (at, &global) in numbers.order.iter().enumerate() {
        lines += LINES_AROUND_BODY
            + module.slot(global).body.get().map_or(0, |body| {
                body.arena.instructions().len() - body.erased as usize
            });
        if lines >= BATCH_LINES || at + 1 == numbers.order.len() {
            batches.push(Batch::Globals(start..at + 1));
            start = at + 1;
            lines = 0;
        }
    }
    batches.push(Batch::Lists);
    let count = numbers.nodes.len();
    batches.extend(
        (0..count)
            .step_by(BATCH_LINES)
            .map(|start| Batch::Nodes(start..count.min(start + BATCH_LINES))),
    );
    batches.push(Batch::Summary);
    batches
}

impl Module {
    /// Writes the module as text, using all threads of the current `rayon` pool. `out` needs no
    /// buffer.
    #[track_caller]
    pub fn write_to(&self, mut out: impl io::Write) -> io::Result<()> {
        self.assert_all_in_sight();
        let numbers = Numbers::new(self);
        let batches = batches(self, &numbers);
        let taken = AtomicUsize::new(0);
        let spare = Mutex::new(Vec::new());
        let print_next = |phrases: &mut Phrases| {
            let at = taken.fetch_add(1, Ordering::Relaxed);
            let out = lock(&spare).pop().unwrap_or_default();
            let mut printer = Printer {
                phrases: Some(phrases),
                ..Printer::new(self, Some(&numbers), out)
            };
            printer.batch(batches.get(at)?, &numbers);
            Some((at, printer.out))
        };
        let (sender, receiver) = std::sync::mpsc::channel();
        // This thread prints too, and between batches writes all that is ready. It only waits for
        // batches that another thread has begun, so it finishes even if the pool never runs a
        // helper.
        let mut write_all = || {
            let mut ready = BTreeMap::new();
            let mut written = 0;
            let mut is_empty = true;
            let mut phrases = Phrases::new();
            while written < batches.len() {
                ready.extend(print_next(&mut phrases).or_else(|| receiver.recv().ok()));
                ready.extend(receiver.try_iter());
                while let Some(mut text) = ready.remove(&written) {
                    // Each section starts with an empty line, which the first does without.
                    out.write_all(
                        text.strip_prefix(b"\n")
                            .filter(|_| is_empty)
                            .unwrap_or(&text),
                    )?;
                    is_empty &= text.is_empty();
                    text.clear();
                    lock(&spare).push(text);
                    written += 1;
                }
            }
            out.flush()
        };
        if !self.is_large() {
            return write_all();
        }
        rayon::in_place_scope(|scope| {
            for _ in 1..rayon::current_num_threads() {
                scope.spawn(|_| {
                    let mut phrases = Phrases::new();
                    std::iter::from_fn(|| print_next(&mut phrases))
                        .for_each(|batch| drop(sender.send(batch)));
                });
            }
            write_all().inspect_err(|_| taken.store(batches.len(), Ordering::Relaxed))
        })
    }
}

impl Printer<'_> {
    fn batch(&mut self, batch: &Batch, numbers: &Numbers) {
        match batch {
            Batch::Preamble => self.preamble(),
            Batch::Globals(range) => self.globals(&numbers.order, range.clone()),
            Batch::Lists => self.lists(numbers),
            Batch::Nodes(range) => self.numbered_nodes(numbers, range.clone()),
            Batch::Summary => self.summary(),
        }
    }
}
