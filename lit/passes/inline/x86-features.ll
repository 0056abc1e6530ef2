; A caller must have all features of its callee, and must pass the callee's vectors in the same
; registers.
; RUN: irpipe -passes=inline %s | FileCheck %s

target triple = "x86_64-unknown-linux-gnu"

declare void @use(...)

define void @caller_has_more.callee() "target-cpu"="x86-64" {
  call void (...) @use(i32 0)
  ret void
}

; CHECK-LABEL: define {{.*}} @caller_has_more(
; CHECK-NEXT:    call void (...) @use(i32 0)
; CHECK-NEXT:    ret void
define void @caller_has_more() "target-cpu"="x86-64" "target-features"="+avx" {
  call void @caller_has_more.callee()
  ret void
}

define void @stays_when_the_callee_has_more.callee() "target-cpu"="x86-64"
    "target-features"="+avx2" {
  call void (...) @use(i32 0)
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_when_the_callee_has_more(
; CHECK:         call void @stays_when_the_callee_has_more.callee(
define void @stays_when_the_callee_has_more() "target-cpu"="x86-64" "target-features"="+avx" {
  call void @stays_when_the_callee_has_more.callee()
  ret void
}

define void @stays_when_the_caller_turns_one_off.callee() "target-cpu"="x86-64" {
  call void (...) @use(i32 0)
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_when_the_caller_turns_one_off(
; CHECK:         call void @stays_when_the_caller_turns_one_off.callee(
define void @stays_when_the_caller_turns_one_off() "target-cpu"="x86-64"
    "target-features"="-sse,-sse2" {
  call void @stays_when_the_caller_turns_one_off.callee()
  ret void
}

define void @stays_when_it_passes_a_vector.callee() "target-cpu"="x86-64" {
  call void (...) @use(<8 x i32> zeroinitializer)
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_when_it_passes_a_vector(
; CHECK:         call void @stays_when_it_passes_a_vector.callee(
define void @stays_when_it_passes_a_vector() "target-cpu"="x86-64" "target-features"="+avx" {
  call void @stays_when_it_passes_a_vector.callee()
  ret void
}
