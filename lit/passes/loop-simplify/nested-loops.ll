; Where some back edges leave a phi unchanged, the others belong to an outer loop, which gets a
; header of its own.
; RUN: irpipe -passes=loop-simplify %s | FileCheck %s

declare void @work()

; CHECK-LABEL: @separated(
; CHECK:       loop.outer:
; CHECK-NEXT:    phi i8 [ 0, %entry ], [ %next, %step ]
define void @separated(i1 %c) {
entry:
  br label %loop
loop:
  %x = phi i8 [ 0, %entry ], [ %x, %loop ], [ %next, %step ]
  call void @work()
  br i1 %c, label %loop, label %step
step:
  %next = add i8 %x, 1
  br label %loop
}

; CHECK-LABEL: @stays_one_loop_when_convergent(
; CHECK-NOT:     loop.outer
; CHECK:       loop.backedge:
define void @stays_one_loop_when_convergent(i1 %c) {
entry:
  br label %loop
loop:
  %x = phi i8 [ 0, %entry ], [ %x, %loop ], [ %next, %step ]
  call void @work() convergent
  br i1 %c, label %loop, label %step
step:
  %next = add i8 %x, 1
  br label %loop
}

; CHECK-LABEL: @stays_one_loop_when_all_edges_change_it(
; CHECK-NOT:     loop.outer
; CHECK:       loop.backedge:
define void @stays_one_loop_when_all_edges_change_it(i1 %c) {
entry:
  br label %loop
loop:
  %x = phi i8 [ 0, %entry ], [ 7, %loop ], [ %next, %step ]
  call void @work()
  br i1 %c, label %loop, label %step
step:
  %next = add i8 %x, 1
  br label %loop
}
