; On its way, the pass simplifies instructions and erases dead ones.
; RUN: irpipe -passes=early-cse %s | FileCheck %s

; CHECK-LABEL: @simplified(
; CHECK-NEXT:    ret i8 %x
define i8 @simplified(i8 %x) {
  %dead = mul i8 %x, %x
  %same = add i8 %x, 0
  ret i8 %same
}
