// A small stack machine: a switch in a loop, computed gotos, a cycle with two ways in, variable-length arrays,
// struct copies, varargs and setjmp.
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

enum op { PUSH, ADD, MUL, DUP, SWAP, DEC, LOOP, POP, FAIL, HALT };
struct state { long stack[8]; int top, next; };
static jmp_buf on_error;

static struct state pushed(struct state state, long value) {
  state.stack[state.top++] = value;
  return state;
}

static long run(const int *code) {
  struct state s = {{0}, 0, 0};
  for (;;) {
    long a, b;
    switch (code[s.next++]) {
    case PUSH: a = code[s.next++]; s = pushed(s, a); break;
    case DUP: s = pushed(s, s.stack[s.top - 1]); break;
    case SWAP: a = s.stack[s.top - 1]; b = s.stack[s.top - 2]; s.top -= 2; s = pushed(pushed(s, a), b); break;
    case DEC: s = pushed(s, -1); // falls through
    case ADD: s.top--; s.stack[s.top - 1] += s.stack[s.top]; break;
    case MUL: s.top--; s.stack[s.top - 1] *= s.stack[s.top]; break;
    case LOOP: if (s.stack[--s.top]) s.next = code[s.next]; else s.next++; break;
    case POP: s.top--; continue;
    case FAIL: longjmp(on_error, s.next);
    default: return s.stack[s.top - 1];
    }
  }
}

static int collatz(unsigned n) {
  static void *steps[] = {&&even, &&odd};
  int count = 0;
  goto *steps[n & 1];
even:
  n /= 2, count++;
  goto *steps[n & 1];
odd:
  if (n == 1) return count;
  n = 3 * n + 1, count++;
  goto even;
}

static double mean(int count, ...) {
  va_list values;
  double sum = 0;
  va_start(values, count);
  for (int i = 0; i < count; i++) {
    double window[i + 1];
    window[i] = va_arg(values, double);
    sum += window[i] > 0 && i != 1 ? window[i] : -window[i];
  }
  va_end(values);
  return sum / count;
}

static int chain(int length) {
  struct link { struct link *next; int value; } *head = 0;
  for (int i = 0; i < length; i++) {
    struct link *link = __builtin_alloca(sizeof *link);
    int *scratch = __builtin_alloca(sizeof *scratch);
    *scratch = i * 8;
    *link = (struct link){head, *scratch};
    head = link;
  }
  int a = 0, b = 1;
  if (length > 3) b = *(int *)__builtin_memset(__builtin_alloca(4), 0, 4) + 2;
  for (; length--; head = head->next) {
    int old = a;
    a = b, b = old + head->value;
  }
  return a * 1000 + b;
}

int main(void) {
  static const int powers[] = {PUSH, 1, PUSH, 9, SWAP, PUSH, 3, MUL, SWAP, DEC, DUP, LOOP, 4, POP, HALT};
  static const int failing[] = {PUSH, 1, FAIL};
  printf("%ld %d %.2f %d\n", run(powers), collatz(27), mean(3, 1.5, 2.0, -8.0), chain(7));
  if (setjmp(on_error) == 0) run(failing);
  else puts("failed");
  return 0;
}
