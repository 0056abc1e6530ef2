//! What the main job and `irpipe reduce` share: the passes, the input and the options.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use irpipe_ir::{Code, Diagnostic, Module, Set, Site, Source};
use irpipe_passes::{Failure, Options, Pipeline, Registry};

use super::arguments::JobArguments;
use super::outside::Outside;
use super::{UsageError, dot, input};
use crate::Postmortem;
use crate::render::emit;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

pub(super) struct Job<'a> {
    pub(super) arguments: &'a JobArguments,
    pub(super) registry: Registry,
    pub(super) options: Options,
    has_llvm_plugin: bool,
}

/// Told by the name of its entry point, since it cannot be loaded without LLVM.
fn is_llvm_plugin(path: &Path) -> bool {
    let has =
        |library: &[u8], symbol: &str| memchr::memmem::find(library, symbol.as_bytes()).is_some();
    path.is_file()
        && std::fs::read(path).is_ok_and(|library| {
            !has(&library, "irpipe_plugin") && has(&library, "llvmGetPassPluginInfo")
        })
}

impl<'a> Job<'a> {
    /// Starts the threads and loads the plugins.
    pub(super) fn new(
        arguments: &'a JobArguments,
        mut registry: Registry,
    ) -> Result<Self, UsageError> {
        let threads = arguments.jobs.map(|jobs| usize::from(jobs.get()));
        super::start_threads(arguments.jobs)?;
        let mut llvm_plugins = Vec::new();
        for path in Set::from_iter(&arguments.load_pass_plugin) {
            match is_llvm_plugin(path) {
                // A bare file name would be looked for among the system's libraries.
                true => llvm_plugins.push(Path::new(".").join(path)),
                false => crate::plugin::load(path, threads, &mut registry)?,
            }
        }
        let has_llvm_plugin = !llvm_plugins.is_empty();
        let timeout = arguments.pass_timeout.unwrap_or(DEFAULT_TIMEOUT);
        Outside {
            opt_path: arguments.opt_path.clone(),
            llvm_plugins,
            timeout,
        }
        .register(&mut registry)?;
        dot::register(&mut registry)?;
        let options = Options::default()
            .ignore_optnone(arguments.ignore_optnone)
            .check_behavior(arguments.check_behavior.then_some(arguments.seed));
        Ok(Self {
            arguments,
            registry,
            options,
            has_llvm_plugin,
        })
    }

    /// The pipeline; or none, once its fault has been shown.
    pub(super) fn pipeline(&self) -> Option<Pipeline> {
        let text = self.arguments.passes.as_str();
        let show = |error: irpipe_passes::PipelineError| {
            let fault = Diagnostic::error(Code::InvalidPass, error.to_string())
                .label(Site::Source(error.span()), "");
            let hint = self
                .has_llvm_plugin
                .then_some("the passes of a C++ plugin are named inside `opt<...>`");
            let fault = error
                .help()
                .into_iter()
                .chain(hint)
                .fold(fault, Diagnostic::help);
            emit(
                [&fault.locate_in(&Source::new("-passes", text))],
                self.arguments.diagnostics_format,
            );
        };
        Pipeline::parse(text, &self.registry).map_err(show).ok()
    }

    /// The input; or none, once its faults have been shown.
    pub(super) fn read(&self) -> Result<Option<(Arc<Source>, Module)>, UsageError> {
        let JobArguments {
            input,
            llvm_version,
            diagnostics_format,
            ..
        } = self.arguments;
        Ok(
            input::parse(input, *llvm_version, *diagnostics_format)?.map(|(module, warnings)| {
                emit(&warnings, *diagnostics_format);
                (module.source().expect("it was parsed").clone(), module)
            }),
        )
    }

    /// The input as it was before any pass ran.
    pub(super) fn read_again(&self, source: &Arc<Source>) -> Option<Module> {
        Module::parse(source.clone(), self.arguments.llvm_version)
            .ok()
            .map(|(module, _)| module)
    }

    pub(super) fn postmortem(
        &self,
        source: &Arc<Source>,
        pipeline: &Pipeline,
        failure: &Failure,
    ) -> Option<Postmortem> {
        Postmortem::new(
            failure.blame().and_then(|_| self.read_again(source))?,
            pipeline,
            &self.options,
            failure,
        )
    }

    /// The flags that run one pass as this job ran it, on a module of this release.
    pub(super) fn flags_for(&self, pass: &str, release: u32) -> Vec<String> {
        let JobArguments {
            load_pass_plugin,
            opt_path,
            pass_timeout,
            ignore_optnone,
            check_behavior,
            seed,
            ..
        } = self.arguments;
        let others = [
            opt_path
                .as_ref()
                .map(|path| format!("-opt-path={}", path.display())),
            pass_timeout.map(|timeout| format!("-pass-timeout={}", timeout.as_secs_f64())),
            // What shows the release does not survive reduction.
            (release != Module::new().release()).then(|| format!("-llvm-version={release}")),
            ignore_optnone.then(|| "-ignore-optnone".into()),
            check_behavior.then(|| "-check-behavior".into()),
            (*seed != 0).then(|| format!("-seed={seed}")),
            Some(format!("-passes={pass}")),
        ];
        let plugins = load_pass_plugin
            .iter()
            .map(|path| format!("-load-pass-plugin={}", path.display()));
        plugins.chain(others.into_iter().flatten()).collect()
    }
}
