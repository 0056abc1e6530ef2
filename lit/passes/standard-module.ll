; RUN: irpipe -passes=inline,globaldce %s | FileCheck %s
; RUN: irpipe -passes=always-inline,globaldce %s | FileCheck %s

; `llvm.used` keeps what nothing else mentions.
; CHECK: @kept = internal global
; CHECK-NOT: @dropped
@kept = internal global i32 0
@dropped = internal global i32 0
@llvm.used = appending global [1 x ptr] [ptr @kept], section "llvm.metadata"

define weak i32 @replaceable() {
  ret i32 1
}

define i32 @forbidden() noinline {
  ret i32 2
}

; The linker may replace the first callee, and the second asks to stay a call.
; CHECK-LABEL: @caller(
; CHECK: call i32 @replaceable()
; CHECK: call i32 @forbidden()
define i32 @caller() {
  %first = call i32 @replaceable()
  %second = call i32 @forbidden()
  %sum = add i32 %first, %second
  ret i32 %sum
}

; An Objective-C intrinsic becomes a real call, so it has to name the funclet that it is inlined into.
; CHECK-LABEL: @in_funclet(
; CHECK: @llvm.objc.release(ptr %object) [ "funclet"(token %pad) ]
define void @in_funclet(ptr %object) personality ptr @__CxxFrameHandler3 {
  invoke i32 @replaceable() to label %done unwind label %cleanup
cleanup:
  %pad = cleanuppad within none []
  call void @release(ptr %object) [ "funclet"(token %pad) ]
  cleanupret from %pad unwind to caller
done:
  ret void
}

define void @release(ptr %object) alwaysinline {
  call void @llvm.objc.release(ptr %object)
  ret void
}

declare i32 @__CxxFrameHandler3(...)
declare void @llvm.objc.release(ptr) nounwind
