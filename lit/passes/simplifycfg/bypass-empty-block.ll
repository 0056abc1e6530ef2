; The edges into a block that only branches go straight to its target.
; RUN: irpipe -passes=simplifycfg %s | FileCheck %s

declare void @work()
declare void @keep(ptr)
declare i1 @more()

; CHECK-LABEL: define {{.*}} @bypassed(
; CHECK-NEXT:  entry:
; CHECK-NEXT:    br i1 %c, label %join, label %busy
; CHECK:       busy:
; CHECK-NEXT:    %d = call i1 @more()
; CHECK-NEXT:    br i1 %d, label %join, label %last
; CHECK:       last:
; CHECK-NEXT:    call void @work()
; CHECK-NEXT:    br label %join
; CHECK:       join:
; CHECK-NEXT:    %x = phi i8 [ 2, %busy ], [ 3, %last ], [ 1, %entry ]
; CHECK-NEXT:    ret i8 %x
define i8 @bypassed(i1 %c) {
entry:
  br i1 %c, label %empty, label %busy
empty:
  br label %join
busy:
  %d = call i1 @more()
  br i1 %d, label %join, label %last
last:
  call void @work()
  br label %join
join:
  %x = phi i8 [ 1, %empty ], [ 2, %busy ], [ 3, %last ]
  ret i8 %x
}

; CHECK-LABEL: define {{.*}} @stays_when_address_is_taken(
; CHECK:       empty:
define i8 @stays_when_address_is_taken(i1 %c) {
entry:
  call void @keep(ptr blockaddress(@stays_when_address_is_taken, %empty))
  br i1 %c, label %empty, label %busy
empty:
  br label %join
busy:
  %d = call i1 @more()
  br i1 %d, label %join, label %last
last:
  call void @work()
  br label %join
join:
  %x = phi i8 [ 1, %empty ], [ 2, %busy ], [ 3, %last ]
  ret i8 %x
}

; CHECK-LABEL: define {{.*}} @stays_after_callbr(
; CHECK:       empty:
define i8 @stays_after_callbr(i1 %c) {
entry:
  callbr void asm "", "!i"() to label %busy [label %empty]
empty:
  br label %join
busy:
  %d = call i1 @more()
  br i1 %d, label %join, label %last
last:
  call void @work()
  br label %join
join:
  %x = phi i8 [ 1, %empty ], [ 2, %busy ], [ 3, %last ]
  ret i8 %x
}

; CHECK-LABEL: define {{.*}} @phis_agree(
; CHECK-NOT:   empty:
; CHECK:         phi i8 [ 1, %entry ], [ 3, %busy ], [ 1, %entry ]
define i8 @phis_agree(i8 %way) {
entry:
  switch i8 %way, label %busy [ i8 0, label %empty  i8 1, label %join ]
empty:
  br label %join
busy:
  call void @work()
  br label %join
join:
  %x = phi i8 [ 1, %empty ], [ 1, %entry ], [ 3, %busy ]
  ret i8 %x
}

; CHECK-LABEL: define {{.*}} @stays_when_phis_differ(
; CHECK:       empty:
define i8 @stays_when_phis_differ(i8 %way) {
entry:
  switch i8 %way, label %busy [ i8 0, label %empty  i8 1, label %join ]
empty:
  br label %join
busy:
  call void @work()
  br label %join
join:
  %x = phi i8 [ 1, %empty ], [ 2, %entry ], [ 3, %busy ]
  ret i8 %x
}
