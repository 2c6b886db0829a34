/* Cinetik's C interface: load a model and evaluate it. docs/c.md is the guide.
 *
 * A function that can fail returns a status. After a failure it has written nothing through its pointers, and
 * cinetik_last_error says why. Any number of threads may use a handle at once, until one frees it.
 */

#ifndef CINETIK_H
#define CINETIK_H

/* Generated from crates/c/src: see crates/c/tests/header.rs. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// How a call went.
typedef enum cinetik_status {
    CINETIK_OK = 0,
    // A null pointer, a wrong size, or data that does not fit the model.
    CINETIK_INVALID_ARGUMENT = 1,
    // A well-formed request could not be carried out.
    CINETIK_FAILED = 2,
    // A file could not be read.
    CINETIK_IO_ERROR = 3,
    // The bytes are damaged, or not those of a model.
    CINETIK_FORMAT_ERROR = 4,
    CINETIK_OUT_OF_MEMORY = 5,
} cinetik_status;

// A loaded model. It never changes.
typedef struct cinetik_model cinetik_model;

// A model with the state of its recurrences. Streams share the model's weights and compiled code.
typedef struct cinetik_stream cinetik_stream;

// The data of one input or output for one batch. It holds a copy of its numbers, and never changes.
typedef struct cinetik_value cinetik_value;

// An input or output of a model. Its pointers are valid until the model is freed.
typedef struct cinetik_variable_info {
    // Its name in UTF-8, or its unique id if it has no name.
    const char *name;
    // The `rank` dimensions of one sample, outermost first. One that each batch may set is -1.
    const int64_t *shape;
    size_t rank;
    // Whether it has many samples or sequences, rather than one value for the whole batch.
    bool has_batch_axis;
    bool has_sequence_axis;
    bool is_sparse;
    // Whether the model computes it in `double`.
    bool is_double;
} cinetik_variable_info;

// What a value holds. Its pointers are valid until the value is freed.
typedef struct cinetik_value_info {
    // `rank` dimensions: the number of samples, then those of one. For sequences, the samples are all their steps.
    const size_t *shape;
    size_t rank;
    // The number of elements, the zeros of a sparse value included.
    size_t size;
    // The number of steps in each of `sequence_count` sequences, or null if the value is not made of sequences.
    const size_t *lengths;
    size_t sequence_count;
    bool is_sparse;
    bool is_double;
} cinetik_value_info;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's version, such as "0.1.0".
const char *cinetik_version(void);

// Sets the most threads that one evaluation uses. Zero restores the default: the cores that the process may run on.
void cinetik_set_threads(size_t count);

// Makes later evaluations run on the GPU with this index, or on the CPU, as at first, if it is negative.
enum cinetik_status cinetik_set_device(int32_t gpu);

// Loads a model in any format that Cinetik reads, from the file whose UTF-8 path is `path`.
enum cinetik_status cinetik_model_load(const char *path, struct cinetik_model **model);

// Loads a model from the `size` bytes of its file, which may be freed afterwards.
enum cinetik_status cinetik_model_load_bytes(const void *bytes, size_t size, struct cinetik_model **model);

// Frees a model, or does nothing if it is null. Its streams and results stay valid.
void cinetik_model_free(struct cinetik_model *model);

enum cinetik_status cinetik_model_input_count(const struct cinetik_model *model, size_t *count);

enum cinetik_status cinetik_model_output_count(const struct cinetik_model *model, size_t *count);

// Describes the input at `index`, counted from 0.
enum cinetik_status cinetik_model_input(const struct cinetik_model *model,
                                        size_t index,
                                        struct cinetik_variable_info *info);

// Describes the output at `index`, counted from 0.
enum cinetik_status cinetik_model_output(const struct cinetik_model *model,
                                         size_t index,
                                         struct cinetik_variable_info *info);

// Computes every output from a value for every input, each in the model's order. The caller frees the outputs.
//
// Nothing is kept from call to call, so every sequence must start here.
enum cinetik_status cinetik_model_evaluate(const struct cinetik_model *model,
                                           struct cinetik_value *const *inputs,
                                           size_t input_count,
                                           struct cinetik_value **outputs,
                                           size_t output_count);

// The message of this thread's last failure, in UTF-8, or "". It is valid until the thread's next failure.
const char *cinetik_last_error(void);

// Makes a stream that has seen no sequence yet.
enum cinetik_status cinetik_stream_new(const struct cinetik_model *model, struct cinetik_stream **stream);

// Like `cinetik_model_evaluate`, but a sequence whose start flag is false goes on from the one at the same place in
// this stream's last batch. A failure leaves the state as it was. Calls on one stream take turns.
enum cinetik_status cinetik_stream_evaluate(const struct cinetik_stream *stream,
                                            struct cinetik_value *const *inputs,
                                            size_t input_count,
                                            struct cinetik_value **outputs,
                                            size_t output_count);

// Frees a stream, or does nothing if it is null.
void cinetik_stream_free(struct cinetik_stream *stream);

// Makes a batch from `size` elements in row-major order. `shape` is the number of samples, then the shape of one.
enum cinetik_status cinetik_value_dense(const float *elements,
                                        size_t size,
                                        const size_t *shape,
                                        size_t rank,
                                        struct cinetik_value **value);

// The same from `double`s. A model takes either type, and converts it to its own.
enum cinetik_status cinetik_value_dense_double(const double *elements,
                                               size_t size,
                                               const size_t *shape,
                                               size_t rank,
                                               struct cinetik_value **value);

// Makes a batch of sparse vectors of `dimension`, from compressed rows. There are `samples + 1` offsets, and `count`
// elements and indices: sample `i` has those from `offsets[i]` up to `offsets[i + 1]`.
enum cinetik_status cinetik_value_sparse(const float *elements,
                                         const uint32_t *indices,
                                         size_t count,
                                         const size_t *offsets,
                                         size_t samples,
                                         size_t dimension,
                                         struct cinetik_value **value);

// Makes a batch of sparse vectors of `dimension`, each with a one at its index.
enum cinetik_status cinetik_value_one_hot(const uint32_t *indices,
                                          size_t samples,
                                          size_t dimension,
                                          struct cinetik_value **value);

// Makes `count` sequences of these `lengths` from the samples of `steps`, which is not copied and may be freed.
//
// `starts` is null, or has a flag for each sequence: false if it goes on from a stream's last batch.
enum cinetik_status cinetik_value_sequences(const struct cinetik_value *steps,
                                            const size_t *lengths,
                                            const bool *starts,
                                            size_t count,
                                            struct cinetik_value **value);

enum cinetik_status cinetik_value_describe(const struct cinetik_value *value, struct cinetik_value_info *info);

// Copies every element in row-major order, with sequences one after another. `size` must be the value's.
enum cinetik_status cinetik_value_read(const struct cinetik_value *value, float *elements, size_t size);

// The same as `double`s.
enum cinetik_status cinetik_value_read_double(const struct cinetik_value *value, double *elements, size_t size);

// Frees a value, or does nothing if it is null.
void cinetik_value_free(struct cinetik_value *value);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* CINETIK_H */
