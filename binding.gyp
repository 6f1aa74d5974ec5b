{
  "variables": { "with_libbpf%": 0, "libbpf%": "-lbpf", "werror%": 0 },
  "target_defaults": {
    "include_dirs": ["<!(node -p \"require('node-addon-api').include_dir\")"],
    "defines": ["NAPI_VERSION=8", "NAPI_CPP_EXCEPTIONS", "NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS"],
    "cflags": ["-Wall", "-Wextra"],
    "cflags_cc!": ["-fno-exceptions"],
    "conditions": [["werror==1", { "cflags": ["-Werror"] }]]
  },
  "targets": [
    { "target_name": "system", "sources": ["native/system.cc", "native/background.cc"] },
    { "target_name": "netlink", "sources": ["native/netlink.cc"] }
  ],
  "conditions": [
    ["with_libbpf==1", { "targets": [{ "target_name": "bpf", "sources": ["native/bpf.cc"], "libraries": ["<@(libbpf)"] }] }]
  ]
}
