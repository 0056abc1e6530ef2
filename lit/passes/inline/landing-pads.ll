; The callee's pads catch what the caller's does too, and its `resume`s go on in the caller's pad.
; RUN: irpipe -passes=inline %s | FileCheck %s

declare void @work()
declare void @other()
declare i32 @__gxx_personality_v0(...)
declare i32 @__C_specific_handler(...)

define void @goes_on.callee() personality ptr @__gxx_personality_v0 {
entry:
  invoke void @work() to label %fine unwind label %clean
clean:
  %inner = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %inner
fine:
  ret void
}

; CHECK-LABEL: define {{.*}} @goes_on(
; CHECK:         %inner.i = landingpad
; CHECK-NEXT:    cleanup
; CHECK-NEXT:    catch ptr null
; CHECK-NEXT:    br label %pad.body
define void @goes_on() personality ptr @__gxx_personality_v0 {
entry:
  invoke void @goes_on.callee() to label %done unwind label %pad
pad:
  %e = landingpad { ptr, i32 } catch ptr null
  call void @other()
  br label %done
done:
  ret void
}

define void @stays_with_another_personality.callee() personality ptr @__gxx_personality_v0 {
entry:
  invoke void @work() to label %fine unwind label %clean
clean:
  %inner = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %inner
fine:
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_with_another_personality(
; CHECK:         invoke void @stays_with_another_personality.callee(
define void @stays_with_another_personality() personality ptr @__C_specific_handler {
entry:
  invoke void @stays_with_another_personality.callee() to label %done unwind label %pad
pad:
  %e = landingpad { ptr, i32 } catch ptr null
  call void @other()
  br label %done
done:
  ret void
}
