; RUN: irpipe -passes=alloca-copy-elim %s | FileCheck %s

declare void @keep(ptr)
declare void @anything()
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.lifetime.start.p0(ptr)
declare void @llvm.lifetime.end.p0(ptr)

; CHECK-LABEL: @forwarded(
; CHECK-NEXT:    %value = load i32, ptr %source
define i32 @forwarded(ptr %source) {
  %copy = alloca [16 x i8], align 4
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr align 4 %source, i64 16, i1 false)
  %value = load i32, ptr %copy, align 4
  ret i32 %value
}

; CHECK-LABEL: @source_may_change(
; CHECK:         memcpy
define i32 @source_may_change(ptr %source) {
  %copy = alloca [16 x i8], align 4
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr align 4 %source, i64 16, i1 false)
  call void @anything()
  %value = load i32, ptr %copy, align 4
  ret i32 %value
}

; CHECK-LABEL: @source_is_less_aligned(
; CHECK:         memcpy
define i32 @source_is_less_aligned(ptr %source) {
  %copy = alloca [16 x i8], align 4
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %source, i64 16, i1 false)
  %value = load i32, ptr %copy, align 4
  ret i32 %value
}

; CHECK-LABEL: @built_in_place(
; CHECK-NEXT:    store i64 1, ptr %result
; CHECK-NEXT:    ret void
define void @built_in_place(ptr %result) {
  %draft = alloca i64, align 8
  store i64 1, ptr %draft, align 8
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %result, ptr %draft, i64 8, i1 false)
  ret void
}

; CHECK-LABEL: @destination_may_be_read(
; CHECK:         memcpy
define i64 @destination_may_be_read(ptr %result, ptr %other) {
  %draft = alloca i64, align 8
  store i64 1, ptr %draft, align 8
  %old = load i64, ptr %other
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %result, ptr %draft, i64 8, i1 false)
  ret i64 %old
}

; CHECK-LABEL: @handed_over(
; CHECK-NEXT:    %new = alloca i64, align 16
; CHECK-NEXT:    store i64 1, ptr %new
; CHECK-NEXT:    call void @anything()
; CHECK-NEXT:    call void @keep(ptr %new)
define void @handed_over() {
  %old = alloca i64, align 16
  %new = alloca i64, align 8
  call void @llvm.lifetime.start.p0(ptr %old)
  store i64 1, ptr %old, align 16
  call void @anything()
  call void @llvm.lifetime.start.p0(ptr %new)
  %value = load i64, ptr %old
  store i64 %value, ptr %new
  call void @llvm.lifetime.end.p0(ptr %old)
  call void @keep(ptr %new)
  ret void
}

; CHECK-LABEL: @both_escape(
; CHECK:         memcpy
define void @both_escape() {
  %old = alloca i64
  %new = alloca i64
  call void @keep(ptr %old)
  call void @llvm.memcpy.p0.p0.i64(ptr %new, ptr %old, i64 8, i1 false)
  call void @keep(ptr %new)
  ret void
}

; CHECK-LABEL: @volatile(
; CHECK:         memcpy
define void @volatile() {
  %old = alloca i64
  %new = alloca i64
  call void @llvm.memcpy.p0.p0.i64(ptr %new, ptr %old, i64 8, i1 true)
  ret void
}
