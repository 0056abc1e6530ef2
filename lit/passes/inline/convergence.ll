; The callee's convergent calls take the token of the inlined call, so it needs to have one.
; RUN: irpipe -passes=inline %s | FileCheck %s

declare void @work()

define void @token_passes.callee() convergent {
  %inner = call token @llvm.experimental.convergence.entry()
  call void @work() convergent [ "convergencectrl"(token %inner) ]
  ret void
}

; CHECK-LABEL: define {{.*}} @token_passes(
; CHECK:         call void @work() {{.*}}[ "convergencectrl"(token %outer) ]
define void @token_passes() convergent {
  %outer = call token @llvm.experimental.convergence.anchor()
  call void @token_passes.callee() [ "convergencectrl"(token %outer) ]
  ret void
}

define void @stays_without_a_token.callee() convergent {
  %inner = call token @llvm.experimental.convergence.entry()
  call void @work() convergent [ "convergencectrl"(token %inner) ]
  ret void
}

; CHECK-LABEL: define {{.*}} @stays_without_a_token(
; CHECK:         call void @stays_without_a_token.callee(
define void @stays_without_a_token() convergent {
  call void @stays_without_a_token.callee()
  ret void
}
