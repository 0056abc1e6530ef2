; An operation with a neutral or absorbing constant, or with one operand twice, needs no computing.
; RUN: irpipe -passes=instsimplify %s | FileCheck %s

declare void @use(...)

; CHECK-LABEL: @neutral(
; CHECK-NEXT:    call void (...) @use(i8 %x, i8 %x, i8 %x, i8 %x)
; CHECK-NEXT:    ret void
define void @neutral(i8 %x) {
  %a = add i8 0, %x
  %b = mul i8 %x, 1
  %c = and i8 %x, -1
  %d = ashr i8 %x, 0
  call void (...) @use(i8 %a, i8 %b, i8 %c, i8 %d)
  ret void
}

; CHECK-LABEL: @absorbing(
; CHECK-NEXT:    call void (...) @use(i8 0, i8 -1, i8 0, i8 0)
; CHECK-NEXT:    ret void
define void @absorbing(i8 %x) {
  %a = mul i8 %x, 0
  %b = or i8 %x, -1
  %c = shl i8 0, %x
  %d = srem i8 %x, -1
  call void (...) @use(i8 %a, i8 %b, i8 %c, i8 %d)
  ret void
}

; CHECK-LABEL: @same_operand(
; CHECK-NEXT:    call void (...) @use(i8 %x, i8 0, i8 1, i8 poison)
; CHECK-NEXT:    ret void
define void @same_operand(i8 %x) {
  %a = and i8 %x, %x
  %b = xor i8 %x, %x
  %c = udiv i8 %x, %x
  %d = add i8 %x, poison
  call void (...) @use(i8 %a, i8 %b, i8 %c, i8 %d)
  ret void
}

; CHECK-LABEL: @minus_zero(
; CHECK-NEXT:    ret i8 %x
define i8 @minus_zero(i8 %x) {
  %y = sub i8 %x, 0
  ret i8 %y
}

; CHECK-LABEL: @stays_when_subtracted_from_zero(
; CHECK:         ret i8 %y
define i8 @stays_when_subtracted_from_zero(i8 %x) {
  %y = sub i8 0, %x
  ret i8 %y
}

; CHECK-LABEL: @stays_for_floats(
; CHECK:         ret float %y
define float @stays_for_floats(float %x) {
  %y = fadd float %x, 0.0
  ret float %y
}
