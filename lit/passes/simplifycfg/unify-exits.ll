; All `ret`s lead to one block, apart from those that belong to a `musttail` call.
; RUN: irpipe -passes=simplifycfg %s | FileCheck %s

declare void @work()
declare i32 @get()

; CHECK-LABEL: define {{.*}} @unified(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    br i1 %c, label %left, label %right
; CHECK:       left:
; CHECK-NEXT:    %x = call i32 @get()
; CHECK-NEXT:    br label %common.ret
; CHECK:       right:
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    br label %common.ret
; CHECK:       common.ret:
; CHECK-NEXT:    %common.ret.op = phi i32 [ %x, %left ], [ 0, %right ]
; CHECK-NEXT:    ret i32 %common.ret.op
define i32 @unified(i1 %c) {
entry:
  br i1 %c, label %left, label %right
left:
  %x = call i32 @get()
  ret i32 %x
right:
  call void @work()
  ret i32 0
}

; CHECK-LABEL: define {{.*}} @stays_when_musttail(
; CHECK-NOT:     common.ret
; CHECK:         ret i32 %x
define i32 @stays_when_musttail(i1 %c) {
entry:
  br i1 %c, label %left, label %right
left:
  %x = musttail call i32 @stays_when_musttail(i1 false)
  ret i32 %x
right:
  call void @work()
  ret i32 0
}
