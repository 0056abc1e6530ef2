; A branch stays where a `select` would cost more, or where the branch means more than a choice.
; RUN: irpipe -passes=simplifycfg %s | FileCheck %s

; CHECK-LABEL: @within_limits(
; CHECK:         select i1 %c, i8 %y, i8 0
define i8 @within_limits(i1 %c, i8 %x) {
entry:
  br i1 %c, label %then, label %join
then:
  %y = add i8 %x, 1
  br label %join
join:
  %z = phi i8 [ %y, %then ], [ 0, %entry ]
  ret i8 %z
}

; CHECK-LABEL: @stays_when_predictable(
; CHECK:         br i1 %c
define i8 @stays_when_predictable(i1 %c, i8 %x) {
entry:
  br i1 %c, label %then, label %join, !prof !{!"branch_weights", i32 1, i32 2000}
then:
  %y = add i8 %x, 1
  br label %join
join:
  %z = phi i8 [ %y, %then ], [ 0, %entry ]
  ret i8 %z
}

; CHECK-LABEL: @stays_with_unknown_metadata(
; CHECK:         br i1 %c
define i8 @stays_with_unknown_metadata(i1 %c, i8 %x) {
entry:
  br i1 %c, label %then, label %join, !custom !{}
then:
  %y = add i8 %x, 1
  br label %join
join:
  %z = phi i8 [ %y, %then ], [ 0, %entry ]
  ret i8 %z
}

; CHECK-LABEL: @stays_when_fuzzed(
; CHECK:         br i1 %c
define i8 @stays_when_fuzzed(i1 %c, i8 %x) optforfuzzing {
entry:
  br i1 %c, label %then, label %join
then:
  %y = add i8 %x, 1
  br label %join
join:
  %z = phi i8 [ %y, %then ], [ 0, %entry ]
  ret i8 %z
}

; CHECK-LABEL: @stays_when_slow(
; CHECK:         br i1 %c
define i8 @stays_when_slow(i1 %c, i8 %x) {
entry:
  br i1 %c, label %then, label %join
then:
  %y = udiv i8 %x, 3
  br label %join
join:
  %z = phi i8 [ %y, %then ], [ 0, %entry ]
  ret i8 %z
}

; CHECK-LABEL: @stays_when_long(
; CHECK:         br i1 %c
define i8 @stays_when_long(i1 %c, i8 %x) {
entry:
  br i1 %c, label %then, label %join
then:
  %a = mul i8 %x, %x
  %b = mul i8 %a, %a
  %d = mul i8 %b, %b
  %e = mul i8 %d, %d
  %y = add i8 %e, 1
  br label %join
join:
  %z = phi i8 [ %y, %then ], [ 0, %entry ]
  ret i8 %z
}
