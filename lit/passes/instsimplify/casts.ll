; A cast that undoes another gives the original, if the first lost nothing.
; RUN: irpipe -passes=instsimplify %s | FileCheck %s

; CHECK-LABEL: @widened_and_back(
; CHECK-NEXT:    ret i16 %x
define i16 @widened_and_back(i16 %x) {
  %a = zext i16 %x to i32
  %b = trunc i32 %a to i16
  ret i16 %b
}

; CHECK-LABEL: @stays_when_narrowed_first(
; CHECK:         %b =
define i16 @stays_when_narrowed_first(i16 %x) {
  %a = trunc i16 %x to i8
  %b = zext i8 %a to i16
  ret i16 %b
}

; CHECK-LABEL: @integer_through_pointer(
; CHECK-NEXT:    ret i64 %x
define i64 @integer_through_pointer(i64 %x) {
  %a = inttoptr i64 %x to ptr
  %b = ptrtoint ptr %a to i64
  ret i64 %b
}

; CHECK-LABEL: @stays_when_wider_than_a_pointer(
; CHECK:         ret i128 %b
define i128 @stays_when_wider_than_a_pointer(i128 %x) {
  %a = inttoptr i128 %x to ptr
  %b = ptrtoint ptr %a to i128
  ret i128 %b
}

; CHECK-LABEL: @stays_for_pointer_through_integer(
; CHECK:         ret ptr %b
define ptr @stays_for_pointer_through_integer(ptr %x) {
  %a = ptrtoint ptr %x to i64
  %b = inttoptr i64 %a to ptr
  ret ptr %b
}

; CHECK-LABEL: @constant_through_pointer(
; CHECK: ret i64 1
define i64 @constant_through_pointer() {
  %tag = and i64 ptrtoint (ptr inttoptr (i64 97 to ptr) to i64), 1
  ret i64 %tag
}
