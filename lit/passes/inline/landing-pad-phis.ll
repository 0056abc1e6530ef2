; A phi of the pad that is given another phi of that pad gets its current value also from a
; `resume`.
; RUN: irpipe -passes=inline %s | FileCheck %s

declare void @work()
declare void @use(...)
declare i32 @__gxx_personality_v0(...)

define void @previous_round.callee() personality ptr @__gxx_personality_v0 {
entry:
  invoke void @work() to label %fine unwind label %clean
clean:
  %inner = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %inner
fine:
  ret void
}

; CHECK-LABEL: define {{.*}} @previous_round(
; CHECK:       pad.body:
; CHECK:         %before.lpad-body = phi i8 [ %before, %pad ], [ %now.lpad-body, %clean.i ]
; CHECK:         @use(i8 %before.lpad-body)
define void @previous_round() personality ptr @__gxx_personality_v0 {
entry:
  invoke void @work() to label %done unwind label %pad
pad:
  %now = phi i8 [ 1, %entry ], [ %next, %retry ]
  %before = phi i8 [ 0, %entry ], [ %now, %retry ]
  %e = landingpad { ptr, i32 } catch ptr null
  call void (...) @use(i8 %before)
  %next = add i8 %now, 1
  br label %retry
retry:
  invoke void @previous_round.callee() to label %done unwind label %pad
done:
  ret void
}
