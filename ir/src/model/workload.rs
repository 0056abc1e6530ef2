//! Whether a module is large enough for threads to pay. Starting them takes longer than a small
//! job.

use crate::Module;

const LARGE_SOURCE_BYTES: usize = 64 << 10;
const MANY_GLOBALS: usize = 1000;
/// About as many instructions and nodes as a large source has lines.
const MANY_LINES: usize = 1500;

impl Module {
    /// Whether work on the whole module is worth spreading over threads.
    pub(crate) fn is_large(&self) -> bool {
        self.globals.capacity() > MANY_GLOBALS
            || match &self.source {
                Some(source) => source.text.len() >= LARGE_SOURCE_BYTES,
                None => self.line_count() >= MANY_LINES,
            }
    }

    fn line_count(&self) -> usize {
        let instructions = self.functions().map(|f| f.instruction_capacity());
        self.node_capacity() + instructions.sum::<usize>()
    }
}
