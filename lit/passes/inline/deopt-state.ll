; To deoptimise in the callee's code is to rebuild the caller's frame too, so that state comes
; first.
; RUN: irpipe -passes=inline %s | FileCheck %s

declare void @work()

define void @prepended.callee() {
  call void @work() [ "deopt"(i8 2) ]
  ret void
}

; CHECK-LABEL: define {{.*}} @prepended(
; CHECK-NEXT:    call void @work() [ "deopt"(i8 1, i8 2) ]
; CHECK-NEXT:    ret void
define void @prepended() {
  call void @prepended.callee() [ "deopt"(i8 1) ]
  ret void
}
