; A branch round a few harmless instructions becomes a `select`.
; RUN: irpipe -passes=simplifycfg %s | FileCheck %s

declare void @work()

; CHECK-LABEL: @if_then(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    %y = add i8 %x, 1
; CHECK-NEXT:    %0 = select i1 %c, i8 %y, i8 0
; CHECK-NEXT:    ret i8 %0
define i8 @if_then(i1 %c, i8 %x) {
entry:
  br i1 %c, label %then, label %join
then:
  %y = add i8 %x, 1
  br label %join
join:
  %z = phi i8 [ %y, %then ], [ 0, %entry ]
  ret i8 %z
}

; CHECK-LABEL: @if_then_else(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    %y = add i8 %x, 1
; CHECK-NEXT:    %w = mul i8 %x, 3
; CHECK-NEXT:    %0 = select i1 %c, i8 %y, i8 %w
; CHECK-NEXT:    ret i8 %0
define i8 @if_then_else(i1 %c, i8 %x) {
entry:
  br i1 %c, label %then, label %else
then:
  %y = add i8 %x, 1
  br label %join
else:
  %w = mul i8 %x, 3
  br label %join
join:
  %z = phi i8 [ %y, %then ], [ %w, %else ]
  ret i8 %z
}

; CHECK-LABEL: @drops_promises(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    %y = call i8 @llvm.ctpop.i8(i8 %x)
; CHECK-NEXT:    %0 = select i1 %c, i8 %y, i8 0
; CHECK-NEXT:    ret i8 %0
define i8 @drops_promises(i1 %c, i8 %x) {
entry:
  br i1 %c, label %then, label %join
then:
  %y = call noundef i8 @llvm.ctpop.i8(i8 noundef %x)
  br label %join
join:
  %z = phi i8 [ %y, %then ], [ 0, %entry ]
  ret i8 %z
}

; CHECK-LABEL: @stays_when_it_has_an_effect(
; CHECK:         br i1 %c
define i8 @stays_when_it_has_an_effect(i1 %c, i8 %x) {
entry:
  br i1 %c, label %then, label %join
then:
  %y = add i8 %x, 1
  call void @work()
  br label %join
join:
  %z = phi i8 [ %y, %then ], [ 0, %entry ]
  ret i8 %z
}

; A division may trap, so it stays behind its test.
; CHECK-LABEL: @stays_when_it_may_trap(
; CHECK: br i1
; CHECK: udiv
; CHECK: phi
define i32 @stays_when_it_may_trap(i32 %x, i32 %y) {
entry:
  %zero = icmp eq i32 %y, 0
  br i1 %zero, label %done, label %divide
divide:
  %quotient = udiv i32 %x, %y
  br label %done
done:
  %result = phi i32 [ 0, %entry ], [ %quotient, %divide ]
  ret i32 %result
}
