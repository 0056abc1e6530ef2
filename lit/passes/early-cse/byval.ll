; Calls are merged only if they copy the same bytes for a `byval` argument.
; RUN: irpipe -passes=early-cse %s | FileCheck %s

declare void @use(...)
declare i32 @sum(...) nounwind willreturn memory(none)
declare i32 @pure(ptr byval(i32)) nounwind willreturn memory(none)

; CHECK-LABEL: @same_copy(
; CHECK-NEXT:    %a = call i32 (...) @sum(ptr byval(i32) %p)
; CHECK-NEXT:    call void (...) @use(i32 %a, i32 %a)
; CHECK-NEXT:    ret void
define void @same_copy(ptr %p) {
  %a = call i32 (...) @sum(ptr byval(i32) %p)
  %b = call i32 (...) @sum(ptr byval(i32) %p)
  call void (...) @use(i32 %a, i32 %b)
  ret void
}

; CHECK-LABEL: @stays_with_another_type(
; CHECK:         @use(i32 %a, i32 %b)
define void @stays_with_another_type(ptr %p) {
  %a = call i32 (...) @sum(ptr byval(i64) %p)
  %b = call i32 (...) @sum(ptr byval(i32) %p)
  call void (...) @use(i32 %a, i32 %b)
  ret void
}

; CHECK-LABEL: @stays_with_another_alignment(
; CHECK:         @use(i32 %a, i32 %b)
define void @stays_with_another_alignment(ptr %p) {
  %a = call i32 (...) @sum(ptr byval(i32) align 16 %p)
  %b = call i32 (...) @sum(ptr byval(i32) %p)
  call void (...) @use(i32 %a, i32 %b)
  ret void
}

; Passing `byval` reads the memory, whatever the callee does.
; CHECK-LABEL: @stays_when_the_bytes_change(
; CHECK: store i32 1
; CHECK: %second = call
define i32 @stays_when_the_bytes_change(ptr %at) {
  store i32 1, ptr %at
  %first = call i32 @pure(ptr byval(i32) %at)
  store i32 2, ptr %at
  %second = call i32 @pure(ptr byval(i32) %at)
  %change = sub i32 %second, %first
  ret i32 %change
}
