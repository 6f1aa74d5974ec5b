// One exchange with the kernel's routing netlink. An addon without libbpf, so that any build can undo what another did.
#include <linux/netlink.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <vector>

#include "binding.h"

namespace {

// SOL_NETLINK, NETLINK_CAP_ACK and NETLINK_EXT_ACK, which the headers of glibc 2.17's time lack.
constexpr int kNetlinkLevel = 270, kCapAck = 10, kExtAck = 11;
// The kernel puts at most 32 KiB of a dump in one datagram.
constexpr size_t kDatagramBytes = 65536;

// Off the calling thread, since the kernel makes each request wait for the lock on all interfaces.
class Exchange : public Napi::AsyncWorker {
 public:
  Exchange(Napi::Env env, std::string request) : AsyncWorker(env), done_(env), request_(std::move(request)) {}

  Napi::Promise Promise() { return done_.Promise(); }

 private:
  void Execute() override {
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (fd < 0 || !Talk(fd)) code_ = errno;
    if (fd >= 0) close(fd);
  }

  bool Talk(int fd) {
    // For an error's reason in words, without a copy of the request before it.
    int on = 1;
    for (int option : {kExtAck, kCapAck}) setsockopt(fd, kNetlinkLevel, option, &on, sizeof on);
    timeval patience{5, 0};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    // A connected socket takes messages from the kernel alone.
    sockaddr_nl kernel{AF_NETLINK, 0, 0, 0};
    if (connect(fd, reinterpret_cast<sockaddr*>(&kernel), sizeof kernel) < 0) return false;
    if (TEMP_FAILURE_RETRY(send(fd, request_.data(), request_.size(), 0)) < 0) return false;
    std::vector<char> datagram(kDatagramBytes);
    for (;;) {
      ssize_t left = TEMP_FAILURE_RETRY(recv(fd, datagram.data(), datagram.size(), 0));
      if (left < 0) return false;
      replies_.insert(replies_.end(), datagram.data(), datagram.data() + left);
      for (auto* one = reinterpret_cast<nlmsghdr*>(datagram.data()); NLMSG_OK(one, left); one = NLMSG_NEXT(one, left)) {
        if (one->nlmsg_type == NLMSG_DONE || one->nlmsg_type == NLMSG_ERROR) return true;
      }
    }
  }

  void OnOK() override {
    if (code_) done_.Reject(SystemError(Env(), "netlink", code_).Value());
    else done_.Resolve(Napi::Buffer<char>::Copy(Env(), replies_.data(), replies_.size()));
  }

  Napi::Promise::Deferred done_;
  std::string request_;
  std::vector<char> replies_;
  int code_ = 0;
};

Napi::Value Start(const Napi::CallbackInfo& info) {
  std::string request = BytesArg(info, 0);
  // It deletes itself when it is done.
  auto* exchange = new Exchange(info.Env(), std::move(request));
  exchange->Queue();
  return exchange->Promise();
}

Napi::Object Init(Napi::Env env, Napi::Object exports) {
  exports.Set("exchange", Napi::Function::New(env, Start));
  return exports;
}

}  // namespace

NODE_API_MODULE(netlink, Init)
