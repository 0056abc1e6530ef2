// Exceptions that are thrown, caught as a base, thrown again and cleaned up after.
#include <cstdio>
#include <stdexcept>

struct Guard {
  const char *name;
  ~Guard() { std::printf("left %s\n", name); }
};
struct First { int first = 1; };
struct Second { int second = 2; };
struct Both : First, Second {
  ~Both() { std::puts("destroyed"); }
};
struct Missing : std::runtime_error {
  Missing() : std::runtime_error("missing") {}
};

static void fail(int kind) {
  Guard guard{"fail"};
  if (kind == 0) throw 42;
  if (kind == 1) throw Both();
  if (kind == 2) throw "text";
  if (kind == 3) throw std::out_of_range("too far");
  if (kind == 4) throw Missing();
  throw 1.5;
}

static void pass_on(int kind) {
  static Guard once{"the program"};
  try {
    fail(kind);
  } catch (int number) {
    std::printf("saw %d\n", number);
    throw;
  }
}

int main() {
  for (int kind = 0; kind < 6; kind++) {
    try {
      pass_on(kind);
    } catch (const Second &base) {
      std::printf("base %d\n", base.second);
    } catch (const char *text) {
      std::puts(text);
    } catch (const std::exception &error) {
      std::puts(error.what());
    } catch (...) {
      std::puts("something");
    }
  }
}
