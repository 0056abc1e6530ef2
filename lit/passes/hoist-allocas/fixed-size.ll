; An alloca moves to the entry block if its size is fixed, and the frame does not grow too large.
; RUN: irpipe -passes=hoist-allocas %s | FileCheck %s

declare void @keep(ptr)

; CHECK-LABEL: @hoisted(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    %slot = alloca i8, i32 16
; CHECK-NEXT:    br label %later
; CHECK:       later:
; CHECK-NEXT:    call void @keep(ptr %slot)
; CHECK-NEXT:    ret void
define void @hoisted(i32 %count) {
entry:
  br label %later
later:
  %slot = alloca i8, i32 16
  call void @keep(ptr %slot)
  ret void
}

; CHECK-LABEL: @stays_with_a_variable_size(
; CHECK:       later:
; CHECK-NEXT:    %slot = alloca
define void @stays_with_a_variable_size(i32 %count) {
entry:
  br label %later
later:
  %slot = alloca i8, i32 %count
  call void @keep(ptr %slot)
  ret void
}

; CHECK-LABEL: @stays_when_large(
; CHECK:       later:
; CHECK-NEXT:    %slot = alloca
define void @stays_when_large(i32 %count) {
entry:
  br label %later
later:
  %slot = alloca i8, i32 1000000
  call void @keep(ptr %slot)
  ret void
}

; CHECK-LABEL: @stays_with_unknown_metadata(
; CHECK:       later:
; CHECK-NEXT:    %slot = alloca
define void @stays_with_unknown_metadata(i32 %count) {
entry:
  br label %later
later:
  %slot = alloca i8, i32 16, !custom !{}
  call void @keep(ptr %slot)
  ret void
}

; CHECK-LABEL: @stays_in_a_coroutine(
; CHECK:       later:
; CHECK-NEXT:    %slot = alloca
define void @stays_in_a_coroutine(i32 %count) presplitcoroutine {
entry:
  br label %later
later:
  %slot = alloca i8, i32 16
  call void @keep(ptr %slot)
  ret void
}
