; A vector of equal lanes is one constant, however it is spelt.
; RUN: irpipe -passes=early-cse,instsimplify %s | FileCheck %s

; CHECK-LABEL: @two_spellings(
; CHECK-NEXT:    ret <2 x i8> zeroinitializer
define <2 x i8> @two_spellings(<2 x i8> %x) {
  %a = add <2 x i8> %x, <i8 5, i8 5>
  %b = add <2 x i8> %x, splat (i8 5)
  %y = xor <2 x i8> %a, %b
  ret <2 x i8> %y
}
