define void @integers(i32 %a, i32 %b, ptr %p) {
  %1 = add nuw nsw i32 %a, %b
  %2 = sub nsw i32 %a, %b
  %3 = mul nuw i32 %a, %b
  %4 = udiv exact i32 %a, %b
  %5 = sdiv i32 %a, %b
  %6 = urem i32 %a, %b
  %7 = srem i32 %a, %b
  %8 = shl nuw i32 %a, %b
  %9 = lshr exact i32 %a, %b
  %10 = ashr exact i32 %a, %b
  %11 = and i32 %a, %b
  %12 = or disjoint i32 %a, %b
  %13 = xor i32 %a, %b
  %14 = icmp samesign ult i32 %a, %b
  %15 = trunc nuw nsw i32 %a to i8
  %16 = zext nneg i32 %a to i64
  %17 = sext i32 %a to i33
  %18 = uitofp nneg i32 %a to half
  %19 = sitofp i32 %a to bfloat
  %20 = ptrtoint ptr %p to i8
  %21 = ptrtoaddr ptr %p to i64
  %22 = inttoptr i32 %a to ptr
  %23 = bitcast i32 %a to <4 x i8>
  %24 = addrspacecast ptr %p to ptr addrspace(7)
  %"a name" = freeze i32 %a
  ret void
}

define float @floats(float %a, i1 %c) {
  %1 = fneg nsz float %a
  %2 = fadd fast float %a, %a
  %3 = fsub nnan ninf float %a, %a
  %4 = fmul reassoc contract float %a, %a
  %5 = fdiv arcp afn float %a, %a, !fpmath !0
  %6 = frem float %a, %a
  %7 = fcmp nnan uno float %a, %a
  %8 = fcmp true float %a, %a
  %9 = fptrunc fast float %a to half
  %10 = fpext nnan float %a to fp128
  %11 = fptoui float %a to i8
  %12 = fptosi float %a to i8
  %13 = select nsz i1 %c, float %a, float %1
  %14 = tail call nnan float @floats(float %a, i1 false)
  br label %next

next:                                             ; preds = %0
  %15 = phi ninf float [ %a, %0 ]
  ret float %15
}

define void @parts(<2 x i8> %v, <vscale x 2 x i8> %s, { i8, [2 x i1] } %a, ptr %list) {
  %1 = extractelement <2 x i8> %v, i64 1
  %2 = insertelement <vscale x 2 x i8> %s, i8 %1, i32 0
  %3 = shufflevector <2 x i8> %v, <2 x i8> poison, <3 x i32> <i32 1, i32 poison, i32 2>
  %4 = shufflevector <vscale x 2 x i8> %2, <vscale x 2 x i8> poison, <vscale x 4 x i32> zeroinitializer
  %5 = extractvalue { i8, [2 x i1] } %a, 1, 0
  %6 = insertvalue { i8, [2 x i1] } %a, i1 %5, 1, 1
  %7 = va_arg ptr %list, i32
  %8 = getelementptr nusw nuw i8, ptr %list, <2 x i8> %v
  %9 = getelementptr inbounds nuw { i8, [2 x i1] }, ptr %list, i64 0, i32 1, i8 %1
  ret void
}

