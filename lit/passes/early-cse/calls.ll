; A call that writes nothing is made once, while what it reads stays as it is.
; RUN: irpipe -passes=early-cse %s | FileCheck %s

declare void @work()
declare void @use(...)
declare i32 @pure(i32) nounwind willreturn memory(none)
declare i32 @peek() nounwind willreturn memory(read)

; CHECK-LABEL: @touches_no_memory(
; CHECK-NEXT:    %a = call i32 @pure(i32 %x)
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    call void (...) @use(i32 %a, i32 %a)
; CHECK-NEXT:    ret void
define void @touches_no_memory(i32 %x) {
  %a = call i32 @pure(i32 %x)
  call void @work()
  %b = call i32 @pure(i32 %x)
  call void (...) @use(i32 %a, i32 %b)
  ret void
}

; CHECK-LABEL: @stays_in_a_coroutine(
; CHECK:         @use(i32 %a, i32 %b)
define void @stays_in_a_coroutine(i32 %x) presplitcoroutine {
  %a = call i32 @pure(i32 %x)
  call void @work()
  %b = call i32 @pure(i32 %x)
  call void (...) @use(i32 %a, i32 %b)
  ret void
}

; CHECK-LABEL: @stays_with_an_unknown_attribute(
; CHECK:         @use(i32 %a, i32 %b)
define void @stays_with_an_unknown_attribute(i32 %x) {
  %a = call i32 @pure(i32 %x) "custom"
  call void @work()
  %b = call i32 @pure(i32 %x)
  call void (...) @use(i32 %a, i32 %b)
  ret void
}

; CHECK-LABEL: @only_reads(
; CHECK-NEXT:    %a = call i32 @peek()
; CHECK-NEXT:    call void (...) @use(i32 %a, i32 %a)
; CHECK-NEXT:    ret void
define void @only_reads() {
  %a = call i32 @peek()
  %b = call i32 @peek()
  call void (...) @use(i32 %a, i32 %b)
  ret void
}

; CHECK-LABEL: @stays_after_a_write(
; CHECK:         @use(i32 %a, i32 %b)
define void @stays_after_a_write() {
  %a = call i32 @peek()
  call void @work()
  %b = call i32 @peek()
  call void (...) @use(i32 %a, i32 %b)
  ret void
}
