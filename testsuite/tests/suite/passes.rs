//! Snapshots of what the built-in passes make of the constructs that are hard for them. `lit/` has the finer points.

use irpipe::testing::snapshot;

const SWAP: &str = "
    define i32 @swap(i32 %limit) {
    entry:
      %a = alloca i32
      %b = alloca i32
      store i32 0, ptr %a
      store i32 1, ptr %b
      br label %again
    again:
      %old_a = load i32, ptr %a
      %old_b = load i32, ptr %b
      %sum = add i32 %old_a, %old_b
      store i32 %old_b, ptr %a
      store i32 %sum, ptr %b
      %more = icmp slt i32 %sum, %limit
      br i1 %more, label %again, label %done
    done:
      ret i32 %old_a
    }";

const INVOKE: &str = "
    declare i32 @get()
    declare i32 @personality(...)

    define i32 @f(i1 %ask) personality ptr @personality {
    entry:
      br i1 %ask, label %call, label %done
    call:
      %got = invoke i32 @get() to label %done unwind label %failed
    failed:
      %pad = landingpad { ptr, i32 } cleanup
      resume { ptr, i32 } %pad
    done:
      %result = phi i32 [ 0, %entry ], [ %got, %call ]
      ret i32 %result
    }";

const FUNCLETS: &str = "
    declare void @step()
    declare i32 @__CxxFrameHandler3(...)

    define i32 @f() personality ptr @__CxxFrameHandler3 {
    entry:
      invoke void @step() to label %second unwind label %dispatch
    second:
      invoke void @step() to label %done unwind label %dispatch
    dispatch:
      %stage = phi i32 [ 1, %entry ], [ 2, %second ]
      %switch = catchswitch within none [label %handler] unwind to caller
    handler:
      %pad = catchpad within %switch [ptr null, i32 64, ptr null]
      catchret from %pad to label %done
    done:
      %result = phi i32 [ 0, %second ], [ %stage, %handler ]
      ret i32 %result
    }";

#[test]
fn mem2reg_in_a_loop() {
    snapshot!(output, "mem2reg", SWAP);
}

#[test]
fn reg2mem_of_phis_that_read_each_other() {
    snapshot!(output, "mem2reg,reg2mem", SWAP);
}

#[test]
fn reg2mem_of_an_invoke() {
    snapshot!(diff, "reg2mem", INVOKE);
}

#[test]
fn reg2mem_of_a_catchswitch() {
    snapshot!(diff, "reg2mem", FUNCLETS);
}

#[test]
fn alloca_copy_of_an_invoke() {
    snapshot!(diff, "alloca-copy<volatile>", INVOKE);
}

#[test]
fn alloca_copy_of_a_catchswitch() {
    snapshot!(diff, "alloca-copy", FUNCLETS);
}

#[test]
fn alloca_copy_in_a_loop() {
    snapshot!(output, "mem2reg,alloca-copy<loops>", SWAP);
}

#[test]
fn repair_ssa_warns_of_each_undefined_path() {
    let broken = INVOKE
        .replace("resume { ptr, i32 } %pad", "br label %done")
        .replace("%result = phi i32 [ 0, %entry ], [ %got, %call ]", "");
    let broken = broken.replace("ret i32 %result", "ret i32 %got");
    snapshot!(diagnostics, "repair-ssa", &broken);
    snapshot!(diff, "repair-ssa", &broken);
}
