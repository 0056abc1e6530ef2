; A slot of the entry block is promoted if it is only loaded and stored, whole and as its own type.
; RUN: irpipe -passes=mem2reg %s | FileCheck %s

declare void @use(...)

; CHECK-LABEL: @promoted(
; CHECK-NEXT:    ret i8 %x
define i8 @promoted(i8 %x, ptr %out) {
  %slot = alloca i8
  store i8 %x, ptr %slot
  %y = load i8, ptr %slot
  ret i8 %y
}

; CHECK-LABEL: @stays_when_the_load_is_volatile(
; CHECK:         %slot = alloca
define i8 @stays_when_the_load_is_volatile(i8 %x, ptr %out) {
  %slot = alloca i8
  store i8 %x, ptr %slot
  %y = load volatile i8, ptr %slot
  ret i8 %y
}

; CHECK-LABEL: @stays_when_its_address_is_stored(
; CHECK:         %slot = alloca
define i8 @stays_when_its_address_is_stored(i8 %x, ptr %out) {
  %slot = alloca i8
  store i8 %x, ptr %slot
  store ptr %slot, ptr %out
  %y = load i8, ptr %slot
  ret i8 %y
}

; CHECK-LABEL: @stays_outside_the_entry_block(
; CHECK:         %slot = alloca
define i8 @stays_outside_the_entry_block(i8 %x, ptr %out) {
entry:
  br label %next
next:
  %slot = alloca i8
  store i8 %x, ptr %slot
  %y = load i8, ptr %slot
  ret i8 %y
}

; CHECK-LABEL: @stays_when_passed_volatile_or_punned(
; CHECK-NEXT:    %escapes = alloca
; CHECK-NEXT:    %volatile = alloca
; CHECK-NEXT:    %punned = alloca
define void @stays_when_passed_volatile_or_punned() {
  %escapes = alloca i32
  %volatile = alloca i32
  %punned = alloca i32
  call void (...) @use(ptr %escapes)
  store volatile i32 0, ptr %volatile
  store float 0.0, ptr %punned
  ret void
}

; Promoting a reference frees what it refers to.
; CHECK-LABEL: @through_a_reference(
; CHECK-NEXT:    ret i32 7
define i32 @through_a_reference() {
  %x = alloca i32
  %reference = alloca ptr
  store ptr %x, ptr %reference
  %address = load ptr, ptr %reference
  store i32 7, ptr %address
  %value = load i32, ptr %x
  ret i32 %value
}
