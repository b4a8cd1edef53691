// Gauss-Jordan elimination of many small matrices, which lie one above another.
// Architectures: sm_80 sm_90 sm_100 sm_120
//
// A team of one or more warps takes a member, and each thread holds kOwn of its rows in registers.
// Rows never move: a pivot row only remembers its place in the reduced form.
#include "common/grid.cuh"
#include "common/kernel_record.cuh"
#include "pipeline/batch_goal.cuh"

namespace f2core {

constexpr int kMostRows = 1024;

template <int kWords>
struct alignas(16) Row {
  uint32_t words[kWords];
  uint32_t right;  // the entry of the right-hand side
};

template <int kWords, int kOwn>
class Team {
 public:
  static constexpr int kWarpRows = kOwn * kWarpSize, kWarps = kMostRows / kWarpRows;

  __device__ explicit Team(int rows)
      : warps_((rows + kWarpRows - 1) / kWarpRows), number_(threadIdx.x / kWarpSize / warps_) {}

  __device__ int teams_in_block() const { return kWarps / warps_; }
  __device__ int number() const { return number_; }

  __device__ int row_number(int own) const {
    return threadIdx.x + (own - number_) * warps_ * kWarpSize;
  }

  // Each thread offers one of its rows, or -1. This calls use(row, is_own) with one that is
  // offered, from word `first` on, or returns false. Every thread of the team takes part.
  template <class Use>
  __device__ bool share(int offer, const Row<kWords> (&rows)[kOwn], int first, Use use) {
    const int lane = threadIdx.x % kWarpSize, warp = threadIdx.x / kWarpSize;
    const int owner = 31 - __clz(__ballot_sync(kAllLanes, offer >= 0));
    if (warps_ == 1 && owner < 0) return false;
    if (kWords == 1 && warps_ == 1) {
      const uint32_t word = __shfl_sync(kAllLanes, rows[0].words[0], owner);
      use(Row<kWords>{{word}, __shfl_sync(kAllLanes, rows[0].right, owner)}, lane == owner);
      return true;
    }
    // The shared memory is double-buffered, so one barrier a step is enough.
    __shared__ Row<kWords> offered[2][kWarps];
    __shared__ bool has_offer[2][kWarpSize];
    turn_ ^= 1;
#pragma unroll
    for (int o = 0; o < kOwn; o++) {
      if (lane != owner || offer != o) continue;
#pragma unroll
      for (int w = first / 4 * 4; w < kWords; w++) offered[turn_][warp].words[w] = rows[o].words[w];
      offered[turn_][warp].right = rows[o].right;
    }
    int winner = warp;
    if (warps_ == 1) {
      __syncwarp();
    } else {
      if (lane == 0) has_offer[turn_][warp] = owner >= 0;
      // A block has 16 barriers, and no more teams than that of several warps.
      asm volatile("bar.sync %0, %1;" ::"r"(number_), "r"(warps_ * kWarpSize) : "memory");
      const bool is_ours = unsigned(lane - number_ * warps_) < warps_;
      winner = 31 - __clz(__ballot_sync(kAllLanes, is_ours && has_offer[turn_][lane]));
      if (winner < 0) return false;
    }
    use(offered[turn_][winner], warp == winner && lane == owner);
    return true;
  }

 private:
  int warps_, number_, turn_ = 0;
};

// One thread's rows of one member.
template <int kWords, int kOwn>
struct Member {
  static constexpr int kNoPivot = -1;
  Row<kWords> rows[kOwn]{};
  int pivots[kOwn];  // a pivot row's place and its column, packed
  int rank = 0;

  __device__ int place(int own) const { return pivots[own] / kMostRows; }
  __device__ int column(int own) const { return pivots[own] % kMostRows; }

  // The last of this thread's rows without a pivot for which `test` holds, or -1.
  template <class Test>
  __device__ int free_row(Test test) const {
    int found = -1;
#pragma unroll
    for (int o = 0; o < kOwn; o++) found = pivots[o] == kNoPivot && test(rows[o]) ? o : found;
    return found;
  }

