/* Describes a model, and evaluates it on made-up data: in one call and, if it maps steps to steps, as a stream.
 *
 *     cargo build --release -p cinetik-c
 *     cc examples/c/evaluate.c -Icrates/c/include -Ltarget/release -lcinetik -o evaluate
 *     LD_LIBRARY_PATH=target/release ./evaluate MODEL_FILE
 */

#include <cinetik.h>
#include <stdio.h>
#include <stdlib.h>

enum { STEPS = 4, MOST = 16 };

static void check(cinetik_status status) {
    if (status != CINETIK_OK) {
        fprintf(stderr, "error %d: %s\n", (int)status, cinetik_last_error());
        exit(1);
    }
}

static void require(bool holds, const char *complaint) {
    if (!holds) {
        fprintf(stderr, "%s\n", complaint);
        exit(2);
    }
}

static void describe(const char *kind, const cinetik_variable_info *info) {
    printf("%s %s: %s%s of [", kind, info->name, info->is_sparse ? "sparse " : "",
           info->has_sequence_axis ? "sequences" : "samples");
    for (size_t axis = 0; axis < info->rank; axis++) {
        printf("%s%lld", axis ? ", " : "", (long long)info->shape[axis]);
    }
    puts("]");
}

/* The samples from `first` on. A dense element is a tenth of its number modulo 7, and a sparse sample is one-hot. */
static cinetik_value *samples(const cinetik_variable_info *info, size_t first, size_t count) {
    size_t shape[MOST + 1] = {count}, width = 1;
    require(info->rank <= MOST, "an input has too many axes for this example");
    for (size_t axis = 0; axis < info->rank; axis++) {
        shape[axis + 1] = info->shape[axis] < 0 ? 8 : (size_t)info->shape[axis];
        width *= shape[axis + 1];
    }
    cinetik_value *value;
    if (info->is_sparse) {
        uint32_t indices[STEPS];
        for (size_t i = 0; i < count; i++) {
            indices[i] = (uint32_t)((first + i) % width);
        }
        check(cinetik_value_one_hot(indices, count, width, &value));
        return value;
    }
    float *elements = malloc(count * width * sizeof *elements);
    require(elements, "out of memory");
    for (size_t i = 0; i < count * width; i++) {
        elements[i] = (float)((first * width + i) % 7) / 10;
    }
    check(cinetik_value_dense(elements, count * width, shape, info->rank + 1, &value));
    free(elements);
    return value;
}

/* A batch of one sample, or of one sequence that has the steps from `first` on. */
static cinetik_value *batch(const cinetik_variable_info *info, size_t first, size_t length) {
    if (!info->has_sequence_axis) {
        return samples(info, 0, 1);
    }
    cinetik_value *steps = samples(info, first, length), *sequence;
    const bool starts = first == 0;
    check(cinetik_value_sequences(steps, &length, &starts, 1, &sequence));
    cinetik_value_free(steps);
    return sequence;
}

static void print(const char *label, const cinetik_value *value) {
    cinetik_value_info info;
    check(cinetik_value_describe(value, &info));
    float *elements = malloc(info.size * sizeof *elements);
    require(elements || !info.size, "out of memory");
    check(cinetik_value_read(value, elements, info.size));
    printf("%s:", label);
    for (size_t i = 0; i < info.size; i++) {
        printf(" %.9g", elements[i]);
    }
    puts("");
    free(elements);
}

/* Evaluates the steps from `first` on, through `stream` if there is one. */
static void evaluate(const cinetik_model *model, const cinetik_stream *stream, size_t first, size_t length) {
    size_t input_count, output_count;
    check(cinetik_model_input_count(model, &input_count));
    check(cinetik_model_output_count(model, &output_count));
    require(input_count <= MOST && output_count <= MOST, "the model has too many inputs or outputs for this example");

    cinetik_value *inputs[MOST], *outputs[MOST];
    for (size_t i = 0; i < input_count; i++) {
        cinetik_variable_info info;
        check(cinetik_model_input(model, i, &info));
        inputs[i] = batch(&info, first, length);
    }
    check(stream ? cinetik_stream_evaluate(stream, inputs, input_count, outputs, output_count)
                 : cinetik_model_evaluate(model, inputs, input_count, outputs, output_count));
    for (size_t i = 0; i < output_count; i++) {
        print(stream ? "streamed" : "result", outputs[i]);
        cinetik_value_free(outputs[i]);
    }
    for (size_t i = 0; i < input_count; i++) {
        cinetik_value_free(inputs[i]);
    }
}

int main(int argc, char **argv) {
    require(argc == 2, "usage: evaluate MODEL_FILE");
    /* As in a server, whose own threads each take a request. */
    cinetik_set_threads(1);

    cinetik_model *model;
    check(cinetik_model_load(argv[1], &model));

    cinetik_variable_info info;
    bool gives_steps = false;
    for (size_t i = 0; cinetik_model_input(model, i, &info) == CINETIK_OK; i++) {
        describe("input", &info);
    }
    for (size_t i = 0; cinetik_model_output(model, i, &info) == CINETIK_OK; i++) {
        describe("output", &info);
        gives_steps |= info.has_sequence_axis;
    }

    evaluate(model, NULL, 0, STEPS);
    if (gives_steps) {
        cinetik_stream *stream;
        check(cinetik_stream_new(model, &stream));
        for (size_t step = 0; step < STEPS; step++) {
            evaluate(model, stream, step, 1);
        }
        cinetik_stream_free(stream);
    }
    cinetik_model_free(model);
    return 0;
}
