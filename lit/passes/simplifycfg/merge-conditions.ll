; Two branches in a row with a target in common become one. A `select` joins the conditions, so that
; poison in the second does no harm where the first decides.
; RUN: irpipe -passes=simplifycfg %s | FileCheck %s

declare void @work()
declare void @use(...)

; CHECK-LABEL: @both(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    %d = icmp ult i8 %x, 9
; CHECK-NEXT:    %or.cond = select i1 %c, i1 %d, i1 false
; CHECK-NEXT:    br i1 %or.cond, label %body, label %done
; CHECK:       body:
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    br label %done
; CHECK:       done:
; CHECK-NEXT:    ret void
define void @both(i1 %c, i8 %x) {
entry:
  br i1 %c, label %next, label %done
next:
  %d = icmp ult i8 %x, 9
  br i1 %d, label %body, label %done
body:
  call void @work()
  br label %done
done:
  ret void
}

; CHECK-LABEL: @either(
; CHECK:         select i1 %c, i1 true, i1 %d
define void @either(i1 %c, i8 %x) {
entry:
  br i1 %c, label %body, label %next
next:
  %d = icmp ult i8 %x, 9
  br i1 %d, label %body, label %done
body:
  call void @work()
  br label %done
done:
  ret void
}

; CHECK-LABEL: @stays_when_it_may_trap(
; CHECK:         br i1 %c, label %next
define void @stays_when_it_may_trap(i1 %c, i8 %x) {
entry:
  br i1 %c, label %next, label %done
next:
  %q = udiv i8 1, %x
  %d = icmp ult i8 %q, 9
  br i1 %d, label %body, label %done
body:
  call void @work()
  br label %done
done:
  ret void
}

; CHECK-LABEL: @stays_when_phis_differ(
; CHECK:         br i1 %c, label %next
define void @stays_when_phis_differ(i1 %c, i8 %x) {
entry:
  br i1 %c, label %next, label %done
next:
  %d = icmp ult i8 %x, 9
  br i1 %d, label %body, label %done
body:
  call void @work()
  br label %done
done:
  %y = phi i8 [ 0, %entry ], [ 1, %next ], [ 2, %body ]
  call void (...) @use(i8 %y)
  ret void
}

; CHECK-LABEL: @stays_past_the_bonus(
; CHECK:         br i1 %c, label %next
define void @stays_past_the_bonus(i1 %c, i8 %x) {
entry:
  br i1 %c, label %next, label %done
next:
  %a = mul i8 %x, %x
  %b = add i8 %a, 1
  %d = icmp ult i8 %b, 9
  br i1 %d, label %body, label %done
body:
  call void @work()
  br label %done
done:
  ret void
}

; CHECK-LABEL: @stays_when_predictable(
; CHECK:         br i1 %c, label %next
define void @stays_when_predictable(i1 %c, i8 %x) {
entry:
  br i1 %c, label %next, label %done, !prof !{!"branch_weights", i32 1, i32 2000}
next:
  %d = icmp ult i8 %x, 9
  br i1 %d, label %body, label %done
body:
  call void @work()
  br label %done
done:
  ret void
}
