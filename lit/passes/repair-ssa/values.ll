; A use that its definition does not dominate gets what that last computed, or else `undef`.
; RUN: irpipe -passes=repair-ssa %s | FileCheck %s

declare void @use(...)
declare i32 @get()
declare i32 @__gxx_personality_v0(...)

; CHECK-LABEL: @past_a_branch(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    br i1 %c, label %side, label %join
; CHECK:       side:
; CHECK-NEXT:    %x = call i32 @get()
; CHECK-NEXT:    br label %join
; CHECK:       join:
; CHECK-NEXT:    %x.repaired.0 = phi i32 [ %x, %side ], [ undef, %entry ]
; CHECK-NEXT:    ret i32 %x.repaired.0
define i32 @past_a_branch(i1 %c) {
entry:
  br i1 %c, label %side, label %join
side:
  %x = call i32 @get()
  br label %join
join:
  ret i32 %x
}

; CHECK-LABEL: @none_when_dominated(
; CHECK-NOT:     phi
; CHECK:         ret i32 %x
define i32 @none_when_dominated(i1 %c) {
entry:
  br label %side
side:
  %x = call i32 @get()
  br label %join
join:
  ret i32 %x
}

; CHECK-LABEL: @above_its_definition(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    br label %loop
; CHECK:       loop:
; CHECK-NEXT:    %x.repaired.0 = phi i32 [ undef, %entry ], [ %x, %loop ]
; CHECK-NEXT:    call void (...) @use(i32 %x.repaired.0)
; CHECK-NEXT:    %x = call i32 @get()
; CHECK-NEXT:    br label %loop
define void @above_its_definition() {
entry:
  br label %loop
loop:
  call void (...) @use(i32 %x)
  %x = call i32 @get()
  br label %loop
}

; CHECK-LABEL: @result_of_invoke(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    %x = invoke i32 @get()
; CHECK-NEXT:    to label %entry.join_crit_edge unwind label %pad
; CHECK:       entry.join_crit_edge:
; CHECK-NEXT:    br label %join
; CHECK:       pad:
; CHECK-NEXT:    %e = landingpad { ptr, i32 }
; CHECK-NEXT:    cleanup
; CHECK-NEXT:    br label %join
; CHECK:       join:
; CHECK-NEXT:    %x.repaired.0 = phi i32 [ %x, %entry.join_crit_edge ], [ undef, %pad ]
; CHECK-NEXT:    ret i32 %x.repaired.0
define i32 @result_of_invoke() personality ptr @__gxx_personality_v0 {
entry:
  %x = invoke i32 @get() to label %join unwind label %pad
pad:
  %e = landingpad { ptr, i32 } cleanup
  br label %join
join:
  ret i32 %x
}
