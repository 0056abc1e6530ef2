; The known result of a call goes to its users, and the call stays if it does more.
; RUN: irpipe -passes=sccp %s | FileCheck %s

declare i32 @get()
declare i32 @__gxx_personality_v0(...)
declare i32 @may_throw() willreturn memory(none)
declare i32 @llvm.experimental.deoptimize.i32(...)

; CHECK-LABEL: @known_result(
; CHECK-NEXT:    %x = call range(i32 1, 2) i32 @get()
; CHECK-NEXT:    ret i32 1
define i32 @known_result() {
  %x = call range(i32 1, 2) i32 @get()
  ret i32 %x
}

; CHECK-LABEL: @stays_when_musttail(
; CHECK:         ret i32 %x
define i32 @stays_when_musttail() {
  %x = musttail call range(i32 1, 2) i32 @get()
  ret i32 %x
}

; CHECK-LABEL: @stays_when_it_deoptimizes(
; CHECK:         ret i32 %x
define i32 @stays_when_it_deoptimizes() {
  %x = call range(i32 1, 2) i32 (...) @llvm.experimental.deoptimize.i32() [ "deopt"() ]
  ret i32 %x
}

; CHECK-LABEL: @invoke_stays(
; CHECK:         %x = invoke
; CHECK:         ret i32 1
define i32 @invoke_stays() personality ptr @__gxx_personality_v0 {
entry:
  %x = invoke range(i32 1, 2) i32 @may_throw() to label %done unwind label %pad
done:
  ret i32 %x
pad:
  %e = landingpad { ptr, i32 } cleanup
  ret i32 0
}
