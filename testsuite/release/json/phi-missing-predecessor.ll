define i32 @postage(i1 %is_letter, i1 %is_light) {
entry:
  br i1 %is_letter, label %done, label %parcel
parcel:
  br i1 %is_light, label %light, label %heavy
light:
  br label %done
heavy:
  br label %done
done:
  %fee = phi i32 [ 1, %entry ], [ 8, %light ]
  ret i32 %fee
}
