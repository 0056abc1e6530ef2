; A branch does not go to a block that does nothing before its `unreachable`.
; RUN: irpipe -passes=simplifycfg %s | FileCheck %s

declare void @other()
declare void @may_hang() nounwind memory(none)

; CHECK-LABEL: @edge_goes(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    call void @other()
; CHECK-NEXT:    ret void
define void @edge_goes(i1 %c, ptr %p) {
entry:
  br i1 %c, label %never, label %done
never:
  %x = load i8, ptr %p
  unreachable
done:
  call void @other()
  ret void
}

; CHECK-LABEL: @stays_when_volatile(
; CHECK:         br i1 %c
define void @stays_when_volatile(i1 %c, ptr %p) {
entry:
  br i1 %c, label %never, label %done
never:
  %x = load volatile i8, ptr %p
  unreachable
done:
  call void @other()
  ret void
}

; CHECK-LABEL: @stays_when_a_call_may_not_return(
; CHECK:         br i1 %c
define void @stays_when_a_call_may_not_return(i1 %c, ptr %p) {
entry:
  br i1 %c, label %never, label %done
never:
  call void @may_hang()
  unreachable
done:
  call void @other()
  ret void
}
