; A caller takes on what its callee's code relies on, and loses the licences that only it had.
; RUN: irpipe -passes=inline %s | FileCheck %s

declare void @work()

define void @probes_the_stack.callee() "probe-stack"="inline-asm" "stack-probe-size"="1024" {
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @probes_the_stack(
; CHECK-SAME:    [[PROBED:#[0-9]+]]
; CHECK-NEXT:    call void @work()
define void @probes_the_stack() {
  call void @probes_the_stack.callee()
  ret void
}

define void @stronger_protection.callee() sspreq {
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @stronger_protection(
; CHECK-SAME:    [[PROTECTED:#[0-9]+]]
; CHECK-NEXT:    call void @work()
define void @stronger_protection() ssp {
  call void @stronger_protection.callee()
  ret void
}

define void @may_loop_forever.callee() {
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @may_loop_forever(
; CHECK-NOT:     #
; CHECK:         call void @work()
define void @may_loop_forever() mustprogress {
  call void @may_loop_forever.callee()
  ret void
}

; CHECK:       attributes [[PROBED]] = { "probe-stack"="inline-asm" "stack-probe-size"="1024" }
; CHECK:       attributes [[PROTECTED]] = { sspreq }
