; What `sccp` learns from ranges, and where it must not.
; RUN: irpipe -passes=sccp %s | FileCheck %s

declare void @use(i32)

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

; Read as signed, this range wraps round from 127 to -128.
; CHECK-LABEL: @wrapping_range(
; CHECK: %negative = icmp slt i8 %x, 0
; CHECK-NEXT: %both = and i1 true, %negative
define i1 @wrapping_range(ptr %at) {
  %x = load i8, ptr %at, !range !{i8 100, i8 200}
  %large = icmp uge i8 %x, 100
  %negative = icmp slt i8 %x, 0
  %both = and i1 %large, %negative
  ret i1 %both
}

; CHECK-LABEL: @never_null(
; CHECK: ret i1 true
define i1 @never_null(ptr %at) {
  %pointer = load ptr, ptr %at, !nonnull !{}
  %is_set = icmp ne ptr %pointer, null
  ret i1 %is_set
}

; The value is 0 or 1, so the third case and the default go, with their entries and weights.
; CHECK-LABEL: @two_values(
; CHECK: switch i8 %bit, label %default.unreachable [
; CHECK-NEXT: i8 0, label %zero
; CHECK-NEXT: i8 1, label %done
; CHECK-NEXT: ], !prof [[WEIGHTS:![0-9]+]]
; CHECK: phi i8 [ 1, %entry ], [ 2, %zero ]
define i8 @two_values(i8 %x) {
entry:
  %bit = and i8 %x, 1
  switch i8 %bit, label %done [ i8 0, label %zero  i8 7, label %done  i8 1, label %done ],
    !prof !{!"branch_weights", i32 1, i32 2, i32 3, i32 4}
zero:
  br label %done
done:
  %result = phi i8 [ 1, %entry ], [ 1, %entry ], [ 1, %entry ], [ 2, %zero ]
  ret i8 %result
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

; CHECK: [[WEIGHTS]] = !{!"branch_weights", i32 0, i32 2, i32 4}
