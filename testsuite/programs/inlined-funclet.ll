declare void @step()
declare i32 @__CxxFrameHandler3(...)

define internal void @callee() alwaysinline personality ptr @__CxxFrameHandler3 {
entry:
  call void @step()
  invoke void @step() to label %done unwind label %cleanup
cleanup:
  %pad = cleanuppad within none []
  call void @step() [ "funclet"(token %pad) ]
  cleanupret from %pad unwind to caller
done:
  ret void
}

define void @caller() personality ptr @__CxxFrameHandler3 {
entry:
  invoke void @step() to label %done unwind label %dispatch
dispatch:
  %switch = catchswitch within none [label %handler] unwind label %outer
handler:
  %catch = catchpad within %switch [ptr null, i32 64, ptr null]
  invoke void @callee() [ "funclet"(token %catch) ] to label %handled unwind label %outer
handled:
  catchret from %catch to label %done
outer:
  %last = cleanuppad within none []
  cleanupret from %last unwind to caller
done:
  ret void
}
