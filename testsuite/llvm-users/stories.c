// Front ends on LLVM's C API, each with a mistake that people have reported. The argument picks one.
// A comment `blame: NAME` marks each line that the report on NAME must give.
#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <stdio.h>
#include <string.h>

static LLVMContextRef context;
static LLVMModuleRef module;
static LLVMBuilderRef builder;
static LLVMTypeRef i32;
static const char *story;

static int is(const char *name) { return strcmp(story, name) == 0; }

static LLVMValueRef number(int value) { return LLVMConstInt(i32, value, 1); }

static LLVMValueRef begin(const char *name) {
  LLVMValueRef function = LLVMAddFunction(module, name, LLVMFunctionType(i32, &i32, 1, 0));
  LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(context, function, "entry"));
  return function;
}

static LLVMValueRef declare(const char *name, LLVMValueRef value) {
  LLVMValueRef slot = LLVMBuildAlloca(builder, i32, name);
  LLVMBuildStore(builder, value, slot);
  return slot;
}

static LLVMValueRef load(LLVMValueRef slot) { return LLVMBuildLoad2(builder, i32, slot, ""); }

// One method reads the `self` of another.
static void methods(void) {
  LLVMValueRef stale = declare("self", LLVMGetParam(begin("first"), 0)); // blame: method
  LLVMBuildRet(builder, load(stale));
  LLVMValueRef own = declare("self", LLVMGetParam(begin("second"), 0));
  LLVMBuildRet(builder, load(is("method") ? stale : own)); // blame: method
}

// A thunk is built and verified while the function round it is still open.
static int closure(void) {
  LLVMValueRef captured = declare("x", LLVMGetParam(begin("outer"), 0)); // blame: thunk
  LLVMBasicBlockRef resume = LLVMGetInsertBlock(builder);
  LLVMValueRef later = LLVMAddFunction(module, "later", LLVMFunctionType(i32, NULL, 0, 0));
  LLVMSetLinkage(later, LLVMInternalLinkage);
  LLVMValueRef thunk = begin("thunk");
  LLVMValueRef own = declare("x", LLVMGetParam(thunk, 0));
  LLVMBuildRet(builder, load(is("thunk") ? captured : own)); // blame: thunk
  if (is("pointer")) LLVMSetOperand(LLVMGetLastInstruction(LLVMGetInsertBlock(builder)), 0, own);
  if (LLVMVerifyFunction(thunk, LLVMReturnStatusAction)) return 1;
  LLVMDeleteFunction(later);
  if (is("early-dump")) LLVMDisposeMessage(LLVMPrintModuleToString(module));
  LLVMPositionBuilderAtEnd(builder, resume);
  LLVMBuildRet(builder, load(captured));
  return 0;
}

// An index into a global array lacks its leading zero.
static void element(void) {
  LLVMTypeRef row = LLVMArrayType(i32, 8);
  LLVMValueRef table = LLVMAddGlobal(module, row, "table");
  LLVMSetInitializer(table, LLVMConstNull(row));
  LLVMValueRef indices[] = {number(0), LLVMGetParam(begin("element"), 0)};
  int skip = is("index") || is("index-alone");
  LLVMValueRef at = LLVMBuildGEP2(builder, row, table, indices + skip, 2 - skip, ""); // blame: index
  LLVMValueRef value = load(at); // blame: open
  if (is("crash")) LLVMBuildAdd(builder, NULL, NULL, "");
  if (is("open")) return;
  LLVMBuildRet(builder, value);
  if (is("late")) LLVMBuildRet(builder, number(0)); // blame: late
}

int main(int count, char **arguments) {
  story = arguments[1];
  context = LLVMContextCreate();
  module = LLVMModuleCreateWithNameInContext("stories", context);
  builder = LLVMCreateBuilderInContext(context);
  i32 = LLVMInt32TypeInContext(context);
  methods();
  if (closure()) return 4;
  element();
  if (is("index-alone")) return LLVMVerifyFunction(LLVMGetLastFunction(module), LLVMReturnStatusAction);
  // With a second argument it never verifies.
  if (count == 2 && LLVMVerifyModule(module, LLVMReturnStatusAction, NULL)) return 3;
  fputs(LLVMPrintModuleToString(module), stdout);
  return 0;
}
