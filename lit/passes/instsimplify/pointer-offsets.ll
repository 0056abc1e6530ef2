; Two pointers at constant offsets from one base have a known distance.
; RUN: irpipe -passes=instsimplify %s | FileCheck %s

; CHECK-LABEL: @distance(
; CHECK-NEXT:    ret i64 12
define i64 @distance(ptr %p, ptr %other) {
  %q = getelementptr i32, ptr %p, i64 3
  %a = ptrtoint ptr %q to i64
  %b = ptrtoint ptr %p to i64
  %y = sub i64 %a, %b
  ret i64 %y
}

; CHECK-LABEL: @stays_with_another_base(
; CHECK:         ret i64 %y
define i64 @stays_with_another_base(ptr %p, ptr %other) {
  %q = getelementptr i32, ptr %p, i64 3
  %a = ptrtoint ptr %q to i64
  %b = ptrtoint ptr %other to i64
  %y = sub i64 %a, %b
  ret i64 %y
}

; CHECK-LABEL: @unequal(
; CHECK-NEXT:    ret i1 false
define i1 @unequal(ptr %p) {
  %q = getelementptr i8, ptr %p, i64 1
  %y = icmp eq ptr %q, %p
  ret i1 %y
}

; CHECK-LABEL: @order_stays_since_it_may_wrap(
; CHECK:         ret i1 %y
define i1 @order_stays_since_it_may_wrap(ptr %p) {
  %q = getelementptr i8, ptr %p, i64 1
  %y = icmp ugt ptr %q, %p
  ret i1 %y
}

; CHECK-LABEL: @no_offset(
; CHECK-NEXT:    ret ptr %p
define ptr @no_offset(ptr %p) {
  %q = getelementptr { i8, i8 }, ptr %p, i64 0, i32 0
  ret ptr %q
}
