; An `and` goes if it clears only bits that the range of its operand leaves clear.
; RUN: irpipe -passes=sccp %s | FileCheck %s

declare void @use(...)

; The shift has left only the bits that the first mask keeps.
; CHECK-LABEL: @masks(
; CHECK-NEXT: %high = lshr i32 %x, 24
; CHECK-NEXT: call void @use(i32 %high)
; CHECK-NEXT: %nibble = and i32 %high, 15
define void @masks(i32 %x) {
  %high = lshr i32 %x, 24
  %byte = and i32 %high, 255
  call void @use(i32 %byte)
  %nibble = and i32 %high, 15
  call void @use(i32 %nibble)
  ret void
}

; `undef` is not one of the two numbers, so the phi has no range and the mask stays.
; CHECK-LABEL: @partly_undefined(
; CHECK: and i8 %x, 3
define i8 @partly_undefined(i8 %way) {
entry:
  switch i8 %way, label %done [ i8 0, label %one  i8 1, label %two ]
one:
  br label %done
two:
  br label %done
done:
  %x = phi i8 [ undef, %entry ], [ 1, %one ], [ 2, %two ]
  %low = and i8 %x, 3
  ret i8 %low
}

; The phi looks like one constant at first, and gets a range only in a later round.
; CHECK-LABEL: @stays_when_undefined_and_widened(
; CHECK:         %low = and i8 %either, 7
define i8 @stays_when_undefined_and_widened(i1 %c, i8 %y) {
entry:
  br label %head
head:
  %x = phi i8 [ 5, %entry ], [ %y, %join ]
  br i1 %c, label %join, label %known
known:
  %is_six = icmp eq i8 %x, 6
  call void @llvm.assume(i1 %is_six)
  br label %join
join:
  %either = phi i8 [ undef, %head ], [ %x, %known ]
  %low = and i8 %either, 7
  br i1 %c, label %head, label %done
done:
  ret i8 %low
}
