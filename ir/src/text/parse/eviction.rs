//! Giving back the memory of a mapped source, part by part as it is read. The output then takes the
//! place of the input.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::Source;

/// Evicting interrupts every thread, so it is done for this much at a time.
const PART_BYTES: usize = 512 << 10;

/// Counts what is left to read of each part, since threads read in no fixed order.
pub(super) struct Evictor<'t> {
    source: &'t Source,
    unread_bytes: Vec<AtomicUsize>,
}

impl<'t> Evictor<'t> {
    pub fn new(source: &'t Source) -> Self {
        let parts = source.text().chunks(PART_BYTES);
        Self {
            source,
            unread_bytes: parts.map(|part| part.len().into()).collect(),
        }
    }

    /// Notes that this range has been read. No byte is to be reported twice.
    pub fn finish(&self, mut range: Range<usize>) {
        let Some(evict) = &self.source.evict else {
            return;
        };
        let text = self.source.text();
        while !range.is_empty() {
            let index = range.start / PART_BYTES;
            let part = index * PART_BYTES..text.len().min((index + 1) * PART_BYTES);
            let length = range.end.min(part.end) - range.start;
            if self.unread_bytes[index].fetch_sub(length, Relaxed) == length {
                evict(&text[part]);
            }
            range.start += length;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use crate::Module;
    use crate::internal::mapped_source;

    #[test]
    fn parsing_evicts_the_whole_text_once() {
        static EVICTED: AtomicUsize = AtomicUsize::new(0);
        let definitions = |at| {
            format!(
                "@g{at} = global i32 0\ndefine void @f{at}() {{\n  ret void\n}}\n; so\n\
                 declare void @d{at}()\n!{at} = !{{}}\n"
            )
        };
        let text = String::from_iter((0..12_000).map(definitions)).leak();
        assert!(text.len() > 2 * super::PART_BYTES);
        let count = |part: &[u8]| _ = EVICTED.fetch_add(part.len(), Relaxed);
        Module::parse(mapped_source("mapped", text.as_bytes(), count), None).unwrap();
        assert_eq!(EVICTED.load(Relaxed), text.len());
    }
}
