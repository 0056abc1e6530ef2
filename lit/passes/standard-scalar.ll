; What the scalar passes must leave alone.
; RUN: irpipe -passes=sroa %s | FileCheck %s --check-prefix=SROA
; RUN: irpipe -passes=simplifycfg %s | FileCheck %s --check-prefix=CFG
; RUN: irpipe -passes=early-cse %s | FileCheck %s --check-prefix=CSE
; RUN: irpipe -passes=instsimplify %s | FileCheck %s --check-prefix=WRAP
; RUN: irpipe -passes=sccp %s | FileCheck %s --check-prefix=WRAP

declare void @keep(ptr)

; A slot whose address escapes stays whole.
; SROA-LABEL: @escapes(
; SROA: alloca { i32, i32 }
; SROA: load i32
define i32 @escapes() {
  %pair = alloca { i32, i32 }
  store i32 1, ptr %pair
  call void @keep(ptr %pair)
  %first = load i32, ptr %pair
  ret i32 %first
}

; A division may trap, so it stays behind its test.
; CFG-LABEL: @guarded(
; CFG: br i1
; CFG: udiv
; CFG: phi
define i32 @guarded(i32 %x, i32 %y) {
entry:
  %zero = icmp eq i32 %y, 0
  br i1 %zero, label %done, label %divide
divide:
  %quotient = udiv i32 %x, %y
  br label %done
done:
  %result = phi i32 [ 0, %entry ], [ %quotient, %divide ]
  ret i32 %result
}

; A load is not reused across a call that may write, and a volatile one never is.
; CSE-LABEL: @reloads(
; CSE: %before = load i32
; CSE: %after = load i32
; CSE: %first = load volatile
; CSE: %second = load volatile
define i32 @reloads(ptr %at) {
  %before = load i32, ptr %at
  call void @keep(ptr %at)
  %after = load i32, ptr %at
  %first = load volatile i32, ptr %at
  %second = load volatile i32, ptr %at
  %change = sub i32 %after, %before
  ret i32 %change
}

; Without `nsw` the sum may wrap round, so it need not be the larger.
; WRAP-LABEL: @wraps(
; WRAP: ret i1 %larger
define i1 @wraps(i32 %x) {
  %next = add i32 %x, 1
  %larger = icmp sgt i32 %next, %x
  ret i1 %larger
}

; What a branch says holds only past its edge, and what is assumed only past the assumption.
; WRAP-LABEL: @conditions(
; WRAP: call void @tell(i1 %early)
; WRAP: call void @llvm.assume(i1 %early)
; WRAP: call void @tell(i1 true)
; WRAP: call void @tell(i1 false)
; WRAP: ret i1 %unknown
declare void @tell(i1)

define i1 @conditions(ptr %at, i32 %x) {
entry:
  %early = icmp ne ptr %at, null
  call void @tell(i1 %early)
  call void @llvm.assume(i1 %early)
  %late = icmp ne ptr %at, null
  call void @tell(i1 %late)
  %small = icmp slt i32 %x, 10
  br i1 %small, label %inside, label %join
inside:
  %large = icmp sge i32 %x, 10
  call void @tell(i1 %large)
  br label %join
join:
  %unknown = icmp sge i32 %x, 10
  ret i1 %unknown
}

; WRAP-LABEL: @tagged(
; WRAP: ret i64 1
define i64 @tagged() {
  %tag = and i64 ptrtoint (ptr inttoptr (i64 97 to ptr) to i64), 1
  ret i64 %tag
}

; A poison lane must not reach its neighbour by way of an integer.
; SROA-LABEL: @lanes(
; SROA: load <2 x i32>
define <2 x i32> @lanes(i32 %x) {
  %slot = alloca <2 x i32>
  store i32 %x, ptr %slot
  %high = getelementptr i8, ptr %slot, i64 4
  store i32 poison, ptr %high
  %both = load <2 x i32>, ptr %slot
  ret <2 x i32> %both
}

; SROA-LABEL: @fields(
; SROA: freeze i16 poison
define i32 @fields(i16 %x) {
  %slot = alloca { i16, i16 }
  store i16 %x, ptr %slot
  %high = getelementptr i8, ptr %slot, i64 2
  store i16 poison, ptr %high
  %both = load i32, ptr %slot
  ret i32 %both
}

; Passing `byval` reads the memory, whatever the callee does.
; CSE-LABEL: @by_value(
; CSE: store i32 1
; CSE: %second = call
declare i32 @pure(ptr byval(i32)) memory(none) nounwind willreturn

define i32 @by_value(ptr %at) {
  store i32 1, ptr %at
  %first = call i32 @pure(ptr byval(i32) %at)
  store i32 2, ptr %at
  %second = call i32 @pure(ptr byval(i32) %at)
  %change = sub i32 %second, %first
  ret i32 %change
}

; CFG-LABEL: @deoptimizes(
; CFG: ret i32 %result
define i32 @deoptimizes() {
  %result = call i32 (...) @llvm.experimental.deoptimize.i32() noreturn [ "deopt"() ]
  ret i32 %result
}

declare i32 @llvm.experimental.deoptimize.i32(...)
