; The two forms hold together.
; RUN: irpipe -passes=loop-simplify,lcssa %s | FileCheck %s

; CHECK-LABEL: @fill(
; CHECK: done:
; CHECK-NEXT: %next.lcssa = phi
define i32 @fill(ptr %out, ptr %bound, i32 %width) {
entry:
  br label %again
again:
  %index = phi i32 [ 0, %entry ], [ %next, %again ]
  %step = mul i32 %width, 3
  %limit = load i32, ptr %bound
  store i32 %index, ptr %out
  %next = add i32 %index, %step
  %more = icmp slt i32 %next, %limit
  br i1 %more, label %again, label %done
done:
  ret i32 %next
}
