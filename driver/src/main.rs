//! The stock driver, with the built-in passes.

#[cfg(not(feature = "global-allocator"))]
#[global_allocator]
static ALLOCATOR: irpipe::Allocator = irpipe::Allocator::new();

fn main() -> std::process::ExitCode {
    irpipe::main()
}
