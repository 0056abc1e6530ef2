; A load from a constant gives its initializer, if that is final.
; RUN: irpipe -passes=instsimplify %s | FileCheck %s

@fixed = constant [2 x i8] c"\01\02"
@variable = global [2 x i8] c"\01\02"
@replaceable = weak constant [2 x i8] c"\01\02"
@set_outside = externally_initialized constant [2 x i8] c"\01\02"

; CHECK-LABEL: @folded(
; CHECK-NEXT:    ret i16 513
define i16 @folded() {
  %x = load i16, ptr @fixed
  ret i16 %x
}

; CHECK-LABEL: @stays_for_a_variable(
; CHECK:         ret i16 %x
define i16 @stays_for_a_variable() {
  %x = load i16, ptr @variable
  ret i16 %x
}

; CHECK-LABEL: @stays_when_replaceable(
; CHECK:         ret i16 %x
define i16 @stays_when_replaceable() {
  %x = load i16, ptr @replaceable
  ret i16 %x
}

; CHECK-LABEL: @stays_when_set_outside(
; CHECK:         ret i16 %x
define i16 @stays_when_set_outside() {
  %x = load i16, ptr @set_outside
  ret i16 %x
}

; CHECK-LABEL: @stays_when_volatile(
; CHECK:         ret i16 %x
define i16 @stays_when_volatile() {
  %x = load volatile i16, ptr @fixed
  ret i16 %x
}
