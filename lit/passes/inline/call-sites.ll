; A call stays if it carries something that its callee's code could not take over.
; RUN: irpipe -passes=inline %s | FileCheck %s

declare void @work()

define void @plain.callee() {
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @plain(
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    ret void
define void @plain() {
  call void @plain.callee()
  ret void
}

define void @stays_when_noinline.callee() {
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_when_noinline(
; CHECK:         call void @stays_when_noinline.callee(
define void @stays_when_noinline() {
  call void @stays_when_noinline.callee() noinline
  ret void
}

define void @stays_with_an_unknown_attribute.callee() {
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_with_an_unknown_attribute(
; CHECK:         call void @stays_with_an_unknown_attribute.callee(
define void @stays_with_an_unknown_attribute() {
  call void @stays_with_an_unknown_attribute.callee() "custom"
  ret void
}

define void @stays_with_unknown_metadata.callee() {
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_with_unknown_metadata(
; CHECK:         call void @stays_with_unknown_metadata.callee(
define void @stays_with_unknown_metadata() {
  call void @stays_with_unknown_metadata.callee(), !custom !{}
  ret void
}

define void @stays_with_an_unknown_bundle.callee() {
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_with_an_unknown_bundle(
; CHECK:         call void @stays_with_an_unknown_bundle.callee(
define void @stays_with_an_unknown_bundle() {
  call void @stays_with_an_unknown_bundle.callee() [ "custom"() ]
  ret void
}
