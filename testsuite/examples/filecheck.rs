//! `FileCheck` for the lit tests, so that they run without LLVM.

use clap::Parser;
use litcheck_core::Input;
use litcheck_core::diagnostics::{DiagResult, IntoDiagnostic};
use litcheck_filecheck::{Config, Options, Test};

#[derive(Parser)]
struct Arguments {
    checks: Input,
    #[arg(long, default_value = "-")]
    input_file: Input,
    #[command(flatten)]
    options: Options,
}

fn main() -> DiagResult<()> {
    let Arguments {
        checks,
        input_file,
        options,
    } = Arguments::parse();
    let config = Config {
        options,
        ..Config::default()
    };
    let load = |input: Input| {
        input
            .into_source(true, config.source_manager())
            .into_diagnostic()
    };
    Test::new(load(checks)?, &config)
        .verify(load(input_file)?)
        .map(drop)
}
