; A slot that serves all iterations must be alive in each.
; RUN: irpipe -passes=hoist-allocas %s | FileCheck %s

declare void @look(ptr captures(none)) nounwind willreturn memory(argmem: read)

; CHECK-LABEL: @markers_stay_in_pairs(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    %slot = alloca i8
; CHECK-NEXT:    br label %loop
; CHECK:       loop:
; CHECK-NEXT:    call void @llvm.lifetime.start.p0(ptr %slot)
; CHECK-NEXT:    call void @look(ptr %slot)
; CHECK-NEXT:    call void @llvm.lifetime.end.p0(ptr %slot)
; CHECK-NEXT:    br label %loop
define void @markers_stay_in_pairs() {
entry:
  br label %loop
loop:
  %slot = alloca i8
  call void @llvm.lifetime.start.p0(ptr %slot)
  call void @look(ptr %slot)
  call void @llvm.lifetime.end.p0(ptr %slot)
  br label %loop
}

; CHECK-LABEL: @lone_end_goes(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    %slot = alloca i8
; CHECK-NEXT:    br label %loop
; CHECK:       loop:
; CHECK-NEXT:    call void @look(ptr %slot)
; CHECK-NEXT:    br label %loop
define void @lone_end_goes() {
entry:
  br label %loop
loop:
  %slot = alloca i8
  call void @look(ptr %slot)
  call void @llvm.lifetime.end.p0(ptr %slot)
  br label %loop
}
