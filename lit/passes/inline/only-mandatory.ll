; With `only-mandatory`, a call is inlined only if it is `alwaysinline`.
; RUN: irpipe -passes='inline<only-mandatory>' %s | FileCheck %s

declare void @work()

define void @demanded.callee() alwaysinline {
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @demanded(
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    ret void
define void @demanded() {
  call void @demanded.callee()
  ret void
}

define void @stays_when_only_hinted.callee() inlinehint {
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_when_only_hinted(
; CHECK:         call void @stays_when_only_hinted.callee(
define void @stays_when_only_hinted() {
  call void @stays_when_only_hinted.callee()
  ret void
}
