; A call stays where inlining would take an instruction from a place that it needs.
; RUN: irpipe -passes=inline %s | FileCheck %s

declare void @step()

define void @branches(i1 %c) {
  br i1 %c, label %more, label %done
more:
  call void @step()
  br label %done
done:
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_above_localescape(
; CHECK:         call void @branches(
; CHECK-NEXT:    @llvm.localescape
; CHECK-NOT:     call void @branches(
define void @stays_above_localescape(i1 %c) {
  %slot = alloca i32
  call void @branches(i1 %c)
  call void (...) @llvm.localescape(ptr %slot)
  call void @branches(i1 %c)
  ret void
}

define void @signed(ptr %target) {
  call void %target() [ "ptrauth"(i32 0, i64 0) ]
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_when_a_signed_call_would_be_direct(
; CHECK-NEXT:    call void @signed(ptr @step)
; CHECK-NEXT:    call void %other()
define void @stays_when_a_signed_call_would_be_direct(ptr %other) {
  call void @signed(ptr @step)
  call void @signed(ptr %other)
  ret void
}

define void @fresh_state() "aarch64_new_za" {
  call void @step()
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_when_both_make_new_state(
; CHECK-NEXT:    call void @fresh_state()
define void @stays_when_both_make_new_state() "aarch64_new_za" {
  call void @fresh_state()
  ret void
}
