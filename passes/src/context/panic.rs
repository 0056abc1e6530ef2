//! Turns a panic in a pass into a diagnostic that says where it was raised.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use irpipe_ir::{Code, Diagnostic, Result};

use crate::Fault;

/// Why a pass did not finish.
pub(crate) struct Stop {
    pub(crate) fault: Fault,
    pub(crate) error: Diagnostic,
    pub(crate) raised_at: Option<String>,
}

impl Stop {
    /// Carries on, on this thread, what stopped a part of a pass on another: returns its error, or
    /// goes on panicking.
    pub(crate) fn resume(self) -> Diagnostic {
        if self.fault == Fault::Panicked {
            RAISED_AT.set(self.raised_at);
            panic::resume_unwind(Box::new(self.error.message().to_owned()));
        }
        self.error
    }
}

thread_local! {
    static IS_IN_PASS: Cell<bool> = const { Cell::new(false) };
    /// Only the hook is told where a panic was raised.
    static RAISED_AT: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Runs the code of a pass. Panics elsewhere in the program still reach the hook that was there
/// before.
pub(crate) fn catch<T>(work: impl FnOnce() -> Result<T>) -> Result<T, Stop> {
    static INSTALL_HOOK: Once = Once::new();
    INSTALL_HOOK.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if IS_IN_PASS.get() {
                RAISED_AT.set(info.location().map(ToString::to_string))
            } else {
                previous(info)
            }
        }));
    });

    let was_in_pass = IS_IN_PASS.replace(true);
    // What the pass leaves half done is still well-formed storage, and is only looked at to report
    // the failure.
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IS_IN_PASS.set(was_in_pass);
    match outcome {
        Ok(result) => result.map_err(|error| Stop {
            fault: Fault::ReturnedError,
            error,
            raised_at: None,
        }),
        Err(payload) => {
            let text = payload
                .downcast_ref::<&str>()
                .copied()
                .or(payload.downcast_ref::<String>().map(String::as_str));
            let error = Diagnostic::error(Code::Panic, text.unwrap_or("a panic without a message"));
            Err(Stop {
                fault: Fault::Panicked,
                error,
                raised_at: RAISED_AT.take(),
            })
        }
    }
}
