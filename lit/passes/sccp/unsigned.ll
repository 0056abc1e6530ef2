; A signed operation on values that are never negative becomes an unsigned one.
; RUN: irpipe -passes=sccp %s | FileCheck %s

declare void @use(...)

; CHECK-LABEL: @division(
; CHECK-NEXT:    %y = udiv exact i8 %x, 3
; CHECK-NEXT:    ret i8 %y
define i8 @division(i8 range(i8 0, 100) %x) {
  %y = sdiv exact i8 %x, 3
  ret i8 %y
}

; CHECK-LABEL: @stays_when_the_dividend_may_be_negative(
; CHECK:         sdiv
define i8 @stays_when_the_dividend_may_be_negative(i8 range(i8 -1, 100) %x) {
  %y = sdiv exact i8 %x, 3
  ret i8 %y
}

; CHECK-LABEL: @stays_when_the_divisor_is_negative(
; CHECK:         sdiv
define i8 @stays_when_the_divisor_is_negative(i8 range(i8 0, 100) %x) {
  %y = sdiv exact i8 %x, -3
  ret i8 %y
}

; CHECK-LABEL: @extension_and_shift(
; CHECK-NEXT:    %a = zext i8 %x to i32
; CHECK-NEXT:    %b = lshr i8 %x, %by
; CHECK-NEXT:    %c = uitofp i8 %x to float
; CHECK-NEXT:    call void (...) @use(i32 %a, i8 %b, float %c)
; CHECK-NEXT:    ret void
define void @extension_and_shift(i8 range(i8 0, 100) %x, i8 %by) {
  %a = sext i8 %x to i32
  %b = ashr i8 %x, %by
  %c = sitofp i8 %x to float
  call void (...) @use(i32 %a, i8 %b, float %c)
  ret void
}
