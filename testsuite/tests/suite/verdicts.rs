//! The verifier's rules, one small module for each. A line of `testsuite/verdicts/` is `code: IR`, or `valid: IR`.
//!
//! A `^` in the IR stands right before the place that the fault must point at.

use std::process::Command;

use irpipe::{Code, Diagnostic, Module};

use crate::support::{root, run};

/// The nodes that the lines of `debug-info.txt` refer to.
const DEBUG_INFO: &str = r#"
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1)
!1 = !DIFile(filename: "a", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", spFlags: DISPFlagDefinition, unit: !0)
!4 = !DILocation(line: 1, scope: !3)
!5 = !DILocalVariable(name: "x", arg: 1, scope: !3, type: !DIBasicType(size: 32))
!6 = distinct !DISubprogram(name: "g", spFlags: DISPFlagDefinition, unit: !0)
"#;

struct Verdict {
    ir: String,
    /// The code of the first fault, and the offset at which its first label starts.
    fault: Option<(Code, usize)>,
}

fn verdicts() -> Vec<Verdict> {
    let mut all = Vec::new();
    for entry in root().join("testsuite/verdicts").read_dir().unwrap() {
        let path = entry.unwrap().path();
        let shared = if path.ends_with("debug-info.txt") {
            DEBUG_INFO
        } else {
            ""
        };
        for line in std::fs::read_to_string(path).unwrap().lines() {
            let (word, ir) = line.split_once(": ").unwrap();
            let fault = (word != "valid")
                .then(|| (Code::from_keyword(word).unwrap(), ir.find('^').expect(line)));
            all.push(Verdict {
                ir: ir.replacen('^', "", 1) + shared,
                fault,
            });
        }
    }
    assert!(all.len() > 200);
    all
}

#[test]
fn irpipe_gives_each_its_code_with_a_place_and_a_help() {
    let place = |fault: &Diagnostic| Some(fault.labels().first()?.span()?.range().start);
    for Verdict { ir, fault } in verdicts() {
        let faults = ir
            .parse::<Module>()
            .map_or_else(|error| vec![error], |module| module.verify());
        let first = faults
            .first()
            .map(|first| (first.code(), place(first).expect(&ir)));
        assert_eq!(first, fault, "{ir}\n{faults:?}");
        for fault in faults {
            assert_eq!(fault.is_error(), fault.code() != Code::DebugInfo, "{fault}");
            assert!(place(&fault).is_some(), "{ir}\n{fault}");
            assert!(!fault.helps().is_empty(), "{fault}");
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_agrees() {
    for Verdict { ir, fault } in verdicts() {
        let code = fault.map(|(code, _)| code);
        let outcome = run(Command::new("opt-22").arg("-disable-output"), &ir);
        let expected = (
            i32::from(code.is_some_and(|code| code != Code::DebugInfo)),
            code.is_some(),
        );
        assert_eq!(
            (outcome.status, !outcome.stderr.is_empty()),
            expected,
            "{ir}\n{}",
            outcome.stderr
        );
    }
}

/// Functions that use the result of a `callbr`, and whether LLVM 15 accepts each.
const CALLBR_USES: [(&str, bool); 4] = [
    ("a: ret i32 %x  b: ret i32 0", true),
    ("a: %p = phi i32 [ %x, %e ]  ret i32 %p  b: ret i32 0", true),
    ("a: ret i32 0  b: ret i32 %x", false),
    (
        "a: ret i32 0  b: %p = phi i32 [ %x, %e ]  ret i32 %p",
        false,
    ),
];

fn with_callbr(blocks: &str) -> String {
    format!(
        r#"define i32 @f() {{ e: %x = callbr i32 asm "", "=r,!i"() to label %a [label %b]  {blocks} }}"#
    )
}

#[test]
fn an_old_release_has_the_result_of_callbr_on_the_default_edge_only() {
    for (blocks, is_valid_in_15) in CALLBR_USES {
        let codes = |release| {
            let source = irpipe::Source::new("input.ll", with_callbr(blocks));
            let (module, _) = Module::parse(source, Some(release)).unwrap();
            Vec::from_iter(module.verify().iter().map(|fault| fault.code()))
        };
        let expected = Vec::from_iter((!is_valid_in_15).then_some(Code::Dominance));
        assert_eq!(codes(15), expected, "{blocks}");
        assert_eq!(codes(19), [], "{blocks}");
    }
}
