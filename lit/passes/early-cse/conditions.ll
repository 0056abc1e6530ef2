; A condition is known past the edge that tested it, and past an assumption.
; RUN: irpipe -passes=early-cse %s | FileCheck %s

declare i1 @more()

; CHECK-LABEL: @past_an_edge(
; CHECK:         ret i1 true
define i1 @past_an_edge() {
entry:
  %c = call i1 @more()
  br i1 %c, label %yes, label %no
yes:
  ret i1 %c
no:
  unreachable
}

; CHECK-LABEL: @stays_at_a_join(
; CHECK:         ret i1 %c
define i1 @stays_at_a_join() {
entry:
  %c = call i1 @more()
  br i1 %c, label %yes, label %no
yes:
  ret i1 %c
no:
  br label %yes
}

; CHECK-LABEL: @stays_when_both_edges_lead_there(
; CHECK:         ret i1 %c
define i1 @stays_when_both_edges_lead_there() {
entry:
  %c = call i1 @more()
  br i1 %c, label %yes, label %yes
yes:
  ret i1 %c
no:
  unreachable
}

; CHECK-LABEL: @assumed(
; CHECK-NEXT:    call void @llvm.assume(i1 %c)
; CHECK-NEXT:    ret i1 true
define i1 @assumed(i1 %c) {
  call void @llvm.assume(i1 %c)
  ret i1 %c
}

; CHECK-LABEL: @assumed_constant_leaves_cases_alone(
; CHECK:         i1 false, label %done
; CHECK-NEXT:    i1 true, label %done
define void @assumed_constant_leaves_cases_alone(i1 %c) {
entry:
  call void @llvm.assume(i1 false)
  switch i1 %c, label %done [ i1 false, label %done  i1 true, label %done ]
done:
  ret void
}
