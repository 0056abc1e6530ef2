; A mask, shift or comparison is settled by the bits that are known of its operand.
; RUN: irpipe -passes=instsimplify %s | FileCheck %s

; CHECK-LABEL: @needless_mask(
; CHECK-NEXT:    %low = lshr i8 %x, 4
; CHECK-NEXT:    ret i8 %low
define i8 @needless_mask(i8 %x) {
  %low = lshr i8 %x, 4
  %y = and i8 %low, 15
  ret i8 %y
}

; CHECK-LABEL: @nothing_left(
; CHECK-NEXT:    ret i8 0
define i8 @nothing_left(i8 %x) {
  %low = lshr i8 %x, 4
  %y = udiv i8 %low, 16
  ret i8 %y
}

; CHECK-LABEL: @stays_when_the_mask_clears_a_bit(
; CHECK:         ret i8 %y
define i8 @stays_when_the_mask_clears_a_bit(i8 %x) {
  %low = lshr i8 %x, 4
  %y = and i8 %low, 7
  ret i8 %y
}

; CHECK-LABEL: @comparison(
; CHECK-NEXT:    ret i1 true
define i1 @comparison(i8 %x) {
  %low = and i8 %x, 15
  %y = icmp ult i8 %low, 16
  ret i1 %y
}

; CHECK-LABEL: @stays_at_the_bound(
; CHECK:         ret i1 %y
define i1 @stays_at_the_bound(i8 %x) {
  %low = and i8 %x, 15
  %y = icmp ult i8 %low, 15
  ret i1 %y
}

; CHECK-LABEL: @wide_mask_does_not_clear_high_bits(
; CHECK:         ret i128 %{{y|high}}
define i128 @wide_mask_does_not_clear_high_bits(i64 %x) {
  %wide = zext i64 %x to i128
  %high = shl i128 %wide, 64
  %y = and i128 %high, -2
  ret i128 %y
}
