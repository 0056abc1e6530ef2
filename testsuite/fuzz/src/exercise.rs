//! What must hold for any input. The coverage-guided fuzzer and the seeded one of the test suite share it.

use std::sync::LazyLock;

use irpipe::interpret::Compare;
use irpipe::{Diagnostic, DiagnosticFormat, Module, Pipeline, Source, render};

/// Between them, every built-in pass.
static PIPELINES: LazyLock<[Pipeline; 6]> = LazyLock::new(|| {
    [
        "mem2reg",
        "reg2mem,mem2reg,dce",
        "hoist-allocas,alloca-copy-elim,mem2reg",
        "break-crit-edges,instnamer,print<domtree>,print<postdomtree>,print<domfrontier>,print<loops>",
        "alloca-copy,alloca-copy-elim,dce",
        "repair-ssa,alloca-copy<loops>,verify<domtree>",
    ]
    .map(|text| text.parse().expect("these passes are built in"))
});

/// Panics if irpipe mishandles `text`. Returns whether it is a valid module.
pub fn exercise(text: &[u8]) -> bool {
    let parsed = Module::parse(Source::new("input.ll", text), None);
    check_layout(text, parsed.as_ref().ok().map(|parsed| &parsed.0));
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
    if faults.iter().any(Diagnostic::is_error) {
        let report = PIPELINES[5].run(&mut module.clone());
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

    // The length picks the pipeline, so that an input stays plain IR and a find can be given to the binary.
    let mut after = module.clone();
    let report = PIPELINES[text.len() % PIPELINES.len()].run(&mut after);
    assert!(report.failure().is_none(), "{report}");
    read_valid(&after.to_string(), after.release());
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
    if text.iter().any(|byte| b";/".contains(byte)) {
        return;
    }
    let mut is_quoted = false;
    let respell = |&byte: &u8| {
        is_quoted ^= byte == b'"';
        if byte == b' ' && !is_quoted {
            b'\t'
        } else {
            byte
        }
    };
    let tabbed = Module::parse(
        Source::new("input.ll", Vec::from_iter(text.iter().map(respell))),
        None,
    );
    let outcome = |module: &Module| (module.to_string(), module.release());
    assert_eq!(
        tabbed.ok().map(|parsed| outcome(&parsed.0)),
        module.map(outcome),
        "the layout changes the result"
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
