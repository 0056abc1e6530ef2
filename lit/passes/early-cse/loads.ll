; A load takes the value of the last access through its pointer, while nothing may have written.
; RUN: irpipe -passes=early-cse %s | FileCheck %s

declare void @use(...)
declare void @keep(ptr)

; CHECK-LABEL: @repeated(
; CHECK-NEXT:    %a = load i8, ptr %p
; CHECK-NEXT:    call void (...) @use(i8 %a, i8 %a)
; CHECK-NEXT:    ret void
define void @repeated(ptr %p, ptr %q) {
  %a = load i8, ptr %p
  %b = load i8, ptr %p
  call void (...) @use(i8 %a, i8 %b)
  ret void
}

; CHECK-LABEL: @drops_a_range_that_only_one_has(
; CHECK-NOT:     !range
; CHECK:         @use(i8 %a, i8 %a)
define void @drops_a_range_that_only_one_has(ptr %p, ptr %q) {
  %a = load i8, ptr %p, !range !{i8 0, i8 2}
  %b = load i8, ptr %p
  call void (...) @use(i8 %a, i8 %b)
  ret void
}

; CHECK-LABEL: @stays_after_a_store(
; CHECK:         %b = load
define void @stays_after_a_store(ptr %p, ptr %q) {
  %a = load i8, ptr %p
  store i8 0, ptr %q
  %b = load i8, ptr %p
  call void (...) @use(i8 %a, i8 %b)
  ret void
}

; CHECK-LABEL: @stays_after_a_fence(
; CHECK:         %b = load
define void @stays_after_a_fence(ptr %p, ptr %q) {
  %a = load i8, ptr %p
  fence acquire
  %b = load i8, ptr %p
  call void (...) @use(i8 %a, i8 %b)
  ret void
}

; CHECK-LABEL: @stays_after_a_join(
; CHECK:         %b = load
define void @stays_after_a_join(ptr %p, ptr %q) {
entry:
  %a = load i8, ptr %p
  br label %loop
loop:
  %b = load i8, ptr %p
  call void (...) @use(i8 %a, i8 %b)
  br label %loop
}

; CHECK-LABEL: @after_its_store(
; CHECK-NEXT:    store i8 7, ptr %p
; CHECK-NEXT:    ret i8 7
define i8 @after_its_store(ptr %p) {
  store i8 7, ptr %p
  %b = load i8, ptr %p
  ret i8 %b
}

; CHECK-LABEL: @stays_for_another_type(
; CHECK:         %b = load
define i8 @stays_for_another_type(ptr %p) {
  store i16 7, ptr %p
  %b = load i8, ptr %p
  ret i8 %b
}

; A load is not reused across a call that may write, and a volatile one never is.
; CHECK-LABEL: @stays_after_a_call_or_when_volatile(
; CHECK: %before = load i32
; CHECK: %after = load i32
; CHECK: %first = load volatile
; CHECK: %second = load volatile
define i32 @stays_after_a_call_or_when_volatile(ptr %at) {
  %before = load i32, ptr %at
  call void @keep(ptr %at)
  %after = load i32, ptr %at
  %first = load volatile i32, ptr %at
  %second = load volatile i32, ptr %at
  %change = sub i32 %after, %before
  ret i32 %change
}
