sources += custom_target('page',
  input: ['page.html', 'page.css', 'guard.js', 'data.js', 'costs.js', 'frames.js', 'dom.js',
          'names.js', 'palette.js', 'address.js', 'search.js', 'folds.js', 'flame.js', 'legend.js',
          'header.js', 'timeline.js', 'functions.js', 'lines.js', 'detail.js', 'choices.js',
          'waits.js', 'page.js'],
  output: 'html_page.c',
  command: [find_program('embed.py'), '@OUTPUT@', '@INPUT@'],
)
