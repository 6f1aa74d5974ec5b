// Argument checks and errors shared by the addons.
#pragma once

#include <napi.h>

#include <climits>
#include <cmath>
#include <cstring>
#include <string>

inline int IntArg(const Napi::CallbackInfo& info, size_t index) {
  if (info[index].IsNumber()) {
    double value = info[index].As<Napi::Number>().DoubleValue();
    if (value >= 0 && value <= INT_MAX && std::floor(value) == value) return static_cast<int>(value);
  }
  throw Napi::TypeError::New(info.Env(), "argument " + std::to_string(index + 1) + " must be a whole number from 0");
}

// The kernel would act on what comes before a NUL. Only the name of an abstract socket may hold one, at its start.
inline std::string StringArg(const Napi::CallbackInfo& info, size_t index, bool may_start_with_nul = false) {
  if (info[index].IsString()) {
    std::string text = info[index].As<Napi::String>();
    if (text.find('\0', may_start_with_nul ? 1 : 0) == std::string::npos) return text;
  }
  throw Napi::TypeError::New(info.Env(), "argument " + std::to_string(index + 1) + " must be a string without NUL");
}

// IsBuffer is true of any view, whose length may not be in bytes.
inline std::string BytesArg(const Napi::CallbackInfo& info, size_t index) {
  if (info[index].IsTypedArray() && info[index].As<Napi::TypedArray>().TypedArrayType() == napi_uint8_array) {
    auto bytes = info[index].As<Napi::Buffer<char>>();
    return std::string(bytes.Data(), bytes.Data() + bytes.Length());
  }
  throw Napi::TypeError::New(info.Env(), "argument " + std::to_string(index + 1) + " must be a Buffer");
}

// Shaped like Node's own errors; kernel/addon.ts turns `errno` into `code`.
inline Napi::Error SystemError(Napi::Env env, const std::string& call, int code) {
  Napi::Error error = Napi::Error::New(env, call + ": " + std::strerror(code));
  error.Set("errno", Napi::Number::New(env, -code));
  return error;
}

template <typename T>
T Checked(Napi::Env env, const char* call, T result) {
  if (result < 0) throw SystemError(env, call, errno);
  return result;
}
