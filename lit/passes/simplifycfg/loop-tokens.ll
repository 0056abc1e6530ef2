; A block that makes the token of a loop is not merged into the one before.
; RUN: irpipe -passes=simplifycfg %s | FileCheck %s

declare void @barrier() convergent

; CHECK-LABEL: define {{.*}} @no_longer_a_loop(
; CHECK:       header:
; CHECK-NEXT:    @llvm.experimental.convergence.loop()
define void @no_longer_a_loop() convergent {
  %outer = call token @llvm.experimental.convergence.entry()
  br label %header
header:
  %inner = call token @llvm.experimental.convergence.loop() [ "convergencectrl"(token %outer) ]
  call void @barrier() [ "convergencectrl"(token %inner) ]
  br i1 false, label %header, label %done
done:
  ret void
}
