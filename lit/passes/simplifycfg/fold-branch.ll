; A terminator that can go only one way becomes a plain branch, and a case that goes where the
; default does is dropped.
; RUN: irpipe -passes=simplifycfg %s | FileCheck %s

declare void @work()
declare void @other()

; CHECK-LABEL: define {{.*}} @constant_condition(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    ret void
define void @constant_condition(i1 %c) {
entry:
  br i1 true, label %yes, label %no
yes:
  call void @work()
  ret void
no:
  call void @other()
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_when_unknown(
; CHECK:         br i1 %c
define void @stays_when_unknown(i1 %c) {
entry:
  br i1 %c, label %yes, label %no
yes:
  call void @work()
  ret void
no:
  call void @other()
  ret void
}

; CHECK-LABEL: define {{.*}} @constant_switch(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    ret void
define void @constant_switch() {
entry:
  switch i8 2, label %no [ i8 1, label %no  i8 2, label %yes ]
yes:
  call void @work()
  ret void
no:
  call void @other()
  ret void
}

; CHECK-LABEL: define {{.*}} @one_target_twice(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    ret void
define void @one_target_twice(i8 %x) {
entry:
  %c = icmp eq i8 %x, 0
  br i1 %c, label %next, label %next
next:
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @known_address(
; CHECK-NOT:     indirectbr
; CHECK:         call void @work()
; CHECK-NOT:     @other
define void @known_address() {
entry:
  indirectbr ptr blockaddress(@known_address, %yes), [label %yes, label %no]
yes:
  call void @work()
  ret void
no:
  call void @other()
  ret void
}
