; A callee's slots and copies are filled again by each inlined call, and end with it.
; RUN: irpipe -passes=inline %s | FileCheck %s

declare void @use(i32)
declare void @keep(ptr)

define void @copy.callee(ptr byval(i32) align 4 %p) {
  %v = load i32, ptr %p, !invariant.load !{}
  call void @use(i32 %v)
  ret void
}

; CHECK-LABEL: define {{.*}} @copy(
; CHECK:         @llvm.lifetime.start.p0(ptr %p.byval)
; CHECK-NEXT:    @llvm.memcpy.p0.p0.i64(ptr align 4 %p.byval, ptr align 4 %p,
; CHECK-NOT:     invariant.load
; CHECK:         @llvm.lifetime.end.p0(ptr %p.byval)
define void @copy(ptr %p) {
  call void @copy.callee(ptr byval(i32) align 4 %p)
  ret void
}

define void @lone_end.callee() {
  %slot = alloca i8
  call void @keep(ptr %slot)
  call void @llvm.lifetime.end.p0(ptr %slot)
  ret void
}

; CHECK-LABEL: define {{.*}} @lone_end(
; CHECK:         @llvm.lifetime.start.p0(ptr %slot.i)
; CHECK-NEXT:    call void @keep(
define void @lone_end() {
  call void @lone_end.callee()
  ret void
}
