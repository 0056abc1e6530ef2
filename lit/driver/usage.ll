; A bad command line is an error with a suggestion, whether the flag has one dash or two.
; RUN: not irpipe -pases=verify %s 2>&1 | FileCheck %s
; RUN: not irpipe --pases verify %s 2>&1 | FileCheck %s

; CHECK: error: unexpected argument '--pases'
; CHECK: '--passes'

; RUN: not irpipe %s second.ll 2>&1 | FileCheck --check-prefix=TWO %s

; TWO: unexpected argument `second.ll`
