; Each copy of a callee gets alias scopes of its own, since they hold within one run only.
; RUN: irpipe -passes=inline %s | FileCheck %s

define void @two_copies.callee(ptr %p) {
  store i8 0, ptr %p, !alias.scope !0
  ret void
}

; CHECK-LABEL: define {{.*}} @two_copies(
; CHECK-NEXT:    !alias.scope [[FIRST:![0-9]+]]
; CHECK-NOT:     !alias.scope [[FIRST]]
; CHECK:         ret void
define void @two_copies(ptr %p) {
  call void @two_copies.callee(ptr %p)
  call void @two_copies.callee(ptr %p)
  ret void
}

!0 = !{!1}
!1 = distinct !{!1, !2}
!2 = distinct !{!2}
