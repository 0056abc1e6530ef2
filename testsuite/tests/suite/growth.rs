//! Shapes on which a pass is easily quadratic, each so large that it then breaks the cap of
//! `limits.rs`.
#![cfg(unix)]

use crate::limits::{capped, lines};

const MANY: usize = 30_000;

const DECLARATIONS: &str = "
    declare void @use(i32)
    declare i1 @flip()
    declare i32 @personality(...)
";

/// How many lines of the result have `word`.
#[track_caller]
fn count_after(pass: &str, module: &str, word: &str) -> usize {
    let input = format!("{DECLARATIONS}{module}");
    let output = capped(&[&format!("-passes={pass}")], &input).success();
    output.lines().filter(|line| line.contains(word)).count()
}

/// A phi with an entry for each of the blocks `%b0` to `%b{last}`.
fn phi_of_all(last: usize) -> String {
    let entries = Vec::from_iter((0..=last).map(|at| format!("[ {at}, %b{at} ]")));
    format!("%which = phi i32 {}", entries.join(", "))
}

#[test]
fn a_chain_of_mandatory_calls() {
    let chain = lines(MANY, |this, next| {
        format!(
            "define internal void @f{this}() alwaysinline {{
               call void @use(i32 {this})  call void @f{next}()  ret void }}"
        )
    });
    let module = format!(
        "{chain} declare void @f{MANY}()  define void @root() {{ call void @f0()  ret void }}"
    );
    assert_eq!(
        count_after("always-inline", &module, "call void @use"),
        MANY
    );
}

#[test]
fn many_calls_that_each_keep_one_case_of_the_callee() {
    const CASES: usize = 5000;
    let cases = lines(CASES, |at, _| format!("i32 {at}, label %b{at}"));
    let arms = lines(CASES, |at, _| {
        format!("b{at}: call void @use(i32 {at})  ret void")
    });
    let callers = lines(CASES, |at, _| {
        format!("define void @f{at}() {{ call void @pick(i32 {at})  ret void }}")
    });
    let module = format!(
        "define void @pick(i32 %x) {{ switch i32 %x, label %b0 [ {cases} ] {arms} }} {callers}"
    );
    assert_eq!(count_after("inline", &module, "call void @use"), 2 * CASES);
}

#[test]
fn a_tangle_of_recursion_is_not_unrolled() {
    const FUNCTIONS: usize = 40;
    let module = lines(FUNCTIONS, |at, next| {
        let [first, second] = [next % FUNCTIONS, (7 * at + 3) % FUNCTIONS];
        format!(
            "define void @f{at}() {{ call void @f{first}()  call void @f{second}()  ret void }}"
        )
    });
    assert!(count_after("inline", &module, "call void") < 100 * FUNCTIONS);
}

#[test]
fn many_invokes_with_one_landing_pad() {
    let invokes = lines(MANY, |this, next| {
        format!("b{this}: invoke void @small() to label %b{next} unwind label %pad")
    });
    let phi = phi_of_all(MANY - 1);
    let module = format!(
        "define void @small() alwaysinline {{ call void @use(i32 0)  ret void }}
         define i32 @f() personality ptr @personality {{
           {invokes} b{MANY}: ret i32 0
           pad: {phi}  %thrown = landingpad i8 cleanup  ret i32 %which }}"
    );
    assert_eq!(count_after("inline", &module, "invoke void @use"), MANY);
}

#[test]
fn many_calls_in_one_block() {
    const CALLS: usize = 20_000;
    let calls = lines(CALLS, |this, next| {
        format!("%v{next} = call i32 @clamp(i32 %v{this})")
    });
    let module = format!(
        "define internal i32 @clamp(i32 %x) {{
           %zero = icmp eq i32 %x, 0  br i1 %zero, label %one, label %same
           one: ret i32 1  same: ret i32 %x }}
         define i32 @f(i32 %v0) {{ {calls} ret i32 %v{CALLS} }}"
    );
    assert_eq!(count_after("inline", &module, "@clamp"), 0);
}

#[test]
fn many_loads_from_a_long_struct() {
    let types = vec!["i32"; MANY].join(", ");
    let members = Vec::from_iter((0..MANY).map(|at| format!("i32 {at}"))).join(", ");
    let loads = lines(MANY, |at, _| {
        let place = format!("getelementptr (i32, ptr @table, i64 {at})");
        format!("%v{at} = load i32, ptr {place}  call void @use(i32 %v{at})")
    });
    let module = format!(
        "@table = constant {{ {types} }} {{ {members} }}  define void @f() {{ {loads} ret void }}"
    );
    assert_eq!(count_after("instsimplify", &module, "= load"), 0);
}

#[test]
fn many_loops_with_one_exit() {
    let loops = lines(MANY, |this, next| {
        format!(
            "b{this}: br i1 %c, label %exit, label %latch{this}
             latch{this}: br i1 %d, label %b{this}, label %b{next}"
        )
    });
    let phi = phi_of_all(MANY);
    let module = format!(
        "define i32 @f(i1 %c, i1 %d) {{
           br label %b0  {loops} b{MANY}: br label %exit  exit: {phi}  ret i32 %which }}"
    );
    assert_eq!(
        count_after("loop-simplify", &module, "br label %exit"),
        MANY + 1
    );
}

#[test]
fn many_dead_edges_into_one_phi() {
    let branches = lines(MANY, |this, next| {
        format!("b{this}: call void @use(i32 0)  br i1 true, label %b{next}, label %exit")
    });
    let phi = phi_of_all(MANY);
    let module = format!(
        "define i32 @f() {{ {branches} b{MANY}: br label %exit  exit: {phi}  ret i32 %which }}"
    );
    for pass in ["sccp", "simplifycfg"] {
        assert_eq!(count_after(pass, &module, "br i1"), 0, "{pass}");
    }
}

#[test]
fn many_empty_blocks_that_fall_into_each_other() {
    let empty = lines(MANY, |this, next| format!("e{this}: br label %e{next}"));
    let cases = lines(MANY, |at, _| format!("i32 {at}, label %e{at}"));
    let switch = format!("switch i32 %x, label %done [ {cases} ]");
    let nested_ifs = lines(MANY, |this, next| {
        let end = MANY - next;
        format!(
            "b{this}: %c{this} = call i1 @flip()  br i1 %c{this}, label %b{next}, label %e{end}"
        )
    });
    for start in [switch, format!("{nested_ifs} b{MANY}: br label %done")] {
        let module = format!(
            "define void @f(i32 %x) {{
               {start} {empty} e{MANY}: call void @use(i32 0)  br label %done  done: ret void }}"
        );
        assert!(count_after("simplifycfg", &module, "br label") <= 2);
    }
}

#[test]
fn deeply_nested_expressions() {
    const DEPTH: usize = 24;
    let halvings = lines(DEPTH, |this, next| {
        format!("%up{this} = add i32 %x{this}, 1  %x{next} = lshr i32 %up{this}, 1")
    });
    let module = format!(
        "define void @f(i32 %x0) {{ {halvings} br label %loop
           loop: %i = phi i32 [ 0, %0 ], [ %next, %loop ]  %next = add i32 %i, 1
           %more = icmp ult i32 %next, %x{DEPTH}  br i1 %more, label %loop, label %done
           done: ret void }}"
    );
    let printed = capped(&["-passes=print<scalar-evolution>"], &module).stderr;
    assert!(
        printed.contains("Loop %loop: backedge-taken count is"),
        "{printed}"
    );
}
