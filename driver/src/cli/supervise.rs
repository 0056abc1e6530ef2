//! Runs a reduction so that a deadline or Ctrl-C ends it with the best so far, even if a pass never returns.
//!
//! The search stays on the calling thread, which with `-j1` is the only one that may use the pool. A second thread
//! draws the progress line and, if the search does not stop when asked, saves the result and ends the process.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use irpipe_ir::{Module, Source};

const TICK: Duration = Duration::from_millis(100);
/// How long a test may go on once the search has been asked to stop.
const GRACE: Duration = Duration::from_secs(1);

/// How far a search has come.
#[derive(Clone)]
pub(super) struct Progress {
    pub(super) best: Arc<Source>,
    pub(super) tests: usize,
    /// Whether the search was stopped with candidates left.
    pub(super) is_cut_short: bool,
}

pub(super) fn count_lines(source: &Source) -> usize {
    source.text().iter().filter(|&&byte| byte == b'\n').count()
}

/// Has `search` look for a module that passes `test`, then calls `conclude` once and returns its exit status.
pub(super) fn supervise(
    start: Arc<Source>,
    budget: Duration,
    mut test: impl FnMut(&Module) -> bool,
    search: impl FnOnce(&mut dyn FnMut(&Module) -> ControlFlow<(), bool>) -> Module,
    conclude: impl Fn(&Progress) -> u8 + Sync,
) -> u8 {
    let began = Instant::now();
    let is_interrupted = Arc::new(AtomicBool::new(false));
    for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM] {
        // Without the handler the search still runs, and Ctrl-C ends it as it ends any program.
        _ = signal_hook::flag::register(signal, is_interrupted.clone());
    }
    let must_stop = || is_interrupted.load(Ordering::Relaxed) || began.elapsed() >= budget;
    let progress = Mutex::new(Progress {
        best: start,
        tests: 0,
        is_cut_short: false,
    });
    let progress = || progress.lock().unwrap_or_else(PoisonError::into_inner);
    let (searching, ticks) = mpsc::channel::<()>();

    std::thread::scope(|scope| {
        let conclude = &conclude;
        let must_stop = &must_stop;
        let progress = &progress;
        scope.spawn(move || {
            // The line draws itself only on a terminal.
            let line = ProgressBar::new_spinner();
            let mut asked = None;
            while ticks.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                let now = progress().clone();
                if must_stop() && asked.get_or_insert_with(Instant::now).elapsed() >= GRACE {
                    line.finish_and_clear();
                    std::process::exit(
                        conclude(&Progress {
                            is_cut_short: true,
                            ..now
                        })
                        .into(),
                    );
                }
                if !line.is_hidden() {
                    line.set_message(format!(
                        "reducing: {} lines after {} tests",
                        count_lines(&now.best),
                        now.tests
                    ));
                }
            }
            line.finish_and_clear();
        });
        search(&mut |candidate| {
            // Ctrl-C reaches a test command too, so a verdict that it overlaps means nothing.
            let verdict = (!must_stop())
                .then(|| test(candidate))
                .filter(|_| !is_interrupted.load(Ordering::Relaxed));
            let mut progress = progress();
            progress.tests = progress.tests + usize::from(verdict.is_some());
            progress.is_cut_short = verdict.is_none();
            if let (Some(true), Some(source)) = (verdict, candidate.source()) {
                progress.best = source.clone();
            }
            verdict.map_or(ControlFlow::Break(()), ControlFlow::Continue)
        });
        drop(searching);
    });
    conclude(&progress())
}
