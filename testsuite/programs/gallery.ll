; Has something for each pass of the `faulty` example to get wrong. @halve has no sum, for a pass to borrow one into.

define internal i32 @halve(i32 %0) !dbg !3 {
  %2 = lshr i32 %0, 1, !dbg !4
  ret i32 %2
}

define i32 @total(i32 %0) {
  %2 = alloca i32
  store i32 0, ptr %2
  %3 = call i32 @halve(i32 %0)
  br label %4

4:
  %5 = mul i32 %3, 3
  br label %6

6:
  br label %7

7:
  %8 = load i32, ptr %2
  %9 = add i32 %8, 1
  store i32 %9, ptr %2
  %10 = icmp ult i32 %9, 4
  br i1 %10, label %7, label %11

11:
  %12 = sub i32 %9, %5
  ret i32 %12
}

define i32 @next(i32 %x) !dbg !5 {
  %y = add i32 %x, 1, !dbg !6
  ret i32 %y
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}

!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "gallery.c", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "halve", file: !1, line: 1, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DILocation(line: 2, scope: !3)
!5 = distinct !DISubprogram(name: "next", file: !1, line: 9, spFlags: DISPFlagDefinition, unit: !0)
!6 = !DILocation(line: 10, scope: !5)
