//! The host's side: loads a library, and runs its passes as if they were linked in.

use std::error::Error;
use std::ffi::c_void;
use std::fmt;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use irpipe_ir::{Code, Diagnostic, Module, Severity, Source};
use irpipe_passes::{Event, External, Failure, Fault, Options, Pipeline, Registry, Report, Step};
use libloading::Library;

use super::wire::{self, Request, Response, RunRequest};
use super::{Bytes, Call, VERSION};
use crate::os::UsageError;
use crate::os::allocator::ExhaustionHandler;
use crate::os::memory::exit_for_lack_of_memory;

type EntryPoint = unsafe extern "C" fn(u32, *const Call) -> u32;
/// The response and the module.
type Reply = Option<(Vec<u8>, Vec<u8>)>;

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
    let passes = match plugin.ask(&Request::List, &[]) {
        Ok((Response::Passes(passes), _)) if !passes.is_empty() => passes,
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
/// `receiver` must point to a [`Reply`] that nothing else is using, and the bytes must be alive.
unsafe extern "C" fn receive(receiver: *mut c_void, response: Bytes, module: Bytes) {
    // SAFETY: the caller's promise.
    unsafe { *receiver.cast::<Reply>() = Some((response.get().to_vec(), module.get().to_vec())) };
}

impl Plugin {
    fn ask(&self, request: &Request, module: &[u8]) -> Result<(Response, Vec<u8>), String> {
        let request = serde_json::to_vec(request).expect("a request is plain data");
        let mut reply: Reply = None;
        let receiver = (&raw mut reply).cast();
        let call = Call {
            request: Bytes::new(&request),
            module: Bytes::new(module),
            receiver,
            reply: receive,
        };
        // SAFETY: all that `call` points to outlives the call, and a plugin of another version does
        // not read it.
        let version = unsafe { (self.entry)(VERSION, &call) };
        if version != VERSION {
            return Err(format!(
                "it was built with another version of irpipe; rebuild it with {}",
                env!("CARGO_PKG_VERSION")
            ));
        }
        let (response, module) = reply.ok_or("it gave no answer")?;
        match serde_json::from_slice(&response)
            .map_err(|error| format!("its answer makes no sense: {error}"))?
        {
            Response::Refused(reason) => Err(reason),
            response => Ok((response, module)),
        }
    }

    /// The module as it is sent to the plugin, whose first pass is `first`.
    fn input_for(&self, module: &Module, first: &Step) -> Arc<Source> {
        let name = format!("<module before {first}>");
        match module.source() {
            // Nothing has run yet, so messages can point into the user's own file.
            Some(source) if first.position() == 1 => source.clone(),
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
        let fault = |cause: String| {
            vec![Diagnostic::error(
                Code::InvalidPass,
                format!("{self} failed: {cause}"),
            )]
        };
        let first = &steps[0];
        let input = self.input_for(module, first);
        let request = Request::Run(RunRequest {
            pipeline: Pipeline::from_iter(steps.iter().cloned()).to_string(),
            position: first.position(),
            pipeline_length: first.pipeline_length(),
            options: options.clone(),
            release: module.release(),
            threads: self.threads,
        });
        let (Response::Ran(report), text) = self.ask(&request, input.text()).map_err(fault)? else {
            return Err(fault("it answered another question".into()));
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
