; An empty block with several ways in stays where it is the preheader of a loop.
; RUN: irpipe -passes=simplifycfg %s | FileCheck %s

declare void @work()
declare void @other()

; CHECK-LABEL: @bypassed_before_plain_code(
; CHECK-NOT:   empty:
; CHECK:         ret void
define void @bypassed_before_plain_code(i1 %c, i1 %d) {
entry:
  br i1 %d, label %body, label %fork
fork:
  call void @other()
  br i1 %c, label %empty, label %side
side:
  call void @other()
  br label %empty
empty:
  br label %body
body:
  call void @work()
  br label %done
done:
  ret void
}

; CHECK-LABEL: @stays_as_preheader(
; CHECK:       empty:
define void @stays_as_preheader(i1 %c, i1 %d) {
entry:
  br i1 %d, label %body, label %fork
fork:
  call void @other()
  br i1 %c, label %empty, label %side
side:
  call void @other()
  br label %empty
empty:
  br label %body
body:
  call void @work()
  br i1 %c, label %body, label %done
done:
  ret void
}
