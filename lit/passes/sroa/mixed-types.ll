; A piece that is accessed as two types of one size is converted, unless one has spare bits.
; RUN: irpipe -passes=sroa %s | FileCheck %s

; CHECK-LABEL: @float_as_integer(
; CHECK-NEXT:    %1 = bitcast float %x to i32
; CHECK-NEXT:    ret i32 %1
define i32 @float_as_integer(float %x) {
  %slot = alloca float
  store float %x, ptr %slot
  %y = load i32, ptr %slot
  ret i32 %y
}

; CHECK-LABEL: @pointer_as_integer(
; CHECK-NEXT:    %1 = ptrtoint ptr %x to i64
; CHECK-NEXT:    ret i64 %1
define i64 @pointer_as_integer(ptr %x) {
  %slot = alloca ptr
  store ptr %x, ptr %slot
  %y = load i64, ptr %slot
  ret i64 %y
}

; CHECK-LABEL: @stays_with_spare_bits(
; CHECK:         %slot = alloca
define i63 @stays_with_spare_bits(ptr %x) {
  %slot = alloca ptr
  store ptr %x, ptr %slot
  %y = load i63, ptr %slot
  ret i63 %y
}

; CHECK-LABEL: @stays_in_another_address_space(
; CHECK:         %slot = alloca
define i64 @stays_in_another_address_space(ptr addrspace(1) %x) {
  %slot = alloca ptr
  store ptr addrspace(1) %x, ptr %slot
  %y = load i64, ptr %slot
  ret i64 %y
}
