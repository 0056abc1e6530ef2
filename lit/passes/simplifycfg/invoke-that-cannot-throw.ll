; An `invoke` that cannot throw becomes a call, unless its personality may catch faults too.
; RUN: irpipe -passes=simplifycfg %s | FileCheck %s

declare void @work()
declare void @other()
declare void @quiet() nounwind
declare i32 @__gxx_personality_v0(...)
declare i32 @__C_specific_handler(...)

; CHECK-LABEL: @becomes_call(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    call void @quiet()
; CHECK-NEXT:    ret void
define void @becomes_call() personality ptr @__gxx_personality_v0 {
entry:
  invoke void @quiet() to label %done unwind label %pad
pad:
  %e = landingpad { ptr, i32 } catch ptr null
  call void @other()
  br label %done
done:
  ret void
}

; CHECK-LABEL: @stays_when_it_may_throw(
; CHECK:         invoke void
define void @stays_when_it_may_throw() personality ptr @__gxx_personality_v0 {
entry:
  invoke void @work() to label %done unwind label %pad
pad:
  %e = landingpad { ptr, i32 } catch ptr null
  call void @other()
  br label %done
done:
  ret void
}

; CHECK-LABEL: @stays_with_structured_exceptions(
; CHECK:         invoke void
define void @stays_with_structured_exceptions() personality ptr @__C_specific_handler {
entry:
  invoke void @quiet() to label %done unwind label %pad
pad:
  %e = landingpad { ptr, i32 } catch ptr null
  call void @other()
  br label %done
done:
  ret void
}
