; A loop leaves only to blocks that nothing else leads to.
; RUN: irpipe -passes=loop-simplify %s | FileCheck %s

declare void @work()
declare i32 @__gxx_personality_v0(...)

; CHECK-LABEL: @dedicated(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    br i1 %c, label %before, label %done
; CHECK:       before:
; CHECK-NEXT:    br label %loop
; CHECK:       loop:
; CHECK-NEXT:    br i1 %c, label %loop, label %done.loopexit
; CHECK:       done.loopexit:
; CHECK-NEXT:    br label %done
; CHECK:       done:
; CHECK-NEXT:    ret void
define void @dedicated(i1 %c) {
entry:
  br i1 %c, label %before, label %done
before:
  br label %loop
loop:
  br i1 %c, label %loop, label %done
done:
  ret void
}

; CHECK-LABEL: @none_when_not_shared(
; CHECK-NOT:     loopexit
; CHECK:         ret void
define void @none_when_not_shared(i1 %c) {
entry:
  br label %before
before:
  br label %loop
loop:
  br i1 %c, label %loop, label %done
done:
  ret void
}

; CHECK-LABEL: @landing_pad_is_copied(
; CHECK:         pad.loopexit.split-lp:
; CHECK-NEXT:    landingpad
; CHECK:       pad.loopexit:
; CHECK-NEXT:    landingpad
; CHECK:       pad:
; CHECK-NEXT:    phi { ptr, i32 }
define void @landing_pad_is_copied() personality ptr @__gxx_personality_v0 {
entry:
  invoke void @work() to label %loop unwind label %pad
loop:
  invoke void @work() to label %loop unwind label %pad
pad:
  %e = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %e
}
