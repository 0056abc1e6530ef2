; The callee's stack is given back where it returned.
; RUN: irpipe -passes=inline %s | FileCheck %s

declare void @work()
declare void @keep(ptr)

define void @fixed_slot.callee() {
  %slot = alloca i8
  call void @keep(ptr %slot)
  ret void
}

; CHECK-LABEL: define {{.*}} @fixed_slot(
; CHECK-NEXT:    %slot.i = alloca i8
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    call void @llvm.lifetime.start.p0(ptr %slot.i)
; CHECK-NEXT:    call void @keep(ptr %slot.i)
; CHECK-NEXT:    call void @llvm.lifetime.end.p0(ptr %slot.i)
; CHECK-NEXT:    ret void
define void @fixed_slot() {
  call void @work()
  call void @fixed_slot.callee()
  ret void
}

define void @variable_slot.callee(i32 %size) {
  %slot = alloca i8, i32 %size
  call void @keep(ptr %slot)
  ret void
}

; CHECK-LABEL: define {{.*}} @variable_slot(
; CHECK-NEXT:    %savedstack = call ptr @llvm.stacksave.p0()
; CHECK-NEXT:    %slot.i = alloca i8, i32 %size
; CHECK-NEXT:    call void @keep(ptr %slot.i)
; CHECK-NEXT:    call void @llvm.stackrestore.p0(ptr %savedstack)
; CHECK-NEXT:    ret void
define void @variable_slot(i32 %size) {
  call void @variable_slot.callee(i32 %size) alwaysinline
  ret void
}
