; Metadata does not keep a function, and holds `null` in its place afterwards.
; RUN: irpipe -passes=globaldce %s | FileCheck %s

; CHECK-NOT:   @gone

define internal void @gone() {
  ret void
}

; CHECK-LABEL: @caller(
; CHECK-NEXT:    ret void
define void @caller() {
  ret void
}

; CHECK:       !{ptr @caller, null, i64 3}

!llvm.module.flags = !{!0}
!0 = !{i32 5, !"CG Profile", !1}
!1 = distinct !{!2}
!2 = !{ptr @caller, ptr @gone, i64 3}
