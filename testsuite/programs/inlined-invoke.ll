declare void @step(ptr)
declare i32 @personality(...)
@int = external constant ptr

define internal i32 @callee(ptr byval(i64) %copy, i32 %n) alwaysinline personality ptr @personality {
entry:
  %slot = alloca i32
  %buffer = alloca i8, i32 %n
  tail call void @step(ptr %copy)
  invoke void @step(ptr %slot) to label %done unwind label %cleanup
cleanup:
  %pad = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %pad
done:
  ret i32 %n
}

define i32 @caller(ptr %p) personality ptr @personality {
entry:
  %r = invoke i32 @callee(ptr byval(i64) %p, i32 4) to label %done unwind label %catch
catch:
  %stage = phi i32 [ 1, %entry ]
  %pad = landingpad { ptr, i32 } catch ptr @int
  ret i32 %stage
done:
  ret i32 %r
}
