// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The record of descent by itself, for adoption, which needs it under every sensor.
#include <linux/bpf.h>
#include <linux/types.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "kernel_types.h"

#include "descent.h"

// The kernel lets only GPL-compatible programs read its structures.
char LICENSE[] SEC("license") = "GPL";
