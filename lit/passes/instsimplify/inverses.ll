; An operation that undoes or absorbs the one before it gives a value that is there already.
; RUN: irpipe -passes=instsimplify %s | FileCheck %s

; CHECK-LABEL: @add_then_subtract(
; CHECK-NEXT:    ret i8 %x
define i8 @add_then_subtract(i8 %x, i8 %y) {
  %a = add i8 %x, %y
  %b = sub i8 %a, %y
  ret i8 %b
}

; CHECK-LABEL: @xor_twice(
; CHECK-NEXT:    ret i8 %x
define i8 @xor_twice(i8 %x, i8 %y) {
  %a = xor i8 %x, %y
  %b = xor i8 %a, %y
  ret i8 %b
}

; CHECK-LABEL: @or_then_and(
; CHECK-NEXT:    ret i8 %y
define i8 @or_then_and(i8 %x, i8 %y) {
  %a = or i8 %x, %y
  %b = and i8 %a, %y
  ret i8 %b
}

; CHECK-LABEL: @with_its_complement(
; CHECK-NEXT:    ret i8 -1
define i8 @with_its_complement(i8 %x) {
  %a = xor i8 %x, -1
  %b = or i8 %a, %x
  ret i8 %b
}

; CHECK-LABEL: @shift_and_back(
; CHECK-NEXT:    ret i8 %x
define i8 @shift_and_back(i8 %x, i8 %by) {
  %a = shl nuw i8 %x, %by
  %b = lshr i8 %a, %by
  ret i8 %b
}

; CHECK-LABEL: @stays_when_bits_may_be_lost(
; CHECK:         ret i8 %b
define i8 @stays_when_bits_may_be_lost(i8 %x, i8 %by) {
  %a = shl nsw i8 %x, %by
  %b = lshr i8 %a, %by
  ret i8 %b
}

; CHECK-LABEL: @stays_when_the_sign_may_change(
; CHECK:         ret i8 %b
define i8 @stays_when_the_sign_may_change(i8 %x, i8 %by) {
  %a = shl nuw i8 %x, %by
  %b = ashr i8 %a, %by
  ret i8 %b
}

; Without `nsw` the sum may wrap round, so it need not be the larger.
; CHECK-LABEL: @stays_when_the_sum_may_wrap(
; CHECK: ret i1 %larger
define i1 @stays_when_the_sum_may_wrap(i32 %x) {
  %next = add i32 %x, 1
  %larger = icmp sgt i32 %next, %x
  ret i1 %larger
}
