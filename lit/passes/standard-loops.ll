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

; The scope is declared anew in each iteration, so the store of an earlier one may still change what the load reads.
; LICM-LABEL: @scoped(
; LICM: read:
; LICM-NEXT: %value = load
define i32 @scoped(ptr align 4 dereferenceable(4) %from, ptr %to) {
entry:
  br label %again
again:
  %first = phi i1 [ true, %entry ], [ false, %write ]
  call void @llvm.experimental.noalias.scope.decl(metadata !0)
  br i1 %first, label %write, label %read
read:
  %value = load i32, ptr %from, !alias.scope !0
  %zero = icmp eq i32 %value, 0
  br i1 %zero, label %write, label %done
write:
  store i32 7, ptr %to, !noalias !0
  br label %again
done:
  ret i32 %value
}

; Both tests leave for one place, so what is invariant in the second moves out.
; FORM-LABEL: @two_tests(
; FORM-NEXT: entry:
; FORM-NEXT: %limit = add
define void @two_tests(ptr %at, i32 %size) {
entry:
  br label %first
first:
  %value = load volatile i32, ptr %at
  %is_set = icmp ne i32 %value, 0
  br i1 %is_set, label %second, label %done
second:
  %limit = add i32 %size, 1
  %is_small = icmp ult i32 %value, %limit
  br i1 %is_small, label %first, label %done
done:
  ret void
}

!0 = !{!1}
!1 = distinct !{!1, !2}
!2 = distinct !{!2}
