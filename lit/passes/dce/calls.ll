; An unused call goes if it writes nothing, throws nothing and returns.
; RUN: irpipe -passes=dce %s | FileCheck %s

declare void @unknown()

; CHECK-LABEL: @erased(
; CHECK-NEXT:    ret void
define void @erased() {
  call void @unknown() nounwind willreturn memory(read)
  ret void
}

; CHECK-LABEL: @stays_when_it_may_write(
; CHECK:         call void @unknown()
define void @stays_when_it_may_write() {
  call void @unknown() nounwind willreturn memory(write)
  ret void
}

; CHECK-LABEL: @stays_when_it_may_throw(
; CHECK:         call void @unknown()
define void @stays_when_it_may_throw() {
  call void @unknown() willreturn memory(read)
  ret void
}

; CHECK-LABEL: @stays_when_it_may_hang(
; CHECK:         call void @unknown()
define void @stays_when_it_may_hang() {
  call void @unknown() nounwind memory(read)
  ret void
}
