; A function that calls itself takes in no large stack slots, since it has many frames at once.
; RUN: irpipe -passes=inline %s | FileCheck %s

declare void @work()
declare void @keep(ptr)

define void @small_buffer.callee() {
  %buffer = alloca [64 x i8]
  call void @keep(ptr %buffer)
  ret void
}

; CHECK-LABEL: define {{.*}} @small_buffer(
; CHECK:         alloca [64 x i8]
define void @small_buffer() {
  call void @small_buffer.callee()
  call void @small_buffer()
  ret void
}

define void @stays_with_a_large_buffer.callee() {
  %buffer = alloca [65536 x i8]
  call void @keep(ptr %buffer)
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_with_a_large_buffer(
; CHECK:         call void @stays_with_a_large_buffer.callee(
define void @stays_with_a_large_buffer() {
  call void @stays_with_a_large_buffer.callee()
  call void @stays_with_a_large_buffer()
  ret void
}

define void @large_buffer_without_recursion.callee() {
  %buffer = alloca [65536 x i8]
  call void @keep(ptr %buffer)
  ret void
}

; CHECK-LABEL: define {{.*}} @large_buffer_without_recursion(
; CHECK:         alloca [65536 x i8]
define void @large_buffer_without_recursion() {
  call void @large_buffer_without_recursion.callee()
  call void @work()
  ret void
}
