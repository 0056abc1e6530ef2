; A small callee takes the place of its call, unless its body may not be the one that runs.
; RUN: irpipe -passes=inline %s | FileCheck %s

define i8 @inlined.callee(i8 %n) {
  %next = add i8 %n, 1
  ret i8 %next
}

; CHECK-LABEL: define {{.*}} @inlined(
; CHECK-NEXT:    %next.i = add i8 %x, 1
; CHECK-NEXT:    ret i8 %next.i
define i8 @inlined(i8 %x) {
  %y = call i8 @inlined.callee(i8 %x)
  ret i8 %y
}

define i8 @stays_when_noinline.callee(i8 %n) noinline {
  %next = add i8 %n, 1
  ret i8 %next
}

; CHECK-LABEL: define {{.*}} @stays_when_noinline(
; CHECK:         call {{.*}} @stays_when_noinline.callee(
define i8 @stays_when_noinline(i8 %x) {
  %y = call i8 @stays_when_noinline.callee(i8 %x)
  ret i8 %y
}

define weak i8 @stays_when_replaceable.callee(i8 %n) {
  %next = add i8 %n, 1
  ret i8 %next
}

; CHECK-LABEL: define {{.*}} @stays_when_replaceable(
; CHECK:         call {{.*}} @stays_when_replaceable.callee(
define i8 @stays_when_replaceable(i8 %x) {
  %y = call i8 @stays_when_replaceable.callee(i8 %x)
  ret i8 %y
}

define i8 @stays_with_another_type.callee(i8 %n) {
  %next = add i8 %n, 1
  ret i8 %next
}

; CHECK-LABEL: define {{.*}} @stays_with_another_type(
; CHECK:         call {{.*}} @stays_with_another_type.callee(
define i8 @stays_with_another_type(i8 %x) {
  %y = call i8 @stays_with_another_type.callee(i16 0)
  ret i8 %y
}

define i8 @stays_with_another_convention.callee(i8 %n) {
  %next = add i8 %n, 1
  ret i8 %next
}

; CHECK-LABEL: define {{.*}} @stays_with_another_convention(
; CHECK:         call {{.*}} @stays_with_another_convention.callee(
define i8 @stays_with_another_convention(i8 %x) {
  %y = call fastcc i8 @stays_with_another_convention.callee(i8 %x)
  ret i8 %y
}
