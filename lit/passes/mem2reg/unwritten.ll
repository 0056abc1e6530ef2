; An unwritten slot holds `undef`, which may become any value but poison.
; RUN: irpipe -passes=mem2reg %s | FileCheck %s

declare void @use(...)

; CHECK-LABEL: @never_written(
; CHECK-NEXT:    ret i8 undef
define i8 @never_written() {
  %x = alloca i8
  %y = load i8, ptr %x
  ret i8 %y
}

; `undef` may be taken for the other entry only if that is never poison.
; CHECK-LABEL: @undefined_on_one_path(
; CHECK:       join:
; CHECK-NEXT:    %risky.0 = phi i32 [ %any, %set ], [ undef, %entry ], [ poison, %dead ]
; CHECK-NEXT:    call void (...) @use(i32 %defined, i32 %risky.0)
define void @undefined_on_one_path(i1 %flag, i32 noundef %defined, i32 %any) {
entry:
  %safe = alloca i32
  %risky = alloca i32
  br i1 %flag, label %set, label %join
set:
  store i32 %defined, ptr %safe
  store i32 %any, ptr %risky
  br label %join
dead:
  br label %join
join:
  %first = load i32, ptr %safe
  %second = load i32, ptr %risky
  call void (...) @use(i32 %first, i32 %second)
  ret void
}
