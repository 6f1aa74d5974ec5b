// Debian compiles libbpf.a for programs, so it expects stderr within its own file. The linker's --wrap sends it here.
#include <stdio.h>

extern FILE* __real_stderr;
__attribute__((visibility("hidden"))) FILE* __wrap_stderr;

__attribute__((constructor)) static void CopyStderr(void) { __wrap_stderr = __real_stderr; }
