; A case that goes where the default does gives its weight to the default.
; RUN: irpipe -passes=simplifycfg %s | FileCheck %s

declare void @work()
declare void @other()

; CHECK-LABEL: @default_gains_weight(
; CHECK:         switch i8 %x, label %usual [
; CHECK-NEXT:    i8 2, label %two
; CHECK-NEXT:    i8 3, label %done
; CHECK-NEXT:    ], !prof [[WEIGHTS:![0-9]+]]
define void @default_gains_weight(i8 %x) {
entry:
  switch i8 %x, label %usual [ i8 1, label %usual  i8 2, label %two  i8 3, label %done ], !prof !0
usual:
  call void @work()
  br label %done
two:
  call void @other()
  br label %done
done:
  ret void
}

; CHECK:       [[WEIGHTS]] = !{!"branch_weights", i32 705, i32 20, i32 30}

!0 = !{!"branch_weights", i32 5, i32 700, i32 20, i32 30}
