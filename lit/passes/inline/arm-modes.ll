; Code for ARM mode does not go into a Thumb function.
; RUN: irpipe -passes=inline %s | FileCheck %s

target triple = "thumbv7-unknown-linux-gnueabihf"

declare void @work()

define void @same_mode.callee() "target-features"="+thumb-mode" {
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @same_mode(
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    ret void
define void @same_mode() "target-features"="+thumb-mode" {
  call void @same_mode.callee()
  ret void
}

define void @stays_in_another_mode.callee() "target-features"="-thumb-mode" {
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_in_another_mode(
; CHECK:         call void @stays_in_another_mode.callee(
define void @stays_in_another_mode() "target-features"="+thumb-mode" {
  call void @stays_in_another_mode.callee()
  ret void
}
