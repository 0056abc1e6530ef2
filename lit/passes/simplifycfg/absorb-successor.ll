; A block with one way in joins the block that branches to it.
; RUN: irpipe -passes=simplifycfg %s | FileCheck %s

declare void @work()
declare void @other()
declare void @keep(ptr)
declare i1 @more()

; CHECK-LABEL: define {{.*}} @joins(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    call void @other()
; CHECK-NEXT:    ret i8 %x
define i8 @joins(i8 %x) {
entry:
  call void @work()
  br label %next
next:
  %y = phi i8 [ %x, %entry ]
  call void @other()
  ret i8 %y
}

; CHECK-LABEL: define {{.*}} @joins_without_phis(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    call void @other()
; CHECK-NEXT:    ret void
define void @joins_without_phis() {
entry:
  call void @work()
  br label %next
next:
  call void @other()
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_when_address_is_taken(
; CHECK:       next:
define void @stays_when_address_is_taken() {
entry:
  call void @keep(ptr blockaddress(@stays_when_address_is_taken, %next))
  br label %next
next:
  call void @other()
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_with_a_second_way_in(
; CHECK:       next:
define void @stays_with_a_second_way_in() {
entry:
  call void @work()
  br label %next
next:
  %c = call i1 @more()
  br i1 %c, label %next, label %done
done:
  ret void
}
