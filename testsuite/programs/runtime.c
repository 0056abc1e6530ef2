// What ordinary C asks of its library, beyond strings and printing. It reads numbers from stdin.
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static jmp_buf way_out;

static void fall(int depth) {
  if (depth == 0) longjmp(way_out, 7);
  fall(depth - 1);
}

static int by_tens(const void *a, const void *b) { return *(const int *)a / 10 - *(const int *)b / 10; }

static void say(const char *format, ...) {
  char line[80];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  puts(line);
}

static void first_handler(void) { puts("registered first"); }
static void second_handler(void) { puts("registered second"); }

static void read_input(void) {
  int count = 0;
  double weight = 0;
  char word[8], rest[32];
  int items = scanf("%d %lf %7s", &count, &weight, word);
  printf("%d: %d %g %s\n", items, count, weight, items == 3 ? word : "");
  ungetc(getchar(), stdin);
  while (fgets(rest, sizeof rest, stdin)) printf("[%s]", rest);
  printf("%d %d\n", feof(stdin) != 0, getchar());
}

static void read_numbers(void) {
  char *end;
  long number = strtol("  -0x1Fz", &end, 0);
  printf("%ld %s %lu\n", number, end, strtoul("-1", NULL, 10));
  errno = 0;
  number = strtol("99999999999999999999", NULL, 10);
  printf("%ld %d\n", number, errno == ERANGE);
  double fraction = strtod("2.5e3e", &end);
  int exponent;
  fraction = frexp(fraction, &exponent);
  printf("%g %d %s %g\n", fraction, exponent, end, ldexp(fraction, 3));
}

int main(int argc, char **argv) {
  int result = setjmp(way_out);
  if (result == 0) fall(5);
  say("%s %d %.1f %ld", "jumped", result, 0.5, 1L << 40);

  int numbers[] = {42, 7, 41, 19, 3, 40}, key = 15;
  qsort(numbers, 6, sizeof *numbers, by_tens);
  for (int i = 0; i < 6; i++) printf("%d ", numbers[i]);
  printf("%d\n", *(int *)bsearch(&key, numbers, 6, sizeof *numbers, by_tens));

  for (const char *c = "aZ5 _"; *c; c++) printf("%c%d%d%d ", toupper(*c), !!isalpha(*c), !!isspace(*c), !!ispunct(*c));
  printf("%2$s %1$'d\n", 1234, "numbered");
  printf("[%#.0f] [%#g] [%.20Lf] [%Lg] [%ls]\n", 3.0, 100000.0, 0.1L, 1e400L, L"wide");

  long total = 0;
  for (int i = 0; i < 50; i++) {
    char buffer[1000 * argc];
    memset(buffer, 1, sizeof buffer);
    total += buffer[i];
  }
  printf("%ld\n", total);

  read_input();
  read_numbers();
  atexit(first_handler);
  atexit(second_handler);
  exit(3);
}
