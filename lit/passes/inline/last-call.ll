; The only call of a local function is inlined whatever the threshold, and the function goes.
; RUN: irpipe -passes='inline<threshold=0>' %s | FileCheck %s

; CHECK-NOT:   @only_call.callee

declare void @work()

define internal void @only_call.callee() {
  call void @work()
  call void @work()
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @only_call(
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    ret void
define void @only_call() {
  call void @only_call.callee()
  ret void
}

define void @stays_when_others_may_call.callee() {
  call void @work()
  call void @work()
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_when_others_may_call(
; CHECK:         call void @stays_when_others_may_call.callee(
define void @stays_when_others_may_call() {
  call void @stays_when_others_may_call.callee()
  ret void
}

define internal void @stays_with_a_second_call.callee() {
  call void @work()
  call void @work()
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_with_a_second_call(
; CHECK:         call void @stays_with_a_second_call.callee(
define void @stays_with_a_second_call() {
  call void @stays_with_a_second_call.callee()
  call void @stays_with_a_second_call.callee()
  ret void
}
