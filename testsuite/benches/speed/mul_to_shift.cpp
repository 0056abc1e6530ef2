// The pass that `irpipe new-pass` writes, as a plugin for LLVM's `opt`: it rewrites x * 8 as x << 3.

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Plugins/PassPlugin.h"

using namespace llvm;

namespace {

struct MulToShift : PassInfoMixin<MulToShift> {
  PreservedAnalyses run(Function &function, FunctionAnalysisManager &) {
    bool hasChanged = false;
    for (Instruction &product : make_early_inc_range(instructions(function))) {
      if (product.getOpcode() != Instruction::Mul)
        continue;
      auto *factor = dyn_cast<ConstantInt>(product.getOperand(1));
      if (!factor || !factor->equalsInt(8))
        continue;
      product.replaceAllUsesWith(IRBuilder<>(&product).CreateShl(product.getOperand(0), 3));
      product.eraseFromParent();
      hasChanged = true;
    }
    return hasChanged ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }
};

bool addPass(StringRef name, FunctionPassManager &manager, ArrayRef<PassBuilder::PipelineElement>) {
  if (name != "mul-to-shift")
    return false;
  manager.addPass(MulToShift());
  return true;
}

} // namespace

extern "C" PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "mul-to-shift", "1",
          [](PassBuilder &builder) { builder.registerPipelineParsingCallback(addPass); }};
}
