; Two tests in a row of one integer against constants become one switch.
; RUN: irpipe -passes=simplifycfg %s | FileCheck %s

declare void @work()
declare void @other()

; CHECK-LABEL: @joined(
; CHECK:         switch i8 %x, label %done [
; CHECK-NEXT:    i8 1, label %one
; CHECK-NEXT:    i8 2, label %two
; CHECK-NEXT:    ]
define void @joined(i8 %x, i8 %y) {
entry:
  %is_one = icmp eq i8 %x, 1
  br i1 %is_one, label %one, label %next
next:
  %is_two = icmp eq i8 %x, 2
  br i1 %is_two, label %two, label %done
one:
  call void @work()
  br label %done
two:
  call void @other()
  br label %done
done:
  ret void
}

; CHECK-LABEL: @stays_for_another_value(
; CHECK-NOT:     switch
; CHECK:         br i1 %is_two
define void @stays_for_another_value(i8 %x, i8 %y) {
entry:
  %is_one = icmp eq i8 %x, 1
  br i1 %is_one, label %one, label %next
next:
  %is_two = icmp eq i8 %y, 2
  br i1 %is_two, label %two, label %done
one:
  call void @work()
  br label %done
two:
  call void @other()
  br label %done
done:
  ret void
}

; CHECK-LABEL: @stays_for_an_inequality(
; CHECK-NOT:     switch
; CHECK:         br i1 %is_two
define void @stays_for_an_inequality(i8 %x, i8 %y) {
entry:
  %is_one = icmp eq i8 %x, 1
  br i1 %is_one, label %one, label %next
next:
  %is_two = icmp ult i8 %x, 9
  br i1 %is_two, label %two, label %done
one:
  call void @work()
  br label %done
two:
  call void @other()
  br label %done
done:
  ret void
}

; CHECK-LABEL: @stays_with_code_between(
; CHECK-NOT:     switch
; CHECK:         br i1 %is_two
define void @stays_with_code_between(i8 %x, i8 %y) {
entry:
  %is_one = icmp eq i8 %x, 1
  br i1 %is_one, label %one, label %next
next:
  call void @work()
  %is_two = icmp eq i8 %x, 2
  br i1 %is_two, label %two, label %done
one:
  call void @work()
  br label %done
two:
  call void @other()
  br label %done
done:
  ret void
}

; CHECK-LABEL: @stays_with_weights(
; CHECK-NOT:     switch
; CHECK:         br i1 %is_two
define void @stays_with_weights(i8 %x, i8 %y) {
entry:
  %is_one = icmp eq i8 %x, 1
  br i1 %is_one, label %one, label %next, !prof !{!"branch_weights", i32 1, i32 2}
next:
  %is_two = icmp eq i8 %x, 2
  br i1 %is_two, label %two, label %done
one:
  call void @work()
  br label %done
two:
  call void @other()
  br label %done
done:
  ret void
}
