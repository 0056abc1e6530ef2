//! Comparing two whole runs of `main`, by what they print and how they end.
//!
//! This reaches code that made-up inputs seldom do. Here addresses are plain numbers, since real
//! programs hash and sort them. So before a difference is reported the old program runs again with
//! its objects laid out another way, and must do just the same.

use std::cell::RefCell;
use std::io;

use irpipe_ir::{Code, Diagnostic, Global, Module, Severity};

use super::plan::Subject;
use super::search::reason_for;
use super::{Context, Finding};
use crate::decode::DecodedModule;
use crate::libc::Library;
use crate::machine::{KnownGlobals, Machine, Mode, Trace};
use crate::memory::Placement;
use crate::process::Process;
use crate::{ProgramPoint, Stop, with_label};

/// The old program may take this many steps for each of its instructions, so that a small one that
/// never ends costs little.
const STEPS_PER_INSTRUCTION: u64 = 1000;
const MOST_STEPS: u64 = 50_000_000;
/// The new program gets this many times what the old one took, and some steps more.
const NEW_ALLOWANCE: u64 = 8;
const SPARE_STEPS: u64 = 100_000;
const MOST_BYTES: usize = 64 << 20;

/// All that is known of one run.
struct Execution {
    /// The exit status, or why there is none.
    ending: Result<i32, Stop>,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    steps: u64,
    end: Option<ProgramPoint>,
    trace: Trace,
    doubt: Option<&'static str>,
    relied_on_library: bool,
}

impl Execution {
    fn of(
        decoded: &DecodedModule<'_>,
        main: Global,
        mode: Mode,
        placement: Placement,
        steps: u64,
    ) -> Self {
        let environment = RefCell::default();
        let known = KnownGlobals::default();
        let mut stdout = Vec::new();
        let mut stderr = Vec::new();
        let mut machine = Machine::new(decoded, &environment, &known, mode);
        machine.reset(steps, MOST_BYTES, 0);
        machine.memory.placement = placement;
        machine.attach(Library::new(io::empty(), &mut stdout, &mut stderr));
        let mut process = Process { machine };
        let ending = process.run_main(main);
        let machine = &mut process.machine;
        let steps = steps - machine.steps_left;
        let end = machine.program_point();
        let trace = std::mem::take(&mut machine.trace);
        let open_branch = trace
            .open_choices
            .first()
            .map(|_| "a branch on a value that LLVM leaves open");
        let doubt = machine.doubt.or(open_branch);
        let relied_on_library = machine.relied_on_library;
        drop(process);
        Self {
            ending,
            stdout,
            stderr,
            steps,
            end,
            trace,
            doubt,
            relied_on_library,
        }
    }

    fn is_like(&self, other: &Self) -> bool {
        self.ending.as_ref().ok() == other.ending.as_ref().ok()
            && self.stdout == other.stdout
            && self.stderr == other.stderr
    }
}

pub(super) fn test(context: &Context<'_>, main: &Subject) -> Finding {
    let modules = context.modules();
    let instructions: usize = modules
        .old
        .functions()
        .map(|f| f.instruction_capacity())
        .sum();
    let steps = context.scaled((instructions as u64 * STEPS_PER_INSTRUCTION).min(MOST_STEPS));
    let run_old = |placement| {
        Execution::of(
            context.decoded.old,
            main.function.old,
            Mode::Before,
            placement,
            steps,
        )
    };

    let old = run_old(Placement::Upwards);
    if let Err(stop) = &old.ending {
        return inconclusive(match stop {
            Stop::Undefined(fault) => {
                format!("undefined behaviour in the old code: {}", fault.what)
            }
            Stop::Abort(how) => how.clone(),
            _ => reason_for(stop),
        });
    }
    let new_steps = old
        .steps
        .saturating_mul(NEW_ALLOWANCE)
        .saturating_add(SPARE_STEPS);
    let new = Execution::of(
        context.decoded.new,
        main.function.new,
        Mode::After,
        Placement::Upwards,
        new_steps,
    );
    let mut finding = Finding::default();
    if !old.is_like(&new) {
        if let Err(stop @ (Stop::NotModelled(_) | Stop::Limit(_))) = &new.ending {
            return inconclusive(format!("{} in the new code", reason_for(stop)));
        }
        if !run_old(Placement::Downwards).is_like(&old) {
            return inconclusive("output that depends on addresses".into());
        }
        let may_be_rewrite =
            main.has_library_rewrites && (old.relied_on_library || new.relied_on_library);
        if let Some(doubt) = old
            .doubt
            .or(may_be_rewrite.then_some("a library call that LLVM may have rewritten"))
        {
            let warning = describe(Severity::Warning, modules.new, &old, &new);
            finding.suspicion = Some(warning.note(format!(
                "this is no proof, since the old program has {doubt}"
            )));
            return finding;
        }
        finding.difference = Some(describe(Severity::Error, modules.new, &old, &new));
    }
    finding
        .blocks_run
        .extend(old.trace.edges.iter().map(|edge| (edge.function, edge.to)));
    finding
}

fn inconclusive(obstacle: String) -> Finding {
    Finding {
        obstacle: Some(obstacle),
        ..Finding::default()
    }
}

fn describe(severity: Severity, module: &Module, old: &Execution, new: &Execution) -> Diagnostic {
    let headline = |kind: &str| {
        Diagnostic::new(severity, Code::Behavior, format!("the program {kind}"))
            .in_function("@main".into())
    };
    let at_end = |error: Diagnostic, text: String| match new.end {
        Some(at) => with_label(error, module, at, &text),
        None => error.note(text),
    };
    let old_status = old.ending.as_ref().ok().copied().unwrap_or_default();
    let old_ending = format!("before: exits with {old_status}");
    let error = match &new.ending {
        Err(Stop::Undefined(fault)) => {
            let error = headline("has undefined behaviour that it did not have");
            let error = at_end(error, format!("after: undefined behaviour: {}", fault.what));
            fault.explain(error.note(old_ending), module)
        }
        Ok(_) if old.stdout != new.stdout => {
            first_differing_line(headline("prints something else"), &old.stdout, &new.stdout)
        }
        Ok(_) if old.stderr != new.stderr => first_differing_line(
            headline("prints something else to stderr"),
            &old.stderr,
            &new.stderr,
        ),
        Ok(status) => at_end(
            headline("ends with another status"),
            format!("after: exits with {status}"),
        )
        .note(old_ending),
        Err(_) => at_end(headline("ends in another way"), "after: aborts".into()).note(old_ending),
    };
    error.help("`irpipe run` shows each of the two, with no arguments and no input")
}

fn first_differing_line(error: Diagnostic, old: &[u8], new: &[u8]) -> Diagnostic {
    let lines = |text| <[u8]>::split_inclusive(text, |&byte| byte == b'\n');
    let number = lines(old)
        .zip(lines(new))
        .take_while(|(old, new)| old == new)
        .count();
    let quote = |text| match lines(text).nth(number) {
        Some(line) => format!("line {} is \"{}\"", number + 1, line.escape_ascii()),
        None => format!("there is no line {}", number + 1),
    };
    error
        .note(format!("after: {}", quote(new)))
        .note(format!("before: {}", quote(old)))
}
