; Each argument and result is stored to a slot of its own, in a function that has a frame.
; RUN: irpipe -passes=alloca-copy %s | FileCheck %s

declare i32 @get()
declare i32 @__gxx_personality_v0(...)

; CHECK-LABEL: @copied(
; CHECK-NEXT:    %x.copy = alloca i8
; CHECK-NEXT:    %y.copy = alloca i8
; CHECK-NEXT:    store i8 %x, ptr %x.copy
; CHECK-NEXT:    %y = add i8 %x, 1
; CHECK-NEXT:    store i8 %y, ptr %y.copy
; CHECK-NEXT:    ret i8 %y
define i8 @copied(i8 %x) {
  %y = add i8 %x, 1
  ret i8 %y
}

; CHECK-LABEL: @none_in_a_coroutine(
; CHECK-NOT:     alloca
; CHECK:         ret i8 %y
define i8 @none_in_a_coroutine(i8 %x) presplitcoroutine {
  %y = add i8 %x, 1
  ret i8 %y
}

; CHECK-LABEL: @with_a_frame(
; CHECK:         %x.copy = alloca i32
define void @with_a_frame() {
  %x = call i32 asm "", "=r"()
  unreachable
}

; CHECK-LABEL: @none_when_naked(
; CHECK-NOT:     alloca
; CHECK:         unreachable
define void @none_when_naked() naked {
  %x = call i32 asm "", "=r"()
  unreachable
}

; CHECK-LABEL: @across_edges(
; CHECK:       done:
; CHECK-NEXT:    store i32 %x, ptr %x.copy
; CHECK:       pad:
; CHECK:         store { ptr, i32 } %e, ptr %e.copy
define void @across_edges() personality ptr @__gxx_personality_v0 {
entry:
  %x = invoke i32 @get() to label %done unwind label %pad
done:
  ret void
pad:
  %e = landingpad { ptr, i32 } cleanup
  ret void
}
