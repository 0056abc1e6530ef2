; A slot that is only filled and then copied gives way to the destination, while nothing can see
; that.
; RUN: irpipe -passes=alloca-copy-elim %s | FileCheck %s

declare void @may_hang() nounwind memory(none)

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

; CHECK-LABEL: @past_harmless_code(
; CHECK-NEXT:    store i8 1, ptr %result
; CHECK-NEXT:    %x = add i32 1, 2
; CHECK-NEXT:    ret void
define void @past_harmless_code(ptr %result) {
  %draft = alloca i8
  store i8 1, ptr %draft
  %x = add i32 1, 2
  call void @llvm.memcpy.p0.p0.i64(ptr %result, ptr %draft, i64 1, i1 false)
  ret void
}

; CHECK-LABEL: @stays_when_the_copy_may_not_run(
; CHECK:         @llvm.memcpy
define void @stays_when_the_copy_may_not_run(ptr %result) {
  %draft = alloca i8
  store i8 1, ptr %draft
  call void @may_hang()
  call void @llvm.memcpy.p0.p0.i64(ptr %result, ptr %draft, i64 1, i1 false)
  ret void
}

; CHECK-LABEL: @stays_when_the_destination_is_written(
; CHECK:         @llvm.memcpy
define void @stays_when_the_destination_is_written(ptr %result) {
  %draft = alloca i8
  store i8 1, ptr %draft
  store i8 2, ptr %result
  call void @llvm.memcpy.p0.p0.i64(ptr %result, ptr %draft, i64 1, i1 false)
  ret void
}

; CHECK-LABEL: @stays_when_the_destination_comes_late(
; CHECK:         @llvm.memcpy
define void @stays_when_the_destination_comes_late(ptr %result) {
  %draft = alloca i8
  store i8 1, ptr %draft
  %late = getelementptr i8, ptr %result, i64 1
  call void @llvm.memcpy.p0.p0.i64(ptr %late, ptr %draft, i64 1, i1 false)
  ret void
}
