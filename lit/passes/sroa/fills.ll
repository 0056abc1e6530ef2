; A `memset` of a known length gives each piece its byte, repeated.
; RUN: irpipe -passes=sroa %s | FileCheck %s

; CHECK-LABEL: @constant_byte(
; CHECK-NEXT:    ret i16 257
define i16 @constant_byte(i8 %byte) {
  %slot = alloca [2 x i16]
  call void @llvm.memset.p0.i64(ptr %slot, i8 1, i64 4, i1 false)
  %x = load i16, ptr %slot
  ret i16 %x
}

; CHECK-LABEL: @variable_byte(
; CHECK-NEXT:    %1 = zext i8 %byte to i16
; CHECK-NEXT:    %2 = mul i16 %1, 257
; CHECK-NEXT:    %3 = zext i8 %byte to i16
; CHECK-NEXT:    %4 = mul i16 %3, 257
; CHECK-NEXT:    ret i16 %2
define i16 @variable_byte(i8 %byte) {
  %slot = alloca [2 x i16]
  call void @llvm.memset.p0.i64(ptr %slot, i8 %byte, i64 4, i1 false)
  %x = load i16, ptr %slot
  ret i16 %x
}

; CHECK-LABEL: @stays_when_volatile(
; CHECK:         %slot = alloca
define i16 @stays_when_volatile(i8 %byte) {
  %slot = alloca [2 x i16]
  call void @llvm.memset.p0.i64(ptr %slot, i8 1, i64 4, i1 true)
  %x = load i16, ptr %slot
  ret i16 %x
}
