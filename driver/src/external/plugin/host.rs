//! The host's side: loads a library, and runs its passes as if they were linked in.

use std::error::Error;
use std::ffi::c_void;
use std::fmt;
use std::io::{self, Write};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use irpipe_ir::internal::is_as_read;
use irpipe_ir::{Code, Diagnostic, Module, Severity, Source};
use irpipe_passes::{
    Event, External, Failure, Fault, Options, Pipeline, Registry, Report, Step, TextJob,
    TextOutcome,
};
use libloading::Library;

use super::wire::{self, Request, Response, RunRequest};
use super::{Bytes, Call, VERSION};
use crate::os::UsageError;
use crate::os::allocator::ExhaustionHandler;
use crate::os::memory::exit_for_lack_of_memory;

type EntryPoint = unsafe extern "C" fn(u32, *const Call) -> u32;

/// Where the answer to one call goes.
struct Receiver<'a> {
    response: Option<Vec<u8>>,
    module: &'a mut dyn Write,
    /// Why the module could not be written.
    error: Option<io::Error>,
}

#[derive(Clone)]
struct Plugin {
    path: PathBuf,
    entry: EntryPoint,
    threads: Option<NonZero<usize>>,
}

/// Adds the passes of the library at `path`, which stays loaded until the process ends.
pub(crate) fn load(
    path: &Path,
    threads: Option<NonZero<usize>>,
    registry: &mut Registry,
) -> Result<(), UsageError> {
    const HOW: &str = "a plugin is a `cdylib` that registers passes with irpipe; `irpipe new-pass NAME` writes one";
    let refuse = |cause: &dyn fmt::Display| UsageError::cannot("load the plugin", path, cause);
    // A bare file name would be looked for among the system's libraries.
    let file = path.canonicalize().map_err(|cause| refuse(&cause))?;
    // SAFETY: loading runs the library's code, which is what the user asked for.
    let library = unsafe { Library::new(file) }
        .map_err(|error| refuse(error.source().unwrap_or(&error)).with_help(HOW))?;
    // Its threads and its panic hook outlive any call, so it must never be unloaded.
    let library: &Library = Box::leak(Box::new(library));
    // SAFETY: the symbol has this signature in every version.
    let entry = unsafe { library.get::<EntryPoint>(b"irpipe_plugin") };
    let entry =
        *entry.map_err(|_| refuse(&"it is a library, but no irpipe plugin").with_help(HOW))?;

    let plugin = Plugin {
        path: path.to_owned(),
        entry,
        threads,
    };
    let passes = match plugin.ask(&Request::List, &[], &mut io::sink()) {
        Ok(Response::Passes(passes)) if !passes.is_empty() => passes,
        Ok(_) => {
            let help = "if its passes are in another crate, link that with `use the_crate as _;`";
            return Err(refuse(&"it registers no pass").with_help(help));
        }
        Err(cause) => return Err(refuse(&cause)),
    };
    end_quietly_without_memory(library);
    let plugin = Arc::new(plugin);
    for pass in passes {
        registry.add_external(pass, plugin.clone())?;
    }
    Ok(())
}

/// Makes a lack of memory in the plugin end the run as one in the host does.
fn end_quietly_without_memory(library: &Library) {
    type OnExhaustion = extern "C" fn(ExhaustionHandler);
    // SAFETY: the plugin is of this version, in which the symbol has this signature.
    if let Ok(on_exhaustion) = unsafe { library.get::<OnExhaustion>(b"irpipe_on_exhaustion") } {
        on_exhaustion(exit_for_lack_of_memory);
    }
    // On any other allocator than irpipe's, Rust aborts. Unless it has printed a backtrace first,
    // `errno` still says why.
    #[cfg(unix)]
    {
        let on_abort = || {
            let callers = || std::backtrace::Backtrace::force_capture().to_string();
            if std::io::Error::last_os_error().raw_os_error() == Some(libc::ENOMEM)
                || callers().contains("handle_alloc_error")
            {
                exit_for_lack_of_memory();
            }
        };
        // SAFETY: `abort` raises the signal in its own thread, between calls of the host's
        // allocator, and the process ends either way.
        _ = unsafe { signal_hook::low_level::register(libc::SIGABRT, on_abort) };
    }
}

