//! Why bitcode could not be read. The code that finds a fault only says what it is; the loop over
//! the records adds where.

use crate::{Code, Diagnostic};

pub(super) type Result<T, E = Box<Problem>> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug)]
enum Cause {
    Damage,
    Limit,
    DataLayout,
}

#[derive(Debug)]
pub(super) struct Problem {
    cause: Cause,
    what: String,
    /// In bits from the start of the stream.
    position: Option<usize>,
}

#[cold]
fn problem(cause: Cause, what: String) -> Box<Problem> {
    Box::new(Problem {
        cause,
        what,
        position: None,
    })
}

/// `what` is a whole clause, as in "a block has no end".
#[cold]
pub(super) fn damaged(what: impl Into<String>) -> Box<Problem> {
    problem(Cause::Damage, what.into())
}

/// A number that stands for no `kind` known here, such as "linkage".
#[cold]
pub(super) fn unknown(kind: &str, number: u64) -> Box<Problem> {
    damaged(format!("there is no {kind} with the number {number}"))
}

#[cold]
pub(super) fn past_limit(what: impl Into<String>) -> Box<Problem> {
    problem(Cause::Limit, what.into())
}

#[cold]
pub(super) fn invalid_layout(what: String) -> Box<Problem> {
    problem(Cause::DataLayout, what)
}

/// Fails unless `condition` holds.
#[inline]
pub(super) fn require(condition: bool, otherwise: &str) -> Result<()> {
    if condition {
        Ok(())
    } else {
        Err(damaged(otherwise))
    }
}

pub(super) trait At {
    /// Says at which bit a failure happened, unless that is known already.
    fn at(self, position: usize) -> Self;
}

impl<T> At for Result<T> {
    #[inline]
    fn at(self, position: usize) -> Self {
        self.map_err(|mut problem| {
            problem.position.get_or_insert(position);
            problem
        })
    }
}

impl Problem {
    /// `stream_offset` is where in the file the stream starts. `unfamiliar_producer` names the
    /// writer, if that may know more of the format than irpipe does.
    pub fn diagnostic(
        &self,
        stream_offset: usize,
        unfamiliar_producer: Option<&str>,
    ) -> Diagnostic {
        let offset = stream_offset + self.position.unwrap_or(0) / 8;
        let what = &self.what;
        match (self.cause, unfamiliar_producer) {
            (Cause::DataLayout, _) => Diagnostic::error(Code::InvalidDataLayout, what)
                .help("mend the layout in the program that wrote the file"),
            (Cause::Limit, _) => Diagnostic::error(
                Code::Limit,
                format!("the bitcode is past a limit at byte {offset}: {what}"),
            )
            .help("split the module, or give its inner parts names of their own"),
            (Cause::Damage, Some(producer)) => {
                let message = format!(
                    "irpipe cannot read this bitcode of {producer} at byte {offset}: {what}"
                );
                Diagnostic::error(Code::ReleaseMismatch, message)
                    .help("make text of it with that release's `llvm-dis`")
            }
            (Cause::Damage, None) => {
                let message = format!("the bitcode is damaged at byte {offset}: {what}");
                Diagnostic::error(Code::InvalidBitcode, message)
                    .help("make the file again, and copy it as binary data")
            }
        }
    }
}
