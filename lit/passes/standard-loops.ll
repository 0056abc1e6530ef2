; RUN: irpipe -passes=loop-simplify,lcssa %s | FileCheck %s --check-prefix=FORM
; RUN: irpipe -passes=licm %s | FileCheck %s --check-prefix=LICM

; FORM-LABEL: @fill(
; FORM: done:
; FORM-NEXT: %next.lcssa = phi

; The product moves out. The load stays, since the store may change what it reads.
; LICM-LABEL: @fill(
; LICM: %step = mul
; LICM: again:
; LICM: %limit = load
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
