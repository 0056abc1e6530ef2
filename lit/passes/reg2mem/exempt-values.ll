; A value stays in its register where no slot can hold it, or its user must have the value itself.
; RUN: irpipe -passes=reg2mem %s | FileCheck %s

declare void @use(...)
declare void @keep(ptr)
declare target("amdgcn.named.barrier", 0) @make_barrier()

; CHECK-LABEL: @later_slot(
; CHECK:         @keep(ptr %x.reload)
define void @later_slot() gc "shadow-stack" {
entry:
  br label %first
first:
  %x = alloca ptr
  br label %second
second:
  call void @keep(ptr %x)
  ret void
}

; CHECK-LABEL: @entry_slot(
; CHECK-NOT:     %x.reload
; CHECK:         ret void
define void @entry_slot() gc "shadow-stack" {
entry:
  %x = alloca ptr
  br label %second
second:
  call void @keep(ptr %x)
  ret void
}

; CHECK-LABEL: @lifetime_marker(
; CHECK-NOT:     %x.reload
; CHECK:         ret void
define void @lifetime_marker() gc "shadow-stack" {
entry:
  br label %first
first:
  %x = alloca ptr
  br label %second
second:
  call void @llvm.lifetime.start.p0(ptr %x)
  ret void
}

; CHECK-LABEL: @root_of_a_collector(
; CHECK-NOT:     %x.reload
; CHECK:         ret void
define void @root_of_a_collector() gc "shadow-stack" {
entry:
  br label %first
first:
  %x = alloca ptr
  br label %second
second:
  call void @llvm.gcroot(ptr %x, ptr null)
  ret void
}

; CHECK-LABEL: @type_that_no_slot_holds(
; CHECK-NOT:     %x.reload
; CHECK:         ret void
define void @type_that_no_slot_holds() gc "shadow-stack" {
entry:
  br label %first
first:
  %x = call target("amdgcn.named.barrier", 0) @make_barrier()
  br label %second
second:
  call void (...) @use(target("amdgcn.named.barrier", 0) %x)
  ret void
}
