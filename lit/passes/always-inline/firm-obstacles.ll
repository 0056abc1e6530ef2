; What cannot be inlined stays a call, although it is `alwaysinline`.
; RUN: irpipe -passes=always-inline %s | FileCheck %s

declare void @keep(ptr)
declare i32 @setjmp(ptr) returns_twice

define void @possible.callee(ptr %p) alwaysinline gc "erlang" {
  call void @keep(ptr %p)
  ret void
}

; CHECK-LABEL: define {{.*}} @possible(
; CHECK-NEXT:    call void @keep(ptr %p)
; CHECK-NEXT:    ret void
define void @possible(ptr %p) gc "erlang" {
  call void @possible.callee(ptr %p)
  ret void
}

define void @stays_with_an_undeclared_second_return.callee(ptr %p) alwaysinline gc "erlang" {
  call i32 @setjmp(ptr %p)
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_with_an_undeclared_second_return(
; CHECK:         call void @stays_with_an_undeclared_second_return.callee(
define void @stays_with_an_undeclared_second_return(ptr %p) gc "erlang" {
  call void @stays_with_an_undeclared_second_return.callee(ptr %p)
  ret void
}

define void @stays_with_another_collector.callee(ptr %p) alwaysinline gc "erlang" {
  call void @keep(ptr %p)
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_with_another_collector(
; CHECK:         call void @stays_with_another_collector.callee(
define void @stays_with_another_collector(ptr %p) gc "ocaml" {
  call void @stays_with_another_collector.callee(ptr %p)
  ret void
}

define void @stays_when_it_calls_itself.callee(ptr %p) alwaysinline gc "erlang" {
  call void @stays_when_it_calls_itself.callee(ptr %p)
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_when_it_calls_itself(
; CHECK:         call void @stays_when_it_calls_itself.callee(
define void @stays_when_it_calls_itself(ptr %p) gc "erlang" {
  call void @stays_when_it_calls_itself.callee(ptr %p)
  ret void
}
