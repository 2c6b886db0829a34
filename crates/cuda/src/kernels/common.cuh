// What every kernel starts with. `T` is the type of elements, and `I` one that can index any buffer of the plan.

typedef unsigned long long u64;
#define UNROLL _Pragma("unroll")
constexpr int THREADS = 256;

constexpr int least(int a, int b) { return a < b ? a : b; }
constexpr int parts(int whole, int part) { return (whole + part - 1) / part; }

struct __align__(16) Quad { T at[4]; };
template <class P> Quad& quad(P* p) { return *(Quad*)p; }

// A row map: row `r` adds up the sources from `offsets[r]` to `offsets[r + 1]`.
struct Map { const unsigned* offsets; const unsigned* sources; const T* weights; u64 columns; };

// The rows that a launch goes through.
struct Rows { unsigned first, end; };

// An index that was out of range, for the host to report.
struct Fault { u64 found; double index; u64 limit; };

bool in_range(T index, u64 limit, Fault* fault) {
    if (index >= T(0) && double(index) < double(limit)) return true;
    if (atomicExch(&fault->found, 1ull) == 0) fault->index = index, fault->limit = limit;
    return false;
}

// Waits for the kernels before this one, which it may have been started beside, and lets those after it start.
void await_inputs() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

unsigned shared_address(const void* p) { return unsigned(__cvta_generic_to_shared(p)); }

// Starts to copy `N` elements to shared memory, or to write zeros there if `from` is not `valid`.
template <int N> void copy_async(T* to, const T* from, bool valid) {
#if __CUDA_ARCH__ >= 800
    constexpr int BYTES = N * sizeof(T);
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;"
                 :: "r"(shared_address(to)), "l"(from), "n"(BYTES), "r"(valid ? BYTES : 0) : "memory");
#else
    UNROLL for (int i = 0; i < N; i++) to[i] = valid ? from[i] : T(0);
#endif
}

void end_copy_group() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

template <int PENDING> void await_copy_groups() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" :: "n"(PENDING) : "memory");
#endif
}

float round_to_half(float x) {
    asm("{ .reg .f16 h; cvt.rn.f16.f32 h, %0; cvt.f32.f16 %0, h; }" : "+f"(x));
    return x;
}

// The maps and stores that end a kernel. `load(e, core, v)` gathers the `N` operands of element `e`, of which one may
// be the kernel's own result `core`, and `finish(e, v)` does the rest.
template <int N, class Load, class Finish> struct Tail {
    Load load;
    Finish finish;

    // Does `COUNT` elements, with all their loads in flight at once. `place(i, e, core)` says whether each exists.
    template <int COUNT, class Place> void run(Place place) const {
        T v[COUNT][N + 1];
        I e[COUNT];
        bool live[COUNT];
        UNROLL for (int i = 0; i < COUNT; i++) {
            T core = 0;
            live[i] = place(i, e[i], core);
            if (live[i]) load(e[i], core, v[i]);
        }
        UNROLL for (int i = 0; i < COUNT; i++) if (live[i]) finish(e[i], v[i]);
    }
};

template <int N, class Load, class Finish> Tail<N, Load, Finish> make_tail(Load load, Finish finish) {
    return {load, finish};
}

// Combines the values of a team of adjacent threads, within each warp. All of them get the result.
template <int TEAM, class Combine> T across_lanes(T x, Combine combine) {
    UNROLL for (int gap = least(TEAM, 32) / 2; gap > 0; gap /= 2) x = combine(__shfl_xor_sync(~0u, x, gap), x);
    return x;
}

// Ends that for a team of several warps, each of which has put its result in `warps`.
template <int TEAM, class Combine> T across_warps(const T* warps, Combine combine) {
    warps += threadIdx.x / TEAM * (TEAM / 32);
    T x = warps[0];
    UNROLL for (int warp = 1; warp < TEAM / 32; warp++) x = combine(warps[warp], x);
    return x;
}
