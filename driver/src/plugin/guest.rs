//! The plugin's side: answers the host with the passes that are linked into this library.

use std::error::Error;

use irpipe_ir::{Module, Source};
use irpipe_passes::{Pipeline, Registry};

use super::wire::{Request, Response, Run, WireReport};

/// Returns the response and the module that goes with it.
pub(super) fn serve(request: &[u8], module: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let mut output = Vec::new();
    let response = respond(request, module, &mut output)
        .unwrap_or_else(|error| Response::Refused(error.to_string()));
    (
        serde_json::to_vec(&response).expect("a response is plain data"),
        output,
    )
}

fn respond(request: &[u8], text: &[u8], output: &mut Vec<u8>) -> Result<Response, Box<dyn Error>> {
    let registry = Registry::linked().map_err(|error| error.message().to_owned())?;
    let Request::Run(Run {
        pipeline,
        position,
        pipeline_length,
        options,
        release,
        threads,
    }) = serde_json::from_slice(request)?
    else {
        return Ok(Response::Passes(registry.added_passes().cloned().collect()));
    };
    if let Some(threads) = threads {
        // This fails from the second request on, when the pool is already as asked.
        _ = crate::threads::configure(threads);
    }
    let pipeline = Pipeline::parse(&pipeline, &registry)?.placed_at(position, pipeline_length);
    let input = Source::new("<input>", text);
    let (mut module, _) = Module::parse(input.clone(), Some(release)).map_err(|errors| {
        errors
            .iter()
            .take(1)
            .map(|error| format!("it cannot read the module: {error}"))
            .collect::<String>()
    })?;
    let report = pipeline.run_with(&mut module, &options, &[]);
    if report.failure().is_some()
        || pipeline
            .steps()
            .iter()
            .any(|step| !step.pass().is_read_only())
    {
        module.write_to(output)?;
    }
    Ok(Response::Ran(WireReport::pack(&report, &input)))
}
