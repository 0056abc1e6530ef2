; What is only numbered gets a name. Names stay, and what has no result gets none.
; RUN: irpipe -passes=instnamer %s | FileCheck %s

declare void @work()

; CHECK-LABEL: @unnamed(
; CHECK-SAME:    i8 %arg, i8 %given)
; CHECK-NEXT:  entry:
; CHECK-NEXT:    %i = add i8 %arg, %given
; CHECK-NEXT:    %i1 = add i8 %i, 1
; CHECK-NEXT:    %kept = add i8 %i1, 1
; CHECK-NEXT:    {{^ *}}call void @work()
; CHECK-NEXT:    br label %bb
define i8 @unnamed(i8 %0, i8 %given) {
entry:
  %1 = add i8 %0, %given
  %2 = add i8 %1, 1
  %kept = add i8 %2, 1
  call void @work()
  br label %3
3:
  ret i8 %kept
}
