; What is the same in each iteration moves to the preheader, unless the loop's hints forbid it.
; RUN: irpipe -passes=licm %s | FileCheck %s

declare void @use(...)
declare i32 @get()

; CHECK-LABEL: @hoisted(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    %y = mul i32 %x, 3
; CHECK-NEXT:    br label %loop
; CHECK:       loop:
; CHECK-NEXT:    call void (...) @use(i32 %y)
; CHECK-NEXT:    br label %loop
define void @hoisted(i32 %x) {
entry:
  br label %loop
loop:
  %y = mul i32 %x, 3
  call void (...) @use(i32 %y)
  br label %loop
}

; CHECK-LABEL: @stays_when_an_operand_varies(
; CHECK:       loop:
; CHECK:         %y =
define void @stays_when_an_operand_varies(i32 %x) {
entry:
  br label %loop
loop:
  %new = call i32 @get()
  %y = mul i32 %new, 3
  call void (...) @use(i32 %y)
  br label %loop
}

; CHECK-LABEL: @stays_with_unknown_metadata(
; CHECK:       loop:
; CHECK:         %y =
define void @stays_with_unknown_metadata(i32 %x) {
entry:
  br label %loop
loop:
  %y = mul i32 %x, 3, !custom !{}
  call void (...) @use(i32 %y)
  br label %loop
}

; CHECK-LABEL: @stays_when_disabled(
; CHECK:       loop:
; CHECK:         %y =
define void @stays_when_disabled(i32 %x) {
entry:
  br label %loop
loop:
  %y = mul i32 %x, 3
  call void (...) @use(i32 %y)
  br label %loop, !llvm.loop !0
}

; CHECK-LABEL: @alloca_stays(
; CHECK:       loop:
; CHECK:         %y =
define void @alloca_stays(i32 %x) {
entry:
  br label %loop
loop:
  %y = alloca i32
  call void (...) @use(ptr %y)
  br label %loop
}

!0 = distinct !{!0, !{!"llvm.licm.disable"}}
