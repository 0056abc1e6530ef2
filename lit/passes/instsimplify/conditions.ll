; A comparison that a branch or an assumption has made already, or that only unwraps a condition, is
; not made again.
; RUN: irpipe -passes=instsimplify %s | FileCheck %s

declare void @tell(i1)

; What a branch says holds only past its edge, and what is assumed only past the assumption.
; CHECK-LABEL: @conditions(
; CHECK: call void @tell(i1 %early)
; CHECK: call void @llvm.assume(i1 %early)
; CHECK: call void @tell(i1 true)
; CHECK: call void @tell(i1 false)
; CHECK: ret i1 %unknown
define i1 @conditions(ptr %at, i32 %x) {
entry:
  %early = icmp ne ptr %at, null
  call void @tell(i1 %early)
  call void @llvm.assume(i1 %early)
  %late = icmp ne ptr %at, null
  call void @tell(i1 %late)
  %small = icmp slt i32 %x, 10
  br i1 %small, label %inside, label %join
inside:
  %large = icmp sge i32 %x, 10
  call void @tell(i1 %large)
  br label %join
join:
  %unknown = icmp sge i32 %x, 10
  ret i1 %unknown
}

; CHECK-LABEL: @condition_as_integer(
; CHECK-NEXT:    ret i1 %c
define i1 @condition_as_integer(i1 %c) {
  %wide = zext i1 %c to i32
  %y = icmp ne i32 %wide, 0
  ret i1 %y
}

; CHECK-LABEL: @stays_when_negated(
; CHECK:         ret i1 %y
define i1 @stays_when_negated(i1 %c) {
  %wide = zext i1 %c to i32
  %y = icmp eq i32 %wide, 0
  ret i1 %y
}
