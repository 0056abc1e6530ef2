; A variable that was a snapshot loses its place, or a debugger would show it change with its
; source.
; RUN: irpipe -passes=alloca-copy-elim %s | FileCheck %s

; CHECK-LABEL: @snapshot(
; CHECK-NOT:     #dbg_declare
; CHECK:         load i8, ptr %source
define i8 @snapshot(ptr %source) !dbg !3 {
  %copy = alloca i8
    #dbg_declare(ptr %copy, !4, !DIExpression(), !5)
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %source, i64 1, i1 false)
  %x = load i8, ptr %copy
  store i8 0, ptr %source
  ret i8 %x
}

!llvm.module.flags = !{!0}
!llvm.dbg.cu = !{!1}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C11, file: !2, emissionKind: FullDebug)
!2 = !DIFile(filename: "f.c", directory: "")
!3 = distinct !DISubprogram(name: "snapshot", file: !2, spFlags: DISPFlagDefinition, unit: !1)
!4 = !DILocalVariable(name: "copy", scope: !3)
!5 = !DILocation(line: 2, scope: !3)
