; Private memory may change between the two returns of `setjmp`, although the call cannot reach it.
; RUN: irpipe -passes=licm %s | FileCheck %s

declare void @use(...)
declare i32 @get()
declare i32 @setjmp(ptr) returns_twice
declare noalias ptr @malloc(i64)

; CHECK-LABEL: @past_a_plain_call(
; CHECK:         %y = load
; CHECK:       loop:
define void @past_a_plain_call(ptr %state) {
entry:
  %p = call ptr @malloc(i64 4)
  br label %loop
loop:
  %y = load i32, ptr %p
  call void (...) @use(i32 %y)
  %again = call i32 @get()
  br label %loop
}

; CHECK-LABEL: @stays_with_setjmp(
; CHECK:       loop:
; CHECK:         %y = load
define void @stays_with_setjmp(ptr %state) {
entry:
  %p = call ptr @malloc(i64 4)
  br label %loop
loop:
  %y = load i32, ptr %p
  call void (...) @use(i32 %y)
  %again = call i32 @setjmp(ptr %state)
  br label %loop
}
