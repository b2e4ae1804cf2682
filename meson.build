project('sonde', 'c',
  version: '0.2.0',
  meson_version: '>=1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE', '-DSONDE_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wformat=2', '-Wno-format-nonliteral', '-Wstrict-prototypes', '-Wmissing-prototypes',
  '-Wundef', '-Wvla', '-Wwrite-strings', '-Wimplicit-fallthrough',
  '-Wno-unused-parameter', '-Wno-missing-field-initializers',
  # Otherwise gcc clears and copies structs with x86's string instructions, which are slow to start.
  cc.get_supported_arguments('-mstringop-strategy=libcall'),
  language: 'c',
)

libraries = [
  cc.find_library('Zydis'),
  cc.find_library('m'),
  dependency('libbpf'),
  dependency('libdeflate'),
  dependency('libdw'),
  dependency('libelf'),
  dependency('liblzma'),
  dependency('libzstd'),
  dependency('ncursesw'),
  dependency('threads'),
]

includes = include_directories('src')
sources = []
cli_sources = []
foreach layer : ['base', 'arch', 'expr', 'binary', 'event', 'tracepoint', 'perfdata', 'unwind',
                 'capture', 'runtime', 'profile', 'query', 'probe', 'annotate', 'count', 'trace', 'sched', 'record',
                 'stap', 'config', 'view', 'push', 'cli']
  subdir('src' / layer)
endforeach

# As PIC, no function that a file exports could be inlined within that file.
core = declare_dependency(
  link_with: static_library('sonde', sources, include_directories: includes,
                            dependencies: libraries, pic: false),
  include_directories: includes,
  dependencies: libraries,
)
sonde = executable('sonde', cli_sources, dependencies: core, install: true)

subdir('packaging')
subdir('tests/unit')
subdir('tests/fuzz')
