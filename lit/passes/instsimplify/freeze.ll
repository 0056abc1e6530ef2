; A `freeze` goes if its operand is neither poison nor `undef`.
; RUN: irpipe -passes=instsimplify %s | FileCheck %s

; CHECK-LABEL: @defined(
; CHECK-NEXT:    ret i8 %x
define i8 @defined(i8 noundef %x) {
  %y = freeze i8 %x
  ret i8 %y
}

; CHECK-LABEL: @stays_when_it_may_be_poison(
; CHECK:         ret i8 %y
define i8 @stays_when_it_may_be_poison(i8 %x) {
  %y = freeze i8 %x
  ret i8 %y
}
