//! The stock driver, with the built-in passes.

fn main() -> std::process::ExitCode {
    irpipe::main()
}
