// A reduction over the middle of (outer, length, INNER), for the outer indices in `first..end`.
//
// A block takes COLUMNS adjacent results and one of `gridDim.y` shares of the length. `x(e)` gives element `e`.
template <int COLUMNS, I INNER, class X, class Combine, class Tail>
void reduce(I first, I end, I length, X x, T identity, Combine combine, const Tail& tail) {
    constexpr I TILES = (INNER + COLUMNS - 1) / COLUMNS;
    constexpr int DEPTH = THREADS / COLUMNS, BATCH = 8;
    __shared__ T totals[THREADS / 32][32];
    const I outer = first + blockIdx.x / TILES, column = blockIdx.x % TILES * COLUMNS + threadIdx.x % COLUMNS;
    if (outer >= end) return;

    T total = identity;
    const I step = gridDim.y * DEPTH, start = outer * length * INNER + column;
    for (I i = blockIdx.y * DEPTH + threadIdx.x / COLUMNS; i < length && column < INNER; i += BATCH * step) {
        T batch[BATCH];
        UNROLL for (int j = 0; j < BATCH; j++) batch[j] = i + j * step < length ? x(start + (i + j * step) * INNER) : identity;
        UNROLL for (int j = 0; j < BATCH; j++) total = combine(batch[j], total);
    }
    UNROLL for (int gap = 16; gap >= COLUMNS; gap /= 2) total = combine(__shfl_xor_sync(~0u, total, gap), total);
    totals[threadIdx.x / 32][threadIdx.x % 32] = total;
    __syncthreads();
    tail.template run<1>([&](int, I& e, T& core) {
        if (threadIdx.x >= COLUMNS || column >= INNER) return false;
        e = outer * INNER + column, core = total;
        UNROLL for (int warp = 1; warp < THREADS / 32; warp++) core = combine(totals[warp][threadIdx.x], core);
        return true;
    });
}
