; A branch that is made of two gets the weights of the ways through both.
; RUN: irpipe -passes=simplifycfg %s | FileCheck %s

declare void @work()

; CHECK-LABEL: @both(
; CHECK:         br i1 %or.cond, label %body, label %done, !prof [[WEIGHTS:![0-9]+]]
define void @both(i1 %c, i1 %d) {
entry:
  br i1 %c, label %next, label %done, !prof !0
next:
  br i1 %d, label %body, label %done, !prof !1
body:
  call void @work()
  br label %done
done:
  ret void
}

; CHECK:       [[WEIGHTS]] = !{!"branch_weights", i32 3, i32 9}

!0 = !{!"branch_weights", i32 3, i32 1}
!1 = !{!"branch_weights", i32 1, i32 2}
