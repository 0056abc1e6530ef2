//! The pass manager as a library: blame, caching, observers, and order at any thread count.

use std::sync::Arc;

use irpipe::prelude::*;
use irpipe::testing::{diagnostics, snapshot};
use irpipe::{Fault, Observer, Options, Schedule, Step, Unit};

#[path = "../../examples/faulty.rs"]
mod faulty;

pub const TOTAL: &str = "\
define void @idle() {
  ret void
}

define i32 @total(i32 %limit) {
entry:
  br label %again
again:
  %count = phi i32 [ 0, %entry ], [ %next, %again ]
  %next = add i32 %count, 1
  %more = icmp slt i32 %next, %limit
  br i1 %more, label %again, label %done
done:
  ret i32 %next
}
";

fn run(
    pipeline: &str,
    ir: &str,
    options: &Options,
    observers: &[&dyn Observer],
) -> (Module, irpipe::Report) {
    let mut module: Module = ir.parse().unwrap();
    let report = pipeline
        .parse::<Pipeline>()
        .unwrap()
        .run_with(&mut module, options, observers);
    (module, report)
}

#[test]
fn names_the_pass_whose_damage_the_next_would_hide() {
    let pipeline = "instnamer,copy-early,mem2reg,dce";
    let (unchecked, _) = run(pipeline, TOTAL, &Options::default().verify(false), &[]);
    assert_eq!(unchecked.verify(), []);
    let failure = run(pipeline, TOTAL, &Options::default(), &[])
        .1
        .into_result()
        .unwrap_err();
    assert_eq!(
        failure.blame().unwrap().to_string(),
        "pass `copy-early` (2 of 4) broke @total"
    );
    assert_eq!(failure.diagnostics()[0].code(), Code::Dominance);
}

#[test]
fn a_bad_declaration_is_laid_to_the_pass_that_made_it() {
    let failure = run(
        "instnamer,declare-badly,reg2mem",
        TOTAL,
        &Options::default(),
        &[],
    )
    .1
    .into_result()
    .unwrap_err();
    assert_eq!(
        (
            failure.blame().unwrap().position(),
            failure.blame().unwrap().fault()
        ),
        (2, Fault::BrokeIr)
    );
}

#[test]
fn invalid_input_is_nobodys_fault() {
    let failure = run(
        "dce",
        &TOTAL.replace("[ 0, %entry ]", "[ %next, %entry ]"),
        &Options::default(),
        &[],
    )
    .1;
    assert!(failure.into_result().unwrap_err().blame().is_none());
}

irpipe::function_pass!(
    "fail-at",
    "Fails on functions from a number on",
    fail_at,
    parameters = "from=N"
);

fn fail_at(f: &Function, context: &mut PassContext) -> Result<()> {
    let number: i64 = f.name()[1..].to_string().parse().unwrap();
    writeln!(context, "{number}");
    match context.number("from") {
        Some(from) if number >= from => Err(Diagnostic::error(Code::Custom, "too high")),
        _ => Ok(()),
    }
}

#[test]
fn the_first_failure_is_that_of_the_first_pass_and_function() {
    let ir: String = (0..3000)
        .map(|number| format!("define void @f{number}() {{\n  ret void\n}}\n"))
        .collect();
    let (_, report) = run(
        "fail-at<from=2900>,fail-at<from=0>",
        &ir,
        &Options::default(),
        &[],
    );
    let expected: String = (0..3000).map(|number| format!("{number}\n")).collect();
    assert!(
        report
            .to_string()
            .starts_with(&(expected + "pass `fail-at<from=2900>` (1 of 2) failed on @f2900\n"))
    );
}

irpipe::function_pass!(
    "misspell",
    "Reads a parameter that it does not declare",
    misspell,
    parameters = "fast"
);

fn misspell(_: &Function, context: &mut PassContext) -> Result<()> {
    context.flag("fats");
    Ok(())
}

#[test]
fn an_undeclared_parameter_is_a_fault_at_the_line_that_reads_it() {
    let text = diagnostics("misspell<fast>", TOTAL);
    assert!(
        text.contains("parameters = \"fats\"") && text.contains(file!()),
        "{text}"
    );
}

struct Size(usize);

irpipe::analysis!("size", "The number of instructions", Size, |f, _| Size(
    f.instructions().count()
));

#[test]
fn an_analysis_lasts_exactly_as_long_as_what_it_reads() -> Result<()> {
    let (mut module, context): (Module, _) = (TOTAL.parse()?, &mut PassContext::default());
    let mut f = module.edit(module.find_global("total").unwrap())?;
    let tree = context.analysis::<DominatorTree>(&f);
    let size = context.analysis::<Size>(&f);
    assert!(Arc::ptr_eq(&size, &context.analysis(&f)));

    let limit = f.argument(0);
    let last = f.instructions().last().unwrap();
    f.before(last).freeze(limit)?;
    assert_eq!(context.analysis::<Size>(&f).0, size.0 + 1);
    assert!(Arc::ptr_eq(&tree, &context.analysis(&f)));

    let tail = f.split_block(last, "tail")?;
    assert_eq!(context.analysis::<DominatorTree>(&f).depth(tail), 3);
    Ok(())
}

