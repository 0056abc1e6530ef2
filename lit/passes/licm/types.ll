; A store of one type does not change a load of another, if both types have one root.
; RUN: irpipe -passes=licm %s | FileCheck %s

; CHECK-LABEL: @other_type(
; CHECK:         %y = load
; CHECK:       loop:
define void @other_type(ptr %p, ptr %q) {
entry:
  br label %loop
loop:
  %y = load i32, ptr %p, !tbaa !0
  store i32 %y, ptr %q, !tbaa !1
  br label %loop
}

; CHECK-LABEL: @stays_for_the_same_type(
; CHECK:       loop:
; CHECK:         %y = load
define void @stays_for_the_same_type(ptr %p, ptr %q) {
entry:
  br label %loop
loop:
  %y = load i32, ptr %p, !tbaa !0
  store i32 %y, ptr %q, !tbaa !0
  br label %loop
}

; CHECK-LABEL: @stays_for_another_nameless_root(
; CHECK:       loop:
; CHECK:         %y = load
define void @stays_for_another_nameless_root(ptr %p, ptr %q) {
entry:
  br label %loop
loop:
  %y = load i32, ptr %p, !tbaa !0
  store i32 %y, ptr %q, !tbaa !2
  br label %loop
}

; CHECK-LABEL: @stays_under_the_type_sanitizer(
; CHECK:       loop:
; CHECK:         %y = load
define void @stays_under_the_type_sanitizer(ptr %p, ptr %q) sanitize_type {
entry:
  br label %loop
loop:
  %y = load i32, ptr %p, !tbaa !0
  store i32 %y, ptr %q, !tbaa !1
  br label %loop
}

!0 = !{!3, !3, i64 0}
!1 = !{!4, !4, i64 0}
!2 = !{!5, !5, i64 0}
!3 = !{!"count", !6, i64 0}
!4 = !{!"flag", !6, i64 0}
!5 = !{!"flag", !7, i64 0}
!6 = distinct !{}
!7 = distinct !{}
