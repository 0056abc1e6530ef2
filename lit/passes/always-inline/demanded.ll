; A call is inlined if it or its callee is `alwaysinline`, unless the call is `noinline`.
; RUN: irpipe -passes=always-inline %s | FileCheck %s

declare void @work()

define void @by_the_callee.callee() alwaysinline {
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @by_the_callee(
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    ret void
define void @by_the_callee() {
  call void @by_the_callee.callee()
  ret void
}

define void @by_the_call.callee() noinline {
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @by_the_call(
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    ret void
define void @by_the_call() {
  call void @by_the_call.callee() alwaysinline
  ret void
}

define void @stays_when_not_demanded.callee() inlinehint {
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_when_not_demanded(
; CHECK:         call void @stays_when_not_demanded.callee(
define void @stays_when_not_demanded() {
  call void @stays_when_not_demanded.callee()
  ret void
}

define void @stays_when_the_call_is_noinline.callee() alwaysinline {
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_when_the_call_is_noinline(
; CHECK:         call void @stays_when_the_call_is_noinline.callee(
define void @stays_when_the_call_is_noinline() {
  call void @stays_when_the_call_is_noinline.callee() noinline
  ret void
}

define void @stays_when_the_callee_is_noinline.callee() noinline {
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_when_the_callee_is_noinline(
; CHECK:         call void @stays_when_the_callee_is_noinline.callee(
define void @stays_when_the_callee_is_noinline() {
  call void @stays_when_the_callee_is_noinline.callee()
  ret void
}

define weak void @stays_when_only_replaceable.callee() {
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_when_only_replaceable(
; CHECK:         call void @stays_when_only_replaceable.callee(
define void @stays_when_only_replaceable() {
  call void @stays_when_only_replaceable.callee()
  ret void
}
