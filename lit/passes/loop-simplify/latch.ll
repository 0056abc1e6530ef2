; The back edges of a loop go through one block, which takes the loop's hints.
; RUN: irpipe -passes=loop-simplify %s | FileCheck %s

; CHECK-LABEL: @unified(
; CHECK:       side:
; CHECK-NEXT:    br label %loop.backedge{{$}}
; CHECK:       loop.backedge:
; CHECK-NEXT:    br label %loop, !llvm.loop
define void @unified(i1 %c) {
entry:
  br label %loop
loop:
  br i1 %c, label %loop, label %side
side:
  br label %loop, !llvm.loop !0
}

!0 = distinct !{!0}