define void @memory(ptr %p, i16 %n) {
  %1 = alloca i32, i16 %n, align 8, addrspace(5)
  %2 = alloca inalloca <{ i8 }>, align 8
  %3 = alloca swifterror ptr, align 8
  %4 = load volatile i8, ptr %p, align 1, !range !1, !noundef !2
  %5 = load atomic volatile i8, ptr %p syncscope("agent") acquire, align 1
  %6 = load atomic <2 x i8>, ptr %p unordered, align 2
  store atomic i8 1, ptr %p syncscope("singlethread") release, align 1
  store volatile i8 1, ptr %p, align 1, !nontemporal !3
  fence syncscope("agent") acq_rel
  %7 = cmpxchg weak volatile ptr %p, i8 0, i8 1 seq_cst monotonic, align 1
  %8 = atomicrmw volatile xchg ptr %p, ptr null syncscope("agent") seq_cst, align 8
  %9 = atomicrmw add ptr %p, i8 1 monotonic, align 1
  %10 = atomicrmw sub ptr %p, i8 1 monotonic, align 1
  %11 = atomicrmw and ptr %p, i8 1 monotonic, align 1
  %12 = atomicrmw nand ptr %p, i8 1 monotonic, align 1
  %13 = atomicrmw or ptr %p, i8 1 monotonic, align 1
  %14 = atomicrmw xor ptr %p, i8 1 monotonic, align 1
  %15 = atomicrmw max ptr %p, i8 1 monotonic, align 1
  %16 = atomicrmw min ptr %p, i8 1 monotonic, align 1
  %17 = atomicrmw umax ptr %p, i8 1 monotonic, align 1
  %18 = atomicrmw umin ptr %p, i8 1 monotonic, align 1
  %19 = atomicrmw uinc_wrap ptr %p, i8 1 monotonic, align 1
  %20 = atomicrmw udec_wrap ptr %p, i8 1 monotonic, align 1
  %21 = atomicrmw usub_cond ptr %p, i8 1 monotonic, align 1
  %22 = atomicrmw usub_sat ptr %p, i8 1 monotonic, align 1
  %23 = atomicrmw fadd ptr %p, <2 x half> zeroinitializer monotonic, align 4
  %24 = atomicrmw fsub ptr %p, <2 x half> zeroinitializer monotonic, align 4
  %25 = atomicrmw fmax ptr %p, <2 x half> zeroinitializer monotonic, align 4
  %26 = atomicrmw fmin ptr %p, <2 x half> zeroinitializer monotonic, align 4
  %27 = atomicrmw fmaximum ptr %p, <2 x half> zeroinitializer monotonic, align 4
  %28 = atomicrmw fminimum ptr %p, <2 x half> zeroinitializer monotonic, align 4
  ret void
}

define void @branches(i8 %n, i1 %c, ptr %p) {
  br i1 %c, label %choose, label %"go to", !prof !4

choose:                                           ; preds = %"go to", %0
  switch i8 %n, label %never [
    i8 0, label %assembly
    i8 -1, label %assembly
  ]

"go to":                                          ; preds = %0
  indirectbr ptr %p, [label %choose, label %never]

assembly:                                         ; preds = %choose, %choose
  %r = callbr i32 asm sideeffect "", "=r,!i"()
          to label %calls [label %never]

calls:                                            ; preds = %assembly
  call void asm sideeffect alignstack inteldialect unwind "nop", "*m,~{memory}"(ptr elementtype(i8) %p)
  notail call coldcc void %p(i8 zeroext %n) #0 [ "deopt"(i8 %n, i1 true), "own"() ]
  call addrspace(1) void null()
  musttail call void @branches(i8 %n, i1 %c, ptr %p)
  ret void

never:                                            ; preds = %assembly, %"go to", %choose
  unreachable
}

define void @forward(ptr %p, ...) {
  musttail call void (ptr, ...) %p(ptr %p, ...)
  ret void
}

define void @itanium(ptr %p) personality ptr @forward {
  invoke void %p()
          to label %done unwind label %pad

done:                                             ; preds = %0
  ret void

pad:                                              ; preds = %0
  %e = landingpad { ptr, i32 }
          cleanup
          catch ptr null
          filter [1 x ptr] [ptr @forward]
  resume { ptr, i32 } %e
}

define void @funclets(ptr %p) personality ptr @forward {
  invoke void %p()
          to label %done unwind label %dispatch

dispatch:                                         ; preds = %0
  %s = catchswitch within none [label %handler] unwind label %clean

handler:                                          ; preds = %dispatch
  %h = catchpad within %s [ptr null, i32 64]
  call void %p() [ "funclet"(token %h) ]
  catchret from %h to label %done

clean:                                            ; preds = %dispatch
  %c = cleanuppad within none []
  cleanupret from %c unwind to caller

done:                                             ; preds = %handler, %0
  ret void
}

attributes #0 = { cold }

!0 = !{float 2.500000e+00}
!1 = !{i8 0, i8 2}
!2 = !{}
!3 = !{i32 1}
!4 = !{!"branch_weights", !"expected", i32 1, i32 9}
