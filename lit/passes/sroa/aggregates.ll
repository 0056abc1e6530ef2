; A load or store of an aggregate becomes one for each member, unless there are very many.
; RUN: irpipe -passes=sroa %s | FileCheck %s

; CHECK-LABEL: @stored_whole(
; CHECK-NEXT:    %1 = extractvalue [2 x i8] %all, 0
; CHECK-NEXT:    %2 = extractvalue [2 x i8] %all, 1
; CHECK-NEXT:    ret i8 %1
define i8 @stored_whole([2 x i8] %all) {
  %slot = alloca [64 x i8]
  store [2 x i8] %all, ptr %slot
  %first = load i8, ptr %slot
  ret i8 %first
}

; CHECK-LABEL: @stays_with_many_members(
; CHECK:         %slot = alloca
define i8 @stays_with_many_members([64 x i8] %all) {
  %slot = alloca [64 x i8]
  store [64 x i8] %all, ptr %slot
  %first = load i8, ptr %slot
  ret i8 %first
}

; CHECK-LABEL: @stays_with_countless_empty_members(
; CHECK:         %slot = alloca
define void @stays_with_countless_empty_members() {
  %slot = alloca [8 x i8]
  %all = load { i8, [18446744073709551615 x {}], i8 }, ptr %slot
  ret void
}
