; `llvm.used` keeps what nothing else mentions.
; RUN: irpipe -passes=globaldce %s | FileCheck %s

; CHECK:       @kept = internal global
; CHECK-NOT:   @dropped

@kept = internal global i32 0
@dropped = internal global i32 0
@llvm.used = appending global [1 x ptr] [ptr @kept], section "llvm.metadata"
