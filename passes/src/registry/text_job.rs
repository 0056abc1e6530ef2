//! A run of a pipeline from text to text, in which passes start before all of the text is read.

use std::io;
use std::sync::Arc;

use irpipe_ir::Source;

use crate::{Options, Report};

/// What [`Pipeline::run_on_text`](crate::Pipeline::run_on_text) is given.
#[doc(hidden)]
pub struct TextJob<'a> {
    pub source: &'a Arc<Source>,
    /// As for [`Module::parse`](irpipe_ir::Module::parse).
    pub release: Option<u32>,
    pub options: &'a Options,
    /// Whether the result is going to be written.
    pub prints: bool,
}

/// Writes the text of a module.
#[doc(hidden)]
pub type WriteText = Box<dyn Fn(&mut dyn io::Write) -> io::Result<()> + Send>;

/// A run that has succeeded.
#[doc(hidden)]
pub struct TextOutcome {
    pub report: Report,
    /// It must not be called unless the job [prints](TextJob::prints).
    pub write: WriteText,
}
