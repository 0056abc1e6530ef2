//! What must hold for any input. The coverage-guided fuzzer and the seeded one of the test suite share it.

use std::sync::LazyLock;

use irpipe::interpret::Compare;
use irpipe::{Diagnostic, DiagnosticFormat, Module, Pipeline, Source, render};

/// Between them, every built-in pass.
static PIPELINES: LazyLock<[Pipeline; 8]> = LazyLock::new(|| {
    [
        "mem2reg",
        "reg2mem,mem2reg,dce",
        "hoist-allocas,alloca-copy-elim,mem2reg",
        "break-crit-edges,instnamer,print<domtree>,print<postdomtree>,print<domfrontier>,print<loops>",
        "alloca-copy,alloca-copy-elim,dce",
        "repair-ssa,alloca-copy<loops>,verify<domtree>",
        "sroa,early-cse,simplifycfg,instsimplify,sccp",
        "always-inline,cgscc(inline),function(loop-simplify,lcssa,loop-mssa(licm)),globaldce",
    ]
    .map(|text| text.parse().expect("these passes are built in"))
});

/// The pipeline that accepts input with faults of dominance.
const REPAIRING: usize = 5;

/// Panics if irpipe mishandles `text`, which may also be bitcode. Returns whether it is a valid module.
pub fn exercise(text: &[u8]) -> bool {
    let source = Source::new("input", text);
    let parsed = Module::read(source.clone(), None);
    if !source.is_bitcode() {
        check_layout(text, parsed.as_ref().ok().map(|parsed| &parsed.0));
    }
    let module = match parsed {
        Ok((module, warnings)) => {
            show(&warnings);
            module
        }
        Err(errors) => {
            assert!(
                errors.iter().any(Diagnostic::is_error),
                "parsing failed without an error"
            );
            show(&errors);
            return false;
        }
    };
    let faults = module.verify();
    let printed = module.to_string();
    show(&faults);
    let written = module.to_bitcode();
    if faults.iter().any(Diagnostic::is_error) {
        let report = PIPELINES[REPAIRING].run(&mut module.clone());
        assert!(
            report
                .failure()
                .is_none_or(|failure| failure.blame().is_none()),
            "{report}"
        );
        return false;
    }
    show(&module.lint());
    assert_eq!(
        read_valid(&printed, module.release()).to_string(),
        printed,
        "printing has no fixed point"
    );
    match written {
        Ok((bitcode, _)) => check_bitcode(&bitcode),
        // A release need not be able to hold all that text can.
        Err(refusal) => show(&[refusal]),
    }

    // The length picks the pipeline, so that an input stays plain IR and a find can be given to the binary.
    let mut after = module.clone();
    let report = PIPELINES[text.len() % PIPELINES.len()].run(&mut after);
    assert!(report.failure().is_none(), "{report}");
    read_valid(&after.to_string(), after.release());
    if let Ok((bitcode, _)) = after.to_bitcode() {
        check_bitcode(&bitcode);
    }
    if text.len().is_multiple_of(8 * PIPELINES.len()) {
        let comparison = Compare::new().run(&module, &after);
        assert!(
            comparison.differences().is_empty(),
            "mem2reg differs: {}",
            comparison.differences()[0]
        );
    }
    true
}

/// The parser has short cuts for the layout that compilers print. With tabs for spaces it takes none, and must agree.
fn check_layout(text: &[u8], module: Option<&Module>) {
    let tabbed = Module::parse(Source::new("input", with_tabs(text)), None);
    let outcome = |module: &Module| (module.to_string(), module.release());
    assert_eq!(
        tabbed.ok().map(|parsed| outcome(&parsed.0)),
        module.map(outcome),
        "the layout changes the result"
    );
}

/// The text with tabs for the spaces between its tokens. Strings and comments stay as they are.
fn with_tabs(mut text: &[u8]) -> Vec<u8> {
    let mut tabbed = Vec::with_capacity(text.len());
    while let [first, rest @ ..] = text {
        // The length up to and including what closes the string or comment, or else all that is left.
        let through = |closing_at: Option<usize>, marks: usize| {
            closing_at.map_or(text.len(), |at| at + marks)
        };
        let length = match (first, rest) {
            (b'"', _) => through(rest.iter().position(|&byte| byte == b'"'), 2),
            (b';', _) => through(rest.iter().position(|byte| b"\r\n".contains(byte)), 2),
            (b'/', [b'*', comment @ ..]) => {
                through(comment.windows(2).position(|pair| pair == b"*/"), 4)
            }
            _ => 1,
        };
        let (piece, later) = text.split_at(length);
        tabbed.extend_from_slice(if piece == b" " { b"\t" } else { piece });
        text = later;
    }
    tabbed
}

/// What irpipe writes for a valid module, it reads as a valid module. The first trip may spell things
/// in another way, as one through LLVM does, but a second changes nothing.
fn check_bitcode(bitcode: &[u8]) {
    let read = |bitcode: &[u8]| match Module::from_bitcode(bitcode) {
        Ok((module, _)) => module,
        Err(error) => panic!("the bitcode cannot be read: {error}"),
    };
    let first = read(bitcode);
    if let Some(error) = first.verify().into_iter().find(Diagnostic::is_error) {
        panic!("the bitcode is invalid: {error}");
    }
    let (again, _) = first.to_bitcode().expect("it was written once");
    assert_eq!(
        read(&again).to_string(),
        first.to_string(),
        "bitcode has no fixed point"
    );
}

fn read_valid(printed: &str, release: u32) -> Module {
    let module = match Module::parse(Source::new("printed.ll", printed), Some(release)) {
        Ok((module, _)) => module,
        Err(errors) => panic!("the output cannot be read: {}\n{printed}", errors[0]),
    };
    if let Some(error) = module.verify().into_iter().find(Diagnostic::is_error) {
        panic!("the output is invalid: {error}\n{printed}");
    }
    module
}

/// Rendering is slow beside the rest, so only the first and the last are rendered.
fn show(diagnostics: &[Diagnostic]) {
    for diagnostic in diagnostics
        .iter()
        .take(1)
        .chain(diagnostics.iter().skip(1).last())
    {
        assert!(!render([diagnostic], DiagnosticFormat::Text).is_empty());
    }
}
