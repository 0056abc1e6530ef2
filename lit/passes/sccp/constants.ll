; A value is constant if it is so along all edges that can be taken.
; RUN: irpipe -passes=sccp %s | FileCheck %s

declare void @work()
declare i1 @more()

; CHECK-LABEL: @unchanged_in_a_loop(
; CHECK:         ret i8 1
define i8 @unchanged_in_a_loop() {
entry:
  br label %loop
loop:
  %x = phi i8 [ 1, %entry ], [ %next, %loop ]
  %next = mul i8 %x, %x
  %c = call i1 @more()
  br i1 %c, label %loop, label %done
done:
  ret i8 %next
}

; CHECK-LABEL: @stays_when_it_changes(
; CHECK:         ret i8 %next
define i8 @stays_when_it_changes() {
entry:
  br label %loop
loop:
  %x = phi i8 [ 3, %entry ], [ %next, %loop ]
  %next = mul i8 %x, %x
  %c = call i1 @more()
  br i1 %c, label %loop, label %done
done:
  ret i8 %next
}

; CHECK-LABEL: @dead_edge(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    br label %join
; CHECK:       join:
; CHECK-NEXT:    ret i8 1
define i8 @dead_edge() {
entry:
  %c = icmp ult i8 1, 2
  br i1 %c, label %join, label %never
never:
  call void @work()
  br label %join
join:
  %x = phi i8 [ 1, %entry ], [ 2, %never ]
  ret i8 %x
}

; CHECK-LABEL: @constant_through_pointer(
; CHECK: ret i64 1
define i64 @constant_through_pointer() {
  %tag = and i64 ptrtoint (ptr inttoptr (i64 97 to ptr) to i64), 1
  ret i64 %tag
}
