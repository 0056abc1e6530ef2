//! A driver of one's own: all of irpipe's command line, with the example plugins linked in.

mod count_calls;
mod faulty;
mod loop_report;
mod mul_to_shift;

fn main() -> std::process::ExitCode {
    irpipe::main()
}
