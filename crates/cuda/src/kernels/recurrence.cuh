// A loop as one kernel. A block takes one sequence through all its steps, with their values in shared memory.
//
// Where the weights of a product are too many for one block, a cluster of blocks shares them out, and each multiplies
// its share for the sequences of all. Operands and results travel by asynchronous stores that count into a barrier of
// the receiver. A block sends only in answer to what it has received, so no store overtakes a read.

template <int MEMBERS> void sync_cluster() {
    if constexpr (MEMBERS > 1) asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
    else __syncthreads();
}

// Counts the bytes that other blocks store into this one.
struct Mailbox {
    unsigned barrier, phase = 0;

    void open(void* place) {
        barrier = shared_address(place);
        if (threadIdx.x == 0) asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" :: "r"(barrier) : "memory");
    }

    // Stores to the place `to`, as this block numbers it, in block `member`.
    void send(unsigned member, T* to, Quad value) const {
        unsigned address, counter;
        asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(shared_address(to)), "r"(member));
        asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(counter) : "r"(barrier), "r"(member));
        const unsigned* words = (const unsigned*)&value;
        UNROLL for (int i = 0; i < sizeof(Quad) / 4; i += 4)
            asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1, %2, %3, %4}, [%5];"
                         :: "r"(address + 4 * i), "r"(words[i]), "r"(words[i + 1]), "r"(words[i + 2]), "r"(words[i + 3]),
                            "r"(counter) : "memory");
    }

    void receive(unsigned elements) {
        if (threadIdx.x == 0)
            asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                         :: "r"(barrier), "r"(elements * unsigned(sizeof(T))) : "memory");
        for (unsigned done = 0; !done;)
            asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                         : "=r"(done) : "r"(barrier), "r"(phase) : "memory");
        phase ^= 1;
    }
};

// A (K, N) matrix on chip. Each of MEMBERS blocks has KB by NB of it: some of the rows if BY_ROWS, else some of the
// columns. KG by NG of its threads have KT by NT each, the first HELD of those rows in registers and the others in
// shared memory. `Residence` in `generate/residence.rs` chooses these numbers.
template <int K, int N, int MEMBERS, bool BY_ROWS, int KB, int NB, int KG, int NG, int KT, int NT, int HELD>
struct Resident {
    static constexpr int INBOX = parts(KB > KG * KT ? KB : KG * KT, 4) * 4, COLUMNS = parts(NG * NT, 4) * 4;
    static_assert(COLUMNS >= NB && KG * KT >= KB && KG * NG <= THREADS, "the threads cover the block's share");
    T held[HELD ? HELD : 1][NT];
    T *inbox, *partial, *outbox, *spilled;
    Mailbox operands, results;
    const int member = blockIdx.x % MEMBERS, kg = threadIdx.x / NG, ng = threadIdx.x % NG;

    // `shared` starts as zeros, which pad the operands from then on.
    template <I K_STRIDE, I N_STRIDE, bool IN_QUADS> void load(T* shared, const T* weights) {
        inbox = shared + 4, partial = inbox + MEMBERS * INBOX, outbox = partial + MEMBERS * KG * COLUMNS;
        spilled = outbox + MEMBERS * NB + threadIdx.x * 4;
        if constexpr (MEMBERS > 1) operands.open(shared), results.open((u64*)shared + 1);
        UNROLL for (int i = 0; i < KT; i += 4) UNROLL for (int j = 0; j < NT; j++) {
            const int row = kg * KT + i, column = ng + j * NG;
            const int k = (BY_ROWS ? member * KB : 0) + row, n = (BY_ROWS ? 0 : member * NB) + column;
            const T* from = weights + k * K_STRIDE + n * N_STRIDE;
            Quad q = {};
            if (row < KB && column < NB && n < N) {
                if (IN_QUADS && k < K) q = quad(from);
                UNROLL for (int d = 0; d < 4; d++) if (!IN_QUADS && k + d < K) q.at[d] = from[d * K_STRIDE];
            }
            if (i >= HELD) quad(spilled + ((i - HELD) / 4 * NT + j) * 4 * THREADS) = q;
            else UNROLL for (int d = 0; d < 4; d++) held[i + d][j] = q.at[d];
        }
    }

    // Multiplies one line of each of the first `active` members: `x(k)` gives it, and `y(n, value)` takes the result.
    template <class X, class Y> void multiply(int active, X x, Y y) {
        if constexpr (MEMBERS == 1) {
            UNROLL for (int base = 0; base < K; base += THREADS) if (base + threadIdx.x < K) inbox[base + threadIdx.x] = x(base + threadIdx.x);
            __syncthreads();
            multiply_share(0);
            __syncthreads();
            deliver<KG, COLUMNS>(partial, y);
        } else {
            if (member < active) send_operand(x);
            operands.receive(active * KB);
            _Pragma("unroll 1") for (int owner = 0; owner < active; owner++) multiply_share(owner);
            __syncthreads();
            send_results(active);
            if (member < active) {
                results.receive(MEMBERS * NB);
                deliver<BY_ROWS ? MEMBERS : 1, NB>(outbox, y);
            }
        }
    }

