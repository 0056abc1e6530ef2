; The range of a value settles the comparisons that all its members agree on.
; RUN: irpipe -passes=sccp %s | FileCheck %s

; CHECK-LABEL: @promised_by_argument(
; CHECK-NEXT:    ret i1 true
define i1 @promised_by_argument(i8 range(i8 0, 10) %x) {
  %y = icmp ult i8 %x, 10
  ret i1 %y
}

; CHECK-LABEL: @stays_at_the_bound(
; CHECK:         ret i1 %y
define i1 @stays_at_the_bound(i8 range(i8 0, 11) %x) {
  %y = icmp ult i8 %x, 10
  ret i1 %y
}

; Read as signed, this range wraps round from 127 to -128.
; CHECK-LABEL: @wrapping_range(
; CHECK: %negative = icmp slt i8 %x, 0
; CHECK-NEXT: %both = and i1 true, %negative
define i1 @wrapping_range(ptr %at) {
  %x = load i8, ptr %at, !range !{i8 100, i8 200}
  %large = icmp uge i8 %x, 100
  %negative = icmp slt i8 %x, 0
  %both = and i1 %large, %negative
  ret i1 %both
}

; CHECK-LABEL: @never_null(
; CHECK: ret i1 true
define i1 @never_null(ptr %at) {
  %pointer = load ptr, ptr %at, !nonnull !{}
  %is_set = icmp ne ptr %pointer, null
  ret i1 %is_set
}
