; An unused call of a library function that only allocates goes, where the name means that function.
; RUN: irpipe -passes=dce %s | FileCheck %s

target triple = "x86_64-unknown-linux-gnu"

declare ptr @strdup(ptr)

; CHECK-LABEL: @unused(
; CHECK-NEXT:    ret void
define void @unused(ptr %text) {
  %copy = call ptr @strdup(ptr %text)
  ret void
}

; CHECK-LABEL: @stays_when_nobuiltin(
; CHECK:         %copy = call
define void @stays_when_nobuiltin(ptr %text) {
  %copy = call ptr @strdup(ptr %text) nobuiltin
  ret void
}

; CHECK-LABEL: @stays_in_freestanding_code(
; CHECK:         %copy = call
define void @stays_in_freestanding_code(ptr %text) "no-builtins" {
  %copy = call ptr @strdup(ptr %text)
  ret void
}
