define i32 @peek(i32* %addr) {
entry:
  %value = load i32* %addr
  ret i32 %value
}
