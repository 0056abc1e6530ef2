source_filename = "a \22quoted\22\\name.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

module asm ".text"
module asm "\09nop"

$any = comdat any

$exact = comdat exactmatch

$largest = comdat largest

$single = comdat nodeduplicate

$"same size" = comdat samesize

@0 = private unnamed_addr constant [4 x i8] c"a\0A\FF\00", align 1
@any = linkonce_odr hidden local_unnamed_addr global i8 0, comdat
@b = weak protected global i8 0, comdat($exact)
@c = weak_odr dso_local global i8 0, section "data", partition "part", comdat($largest), align 4294967296
@d = linkonce global i8 0, comdat($single)
@e = common global i8 0
@f = appending global [1 x i8] c"\01"
@g = extern_weak global i8
@h = available_externally constant i8 1
@i = external dllimport global i8
@j = dllexport externally_initialized global i8 1, comdat($"same size")
@tls = thread_local global i8 0
@tls.dynamic = thread_local(localdynamic) global i8 0
@tls.initial = thread_local(initialexec) global i8 0
@tls.local = internal thread_local(localexec) addrspace(3) global i8 0
@far = global i8 0, code_model "large"
@checked = global i8 0, no_sanitize_address, no_sanitize_hwaddress, sanitize_memtag, align 16
@late = global i8 0, sanitize_address_dyninit, !type !0, !type !1 #0
@"\01odd name" = global i8 0

@alias = weak_odr hidden unnamed_addr alias i8, ptr @b, partition "part"
@inside = thread_local alias i8, getelementptr inbounds (i8, ptr @tls, i64 1)

@chosen = weak_odr ifunc void (), ptr @resolver, partition "part"

define internal ptr @resolver() {
  ret ptr null
}

; Function Attrs: nounwind
define weak dso_local preserve_mostcc noundef signext i8 @everything(i8 %0, ...) unnamed_addr addrspace(1) #1 section "code" partition "part" comdat($any) align 16 gc "shadow-stack" prefix i32 1 prologue [1 x i8] c"\90" personality ptr @resolver !custom !0 {
  ret i8 %0
}

declare !custom !1 extern_weak void @declared()

attributes #0 = { "bss-section"="zeros" }
attributes #1 = { nounwind "key" "other"="value" }

!named = !{!0, !1, !2, !3}
!odd\20name = !{}

!0 = !{i64 0, !"first"}
!1 = !{i64 8, !"se\22cond"}
!2 = distinct !{!2, null, ptr @b, double 1.500000e+00}
!3 = !{}
