; What a block computes is available only in the blocks that it dominates.
; RUN: irpipe -passes=early-cse %s | FileCheck %s

declare void @use(...)

; CHECK-LABEL: @dominated(
; CHECK:         ret i8 %a
define i8 @dominated(i1 %c, i8 %x) {
entry:
  br label %first
first:
  %a = mul i8 %x, %x
  call void (...) @use(i8 %a)
  br label %second
second:
  %b = mul i8 %x, %x
  ret i8 %b
}

; CHECK-LABEL: @stays_with_a_way_round(
; CHECK:         ret i8 %b
define i8 @stays_with_a_way_round(i1 %c, i8 %x) {
entry:
  br i1 %c, label %first, label %second
first:
  %a = mul i8 %x, %x
  call void (...) @use(i8 %a)
  br label %second
second:
  %b = mul i8 %x, %x
  ret i8 %b
}
