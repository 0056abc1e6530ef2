; A callee stays if its code needs a frame or blocks of its own.
; RUN: irpipe -passes=inline %s | FileCheck %s

declare void @keep(ptr)
declare i32 @setjmp(ptr) returns_twice

define void @plain.callee(ptr %p, ...) {
entry:
  call void @keep(ptr %p)
  br label %done
done:
  ret void
}

; CHECK-LABEL: define {{.*}} @plain(
; CHECK-NOT:     call {{.*}}.callee(
; CHECK:         call void @keep(ptr %p)
define void @plain(ptr %p) {
  call void (ptr, ...) @plain.callee(ptr %p)
  ret void
}

define void @stays_when_it_reads_variadic_arguments.callee(ptr %p, ...) {
entry:
  call void @llvm.va_start.p0(ptr %p)
  br label %done
done:
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_when_it_reads_variadic_arguments(
; CHECK:         call {{.*}} @stays_when_it_reads_variadic_arguments.callee(
define void @stays_when_it_reads_variadic_arguments(ptr %p) {
  call void (ptr, ...) @stays_when_it_reads_variadic_arguments.callee(ptr %p)
  ret void
}

define void @stays_when_it_calls_setjmp.callee(ptr %p, ...) {
entry:
  call i32 @setjmp(ptr %p)
  br label %done
done:
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_when_it_calls_setjmp(
; CHECK:         call {{.*}} @stays_when_it_calls_setjmp.callee(
define void @stays_when_it_calls_setjmp(ptr %p) {
  call void (ptr, ...) @stays_when_it_calls_setjmp.callee(ptr %p)
  ret void
}

define void @stays_when_it_takes_the_address_of_a_block.callee(ptr %p, ...) {
entry:
  call void @keep(ptr blockaddress(@stays_when_it_takes_the_address_of_a_block.callee, %done))
  br label %done
done:
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_when_it_takes_the_address_of_a_block(
; CHECK:         call {{.*}} @stays_when_it_takes_the_address_of_a_block.callee(
define void @stays_when_it_takes_the_address_of_a_block(ptr %p) {
  call void (ptr, ...) @stays_when_it_takes_the_address_of_a_block.callee(ptr %p)
  ret void
}

define void @stays_when_it_calls_itself.callee(ptr %p, ...) {
entry:
  call void (ptr, ...) @stays_when_it_calls_itself.callee(ptr %p)
  br label %done
done:
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_when_it_calls_itself(
; CHECK:         call {{.*}} @stays_when_it_calls_itself.callee(
define void @stays_when_it_calls_itself(ptr %p) {
  call void (ptr, ...) @stays_when_it_calls_itself.callee(ptr %p)
  ret void
}
