; On a big-endian target, the first bytes of an integer are its high ones.
; RUN: irpipe -passes=sroa %s | FileCheck %s

target datalayout = "E"

; CHECK-LABEL: @first_byte(
; CHECK:         [[HIGH:%[0-9]+]] = lshr i16 %x, 8
; CHECK-NEXT:    [[FIRST:%[0-9]+]] = trunc i16 [[HIGH]] to i8
; CHECK:         ret i8 [[FIRST]]
define i8 @first_byte(i16 %x) {
  %slot = alloca i16
  store i16 %x, ptr %slot
  %first = load i8, ptr %slot
  ret i8 %first
}
