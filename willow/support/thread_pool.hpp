// The process's worker threads, which runs borrow as a team.
#pragma once

#include <array>
#include <atomic>
#include <exception>
#include <new>

#include "willow/support/extents.hpp"

namespace willow {

/// The cores that this process may use: those of its affinity mask, or fewer if its cgroup has a quota.
int availableCores();

/// The calling thread, and some workers. Teams that run at once share the cores equally, so that together they use no
/// more threads than there are cores, or callers. Forming a team and running it allocate nothing once
/// the workers exist. Idle workers spin briefly and then sleep, and a forked child starts its own.
class Team {
 public:
  /// Has at most `threads` members, the caller among them.
  explicit Team(int threads);
  ~Team();
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  /// Calls `body(task, member)` for each task below `tasks`, and returns when all are done. Members are numbered from
  /// 0, and there are no more of them than tasks. Each starts on its own contiguous share, which keeps its data in its
  /// cache from one call to the next, and then takes from the others. If tasks throw, one exception is rethrown here.
  /// The body is copied to where workers fetch it in one go, so it should hold by value what changes between calls.
  template <class Body>
  void run(int64_t tasks, const Body& body) {
    static_assert(sizeof(Body) <= sizeof job_.body && std::is_trivially_copy_constructible_v<Body>);
    new (job_.body.data()) Body(body);
    job_.invoke = [](const void* erased, int64_t task, int member) {
      (*static_cast<const Body*>(erased))(task, member);
    };
    runJob(tasks);
  }

  struct Seat;

 private:
  struct alignas(64) Job {
    void (*invoke)(const void* body, int64_t task, int member) = nullptr;
    int members = 0;
    bool hasSpareTasks = false;
    std::array<uint64_t, 30> body{};
  };

  void runJob(int64_t tasks);
  /// Takes or gives back workers until the team has its share.
  void rebalance();
  /// Does the claimed task `first`, and then every task that can still be claimed.
  void work(int member, int64_t first);

  /// The tasks of one member that nobody has claimed yet: the next in the low half, and the end in the high half.
  struct alignas(64) Share {
    std::atomic<uint64_t> bounds{0};
    /// Only a hint, for prefetching.
    std::atomic<const void*> upcoming{nullptr};

    /// Both give -1 if there is none. The owner takes from the front, and others from the back.
    int64_t takeFirst();
    int64_t takeLast();
  };

  int threads_;
  SmallVector<Seat*, 64> seats_;
  SmallVector<Share*, 64> shares_;
  std::exception_ptr failure_;
  std::atomic_flag failed_;
  Job job_;
  Share ownShare_;
  alignas(64) std::atomic<int64_t> unfinished_{0};
};

}  // namespace willow
