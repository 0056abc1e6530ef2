; A loop gets one block that only leads into it, unless the edge cannot be split.
; RUN: irpipe -passes=loop-simplify %s | FileCheck %s

declare void @work()

; CHECK-LABEL: @inserted(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    br i1 %c, label %loop.preheader, label %done
; CHECK:       loop.preheader:
; CHECK-NEXT:    br label %loop
; CHECK:       loop:
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    br label %loop
; CHECK:       done:
; CHECK-NEXT:    ret void
define void @inserted(i1 %c, ptr %to) {
entry:
  br i1 %c, label %loop, label %done
loop:
  call void @work()
  br label %loop
done:
  ret void
}

; CHECK-LABEL: @none_after_indirectbr(
; CHECK-NOT:     preheader
; CHECK:         ret void
define void @none_after_indirectbr(i1 %c, ptr %to) {
entry:
  indirectbr ptr %to, [label %loop, label %done]
loop:
  call void @work()
  br label %loop
done:
  ret void
}

; CHECK-LABEL: @merges_entries(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    br i1 %c, label %loop.preheader, label %side
; CHECK:       loop.preheader:
; CHECK-NEXT:    %x.ph = phi i8 [ 1, %entry ], [ 2, %side ]
; CHECK-NEXT:    br label %loop
; CHECK:       side:
; CHECK-NEXT:    br label %loop.preheader
; CHECK:       loop:
; CHECK-NEXT:    %x = phi i8 [ 3, %loop ], [ %x.ph, %loop.preheader ]
; CHECK-NEXT:    br label %loop
define void @merges_entries(i1 %c) {
entry:
  br i1 %c, label %loop, label %side
side:
  br label %loop
loop:
  %x = phi i8 [ 1, %entry ], [ 2, %side ], [ 3, %loop ]
  br label %loop
}
