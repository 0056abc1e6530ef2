; What no phi may carry leaves its loop without one.
; RUN: irpipe -passes=lcssa %s | FileCheck %s

declare void @keep(ptr)
declare void @may_fail(ptr swifterror)

; CHECK-LABEL: @plain_slot(
; CHECK:         %x.lcssa = phi
define void @plain_slot(i1 %c) {
entry:
  br label %loop
loop:
  %x = alloca ptr
  br i1 %c, label %loop, label %done
done:
  call void @keep(ptr %x)
  ret void
}

; CHECK-LABEL: @lifetime_marker(
; CHECK-NOT:     phi
; CHECK:         ret void
define void @lifetime_marker(i1 %c) {
entry:
  br label %loop
loop:
  %x = alloca ptr
  br i1 %c, label %loop, label %done
done:
  call void @llvm.lifetime.end.p0(ptr %x)
  ret void
}

; CHECK-LABEL: @swifterror_slot(
; CHECK-NOT:     phi
; CHECK:         ret void
define void @swifterror_slot(i1 %c) {
entry:
  br label %loop
loop:
  %x = alloca swifterror ptr
  br i1 %c, label %loop, label %done
done:
  call void @may_fail(ptr swifterror %x)
  ret void
}

; CHECK-LABEL: @token(
; CHECK-NOT:     phi
; CHECK:         ret void
define void @token(i1 %c) {
entry:
  br label %loop
loop:
  %x = call token @llvm.coro.save(ptr null)
  br i1 %c, label %loop, label %done
done:
  call i8 @llvm.coro.suspend(token %x, i1 false)
  ret void
}

; CHECK-LABEL: @handle_that_is_like_a_token(
; CHECK-NOT:     phi
; CHECK:         ret void
define void @handle_that_is_like_a_token(i1 %c) {
entry:
  br label %loop
loop:
  %x = call target("dx.RawBuffer", i32, 1, 0) @llvm.dx.resource.handlefrombinding(
      i32 0, i32 0, i32 1, i32 0, ptr null)
  br i1 %c, label %loop, label %done
done:
  call i32 @llvm.dx.resource.updatecounter(target("dx.RawBuffer", i32, 1, 0) %x, i8 1)
  ret void
}
