; A switch with one case becomes a conditional branch, with its weights in that order.
; RUN: irpipe -passes=simplifycfg %s | FileCheck %s

declare void @work()

; CHECK-LABEL: @one_case(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    %cond = icmp eq i8 %x, 4
; CHECK-NEXT:    br i1 %cond, label %four, label %done
; CHECK:       four:
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    br label %done
; CHECK:       done:
; CHECK-NEXT:    ret void
define void @one_case(i8 %x) {
entry:
  switch i8 %x, label %done [ i8 4, label %four ]
four:
  call void @work()
  br label %done
done:
  ret void
}

; CHECK-LABEL: @stays_with_two_cases(
; CHECK:         switch i8 %x
define void @stays_with_two_cases(i8 %x) {
entry:
  switch i8 %x, label %done [ i8 4, label %four  i8 9, label %four ]
four:
  call void @work()
  br label %done
done:
  ret void
}

; CHECK-LABEL: @weights_change_places(
; CHECK:         br i1 %cond, label %four, label %done, !prof [[WEIGHTS:![0-9]+]]
define void @weights_change_places(i8 %x) {
entry:
  switch i8 %x, label %done [ i8 4, label %four ], !prof !0
four:
  call void @work()
  br label %done
done:
  ret void
}

; CHECK-LABEL: @default_is_unreachable(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    ret void
define void @default_is_unreachable(i8 %x) {
entry:
  switch i8 %x, label %never [ i8 4, label %four ]
four:
  call void @work()
  br label %done
never:
  unreachable
done:
  ret void
}

; CHECK:       [[WEIGHTS]] = !{!"branch_weights", i32 7, i32 3}

!0 = !{!"branch_weights", i32 3, i32 7}
