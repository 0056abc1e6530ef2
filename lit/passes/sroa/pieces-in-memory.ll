; A piece that is only copied stays in memory, with the address space and the lifetime of its slot.
; RUN: irpipe -passes=sroa %s | FileCheck %s

; CHECK-LABEL: @in_address_space(
; CHECK-NEXT:    %slot.sroa.1 = alloca [20 x i8], align 1, addrspace(5)
; CHECK-NEXT:    @llvm.lifetime.start.p5(ptr addrspace(5) %slot.sroa.1)
; CHECK:         @llvm.memcpy.p5.p0.i64({{.*}} %slot.sroa.1, {{.*}}, i64 20,
define i8 @in_address_space(ptr %from) {
  %slot = alloca { i8, [20 x i8] }, addrspace(5)
  call void @llvm.lifetime.start.p5(ptr addrspace(5) %slot)
  call void @llvm.memcpy.p5.p0.i64(ptr addrspace(5) %slot, ptr %from, i64 21, i1 false)
  %tag = load i8, ptr addrspace(5) %slot
  ret i8 %tag
}
