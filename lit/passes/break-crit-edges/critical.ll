; An edge from a fork to a join gets a block, unless its ends cannot be parted.
; RUN: irpipe -passes=break-crit-edges %s | FileCheck %s

declare void @work()
declare i32 @__CxxFrameHandler3(...)

; CHECK-LABEL: @split(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    br i1 %c, label %side, label %entry.join_crit_edge
; CHECK:       entry.join_crit_edge:
; CHECK-NEXT:    br label %join
; CHECK:       side:
; CHECK-NEXT:    br label %join
; CHECK:       join:
; CHECK-NEXT:    ret void
define void @split(i1 %c) {
entry:
  br i1 %c, label %side, label %join
side:
  br label %join
join:
  ret void
}

; CHECK-LABEL: @none_without_a_join(
; CHECK-NOT:     crit_edge
; CHECK:         ret void
define void @none_without_a_join(i1 %c) {
entry:
  br i1 %c, label %side, label %join
side:
  unreachable
join:
  ret void
}

; CHECK-LABEL: @none_into_a_funclet(
; CHECK-NOT:     crit_edge
; CHECK:         ret void
define void @none_into_a_funclet() personality ptr @__CxxFrameHandler3 {
entry:
  invoke void @work() to label %next unwind label %pad
next:
  invoke void @work() to label %done unwind label %pad
pad:
  %token = cleanuppad within none []
  cleanupret from %token unwind to caller
done:
  ret void
}
