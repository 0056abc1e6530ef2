; A value of a loop is used outside it only through a phi in an exit.
; RUN: irpipe -passes=lcssa %s | FileCheck %s

declare i32 @get()

; CHECK-LABEL: @closed(
; CHECK:         %x.lcssa = phi i32 [ %x, %loop ]
; CHECK-NEXT:    ret i32 %x.lcssa
define i32 @closed(i1 %c) {
entry:
  br label %loop
loop:
  %x = call i32 @get()
  br i1 %c, label %loop, label %done
done:
  ret i32 %x
}

; CHECK-LABEL: @none_for_an_unreachable_use(
; CHECK-NOT:     phi
; CHECK:         ret i32 %x
define i32 @none_for_an_unreachable_use(i1 %c) {
entry:
  br label %loop
loop:
  %x = call i32 @get()
  br i1 %c, label %loop, label %done
done:
  unreachable
dead:
  ret i32 %x
}

; CHECK-LABEL: @two_exits(
; CHECK:       early:
; CHECK-NEXT:    [[EARLY:%.+]] = phi i32 [ %x, %loop ]
; CHECK:       late:
; CHECK-NEXT:    [[LATE:%.+]] = phi i32 [ %x, %latch ]
; CHECK:       done:
; CHECK-NEXT:    phi i32 [ [[EARLY]], %early ], [ [[LATE]], %late ]
define i32 @two_exits(i1 %c) {
entry:
  br label %loop
loop:
  %x = call i32 @get()
  br i1 %c, label %latch, label %early
latch:
  br i1 %c, label %loop, label %late
early:
  br label %done
late:
  br label %done
done:
  ret i32 %x
}
