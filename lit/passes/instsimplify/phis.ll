; A phi of one value is that value. `undef` may be taken for it too, unless it may be poison.
; RUN: irpipe -passes=instsimplify %s | FileCheck %s

declare i32 @get()

; CHECK-LABEL: @with_undef(
; CHECK:         ret i32 %value
define i32 @with_undef(i1 %c, i32 noundef %x) {
entry:
  %value = call i32 @llvm.ctpop.i32(i32 %x)
  br i1 %c, label %side, label %join
side:
  br label %join
join:
  %y = phi i32 [ undef, %entry ], [ %value, %side ]
  ret i32 %y
}

; CHECK-LABEL: @stays_when_a_range_may_give_poison(
; CHECK:         ret i32 %y
define i32 @stays_when_a_range_may_give_poison(i1 %c, i32 noundef %x) {
entry:
  %value = call i32 @llvm.ctpop.i32(i32 %x), !range !{i32 1, i32 33}
  br i1 %c, label %side, label %join
side:
  br label %join
join:
  %y = phi i32 [ undef, %entry ], [ %value, %side ]
  ret i32 %y
}

; CHECK-LABEL: @stays_when_the_value_comes_too_late(
; CHECK:         ret i32 %y
define i32 @stays_when_the_value_comes_too_late(i1 %c, i32 noundef %x) {
entry:
  br i1 %c, label %side, label %join
side:
  %value = call noundef i32 @get()
  br label %join
join:
  %y = phi i32 [ undef, %entry ], [ %value, %side ]
  ret i32 %y
}

; CHECK-LABEL: @with_whole_vector(
; CHECK:         ret <2 x i8> %x
define <2 x i8> @with_whole_vector(i1 %c, <2 x i8> noundef %x) {
entry:
  br i1 %c, label %side, label %join
side:
  br label %join
join:
  %y = phi <2 x i8> [ undef, %entry ], [ %x, %side ]
  ret <2 x i8> %y
}

; CHECK-LABEL: @stays_with_a_poison_lane(
; CHECK:         ret <2 x i8> %y
define <2 x i8> @stays_with_a_poison_lane(i1 %c, <2 x i8> noundef %x) {
entry:
  br i1 %c, label %side, label %join
side:
  br label %join
join:
  %y = phi <2 x i8> [ undef, %entry ], [ <i8 1, i8 poison>, %side ]
  ret <2 x i8> %y
}

; CHECK-LABEL: @stays_with_a_lane_that_a_shuffle_leaves_out(
; CHECK:         ret <2 x i8> %y
define <2 x i8> @stays_with_a_lane_that_a_shuffle_leaves_out(i1 %c, <2 x i8> noundef %x) {
entry:
  %value = shufflevector <2 x i8> %x, <2 x i8> %x, <2 x i32> <i32 0, i32 undef>
  br i1 %c, label %side, label %join
side:
  br label %join
join:
  %y = phi <2 x i8> [ undef, %entry ], [ %value, %side ]
  ret <2 x i8> %y
}
