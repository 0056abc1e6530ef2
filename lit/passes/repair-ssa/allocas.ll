; An alloca that does not dominate its uses moves to the entry block. Only a pipeline that starts
; with repair-ssa takes such a file.
; RUN: irpipe -passes=repair-ssa %s | FileCheck %s
; RUN: not irpipe -passes=dce,repair-ssa %s 2>&1 | FileCheck --check-prefix=REFUSED %s

; REFUSED: error[dominance]

; CHECK-LABEL: entry:
; CHECK-NEXT:    %slot = alloca i32
; CHECK:       head:
; CHECK-NEXT:    %next.repaired.0 = phi i32 [ undef, %entry ], [ %next, %body ]
; CHECK-NEXT:    store i32 %next.repaired.0, ptr %slot
; CHECK:       body:
; CHECK-NEXT:    %next = add i32 %x, 1
; CHECK-NEXT:    store i32 %next, ptr %slot
define void @used_above_definitions(i32 %x, i1 %again) noinline optnone {
entry:
  br label %head
head:
  store i32 %next, ptr %slot
  br i1 %again, label %body, label %done
body:
  %slot = alloca i32
  %next = add i32 %x, 1
  store i32 %next, ptr %slot
  br label %head
done:
  ret void
}
