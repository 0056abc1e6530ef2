// An LLVM plugin of passes that are wrong on purpose, for the tests of `opt<...>`.

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Plugins/PassPlugin.h"

#include <cstdlib>

using namespace llvm;

namespace {

// Calls `edit` for each instruction with one opcode.
struct ForEach : PassInfoMixin<ForEach> {
  unsigned opcode;
  void (*edit)(Instruction &);

  PreservedAnalyses run(Function &function, FunctionAnalysisManager &) {
    SmallVector<Instruction *> found;
    for (Instruction &inst : instructions(function))
      if (inst.getOpcode() == opcode)
        found.push_back(&inst);
    for (Instruction *inst : found)
      edit(*inst);
    return PreservedAnalyses::none();
  }
};

void copyEarly(Instruction &sum) {
  IRBuilder<> builder(&sum.getFunction()->getEntryBlock().front());
  builder.CreateStore(&sum, builder.CreateAlloca(sum.getType(), nullptr, "copy"));
}

void detachUsed(Instruction &sum) { sum.removeFromParent(); }

void giveUp(Instruction &) {
  errs() << "sums are not handled\n";
  std::abort();
}

void commute(Instruction &difference) { difference.getOperandUse(0).swap(difference.getOperandUse(1)); }

// Uses a value of the module's first function in each of the others.
void useForeign(Instruction &end) {
  Function &first = *end.getModule()->begin();
  if (&first != end.getFunction())
    IRBuilder<>(&end).CreateStore(first.getArg(0), &first.front().front());
}

void greet(Instruction &end) { outs() << "saw " << end.getFunction()->getName() << "\n"; }

// LLVM runs a required pass under any `-opt-bisect-limit`.
struct RequiredCommute : PassInfoMixin<RequiredCommute> {
  PreservedAnalyses run(Function &function, FunctionAnalysisManager &analyses) {
    return ForEach{{}, Instruction::Sub, commute}.run(function, analyses);
  }
  static bool isRequired() { return true; }
};

const std::pair<StringRef, ForEach> passes[] = {
    {"copy-early", {{}, Instruction::Add, copyEarly}},
    {"detach-used", {{}, Instruction::Add, detachUsed}},
    {"give-up", {{}, Instruction::Add, giveUp}},
    {"commute-sub", {{}, Instruction::Sub, commute}},
    {"use-foreign", {{}, Instruction::Ret, useForeign}},
    {"greet", {{}, Instruction::Ret, greet}},
};

bool addPass(StringRef wanted, FunctionPassManager &manager, ArrayRef<PassBuilder::PipelineElement>) {
  if (wanted == "required-commute") {
    manager.addPass(RequiredCommute());
    return true;
  }
  for (auto [name, pass] : passes)
    if (name == wanted) {
      manager.addPass(std::move(pass));
      return true;
    }
  return false;
}

} // namespace

extern "C" PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "faulty", "1",
          [](PassBuilder &builder) { builder.registerPipelineParsingCallback(addPass); }};
}
