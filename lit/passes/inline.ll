; Which calls `inline` takes, and what it leaves of them.
; RUN: irpipe -passes='cgscc(inline)' %s | FileCheck %s

declare void @work()
declare void @meet() noduplicate
declare void @fail() noreturn

define void @middling() {
  call void @work()
  call void @work()
  call void @work()
  call void @work()
  ret void
}

; The same callee is worth it on the usual path, and not on the way to an error.
; CHECK-LABEL: define void @rare_path(
; CHECK: usual:
; CHECK-NEXT: call void @work()
; CHECK: rare:
; CHECK-NEXT: call void @middling()
define void @rare_path(i1 %is_fine) {
  br i1 %is_fine, label %usual, label %rare
usual:
  call void @middling()
  ret void
rare:
  call void @middling()
  br label %stop
stop:
  call void @fail()
  unreachable
}

define i32 @choose(i1 %first, i32 %x) {
  br i1 %first, label %one, label %other
one:
  br label %done
other:
  call void @work()
  br label %done
done:
  %result = phi i32 [ %x, %one ], [ 0, %other ]
  ret i32 %result
}

; CHECK-LABEL: define i32 @constant_argument(
; CHECK-NEXT: ret i32 %x
define i32 @constant_argument(i32 %x) {
  %result = call i32 @choose(i1 true, i32 %x)
  ret i32 %result
}

define void @apply(ptr %callback) {
  call void %callback()
  ret void
}

; The call through the parameter becomes a direct one, and is inlined in turn.
; CHECK-LABEL: define void @known_callback(
; CHECK-NOT: @middling
; CHECK: ret void
define void @known_callback() {
  call void @middling()
  call void @apply(ptr @middling)
  ret void
}

define void @barrier() {
  call void @meet()
  ret void
}

; CHECK-LABEL: define void @no_second_barrier(
; CHECK-NEXT: call void @barrier()
define void @no_second_barrier() {
  call void @barrier()
  ret void
}
