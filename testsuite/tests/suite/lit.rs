//! Runs the files of `lit/`, with litcheck and with LLVM's own tools.

use litcheck_lit::{Config, DefaultTestSuiteRegistry, TestFormat, TestStatus, TestSuite};

use crate::support::{binaries, llvm_lit, root, run};

#[test]
fn under_litcheck() {
    let mut config = Config::default();
    config.options.search_paths = vec![binaries().to_owned(), binaries().join("examples")];
    let suite = TestSuite::parse(root().join("lit/lit.suite.toml"), &config).unwrap();
    let tests = suite
        .config
        .format
        .registry()
        .all(
            suite.clone(),
            &config,
            &mut DefaultTestSuiteRegistry::default(),
        )
        .unwrap();
    assert!(!tests.is_empty());
    let mut failures = String::new();
    for test in tests.iter() {
        let result = test.config.format.execute(&test, &config).unwrap();
        if result.status() != TestStatus::Pass {
            failures += &format!(
                "--- {}\n{}{}",
                test.path.display(),
                result.stdout(),
                result.stderr()
            );
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

#[test]
#[ignore = "needs LLVM 22"]
fn under_llvm_lit() {
    run(
        llvm_lit()
            .arg("--path")
            .arg(binaries())
            .arg(root().join("lit")),
        "",
    )
    .success();
}
