; A record whose value is not copied says `poison`, and a call that becomes direct gets a location.
; RUN: irpipe -passes=inline %s | FileCheck %s

define void @target() noinline !dbg !8 {
  ret void
}

define void @callee(ptr %next) !dbg !4 {
    #dbg_value(i32 %never, !6, !DIExpression(), !7)
  call void %next()
  ret void
dead:
  %never = add i32 1, 2
  ret void
}

; CHECK-LABEL: define {{.*}} @caller(
; CHECK-NEXT:    #dbg_value(i32 poison,
; CHECK-NEXT:    call void @target(), !dbg
define void @caller() !dbg !5 {
  call void @callee(ptr @target), !dbg !DILocation(line: 9, scope: !5)
  ret void
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "a.c", directory: "/")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DISubroutineType(types: !{})
!4 = distinct !DISubprogram(name: "callee", type: !3, unit: !0, spFlags: DISPFlagDefinition)
!5 = distinct !DISubprogram(name: "caller", type: !3, unit: !0, spFlags: DISPFlagDefinition)
!6 = !DILocalVariable(name: "x", scope: !4)
!7 = !DILocation(line: 2, scope: !4)
!8 = distinct !DISubprogram(name: "target", type: !3, unit: !0, spFlags: DISPFlagDefinition)
