; A call moves out only if it is safe to make anywhere.
; RUN: irpipe -passes=licm %s | FileCheck %s

declare void @use(...)
declare i32 @peek() nounwind willreturn memory(read)
declare i32 @safe(i32) speculatable nounwind willreturn memory(none)

; CHECK-LABEL: @speculatable(
; CHECK:         %y = call
; CHECK:       loop:
define void @speculatable(i32 %x) {
entry:
  br label %loop
loop:
  %y = call i32 @safe(i32 %x)
  call void (...) @use(i32 %y)
  br label %loop
}

; CHECK-LABEL: @stays_when_it_may_read(
; CHECK:       loop:
; CHECK:         %y = call
define void @stays_when_it_may_read(i32 %x) {
entry:
  br label %loop
loop:
  %y = call i32 @peek()
  call void (...) @use(i32 %y)
  br label %loop
}

; CHECK-LABEL: @stays_when_convergent(
; CHECK:       loop:
; CHECK:         %y = call
define void @stays_when_convergent(i32 %x) {
entry:
  br label %loop
loop:
  %y = call i32 @safe(i32 %x) convergent
  call void (...) @use(i32 %y)
  br label %loop
}

; CHECK-LABEL: @stays_with_a_bundle(
; CHECK:       loop:
; CHECK:         %y = call
define void @stays_with_a_bundle(i32 %x) {
entry:
  br label %loop
loop:
  %y = call i32 @safe(i32 %x) [ "custom"() ]
  call void (...) @use(i32 %y)
  br label %loop
}

; CHECK-LABEL: @stays_with_another_convention(
; CHECK:       loop:
; CHECK:         %y = call
define void @stays_with_another_convention(i32 %x) {
entry:
  br label %loop
loop:
  %y = call fastcc i32 @safe(i32 %x)
  call void (...) @use(i32 %y)
  br label %loop
}
