; An inlined instruction keeps its location, which says where its function was called.
; RUN: irpipe -passes=inline %s | FileCheck %s

declare void @work()

define void @caller.callee() !dbg !5 {
  call void @work(), !dbg !6
  ret void
}

; CHECK-LABEL: define {{.*}} @caller(
; CHECK-NEXT:    call void @work(), !dbg [[INLINED:![0-9]+]]
define void @caller() !dbg !3 {
  call void @caller.callee(), !dbg !4
  ret void
}

; CHECK:       [[INLINED]] = !DILocation(line: 2, scope: {{.*}}, inlinedAt: [[CALL:![0-9]+]])
; CHECK:       [[CALL]] = distinct !DILocation(line: 7,

!llvm.module.flags = !{!0}
!llvm.dbg.cu = !{!1}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C11, file: !2, emissionKind: FullDebug)
!2 = !DIFile(filename: "f.c", directory: "")
!3 = distinct !DISubprogram(name: "caller", file: !2, spFlags: DISPFlagDefinition, unit: !1)
!4 = !DILocation(line: 7, scope: !3)
!5 = distinct !DISubprogram(name: "callee", file: !2, spFlags: DISPFlagDefinition, unit: !1)
!6 = !DILocation(line: 2, scope: !5)
