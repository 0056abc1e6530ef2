; An intrinsic that throws becomes an `invoke` too, or its exception would skip the caller's
; handler.
; RUN: irpipe -passes=inline %s | FileCheck %s

target triple = "wasm32-unknown-unknown"

declare void @work()
declare i32 @__gxx_wasm_personality_v0(...)

define void @rethrows.callee() personality ptr @__gxx_wasm_personality_v0 {
entry:
  invoke void @work() to label %fine unwind label %dispatch
dispatch:
  %switch = catchswitch within none [label %catch] unwind to caller
catch:
  %caught = catchpad within %switch [ptr null]
  call void @llvm.wasm.rethrow() [ "funclet"(token %caught) ]
  unreachable
fine:
  ret void
}

; CHECK-LABEL: define {{.*}} @rethrows(
; CHECK:         catchswitch within none {{.*}} unwind label %pad
; CHECK:         invoke void @llvm.wasm.rethrow()
; CHECK-NEXT:    unwind label %pad
define void @rethrows() personality ptr @__gxx_wasm_personality_v0 {
entry:
  invoke void @rethrows.callee() to label %done unwind label %pad
pad:
  %token = cleanuppad within none []
  cleanupret from %token unwind to caller
done:
  ret void
}
