/* The C interface as a C program sees it. tests/bindings/test_c.py builds it, and gives it two models:
 *
 *   sums    x: sequences of [2] -> the running sum of x
 *   lookup  words: sparse samples of [3], scale: samples of [1] -> words times [[1, 2], [3, 4], [5, 6]] times scale
 */

#include <cinetik.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) expect(condition, __LINE__)
#define OK(call) EXPECT((call) == CINETIK_OK)
#define FAILS(status, words, call) EXPECT((call) == (status) && strstr(cinetik_last_error(), words))
#define INVALID(words, call) FAILS(CINETIK_INVALID_ARGUMENT, words, call)

static void expect(bool holds, int line) {
    if (!holds) {
        fprintf(stderr, "line %d fails; the last error is \"%s\"\n", line, cinetik_last_error());
        exit(1);
    }
}

/* Also frees the value. */
static bool holds(cinetik_value *value, const float *expected, size_t size) {
    float elements[16];
    OK(cinetik_value_read(value, elements, size));
    cinetik_value_free(value);
    return memcmp(elements, expected, size * sizeof *elements) == 0;
}

static cinetik_value *step(float x, bool starts) {
    cinetik_value *steps, *value;
    OK(cinetik_value_dense((float[]){x, 2 * x}, 2, (size_t[]){1, 2}, 2, &steps));
    OK(cinetik_value_sequences(steps, (size_t[]){1}, &starts, 1, &value));
    cinetik_value_free(steps);
    return value;
}

static void sequences_keep_their_lengths(const cinetik_model *sums) {
    cinetik_value *steps, *input, *output;
    OK(cinetik_value_dense_double((double[]){1, 2, 3, 4, 5, 6}, 6, (size_t[]){3, 2}, 2, &steps));
    OK(cinetik_value_sequences(steps, (size_t[]){1, 2}, NULL, 2, &input));
    OK(cinetik_model_evaluate(sums, &input, 1, &output, 1));
    cinetik_value_info info;
    OK(cinetik_value_describe(output, &info));
    EXPECT(info.sequence_count == 2 && info.lengths[0] == 1 && info.lengths[1] == 2 && !info.is_double);
    EXPECT(info.rank == 2 && info.shape[0] == 3 && info.shape[1] == 2 && info.size == 6);
    EXPECT(holds(output, (float[]){1, 2, 3, 4, 8, 10}, 6));
    cinetik_value_free(steps);
    cinetik_value_free(input);
}

static void sparse_batches_evaluate(const cinetik_model *lookup) {
    cinetik_variable_info info;
    OK(cinetik_model_input(lookup, 0, &info));
    EXPECT(!strcmp(info.name, "words") && info.is_sparse && info.has_batch_axis && !info.has_sequence_axis);
    EXPECT(info.rank == 1 && info.shape[0] == 3 && info.is_double);

    cinetik_value *inputs[2], *output;
    OK(cinetik_value_sparse((float[]){1, 10, 2}, (uint32_t[]){0, 2, 1}, 3, (size_t[]){0, 2, 3}, 2, 3, &inputs[0]));
    OK(cinetik_value_dense((float[]){1, -1}, 2, (size_t[]){2, 1}, 2, &inputs[1]));
    OK(cinetik_model_evaluate(lookup, inputs, 2, &output, 1));
    double elements[4];
    OK(cinetik_value_read_double(output, elements, 4));
    EXPECT(elements[3] == -8 && holds(output, (float[]){51, 62, -6, -8}, 4));

    cinetik_value_free(inputs[0]);
    OK(cinetik_value_one_hot((uint32_t[]){2, 0}, 2, 3, &inputs[0]));
    OK(cinetik_model_evaluate(lookup, inputs, 2, &output, 1));
    EXPECT(holds(output, (float[]){5, 6, -1, -2}, 4));
    cinetik_value_free(inputs[0]);
    cinetik_value_free(inputs[1]);
}

static const cinetik_model *shared;

/* Counts in steps of its own on a stream of its own, with a failure in between each time. */
static void *count(void *own) {
    const float x = *(float *)own;
    cinetik_stream *stream;
    OK(cinetik_stream_new(shared, &stream));
    EXPECT(!*cinetik_last_error());
    for (int i = 1; i <= 50; i++) {
        cinetik_value *input = step(x, i == 1), *output;
        OK(cinetik_stream_evaluate(stream, &input, 1, &output, 1));
        EXPECT(holds(output, (float[]){i * x, 2 * i * x}, 2));
        INVALID("'outputs' is null", cinetik_stream_evaluate(stream, &input, 1, NULL, 1));
        cinetik_value_free(input);
    }
    cinetik_stream_free(stream);
    return NULL;
}

static void threads_share_a_model(const cinetik_model *sums) {
    pthread_t threads[4];
    float steps[] = {1, 2, 3, 4};
    shared = sums;
    for (int i = 0; i < 4; i++) {
        EXPECT(!pthread_create(&threads[i], NULL, count, &steps[i]));
    }
    for (int i = 0; i < 4; i++) {
        EXPECT(!pthread_join(threads[i], NULL));
    }
}

