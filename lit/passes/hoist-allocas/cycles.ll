; An alloca in a cycle is hoisted only if no iteration can keep the address of an earlier one.
; RUN: irpipe -passes=hoist-allocas %s | FileCheck %s
; RUN: irpipe -passes=hoist-allocas -pass-remarks=hoist -disable-output %s 2>&1 | FileCheck --check-prefix=REMARK %s

declare void @keep(ptr)
declare void @look(ptr captures(none))

; The cycle has two ways in, so it is no loop, but it runs again all the same.
; CHECK-LABEL: entry:
; CHECK-NEXT:    %private = alloca
; CHECK-NEXT:    %once = alloca
; CHECK-NEXT:    br
; CHECK:       left:
; CHECK-NEXT:    %kept = alloca
; CHECK:       done:
; CHECK-NEXT:    %sized = alloca
; REMARK:      not hoisted
; REMARK:      %kept = alloca
define void @irreducible_cycle(i1 %flag, i32 %count) {
entry:
  br i1 %flag, label %left, label %right
left:
  %kept = alloca i32
  call void @keep(ptr %kept)
  br label %right
right:
  %private = alloca i32
  call void @look(ptr %private)
  br i1 %flag, label %left, label %done
done:
  %sized = alloca i32, i32 %count
  %once = alloca i32
  call void @keep(ptr %once)
  ret void
}
