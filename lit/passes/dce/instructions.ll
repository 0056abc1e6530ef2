; An unused instruction goes, with what only it used, unless it has an effect.
; RUN: irpipe -passes=dce %s | FileCheck %s

declare i32 @pure() nounwind willreturn memory(none)
declare i32 @may_hang() nounwind memory(none)
declare i32 @llvm.ctpop.i32(i32)
declare void @llvm.lifetime.end.p0(ptr)

; CHECK-LABEL: define void @only_effects_stay(
; CHECK-NEXT:    %volatile = load volatile
; CHECK-NEXT:    %acquired = load atomic
; CHECK-NEXT:    %hangs = call
; CHECK-NEXT:    ret void
define void @only_effects_stay(ptr %pointer) {
  %slot = alloca i32
  %plain = load i32, ptr %pointer
  %bits = call i32 @llvm.ctpop.i32(i32 %plain)
  %pure = call i32 @pure()
  %volatile = load volatile i32, ptr %pointer
  %acquired = load atomic i32, ptr %pointer acquire, align 4
  %hangs = call i32 @may_hang()
  call void @llvm.lifetime.end.p0(ptr %slot)
  ret void
}
