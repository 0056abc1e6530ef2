; A slot is cut into the pieces that are accessed, if each use touches known bytes and no more.
; RUN: irpipe -passes=sroa %s | FileCheck %s

declare void @keep(ptr)

; CHECK-LABEL: @cut(
; CHECK-NEXT:    ret i32 %x
define i32 @cut(i32 %x, i64 %at) {
  %pair = alloca [2 x i32]
  %second = getelementptr i32, ptr %pair, i64 1
  store i32 0, ptr %pair
  store i32 %x, ptr %second
  %y = load i32, ptr %second
  ret i32 %y
}

; CHECK-LABEL: @stays_with_a_variable_index(
; CHECK:         %pair = alloca [2 x i32]
define i32 @stays_with_a_variable_index(i32 %x, i64 %at) {
  %pair = alloca [2 x i32]
  %second = getelementptr i32, ptr %pair, i64 %at
  store i32 0, ptr %pair
  store i32 %x, ptr %second
  %y = load i32, ptr %second
  ret i32 %y
}

; CHECK-LABEL: @stays_when_volatile(
; CHECK:         %pair = alloca [2 x i32]
define i32 @stays_when_volatile(i32 %x, i64 %at) {
  %pair = alloca [2 x i32]
  %second = getelementptr i32, ptr %pair, i64 1
  store i32 0, ptr %pair
  store i32 %x, ptr %second
  %y = load volatile i32, ptr %second
  ret i32 %y
}

; CHECK-LABEL: @stays_when_out_of_bounds(
; CHECK:         %pair = alloca [2 x i32]
define i32 @stays_when_out_of_bounds(i32 %x, i64 %at) {
  %pair = alloca [2 x i32]
  %second = getelementptr i32, ptr %pair, i64 2
  store i32 0, ptr %pair
  store i32 %x, ptr %second
  %y = load i32, ptr %second
  ret i32 %y
}

; CHECK-LABEL: @stays_with_unknown_metadata(
; CHECK:         %pair = alloca [2 x i32]
define i32 @stays_with_unknown_metadata(i32 %x, i64 %at) {
  %pair = alloca [2 x i32], !custom !{}
  %second = getelementptr i32, ptr %pair, i64 1
  store i32 0, ptr %pair
  store i32 %x, ptr %second
  %y = load i32, ptr %second
  ret i32 %y
}

; CHECK-LABEL: @stays_in_a_coroutine(
; CHECK:         %pair = alloca [2 x i32]
define i32 @stays_in_a_coroutine(i32 %x, i64 %at) presplitcoroutine {
  %pair = alloca [2 x i32]
  %second = getelementptr i32, ptr %pair, i64 1
  store i32 0, ptr %pair
  store i32 %x, ptr %second
  %y = load i32, ptr %second
  ret i32 %y
}

; A slot whose address escapes stays whole.
; CHECK-LABEL: @stays_when_it_escapes(
; CHECK: alloca { i32, i32 }
; CHECK: load i32
define i32 @stays_when_it_escapes() {
  %pair = alloca { i32, i32 }
  store i32 1, ptr %pair
  call void @keep(ptr %pair)
  %first = load i32, ptr %pair
  ret i32 %first
}
