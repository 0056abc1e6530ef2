; Two tests that share a target become one switch only if its phis cannot tell them apart.
; RUN: irpipe -passes='simplifycfg<no-simplify-cond-branch>' %s | FileCheck %s

declare void @work()

; CHECK-LABEL: @joined(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    switch i8 %x, label %rest [
; CHECK-NEXT:    i8 1, label %done
; CHECK-NEXT:    i8 2, label %done
; CHECK-NEXT:    ]
; CHECK:       rest:
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    br label %done
; CHECK:       done:
; CHECK-NEXT:    %y = phi i8 [ 5, %entry ], [ 0, %rest ], [ 5, %entry ]
; CHECK-NEXT:    ret i8 %y
define i8 @joined(i8 %x) {
entry:
  %is_one = icmp eq i8 %x, 1
  br i1 %is_one, label %done, label %next
next:
  %is_two = icmp eq i8 %x, 2
  br i1 %is_two, label %done, label %rest
rest:
  call void @work()
  br label %done
done:
  %y = phi i8 [ 5, %entry ], [ 5, %next ], [ 0, %rest ]
  ret i8 %y
}

; CHECK-LABEL: @stays_when_phis_differ(
; CHECK-NOT:     switch
; CHECK:         [ 6, %next ]
define i8 @stays_when_phis_differ(i8 %x) {
entry:
  %is_one = icmp eq i8 %x, 1
  br i1 %is_one, label %done, label %next
next:
  %is_two = icmp eq i8 %x, 2
  br i1 %is_two, label %done, label %rest
rest:
  call void @work()
  br label %done
done:
  %y = phi i8 [ 5, %entry ], [ 6, %next ], [ 0, %rest ]
  ret i8 %y
}
