unit_tests = [
  'base',
  'jit_table',
  'aggregator',
  'totals',
  'probe',
  'trace',
]

cmocka = dependency('cmocka', required: false)
foreach name : cmocka.found() ? unit_tests : []
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: [core, cmocka],
                        build_by_default: false))
endforeach

executable('symbolize', 'symbolize.c', dependencies: core, build_by_default: false)
