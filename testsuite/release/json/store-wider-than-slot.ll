define i16 @remember(i64 %stamp) {
entry:
  %slot = alloca i16
  store i64 %stamp, ptr %slot
  %kept = load i16, ptr %slot
  ret i16 %kept
}
