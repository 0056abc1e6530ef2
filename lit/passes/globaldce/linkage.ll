; An unused global goes, unless another module may rely on it.
; RUN: irpipe -passes=globaldce %s | FileCheck %s

; CHECK-NOT:   @internal
; CHECK-NOT:   @linkonce
; CHECK-NOT:   @copy
; CHECK-NOT:   @declared
; CHECK:       @stays_when_external =
; CHECK-NEXT:  @stays_when_weak =

@internal = internal global i8 0
@linkonce = linkonce_odr global i8 0
@copy = available_externally global i8 0
@declared = external global i8
@stays_when_external = global i8 0
@stays_when_weak = weak_odr global i8 0
