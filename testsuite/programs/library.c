// Uses the parts of C that the interpreter's library and calling conventions must get right.
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct big { long a, b, c; };
struct bits { unsigned low : 3; int high : 20; };
static int started;
__attribute__((constructor)) static void start(void) { started = 1; }

static double sum(int count, ...) {
  va_list list;
  va_start(list, count);
  double total = va_arg(list, struct big).c;
  while (count--) total += va_arg(list, int), total += va_arg(list, double);
  va_end(list);
  return total;
}

int main(void) {
  struct bits bits;
  bits.high = -5;
  char *text = malloc(4), line[16];
  text = realloc(strcpy(text, "abc"), 32);
  strcat(text, "-def");
  snprintf(line, sizeof line, "%s|%08.3f|%x", strchr(text, '-'), sqrt(2), 48879);
  printf("%d %d %zu %s %g %+5hhd %-4c| %e\n", started, bits.high, strlen(text), line, sum(2, (struct big){1, 2, 3}, 1, .5, 2, .25), 300, 'x', 1e-7);
  fputs(memcmp(text, "abd", 3) < 0 ? "less\n" : "more\n", stdout);
  unsigned __int128 wide = (unsigned __int128)-1 / 3;
  printf("%llx %.1Lf\n", (unsigned long long)(wide >> 64), (long double)started / 4 * 10);
  free(text);
  return 0;
}
