// C++: exceptions, thunks, objects passed by value, and templates with branches that never run.
struct Text {
  Text();
  Text(const Text &);
  ~Text();
  char *bytes;
};
struct Empty {};
struct Left { virtual Text name(Text) = 0; };
struct Right { virtual int size(int, ...); virtual Text name(Text); };
struct Both : Left, virtual Right {
  Text name(Text text) override { return text; }
};
void take(Empty, Text, bool, short);

template <int Bits> unsigned mask(unsigned n) {
  int bits = Bits;
  return bits < 32 ? n & ((1u << bits) - 1) : n;
}

unsigned risky(int n, Text (Right::*method)(Text)) {
  static Text shared;
  Both both;
  try {
    take({}, (both.*method)(shared), n, 2);
    if (n < 0) throw Text();
  } catch (const Text &) {
    throw;
  } catch (...) {
    return [] { return 1; }();
  }
  return mask<32>(n) + (&Right::name == method);
}
