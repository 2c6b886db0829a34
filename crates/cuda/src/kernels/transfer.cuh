// The kernels for a small packet and for the report. Both work on the host's pinned memory directly: for so few bytes that is
// quicker than to hand over to the copy engine and back.

void copy_in(uint4* packet, const uint4* pinned, const uint4* end) {
    if (pinned + threadIdx.x < end) packet[threadIdx.x] = __ldcv(pinned + threadIdx.x);
}

// The first sixteen bytes signal that the fault and the results after them have arrived.
void copy_out(uint4* pinned, const uint4* fault, const uint4* results, const uint4* end) {
    const u64 count = end - results;
    for (u64 i = threadIdx.x; i < count + 2; i += THREADS) pinned[1 + i] = i < 2 ? fault[i] : results[i - 2];
    __threadfence_system();
    __syncthreads();
    if (threadIdx.x == 0) *(volatile u64*)pinned = 1;
}
