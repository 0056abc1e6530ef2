; A `memcpy` of a known length becomes a load and a store for each piece.
; RUN: irpipe -passes=sroa %s | FileCheck %s

; CHECK-LABEL: @copied_in(
; CHECK-NEXT:    %1 = load i32, ptr %from
; CHECK-NEXT:    %2 = getelementptr inbounds i8, ptr %from, i64 4
; CHECK-NEXT:    %3 = load i32, ptr %2
; CHECK-NEXT:    ret i32 %1
define i32 @copied_in(ptr %from, i64 %size) {
  %pair = alloca { i32, i32 }
  call void @llvm.memcpy.p0.p0.i64(ptr %pair, ptr %from, i64 8, i1 false)
  %first = load i32, ptr %pair
  ret i32 %first
}

; CHECK-LABEL: @stays_when_volatile(
; CHECK:         %pair = alloca
define i32 @stays_when_volatile(ptr %from, i64 %size) {
  %pair = alloca { i32, i32 }
  call void @llvm.memcpy.p0.p0.i64(ptr %pair, ptr %from, i64 8, i1 true)
  %first = load i32, ptr %pair
  ret i32 %first
}

; CHECK-LABEL: @stays_with_a_variable_length(
; CHECK:         %pair = alloca
define i32 @stays_with_a_variable_length(ptr %from, i64 %size) {
  %pair = alloca { i32, i32 }
  call void @llvm.memcpy.p0.p0.i64(ptr %pair, ptr %from, i64 %size, i1 false)
  %first = load i32, ptr %pair
  ret i32 %first
}

; CHECK-LABEL: @stays_within_one_slot(
; CHECK:         %pair = alloca
define i32 @stays_within_one_slot(ptr %from, i64 %size) {
  %pair = alloca { i32, i32 }
  call void @llvm.memcpy.p0.p0.i64(ptr %pair, ptr %pair, i64 8, i1 false)
  %first = load i32, ptr %pair
  ret i32 %first
}

; CHECK-LABEL: @no_bytes_from_a_pointer_in_the_slot(
; CHECK-NEXT:    ret void
define void @no_bytes_from_a_pointer_in_the_slot(ptr %p) {
  %pair = alloca { ptr, i64 }
  store ptr %p, ptr %pair
  %from = load ptr, ptr %pair
  call void @llvm.memcpy.p0.p0.i64(ptr %pair, ptr %from, i64 0, i1 false)
  ret void
}
