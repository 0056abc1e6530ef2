; An `invoke` whose landing pad only resumes becomes a call.
; RUN: irpipe -passes=simplifycfg %s | FileCheck %s

declare void @work()
declare void @other()
declare void @keep(ptr)
declare i32 @__gxx_personality_v0(...)

; CHECK-LABEL: @becomes_call(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    ret void
define void @becomes_call() personality ptr @__gxx_personality_v0 {
entry:
  invoke void @work() to label %done unwind label %pad
pad:
  %e = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %e
done:
  ret void
}

; CHECK-LABEL: @despite_lifetime_marker(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    %slot = alloca i8
; CHECK-NEXT:    call void @keep(ptr %slot)
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    ret void
define void @despite_lifetime_marker() personality ptr @__gxx_personality_v0 {
entry:
  %slot = alloca i8
  call void @keep(ptr %slot)
  invoke void @work() to label %done unwind label %pad
pad:
  %e = landingpad { ptr, i32 } cleanup
  call void @llvm.lifetime.end.p0(ptr %slot)
  resume { ptr, i32 } %e
done:
  ret void
}

; CHECK-LABEL: @stays_when_it_cleans_up(
; CHECK:         invoke void @work()
define void @stays_when_it_cleans_up() personality ptr @__gxx_personality_v0 {
entry:
  invoke void @work() to label %done unwind label %pad
pad:
  %e = landingpad { ptr, i32 } cleanup
  call void @other()
  resume { ptr, i32 } %e
done:
  ret void
}

; CHECK-LABEL: @stays_when_it_catches(
; CHECK:         invoke void @work()
define void @stays_when_it_catches() personality ptr @__gxx_personality_v0 {
entry:
  invoke void @work() to label %done unwind label %pad
pad:
  %e = landingpad { ptr, i32 } catch ptr null
  resume { ptr, i32 } %e
done:
  ret void
}

; CHECK-LABEL: @stays_when_it_resumes_another_value(
; CHECK:         invoke void @work()
define void @stays_when_it_resumes_another_value() personality ptr @__gxx_personality_v0 {
entry:
  invoke void @work() to label %done unwind label %pad
pad:
  %e = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } zeroinitializer
done:
  ret void
}
