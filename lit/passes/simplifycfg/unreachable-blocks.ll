; A block that nothing leads to goes. One whose address is taken keeps only its label.
; RUN: irpipe -passes=simplifycfg %s | FileCheck %s

declare void @work()
declare void @keep(ptr)

; CHECK-LABEL: define {{.*}} @removed(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    ret void
define void @removed() {
entry:
  ret void
dead:
  call void @work()
  br label %dead
}

; CHECK-LABEL: define {{.*}} @emptied_when_address_is_taken(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    call void @keep(ptr blockaddress(@emptied_when_address_is_taken, %dead))
; CHECK-NEXT:    ret void
; CHECK:       dead:
; CHECK-NEXT:    unreachable
define void @emptied_when_address_is_taken() {
entry:
  call void @keep(ptr blockaddress(@emptied_when_address_is_taken, %dead))
  ret void
dead:
  call void @work()
  br label %dead
}
