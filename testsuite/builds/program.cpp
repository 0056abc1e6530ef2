// As program.c, for the options that are about C++.

extern "C" int puts(const char *);
void may_throw();

struct Shape {
  virtual int sides() const { return 0; }
};

struct Square : Shape {
  int sides() const override { return 4; }
};

struct Guard {
  ~Guard() { puts("unmarked"); }
};

template <class T> T twice(T x) { return x + x; }

Shape *make() {
  static Square square;
  return &square;
}

int count(const Shape &shape) {
  Guard guard;
  try {
    may_throw();
  } catch (int error) {
    return twice(error);
  }
  return shape.sides();
}
