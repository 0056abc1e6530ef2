; Another function's convergence tokens are no obstacle, and neither is a vector in strict code.
; RUN: irpipe -passes=always-inline %s | FileCheck %s

declare void @barrier() convergent

define void @has_token() convergent {
  %token = call token @llvm.experimental.convergence.entry()
  call void @barrier() [ "convergencectrl"(token %token) ]
  ret void
}

define void @waits() alwaysinline convergent {
  call void @barrier()
  ret void
}

; CHECK-LABEL: define {{.*}} @no_token(
; CHECK-NEXT:    call void @barrier()
define void @no_token() convergent {
  call void @waits()
  ret void
}

define <2 x i64> @rounds(<2 x double> %x) alwaysinline {
  %rounded = call <2 x i64> @llvm.lrint.v2i64.v2f64(<2 x double> %x)
  ret <2 x i64> %rounded
}

; CHECK-LABEL: define {{.*}} @strict(
; CHECK-NEXT:    @llvm.lrint.v2i64.v2f64(
define <2 x i64> @strict(<2 x double> %x) strictfp {
  %rounded = call <2 x i64> @rounds(<2 x double> %x) strictfp
  ret <2 x i64> %rounded
}
