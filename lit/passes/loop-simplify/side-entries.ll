; An unreachable block loses its edge into the middle of a loop.
; RUN: irpipe -passes=loop-simplify %s | FileCheck %s

declare void @use(...)

; CHECK-LABEL: @cut(
; CHECK-NOT:     %dead ]
; CHECK:       dead:
; CHECK-NEXT:    unreachable
define void @cut() {
entry:
  br label %loop
loop:
  br label %body
body:
  %x = phi i8 [ 1, %loop ], [ 2, %dead ]
  call void (...) @use(i8 %x)
  br label %loop
dead:
  br label %body
}