  __device__ void eliminate(Team<kWords, kOwn>& team, int row_count, int cols) {
#pragma unroll
    for (int& pivot : pivots) pivot = kNoPivot;
#pragma unroll
    for (int word = 0; word < kWords; word++) {
      const int stop = min(32 * word + 32, cols);
#pragma unroll 1
      for (int col = 32 * word; col < stop && rank < row_count; col++) {
        const uint32_t bit = 1u << col % 32;
        const int offer = free_row([&](const auto& row) { return row.words[word] & bit; });
        rank += team.share(offer, rows, word, [&](const auto& pivot, bool is_own) {
          uint32_t adds[kOwn];
#pragma unroll
          for (int o = 0; o < kOwn; o++) {
            const bool is_pivot = is_own && o == offer;
            if (is_pivot) pivots[o] = rank * kMostRows + col;
            adds[o] = rows[o].words[word] & bit && !is_pivot ? ~0u : 0;
            rows[o].right ^= pivot.right & adds[o];
          }
#pragma unroll
          for (int w = word; w < kWords; w++) {
#pragma unroll
            for (int o = 0; o < kOwn; o++) rows[o].words[w] ^= pivot.words[w] & adds[o];
          }
        });
      }
    }
  }

  // From word kFirst on, in its place below `top`.
  template <int kFirst>
  __device__ void store(int own, const BitView& target, int64_t top) const {
#pragma unroll
    for (int w = 0; w < kWords - kFirst; w++) {
      if (32 * w < target.cols) words_of(target, top + place(own))[w] = rows[own].words[kFirst + w];
    }
  }
};

// To invert, the identity goes in the second half of the words.
template <int kWords, int kOwn>
__device__ inline void eliminate_members(const BatchTask& task) {
  const BitView &a = task.a, &target = task.target;
  const int rows = task.rows;
  const Goal goal = task.goal;
  Team<kWords, kOwn> team(rows);
  if (team.number() >= team.teams_in_block()) return;
  const int cols = a.cols, most = min(rows, cols), count = a.rows / rows;
  for (int64_t n = blockIdx.x * team.teams_in_block() + team.number(); n < count;
       n += gridDim.x * team.teams_in_block()) {
    Member<kWords, kOwn> member;
#pragma unroll
    for (int o = 0; o < kOwn; o++) {
      const int i = team.row_number(o);
      if (i >= rows) continue;
      Row<kWords>& row = member.rows[o];
#pragma unroll
      for (int w = 0; w < kWords; w++) {
        if (32 * w < cols) row.words[w] = words_of(a, n * rows + i)[w];
        if (goal == Goal::kInvert && w - kWords / 2 == i / 32) row.words[w] = 1u << i % 32;
      }
      if (goal == Goal::kSolve) row.right = task.right_side(n, i);
    }
    member.eliminate(team, rows, cols);
    bool has_succeeded = member.rank == rows;
    if (goal == Goal::kSolve) {
      const int contradiction = member.free_row([](const auto& row) { return row.right; });
      has_succeeded = !team.share(contradiction, member.rows, kWords, [](const auto&, bool) {});
    }
    if (team.row_number(0) == 0) task.note_outcome(n, member.rank, has_succeeded);
#pragma unroll
    for (int o = 0; o < kOwn; o++) {
      const int i = team.row_number(o), column = member.column(o);
      if (goal == Goal::kRref && member.rank <= i && i < most) task.note_pivot(n, i, -1);
      if (member.pivots[o] == member.kNoPivot) continue;
      if (goal == Goal::kRref) {
        member.template store<0>(o, target, n * rows);
        task.note_pivot(n, member.place(o), column);
      } else if (goal == Goal::kSolve && has_succeeded && member.rows[o].right) {
        task.set_unknown(n, column);
      } else if (goal == Goal::kInvert && has_succeeded) {
        member.template store<kWords / 2>(o, target, n * rows);
      }
    }
  }
}

// The most rows and columns of a member are published as the tile.
#define F2CORE_BATCH_KERNEL(kernel, kWords, kOwn, kResident)                              \
  extern "C" __global__ __launch_bounds__(kMostRows / kOwn, kResident) void kernel(       \
      BitView a, int32_t rows, int32_t goal, BitView target, BitView b, void* outcomes) { \
    eliminate_members<kWords, kOwn>({a, rows, Goal{goal}, target, b, outcomes});          \
  }                                                                                       \
  F2CORE_PUBLISH(kernel, {kMostRows / kOwn, 0, 1, kMostRows, 32 * kWords, 0, 0, kResident})

F2CORE_BATCH_KERNEL(batch_eliminate_32, 1, 1, 1);
F2CORE_BATCH_KERNEL(batch_eliminate_64, 2, 2, 2);
F2CORE_BATCH_KERNEL(batch_eliminate_128, 4, 4, 3);
F2CORE_BATCH_KERNEL(batch_eliminate_256, 8, 4, 3);
F2CORE_BATCH_KERNEL(batch_eliminate_512, 16, 2, 1);
F2CORE_BATCH_KERNEL(batch_eliminate_1024, 32, 1, 1);

}  // namespace f2core
