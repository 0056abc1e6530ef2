//! Building IR from nothing: what finishing a function reports, and the tutorial's compiler.

use std::process::Command;

use irpipe::prelude::*;
use irpipe::{DiagnosticFormat, render};

use crate::support::{binaries, irpipe, root, run};

#[test]
fn finishing_names_the_lines_of_the_definition_and_the_use() -> Result<()> {
    let module = Module::new();
    let mut f =
        module.define(module.declare_function("price", Type::I32, &[Type::I32, Type::I1])?)?;
    let [entry, member, done] = ["entry", "member", "done"].map(|name| f.add_block(name));
    let base = f.argument(0);
    let has_card = f.argument(1);
    f.at_end(entry).cond_br(has_card, member, done)?;
    let reduced = f
        .at_end(member)
        .named("reduced")
        .sub(base, module.int(Type::I32, 15))?;
    f.at_end(member).br(done)?;
    f.at_end(done)
        .named("fee")
        .phi(Type::I32, &[(base, entry)])?;
    f.at_end(done).ret(reduced)?;
    insta::assert_snapshot!(render([&f.finish().unwrap_err()], DiagnosticFormat::Text));
    Ok(())
}

#[test]
fn finishing_reports_an_open_block_and_nothing_that_follows_from_it() -> Result<()> {
    let module = Module::new();
    let mut f = module.define(module.declare_function("open", Type::I32, &[Type::I32])?)?;
    let entry = f.add_block("entry");
    let done = f.add_block("done");
    let x = f.argument(0);
    let sum = f.at_end(entry).named("sum").add(x, x)?;
    let merged = f.at_end(done).phi(Type::I32, &[(sum, entry)])?;
    f.at_end(done).ret(merged)?;
    insta::assert_snapshot!(f.finish().unwrap_err());
    Ok(())
}

fn read(path: &str) -> String {
    std::fs::read_to_string(root().join(path)).unwrap()
}

fn compile_sample() -> String {
    let outcome = run(
        &mut Command::new(binaries().join("examples/tally")),
        read("testsuite/examples/tally/sample.tally"),
    );
    assert_eq!(outcome.stderr, "");
    outcome.success()
}

#[test]
fn tally_compiles_its_sample_to_clean_ssa() {
    let ir = compile_sample();
    irpipe(&["check", "--deny-warnings"], &ir).success();
    insta::assert_snapshot!(ir);
}

#[test]
#[ignore = "needs LLVM 22"]
fn tally_output_runs_under_lli() {
    assert_eq!(
        run(&mut Command::new("lli-22"), compile_sample()).success(),
        "2\n4\n6\n10\n"
    );
}

#[test]
fn the_tutorial_quotes_the_compiler() {
    // The page is wider than rustfmt's lines, and rustfmt puts a comma at the end of each list that it breaks.
    let bare = |code: &str| code.replace(|c: char| c.is_whitespace() || c == ',', "");
    let page = read("docs/front-end-tutorial.md");
    let files =
        ["main", "data", "debug"].map(|name| read(&format!("testsuite/examples/tally/{name}.rs")));
    let source = bare(&files.concat());
    let quotes: Vec<_> = page
        .split("```rust")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap())
        .collect();
    assert!(!quotes.is_empty());
    for quote in quotes {
        assert!(
            source.contains(&bare(quote)),
            "not in the compiler: {quote}"
        );
    }
}
