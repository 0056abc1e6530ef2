; Code that is inlined into a funclet names it, where it makes a real call.
; RUN: irpipe -passes=always-inline %s | FileCheck %s

declare void @work()
declare i32 @__CxxFrameHandler3(...)

define void @real_call.callee(ptr %object) alwaysinline {
  call void @llvm.objc.release(ptr %object)
  ret void
}

; CHECK-LABEL: define {{.*}} @real_call(
; CHECK:         @llvm.objc.release(ptr %object) [ "funclet"(token %token) ]
define void @real_call(ptr %object) personality ptr @__CxxFrameHandler3 {
entry:
  invoke void @work() to label %done unwind label %pad
pad:
  %token = cleanuppad within none []
  call void @real_call.callee(ptr %object) [ "funclet"(token %token) ]
  cleanupret from %token unwind to caller
done:
  ret void
}

define void @intrinsic_needs_none.callee(ptr %object) alwaysinline {
  call void @llvm.sideeffect()
  ret void
}

; CHECK-LABEL: define {{.*}} @intrinsic_needs_none(
; CHECK-NOT:     "funclet"
; CHECK:         cleanupret
define void @intrinsic_needs_none(ptr %object) personality ptr @__CxxFrameHandler3 {
entry:
  invoke void @work() to label %done unwind label %pad
pad:
  %token = cleanuppad within none []
  call void @intrinsic_needs_none.callee(ptr %object) [ "funclet"(token %token) ]
  cleanupret from %token unwind to caller
done:
  ret void
}
