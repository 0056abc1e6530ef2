; An edge that gives a constant to the phi on which a block branches goes straight to the outcome.
; RUN: irpipe -passes=simplifycfg %s | FileCheck %s

declare void @work()
declare void @other()
declare void @use(...)
declare i1 @more()

; CHECK-LABEL: @threaded(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    br i1 %c, label %yes, label %ask
; CHECK:       ask:
; CHECK-NEXT:    %answer = call i1 @more()
; CHECK-NEXT:    br i1 %answer, label %yes, label %done
; CHECK:       yes:
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    br label %done
; CHECK:       done:
; CHECK-NEXT:    ret void
define void @threaded(i1 %c) {
entry:
  br i1 %c, label %test, label %ask
ask:
  %answer = call i1 @more()
  br label %test
test:
  %go = phi i1 [ true, %entry ], [ %answer, %ask ]
  br i1 %go, label %yes, label %done
yes:
  call void @work()
  br label %done
done:
  ret void
}

; CHECK-LABEL: @stays_without_a_constant(
; CHECK:         %go = phi
define void @stays_without_a_constant(i1 %c, i1 %d) {
entry:
  br i1 %c, label %test, label %ask
ask:
  %answer = call i1 @more()
  br label %test
test:
  %go = phi i1 [ %d, %entry ], [ %answer, %ask ]
  br i1 %go, label %yes, label %done
yes:
  call void @work()
  br label %done
done:
  ret void
}

; CHECK-LABEL: @stays_with_code_in_the_block(
; CHECK:         %go = phi
define void @stays_with_code_in_the_block(i1 %c) {
entry:
  br i1 %c, label %test, label %ask
ask:
  %answer = call i1 @more()
  br label %test
test:
  %go = phi i1 [ true, %entry ], [ %answer, %ask ]
  call void @other()
  br i1 %go, label %yes, label %done
yes:
  call void @work()
  br label %done
done:
  ret void
}

; CHECK-LABEL: @stays_when_the_phi_is_used_later(
; CHECK:         %go = phi
define void @stays_when_the_phi_is_used_later(i1 %c) {
entry:
  br i1 %c, label %test, label %ask
ask:
  %answer = call i1 @more()
  br label %test
test:
  %go = phi i1 [ true, %entry ], [ %answer, %ask ]
  br i1 %go, label %yes, label %done
yes:
  call void @work()
  br label %done
done:
  call void (...) @use(i1 %go)
  ret void
}

; CHECK-LABEL: @stays_with_unknown_metadata(
; CHECK:         %go = phi
define void @stays_with_unknown_metadata(i1 %c) {
entry:
  br i1 %c, label %test, label %ask
ask:
  %answer = call i1 @more()
  br label %test
test:
  %go = phi i1 [ true, %entry ], [ %answer, %ask ]
  br i1 %go, label %yes, label %done, !custom !{}
yes:
  call void @work()
  br label %done
done:
  ret void
}
