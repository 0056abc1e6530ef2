; `alwaysinline` overrules all that would only make `inline` cautious.
; RUN: irpipe -passes=always-inline %s | FileCheck %s

declare void @work()
declare i32 @setjmp(ptr) returns_twice

define void @other_attributes.callee() alwaysinline "custom" {
  call void @work()
  ret void
}

; CHECK-LABEL: define {{.*}} @other_attributes(
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    ret void
define void @other_attributes() sanitize_address {
  call void @other_attributes.callee()
  ret void
}

define float @strict_caller.callee(float %x) alwaysinline {
  %twice = fadd float %x, %x
  ret float %twice
}

; CHECK-LABEL: define {{.*}} @strict_caller(
; CHECK-NEXT:    @llvm.experimental.constrained.fadd.f32(float %x, float %x,
; CHECK-SAME:    metadata !"round.tonearest", metadata !"fpexcept.ignore")
define float @strict_caller(float %x) strictfp {
  %y = call float @strict_caller.callee(float %x) strictfp
  ret float %y
}

define void @declared_to_return_twice.callee(ptr %p) alwaysinline returns_twice {
  %x = call i32 @setjmp(ptr %p)
  ret void
}

; CHECK-LABEL: define {{.*}} @declared_to_return_twice(
; CHECK-NEXT:    %x.i = call i32 @setjmp(ptr %p)
; CHECK-NEXT:    ret void
define void @declared_to_return_twice(ptr %p) {
  call void @declared_to_return_twice.callee(ptr %p)
  ret void
}

define void @asm_goto.callee(i32 %bit) alwaysinline {
entry:
  callbr void asm "", "i,!i"(i32 %bit) to label %no [label %yes]
yes:
  call void @work()
  br label %no
no:
  ret void
}

; CHECK-LABEL: define {{.*}} @asm_goto(
; CHECK:         callbr void asm "", "i,!i"(i32 1)
define void @asm_goto() {
  call void @asm_goto.callee(i32 1)
  ret void
}
