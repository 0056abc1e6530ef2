; Where two tests leave a loop for one place, what is invariant in the second moves to the
; preheader.
; RUN: irpipe -passes=loop-simplify %s | FileCheck %s

declare i1 @more()

; CHECK-LABEL: @hoisted(
; CHECK:         %limit = add
; CHECK:       first:
define void @hoisted(i32 %size) {
entry:
  br label %first
first:
  %c = call i1 @more()
  br i1 %c, label %second, label %done
second:
  %limit = add i32 %size, 1
  %d = icmp ult i32 %limit, 9
  br i1 %d, label %first, label %done
done:
  ret void
}

; CHECK-LABEL: @stays_with_two_exits(
; CHECK:       second:
; CHECK:         %limit =
define void @stays_with_two_exits(i32 %size) {
entry:
  br label %first
first:
  %c = call i1 @more()
  br i1 %c, label %second, label %done
second:
  %limit = add i32 %size, 1
  %d = icmp ult i32 %limit, 9
  br i1 %d, label %first, label %away
away:
  ret void
done:
  ret void
}

; CHECK-LABEL: @stays_when_it_may_trap(
; CHECK:       second:
; CHECK:         %limit =
define void @stays_when_it_may_trap(i32 %size) {
entry:
  br label %first
first:
  %c = call i1 @more()
  br i1 %c, label %second, label %done
second:
  %limit = udiv i32 1, %size
  %d = icmp ult i32 %limit, 9
  br i1 %d, label %first, label %done
done:
  ret void
}

; CHECK-LABEL: @stays_after_callbr(
; CHECK:       second:
; CHECK:         %limit =
define void @stays_after_callbr(i32 %size) {
entry:
  %late = callbr i32 asm "", "=r"() to label %first []
first:
  %c = call i1 @more()
  br i1 %c, label %second, label %done
second:
  %limit = add i32 %late, 1
  %d = icmp ult i32 %limit, 9
  br i1 %d, label %first, label %done
done:
  ret void
}

; Both tests leave for one place, so what is invariant in the second moves out.
; CHECK-LABEL: @hoisted_beside_a_varying_operand(
; CHECK-NEXT: entry:
; CHECK-NEXT: %limit = add
define void @hoisted_beside_a_varying_operand(ptr %at, i32 %size) {
entry:
  br label %first
first:
  %value = load volatile i32, ptr %at
  %is_set = icmp ne i32 %value, 0
  br i1 %is_set, label %second, label %done
second:
  %limit = add i32 %size, 1
  %is_small = icmp ult i32 %value, %limit
  br i1 %is_small, label %first, label %done
done:
  ret void
}