    template <class X> void send_operand(X x) {
        UNROLL for (int base = 0; base < MEMBERS * KB / 4; base += THREADS) {
            const int at = base + threadIdx.x, to = at / (KB / 4), row = at % (KB / 4) * 4, k = (BY_ROWS ? to * KB : 0) + row;
            if (to >= MEMBERS) break;
            Quad q;
            UNROLL for (int d = 0; d < 4; d++) q.at[d] = k + d < K ? x(k + d) : T(0);
            operands.send(to, inbox + member * INBOX + row, q);
        }
    }

    void multiply_share(int owner) {
        if (kg >= KG) return;
        T sums[NT] = {};
        UNROLL for (int i = 0; i < KT; i += 4) {
            const Quad x = quad(inbox + owner * INBOX + kg * KT + i);
            if (i < HELD) {
                UNROLL for (int d = 0; d < 4; d++) UNROLL for (int j = 0; j < NT; j++) sums[j] += x.at[d] * held[i + d][j];
            } else UNROLL for (int j = 0; j < NT; j++) {
                const Quad w = quad(spilled + ((i - HELD) / 4 * NT + j) * 4 * THREADS);
                UNROLL for (int d = 0; d < 4; d++) sums[j] += x.at[d] * w.at[d];
            }
        }
        UNROLL for (int j = 0; j < NT; j++) partial[(owner * KG + kg) * COLUMNS + ng + j * NG] = sums[j];
    }

    void send_results(int active) {
        _Pragma("unroll 1") for (int at = threadIdx.x; at < active * (NB / 4); at += THREADS) {
            const int owner = at / (NB / 4), column = at % (NB / 4) * 4;
            Quad sum = {};
            _Pragma("unroll 5") for (int g = 0; g < KG; g++) {
                const Quad q = quad(partial + (owner * KG + g) * COLUMNS + column);
                UNROLL for (int d = 0; d < 4; d++) sum.at[d] += q.at[d];
            }
            results.send(owner, outbox + member * NB + column, sum);
        }
    }

    // Hands `y` the sum of TERMS lines that lie PITCH apart.
    template <int TERMS, int PITCH, class Y> void deliver(const T* terms, Y y) {
        T sums[parts(N, THREADS)] = {};
        UNROLL for (int i = 0; i < parts(N, THREADS); i++)
            if (i * THREADS + threadIdx.x < N) UNROLL for (int g = 0; g < TERMS; g++) sums[i] += terms[g * PITCH + i * THREADS + threadIdx.x];
        UNROLL for (int i = 0; i < parts(N, THREADS); i++) if (i * THREADS + threadIdx.x < N) y(i * THREADS + threadIdx.x, sums[i]);
    }
};

// Calls `f(i)` for each `i` below COUNT, spread over the block.
template <int COUNT, class F> void for_each(F f) {
    _Pragma("unroll 8") for (int base = 0; base < COUNT; base += THREADS) if (base + threadIdx.x < COUNT) f(base + threadIdx.x);
}

// Takes the cluster's sequences through their steps. They come longest first, and each counts its turns from its own
// start, or from its own end if the loop runs backward. So the members still at work are always the first few.
//
// `begin()` clears a sequence's state, `prefetch(turn, row)` starts to copy in what a turn reads from before the loop,
// and `step(turn, row, active)` does the turn.
template <int MEMBERS, bool FORWARD, class Begin, class Prefetch, class Step>
void recur(const unsigned* starts, const unsigned* lengths, unsigned count, Begin begin, Prefetch prefetch, Step step) {
    const unsigned clusters = gridDim.x / MEMBERS, member = blockIdx.x % MEMBERS, lane = threadIdx.x % 32;
    for (unsigned first = blockIdx.x / MEMBERS; first < count; first += clusters * MEMBERS) {
        const unsigned rank = first + member * clusters, peer = first + lane * clusters;
        const unsigned peer_length = lane < MEMBERS && peer < count ? lengths[peer] : 0;
        const unsigned length = __shfl_sync(~0u, peer_length, member);
        auto start_of = [&](unsigned turn) { return turn < length ? starts[FORWARD ? turn : length - 1 - turn] : 0; };
        unsigned start = start_of(0), next = start_of(1);
        sync_cluster<MEMBERS>();
        begin();
        if (length > 0) prefetch(0, start + rank);
        for (unsigned turn = 0;; turn++) {
            const int active = __popc(__ballot_sync(~0u, turn < peer_length));
            if (active == 0) break;
            const unsigned after_next = start_of(turn + 2);
            end_copy_group();
            await_copy_groups<0>();
            __syncthreads();
            if (turn + 1 < length) prefetch(turn + 1, next + rank);
            step(turn, start + rank, active);
            start = next, next = after_next;
        }
    }
    // No block may end while another can still store into it.
    sync_cluster<MEMBERS>();
}
