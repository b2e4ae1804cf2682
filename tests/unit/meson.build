unit_tests = [
  'base',
  'cgroups',
  'copy_ring',
  'drain',
  'fde_index',
  'function_table',
  'gaps',
  'json',
  'jit_table',
  'reclaim',
  'space',
  'survey',
  'system',
  'aggregator',
  'totals',
  'probe',
  'trace',
  'unwind',
  'window',
]

cmocka = dependency('cmocka', required: false)
foreach name : cmocka.found() ? unit_tests : []
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: [core, cmocka],
                        build_by_default: false))
endforeach

foreach name : ['parse_formulas', 'symbolize', 'thread_spans']
  executable(name, name + '.c', dependencies: core, build_by_default: false)
endforeach
