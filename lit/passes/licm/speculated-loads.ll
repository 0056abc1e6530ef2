; A load that might not have run moves out only if its memory can always be read.
; RUN: irpipe -passes=licm %s | FileCheck %s

declare void @may_hang() nounwind memory(none)

; CHECK-LABEL: @readable(
; CHECK:         %y = load i32, ptr %p{{(, align 4)?$}}
; CHECK:       loop:
define void @readable(ptr align 4 dereferenceable(4) %p) {
entry:
  br label %loop
loop:
  call void @may_hang()
  %y = load i32, ptr %p, !noundef !{}
  br label %loop
}

; CHECK-LABEL: @stays_when_too_short(
; CHECK:       loop:
; CHECK:         %y = load
define void @stays_when_too_short(ptr align 4 dereferenceable(2) %p) {
entry:
  br label %loop
loop:
  call void @may_hang()
  %y = load i32, ptr %p, !noundef !{}
  br label %loop
}

; CHECK-LABEL: @stays_when_less_aligned(
; CHECK:       loop:
; CHECK:         %y = load
define void @stays_when_less_aligned(ptr align 2 dereferenceable(4) %p) {
entry:
  br label %loop
loop:
  call void @may_hang()
  %y = load i32, ptr %p, !noundef !{}
  br label %loop
}

; CHECK-LABEL: @stays_under_a_sanitizer(
; CHECK:       loop:
; CHECK:         %y = load
define void @stays_under_a_sanitizer(ptr align 4 dereferenceable(4) %p) sanitize_address {
entry:
  br label %loop
loop:
  call void @may_hang()
  %y = load i32, ptr %p, !noundef !{}
  br label %loop
}

; The scope is declared anew in each iteration, so the store of an earlier one may still change what
; the load reads.
; CHECK-LABEL: @stays_in_a_scope_of_one_iteration(
; CHECK: read:
; CHECK-NEXT: %value = load
define i32 @stays_in_a_scope_of_one_iteration(ptr align 4 dereferenceable(4) %from, ptr %to) {
entry:
  br label %again
again:
  %first = phi i1 [ true, %entry ], [ false, %write ]
  call void @llvm.experimental.noalias.scope.decl(metadata !0)
  br i1 %first, label %write, label %read
read:
  %value = load i32, ptr %from, !alias.scope !0
  %zero = icmp eq i32 %value, 0
  br i1 %zero, label %write, label %done
write:
  store i32 7, ptr %to, !noalias !0
  br label %again
done:
  ret i32 %value
}

!0 = !{!1}
!1 = distinct !{!1, !2}
!2 = distinct !{!2}
