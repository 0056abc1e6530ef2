; What may trap moves out only if the first iteration is sure to reach it.
; RUN: irpipe -passes=licm %s | FileCheck %s

declare void @work()
declare void @use(...)

; CHECK-LABEL: @sure_to_run(
; CHECK:         %y = sdiv
; CHECK:       loop:
define void @sure_to_run(i32 %x, i1 %c) {
entry:
  br label %loop
loop:
  br label %body
body:
  %y = sdiv i32 9, %x
  call void (...) @use(i32 %y)
  br label %loop
}

; CHECK-LABEL: @stays_behind_a_test(
; CHECK:       loop:
; CHECK:         %y =
define void @stays_behind_a_test(i32 %x, i1 %c) {
entry:
  br label %loop
loop:
  br i1 %c, label %body, label %done
done:
  ret void
body:
  %y = sdiv i32 9, %x
  call void (...) @use(i32 %y)
  br label %loop
}

; CHECK-LABEL: @stays_after_a_call_that_may_not_return(
; CHECK:       loop:
; CHECK:         %y =
define void @stays_after_a_call_that_may_not_return(i32 %x, i1 %c) {
entry:
  br label %loop
loop:
  call void @work()
  br label %body
body:
  %y = sdiv i32 9, %x
  call void (...) @use(i32 %y)
  br label %loop
}

; CHECK-LABEL: @cannot_trap(
; CHECK:         %y = sdiv
; CHECK:       loop:
define void @cannot_trap(i32 %x) {
entry:
  br label %loop
loop:
  call void @work()
  %y = sdiv i32 %x, 3
  call void (...) @use(i32 %y)
  br label %loop
}

; CHECK-LABEL: @stays_when_it_may_overflow(
; CHECK:       loop:
; CHECK:         %y =
define void @stays_when_it_may_overflow(i32 %x) {
entry:
  br label %loop
loop:
  call void @work()
  %y = sdiv i32 %x, -1
  call void (...) @use(i32 %y)
  br label %loop
}
