; A computation that a dominating instruction has made already is not made again.
; RUN: irpipe -passes=early-cse %s | FileCheck %s

declare void @use(...)

; CHECK-LABEL: @repeated(
; CHECK-NEXT:    %a = add i8 %x, %y
; CHECK-NEXT:    call void (...) @use(i8 %a, i8 %a)
; CHECK-NEXT:    ret void
define void @repeated(i8 %x, i8 %y) {
  %a = add i8 %x, %y
  %b = add i8 %x, %y
  call void (...) @use(i8 %a, i8 %b)
  ret void
}

; CHECK-LABEL: @commuted(
; CHECK-NEXT:    %a = add i8 %x, %y
; CHECK-NEXT:    call void (...) @use(i8 %a, i8 %a)
; CHECK-NEXT:    ret void
define void @commuted(i8 %x, i8 %y) {
  %a = add i8 %x, %y
  %b = add i8 %y, %x
  call void (...) @use(i8 %a, i8 %b)
  ret void
}

; CHECK-LABEL: @keeps_only_common_flags(
; CHECK-NEXT:    %a = add nuw i8 %x, %y
; CHECK-NEXT:    call void (...) @use(i8 %a, i8 %a)
; CHECK-NEXT:    ret void
define void @keeps_only_common_flags(i8 %x, i8 %y) {
  %a = add nuw nsw i8 %x, %y
  %b = add nuw i8 %x, %y
  call void (...) @use(i8 %a, i8 %b)
  ret void
}

; CHECK-LABEL: @stays_when_order_matters(
; CHECK:         @use(i8 %a, i8 %b)
define void @stays_when_order_matters(i8 %x, i8 %y) {
  %a = sub i8 %x, %y
  %b = sub i8 %y, %x
  call void (...) @use(i8 %a, i8 %b)
  ret void
}

; CHECK-LABEL: @stays_with_unknown_metadata(
; CHECK:         @use(i8 %a, i8 %b)
define void @stays_with_unknown_metadata(i8 %x, i8 %y) {
  %a = add i8 %x, %y
  %b = add i8 %x, %y, !custom !{}
  call void (...) @use(i8 %a, i8 %b)
  ret void
}

; CHECK-LABEL: @swapped_comparison(
; CHECK-NEXT:    %a = icmp ult i8 %x, %y
; CHECK-NEXT:    call void (...) @use(i1 %a, i1 %a)
; CHECK-NEXT:    ret void
define void @swapped_comparison(i8 %x, i8 %y) {
  %a = icmp ult i8 %x, %y
  %b = icmp ugt i8 %y, %x
  call void (...) @use(i1 %a, i1 %b)
  ret void
}

; CHECK-LABEL: @two_spellings_of_a_splat(
; CHECK-NEXT:    %a = mul <2 x i8> %x, splat (i8 3)
; CHECK-NEXT:    call void (...) @use(<2 x i8> %a, <2 x i8> %a)
; CHECK-NEXT:    ret void
define void @two_spellings_of_a_splat(<2 x i8> %x) {
  %a = mul <2 x i8> %x, <i8 3, i8 3>
  %b = mul <2 x i8> %x, splat (i8 3)
  call void (...) @use(<2 x i8> %a, <2 x i8> %b)
  ret void
}
