#include "willow/support/thread_pool.hpp"

#include <pthread.h>
#include <signal.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <mutex>
#include <thread>
#include <utility>

namespace willow {
namespace {

/// Longer than the gaps within a run and between back-to-back runs, and several times what a wake-up costs.
constexpr auto kSpinTime = std::chrono::microseconds(400);
constexpr int kPausesBetweenChecks = 64;
constexpr int kMaxWorkers = 1023;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Returns whether `done` came true within kSpinTime.
template <class Done>
bool spinUntil(const Done& done) {
  std::chrono::steady_clock::time_point deadline;
  for (bool first = true;; first = false) {
    for (int i = 0; i < kPausesBetweenChecks; ++i, relax()) {
      if (done()) return true;
    }
    const auto now = std::chrono::steady_clock::now();
    if (first) deadline = now + kSpinTime;
    if (now > deadline) return false;
  }
}

bool isEmpty(uint64_t bounds) { return static_cast<uint32_t>(bounds) >= bounds >> 32; }

}  // namespace

/// A worker's place in the pool. The worker reads `team` only while it holds an unreported task of that team, which
/// keeps the team waiting. So a worker that is late, and finds its share taken, touches nothing that has gone.
struct Team::Seat {
  Share share;
  alignas(64) Team* team = nullptr;
  int member = 0;
  std::atomic<int> asleep{0};
  std::atomic_flag taken;

  [[noreturn]] void serve() {
    const auto hasWork = [&] { return !isEmpty(share.bounds.load()); };
    while (true) {
      if (!spinUntil(hasWork)) {
        asleep = 1;
        if (!hasWork()) asleep.wait(1);
        asleep = 0;
      }
      // A line from another core can take 250 ns, so all that a task will need is asked for at once.
      const auto* job = static_cast<const char*>(share.upcoming.load(std::memory_order_relaxed));
      for (int line = 0; line < sizeof(Job) / 64; ++line) __builtin_prefetch(job + line * 64);
      if (const int64_t first = share.takeFirst(); first >= 0) team->work(member, first);
    }
  }
};

namespace {

/// Never destroyed, since its threads never end.
class Pool {
 public:
  static Pool& get() {
    static Pool* pool = [] {
      // A child has none of the threads, and perhaps a lock that one of them held.
      pthread_atfork(nullptr, nullptr, [] { new (&get()) Pool; });
      return new Pool;
    }();
    return *pool;
  }

  /// All the seats: enough for every team to have its share, if the system has the threads.
  std::span<Team::Seat* const> seatsFor(int threads) {
    const int count = std::min(std::max(threads - 1, (shareFor(threads) - 1) * teams.load()), kMaxWorkers);
    if (size_ < count) grow(count);
    return {seats_.data(), static_cast<size_t>(size_.load())};
  }

  /// How many threads a team that wants that many should have now.
  int shareFor(int threads) const {
    return std::clamp(std::max(threads, cores_) / std::max(teams.load(std::memory_order_relaxed), 1), 1, threads);
  }

  std::atomic<int> teams{0};

 private:
  void grow(int count) {
    const std::lock_guard lock(mutex_);
    // Workers inherit this mask, so that the program's signals reach its own threads.
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    for (; size_ < count; ++size_) {
      auto seat = std::make_unique<Team::Seat>();
      pthread_t thread{};
      const auto serve = [](void* own) -> void* { static_cast<Team::Seat*>(own)->serve(); };
      if (pthread_create(&thread, nullptr, serve, seat.get()) != 0) break;
      pthread_setname_np(thread, "willow");
      pthread_detach(thread);
      seats_[size_] = seat.release();
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  }

  int cores_ = availableCores();
  std::mutex mutex_;
  std::atomic<int> size_{0};
  std::array<Team::Seat*, kMaxWorkers> seats_{};
};

}  // namespace

int64_t Team::Share::takeFirst() {
  uint64_t seen = bounds.load();
  while (!isEmpty(seen)) {
    if (bounds.compare_exchange_weak(seen, seen + 1)) return static_cast<uint32_t>(seen);
  }
  return -1;
}

int64_t Team::Share::takeLast() {
  uint64_t seen = bounds.load();
  while (!isEmpty(seen)) {
    if (bounds.compare_exchange_weak(seen, seen - (uint64_t{1} << 32))) return static_cast<int64_t>(seen >> 32) - 1;
  }
  return -1;
}

Team::Team(int threads) : threads_(threads), shares_{&ownShare_} { ++Pool::get().teams; }

Team::~Team() {
  for (Seat* seat : seats_) seat->taken.clear();
  --Pool::get().teams;
}

void Team::rebalance() {
  const size_t wanted = Pool::get().shareFor(threads_);
  for (; shares_.size() > wanted; seats_.pop_back(), shares_.pop_back()) seats_.back()->taken.clear();
  if (shares_.size() == wanted) return;
  for (Seat* seat : Pool::get().seatsFor(threads_)) {
    if (shares_.size() == wanted || seat->taken.test() || seat->taken.test_and_set()) continue;
    seat->team = this;
    seat->member = static_cast<int>(shares_.size());
    seats_.push_back(seat);
    shares_.push_back(&seat->share);
  }
}

void Team::runJob(int64_t tasks) {
  if (tasks > 1) rebalance();
  const int members = static_cast<int>(std::min<int64_t>(tasks, std::ssize(shares_)));
  if (members <= 1) {
    for (int64_t task = 0; task < tasks; ++task) job_.invoke(job_.body.data(), task, 0);
    return;
  }
  job_.members = members;
  job_.hasSpareTasks = tasks > members;
  unfinished_.store(tasks, std::memory_order_relaxed);
  const auto startOf = [&](int member) { return static_cast<uint64_t>(tasks * member / members); };
  // The caller keeps its first task out of its share, so that it has one in hand as a worker does.
  ownShare_.bounds.store(1 | startOf(1) << 32, std::memory_order_release);
  for (int member = 1; member < members; ++member) {
    Seat& seat = *seats_[member - 1];
    seat.share.upcoming.store(&job_, std::memory_order_relaxed);
    seat.share.bounds = startOf(member) | startOf(member + 1) << 32;
    if (seat.asleep && seat.asleep.exchange(0) != 0) seat.asleep.notify_one();
  }
  work(0, 0);

  const auto finished = [&] { return unfinished_.load(std::memory_order_acquire) == 0; };
  if (!spinUntil(finished)) {
    // A worker may be waiting for this very core.
    while (!finished()) std::this_thread::yield();
  }
  if (failure_) {
    failed_.clear();
    std::rethrow_exception(std::exchange(failure_, nullptr));
  }
}

void Team::work(int member, int64_t first) {
  int64_t done = 0;
  const auto perform = [&](int64_t task) {
    try {
      job_.invoke(job_.body.data(), task, member);
    } catch (...) {
      if (!failed_.test_and_set()) failure_ = std::current_exception();
    }
    ++done;
  };
  perform(first);
  if (job_.hasSpareTasks) {
    for (int64_t task = shares_[member]->takeFirst(); task >= 0; task = shares_[member]->takeFirst()) perform(task);
  }
  // Looking costs a cache miss. With one task each, only the caller does, in case a worker has not started.
  for (int step = 1; step < job_.members && (member == 0 || job_.hasSpareTasks); ++step) {
    Share& other = *shares_[(member + step) % job_.members];
    for (int64_t task = other.takeLast(); task >= 0; task = other.takeLast()) perform(task);
  }
  unfinished_.fetch_sub(done, std::memory_order_release);
}

}  // namespace willow
