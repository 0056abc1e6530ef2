; A `noduplicate` call is not copied.
; RUN: irpipe -passes=inline %s | FileCheck %s

declare void @work()
declare void @meet() noduplicate

define void @plain_call.callee() {
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @plain_call(
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    ret void
define void @plain_call() {
  call void @plain_call.callee()
  ret void
}

define void @no_second_barrier.callee() {
  call void @meet()
  ret void
}

; CHECK-LABEL: define {{.*}} @no_second_barrier(
; CHECK:         call void @no_second_barrier.callee()
define void @no_second_barrier() {
  call void @no_second_barrier.callee()
  ret void
}
