// Primitives that search: a warp each.

// Adds values (rows, G, M, W) at indices (rows, G, M) into tables (G, N, W): one for each row, or one for all if
// SHARED. A warp owns 32 elements of an entry and scans the indices for it, so sums keep their order.
template <I G, I M, I N, I W, bool SHARED>
void scatter(const T* values, const T* indices, T* tables, I first, I end, Fault* fault) {
    constexpr I CHUNKS = (W + 31) / 32;
    const I warp = I(blockIdx.x) * (THREADS / 32) + threadIdx.x / 32, lane = threadIdx.x % 32;
    const I entry = (SHARED ? 0 : first) * G * N + warp / CHUNKS, column = warp % CHUNKS * 32 + lane;
    if (entry >= (SHARED ? 1 : end) * G * N) return;
    const I row = SHARED ? first : entry / (G * N), count = (SHARED ? end - first : 1) * M;
    auto place = [&](I i) { return ((row + i / (M ? M : 1)) * G + entry / N % G) * M + i % (M ? M : 1); };
    T sum = 0;
    for (I base = 0; base < count; base += 32) {
        T index = base + lane < count ? indices[place(base + lane)] : T(0);
        bool hit = base + lane < count && in_range(index, N, fault) && I(index) == entry % N;
        for (unsigned hits = __ballot_sync(~0u, hit); hits; hits &= hits - 1)
            if (column < W) sum += values[place(base + __ffs(hits) - 1) * W + column];
    }
    if (column < W) tables[entry * W + column] = sum;
}

// Integers that compare as the numbers do, with both zeros equal.
long long rank_of(T x) {
    long long bits = __double_as_longlong(x == T(0) ? 0.0 : double(x));
    return bits < 0 ? bits ^ 0x7fffffffffffffffll : bits;
}

// The positions of the K largest of each line's N elements. Each round finds the first that comes after the last.
template <I N, I K> void top_k(const T* x, T* positions, I first, I end) {
    const I line = first + I(blockIdx.x) * (THREADS / 32) + threadIdx.x / 32, lane = threadIdx.x % 32;
    if (line >= end) return;
    auto precedes = [](long long a, I i, long long b, I j) { return a > b || (a == b && i < j); };
    long long last = 0;
    I last_at = 0;
    for (I round = 0; round < K; round++) {
        long long best = -0x7fffffffffffffffll - 1;
        I at = N;
        for (I i = lane; i < N; i += 32) {
            long long rank = rank_of(x[line * N + i]);
            if ((round == 0 || precedes(last, last_at, rank, i)) && precedes(rank, i, best, at)) best = rank, at = i;
        }
        UNROLL for (int gap = 16; gap > 0; gap /= 2) {
            long long other = __shfl_xor_sync(~0u, best, gap);
            I other_at = __shfl_xor_sync(~0u, at, gap);
            if (precedes(other, other_at, best, at)) best = other, at = other_at;
        }
        last = best, last_at = at;
        if (lane == 0) positions[line * K + round] = T(at);
    }
}
