//! Runs a reduction so that a deadline or Ctrl-C ends it with the best so far, even if a pass never
//! returns.
//!
//! The search stays on the calling thread, which with `-j1` is the only one that may use the pool.
//! A second thread draws the progress line and, if the search does not stop when asked, saves the
//! result and ends the process.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use irpipe_ir::{Module, Source};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::os::cleanup;

/// How often the progress line is drawn.
const TICK: Duration = Duration::from_millis(100);
/// How long a test may go on once the search has been asked to stop.
const GRACE: Duration = Duration::from_secs(1);

/// How far a search has come.
#[derive(Clone)]
pub(crate) struct Progress {
    pub(crate) best: Arc<Source>,
    pub(crate) tests: usize,
    /// Whether the search was stopped with candidates left.
    pub(crate) is_cut_short: bool,
}

pub(crate) fn count_lines(source: &Source) -> usize {
    memchr::memchr_iter(b'\n', source.text()).count()
}

/// Has `search` look for a module that passes `test`, then calls `conclude` once and returns its
/// exit status.
pub(crate) fn supervise(
    start: Arc<Source>,
    budget: Duration,
    mut test: impl FnMut(&Module) -> bool,
    search: impl FnOnce(&mut dyn FnMut(&Module) -> ControlFlow<(), bool>) -> Module,
    conclude: impl Fn(&Progress) -> u8 + Sync,
) -> u8 {
    let supervisor = Supervisor::new(start, budget);
    let (searching, search_ended) = mpsc::channel();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            if let Some(progress) = supervisor.watch(search_ended) {
                cleanup::exit(conclude(&progress));
            }
        });
        search(&mut |candidate| supervisor.try_candidate(candidate, &mut test));
        drop(searching);
    });
    conclude(&supervisor.progress())
}

/// What the searching thread and the watching thread share.
struct Supervisor {
    began: Instant,
    budget: Duration,
    is_interrupted: Arc<AtomicBool>,
    progress: Mutex<Progress>,
}

impl Supervisor {
    fn new(start: Arc<Source>, budget: Duration) -> Self {
        let is_interrupted = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            // Without the handler the search still runs, and ends only with its budget.
            _ = signal_hook::flag::register(signal, is_interrupted.clone());
        }
        cleanup::defer_exit();
        let progress = Progress {
            best: start,
            tests: 0,
            is_cut_short: false,
        };
        Self {
            began: Instant::now(),
            budget,
            is_interrupted,
            progress: Mutex::new(progress),
        }
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_interrupted(&self) -> bool {
        self.is_interrupted.load(Ordering::Relaxed)
    }

    fn must_stop(&self) -> bool {
        self.is_interrupted() || self.began.elapsed() >= self.budget
    }

    fn try_candidate(
        &self,
        candidate: &Module,
        test: &mut impl FnMut(&Module) -> bool,
    ) -> ControlFlow<(), bool> {
        let verdict = (!self.must_stop()).then(|| test(candidate));
        let mut progress = self.progress();
        // Ctrl-C ends a test command too, so a verdict that it overlaps means nothing.
        let (Some(is_interesting), false) = (verdict, self.is_interrupted()) else {
            progress.is_cut_short = true;
            return ControlFlow::Break(());
        };
        progress.tests += 1;
        if is_interesting && let Some(source) = candidate.source() {
            progress.best = source.clone();
        }
        ControlFlow::Continue(is_interesting)
    }

    /// Draws the progress until the search ends. Returns the best so far if it gave up waiting for
    /// that.
    fn watch(&self, search_ended: Receiver<()>) -> Option<Progress> {
        // The line draws itself only on a terminal.
        let line = ProgressBar::new_spinner();
        let mut asked_to_stop = None;
        let mut abandoned = None;
        while abandoned.is_none()
            && search_ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout)
        {
            let progress = self.progress().clone();
            if !line.is_hidden() {
                let lines = count_lines(&progress.best);
                line.set_message(format!(
                    "reducing: {lines} lines after {} tests",
                    progress.tests
                ));
            }
            if self.must_stop() && asked_to_stop.get_or_insert_with(Instant::now).elapsed() >= GRACE
            {
                abandoned = Some(Progress {
                    is_cut_short: true,
                    ..progress
                });
            }
        }
        line.finish_and_clear();
        abandoned
    }
}
