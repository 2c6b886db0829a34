// Finds the rows of a table that a sparse matrix uses, and for each the entries that use it: what `Rows::bind` would
// do on the host. One block sorts the entries by column, stably, so the sums of the gradient keep their order.

constexpr int SORTERS = 1024, DIGIT_BITS = 9, DIGITS = 1 << DIGIT_BITS;

// The sum of `x` over the threads before this one.
unsigned sum_before(unsigned x) {
    __shared__ unsigned warps[32];
    const unsigned lane = threadIdx.x % 32;
    auto up_to_lane = [&](unsigned sum) {
        UNROLL for (int gap = 1; gap < 32; gap *= 2) {
            const unsigned below = __shfl_up_sync(~0u, sum, gap);
            if (lane >= gap) sum += below;
        }
        return sum;
    };
    const unsigned within = up_to_lane(x);
    __syncthreads();
    if (lane == 31) warps[threadIdx.x / 32] = within;
    __syncthreads();
    return __shfl_sync(~0u, up_to_lane(warps[lane]) - warps[lane], threadIdx.x / 32) + within - x;
}

// `matrix` has `rows` rows and at most ROUNDS * SORTERS entries. The arrays of the two maps that this makes go to
// `memory`, and the maps and their number of rows into the packet.
template <int ROUNDS> void find_touched(const Map& matrix, unsigned rows, T* memory, Rows* count, Map* picked, Map* sums) {
    constexpr int MOST = ROUNDS * SORTERS, PITCH = MOST + 1;
    extern __shared__ Quad shared_quads[];
    unsigned* const columns = (unsigned*)shared_quads;
    unsigned* const owners = columns + MOST;
    unsigned short* const order = (unsigned short*)(owners + MOST);
    unsigned short* const counts = order + MOST;
    const unsigned entries = matrix.offsets[rows], warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    const unsigned below = (1u << lane) - 1;
    // A warp has a run of places, and takes 32 of them in each round.
    auto place = [&](int round) { return (warp * ROUNDS + round) * 32 + lane; };

    UNROLL for (int round = 0; round < ROUNDS; round++)
        if (place(round) < entries) columns[place(round)] = matrix.sources[place(round)], order[place(round)] = place(round);
    for (unsigned row = threadIdx.x / 4; row < rows; row += SORTERS / 4)
        for (unsigned at = matrix.offsets[row] + lane % 4, end = matrix.offsets[row + 1]; at < end; at += 4) owners[at] = row;

    for (int shift = 0; entries > 0 && (matrix.columns - 1) >> shift; shift += DIGIT_BITS) {
        for (int i = threadIdx.x; i < 32 * DIGITS / 2; i += SORTERS) ((unsigned*)counts)[i] = 0;
        __syncthreads();
        unsigned short* const own = counts + warp * DIGITS;
        // Each entry, and above it the number of those before it in the warp's run that have its digit.
        unsigned ranked[ROUNDS];
        UNROLL for (int round = 0; round < ROUNDS; round++) {
            const bool real = place(round) < entries;
            const unsigned entry = real ? order[place(round)] : 0, digit = (columns[entry] >> shift) % DIGITS;
            unsigned peers = __ballot_sync(~0u, real);
            UNROLL for (int bit = 0; bit < DIGIT_BITS; bit++) {
                const unsigned set = __ballot_sync(~0u, digit >> bit & 1);
                peers &= digit >> bit & 1 ? set : ~set;
            }
            const unsigned seen = own[digit];
            __syncwarp();
            if (real && !(peers & below)) own[digit] = seen + __popc(peers);
            __syncwarp();
            ranked[round] = entry | (seen + __popc(peers & below)) << 16;
        }
        __syncthreads();
        unsigned total = 0;
        if (threadIdx.x < DIGITS) UNROLL for (int w = 0; w < 32; w++) total += counts[w * DIGITS + threadIdx.x];
        unsigned start = sum_before(total);
        if (threadIdx.x < DIGITS) UNROLL for (int w = 0; w < 32; w++) {
            const unsigned here = counts[w * DIGITS + threadIdx.x];
            counts[w * DIGITS + threadIdx.x] = start, start += here;
        }
        __syncthreads();
        UNROLL for (int round = 0; round < ROUNDS; round++) {
            const unsigned entry = ranked[round] & 0xffff;
            if (place(round) < entries) order[own[(columns[entry] >> shift) % DIGITS] + (ranked[round] >> 16)] = entry;
        }
        __syncthreads();
    }
    __syncthreads();

    unsigned* const each = (unsigned*)(memory + PITCH), *const used = each + PITCH, *const starts = used + PITCH;
    unsigned* const sources = starts + PITCH;
    auto is_new = [&](unsigned at) { return at < entries && (at == 0 || columns[order[at]] != columns[order[at - 1]]); };
    unsigned found = 0;
    UNROLL for (int round = 0; round < ROUNDS; round++) found += __popc(__ballot_sync(~0u, is_new(place(round))));
    unsigned next = __shfl_sync(~0u, sum_before(lane == 0 ? found : 0), 0);
    T weights[ROUNDS];
    UNROLL for (int round = 0; round < ROUNDS; round++) if (place(round) < entries) weights[round] = matrix.weights[order[place(round)]];
    UNROLL for (int round = 0; round < ROUNDS; round++) {
        const unsigned at = place(round), news = __ballot_sync(~0u, is_new(at)), row = next + __popc(news & below);
        if (at < entries) sources[at] = owners[order[at]], memory[at] = weights[round];
        if (news >> lane & 1) each[row] = row, used[row] = columns[order[at]], starts[row] = at;
        next += __popc(news);
    }
    if (threadIdx.x == SORTERS - 1) {
        each[next] = next, starts[next] = entries, *count = {0, next};
        *picked = {each, used, nullptr, matrix.columns}, *sums = {starts, sources, memory, rows};
    }
}
