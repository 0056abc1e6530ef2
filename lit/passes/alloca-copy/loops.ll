; With `loops`, a loop stores what it finds ready at its header, and what it computes at once.
; RUN: irpipe -passes='alloca-copy<loops;volatile>' %s | FileCheck %s

; CHECK-LABEL: @in_a_loop(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    %x.copy = alloca i8
; CHECK-NEXT:    %c.copy = alloca i1
; CHECK-NEXT:    %y.copy = alloca i8
; CHECK-NEXT:    br label %loop
; CHECK:       loop:
; CHECK-NEXT:    store volatile i8 %x, ptr %x.copy
; CHECK-NEXT:    store volatile i1 %c, ptr %c.copy
; CHECK-NEXT:    %y = add i8 %x, 1
; CHECK-NEXT:    store volatile i8 %y, ptr %y.copy
; CHECK-NEXT:    br i1 %c, label %loop, label %done
; CHECK:       done:
; CHECK-NEXT:    %z = add i8 %y, 1
; CHECK-NEXT:    ret i8 %z
define i8 @in_a_loop(i8 %x, i1 %c) {
entry:
  br label %loop
loop:
  %y = add i8 %x, 1
  br i1 %c, label %loop, label %done
done:
  %z = add i8 %y, 1
  ret i8 %z
}

; CHECK-LABEL: @none_without_a_loop(
; CHECK-NEXT:    ret i8 %x
define i8 @none_without_a_loop(i8 %x) {
  ret i8 %x
}
