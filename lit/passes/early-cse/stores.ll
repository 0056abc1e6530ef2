; A store goes if it is overwritten before anything can see it, or writes what is there already.
; RUN: irpipe -passes=early-cse %s | FileCheck %s

declare void @work()
declare void @may_hang() nounwind memory(none)

; CHECK-LABEL: @overwritten(
; CHECK-NEXT:    store i16 2, ptr %p
; CHECK-NEXT:    ret void
define void @overwritten(ptr %p, ptr %q) {
  store i16 1, ptr %p
  store i16 2, ptr %p
  ret void
}

; CHECK-LABEL: @stays_when_it_may_be_read(
; CHECK:         i16 1, ptr %p
define void @stays_when_it_may_be_read(ptr %p, ptr %q) {
  store i16 1, ptr %p
  %x = load i16, ptr %q
  store i16 %x, ptr %p
  ret void
}

; CHECK-LABEL: @stays_when_the_second_may_not_run(
; CHECK:         i16 1, ptr %p
define void @stays_when_the_second_may_not_run(ptr %p, ptr %q) {
  store i16 1, ptr %p
  call void @may_hang()
  store i16 2, ptr %p
  ret void
}

; CHECK-LABEL: @stays_when_partly_overwritten(
; CHECK:         i16 1, ptr %p
define void @stays_when_partly_overwritten(ptr %p, ptr %q) {
  store i16 1, ptr %p
  store i8 2, ptr %p
  ret void
}

; CHECK-LABEL: @stays_when_volatile(
; CHECK:         i16 1, ptr %p
define void @stays_when_volatile(ptr %p, ptr %q) {
  store volatile i16 1, ptr %p
  store i16 2, ptr %p
  ret void
}

; CHECK-LABEL: @written_back(
; CHECK-NEXT:    %x = load i8, ptr %p
; CHECK-NEXT:    ret void
define void @written_back(ptr %p) {
  %x = load i8, ptr %p
  store i8 %x, ptr %p
  ret void
}

; CHECK-LABEL: @stays_when_memory_may_have_changed(
; CHECK:         store i8 %x
define void @stays_when_memory_may_have_changed(ptr %p) {
  %x = load i8, ptr %p
  call void @work()
  store i8 %x, ptr %p
  ret void
}
