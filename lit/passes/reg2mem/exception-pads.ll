; No load can stand above a pad, so a phi that a pad uses stays.
; RUN: irpipe -passes=reg2mem %s | FileCheck %s

declare void @work()
declare i32 @__CxxFrameHandler3(...)

; CHECK-LABEL: @used_by_cleanuppad(
; CHECK:         %x = phi
; CHECK-NEXT:    cleanuppad within none [i32 %x]
define void @used_by_cleanuppad() personality ptr @__CxxFrameHandler3 {
entry:
  invoke void @work() to label %next unwind label %pad
next:
  invoke void @work() to label %done unwind label %pad
pad:
  %x = phi i32 [ 1, %entry ], [ 2, %next ]
  %token = cleanuppad within none [i32 %x]
  cleanupret from %token unwind to caller
done:
  ret void
}

; CHECK-LABEL: @used_by_catchpad(
; CHECK:         %x = phi
; CHECK:         catchpad within %switch [ptr null, i32 0, ptr %x]
define void @used_by_catchpad(ptr %a, ptr %b) personality ptr @__CxxFrameHandler3 {
entry:
  invoke void @work() to label %next unwind label %pad
next:
  invoke void @work() to label %done unwind label %pad
pad:
  %x = phi ptr [ %a, %entry ], [ %b, %next ]
  %switch = catchswitch within none [label %catch] unwind to caller
catch:
  %token = catchpad within %switch [ptr null, i32 0, ptr %x]
  catchret from %token to label %done
done:
  ret void
}
