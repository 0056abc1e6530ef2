// Copies a loop's values into allocas, but stores them in the first block, before they are defined.
// With PLUGIN it is a pass for `opt`, and otherwise a program. `blame:` is as in stories.c.
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
using namespace llvm;

static void copyValues(Function &F) {
  IRBuilder<> Builder(F.front().getTerminator());
  for (Instruction &Value : *std::next(F.begin())) {
    if (Value.hasName())
      Builder.CreateStore(&Value, Builder.CreateAlloca(Value.getType())); // blame: copy
  }
}

#ifdef PLUGIN
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Plugins/PassPlugin.h"

struct CopyValues : PassInfoMixin<CopyValues> {
  PreservedAnalyses run(Function &F, FunctionAnalysisManager &) {
    copyValues(F);
    return PreservedAnalyses::none();
  }
};

static bool parse(StringRef Name, FunctionPassManager &Passes,
                  ArrayRef<PassBuilder::PipelineElement>) {
  if (Name != "copy-values")
    return false;
  Passes.addPass(CopyValues());
  return true;
}

extern "C" PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "copy-values", "1",
          [](PassBuilder &Builder) { Builder.registerPipelineParsingCallback(parse); }};
}
#else
#include "llvm/IR/Verifier.h"

int main() {
  LLVMContext Context;
  Module M("loop", Context);
  IRBuilder<> Builder(Context);
  auto *Signature = FunctionType::get(Builder.getVoidTy(), {Builder.getInt1Ty()}, false);
  auto *F = Function::Create(Signature, Function::ExternalLinkage, "spin", M);
  auto *Entry = BasicBlock::Create(Context, "entry", F);
  auto *Loop = BasicBlock::Create(Context, "loop", F);
  Builder.SetInsertPoint(Entry);
  Builder.CreateBr(Loop);
  Builder.SetInsertPoint(Loop);
  Builder.CreateNot(F->getArg(0), "flipped"); // blame: definition
  Builder.CreateBr(Loop);
  copyValues(*F);
  return verifyModule(M);
}
#endif
