define i32 @price(i32 %base, i1 %has_card) {
entry:
  br i1 %has_card, label %member, label %guest
member:
  %reduced = sub i32 %base, 15
  br label %done
guest:
  br label %done
done:
  ret i32 %reduced
}
