// The GPU's routines, which backend.py documents under the same names.
// None adds atomically, so one seed gives one result.

typedef long long Size;
const unsigned WARP = 0xffffffff;

__device__ Size thread_id() { return blockIdx.x * (Size)blockDim.x + threadIdx.x; }

// Every lane of a warp offers one candidate to the warp's ascending list of k.
template <typename C>
__device__ void offer(bool valid, C cost, int id, C* costs, int* index, int k, C& worst) {
    for (unsigned left = __ballot_sync(WARP, valid && cost <= worst); left; left &= left - 1) {
        int lane = __ffs(left) - 1, j = __shfl_sync(WARP, id, lane);
        C c = __shfl_sync(WARP, cost, lane), last = worst;
        if (threadIdx.x % 32 == 0) {
            int at = k;
            while (at > 0 && (c < costs[at - 1] || (c == costs[at - 1] && j < index[at - 1]))) {
                if (--at < k - 1) costs[at + 1] = costs[at], index[at + 1] = index[at];
            }
            if (at < k) costs[at] = c, index[at] = j;
            last = costs[k - 1];
        }
        worst = __shfl_sync(WARP, last, 0);
    }
}

template <typename T>
__global__ void keep_least(Size n, Size m, Size k, const T* products, const T* norms, int* index,
                           T* costs) {
    Size i = thread_id() / 32;
    if (i >= n) return;
    T worst = costs[i * k + k - 1];
    for (Size first = 0; first < m; first += 32) {
        Size j = first + threadIdx.x % 32;
        T cost = j < m ? products[i * m + j] + norms[j] : 0;
        offer(j < m, cost, (int)j, costs + i * k, index + i * k, (int)k, worst);
    }
}

// One warp for each query. `columns` is (width, size): the points in list order, transposed.
template <typename T>
__global__ void scan_lists(Size n, Size width, Size size, Size probes, Size k, const Size* order,
                           const T* __restrict__ queries, const int* own, const int* lists,
                           const T* __restrict__ columns, const int* members, const Size* bounds,
                           int* index, double* squares) {
    if (thread_id() / 32 >= n) return;
    Size i = order[thread_id() / 32];
    double worst = squares[i * k + k - 1];
    for (Size probe = 0; probe < probes; probe++) {
        Size list = lists[i * probes + probe], end = bounds[list + 1];
        for (Size first = bounds[list]; first < end; first += 32) {
            Size at = first + threadIdx.x % 32, safe = at < end ? at : first;
            T square = 0;
#pragma unroll 8
            for (int c = 0; c < width; c++) {
                T step = queries[i * width + c] - columns[c * size + safe];
                square += step * step;
            }
            int id = members[safe];
            offer(at < end && id != own[i], (double)square, id, squares + i * k, index + i * k,
                  (int)k, worst);
        }
    }
}

template <typename T>
__global__ void warp_values(Size entries, Size width, Size count, const T* values, const int* columns,
                            const T* knots, const T* heights, const T* tails, T* out) {
    Size at = thread_id();
    if (at >= entries) return;
    Size j = columns[at % width], last = count - 1, b = 0;
    T x = values[at];
    knots += j * count, heights += j * count, tails += 2 * j;
    if (x > knots[last]) {
        out[at] = heights[last] + tails[0] * log1p((x - knots[last]) / tails[1]);
    } else if (x < knots[0]) {
        out[at] = heights[0] - tails[0] * log1p((knots[0] - x) / tails[1]);
    } else {
        for (Size k = 1; k < last; k++) b += x > knots[k];
        T share = (x - knots[b]) / max(knots[b + 1] - knots[b], 1e-300);
        out[at] = heights[b] + share * (heights[b + 1] - heights[b]);
    }
}

template <typename T>
__global__ void sum_by(Size entries, Size width, const Size* order, const Size* bounds,
                       const T* __restrict__ rows, T* out) {
    Size at = thread_id();
    if (at >= entries) return;
    double total = 0;
#pragma unroll 8
    for (Size e = bounds[at / width]; e < bounds[at / width + 1]; e++)
        total += rows[order[e] * width + at % width];
    out[at] = total;
}

template <typename A, typename B>
__global__ void squared_steps(Size edges, Size k, Size width, Size stride, const A* a, const B* b,
                              const int* index, double* out) {
    Size e = thread_id();
    if (e >= edges) return;
    a += e / k * stride, b += index[e] * stride;
    double total = 0;
    for (Size c = 0; c < width; c++) total += ((double)b[c] - a[c]) * ((double)b[c] - a[c]);
    out[e] = total;
}

// One warp for each pair.
template <typename A, typename B, int TERM>
__global__ void fold_pairs(Size pairs, Size k, Size d, const A* a, const B* b, const int* index,
                           double* out) {
    enum { PRODUCT, ABSOLUTE, SQUARE, RELATIVE, UNEQUAL, MISSING, LARGEST };
    Size e = thread_id() / 32;
    if (e >= pairs) return;
    A total = 0;
    for (Size c = threadIdx.x % 32; c < d && index[e] >= 0; c += 32) {
        A x = a[e / k * d + c], y = b[index[e] * d + c], step = fabs(x - y);
        if (TERM == PRODUCT) total += x * y;
        if (TERM == ABSOLUTE) total += step;
        if (TERM == SQUARE && step == step) total += step * step;
        if (TERM == RELATIVE && x != y) total += step / (fabs(x) + fabs(y));
        if (TERM == UNEQUAL) total += x != y;
        if (TERM == MISSING) total += step != step;
        if (TERM == LARGEST) total = fmax(total, step);
    }
    for (int half = 16; half; half /= 2) {
        A other = __shfl_down_sync(WARP, total, half);
        total = TERM == LARGEST ? fmax(total, other) : total + other;
    }
    if (threadIdx.x % 32 == 0) out[e] = total;
}

