#pragma once

#include <napi.h>

Napi::Value ReadFiles(const Napi::CallbackInfo& info);
Napi::Value StartWrite(const Napi::CallbackInfo& info);
Napi::Value StartMemoryRelease(const Napi::CallbackInfo& info);
