// Loads one eBPF object through libbpf. An addon of its own, so that the daemon runs where libbpf is absent.
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <cerrno>
#include <cstdio>
#include <vector>

#include "binding.h"

namespace {

using Napi::CallbackInfo;

// libbpf's reasons belong in the error, not among the JSON logs.
thread_local std::string warnings;

int KeepWarning(libbpf_print_level level, const char* format, va_list args) {
  if (level != LIBBPF_WARN) return 0;
  char* text = nullptr;
  if (vasprintf(&text, format, args) < 0) return 0;
  warnings += text;
  free(text);
  return 0;
}

// Before Linux 5.11, maps and programs count against this limit, which is often 64 KiB. libbpf raises it only from 1.0.
void RaiseLockedMemoryLimit() {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  if (setrlimit(RLIMIT_MEMLOCK, &limit) == 0 || getrlimit(RLIMIT_MEMLOCK, &limit) < 0) return;
  // Without CAP_SYS_RESOURCE, the hard limit is the most.
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_MEMLOCK, &limit);
}

class BpfObject : public Napi::ObjectWrap<BpfObject> {
 public:
  static Napi::Function Define(Napi::Env env) {
    return DefineClass(env, "BpfObject",
                       {InstanceMethod<&BpfObject::Load>("load"), InstanceMethod<&BpfObject::Update>("update"),
                        InstanceMethod<&BpfObject::Remove>("remove"), InstanceMethod<&BpfObject::Share>("share"),
                        InstanceMethod<&BpfObject::Attach>("attach"), InstanceMethod<&BpfObject::ProgramFd>("programFd"),
                        InstanceMethod<&BpfObject::Lookup>("lookup"), InstanceMethod<&BpfObject::OpenRing>("openRing"),
                        InstanceMethod<&BpfObject::DrainRing>("drainRing"), InstanceMethod<&BpfObject::Close>("close")});
  }

  explicit BpfObject(const CallbackInfo& info) : ObjectWrap(info) {}
  ~BpfObject() override { Release(); }

 private:
  void Load(const CallbackInfo& info) {
    std::string path = StringArg(info, 0);
    Release();
    warnings.clear();
    RaiseLockedMemoryLimit();
    bpf_object* object = bpf_object__open_file(path.c_str(), nullptr);
    if (long error = libbpf_get_error(object)) Fail(info.Env(), "open", -error);
    object_ = object;
    if (int error = bpf_object__load(object_)) Fail(info.Env(), "load", -error);
  }

  void Attach(const CallbackInfo& info) {
    if (!object_) throw SystemError(info.Env(), "eBPF attach", EBADF);
    bpf_program* program;
    bpf_object__for_each_program(program, object_) {
      bpf_link* link = bpf_program__attach(program);
      if (long error = libbpf_get_error(link)) Fail(info.Env(), "attach", -error);
      links_.push_back(link);
    }
  }

  Napi::Value ProgramFd(const CallbackInfo& info) {
    std::string name = StringArg(info, 0);
    bpf_program* program = object_ ? bpf_object__find_program_by_name(object_, name.c_str()) : nullptr;
    if (!program) throw SystemError(info.Env(), "program " + name, ENOENT);
    return Napi::Number::New(info.Env(), bpf_program__fd(program));
  }

  void Update(const CallbackInfo& info) {
    bpf_map* map = MapArg(info);
    const void* key = BytesArg(info, 1, bpf_map__key_size(map));
    const void* value = BytesArg(info, 2, bpf_map__value_size(map));
    Checked(info.Env(), "bpf_map_update_elem", bpf_map_update_elem(bpf_map__fd(map), key, value, BPF_ANY));
  }

  Napi::Value Lookup(const CallbackInfo& info) {
    bpf_map* map = MapArg(info);
    const void* key = BytesArg(info, 1, bpf_map__key_size(map));
    size_t size = bpf_map__value_size(map);
    // The kernel gives each possible CPU's value, padded to eight bytes.
    if (bpf_map__type(map) == BPF_MAP_TYPE_PERCPU_ARRAY)
      size = (size + 7) / 8 * 8 * Checked(info.Env(), "libbpf_num_possible_cpus", libbpf_num_possible_cpus());
    Napi::ArrayBuffer value = Napi::ArrayBuffer::New(info.Env(), size);
    Checked(info.Env(), "bpf_map_lookup_elem", bpf_map_lookup_elem(bpf_map__fd(map), key, value.Data()));
    return value;
  }

  void Remove(const CallbackInfo& info) {
    bpf_map* map = MapArg(info);
    const void* key = BytesArg(info, 1, bpf_map__key_size(map));
    Checked(info.Env(), "bpf_map_delete_elem", bpf_map_delete_elem(bpf_map__fd(map), key));
  }

  Napi::Value Share(const CallbackInfo& info) {
    bpf_map* map = MapArg(info);
    size_t size = static_cast<size_t>(bpf_map__value_size(map)) * bpf_map__max_entries(map);
    // Writable, or a stray write from JavaScript would be a segmentation fault.
    void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);
    if (memory == MAP_FAILED) throw SystemError(info.Env(), "mmap", errno);
    return Napi::ArrayBuffer::New(info.Env(), memory, size, [size](Napi::Env, void* data) { munmap(data, size); });
  }

  Napi::Value OpenRing(const CallbackInfo& info) {
    int fd = bpf_map__fd(MapArg(info));
    ring_buffer__free(ring_);
    ring_ = ring_buffer__new(fd, [](void*, void*, size_t) { return 0; }, nullptr, nullptr);
    if (!ring_) throw SystemError(info.Env(), "ring_buffer__new", errno);
    return Napi::Number::New(info.Env(), fd);
  }

  void DrainRing(const CallbackInfo& info) {
    if (!ring_) throw SystemError(info.Env(), "ring_buffer__consume", EBADF);
    Checked(info.Env(), "ring_buffer__consume", ring_buffer__consume(ring_));
  }

  void Close(const CallbackInfo&) { Release(); }

  bpf_map* MapArg(const CallbackInfo& info) {
    std::string name = StringArg(info, 0);
    bpf_map* map = object_ ? bpf_object__find_map_by_name(object_, name.c_str()) : nullptr;
    if (!map) throw SystemError(info.Env(), "map " + name, ENOENT);
    return map;
  }

  static const void* BytesArg(const CallbackInfo& info, size_t index, size_t size) {
    if (info[index].IsArrayBuffer()) {
      Napi::ArrayBuffer bytes = info[index].As<Napi::ArrayBuffer>();
      if (bytes.ByteLength() == size) return bytes.Data();
    }
    throw Napi::TypeError::New(info.Env(), "expected an ArrayBuffer of " + std::to_string(size) + " bytes");
  }

  [[noreturn]] void Fail(Napi::Env env, const std::string& step, int code) {
    Release();
    Napi::Error error = SystemError(env, "eBPF " + step, code);
    error.Set("detail", warnings);
    throw error;
  }

  void Release() {
    ring_buffer__free(ring_);
    ring_ = nullptr;
    for (bpf_link* link : links_) bpf_link__destroy(link);
    links_.clear();
    bpf_object__close(object_);
    object_ = nullptr;
  }

  bpf_object* object_ = nullptr;
  ring_buffer* ring_ = nullptr;
  std::vector<bpf_link*> links_;
};

Napi::Object Init(Napi::Env env, Napi::Object exports) {
  libbpf_set_print(KeepWarning);
  exports.Set("BpfObject", BpfObject::Define(env));
  return exports;
}

}  // namespace

NODE_API_MODULE(bpf, Init)