template <typename I>
__global__ void shared_bits(Size pairs, Size k, Size words, const unsigned long long* a,
                            const unsigned long long* b, const I* index, double* out) {
    Size e = thread_id();
    if (e >= pairs) return;
    int total = 0;
    for (Size c = 0; c < words && index[e] >= 0; c++)
        total += __popcll(a[e / k * words + c] & b[index[e] * words + c]);
    out[e] = total;
}

template <typename T>
__global__ void trapezoid_rises(Size edges, Size k, Size outputs, Size d, const T* a, const T* at_a,
                                const T* b, const T* at_b, const int* index, double* out) {
    Size e = thread_id();
    if (e >= edges) return;
    Size i = e / k, j = index[e];
    double total = 0;
    for (Size o = 0; o < outputs; o++) {
        double rise = 0;
        for (Size c = 0; c < d; c++)
            rise += (at_a[(i * outputs + o) * d + c] + at_b[(j * outputs + o) * d + c]) *
                    (b[j * d + c] - a[i * d + c]);
        total += rise * rise / 4;
    }
    out[e] = total;
}

template <typename A, typename B>
__global__ void steepest_rises(Size edges, Size k, Size r, Size outputs, const A* za, const A* fa,
                               const A* ua, const A* va, const B* zb, const B* fb, const B* ub,
                               const B* vb, const int* index, double* out) {
    Size e = thread_id();
    if (e >= edges) return;
    Size i = e / k, j = index[e];
    za += i * r, va += i * r, fa += i * outputs, ua += i * outputs;
    zb += j * r, vb += j * r, fb += j * outputs, ub += j * outputs;
    double here = 0, there = 0, total = 0;
    for (Size c = 0; c < r; c++) {
        double step = (double)zb[c] - za[c];
        here += va[c] * step, there += vb[c] * step;
    }
    for (Size c = 0; c < outputs; c++) {
        double step = (double)fb[c] - fa[c];
        here -= ua[c] * step, there -= ub[c] * step;
    }
    for (Size c = 0; c < outputs; c++) {
        double rise = (double)fb[c] - fa[c] + (here * ua[c] + there * ub[c]) / 2;
        total += rise * rise;
    }
    out[e] = total;
}

// LANES threads for each row of a CSR matrix, in blocks of at most 256.
template <typename T, int LANES>
__global__ void multiplier(Size n, const int* starts, const int* columns, const T* weights,
                           const T* __restrict__ vector, T* out) {
    __shared__ T totals[256];
    Size i = thread_id() / LANES;
    T total = 0;
    if (i < n)
        for (int e = starts[i] + threadIdx.x % LANES; e < starts[i + 1]; e += LANES)
            total += weights[e] * vector[columns[e]];
    totals[threadIdx.x] = total;
    __syncthreads();
    if (i >= n || threadIdx.x % LANES) return;
    for (int lane = 1; lane < LANES; lane++) total += totals[threadIdx.x + lane];
    out[i] = total;
}

// One round: each row, and the row that it points to, takes the least label of its neighbours.
template <typename T>
__global__ void components(Size n, const T* starts, const T* columns, const T* labels, T* out) {
    Size i = thread_id();
    if (i >= n) return;
    T least = labels[i];
    for (T e = starts[i]; e < starts[i + 1]; e++) least = min(least, labels[columns[e]]);
    if (least < labels[i]) atomicMin(out + i, least), atomicMin(out + labels[i], least);
}

template <int DIMS>
__global__ void layout_forces(Size n, Size shift, Size window, Size window_rows,
                              const float* __restrict__ points, const int* starts,
                              const int* columns, const float* weights, float* out) {
    Size i = thread_id();
    if (i >= n) return;
    float here[DIMS], step[DIMS], pull[DIMS], push[DIMS], total = 0;
    for (int d = 0; d < DIMS; d++) here[d] = points[d * n + i], pull[d] = push[d] = 0;
    auto closeness = [&](Size j) {
        float square = 1;
        for (int d = 0; d < DIMS; d++) {
            step[d] = points[d * n + j] - here[d];
            square += step[d] * step[d];
        }
        return __fdividef(1, square);
    };
    Size first = (shift + i / window_rows * window) % (n - window + 1);
    for (Size j = first; j < first + window; j++) {
        float q = closeness(j);
        total += q;
        for (int d = 0; d < DIMS; d++) push[d] -= q * q * step[d];
    }
    for (int e = starts[i]; e < starts[i + 1]; e++) {
        float q = weights[e] * closeness(columns[e]);
        for (int d = 0; d < DIMS; d++) pull[d] += q * step[d];
    }
    for (int d = 0; d < DIMS; d++) out[d * n + i] = pull[d], out[(DIMS + d) * n + i] = push[d];
    out[2 * DIMS * n + i] = total;
}
