; RUN: irpipe -passes=mem2reg %s | FileCheck %s

declare void @use(...)
declare void @llvm.lifetime.start.p0(ptr)
declare void @llvm.assume(i1)

; A variable that is set again before each read needs no phi where paths meet.
; CHECK-LABEL: @pruned(
; CHECK-NOT:     phi
; CHECK:         ret i32 2
define i32 @pruned(i1 %flag) {
entry:
  %x = alloca i32
  store i32 0, ptr %x
  br i1 %flag, label %set, label %join
set:
  store i32 1, ptr %x
  br label %join
join:
  store i32 2, ptr %x
  %value = load i32, ptr %x
  ret i32 %value
}

; `undef` may be taken for the other entry only if that is never poison.
; CHECK-LABEL: @undefined_on_one_path(
; CHECK:       join:
; CHECK-NEXT:    %risky.0 = phi i32 [ %any, %set ], [ undef, %entry ], [ poison, %dead ]
; CHECK-NEXT:    call void (...) @use(i32 %defined, i32 %risky.0)
define void @undefined_on_one_path(i1 %flag, i32 noundef %defined, i32 %any) {
entry:
  %safe = alloca i32
  %risky = alloca i32
  br i1 %flag, label %set, label %join
set:
  store i32 %defined, ptr %safe
  store i32 %any, ptr %risky
  br label %join
dead:
  br label %join
join:
  %first = load i32, ptr %safe
  %second = load i32, ptr %risky
  call void (...) @use(i32 %first, i32 %second)
  ret void
}

; Promoting a reference frees what it refers to.
; CHECK-LABEL: @through_a_reference(
; CHECK-NEXT:    ret i32 7
define i32 @through_a_reference() {
  %x = alloca i32
  %reference = alloca ptr
  store ptr %x, ptr %reference
  %address = load ptr, ptr %reference
  store i32 7, ptr %address
  %value = load i32, ptr %x
  ret i32 %value
}

; CHECK-LABEL: @hints(
; CHECK-NEXT:    call void @llvm.assume(i1 true) [ "ignore"(ptr poison) ]
; CHECK-NEXT:    %1 = icmp ne ptr %pointer, null
; CHECK-NEXT:    call void @llvm.assume(i1 %1)
; CHECK-NEXT:    ret ptr %pointer
define ptr @hints(ptr %pointer) {
  %x = alloca ptr
  call void @llvm.lifetime.start.p0(ptr %x)
  call void @llvm.assume(i1 true) [ "nonnull"(ptr %x) ]
  store ptr %pointer, ptr %x
  %value = load ptr, ptr %x, !nonnull !{}, !noundef !{}
  ret ptr %value
}

; CHECK-LABEL: @kept(
; CHECK-NEXT:    %escapes = alloca
; CHECK-NEXT:    %volatile = alloca
; CHECK-NEXT:    %punned = alloca
define void @kept() {
  %escapes = alloca i32
  %volatile = alloca i32
  %punned = alloca i32
  call void (...) @use(ptr %escapes)
  store volatile i32 0, ptr %volatile
  store float 0.0, ptr %punned
  ret void
}
