; A comdat stays or goes whole, with its local members and the aliases of its members.
; RUN: irpipe -passes=globaldce %s | FileCheck %s

; CHECK-NOT:   @idle
; CHECK:       @needed =
; CHECK-NEXT:  @stays_as_member =
; CHECK-NOT:   @idle
; CHECK:       @stays_as_alias =

$needed = comdat any
$idle = comdat any
@idle = linkonce_odr global i8 0, comdat
@needed = weak_odr global i8 0, comdat
@stays_as_member = internal global i8 0, comdat($needed)
@idle_alias = linkonce_odr alias i8, ptr @idle
@stays_as_alias = linkonce_odr alias i8, ptr @needed
