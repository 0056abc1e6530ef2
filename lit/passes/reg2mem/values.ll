; A value that leaves its block goes through a stack slot, and so does a phi.
; RUN: irpipe -passes=reg2mem %s | FileCheck %s

declare i32 @get()
declare i32 @__gxx_personality_v0(...)

; CHECK-LABEL: @demoted(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    %x.reg2mem = alloca i32
; CHECK-NEXT:    %"reg2mem alloca point" = bitcast i32 0 to i32
; CHECK-NEXT:    %x = call i32 @get()
; CHECK-NEXT:    store i32 %x, ptr %x.reg2mem
; CHECK-NEXT:    br label %next
; CHECK:       next:
; CHECK-NEXT:    %x.reload = load i32, ptr %x.reg2mem
; CHECK-NEXT:    ret i32 %x.reload
define i32 @demoted() {
entry:
  %x = call i32 @get()
  br label %next
next:
  ret i32 %x
}

; CHECK-LABEL: @stays_within_its_block(
; CHECK-NOT:     .reg2mem
; CHECK:         ret i32 %x
define i32 @stays_within_its_block() {
  %x = call i32 @get()
  ret i32 %x
}

; CHECK-LABEL: @stays_in_a_coroutine(
; CHECK-NOT:     .reg2mem
; CHECK:         ret i32 %x
define i32 @stays_in_a_coroutine() presplitcoroutine {
entry:
  %x = call i32 @get()
  br label %next
next:
  ret i32 %x
}

; CHECK-LABEL: @phi(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    %x.reg2mem = alloca i8
; CHECK-NEXT:    %"reg2mem alloca point" = bitcast i32 0 to i32
; CHECK-NEXT:    br i1 %c, label %side, label %entry.join_crit_edge
; CHECK:       entry.join_crit_edge:
; CHECK-NEXT:    store i8 1, ptr %x.reg2mem
; CHECK-NEXT:    br label %join
; CHECK:       side:
; CHECK-NEXT:    store i8 2, ptr %x.reg2mem
; CHECK-NEXT:    br label %join
; CHECK:       join:
; CHECK-NEXT:    %x.reload = load i8, ptr %x.reg2mem
; CHECK-NEXT:    ret i8 %x.reload
define i8 @phi(i1 %c) {
entry:
  br i1 %c, label %side, label %join
side:
  br label %join
join:
  %x = phi i8 [ 1, %entry ], [ 2, %side ]
  ret i8 %x
}

; CHECK-LABEL: @result_of_invoke(
; CHECK:       done:
; CHECK-NEXT:    store i32 %x, ptr %x.reg2mem
; CHECK-NEXT:    %x.reload = load
define i32 @result_of_invoke() personality ptr @__gxx_personality_v0 {
entry:
  %x = invoke i32 @get() to label %done unwind label %pad
done:
  ret i32 %x
pad:
  %e = landingpad { ptr, i32 } cleanup
  ret i32 0
}
