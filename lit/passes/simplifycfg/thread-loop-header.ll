; No edge is threaded past the header of a loop, which would give the loop a second way in.
; RUN: irpipe -passes=simplifycfg %s | FileCheck %s

declare i1 @more()

; CHECK-LABEL: @stays_at_a_header(
; CHECK:         %go = phi i1 [ true, %entry ], [ %answer, %body ]
define void @stays_at_a_header() {
entry:
  br label %test
test:
  %go = phi i1 [ true, %entry ], [ %answer, %body ]
  br i1 %go, label %body, label %done
body:
  %answer = call i1 @more()
  br label %test
done:
  ret void
}
