; A slot that is only read after its copy gives way to the source, while that stays as it is.
; RUN: irpipe -passes=alloca-copy-elim %s | FileCheck %s

declare void @work()
declare void @keep(ptr)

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
  call void @work()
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

; CHECK-LABEL: @read_once(
; CHECK-NEXT:    %x = load i8, ptr %source
; CHECK-NEXT:    ret i8 %x
define i8 @read_once(ptr %source) {
  %copy = alloca [8 x i8]
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %source, i64 8, i1 false)
  %x = load i8, ptr %copy
  ret i8 %x
}

; CHECK-LABEL: @stays_when_the_slot_escapes(
; CHECK:         @llvm.memcpy
define i8 @stays_when_the_slot_escapes(ptr %source) {
  %copy = alloca [8 x i8]
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %source, i64 8, i1 false)
  %x = load i8, ptr %copy
  call void @keep(ptr %copy)
  ret i8 %x
}

; CHECK-LABEL: @stays_when_the_slot_is_written(
; CHECK:         @llvm.memcpy
define i8 @stays_when_the_slot_is_written(ptr %source) {
  %copy = alloca [8 x i8]
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %source, i64 8, i1 false)
  %x = load i8, ptr %copy
  store i8 0, ptr %copy
  ret i8 %x
}

; CHECK-LABEL: @stays_when_part_is_copied(
; CHECK:         @llvm.memcpy
define i8 @stays_when_part_is_copied(ptr %source) {
  %copy = alloca [8 x i8]
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %source, i64 4, i1 false)
  %x = load i8, ptr %copy
  ret i8 %x
}
