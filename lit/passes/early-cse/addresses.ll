; Two `getelementptr`s that add the same bytes are one, unless one goes out and back on the way.
; RUN: irpipe -passes=early-cse %s | FileCheck %s

declare void @use(...)

; CHECK-LABEL: @same_offset(
; CHECK-NEXT:    %a = getelementptr inbounds [2 x i8], ptr %p, i64 1, i64 1
; CHECK-NEXT:    call void (...) @use(ptr %a, ptr %a)
; CHECK-NEXT:    ret void
define void @same_offset(ptr %p) {
  %a = getelementptr inbounds [2 x i8], ptr %p, i64 1, i64 1
  %b = getelementptr inbounds i8, ptr %p, i64 3
  call void (...) @use(ptr %a, ptr %b)
  ret void
}

; CHECK-LABEL: @stays_when_it_goes_back(
; CHECK:         @use(ptr %a, ptr %b)
define void @stays_when_it_goes_back(ptr %p) {
  %a = getelementptr inbounds [2 x i8], ptr %p, i64 2, i64 -1
  %b = getelementptr inbounds i8, ptr %p, i64 3
  call void (...) @use(ptr %a, ptr %b)
  ret void
}
