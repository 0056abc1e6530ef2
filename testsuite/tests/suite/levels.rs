//! Loop and call-graph passes: their order, what they see, and who is blamed.

use irpipe::prelude::*;
use irpipe::testing::snapshot;
use irpipe::utilities::{CallGraph, wrap_in_if_then};

use crate::plugins::{both_ways, load};
use crate::support::irpipe;

const NEST: &str = "
    define void @f(i1 %c, ptr %p) {
    entry:
      br label %outer
    outer:
      br label %first
    first:
      store i8 1, ptr %p
      br i1 %c, label %first, label %between
    between:
      br label %second
    second:
      %read = load i8, ptr %p
      br i1 %c, label %second, label %latch
    latch:
      br i1 %c, label %outer, label %done
    done:
      ret void
    }";

const CALLS: &str = "
    define void @main() {
      call void @even()
      ret void
    }
    define void @even() {
      call void @odd()
      ret void
    }
    define void @odd() {
      call void @even()
      call void @leaf()
      ret void
    }
    define void @leaf() {
      %unused = add i8 1, 1
      ret void
    }";

fn report(pipeline: &str, ir: &str) -> String {
    pipeline
        .parse::<Pipeline>()
        .unwrap()
        .run(&mut ir.parse().unwrap())
        .to_string()
}

irpipe::loop_pass!(
    "describe-loop",
    "Prints what a loop pass is told",
    describe_loop
);
irpipe::loop_pass!(
    "guard-stores",
    "Puts each store in a block of its own",
    guard_stores
);
irpipe::cgscc_pass!(
    "describe-component",
    "Prints the callees that can be read",
    describe_component
);

fn describe_loop(l: &LoopEditor, context: &mut PassContext) -> Result<()> {
    let names = |blocks: Vec<Block>| {
        Vec::from_iter(blocks.into_iter().map(|block| l.display(block))).join(" ")
    };
    let ends = names(vec![l.header(), l.preheader(), l.latch()]);
    let [own, children, exits] = [l.own_blocks().collect(), l.children(), l.exits()].map(names);
    writeln!(
        context,
        "{ends} depth {} own [{own}] children [{children}] exits [{exits}]",
        l.depth()
    );
    Ok(())
}

fn guard_stores(l: &mut LoopEditor) -> Result<()> {
    let own = Vec::from_iter(l.own_blocks().flat_map(|block| l.instructions_in(block)));
    for store in own {
        if l.opcode(store) == Opcode::Store && l.depth() == 2 {
            let condition = l.argument(0);
            let then = wrap_in_if_then(l, store, condition, None)?;
            assert!(l.contains(then) && !l.contains(l.preheader()));
        }
    }
    Ok(())
}

fn describe_component(functions: &[FunctionEditor], context: &mut PassContext) -> Result<()> {
    let graph = context.module_analysis::<CallGraph>(&functions[0]);
    for f in functions {
        let size = |&callee: &Global| Some(f.module().function(callee)?.instructions().count());
        writeln!(
            context,
            "{} sees {:?}",
            f.name(),
            Vec::from_iter(graph.callees(f.as_global()).iter().map(size))
        );
    }
    Ok(())
}

