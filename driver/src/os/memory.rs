//! Ends the run with a message when memory runs out.

use std::sync::OnceLock;

use irpipe_ir::Severity;

use super::{USER_AT_FAULT, allocator, cleanup, output};
use crate::render::{DiagnosticFormat, Message};

/// The line that says so, rendered while there is still memory to render it in.
static OUT_OF_MEMORY: OnceLock<String> = OnceLock::new();

/// Has the allocator end the run with one line and status 1, where Rust would abort.
pub(crate) fn prepare_for_lack_of_memory(format: DiagnosticFormat) {
    OUT_OF_MEMORY.get_or_init(|| Message::plain(Severity::Error, "out of memory").render(format));
    allocator::on_exhaustion(exit_for_lack_of_memory);
}

pub(crate) extern "C" fn exit_for_lack_of_memory() -> ! {
    output::tell(OUT_OF_MEMORY.get().map_or("", String::as_str));
    cleanup::exit_without_waiting(USER_AT_FAULT)
}
