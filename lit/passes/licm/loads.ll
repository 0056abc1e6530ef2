; A load moves out if nothing in the loop may write its memory.
; RUN: irpipe -passes=licm %s | FileCheck %s

; CHECK-LABEL: @other_object(
; CHECK:         %y = load
; CHECK:       loop:
define void @other_object(ptr noalias %p, ptr %q) {
entry:
  br label %loop
loop:
  %y = load i32, ptr %p
  store i32 %y, ptr %q
  br label %loop
}

; CHECK-LABEL: @stays_when_volatile(
; CHECK:       loop:
; CHECK:         %y = load
define void @stays_when_volatile(ptr noalias %p, ptr %q) {
entry:
  br label %loop
loop:
  %y = load volatile i32, ptr %p
  store i32 %y, ptr %q
  br label %loop
}

; CHECK-LABEL: @stays_when_atomic(
; CHECK:       loop:
; CHECK:         %y = load
define void @stays_when_atomic(ptr noalias %p, ptr %q) {
entry:
  br label %loop
loop:
  %y = load atomic i32, ptr %p acquire, align 4
  store i32 %y, ptr %q
  br label %loop
}

; The product moves out. The load stays, since the store may change what it reads.
; CHECK-LABEL: @stays_when_a_store_may_alias(
; CHECK: %step = mul
; CHECK: again:
; CHECK: %limit = load
define i32 @stays_when_a_store_may_alias(ptr %out, ptr %bound, i32 %width) {
entry:
  br label %again
again:
  %index = phi i32 [ 0, %entry ], [ %next, %again ]
  %step = mul i32 %width, 3
  %limit = load i32, ptr %bound
  store i32 %index, ptr %out
  %next = add i32 %index, %step
  %more = icmp slt i32 %next, %limit
  br i1 %more, label %again, label %done
done:
  ret i32 %next
}
