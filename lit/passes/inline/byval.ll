; The callee's code gets a copy of a `byval` argument.
; RUN: irpipe -passes=inline %s | FileCheck %s

declare void @keep(ptr)

define void @copied.callee(ptr byval(i64) %own) {
  call void @keep(ptr %own)
  ret void
}

; CHECK-LABEL: define {{.*}} @copied(
; CHECK-NEXT:    %own.byval = alloca i64
; CHECK-NEXT:    @llvm.lifetime.start
; CHECK-NEXT:    call void @llvm.memcpy.p0.p0.i64(ptr %own.byval, ptr %p, i64 8, i1 false)
; CHECK-NEXT:    call void @keep(ptr %own.byval)
; CHECK-NEXT:    @llvm.lifetime.end
; CHECK-NEXT:    ret void
define void @copied(ptr byval(i64) %p) {
  call void @copied.callee(ptr byval(i64) %p)
  ret void
}

define void @stays_when_musttail.callee(ptr byval(i64) %own) {
  call void @keep(ptr %own)
  ret void
}

; The copy would lie in the frame that a tail call leaves.
; CHECK-LABEL: define {{.*}} @stays_when_musttail(
; CHECK:         call void @stays_when_musttail.callee(
define void @stays_when_musttail(ptr byval(i64) %p) {
  musttail call void @stays_when_musttail.callee(ptr byval(i64) %p)
  ret void
}

define void @stays_when_only_the_callee_says_so.callee(ptr byval(i64) %own) {
  call void @keep(ptr %own)
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_when_only_the_callee_says_so(
; CHECK:         call void @stays_when_only_the_callee_says_so.callee(
define void @stays_when_only_the_callee_says_so(ptr byval(i64) %p) {
  call void @stays_when_only_the_callee_says_so.callee(ptr %p)
  ret void
}
