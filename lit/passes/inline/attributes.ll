; A callee that is compiled under other rules than its caller stays a call.
; RUN: irpipe -passes=inline %s | FileCheck %s

declare void @work()

define void @same_rules.callee() "custom"="on" {
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @same_rules(
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    ret void
define void @same_rules() "custom"="on" {
  call void @same_rules.callee()
  ret void
}

define void @stays_when_an_unknown_attribute_differs.callee() "custom"="on" {
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_when_an_unknown_attribute_differs(
; CHECK:         call void @stays_when_an_unknown_attribute_differs.callee(
define void @stays_when_an_unknown_attribute_differs() "custom"="off" {
  call void @stays_when_an_unknown_attribute_differs.callee()
  ret void
}

define void @stays_when_not_to_be_profiled.callee() "custom"="on" noprofile {
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_when_not_to_be_profiled(
; CHECK:         call void @stays_when_not_to_be_profiled.callee(
define void @stays_when_not_to_be_profiled() "custom"="on" {
  call void @stays_when_not_to_be_profiled.callee()
  ret void
}

define void @stays_when_checked_for_real_time.callee() "custom"="on" sanitize_realtime {
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_when_checked_for_real_time(
; CHECK:         call void @stays_when_checked_for_real_time.callee(
define void @stays_when_checked_for_real_time() "custom"="on" {
  call void @stays_when_checked_for_real_time.callee()
  ret void
}

define void @stays_when_only_the_caller_is_sanitized.callee() "custom"="on" {
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_when_only_the_caller_is_sanitized(
; CHECK:         call void @stays_when_only_the_caller_is_sanitized.callee(
define void @stays_when_only_the_caller_is_sanitized() "custom"="on" sanitize_address {
  call void @stays_when_only_the_caller_is_sanitized.callee()
  ret void
}
