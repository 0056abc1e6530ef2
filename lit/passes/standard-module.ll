; RUN: irpipe -passes=inline,globaldce %s | FileCheck %s
; RUN: irpipe -passes=always-inline,globaldce %s | FileCheck %s

; `llvm.used` keeps what nothing else mentions.
; CHECK: @kept = internal global
; CHECK-NOT: @dropped
@kept = internal global i32 0
@dropped = internal global i32 0
@llvm.used = appending global [1 x ptr] [ptr @kept], section "llvm.metadata"

define weak i32 @replaceable() {
  ret i32 1
}

define i32 @forbidden() noinline {
  ret i32 2
}

; The linker may replace the first callee, and the second asks to stay a call.
; CHECK-LABEL: @caller(
; CHECK: call i32 @replaceable()
; CHECK: call i32 @forbidden()
define i32 @caller() {
  %first = call i32 @replaceable()
  %second = call i32 @forbidden()
  %sum = add i32 %first, %second
  ret i32 %sum
}
