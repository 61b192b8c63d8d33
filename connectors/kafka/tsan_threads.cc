// librdkafka uses C11's threads, which glibc starts and locks out of ThreadSanitizer's sight. Only
// that build links these in their place. In glibc the two sets of types have one layout.

#include <pthread.h>
#include <threads.h>

#include <cerrno>
#include <memory>

namespace {

int Outcome(int error) {
  if (error == 0) return thrd_success;
  return error == ETIMEDOUT ? thrd_timedout : thrd_error;
}

pthread_mutex_t* Posix(mtx_t* mutex) { return reinterpret_cast<pthread_mutex_t*>(mutex); }
pthread_cond_t* Posix(cnd_t* condition) { return reinterpret_cast<pthread_cond_t*>(condition); }

struct Thread {
  thrd_start_t run;
  void* argument;
  int result = 0;
};

void* Run(void* started) {
  Thread& thread = *static_cast<Thread*>(started);
  thread.result = thread.run(thread.argument);
  return started;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {

int thrd_create(thrd_t* id, thrd_start_t run, void* argument) {
  auto* const thread = new Thread{run, argument};
  const int error = pthread_create(id, nullptr, Run, thread);
  if (error != 0) delete thread;
  return Outcome(error);
}

int thrd_join(thrd_t id, int* result) {
  void* ended = nullptr;
  const int error = pthread_join(id, &ended);
  const std::unique_ptr<Thread> thread(static_cast<Thread*>(ended));
  if (thread && result != nullptr) *result = thread->result;
  return Outcome(error);
}

int mtx_init(mtx_t* mutex, int type) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  if ((type & mtx_recursive) != 0) pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
  return Outcome(pthread_mutex_init(Posix(mutex), &attributes));
}
int mtx_lock(mtx_t* mutex) { return Outcome(pthread_mutex_lock(Posix(mutex))); }
int mtx_unlock(mtx_t* mutex) { return Outcome(pthread_mutex_unlock(Posix(mutex))); }
void mtx_destroy(mtx_t* mutex) { pthread_mutex_destroy(Posix(mutex)); }

int cnd_init(cnd_t* condition) { return Outcome(pthread_cond_init(Posix(condition), nullptr)); }
int cnd_signal(cnd_t* condition) { return Outcome(pthread_cond_signal(Posix(condition))); }
int cnd_broadcast(cnd_t* condition) { return Outcome(pthread_cond_broadcast(Posix(condition))); }
int cnd_wait(cnd_t* condition, mtx_t* mutex) {
  return Outcome(pthread_cond_wait(Posix(condition), Posix(mutex)));
}
int cnd_timedwait(cnd_t* condition, mtx_t* mutex, const timespec* until) {
  return Outcome(pthread_cond_timedwait(Posix(condition), Posix(mutex), until));
}
void cnd_destroy(cnd_t* condition) { pthread_cond_destroy(Posix(condition)); }

}  // extern "C"
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
