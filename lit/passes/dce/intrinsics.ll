; An intrinsic goes where it says or does nothing that could be observed.
; RUN: irpipe -passes=dce %s | FileCheck %s

declare void @keep(ptr)

; CHECK-LABEL: @assumes_true(
; CHECK-NEXT:    ret void
define void @assumes_true(i1 %c, ptr %p) {
  call void @llvm.assume(i1 true)
  ret void
}

; CHECK-LABEL: @stays_with_a_condition(
; CHECK:         @llvm.assume
define void @stays_with_a_condition(i1 %c, ptr %p) {
  call void @llvm.assume(i1 %c)
  ret void
}

; CHECK-LABEL: @stays_with_a_bundle(
; CHECK:         @llvm.assume
define void @stays_with_a_bundle(i1 %c, ptr %p) {
  call void @llvm.assume(i1 true) [ "nonnull"(ptr %p) ]
  ret void
}

; CHECK-LABEL: @marker_of_an_unused_slot(
; CHECK-NEXT:    ret void
define void @marker_of_an_unused_slot() {
  %slot = alloca i8
  call void @llvm.lifetime.start.p0(ptr %slot)
  ret void
}

; CHECK-LABEL: @stays_when_the_slot_is_used(
; CHECK:         @llvm.lifetime.start
define void @stays_when_the_slot_is_used() {
  %slot = alloca i8
  call void @llvm.lifetime.start.p0(ptr %slot)
  call void @keep(ptr %slot)
  ret void
}

; CHECK-LABEL: @exceptions_are_ignored(
; CHECK-NEXT:    ret void
define void @exceptions_are_ignored(float %x) strictfp {
  %y = call float @llvm.experimental.constrained.floor.f32(float %x, metadata !"fpexcept.ignore")
  ret void
}

; CHECK-LABEL: @stays_when_exceptions_count(
; CHECK:         %y = call
define void @stays_when_exceptions_count(float %x) strictfp {
  %y = call float @llvm.experimental.constrained.floor.f32(float %x, metadata !"fpexcept.strict")
  ret void
}
