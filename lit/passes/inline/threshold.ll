; A callee is inlined if it is small enough for the place of its call.
; RUN: irpipe -passes='cgscc(inline)' %s | FileCheck %s

declare void @work()
declare i1 @more()
declare void @fail() noreturn

define void @middling() {
  call void @work()
  call void @work()
  call void @work()
  call void @work()
  ret void
}

; The same callee is worth it on the usual path, and not on the way to an error.
; CHECK-LABEL: define void @rare_path(
; CHECK: usual:
; CHECK-NEXT: call void @work()
; CHECK: rare:
; CHECK-NEXT: call void @middling()
define void @rare_path(i1 %is_fine) {
  br i1 %is_fine, label %usual, label %rare
usual:
  call void @middling()
  ret void
rare:
  call void @middling()
  br label %stop
stop:
  call void @fail()
  unreachable
}

; CHECK-LABEL: @usual_caller(
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    ret void
define void @usual_caller() {
  call void @middling()
  ret void
}

; CHECK-LABEL: @stays_in_a_caller_of_least_size(
; CHECK:         call void @middling()
define void @stays_in_a_caller_of_least_size() minsize {
  call void @middling()
  ret void
}

; CHECK-LABEL: @stays_when_seldom_called(
; CHECK:         call void @middling()
define void @stays_when_seldom_called() {
entry:
  %c = call i1 @more()
  br i1 %c, label %seldom, label %done, !prof !{!"branch_weights", i32 1, i32 2000}
seldom:
  call void @middling()
  br label %done
done:
  ret void
}