#[derive(PartialEq)]
struct Overclaimed(usize);

irpipe::analysis!(
    "overclaimed",
    "Reads instructions, and says that it does not",
    Overclaimed,
    |f, _| Overclaimed(f.instructions().count()),
    depends_only_on_cfg = true,
    verify = PartialEq::eq,
);

#[test]
fn verifying_an_analysis_finds_a_false_claim() {
    assert!(
        diagnostics(
            "require<overclaimed>,alloca-copy,verify<overclaimed>",
            TOTAL
        )
        .contains("differs from a fresh one")
    );
    assert_eq!(
        diagnostics(
            "require<overclaimed>,alloca-copy,invalidate<overclaimed>,verify<overclaimed>",
            TOTAL
        ),
        ""
    );
}

#[test]
fn values_are_available_where_they_dominate() {
    let module: Module = TOTAL.parse().unwrap();
    let f = module.functions().last().unwrap();
    let tree = DominatorTree::new(&Cfg::new(&f));
    let more = f.find("more").unwrap().as_inst().unwrap();
    let names = |inst| {
        tree.values_available_before(&f, inst)
            .iter()
            .map(|&value| f.display(value))
            .collect::<Vec<_>>()
    };
    assert_eq!(names(more), ["%limit", "%count", "%next"]);
    assert_eq!(
        names(f.instructions().last().unwrap()),
        ["%limit", "%count", "%next", "%more"]
    );
}

/// Logs each hook, skips `dce`, and refuses what `reg2mem` makes of `@total`.
struct Log(Schedule);

fn name(unit: Unit) -> String {
    if let Unit::Function(f) = unit {
        f.name().to_string()
    } else {
        "module".into()
    }
}

impl Observer for Log {
    fn schedule(&self) -> Schedule {
        self.0
    }

    fn before(&self, step: &Step, _: Unit, _: &mut PassContext) -> bool {
        step.pass().name() != "dce"
    }

    fn after(
        &self,
        step: &Step,
        unit: Unit,
        changed: bool,
        context: &mut PassContext,
    ) -> Result<()> {
        write!(
            context,
            "{step} {}{}; ",
            name(unit),
            if changed { "*" } else { "" }
        );
        match (step.pass().name(), name(unit).as_str()) {
            ("reg2mem", "total") => Err(Diagnostic::error(Code::Custom, "it differs")),
            _ => Ok(()),
        }
    }
}

#[test]
fn observers_see_each_pass_in_the_order_that_they_ask_for() {
    let log = |pipeline, schedule| {
        run(pipeline, TOTAL, &Options::default(), &[&Log(schedule)])
            .1
            .to_string()
    };
    assert_eq!(
        log("instnamer,dce,mem2reg,verify", Schedule::Fused),
        "instnamer idle*; mem2reg idle; instnamer total; mem2reg total; verify module; "
    );
    assert_eq!(
        log("instnamer,dce,mem2reg", Schedule::PassByPass),
        "instnamer idle*; instnamer total; instnamer module*; mem2reg idle; mem2reg total; mem2reg module; "
    );
    assert!(
        log("reg2mem", Schedule::Sequential).contains("pass `reg2mem` (1 of 1) miscompiled @total")
    );
}

#[test]
fn pipeline_errors() {
    let describe = |text: &str| {
        let error = text.parse::<Pipeline>().unwrap_err();
        format!(
            "{text}\n  {:?}: {error}\n  {}\n",
            &text[error.span()],
            error.help().unwrap()
        )
    };
    let faulty = [
        "mem2reg,dec",
        "domtree",
        "print<domtre>",
        "print",
        "verify<everything>",
        "dce(mem2reg)",
        "function",
        "dce<fast>",
        "alloca-copy<volatile; loop>",
        "alloca-copy<loops=2>",
        "fail-at<from=many>",
    ];
    insta::assert_snapshot!(faulty.map(describe).concat());
}

#[test]
fn prints_analyses() {
    snapshot!(
        diagnostics,
        "print<domtree>,print<postdomtree>,print<domfrontier>,print<loops>",
        TOTAL
    );
}

#[test]
fn a_handle_outlasts_a_last_pass_that_erases_most_of_a_body() {
    let stores = "store i32 1, ptr %slot\n".repeat(1000);
    let text = format!("define void @f() {{\n%slot = alloca i32\n{stores}ret void\n}}");
    let mut module: Module = text.parse().unwrap();
    let last_of = |module: &Module| module.functions().next()?.instructions().last();
    let before = last_of(&module).unwrap();
    let pipeline: Pipeline = "mem2reg".parse().unwrap();
    assert!(pipeline.run(&mut module).failure().is_none());
    assert_eq!(module.functions().next().unwrap().instructions().count(), 1);
    assert_eq!(last_of(&module), Some(before));
}
