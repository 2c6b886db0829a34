/* C's side of compare.py: `mlp MODEL value|floats` times a lap for each line that it reads. With `floats`, each call
 * also makes its input from an array and reads its output into one. */

#include <cinetik.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BATCH = 128, WIDTH = 784, CLASSES = 10, LAP = 16 };

static void check(cinetik_status status) {
    if (status != CINETIK_OK) {
        fprintf(stderr, "%s\n", cinetik_last_error());
        exit(1);
    }
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    static float xs[BATCH * WIDTH], scores[BATCH * CLASSES];
    const size_t shape[] = {BATCH, WIDTH};
    const bool converts = argc > 2 && !strcmp(argv[2], "floats");
    cinetik_model *model;
    cinetik_value *input, *output;
    for (size_t i = 0; i < BATCH * WIDTH; i++) {
        xs[i] = (float)(i * i % 1009) / 1009 - 0.5f;
    }
    check(cinetik_model_load(argv[1], &model));
    check(cinetik_value_dense(xs, BATCH * WIDTH, shape, 2, &input));
    while (getchar() != EOF) {
        const double start = now();
        for (int i = 0; i < LAP; i++) {
            if (converts) {
                cinetik_value_free(input);
                check(cinetik_value_dense(xs, BATCH * WIDTH, shape, 2, &input));
            }
            check(cinetik_model_evaluate(model, &input, 1, &output, 1));
            if (converts) {
                check(cinetik_value_read(output, scores, BATCH * CLASSES));
            }
            cinetik_value_free(output);
        }
        printf("%.9f\n", (now() - start) / LAP);
        fflush(stdout);
    }
    return 0;
}
