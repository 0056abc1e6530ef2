; A `select` goes if its choice is known or makes no difference.
; RUN: irpipe -passes=instsimplify %s | FileCheck %s

; CHECK-LABEL: @constant_condition(
; CHECK-NEXT:    ret i8 %y
define i8 @constant_condition(i8 %x, i8 %y) {
  %z = select i1 false, i8 %x, i8 %y
  ret i8 %z
}

; CHECK-LABEL: @poison_arm(
; CHECK-NEXT:    ret i8 %x
define i8 @poison_arm(i1 %c, i8 %x) {
  %z = select i1 %c, i8 %x, i8 poison
  ret i8 %z
}

; `%x` may be poison, which is worse than `undef`.
; CHECK-LABEL: @stays_with_an_undef_arm(
; CHECK:         %z = select
define i8 @stays_with_an_undef_arm(i1 %c, i8 %x) {
  %z = select i1 %c, i8 %x, i8 undef
  ret i8 %z
}

; CHECK-LABEL: @condition_itself(
; CHECK-NEXT:    ret i1 %c
define i1 @condition_itself(i1 %c) {
  %z = select i1 %c, i1 true, i1 false
  ret i1 %z
}

; CHECK-LABEL: @equal_integers(
; CHECK-NEXT:    ret i8 %y
define i8 @equal_integers(i8 %x, i8 %y) {
  %c = icmp eq i8 %x, %y
  %z = select i1 %c, i8 %x, i8 %y
  ret i8 %z
}

; Equal pointers may point into different objects.
; CHECK-LABEL: @stays_for_equal_pointers(
; CHECK:         ret ptr %z
define ptr @stays_for_equal_pointers(ptr %x, ptr %y) {
  %c = icmp eq ptr %x, %y
  %z = select i1 %c, ptr %x, ptr %y
  ret ptr %z
}
