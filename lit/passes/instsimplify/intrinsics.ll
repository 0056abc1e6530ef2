; Some intrinsics give an argument, or a constant.
; RUN: irpipe -passes=instsimplify %s | FileCheck %s

; CHECK-LABEL: @swapped_twice(
; CHECK-NEXT:    ret i16 %x
define i16 @swapped_twice(i16 %x) {
  %a = call i16 @llvm.bswap.i16(i16 %x)
  %b = call i16 @llvm.bswap.i16(i16 %a)
  ret i16 %b
}

; CHECK-LABEL: @stays_after_another_reversal(
; CHECK:         ret i16 %b
define i16 @stays_after_another_reversal(i16 %x) {
  %a = call i16 @llvm.bitreverse.i16(i16 %x)
  %b = call i16 @llvm.bswap.i16(i16 %a)
  ret i16 %b
}

; CHECK-LABEL: @larger_of_one(
; CHECK-NEXT:    ret i8 %x
define i8 @larger_of_one(i8 %x) {
  %y = call i8 @llvm.smax.i8(i8 %x, i8 %x)
  ret i8 %y
}

; CHECK-LABEL: @is_constant(
; CHECK-NEXT:    ret i1 true
define i1 @is_constant(i8 %x) {
  %y = call i1 @llvm.is.constant.i8(i8 3)
  ret i1 %y
}

; CHECK-LABEL: @stays_while_it_may_become_constant(
; CHECK:         ret i1 %y
define i1 @stays_while_it_may_become_constant(i8 %x) {
  %y = call i1 @llvm.is.constant.i8(i8 %x)
  ret i1 %y
}
