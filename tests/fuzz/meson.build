# Only scripts/fuzz builds these, with clang.
foreach name : ['code', 'config', 'demangle', 'elf', 'event', 'filters', 'formula', 'hotspot', 'jit', 'perfdata', 'probe', 'stap_check', 'stap_parse', 'python', 'tracepoint', 'unwind']
  executable('fuzz_' + name, name + '.c', dependencies: core, link_args: '-fsanitize=fuzzer',
             build_by_default: false)
endforeach
