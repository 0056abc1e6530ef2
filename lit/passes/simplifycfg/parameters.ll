; The parameters turn rules off, or let them go further.
; RUN: irpipe -passes='simplifycfg<no-keep-loops;no-speculate-blocks;bonus-inst-threshold=2>' %s | FileCheck %s

declare void @work()
declare i1 @more()

; CHECK-LABEL: @no_select(
; CHECK:         br i1 %c, label %then, label %join
define i8 @no_select(i1 %c, i8 %x) {
entry:
  br i1 %c, label %then, label %join
then:
  %y = add i8 %x, 1
  br label %join
join:
  %z = phi i8 [ %y, %then ], [ 0, %entry ]
  ret i8 %z
}

; CHECK-LABEL: @larger_bonus(
; CHECK:         select i1 %c, i1 %d, i1 false
define void @larger_bonus(i1 %c, i8 %x) {
entry:
  br i1 %c, label %next, label %done
next:
  %a = mul i8 %x, %x
  %b = add i8 %a, 1
  %d = icmp ult i8 %b, 9
  br i1 %d, label %body, label %done
body:
  call void @work()
  br label %done
done:
  ret void
}

; CHECK-LABEL: @threaded_past_a_header(
; CHECK-NOT:     phi
; CHECK:         br i1 %answer
define void @threaded_past_a_header() {
entry:
  br label %test
test:
  %go = phi i1 [ true, %entry ], [ %answer, %body ]
  br i1 %go, label %body, label %done
body:
  %answer = call i1 @more()
  br label %test
done:
  ret void
}
