; A callee goes once all its calls are inlined, if no other module can need it.
; RUN: irpipe -passes=always-inline %s | FileCheck %s

; CHECK-NOT:   @local.callee

declare void @work()

define internal void @local.callee() alwaysinline {
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @local(
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    ret void
define void @local() {
  call void @local.callee()
  ret void
}

define void @exported.callee() alwaysinline {
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @exported(
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    ret void
define void @exported() {
  call void @exported.callee()
  ret void
}
