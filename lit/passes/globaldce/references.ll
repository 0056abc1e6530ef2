; What a global that stays refers to stays too. Globals that only refer to each other go.
; RUN: irpipe -passes=globaldce %s | FileCheck %s

; CHECK-NOT:   @cycle
; CHECK:       @root =
; CHECK-NEXT:  @stays_by_initializer =
; CHECK-NEXT:  @stays_by_association =
; CHECK-NEXT:  @stays_by_code =

@cycle_first = internal global ptr @cycle_second
@cycle_second = internal global ptr @cycle_first
@root = global ptr getelementptr (i8, ptr @stays_by_initializer, i64 1), !associated !0
@stays_by_initializer = internal global i16 0
@stays_by_association = internal global i8 0
@stays_by_code = internal global i8 0

; CHECK-LABEL: @user(
; CHECK-NEXT:    ret ptr @stays_by_code
define ptr @user() {
  ret ptr @stays_by_code
}

!0 = !{ptr @stays_by_association}
