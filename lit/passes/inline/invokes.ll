; Under an `invoke`, what may throw in the callee unwinds to the same pad.
; RUN: irpipe -passes=inline %s | FileCheck %s

declare void @work()
declare void @other()
declare i1 @more()
declare void @quiet() nounwind
declare i32 @__gxx_personality_v0(...)

define void @may_throw.callee() {
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @may_throw(
; CHECK:         invoke void @work()
; CHECK-NEXT:    unwind label %pad
define void @may_throw() personality ptr @__gxx_personality_v0 {
entry:
  invoke void @may_throw.callee() to label %done unwind label %pad
pad:
  %e = landingpad { ptr, i32 } cleanup
  call void @other()
  br label %done
done:
  ret void
}

define void @call_stays_when_nounwind.callee() {
  call void @quiet()
  ret void
}

; CHECK-LABEL: define {{.*}} @call_stays_when_nounwind(
; CHECK-NOT:     {{invoke }}
; CHECK:         ret void
define void @call_stays_when_nounwind() personality ptr @__gxx_personality_v0 {
entry:
  invoke void @call_stays_when_nounwind.callee() to label %done unwind label %pad
pad:
  %e = landingpad { ptr, i32 } cleanup
  call void @other()
  br label %done
done:
  ret void
}

define void @guard_stays_a_call.callee() {
  %c = call i1 @more() nounwind
  call void (i1, ...) @llvm.experimental.guard(i1 %c) [ "deopt"() ]
  ret void
}

; CHECK-LABEL: define {{.*}} @guard_stays_a_call(
; CHECK-NOT:     {{invoke }}
; CHECK:         ret void
define void @guard_stays_a_call() personality ptr @__gxx_personality_v0 {
entry:
  invoke void @guard_stays_a_call.callee() to label %done unwind label %pad
pad:
  %e = landingpad { ptr, i32 } cleanup
  call void @other()
  br label %done
done:
  ret void
}
