; Code that is inlined into a funclet names it, where it makes a real call.
; RUN: irpipe -passes=inline %s | FileCheck %s

declare i32 @__CxxFrameHandler3(...)
declare void @llvm.objc.release(ptr) nounwind
declare i32 @get()

define void @release(ptr %object) alwaysinline {
  call void @llvm.objc.release(ptr %object)
  ret void
}

; An Objective-C intrinsic becomes a real call, so it has to name its funclet.
; CHECK-LABEL: @in_funclet(
; CHECK: @llvm.objc.release(ptr %object) [ "funclet"(token %pad) ]
define void @in_funclet(ptr %object) personality ptr @__CxxFrameHandler3 {
  invoke i32 @get() to label %done unwind label %cleanup
cleanup:
  %pad = cleanuppad within none []
  call void @release(ptr %object) [ "funclet"(token %pad) ]
  cleanupret from %pad unwind to caller
done:
  ret void
}
