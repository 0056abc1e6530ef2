; An unused allocation goes, and so does the release of null.
; RUN: irpipe -passes=dce %s | FileCheck %s

declare ptr @allocate(i64) allockind("alloc,uninitialized")
declare ptr @grow(i64) allockind("realloc")
declare void @release(ptr allocptr) allockind("free")

; CHECK-LABEL: @unused(
; CHECK-NEXT:    ret void
define void @unused() {
  %p = call ptr @allocate(i64 4)
  ret void
}

; CHECK-LABEL: @stays_when_it_frees_too(
; CHECK:         %p = call
define void @stays_when_it_frees_too() {
  %p = call ptr @grow(i64 4)
  ret void
}

; CHECK-LABEL: @stays_with_a_bundle(
; CHECK:         %p = call
define void @stays_with_a_bundle() {
  %p = call ptr @allocate(i64 4) [ "custom"() ]
  ret void
}

; CHECK-LABEL: @frees_null(
; CHECK-NEXT:    ret void
define void @frees_null(ptr %p) {
  call void @release(ptr null)
  ret void
}

; CHECK-LABEL: @stays_for_another_pointer(
; CHECK:         @release(
define void @stays_for_another_pointer(ptr %p) {
  call void @release(ptr %p)
  ret void
}
