; Constant arguments rule out code of the callee, and turn its indirect calls into direct ones.
; RUN: irpipe -passes=inline %s | FileCheck %s

declare void @work()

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

define void @middling() {
  call void @work()
  call void @work()
  call void @work()
  call void @work()
  ret void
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
