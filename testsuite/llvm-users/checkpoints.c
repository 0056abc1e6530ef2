// A front end that shows its module before that is whole, or changes it after verifying it.

#include <llvm-c/Analysis.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/Core.h>
#include <llvm-c/ExecutionEngine.h>
#include <string.h>

int main(int count, char **arguments) {
  const char *ending = arguments[count - 1];
  LLVMContextRef context = LLVMContextCreate();
  LLVMModuleRef module = LLVMModuleCreateWithNameInContext("m", context);
  LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(context), NULL, 0, 0);
  LLVMValueRef function = LLVMAddFunction(module, "f", type);
  LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
  LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(context, function, "entry"));
  LLVMDisposeMessage(LLVMPrintModuleToString(module));
  LLVMBuildRetVoid(builder);

  if (strcmp(ending, "verify") == 0) {
    return LLVMVerifyFunction(function, LLVMReturnStatusAction);
  }
  if (strcmp(ending, "interpret") == 0) {
    LLVMExecutionEngineRef engine;
    char *error;
    return LLVMCreateInterpreterForModule(&engine, module, &error);
  }
  LLVMVerifyModule(module, LLVMReturnStatusAction, NULL);
  LLVMAppendBasicBlockInContext(context, function, "empty");
  return LLVMWriteBitcodeToFile(module, "out.bc");
}
