// Every product, convolutions included: result(b, m, n) is the sum over k of left(b, m, k) * right(b, n, k).

// How a block holds SIDE by DEPTH elements of an operand: in the order in which memory has them, VECTOR at a time.
// A thread multiplies PART of the SIDE.
template <int SIDE, int DEPTH, int PART, bool ALONG_DEPTH, int VECTOR> struct Tile {
    static constexpr int side = SIDE, depth = DEPTH, part = PART, threads = SIDE / PART;
    static constexpr bool along_depth = ALONG_DEPTH;
    // The padding spreads neighbouring threads over the banks.
    static constexpr int PITCH = ALONG_DEPTH ? DEPTH + 4 : SIDE, SIZE = (ALONG_DEPTH ? SIDE : DEPTH) * PITCH;

    // `find(i, k, at)` gives an element's place in `data`, or false where it is zero.
    template <class Find> static void fetch(T* tile, const T* data, Find find) {
        constexpr int RUN = (ALONG_DEPTH ? DEPTH : SIDE) / VECTOR, COUNT = SIDE * DEPTH / VECTOR;
        UNROLL for (int base = 0; base < COUNT; base += THREADS) {
            static_assert(THREADS % RUN == 0, "a thread keeps its place along the runs");
            const int outer = base / RUN + threadIdx.x / RUN, inner = threadIdx.x % RUN * VECTOR;
            if (COUNT % THREADS && base + threadIdx.x >= COUNT) break;
            I at;
            const bool valid = ALONG_DEPTH ? find(outer, inner, at) : find(inner, outer, at);
            copy_async<VECTOR>(tile + outer * PITCH + inner, data + (valid ? at : 0), valid);
        }
    }

    // Where along the side a thread's `j`th element lies.
    static int position(int thread, int j) {
        return ALONG_DEPTH ? thread + j * threads : j / 4 * threads * 4 + thread * 4 + j % 4;
    }

    // A thread's elements at four depths from `k`.
    static void read(const T* tile, int thread, int k, T (&v)[PART][4]) {
        UNROLL for (int j = 0; j < PART; j++) {
            const int row = ALONG_DEPTH ? position(thread, j) : k + j % 4;
            const Quad q = quad(tile + row * PITCH + (ALONG_DEPTH ? k : position(thread, j / 4 * 4)));
            UNROLL for (int i = 0; i < 4; i++) (ALONG_DEPTH ? v[j][i] : v[j / 4 * 4 + i][j % 4]) = q.at[i];
        }
    }
};

struct Range { I first, end; };

// A block computes one tile of the result over one of `gridDim.y` shares of the depth. Its threads form groups that
// each take a slice of every DEPTH, so that a small tile still keeps all of them busy.
template <class A, class B, int STAGES, I N, class Left, class Right, class Place, class Tail>
void product(Range batches, Range rows, I depth, const T* a, Left left, const T* b, Right right, Place place, const Tail& tail) {
    constexpr int GROUP = A::threads * B::threads, GROUPS = THREADS / GROUP, SLICE = A::depth / GROUPS;
    constexpr I COLUMN_TILES = (N + B::side - 1) / B::side;
    extern __shared__ Quad shared_quads[];
    T* const shared = shared_quads->at;

    if (rows.first >= rows.end) return;
    const I row_tiles = (rows.end - rows.first + A::side - 1) / A::side, tile = blockIdx.x / COLUMN_TILES;
    const I batch = batches.first + tile / row_tiles;
    if (batch >= batches.end) return;
    const I m0 = rows.first + tile % row_tiles * A::side, n0 = blockIdx.x % COLUMN_TILES * B::side;
    const I all_turns = (depth + A::depth - 1) / A::depth, share = (all_turns + gridDim.y - 1) / gridDim.y;
    const I first_turn = min(all_turns, blockIdx.y * share);
    const int turns = min(share, all_turns - first_turn);

    auto fetch = [&](int turn) {
        if (turn < turns) {
            T* stage = shared + turn % STAGES * (A::SIZE + B::SIZE);
            const I k0 = (first_turn + turn) * A::depth;
            A::fetch(stage, a, [&](int i, int k, I& at) {
                return left(batch, m0 + i, k0 + k, at) & (m0 + i < rows.end) & (k0 + k < depth);
            });
            B::fetch(stage + A::SIZE, b, [&](int i, int k, I& at) {
                return right(batch, n0 + i, k0 + k, at) & (N % B::side == 0 || n0 + i < N) & (k0 + k < depth);
            });
        }
        end_copy_group();
    };

    const int group = threadIdx.x / GROUP, tm = threadIdx.x % GROUP / B::threads, tn = threadIdx.x % B::threads;
    T sums[A::part][B::part] = {};
    _Pragma("unroll 1") for (int turn = 0; turn < STAGES - 1; turn++) fetch(turn);
    _Pragma("unroll 1") for (int turn = 0; turn < turns; turn++) {
        await_copy_groups<STAGES - 2>();
        __syncthreads();
        fetch(turn + STAGES - 1);
        const T* stage = shared + turn % STAGES * (A::SIZE + B::SIZE);
        UNROLL for (int k = 0; k < SLICE; k += 4) {
            T x[A::part][4], y[B::part][4];
            A::read(stage, tm, group * SLICE + k, x);
            B::read(stage + A::SIZE, tn, group * SLICE + k, y);
            UNROLL for (int d = 0; d < 4; d++)
                UNROLL for (int i = 0; i < A::part; i++)
                    UNROLL for (int j = 0; j < B::part; j++) sums[i][j] += x[i][d] * y[j][d];
        }
    }

    // The sums go through shared memory, where the groups' add up and the tail reads them in the result's order.
    constexpr int PITCH = B::side + 4, ELEMENTS = A::side * B::side;
    __syncthreads();
    UNROLL for (int i = 0; i < A::part; i++) {
        T* row = shared + (group * A::side + A::position(tm, i)) * PITCH;
        UNROLL for (int j = 0; j < B::part; j++) {
            if (B::along_depth) row[B::position(tn, j)] = sums[i][j];
            else if (j % 4 == 0) quad(row + B::position(tn, j)) = {sums[i][j], sums[i][j + 1], sums[i][j + 2], sums[i][j + 3]};
        }
    }
    __syncthreads();
    constexpr int BATCH = least(parts(ELEMENTS, THREADS), 8);
    _Pragma("unroll 1") for (int base = 0; base < ELEMENTS; base += BATCH * THREADS) {
        tail.template run<BATCH>([&](int i, I& e, T& core) {
            const int at = base + i * THREADS + threadIdx.x, m = at / B::side, n = at % B::side;
            if (at >= ELEMENTS || m0 + m >= rows.end || n0 + n >= N) return false;
            e = place(batch, m0 + m, n0 + n);
            UNROLL for (int g = 0; g < GROUPS; g++) core += shared[(g * A::side + m) * PITCH + n];
            return true;
        });
    }
}