/// # Safety
/// `receiver` must point to a [`Receiver`] that nothing else is using, and the bytes must be alive.
unsafe extern "C" fn receive_response(receiver: *mut c_void, response: Bytes) {
    // SAFETY: the caller's promise.
    unsafe { (*receiver.cast::<Receiver>()).response = Some(response.get().to_vec()) };
}

/// # Safety
/// As for [`receive_response`].
unsafe extern "C" fn receive_module(receiver: *mut c_void, part: Bytes) -> bool {
    // SAFETY: the caller's promise.
    let (receiver, part) = unsafe { (&mut *receiver.cast::<Receiver>(), part.get()) };
    receiver.error = receiver.module.write_all(part).err();
    receiver.error.is_none()
}

/// # Safety
/// The bytes must be alive.
unsafe extern "C" fn evict(_part: Bytes) {
    #[cfg(target_os = "linux")]
    // SAFETY: the caller's promise.
    crate::os::mapping::evict(unsafe { _part.get() });
}

impl Plugin {
    /// Sends a request with the module `input`. The one that comes back is written to `output`.
    fn ask(&self, request: &Request, input: &[u8], output: &mut dyn Write) -> io::Result<Response> {
        let request = serde_json::to_vec(request).expect("a request is plain data");
        let mut receiver = Receiver {
            response: None,
            module: output,
            error: None,
        };
        let call = Call {
            request: Bytes::new(&request),
            module: Bytes::new(input),
            evict,
            receiver: (&raw mut receiver).cast(),
            write: receive_module,
            reply: receive_response,
        };
        // SAFETY: all that `call` points to outlives the call, and a plugin of another version does
        // not read it.
        let version = unsafe { (self.entry)(VERSION, &call) };
        if version != VERSION {
            return Err(io::Error::other(format!(
                "it was built with another version of irpipe; rebuild it with {}",
                env!("CARGO_PKG_VERSION")
            )));
        }
        if let Some(error) = receiver.error {
            return Err(error);
        }
        let Some(response) = receiver.response else {
            return Err(io::Error::other("it gave no answer"));
        };
        match serde_json::from_slice(&response) {
            Ok(Response::Refused(reason)) => Err(io::Error::other(reason)),
            Ok(response) => Ok(response),
            Err(error) => Err(io::Error::other(format!(
                "its answer makes no sense: {error}"
            ))),
        }
    }

    fn request_for(&self, steps: &[Step], release: Option<u32>, options: &Options) -> RunRequest {
        RunRequest {
            pipeline: Pipeline::from_iter(steps.iter().cloned()).to_string(),
            position: steps[0].position(),
            pipeline_length: steps[0].pipeline_length(),
            options: options.clone(),
            release,
            threads: self.threads,
        }
    }

    /// The module as it is sent to the plugin, whose first pass is `first`.
    fn input_for(&self, module: &Module, first: &Step) -> Arc<Source> {
        let name = format!("<module before {first}>");
        match module.source() {
            // Nothing has changed yet, so messages can point into the user's own file.
            Some(source) if first.position() == 1 && is_as_read(module) => source.clone(),
            // Bitcode drops the types and metadata that nothing uses, which only text can have
            // brought in.
            None if let Some(bitcode) = super::as_bitcode(module) => Source::new(name, bitcode),
            _ => Source::new(name, module.to_string()),
        }
    }

