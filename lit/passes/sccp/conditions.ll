; What a branch or an assumption says of a value holds below it.
; RUN: irpipe -passes=sccp %s | FileCheck %s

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

; Without `nsw` the sum may wrap round, so it need not be the larger.
; CHECK-LABEL: @stays_when_the_sum_may_wrap(
; CHECK: ret i1 %larger
define i1 @stays_when_the_sum_may_wrap(i32 %x) {
  %next = add i32 %x, 1
  %larger = icmp sgt i32 %next, %x
  ret i1 %larger
}