#[test]
fn loops_come_innermost_first_and_stay_answerable_as_they_grow() {
    insta::assert_snapshot!(report("loop(guard-stores,describe-loop)", NEST), @r"
    %first %outer %endif depth 2 own [%first %then %endif] children [] exits [%between]
    %second %between %second depth 2 own [%second] children [] exits [%latch]
    %outer %entry %latch depth 1 own [%outer %then %endif %between %latch] children [%first %second] exits [%done]
    ");
}

#[test]
fn components_come_callees_first_and_see_them_finished() {
    insta::assert_snapshot!(report("cgscc(describe-component,function(dce))", CALLS), @r"
    leaf sees []
    odd sees [None, Some(1)]
    even sees [None]
    main sees [Some(2)]
    ");
}

#[test]
fn a_pipeline_prints_as_it_nests() {
    let text = "function(sroa,loop(licm,licm),loop(licm)),cgscc(inline,function(dce)),cgscc(inline),globaldce";
    assert_eq!(text.parse::<Pipeline>().unwrap().to_string(), text);
    assert_eq!(
        "inline,loop-mssa(licm)"
            .parse::<Pipeline>()
            .unwrap()
            .to_string(),
        "cgscc(inline),function(loop(licm))"
    );
}

#[test]
fn a_loop_pass_that_breaks_the_form_is_blamed_with_the_loop() {
    let report = both_ways(&["-passes=loop(fork-preheader),dce"], NEST).failure(2);
    assert!(report.contains("pass `fork-preheader` (1 of 2) broke @f: the loop at %first is no longer in simplified form"), "{report}");
    assert!(
        report.contains("the pass was running on the loop at %first"),
        "{report}"
    );
}

#[test]
fn the_pass_that_did_it_is_blamed_and_not_the_next_in_turn() {
    let arguments = [
        &load("cookbook"),
        "-passes=loop(copy-loop-values-early,simple-licm)",
        "-no-failure-dir",
    ];
    let report = irpipe(&arguments, NEST).failure(2);
    assert!(
        report.contains("pass `copy-loop-values-early` (1 of 2) broke @f")
            && report.contains("copy_loop_values.rs:"),
        "{report}"
    );
    assert!(
        irpipe(&[&load("cookbook"), "-passes=copy-loop-values"], NEST)
            .success()
            .contains("store i8 %read, ptr %copy")
    );
}

#[test]
fn a_call_graph_pass_is_blamed_with_the_function() {
    let report = both_ways(&["-passes=cgscc(drop-returns)"], CALLS).failure(2);
    assert!(
        report.contains("pass `drop-returns` (1 of 1) broke @odd"),
        "{report}"
    );
}

#[test]
fn bisection_and_dumps_name_loops_and_components() {
    let outcome = irpipe(
        &[
            "-passes=inline,licm",
            "-opt-bisect-limit=2",
            "-print-after=licm",
        ],
        NEST,
    );
    let lines = Vec::from_iter(
        outcome
            .stderr
            .lines()
            .filter(|line| line.contains("BISECT") || line.contains("***")),
    );
    insta::assert_snapshot!(lines.join("\n"), @r"
    BISECT: running pass (1) inline on (f)
    BISECT: running pass (2) licm on loop %first in function f
    ; *** IR Dump After licm on loop %first in function f ***
    BISECT: NOT running pass (3) licm on loop %second in function f
    BISECT: NOT running pass (4) licm on loop %outer in function f
    ");
}

#[test]
fn inlining_gives_the_same_at_every_thread_count() {
    let function = |at: usize| {
        let calls: String = [at / 2, at / 3]
            .map(|callee| format!("  call void @f{callee}(ptr %p)\n"))
            .concat();
        format!(
            "define void @f{at}(ptr %p) {{\n  %s = alloca [2 x i8]\n{calls}  store ptr %s, ptr %p\n  ret void\n}}\n"
        )
    };
    let ir: String = (0..900).map(function).collect();
    let [one, eight] = ["-j1", "-j8"]
        .map(|jobs| irpipe(&["-passes=cgscc(inline,function(sroa))", jobs], &ir).success());
    assert!(one == eight && one.contains("llvm.lifetime.start"));
}

#[test]
fn inlining_an_invoke_forwards_exceptions() {
    snapshot!(
        output,
        "inline",
        include_str!("../../programs/inlined-invoke.ll")
    );
}

#[test]
fn inlining_into_a_funclet_forwards_exceptions() {
    snapshot!(
        output,
        "inline",
        include_str!("../../programs/inlined-funclet.ll")
    );
}

irpipe::cgscc_pass!(
    "mark-each",
    "Gives each function of a component a global of its own",
    mark_each,
    parameters = "panic"
);

fn mark_each(functions: &mut [FunctionEditor], context: &mut PassContext) -> Result<()> {
    let names = context.in_parallel(functions, |f, context| {
        assert!(!context.flag("panic") || f.name() != "f7", "not this one");
        let marker = f.declare_fresh(&GlobalInfo::variable("marker", Type::I8))?;
        let entry = f.entry();
        f.at_top(entry).load(Type::I8, marker)?;
        write!(context, "{} ", f.name());
        context.count("marked", 1);
        Ok(f.name().to_string())
    })?;
    writeln!(context, "\n{} ", names.join(" "));
    Ok(())
}

/// So many functions that call one another in a ring, which is enough for threads to share them.
const RING_LENGTH: usize = 1500;

fn ring() -> String {
    let function = |at| {
        let next = (at + 1) % RING_LENGTH;
        format!("define void @f{at}() {{\n  call void @f{next}()\n  ret void\n}}\n")
    };
    (0..RING_LENGTH).map(function).collect()
}

#[test]
fn threads_do_not_show_in_a_component_that_they_share() {
    let run = || {
        let mut module: Module = ring().parse().unwrap();
        let pipeline: Pipeline = "mark-each".parse().unwrap();
        let report = pipeline.run(&mut module);
        let counts = Vec::from_iter(report.statistics().map(|(.., count)| count));
        assert_eq!(counts, [RING_LENGTH as u64]);
        (report.to_string(), module.to_string())
    };
    let (said, module) = run();
    let (by_threads, in_order) = said.trim_end_matches('\n').split_once('\n').unwrap();
    assert_eq!(by_threads, in_order);
    assert_eq!(run().1, module);
}

#[test]
fn a_panic_on_another_thread_is_laid_to_the_pass_and_its_line() {
    let pipeline: Pipeline = "mark-each<panic>".parse().unwrap();
    let report = pipeline.run(&mut ring().parse().unwrap());
    let failure = report.failure().unwrap();
    let blame = failure.blame().unwrap();
    assert_eq!(blame.fault(), irpipe::Fault::Panicked);
    assert!(blame.rust_location().unwrap().contains("levels.rs"));
    assert_eq!(failure.diagnostics()[0].message(), "not this one");
}
