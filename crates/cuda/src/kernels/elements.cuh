// Primitives in which one thread computes one element.

// `cinetik_ir::random::uniform`.
unsigned mix(unsigned x) {
    x = (x ^ (x >> 16)) * 0x7feb352du;
    x = (x ^ (x >> 15)) * 0x846ca68bu;
    return x ^ (x >> 16);
}

T uniform(u64 seed, u64 index) {
    unsigned key = mix(unsigned(seed) ^ mix(unsigned(seed >> 32)));
    unsigned bits = mix(mix(unsigned(index) ^ key) + (mix(key ^ unsigned(seed >> 32)) ^ unsigned(index >> 32)));
    return (float(bits >> 9) + 0.5f) / 8388608.0f;
}

// Element `e` of a map that takes at most one row, as it is, times `x`.
template <I WIDTH> T picked_element(const Map& map, const T* x, I e) {
    unsigned at = map.offsets[e / WIDTH];
    return at < map.offsets[e / WIDTH + 1] ? x[I(map.sources[at]) * WIDTH + e % WIDTH] : T(0);
}

// Element `e` of any map times `x`. Many loads are in flight at once, as a frequent word makes a long row.
template <I WIDTH> T summed_element(const Map& map, const T* x, I e) {
    constexpr int BATCH = 16;
    unsigned at = map.offsets[e / WIDTH];
    const unsigned end = map.offsets[e / WIDTH + 1];
    x += e % WIDTH;
    if (at + 1 == end) return map.weights[at] * x[I(map.sources[at]) * WIDTH];
    T sum = 0;
    _Pragma("unroll 1") for (; at < end; at += BATCH) {
        T weights[BATCH], terms[BATCH];
        UNROLL for (int i = 0; i < BATCH; i++) {
            const unsigned entry = min(at + i, end - 1);
            weights[i] = map.weights[entry], terms[i] = x[I(map.sources[entry]) * WIDTH];
        }
        UNROLL for (int i = 0; i < BATCH; i++) if (at + i < end) sum += weights[i] * terms[i];
    }
    return sum;
}

// Element `e` of a map itself. Its rows are nearly always as long as the kernel's lines, which saves a division.
template <I LINE, bool WEIGHTED> T dense_element(const Map& map, I e) {
    const I row = map.columns == LINE ? e / LINE : e / I(map.columns), column = e - row * I(map.columns);
    T sum = 0;
    _Pragma("unroll 1") for (unsigned at = map.offsets[row]; at < map.offsets[row + 1]; at++)
        if (map.sources[at] == column) sum += WEIGHTED ? map.weights[at] : T(1);
    return sum;
}

// Element `e` of a reduction over the middle of (any, LENGTH, INNER).
template <I LENGTH, I INNER, class Combine> T reduced_element(const T* x, I e, T total, Combine combine) {
    x += e / INNER * LENGTH * INNER + e % INNER;
    _Pragma("unroll 16") for (I i = 0; i < LENGTH; i++) total = combine(x[i * INNER], total);
    return total;
}