    /// An error is a fault of the plugin as a whole. That of one of its passes is in the report.
    fn try_run(
        &self,
        steps: &[Step],
        module: &mut Module,
        options: &Options,
    ) -> Result<Report, Vec<Diagnostic>> {
        let fault = |cause: &dyn fmt::Display| {
            let message = format!("{self} failed: {cause}");
            vec![Diagnostic::error(Code::InvalidPass, message)]
        };
        let input = self.input_for(module, &steps[0]);
        let request = Request::Run(self.request_for(steps, Some(module.release()), options));
        // Most passes leave the size about as it was, and growing a buffer means copying it.
        let mut text = Vec::with_capacity(input.text().len() * 9 / 8);
        let response = self.ask(&request, input.text(), &mut text);
        let Response::Ran(report) = response.map_err(|error| fault(&error))? else {
            return Err(fault(&"it answered another question"));
        };

        let mut report = unpack_report(report, &input);
        if let Some(failure) = report.failure() {
            report.fail(failure.clone().with_output(Source::new("after.ll", text)));
        } else if super::may_change(steps) || !text.is_empty() {
            let output = Source::new(super::output_name(&steps[steps.len() - 1]), text);
            let release = module.release();
            // The old module goes first, so that the new one can have its memory.
            *module = Module::new();
            (*module, _) = Module::read(output, Some(release))?;
            // The plugin may have been given the user's own file, summary and all.
            module.remove_summary();
        }
        Ok(report)
    }
}

impl External for Plugin {
    fn run(&self, steps: &[Step], module: &mut Module, options: &Options) -> Report {
        self.try_run(steps, module, options)
            .unwrap_or_else(|diagnostics| {
                let mut report = Report::default();
                report.fail(Failure::of_pass(
                    &steps[0],
                    Fault::ReturnedError,
                    diagnostics,
                ));
                report
            })
    }

    fn is_plugin(&self) -> bool {
        true
    }

    fn run_on_text(&self, steps: &[Step], job: &TextJob) -> Option<TextOutcome> {
        // The plugin holds on to the text, and is never unloaded.
        std::mem::forget(job.source.clone());
        let request = self.request_for(steps, job.release, job.options);
        let request = Request::RunOnText(request, job.prints);
        let Ok(Response::Ran(report)) = self.ask(&request, job.source.text(), &mut io::sink())
        else {
            return None;
        };
        let plugin = self.clone();
        Some(TextOutcome {
            report: unpack_report(report, job.source),
            write: Box::new(move |out| plugin.ask(&Request::Write, &[], out).map(drop)),
        })
    }
}

impl fmt::Display for Plugin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the plugin `{}`", self.path.display())
    }
}

/// `input` is what the plugin was given.
fn unpack_report(packed: wire::Report, input: &Arc<Source>) -> Report {
    let sources: Vec<_> = packed
        .sources
        .into_iter()
        .map(|wire::Source(name, text)| Source::new(name, text))
        .collect();
    let unpack = |diagnostic| unpack_diagnostic(diagnostic, input, &sources);
    let mut report = Report::default();
    for event in packed.events {
        report.push(match event {
            wire::Event::Text(text) => Event::Text(text),
            wire::Event::Diagnostic(diagnostic) => Event::Diagnostic(unpack(diagnostic)),
        });
    }
    for wire::Statistic(pass, what, count) in packed.statistics {
        report.count(&pass, &what, count);
    }
    report.skip(packed.skipped_functions);
    if let Some(wire::Failure(blame, diagnostics)) = packed.failure {
        let diagnostics = diagnostics.into_iter().map(unpack).collect();
        report.fail(Failure::new(blame, diagnostics));
    }
    report
}

fn unpack_diagnostic(
    packed: wire::Diagnostic,
    input: &Arc<Source>,
    sources: &[Arc<Source>],
) -> Diagnostic {
    let severity = match packed.severity.as_str() {
        "error" => Severity::Error,
        "warning" => Severity::Warning,
        _ => Severity::Note,
    };
    let code = Code::from_keyword(&packed.code).unwrap_or(Code::Custom);
    let mut diagnostic = Diagnostic::new(severity, code, packed.message);
    for label in packed.labels {
        let source = label.source.map_or(Some(input), |index| sources.get(index));
        if let Some(source) = source
            && source.text().get(label.range.clone()).is_some()
        {
            diagnostic = diagnostic.label_in(source, label.range, label.is_printed, label.text);
        }
    }
    if let Some(function) = packed.function {
        diagnostic = diagnostic.in_function(function);
    }
    diagnostic = packed.notes.into_iter().fold(diagnostic, Diagnostic::note);
    packed.helps.into_iter().fold(diagnostic, Diagnostic::help)
}
