; Each edge of a `switch` is split on its own, and none of an `indirectbr`.
; RUN: irpipe -passes=break-crit-edges,instnamer %s | FileCheck %s

; Each of two parallel edges gets a block, and its entry of the phi.
; CHECK-LABEL: define i8 @parallel(i8 %arg)
; CHECK:         switch i8 %arg, label %other [
; CHECK-NEXT:      i8 1, label %entry.join_crit_edge
; CHECK-NEXT:      i8 2, label %entry.join_crit_edge1
; CHECK:         %i = phi i8 [ 1, %entry.join_crit_edge ], [ 1, %entry.join_crit_edge1 ],
; CHECK-SAME:      [ 0, %other ]
define i8 @parallel(i8 %0) {
entry:
  switch i8 %0, label %other [ i8 1, label %join i8 2, label %join ]
other:
  br label %join
join:
  %1 = phi i8 [ 1, %entry ], [ 1, %entry ], [ 0, %other ]
  ret i8 %1
}

; CHECK-LABEL: define void @indirect(
; CHECK-NOT:     crit_edge
define void @indirect(ptr %target) {
entry:
  indirectbr ptr %target, [label %first, label %second]
first:
  br label %second
second:
  ret void
}
