%0 = type { i8, ptr }
%"no body" = type opaque
%pair = type <{ i8, i32 }>
%empty = type {}

@g = global i8 0
@opaque = external global %"no body"
@integers = global { i1, i7, i64, i65, i256 } { i1 true, i7 -64, i64 -9223372036854775808, i65 18446744073709551615, i256 -57896044618658097711785492504343953926634992332820282019728792003956564819968 }
@floats = global { half, bfloat, float, float, double, double, double } { half 0xH3C01, bfloat 0xR3F81, float 2.500000e-01, float 0x3FB99999A0000000, double -0.000000e+00, double 0x7FF4000000000001, double 1.000000e+300 }
@long = global { x86_fp80, fp128, ppc_fp128 } { x86_fp80 0xK3FFF8000000000000001, fp128 0xL00000000000000013FFF000000000000, ppc_fp128 0xM3FF00000000000003C90000000000000 }
@structs = global { %0, %pair, %empty, <{ i8 }> } { %0 { i8 1, ptr @g }, %pair <{ i8 undef, i32 2 }>, %empty zeroinitializer, <{ i8 }> poison }
@arrays = global [2 x [2 x i16]] [[2 x i16] [i16 1, i16 2], [2 x i16] zeroinitializer]
@vectors = global { <2 x i8>, <4 x float>, <2 x ptr> } { <2 x i8> <i8 1, i8 poison>, <4 x float> splat (float 2.000000e+00), <2 x ptr> <ptr @g, ptr null> }
@distance = global i32 trunc (i64 sub (i64 ptrtoint (ptr @g to i64), i64 ptrtoint (ptr @distance to i64)) to i32)
@sum = global i64 add nuw nsw (i64 ptrtoaddr (ptr @g to i64), i64 1)
@mixed = global i64 xor (i64 ptrtoint (ptr @g to i64), i64 3)
@made = global ptr inttoptr (i64 16 to ptr)
@moved = global ptr addrspace(1) addrspacecast (ptr @g to ptr addrspace(1))
@bits = global double bitcast (i64 ptrtoint (ptr @g to i64) to double)
@ranged = global ptr getelementptr inbounds nuw inrange(-4, 4) ([2 x [2 x i16]], ptr @arrays, i32 0, i32 1)
@signed = global ptr getelementptr nusw (i8, ptr @g, i64 -1)
@auth = global [4 x ptr] [ptr ptrauth (ptr @g, i32 0), ptr ptrauth (ptr @g, i32 1, i64 7), ptr ptrauth (ptr @g, i32 2, i64 0, ptr @auth), ptr ptrauth (ptr @g, i32 2, i64 0, ptr null, ptr @g)]
@functions = global [4 x ptr] [ptr dso_local_equivalent @f, ptr no_cfi @f, ptr blockaddress(@f, %there), ptr blockaddress(@f, %1)]

declare void @take(...)

declare void @handle(target("spirv.Image", void, 1, 0), target("riscv.vector.tuple", <vscale x 8 x i8>, 2), target("plain"))

define void @f() {
  call void (...) @take(<vscale x 2 x i64> splat (i64 3), { <vscale x 1 x i8>, <vscale x 1 x i8> } zeroinitializer, target("spirv.Event") zeroinitializer, i8388608 poison)
  br label %1

1:                                                ; preds = %0
  br label %there

there:                                            ; preds = %1
  ret void
}
