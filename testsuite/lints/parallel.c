// OpenMP: outlined regions, whose captures go through a variadic function of the runtime.
float total(const float *values, int count, char scale, float bias) {
  float sum = 0;
  int last;
#pragma omp parallel for reduction(+ : sum) firstprivate(scale, bias) lastprivate(last) schedule(dynamic)
  for (int i = 0; i < count; i++) {
    sum += values[i] * scale + bias;
    last = i;
  }
#pragma omp parallel
#pragma omp single
  {
#pragma omp task shared(sum) depend(out : sum)
    sum += last;
#pragma omp taskloop
    for (int i = 0; i < count; i++) {
#pragma omp atomic
      sum += 1;
    }
#pragma omp critical
    sum *= 2;
  }
#pragma omp target teams distribute parallel for map(to : values[0 : count]) reduction(+ : sum)
  for (int i = 0; i < count; i++) sum += values[i];
  return sum;
}
