; Two slots become one if the first is used only before the copy, and the second only after it.
; RUN: irpipe -passes=alloca-copy-elim %s | FileCheck %s

declare void @work()
declare void @keep(ptr)
declare i32 @setjmp(ptr) returns_twice

; CHECK-LABEL: @handed_over(
; CHECK-NEXT:    %new = alloca i64, align 16
; CHECK-NEXT:    store i64 1, ptr %new
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    call void @keep(ptr %new)
define void @handed_over() {
  %old = alloca i64, align 16
  %new = alloca i64, align 8
  call void @llvm.lifetime.start.p0(ptr %old)
  store i64 1, ptr %old, align 16
  call void @work()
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

; CHECK-LABEL: @runs_once(
; CHECK-NOT:     @llvm.memcpy
; CHECK:         ret void
define void @runs_once() {
entry:
  %old = alloca i8
  %new = alloca i8
  store i8 1, ptr %old
  br label %next
next:
  call void @llvm.memcpy.p0.p0.i64(ptr %new, ptr %old, i64 1, i1 false)
  call void @keep(ptr %new)
  ret void
}

; CHECK-LABEL: @stays_in_a_loop(
; CHECK:         @llvm.memcpy
define void @stays_in_a_loop() {
entry:
  %old = alloca i8
  %new = alloca i8
  store i8 1, ptr %old
  br label %next
next:
  call void @llvm.memcpy.p0.p0.i64(ptr %new, ptr %old, i64 1, i1 false)
  call void @keep(ptr %new)
  br label %next
}

; CHECK-LABEL: @stays_when_the_source_is_read_later(
; CHECK:         @llvm.memcpy
define void @stays_when_the_source_is_read_later() {
entry:
  %old = alloca i8
  %new = alloca i8
  store i8 1, ptr %old
  br label %next
next:
  call void @llvm.memcpy.p0.p0.i64(ptr %new, ptr %old, i64 1, i1 false)
  call void @keep(ptr %new)
  %x = load i8, ptr %old
  ret void
}

; CHECK-LABEL: @stays_with_a_second_return(
; CHECK:         @llvm.memcpy
define void @stays_with_a_second_return() {
entry:
  %old = alloca i8
  %new = alloca i8
  store i8 1, ptr %old
  call i32 @setjmp(ptr null)
  br label %next
next:
  call void @llvm.memcpy.p0.p0.i64(ptr %new, ptr %old, i64 1, i1 false)
  call void @keep(ptr %new)
  ret void
}
