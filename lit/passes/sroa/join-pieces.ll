; A load of an integer that spans several pieces is put together from them, each frozen first.
; RUN: irpipe -passes=sroa %s | FileCheck %s

; CHECK-LABEL: @joined(
; CHECK-NEXT:    %1 = freeze i32 %x
; CHECK-NEXT:    %2 = zext i32 %1 to i64
; CHECK-NEXT:    %3 = freeze i32 undef
; CHECK-NEXT:    %4 = zext i32 %3 to i64
; CHECK-NEXT:    %5 = shl i64 %4, 32
; CHECK-NEXT:    %6 = or i64 %2, %5
; CHECK-NEXT:    ret i64 %6
define i64 @joined(i32 %x) {
  %slot = alloca [8 x i8]
  store i32 %x, ptr %slot
  %all = load i64, ptr %slot
  ret i64 %all
}

; Freezing the unwritten half would hide it from the sanitizer.
; CHECK-LABEL: @stays_under_the_memory_sanitizer(
; CHECK:         %slot = alloca
define i64 @stays_under_the_memory_sanitizer(i32 %x) sanitize_memory {
  %slot = alloca [8 x i8]
  store i32 %x, ptr %slot
  %all = load i64, ptr %slot
  ret i64 %all
}

; A pointer made of parts would not say what it points into.
; CHECK-LABEL: @stays_for_a_pointer(
; CHECK:         %slot = alloca
define ptr @stays_for_a_pointer(i32 %x) {
  %slot = alloca [8 x i8]
  store i32 %x, ptr %slot
  %all = load ptr, ptr %slot
  ret ptr %all
}

; A poison lane must not reach its neighbour by way of an integer.
; CHECK-LABEL: @stays_for_a_vector(
; CHECK: load <2 x i32>
define <2 x i32> @stays_for_a_vector(i32 %x) {
  %slot = alloca <2 x i32>
  store i32 %x, ptr %slot
  %high = getelementptr i8, ptr %slot, i64 4
  store i32 poison, ptr %high
  %both = load <2 x i32>, ptr %slot
  ret <2 x i32> %both
}

; CHECK-LABEL: @poison_stays_in_its_field(
; CHECK: freeze i16 poison
define i32 @poison_stays_in_its_field(i16 %x) {
  %slot = alloca { i16, i16 }
  store i16 %x, ptr %slot
  %high = getelementptr i8, ptr %slot, i64 2
  store i16 poison, ptr %high
  %both = load i32, ptr %slot
  ret i32 %both
}
