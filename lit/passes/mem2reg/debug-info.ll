; A variable stays visible when its slot is promoted, and then when its value is erased.
; RUN: irpipe -passes=mem2reg %s | FileCheck %s
; RUN: irpipe -passes=mem2reg,dce %s | FileCheck --check-prefix=ERASED %s

; CHECK-NOT:   #dbg_declare
; CHECK:       #dbg_value(i32 %start,
; CHECK:       #dbg_value(i32 %more,
; CHECK:       %x.0 = phi i32 [ %more, %bump ], [ %start, %entry ], !dbg [[MERGED:![0-9]+]]
; CHECK-NEXT:  #dbg_value(i32 %x.0,
; CHECK:       [[MERGED]] = !DILocation(line: 2, scope:

; ERASED-NOT:  sub i32
; ERASED:      !DIExpression(DW_OP_constu, 3, DW_OP_minus, DW_OP_stack_value)
define i32 @f(i32 %start, i1 %flag) !dbg !3 {
entry:
  %x = alloca i32
    #dbg_declare(ptr %x, !4, !DIExpression(), !5)
  store i32 %start, ptr %x, !dbg !5
  br i1 %flag, label %bump, label %done
bump:
  %more = add i32 %start, 1
  store i32 %more, ptr %x, !dbg !6
  br label %done
done:
  %value = load i32, ptr %x
  %less = sub i32 %value, 3
  store i32 %less, ptr %x
  ret i32 %value
}

!llvm.module.flags = !{!0}
!llvm.dbg.cu = !{!1}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C11, file: !2, emissionKind: FullDebug)
!2 = !DIFile(filename: "f.c", directory: "")
!3 = distinct !DISubprogram(name: "f", file: !2, line: 1, type: !DISubroutineType(types: !{}),
    spFlags: DISPFlagDefinition, unit: !1)
!4 = !DILocalVariable(name: "x", scope: !3,
    type: !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed))
!5 = !DILocation(line: 2, column: 3, scope: !3)
!6 = !DILocation(line: 2, column: 20, scope: !3)
