; A value gets no copy where LLVM forbids the slot or the store.
; RUN: irpipe -passes=alloca-copy %s | FileCheck %s

declare token @llvm.call.preallocated.setup(i32)
declare void @takes(ptr preallocated(i32))
declare ptr @llvm.call.preallocated.arg(token, i32)

; Nothing may come between a `musttail` call and its return, and a `swifterror` pointer may not be
; stored.
; CHECK-LABEL: define i32 @restricted(
; CHECK-NEXT:    %x.copy = alloca i32
; CHECK-NEXT:    store i32 %x, ptr %x.copy
; CHECK-NEXT:    %result = musttail call
; CHECK-NEXT:    ret i32 %result
define i32 @restricted(i32 %x, ptr swifterror %error) {
  %result = musttail call i32 @restricted(i32 %x, ptr swifterror %error)
  ret i32 %result
}

; CHECK-LABEL: define void @token(
; CHECK-NEXT:    %area.copy = alloca ptr
; CHECK-NEXT:    %setup = call token
; CHECK-NEXT:    %area = call ptr
; CHECK-NEXT:    store ptr %area, ptr %area.copy
define void @token() {
  %setup = call token @llvm.call.preallocated.setup(i32 1)
  %area = call ptr @llvm.call.preallocated.arg(token %setup, i32 0) preallocated(i32)
  call void @takes(ptr preallocated(i32) %area) [ "preallocated"(token %setup) ]
  ret void
}

declare x86_amx @llvm.x86.tilezero.internal(i16, i16)
declare i1 @llvm.coro.end(ptr, i1)

; No alloca can hold a tile, and LLVM 22 reads the second call as one without a result.
; CHECK-LABEL: define void @unstorable(
; CHECK-NOT:     = alloca
define void @unstorable() {
  %tile = call x86_amx @llvm.x86.tilezero.internal(i16 8, i16 8)
  call i1 @llvm.coro.end(ptr null, i1 false)
  ret void
}
