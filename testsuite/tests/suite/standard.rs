//! Snapshots of the standard passes, each on the case that it exists for. `lit/passes/` has what they must leave alone.

use irpipe::testing::snapshot;

const SUM: &str = "
    define i32 @sum(ptr %scale, i32 %count, i1 %skip) {
    entry:
      br i1 %skip, label %done, label %again
    again:
      %index = phi i32 [ 0, %entry ], [ %next, %again ]
      %factor = load i32, ptr %scale
      %step = mul i32 %factor, 3
      %next = add i32 %index, %step
      %more = icmp slt i32 %next, %count
      br i1 %more, label %again, label %done
    done:
      %result = phi i32 [ 0, %entry ], [ %next, %again ]
      ret i32 %result
    }";

const CALLS: &str = "
    @unused = internal global ptr @orphan
    define internal void @orphan() { ret void }
    define internal i32 @double(i32 %x) alwaysinline {
      %doubled = shl i32 %x, 1
      ret i32 %doubled
    }
    define internal i32 @increment(i32 %x) {
      %more = add i32 %x, 1
      ret i32 %more
    }
    define i32 @odd(i32 %x) {
      %even = call i32 @double(i32 %x)
      %odd = call i32 @increment(i32 %even)
      ret i32 %odd
    }";

#[test]
fn sroa() {
    let copied_pair = "
        define i32 @second(ptr %given) {
          %pair = alloca { i32, i32 }
          call void @llvm.memcpy.p0.p0.i64(ptr align 4 %pair, ptr align 4 %given, i64 8, i1 false)
          %at = getelementptr { i32, i32 }, ptr %pair, i32 0, i32 1
          %second = load i32, ptr %at
          ret i32 %second
        }";
    snapshot!(diff, "sroa", copied_pair);
}

#[test]
fn simplifycfg() {
    let diamond = "
        define i32 @pick(i1 %first, i32 %x, i32 %y) {
        entry:
          br i1 %first, label %left, label %right
        left:
          br label %join
        right:
          br label %join
        join:
          %picked = phi i32 [ %x, %left ], [ %y, %right ]
          ret i32 %picked
        }";
    snapshot!(output, "simplifycfg", diamond);
}

#[test]
fn instsimplify() {
    let identities = "
        define i32 @same(i32 %x) {
          %nothing = sub i32 %x, %x
          %same = or i32 %x, %nothing
          ret i32 %same
        }";
    snapshot!(output, "instsimplify", identities);
}

#[test]
fn early_cse() {
    let repeated = "
        define i32 @twice(ptr %at, i32 %x, i32 %y) {
          %first = add nsw i32 %x, %y
          store i32 %first, ptr %at
          %second = add i32 %y, %x
          %stored = load i32, ptr %at
          %product = mul i32 %second, %stored
          ret i32 %product
        }";
    snapshot!(output, "early-cse", repeated);
}

#[test]
fn sccp() {
    let never_changed = "
        define i32 @one(i1 %more) {
        entry:
          br label %again
        again:
          %x = phi i32 [ 1, %entry ], [ %y, %again ]
          %y = mul i32 %x, %x
          br i1 %more, label %again, label %done
        done:
          ret i32 %y
        }";
    snapshot!(output, "sccp", never_changed);
}

#[test]
fn loop_forms() {
    snapshot!(output, "loop-simplify,lcssa", SUM);
}

#[test]
fn licm() {
    snapshot!(output, "loop-mssa(licm)", SUM);
}

#[test]
fn always_inline() {
    snapshot!(output, "always-inline", CALLS);
}

#[test]
fn inline_and_globaldce() {
    snapshot!(output, "cgscc(inline),globaldce", CALLS);
}
