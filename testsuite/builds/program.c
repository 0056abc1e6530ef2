// Gives most of clang's options something to act on, and needs no header, so any target can build it.

int puts(const char *);
void use(void *);
void *memcpy(void *, const void *, __SIZE_TYPE__);

int table[8] = {1, 2, 3};
int tentative;
_Thread_local int per_thread;
int (*hook)(int);

static int square(int x) { return x * x; }

__attribute__((cold)) void give_up(void) { __builtin_trap(); }

int total(const int *values, int count) {
  int sum = 0;
  for (int i = 0; i < count; i++)
    sum += square(values[i]);
  return sum;
}

double scale(double a, double b, double c) {
  double product = a * b;
  return product + c / 3;
}

int choose(int which) {
  char buffer[64];
  memcpy(buffer, table, sizeof table);
  use(buffer);
  switch (which) {
  case 0: return hook(1);
  case 1: return table[tentative];
  case 2: return per_thread++;
  case 3: return __atomic_fetch_add(&tentative, 1, __ATOMIC_SEQ_CST);
  case 4: return puts("unmarked");
  default: give_up(); return 0;
  }
}
