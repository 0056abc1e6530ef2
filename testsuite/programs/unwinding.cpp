// Exceptions, destructors, references and copies of objects. It includes nothing, so it compiles for any target.
extern "C" int printf(const char *, ...);

struct Span { long start, end; };
struct Guard {
  int &count;
  explicit Guard(int &count) : count(count) { ++count; }
  ~Guard() { count += 10; }
};

static Span widen(Span span, long by) {
  if (by % 3 == 0) throw static_cast<int>(by);
  if (by == 7) throw span;
  Span wider = span;
  wider.end += by;
  return wider;
}

static long length(Span span, long by) { return widen(span, by).end - span.start; }

int main() {
  int guards = 0;
  long total = 0;
  Span span{0, 1};
  for (long by = 1; by < 10; ++by) {
    long stage = 0;
    try {
      Guard guard(guards);
      try {
        total += by & 1 ? length(span, by) : length(span, by + 6);
        stage = 1;
        span = widen(span, by + 1);
        stage = 2;
      } catch (int code) {
        total += code * stage;
        if (code == 6) throw;
      }
    } catch (const Span &thrown) {
      total -= thrown.end + stage;
    } catch (...) {
      total += 100 + stage;
    }
  }
  printf("%d %ld %ld\n", guards, total, span.end);
}
