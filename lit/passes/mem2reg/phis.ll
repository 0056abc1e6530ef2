; A phi goes where different stores meet, if the slot is read before it is written again.
; RUN: irpipe -passes=mem2reg %s | FileCheck %s

declare void @use(...)
declare i32 @get()

; CHECK-LABEL: @at_a_join(
; CHECK:         %x.0 = phi i8 [ 1, %set ], [ 0, %entry ]
; CHECK-NEXT:    ret i8 %x.0
define i8 @at_a_join(i1 %c) {
entry:
  %x = alloca i8
  store i8 0, ptr %x
  br i1 %c, label %set, label %join
set:
  store i8 1, ptr %x
  br label %join
join:
  %y = load i8, ptr %x
  ret i8 %y
}

; CHECK-LABEL: @read_above_its_store_in_a_loop(
; CHECK:         %x.0 = phi i32 [ undef, %entry ], [ %new, %loop ]
; CHECK-NEXT:    @use(i32 %x.0)
define void @read_above_its_store_in_a_loop() {
entry:
  %x = alloca i32
  br label %loop
loop:
  %old = load i32, ptr %x
  call void (...) @use(i32 %old)
  %new = call i32 @get()
  store i32 %new, ptr %x
  br label %loop
}

; A variable that is set again before each read needs no phi where paths meet.
; CHECK-LABEL: @pruned(
; CHECK-NOT:     phi
; CHECK:         ret i32 2
define i32 @pruned(i1 %flag) {
entry:
  %x = alloca i32
  store i32 0, ptr %x
  br i1 %flag, label %set, label %join
set:
  store i32 1, ptr %x
  br label %join
join:
  store i32 2, ptr %x
  %value = load i32, ptr %x
  ret i32 %value
}
