; A switch loses the cases that lie outside the range of its value.
; RUN: irpipe -passes=sccp %s | FileCheck %s

declare void @work()

; The value is 0 or 1, so the third case and the default go, with their entries and weights.
; CHECK-LABEL: @two_values(
; CHECK: switch i8 %bit, label %default.unreachable [
; CHECK-NEXT: i8 0, label %zero
; CHECK-NEXT: i8 1, label %done
; CHECK-NEXT: ], !prof [[WEIGHTS:![0-9]+]]
; CHECK: phi i8 [ 1, %entry ], [ 2, %zero ]
define i8 @two_values(i8 %x) {
entry:
  %bit = and i8 %x, 1
  switch i8 %bit, label %done [ i8 0, label %zero  i8 7, label %done  i8 1, label %done ],
    !prof !{!"branch_weights", i32 1, i32 2, i32 3, i32 4}
zero:
  br label %done
done:
  %result = phi i8 [ 1, %entry ], [ 1, %entry ], [ 1, %entry ], [ 2, %zero ]
  ret i8 %result
}

; CHECK-LABEL: @default_stays_for_a_value_without_a_case(
; CHECK:         switch i8 %x, label %rest [
define void @default_stays_for_a_value_without_a_case(i8 range(i8 0, 3) %x) {
entry:
  switch i8 %x, label %rest [ i8 0, label %done  i8 1, label %done ]
rest:
  call void @work()
  br label %done
done:
  ret void
}

; CHECK:       [[WEIGHTS]] = !{!"branch_weights", i32 0, i32 2, i32 4}
