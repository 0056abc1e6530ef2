; A member that is extracted is the one that was inserted there.
; RUN: irpipe -passes=instsimplify %s | FileCheck %s

; CHECK-LABEL: @extracted(
; CHECK-NEXT:    ret i8 %x
define i8 @extracted([2 x i8] %all, i8 %x) {
  %a = insertvalue [2 x i8] %all, i8 %x, 0
  %b = insertvalue [2 x i8] %a, i8 9, 1
  %y = extractvalue [2 x i8] %b, 0
  ret i8 %y
}

; CHECK-LABEL: @put_back(
; CHECK-NEXT:    ret [2 x i8] %all
define [2 x i8] @put_back([2 x i8] %all) {
  %x = extractvalue [2 x i8] %all, 0
  %y = insertvalue [2 x i8] %all, i8 %x, 0
  ret [2 x i8] %y
}

; CHECK-LABEL: @stays_when_put_elsewhere(
; CHECK:         %y = insertvalue
define [2 x i8] @stays_when_put_elsewhere([2 x i8] %all) {
  %x = extractvalue [2 x i8] %all, 0
  %y = insertvalue [2 x i8] %all, i8 %x, 1
  ret [2 x i8] %y
}
