//! The host's side: loads a library, and runs its passes as if they were linked in.

use std::cmp::Ordering;
use std::error::Error;
use std::ffi::c_void;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use irpipe_ir::{Code, Diagnostic, Module, Source};
use irpipe_passes::{External, Failure, Fault, Options, Registry, Report, Step};
use libloading::Library;

use super::wire::{Request, Response, Run};
use super::{ABI_VERSION, Bytes, Call};
use crate::cli::UsageError;

type Entry = unsafe extern "C" fn(u32, *const Call) -> u32;
/// The response and the module.
type Reply = Option<(Vec<u8>, Vec<u8>)>;

struct Plugin {
    path: PathBuf,
    entry: Entry,
    threads: Option<usize>,
}

/// Adds the passes of the library at `path`, which stays loaded until the process ends.
pub(crate) fn load(
    path: &Path,
    threads: Option<usize>,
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
    let entry = unsafe { library.get::<Entry>(b"irpipe_plugin") };
    let entry =
        *entry.map_err(|_| refuse(&"it is a library, but no irpipe plugin").with_help(HOW))?;

    let plugin = Arc::new(Plugin {
        path: path.to_owned(),
        entry,
        threads,
    });
    match plugin
        .ask(&Request::List, &[])
        .map_err(|cause| refuse(&cause))?
    {
        (Response::Passes(passes), _) if !passes.is_empty() => Ok(passes
            .into_iter()
            .try_for_each(|pass| registry.add_external(pass, plugin.clone()))?),
        _ => Err(refuse(&"it registers no pass")
            .with_help("if its passes are in another crate, link that with `use the_crate as _;`")),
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
        let (request, mut reply): (_, Reply) = (
            serde_json::to_vec(request).expect("a request is plain data"),
            None,
        );
        let receiver = (&raw mut reply).cast();
        let call = Call {
            request: Bytes::new(&request),
            module: Bytes::new(module),
            receiver,
            reply: receive,
        };
        // SAFETY: all that `call` points to outlives the call, and a plugin of another version does not read it.
        let version = unsafe { (self.entry)(ABI_VERSION, &call) };
        let versions = format!(
            "it has version {version} of the plugin interface, and this irpipe has {ABI_VERSION}"
        );
        match version.cmp(&ABI_VERSION) {
            Ordering::Less => return Err(versions + "; rebuild the plugin"),
            Ordering::Greater => return Err(versions + "; use a newer irpipe"),
            Ordering::Equal => {}
        }
        let (response, module) = reply.ok_or("it gave no answer")?;
        match serde_json::from_slice(&response)
            .map_err(|error| format!("its answer makes no sense: {error}"))?
        {
            Response::Refused(reason) => Err(reason),
            response => Ok((response, module)),
        }
    }

    fn try_run(
        &self,
        steps: &[Step],
        module: &mut Module,
        options: &Options,
    ) -> Result<Report, Vec<Diagnostic>> {
        let fault = |cause: &dyn fmt::Display| {
            vec![Diagnostic::error(
                Code::InvalidPass,
                format!("{self} failed: {cause}"),
            )]
        };
        let first = &steps[0];
        let last = &steps[steps.len() - 1];
        let input = match module.source() {
            // Nothing has run yet, so messages can point into the user's own file.
            Some(source) if first.position() == 1 => source.clone(),
            _ => {
                let mut text = Vec::new();
                module.write_to(&mut text).map_err(|cause| fault(&cause))?;
                Source::new(format!("<module before {first}>"), text)
            }
        };
        let run = Run {
            pipeline: steps
                .iter()
                .map(Step::to_string)
                .collect::<Vec<_>>()
                .join(","),
            position: first.position(),
            pipeline_length: first.pipeline_length(),
            options: options.clone(),
            release: module.release(),
            threads: self.threads,
        };
        let (Response::Ran(report), text) = self
            .ask(&Request::Run(run), input.text())
            .map_err(|cause| fault(&cause))?
        else {
            return Err(fault(&"it answered another question"));
        };
        let mut report = report.unpack(&input);
        if let Some(failure) = report.failure() {
            report.fail(failure.clone().with_output(Source::new("after.ll", text)));
        } else if steps.iter().any(|step| !step.pass().is_read_only()) {
            (*module, _) = Module::parse(
                Source::new(super::output_name(last), text),
                Some(module.release()),
            )?;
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
