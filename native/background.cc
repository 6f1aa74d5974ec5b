// System calls that can block for seconds, each on a thread of its own. src/kernel/addon.ts declares this surface.
#include "background.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include <cerrno>
#include <functional>
#include <memory>
#include <mutex>
#include <sstream>
#include <vector>

#include "binding.h"
#include "system_calls.h"

namespace {

using Napi::CallbackInfo;

constexpr int kRunning = -1;
constexpr size_t kStackBytes = 256 * 1024;

// Neither Node nor V8 uses this one.
int InterruptSignal() { return SIGRTMIN + 3; }

struct Call {
  int fd;
  std::function<long(int)> run;
  pthread_t thread;
  // Held to signal the thread, so that it cannot end meanwhile.
  std::mutex mutex;
  int error = kRunning;
};

void* Run(void* argument) {
  std::unique_ptr<std::shared_ptr<Call>> owner(static_cast<std::shared_ptr<Call>*>(argument));
  Call& call = **owner;
  sigset_t others;
  sigfillset(&others);
  sigdelset(&others, InterruptSignal());
  pthread_sigmask(SIG_SETMASK, &others, nullptr);
  int error = call.run(call.fd) < 0 ? errno : 0;
  close(call.fd);
  std::lock_guard<std::mutex> lock(call.mutex);
  call.error = error;
  return nullptr;
}

Napi::Value Start(Napi::Env env, int fd, std::function<long(int)> run) {
  // Without SA_RESTART, so that the signal ends the call.
  struct sigaction action {};
  action.sa_handler = [](int) {};
  Checked(env, "sigaction", sigaction(InterruptSignal(), &action, nullptr));

  auto call = std::make_shared<Call>();
  call->run = std::move(run);
  call->fd = Checked(env, "fcntl", fcntl(fd, F_DUPFD_CLOEXEC, 0));
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  auto* shared = new std::shared_ptr<Call>(call);
  int error = pthread_create(&call->thread, &attributes, Run, shared);
  pthread_attr_destroy(&attributes);
  if (error != 0) {
    delete shared;
    close(call->fd);
    throw SystemError(env, "pthread_create", error);
  }

  auto result = [call](const CallbackInfo& info) -> Napi::Value {
    std::lock_guard<std::mutex> lock(call->mutex);
    return call->error == kRunning ? info.Env().Undefined() : Napi::Number::New(info.Env(), call->error);
  };
  auto interrupt = [call](const CallbackInfo&) {
    std::lock_guard<std::mutex> lock(call->mutex);
    if (call->error == kRunning) pthread_kill(call->thread, InterruptSignal());
  };
  Napi::Object handle = Napi::Object::New(env);
  handle.Set("result", Napi::Function::New(env, result));
  handle.Set("interrupt", Napi::Function::New(env, interrupt));
  return handle;
}

// One turn on a thread of Node's. `fs.readFile` takes four for each file, and wakes the caller after each.
class Reading : public Napi::AsyncWorker {
 public:
  Reading(Napi::Env env, const std::string& paths) : AsyncWorker(env), done_(env), paths_(paths) {}

  Napi::Promise Promise() { return done_.Promise(); }

 private:
  void Execute() override {
    for (std::string path; std::getline(paths_, path);) {
      char text[4096];
      int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
      ssize_t length = fd < 0 ? 0 : TEMP_FAILURE_RETRY(read(fd, text, sizeof(text)));
      if (fd >= 0) close(fd);
      texts_.emplace_back(text, length < 0 ? 0 : length);
    }
  }

  void OnOK() override {
    Napi::Array texts = Napi::Array::New(Env(), texts_.size());
    for (uint32_t index = 0; index < texts_.size(); index++) texts.Set(index, texts_[index]);
    done_.Resolve(texts);
  }

  Napi::Promise::Deferred done_;
  std::istringstream paths_;
  std::vector<std::string> texts_;
};

}  // namespace

Napi::Value ReadFiles(const CallbackInfo& info) {
  std::string paths = StringArg(info, 0);
  // It deletes itself when it is done.
  auto* reading = new Reading(info.Env(), paths);
  reading->Queue();
  return reading->Promise();
}

Napi::Value StartWrite(const CallbackInfo& info) {
  std::string text = StringArg(info, 1);
  return Start(info.Env(), IntArg(info, 0), [text](int fd) { return write(fd, text.data(), text.size()); });
}

Napi::Value StartMemoryRelease(const CallbackInfo& info) {
  return Start(info.Env(), IntArg(info, 0), [](int fd) { return syscall(SYS_process_mrelease, fd, 0); });
}
