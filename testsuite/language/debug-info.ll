@g = global i32 0, !dbg !0

define void @f(i32 %x, ptr %p) !dbg !29 {
  %s = alloca i32, align 4, !DIAssignID !49
    #dbg_assign(i32 poison, !33, !DIExpression(), !49, ptr %s, !DIExpression(DW_OP_deref), !50)
    #dbg_declare(ptr %p, !28, !DIExpression(DW_OP_plus_uconst, 4, DW_OP_LLVM_fragment, 0, 16), !50)
    #dbg_declare_value(ptr %p, !28, !DIExpression(), !50)
    #dbg_value(!DIArgList(i32 %x, i32 1), !33, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus, DW_OP_LLVM_convert, 8, DW_ATE_signed, DW_OP_stack_value), !50)
    #dbg_value(!5, !33, !DIExpression(DW_OP_LLVM_extract_bits_zext, 0, 4), !50)
    #dbg_label(!51, !50)
  ret void, !dbg !52
}

!llvm.dbg.cu = !{!6, !14}
!llvm.module.flags = !{!15}
!types = !{!16, !17, !18, !19, !24, !26, !27, !35, !22, !23, !37, !38, !39, !40, !41, !42, !43, !44, !45, !46, !47, !14}

!0 = !DIGlobalVariableExpression(var: !1, expr: !DIExpression())
!1 = distinct !DIGlobalVariable(name: "g", linkageName: "_g", scope: !2, file: !3, line: 1, type: !4, isLocal: false, isDefinition: true, align: 64, annotations: !5)
!2 = !DINamespace(name: "n", scope: null, exportSymbols: true)
!3 = !DIFile(filename: "a.c", directory: "", checksumkind: CSK_MD5, checksum: "0123456789abcdef0123456789abcdef", source: "int g;\0A")
!4 = !DIBasicType(name: "int", size: 32, align: 32, dataSize: 17, encoding: DW_ATE_signed, num_extra_inhabitants: 2, flags: DIFlagBigEndian)
!5 = !{}
!6 = distinct !DICompileUnit(language: DW_LANG_C_plus_plus_14, file: !3, producer: "by hand", isOptimized: true, flags: "-x", runtimeVersion: 2, splitDebugFilename: "a.dwo", emissionKind: FullDebug, globals: !7, imports: !8, macros: !10, dwoId: 18446744073709551615, splitDebugInlining: false, debugInfoForProfiling: true, nameTableKind: Apple, rangesBaseAddress: true, sysroot: "/", sdk: "kit")
!7 = !{!0}
!8 = !{!9}
!9 = !DIImportedEntity(tag: DW_TAG_imported_module, name: "m", scope: !6, entity: !2, file: !3, line: 2, elements: !5)
!10 = !{!11}
!11 = !DIMacroFile(line: 1, file: !3, nodes: !12)
!12 = !{!13}
!13 = !DIMacro(type: DW_MACINFO_define, line: 3, name: "A", value: "1")
!14 = distinct !DICompileUnit(sourceLanguageName: DW_LNAME_C, sourceLanguageVersion: 202311, file: !3, isOptimized: false, runtimeVersion: 0, emissionKind: NoDebug)
!15 = !{i32 2, !"Debug Info Version", i32 3}
!16 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: null, size: 64, dwarfAddressSpace: 0)
!17 = !DIDerivedType(tag: DW_TAG_LLVM_ptrauth_type, baseType: !16, ptrAuthKey: 2, ptrAuthIsAddressDiscriminated: true, ptrAuthExtraDiscriminator: 77, ptrAuthIsaPointer: false, ptrAuthAuthenticatesNullValues: true)
!18 = !DIDerivedType(tag: DW_TAG_member, name: "m", scope: !19, baseType: !4, size: !28, offset: !DIExpression(DW_OP_constu, 3), flags: DIFlagBitField, extraData: i64 0)
!19 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "s", size: 32, num_extra_inhabitants: 1, elements: !20, runtimeLang: DW_LANG_Swift, vtableHolder: !19, templateParams: !21, identifier: "s", specification: !24)
!20 = !{!18}
!21 = !{!22, !23}
!22 = !DITemplateTypeParameter(name: "T", type: !4, defaulted: true)
!23 = !DITemplateValueParameter(name: "V", type: !4, value: ptr @g)
!24 = !DICompositeType(tag: DW_TAG_enumeration_type, baseType: !4, flags: DIFlagEnumClass, elements: !25, enumKind: DW_APPLE_ENUM_KIND_Open)
!25 = !{!26, !27}
!26 = !DIEnumerator(name: "low", value: -170141183460469231731687303715884105728)
!27 = !DIEnumerator(name: "high", value: 18446744073709551615, isUnsigned: true)
!28 = !DILocalVariable(name: "y", scope: !29, type: !4, align: 128)
!29 = distinct !DISubprogram(name: "f", scope: !3, file: !3, line: 4, type: !30, scopeLine: 5, virtualIndex: 1, thisAdjustment: -8, flags: DIFlagPublic | DIFlagPrototyped, spFlags: DISPFlagVirtual | DISPFlagDefinition, unit: !6, retainedNodes: !32, thrownTypes: !34, targetFuncName: "t", keyInstructions: true)
!30 = !DISubroutineType(flags: DIFlagLValueReference, cc: DW_CC_LLVM_Swift, types: !31)
!31 = !{null, !4}
!32 = !{!33}
!33 = !DILocalVariable(name: "x", arg: 1, scope: !29, file: !3, line: 4, type: !4, flags: DIFlagArtificial)
!34 = !{!4}
!35 = !DICompositeType(tag: DW_TAG_array_type, baseType: !4, elements: !36, dataLocation: !DIExpression(DW_OP_push_object_address), associated: !28, allocated: !28, rank: 2, bitStride: i64 4)
!36 = !{!37, !38}
!37 = !DISubrange(lowerBound: -1, upperBound: !28, stride: 2)
!38 = !DIGenericSubrange(count: !28, lowerBound: 0, stride: !DIExpression(DW_OP_deref))
!39 = !DISubrangeType(name: "r", size: 8, baseType: !4, lowerBound: i64 -7, upperBound: i64 7, stride: i64 1, bias: i64 -7)
!40 = !DIFixedPointType(name: "q", size: 32, encoding: DW_ATE_signed_fixed, kind: Rational, numerator: -1, denominator: -24)
!41 = !DIFixedPointType(name: "b", size: 32, encoding: DW_ATE_unsigned_fixed, kind: Binary, factor: -4)
!42 = !DIStringType(name: "text", stringLength: !28, stringLocationExpression: !DIExpression(DW_OP_deref), size: 8, encoding: DW_ATE_ASCII)
!43 = !DIModule(scope: null, name: "M", configMacros: "-DA", includePath: "i", apinotes: "n", file: !3, line: 1, isDecl: true)
!44 = !DICommonBlock(scope: !29, declaration: !1, name: "c", file: !3, line: 8)
!45 = !DIObjCProperty(name: "p", file: !3, line: 9, setter: "p", getter: "p", attributes: 7, type: !4)
!46 = !GenericDINode(tag: DW_TAG_entry_point, header: "h", operands: {!4, null})
!47 = !DIDerivedType(tag: DW_TAG_template_alias, name: "a", baseType: !4, extraData: !48)
!48 = !{!22}
!49 = distinct !DIAssignID()
!50 = !DILocation(line: 4294967295, column: 65535, scope: !29)
!51 = !DILabel(scope: !29, name: "l", file: !3, line: 6, column: 2, isArtificial: true, coroSuspendIdx: 0)
!52 = distinct !DILocation(line: 0, scope: !53, inlinedAt: !50, isImplicitCode: true, atomGroup: 9, atomRank: 2)
!53 = !DILexicalBlockFile(scope: !54, file: !3, discriminator: 2)
!54 = distinct !DILexicalBlock(scope: !29, file: !3, line: 7, column: 3)
