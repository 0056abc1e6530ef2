; A call of the callee stays a tail call only as far as the inlined call was one.
; RUN: irpipe -passes=inline %s | FileCheck %s

declare void @work()

define void @both_musttail.callee() {
  musttail call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @both_musttail(
; CHECK-NEXT:    musttail call void @work()
; CHECK-NEXT:    ret void
define void @both_musttail() {
  musttail call void @both_musttail.callee()
  ret void
}

define void @outer_is_only_tail.callee() {
  musttail call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @outer_is_only_tail(
; CHECK-NEXT:    {{^ *}}tail call void @work()
define void @outer_is_only_tail() {
  tail call void @outer_is_only_tail.callee()
  ret void
}

define void @outer_is_plain.callee() {
  musttail call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @outer_is_plain(
; CHECK-NEXT:    {{^ *}}call void @work()
define void @outer_is_plain() {
  call void @outer_is_plain.callee()
  ret void
}