static void a_stream_outlives_a_model_from_bytes(const char *path) {
    static char bytes[1 << 16];
    FILE *file = fopen(path, "rb");
    const size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    cinetik_model *model = NULL;
    EXPECT(cinetik_model_load_bytes(bytes, size / 2, &model) == CINETIK_FORMAT_ERROR && !model);
    OK(cinetik_model_load_bytes(bytes, size, &model));
    memset(bytes, 0, size);

    cinetik_stream *stream;
    OK(cinetik_stream_new(model, &stream));
    cinetik_model_free(model);
    cinetik_value *input = step(3, true), *output;
    OK(cinetik_stream_evaluate(stream, &input, 1, &output, 1));
    cinetik_stream_free(stream);
    cinetik_value_free(input);
    EXPECT(holds(output, (float[]){3, 6}, 2));
}

static void bad_input_gets_a_status(const cinetik_model *sums) {
    cinetik_model *model = NULL;
    cinetik_stream *stream = NULL;
    cinetik_value *value = NULL, *good = step(1, true), *going_on = step(1, false), *wide;
    cinetik_variable_info variable;
    cinetik_value_info info;
    float elements[3] = {0};
    size_t count, shape[] = {1, 3};

    FAILS(CINETIK_IO_ERROR, "no/such.model", cinetik_model_load("no/such.model", &model));
    INVALID("'path' is null", cinetik_model_load(NULL, &model));
    INVALID("'model' is null", cinetik_model_load("a", NULL));
    INVALID("'bytes' is null", cinetik_model_load_bytes(NULL, 9, &model));
    EXPECT(cinetik_model_load_bytes(NULL, 0, &model) != CINETIK_OK);
    INVALID("'model' is null", cinetik_model_input_count(NULL, &count));
    INVALID("'count' is null", cinetik_model_output_count(sums, NULL));
    INVALID("no input 1 among 1", cinetik_model_input(sums, 1, &variable));
    INVALID("'info' is null", cinetik_model_output(sums, 0, NULL));
    INVALID("'model' is null", cinetik_stream_new(NULL, &stream));

    INVALID("'elements' is null", cinetik_value_dense(NULL, 3, shape, 2, &value));
    INVALID("'shape' is null", cinetik_value_dense(elements, 3, NULL, 2, &value));
    INVALID("'size' is 2", cinetik_value_dense(elements, 2, shape, 2, &value));
    INVALID("", cinetik_value_dense(elements, 3, (size_t[]){SIZE_MAX / 2, 4}, 2, &value));
    INVALID("index 3", cinetik_value_one_hot((uint32_t[]){3}, 1, 3, &value));
    INVALID("offsets", cinetik_value_sparse(elements, (uint32_t[]){0}, 1, (size_t[]){0, 2}, 1, 3, &value));
    INVALID("'offsets' cannot", cinetik_value_sparse(elements, (uint32_t[]){0}, 1, shape, SIZE_MAX, 3, &value));
    INVALID("2 steps", cinetik_value_sequences(good, (size_t[]){2}, NULL, 1, &value));
    INVALID("add up", cinetik_value_sequences(good, (size_t[]){SIZE_MAX, 2}, NULL, 2, &value));
    INVALID("'value' is null", cinetik_value_describe(NULL, &info));
    INVALID("'size' is 3", cinetik_value_read(good, elements, 3));
    INVALID("'elements' is null", cinetik_value_read(good, NULL, 2));

    OK(cinetik_value_dense(elements, 3, shape, 2, &wide));
    INVALID("shape", cinetik_model_evaluate(sums, &wide, 1, &value, 1));
    INVALID("'inputs' is null", cinetik_model_evaluate(sums, NULL, 1, &value, 1));
    INVALID("'inputs[0]'", cinetik_model_evaluate(sums, (cinetik_value *[]){NULL}, 1, &value, 1));
    INVALID("'input_count' is 0", cinetik_model_evaluate(sums, &good, 0, &value, 1));
    INVALID("'output_count' is 2", cinetik_model_evaluate(sums, &good, 1, &value, 2));
    INVALID("'stream' is null", cinetik_stream_evaluate(NULL, &good, 1, &value, 1));
    FAILS(CINETIK_FAILED, "going on", cinetik_model_evaluate(sums, &going_on, 1, &value, 1));
    EXPECT(!model && !stream && !value);

    cinetik_model_free(NULL);
    cinetik_stream_free(NULL);
    cinetik_value_free(NULL);
    cinetik_value_free(good);
    cinetik_value_free(going_on);
    cinetik_value_free(wide);
}

int main(int argc, char **argv) {
    cinetik_model *sums, *lookup;
    EXPECT(argc == 3 && *cinetik_version());
    OK(cinetik_model_load(argv[1], &sums));
    OK(cinetik_model_load(argv[2], &lookup));
    threads_share_a_model(sums);
    sequences_keep_their_lengths(sums);
    sparse_batches_evaluate(lookup);
    a_stream_outlives_a_model_from_bytes(argv[1]);
    bad_input_gets_a_status(sums);
    cinetik_model_free(sums);
    cinetik_model_free(lookup);
    return 0;
}
