; Uses that do not access a slot are dropped, and what a `!noundef` load promised is kept.
; RUN: irpipe -passes=mem2reg %s | FileCheck %s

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

; CHECK-LABEL: @nonnull_alone_is_no_promise(
; CHECK-NEXT:    ret ptr %p
define ptr @nonnull_alone_is_no_promise(ptr %p) {
  %x = alloca ptr
  store ptr %p, ptr %x
  %y = load ptr, ptr %x, !nonnull !{}
  ret ptr %y
}

; CHECK-LABEL: @undefined_load_is_unreachable(
; CHECK-NEXT:    store i1 true, ptr poison
; CHECK-NEXT:    ret void
define void @undefined_load_is_unreachable() {
  %x = alloca i8
  %y = load i8, ptr %x, !noundef !{}
  ret void
}

; CHECK-LABEL: @empty_value_is_never_undefined(
; CHECK-NOT:     store
; CHECK:         ret void
define void @empty_value_is_never_undefined() {
  %x = alloca {}
  %y = load {}, ptr %x, !noundef !{}
  ret void
}

; CHECK-LABEL: @several_bundles(
; CHECK-NEXT:    [ "ignore"(ptr poison), "ignore"(ptr poison, ptr poison) ]
define void @several_bundles() {
  %x = alloca i8
  %same = getelementptr i8, ptr %x, i64 0
  call void @llvm.assume(i1 true) [ "nonnull"(ptr %same), "separate_storage"(ptr %x, ptr %x) ]
  ret void
}
