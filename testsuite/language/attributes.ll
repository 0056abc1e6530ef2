declare fastcc void @convention0()

declare coldcc void @convention1()

declare tailcc void @convention2()

declare ghccc void @convention3()

declare anyregcc void @convention4()

declare preserve_mostcc void @convention5()

declare preserve_allcc void @convention6()

declare preserve_nonecc void @convention7()

declare cxx_fast_tlscc void @convention8()

declare swiftcc void @convention9()

declare swifttailcc void @convention10()

declare cfguard_checkcc void @convention11()

declare graalcc void @convention12()

declare x86_stdcallcc void @convention13()

declare x86_fastcallcc void @convention14()

declare x86_thiscallcc void @convention15()

declare x86_vectorcallcc void @convention16()

declare x86_regcallcc void @convention17()

declare x86_intrcc void @convention18()

declare x86_64_sysvcc void @convention19()

declare win64cc void @convention20()

declare intel_ocl_bicc void @convention21()

declare arm_apcscc void @convention22()

declare arm_aapcscc void @convention23()

declare arm_aapcs_vfpcc void @convention24()

declare aarch64_vector_pcs void @convention25()

declare aarch64_sve_vector_pcs void @convention26()

declare aarch64_sme_preservemost_from_x0 void @convention27()

declare aarch64_sme_preservemost_from_x1 void @convention28()

declare aarch64_sme_preservemost_from_x2 void @convention29()

declare msp430_intrcc void @convention30()

declare avr_intrcc void @convention31()

declare avr_signalcc void @convention32()

declare m68k_rtdcc void @convention33()

declare ptx_kernel void @convention34()

declare ptx_device void @convention35()

declare spir_func void @convention36()

declare spir_kernel void @convention37()

declare amdgpu_vs void @convention38()

declare amdgpu_ls void @convention39()

declare amdgpu_hs void @convention40()

declare amdgpu_es void @convention41()

declare amdgpu_gs void @convention42()

declare amdgpu_ps void @convention43()

declare amdgpu_cs void @convention44()

declare amdgpu_cs_chain void @convention45()

declare amdgpu_cs_chain_preserve void @convention46()

declare amdgpu_gfx void @convention47()

declare amdgpu_kernel void @convention48()

declare riscv_vector_cc void @convention49()

declare riscv_vls_cc(32) void @convention50()

declare riscv_vls_cc(65536) void @convention51()

declare cheriot_compartmentcallcc void @convention52()

declare cheriot_compartmentcalleecc void @convention53()

declare cheriot_librarycallcc void @convention54()

declare cc11 void @convention55()

declare cc1023 void @convention56()

declare amdgpu_gfx_whole_wave void @wave(i1)

declare noext range(i8 -3, 4) i8 @values(i8 zeroext, i8 inreg signext, i8 returned, i64 allocalign, float nofpclass(nan ninf zero psub), float nofpclass(all), i8 alignstack(8))

declare noalias nonnull align 8 dereferenceable_or_null(4) ptr @pointers(ptr byval({ i8 }) align 2, ptr byref(i8), ptr nest, ptr swiftself, ptr swiftasync, ptr swifterror, ptr allocptr nofree, ptr inalloca(i8))

declare void @allocated(ptr sret(i8), ptr preallocated(i8))

declare void @access(ptr readnone, ptr readonly, ptr writable writeonly dereferenceable(8), ptr dead_on_return dead_on_unwind, ptr initializes((-4, 0), (4, 8)))

declare void @captures(ptr captures(none), ptr captures(address_is_null), ptr captures(address, read_provenance), ptr captures(ret: address, provenance), ptr captures(address, ret: provenance))

; Function Attrs: allockind("alloc,zeroed,aligned") allocsize(0,1)
declare ptr @allocate(i64, i64) #0

; Function Attrs: alwaysinline cold convergent disable_sanitizer_instrumentation fn_ret_thunk_extern hybrid_patchable inlinehint minsize mustprogress naked nobuiltin nocallback nocf_check
declare void @group0() #1

; Function Attrs: nocreateundeforpoison nodivergencesource noduplicate nofree noimplicitfloat nomerge noprofile norecurse noredzone noreturn nosanitize_bounds nosanitize_coverage nosync nounwind nonlazybind
declare void @group1() #2

; Function Attrs: coro_only_destroy_when_complete coro_elide_safe hot noinline null_pointer_is_valid optforfuzzing optnone presplitcoroutine returns_twice safestack
declare void @group2() #3

; Function Attrs: optdebug sanitize_address sanitize_alloc_token sanitize_hwaddress sanitize_memtag sanitize_memory sanitize_numerical_stability sanitize_realtime sanitize_thread sanitize_type
declare void @group3() #4

; Function Attrs: optsize sanitize_realtime_blocking shadowcallstack skipprofile speculatable speculative_load_hardening ssp strictfp willreturn
declare void @group4() #5

; Function Attrs: sspreq memory(none) alignstack(16) uwtable vscale_range(1,16)
declare void @group5() #6

; Function Attrs: sspstrong memory(read, argmem: readwrite, inaccessiblemem: none) uwtable(sync) vscale_range(2,0)
declare void @group6() #7

; Function Attrs: memory(errnomem: write, target_mem0: read, target_mem1: readwrite)
declare void @group7() #8

; Function Attrs: jumptable
declare void @table() unnamed_addr #9

attributes #0 = { allockind("alloc,zeroed,aligned") allocsize(0,1) "alloc-family"="own" }
attributes #1 = { alwaysinline cold convergent disable_sanitizer_instrumentation fn_ret_thunk_extern hybrid_patchable inlinehint minsize mustprogress naked nobuiltin nocallback nocf_check }
attributes #2 = { nocreateundeforpoison nodivergencesource noduplicate nofree noimplicitfloat nomerge noprofile norecurse noredzone noreturn nosanitize_bounds nosanitize_coverage nosync nounwind nonlazybind }
attributes #3 = { coro_only_destroy_when_complete coro_elide_safe hot noinline null_pointer_is_valid optforfuzzing optnone presplitcoroutine returns_twice safestack }
attributes #4 = { optdebug sanitize_address sanitize_alloc_token sanitize_hwaddress sanitize_memtag sanitize_memory sanitize_numerical_stability sanitize_realtime sanitize_thread sanitize_type }
attributes #5 = { optsize sanitize_realtime_blocking shadowcallstack skipprofile speculatable speculative_load_hardening ssp strictfp willreturn }
attributes #6 = { sspreq memory(none) alignstack=16 uwtable vscale_range(1,16) }
attributes #7 = { sspstrong memory(read, argmem: readwrite, inaccessiblemem: none) uwtable(sync) vscale_range(2,0) }
attributes #8 = { memory(errnomem: write, target_mem0: read, target_mem1: readwrite) }
attributes #9 = { jumptable }
