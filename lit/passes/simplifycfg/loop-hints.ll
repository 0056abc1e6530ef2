; The hints of a loop pass to the branch that becomes its latch, unless that has hints of its own.
; RUN: irpipe -passes=simplifycfg %s | FileCheck %s

declare i1 @more()

; CHECK-LABEL: @hints_move(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    br label %loop
; CHECK:       loop:
; CHECK-NEXT:    %c = call i1 @more()
; CHECK-NEXT:    br i1 %c, label %loop, label %done, !llvm.loop !{{[0-9]+}}
; CHECK:       done:
; CHECK-NEXT:    ret void
define void @hints_move() {
entry:
  br label %loop
loop:
  %c = call i1 @more()
  br i1 %c, label %latch, label %done
latch:
  br label %loop, !llvm.loop !0
done:
  ret void
}

; CHECK-LABEL: @stays_when_source_has_hints(
; CHECK:         br label %loop, !llvm.loop
define void @stays_when_source_has_hints() {
entry:
  br label %loop
loop:
  %c = call i1 @more()
  br i1 %c, label %latch, label %done, !llvm.loop !1
latch:
  br label %loop, !llvm.loop !0
done:
  ret void
}

!0 = distinct !{!0}
!1 = distinct !{!1}
