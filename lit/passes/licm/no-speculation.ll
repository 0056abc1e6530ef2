; With `no-allowspeculation`, only what is sure to run moves out.
; RUN: irpipe -passes='licm<no-allowspeculation>' %s | FileCheck %s

declare void @work()
declare void @use(...)

; CHECK-LABEL: @sure_to_run(
; CHECK:         %y = mul
; CHECK:       loop:
define void @sure_to_run(i32 %x) {
entry:
  br label %loop
loop:
  %y = mul i32 %x, 3
  call void (...) @use(i32 %y)
  br label %loop
}

; CHECK-LABEL: @stays_after_a_call(
; CHECK:       loop:
; CHECK:         %y = mul
define void @stays_after_a_call(i32 %x) {
entry:
  br label %loop
loop:
  call void @work()
  %y = mul i32 %x, 3
  call void (...) @use(i32 %y)
  br label %loop
}
