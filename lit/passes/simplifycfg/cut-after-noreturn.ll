; A block ends after a call that does not return, unless the call must be followed by its `ret`.
; RUN: irpipe -passes=simplifycfg %s | FileCheck %s

declare void @other()
declare void @fail() noreturn
declare i32 @llvm.experimental.deoptimize.i32(...)

; CHECK-LABEL: @cut(
; CHECK-NEXT:    call void @fail()
; CHECK-NEXT:    unreachable
define void @cut() {
  call void @fail()
  call void @other()
  ret void
}

; CHECK-LABEL: @cut_before_ret(
; CHECK-NEXT:    call void @fail()
; CHECK-NEXT:    unreachable
define void @cut_before_ret() {
  call void @fail()
  ret void
}

; CHECK-LABEL: @stays_when_musttail(
; CHECK:         ret void
define void @stays_when_musttail() {
  musttail call void @fail()
  ret void
}

; CHECK-LABEL: @stays_when_it_deoptimizes(
; CHECK: ret i32 %result
define i32 @stays_when_it_deoptimizes() {
  %result = call i32 (...) @llvm.experimental.deoptimize.i32() noreturn [ "deopt"() ]
  ret i32 %result
}
