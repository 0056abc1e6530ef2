; Where the join has other ways in, a `select` gains less, and is worth only one instruction.
; RUN: irpipe -passes=simplifycfg %s | FileCheck %s

declare void @work()

; CHECK-LABEL: @one_instruction(
; CHECK:         select i1 %c, i8 %y, i8 0
define i8 @one_instruction(i1 %c, i1 %d, i8 %x) {
entry:
  br i1 %d, label %test, label %join
test:
  call void @work()
  br i1 %c, label %then, label %join
then:
  %y = add i8 %x, 1
  br label %join
join:
  %z = phi i8 [ %y, %then ], [ 0, %test ], [ 1, %entry ]
  ret i8 %z
}

; CHECK-LABEL: @stays_with_two(
; CHECK:         br i1 %c
define i8 @stays_with_two(i1 %c, i1 %d, i8 %x) {
entry:
  br i1 %d, label %test, label %join
test:
  call void @work()
  br i1 %c, label %then, label %join
then:
  %a = mul i8 %x, %x
  %y = add i8 %a, 1
  br label %join
join:
  %z = phi i8 [ %y, %then ], [ 0, %test ], [ 1, %entry ]
  ret i8 %z
}
