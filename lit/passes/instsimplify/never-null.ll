; The address of an object is not null, where no object can lie there.
; RUN: irpipe -passes=instsimplify %s | FileCheck %s

@plain = external global i8
@weak = extern_weak global i8
@absolute = external global i8, !absolute_symbol !{i64 0, i64 256}

; CHECK-LABEL: @global(
; CHECK-NEXT:    ret i1 false
define i1 @global() {
  %y = icmp eq ptr @plain, null
  ret i1 %y
}

; CHECK-LABEL: @stays_when_weak(
; CHECK:         ret i1 %y
define i1 @stays_when_weak() {
  %y = icmp eq ptr @weak, null
  ret i1 %y
}

; CHECK-LABEL: @stays_when_absolute(
; CHECK:         ret i1 %y
define i1 @stays_when_absolute() {
  %y = icmp eq ptr @absolute, null
  ret i1 %y
}

; CHECK-LABEL: @stays_when_null_is_valid(
; CHECK:         ret i1 %y
define i1 @stays_when_null_is_valid() null_pointer_is_valid {
  %y = icmp eq ptr @plain, null
  ret i1 %y
}

; CHECK-LABEL: @moved_in_bounds(
; CHECK-NEXT:    ret i1 false
define i1 @moved_in_bounds(ptr %p) {
  %q = getelementptr inbounds i8, ptr %p, i64 1
  %y = icmp eq ptr %q, null
  ret i1 %y
}

; CHECK-LABEL: @stays_when_it_may_wrap(
; CHECK:         ret i1 %y
define i1 @stays_when_it_may_wrap(ptr %p) {
  %q = getelementptr i8, ptr %p, i64 1
  %y = icmp eq ptr %q, null
  ret i1 %y
}

; The steps add up to nothing, which only a walk along all of them could see.
; CHECK-LABEL: @stays_after_a_long_way_back(
; CHECK:         ret i1 %y
define i1 @stays_after_a_long_way_back(ptr %p) {
  %p0 = getelementptr i8, ptr %p, i64 15
  %p1 = getelementptr i8, ptr %p0, i64 -1
  %p2 = getelementptr i8, ptr %p1, i64 -1
  %p3 = getelementptr i8, ptr %p2, i64 -1
  %p4 = getelementptr i8, ptr %p3, i64 -1
  %p5 = getelementptr i8, ptr %p4, i64 -1
  %p6 = getelementptr i8, ptr %p5, i64 -1
  %p7 = getelementptr i8, ptr %p6, i64 -1
  %p8 = getelementptr i8, ptr %p7, i64 -1
  %p9 = getelementptr i8, ptr %p8, i64 -1
  %p10 = getelementptr i8, ptr %p9, i64 -1
  %p11 = getelementptr i8, ptr %p10, i64 -1
  %p12 = getelementptr i8, ptr %p11, i64 -1
  %p13 = getelementptr i8, ptr %p12, i64 -1
  %p14 = getelementptr i8, ptr %p13, i64 -1
  %p15 = getelementptr i8, ptr %p14, i64 -1
  %q = getelementptr inbounds i8, ptr %p15, i64 0
  %y = icmp eq ptr %q, null
  ret i1 %y
}
