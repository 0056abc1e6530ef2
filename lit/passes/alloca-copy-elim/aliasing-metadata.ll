; What said that two slots do not overlap goes when they become one.
; RUN: irpipe -passes=alloca-copy-elim %s | FileCheck %s

; CHECK-LABEL: @scopes_go(
; CHECK-NOT:     !alias.scope
; CHECK-NOT:     !noalias
; CHECK-NOT:     @llvm.memcpy
; CHECK:         ret i8 %x
define i8 @scopes_go() {
  %old = alloca i8
  %new = alloca i8
  store i8 1, ptr %old, !alias.scope !0
  call void @llvm.memcpy.p0.p0.i64(ptr %new, ptr %old, i64 1, i1 false)
  %x = load i8, ptr %new, !noalias !0
  ret i8 %x
}

!0 = !{!1}
!1 = distinct !{!1, !2}
!2 = distinct !{!2}
